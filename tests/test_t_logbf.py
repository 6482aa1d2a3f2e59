"""Bayes factors of z and t statistics."""

import mpmath as mp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats
from support import close, table

import jeffreys as jf
from jeffreys.numerics import gmixture

statistics = st.floats(-8, 8) | st.floats(-1e4, 1e4)
sizes = st.floats(0.31, 12).map(lambda power: round(10**power))
scales = st.floats(-3, 3).map(lambda power: 10**power)
sides = st.sampled_from(["two-sided", "greater", "less"])


@pytest.mark.parametrize("name", ["t", "t_informed", "t_interval"])
def test_reference_tables(name):
    for row in table(name):
        options = {"scale": row["scale"], "alternative": row.get("alternative", "two-sided")}
        if "family" in row:
            options |= {
                "location": row["loc"],
                "prior_df": {"cauchy": 1, "normal": np.inf}.get(row["family"], row["df"]),
            }
        if "lower" in row:
            options["null_interval"] = row["lower"], row["upper"]
        assert jf.logbf.t(row["t"], row["n1"], row["n2"], **options) == close(row["log_bf10"]), row


def test_the_wrong_sign_gives_evidence_for_the_null():
    assert np.exp(jf.logbf.t(-10, 200, alternative="greater")) == pytest.approx(0.0076976181088, rel=1e-9)


def test_a_null_interval_next_to_a_point():
    assert jf.logbf.t(-0.444, 54, 15, null_interval=(-1.815e-9, 1.815e-9)) == close(-1.1583997671770541, 1e-11)


@given(statistics, sizes, scales, sides)
def test_z_against_mpmath(z, n, scale, alternative):
    with mp.workdps(60):
        variance = n * mp.mpf(scale) ** 2
        x = z * mp.sqrt(variance / (1 + variance))
        mass = {"two-sided": 1, "greater": 2 * mp.ncdf(x), "less": 2 * mp.ncdf(-x)}[alternative]
        truth = x * x / 2 - mp.log1p(variance) / 2 + mp.log(mass)
    assert jf.logbf.z(z, n, scale=scale, alternative=alternative) == close(float(truth))


@given(statistics, sizes, st.none() | sizes, scales, sides)
def test_the_mixture_over_g_agrees_with_the_integral_over_the_effect(t, n1, n2, scale, alternative):
    options = {"scale": scale, "alternative": alternative}
    assert jf.logbf.t(t, n1, n2, **options) == close(jf.logbf.t(t, n1, n2, location=1e-200, **options))
    assert jf.logbf.t(t, n1, n2, **options) == close(jf.logbf.meta([t], n1, n2, **options))


@pytest.mark.parametrize(
    "function",
    [
        lambda t, n, **options: jf.logbf.z(t, n, **options),
        lambda t, n, **options: jf.logbf.t(t, n, prior_df=3, **options),
        lambda t, n, **options: jf.logbf.welch(t, n, 11, 0.3, **options),
        lambda t, n, **options: jf.logbf.meta([t, 1.0], [n, 30], **options),
    ],
    ids=["z", "t", "welch", "meta"],
)
@given(t=statistics, n=sizes, scale=scales)
def test_the_one_sided_tests_average_to_the_two_sided(function, t, n, scale):
    greater, less = (function(t, n, scale=scale, alternative=side) for side in ("greater", "less"))
    assert np.logaddexp(greater, less) - np.log(2) == close(function(t, n, scale=scale))


@pytest.mark.parametrize("options", [{}, {"alternative": "less"}, {"location": 0.3}, {"null_interval": (-0.1, 0.2)}])
@pytest.mark.parametrize("one_design", [True, False])
def test_a_batch_equals_its_single_calls(options, one_design):
    rng = np.random.default_rng(2)
    t = np.append(rng.standard_t(3, 6000) * 2, np.nan)
    n = np.full(t.size, 25, np.int32) if one_design else rng.integers(2, 90_000, t.size, np.int32)
    batch = jf.logbf.t(t, n, n, **options)
    for i in [*range(-10, 10), np.nanargmin(t), np.nanargmax(t)]:
        assert batch[i] == close(jf.logbf.t(t[i], n[i], n[i], **options))


def test_an_interval_open_at_one_end_compares_two_directions():
    greater, less = (jf.logbf.t(1.2, 30, alternative=side) for side in ("greater", "less"))
    assert jf.logbf.t(1.2, 30, null_interval=(-np.inf, 0)) == close(greater - less)
    assert jf.logbf.t(1.2, 30, null_interval=(-1e-12, 1e-12), alternative="greater") == close(greater)


def test_meta_against_scipy():
    t, n = np.array([[2.1, -0.4, 1.3], [0.2, 3.0, np.nan]]), np.array([12, 40, 7])

    def integrand(effect):
        ratios = stats.nct.pdf(t[0], n - 1, effect * np.sqrt(n)) / stats.t.pdf(t[0], n - 1)
        return ratios.prod() * stats.cauchy.pdf(effect, scale=0.5)

    truth = np.log(integrate.quad(integrand, -1, 1.5, epsabs=0, epsrel=1e-11)[0])
    assert jf.logbf.meta(t, n, scale=0.5) == close([truth, np.nan])


def unequal_variance_truth(x, y, shape, scale):
    """The model's own integral: generalised least squares on the raw values, on a grid of log g and logit(share)."""
    values, arm = np.r_[x, y] - np.mean(y), np.r_[np.full(len(x), 0.5), np.full(len(y), -0.5)]
    log_g, logits = np.arange(-7, 45, 0.2)[:, None], np.arange(-35, 35, 0.05)
    share, rest = 1 / (1 + np.exp(-logits)), 1 / (1 + np.exp(logits))
    weights = np.where(arm[:, None] > 0, share, rest)
    pooled = (len(x) / share + len(y) / rest) / len(values)
    v, a = (u[:, None] - u @ weights / weights.sum(0) for u in (values, arm))
    vv, va, aa = ((weights * p * q).sum(0) for p, q in ((v, v), (v, a), (a, a)))
    within = share * len(x) * np.var(x) + rest * len(y) * np.var(y)
    prior = (share * rest) ** shape * np.sqrt(weights.prod(0) / weights.sum(0))
    growth, power = 1 + np.exp(log_g) * pooled * aa, -(len(values) - 1) / 2
    g_prior = scale / np.sqrt(2 * np.pi) * np.exp(-log_g / 2 - scale**2 / 2 * np.exp(-log_g)) * 0.2
    h1 = (g_prior * (within + va * va / aa / growth) ** power / np.sqrt(growth)).sum(0)
    return np.log((prior * h1).sum() / (prior * vv**power).sum())


@pytest.mark.parametrize(
    ("n1", "n2", "shift", "sd", "shape"), [(5, 12, 2, 0.2, 1), (2, 2, 1, 1, 1.5), (9, 4, 40, 3, 3), (3, 14, 0, 9, 0.5)]
)
def test_unequal_variances_against_the_raw_model(n1, n2, shift, sd, shape):
    rng = np.random.default_rng(n1)
    x, y = rng.normal(shift, sd, n1), rng.normal(0, 1, n2)
    result, classical = (
        jf.ttest(x, y, equal_var=False, variance_prior=shape, scale=1),
        stats.ttest_ind(x, y, equal_var=False),
    )
    assert result.log_bf10 == close(unequal_variance_truth(x, y, shape, 1))
    assert (result.statistic, result.p_value, result.df) == close((*classical, classical.df))


@given(statistics, sizes, sizes, scales)
def test_unequal_variances_do_not_depend_on_the_order_of_the_groups(t, n1, n2, sd_ratio):
    assert jf.logbf.welch(t, n1, n2, sd_ratio) == close(jf.logbf.welch(-t, n2, n1, 1 / sd_ratio))


def test_a_sure_prior_of_equal_variances_gives_the_pooled_test():
    x, y = [1, 2, 3, 4, 5], [2, 9, 14, 20, 31, 8, 25]
    for options in ({}, {"location": -0.5, "prior_df": np.inf}, {"null_interval": (-0.3, 0.1)}):
        unequal = jf.ttest(x, y, equal_var=False, variance_prior=1e9, **options)
        assert unequal.log_bf10 == close(jf.ttest(x, y, **options).log_bf10, 1e-7)


@pytest.mark.parametrize(
    ("call", "named"),
    [
        (lambda: jf.logbf.t(1, 1), "n1"),
        (lambda: jf.logbf.t(1, 1, 1), "n1 \\+ n2"),
        (lambda: jf.logbf.t(1, [10, 7.5]), "n1 must be a whole number, not 7.5"),
        (lambda: jf.logbf.t(np.inf, 10), "t must be finite"),
        (lambda: jf.logbf.t("2.5", 10), "t must be a number"),
        (lambda: jf.logbf.t(None, 10), "t must be a number"),
        (lambda: jf.logbf.t([1, 2], [10, 20, 30]), "broadcast"),
        (lambda: jf.logbf.t(1, 10, scale=-1), "scale must be above 0"),
        (lambda: jf.logbf.t(1, 10, prior_df=0), "prior_df"),
        (lambda: jf.logbf.t(1, 10, alternative="two_sided"), "Did you mean 'two-sided'"),
        (lambda: jf.logbf.t(1, 10, null_interval=(0.1, 0.1)), "null_interval"),
        (lambda: jf.logbf.t(1, 10, null_interval=(0, np.inf), alternative="greater"), "null_interval"),
        (lambda: jf.logbf.welch(1, 10, 1, 2), "n2"),
        (lambda: jf.logbf.meta([], []), "no studies"),
    ],
)
def test_impossible_input_is_named(call, named):
    with pytest.raises(jf.InputError, match=named):
        call()


def test_an_infinite_scale_is_improper():
    with pytest.raises(jf.ImproperError, match="paradox"):
        jf.logbf.t(2, 10, scale=[1, np.inf])


def test_an_empty_batch_is_empty():
    assert jf.logbf.t([], 10).shape == jf.ttest_from_stats([], 10).log_bf10.shape == (0,)


def test_a_ratio_lost_in_rounding_is_refused():
    with pytest.raises(jf.AccuracyError):
        jf.logbf.welch(1e10, 1e10, 5e6, 600, alternative="less")
    with pytest.raises(jf.AccuracyError):
        jf.logbf.t(2e5, 1e12, null_interval=(-0.2, 0.2))


@pytest.mark.parametrize(("least", "options"), [(2, {}), (5, {}), (5, {"alternative": "less", "scale": 0.2})])
def test_a_batch_with_many_sizes_agrees_with_its_own_integrals(least, options):
    rng = np.random.default_rng(least)
    t, n = rng.normal(0, 2.5, 300_000), rng.integers(least, 400, 300_000)
    t[:2], n[2:4] = (np.nan, 0), (least, 399)
    few = jf.logbf.t(t[:1500], n[:1500], **options)
    assert jf.logbf.t(t, n, **options)[:1500] == pytest.approx(few, rel=3e-10, abs=3e-10, nan_ok=True)


def test_the_short_rule_for_large_samples_agrees_with_the_trapezoid_rule():
    rng = np.random.default_rng(3)
    t, df, rate = np.exp(rng.uniform([-3, 0, -2], [7, 15, 20], (20_000, 3))).T
    explained, unexplained, power = t * t / (t * t + df), df / (t * t + df), (df + 1) / 2
    expected = gmixture.log_g_mixture(explained, unexplained, power, np.float64(1), rate)
    found = gmixture.log_g_mixture_of_one(explained, unexplained, power, rate)
    assert np.allclose(found, expected, rtol=1e-11, atol=1e-11)


def test_a_tiny_group_with_a_very_different_spread_keeps_its_digits():
    assert jf.logbf.welch(0, 1000, 4, 1000) == pytest.approx(jf.logbf.welch(0, 4, 1000, 1e-3), abs=1e-10)

"""Planning for every test, against enumeration, exact densities, and studies simulated from raw observations."""

import json
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, special, stats
from support import close, command

import jeffreys as jf

SIDES = st.sampled_from(["two-sided", "greater", "less"])
DESIGNS = {
    "t": (0.4, {"ratio": 2.5, "location": 0.3, "scale": 0.2, "prior_df": 3}),
    "correlation": (0.3, {"kappa": 0.5}),
    "binomial": (0.35, {"null": 0.2, "b": 3}),
    "proportions": (0.6, {"baseline": 0.3, "ratio": 1.5}),
    "lift": (0.1, {"baseline": 4, "sd": 2, "lift": 0.2}),
}


def outcomes(log_bf, chances, threshold):
    return [(chances * (sign * log_bf >= np.log(threshold))).sum() for sign in (1, -1)]


@given(st.integers(1, 3000), st.floats(0, 1), st.floats(0.001, 0.999), st.floats(0.2, 50), SIDES, st.floats(1.1, 30))
def test_binomial_power_is_the_sum_over_all_counts(n, rate, null, a, alternative, threshold):
    k, options = np.arange(n + 1), {"null": null, "a": a, "alternative": alternative}
    found = jf.design.power(n, round(rate, 6), test="binomial", threshold=threshold, **options)
    expected = outcomes(jf.logbf.binomial(k, n, **options), stats.binom.pmf(k, n, round(rate, 6)), threshold)
    assert [found.p_h1, found.p_h0] == close(expected)


@settings(max_examples=15)
@given(st.integers(1, 50), st.sampled_from([0.25, 1, 3]), st.floats(0.01, 0.8), SIDES, st.sampled_from([1.5, 3, 10]))
def test_power_for_two_rates_is_the_sum_over_all_tables(n, ratio, baseline, alternative, threshold):
    n2 = int(np.ceil(ratio * n))
    s1, s2 = np.arange(n + 1)[:, None], np.arange(n2 + 1)
    log_bf = jf.logbf.proportions(s1, n, s2, n2, alternative=alternative)
    chances = stats.binom.pmf(s1, n, 1.2 * baseline) * stats.binom.pmf(s2, n2, baseline)
    options = {"baseline": baseline, "ratio": ratio, "alternative": alternative, "threshold": threshold}
    found = jf.design.power(n, 0.2, test="proportions", **options)
    assert [found.p_h1, found.p_h0] == close(outcomes(log_bf, chances, threshold), 1e-7)


def test_interpolated_bounds_give_the_sum_over_all_tables():
    n, counts = 4000, np.stack(np.meshgrid(np.arange(120, 330), np.arange(120, 290)), axis=-1)
    log_bf = jf.proportions(counts, np.full(counts.shape, n), lift=0.5).log_bf10
    chances = stats.binom.pmf(counts, n, [0.055, 0.05]).prod(axis=-1)
    found = jf.design.power(n, 0.1, test="proportions", baseline=0.05, lift=0.5, threshold=3)
    assert [found.p_h1, found.p_h0] == close(outcomes(log_bf, chances, 3), 1e-7)


@pytest.mark.parametrize(("n", "rho"), [(5, 0.95), (12, -0.7), (200, 0.15), (3000, 0.01)])
def test_correlation_power_integrates_the_density_of_r(n, rho):
    def density(r):
        constant = np.log(n - 2) + special.gammaln(n - 1) - special.gammaln(n - 0.5) - np.log(2 * np.pi) / 2
        kernel = (n - 1) / 2 * np.log1p(-rho * rho) + (n - 4) / 2 * np.log1p(-r * r) - (n - 1.5) * np.log1p(-rho * r)
        return np.exp(constant + kernel) * special.hyp2f1(0.5, 0.5, n - 0.5, (1 + rho * r) / 2)

    found = jf.design.power(n, rho, test="correlation", threshold=3)
    r = found.t_h1 / np.sqrt(found.t_h1**2 + n - 2)
    assert jf.logbf.correlation(r, n) == close(np.log(3))
    assert found.p_h1 == close(1 - integrate.quad(density, -r, r, epsabs=1e-12)[0], 1e-7)


@pytest.mark.parametrize(
    "prior",
    [
        {"location": 0.35, "scale": 0.1, "prior_df": 3},
        {"location": -0.2, "scale": 0.05, "prior_df": np.inf},
        {"location": -0.3, "alternative": "less"},
        {"null_interval": (-0.1, 0.2)},
    ],
)
def test_informed_priors_and_unequal_groups(prior):
    t = stats.nct.ppf((np.arange(2000) + 0.5) / 2000, 238, -0.15 * (60 * 180 / 240) ** 0.5)
    found = jf.design.power(60, -0.15, ratio=3, threshold=3, **prior)
    assert [found.p_h1, found.p_h0] == close(outcomes(jf.logbf.t(t, 60, 180, **prior), 1 / 2000, 3), 1e-3)


def test_a_planned_lift_is_found_by_experiment_that_often():
    n, rng = jf.design.sample_size(0.05, test="lift", baseline=4, sd=12), np.random.default_rng(0)
    scale = np.tile([1, 1.05], 20_000)
    arms = {"group": np.tile(["old", "new"], 20_000), "by": np.arange(40_000) // 2, "n": np.full(40_000, n)}
    found = jf.experiment(control="old", mean=rng.normal(4, 12 / n**0.5, 40_000) * scale, sd=12 * scale, **arms)
    assert np.mean(found.evidence.bf10 >= 10) == close(0.8, 0.01)


@pytest.mark.parametrize("test", DESIGNS)
def test_every_test_has_every_design(test):
    effect, options = DESIGNS[test]
    options = options | {"test": test, "threshold": 3}
    design = jf.design.plan(effect, **options)
    short, enough = jf.design.power([design.n - 1, design.n], effect, **options).p_h1
    assert short < 0.8 <= enough == close(design.p_h1)
    assert jf.design.alpha_for(design.n, **options) == close(design.alpha)
    # A threshold that the first looks cannot reach leaves the last look as a fixed design.
    strict = options | {"threshold": 200}
    looks = {"n_min": 3, "n_max": design.n, "step": design.n, "studies": 40_000}
    found = jf.design.sequential(effect, **looks, **strict)
    assert abs(found.p_h1 - jf.design.power(design.n, effect, **strict).p_h1) < 4 * found.errors["p_h1"]
    assert jf.plot(pickle.loads(pickle.dumps(design)), "effect").axes[0].lines
    words = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    assert json.loads(command("design", "--effect", effect, *words, "--json").out)["n"] == design.n


def test_a_sequential_correlation_matches_raw_studies():
    x, noise = np.random.default_rng(3).normal(size=(2, 20_000, 20))
    y, looks = 0.4 * x + 0.84**0.5 * noise, [5, 10, 15, 20]
    log_bf = np.array([jf.logbf.correlation(stats.pearsonr(x[:, :n], y[:, :n], axis=1)[0], n) for n in looks])
    first = log_bf[(abs(log_bf) >= np.log(3)).argmax(axis=0), np.arange(20_000)]
    found = jf.design.sequential(0.4, n_min=5, n_max=20, step=5, test="correlation", threshold=3, studies=20_000)
    assert [found.p_h1, found.p_h0] == close(outcomes(first, 1 / 20_000, 3), 0.015)


@pytest.mark.parametrize("n", [20, 500, 10**6])
def test_a_normal_distribution_of_effects_widens_the_t_statistic(n):
    found = jf.design.power(n, stats.norm(0.2, 0.3), groups=1)
    widening = (1 + n * 0.09) ** 0.5
    inside = np.diff(stats.nct.cdf(np.array([-1, 1]) * found.t_h1 / widening, n - 1, 0.2 * n**0.5 / widening))
    assert found.p_h1 == close(1 - inside[0], 1e-6)
    simulated = jf.design.sequential(stats.norm(0.2, 0.3), groups=1, n_min=n, n_max=n)
    assert abs(simulated.p_compelling - found.p_compelling) < 4 * simulated.errors["p_compelling"]


def test_a_learnt_prior_is_both_the_prior_and_the_effect():
    prior = jf.LearntPrior(0.03, 0.7, (0.02, 0.04), (0.6, 0.8), 100, 0)
    options = {"test": "lift", "baseline": 1, "sd": 2, "lift": prior, "threshold": 3}
    found = jf.design.plan(prior, **options)
    spread = np.hypot(1, 0.03 / (2 * (2 / found.n) ** 0.5))
    right = 0.3 * 2 * stats.norm.sf(found.t_h1 / spread) + 0.7 * (1 - 2 * stats.norm.sf(found.t_h0))
    assert found.p_compelling == close(right, 1e-6) == close(0.8, 1e-4)
    assert "none in 70%" in str(found)
    assert jf.plot(found).axes[0].lines


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"test": "corelation"}, "Did you mean 'correlation'"),
        ({"test": "correlation", "scale": 1}, "no option scale"),
        ({"test": "proportions"}, "give baseline"),
        ({"test": "proportions", "baseline": 0.9}, "effect must be at most 0.11"),
        ({"test": "lift", "baseline": 3}, "baseline and sd"),
        ({"groups": 1, "ratio": 2}, "two groups"),
        ({"test": "binomial", "effect": stats.norm(0.5, 1)}, "lies outside 0 to 1"),
        ({"effect": stats.norm([0, 1])}, "not a batch"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(jf.InputError, match=message):
        jf.design.power(**{"n": 50, "effect": 0.5} | options)


@pytest.mark.parametrize(
    ("text", "spread"),
    [
        ("normal(-0.3, 0.05)", stats.norm(-0.3, 0.05)),
        ("Uniform(0.2, 0.5)", stats.uniform(0.2, 0.3)),
        ("beta(8, 12)", stats.beta(8, 12)),
    ],
)
def test_a_distribution_may_be_typed(text, spread):
    assert jf.design.power(80, text).p_h1 == close(jf.design.power(80, spread).p_h1)


@pytest.mark.parametrize("text", ["normal(1)", "gamma(1, 2)", "normal(a, 1)", "normal(0, -1)", "uniform(2, 1)", "big"])
def test_a_wrong_distribution_is_refused(text):
    with pytest.raises(jf.InputError, match="effect must be"):
        jf.design.power(80, text)


@pytest.mark.parametrize(("effect", "power"), [(0.05, 0.8), (-0.9, 0.3), (3, 0.99), (0.2, 0.01)])
def test_the_sample_size_for_proportions_suffices_and_one_fewer_does_not(effect, power):
    options = {"test": "proportions", "baseline": 0.05, "lift": 0.2}
    n = jf.design.sample_size(effect, power=power, **options)
    short, enough = jf.design.power([n - 1, n], effect, **options).p_compelling
    assert short < power <= enough


def test_the_chance_that_a_mixed_design_aims_at_is_shown():
    design = jf.design.power(60, "normal(0.1, 0.3)", alternative="greater", threshold=3)
    assert f"with a chance of {design.p_compelling:.3f}" in str(design)
    assert "compelling" in [line.get_label() for line in jf.plot(design).axes[0].lines]


@pytest.mark.parametrize(("typed", "effect"), [("-4%", -0.04), ("normal(-0.04, 0.01)", stats.norm(-0.04, 0.01))])
def test_the_command_takes_a_fall_or_a_distribution(typed, effect):
    found = json.loads(command("design", "--effect", typed, "--test=lift", "--baseline=4", "--sd=3", "--json").out)
    assert found["n"] == jf.design.sample_size(effect, test="lift", baseline=4, sd=3)

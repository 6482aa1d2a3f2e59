"""The A/B test."""

import itertools
import json
import math
import pickle

import mpmath as mp
import numpy as np
import pandas as pd
import pytest
from everyday import ENGINES, SIDES, VISITS, samples
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats
from support import close, command, table

import jeffreys as jf

scales = st.floats(-12, 9).map(math.exp)
baseline_priors = st.sampled_from(["jeffreys", "normal"])
each_baseline = pytest.mark.parametrize("baseline", ["jeffreys", "normal"])


def joint(s1, n1, s2, n2, baseline, psi):
    """The two logits on a grid of baselines, and there the probability of the data times the baseline's prior mass."""
    beta = np.arange(-70, 70, 0.1)[:, None]
    share = n1 / (n1 + n2) if baseline == "jeffreys" else 0.5
    prior = 1 / (2 * np.pi * np.cosh(beta / 2)) if baseline == "jeffreys" else stats.norm.pdf(beta)
    logits = beta + (1 - share) * psi, beta - share * psi
    first, second = (
        math.comb(n, s) * np.exp(s * logit - n * np.logaddexp(0, logit))
        for s, n, logit in zip((s1, s2), (n1, n2), logits, strict=True)
    )
    return logits, first * second * prior / 10


def grid(s1, n1, s2, n2, baseline, scale, low, high):
    """The logits and the joint mass, on a Gauss–Legendre grid of ψ from `low` to `high`."""
    nodes, weights = special.roots_legendre(150)
    psi = low + (high - low) * (nodes + 1) / 2
    logits, mass = joint(s1, n1, s2, n2, baseline, psi)
    return logits, mass * stats.norm.pdf(psi, scale=scale) * weights * (high - low) / 2


def null_probability(*counts_and_baseline):
    return joint(*counts_and_baseline, 0)[1].sum()


@pytest.mark.parametrize("row", table("proportions"))
def test_reference_values_under_the_normal_baseline(row):
    counts = row["s1"], row["n1"], row["s2"], row["n2"]
    assert jf.logbf.proportions(*counts, scale=row["scale"], baseline_prior="normal") == close(row["log_bf10"])


@pytest.mark.parametrize("row", table("proportions_jeffreys"))
def test_reference_values_under_the_jeffreys_baseline(row):
    counts, options = [row[name] for name in ("s1", "n1", "s2", "n2")], {"scale": row["scale"]}
    found = [jf.logbf.proportions(*counts, **options, alternative=side) for side in ("greater", "less")]
    assert found == close([row["greater"], row["less"]])
    assert jf.logbf.proportions(*counts, **options) == close(np.logaddexp(row["greater"], row["less"]) - math.log(2))


def test_a_small_arm_without_a_rare_event_shows_nothing():
    assert jf.proportions([0, 30], [50, 100_000]).bf10 == pytest.approx(1, abs=0.02)
    as_in_jasp = jf.proportions([0, 30], [50, 100_000], baseline_prior="normal")
    assert round(as_in_jasp.bf10) == 291
    assert "Normal(0, sd 1)" in dict(as_in_jasp.view().facts)["Baseline"]


@each_baseline
@pytest.mark.parametrize("counts", [(7, 20, 2, 25), (0, 12, 9, 9), (0, 30, 0, 5)])
def test_each_side_against_a_grid(counts, baseline):
    greater, less = (grid(*counts, baseline, 1.5, *ends)[1].sum() for ends in ((0, 15), (-15, 0)))
    options = {"scale": 1.5, "baseline_prior": baseline}
    for side, mass in (("greater", greater), ("less", less)):
        truth = math.log(2 * mass / null_probability(*counts, baseline))
        assert jf.logbf.proportions(*counts, **options, alternative=side) == close(truth)
    assert jf.proportions(counts[::2], counts[1::2], **options).p_first_better == close(greater / (greater + less))


@each_baseline
def test_a_huge_arm_beside_a_tiny_one(baseline):
    logit = mp.log(mp.mpf(408_513_276_073) / 591_486_723_927)

    def given_psi(psi):
        log_prior = 0 if baseline == "jeffreys" else -((logit - psi / 2) ** 2) / 2
        return mp.exp(logit - psi + log_prior) / (1 + mp.exp(logit - psi)) ** 3

    truth = mp.log(2 * mp.quad(lambda psi: given_psi(psi) * mp.npdf(psi), [0, 3, 12]) / given_psi(0))
    found = jf.logbf.proportions(408_513_276_073, 1e12, 1, 3, baseline_prior=baseline, alternative="greater")
    assert found == close(float(truth))


def test_a_wrong_sign_in_a_huge_sample():
    # The likelihood falls from ψ = 0 at the rate (s2 − s1)/2.
    truth = math.log(2 * stats.norm.pdf(0) / 1e11)
    assert jf.logbf.proportions(4e11, 1e12, 6e11, 1e12, alternative="greater") == close(truth)


@given(samples(), samples(), scales)
def test_the_two_sides_average_and_swap_with_the_arms(first, second, scale):
    both, greater, less = (jf.logbf.proportions(*first, *second, scale=scale, alternative=side) for side in SIDES)
    assert np.logaddexp(greater, less) - math.log(2) == close(both)
    assert jf.logbf.proportions(*second, *first, scale=scale, alternative="less") == close(greater, 1e-8)


@settings(max_examples=20)
@given(st.lists(st.tuples(samples(), samples(), scales), min_size=2, max_size=5), st.sampled_from(SIDES))
def test_a_batch_equals_its_single_calls(rows, side):
    columns = np.array([(*first, *second, scale) for first, second, scale in [*rows, ((np.nan, 9), (1, 2), 1)]]).T
    singles = [jf.logbf.proportions(*row[:4], scale=row[4], alternative=side) for row in columns.T]
    assert jf.logbf.proportions(*columns[:4], scale=columns[4], alternative=side) == close(singles, 1e-8)
    assert np.isnan(singles[-1])


@given(samples(), samples(), scales, baseline_priors, st.sampled_from(SIDES))
def test_savage_dickey(first, second, scale, baseline, side):
    result = jf.proportions(*zip(first, second, strict=True), scale=scale, baseline_prior=baseline, alternative=side)
    assert result.test.prior.logpdf(np.float64(0)) - result.posterior.logpdf(0) == close(result.log_bf10, 1e-8)


@pytest.mark.parametrize("side", SIDES)
@pytest.mark.parametrize("scale", [0.3, 1, 30])
@each_baseline
def test_the_bayes_factor_averages_one_under_the_null(side, scale, baseline):
    s1, s2 = np.array(list(itertools.product(range(6), range(4)))).T
    chances = [null_probability(first, 5, second, 3, baseline) for first, second in zip(s1, s2, strict=True)]
    log_bf10 = jf.logbf.proportions(s1, 5, s2, 3, scale=scale, baseline_prior=baseline, alternative=side)
    assert np.exp(log_bf10) @ chances == close(1)


@each_baseline
@pytest.mark.parametrize("counts", [(7, 20, 2, 25), (0, 12, 9, 9), (30, 30, 28, 29), (30, 30, 4, 4), (0, 9, 0, 400)])
def test_the_posterior_means_against_a_grid(counts, baseline):
    (first, second), density = grid(*counts, baseline, 1, -11, 11)
    log_ratio = special.log_expit(first) - special.log_expit(second)
    result = jf.proportions(counts[::2], counts[1::2], baseline_prior=baseline)
    assert result.posterior.mean() == close((density * (first - second)).sum() / density.sum())
    assert result.log_risk_ratio.mean() == close((density * log_ratio).sum() / density.sum())


@settings(max_examples=30)
@given(samples(), samples(), scales, baseline_priors)
def test_three_routes_to_the_direction_agree(first, second, scale, baseline):
    result = jf.proportions(*zip(first, second, strict=True), scale=scale, baseline_prior=baseline)
    assert [result.posterior.cdf(0), result.log_risk_ratio.cdf(0)] == close([1 - result.p_first_better] * 2, 1e-8)


@pytest.mark.parametrize("side", SIDES)
def test_every_tiny_experiment_has_a_lift(side):
    counts = np.array([(s1, s2, 1, n2) for n2 in (1, 2, 3) for s1 in (0, 1) for s2 in range(n2 + 1)])
    result = jf.proportions(counts[:, :2], counts[:, 2:], alternative=side)
    lower, upper = result.lift_interval()
    assert np.all((lower > -1) & (lower < result.lift) & (result.lift < upper))


def test_the_paradox_in_a_large_test():
    result = jf.proportions([251_900, 250_000], [5e6, 5e6])
    error = math.sqrt(1 / 251_900 + 1 / 250_000 - 2 / 5e6)
    assert result.paradox.conflict
    assert result.paradox.flip_scale == close(0.127, 5e-4)
    assert result.p_value == close(stats.chi2_contingency([[251_900, 4_748_100], [250_000, 4_750_000]], False).pvalue)
    assert np.log1p(result.lift_interval()) == close(math.log(1.0076) + np.array([-1.959964, 1.959964]) * error, 1e-6)
    assert "lift was 0.760%, 95% CrI [0.218%, 1.30%]" in result.apa()


@pytest.mark.parametrize("rate", [0.001, 0.5, 0.97])
def test_a_typical_lift_sets_the_scale(rate):
    result = jf.proportions([round(rate * 1e9)] * 2, [1e9, 1e9], lift=0.02)
    first, second = special.expit(special.logit(rate) + np.array([0.5, -0.5]) * result.test.prior.scale)
    assert first / second == close(1.02)
    assert "typical lift of 2%" in str(result)


@pytest.mark.parametrize("engine", ENGINES)
def test_rows_in_each_engine(engine):
    frame = pd.read_csv(VISITS)
    frame.loc[0, "bought"], frame.loc[1, "device"] = None, None
    kept = frame[2:].query("device != 'desktop'")
    counts = kept.groupby(["page", "device"]).bought.agg([lambda rows: (rows == "yes").sum(), "size"]).to_numpy()
    rows = ENGINES[engine](frame.sample(frac=1, random_state=0))
    result = jf.proportions(
        "bought", data=rows, group="device", levels=["tablet", "phone"], by="page", alternative="less"
    )
    assert result.log_bf10 == close(jf.logbf.proportions(*counts[1::2].T, *counts[::2].T, alternative="less"))
    assert (result.n.sum(), (result.n + result.dropped + result.excluded).sum()) == (len(kept), 120)


def test_a_group_that_lacks_an_arm():
    result = jf.proportions([1, 0, 1, 1], group=list("abaa"), by=[1, 1, 2, 2], lift=0.1)
    assert "no trials in 'b'" in result.note[1]
    assert result.to_frame(detail=True)[["lift", "p_first_better", "flip_scale"]].iloc[1].isna().all()


def test_the_history_of_daily_counts():
    result = jf.proportions([3, 1, 5, 4], [10, 12, 9, 20], group=list("abab"))
    n, log_bf10 = pickle.loads(pickle.dumps(result)).history
    assert n.tolist() == [22, 31, 51]
    assert log_bf10 == close(jf.logbf.proportions([3, 8, 8], [10, 19, 19], [1, 1, 5], [12, 12, 32]))
    from_rows = jf.proportions("bought", data=VISITS, group="page")
    assert from_rows.history.log_bf10[-1] == close(from_rows.log_bf10)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: jf.logbf.proportions(1, 5, 9, 8), "s2 must be at most n2"),
        (lambda: jf.proportions([1, 2, 3], [5, 5, 5]), "each arm"),
        (lambda: jf.proportions(1, 5), "each arm"),
        (lambda: jf.proportions([1, 1], [5, 5], baseline_prior="flat"), "baseline_prior must be one of"),
        (lambda: jf.logbf.proportions(1, 5, 1, 5, baseline_prior="flat"), "baseline_prior must be one of"),
        (lambda: jf.proportions([0, 1, 1]), "Give group"),
        (lambda: jf.proportions([0, 1], [0, 5]), "no trials in 'first'"),
        (lambda: jf.proportions([np.nan, 1], [5, 5]), "not NaN"),
        (lambda: jf.proportions([1, 1], [5, 5], scale=1, lift=0.1), "not both"),
        (lambda: jf.proportions([1, 1], [5, 5], lift=-0.1), "lift must be above 0"),
        (lambda: jf.proportions([1, 1], [5, 5], scale=1e5), "scale must be at most"),
        (lambda: jf.proportions("device", data=VISITS, group="page"), "has 3 values"),
        (lambda: jf.proportions("bought", data=VISITS, group="device"), "3 groups"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(jf.InputError, match=message):
        call()


def test_the_command():
    words = ["--lift", "20%", "--json"]
    printed = json.loads(command("proportions", VISITS, "--outcome", "bought", "--group", "page", *words).out)
    reported = json.loads(command("proportions", "--successes", 27, 13, "--trials", 60, 60, *words).out)
    assert printed["log_bf10"] == reported["log_bf10"] == jf.proportions([27, 13], [60, 60], lift=0.2).log_bf10
    assert printed["lift_lower"] < printed["lift"] < printed["lift_upper"]
    assert "two numbers" in command("proportions", "--successes", 27, "--trials", 60).error


def test_a_test_against_the_data_reports_their_lift():
    against, both = (jf.proportions([13, 27], [60, 60], alternative=side) for side in ("greater", "two-sided"))
    assert [against.lift, *against.lift_interval()] == close([both.lift, *both.lift_interval()])
    assert against.lift < 0 < against.log_risk_ratio.median()


def test_an_effect_that_the_prior_would_pull_is_estimated_under_the_jeffreys_prior_or_named():
    counts = [[27, 3], [0, 100], [27_000, 3000]], [[30, 30], [500, 100_000], [30_000, 30_000]]
    default, shapes = jf.proportions(*counts), np.array([[27, 3, 3, 27], [0, 500, 100, 99_900]]) + 0.5
    assert default.effect.mean() == close([*special.digamma(shapes) @ [1, -1, -1, 1], default.posterior.mean()[2]])
    first, second = np.random.default_rng(0).beta(shapes[0, ::2], shapes[0, 1::2], (400_000, 2)).T
    assert default.lift[0] == pytest.approx(np.median(first / second) - 1, rel=0.01)
    assert "under the Jeffreys prior" in str(jf.proportions([27, 3], [30, 30]))
    result = jf.proportions(*counts, scale=0.9)
    assert ["larger than the prior" in caution for caution in result.caution] == [True, False, False]

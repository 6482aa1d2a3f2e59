"""The binomial test, and the reading of outcomes."""

import json
import math

import mpmath as mp
import numpy as np
import pandas as pd
import pytest
from everyday import ENGINES, SIDES, VISITS, samples
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats
from support import close, command, table

import jeffreys as jf

nulls = st.floats(-20, 20).map(special.expit)
shapes = st.floats(-7, 14).map(math.exp)


@pytest.mark.parametrize("row", table("binomial"))
def test_reference_values(row):
    options = {key: row[key] for key in ("null", "a", "b", "alternative")}
    assert jf.logbf.binomial(row["successes"], row["trials"], **options) == close(row["log_bf10"])


@given(samples(15), nulls, shapes, shapes)
def test_against_mpmath(sample, null, a, b):
    k, n = sample
    with mp.workdps(50):
        truth = mp.log(mp.beta(mp.mpf(a) + k, mp.mpf(b) + n - k) / mp.beta(a, b))
        truth -= k * mp.log(null) + (n - k) * mp.log1p(-null)
    assert jf.logbf.binomial(k, n, null=null, a=a, b=b) == close(float(truth), 1e-11)


@given(samples(), st.floats(0.01, 0.99), st.floats(0.01, 20), st.floats(0.01, 20))
def test_the_two_sides_average_by_their_prior_mass(sample, null, a, b):
    both, greater, less = (jf.logbf.binomial(*sample, null=null, a=a, b=b, alternative=side) for side in SIDES)
    assert np.logaddexp(greater + stats.beta.logsf(null, a, b), less + stats.beta.logcdf(null, a, b)) == close(both)


@given(st.lists(st.tuples(samples(), nulls, shapes), min_size=2, max_size=6), st.sampled_from(SIDES))
def test_a_batch_equals_its_single_calls(rows, side):
    columns = np.array([(*sample, null, a) for sample, null, a in [*rows, ((np.nan, 9), 0.5, 1)]]).T

    def test(k, n, null, a):
        return jf.logbf.binomial(k, n, null=null, a=a, alternative=side)

    assert test(*columns) == close([test(*row) for row in columns.T])
    assert np.isnan(test(*columns)[-1])


@given(samples(), st.floats(0.001, 0.999), shapes, st.sampled_from(SIDES))
def test_savage_dickey(sample, null, a, side):
    result = jf.binomial(*sample, null=null, a=a, b=2, alternative=side)
    assert result.test.prior.logpdf(null) - result.posterior.logpdf(null) == close(result.log_bf10, 1e-8)


@given(st.integers(0, 300), st.floats(0.2, 0.8), st.floats(0.1, 9), st.sampled_from(SIDES))
def test_the_bayes_factor_averages_one_under_the_null(n, null, a, side):
    k = np.arange(n + 1)
    log_bf10 = jf.logbf.binomial(k, n, null=null, a=a, alternative=side)
    assert special.logsumexp(log_bf10 + stats.binom.logpmf(k, n, null)) == close(0)


@pytest.mark.parametrize(("k", "n", "a"), [(3, 10, 1), (0, 1e12, 1), (0, 5, 0.05), (7, 7, 0.5), (40_000, 100_000, 2)])
def test_the_posterior_is_a_beta(k, n, a):
    posterior, beta = jf.binomial(k, n, a=a, b=a).posterior, stats.beta(a + k, a + n - k)
    assert posterior.icdf([0.025, 0.5, 0.975]) == pytest.approx(beta.ppf([0.025, 0.5, 0.975]), rel=1e-7)
    assert posterior.mean() == pytest.approx(beta.mean(), rel=1e-8)


def test_the_density_at_the_ends():
    assert jf.binomial(0, 10).posterior.pdf([-0.1, 0, 1, 1.1]) == close([0, 11, 0, 0])


def test_a_posterior_pressed_against_the_null():
    median = jf.binomial(0, 10**6, alternative="greater").posterior.median()
    assert median - 0.5 == pytest.approx(-0.5 * math.expm1(-math.log(2) / (10**6 + 1)), rel=1e-7)


@given(st.integers(1, 60), st.sampled_from([0.5, 0.25, 1 / 3, 0.1, 0.93, 0.001]), st.sampled_from(SIDES))
def test_the_exact_p_value(n, null, side):
    result = jf.binomial(np.arange(n + 1), n, null=null, alternative=side)
    theirs = [stats.binomtest(k, n, null, side).pvalue for k in range(0, n + 1, 5)]
    assert result.p_value[::5] == pytest.approx(theirs, rel=1e-9)


def test_p_values_of_huge_samples():
    assert jf.binomial(0, 5000).log_p_value == close(-4999 * math.log(2))
    assert jf.binomial(3e11 + 10**6, 1e12, null=0.3).p_value == close(2 * stats.norm.sf(0.21**-0.5), 1e-6)


@pytest.mark.parametrize(
    ("outcomes", "success"),
    [
        ([1, 1, 0, None], None),
        (np.array([1.0, 1.0, 0.0, np.nan]), None),
        ([True, True, False, None], None),
        (pd.Series([True, True, False, None], dtype="boolean"), None),
        (["Yes", "yes ", "NO", None], None),
        (["TRUE", "TRUE", "FALSE", None], None),
        (pd.Categorical(["hit", "hit", "miss", None], ["hit", "miss", "unused"]), "hit"),
        ([2, 2, 1, None], "2"),
        ([0, 0, 1, None], 0),
        ([False, False, True, None], "false"),
    ],
)
def test_outcomes_in_many_spellings(outcomes, success):
    result = jf.binomial(outcomes, success=success)
    assert (result.successes, result.n, result.dropped) == (2, 3, 1)


def test_outcomes_of_one_value():
    assert jf.binomial(["no", "no"]).successes == jf.binomial(["no", "no"], success="yes").successes == 0


@pytest.mark.parametrize("engine", ENGINES)
def test_each_group_in_each_engine(engine):
    frame = pd.read_csv(VISITS).assign(won=lambda rows: rows.bought == "yes", tried=2.0)
    frame.loc[0, ["bought", "tried"]] = None
    totals = frame[1:].groupby("device").won.agg(["sum", "size"])
    outcomes = jf.binomial("bought", data=ENGINES[engine](frame), by="device")
    summed = jf.binomial("won", "tried", data=ENGINES[engine](frame), by="device")
    assert outcomes.log_bf10 == close(jf.logbf.binomial(totals["sum"], totals["size"]))
    assert summed.log_bf10 == close(jf.logbf.binomial(totals["sum"], 2 * totals["size"]))
    assert outcomes.dropped.sum() == summed.dropped.sum() == 1


def test_a_bad_count_spoils_only_its_group():
    result = jf.binomial([1, 5, 0.5, 0.5, -1, 2, 0], [2, 4, 1, 1, 3, 3, 0], by=list("abccdde"))
    assert np.isnan(result.to_frame(detail=True).log_bf10).tolist() == [False, True, True, True, True]
    words = ["more successes", "whole numbers", "whole numbers", "no trials"]
    assert all(word in note for word, note in zip(words, result.note[1:], strict=True))


def test_the_history():
    outcomes = np.random.default_rng(0).random(5000) < 0.4
    n, log_bf10 = jf.binomial(outcomes).history
    assert n[-1] == 5000
    assert log_bf10 == close(jf.logbf.binomial(outcomes.cumsum()[n.astype(int) - 1], n))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: jf.logbf.binomial([1, 11], 10), "successes must be at most trials, not 11 out of 10"),
        (lambda: jf.binomial(-1, 10), "successes must be at least 0"),
        (lambda: jf.binomial(1.5, 10), "successes must be a whole number"),
        (lambda: jf.binomial(1, 1e16), "trials must be at most"),
        (lambda: jf.binomial(0, 0), "no trials"),
        (lambda: jf.binomial(1, 10, null=1), "null must be strictly between"),
        (lambda: jf.binomial(1, 10, a=0), "a must be at least 1e-10"),
        (lambda: jf.binomial(1, 10, p=0), "no option 'p'"),
        (lambda: jf.binomial(7), "Give successes and trials"),
        (lambda: jf.binomial([0, 1, 2]), "has 3 values"),
        (lambda: jf.binomial(["a", "b", "c"], success="a"), "has 3 values"),
        (lambda: jf.binomial([1, 2, 2]), "Say which label"),
        (lambda: jf.binomial(["F", "F"]), "Say which label"),
        (lambda: jf.binomial(["hit", "miss"], success="hits"), "Did you mean 'hit'"),
        (lambda: jf.binomial([None, None]), "no trials"),
        (lambda: jf.binomial(1, 2, success=1), "cannot be used with trials"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(jf.InputError, match=message):
        call()


def test_the_command():
    printed = json.loads(command("binomial", VISITS, "--outcome", "bought", "--json").out)
    reported = json.loads(command("binomial", "--successes", 40, "--trials", 120, "--json").out)
    assert (printed["successes"], printed["log_bf10"]) == (40, reported["log_bf10"])
    assert "without commas" in command("binomial", "--successes", "1,200", "--trials", 5000).error


def test_the_reported_rate_of_an_outcome_that_hardly_occurred():
    result = jf.binomial([0, 98, 40], 100, null=2e-4)
    assert result.effect.icdf(0.025) == close(stats.beta.ppf(0.025, [0.5, 98.5, 41], [100.5, 2.5, 61]))
    assert result.posterior.icdf(0.025) == close(stats.beta.ppf(0.025, [1, 99, 41], [101, 3, 61]))
    assert result.to_dict(detail=True)["effect_prior"] == ["Jeffreys", "Jeffreys", "test's"]

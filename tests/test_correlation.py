"""The correlation test: its Bayes factor, its posterior, and its reduction from data."""

import json
import math
import pickle
from fractions import Fraction

import mpmath as mp
import numpy as np
import pandas as pd
import pytest
from everyday import ENGINES, SIDES, VISITS, sizes
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from support import close, command, table

import jeffreys as jf

correlations = st.floats(-1 + 1e-12, 1 - 1e-12)
kappas = st.floats(-9, 4).map(math.exp)


@pytest.mark.parametrize("row", table("correlation"))
def test_reference_values(row):
    got = jf.logbf.correlation(row["r"], row["n"], kappa=row["kappa"], alternative=row["alternative"])
    assert got == close(row["log_bf10"])


def test_a_wrong_sign_is_evidence_for_the_null():
    assert jf.correlation_from_stats(-0.8, 100, alternative="greater").bf10 == close(0.01261536631)


@given(correlations, sizes(3), kappas)
def test_the_two_sides_average_to_the_two_sided_test(r, n, kappa):
    both, greater, less = (jf.logbf.correlation(r, n, kappa=kappa, alternative=side) for side in SIDES)
    assert np.logaddexp(greater, less) - math.log(2) == close(both)
    assert jf.logbf.correlation(-r, n, kappa=kappa, alternative="less") == close(greater)


@given(st.lists(st.tuples(correlations, sizes(3), kappas), min_size=2, max_size=6), st.sampled_from(SIDES))
def test_a_batch_equals_its_single_calls(rows, side):
    r, n, kappa = np.array([*rows, (np.nan, 10, 1), (0.5, np.nan, 1), (1, 30, 1), (-1, 3, 1)]).T
    singles = [jf.logbf.correlation(*row[:2], kappa=row[2], alternative=side) for row in zip(r, n, kappa, strict=True)]
    assert jf.logbf.correlation(r, n, kappa=kappa, alternative=side) == close(singles)
    assert np.isnan(singles[-4:-2]).all()


@given(correlations, sizes(3), kappas, st.sampled_from(SIDES))
def test_savage_dickey(r, n, kappa, side):
    result = jf.correlation_from_stats(r, n, kappa=kappa, alternative=side)
    assert result.test.prior.logpdf(np.float64(0)) - result.posterior.logpdf(0) == close(result.log_bf10)


@pytest.mark.parametrize(("r", "n", "kappa", "low"), [(0.4, 12, 1, -1), (-0.6, 25, 0.5, 0), (0.97, 4, 1, -1)])
def test_the_posterior_against_mpmath(r, n, kappa, low):
    def density(rho):
        slow = mp.hyp2f1(0.5, 0.5, n - 0.5, (1 + rho * r) / 2)
        return (1 - rho**2) ** ((n - 3) / 2 + 1 / kappa) * (1 - rho * r) ** (1.5 - n) * slow

    posterior = jf.correlation_from_stats(r, n, kappa=kappa, alternative=SIDES[low + 1]).posterior
    total = mp.quad(density, [low, 0.5, 1])
    assert float(mp.quad(density, [low, posterior.icdf(0.3)]) / total) == close(0.3)
    assert posterior.mean() == close(float(mp.quad(lambda rho: rho * density(rho), [low, 0.5, 1]) / total))


@pytest.mark.parametrize("r", [0.3, -1e-6, 0.999999])
def test_a_huge_sample_gives_fishers_interval(r):
    ends = np.arctanh(jf.correlation_from_stats(r, 1e12).posterior.interval())
    assert (ends - math.atanh(r)) * 1e6 == close([-1.959964, 1.959964], 1e-4)


def test_perfect_correlations():
    result = jf.correlation([0.1, 0.2, 0.3, 0.7, 1.1], [1.3, 1.6, 1.9, 3.1, 4.3])
    assert (result.log_bf10, result.p_value, result.posterior.median()) == (math.inf, 0, 1)
    assert "BF10 = ∞" in str(result)
    assert result.to_dict()["max_log_bf10"] == math.inf
    assert jf.correlation_from_stats(1, 3).bf10 == close(2)
    assert jf.logbf.correlation(1, 20, alternative="less") == close(
        jf.logbf.correlation(1 - 1e-14, 20, alternative="less")
    )


@pytest.mark.parametrize("engine", [None, *ENGINES])
def test_nearly_perfect_data_keep_their_residuals(engine):
    x = np.arange(20.0)
    y = 3 * x + np.random.default_rng(0).normal(0, 1e-8, 20)
    dx, dy = ([Fraction(v) - sum(map(Fraction, column)) / 20 for v in column] for column in (x, y))
    left = 1 - np.dot(dx, dy) ** 2 / np.dot(dx, dx) / np.dot(dy, dy)
    with mp.workdps(50):
        truth = mp.log(mp.hyp2f1(9.5, 9.5, 11, 1 - mp.mpf(float(left))) * mp.beta(9.5, 1.5) / mp.beta(9.5, 1))
    frame = pd.DataFrame({"x": x, "y": y, "line": 0.1 * x + 7, "key": 1})
    if engine is None:
        assert jf.correlation(x, y).log_bf10 == close(float(truth), 1e-7)
    else:
        assert jf.correlation("x", "y", data=ENGINES[engine](frame), by="key").log_bf10 == close([float(truth)], 1e-7)
        assert jf.correlation("x", "line", data=ENGINES[engine](frame), by="key").log_bf10 == [math.inf]


@given(st.integers(0, 999), st.floats(-1e3, 1e3), st.floats(-300, 300).map(math.exp))
def test_a_shift_a_scale_and_a_shuffle_change_nothing(seed, shift, unit):
    rng = np.random.default_rng(seed)
    (x, y), order = rng.normal(size=(2, 25)), rng.permutation(25)
    assert jf.correlation((x[order] + shift) * unit, y[order] / unit).log_bf10 == close(jf.correlation(x, y).log_bf10)


@pytest.mark.parametrize("side", SIDES)
def test_the_classical_test(side):
    x, y = np.random.default_rng(1).normal(size=(2, 30))
    result, theirs = jf.correlation(x, y, alternative=side), stats.pearsonr(x, y, alternative=side)
    assert (result.statistic, result.p_value, result.df) == close((theirs.statistic, theirs.pvalue, 28))


@pytest.mark.parametrize("engine", ENGINES)
def test_each_group_in_each_engine(engine):
    rng = np.random.default_rng(2)
    x, y = rng.integers(0, 2**20, (2, 50)) / 2**18
    frame = pd.DataFrame({"x": x, "y": y + 2**30, "g": np.repeat(["a", "b", "c", "d", None], 10)})
    frame.loc[0, "x"], frame.loc[1, "y"], frame.loc[20:29, "x"], frame.loc[30, "y"] = np.nan, np.nan, 0.1, np.inf
    result = jf.correlation("x", "y", data=ENGINES[engine](frame), by="g")
    assert result.log_bf10[:2] == close([jf.correlation(x[i:j], y[i:j]).log_bf10 for i, j in ((2, 10), (10, 20))])
    assert (result.n.tolist(), result.dropped.tolist()) == ([8, 10, 10, 10, 0], [2, 0, 0, 0, 10])
    assert [word in note for word, note in zip(["constant", "infinity", "by"], result.note[2:], strict=True)] == [
        True
    ] * 3
    assert np.isnan(result.to_frame(detail=True).effect_median[2:]).all()


@pytest.mark.parametrize("engine", ENGINES)
def test_one_large_test_in_each_engine(engine):
    x, y = np.random.default_rng(3).normal(size=(2, 30_000))
    x[5] = np.nan
    result = jf.correlation("x", "y", data=ENGINES[engine](pd.DataFrame({"x": x, "y": y})))
    assert (result.log_bf10, result.dropped) == close((jf.correlation(x, y).log_bf10, 1))
    if result.history_source:
        assert result.history.log_bf10[-1] == close(result.log_bf10)


def test_the_history_is_the_test_on_each_start_of_the_data():
    frame = pd.read_csv(VISITS)
    n, log_bf10 = pickle.loads(pickle.dumps(jf.correlation("minutes", "pages", data=VISITS))).history
    assert n[-1] == 120
    assert log_bf10[::9] == close(
        [jf.correlation(frame.minutes[: int(k)], frame.pages[: int(k)]).log_bf10 for k in n[::9]]
    )


def test_the_flip_and_the_best_width():
    result = jf.correlation_from_stats(0.008, 100_000)
    widths = np.geomspace(1e-7, 1, 2000)
    assert result.paradox.conflict
    assert jf.logbf.correlation(0.008, 100_000, kappa=result.paradox.flip_scale) == close(0, 1e-8)
    assert result.paradox.max_log_bf10 == close(jf.logbf.correlation(0.008, 100_000, kappa=widths).max(), 1e-5)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: jf.logbf.correlation(1.01, 10), "r must be at most 1"),
        (lambda: jf.logbf.correlation(0.5, 2), "n must be at least 3"),
        (lambda: jf.logbf.correlation(0.5, 10.5), "n must be a whole number"),
        (lambda: jf.correlation_from_stats(0.5, 10, kappa=0), "kappa must be above 0"),
        (lambda: jf.correlation([1, 2, 3], [1, 2]), "one length"),
        (lambda: jf.correlation([], []), "too few"),
        (lambda: jf.correlation([1, 2, np.nan], [1, 2, 3]), "too few"),
        (lambda: jf.correlation([1, 1, 1], [1, 2, 4]), "'x' are constant"),
        (lambda: jf.correlation([1, 2, 3], [1, 2, -np.inf]), "'y' include infinity"),
        (lambda: jf.correlation("a", "b"), "data="),
    ],
)
def test_refusals(call, message):
    with pytest.raises(jf.InputError, match=message):
        call()


def test_the_command():
    printed = json.loads(command("correlation", VISITS, "--x", "minutes", "--y", "pages", "--json").out)
    reported = json.loads(command("correlation", "--r", printed["statistic"], "--n", 120, "--json").out)
    assert printed["log_bf10"] == close(reported["log_bf10"])
    assert command("correlation", "--r", 2, "--n", 10).status == 2

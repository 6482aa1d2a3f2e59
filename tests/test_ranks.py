import json
import pickle

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, special, stats
from support import ROOT, close, command

import jeffreys as jf
from jeffreys.hypothesis.ranks.likelihood import log_chance

SIDES = ["two-sided", "greater", "less"]


def log_bf(log_ratio, points=(1, 3, 8)):
    """For δ > 0, by quadrature over the prior's angle."""
    integrand = lambda angle: np.exp(log_ratio(0.5**0.5 * np.tan(angle)))  # noqa: E731
    edges = np.arctan(np.array(points) * 2**0.5)
    return np.log(integrate.quad(integrand, 0, np.pi / 2, points=edges, epsrel=1e-10)[0] * 2 / np.pi)


def test_one_value_in_each_sample():
    expected = log_bf(lambda delta: np.log(2 * special.ndtr(delta / 2**0.5)))
    assert jf.ranktest([2], [1], alternative="greater").log_bf10 == close(expected, 1e-7)
    assert jf.ranktest([2], [1]).log_bf10 == close(0, 1e-7)


@pytest.mark.parametrize(("up", "down"), [(1, 0), (7, 3), (60, 41), (3000, 2800), (400, 0)])
def test_equal_sizes_give_the_probit_sign_test(up, down):
    ratio = lambda d: up * special.log_ndtr(d) + down * special.log_ndtr(-d) + (up + down) * np.log(2)  # noqa: E731
    result = jf.ranktest([1] * up + [-1] * down, alternative="greater")
    assert result.log_bf10 == close(log_bf(ratio, (0.02, 0.1, 1, 3, 8)), 1e-7)


@pytest.mark.parametrize(("n1", "n2"), [(3, 4), (40, 25), (2, 300)])
def test_separated_samples(n1, n2):
    z = np.linspace(-9, 9, 2001)
    greatest = np.log(n2 * (z[1] - z[0])) + stats.norm.logpdf(z) + (n2 - 1) * special.log_ndtr(z)
    ways = np.log(special.comb(n1 + n2, n1))
    expected = log_bf(lambda delta: special.logsumexp(greatest + n1 * special.log_ndtr(delta - z)) + ways)
    untied = jf.ranktest(n2 + np.arange(n1), np.arange(n2), alternative="greater")
    assert untied.log_bf10 == close(expected, 1e-6)
    assert jf.ranktest([1] * n1, [0] * n2, alternative="greater").log_bf10 == close(expected, 1e-6)
    assert (untied.estimate, untied.posterior.mean(), "no bound" in str(untied)) == (np.inf, np.inf, True)


def test_large_separated_samples_reach_their_limit():
    found = jf.ranktest([1] * 30_000, [0] * 9_000, scale=1e12, alternative="greater").log_bf10
    assert found == pytest.approx(-special.betaln(30_001, 9_001) - np.log(39_001), abs=1e-4)


@settings(max_examples=10, deadline=None)
@given(st.lists(st.integers(1, 40), min_size=6, max_size=6), st.booleans())
def test_a_tie_is_the_sum_of_the_orders_that_it_leaves_open(counts, signed):
    """One block's greatest value is of the first kind or of the second. The three cases take different routes."""

    def chance(first, second):
        x, y = (np.repeat(np.arange(1.0, len(own) + 1), own) for own in (first, second))
        result = jf.ranktest(np.r_[x, -y, 0, 0]) if signed else jf.ranktest(x, y)
        return result.log_bf10 + np.log(special.comb(np.add(first, second), first)).sum()

    a, b, c, d, e, f = counts
    split = [chance([a, b - one, one, c], [d, e - 1 + one, 1 - one, f]) for one in (0, 1)]
    assert chance([a, b, c], [d, e, f]) == close(np.logaddexp(*split), 1e-6)


@pytest.mark.parametrize("side", SIDES)
@pytest.mark.parametrize(("n", "digits"), [(6, 9), (11, 0), (30, 9), (30, 0), (70, 9), (70, 1)])
def test_the_classical_tests_are_scipys(n, digits, side):
    x, y = np.random.default_rng(n).normal([[0.4], [0]], 1, (2, n)).round(digits)
    two, one = jf.ranktest(x, y, alternative=side), jf.ranktest(x, alternative=side)
    assert (two.statistic, two.p_value) == close(tuple(stats.mannwhitneyu(x, y, alternative=side)))
    assert one.p_value == close(stats.wilcoxon(x, alternative=side).pvalue)
    assert one.statistic == stats.wilcoxon(x, alternative="greater").statistic


def test_savage_dickey_and_the_flip():
    x, y = np.random.default_rng(1).normal([[0.8], [0]], 1, (2, 25))
    result = jf.ranktest(x, y)
    assert stats.cauchy.logpdf(0, scale=0.5**0.5) - result.posterior.logpdf(0) == close(result.log_bf10, 1e-8)
    assert jf.ranktest(x, y, scale=result.paradox.flip_scale).log_bf10 == close(0, 1e-6)
    assert jf.ranktest(y, x, alternative="less").log_bf10 == close(jf.ranktest(x, y, alternative="greater").log_bf10)
    assert pickle.loads(pickle.dumps(result)).posterior.median() == result.posterior.median()


def test_differences_that_round_apart_are_tied():
    after, before = np.array([3, 2, 7, 11, 6, 23]), np.array([1, 4, 5, 10, 6, 22])
    expected = jf.ranktest(after - before).log_bf10
    assert jf.ranktest(after / 10, before / 10, paired=True).log_bf10 == close(expected)
    assert jf.ranktest((after + 3) / 10, before / 10, paired=True, null=0.3).log_bf10 == close(expected)


@pytest.mark.parametrize("engine", [pd.DataFrame, pl.LazyFrame, lambda d: duckdb.from_df(pd.DataFrame(d))])
@pytest.mark.parametrize("pair", [None, "id"])
def test_each_group_in_each_engine(engine, pair):
    values = np.random.default_rng(3).integers(1, 6, (3, 2, 9)).astype(float)
    values[0, 0, 0], values[1] = np.nan, 2
    site, arm, subject = (index.ravel() for index in np.indices(values.shape))
    data = engine({"v": values.ravel(), "site": site, "arm": arm, "id": subject})
    result = jf.ranktest("v", data=data, group="arm", pair=pair, by="site")
    assert result.log_bf10[::2] == close([jf.ranktest(*own, paired=bool(pair)).log_bf10 for own in values[::2]])
    assert "say nothing" in result.note[1]
    assert list(result.descriptives()["median"][2:]) == list(np.median(values[1:], axis=-1).ravel())
    assert np.isnan(result.to_frame(detail=True)["effect_median"]).tolist() == [False, True, False]


def test_many_distinct_values_are_pooled():
    x, y = np.random.default_rng(4).normal([[0.2], [0]], 1, (2, 8000))
    result = jf.ranktest(x, y)
    assert (result.pooled, "distinct values" in str(result)) == (True, True)
    assert result.log_bf10 == pytest.approx(jf.ttest(x, y).log_bf10, rel=0.02)


def test_the_history_is_that_of_the_first_rows():
    x, y = np.random.default_rng(5).normal(size=(2, 12))
    n, log_bf10 = jf.ranktest(x, y).history
    assert log_bf10[list(n).index(12)] == close(jf.ranktest(x[:6], y[:6]).log_bf10)


@pytest.mark.parametrize(
    ("arguments", "options", "named"),
    [
        (([2, 2], [2, 2, 2]), {}, "All the values are tied"),
        (([1, 2], [1, 2]), {"paired": True}, "differences equal 0"),
        (([1, 2, 3],), {"group": list("aaa")}, "'a'"),
        (([1, 2], []), {}, "too few"),
        (([1, np.inf], [3]), {}, "infinity"),
    ],
)
def test_bad_input(arguments, options, named):
    with pytest.raises(jf.InputError, match=named):
        jf.ranktest(*arguments, **options)


def test_the_command_and_its_report(scratch):
    words = ROOT / "examples/sleep.csv", "--value", "extra", "--group", "drug", "--pair", "id"
    done = command("ranktest", *words, "--json", "--report", "r.html")
    assert json.loads(done.out)["rank_biserial"] == -1
    assert (scratch / "r.html").read_text(encoding="utf-8").count("<figure") >= 4


def test_values_that_crowd_between_the_groups_at_large_effects():
    """A run of the small group in the upper tail of the large one. The reference is on a much finer lattice."""
    x = np.r_[30:37, 41, 43, 48]
    result = jf.ranktest(x, np.setdiff1d(np.arange(50), x))
    effects = np.array([-0.5, 0.5, 1, 2, 3])
    assert result.test.curves[0](effects) == pytest.approx(log_chance(result.test.orders[0], effects, 100), abs=1e-6)


def test_the_robustness_plot_of_separated_groups_keeps_a_readable_range():
    (ax,) = jf.plot(jf.ranktest([5, 6, 7, 8], [1, 2, 3]), "robustness").axes
    assert ax.get_xlim()[1] < 1000


def test_groups_of_an_ordered_category_keep_their_own_results():
    values = np.random.default_rng(6).normal([[0], [1], [-2]], 1, (3, 12))
    doses = ["low", "mid", "high"]
    data = pd.DataFrame({"v": values.ravel(), "dose": pd.Categorical(np.repeat(doses, 12), doses, ordered=True)})
    result = jf.ranktest("v", data=data, by="dose")
    assert list(result.keys["dose"]) == doses
    assert result.log_bf10 == close([jf.ranktest(own).log_bf10 for own in values])
    assert result.medians.ravel() == close(np.median(values, axis=1))


@pytest.mark.parametrize(
    ("small", "warns"), [([-3, 2.5, 3, 4, 5, 6], True), ([1.5, 1.6, 1.7, 1.8], False), ([-4, 4], False)]
)
def test_a_shift_in_a_small_and_spread_out_group_gets_a_caution(small, warns):
    assert bool(jf.ranktest(small, stats.norm.ppf(np.arange(1, 61) / 61)).caution) == warns

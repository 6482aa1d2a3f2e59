"""Contingency tables."""

import itertools
import json
import math

import mpmath as mp
import numpy as np
import pandas as pd
import pytest
from everyday import ENGINES, SIDES, VISITS, sizes
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, special, stats
from support import close, command, table

import jeffreys as jf

plans = st.sampled_from(["poisson", "joint", "rows", "columns"])
concentrations = st.floats(0, 12).map(math.exp)


def tables(*shape):
    cells = st.lists(st.just(0) | sizes(1, 11), min_size=math.prod(shape), max_size=math.prod(shape))
    return cells.map(lambda counts: np.reshape(counts, shape))


@pytest.mark.parametrize("row", table("contingency"))
def test_reference_values(row):
    got = jf.logbf.contingency(json.loads(row["table"]), sampling=row["sampling"], concentration=row["concentration"])
    assert got == close(row["log_bf10"])


@given(tables(3, 4), plans, concentrations, st.permutations(range(3)))
def test_order_and_transposition_change_nothing(counts, plan, a, order):
    turned = {"rows": "columns", "columns": "rows"}.get(plan, plan)
    same = jf.logbf.contingency(counts[order].T, sampling=turned, concentration=a)
    assert same == close(jf.logbf.contingency(counts, sampling=plan, concentration=a))


@settings(max_examples=25)
@given(tables(3, 2, 2), plans, st.sampled_from(SIDES))
def test_a_batch_equals_its_single_calls(stack, plan, side):
    stack, prior = np.r_[stack, [[[np.nan, 1], [2, 3]]]], [1, 2, 30, 1]
    options = {"sampling": plan, "alternative": side}
    singles = [jf.logbf.contingency(one, concentration=a, **options) for one, a in zip(stack, prior, strict=True)]
    assert jf.logbf.contingency(stack, concentration=prior, **options) == close(singles)
    assert np.isnan(singles[-1])


@given(tables(2, 2).filter(np.any), plans, concentrations)
def test_each_side_is_the_two_sided_test_times_its_posterior_mass(counts, plan, a):
    both, greater, less = (jf.contingency(counts, sampling=plan, concentration=a, alternative=side) for side in SIDES)
    assert np.logaddexp(greater.log_bf10, less.log_bf10) - math.log(2) == close(both.log_bf10)
    assert special.expit(less.log_bf10 - greater.log_bf10) == close(both.posterior.cdf(0), 1e-7)


def test_a_wrong_sign_against_a_closed_form():
    # With rows fixed, P(data, first rate < second) = ∫ (1 − y)^n y^(n + 1) dy/(n + 1), and H0 has B(n + 1, n + 1).
    for n in (5, 1e3, 1e10):
        assert jf.logbf.contingency([[n, 0], [0, n]], alternative="less") == close(-math.log(n + 1))


@given(tables(2, 2).filter(np.any), concentrations)
def test_savage_dickey(counts, a):
    """The null's prior on the common rate is one count short of the one that ψ = 0 implies, hence the last factor."""
    result, (first, second) = jf.contingency(counts, sampling="rows", concentration=a), counts.sum(axis=0) + 2 * a - 1
    factor = first * second / ((first + second) * (first + second + 1)) / ((2 * a - 1) / (2 * (4 * a - 1)))
    ratio = result.test.prior.logpdf(np.float64(0)) - result.posterior.logpdf(0)
    assert ratio + math.log(factor) == close(result.log_bf10, 1e-8)


@pytest.mark.parametrize("a", [1, 2.5])
@pytest.mark.parametrize("side", SIDES)
def test_the_bayes_factor_averages_one_under_the_null(a, side):
    counts = np.array([[[i, 6 - i], [j, 4 - j]] for i in range(7) for j in range(5)])
    first = counts[:, :, 0].sum(axis=1)
    chances = stats.betabinom.pmf(first, 10, 2 * a - 1, 2 * a - 1) * stats.hypergeom.pmf(counts[:, 0, 0], 10, 6, first)
    assert np.exp(jf.logbf.contingency(counts, concentration=a, alternative=side)) @ chances == close(1)


def test_it_averages_one_with_only_the_total_fixed():
    counts = np.array([cells for cells in itertools.product(range(5), repeat=6) if sum(cells) == 4]).reshape(-1, 2, 3)
    chances = [
        stats.random_table(one.sum(axis=1), one.sum(axis=0)).pmf(one) / (5 * 15)  # margins are uniform under H0
        for one in counts
    ]
    assert np.exp(jf.logbf.contingency(counts, sampling="joint")) @ chances == close(1)


@pytest.mark.parametrize("counts", [[[30, 10], [15, 25]], [[0, 4], [3, 0]], [[0, 1e12], [5, 1e9]], [[3e11] * 2] * 2])
def test_the_posterior_mean_of_the_log_odds_ratio(counts):
    truth = (special.digamma(np.add(counts, 1)) * [[1, -1], [-1, 1]]).sum()
    assert jf.contingency(counts).posterior.mean() == close(truth)


def test_a_larger_table_labels_its_effect_and_gives_any_other():
    result = jf.contingency("device", "bought", data=VISITS)
    assert "rows desktop and phone, columns no and yes" in result.apa()
    other = result.log_odds_ratio(["tablet", "desktop"], ["yes", "no"])
    assert other.interval() == close(jf.contingency([[8, 11], [14, 41]]).posterior.interval())
    assert result.cramers_v == close(stats.contingency.association(result.table.astype(int)))


def test_the_classical_test():
    counts = [[12, 5, 9], [7, 14, 3]]
    result, theirs = jf.contingency([*counts, [0, 0, 0]]), stats.chi2_contingency(counts, correction=False)
    assert (result.statistic, result.df, result.p_value) == close((theirs.statistic, 2, theirs.pvalue))
    far = jf.contingency(np.eye(4) * 500 + 1)
    assert far.log_p_value == close(float(mp.log(mp.gammainc(4.5, far.statistic / 2, regularized=True))))
    one_sided = jf.contingency([[7, 13], [2, 23]], alternative="greater")
    assert one_sided.p_value == close(jf.proportions([7, 2], [20, 25], alternative="greater").p_value)


@pytest.mark.parametrize("engine", ENGINES)
def test_rows_counts_and_tables_agree_in_each_engine(engine):
    rows = pd.read_csv(VISITS).sample(frac=1, random_state=0)
    rows.loc[0, "bought"] = None
    crossed, convert = pd.crosstab(rows.device, rows.bought), ENGINES[engine]
    results = [
        jf.contingency("device", "bought", data=convert(rows)),
        jf.contingency(
            "device", "bought", count="size", data=convert(rows.groupby(["device", "bought"], as_index=False).size())
        ),
        jf.contingency("device", ["no", "yes"], data=convert(crossed.reset_index().rename_axis(columns=None))),
        jf.contingency(rows.device, rows.bought),
        jf.contingency(crossed),
    ]
    assert [result.log_bf10 for result in results] == close([jf.logbf.contingency(crossed.to_numpy())] * 5)
    assert {(result.n, result.labels) for result in results} == {(119, (("desktop", "phone", "tablet"), ("no", "yes")))}
    assert results[0].dropped == 1


def test_each_group_is_tested_on_its_own_categories():
    rows = pd.read_csv(VISITS).query("not (page == 'old' and device == 'phone')")
    rows = pd.concat([rows, rows.query("bought == 'no'").assign(page="other")])
    result = jf.contingency("bought", "device", data=rows, by="page")
    singles = [jf.contingency("bought", "device", data=rows[rows.page == page]) for page in ("new", "old")]
    assert result.log_bf10 == close([*(single.log_bf10 for single in singles), np.nan])
    assert result.p_value[:2] == close([single.p_value for single in singles])
    assert "fewer than two categories" in result.note[2]
    assert result.to_frame(detail=True).effect_median.isna().tolist() == [False, True, True]


def test_the_history():
    rows = pd.read_csv(VISITS)
    n, log_bf10 = jf.contingency("device", "bought", data=VISITS).history
    assert n.tolist() == list(range(1, 121))
    assert log_bf10[59] == close(jf.contingency("device", "bought", data=rows[:60]).log_bf10)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: jf.contingency([[1, -2], [3, 4]]), "table must be at least 0"),
        (lambda: jf.contingency([[1, 2.5], [3, 4]]), "whole number"),
        (lambda: jf.contingency([[1, np.nan], [3, 4]]), "missing count"),
        (lambda: jf.contingency([[1, 2], [3]]), "array of numbers"),
        (lambda: jf.contingency([[1, 2, 3]]), "two rows and two columns"),
        (lambda: jf.contingency([[0, 0], [0, 0]]), "empty"),
        (lambda: jf.contingency([[1, 2], [3, 4]], sampling="row"), "Did you mean 'rows'"),
        (lambda: jf.contingency(np.ones((2, 3)), alternative="less"), "needs a 2 × 2 table"),
        (lambda: jf.contingency(list("aaa"), list("xyx")), "fewer than two categories"),
        (lambda: jf.contingency(list("aba"), list("xyx"), count=[1, 2, 0.5]), "must hold counts"),
        (lambda: jf.contingency(pd.crosstab(np.array(list("aba")), np.array(list("xyx")), margins=True)), "totals"),
        (lambda: jf.contingency("device", data=VISITS), "Give rows and columns"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(jf.InputError, match=message):
        call()


def test_an_improper_prior_is_refused():
    with pytest.raises(jf.ImproperError, match=r"above 0\.5"):
        jf.logbf.contingency([[1, 2], [3, 4]], concentration=0.5)


def test_the_command():
    printed = json.loads(command("contingency", VISITS, "--rows", "device", "--columns", "bought", "--json").out)
    reported = json.loads(command("contingency", "--table", "41 14; 28 18; 11 8", "--json").out)
    assert printed["log_bf10"] == reported["log_bf10"]
    assert "same number" in command("contingency", "--table", "1 2; 3").error


def log_sequence(counts, a):
    """The log probability of observations in one order, under a symmetric Dirichlet prior."""
    urn = len(counts) * a + np.arange(sum(counts))
    return sum(np.log(a + np.arange(count)).sum() for count in counts) - np.log(urn).sum()


def with_matched_prior(cells):
    """log BF10 with the row totals fixed, where a column's total has one variance under both hypotheses."""
    others = cells.shape[1] - 1
    under_h1 = stats.betabinom.var(cells.sum(axis=1), 1, others).sum()
    matched = optimize.brentq(lambda a: stats.betabinom.var(cells.sum(), a, others * a) - under_h1, 1, 1e4, xtol=1e-13)
    return sum(log_sequence(row, 1) for row in cells) - log_sequence(cells.sum(axis=0), matched)


def test_a_sparse_table_gets_the_matched_prior_under_the_null():
    cells = np.random.default_rng(0).multinomial(5, np.ones(20) / 20, 20)
    truth = min(with_matched_prior(cells), with_matched_prior(cells.T))
    result, as_in_jasp = jf.contingency(cells), jf.contingency(cells, sampling="rows")
    assert result.log_bf10 == close(truth)
    assert result.bf10 < 1 < 10 < as_in_jasp.bf10
    assert as_in_jasp.log_bf10 == close(jf.logbf.contingency(cells))
    assert "adjusted" in result.description.prior
    assert (result.caution, "Leave sampling at its default" in as_in_jasp.caution) == ("", True)
    assert jf.contingency([cells, cells + 50]).log_bf10 == close([truth, jf.logbf.contingency(cells + 50)])


def test_one_observation_in_each_row_cannot_show_dependence():
    cells = np.tile(np.eye(5), (4, 1))
    assert 0.9 < jf.contingency(cells).bf10 <= 1 < 3 < jf.contingency(cells, sampling="rows").bf10


@pytest.mark.parametrize("events", [[20, 45], [5, 5], [2, 4, 9, 11, 3, 17, 12, 8]])
def test_a_rare_outcome_is_judged_as_if_its_total_were_fixed(events):
    cells = np.column_stack([events, 100_000 - np.array(events)])
    # Given both margins, H1 makes all tables equally likely and H0 is hypergeometric.
    possible = math.comb(sum(events) + len(events) - 1, len(events) - 1)
    conditional = -math.log(possible) - stats.multivariate_hypergeom.logpmf(events, cells.sum(axis=1), sum(events))
    result, as_in_jasp = jf.contingency(cells), jf.contingency(cells, sampling="rows")
    assert result.log_bf10 == pytest.approx(conditional, abs=0.01)
    assert as_in_jasp.log_bf10 < conditional - 5
    assert (result.caution, "use proportions" in as_in_jasp.caution) == ("", True)


def test_totals_that_are_uneven_both_ways_are_named():
    results = jf.contingency([np.outer([50, 10, 2, 1], [50, 10, 2, 1]), np.full((4, 4), 50)])
    assert ["use proportions" in caution for caution in results.caution] == [True, False]


def test_an_empty_cell_of_a_small_row_leaves_the_odds_ratio_open():
    result = jf.contingency([[0, 50], [30, 99_970]])
    assert result.to_dict()["effect_lower"] < 0 < result.posterior.interval()[0]
    assert result.effect.mean() == close(special.digamma([0.5, 50.5, 30.5, 99_970.5]) @ [1, -1, -1, 1])
    assert "under the Jeffreys prior" in result.apa()


def test_one_sparse_row_beside_a_full_one_gets_the_matched_prior():
    cells = np.random.default_rng(0).multinomial([30, 1000], np.ones(30) / 30)
    assert jf.contingency(cells).log_bf10 == close(min(with_matched_prior(cells), with_matched_prior(cells.T)))

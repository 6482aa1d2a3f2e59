import json

import mpmath as mp
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from support import close, command

import jeffreys as jf


def exact(counts, null, a):
    with mp.workdps(60):
        shares, size = [mp.mpf(share) / sum(null) for share in null], len(counts) * mp.mpf(a)
        parts = (
            mp.loggamma(x + mp.mpf(a)) - mp.loggamma(a) - x * mp.log(p) for x, p in zip(counts, shares, strict=True)
        )
        return float(sum(parts) + mp.loggamma(size) - mp.loggamma(size + sum(counts)))


@given(st.lists(st.tuples(st.integers(0, 10**6), st.integers(1, 20)), min_size=2, max_size=8), st.floats(0.1, 50))
def test_the_closed_form(categories, a):
    counts, null = map(list, zip(*categories, strict=True))
    counts[0] += 1
    assert jf.multinomial(counts, null=null, concentration=a).log_bf10 == close(exact(counts, null, a))


def test_a_trillion_observations_keep_their_digits():
    counts = [250_000_400_000, 249_999_900_000, 500_000_100_000]
    assert jf.multinomial(counts, null=[1, 1, 2]).log_bf10 == close(exact(counts, [1, 1, 2], 1))


def test_two_categories_are_the_binomial_test():
    assert jf.multinomial([7, 13], null=[0.2, 0.8]).log_bf10 == close(jf.binomial(7, 20, null=0.2).log_bf10)


def test_the_classical_test_and_the_shares():
    result = jf.multinomial([5, 0, 12])
    assert (result.statistic, result.p_value) == close(tuple(stats.chisquare([5, 0, 12])))
    assert result.shares.quantiles(0.9)[0] == close(stats.beta.ppf(0.9, [5.5, 0.5, 12.5], [12.5, 17.5, 5.5]), 1e-8)
    assert "each under the Jeffreys prior" in str(result)
    assert result.posterior.median() == close(stats.beta.median(6, 14), 1e-8)
    batch = jf.multinomial([[5, 0, 12], [50, 40, 60]])
    assert batch.shares.mean()[:, 0] == close([5.5 / 18, 51 / 153]) == batch.effect.mean()


@pytest.mark.parametrize("engine", [pd.DataFrame, pl.DataFrame, pl.LazyFrame])
def test_rows_groups_and_counts_agree(engine):
    data = engine({"colour": [*"rrgbrgrr", None], "site": [*"aaaabbbbb"]})
    null = {"r": 2, "g": 1, "b": 1, "never": 1}
    result = jf.multinomial("colour", data=data, null=null, by="site")
    assert result.log_bf10 == close(jf.multinomial([[2, 1, 1, 0], [3, 1, 0, 0]], null=[2, 1, 1, 1]).log_bf10)
    assert list(result.dropped) == [0, 1]


def test_labelled_counts_are_matched_by_label():
    labels, null = list("abbccc"), {"c": 1, "a": 2, "b": 3}
    for counts in (labels, pd.Series(labels).value_counts(), {"b": 2, "a": 1, "c": 3}):
        assert jf.multinomial(counts, null=null).log_bf10 == close(exact([3, 1, 2], [1, 2, 3], 1))
    assert jf.multinomial(labels).history.log_bf10[3] == close(exact([1, 2, 1], [1, 1, 1], 1))


@pytest.mark.parametrize(
    ("counts", "null", "named"),
    [
        ([5], None, "two categories"),
        ([0, 0], None, "no observations"),
        ([1, np.nan], None, "missing"),
        ([1.5, 2], None, "whole"),
        ([1, 2], [1, 2, 3], "one share for each"),
        ([1, 2], [0, 1], "null"),
        (["a", "b"], [1, 2], "must name them"),
        (["a", "b", "c"], {"a": 1, "b": 1}, "'c'"),
    ],
)
def test_bad_input(counts, null, named):
    with pytest.raises(jf.InputError, match=named):
        jf.multinomial(counts, null=null)


def test_the_command_plots_and_reports(scratch):
    (scratch / "peas.csv").write_text("shape,n\nround,423\nwrinkled,133\n")
    words = "peas.csv --value shape --count n --null wrinkled=1 round=3 --json --plot p.png --report r.html"
    assert json.loads(command("multinomial", *words.split()).out)["log_bf10"] == close(exact([423, 133], [3, 1], 1))
    assert (scratch / "r.html").read_text(encoding="utf-8").count("<figure") >= 3

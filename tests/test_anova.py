"""`jf.anova` as a researcher uses it: designs, output, refusals and the command."""

import json
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from anova_designs import design
from scipy import stats
from support import ROOT, close, command

import jeffreys as jf

SEARCH = ROOT / "examples/search.csv"
MIXED = design(6, {"a": 2, "b": 3}, {"g": 2})
BETWEEN = design(5, between={"a": 2, "b": 3})


@pytest.mark.parametrize(("factors", "models"), [("a", 2), ("ab", 5), ("abc", 19), ("abcd", 167), ("abcde", 7580)])
def test_the_models_are_those_that_respect_marginality(factors, models):
    result = jf.anova(f"y ~ {'*'.join(factors)}", design(2, between=dict.fromkeys(factors, 2)))
    assert result.count == models
    assert sum(result.posterior.values()) == close(1)


@pytest.mark.parametrize(
    ("data", "formula", "expected"),
    [
        (design(5, {"a": 3}), "y ~ a", ["id"]),
        (design(5, {"a": 3}, trials=2), "y ~ a", ["id", "id:a"]),
        (MIXED, "y ~ a * b * g", ["id", "id:a", "id:b"]),
        (design(5, {"a": 2, "b": 2}, trials=2), "y ~ a * b", ["id", "id:a", "id:b", "id:a:b"]),
        (design(5, between={"g": 2}, trials=2), "y ~ g", ["id"]),
    ],
)
def test_slopes_are_those_that_can_be_told_from_the_error(data, formula, expected):
    assert list(jf.anova(formula, data, random="id", average=False).random_terms) == expected


def test_random_terms_may_be_written_in_the_formula():
    usual = jf.anova("y ~ a * b", MIXED, random="id", random_slopes=False)
    assert jf.anova("y ~ a * b + id", MIXED, random="ID", random_slopes=False).log_bf == close(usual.log_bf)
    chosen = jf.anova("y ~ a + b + id:a + id:b", MIXED, random="id", random_slopes=False)
    assert chosen.log_bf == close(jf.anova("y ~ a + b", MIXED, random="id").log_bf)


@pytest.mark.parametrize("data", [MIXED, MIXED[MIXED.id > 0]])
def test_ids_that_restart_in_each_group(data):
    unique, restarting = (
        jf.anova("y ~ a * g", data, random="id"),
        jf.anova("y ~ a * g", data, random="number", between="g"),
    )
    assert restarting.log_bf == close(unique.log_bf, 1e-6)
    assert restarting.within == {"number": ("a",)}
    assert "within: a, g" in str(jf.anova("y ~ a * g", MIXED, random="number"))


def test_inclusion_bayes_factors():
    result = jf.anova("y ~ a * b", BETWEEN)
    a, b, both, full = (result.bf10(model) for model in (["a"], ["b"], ["a", "b"], ["a", "b", "b:a"]))
    assert result.log_inclusion_bf["a"] == close(np.log((a + both + full) / 3 / ((1 + b) / 2)))
    assert result.log_inclusion_bf["a:b"] == close(np.log(full / ((1 + a + b + both) / 4)))
    assert result.log_matched_bf["a"] == close(np.log((a + both) / (1 + b)))
    assert result.log_matched_bf["a:b"] == close(np.log(full / both))


def test_f_tests_of_a_mixed_design_use_the_subjects_strata():
    data = design(7, {"a": 2}, {"g": 2}, trials=3)
    result, wide = jf.anova("y ~ a * g", data, random="id"), data.pivot_table("y", ["g", "id"], "a")
    for term, values in (("g", wide[0] + wide[1]), ("a:g", wide[0] - wide[1])):
        expected = stats.f_oneway(values[0], values[1])
        assert (result.f[term], result.p_value[term]) == close(tuple(expected))
    assert result.effects()["error_df"].tolist() == [12, 12, 12]


def test_f_tests_of_unequal_groups_are_of_type_three():
    data = design(6, between={"a": 2, "b": 2}, missing=0.25)
    cells = data.groupby(["a", "b"]).y
    variance = ((data.y - cells.transform("mean")) ** 2).sum() / (len(data) - 4)
    expected = (cells.mean() @ [1, 1, -1, -1]) ** 2 / (variance * (1 / cells.size()).sum())
    assert jf.anova("y ~ a * b", data, equal_var=True).f["a"] == close(expected)
    assert np.isnan(jf.anova("y ~ a * b", MIXED.iloc[1:], random="id").f["a"])


def test_post_hoc_tests_count_each_subject_once():
    result = jf.anova("y ~ a * b + g", MIXED, random="id")
    means, row = MIXED.pivot_table("y", "id", "b"), result.post_hoc("b").iloc[1]
    assert (row["first"], row["second"], row.n1) == (0, 2, 12)
    assert row.log_bf10 == close(jf.ttest(means[0], means[2], paired=True).log_bf10)
    assert row.prior_odds == close(1 / 0.5 ** (2 / 3) - 1)
    assert row.log_posterior_odds == close(row.log_bf10 + np.log(row.prior_odds))
    groups = jf.ttest("y", data=MIXED.groupby(["g", "id"], as_index=False).y.mean(), group="g")
    assert result.post_hoc("g").iloc[0][["t", "log_bf10", "prior_odds"]].tolist() == close(
        [groups.statistic, groups.log_bf10, 1]
    )


def test_post_hoc_tests_without_subjects_use_the_rows():
    expected = jf.ttest("y", data=BETWEEN, group="b", levels=[1, 2])
    assert jf.anova("y ~ b", BETWEEN).post_hoc("b").log_bf10[2] == close(expected.log_bf10)


def test_a_missing_cell_does_not_leak_another_effect_into_a_paired_test():
    data = design(8, {"a": 2, "b": 2}).iloc[1:]
    first, second = (jf.anova("y ~ a + b", d, random="id") for d in (data, data.assign(y=data.y + 5 * data.b)))
    assert second.post_hoc("a").t[0] == close(first.post_hoc("a").t[0])


def test_a_covariate_alone_is_a_regression():
    result = jf.anova("y ~ x", BETWEEN, covariates="x")
    assert result.log_bf10(["x"]) == close(jf.logbf.regression(BETWEEN.y.corr(BETWEEN.x) ** 2, 30, 1))
    assert result.post_hoc().empty


def test_incomplete_rows_are_dropped_once_and_counted():
    holed = BETWEEN.assign(y=BETWEEN.y.where(BETWEEN.index != 3), b=BETWEEN.b.where(BETWEEN.index != 20))
    result = jf.anova("y ~ a * b", holed)
    assert (result.n, result.dropped) == (28, 2)
    assert result.log_bf.tolist() == jf.anova("y ~ a * b", BETWEEN.drop([3, 20])).log_bf.tolist()


def test_every_source_gives_the_same_answer():
    sources = SEARCH, pd.read_csv(SEARCH), pl.scan_csv(SEARCH)
    first, *others = (jf.anova("log(rt) ~ cue * load", source, random=["id"]).log_bf for source in sources)
    assert others == [close(first)] * 2


def test_memory_is_linear_in_the_subjects():
    data = design(2000, {"a": 2}, {"g": 2}, trials=5, missing=0.1)
    tracemalloc.start()
    jf.anova("y ~ a + g", data, random="id")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6  # one dense matrix of rows by subjects takes over 1 GB


@pytest.mark.parametrize(
    ("formula", "data", "options", "message"),
    [
        ("y ~ a * b", BETWEEN.query("a + b > 0"), {}, "'a:b' cannot be estimated.*a = 0, b = 0"),
        ("y ~ a + b + c", BETWEEN.assign(c=BETWEEN.a), {}, "'c'.*collinear with 'a'"),
        ("y ~ a + c", BETWEEN.assign(c=BETWEEN.a * 3 + BETWEEN.b), {}, "'c'.*collinear with 'a'"),
        ("y ~ a", BETWEEN.assign(z=2 * BETWEEN.x), {"covariates": ["x", "z"]}, "'z'.*collinear with 'x'"),
        ("y ~ a", BETWEEN.assign(x=1.0), {"covariates": "x"}, "'x' is constant"),
        ("y ~ a", BETWEEN.assign(y=0.1), {}, "'y' is constant"),
        ("y ~ a", BETWEEN.assign(a="only"), {}, "'a' has the one level"),
        ("y ~ a", BETWEEN.assign(y=BETWEEN.a), {}, "fit the response exactly"),
        ("y ~ a", BETWEEN.assign(y=BETWEEN.a).iloc[1:], {"covariates": "x"}, "fit the response exactly"),
        ("y ~ a * b", BETWEEN.query("number == 0"), {}, "too few rows.*'a:b'"),
        ("y ~ a + x", BETWEEN, {}, "'x' looks like a measurement.*covariates"),
        ("y ~ a + age", design(200, between={"a": 2}).assign(age=lambda d: (3 * d.z).round()), {}, "'age' looks like"),
        ("y ~ a + age", MIXED.assign(age=20 + MIXED.id % 10), {"random": "id"}, "'age' looks like"),
        ("y ~ a + C(x)", BETWEEN, {}, "too few rows"),
        ("y ~ a", MIXED, {"random_prior": "cauchy"}, "half-cauchy"),
        ("y ~ a + a:b", BETWEEN, {}, "'a:b' without 'b'"),
        ("y ~ 1", BETWEEN, {}, "no fixed term"),
        ("y ~ a + b + c + d + e + f", BETWEEN, {}, "at most 5 fixed factors"),
        ("y ~ a * b * c * d * e", BETWEEN, {"covariates": ["x", "z"]}, "more than 20,000 models"),
        ("y ~ id", design(1, between={"a": 1002}, trials=2).iloc[1:], {}, "1,000 coefficients.*'id'"),
        ("y ~ a", BETWEEN, {"random": "id"}, "'id' has one row for each"),
        ("y ~ g", MIXED.query("number == 0"), {"random": "id"}, "'g' cannot be told from.*'id'"),
        ("y ~ a", MIXED.assign(who=-MIXED.id), {"random": ["id", "who"]}, "group the rows alike"),
        ("y ~ a", MIXED, {"random": "subject"}, "no column 'subject'"),
        ("y ~ a", MIXED, {"random": 3}, "random must be a name"),
        ("y ~ a", MIXED, {"random": "y"}, "is the response"),
        ("y ~ a", MIXED, {"between": "g"}, "needs random"),
        ("y ~ a", MIXED, {"random": "id", "covariates": "id"}, "both as a covariate and as a factor"),
        ("y ~ a + b:id", MIXED, {"random": ["id", "b"]}, "only with fixed terms"),
        ("y ~ a", MIXED, {"random_slopes": "no"}, "True or False"),
        ("y ~ a", MIXED, {"scale": 0}, "scale must be"),
        ("y ~ a", MIXED, {"seed": -1}, "seed must be"),
    ],
)
def test_refusals(formula, data, options, message):
    with pytest.raises(jf.InputError, match=message):
        jf.anova(formula, data, **options)


def test_a_model_without_its_margins_is_refused():
    with pytest.raises(jf.InputError, match="not compared"):
        jf.anova("y ~ a * b", BETWEEN).log_bf10(["a:b"])


def test_command_prints_json():
    done = command("anova", SEARCH, "rt ~ age * load", "--random", "id", "--no-random-slopes", "--json")
    found, expected = json.loads(done.out), jf.anova("rt ~ age * load", SEARCH, random="id", random_slopes=False)
    assert found["log_matched_bf"] == close(dict(expected.log_matched_bf))
    assert found["random_terms"] == ["id"]
    assert found["post_hoc"]["t"] == close(expected.post_hoc().t.tolist())


def test_command_refuses_plainly():
    done = command("anova", SEARCH, "rt ~ cue * lode")
    assert (done.status, done.out) == (2, "")
    assert "Did you mean 'load'?" in done.error

"""What `jf.anova` does by default with trials, unequal variances, covariates and interactions."""

import json

import numpy as np
import pandas as pd
import pytest
from anova_designs import design
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from support import ROOT, close, command

import jeffreys as jf


def groups(sizes, sds, means=0.0, seed=0):
    group = np.repeat(range(len(sizes)), sizes)
    noise = np.random.default_rng(seed).normal(size=len(group))
    return pd.DataFrame({"g": group, "y": (np.zeros(len(sizes)) + means)[group] + np.take(sds, group) * noise})


def fanning(subjects, times, seed=0):
    data = design(subjects, {"a": times}, seed=seed)
    return data.assign(y=data.y + np.random.default_rng(seed).normal(0.5, 3, subjects)[data.id] * data.a)


@pytest.mark.parametrize(
    ("formula", "cells", "random"),
    [("y ~ a * g", ["id", "a", "g"], "id"), ("y ~ a + age", ["id", "a", "age"], "id"), ("y ~ g", ["id", "g"], None)],
)
def test_trials_give_the_result_of_their_means(formula, cells, random):
    data = design(6, {"a": 2}, {"g": 2}, trials=6, missing=0.2).assign(age=lambda d: d.id**2)
    covariates = "age" if "age" in cells else None
    found = jf.anova(formula, data, random="id", covariates=covariates)
    expected = jf.anova(formula, data.groupby(cells, as_index=False).y.mean(), random=random, covariates=covariates)
    assert found.log_bf == close(expected.log_bf, 1e-6)
    assert found.post_hoc().t.tolist() == close(expected.post_hoc().t.tolist())
    assert f"{len(data)} rows to {expected.n} means" in str(found)


def test_numbers_that_were_designed_stay_a_factor():
    assert jf.anova("y ~ hour", design(3, {"hour": 24}), random="id").terms == ("hour",)
    assert jf.anova("y ~ C(g)", groups(range(2, 16), [1] * 14)).count == 2


def test_unequal_variances_give_welchs_test():
    pytest.importorskip("scipy", "1.16", reason="SciPy gained Welch's ANOVA in 1.16")
    data = groups([8, 40, 60], [4, 1, 1], [0, 0, 0.7])
    result, expected = jf.anova("y ~ g", data), stats.f_oneway(*(y for _, y in data.groupby("g").y), equal_var=False)
    assert result.unpooled == ("g",)
    assert (result.f["g"], result.p_value["g"]) == close(tuple(expected))
    assert jf.anova("y ~ g", data, equal_var=True).unpooled == ()
    pairs = result.post_hoc()
    assert pairs.pooled.tolist() == [False, False, True]
    assert pairs.log_bf10[0] == close(jf.ttest("y", data=data, group="g", levels=[0, 1], equal_var=False).log_bf10)


@settings(max_examples=25)
@given(st.integers(2, 200), st.integers(2, 200), st.floats(0.05, 20), st.floats(0, 3), st.integers(0, 99))
def test_two_groups_get_the_evidence_of_a_pooled_test_with_welchs_p(n1, n2, sd, effect, seed):
    data = groups([n1, n2], [sd, 1], [effect, 0], seed)
    p = stats.ttest_ind(data.y[:n1], data.y[n1:], equal_var=False).pvalue
    result = jf.anova("y ~ g", data, equal_var=False)
    assert result.p_value["g"] == pytest.approx(p, rel=1e-8)
    if p > 1e-100:
        assert result.log_bf10(["g"]) == close(jf.logbf.t(stats.t.isf(p / 2, n1 + n2 - 2), n1, n2), 1e-5)


@pytest.mark.parametrize("equal_var", [None, True])
def test_greenhouse_geisser(equal_var):
    data = fanning(15, 5)
    table = data.pivot_table("y", "id", "a").to_numpy()
    spread = np.linalg.eigvalsh(np.cov(table - table.mean(axis=1, keepdims=True), rowvar=False))
    epsilon, f = spread.sum() ** 2 / (4 * spread @ spread), 15 * table.mean(axis=0).var(ddof=1) / (spread.sum() / 4)
    result = jf.anova("y ~ a", data, random="id", equal_var=equal_var)
    assert result.effects().loc[0, ["f", "df", "error_df", "epsilon"]].tolist() == close(
        [f, 4 * epsilon, 56 * epsilon, epsilon]
    )
    assert result.unpooled == (() if equal_var else ("a",))


def test_an_interaction_of_unequal_groups_is_welchs_test_of_the_changes():
    data = design(30, {"a": 2}, {"g": 2}).query("g == 1 or number < 8")
    data = data.assign(y=data.y * np.where(data.g, 1, 4))
    change = data.pivot_table("y", ["g", "id"], "a").diff(axis=1)[1]
    expected = stats.ttest_ind(change[0], change[1], equal_var=False)
    assert jf.anova("y ~ a * g", data, random="id").p_value["a:g"] == close(expected.pvalue)


def test_post_hoc_tests_compare_adjusted_means():
    data = design(9, between={"a": 3, "b": 2}, missing=0.2)
    columns = np.column_stack([data.a == 1, data.a == 2, data.b, data.x, np.ones(len(data))])
    estimates, (squares,), *_ = np.linalg.lstsq(columns, data.y)
    df, variance = len(data) - 5, np.linalg.inv(columns.T @ columns)[1, 1]
    pair = jf.anova("y ~ a + b", data, covariates="x", equal_var=True).post_hoc("a").iloc[1]
    assert pair.t == close(-estimates[1] / np.sqrt(variance * squares / df))
    # A one-sample test on the same degrees of freedom differs only in its effective size, which the scale takes up.
    assert pair.log_bf10 == close(jf.logbf.t(pair.t, df + 1, scale=np.sqrt(0.5 / variance / (df + 1))))


def test_a_covariate_within_subjects_does_not_pass_for_a_difference():
    data = design(20, {"a": 2}, trials=6, effect=0).assign(z=lambda d: d.z + 3 * d.a)
    first, second = (jf.anova("y ~ a", d, random="id", covariates="z") for d in (data, data.assign(y=data.y + data.z)))
    assert second.post_hoc().t[0] == pytest.approx(first.post_hoc().t[0], abs=0.02)


def test_post_hoc_tests_allow_for_items():
    data = design(30, {"a": 2}, trials=4, effect=0).assign(item=lambda d: 4 * d.a + d.trial)
    data["y"] += np.array([-3, 4, 0, 3, -4, 2, 1, -3])[data.item]
    data["other"] = data.id % 5  # fewer subjects than items, so that they are the unit
    assert abs(jf.anova("y ~ a", data, random=["other", "item"]).post_hoc().t[0]) < 1.5


def test_a_crossover_is_not_reported_as_main_effects():
    data = design(20, between={"a": 2, "b": 2})
    data["y"] += 4 * (data.a ^ data.b) - data.groupby(["a", "b"]).y.transform("mean")
    result = jf.anova("y ~ a * b", data)
    assert result.log_inclusion_bf["a"] > 10
    for text in (result.apa(), result.conclusion().replace("an effect of ", "")):
        assert "evidence against a" in text
        assert "extreme evidence for a × b" in text
    assert [bar.get_width() < 0.5 for bar in jf.plot(result).axes[0].patches] == [True, True, False]


def test_the_command_takes_the_options():
    search, options = ROOT / "examples/search.csv", ["--no-average", "--random-prior", "half-cauchy", "--unequal-var"]
    found = json.loads(command("anova", search, "rt ~ load", "--random", "id", *options, "--json").out)
    expected = jf.anova("rt ~ load", search, random="id", average=False, random_prior="half-cauchy", equal_var=False)
    assert found["log_matched_bf"] == close(dict(expected.log_matched_bf))
    assert found["unpooled"] == ["load"]

"""Conditions, computed columns and several outcomes, against the same shaping done by hand in pandas."""

import json

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import jeffreys as jf
from jeffreys.cli import main

rng = np.random.default_rng(5)
SURVEY = pd.DataFrame(rng.integers(1, 8, (90, 4)).astype(float), columns=["Q1", "Q2", "Q3", "Q4"]).assign(
    arm=["a", "b", "pilot"] * 30,
    site=rng.choice(["north", "south", None], 90),
    age=np.where(rng.random(90) < 0.1, np.nan, rng.integers(15, 40, 90)),
    done=rng.random(90) < 0.8,
    day=pd.date_range("2024-01-01", periods=90),
    id=np.arange(90),
)
SURVEY.loc[[3, 40], "Q2"] = np.nan
S = SURVEY


@pytest.fixture(params=["pandas", "polars", "lazy", "arrow", "duckdb", "csv", "parquet"])
def data(request, tmp_path):
    arrow = pa.Table.from_pandas(SURVEY)
    if request.param in ("csv", "parquet"):
        getattr(SURVEY, f"to_{request.param}")(path := tmp_path / f"survey.{request.param}", index=False)
        return path
    frames = {"pandas": SURVEY, "polars": pl.from_arrow(arrow), "lazy": pl.from_arrow(arrow).lazy(), "arrow": arrow}
    return frames[request.param] if request.param in frames else duckdb.connect().from_arrow(arrow)


CONDITIONS = {
    "age >= 18 and arm != 'pilot'": (S.age >= 18) & (S.arm != "pilot"),
    "20 <= age < 30 or not done": S.age.between(20, 29) | ~S.done,
    "site != 'north' & Q2 != 7": (S.site != "north") & (S.Q2 != 7),
    'site in ["north", "east"] or missing(site)': S.site != "south",
    "id not in (3, 4, -1) and not missing(age)": ~S.id.isin([3, 4]) & S.age.notna(),
    "id != '7' and done == true": (S.id != 7) & S.done,
    "day >= '2024-02-01'": S.day >= "2024-02-01",
    "Q1 != Q3 and log(Q4 - 1) > 0.5": (S.Q1 != S.Q3) & (S.Q4 > 2),
    "Q1 / (Q3 - 1) < 2": (S.Q3 > 1) & (S.Q1 < 2 * (S.Q3 - 1)),
}
COLUMNS = {
    "mean(Q1, Q2, 8 - Q3)": (S.Q1 + S.Q2 + 8 - S.Q3) / 3,
    "sum(Q1 > 3, Q2 == 2, arm == 'a')": (1 * (S.Q1 > 3) + (S.Q2 == 2) + (S.arm == "a")).where(S.Q2.notna()),
    "-log2(Q1) + sqrt(Q2) * 2^Q3 / Q4^2 - 1/3": -np.log2(S.Q1) + S.Q2**0.5 * 2**S.Q3 / S.Q4**2 - 1 / 3,
    " + ".join(["Q1", "Q2"] * 140): 140 * (S.Q1 + S.Q2),
}


def test_a_condition_keeps_the_same_rows_in_every_engine(data):
    for where, kept in CONDITIONS.items():
        found = jf.ttest("Q1", data=data, null=4, where=where)
        assert (found.n, found.excluded) == (kept.sum(), 90 - kept.sum()), where
        assert found.log_bf10 == pytest.approx(jf.ttest(S.Q1[kept], null=4).log_bf10)


def test_a_computed_column_is_the_same_in_every_engine(data):
    for text, values in COLUMNS.items():
        found = jf.ttest(text, data=data, null=1)
        assert found.dropped == 2
        assert found.statistic == pytest.approx(jf.ttest(values, null=1).statistic), text
    for undefined in ("log(Q1 - 1)", "1 / (1 / (Q1 - 1))", "(Q1 - 2)^0.5"):
        with pytest.raises(jf.InputError, match="infinit"):
            jf.ttest(undefined, data=data)


def test_a_condition_may_be_the_group(data):
    found = jf.ttest("Q1", data=data, group="age >= 25")
    assert "False − True" in str(found)
    assert found.statistic == pytest.approx(jf.ttest(S.Q1[S.age < 25], S.Q1[S.age >= 25]).statistic)


def test_each_group_counts_its_own_exclusions(data):
    found = jf.ttest("Q1", data=data, by="arm", where="age >= 18 and arm != 'pilot'")
    assert list(found.keys["arm"]) == ["a", "b"]
    assert list(found.excluded) == list((~(S.age >= 18)).groupby(S.arm).sum()[:2])
    matrix = jf.correlation(["Q1", "Q2"], data=data, by="arm", where="age >= 18 and arm != 'pilot'")
    assert list(matrix.excluded) == list(found.excluded)
    assert f"this excludes {sum(found.excluded) + 30} rows" in str(found)


def test_the_condition_may_name_columns_that_are_analysed(data):
    found = jf.ttest("Q1", data=data, group="arm", where="arm != 'pilot' and Q1 > 1")
    kept = S[(S.arm != "pilot") & (S.Q1 > 1)]
    assert found.log_bf10 == pytest.approx(jf.ttest(kept.Q1, group=kept.arm).log_bf10)


def test_every_analysis_counts_and_prints_its_exclusions():
    analyses = [
        lambda d, **w: jf.anova("mean(Q1, Q2) ~ arm", d, **w),
        lambda d, **w: jf.regression("Q1 ~ Q2", d, **w),
        lambda d, **w: jf.glm("done ~ Q2", d, **w),
        lambda d, **w: jf.meta(estimate="Q1", se="Q3", scale=3, data=d, **w),
        lambda d, **w: jf.contingency("arm", "done", data=d, **w),
        lambda d, **w: jf.binomial("Q1 > 4", data=d, **w),
        lambda d, **w: jf.correlation("Q1", "Q2 - Q3", data=d, **w),
        lambda d, **w: jf.family("exponential").posterior(d, value="Q1", **w),
    ]
    for analysis in analyses:
        found, by_hand = analysis(S, where="id >= 10"), analysis(S[10:])
        assert found.excluded == 10
        assert "id >= 10; this excludes 10 rows" in str(found)
        assert {**json.loads(found.to_json()), "excluded": 0} == {**json.loads(by_hand.to_json()), "excluded": 0}


def test_a_column_that_looks_like_arithmetic_is_that_column(tmp_path):
    table = S.assign(**{"Q1-Q2": S.Q3, "time (s)": S.Q4})
    table.to_csv(tmp_path / "f.csv", index=False)
    for data in (table, tmp_path / "f.csv"):
        found = jf.ttest("Q1-Q2", "`time (s)` - Q1", data=data, paired=True)
        assert found.statistic == pytest.approx(jf.ttest(S.Q3 - S.Q4 + S.Q1).statistic)


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("age > 100", "None of the 90 rows"),
        ("agee > 1", "Did you mean 'age'"),
        ("arm == pilot", "put it in quotes"),
        ("arm = 'a'", "equality is written =="),
        ("arm == 'a", "never closed"),
        ("arm > 'a'", "without an order"),
        ("age + 1", "true or false"),
        ("Q1 == 1 or 2", "needs a comparison"),
        ("id in (1, 'a')", "only numbers"),
        ("age == 'old'", "holds Float64"),
        ("print(age) > 1", "not allowed"),
        ("not " * 80 + "done", "levels deep"),
    ],
)
def test_a_bad_condition_is_explained(where, message):
    with pytest.raises(jf.InputError, match=message):
        jf.ttest("Q1", data=S, where=where)


def test_ordered_categories_keep_their_order():
    dose = pd.Categorical(S.arm.map({"a": "low", "b": "mid", "pilot": "high"}), ["low", "mid", "high"], ordered=True)
    for table in (S.assign(dose=dose), pd.concat([S.assign(dose=dose)] * 300)):
        assert jf.ttest("Q1", data=table, where="dose >= 'mid'").n == len(table) * 2 // 3
        assert "mid − high" in str(jf.ttest("Q1", data=table, group="dose", where="dose != 'low'"))
        assert jf.contingency("dose", "done", data=table).test.labels[0] == ("low", "mid", "high")
        assert list(jf.ttest("Q1", data=table, by="dose").keys["dose"]) == ["low", "mid", "high"]


def test_several_outcomes_are_a_batch_in_the_order_given(data):
    outcomes, options = ["Q3", "Q2", "Q1 - Q4"], {"data": data, "group": "arm", "where": "arm != 'pilot'"}
    found = jf.ttest(outcomes, **options)
    assert list(found.keys["outcome"]) == outcomes
    assert list(found.dropped) == [0, 2, 0]
    assert found.excluded[0] == 30
    assert found.log_bf10 == pytest.approx([jf.ttest(name, **options).log_bf10 for name in outcomes])
    rates = jf.binomial(["Q3 > 2", "Q1 > 4"], data=data, by="arm", where="id > 0").to_frame()
    assert list(rates.excluded) == [1, 0, 0] * 2
    assert rates.estimate[4] == pytest.approx((S.Q1[1::3] > 4).mean())


def test_commands_take_a_condition_and_the_file_last(tmp_path, capsys):
    S.to_csv(path := str(tmp_path / "f.csv"), index=False)
    for outcomes in (["Q1"], ["Q1", "8 - Q3"]):
        assert main(["ttest", "--json", "--where", "age >= 18", "--value", *outcomes, path]) == 0
        found = json.loads(capsys.readouterr().out)
        assert np.ravel(found["n"]).tolist() == [(S.age >= 18).sum()] * len(outcomes)
    table = jf.read(path, where="arm == 'a' and id > 80")
    assert list(table.id) == [81, 84, 87]
    assert "excludes 87 rows" in table.attrs["notes"][-1]


@pytest.mark.parametrize("engine", [pd.DataFrame, pl.DataFrame, pl.LazyFrame])
def test_a_label_in_another_case_is_found_as_in_levels(engine):
    data = engine({"y": [1.0, 2, 4, 7, 9, 3], "film": ["sad", "sad", "Dl", "dl", "dl", None]})
    assert jf.ttest("y", data=data, where="film != 'Sad'").excluded == 2
    assert jf.ttest("y", data=data, where="film not in ('SAD', 'Dl', 'absent')").excluded == 3
    with pytest.raises(jf.InputError, match="DL"):
        jf.ttest("y", data=data, where="film != 'DL'")

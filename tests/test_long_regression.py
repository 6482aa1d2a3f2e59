"""A linear regression that is reduced in its engine gives what the rows in memory give."""

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest
from long_rows import FORMULAS, check_same_regression, made
from support import close

import jeffreys as jf
from jeffreys.data import design
from jeffreys.linear.regression import long_data


@pytest.fixture(autouse=True)
def short_is_long(monkeypatch):
    monkeypatch.setattr(design, "MOST_LOADED", 1000)
    monkeypatch.setattr(long_data, "SAMPLED_CELLS", 1000)


@pytest.fixture
def saved(tmp_path):
    def save(frame):
        frame.to_parquet(tmp_path / "rows.parquet")
        return tmp_path / "rows.parquet"

    return save


@pytest.mark.parametrize("formula", FORMULAS)
@pytest.mark.parametrize("engine", ["parquet", "duckdb", "polars"])
def test_every_engine(engine, formula, saved):
    convert = {"parquet": saved, "duckdb": duckdb.from_df, "polars": lambda frame: pl.from_pandas(frame).lazy()}
    check_same_regression(convert[engine], formula)


@pytest.mark.parametrize("in_engine", [False, True])
def test_a_reference_level_moves_the_coefficients_and_no_bayes_factor(saved, in_engine):
    frame = made(3000).dropna()
    first, *_, last = sorted(frame.site.unique(), key=str.casefold)
    data = saved(frame) if in_engine else frame
    plain, moved = (jf.regression("y ~ a + site", data, equal_var=True, reference=r) for r in (None, {"site": last}))
    assert moved.log_bf == pytest.approx(plain.log_bf)
    assert moved.coef[f"site[T.{first}]"] == pytest.approx(-plain.coef[f"site[T.{last}]"])
    row = moved.descriptives().set_index("level").loc[last]
    assert (row["n"], row["mean"]) == pytest.approx(((frame.site == last).sum(), frame.y[frame.site == last].mean()))


def test_only_a_sample_comes_back(saved, monkeypatch):
    lengths, collect = [], design.collect
    monkeypatch.setattr("jeffreys.data.table.collect", None)
    monkeypatch.setattr(design, "collect", lambda frame: lengths.append(len(pd.DataFrame(r := collect(frame)))) or r)
    found = jf.regression("y ~ a + site", saved(made(50_000)), where="b > -2")
    assert found.n + found.dropped + found.excluded == 50_000
    assert 5000 < max(lengths) < 7000
    assert len(jf.plot(found, "residuals").axes[0].lines[0].get_xdata()) > 2500


def test_numbers_held_as_text_stay_in_the_engine(saved, monkeypatch):
    data = made(2000)
    text = data.assign(a=data.a.map(repr), year=data.year.map(str), y=data.y.map(repr).replace("nan", "NA"))
    expected = jf.regression("y ~ a + year + site", data, equal_var=True)
    monkeypatch.setattr("jeffreys.io.readers.parquet.Scan.loaded", None)
    monkeypatch.setattr("jeffreys.data.table.collect", None)
    found = jf.regression("y ~ a + year + site", saved(text), equal_var=True)
    assert (found.dropped, dict(found.coef)) == (expected.dropped, close(dict(expected.coef), 1e-6))


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1.215", "980"], "thousands mark"),
        (["1.5", "2.5", "low"], "not a number"),
        ([*"1234567", "99"], "missing value"),
    ],
)
def test_doubtful_text_is_still_refused(cells, message, saved):
    with pytest.raises(jf.InputError, match=message):
        jf.regression("y ~ a", saved(made(1200).assign(a=np.resize(cells, 1200))))


@pytest.mark.parametrize("noise", ["fanning", "rare group"])
def test_unequal_spreads(noise, saved):
    data = made(40_000).dropna().reset_index(drop=True)
    data.loc[100:129, "site"] = "a rare one"
    sd = np.exp(0.5 * data.a) if noise == "fanning" else np.where(data.site == "a rare one", 5, 1)
    data["y"] = 0.03 * data.a + np.random.default_rng(1).normal(0, sd)
    long, loaded = (jf.regression("y ~ a + site", rows, prior="g") for rows in (saved(data), data))
    assert (long.equal_var, loaded.equal_var) == (False, False)
    for name, ends in loaded.conditional_ci.items():
        assert long.conditional_ci[name] == pytest.approx(ends, abs=0.03 * np.ptp(ends))


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ a + b + I(a + 3 * b)", "collinear"),
        ("y ~ a + I(2 * a)", "collinear"),
        ("y ~ a + I(y - a)", "fitted exactly"),
        ("y ~ a + I(0 * b)", "constant"),
        ("y ~ log(a)", "undefined"),
        ("y ~ I(a / 0)", "undefined"),
        ("y ~ C(a)", "is it an id"),
    ],
)
def test_refusals(formula, message, saved):
    with pytest.raises(jf.InputError, match=message):
        jf.regression(formula, saved(made(3000)))

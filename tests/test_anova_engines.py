"""Long data are reduced to their cells in the user's engine."""

import tracemalloc

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from long_cells import CALLS, DATA, check_same_anova
from support import close

import jeffreys as jf

ENGINES = {
    "pandas": lambda frame: frame,
    "arrow": pa.Table.from_pandas,
    "polars": lambda frame: pl.from_pandas(frame).lazy(),
    "duckdb": lambda frame: duckdb.from_arrow(pa.Table.from_pandas(frame)),
}


@pytest.fixture
def reducing(monkeypatch):
    monkeypatch.setattr("jeffreys.data.cells.MOST_LOADED", 0)


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize("engine", ENGINES)
def test_the_cells_give_the_results_of_the_rows(engine, name, monkeypatch):
    check_same_anova(ENGINES[engine](DATA), name, monkeypatch)


@pytest.mark.parametrize(("origin", "unit"), [(1e8, 1), (0, 1e200), (0, -1e-200)])
def test_origin_and_unit_do_not_matter(reducing, origin, unit):
    moved = ENGINES["duckdb"](DATA.assign(y=(DATA.y + origin) * unit, x=DATA.x + origin))
    found, expected = (jf.anova("y ~ b", data, covariates="x") for data in (moved, DATA))
    assert found.log_bf == close(expected.log_bf, 1e-5)


@pytest.mark.parametrize(
    ("formula", "data", "message"),
    [
        ("y ~ a", DATA.assign(y=DATA.y.where(DATA.index != 3, np.inf)), "y is infinite"),
        ("log(x) ~ a", DATA, "undefined"),
        ("y ~ a", DATA.assign(y=0.1), "constant"),
        ("y ~ a", DATA.assign(y=0.1 * DATA.a), "exactly"),
        ("y ~ a", DATA.assign(y=np.nan), "No row is complete"),
        ("y ~ x", DATA, "looks like a measurement"),
    ],
)
def test_refusals(reducing, formula, data, message):
    with pytest.raises(jf.InputError, match=message):
        jf.anova(formula, ENGINES["duckdb"](data))


def test_the_rows_of_a_long_file_stay_out_of_python(tmp_path):
    path = tmp_path / "long.parquet"
    duckdb.sql("select i % 3 as a, sin(i) + i % 3 / 100 as y from range(2000000) t(i)").write_parquet(str(path))
    jf.anova("y ~ a", path)  # the imports take memory too
    tracemalloc.start()
    found = jf.anova("y ~ a", path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found.descriptives()["mean"].tolist() == pytest.approx([0, 0.01, 0.02], abs=1e-5)
    assert peak < 8e6  # one column takes 16 MB

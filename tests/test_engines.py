"""Every engine gives what SciPy gives on the same rows."""

import decimal

import duckdb
import frames
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import close

import jeffreys as jf
from jeffreys.data import table


def encoded(arrow):
    text = [pa.types.is_string(kind) or pa.types.is_large_string(kind) for kind in arrow.schema.types]
    return pa.table([c.dictionary_encode() if t else c for c, t in zip(arrow, text, strict=True)], arrow.column_names)


def numpy_pandas(arrow):
    return arrow.to_pandas(integer_object_nulls=True, ignore_metadata=True, coerce_temporal_nanoseconds=True)


NULLABLE = {
    pa.int64(): pd.Int64Dtype(),
    pa.float64(): pd.Float64Dtype(),
    pa.bool_(): pd.BooleanDtype(),
    pa.string(): pd.StringDtype("python"),
}
ENGINES = {
    "pandas": numpy_pandas,
    "pandas nullable": lambda arrow: arrow.to_pandas(types_mapper=NULLABLE.get),
    "pandas objects": lambda arrow: pd.DataFrame(arrow.to_pydict(), dtype=object),
    "pandas categorical": lambda arrow: pd.DataFrame(arrow.to_pydict(), dtype=object).astype("category"),
    "pandas arrow": lambda arrow: arrow.to_pandas(types_mapper=pd.ArrowDtype),
    "pandas arrow dictionary": lambda arrow: encoded(arrow).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.from_arrow,
    "polars lazy": lambda arrow: pl.from_arrow(arrow).lazy(),
    "polars categorical": lambda arrow: pl.from_arrow(encoded(arrow)),
    "pyarrow": lambda arrow: arrow,
    "pyarrow dictionary": lambda arrow: pa.concat_tables([encoded(arrow[:3]), encoded(arrow[3:])]),
    "duckdb": duckdb.from_arrow,
}


@pytest.fixture(params=ENGINES)
def engine(request):
    return ENGINES[request.param]


@pytest.fixture
def convert(engine):
    return lambda frame: engine(frames.as_arrow(frame))


@pytest.fixture
def from_lists(engine):
    return lambda columns: engine(pa.table(columns))


@pytest.fixture(params=["in NumPy", "in the engine"])
def either_path(request, monkeypatch):
    if request.param == "in the engine":
        monkeypatch.setattr(table, "FEW_ROWS", -1)


@pytest.mark.parametrize("design", frames.DESIGNS)
def test_a_test_for_each_group(convert, design):
    frames.check_design(convert, design)


@pytest.mark.parametrize("design", frames.DESIGNS)
@pytest.mark.parametrize("engine", ["pandas", "polars", "pyarrow", "duckdb"])
def test_one_test(engine, design, either_path):
    frames.check_one_test(lambda frame: ENGINES[engine](frames.as_arrow(frame)), design)


@pytest.mark.parametrize("name", frames.OTHER_TESTS)
def test_other_tests(convert, name):
    frames.check_other_test(convert, name)


def test_ztest(convert):
    frames.check_ztest(convert)


@pytest.mark.parametrize("kind", frames.KEYS)
def test_labels(from_lists, kind, either_path):
    frames.check_labels(from_lists, kind)


@pytest.mark.parametrize("check", [frames.check_text_numbers, frames.check_names, frames.check_repeated_ids])
def test_awkward_columns(from_lists, check, either_path):
    check(from_lists)


@pytest.mark.parametrize("by", [None, "k"])
@pytest.mark.parametrize("engine", ["pandas", "polars", "pyarrow", "duckdb"])
def test_many_rows_at_a_large_offset(engine, by):
    x = 1e9 + np.random.default_rng(1).normal(size=400_000).round(1)
    data = ENGINES[engine](pa.table({"x": x, "k": np.zeros(len(x), int)}))
    found = jf.ttest("x", data=data, null=1e9, by=by).statistic
    # A float holds the mean to 6e-8, which is 4e-5 standard errors.
    assert np.ravel(found) == close([jf.ttest(x - 1e9).statistic], 4e-5)


@pytest.mark.parametrize("engine", ["pandas", "polars", "pyarrow", "duckdb"])
def test_no_rows_and_no_values(engine, either_path):
    arrow = pa.table({"x": [1.0, 2.0], "none": pa.nulls(2), "k": ["a", "b"]})
    for data, x, options in [(arrow[:0], "x", {}), (arrow[:0], "x", {"by": "k"}), (arrow, "none", {})]:
        with pytest.raises(jf.InputError, match=r"no rows|too few"):
            jf.ttest(x, data=ENGINES[engine](data), **options)
    assert jf.ttest("x", data=ENGINES[engine](arrow), by="none").dropped.tolist() == [2]


@pytest.mark.parametrize("design", frames.DESIGNS)
def test_the_history_ends_at_the_result(design, either_path):
    frame = frames.genes().dropna(subset="gene")
    found = jf.ttest("x", data=frame[frame.gene == 1], **frames.DESIGNS[design])
    assert (found.history.n[-1], found.history.log_bf10[-1]) == close((found.n, found.log_bf10))


def test_later_edits_of_the_frame_do_not_reach_the_result(either_path):
    frame = pd.DataFrame({"x": [1.0, 2, 4, 3]})
    found = jf.ttest("x", data=frame)
    frame.loc[0, "x"] = 100
    assert found.history.log_bf10[-1] == close(found.log_bf10)


def test_pandas_names_and_indexes():
    values, arm = [1.0, 2, 4, 3, 6, 8], list("aaabbb")
    t = jf.ttest(values[:3], values[3:]).statistic
    frame = pd.DataFrame({7: arm, 0: values, "twin": 1, "other": 2}).set_axis([7, 0, "twin", "twin"], axis=1)
    assert jf.ttest(0, data=frame, group=7).statistic == close(t)
    assert jf.ttest(0, data=frame.set_index(7), group=7).statistic == close(t)
    assert jf.ttest(0, data=frame.set_axis([5] * 6), by=7).keys["7"].tolist() == ["a", "b"]
    with pytest.raises(jf.InputError, match="more than one column 'twin'"):
        jf.ttest(0, data=frame, by="twin")


def test_objects_of_several_kinds():
    x = pd.Series([1, decimal.Decimal("2.5"), "4", None, pd.NA, np.float32(3)])
    assert jf.ttest("x", data={"x": x}).statistic == close(jf.ttest([1, 2.5, 4, 3]).statistic)
    key = pd.Series(["a", np.int64(2), np.str_("a"), 2, None, np.nan])
    assert jf.ttest(range(6), by=key).keys["by"].tolist() == [2, "a", None]


def test_local_times_stay_local():
    days = pd.date_range("2024-03-30", periods=3, tz="Europe/Berlin").repeat(2)
    frame = pd.DataFrame({"x": [1.0, 2, 4, 3, 6, 8], "day": days})
    for data in (frame, pl.from_pandas(frame), pa.Table.from_pandas(frame)):
        assert [day.day for day in jf.ttest("x", data=data, by="day").keys["day"]] == [30, 31, 1]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (pd.DataFrame({"x": [1.0, 2], "k": [[1], [2]]}), "label"),
        (pl.DataFrame({"x": [1.0, 2], "k": [[1], [2]]}), "not labels"),
        (pd.DataFrame({"x": pd.to_datetime([1, 2]), "k": 1}), "not numbers"),
        (pl.LazyFrame({"x": ["a"], "k": 1}).cast({"x": pl.Float64}), "could not be read"),
        ({"x": [1.0, 2], "k": [1]}, "one length"),
        ([1, 2], "a path or a data frame"),
    ],
)
def test_refusals(data, message):
    with pytest.raises(jf.InputError, match=message):
        jf.ttest("x", data=data, by="k")


def test_labels_that_floats_would_merge_are_refused():
    data = duckdb.sql("select i::double as x, (i % 2 + 1e20::hugeint) as k from range(8) as t(i)")
    with pytest.raises(jf.InputError, match="Convert them to text"):
        jf.ttest("x", data=data, by="k")


def test_a_column_of_ids_as_the_group_is_refused_before_memory_runs_out():
    ids = np.arange(10_000)
    with pytest.raises(jf.InputError, match="combinations"):
        jf.ttest(ids, group=ids, by=ids)


@given(st.lists(st.tuples(st.integers(0, 2), st.sampled_from("pq"), st.integers(-9, 9) | st.none()), min_size=1))
def test_each_group_is_its_own_test(rows):
    first, second, x = (np.array(column, kind) for column, kind in zip(zip(*rows, strict=True), "iUd", strict=True))
    batch = jf.ttest(x, by=[first, second])
    for one, two, log_bf10, note in zip(*batch.keys.values(), batch.log_bf10, batch.note, strict=True):
        own = x[(first == one) & (second == two)]
        if note:
            with pytest.raises(jf.InputError, match=note[:20]):
                jf.ttest(own)
        else:
            assert log_bf10 == close(jf.ttest(own).log_bf10)

"""What Narwhals leaves to each engine: picking columns whatever their names, and handing results to NumPy."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from datetime import UTC
from operator import itemgetter
from typing import TYPE_CHECKING, Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.exceptions import NarwhalsError
from narwhals.stable.v2 import dependencies
from numpy.typing import NDArray

from jeffreys import names
from jeffreys.errors import InputError

if TYPE_CHECKING:
    from jeffreys.io.files import FileTable

Frame = Any
"""A Narwhals frame, eager or lazy."""

_NUMBER_OBJECTS = ("floating", "integer", "mixed-integer-float", "decimal", "boolean", "empty")
_MANY_COLUMNS = 100
"""With more, copying them as one block takes pandas less time than picking each."""


class Deferred(ABC):
    """Columns in memory, standing in for their frame.

    Making a frame takes longer than analysing a few rows, so that waits for the first query.
    """

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def to_native(self) -> Any:
        """The engine's own frame."""

    @abstractmethod
    def arrays(self) -> dict[str, NDArray[Any]]:
        """What `collect` gives."""

    def __getattr__(self, name: str) -> Any:
        return getattr(nw.from_native(self.to_native()), name)


class FileColumns(Deferred):
    """The columns of a file, which DuckDB queries."""

    implementation = nw.Implementation.DUCKDB

    def __init__(self, read: "FileTable") -> None:
        self.read = read

    def __len__(self) -> int:
        return len(next(iter(self.read.loaded.values())))

    def to_native(self) -> Any:
        return self.read.relation

    def arrays(self) -> dict[str, NDArray[Any]]:
        return self.read.arrays()

    def collect_schema(self) -> nw.Schema:
        return nw.Schema.from_arrow(self.read.types)


class _PandasColumns(Deferred):
    """NumPy arrays, or Series that share an index."""

    implementation = nw.Implementation.PANDAS

    def __init__(self, columns: Mapping[str, Any]) -> None:
        self._columns, self._native = columns, None
        self._schema = nw.Schema.from_pandas_like({role: column.dtype for role, column in columns.items()})

    def __len__(self) -> int:
        return len(next(iter(self._columns.values()), ()))

    def to_native(self) -> Any:
        if self._native is None:
            self._native = _pandas_frame(self._columns)
        return self._native

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {role: _from_pandas(column) for role, column in self._columns.items()}

    def collect_schema(self) -> nw.Schema:
        return self._schema


def select(data: Any, wanted: Mapping[str, Any], numbers: Collection[str]) -> Frame:
    """The columns that `wanted` names, renamed to their roles. No name enters a query, so any will do."""
    if dependencies.is_pandas_dataframe(data):
        known = data.columns.tolist()
        levels: list[Any] = [name for name in data.index.names if name is not None and name not in known]
        at = _positions(wanted, known + levels)
        if len(at) > _MANY_COLUMNS and max(at.values()) < len(known):
            block = data.iloc[:, list(at.values())]
            if (block.dtypes == np.float64).all():
                return nw.from_native(block.set_axis(list(at), axis="columns").reset_index(drop=True))
        # pandas 2.2 takes a number for a position, even where it is the name of the only index.
        level = data.index.get_level_values if data.index.nlevels > 1 else lambda _: data.index
        columns = {
            role: data[known[index]] if index < len(known) else level(levels[index - len(known)])
            for role, index in at.items()
        }
        return from_columns(columns, numbers)
    if dependencies.is_pyarrow_table(data):
        at = _positions(wanted, data.column_names)
        return nw.from_native(type(data).from_pydict({r: _plain_arrow(data[at[r]], r in numbers) for r in at}))
    if dependencies.is_duckdb_relation(data):
        at = _positions(wanted, data.columns)
        return nw.from_native(data.select(", ".join(f'#{index + 1} as "{role}"' for role, index in at.items())))
    if dependencies.is_pyspark_dataframe(data) or dependencies.is_pyspark_connect_dataframe(data):
        at, numbered = _positions(wanted, data.columns), data.toDF(*(f"c{i}" for i in range(len(data.columns))))
        return nw.from_native(numbered.select([numbered[index].alias(role) for role, index in at.items()]))
    frame = nw.from_native(data, pass_through=True)
    if not isinstance(frame, nw.DataFrame | nw.LazyFrame):
        raise InputError(f"data must be a path or a data frame, not this {type(data).__name__}.")
    at = _positions(wanted, frame.collect_schema().names())
    return frame.select(**{role: nw.nth(index) for role, index in at.items()})


def from_columns(columns: Mapping[str, Any], numbers: Collection[str]) -> Frame:
    """A pandas frame of NumPy arrays, or of Series that share an index. Nothing is copied that need not be."""
    plain = {role: (_pandas_numbers if role in numbers else _pandas_labels)(v) for role, v in columns.items()}
    if any(column.dtype == object for column in plain.values()):  # only their values show what these hold
        return nw.from_native(_pandas_frame(plain))
    return _PandasColumns(plain)


def _pandas_frame(columns: Mapping[str, Any]) -> Any:
    import pandas as pd

    frame = pd.DataFrame(columns, copy=False)
    if not isinstance(frame.index, pd.RangeIndex):
        frame.index = pd.RangeIndex(len(frame))
    return frame


def _positions(wanted: Mapping[str, Any], known: list[Any]) -> dict[str, int]:
    return names.find_all(wanted, known, "column", "the data")


def _pandas_numbers(column: Any) -> Any:
    """NumPy floats, in which NaN is the one missing value. Objects that are not all numbers become text."""
    if column.dtype == np.float64:
        return column
    import pandas as pd

    if column.dtype.kind == "O" and not isinstance(column.dtype, pd.StringDtype):
        column = column.astype(object)
        if pd.api.types.infer_dtype(column[column.notna()]) not in _NUMBER_OBJECTS:
            return column.astype("string")
    elif column.dtype.kind not in "biuf":
        return column
    return column.to_numpy(float, na_value=np.nan)


def _pandas_labels(column: Any) -> Any:
    """Labels in a type that pandas can group, compare and sort."""
    if column.dtype.kind == "f":
        return _pandas_numbers(column)
    import pandas as pd

    if isinstance(column.dtype, pd.ArrowDtype) and hasattr(column.dtype.pyarrow_dtype, "index_type"):
        return column.astype(pd.ArrowDtype(column.dtype.pyarrow_dtype.value_type))
    kind = pd.api.types.infer_dtype(column) if column.dtype == object else ""
    if kind.startswith("mixed") and not all(map(pd.api.types.is_hashable, column)):
        raise InputError(f"Column {column.name!r} holds lists or the like, not labels. Convert it first.")
    if kind == "integer":  # beside a missing one, pandas would group these as floats
        with contextlib.suppress(OverflowError):
            return column.astype("Int64")
    return column


def _plain_arrow(column: Any, is_number: bool) -> Any:
    """Arrow cannot group or join on every layout, and by default refuses to round a large integer to a float."""
    pa = dependencies.get_pyarrow()

    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if pa.types.is_string_view(column.type) or pa.types.is_null(column.type):
        return column.cast(pa.large_string())
    return column.cast(pa.float64(), safe=False) if is_number and pa.types.is_integer(column.type) else column


def filtered(frame: Frame, roles: Collection[str], condition: str) -> Frame:
    """These columns, in the rows where the column `condition` is true."""
    if not frame.implementation.is_pandas():
        return frame.select(*dict.fromkeys([*roles, condition])).filter(nw.col(condition)).select(*roles)
    import pandas as pd

    # pandas would find the rows' positions, and carry an index along.
    native = frame.to_native()
    kept = native[condition].to_numpy(bool)
    columns = {role: pd.Series(native[role].array[kept], dtype=native[role].dtype, copy=False) for role in roles}
    return nw.from_native(pd.DataFrame(columns, copy=False))


def collect(frame: Frame) -> dict[str, NDArray[Any]]:
    """Run the query in its own engine, and return its columns. A missing value is NaN, NaT or None."""
    if isinstance(frame, Deferred):
        return frame.arrays()
    if frame.implementation.is_duckdb():
        return _from_duckdb(frame.to_native())
    if frame.implementation.is_spark_like():
        return _from_spark(frame)
    if frame.implementation.is_pandas():
        return {name: _from_pandas(column) for name, column in frame.to_native().items()}
    try:
        eager = frame.collect() if isinstance(frame, nw.LazyFrame) else frame
    except NarwhalsError as error:
        raise _failed(error) from None
    return {name: _from_series(eager[name]) for name in eager.columns}


def _from_duckdb(relation: Any) -> dict[str, NDArray[Any]]:
    # Narwhals would collect through PyArrow or pandas, which take longer to import than a command takes.
    import duckdb

    try:
        columns = relation.fetchnumpy()
    except duckdb.Error as error:
        raise _failed(error) from None
    filled = {name: _filled(np.asarray(column), np.ma.getmask(column)) for name, column in columns.items()}
    for name, kind in zip(relation.columns, map(str, relation.types), strict=True):
        if kind == "DATE":
            filled[name] = filled[name].astype("M8[D]")
        elif kind == "TIMESTAMP WITH TIME ZONE":  # these come in UTC, without saying so
            filled[name] = np.array([time and time.replace(tzinfo=UTC) for time in filled[name].tolist()], object)
    return filled


def _from_spark(frame: Frame) -> dict[str, NDArray[Any]]:
    # Narwhals would collect through PyArrow, which Spark itself does not need.
    rows, columns = list(map(tuple, frame.to_native().collect())), {}
    for index, (name, dtype) in enumerate(frame.collect_schema().items()):
        kind = float if dtype.is_float() else "M8[D]" if dtype == nw.Date else object
        column = np.fromiter(map(itemgetter(index), rows), object, len(rows)).astype(kind)
        columns[name] = column.astype(np.int64) if dtype.is_integer() and None not in column else column
    return columns


def _from_pandas(column: Any) -> NDArray[Any]:
    if isinstance(column.dtype, np.dtype):
        return column if isinstance(column, np.ndarray) else np.asarray(column.to_numpy())
    present = ~column.array.isna()
    if present.all():
        return np.asarray(column.array, None if column.dtype.kind in "biuf" else object)
    values = np.full(len(column), None)
    values[present] = np.asarray(column.array[present], object)  # with the gaps in, integers would become floats
    return values


def _from_series(series: Any) -> NDArray[Any]:
    # NumPy would pad text to one width and turn local times into UTC, and it has no 128-bit integers.
    if series.dtype in (nw.String, nw.Categorical, nw.Enum, nw.Int128, nw.UInt128) or getattr(
        series.dtype, "time_zone", None
    ):
        return np.fromiter(series.to_list(), object)
    if series.dtype.is_integer() and series.null_count():  # as floats, large ids would merge
        return _filled(series.fill_null(0).to_numpy(), series.is_null().to_numpy())
    return np.asarray(series.to_numpy())


def _filled(values: NDArray[Any], missing: Any) -> NDArray[Any]:
    if not missing.any():
        return values
    return np.where(missing, np.array(None, values.dtype if values.dtype.kind in "fmM" else object), values)


def _failed(error: Exception) -> InputError:
    reason = str(error).partition("\n")[0].rstrip(".")
    return InputError(f"The data could not be read: {reason}. Check the file or the query that they come from.")

"""One door for every source of data: a path, a frame of any engine, or arrays."""

import os
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from jeffreys import checks, names
from jeffreys.data import engines, in_engine, shaping
from jeffreys.data.engines import Frame, collect
from jeffreys.data.in_memory import Rows
from jeffreys.data.summary import Cells, Source, Summary
from jeffreys.errors import InputError
from jeffreys.expr.columns import Computed, computed, condition
from jeffreys.io.cleaning.missing import MISSING_NUMBERS
from jeffreys.io.cleaning.spelling import CASTABLE
from jeffreys.numerics.blocks import Mask
from jeffreys.options import FileOptions
from jeffreys.results.call import collecting_notes, record_notes

Names = Mapping[str, Any]
"""The column that plays each role."""
FEW_ROWS = 20_000
"""Up to here, building a query takes longer than reducing the rows in NumPy."""


@dataclass(frozen=True)
class Table:
    """The wanted columns, renamed to their roles, so that users' names never enter a query. It is a `Source`."""

    frame: Frame
    """Number columns are Float64, with null for every missing value."""
    names: dict[str, str]
    """What the user calls each role."""
    keys: tuple[str, ...]
    """The roles of the `by` columns."""
    in_memory: bool
    """Whether the rows may be brought into Python, in their order."""
    small: bool = False
    """Whether they are those of one test, in memory, and few."""
    notes: tuple[str, ...] = ()
    """What was done to a file. The result of the analysis that is running shows these."""
    orders: Mapping[str, list[Any]] = field(default_factory=dict)
    """For the roles whose labels have an order of their own, that order."""
    outcomes: tuple[str, ...] = ()
    """Where several columns are stacked in one role, their names. The first key holds each row's position in these."""
    census: shaping.Census | None = None
    """With `where`, what counts the rows that were left out."""
    padding: int = 0
    """How many of the last rows stand for lines of a file that are not data. They count as missing, not as excluded."""

    def rows(self) -> dict[str, NDArray[Any]]:
        """Every row, by role. Missing numbers are NaN; missing labels are None, NaN or NaT."""
        return collect(self.frame)

    def source(self) -> Source:
        """The quickest way to reduce these rows."""
        if not self.small:
            return self
        return Rows({role: column.copy() for role, column in self.rows().items()}, self.names, orders=self.orders)

    def reduce(self, *summaries: Summary) -> list[Cells]:
        return in_engine.reduce(self, summaries)

    @property
    def running(self) -> bool:
        return False

    @property
    def over_time(self) -> Callable[[], Source] | None:
        if self.keys or not self.in_memory:
            return None
        # A pandas frame may share its memory with the user's, who can still edit it.
        frame = self.frame.clone() if self.frame.implementation.is_pandas() else self.frame
        return lambda: Rows(collect(frame), self.names, running=True, orders=self.orders)


def load(
    data: Any,
    numbers: Mapping[str, Any],
    labels: Mapping[str, Any],
    file: FileOptions,
    by: Any = None,
    either: Collection[str] = (),
    whole_rows: bool = False,
    batch: str = "",
) -> Table:
    """Select columns by role. With `data`, the mappings' values name columns; without it they are arrays.

    Roles whose value is None are left out. The labels in `either` may be read from a file as numbers. With
    `whole_rows`, a file's row that has only some of its numbers is refused, as in a table of counts. The role `batch`
    may list several columns, which become groups under the key "outcome".

    A name that no column has is read as an expression, and only the rows that meet `file["where"]` are kept.
    """
    several = isinstance(by, list | tuple) and (data is not None or all(map(_is_array, by)))
    keys = {f"key{index}": key for index, key in enumerate(by if several else [by]) if key is not None}
    numbers, labels = ({r: v for r, v in given.items() if v is not None} for given in (numbers, {**labels, **keys}))
    checks.file_options(file, data)
    if data is None:
        plain = {role: f"by{index + 1}" if several else "by" for index, role in enumerate(keys)}
        called = {role: _name_of(array, plain.get(role, role)) for role, array in (numbers | labels).items()}
        if len({called[role] for role in keys}) < len(keys):
            called |= plain
        return _of_frame(_from_arrays(numbers, labels, called), numbers, called, tuple(keys))
    outcomes: dict[str, Any] = {}
    for given in (numbers, labels):
        if isinstance(given.get(batch), list | tuple) and given[batch]:
            outcomes = {f"{batch}_{index}": name for index, name in enumerate(given.pop(batch))}
            given |= outcomes
    for role, name in (numbers | labels).items():
        if not isinstance(name, str | int | np.integer):
            option = "by" if role in keys else batch if role in outcomes else role
            raise InputError(f"With data=, {option} must be the name of a column.")
    if isinstance(data, str | os.PathLike):
        read = partial(_of_file, Path(data), file, either, whole_rows, tuple(keys))
    else:
        read = partial(_of_users_frame, _as_frame(data), tuple(keys))
    table = _shaped(read, numbers, labels, file.get("where"), either)
    return shaping.stacked(table, batch, list(outcomes)) if outcomes else table


def meeting(frame: Any, where: str) -> Mask:
    """Whether each row of a pandas frame meets the condition. The caller reports those that do not."""
    row, positions = "#" * (1 + max(map(len, frame.columns))), np.arange(len(frame))  # longer than any column's name
    with collecting_notes():
        kept = load(frame.assign(**{row: positions}), {}, {"row": row}, {"where": where})
    return np.isin(positions, kept.rows()["row"])


def _shaped(read: Callable[..., Table], numbers: Names, labels: Names, where: Any, either: Collection[str]) -> Table:
    """A column's own name comes first, even if it looks like arithmetic. Only reading the data shows their names."""
    wanted = {**numbers, **labels}
    formulas: dict[str, Computed] = {} if where is None else {shaping.KEPT: condition(where)}
    while True:
        plain_numbers, plain_labels = (
            {r: n for r, n in given.items() if r not in formulas} for given in (numbers, labels)
        )
        inputs = shaping.add_inputs(formulas.values(), plain_numbers, plain_labels, either)
        try:
            table = read(plain_numbers, plain_labels)
            break
        except names.UnknownNameError as error:
            unread = {role: name for role, name in wanted.items() if role not in formulas and isinstance(name, str)}
            if error.wanted not in unread.values():
                raise shaping.explained(error, formulas) from None
            if not computed(error.wanted, error):
                raise
            known = set(map(names.folded, error.known))
            absent = {role: name for role, name in unread.items() if names.folded(name) not in known}
            if not (found := {role: each for role, name in absent.items() if (each := computed(name, error))}):
                raise
            formulas |= found
    record_notes(table.notes)
    if not formulas:
        return table
    named = {role: formula.name for role, formula in formulas.items() if formula.name}
    called = {role: named.get(role, str(name)) for role, name in wanted.items()}
    table = shaping.computed(replace(table, names=table.names | called), formulas, inputs, wanted, numbers)
    return replace(table, names=called)


def _of_file(
    path: Path, file: FileOptions, either: Collection[str], whole_rows: bool, keys: tuple[str, ...], *roles: Names
) -> Table:
    from jeffreys.io import files

    numbers, labels = map(_called, roles)
    read = files.load(path, numbers, labels, file, either, whole_rows)
    in_memory = read.scanned is None
    frame: Frame = engines.FileColumns(read) if in_memory else nw.from_native(read.relation)
    small = in_memory and not keys and len(frame) <= FEW_ROWS
    return Table(frame, numbers | labels, keys, in_memory, small, tuple(read.notes), read.orders, padding=read.left_out)


def _of_users_frame(data: Any, keys: tuple[str, ...], numbers: Names, labels: Names) -> Table:
    wanted = {**numbers, **labels}
    return _of_frame(engines.select(data, wanted, numbers), numbers, _called(wanted), keys)


def _called(columns: Names) -> dict[str, str]:
    return {role: str(name) for role, name in columns.items()}


def _of_frame(frame: Frame, numbers: Names, called: dict[str, str], keys: tuple[str, ...]) -> Table:
    in_memory = isinstance(frame, nw.DataFrame | engines.Deferred)
    small = in_memory and not keys and len(frame) <= FEW_ROWS
    schema = frame.collect_schema()
    orders = {role: list(kind.categories) for role, kind in schema.items() if isinstance(kind, nw.Enum)}
    if frame.implementation.is_polars() and not small:
        frame = frame.lazy()  # its lazy engine streams, and copies no column
    return Table(_typed(frame, schema, numbers, called), called, keys, in_memory, small, orders=orders)


def _is_array(value: Any) -> bool:
    return hasattr(value, "dtype") and not isinstance(value, np.generic)


def _name_of(array: Any, role: str) -> str:
    name = getattr(array, "name", None)
    return name if name and isinstance(name, str) else role


def _from_arrays(numbers: Names, labels: Names, called: Mapping[str, str]) -> Frame:
    import pandas as pd

    for role, array in {**numbers, **labels}.items():
        if isinstance(array, str):
            raise InputError(f"{called[role]} is the text {array!r}. To name a column, also give data=.")
    columns: dict[str, Any] = {r: np.array(checks.numbers(called[r], array), float) for r, array in numbers.items()}
    for role, array in labels.items():
        own = array.array if isinstance(array, pd.Series) else array
        is_pandas = isinstance(own, pd.api.extensions.ExtensionArray)
        columns[role] = own if is_pandas else np.asanyarray(own, None if hasattr(own, "dtype") else object)
    if any(column.ndim != 1 for column in columns.values()) or len({len(c) for c in columns.values()}) > 1:
        shapes = ", ".join(f"{called[role]} has shape {column.shape}" for role, column in columns.items())
        raise InputError(f"Without data=, the arguments must be arrays of one length: {shapes}.")
    columns |= {role: pd.Series(columns[role], name=called[role], copy=True) for role in labels}
    return engines.from_columns(columns, numbers)


def _as_frame(data: Any) -> Any:
    if not isinstance(data, Mapping):
        return data.to_native() if isinstance(data, nw.DataFrame | nw.LazyFrame) else data
    import pandas as pd

    try:
        return pd.DataFrame(dict(data))
    except (TypeError, ValueError) as error:
        raise InputError(f"The values of data must be columns of one length: {error}.") from None


def _typed(frame: Frame, schema: nw.Schema, numbers: Names, called: Mapping[str, str]) -> Frame:
    """Numbers as Float64. pandas takes NaN for null; the other engines spread it, and group it apart from null."""
    typed, nan_is_null = {}, frame.implementation.is_pandas()
    for role, dtype in schema.items():
        if role not in numbers:
            if dtype.is_nested():
                raise InputError(f"Column {called[role]!r} holds {dtype} values, not labels. Convert it first.")
            if dtype.is_float() and not nan_is_null:
                typed[role] = nw.col(role).fill_nan(None) + 0  # adding 0 turns −0 into 0
        elif dtype in (nw.String, nw.Categorical, nw.Enum):
            typed[role] = _parsed(frame, role, called[role])
        elif not (dtype.is_numeric() or dtype == nw.Boolean or (dtype == nw.Unknown and _is_empty(frame, role))):
            raise InputError(f"Column {called[role]!r} holds {dtype} values, not numbers. Convert it first.")
        elif not (nan_is_null and dtype == nw.Float64):
            typed[role] = (
                nw.col(role).cast(nw.Float64).fill_nan(None) if dtype.is_float() else nw.col(role).cast(nw.Float64)
            )
    frame = frame.with_columns(**typed) if typed else frame
    return engines.from_columns(dict(frame.to_native().items()), numbers) if typed and nan_is_null else frame


def _is_empty(frame: Frame, role: str) -> bool:
    """A column without values may have no type."""
    return not collect(frame.select(nw.col(role).count()))[role][0]


def _parsed(frame: Frame, role: str, name: str) -> nw.Expr:
    """Numbers held as text."""
    text = nw.col(role).cast(nw.String).str.strip_chars().str.to_lowercase()
    present = ~nw.col(role).is_null() & ~text.is_in(sorted(MISSING_NUMBERS))
    for value in collect(frame.filter(present & ~text.str.contains(CASTABLE)).select(role).head(1))[role]:
        raise InputError(
            f"Column {name!r} holds {value!r}, which is not a plain number such as -1234.5. "
            "Correct it, or mark it as missing."
        )
    return nw.when(present).then(text).cast(nw.Float64)

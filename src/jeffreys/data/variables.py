"""Load a formula's variables from a path or a frame, as complete rows of numbers and factors."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from jeffreys import checks
from jeffreys.data import table
from jeffreys.data.labels import encode
from jeffreys.data.table import Table
from jeffreys.errors import InputError
from jeffreys.expr.transforms import Standards, Variable
from jeffreys.io.cleaning import spelling
from jeffreys.numerics.blocks import Floats, Indices, Mask
from jeffreys.options import FileOptions


class Factor(NamedTuple):
    """The labels in the complete rows, sorted unless they have their own order, and each row's position among them."""

    levels: list[Any]
    codes: Indices


@dataclass(frozen=True)
class CompleteRows:
    """The complete rows. Each variable is among `numbers` or among `factors`, under its name."""

    numbers: dict[str, Floats]
    factors: dict[str, Factor]
    complete: Mask
    """Which of the data's rows these are."""
    standards: Standards

    @property
    def n(self) -> int:
        return int(np.count_nonzero(self.complete))

    @property
    def dropped(self) -> int:
        return self.complete.size - self.n


def load_rows(
    data: Any,
    variables: Iterable[Variable],
    file: FileOptions,
    *,
    numbers: Collection[str] = (),
    factors: Collection[str] = (),
    standards: Standards | None = None,
) -> CompleteRows:
    """Read the `variables`, and drop the rows in which any of them is missing.

    Args:
        data: A path or a frame.
        variables: What to read; `transforms.column(name)` makes one from a column's name.
        file: How to read a path.
        numbers: The names of variables that must be numbers.
        factors: Those that are factors, whatever their type. The rest are numbers or factors as their type says.
        standards: Those of the fitted rows, when these are new rows for the same model.
    """
    return rows_of(select(data, variables, file, numbers, factors), standards)


class Selection(NamedTuple):
    """The columns that some variables read, still in their engine, with what `load_rows` was given."""

    table: Table
    variables: dict[str, Variable]
    roles: dict[str, str]
    """By column."""
    numbers: Collection[str]
    factors: Collection[str]
    data: Any
    file: FileOptions

    def is_labelled(self, variable: Variable, schema: Any) -> bool:
        """Whether the variable is a column of labels."""
        kind = schema[self.roles[variable.columns[0]]]
        is_number = (kind.is_numeric() or kind == nw.Boolean) and not variable.is_factor
        return variable.tree is None and not (is_number and variable.name not in self.factors)

    def retyped(self, variable: Variable, factor: Factor, dtype: Any) -> "Selection | None":
        """With this column of labels read again as numbers, if it looks like them. A frame is the user's to change.

        Numbers with a stray word among them, or dates, must not turn into a factor with a level for each value.
        """
        name = variable.name
        is_declared = variable.is_factor or name in self.factors or self.roles[variable.columns[0]] in self.table.orders
        if is_declared or dtype in (nw.Categorical, nw.Enum):
            return None
        numeric = np.array([bool(spelling.form(str(level))) for level in factor.levels] + [False])
        present = np.count_nonzero(factor.codes < len(factor.levels))
        if not (dtype.is_temporal() or 2 * np.count_nonzero(numeric[factor.codes]) > present):
            return None
        if isinstance(self.data, str | os.PathLike):
            try:
                return select(self.data, self.variables.values(), self.file, [*self.numbers, name], self.factors)
            except InputError as error:
                raise InputError(f"{error} If the column is a factor, write C({name}).") from None
        found = (
            "numbers stored as text or objects"
            if numeric[:-1].all()
            else f"numbers, but also {factor.levels[numeric.argmin()]!r}"
        )
        raise InputError(
            f"Column {name!r} holds {'dates or times' if dtype.is_temporal() else found}. "
            f"Convert it to numbers, or write C({name}) if it is a factor."
        )


def select(
    data: Any, variables: Iterable[Variable], file: FileOptions, numbers: Collection[str], factors: Collection[str] = ()
) -> Selection:
    """The columns that the variables read, without bringing any rows into Python. `load_rows` has the arguments."""
    if data is None:
        raise InputError("data must be a path or a data frame that holds the formula's columns.")
    wanted = {variable.name: variable for variable in variables}
    numeric = {c for v in wanted.values() if v.tree is not None or v.name in numbers for c in v.columns}
    roles = {c: f"c{index}" for index, c in enumerate(dict.fromkeys(c for v in wanted.values() for c in v.columns))}
    declared = {v.columns[0] for v in wanted.values() if v.is_factor or v.name in factors}
    loaded = table.load(
        data,
        {role: name for name, role in roles.items() if name in numeric},
        {role: name for name, role in roles.items() if name not in numeric},
        file,
        either=[role for name, role in roles.items() if name not in numeric and name not in declared],
    )
    return Selection(loaded, wanted, roles, numbers, factors, data, file)


def rows_of(selected: Selection, standards: Standards | None = None) -> CompleteRows:
    """The complete rows of a selection, in memory."""
    loaded, wanted, roles, factors = selected.table, selected.variables, selected.roles, selected.factors
    schema, cells = loaded.frame.collect_schema(), loaded.rows()
    columns: dict[str, Floats] = {}
    labelled: dict[str, Factor] = {}
    for variable in wanted.values():
        role = roles[variable.columns[0]]
        if not selected.is_labelled(variable, schema):
            columns |= {name: _numbers(name, cells[roles[name]]) for name in variable.columns}
            continue
        labels, codes = encode(cells[role], loaded.orders.get(role))
        labelled[variable.name] = Factor(labels.tolist(), codes)
        if again := selected.retyped(variable, labelled[variable.name], schema[role]):
            return rows_of(again, standards)
    complete = np.ones(len(next(iter(cells.values()))), bool)
    for missing in (*map(np.isnan, columns.values()), *(f.codes == len(f.levels) for f in labelled.values())):
        complete &= ~missing
    if not complete.any():
        raise InputError(_no_rows(complete.size, columns, labelled))
    if not complete.all():
        columns = {name: values[complete] for name, values in columns.items()}
    standards = dict(standards or {})
    values = {name: v.evaluate(columns, standards) for name, v in wanted.items() if name not in labelled}
    coded = {name: observed_levels(factor.levels, factor.codes[complete]) for name, factor in labelled.items()}
    for name in [name for name in values if name in factors]:
        levels, codes = np.unique(values.pop(name), return_inverse=True)
        coded[name] = observed_levels(levels.tolist(), codes)
    return CompleteRows(values, coded, complete, standards)


def column_names(data: Any, file: FileOptions, known: Sequence[str]) -> Sequence[str]:
    """The names of the data's columns. A file's header is its first row that holds the `known` names."""
    if isinstance(data, str | os.PathLike):
        from jeffreys.io import files

        checks.file_options(file, data)
        return files.column_names(Path(data), file, known)
    try:
        lists_names = isinstance(data, Mapping) or nw.dependencies.is_pandas_dataframe(data)
        return [str(name) for name in (data if lists_names else nw.from_native(data).collect_schema())]
    except (TypeError, ValueError) as error:
        raise InputError(f"data must be a path or a data frame: {error}") from None


def _numbers(name: str, cells: NDArray[Any]) -> Floats:
    if cells.dtype == object:  # a nullable type, whose missing values are objects
        labels, codes = encode(cells)
        cells = np.append(labels.astype(float), np.nan)[codes]
    values = cells.astype(float, copy=False)
    if np.isinf(values).any():
        row = np.argmax(np.isinf(values)) + 1
        raise InputError(f"Column {name!r} is infinite in row {row:,} of the data. Correct or empty the cell.")
    return values


def observed_levels(levels: list[Any], codes: Indices) -> Factor:
    """Without the levels that no row has, and with whole numbers as integers."""
    seen = np.bincount(codes, minlength=len(levels)) > 0
    kept = [level for level, occurs in zip(levels, seen, strict=True) if occurs]
    whole = [int(level) if isinstance(level, float) and level.is_integer() else level for level in kept]
    return Factor(whole, (np.cumsum(seen) - 1)[codes])


def _no_rows(size: int, columns: dict[str, Floats], labelled: dict[str, Factor]) -> str:
    if not size:
        return "The data have no rows."
    missing = {name: np.count_nonzero(np.isnan(values)) for name, values in columns.items()}
    missing |= {name: np.count_nonzero(f.codes == len(f.levels)) for name, f in labelled.items()}
    worst = max(missing, key=missing.__getitem__)
    return f"No row is complete: {worst!r} alone is missing in {missing[worst]:,} of {size:,}. Leave it out."

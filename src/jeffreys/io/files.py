"""The one path by which a file of any format becomes columns of numbers and labels."""

import re
import zlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from jeffreys import checks, names
from jeffreys.errors import InputError
from jeffreys.io import arrow, formats
from jeffreys.io.cleaning import labels as label_reader
from jeffreys.io.cleaning import numbers as number_reader
from jeffreys.io.cleaning import rows
from jeffreys.io.cleaning.missing import LEFT_OUT
from jeffreys.io.sheet import Request, Sheet
from jeffreys.numerics.blocks import Floats
from jeffreys.options import FileOptions

if TYPE_CHECKING:
    import pandas as pd
    from duckdb import DuckDBPyRelation

    from jeffreys.io.readers.parquet import Scan

_FRACTION = re.compile(r"-?[0-9]+\.[0-9]*[1-9][0-9]*")


@dataclass(frozen=True)
class FileTable:
    """One column for each role, in the order of the file. Rows that were left out follow, as missing values."""

    loaded: dict[str, arrow.Array]
    """Empty if the file is `scanned` on demand, and must not be brought into Python."""
    orders: dict[str, list[Any]]
    """For the roles whose labels have an order of their own, that order."""
    notes: list[str] = field(default_factory=list)
    """What was done to the file, in sentences."""
    left_out: int = 0
    """The number of rows that were left out. With `where`, the column `LEFT_OUT` marks them."""
    scanned: "DuckDBPyRelation | None" = None

    @cached_property
    def relation(self) -> "DuckDBPyRelation":
        from jeffreys.io import database

        return database.connect().from_arrow(pa.table(self.loaded)) if self.scanned is None else self.scanned

    @property
    def types(self) -> dict[str, pa.DataType]:
        return {role: getattr(column.type, "value_type", column.type) for role, column in self.loaded.items()}

    def distinct(self, role: str) -> list[Any]:
        """A column's labels, without a pass over its rows if the cleaning listed them. It may list missing ones too."""
        return list(dict.fromkeys(self.loaded[role].dictionary_encode().dictionary.to_pylist()))

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {role: arrow.to_numpy(column) for role, column in self.loaded.items()}


def clean_table(path: Path, file: FileOptions) -> "pd.DataFrame":
    """Every column, with what was done to the file in `attrs["notes"]`."""
    import pandas as pd

    with _opened(path, [], [], file) as (source, request):
        sheet = source if isinstance(source, Sheet) else source.loaded()
        rows.keep_data(sheet, request)
        columns = {}
        for at, name in enumerate(sheet.names):
            if not name:
                if sheet.typed or not arrow.blank(sheet.cells(at)).all():
                    request.notes.append(f"Column {at + 1} is left out: it has no name. Give it one to keep it.")
                continue
            found, order = _shown(sheet, at, request)
            cells = arrow.plain(found).to_pandas()
            columns[at] = pd.Categorical(cells, order, ordered=True) if order else cells
    frame = pd.DataFrame(columns).set_axis([sheet.names[at] for at in columns], axis="columns")
    frame.attrs["notes"] = request.notes
    return frame


def load(
    path: Path,
    numbers: Mapping[str, str],
    labels: Mapping[str, str],
    file: FileOptions,
    either: Collection[str] = (),
    whole_rows: bool = False,
) -> FileTable:
    """The columns that `numbers` and `labels` name, under their roles. Missing values are null.

    Numbers are doubles. Labels are integers or doubles where that loses nothing, and otherwise text. The labels in
    `either` are doubles wherever all their cells are numbers. With `whole_rows`, a row has all its numbers or none.
    """
    with _opened(path, list(numbers.values()), list(labels.values()), file) as (sheet, request):
        at = names.find_all({**numbers, **labels}, sheet.names, "column", request.name)
        if not isinstance(sheet, Sheet):
            if (relation := sheet.relation(at, numbers, either)) is not None:
                return FileTable({}, {r: order for r in labels if (order := sheet.order(at[r]))}, scanned=relation)
            sheet = sheet.loaded()
        left_out, orders = rows.keep_data(sheet, request), dict[str, list[Any]]()
        if not len(sheet.lines):
            raise InputError(f"There are no rows of data in {request.name}. Check that it was saved in full.")
        columns = {r: _measured(sheet, at[r], number_reader.read(sheet, at[r], request), request) for r in numbers}
        if whole_rows:
            _check_gaps(sheet, {at[role]: column for role, column in columns.items()})
        for role in labels:
            columns[role], order = (_either if role in either else label_reader.read)(sheet, at[role], request)
            orders |= {role: order} if order else {}
        if left_out:
            columns = {role: arrow.padded(c, left_out) for role, c in columns.items()}
        if left_out and "where" in file:
            columns[LEFT_OUT] = arrow.from_numpy(np.repeat([0, 1], [len(sheet.lines), left_out]))
        return FileTable(columns, orders, request.notes, left_out)


def column_names(path: Path, file: FileOptions, known: Sequence[str]) -> list[str]:
    """The names in the header, which is the first row that holds the `known` ones."""
    with _opened(path, [], known, file) as (sheet, _):
        return [name for name in sheet.names if name]


@contextmanager
def _opened(
    path: Path, numbers: Sequence[str], labels: Sequence[str], file: FileOptions
) -> Iterator[tuple["Sheet | Scan", Request]]:
    """The table and the checked request, with the faults of the system and the libraries turned into messages."""
    name = "standard input" if path == formats.STANDARD_INPUT else path.name
    request = Request(name, [*numbers, *labels], labels, **_checked(file))
    try:
        yield formats.read(checks.at_home(path), request), request
    except MemoryError:
        raise InputError(f"{name} does not fit in memory. Save it as Parquet, which is never loaded.") from None
    except (OSError, EOFError, zlib.error, pa.ArrowException) as error:
        if isinstance(error, OSError) and error.errno:
            remedy = "Only local files are read; download it first." if ":/" in str(path)[2:] else "Check the path."
            raise InputError(f"Cannot read {str(path)!r}: {error.strerror}. {remedy}") from None
        reason = str(error).partition("\n")[0].rstrip(".")
        raise InputError(f"Cannot read {str(path)!r}: {reason}. Check that the file is whole.") from None


def _checked(file: FileOptions) -> dict[str, Any]:
    checked: dict[str, Any] = {option: v for option, v in file.items() if v is not None and option != "where"}
    for option, allowed in (("decimal", (".", ",")), ("labels", ("exact", "fold"))):
        if option in checked:
            checks.choice(option, checked[option], allowed)
    for option in checked.keys() & {"missing", "skip", "accept"}:
        given = checked[option]
        listed = list(given) if isinstance(given, Collection) and not isinstance(given, str) else [given]
        if option != "missing" and not all(isinstance(line, int | np.integer) and line > 0 for line in listed):
            raise InputError(f"{option} lists lines by their numbers, from 1, such as [2, 3]; not {given!r}.")
        checked[option] = [str(code).strip() for code in listed] if option == "missing" else listed
    return checked


def _measured(sheet: Sheet, at: int, values: Floats, request: Request) -> arrow.Array:
    if request.missing is None:
        number_reader.check_codes(sheet, at, values)
    return arrow.from_numpy(values, np.isnan(values))


def _either(sheet: Sheet, at: int, request: Request) -> tuple[arrow.Array, list[Any] | None]:
    """A predictor that the formula does not declare: numbers if its cells are, and otherwise labels."""
    name, is_numeric = sheet.names[at], number_reader.is_numeric(sheet.cells(at).type)
    if is_numeric and sheet.value_labels.get(at):
        found, order = label_reader.read(sheet, at, request)
        if order and len(order) > 2:  # with two values, a factor and a number give one model
            raise InputError(
                f"Column {name!r} holds numbers with labels ({checks.listing(order, 3)}). "
                f"Write C({name}) if it is a factor, or I({name}) to use its numbers."
            )
        if order:
            return found, order
    if is_numeric or (not sheet.typed and label_reader.may_be_numbers(sheet, at, request)):
        try:
            values = number_reader.read(sheet, at, request)
        except InputError as error:
            request.notes.append(f"{name!r} is read as labels. {error}")
        else:
            return _measured(sheet, at, values, request), None
    return label_reader.read(sheet, at, request)


def _shown(sheet: Sheet, at: int, request: Request) -> tuple[arrow.Array, list[Any] | None]:
    """A column that has no role. Spellings of one number are no merge of labels here, and dates keep their type."""
    cells = sheet.cells(at)
    if cells.type != arrow.TEXT and not number_reader.is_numeric(cells.type):
        return cells, None
    # Only whole numbers can be codes such as 007, so a fraction among the first cells spares the search for those.
    is_labels = sheet.typed or (
        not any(map(_FRACTION.fullmatch, sheet.sample[at][:5])) and label_reader.has_codes(cells)
    )
    return (label_reader.read if is_labels else _either)(sheet, at, request)


def _check_gaps(sheet: Sheet, columns: Mapping[int, arrow.Array]) -> None:
    gaps = np.array([arrow.flags(column.is_null()) for column in columns.values()])
    for row in np.flatnonzero(gaps.any(axis=0) & ~gaps.all(axis=0))[:1]:
        at = list(columns)[gaps[:, row].argmax()]
        raise sheet.fault(at, row, f"may be a count of 0 or unknown. Write 0, or list {sheet.lines[row]} in skip.")

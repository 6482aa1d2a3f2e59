"""The one path by which a file of any format becomes columns of numbers and labels."""

import zlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import duckdb
import numpy as np
import pyarrow as pa

from jeffreys import checks, names
from jeffreys.errors import InputError
from jeffreys.io import arrow, database, formats
from jeffreys.io.cleaning import labels as label_reader
from jeffreys.io.cleaning import numbers as number_reader
from jeffreys.io.cleaning import rows
from jeffreys.io.cleaning.missing import LEFT_OUT
from jeffreys.io.readers import typed
from jeffreys.io.sheet import Request, Sheet
from jeffreys.options import FileOptions

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Columns:
    """What `load` gives."""

    relation: duckdb.DuckDBPyRelation
    """One column for each role, in the order of the file. Rows that were left out follow, as missing values."""
    size: int | None
    """The number of rows, or None if the file is scanned on demand and must not be brought into Python."""
    notes: list[str]
    """What was done to the file, in sentences."""
    orders: dict[str, list[Any]]
    """For the roles whose labels have an order of their own, that order."""
    left_out: int = 0
    """The number of those rows. With `where`, the column `LEFT_OUT` marks them."""


def clean_table(path: Path, file: FileOptions) -> "pd.DataFrame":
    """Every column, with what was done to the file in `attrs["notes"]`."""
    import pandas as pd

    with _reading(path, [], [], file) as (source, request):
        sheet = _scanned_sheet(source, request) if formats.is_scanned(source) else _sheet(source, request)
        rows.keep_data(sheet, request)
        columns = {}
        for at in (at for at, name in enumerate(sheet.names) if name):
            found, order = _shown(sheet, at, request)
            found = arrow.plain(found)
            columns[at] = pd.Categorical(found.to_pandas(), order, ordered=True) if order else found.to_pandas()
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
) -> Columns:
    """The columns that `numbers` and `labels` name, under their roles. Missing values are null.

    Numbers are doubles. Labels are integers or doubles where that loses nothing, and otherwise text. The labels in
    `either` are doubles wherever all their cells are numbers. With `whole_rows`, a row has all its numbers or none.
    """
    with _reading(path, list(numbers.values()), list(labels.values()), file) as (source, request):
        wanted = {**numbers, **labels}
        if formats.is_scanned(source):
            from jeffreys.io.readers.parquet import Scan

            scan = Scan(source)
            at = _positions(wanted, scan.names, request)
            selected = ", ".join(
                f"{scan.column(at[role], role in numbers, request.options)} as {database.identifier(role)}"
                for role in at
            )
            relation = scan.connection.sql(f"select {selected} from {scan.sql}")
            orders = {role: order for role in labels if (order := scan.order(at[role]))}
            if not request.options.get("skip") and all(scan.kinds[at[role]] != "varchar" for role in numbers):
                return Columns(relation, None, [], orders)
            # Numbers held as text need the grammar, and skip needs the rows' order.
            sheet = typed.from_arrow(relation.to_arrow_table())
            sheet.names, at = list(wanted.values()), {role: index for index, role in enumerate(wanted)}
        else:
            sheet, orders = _sheet(source, request), {}
            at = _positions(wanted, sheet.names, request)
        left_out = rows.keep_data(sheet, request)
        columns = {role: _numbers(sheet, at[role], request) for role in numbers}
        if whole_rows:
            _check_gaps(sheet, {at[role]: column for role, column in columns.items()})
        for role in labels:
            columns[role], order = (_either if role in either else _labels)(sheet, at[role], request)
            orders |= {role: order} if order else {}
        if left_out:
            columns = {r: arrow.padded(c, left_out) for r, c in columns.items()}
        if left_out and "where" in request.options:
            columns[LEFT_OUT] = arrow.from_numpy(np.repeat([0, 1], [len(sheet.lines), left_out]))
        table = pa.Table.from_arrays(list(columns.values()), list(columns))
        return Columns(database.connect().from_arrow(table), len(table), request.notes, orders, left_out)


def column_names(path: Path, file: FileOptions, known: Sequence[str]) -> list[str]:
    """The names in the header, which is the first row that holds the `known` ones."""
    with _reading(path, [], known, file) as (source, request):
        if formats.is_scanned(source):
            from jeffreys.io.readers.parquet import Scan

            return Scan(source).names
        return [name for name in _sheet(source, request, every_column=True).names if name]


@contextmanager
def _reading(
    path: Path, numbers: Sequence[str], labels: Sequence[str], file: FileOptions
) -> Iterator[tuple[Path, Request]]:
    """The path and the checked request, with the faults of the system and the libraries turned into messages."""
    name = "standard input" if path == formats.STANDARD_INPUT else path.name
    try:
        source, request = checks.at_home(path), Request(name, numbers, labels, _checked(file))
        if formats.is_scanned(source):
            _check_applicable(request, "Parquet")
        yield source, request
    except (MemoryError, duckdb.OutOfMemoryException):
        raise InputError(f"{name} does not fit in memory. Save it as Parquet, which is never loaded.") from None
    except (OSError, EOFError, zlib.error, duckdb.Error, pa.ArrowException) as error:
        if isinstance(error, OSError) and error.errno:
            remedy = "Only local files are read; download it first." if ":/" in str(path)[2:] else "Check the path."
            raise InputError(f"Cannot read {str(path)!r}: {error.strerror}. {remedy}") from None
        reason = str(error).partition("\n")[0].rstrip(".")
        raise InputError(f"Cannot read {str(path)!r}: {reason}. Check that the file is whole.") from None


def _checked(file: FileOptions) -> FileOptions:
    checked: Any = {option: value for option, value in file.items() if value is not None}
    for option, allowed in (("decimal", (".", ",")), ("labels", ("exact", "fold"))):
        if option in checked:
            checks.choice(option, checked[option], allowed)
    for option in checked.keys() & {"missing", "skip", "accept"}:
        given = checked[option]
        listed = list(given) if isinstance(given, Collection) and not isinstance(given, str) else [given]
        if option != "missing" and not all(isinstance(line, int | np.integer) and line > 0 for line in listed):
            raise InputError(f"{option} lists lines by their numbers, from 1, such as [2, 3]; not {given!r}.")
        checked[option] = [str(code).strip() for code in listed] if option == "missing" else listed
    return cast(FileOptions, checked)


def _check_applicable(request: Request, kind: str) -> None:
    if "sheet" in request.options and kind != "workbook":
        raise InputError(f"sheet applies only to a workbook, and {request.name} is not one. Leave it out.")
    if "encoding" in request.options and kind in ("workbook", "Parquet", "Feather"):
        raise InputError(f"{request.name} states its own encoding. Leave that option out.")
    if request.options.get("labels") == "fold" and kind not in ("workbook", "text"):
        raise InputError(f"The labels in {request.name} are exact, as in a data frame. Leave labels out.")


def _sheet(path: Path, request: Request, every_column: bool = False) -> Sheet:
    raw, kind = formats.content(path, request)
    _check_applicable(request, kind)
    # Each reader's library is imported only for its own format, which keeps start-up short.
    if kind == "text":
        from jeffreys.io.readers import delimited

        return delimited.read(raw, request)
    if kind == "workbook":
        from jeffreys.io.readers import workbook

        return workbook.read(bytes(raw), request)
    return typed.read(bytes(raw), kind, Request(request.name, [], [], request.options) if every_column else request)


def _scanned_sheet(path: Path, request: Request) -> Sheet:
    from jeffreys.io.readers.parquet import Scan

    scan = Scan(path)
    sheet = typed.from_arrow(scan.connection.sql(f"select {', '.join(scan.fields)} from {scan.sql}").to_arrow_table())
    sheet.names, sheet.orders = scan.names, {at: order for at in range(len(scan.names)) if (order := scan.order(at))}
    return sheet


def _positions(wanted: Mapping[str, str], known: list[str], request: Request) -> dict[str, int]:
    return names.find_all(wanted, known, "column", request.name)


def _numbers(sheet: Sheet, at: int, request: Request) -> arrow.Array:
    return _measured(sheet, at, number_reader.read(sheet, at, request.options), request)


def _measured(sheet: Sheet, at: int, values: Any, request: Request) -> arrow.Array:
    if "missing" not in request.options:
        number_reader.check_codes(sheet, at, values)
    return arrow.from_numpy(values, np.isnan(values))


def _labels(sheet: Sheet, at: int, request: Request) -> tuple[arrow.Array, list[Any] | None]:
    found = label_reader.read(sheet, at, request)
    return typed.labelled(found, sheet.value_labels.get(at, {})) or (found, sheet.orders.get(at))


def _either(sheet: Sheet, at: int, request: Request) -> tuple[arrow.Array, list[Any] | None]:
    """A predictor that the formula does not declare: numbers if its cells are, and otherwise labels."""
    is_numeric = number_reader.is_numeric(sheet.columns[at].type)
    if sheet.value_labels.get(at) and is_numeric:
        found, order = _labels(sheet, at, request)
        if order and len(order) > 2:  # with two values, a factor and a number give one model
            name = sheet.names[at]
            raise InputError(
                f"Column {name!r} holds numbers with labels ({checks.listing(order, 3)}). "
                f"Write C({name}) if it is a factor, or I({name}) to use its numbers."
            )
        if order:
            return found, order
    values = None
    if is_numeric or (not sheet.typed and label_reader.looks_numeric(sheet, at, request)):
        try:
            values = number_reader.read(sheet, at, request.options)
        except InputError as error:
            request.notes.append(f"{sheet.names[at]!r} is read as labels. {error}")
    if values is None or (not sheet.typed and label_reader.has_named_numbers(sheet, at)):
        return _labels(sheet, at, request)
    return _measured(sheet, at, values, request), None


def _shown(sheet: Sheet, at: int, request: Request) -> tuple[arrow.Array, list[Any] | None]:
    """A column that has no role. Spellings of one number are no merge of labels here, and dates keep their type."""
    kind = sheet.columns[at].type
    if kind != arrow.TEXT and not number_reader.is_numeric(kind):
        return sheet.cells(at), None
    if not sheet.typed and not label_reader.has_codes(sheet.cells(at)):
        return _either(sheet, at, request)
    return _labels(sheet, at, request)


def _check_gaps(sheet: Sheet, columns: Mapping[int, arrow.Array]) -> None:
    gaps = np.array([arrow.flags(column.is_null()) for column in columns.values()])
    for row in np.flatnonzero(gaps.any(axis=0) & ~gaps.all(axis=0))[:1]:
        at = list(columns)[gaps[:, row].argmax()]
        raise sheet.fault(at, row, f"may be a count of 0 or unknown. Write 0, or list {sheet.lines[row]} in skip.")

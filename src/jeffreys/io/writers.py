"""Write a result's table as CSV, XLSX, Parquet or JSON."""

import csv
import io
import math
import os
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import duckdb

from jeffreys import checks
from jeffreys.errors import InputError
from jeffreys.io import atomic, database
from jeffreys.results.display import DataFrame, Result

if TYPE_CHECKING:
    import pandas as pd
    from xlsxwriter.worksheet import Worksheet

_SHEET_ROWS, _SHEET_COLUMNS, _CELL_LENGTH = 1_048_576, 16_384, 32_767
_FORMULA = r"^([\s\pZ]*[-=+@＝＋－＠]|[\t\r\n])"


def write(result: Result, path: str | os.PathLike[str], *, detail: bool | None = None) -> None:
    """Write a result to a .xlsx, .csv, .parquet or .json file.

    A workbook gets each of `result.tables()` as a sheet, the first being `result.to_frame()`. CSV and Parquet hold that
    one table, and JSON holds `result.to_dict()`.

    The file appears whole or not at all, and never in place of the data. Labels stay text in a spreadsheet: in a
    CSV file, one that would be run as a formula gets an apostrophe before it.

    Args:
        result: What any test, model or plan returns.
        path: Where to write. Its extension chooses the format.
        detail: For tests, whether to add the posterior and the flip scale. By default one test has them and a
            batch not.

    Examples:
        >>> result = jf.ttest("extra", data="examples/sleep.csv", group="drug", pair="id")
        >>> jf.write(result, "sleep-test.xlsx")
    """
    if not isinstance(result, Result):
        raise InputError(f"write takes a result of jeffreys and then a path, not a {type(result).__name__}.")
    extension = checks.file_name("path", path, checks.TABLES).suffix.lower()
    result = result if detail is None else result.detailed(detail)
    with atomic.replacing(path, result) as draft:
        if extension == ".json":
            draft.write_text(result.to_json() + "\n", encoding="utf-8")
        elif extension == ".xlsx":
            _xlsx(result.tables(), draft)
        else:
            _WRITERS[extension](result.to_frame(), draft)


def _csv(frame: DataFrame, path: Path) -> None:
    connection = _registered(frame)

    def inert(text: str) -> str:
        return f"case when regexp_matches({text}, {database.literal(_FORMULA)}) then '''' || {text} else {text} end"

    (names,) = connection.execute(f"select {', '.join(inert(database.literal(str(n))) for n in frame)}").fetchall()
    header = io.StringIO()
    csv.writer(header, quoting=csv.QUOTE_ALL, lineterminator="\n").writerow(names)
    kinds = [(name, kind) for name, kind, *_ in connection.execute("describe result").fetchall()]
    texts = [name for name, kind in kinds if kind == "VARCHAR"]
    columns = ", ".join(f"{inert(name) if name in texts else name} as {name}" for name, _ in kinds)
    # Excel needs the byte-order mark to recognise UTF-8. Quotes keep a label whole where it splits at semicolons.
    start = database.literal("\ufeff" + header.getvalue())
    quoted = f", force_quote ({', '.join(texts)})" if texts else ""
    _copy(connection, columns, path, f"format csv, header false, prefix {start}, suffix '\n'{quoted}")


def _parquet(frame: DataFrame, path: Path) -> None:
    names = list(map(str, frame))
    for index in reversed(range(len(names))):
        # DuckDB cannot tell a key named N from the column n.
        while names[index].lower() in map(str.lower, names[index + 1 :]):
            names[index] += "_key"
    columns = ", ".join(f"column{index} as {database.identifier(name or '_')}" for index, name in enumerate(names))
    _copy(_registered(frame), columns, path, "format parquet")


def _registered(frame: DataFrame) -> database.Connection:
    """A connection on which the frame is `result`, with columns named by position."""
    connection = database.connect()
    plain = frame.set_axis([f"column{index}" for index in range(frame.shape[1])], axis="columns").infer_objects()
    connection.register("result", plain)
    return connection


def _copy(connection: database.Connection, columns: str, path: Path, settings: str) -> None:
    try:
        connection.execute(
            f"copy (select {columns} from result) to {database.literal(str(path))} ({settings}, use_tmp_file false)"
        )
    except duckdb.IOException as error:
        raise OSError(str(error)) from None


def _xlsx(tables: "Mapping[str, pd.DataFrame]", path: Path) -> None:
    import xlsxwriter

    rows, columns = next(iter(tables.values())).shape
    if rows >= _SHEET_ROWS or columns > _SHEET_COLUMNS:
        raise InputError(f"A sheet cannot hold {rows:,} rows of {columns:,} columns. Write Parquet or CSV.")
    try:
        with (
            tempfile.TemporaryDirectory() as scratch,  # XlsxWriter leaves its parts behind when it is interrupted
            xlsxwriter.Workbook(path, {"constant_memory": True, "tmpdir": scratch}) as book,
        ):
            bold = book.add_format({"bold": True})
            for name, frame in tables.items():
                # The descriptives of a batch are longer than its result, and may run over into further sheets.
                for part, start in enumerate(range(0, max(len(frame), 1), _SHEET_ROWS - 1), 1):
                    sheet = book.add_worksheet(name if part == 1 else f"{name} {part}")
                    sheet.freeze_panes(1, 0)
                    sheet.set_row(0, None, bold)
                    _fill(sheet, frame.iloc[start : start + _SHEET_ROWS - 1])
    except xlsxwriter.exceptions.XlsxFileError as error:
        raise OSError(str(error)) from None


def _fill(sheet: "Worksheet", frame: DataFrame) -> None:
    columns = [column.astype(object).where(column.notna(), None).tolist() for _, column in frame.items()]
    for index, (name, cells) in enumerate(zip(frame, columns, strict=True)):
        longest = max(len(text) for text in (str(name), *cells) if isinstance(text, str))
        sheet.set_column(index, index, min(max(longest + 2, 12), 40))
        _put(sheet, 0, index, str(name))
    for number, row in enumerate(zip(*columns, strict=True), 1):
        for index, cell in enumerate(row):
            _put(sheet, number, index, cell)


def _put(sheet: "Worksheet", row: int, column: int, cell: Any) -> None:
    """Write a cell by its own type, since XlsxWriter's `write` would turn some text into formulas and links."""
    if isinstance(cell, bool):
        sheet.write_boolean(row, column, cell)
    elif math.isfinite(cell) if isinstance(cell, float) else isinstance(cell, int) and abs(cell) < 10**15:
        sheet.write_number(row, column, cell)
    elif cell is not None and (text := str(cell).removesuffix("" if isinstance(cell, str) else " 00:00:00")):
        if len(text) > _CELL_LENGTH:
            raise InputError(f"The label {text[:40]!r}… is too long for a sheet's cell. Write Parquet or CSV.")
        if text.startswith("<r>"):  # XlsxWriter would copy this into the file as XML
            sheet.write_rich_string(row, column, text[0], text[1], text[2:])
        else:
            sheet.write_string(row, column, text)


_WRITERS: dict[str, Callable[[DataFrame, Path], None]] = {".csv": _csv, ".parquet": _parquet}

"""Read CSV, TSV and other delimited text."""

import io
import mmap
import re
from collections import Counter
from collections.abc import Sequence
from functools import cache, partial
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.csv as arrow_csv

from jeffreys import names
from jeffreys.errors import InputError
from jeffreys.io import arrow
from jeffreys.io.cleaning import spelling
from jeffreys.io.readers import text_layout
from jeffreys.io.sheet import (
    HEAD_ROWS,
    LEADING,
    Request,
    Sheet,
    filled,
    first_rows,
    shortened,
)

_ENCODINGS = "utf-8 utf-8-sig utf-16 utf-16-le utf-16-be cp1252 cp1251 cp1253 cp932 gb18030 cp949".split()  # noqa: SIM905
_SAMPLE_BYTES, _LONGEST_ROW = 2**18, 2**22
_CUT = re.compile(r" *-?[0-9]+,[0-9.]+ *")
_QUOTED = rb'("[^"]*(?:""[^"]*)*")'


def read(raw: bytes | mmap.mmap, request: Request) -> Sheet:
    """The table in the bytes of a text file."""
    text = _as_utf8(raw, request)
    if re.match(rb'"[^"\r\n]*"[ \t]"', text) and text.find(rb"\"") >= 0:  # write.table's quotation mark within a cell
        text = bytes(text).replace(rb"\"", b'""')
    lines = list(islice(io.TextIOWrapper(pa.BufferReader(pa.py_buffer(text)), "utf-8", newline=""), HEAD_ROWS))
    head = [line.rstrip("\r\n") + "\n" for line in lines]
    separator, (line, header) = text_layout.separator_and_header(head, request)
    above = (number for number, title in enumerate(head[: line - 1], 1) if title.strip(spelling.PADDING + separator))
    request.note_left_out("Line", above, "above the header")
    records = (row for _, row in text_layout.split_lines(head[line - 1 :], separator))
    end = line + "".join(next(records)).count("\n")
    rows = first_rows(records, len(header))[: -1 if len(head) == HEAD_ROWS else None]  # the last may be cut short
    body, quoted = _body(text, len("".join(lines[:end]).encode()), separator)
    header = text_layout.aligned(list(header), list(filter(any, rows)), line, body[:1] == b'"', separator, request)
    widths = Counter(map(len, filter(any, rows)))
    width = max(widths, key=lambda width: (widths[width], width == len(header)), default=len(header))
    titles, wanted = header + [""] * (width - len(header)), set(map(names.folded, request.wanted))
    # The other columns take a second pass, if a row must be seen whole. Line breaks within quotes need them all.
    later = [at for at, name in enumerate(header) if at >= LEADING and name and names.folded(name) not in wanted]
    later = later if wanted and not quoted else []
    split = partial(_split, body, quoted, separator, width, request.name)
    columns, odd = split(sorted({*range(len(titles))} - {*later}))
    others, numbers = cache(lambda: split(later)[0]), np.arange(end + 1, end + 1 + len(columns[0]), dtype=np.int32)
    sheet = Sheet(titles, lambda at: (columns if at in columns else others())[at], numbers, "Line", rows, separator)
    if quoted and np.count_nonzero(np.frombuffer(body, np.uint8) == ord("\n")) != len(numbers):
        _count_line_breaks(sheet, request)
    _check_lengths(sheet, odd, len(header), width, request)
    return sheet


def _as_utf8(raw: bytes | mmap.mmap, request: Request) -> bytes | mmap.mmap:
    encoding, octets = request.encoding, np.frombuffer(raw, np.uint8)
    if encoding is None:
        # The first accent may come late, and the plain letters before it tell nothing. UTF-16 pads them with zeros.
        accented = (at for at in range(0, len(raw), _SAMPLE_BYTES) if octets[at : at + _SAMPLE_BYTES].max() > 127)
        if (start := next(accented, 0 if b"\0" in raw[:_SAMPLE_BYTES] else None)) is None:
            return raw
        import chardet

        sample = raw[start : start + 2 * _SAMPLE_BYTES]
        found = chardet.detect(sample, include_encodings=_ENCODINGS, max_bytes=len(sample) + 1)
        if not (encoding := found["encoding"] or "utf-8").lower().startswith("utf") and not sample.isascii():
            request.notes.append(f"The text is read as {encoding}. If labels look wrong, give the encoding.")
    try:
        return str(raw, encoding).removeprefix("\ufeff").encode()
    except UnicodeError:
        raise InputError(f"{request.name} is not text in {encoding}. Give its encoding, or save it as UTF-8.") from None
    except (LookupError, TypeError, ValueError):
        raise InputError(f"There is no encoding {encoding!r}. Give one such as 'cp1250' or 'big5'.") from None


def _body(text: bytes | mmap.mmap, start: int, separator: str) -> tuple[bytes | memoryview, bool]:
    """The text from `start` on, as Arrow can split it, and whether it has quotation marks."""
    quoted, tail = text.find(b'"', start) >= 0, text[-HEAD_ROWS:]
    view = memoryview(text)[start : len(text) - len(tail) + len(tail.rstrip(b"\r\n"))]
    if view and not quoted and separator != " ":
        return view, False
    body = b"".join([view, b"\n\n"])  # a quotation mark that is never closed swallows this empty line
    body = body.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in body else body
    if separator == " ":
        body = re.sub(_QUOTED + b"|^ +| +$|( +)", lambda m: m[1] or b" " * bool(m[2]), body, flags=re.MULTILINE)
    elif b' "' in body:  # Arrow takes a quotation mark after a space for part of the cell
        body = re.sub(b"(?<![^\n" + re.escape(separator.encode()) + b"]) *" + _QUOTED, rb"\1", body)
    return body, quoted


def _split(
    body: bytes | memoryview, quoted: bool, separator: str, width: int, name: str, chosen: list[int]
) -> tuple[dict[int, arrow.Array], dict[int, Sequence[str]]]:
    """The `chosen` columns, and by position the rows that do not have `width` cells. Those are padded or cut to fit."""
    odd: dict[int, Sequence[str]] = {}
    fields = [str(at) for at in chosen if at < width]

    def set_aside(row: arrow_csv.InvalidRow) -> str:
        odd[row.number - 1] = next(text_layout.split_lines([row.text], separator), (0, [row.text]))[1]
        return "skip"

    try:
        table = arrow_csv.read_csv(
            pa.py_buffer(body),
            arrow_csv.ReadOptions(
                column_names=list(map(str, range(width))), use_threads=False, block_size=_LONGEST_ROW
            ),
            arrow_csv.ParseOptions(
                delimiter=separator, newlines_in_values=quoted, ignore_empty_lines=False, invalid_row_handler=set_aside
            ),
            arrow_csv.ConvertOptions(
                include_columns=fields, column_types=dict.fromkeys(fields, arrow.TEXT), check_utf8=False
            ),
        )
    except pa.ArrowInvalid:
        raise InputError(
            f"A row of {name} has more than {_LONGEST_ROW:,} bytes. Look for an unclosed quotation mark."
        ) from None
    columns = {
        at: arrow.joined(table[i]) if at < width else pa.repeat(arrow.EMPTY, len(table)) for i, at in enumerate(chosen)
    }
    if odd:
        aside = np.arange(len(odd))
        order = np.insert(np.arange(len(table)), list(odd) - aside, len(table) + aside)
        more = {at: arrow.texts("".join(row[at : at + 1]) for row in odd.values()) for at in chosen}
        columns = {at: arrow.picked(pa.concat_arrays([columns[at], more[at]]), order) for at in chosen}
    return columns, odd


def _count_line_breaks(sheet: Sheet, request: Request) -> None:
    """A cell may hold line breaks, but stray quotation marks would swallow the rows between them."""
    breaks, columns = np.zeros(len(sheet.lines), np.int32), list(map(sheet.cells, range(len(sheet.names))))
    for offsets, text in map(arrow.layout, columns):
        np.add.at(breaks, np.searchsorted(offsets, np.flatnonzero(text[: offsets[-1]] == ord("\n")), "right") - 1, 1)
    sheet.lines = sheet.lines + breaks.cumsum() - breaks
    if breaks[-1]:
        raise InputError(
            f"Line {sheet.lines[-1]}: a quotation mark opens a cell and is never closed. Close or remove it."
        )
    broken = np.flatnonzero(breaks)
    rows = zip(*(arrow.picked(column, broken).to_pylist() for column in columns), strict=True)
    for line, row in zip(sheet.lines[broken], rows, strict=True):
        swallowing = (cell.count(sheet.separator) >= cell.count("\n") * (len(row) - 1) > 0 for cell in row)
        for inner in (
            sheet.separator.join(row).split("\n")[1:] if any(swallowing) and line not in request.accept else ()
        ):
            if len(cells := inner.split(sheet.separator)) >= len(row) and any(map(spelling.form, cells)):
                raise InputError(
                    f"Line {line}: a quotation mark opens a cell that runs on over the row {shortened(inner)!r}. "
                    f"Close or remove it, or list {line} in accept."
                )


def _check_lengths(sheet: Sheet, odd: dict[int, Sequence[str]], headed: int, width: int, request: Request) -> None:
    """Refuse a row whose cells may have slipped. The header has `headed` cells, and a usual row has `width`."""
    named, commas = max(at + 1 for at, name in enumerate(sheet.names) if name), sheet.separator == ","
    unnamed = [sheet.initials(at) for at in range(named, width) if at == named or at >= headed]
    for index in sorted({*np.flatnonzero(np.any(unnamed, axis=0)).tolist(), *odd}):
        line, row = sheet.lines[index], odd[index] if index in odd else list(sheet.row(index))
        if len(row) <= named or line in request.skip or line in request.accept:
            continue
        # A note may stand beside the table, but digits just past the last name are a number cut at its comma.
        digits = commas and re.match("[0-9]", row[named]) and re.search("[0-9]$", row[named - 1])
        for cell in [row[named]] if digits else filled(row[headed:]):
            raise InputError(
                f"Line {line}, after column {sheet.names[named - 1]!r}: the cell {shortened(cell)!r} is under no "
                f"column name. Name its column, put quotation marks round a cell that holds {sheet.separator!r}, or "
                f"list {line} in skip."
            )
        pairs = zip(sheet.names[:headed], row, row[1:], strict=False)
        cut = [(name, f"{left},{right}") for name, left, right in pairs if _CUT.fullmatch(f"{left},{right}")]
        if commas and len(cut) >= len(row) - max(width, named) > 0:
            raise InputError(
                f"Line {line}, column {cut[0][0]!r}: the row has more cells than the others, so {cut[0][1]!r} may be "
                "one number. Put quotation marks round it, or remove the comma at the end of the row."
            )

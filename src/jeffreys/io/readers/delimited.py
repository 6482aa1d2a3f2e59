"""Read CSV, TSV and other delimited text."""

import csv
import io
import mmap
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.csv as arrow_csv

from jeffreys.errors import InputError
from jeffreys.io import arrow
from jeffreys.io.cleaning import spelling
from jeffreys.io.sheet import HEAD_ROWS, Record, Request, Sheet, filled, find_header, no_header

_ENCODINGS = "utf-8 utf-8-sig utf-16 utf-16-le utf-16-be cp1252 cp1251 cp1253 cp932 gb18030 cp949".split()  # noqa: SIM905
_SAMPLE_BYTES, _SAMPLE_ROWS = 2**17, 100
_LONGEST_ROW = 2**22
_CUT = re.compile(r" *-?[0-9]+,[0-9.]+ *")
_QUOTED = rb'("[^"]*(?:""[^"]*)*")'
_ONE_COLUMN = "\x1f"
"""The separator of a file that has none, so that its decimal commas split nothing."""


def read(raw: bytes | mmap.mmap, request: Request) -> Sheet:
    """The table in the bytes of a text file."""
    text = _as_utf8(raw, request)
    lines = list(islice(iter((io.BytesIO(text) if isinstance(text, bytes) else text).readline, b""), HEAD_ROWS))
    head = [line.decode() for line in lines]
    separator, (line, header), size = _layout(head, request)
    above = [number for number, title in enumerate(head[: line - 1], 1) if title.strip(spelling.PADDING + separator)]
    request.notes.extend(f"Line {number} is left out: above the header." for number in above)
    start = sum(map(len, lines[: line + size - 1]))
    body: bytes | memoryview = memoryview(text)[start:]
    quoted = text.find(b'"', start) >= 0
    if separator == " ":
        body = re.sub(_QUOTED + b"|^ +| +$|( +)", lambda m: m[1] or b" " * bool(m[2]), bytes(body), flags=re.MULTILINE)
    elif quoted and text.find(b' "', start) >= 0:  # Arrow takes a quotation mark after a space for part of the cell
        padding = b"(?<![^\n" + re.escape(separator.encode()) + b"]) *"
        body = re.sub(padding + _QUOTED, rb"\1", bytes(body))
    rows = [row for _, row in islice(_records(head[line + size - 1 :], separator), _SAMPLE_ROWS) if any(row)]
    widths = Counter(map(len, rows))
    header = _aligned(list(header), rows, line, body[:1] == b'"', separator, request)
    width = max(widths, key=lambda width: (widths[width], width == len(header)), default=len(header))
    return _split(body, quoted, separator, header, width, line + size, request)


def _as_utf8(raw: bytes | mmap.mmap, request: Request) -> bytes | mmap.mmap:
    """The text in UTF-8, with every line end as a line feed."""
    encoding = request.options.get("encoding")
    blocks = range(0, len(raw), _SAMPLE_BYTES)
    accent = next((start for start in blocks if not raw[start : start + _SAMPLE_BYTES].isascii()), None)
    if encoding is None and accent is None and raw.find(b"\0", 0) < 0:  # UTF-16 pads plain letters with zeros
        encoding = "utf-8"
    if encoding is None:
        import chardet

        # The first accent may come late, and chardet can tell nothing from the plain letters before it.
        sample = raw[accent or 0 : (accent or 0) + 2 * _SAMPLE_BYTES]
        encoding = (
            chardet.detect(sample, include_encodings=_ENCODINGS, max_bytes=len(sample) + 1)["encoding"] or "utf-8"
        )
        if not encoding.lower().startswith("utf") and not sample.isascii():
            request.notes.append(f"The text is read as {encoding}. If labels look wrong, give the encoding.")
    try:
        text = raw if accent is None and encoding == "utf-8" else str(raw, encoding).removeprefix("\ufeff").encode()
    except UnicodeError:
        raise InputError(f"{request.name} is not text in {encoding}. Give its encoding, or save it as UTF-8.") from None
    except (LookupError, TypeError, ValueError):
        raise InputError(f"There is no encoding {encoding!r}. Give one such as 'cp1250' or 'big5'.") from None
    return bytes(text).replace(b"\r\n", b"\n").replace(b"\r", b"\n") if text.find(b"\r", 0) >= 0 else text


def _records(lines: Iterable[str], separator: str) -> Iterator[Record]:
    """A few rows of any lengths, with the lines on which they start. Arrow splits only rows of one length."""
    reader, line = csv.reader(lines, delimiter=separator, skipinitialspace=True), 1
    with suppress(csv.Error):
        for row in reader:
            yield line, row[:-1] if separator == " " and row[-1:] == [""] else row
            line = reader.line_num + 1


def _layout(head: list[str], request: Request) -> tuple[str, Record, int]:
    """The separator that gives the widest header, that header, and the number of lines that it fills."""
    start = "".join(head)
    separators = [separator for separator in "\t;|," if separator in start]
    found = [(s, h) for s in separators if (h := find_header(_records(head, s), request)) and len(h[1]) > 1]
    # Spaces also part the words of a title, so they count only where every row has about as many cells as the header.
    if not found and (header := find_header(_records(head, " "), request)) and len(header[1]) > 1:
        widths = {len(row) for line, row in _records(head, " ") if line > header[0] and row}
        # With no names to go by, words alone, as in a column of people's names, do not show that spaces part cells.
        shown = request.wanted or (header[0] == 1 and re.search(r'"|(?<!\S)-?[0-9]', start))
        found = [(" ", header)] if shown and widths in ({len(header[1])}, {len(header[1]) + 1}) else []
    if not found and (header := find_header(_records(head, _ONE_COLUMN), request)):
        found = [(_ONE_COLUMN, header)]
    if not found:
        likeliest = max(separators, key=lambda separator: sum(separator in line for line in head), default=" ")
        raise no_header(_records(head, likeliest), request, request.name)
    separator, header = max(found, key=lambda layout: len(filled(layout[1][1])))
    cells = next(_records(head[header[0] - 1 :], separator))[1]
    return separator, header, 1 + "".join(cells).count("\n")


def _split(
    body: bytes | memoryview,
    quoted: bool,
    separator: str,
    header: list[str],
    width: int,
    first_line: int,
    request: Request,
) -> Sheet:
    """The rows below the header. Those of an unusual length are checked, and padded or cut to fit."""
    ragged: dict[int, str] = {}
    fields = list(map(str, range(width)))
    if quoted or not body:
        body = b"".join([body, b"\n\n"])  # a quotation mark that is never closed swallows this empty line

    def set_aside(row: arrow_csv.InvalidRow) -> str:
        ragged[row.number - 1] = row.text
        return "skip"

    try:
        columns = arrow_csv.read_csv(
            pa.py_buffer(body),
            arrow_csv.ReadOptions(column_names=fields, use_threads=False, block_size=_LONGEST_ROW),
            arrow_csv.ParseOptions(
                delimiter=separator, newlines_in_values=quoted, ignore_empty_lines=False, invalid_row_handler=set_aside
            ),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(fields, arrow.TEXT), check_utf8=False),
        ).columns
    except pa.ArrowInvalid:
        raise InputError(
            f"A row of {request.name} has more than {_LONGEST_ROW:,} bytes. Look for an unclosed quotation mark."
        ) from None
    size = len(columns[0]) + len(ragged)
    columns += [pa.chunked_array([pa.repeat(arrow.texts([""])[0], len(columns[0]))])] * (len(header) - width)
    odd = {index: next(_records([text], separator), (0, [text]))[1] for index, text in ragged.items()}
    if odd:
        order = arrow.from_numpy(np.argsort(np.append(np.delete(np.arange(size), list(odd)), list(odd)), kind="stable"))
        more = (arrow.texts(row[at] if at < len(row) else "" for row in odd.values()) for at in range(len(columns)))
        columns = [pa.chunked_array([*c.chunks, m]).take(order) for c, m in zip(columns, more, strict=True)]
    sheet = Sheet(
        header + [""] * (width - len(header)), columns, np.arange(first_line, first_line + size), "Line", separator
    )
    if quoted and bytes(body).count(b"\n") != size:
        _count_line_breaks(sheet, request)
    named = max(at + 1 for at, name in enumerate(header) if name)
    for at in range(named, width):
        if at == named or at >= len(header):
            odd |= {i: sheet.row(i) for i in np.flatnonzero(sheet.initials(at)).tolist() if i not in odd}
    for index in sorted(index for index, row in odd.items() if len(row) > named):
        _check_length(odd[index], sheet.lines[index], header, width, sheet, request)
    return sheet


def _count_line_breaks(sheet: Sheet, request: Request) -> None:
    """A cell may hold line breaks, but stray quotation marks would swallow the rows between them."""
    breaks = np.zeros(len(sheet.lines), np.int64)
    for at in range(len(sheet.columns)):
        offsets, text = arrow.layout(sheet.cells(at))
        np.add.at(breaks, np.searchsorted(offsets, np.flatnonzero(text[: offsets[-1]] == ord("\n")), "right") - 1, 1)
    sheet.lines += breaks.cumsum() - breaks
    if breaks[-1]:
        raise InputError(
            f"Line {sheet.lines[-1]}: a quotation mark opens a cell and is never closed. Close or remove it."
        )
    broken = np.flatnonzero(breaks)
    rows = zip(*(column.take(arrow.from_numpy(broken)).to_pylist() for column in sheet.columns), strict=True)
    for line, row in zip(sheet.lines[broken], rows, strict=True):
        swallowing = (cell.count(sheet.separator) >= cell.count("\n") * (len(row) - 1) > 0 for cell in row)
        for inner in sheet.separator.join(row).split("\n")[1:] if any(swallowing) and not request.accepts(line) else ():
            if len(cells := inner.split(sheet.separator)) >= len(row) and any(map(spelling.form, cells)):
                raise InputError(
                    f"Line {line}: a quotation mark opens a cell that runs on over the row {inner[:60]!r}. "
                    f"Close or remove it, or list {line} in accept."
                )


def _check_length(row: Sequence[str], line: int, header: list[str], width: int, sheet: Sheet, request: Request) -> None:
    """Refuse a row whose cells may have slipped into other columns."""
    if line in (request.options.get("skip") or ()) or request.accepts(line):
        return
    named, commas = max(at + 1 for at, name in enumerate(header) if name), sheet.separator == ","
    beyond = filled(row[len(header) :])
    # A note may stand beside the table, but digits just past the last name are the rest of a number cut at its comma.
    if commas and len(row) > named and re.match("[0-9]", row[named]) and re.search("[0-9]$", row[named - 1]):
        beyond = [row[named]]
    if beyond:
        raise InputError(
            f"Line {line}, after column {header[named - 1]!r}: the cell {beyond[0][:60]!r} is under no column name. "
            f"Name its column, put quotation marks round a cell that holds {sheet.separator!r}, or list {line} in skip."
        )
    pairs = zip(header, row, row[1:], strict=False)
    cut = [(name, f"{left},{right}") for name, left, right in pairs if _CUT.fullmatch(f"{left},{right}")]
    if commas and len(cut) >= len(row) - max(width, named) > 0:
        raise InputError(
            f"Line {line}, column {cut[0][0]!r}: the row has more cells than the others, so {cut[0][1]!r} may be one "
            "number. Put quotation marks round it, or remove the comma at the end of the row."
        )


def _aligned(
    header: list[str], rows: list[Sequence[str]], line: int, quoted: bool, separator: str, request: Request
) -> list[str]:
    """The names over their columns. R's write.table starts each row with a name for which the header has no cell."""
    widths, named = set(map(len, rows)), max(at + 1 for at, name in enumerate(header) if name)
    firsts = [row[0] for row in rows]
    counted = firsts == [str(count + 1) for count in range(len(rows))]
    row_names = (
        widths == {len(header) + 1} and len(set(firsts)) == len(rows) and (quoted or counted or separator == " ")
    )
    if row_names and (quoted or separator in " \t") and any(row[-1] for row in rows):
        request.notes.append("The first cell of each row is read as its name, as R writes it.")
        return ["", *header]
    if (row_names or 0 < max(widths, default=0) < named) and not request.accepts(line):
        raise InputError(
            f"Line {line}: the header has {len(header)} cells and the rows have {max(widths)}, so the names may be "
            f"over the wrong columns. Give each column one name, in quotation marks if it holds the separator, or list "
            f"{line} in accept if the first name is over the first cell."
        )
    return header

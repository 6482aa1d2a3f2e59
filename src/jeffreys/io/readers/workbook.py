"""Read a sheet of a workbook: XLSX, and the other formats that calamine knows."""

import datetime
import io
import re
import zipfile
from collections.abc import Iterator
from itertools import islice
from typing import Any
from xml.etree import ElementTree

import numpy as np
import python_calamine as calamine
from numpy.typing import NDArray

from jeffreys import checks, names
from jeffreys.errors import InputError
from jeffreys.io import arrow
from jeffreys.io.sheet import HEAD_ROWS, Record, Request, Sheet, filled, find_header, first_rows, no_header

_MOST_EMPTY = 5_000_000
"""calamine holds every cell between the outermost ones, at about 40 bytes each, however few of them are filled."""


def read(raw: bytes, request: Request) -> Sheet:
    """The table on the sheet that the user names; else on the first, or the only other one, with the wanted names."""
    archive = None
    try:
        if raw.startswith(b"PK"):
            archive = zipfile.ZipFile(io.BytesIO(raw))
            request.check_size(sum(member.file_size for member in archive.infolist()))
        with calamine.CalamineWorkbook.from_filelike(io.BytesIO(raw)) as book:
            first, *others = _candidates(book, request)
            pages = [_Page(book, first, archive, request)]
            pages += [] if pages[0].header else [_Page(book, name, archive, request) for name in others]
    except calamine.PasswordError:
        raise InputError(f"{request.name} is protected by a password. Save a copy without one.") from None
    except (calamine.CalamineError, zipfile.BadZipFile, ElementTree.ParseError) as error:
        raise InputError(
            f"{request.name} is {'a ZIP archive' if archive else 'a file'} that cannot be read as a workbook "
            f"({error}). Unpack it, or save it again as XLSX or CSV."
        ) from None
    holding = [(page, page.header) for page in pages if page.header]
    if len(holding) > 1:
        listed = checks.listing(page.name for page, _ in holding)
        raise InputError(f"The sheets {listed} of {request.name} all have these columns. Choose one with sheet.")
    if not holding:
        place = f"any sheet of {request.name}" if others else f"sheet {first!r} of {request.name}"
        raise no_header((record for page in pages for record in page.head()), request, place)
    ((page, (line, header)),) = holding
    unit, below = f"Sheet {page.name!r}, row", page.rows[line - page.top :]
    above = (number for number, row in islice(page.head(), line - page.top - 1) if filled(row))
    request.note_left_out(unit, above, "above the header")

    def stored(at: int) -> NDArray[np.float64] | None:
        values = np.array([row[at] if type(row[at]) in (int, float) else np.nan for row in below], float)
        return None if np.isnan(values).all() else values

    lines, head = line + 1 + np.arange(len(below)), first_rows((list(map(_as_text, row)) for row in below), len(header))
    return Sheet(
        list(header), lambda at: arrow.texts(_as_text(row[at]) for row in below), lines, unit, head, "", stored
    )


class _Page:
    """A sheet's rows, with each merged label in every row that it spans, and its header if it has the wanted names."""

    def __init__(self, book: Any, name: str, archive: zipfile.ZipFile | None, request: Request) -> None:
        xml = _xml(archive, name) if archive and "xl/workbook.xml" in archive.namelist() else None
        _check_extent(xml or b"", f"Sheet {name!r} of {request.name}")
        merges = b"mergeCell" in xml if xml else not (archive and "content.xml" in archive.namelist())
        sheet = book.get_sheet_by_name(name, load_merged_cells=merges)
        top, left = sheet.start or (0, 0)
        self.name, self.top = name, int(top)
        self.rows: list[list[Any]] = sheet.to_python(preserve_errors=True)
        merged = [(a - top, b - top, c - left) for (a, c), (b, _) in (sheet.merged_cell_ranges if merges else ())]
        merged = [(a, b, at) for a, b, at in merged if 0 <= a < len(self.rows) and 0 <= at < sheet.width]
        self._fill([(a, b, at) for a, b, at in merged if type(self.rows[a][at]) is str])
        self.header = find_header(self.head(), request)
        if self.header:  # a merged number covers its rows only as a label; as a measurement it counts once
            labels = set(map(names.folded, request.wanted_labels))
            self._fill([(a, b, at) for a, b, at in merged if names.folded(self.header[1][at]) in labels])

    def _fill(self, merged: list[tuple[int, int, int]]) -> None:
        for first, last, at in merged:
            for row in self.rows[first : last + 1]:
                row[at] = self.rows[first][at]

    def head(self) -> Iterator[Record]:
        return ((line, list(map(_as_text, row))) for line, row in enumerate(self.rows[:HEAD_ROWS], self.top + 1))


def _xml(archive: zipfile.ZipFile, name: str) -> bytes:
    sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    ids = [value for s in sheets if s.get("name") == name for key, value in s.items() if key.endswith("}id")]
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    parts = ("/" + link.attrib["Target"].lstrip("/") for link in links if link.get("Id") in ids)
    return b"".join(archive.read(m) for part in parts for m in archive.namelist() if f"/{m}".endswith(part))


def _check_extent(xml: bytes, place: str) -> None:
    last = re.match(rb'(?s).* r="[A-Z]+([0-9]+)"[^>/]*>', xml)
    height = int(last[1]) if last else 0
    # Columns A to Z hold most cells, and count only in a very long sheet.
    letters = re.findall(rb' r="([A-Z]{%d,3})[0-9]+"[^>/]*>' % (1 + (26 * height <= _MOST_EMPTY)), xml)
    column = max(set(letters), key=lambda name: (len(name), name), default=b"")
    area = height * sum(26**power * (letter - 64) for power, letter in enumerate(column[::-1]))
    if area > _MOST_EMPTY and area - xml.count(b"c>") > _MOST_EMPTY:  # each filled cell ends in </c>
        raise InputError(
            f"{place} reaches column {column.decode()} and row {height:,}, and is nearly empty. "
            "Clear the stray cells far from the table, or save it as CSV."
        )


def _as_text(cell: object) -> str:
    """A cell of any type as a spreadsheet shows it."""
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    if isinstance(cell, datetime.datetime):
        return str(cell).removesuffix(" 00:00:00")
    return str(cell).upper() if isinstance(cell, bool) else str(getattr(cell, "value", cell))  # such as #N/A


def _candidates(book: calamine.CalamineWorkbook, request: Request) -> list[str]:
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == calamine.SheetTypeEnum.WorkSheet]
    every = [sheet.name for sheet in sheets]
    visible = [sheet.name for sheet in sheets if sheet.visible == calamine.SheetVisibleEnum.Visible] or every
    if not every:
        raise InputError(f"{request.name} has no sheet of cells. Check that it is the right file.")
    wanted = request.sheet
    if wanted is None:
        return visible
    by_position = {str(position): name for position, name in enumerate(visible, 1)}
    if str(wanted) in by_position and wanted not in every:
        return [by_position[str(wanted)]]
    if str(wanted) == "0" and "0" not in every:
        raise InputError(f"Sheets are counted from 1. {request.name} has {checks.listing(visible)}.")
    return [every[names.find(wanted, every, "sheet", request.name)]]

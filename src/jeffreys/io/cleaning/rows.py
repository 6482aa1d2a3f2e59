"""Tell the rows of data from the other rows that people leave in a table."""

import re
from collections import Counter

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from jeffreys.errors import InputError
from jeffreys.io import arrow
from jeffreys.io.cleaning import spelling, totals
from jeffreys.io.sheet import Request, Sheet, filled, shortened

_UNIT = re.compile(r"\(.*\)|\[.*\]")
_NOTE = re.compile(r"[#*`(].*|.*[^\W\d][ :].*", re.DOTALL)


def keep_data(sheet: Sheet, request: Request) -> int:
    """Remove the rows that hold no data. Returns how many of them count as dropped: units, notes and summaries."""
    if skip := request.options.get("skip"):
        _leave_out(sheet, request, np.isin(sheet.lines, skip), "listed in skip")
    if sheet.typed:
        return 0
    sheet.remove(_equal_to(sheet, [""] * len(sheet.names)))
    if len(filled(sheet.names)) > 1:
        _leave_out(sheet, request, _equal_to(sheet, sheet.names), "a repeat of the header")
    if len(sheet.lines) > 1 and all(cell.startswith('{"ImportId"') for cell in filled(sheet.row(1))):
        _leave_out(sheet, request, np.arange(len(sheet.lines)) < 2, "the questions and ids of a Qualtrics export")
    size = len(sheet.lines)
    if size > 1 and not request.accepts(sheet.lines[0]):
        _second_header(sheet, request)
    if len(sheet.lines) > 1:
        _leave_out(sheet, request, _notes_at_foot(sheet, request), "a note below the table")
        reasons = np.full(len(sheet.lines), False)
        for index, reason, certain in totals.find(sheet, request):
            if not certain:
                raise _doubt(sheet, index, reason)
            reasons[index] = True
            request.notes.append(f"{sheet.unit} {sheet.lines[index]} is left out: {reason}.")
        sheet.remove(reasons)
    return size - len(sheet.lines)


def _leave_out(sheet: Sheet, request: Request, unwanted: NDArray[np.bool_], reason: str) -> None:
    request.notes.extend(f"{sheet.unit} {line} is left out: {reason}." for line in sheet.lines[unwanted])
    sheet.remove(unwanted)


def _doubt(sheet: Sheet, index: int, reason: str) -> InputError:
    line, shown = sheet.lines[index], shortened(", ".join(filled(sheet.row(index))))
    return InputError(
        f"{sheet.unit} {line} ({shown!r}) may be {reason}. "
        f"List {line} in skip to leave it out, or in accept if it is data."
    )


def _equal_to(sheet: Sheet, row: list[str]) -> NDArray[np.bool_]:
    """Which rows have these cells. Each column is read only for the rows that have matched so far."""
    initials, equal = sheet.initials(0), np.zeros(len(sheet.lines), bool)
    matching = np.flatnonzero(
        (initials <= ord(" ")) | (initials > ord("~")) | (initials == (row[0].encode() + b" ")[0])
    )
    for at, cell in enumerate(row):
        if len(matching):
            cells = sheet.cells(at).take(arrow.from_numpy(matching))
            matching = matching[arrow.flags(pc.equal(pc.utf8_trim(cells, spelling.PADDING), arrow.texts([cell])[0]))]
    equal[matching] = True
    return equal


def _second_header(sheet: Sheet, request: Request) -> None:
    """Units are certain by their brackets. Other words above numbers, or above labels that all repeat, are doubtful."""
    if any(spelling.form(cells[0]) for cells in sheet.sample):
        return
    first = {at: cell for at, cell in enumerate(sheet.row(0)) if not spelling.is_missing(cell) and sheet.names[at]}
    first = {at: cell for at, cell in first.items() if cell not in (request.options.get("missing") or ())}
    if any(cell in sheet.sample[at][1:] for at, cell in first.items()):
        return
    below = [Counter(filled(sheet.sample[at][1:])) for at in first]
    numeric = sum(2 * sum(map(bool, map(spelling.form, cells))) > len(cells) for cells in below)
    repeated = sum(min(cells.values(), default=0) > 2 for cells in below)
    if first and all(map(_UNIT.fullmatch, first.values())) and numeric:
        _leave_out(sheet, request, np.arange(len(sheet.lines)) == 0, "units")
    elif len(first) > 1 and (numeric > 1 or numeric + repeated > 1):
        raise _doubt(sheet, 0, "a second row of the header")


def _notes_at_foot(sheet: Sheet, request: Request) -> NDArray[np.bool_]:
    """Last rows with nothing but a phrase that occurs nowhere else."""
    notes = np.zeros(len(sheet.lines), bool)
    for index in range(len(notes) - 1, 0, -1) if len(filled(sheet.names)) > 1 else ():
        row = sheet.row(index)
        phrase, *more = filled(row)
        if more or not _NOTE.fullmatch(phrase) or spelling.form(phrase) or request.accepts(sheet.lines[index]):
            break
        if pc.sum(pc.match_substring(sheet.cells(row.index(phrase)), phrase)).as_py() > 1:
            break
        notes[index] = True
    return notes

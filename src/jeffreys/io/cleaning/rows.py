"""Tell the rows of data from the other rows that people leave in a table."""

import re
from collections import Counter
from collections.abc import Sequence
from copy import copy
from functools import partial
from itertools import dropwhile, islice

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from jeffreys import checks
from jeffreys.errors import InputError
from jeffreys.io import arrow
from jeffreys.io.cleaning import oddness, spelling, totals
from jeffreys.io.sheet import Request, Sheet, filled, shortened

_UNIT = re.compile(r"\(.*\)|\[.*\]")
_MARKED_NOTE = re.compile(r"^[#*`(]|[^\W\d]:")
_PHRASE = re.compile(r"[^\W\d] ")


def keep_data(sheet: Sheet, request: Request) -> int:
    """Remove the rows that hold no data. Returns how many of them count as dropped: units, notes and summaries."""

    def leave_out(rows: Sequence[int] | NDArray[np.intp], reason: str) -> None:
        request.note_left_out(sheet.unit, sheet.lines[rows], reason)
        sheet.remove(rows)

    if request.skip:
        leave_out(np.flatnonzero(np.isin(sheet.lines, request.skip)), "listed in skip")
    if sheet.typed:
        return 0
    empty, repeats, rules = _fillers(sheet)
    if several := len(filled(sheet.names)) > 1:  # in a lone column, its name and dashes may be values
        request.note_left_out(sheet.unit, sheet.lines[repeats], "a repeat of the header")
        request.note_left_out(sheet.unit, sheet.lines[rules], "a row of dashes")
    sheet.remove(np.concatenate([empty, repeats, rules]) if several else empty)
    if len(sheet.lines) > 1 and all(cell.startswith('{"ImportId"') for cell in filled(sheet.row(1))):
        leave_out([0, 1], "the questions and ids of a Qualtrics export")
    size = len(sheet.lines)
    if size > 1 and sheet.lines[0] not in request.accept and _starts_with_units(sheet, request):
        leave_out([0], "units")
    notes, table = range(_foot(sheet, request) if several else len(sheet.lines), len(sheet.lines)), copy(sheet)
    table.remove(notes)
    suspects = totals.find(table, request)
    leave_out(notes if suspects else list(dropwhile(partial(_is_name, sheet, table), notes)), "a note below the table")
    if doubtful := [suspect for suspect in suspects if not suspect.certain]:
        raise _doubt(sheet, doubtful[0].row, doubtful[0].reason, [other.row for other in doubtful[1:]])
    for index, reason, _ in suspects:
        request.note_left_out(sheet.unit, [sheet.lines[index]], f"{_shown(sheet, index)} is {reason}")
    sheet.remove([suspect.row for suspect in suspects])
    return size - len(sheet.lines)


def _shown(sheet: Sheet, index: int) -> str:
    return repr(shortened(", ".join(filled(sheet.row(index)))))


def _doubt(sheet: Sheet, index: int, reason: str, others: Sequence[int] = ()) -> InputError:
    line = sheet.lines[index]
    also = f" These are also in doubt: {checks.listing(sheet.lines[others].tolist())}." if others else ""
    return InputError(
        f"{sheet.unit} {line} ({_shown(sheet, index)}) may be {reason}. "
        f"List {line} in skip to leave it out, or in accept if it is data.{also}"
    )


def _fillers(sheet: Sheet) -> list[NDArray[np.intp]]:
    """The empty rows, the repeats of the header and the rows of dashes. Only rows that match so far are read on."""
    first, named = sheet.initials(0), (sheet.names[0] + " ").encode()[0]
    rows = np.flatnonzero((first <= ord(" ")) | (first > ord("~")) | (first == ord("-")) | (first == named))
    kinds = np.ones((3, len(rows)), bool)
    for at, name in enumerate(sheet.names):
        if len(rows):
            cells = pc.utf8_trim(sheet.some(at, rows), spelling.PADDING)
            empty, dashes = arrow.blank(cells), arrow.flags(pc.starts_with(cells, "---"))
            kinds &= [empty, arrow.flags(pc.equal(cells, arrow.texts([name])[0])), empty | dashes]
            rows, kinds = rows[kinds.any(axis=0)], kinds[:, kinds.any(axis=0)]
    return [rows[kinds[0]], rows[kinds[1]], rows[kinds[2] & ~kinds[0]]]


def _starts_with_units(sheet: Sheet, request: Request) -> bool:
    """Units are certain by their brackets. Other words above numbers, or above labels that all repeat, are doubtful."""
    if any(spelling.form(cells[0]) for cells in sheet.sample):
        return False
    first = {at: cell for at, cell in enumerate(sheet.row(0)) if not spelling.is_missing(cell) and sheet.names[at]}
    first = {at: cell for at, cell in first.items() if cell not in (request.missing or ())}
    if any(cell in sheet.sample[at][1:] for at, cell in first.items()):
        return False
    below = [Counter(filled(sheet.sample[at][1:])) for at in first]
    numeric = sum(2 * sum(map(bool, map(spelling.form, cells))) > len(cells) for cells in below)
    repeated = sum(min(cells.values(), default=0) > 2 for cells in below)
    if numeric and all(map(_UNIT.fullmatch, first.values())):
        return True
    if len(first) > 1 and numeric + repeated > 1:
        raise _doubt(sheet, 0, "a second row of the header")
    return False


def _foot(sheet: Sheet, request: Request) -> int:
    """Where the last rows start that hold nothing but a phrase which occurs nowhere else."""
    for index in range(len(sheet.lines) - 1, 0, -1):
        (at, phrase), *more = islice(((at, cell) for at, cell in enumerate(sheet.row(index)) if cell), 2)
        is_prose = _MARKED_NOTE.search(phrase) or _PHRASE.search(phrase)
        is_data = more or not is_prose or spelling.form(phrase) or sheet.lines[index] in request.accept
        if is_data or pc.sum(pc.match_substring(sheet.cells(at), phrase)).as_py() > 1:
            return index + 1
    return 1


def _is_name(sheet: Sheet, table: Sheet, index: int) -> bool:
    """Whether a lone phrase below the `table` is one more in a list of names such as New Zealand, and no note."""
    at, phrase = next((at, cell) for at, cell in enumerate(sheet.row(index)) if cell)
    listed = filled(table.sample[at])
    return not _MARKED_NOTE.search(phrase) and not oddness.repeat(listed) and any(map(_PHRASE.search, listed))

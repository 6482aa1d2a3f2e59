"""Find the rows that stand out in the first columns, as a summary does: by a gap, a rare label or a word."""

from collections.abc import Sequence
from itertools import takewhile

import numpy as np
from numpy.typing import NDArray

from jeffreys.io import arrow
from jeffreys.io.cleaning import footer, spelling
from jeffreys.io.sheet import Sheet

Codes = NDArray[np.int32]

MOST = 20_000
"""More odd rows than this are a habit of the data."""
_FIRST = 30  # enough cells to show what a column holds


def signs(sheet: Sheet, leading: list[int], numeric: list[int]) -> tuple[NDArray[np.int8], dict[int, Codes]]:
    """How much sets each row apart, where a word among numbers counts double; and the labels that repeat, as codes."""
    size, labelled = len(sheet.lines), {}
    gap, rare, worded = np.zeros((3, size), bool)
    for at in (at for at in leading if at == leading[0] or at not in numeric):
        empty = arrow.blank(sheet.cells(at))
        gap |= empty if 3 * np.count_nonzero(empty) <= size else False
        if at in numeric or (at == leading[0] and _is_numbered(sheet.sample[at])):
            ends = arrow.finals(sheet.cells(at))
            ends = np.maximum(sheet.initials(at), ends) if at in numeric else ends  # Total, and 2024 Total
            found = np.flatnonzero((ends >= ord("A")) & ~empty)[-MOST:]
            worded[found] = list(map(spelling.is_word, sheet.some(at, found).to_pylist()))
        elif repeat(sheet.sample[at]):
            _, labelled[at], counts = sheet.encoded(at)
            # A subtotal's label occurs at most once for each other label, and less often than a usual label does.
            seldom = (counts < len(counts)) & (2 * counts <= counts @ counts / max(size, 1) + 1)
            rare |= seldom[labelled[at]] & ~empty if seldom.any() else False
    return gap.astype(np.int8) + rare + worded + worded, labelled


def holds_numbers(cells: Sequence[str]) -> bool:
    """Whether most of a column's first cells are numbers."""
    if cells and all(map(spelling.PLAIN.fullmatch, cells[:_FIRST])):
        return True
    present = [cell for cell in cells[:_FIRST] if not spelling.is_missing(cell)]
    return 2 * sum(map(bool, map(spelling.form, present))) > len(present)


def repeat(labels: Sequence[str]) -> bool:
    """Whether labels stand for groups of rows, and not each for its own."""
    return 4 * len(set(labels)) <= 3 * len(labels)


def _is_numbered(cells: Sequence[str]) -> bool:
    """Whether the first rows have ids or dates of their own, such as P01, which end in a digit as no word does."""
    numbered = list(takewhile(lambda cell: cell[-1:].isdigit(), cells))
    return len(numbered) >= max(len(cells) - footer.MOST_ROWS, len(cells) / 2) and not repeat(numbered)

"""Find the rows that summarise others. Their numbers show it, since a word such as "Average" is also a rating.

A row that stands out is compared with the sums and means of the rows above. It is a summary if the chance that a row
of data would stand out in that way, and match as closely, is tiny. Between tiny and small it is doubtful.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jeffreys.checks import LARGEST
from jeffreys.io import arrow
from jeffreys.io.cleaning import numbers, spelling
from jeffreys.io.sheet import Request, Sheet, filled, shortened
from jeffreys.numerics.blocks import Floats

_CERTAIN, _DOUBTFUL = 1e-4, 2e-3
_UNUSUAL = 0.1
"""The chance allowed for each thing that sets a row apart: a gap, a rare label, a number beyond all the others."""

_LEADING, _WITNESSES = 3, 8
"""A summary is named in one of the first columns, and a few columns of numbers are enough to prove it."""

_FOOT, _MOST_ODD = 30, 20_000
"""Summaries of groups are sought among the last rows. More odd rows than this are a habit of the data."""


def find(sheet: Sheet, request: Request) -> Iterator[tuple[int, str, bool]]:
    """Each summary's position, its description, and whether it is certain."""
    size, named = len(sheet.lines), [at for at, name in enumerate(sheet.names) if name]
    numeric = [at for at in named[:_LEADING] if _holds_numbers(sheet.sample[at])]
    signs, labelled = _oddness(sheet, named, numeric)
    odd = [row for row in np.flatnonzero(signs)[-_MOST_ODD:].tolist() if row > 1]
    # In a table with a row for each label, no label stands out, and only the last row can be a margin.
    if size > 2 and size - 1 not in odd and any(at not in (*numeric, *labelled) for at in named[:_LEADING]):
        odd.append(size - 1)
    odd = [row for row in odd if not request.accepts(sheet.lines[row])]
    numeric += [at for at in named[_LEADING:] if odd and _holds_numbers(sheet.sample[at])]
    if not odd or not numeric:
        return
    witnesses = sorted(numeric, key=lambda at: not spelling.form(sheet.columns[at][odd[-1]].as_py()))[:_WITNESSES]
    values = np.array([numbers.read(sheet, at, request.options, strict=False) for at in witnesses]).T
    known = abs(values) < LARGEST
    values[~known] = np.nan
    tallies = np.stack([np.where(known, values, 0), known], axis=1)
    running = tallies.cumsum(axis=0)
    spread = np.array([np.std(c[np.isfinite(c)]) if np.isfinite(c).any() else 0 for c in np.delete(values, odd, 0).T])
    summaries, removed, block_start = list[int](), np.zeros_like(tallies[0]), np.zeros_like(tallies[0])
    for row in odd:
        ranges = [running[row - 1] - removed, running[row - 1] - block_start]
        at_foot = size - row <= _FOOT and signs[row:-1].all()
        for kinds in labelled.values() if at_foot else ():
            ranges.append(tallies[np.setdiff1d(np.flatnonzero(kinds[:row] == kinds[row]), summaries)].sum(axis=0))
        match, word = min(_coincidence(values[row], tally, spread) for tally in ranges)
        # Each further row that is tried gives coincidence another chance, until a summary shows that there are some.
        match *= _UNUSUAL ** int(signs[row]) * (
            1 if at_foot or summaries else len(odd) if word == "mean" else np.sqrt(len(odd))
        )
        name = shortened(", ".join(filled(sheet.row(row))))
        if match <= _CERTAIN:
            yield row, f"{name!r} is the {word} of rows above it", True
        elif at_foot and row - 1 in summaries and signs[row]:
            yield row, f"{name!r} stands under a summary", True
        elif (match <= _DOUBTFUL and (at_foot or signs[row] > 1)) or (at_foot and signs[row] > 2):
            yield row, "a summary of the rows above", False
        else:
            continue
        summaries.append(row)
        removed, block_start = removed + tallies[row], running[row]


def _holds_numbers(cells: list[str]) -> bool:
    present = [cell for cell in cells[:_FOOT] if not spelling.is_missing(cell)]
    return 2 * sum(map(bool, map(spelling.form, present))) > len(present)


def _oddness(sheet: Sheet, named: list[int], numeric: list[int]) -> tuple[NDArray[np.int8], dict[int, NDArray[Any]]]:
    """How much sets each row apart, where a word among numbers counts double; and the labels that repeat, as codes."""
    size = len(sheet.lines)
    gap, rare, worded = np.zeros((3, size), bool)
    labelled = {}
    for at in named[:_LEADING]:
        empty = sheet.initials(at) == 0
        gap |= empty & (3 * np.count_nonzero(empty) <= size) & (at == named[0] or at not in numeric)
        if at in numeric:
            if at == named[0]:
                found = np.flatnonzero(sheet.initials(at) >= ord("A"))
                worded[found] = list(map(spelling.is_word, sheet.cells(at).take(arrow.from_numpy(found)).to_pylist()))
        elif 4 * len(set(sheet.sample[at])) <= 3 * len(sheet.sample[at]):
            labelled[at] = kinds = sheet.encoded(at)[1]
            counts = np.bincount(kinds)
            # A subtotal's label occurs at most once for each other label, and less often than a usual label does.
            seldom = (counts < len(counts)) & (2 * counts <= counts @ counts / size + 1)
            rare |= seldom[kinds] & ~empty if seldom.any() else False
    return gap.astype(np.int8) + rare + worded + worded, labelled


@np.errstate(all="ignore")
def _coincidence(values: Floats, tally: Floats, spread: Floats) -> tuple[float, str]:
    """The chance that numbers of data agree so well with the sums or means in `tally`; infinite if most do not."""
    sums, counts = tally
    places = [len(f"{value:.12g}".partition(".")[2]) if "e" not in f"{value:.12g}" else 12 for value in values]
    step, means = np.fmax(10.0 ** -np.array(places), 1e-9 * abs(values)), sums / counts
    # A whole number is close to any mean of a few whole numbers, so rounding counts only where it is fine.
    slack = np.where(3 * step < spread, step / 2, 0) + 1e-9 * abs(values)
    is_sum, is_mean = ((abs(values - target) <= slack) & (counts > 1) for target in (sums, means))
    if 2 * np.count_nonzero(is_sum | is_mean) < max(1, int(np.isfinite(values).sum())):
        return np.inf, ""
    distance = abs(values - means)
    chances = np.fmin(1, step / np.fmax(np.sqrt(2 * np.pi) * spread, distance))
    chances *= np.where(is_sum & (distance > np.fmax(2 * spread, step)), _UNUSUAL, 1)
    return float(chances[is_sum | is_mean].prod()), "sum" if (is_sum & ~is_mean).any() else "mean"

"""Find the rows that summarise others. Their numbers show it, since a word such as "Average" is also a rating.

A row that stands out is compared with the sums and means of the rows above. It is a summary if the chance that a row
of data would stand out in that way, and match as closely, is tiny. Between tiny and small it is doubtful.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from jeffreys.checks import LARGEST
from jeffreys.io import arrow
from jeffreys.io.cleaning import numbers, spelling
from jeffreys.io.sheet import LEADING, Request, Sheet
from jeffreys.numerics.blocks import Floats, Mask

_CERTAIN, _DOUBTFUL = 1e-4, 2e-3
"""How often a row of data may be left out, and how often it may be refused."""

_UNUSUAL = 0.1
"""The chance allowed for each thing that sets a row apart: a gap, a rare label, a number beyond all the others."""

_WITNESSES = 8
"""This many columns of numbers are enough to prove a summary."""

_FOOT, _MOST_ODD = 30, 20_000
"""Summaries of groups are sought among the last rows. More odd rows than this are a habit of the data."""

_AHEAD = 200
"""Each summary changes the sums that the next rows are compared with, so only this many are compared at once."""


def find(sheet: Sheet, request: Request) -> Iterator[tuple[int, str, bool]]:
    """Each summary's position, its description, and whether it is certain."""
    size, named = len(sheet.lines), [at for at, name in enumerate(sheet.names) if name]
    numeric = [at for at in named[:LEADING] if _holds_numbers(sheet.sample[at])]
    signs, labelled = _oddness(sheet, named[:LEADING], numeric)
    odd = [row for row in np.flatnonzero(signs > 0)[-_MOST_ODD:].tolist() if row > 1]
    # In a table with a row for each label, no label stands out, and only the last row can be a margin.
    if size > 2 and size - 1 not in odd and any(at not in (*numeric, *labelled) for at in named[:LEADING]):
        odd.append(size - 1)
    if not (odd := [row for row in odd if sheet.lines[row] not in request.accept]):
        return
    numeric += [at for at in named[LEADING:] if _holds_numbers(sheet.sample[at])]
    last = list(sheet.row(odd[-1]))
    witnesses = sorted(numeric, key=lambda at: not spelling.form(last[at]))[:_WITNESSES]
    if not (witnesses := [at for at in witnesses if not arrow.blank(sheet.some(at, odd)).all()]):
        return
    values = np.array([numbers.read(sheet, at, request, strict=False) for at in witnesses])
    known = abs(values) < LARGEST
    values[~known] = 0
    ordinary = known.copy()
    ordinary[:, odd] = False
    spread = np.array([np.std(column[own]) if own.any() else 0 for column, own in zip(values, ordinary, strict=True)])
    # A tally is the sum and the count of each witness. `above` has those of the rows above each odd row.
    above = np.array([np.add.reduceat(a, [0, *odd], 1, float).cumsum(axis=1)[:, :-1] for a in (values, known)])
    summaries, (removed, block_start) = list[int](), np.zeros((2, 2, len(witnesses)))
    above, written = above.transpose(2, 0, 1), np.where(known[:, odd], values[:, odd], np.nan).T
    steps, worth_a_look = _last_places(written), dict[int, bool]()
    for index, (row, running) in enumerate(zip(odd, above, strict=True)):
        tallies, at_foot = [running - removed, running - block_start], size - row <= _FOOT and signs[row:-1].all()
        if index not in worth_a_look:  # most odd rows only lack a value, and are ruled out many at a time
            ahead = slice(index, index + _AHEAD)
            both = above[ahead, None] - np.array([removed, block_start])
            agreeing = _agreement(written[ahead, None], steps[ahead, None], both, spread)[0]
            worth_a_look = dict(enumerate(np.ravel(agreeing.any(axis=1)), index))
        if not (at_foot or worth_a_look[index]):
            continue
        for kinds in labelled.values() if at_foot else ():
            group = kinds == kinds[row]
            group[row:] = group[summaries] = False
            tallies.append(np.array([values[:, group].sum(axis=1), known[:, group].sum(axis=1)]))
        match, word = _coincidence(written[index], steps[index], np.array(tallies), spread)
        # Each further row that is tried gives coincidence another chance, until a summary shows that there are some.
        tries = 1 if at_foot or summaries else len(odd) if word == "mean" else np.sqrt(len(odd))
        match *= _UNUSUAL ** int(signs[row]) * tries
        if match <= _CERTAIN:
            yield row, f"is the {word} of rows above it", True
        elif at_foot and row - 1 in summaries and signs[row]:
            yield row, "stands under a summary", True
        elif (match <= _DOUBTFUL and (at_foot or signs[row] > 1)) or (at_foot and signs[row] > 2):
            yield row, "a summary of the rows above", False
        else:
            continue
        summaries.append(row)
        own = np.array([values[:, row], known[:, row]])
        removed, block_start, worth_a_look = removed + own, running + own, {}


def _holds_numbers(cells: Sequence[str]) -> bool:
    present = [cell for cell in cells[:_FOOT] if not spelling.is_missing(cell)]
    return 2 * sum(map(bool, map(spelling.form, present))) > len(present)


def _oddness(
    sheet: Sheet, leading: list[int], numeric: list[int]
) -> tuple[NDArray[np.int8], dict[int, NDArray[np.int32]]]:
    """How much sets each row apart, where a word among numbers counts double; and the labels that repeat, as codes."""
    size, labelled = len(sheet.lines), {}
    gap, rare, worded = np.zeros((3, size), bool)
    for at in (at for at in leading if at == leading[0] or at not in numeric):
        empty = arrow.blank(sheet.cells(at))
        gap |= empty if 3 * np.count_nonzero(empty) <= size else False
        if at in numeric:
            found = np.flatnonzero(sheet.initials(at) >= ord("A"))
            worded[found] = list(map(spelling.is_word, sheet.some(at, found).to_pylist()))
        elif 4 * len(set(sheet.sample[at])) <= 3 * len(sheet.sample[at]):
            _, labelled[at], counts = sheet.encoded(at)
            # A subtotal's label occurs at most once for each other label, and less often than a usual label does.
            seldom = (counts < len(counts)) & (2 * counts <= counts @ counts / max(size, 1) + 1)
            rare |= seldom[labelled[at]] & ~empty if seldom.any() else False
    return gap.astype(np.int8) + rare + worded + worded, labelled


def _last_places(values: Floats) -> Floats:
    """The size of a step in each value's last digit."""
    steps = 10.0 ** -np.arange(13.0)
    multiples = values[..., None] / steps
    fits = abs(multiples - multiples.round()) <= 1e-12 * abs(multiples)
    last: Floats = np.where(fits, steps, steps[-1]).max(axis=-1)
    return np.fmax(last, 1e-9 * abs(values))


@np.errstate(all="ignore")
def _agreement(values: Floats, step: Floats, tallies: Floats, spread: Floats) -> tuple[Mask, Mask, Mask]:
    """For each tally, whether most of a row's numbers are its sums or means; then which are sums, and which means."""
    sums, counts = tallies[..., 0, :], tallies[..., 1, :]
    # A whole number is close to any mean of a few whole numbers, so rounding counts only where it is fine.
    slack = np.where(3 * step < spread, step / 2, 0) + 1e-9 * abs(values)
    is_sum, is_mean = ((abs(values - target) <= slack) & (counts > 1) for target in (sums, sums / counts))
    return 2 * (is_sum | is_mean).sum(axis=-1) >= np.maximum(1, np.isfinite(values).sum(axis=-1)), is_sum, is_mean


@np.errstate(all="ignore")
def _coincidence(values: Floats, step: Floats, tallies: Floats, spread: Floats) -> tuple[float, str]:
    """The least chance that data agree so well with the sums or means of a tally; infinite if most numbers do not."""
    agreeing, is_sum, is_mean = _agreement(values, step, tallies, spread)
    if not agreeing.any():
        return np.inf, ""
    distance = abs(values - tallies[:, 0] / tallies[:, 1])
    chances = np.fmin(1, step / np.fmax(np.sqrt(2 * np.pi) * spread, distance))
    chances *= np.where(is_sum & (distance > np.fmax(2 * spread, step)), _UNUSUAL, 1)
    words = np.where((is_sum & ~is_mean).any(axis=1), "sum", "mean")
    return min(zip(chances.prod(axis=1, where=is_sum | is_mean)[agreeing], words[agreeing], strict=True))

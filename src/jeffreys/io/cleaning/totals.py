"""Find the rows that summarise others. Their numbers show it, since a word such as "Average" is also a rating.

A row that stands out is compared with the sums and means of the rows above. It is a summary if the chance that a row
of data would stand out in that way, and match as closely, is tiny. Between tiny and small it is doubtful.
"""

import math
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from itertools import islice, takewhile
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from jeffreys import names
from jeffreys.io import arrow
from jeffreys.io.cleaning import footer, numbers, oddness
from jeffreys.io.cleaning.oddness import Codes
from jeffreys.io.cleaning.tallies import UNUSUAL, Tallies
from jeffreys.io.sheet import LEADING, Request, Sheet
from jeffreys.numerics.blocks import Floats, Mask

_CERTAIN, _DOUBTFUL = 1e-4, 2e-3
"""How often a row of data may be left out, and how often it may be refused."""

_WITNESSES = 8
"""This many columns of numbers are enough to prove a summary."""

_FOOT = 30
"""Summaries of groups are sought among so many last rows."""
_MOST_UNMARKED = 10_000
"""In a longer table, which is seldom finished by hand, a row of statistics is examined only if it stands out."""


class Suspect(NamedTuple):
    """A row that is a summary if that is `certain`, and otherwise may be one."""

    row: int
    reason: str
    certain: bool


def find(sheet: Sheet, request: Request) -> list[Suspect]:
    """The summaries, from the top down."""
    size, named = len(sheet.lines), [at for at, name in enumerate(sheet.names) if name]
    numeric = [at for at in named[:LEADING] if oddness.holds_numbers(sheet.sample[at])]
    signs, labelled = oddness.signs(sheet, named[:LEADING], numeric)
    odd = [row for row in np.flatnonzero(signs > 0)[-oddness.MOST :].tolist() if row > 1]
    # In a table with a row for each label, no label stands out, and only the last row can be a margin.
    if size > 2 and size - 1 not in odd and any(at not in (*numeric, *labelled) for at in named[:LEADING]):
        odd.append(size - 1)
    odd = [row for row in odd if sheet.lines[row] not in request.accept]
    if not size or (not odd and size > _MOST_UNMARKED):
        return []
    if odd:  # the columns in which the last suspect has a number come first
        last = list(sheet.row(odd[-1]))
        ordered = sorted(named, key=lambda at: not last[at][-1:].isdigit())
    else:  # those that are read in any case come first, and usually rule out a footer
        wanted = set(map(names.folded, request.wanted))
        ordered = sorted(named, key=lambda at: at >= LEADING and names.folded(sheet.names[at]) not in wanted)
    witnesses = list(islice((at for at in ordered if oddness.holds_numbers(sheet.sample[at])), _WITNESSES))
    column, sums = cache(lambda at: numbers.read(sheet, at, request, strict=False)), []
    if filled := [at for at in witnesses if odd and not arrow.blank(sheet.some(at, odd)).all()]:
        sums = _sums(map(column, filled), odd, signs, list(labelled.values()))
    if sums and all(row.certain for row in sums) and not signs[sums[0].row - 1]:
        return sums
    statistics = [row for row in _footer(map(column, witnesses), signs) if sheet.lines[row.row] not in request.accept]
    # The finding that starts higher up explains more, and then the one that leaves no doubt.
    return min(sums, statistics, key=lambda found: (found[0].row, not found[0].certain) if found else (size, True))


def _footer(columns: Iterable[Floats], signs: NDArray[np.int8]) -> list[Suspect]:
    """The rows of descriptive statistics at the foot, in any order."""
    last = signs[1:][-footer.MOST_ROWS :]
    if len(signs) > _MOST_UNMARKED:
        last = last[np.logical_and.accumulate(last[::-1] > 0)[::-1]]
    found = footer.find(columns, last > 1, _DOUBTFUL) if len(last) else []
    if not found:
        return []
    chance, statistics = found[0]
    first = len(signs) - len(statistics)
    # A lone mean may be chance, or stand for a value that was missing.
    is_certain = len(found) == 1 and chance <= _CERTAIN and sum(map(bool, statistics)) > 1
    return [
        Suspect(row, f"the {name} of rows above it", is_certain)
        if name
        else Suspect(row, "a statistic under a summary", is_certain and signs[row] > 1)
        for row, name in enumerate(statistics, first)
    ]


def _sums(columns: Iterable[Floats], odd: list[int], signs: NDArray[np.int8], labels: list[Codes]) -> list[Suspect]:
    """The sums and means among the `odd` rows: proved singly, or else all together, or all those at the foot."""
    distinct = {column.tobytes(): column for column in columns}  # a copy of a column is no further witness
    values = np.array(list(distinct.values()))
    found, marked = _compared(Tallies(values, odd), signs, labels), [row for row in odd if signs[row]]
    for rows in (marked, [row for row in marked if _is_at_foot(row, signs)]):
        if len(rows) > max(1, sum(each.certain for each in found)) and {each.row for each in found} <= set(rows):
            found = _all_agreeing(Tallies(values, rows), signs, labels) or found
    return found


def _compared(tallies: Tallies, signs: NDArray[np.int8], labels: list[Codes]) -> list[Suspect]:
    """Compare each odd row with all the data above it, with its block, and at the foot with its groups."""
    odd, found, table_end = tallies.odd, list[Suspect](), 0
    # The subtotals of one table look alike: they stand out as much, and their labels are equally rare.
    rarity = np.min([np.bincount(kinds)[kinds[odd]] for kinds in labels] or [np.ones(len(odd), int)], axis=0)
    found_by_look = defaultdict[tuple[int, int], list[int]](list)
    for index, row in enumerate(odd):
        at_foot = _is_at_foot(row, signs)
        if not (at_foot or tallies.may_match(index)):
            continue
        alike = found_by_look[signs[row], rarity[index]]
        match = tallies.match(index, _groups(row, signs, labels, tallies.summaries), fewest=1 if alike else 2)
        # Each further row that is tried gives coincidence another chance, until summaries show that there are some.
        tries = 1 if at_foot else len(odd) if match.word == "mean" else np.sqrt(len(odd))
        tries = min(tries, UNUSUAL * (1 + index - len(found)) / len(alike)) if alike else tries
        chance = match.chance * UNUSUAL ** int(signs[row]) * tries
        if chance <= (_CERTAIN if at_foot else _DOUBTFUL):
            alike.append(len(found))
            found.append(Suspect(row, f"the {match.word} of rows above it", False))
            # A certain subtotal leaves the doubtful ones above it out of its sums, and so confirms them.
            for at in takewhile(lambda at: not found[at].certain, reversed(alike)) if chance <= _CERTAIN else ():
                found[at] = found[at]._replace(certain=True)
        elif at_foot and row == table_end and (alike or signs[row] > 1):
            # It might be a group of one row, but then a subtotal would follow it.
            found.append(Suspect(row, "a statistic under a summary", signs[row] > 1 or row == len(signs) - 1))
        elif at_foot and alike and found[-1].row == row - 1 and signs[row - 2]:  # it continues a list of summaries
            found.append(Suspect(row, "a summary of the rows above", False))
        elif at_foot and (chance <= _DOUBTFUL or match.exact or signs[row] > 2):
            return [*found, Suspect(row, "a summary of the rows above", False)]
        else:
            continue
        if match.of_table or row == table_end:  # further statistics may follow, where a subtotal has the next group
            table_end = row + 1
        tallies.remove(index)
    if len(found) == 1 and found[0].row < len(signs) - 1:  # subtotals come in series, so this one may be chance
        return [found[0]._replace(certain=False)]
    return found


def _all_agreeing(tallies: Tallies, signs: NDArray[np.int8], labels: list[Codes]) -> list[Suspect]:
    """The mean of one column proves little, but it is no coincidence if every odd row matches the rows above it."""
    matches = []
    for index, row in enumerate(tallies.odd):
        matches.append(tallies.match(index, _groups(row, signs, labels, tallies.summaries), fewest=2))
        if matches[-1].chance >= 1:
            return []
        tallies.remove(index)
    chances = [match.chance for match in matches]
    chance = UNUSUAL * math.prod(chances)
    certain = chance <= _CERTAIN and max(chances) <= UNUSUAL  # one row's strong proof must not carry another
    found = [
        Suspect(row, f"the {m.word} of rows above it", certain) for row, m in zip(tallies.odd, matches, strict=True)
    ]
    return found if chance <= _DOUBTFUL else []


def _is_at_foot(row: int, signs: NDArray[np.int8]) -> bool:
    return bool(len(signs) - row <= _FOOT and signs[row:-1].all())


def _groups(row: int, signs: NDArray[np.int8], labels: list[Codes], summaries: list[int]) -> list[Mask]:
    """The groups that a row at the foot may summarise: that of its label, or any if no data above have that label."""
    groups = []
    for kinds in labels if _is_at_foot(row, signs) else ():
        above = np.flatnonzero(np.bincount(np.delete(kinds[:row], summaries)))
        groups += [kinds == kind for kind in ([kinds[row]] if kinds[row] in above or len(above) > _FOOT else above)]
    return groups

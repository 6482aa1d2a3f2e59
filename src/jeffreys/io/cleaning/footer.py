"""Find the descriptive statistics that people add below a table: a row for the mean, one for the SD, and so on."""

from collections.abc import Iterable

import numpy as np

from jeffreys.checks import LARGEST
from jeffreys.io.cleaning.tallies import MISMATCH, UNUSUAL, last_places, slack
from jeffreys.numerics.blocks import Floats, Mask

MOST_ROWS = 10
_NAMES = "mean", "SD", "SD", "variance", "standard error", "sum", "count", "median", "minimum", "maximum"
_MEAN, _SD, _TELLING = 0, 1, 6
"""Positions among them. Data often equal a count, a median or an extreme, so only the first six are evidence."""
_FEWEST_ABOVE = 4


@np.errstate(all="ignore")
def find(columns: Iterable[Floats], is_worded: Mask, most: float) -> list[tuple[float, list[str]]]:
    """Each footer that data would match with a chance of at `most`: that chance, and what each row is, or "".

    Each of the last rows is tried as the footer's first. `is_worded` says which of them have a word among numbers.
    Columns are read only until one rules out every footer, which the first usually does.
    """
    count = len(is_worded)
    # The axes are the footer's first row, a row, and a statistic.
    agrees, is_filled = np.ones((count, count, len(_NAMES)), bool), np.zeros(count, bool)
    agrees[np.tril_indices(count, -1)] = False
    read, compared, footers = [], [], list[tuple[float, list[str]]]()
    for column in columns:
        column = np.where(abs(column) < LARGEST, column, np.nan)
        above = np.where(np.arange(len(column)) < len(column) - np.arange(count, 0, -1)[:, None], column, np.nan)
        statistics, written = _statistics(above)[:, None], column[-count:, None]
        close = abs(written - statistics) <= slack(written, last_places(written), statistics[..., [_SD]])
        agrees &= close & (statistics[..., [_TELLING]] >= _FEWEST_ABOVE) | np.isnan(written)
        is_filled |= ~np.isnan(written[:, 0])
        if not (agrees[..., [_MEAN, _SD]].any() or agrees[is_worded].any() or agrees[-1].any()):
            return []
        read.append(column)
        compared.append((above, statistics[:, 0], written[:, 0]))
    agrees &= is_filled[:, None]
    for first in np.flatnonzero(agrees.diagonal().any(axis=0)):
        chances = np.prod([_chances(above[first], own[first], written) for above, own, written in compared], axis=0)
        chance, found = UNUSUAL**2 if is_worded[first] else 1.0, list[str]()
        for row in range(first, count):
            unused = (at for at in np.flatnonzero(agrees[first, row]) if _NAMES[at] not in found)
            at = next(unused, None)
            found.append("" if at is None else _NAMES[at])
            chance *= MISMATCH if at is None else chances[row] if at < _TELLING else UNUSUAL ** is_worded[row]
        is_usual = "mean" in found or {"median", "SD"} <= set(found)
        if not (is_usual or is_worded[first]):
            # Any statistic may stand alone in the last row. That is rare, so it needs a much closer match.
            is_alone = first == count - 1 and not footers and not _repeats(np.array(read))
            chance = chances[-1] / UNUSUAL**2 if is_alone else np.inf
        if chance <= most and 2 * found.count("") <= len(found):
            footers.append((chance, found))
    return footers


def _repeats(values: Floats) -> bool:
    """Whether the last row has only the numbers of one row above it. The columns are on the first axis.

    Data often hold a record twice, so agreeing in many columns is then one coincidence and not many.
    """
    return bool(((values[:, :-1] == values[:, -1:]) | np.isnan(values[:, -1:])).all(axis=0).any())


def _statistics(above: Floats) -> Floats:
    """The statistics in `_NAMES`, for each row of values. The first SD divides by n − 1, and the second by n."""
    ordered, rows = np.sort(above), np.arange(len(above))
    n, total = np.count_nonzero(above == above, axis=1), np.nansum(above, axis=1)
    variance = np.nansum((above - (total / n)[:, None]) ** 2, axis=1) / (n - 1)
    spreads = np.sqrt([variance, variance * (n - 1) / n]), [variance, np.sqrt(variance / n)]
    median = (ordered[rows, (n - 1) // 2] + ordered[rows, n // 2]) / 2
    return np.vstack([total / n, *spreads, total, n, median, ordered[:, 0], ordered[rows, n - 1]]).T


def _chances(above: Floats, statistics: Floats, written: Floats) -> Floats:
    """For each number `written`, the chance that one more of the values `above` would lie so near it. 1 if missing."""
    values = above[above == above]
    distinct, step = np.unique(values), last_places(written)
    is_finer = step < last_places(distinct[:1000]).min(initial=np.inf)
    if 2 * len(distinct) <= len(values):  # the middle setting of a designed experiment is the mean of the others
        step = np.where(is_finer, step, np.fmax(step, np.diff(distinct).min(initial=np.inf)))
    distance = abs(written - statistics[_MEAN])
    chances = step / np.fmax(np.sqrt(2 * np.pi) * statistics[_SD], distance)
    chances *= np.where(is_finer | (distance > 3 * statistics[_SD]), UNUSUAL, 1)
    share = np.mean(values == written[:, None], axis=1) if len(values) else 1
    return np.where(np.isnan(written), 1, np.fmin(np.maximum(chances, share), 1))

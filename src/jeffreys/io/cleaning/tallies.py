"""How well a row's numbers agree with the sums and means of the rows above it, and how likely that is by chance."""

from typing import NamedTuple

import numpy as np

from jeffreys.checks import LARGEST
from jeffreys.numerics.blocks import Floats, Mask

UNUSUAL = 0.1
"""The chance allowed for each thing that sets a row apart: a gap, a rare label, a number beyond all the others."""

MISMATCH = 10
"""One in so many of a summary's numbers is neither a sum nor a mean, as a median or a weighted rate is."""

_NEIGHBOURS = 100
"""So many rows on each side show which values, and which steps from the row above, are usual there."""

_AHEAD = 200
"""Each summary changes the sums that the next rows are compared with, so only this many are compared at once."""


class Match(NamedTuple):
    """A row against the tally that it agrees with best."""

    chance: float = np.inf
    """That a row of data agrees so well. It is infinite where most of the numbers agree with no tally."""
    word: str = ""
    """Either "sum" or "mean"."""
    exact: bool = False
    """Whether the row has several numbers, and all are sums."""
    of_table: bool = False
    """Whether it agrees with all the data above it."""


class Tallies:
    """The sum and the count of each column, above each of the `odd` rows. Methods take a position among those rows."""

    def __init__(self, values: Floats, odd: list[int]) -> None:
        """`values` has the columns on its first axis."""
        known = abs(values) < LARGEST
        self.values, self.odd = np.where(known, values, np.nan), odd
        self.terms = np.array([np.where(known, values, 0), known])
        known[:, odd] = False
        self.spread = np.array([np.std(c[own]) if own.any() else 0 for c, own in zip(values, known, strict=True)])
        self.above = np.add.reduceat(self.terms, [0, *odd], axis=-1).cumsum(axis=-1)[..., :-1].transpose(2, 0, 1)
        self.written = self.values[:, odd].T
        self.steps = last_places(self.written)
        # What to subtract from `above`, for all the data and for the block since the last summary.
        self.offsets = np.zeros((2, *self.above.shape[1:]))
        self.summaries: list[int] = []
        self._screened: dict[int, bool] = {}

    def remove(self, index: int) -> None:
        """Take this row for a summary, which ends a block and adds to no later sum."""
        own = self.terms[..., self.odd[index]]
        self.offsets, self._screened = np.array([self.offsets[0], self.above[index]]) + own, {}
        self.summaries.append(self.odd[index])

    def may_match(self, index: int) -> bool:
        """Most odd rows only lack a value, and are ruled out here many at a time."""
        if index not in self._screened:
            ahead = slice(index, index + _AHEAD), None
            agreeing = self._agreement(self.written[ahead], self.steps[ahead], self.above[ahead] - self.offsets, 1)[0]
            self._screened = dict(enumerate(np.ravel(agreeing.any(axis=1)), index))
        return self._screened[index]

    @np.errstate(all="ignore")
    def match(self, index: int, groups: list[Mask], fewest: int) -> Match:
        """Compare with all the data, the block and the `groups` of rows, where they hold `fewest` rows or more."""
        row, written, step = self.odd[index], self.written[index], self.steps[index]
        for group in groups:
            group[row:] = group[self.summaries] = False
        tallies = np.array([*self.above[index] - self.offsets, *(self.terms[..., g].sum(axis=-1) for g in groups)])
        agreeing, is_sum, is_mean = self._agreement(written, step, tallies, fewest)
        if not agreeing.any():
            return Match()
        distance, filled = abs(written - tallies[:, 0] / tallies[:, 1]), np.isfinite(written)
        chances = np.fmin(1, step / np.fmax(np.sqrt(2 * np.pi) * self._spreads(row, groups), distance))
        chances *= np.where(is_sum & (distance > np.fmax(2 * self.spread, step)), UNUSUAL, 1)
        chances = np.where(is_sum | is_mean, np.fmax(chances, self._usual_share(row)), MISMATCH)
        words = np.where((is_sum & ~is_mean).any(axis=1) | (is_sum >= is_mean).all(axis=1), "sum", "mean")
        chances = chances.prod(axis=1, where=filled) * [1, 1, *[len(groups)] * len(groups)]  # each is another try
        chance, word = min(zip(chances[agreeing], words[agreeing], strict=True))
        exact = np.count_nonzero(written[filled]) > 1 and is_sum[:, filled].all(axis=1).any()
        return Match(chance, word, bool(exact), agreeing[0])

    @np.errstate(all="ignore")
    def _agreement(self, written: Floats, step: Floats, tallies: Floats, fewest: int) -> tuple[Mask, Mask, Mask]:
        """For each tally, whether most of a row's numbers are its sums or means; then which are each."""
        sums, counts = tallies[..., 0, :], tallies[..., 1, :]
        allowed = slack(written, step, self.spread)
        is_sum, is_mean = ((abs(written - target) <= allowed) & (counts >= fewest) for target in (sums, sums / counts))
        return 2 * (is_sum | is_mean).sum(axis=-1) >= np.maximum(1, np.isfinite(written).sum(axis=-1)), is_sum, is_mean

    def _spreads(self, row: int, groups: list[Mask]) -> Floats:
        """How much the last rows of each tally vary. Where they are alike, the next row is close to their mean."""
        near = np.arange(max(row - _NEIGHBOURS, 0), row)
        summaries = self.summaries[-_NEIGHBOURS:]
        members = [np.setdiff1d(near, summaries), near[near > max(summaries, default=-1)]]
        members += [np.flatnonzero(group)[-_NEIGHBOURS:] for group in groups]
        return np.array([np.fmin(_spread(self.values[:, rows]), self.spread) for rows in members])

    def _usual_share(self, row: int) -> Floats:
        """For each of a row's numbers, the share of the rows nearby that have it, or its step from the row above.

        In a column that counts the rows, 3 is the sum of 1 and 2. In one that seldom changes, each number is the mean
        of those above it. Neither says that the row is a summary. One such neighbour may be chance, and is not counted.
        """
        start = max(row - _NEIGHBOURS, 0)
        near = self.values[:, start : row + _NEIGHBOURS]
        both = np.array([near, np.diff(near, prepend=np.nan)])
        alike = np.isclose(both, both[..., row - start, None], rtol=1e-9, atol=0).sum(axis=-1).max(axis=0)
        share: Floats = np.fmax(alike - 2, 0) / np.fmax(np.isfinite(near).sum(axis=-1) - 2, 1)
        return share


def _spread(values: Floats) -> Floats:
    """The standard deviation of the known values in each column, or NaN where there are fewer than two."""
    count = np.isfinite(values).sum(axis=1)
    squares = np.nansum((values.T - np.nansum(values, axis=1) / count) ** 2, axis=0)
    return np.where(count > 1, np.sqrt(squares / (count - 1)), np.nan)


def slack(written: Floats, step: Floats, spread: Floats) -> Floats:
    """How far from a statistic a number may be that is written to this `step`, in a column with this `spread`.

    A whole number is close to any mean of a few whole numbers, so rounding counts only where it is fine.
    """
    allowed: Floats = np.where(3 * step < spread, step / 2, 0) + 1e-9 * abs(written)
    return allowed


def last_places(values: Floats) -> Floats:
    """The size of a step in each value's last digit."""
    steps = 10.0 ** -np.arange(13.0)
    multiples = values[..., None] / steps
    fits = abs(multiples - multiples.round()) <= 1e-12 * abs(multiples)
    last: Floats = np.where(fits, steps, steps[-1]).max(axis=-1)
    return np.fmax(last, 1e-9 * abs(values))

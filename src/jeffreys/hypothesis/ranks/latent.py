"""The latent normal model of an order: where its values are likely to lie, and a lattice that resolves them."""

from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np
from scipy import linalg, special

from jeffreys.errors import AccuracyError
from jeffreys.numerics.blocks import Floats

RANK_STEP = 0.4
"""The lattice's spacing in ranks. The chance of an order grows by a factor of about e over one rank."""
_NEVER = 1e-11
"""The chance that some value lies beyond the lattice."""
_WINDOW = 5.0
"""The square root of a Poisson count strays farther than this with a chance of about e⁻²⁵."""
_MOST_STEPS = 100
_SETTLED_GAIN = 0.05
"""The cuts are only a starting point, so Newton's method ends when a step promises less log density than this."""


@dataclass(frozen=True)
class Order:
    """Blocks of tied values, from the lowest up.

    `counts` has a column for each block. Its rows count the values of the first sample, or the positive differences;
    those of the second, or the negative ones; and the zero differences, which can only be the first block.
    """

    counts: Floats
    signed: bool

    @cached_property
    def totals(self) -> Floats:
        return cast(Floats, self.counts.sum(axis=1))

    @cached_property
    def ranks(self) -> Floats:
        """The rank at which each block ends."""
        return cast(Floats, self.counts.sum(axis=0).cumsum())

    @property
    def size(self) -> float:
        return float(self.ranks[-1])


class Latent:
    """The two normal densities at several effects, which lie along the first axis of every array.

    Positions are in a coordinate x. For two samples it is the latent value z. For the sizes of differences
    z = log(1 + eˣ), which moves their bound at zero out of reach. Where the model expects few values, in the tails
    and between separated groups, the lattice has `fineness` nodes to each unit of x.
    """

    def __init__(self, order: Order, effects: Floats, fineness: int) -> None:
        self.order, self.fineness, self.shift = order, fineness, effects[:, None] * (1 if order.signed else 0.5)
        self.means = np.array([self.shift, -self.shift])
        self.origin = 0.0 if order.signed else -np.inf
        self.sizes = np.full(2, order.size) if order.signed else order.totals[:2]
        self.high = abs(self.shift) - special.ndtri(_NEVER / order.size)
        self.low = np.log(_NEVER / order.size) + 0 * self.high if order.signed else -self.high
        self._table = self.low + (self.high - self.low) * np.linspace(0, 1, 200)
        self._table_index = self.index(self._table)

    def value(self, x: Floats) -> Floats:
        return np.logaddexp(0, x) if self.order.signed else x

    def densities(self, z: Floats) -> Floats:
        return cast(Floats, np.exp(-((z - self.means) ** 2) / 2) / np.sqrt(2 * np.pi))

    def cdf(self, z: Floats | float) -> tuple[Floats, Floats]:
        """Each density's cdf as 0 or 1 plus a remainder, so that differences keep their digits in both tails."""
        score = z - self.means
        return (score > 0).astype(float), np.where(score > 0, -1, 1) * special.ndtr(-abs(score))

    def count_below(self, z: Floats) -> Floats:
        """How many values the model expects below z."""
        below = special.ndtr(z - self.means) - special.ndtr(self.origin - self.means)
        return cast(Floats, self.sizes[0] * below[0] + self.sizes[1] * below[1])

    def index(self, x: Floats) -> Floats:
        """The place of x on the lattice, whose nodes are the whole numbers."""
        return self.count_below(self.value(x)) / RANK_STEP + self.fineness * x

    def nodes(self, index: Floats) -> tuple[Floats, Floats]:
        """The latent values at these places on the lattice, and each density's mass in one step there."""
        x: Floats = np.array([np.interp(*row) for row in zip(index, self._table_index, self._table, strict=True)])
        for _ in range(_MOST_STEPS):
            z = self.value(x)
            masses = self.densities(z) * (special.expit(x) if self.order.signed else 1)
            slope = (self.sizes[0] * masses[0] + self.sizes[1] * masses[1]) / RANK_STEP + self.fineness
            miss = self.index(x) - index
            if abs(miss).max() < 1e-11 + 1e-14 * self.order.size:
                return z, masses / slope
            x = x - miss / slope
        raise AccuracyError("The lattice of latent values could not be laid.")

    def windows(self) -> tuple[Floats, Floats]:
        """The first and last node at which each block's greatest value can lie, given the whole order.

        On the scale of arcsin √p, the share of a sample below a cut has the same spread wherever the cut is.
        """
        cuts = np.hstack([self._likeliest_cuts(), self.value(self.high)])
        if self.order.signed:
            angles = np.arcsin(np.sqrt(np.clip(self.count_below(self.value(self._table)) / self.order.size, 0, 1)))
            at = np.arcsin(np.sqrt(np.clip(self.count_below(cuts) / self.order.size, 0, 1)))
            reach, rows = _WINDOW / np.sqrt(self.order.size), zip(at, angles, self._table, strict=True)
            low, high = np.stack([np.interp([a - reach, a + reach], *table) for a, *table in rows], axis=1)
        else:
            at, reach = (
                np.arcsin(np.sqrt(special.ndtr(cuts - self.means))),
                _WINDOW / np.sqrt(self.sizes)[:, None, None],
            )
            ends = special.ndtri(np.sin(np.clip([at - reach, at + reach], 0, np.pi / 2)) ** 2) + self.means
            low, high = np.maximum(ends[0].max(axis=0), self.low), np.minimum(ends[1].min(axis=0), self.high)
        return np.floor(self.index(low)), np.ceil(self.index(high))

    def _likeliest_cuts(self) -> Floats:
        """The cuts between the blocks in an ordered probit fit at each effect, by Newton's method."""
        table = self.value(self._table)
        rows = zip(self.count_below(table), table, strict=True)
        cuts = np.array([np.interp(self.order.ranks[:-1], *row) for row in rows])
        for _ in range(_MOST_STEPS * bool(cuts.size)):
            gradient, bands = self._derivatives(cuts)
            step = linalg.solveh_banded(bands.reshape(2, -1), gradient.ravel(), lower=True).reshape(cuts.shape)
            if (gradient * step).sum(axis=1).max() < _SETTLED_GAIN:
                break
            # No block may lose more than half of its width, and no cut may move by more than one unit.
            squeeze = -2 * np.diff(step, prepend=0) / np.diff(cuts, prepend=self.origin)
            cuts = cuts + step / np.maximum(squeeze, abs(step)).max(axis=1, initial=1, keepdims=True)
        return cuts

    def _derivatives(self, cuts: Floats) -> tuple[Floats, Floats]:
        """Of the log likelihood in the cuts: its gradient, and the two bands of its negative Hessian."""
        edges = np.pad(cuts, ((0, 0), (1, 1)), constant_values=(self.origin, np.inf))
        whole, remainder = self.cdf(edges)
        density = self.densities(cuts)
        mass, density, bend = map(
            with_sum, (np.diff(whole) + np.diff(remainder), density, density * (self.means - cuts))
        )
        mass = np.maximum(mass, 1e-140)
        first = self.order.counts[:, None] / mass
        second, pull = first / mass, -np.diff(first)
        diagonal = (density**2 * (second[..., :-1] + second[..., 1:]) - bend * pull).sum(axis=0)
        beside = -(density[..., :-1] * density[..., 1:] * second[..., 1:-1]).sum(axis=0)
        # Between separated groups the likelihood is flat, and the 1 keeps such a cut where it is.
        return (density * pull).sum(axis=0), np.array([abs(diagonal) + 1, np.pad(beside, ((0, 0), (0, 1)))])


def with_sum(pair: Floats) -> Floats:
    """Adds the row for zero differences, which may come from either density."""
    return np.array([*pair, pair[0] + pair[1]])

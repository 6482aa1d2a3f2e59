"""Importance sampling on scrambled Sobol' points, for more dimensions than a grid can cover.

Independent scramblings each give an unbiased estimate, so their spread is the error.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy import special

from jeffreys.numerics.blocks import Floats
from jeffreys.numerics.special import LOG_SQRT_2PI

if TYPE_CHECKING:
    from scipy.stats import qmc

SCRAMBLINGS = 16
"""Enough to know a standard error to about a fifth of itself."""
_BLOCK = 128  # points of each scrambling
_CACHED_BLOCKS = 16  # most integrals need no more
_MOST_BLOCKS = 1024  # two million points in all
_FEWEST_TO_GIVE_UP = 16  # blocks; before that, one extreme point can make a reachable tolerance look hopeless
_BITS = 30  # of a Sobol' coordinate. Half of the last is added, so that none is 0


class Block(NamedTuple):
    """Some points of each scrambling in turn, one to a row."""

    uniform: Floats
    """One more coordinate, for a random choice at each point."""
    normal: Floats
    log_densities: Floats
    """In column k, the joint log density of the first k + 1 variables."""


class Estimate(NamedTuple):
    log_total: float
    error: float
    """The standard error of `log_total`."""


class Points:
    """Normal variables, stretched by `tail` to slightly heavy tails that keep the weights in check.

    Integrals of up to `dimensions` variables can share them.
    """

    def __init__(self, dimensions: int, tail: float, seed: Sequence[int]) -> None:
        self.dimensions, self.tail, self.seed = dimensions, tail, seed
        self._blocks: dict[int, Block] = {}

    @cached_property
    def _engines(self) -> list["qmc.Sobol"]:
        from scipy.stats import qmc

        generators = np.random.default_rng(self.seed).spawn(SCRAMBLINGS)
        return [qmc.Sobol(self.dimensions + 1, bits=_BITS, rng=generator) for generator in generators]

    def block(self, index: int) -> Block:
        if index in self._blocks:
            return self._blocks[index]
        for engine in self._engines:
            if engine.num_generated != index * _BLOCK:
                engine.reset().fast_forward(index * _BLOCK)
        uniform = np.vstack([engine.random(_BLOCK) for engine in self._engines]) + 2.0 ** -(_BITS + 1)
        normal = special.ndtri(uniform[:, 1:])
        log_density = -(normal**2) / 2 - LOG_SQRT_2PI - np.log1p(3 * self.tail * normal**2)
        found = Block(uniform[:, 0], normal * (1 + self.tail * normal**2), np.cumsum(log_density, axis=1))
        if index < _CACHED_BLOCKS:
            self._blocks[index] = found
        return found


def log_integral(points: Points, weigh: Callable[[Block], Floats | None], allowed: float) -> Estimate | None:
    """The log of the mean weight, from ever more points until its error is `allowed`.

    The result is None if the points cannot reach that, or if `weigh` gives up by returning None.
    """
    sums, extreme = np.zeros(SCRAMBLINGS), 0.0
    for blocks in range(1, _MOST_BLOCKS + 1):
        if (weights := weigh(points.block(blocks - 1))) is None:
            break
        sums += weights.reshape(SCRAMBLINGS, -1).sum(axis=1)
        extreme = max(extreme, abs(weights - weights.mean()).max())
        # The spread misses a far tail that no scrambling has reached, so allow for one more extreme point.
        error = np.hypot(sums.std(ddof=1) * np.sqrt(SCRAMBLINGS), extreme) / sums.sum()
        if blocks.bit_count() == 1 and 0 <= error <= allowed:  # Sobol' points are even at powers of two
            return Estimate(float(np.log(sums.mean() / (blocks * _BLOCK))), float(error))
        if blocks >= _FEWEST_TO_GIVE_UP and error * blocks / _MOST_BLOCKS > allowed:  # it falls as 1/points at best
            break
    return None

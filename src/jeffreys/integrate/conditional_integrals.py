"""Integrate a target over all coordinates but one, for many values of that one.

A slice is the set of points with one such value. Each is put in the frame of its own conditional mode, so that the
grid follows funnels and curves, and is summed by a trapezoid rule whose nodes spread out like sinh.
Several modes share a slice through weights that add up to 1. An axis with kinks gets Gauss panels between them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import cast

import numpy as np

from jeffreys.errors import AccuracyError
from jeffreys.integrate import work
from jeffreys.integrate.log_density import LogDensity
from jeffreys.integrate.modes import Modes
from jeffreys.numerics.blocks import Floats

_STRETCH = 2.5
"""The grid is even for about this many standard deviations, and spreads exponentially beyond."""
_CHUNK = 2**17
"""The points evaluated at once, which bounds the memory."""
_MOST_NODES = 1_500_000
"""The limit on one slice's grid."""
_POINT_WORK, _TERM_WORK = 50, 3
"""The least work of a point and of each term in it."""
_MOST_IN_SHELL = 0.05
"""With more of the mass than this in its outer shell, a grid is too short to judge its own error."""
_MANY_KINKS = 300
"""Between so many kinks the density is nearly straight, and a Gauss rule of two points serves."""
_MOST_WIDENINGS = 60  # the grid then reaches 1e13 standard deviations
_FINE, _SPARSE = (0.5, 6.1), (0.8, 4.9)  # a first grid's step and reach, in up to two free axes and in more
_WIDENING = 1.2  # added to the reach, which multiplies the distance covered by 1.6
_EMPTY = -1e300
"""The log mass of a slice that holds nothing. Unlike −inf, it can be subtracted from itself."""


@dataclass
class ConditionalIntegrals:
    """Slices of `target` inside `box`, whose rows are the least and greatest coordinates that hold any mass."""

    target: LogDensity
    box: Floats
    index: int
    last_work: float
    """The count of work at which it gives up."""

    def afford(self, points: int) -> None:
        """Give up if so many more points would pass the limit on work."""
        if work.done() + points * (_POINT_WORK + _TERM_WORK * self.target.cost) > self.last_work:
            raise _too_rough()

    def integrate(self, peaks: Sequence[Modes], log_allowed: Floats) -> Floats:
        """The log integral of each slice, with an absolute error below exp(`log_allowed`)."""
        if len(self.target.space) == 1:
            return peaks[0].heights
        parts = [self._part(peaks, own, log_allowed - np.log(len(peaks))) for own in range(len(peaks))]
        return cast(Floats, np.logaddexp.reduce(parts, axis=0))

    def _part(self, peaks: Sequence[Modes], own: int, log_allowed: Floats) -> Floats:
        """The share that belongs to the mode `own`. Each slice's grid is refined and widened until it is accurate."""
        size, free = len(log_allowed), len(self.target.space) - 1
        kinked = [axis for axis in self.target.kinks if axis != self.index]
        result, halvings, widenings = np.full(size, -np.inf), np.zeros(size, int), np.zeros(size, int)
        unsettled = np.isfinite(peaks[own].log_masses)
        while unsettled.any():
            first = unsettled.argmax()
            level = int(halvings[first]), int(widenings[first])
            rows = np.flatnonzero(unsettled & (halvings == level[0]) & (widenings == level[1]))
            grid = _grid(free - bool(kinked), free > 2, *level)
            found, rough, short = self._sums([peak.take(rows) for peak in peaks], own, grid, kinked[:1], level[0])
            allowed = np.exp(np.minimum(log_allowed[rows] - found, 5))  # a relative error, capped against overflow
            result[rows] = found
            wider, finer = short > np.minimum(allowed, _MOST_IN_SHELL), rough > allowed
            widenings[rows] += wider
            halvings[rows] += finer
            unsettled[rows] = (wider | finer) & (found > _EMPTY / 10)
        return result

    def _sums(
        self, peaks: Sequence[Modes], own: int, grid: tuple[Floats, Floats], kinked: list[int], level: int
    ) -> tuple[Floats, Floats, Floats]:
        """Log integrals, and their relative errors from the step and from the reach."""
        offsets, rules = grid
        peak, size = peaks[own], len(peaks[own].points)
        width = max(1, _CHUNK // (len(offsets) * (1 + sum(7 * (len(self.target.kinks[k]) + 40) for k in kinked))))
        found = np.empty((3, size))
        for start in range(0, size, width):
            part = slice(start, start + width)
            centres, frames, lines = peak.points[part, None], peak.frames[part], np.ones((2, 1, 1))
            if kinked:
                centres, frames, lines = self._across_kinks(peak.take(part), kinked[0], level)
            wanted = np.broadcast_to(lines.max(axis=0) > 0, centres.shape[:2])
            self.afford(wanted.sum() * len(offsets))
            points = centres[:, :, None] + (offsets @ frames.swapaxes(1, 2))[:, None]
            logs = self.target.log_inside(self.box, points, wanted[:, :, None])
            if len(peaks) > 1:
                shares = [_log_share(other.take(part), points, self.index) for other in peaks]
                logs += shares[own] - np.logaddexp.reduce(shares, axis=0)
            top = np.maximum(logs.max(axis=(1, 2)), _EMPTY)
            sums = np.exp(np.maximum(logs - top[:, None, None], -700)) @ rules
            fine, coarse = (lines[:, :, :, None] * sums).sum(axis=2)
            total = fine[:, 0]
            # Halving the step of a trapezoid rule about squares its error. Powers under 2 leave a margin.
            rough = abs(fine[:, 2:] / total[:, None] - 1).max(axis=1) ** 1.7 + abs(coarse[:, 0] / total - 1) ** 1.3
            found[:, part] = top + np.log(total), rough, fine[:, 1] / total
        return found[0] + peak.log_volumes, found[1], found[2]

    def _across_kinks(self, peak: Modes, axis: int, level: int) -> tuple[Floats, Floats, Floats]:
        """Centres along a kinked axis, the frames across it, and the weights of two Gauss rules of different orders."""
        along = peak.frames[:, axis]
        width = np.linalg.norm(along, axis=1, keepdims=True)
        drift = (peak.frames @ (along / width)[:, :, None])[:, :, 0] / width
        frames = peak.frames @ np.linalg.svd((along / width)[:, None])[2][:, 1:].swapaxes(1, 2)
        frames[:, axis] = 0
        centre, (low, high) = peak.points[:, [axis]], self.box[:, axis]
        kinks = self.target.kinks[axis]
        if axis in self.target.moving_kinks:
            kinks = self.target.moving_kinks[axis](peak.points, kinks)
        kinks = np.broadcast_to(kinks, (len(centre), kinks.shape[-1]))
        kinks = kinks[:, ((kinks > low) & (kinks < high)).any(axis=0)]
        reach = np.arcsinh(np.maximum(high - centre, centre - low) / width).max()
        spaced = centre + width * np.sinh(np.linspace(-reach, reach, int(min(reach, 60) * 3 * 1.4**level) + 2))
        edges = np.sort(np.clip(np.c_[spaced, kinks], low, high), axis=1)
        order = (2 if kinks.shape[1] > _MANY_KINKS else 4) + level // 2
        (first, first_weights), (second, second_weights) = map(np.polynomial.legendre.leggauss, (order + 1, order))
        half = np.diff(edges, axis=1)[:, :, None] / 2
        at = (edges[:, :-1, None] + half * (1 + np.r_[first, second])).reshape(len(centre), -1)
        weights = np.array([np.r_[first_weights, 0 * second], np.r_[0 * first, second_weights]])
        centres = peak.points[:, None] + (at - centre)[:, :, None] * drift[:, None]
        centres[:, :, axis] = at
        return centres, frames, (half * weights[:, None, None]).reshape(2, len(centre), -1) / width


def _log_share(peak: Modes, points: Floats, index: int) -> Floats:
    """A mode's share of each point, before normalising: a heavy-tailed density about the mode, times its mass."""
    distances = (peak.whitened(points.reshape(len(points), -1, points.shape[-1]), index) ** 2).sum(axis=2)
    log_student_t = peak.heights[:, None] - 4 * np.log1p(distances / 8)
    return cast(Floats, np.fmax(log_student_t, _EMPTY).reshape(points.shape[:-1]))


@lru_cache(maxsize=12)
def _grid(free: int, sparse: bool, halvings: int, widenings: int) -> tuple[Floats, Floats]:
    """Offsets in a ball, and columns of weights: the rule, its outer shell, and the rules of twice the step."""
    if not free:
        return np.zeros((1, 0)), np.array([[1.0, 0, 1]])
    step, reach = _SPARSE if sparse else _FINE
    step, reach = step / 2 ** (halvings / min(free, 2)), reach + _WIDENING * widenings
    count = int(reach / step)
    if (2 * count + 1) ** free > _MOST_NODES or widenings > _MOST_WIDENINGS:
        raise _too_rough()
    index = np.indices((2 * count + 1,) * free).reshape(free, -1).T - count
    radius = np.linalg.norm(index, axis=1) * step
    index, radius = index[radius <= reach], radius[radius <= reach]
    tau = index * (step / _STRETCH)
    weights = np.prod(step * np.cosh(tau), axis=1)
    parity = (index % 2) @ 2 ** np.arange(free)
    classes = (parity[:, None] == np.arange(2**free)) * 2.0**free
    shell = (radius > reach - max(step, 0.4)) * 1.0
    return _STRETCH * np.sinh(tau), weights[:, None] * np.c_[np.ones(len(index)), shell, classes]


def _too_rough() -> AccuracyError:
    return AccuracyError(
        "The integral over the parameters did not reach its tolerance: the posterior is too rough or too curved. "
        "Fix a parameter, bound it, or choose parameters that depend less on one another."
    )

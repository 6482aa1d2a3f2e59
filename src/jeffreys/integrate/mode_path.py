"""The path of conditional modes along one axis, and coordinates in which that path is straight."""

from dataclasses import dataclass
from typing import Self, cast

import numpy as np

from jeffreys.integrate.log_density import LogDensity
from jeffreys.integrate.modes import FEW_AXES, Modes, climb
from jeffreys.integrate.tails import Tail, flanks_of
from jeffreys.numerics.blocks import Floats

_EVEN = 4
"""The coordinate along a path is even for about this many widths, and a log beyond, where power tails lie."""
_KNOTS, _DEPTH = 100, 15
"""With few axes, a path is found afresh at so many places, down to this far below its peak."""


def _joined(lower: Tail, upper: Tail) -> tuple[Floats, Floats, Floats]:
    """The steps of both tails of an axis, in order: their signed z, their points and their frames."""
    points, frames = lower.points[:0:-1] + upper.points, lower.frames[:0:-1] + upper.frames
    return np.r_[-lower.z[:0:-1], upper.z], np.array(points), np.array(frames)


def conditional_modes(target: LogDensity, lower: Tail, upper: Tail, z: Floats) -> Modes:
    """The modes of the other coordinates at each `z` of an axis, climbed to from between the steps of its tails."""
    (known, points, frames), u = _joined(lower, upper), upper.centre + upper.width * np.sinh(z)
    along = (z, known), (u, points[:, upper.index])
    guesses = np.array([[np.interp(x, xp, row) for row in points.T] for x, xp in along]).swapaxes(1, 2)
    guesses[:, :, upper.index] = u
    starts = guesses[target.log(guesses).argmax(axis=0), np.arange(len(z))]
    return climb(target, starts, frames[abs(z[:, None] - known).argmin(axis=1)])


def _about_mass(target: LogDensity, peaks: Modes) -> tuple[Floats, Floats]:
    """The centres and frames of the peaks' masses. A peak beside a steep fall is far sharper than its mass is wide."""
    axes, masses = flanks_of(target, peaks)
    behind, ahead = masses.swapaxes(0, 1)[..., None] / np.sqrt(np.pi / 2)  # 1 for a normal peak
    return peaks.points + ((ahead - behind) * axes).sum(axis=1) * np.sqrt(2 / np.pi), ((ahead + behind) / 2 * axes).mT


@dataclass(frozen=True)
class ModePath:
    """The path of the other coordinates' mode along the axis of `tail`.

    A *straight* point gives its place along that axis first, and then its standardised steps from the path.
    In those coordinates funnels and thin curved posteriors are nearly normal. Arrays have the knots on their last axis.
    """

    tail: Tail
    others: list[int]
    """The other axes, in the order of the steps."""
    knots: Floats
    heights: Floats
    """About the log marginal density at each knot."""
    centres: Floats
    """The other coordinates on the path."""
    log_spreads: Floats
    cholesky: Floats
    """The Cholesky factors of the other coordinates' correlations."""

    @classmethod
    def along(cls, target: LogDensity, lower: Tail, upper: Tail, others: list[int]) -> Self:
        z, points, frames = _joined(lower, upper)
        known, heights = z, np.r_[lower.heights[:0:-1], upper.heights]
        if len(target.space) <= FEW_AXES:
            first, last = np.clip(np.flatnonzero(heights > heights.max() - _DEPTH)[[0, -1]] + [-1, 1], 0, len(z) - 1)
            found = conditional_modes(target, lower, upper, z := np.linspace(z[first], z[last], _KNOTS))
            z, (points, frames) = z[found.settled], _about_mass(target, found.take(found.settled))
        frames = frames[:, others]
        spreads = np.linalg.norm(frames, axis=2)
        cholesky = np.linalg.qr((frames / spreads[:, :, None]).swapaxes(1, 2)).R
        cholesky *= np.sign(np.einsum("nii->ni", cholesky))[:, :, None]
        knots = np.arcsinh(np.sinh(z) / _EVEN)
        heights = np.interp(z, known, heights) + np.log(np.cosh(knots) / np.cosh(z))
        return cls(upper, others, knots, heights, points[:, others].T, np.log(spreads).T, cholesky.T)

    def to_target(self, straight: Floats) -> tuple[Floats, Floats]:
        """The target's coordinates at straight points, one to a column, and the log of the Jacobian."""
        place, width = straight[0], _EVEN * self.tail.width
        centres, log_spreads, cholesky = self._at(place)
        points = np.empty(straight.shape)
        points[self.tail.index] = self.tail.centre + width * np.sinh(place)
        points[self.others] = centres + np.exp(log_spreads) * np.einsum("ijn,jn->in", cholesky, straight[1:])
        stretch = (log_spreads + np.log(np.einsum("iin->in", cholesky))).sum(axis=0) + np.log(width * np.cosh(place))
        return points, stretch

    def from_target(self, points: Floats) -> Floats:
        """The inverse of `to_target`."""
        place = np.arcsinh((points[self.tail.index] - self.tail.centre) / (_EVEN * self.tail.width))
        centres, log_spreads, cholesky = self._at(place)
        steps = (points[self.others] - centres) / np.exp(log_spreads)
        return cast(Floats, np.r_[[place], np.linalg.solve(cholesky.transpose(2, 0, 1), steps.T[..., None])[..., 0].T])

    def _at(self, place: Floats) -> list[Floats]:
        position = np.interp(place, self.knots, np.arange(len(self.knots)))
        below = np.minimum(position.astype(int), len(self.knots) - 2)
        tables = self.centres, self.log_spreads, self.cholesky
        return [each.take(below, -1) + (position - below) * np.diff(each).take(below, -1) for each in tables]

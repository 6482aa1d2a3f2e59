"""Modes of a log density, over all of its coordinates or with one held fixed.

Each mode comes with a *frame*: a matrix whose columns are steps of one standard deviation along the principal axes of
the peak. In those steps the peak looks like a standard normal, so one grid and one set of tolerances serve all peaks.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise
from typing import cast

import numpy as np

from jeffreys.integrate.log_density import LogDensity
from jeffreys.integrate.terms import FunctionTerm, Term
from jeffreys.numerics.blocks import Floats, Indices, Mask

_REACH = 0.4
"""The step of the finite differences, in standard deviations."""
_SHORT_STEP = 0.01  # in standard deviations; a change of coordinates is straight over such a step
_LENGTHS = np.array([1 / 256, 1 / 32, 1 / 8, 0.5, 1, 2, 6, 24])
"""The multiples of Newton's step that are tried at once, in place of a line search."""
_MOST_MODES, _MOST_STARTS = 6, 40  # each mode adds a grid to every slice, and each start a climb
MOST_STEPS = 50  # of Newton's method
FEW_AXES = 4
"""A grid can cover, and random starts can fill, a space of up to this many axes."""
_USUAL = np.array([0.0, 0.6, -0.7, 1.5, -1.6, 3.5, -3.4])
"""Starting coordinates. They are not symmetric, so that no start lies on a saddle of a symmetric density."""
_SMALL_GAIN = 0.02
"""A rise in the log density this small leaves a point within a fifth of a standard deviation of the mode."""
_MOST_SWINGS = 7
"""A frame that has grown and shrunk by turns this often sits on a kink, and will not settle further."""
_LARGEST_FRAME = 1e150
"""Squares of a larger frame would overflow. It marks a direction in which the density is flat."""
_OVERSHOOT, _OWN_OVERSHOOT = 60, 15
"""Curvatures, in a frame's own units, past which its steps are too long: in any direction, and along one axis."""
_FITTING_CURVATURES = 0.4, 2.5
"""A frame fits its peak when every curvature in it lies between these. A perfect frame gives 1."""
MOST_NOISE = 1e-3
"""A peak whose log density has more rounding error than this may be made of that error."""
_NEGLIGIBLE = 25
"""A mode with exp(−25) of the greatest one's mass is below every tolerance."""
_STRAYED = 20
"""An objective prior does not move a mode this many standard deviations: such a climb has stalled on a plateau."""
_DISTINCT = 2
"""Two modes are one unless the squared distance between them, in standard deviations, is above this."""


@dataclass(frozen=True)
class Modes:
    """Points, with frames whose columns are steps of one standard deviation in the free directions."""

    points: Floats
    frames: Floats
    heights: Floats
    settled: Mask
    """Whether the search converged."""

    def take(self, which: Mask | Indices | slice | list[np.intp]) -> "Modes":
        return Modes(self.points[which], self.frames[which], self.heights[which], self.settled[which])

    def whitened(self, points: Floats, index: int) -> Floats:
        """Each row of points in its own peak's frame, where coordinate `index` is held. NaN for an absent peak."""
        frames, present = np.delete(self.frames, index, axis=1), np.isfinite(self.log_masses)[:, None, None]
        inverses = np.linalg.inv(np.where(present, frames, np.eye(frames.shape[1])))
        offsets = np.delete(points - self.points[:, None], index, axis=2)
        return offsets @ np.where(present, inverses, np.nan).mT

    def mapped(self, function: Callable[[Floats], Floats]) -> tuple[Floats, Floats]:
        """The points and frames in other coordinates. `function` converts points that are columns."""
        size, points = self.points.shape[1], function(self.points.T).T
        stepped = (self.points[:, None] + self.frames.mT * _SHORT_STEP).reshape(-1, size)
        return points, (function(stepped.T).T.reshape(-1, size, size) - points[:, None]).mT / _SHORT_STEP

    @property
    def log_volumes(self) -> Floats:
        """The log of each frame's volume."""
        size, free = self.frames.shape[1:]
        rows = np.sort(np.argsort(~self.frames.any(axis=2), axis=1, kind="stable")[:, :free]) if free < size else None
        square = self.frames if rows is None else np.take_along_axis(self.frames, rows[:, :, None], axis=1)
        return cast(Floats, np.linalg.slogdet(square)[1])

    @property
    def log_masses(self) -> Floats:
        """Laplace's approximation to the integral over the free directions."""
        return cast(Floats, self.heights + self.log_volumes + self.frames.shape[2] * np.log(2 * np.pi) / 2)


def climb(
    target: LogDensity,
    points: Floats,
    frames: Floats | None = None,
    patience: int = MOST_STEPS,
    allowed: int | Indices = MOST_STEPS,
) -> Modes:
    """Newton's method within the span of each frame, for many starts at once.

    Derivatives are differences over a good part of a standard deviation, so kinks and rounding errors do no harm.
    A start is given up once it has met the edge of what can be evaluated `patience` times, or after its
    `allowed` steps.
    """
    frames = np.tile(np.eye(points.shape[1]) / 4, (len(points), 1, 1)) if frames is None else frames
    log, free = target.log_guided, frames.shape[2]
    points, frames, heights = points.copy(), frames.copy(), log(points)
    settled = np.isfinite(heights) & (free == 0)
    rows = np.flatnonzero(np.isfinite(heights) & ~settled)
    bounded = np.array([not axis.is_line for axis in target.space.axes])
    # At a cliff or a kink the frame swings to and fro, so each swing damps its changes.
    swings, shrinking = np.zeros(len(points), int), np.zeros(len(points), bool)
    blocked = np.zeros(len(points), int)
    for taken in range(1, MOST_STEPS + 1):
        if not len(rows):
            break
        here, frame, height = points[rows], frames[rows], heights[rows]
        around = _stencil(free) @ frame.swapaxes(1, 2)
        rises = log(here[:, None] + around) - height[:, None]
        turn, step, scaled = _newton(rises, free, 0.5 / (1 + swings[rows] // 2))
        moves = _LENGTHS[:, None] * (frame @ step[:, :, None]).swapaxes(1, 2)
        # A long step in a log or a logit would land where nothing can be evaluated, so those steps are capped.
        excess = (abs(moves) * bounded / (4 + abs(here[:, None]) / 2)).max(axis=2, keepdims=True)
        moves /= np.maximum(excess, 1)
        gains = np.concatenate([log(here[:, None] + moves) - height[:, None], rises], axis=1)
        best, index = gains.argmax(axis=1), np.arange(len(rows))
        gain = np.maximum(gains[index, best], 0)
        points[rows] += np.where(gain[:, None] > 0, np.concatenate([moves, around], axis=1)[index, best], 0)
        heights[rows], frames[rows] = height + gain, frame @ turn
        still = gain < _SMALL_GAIN + 1e-9 * abs(height)
        shrinks, inside = np.linalg.det(turn) ** 2 < 1, np.isfinite(rises).all(axis=1)
        # The edge of what can be evaluated is no peak.
        swings[rows] = (swings[rows] + (still & (shrinks != shrinking[rows]))) * inside
        shrinking[rows] = shrinks
        settled[rows] = still & np.logical_or(scaled, swings[rows] > _MOST_SWINGS)
        blocked[rows] += ~inside
        goes_on = ~settled & (blocked < patience) & (taken < allowed)
        rows = rows[goes_on[rows] & (abs(frames[rows]).max(axis=(1, 2)) < _LARGEST_FRAME)]
    return Modes(points, frames, target.log(points) if target.barriers else heights, settled)


def maximise(term: Term, points: Floats, frames: Floats, factors: Sequence[float]) -> Modes:
    """The greatest values of a term itself. It is multiplied by each factor in turn, to give them ever more digits."""
    for before, factor in pairwise([1, *factors]):
        sharp = FunctionTerm(term.space, lambda u, factor=factor: factor * term.log(u) - term.space.log_slope(u))  # type: ignore[misc]
        frames = frames * np.sqrt(before / factor)
        peaks = climb(LogDensity(term.space, [sharp]), points, frames)
        points, frames = peaks.points, np.where(peaks.settled[:, None, None], peaks.frames, frames)
    return replace(peaks, heights=peaks.heights / factors[-1])


@cache
def _pairs(free: int) -> tuple[Indices, ...]:
    return np.triu_indices(free, 1)


@cache
def _stencil(free: int) -> Floats:
    axes = np.eye(free)
    steps = np.r_[axes, axes[_pairs(free)[0]] + axes[_pairs(free)[1]]]
    return cast(Floats, _REACH * np.concatenate([steps, -steps]))


def _newton(rises: Floats, free: int, pace: Floats) -> tuple[Floats, Floats, Floats]:
    """From the stencil's values: the change of frame, the step, and whether the frame was already about right."""
    ahead, behind = np.fmax(rises, -1e200).reshape(len(rises), 2, -1).swapaxes(0, 1)
    curvatures = -(ahead + behind) / _REACH**2
    own = curvatures[:, :free]
    slope = (ahead - behind)[:, :free] / (2 * _REACH)
    curvature = own[:, :, None] * np.eye(free)
    i, j = _pairs(free)
    curvature[:, i, j] = curvature[:, j, i] = (curvatures[:, free:] - own[:, i] - own[:, j]) / 2
    too_wide = abs(curvatures).max(axis=1) > _OVERSHOOT
    values, vectors = np.linalg.eigh(np.where(too_wide[:, None, None], np.eye(free), curvature))
    sizes = np.maximum(abs(values), 1 / 100)
    turn = vectors / (sizes ** pace[:, None])[:, None]
    step = (vectors @ ((slope[:, None] @ vectors)[:, 0] / sizes)[:, :, None])[:, :, 0]
    if too_wide.any():
        # Where the stencil overshoots, mixed differences mean nothing: each direction shrinks and steps by itself.
        shrink = np.maximum(np.maximum(abs(own), 1) ** -0.5, 1 / 30)
        shrink = np.where((abs(own) > _OWN_OVERSHOOT).any(axis=1, keepdims=True), shrink, 0.3)
        turn = np.where(too_wide[:, None, None], (shrink ** (2 * pace[:, None]))[:, :, None] * np.eye(free), turn)
        step = np.where(too_wide[:, None], slope / np.maximum(abs(own), 1), step)
    least, most = _FITTING_CURVATURES
    return turn, step, ~too_wide & ((values > least) & (values < most)).all(axis=1)


def find_modes(target: LogDensity) -> Modes:
    """The distinct modes that hold any mass, the greatest first. Where there is none, one point of fair height."""
    is_costly = target.observations and target.sum.is_costly
    starts, frames = _likelihood_modes(target) if is_costly else (_starts(target), None)
    found = climb(target, starts)
    moves = 0 if frames is None else (np.linalg.solve(frames, (found.points - starts)[:, :, None]) ** 2).sum((1, 2))
    found = found.take(found.settled & (moves < _STRAYED**2) & (target.noise(found.points) < MOST_NOISE))
    if not len(found.points):
        # A weak pull towards the best start makes a peak, from which the tails can be followed and judged.
        lines = np.array([axis.is_line for axis in target.space.axes])
        pull = np.where(lines, 1e-4 / (1 + starts[0] ** 2), 0.5 + target.observations / 4)
        tether = FunctionTerm(target.space, lambda u: -pull @ (u - starts[:1].T) ** 2)
        return climb(replace(target, terms=[*target.terms, tether]), starts[:1])
    distinct: list[int] = []
    masses = found.log_masses
    for index in np.argsort(-masses):
        apart = (np.linalg.solve(found.frames[other], found.points[index] - found.points[other]) for other in distinct)
        if masses[index] > masses.max() - _NEGLIGIBLE and all(gap @ gap > _DISTINCT for gap in apart):
            distinct.append(index)
    return found.take(np.array(distinct[:_MOST_MODES]))


def _likelihood_modes(target: LogDensity) -> tuple[Floats, Floats | None]:
    """Starts and their frames from the likelihood alone, as a numerical prior is slowest at wild points."""
    # A prior that was flat in a scale, and not in its log, would draw the search far out.
    alone = replace(target, terms=[target.terms[0], FunctionTerm(target.space, lambda u: -target.space.log_slope(u))])
    found = climb(alone, starts := _starts(alone))
    found = found.take(np.argsort(-found.heights))
    is_high = found.heights > found.heights[0] - 2 * _NEGLIGIBLE
    found = found.take(found.settled & is_high & (alone.noise(found.points) < MOST_NOISE))
    return (found.points, found.frames) if len(found.points) else (starts, None)


def _starts(target: LogDensity) -> Floats:
    """Starts for the search: for each axis and each of its likeliest values, the highest point found that has it."""
    rng, size = np.random.default_rng(0), len(target.space)
    choices = [np.unique(np.r_[_USUAL, target.hints[index] if target.hints else ()]) for index in range(size)]
    count = 40 * 3 ** min(size, FEW_AXES) if target.hints else 30
    points = np.stack([rng.choice(values, count) for values in choices], axis=1)
    heights = target.log(points)
    # With many axes, all the highest points are variations of one, so some that were drawn at random start too.
    scattered = points[np.argsort(-heights)[: 2 * size if size > FEW_AXES else 0]]
    for index in [*range(size)] * 2:
        varied = np.tile(points[heights.argmax()], (len(choices[index]), 1))
        varied[:, index] = choices[index]
        points, heights = np.r_[points, varied], np.r_[heights, target.log(varied)]
    order = np.argsort(-heights)
    points = points[order][np.isfinite(heights[order]) | (order == order[0])]
    each = min(10, _MOST_STARTS // size) if target.hints else 2
    leaders = [np.sort(np.unique(column, return_index=True)[1])[:each] for column in points.T]
    return cast(Floats, np.r_[points[np.unique(np.concatenate(leaders))], scattered])


def conditional_frame(frame: Floats, index: int) -> tuple[float, Floats, Floats]:
    """For one coordinate: its standard deviation, the slope of the others' mode on it, and their frame given it."""
    width = float(np.linalg.norm(frame[index]))
    across = np.linalg.svd(frame[index][None] / width)[2][1:]
    rest = frame @ across.T
    rest[index] = 0
    return width, frame @ (frame[index] / width) / width, rest

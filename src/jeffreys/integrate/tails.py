"""Follow each marginal out to both ends, and judge by the slope of its tail whether the integral is finite.

Height is no guide: a plateau that makes a posterior improper can lie hundreds of log units below the mode. Slopes are
taken in z = asinh((u − centre)/width), where a tail that is finite falls steadily or ever faster.
"""

import math
from dataclasses import dataclass, field
from typing import cast

import numpy as np

from jeffreys.integrate.coordinates import Axis
from jeffreys.integrate.log_density import LogDensity
from jeffreys.integrate.modes import FEW_AXES, MOST_STEPS, Modes, climb, conditional_frame
from jeffreys.numerics.blocks import ZERO, Floats

_FAR_LOG = 30.0  # a log or logit is followed in short steps to this distance, a factor of 1e13, then in doublings
_FAR_STRAIGHT = 200.0  # a tail that is still straight at this distance in a log is taken to stay so
_FAR_LINE = 26.0  # an unbounded coordinate is followed at least to this z, which is 1e11 standard deviations
_UNDERFLOW = 745  # a density whose log has fallen by this much is 0 in floats
_FARTHEST = 1e13  # beyond this distance a coordinate has too few digits left to take a slope
_NEGLIGIBLE_FALL = 30  # mass this many log units below the peak is below every tolerance
_STEP = 0.7  # in z, near the centre. It about doubles the distance
_STEADY = 0.7  # a falling slope that keeps less than this share of the one before is flattening, and may yet rise
_STRAIGHT = 0.02  # a tail is straight if its slope changes by less than this, in proportion or in all
_STEP_NOISE, _NOISE_SHARE = 0.003, 0.01  # the rounding error allowed in a step: in itself, and as a share of its fall
_DEPTH, _COSTLY_DEPTH = 1000, 10
"""The fall for each observation past which no plateau is looked for. The second is for many axes under a numerical
prior, where each far step takes seconds. A plateau lies that deep only if the fit is e¹⁰ times as close as on it."""
_FEWEST_POINTS, _MOST_POINTS, _MOST_FAILURES = 4, 90, 3  # two slopes need the first; the others end a hopeless walk
_SHORT_TAIL, _SHORTEST_TAIL = 6, 3
"""A tail that ends between these distances is finite only if it ends in a plunge. A shorter one cannot be judged."""
_PLUNGE_IN_Z, _PLUNGE_IN_U = -50, -1  # the slopes that count as a plunge, on a line and in a log
_FALLING, _FLAT = -0.1, -0.02
"""Slopes in z. Below the first a tail is finite and above the second it is not; between them, errors could decide."""
_RADII = 2.0 ** np.arange(-2.5, 45).reshape(-1, 6)
"""Distances from a peak, in standard deviations, at which its mass is summed. Each row is one round of evaluation."""
_INNER_MASS = 0.125
"""The mass between a peak and the first of those distances, where the density is still at its peak."""
_MOST_AHEAD, _STEPS_AHEAD = 8, 4
"""How many steps of a tail are tried at once. A later one counts only if this few of Newton's steps settle it."""
_COSTLY_STEPS = 12  # of Newton's method, where each point needs an integral of its own
_CHEAP = 20_000
"""Up to about this many terms, an evaluation takes no longer than the call that asks for it."""
_END_OF_FLANK = -6
"""A peak's flank is followed until it has fallen by this much, which leaves out a quarter of a percent."""


@dataclass
class Tail:
    """The path of conditional modes from the centre towards one end of one axis."""

    axis: Axis
    index: int
    side: int
    centre: float
    width: float
    drift: Floats
    """How the conditional mode moves with u at the centre."""
    deep: float
    """A fall from which no tail recovers."""
    points: list[Floats] = field(default_factory=list)
    frames: list[Floats] = field(default_factory=list)
    logs: list[float] = field(default_factory=list)
    """Roughly the log marginal density of u."""
    noises: list[float] = field(default_factory=list)
    failures: int = 0
    """How many steps have lost the path. Each halves the later steps."""
    _distances: list[float] = field(default_factory=list)
    _z: list[float] = field(default_factory=list)
    _heights: list[float] = field(default_factory=list)

    def add(self, point: Floats, frame: Floats, log: float, noise: float) -> None:
        self.points.append(point)
        self.frames.append(frame)
        self.logs.append(float(log))
        self.noises.append(float(noise))
        self._distances.append(distance := abs(float(point[self.index]) - self.centre))
        self._z.append(math.asinh(distance / self.width))
        self._heights.append(float(log) + math.log(math.hypot(self.width, distance)))

    @property
    def u(self) -> Floats:
        return np.array([point[self.index] for point in self.points])

    @property
    def z(self) -> Floats:
        return np.array(self._z)

    @property
    def heights(self) -> Floats:
        """The log marginal density of z."""
        return np.array(self._heights)

    @property
    def fall(self) -> float:
        """How far the last step lies below the highest."""
        return max(self._heights) - self._heights[-1]

    def converges(self, tilt: Floats = ZERO) -> bool | None:
        """Whether the tail has a finite integral, after adding `tilt` to its log. None if it cannot be told."""
        if len(self.logs) < _FEWEST_POINTS:
            return None
        z, heights = self.z, self.heights + tilt
        if heights[-1] < heights.max() - self.deep:
            return True
        if self.axis.is_line and z[-1] < _SHORT_TAIL:
            earlier, later = np.diff(heights[-3:]) / np.diff(z[-3:])
            return True if z[-1] > _SHORTEST_TAIL and later < min(earlier, _PLUNGE_IN_Z) else None
        if not self.axis.is_line and (distance := abs(self.u[-1] - self.centre)) < _SHORT_TAIL:
            earlier, later = np.diff(heights[-3:]) / abs(np.diff(self.u[-3:]))
            return True if distance > _SHORTEST_TAIL and later < min(0.9 * earlier, _PLUNGE_IN_U) else None
        # Short steps would let small errors swamp a slope.
        along, baseline = (z, min(3, z[-1] / 3)) if self.axis.is_line else (abs(self.u - self.centre), 1.9)
        steps = [len(z) - 1]
        for _ in range(2):
            steps.append(max(0, int(np.searchsorted(along, along[steps[-1]] - baseline, "right")) - 1))
        last, before = np.diff(heights[steps]) / np.diff(z[steps])
        # A slope that is flattening quickly, or turning down, may yet change its sign, so it decides nothing.
        if last < _FALLING and last < _STEADY * before:
            return True
        return False if min(last, before) > _FLAT and last > min(0.8 * before - 0.05, 0.9) else None

    def beyond(self) -> Floats:
        """For each step of a convergent tail, about the log of the mass beyond it."""
        z, heights = self.z, self.heights
        slope = (heights[-1] - heights[-3]) / (z[-1] - z[-3])
        parts = np.r_[np.maximum(heights[1:], heights[:-1]) + np.log(np.diff(z)), heights[-1] - np.log(abs(slope))]
        return np.logaddexp.accumulate(parts[::-1])[::-1]

    def is_finished(self) -> bool:
        """Whether the tail has been followed far enough to show its form, or can be followed no further."""
        count, heights = len(self.points), self._heights
        distance, z, fall = self._distances[-1], self._z[-1], self.fall
        if (fall > self.deep and count >= _FEWEST_POINTS) or count > _MOST_POINTS or self.failures > _MOST_FAILURES:
            return True
        # So far down, shorter steps would only creep up to the place where the path was lost.
        if self.failures and fall > _UNDERFLOW and self.converges():
            return True
        if self.axis.is_line:
            # About a spike the width says nothing of the scale, so a tail that is not falling is followed further.
            falling = count > 1 and heights[-1] < heights[-2] - 0.05
            if not falling:
                return z > _FAR_LINE and distance > 1e6 * (1 + abs(self.centre))
            return z > (_FAR_LINE if fall > _NEGLIGIBLE_FALL else 4 * _FAR_LINE)
        if distance < _FAR_LOG or count < _FEWEST_POINTS:
            return False
        # A slope in u that is still flattening is a power of u, and may yet lose to the growth of a mean.
        logs, along = self.logs, self._distances
        before, last = (distance * (logs[i] - logs[i - 1]) / (along[i] - along[i - 1]) for i in (-2, -1))
        straight = abs(last - before) < _STRAIGHT * (abs(before) + 1)
        if straight and (fall > _NEGLIGIBLE_FALL or last > _FLAT) and distance > _FAR_STRAIGHT:
            return True
        if straight and fall > _FAR_STRAIGHT and self.failures:
            return True
        return distance > (self.deep if fall > _NEGLIGIBLE_FALL else _FARTHEST)

    def is_remote(self) -> bool:
        """Whether it is so far out and so far down that a step which is hard to find is not worth a long search."""
        return not self.failures and self._distances[-1] >= _FAR_LOG and self.fall > _FAR_STRAIGHT

    def ahead(self, count: int) -> Floats:
        """The coordinates of the next steps."""
        distances = self._distances[-1:]
        for taken in range(len(self.points), len(self.points) + count):
            distance, z = distances[-1], math.asinh(distances[-1] / self.width)
            if self.axis.is_line:
                further = self.width * np.sinh(z + (_STEP if z < 3.4 else 1.5 if z < _FAR_LINE else 4))
            elif distance < _FAR_LOG or taken < _FEWEST_POINTS:
                further = min(self.width * np.sinh(z + _STEP), distance + 4)
            else:
                further = 2 * distance
            distances.append(distance + (further - distance) / 2**self.failures)
        return cast(Floats, self.centre + self.side * np.array(distances[1:]))

    def guesses(self, u: Floats) -> Floats:
        """Where the path may be at each step: it may stay, run straight in u or in z, or run off exponentially."""
        here, steps = self.points[-1], np.arange(1.0, len(u) + 1)[:, None]
        run = (u - here[self.index])[:, None]
        if len(self.points) < 2:
            moves = [self.drift * run * share for share in (0, 0.3, 0.6, 1)]
        else:
            last = here - self.points[-2]
            growth = last / (self.points[-2] - self.points[-3]) if len(self.points) > 2 else np.ones(len(last))
            powers = np.where(np.isfinite(growth), growth, 1) ** steps
            moves = [0 * powers, last * (run / last[self.index]), last * steps, last * powers.cumsum(axis=0)]
        guesses = here + np.stack(moves, axis=1)
        guesses[:, :, self.index] = u[:, None]
        return cast(Floats, guesses)

    def frames_at(self, u: Floats) -> Floats:
        """The last frame for each step. Over several, a row that has been growing or shrinking steadily goes on so."""
        if len(self.points) < 3 or len(u) == 1:
            return np.tile(self.frames[-1], (len(u), 1, 1))
        along = np.concatenate([self._distances[-3:], abs(u - self.centre)])
        along = np.arcsinh(along / self.width) if self.axis.is_line else along
        sizes = np.log(np.square(self.frames[-3:]).sum(axis=2)) / 2
        before, last = (sizes[1:] - sizes[:-1]) / (along[1:3] - along[:2])[:, None]
        rates = np.where(abs(last - before) < 0.1 * abs(last), last, 0)
        growth: Floats = np.exp(np.clip((along[3:, None] - along[2]) * rates, -40, 40))
        return self.frames[-1] * growth[:, :, None]


def start(target: LogDensity, mode: Modes) -> list[Tail]:
    """Both tails of every axis, lower then upper, at their first point."""
    centre, size, tails = mode.points[:1], len(target.space), []
    depth = _DEPTH if target.is_formula or size <= FEW_AXES else _COSTLY_DEPTH
    deep = 3 * _NEGLIGIBLE_FALL if target.is_known_finite else depth * (target.observations + 2)
    held = [conditional_frame(mode.frames[0], index) for index in range(size)]
    frames, heights = np.array([rest for *_, rest in held]), target.log(centre).repeat(size)
    firsts = Modes(centre.repeat(size, 0), frames, heights, np.ones(size, bool))
    logs, noise = _log_masses(target, firsts), target.noise(centre)[0]
    for index, (axis, (width, drift, rest), log) in enumerate(zip(target.space.axes, held, logs, strict=True)):
        for side in (-1, 1):
            tails.append(Tail(axis, index, side, centre[0, index], width, drift, deep))
            tails[-1].add(centre[0], rest, log, noise)
    return tails


def walk(target: LogDensity, tails: list[Tail]) -> None:
    """Extend the tails for as long as rounding errors leave their slopes readable."""
    for tail in tails:
        tail.failures = 0
    # Few points cost no more to evaluate than one, so a cheap target has several steps tried at once.
    most = max(1, min(_MOST_AHEAD, _CHEAP // (target.cost * len(target.space) ** 3))) if target.is_formula else 1
    while tails := [tail for tail in tails if not tail.is_finished()]:
        plans = [(tail, tail.ahead(1 if tail.failures else most)) for tail in tails]
        guesses = np.concatenate([tail.guesses(u) for tail, u in plans])
        best = target.log(guesses).argmax(axis=1) if len(target.space) > 1 else 0
        starts, frames = guesses[np.arange(len(guesses)), best], np.concatenate([t.frames_at(u) for t, u in plans])
        firsts = np.cumsum([0, *(len(u) for _, u in plans)])
        allowed = np.full(len(starts), _STEPS_AHEAD)
        allowed[firsts[:-1]] = [_STEPS_AHEAD if most > 1 and tail.is_remote() else MOST_STEPS for tail in tails]
        # Where each point needs an integral of its own, a path that is already far down gets a short search.
        costly = np.array([target.sum.is_costly and tail.fall > _NEGLIGIBLE_FALL for tail in tails])
        allowed[firsts[:-1][costly]] = _COSTLY_STEPS
        found = climb(target, starts, frames, patience=3, allowed=allowed)
        logs, noises = np.full((2, len(starts)), np.nan)
        if (settled := found.take(found.settled)).points.size:
            logs[found.settled] = _log_masses(target, settled)
            noises[found.settled] = target.noise(settled.points + settled.frames.sum(axis=2) / 2)
        for tail, first, end, is_costly in zip(tails, firsts, firsts[1:], costly, strict=False):
            for row in range(first, end):
                fall = tail.logs[-1] - logs[row]
                if not (math.isfinite(fall) and noises[row] < _STEP_NOISE + _NOISE_SHARE * abs(fall)):
                    tail.failures += (row == first) * (1 + is_costly)
                    break
                tail.add(found.points[row], found.frames[row], logs[row], noises[row])
                if tail.is_finished():
                    break


def _log_masses(target: LogDensity, peaks: Modes) -> Floats:
    """The mass of each peak, from its integral along each principal axis.

    Curvature alone will not do. A peak at the edge of a cliff grows ever sharper while its mass stays the same.
    """
    if not peaks.frames.shape[2]:
        return peaks.heights
    masses = flanks_of(target, peaks)[1].sum(axis=1)
    return cast(Floats, peaks.heights + peaks.log_volumes + np.log(masses).sum(axis=1))


def flanks_of(target: LogDensity, peaks: Modes) -> tuple[Floats, Floats]:
    """Each peak's principal axes, as rows; and its mass behind and then ahead along each, in steps times its height."""
    turns = np.linalg.svd(np.nan_to_num(peaks.frames))[2].swapaxes(1, 2)
    axes = (peaks.frames @ turns).swapaxes(1, 2)
    flanks = np.concatenate([-axes, axes], axis=1)
    masses = np.full(flanks.shape[:2], _INNER_MASS)
    rows, columns = np.indices(masses.shape).reshape(2, -1)
    for radii in _RADII:
        points = peaks.points[rows, None] + radii[:, None] * flanks[rows, columns, None]
        # Only the peak's own flank counts, not another peak or rounding errors beyond it.
        falls = np.minimum.accumulate(np.minimum(target.log(points) - peaks.heights[rows, None], 0), axis=1)
        masses[rows, columns] += np.exp(falls) @ radii * np.log(2)
        rows, columns = rows[falls[:, -1] > _END_OF_FLANK], columns[falls[:, -1] > _END_OF_FLANK]
        if not len(rows):
            break
    return axes, masses.reshape(len(masses), 2, -1)

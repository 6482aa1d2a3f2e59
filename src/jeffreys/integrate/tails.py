"""Follow each marginal out to both ends, and judge by the slope of its tail whether the integral is finite.

Height is no guide: a plateau that makes a posterior improper can lie hundreds of log units below the mode. Slopes are
taken in z = asinh((u − centre)/width), where a tail that is finite falls steadily or ever faster.
"""

from dataclasses import dataclass, field
from typing import cast

import numpy as np

from jeffreys.integrate.coordinates import Axis
from jeffreys.integrate.log_density import LogDensity
from jeffreys.integrate.peaks import Peaks, climb, conditional_frame
from jeffreys.numerics.blocks import ZERO, Floats

_FAR_LOG = 30.0
"""A log or logit coordinate is followed in short steps to this distance, a factor of 1e13, and then in doublings."""
_FAR_STRAIGHT = 200.0
"""A tail that is still straight at this distance in a log coordinate is taken to stay so."""
_FAR_LINE = 26.0
"""An unbounded coordinate is followed at least to this z, which is 1e11 standard deviations."""
_FARTHEST = 1e13
"""Beyond this distance a coordinate has too few digits left to take a slope."""
_NEGLIGIBLE_FALL = 30
"""Mass this many log units below the peak is below every tolerance."""
_FEWEST_POINTS, _MOST_POINTS, _MOST_FAILURES = 4, 90, 3
_SHORT_TAIL, _SHORTEST_TAIL = 6, 3
"""A tail that ends between these distances is finite only if it ends in a plunge. A shorter one cannot be judged."""
_PLUNGE_IN_Z, _PLUNGE_IN_U = -50, -1
_FALLING, _FLAT = -0.1, -0.02
"""Slopes in z. Below the first a tail is finite and above the second it is not; between them, errors could decide."""
_RADII = 2.0 ** np.arange(-2.5, 45).reshape(-1, 6)
"""Distances from a peak, in standard deviations, at which its mass is summed. Each row is one round of evaluation."""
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

    def add(self, point: Floats, frame: Floats, log: float, noise: float) -> None:
        self.points.append(point)
        self.frames.append(frame)
        self.logs.append(float(log))
        self.noises.append(float(noise))

    @property
    def u(self) -> Floats:
        return np.array([point[self.index] for point in self.points])

    @property
    def z(self) -> Floats:
        return np.arcsinh(abs(self.u - self.centre) / self.width)

    @property
    def heights(self) -> Floats:
        """The log marginal density of z."""
        return self.logs + np.log(np.hypot(self.width, self.u - self.centre))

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
        if last < _FALLING and last < 0.7 * before:
            return True
        return False if min(last, before) > _FLAT and last > min(0.8 * before - 0.05, 0.9) else None

    def beyond(self, tilt: Floats = ZERO) -> Floats:
        """For each step of a convergent tail, about the log of the mass beyond it."""
        z, heights = self.z, self.heights + tilt
        slope = (heights[-1] - heights[-3]) / (z[-1] - z[-3])
        parts = np.r_[np.maximum(heights[1:], heights[:-1]) + np.log(np.diff(z)), heights[-1] - np.log(abs(slope))]
        return np.logaddexp.accumulate(parts[::-1])[::-1]

    def next_u(self) -> float | None:
        """The next step, or None once the tail's form is plain."""
        u, heights = self.u, self.heights
        distance, fall = abs(u[-1] - self.centre), heights.max() - heights[-1]
        z = np.arcsinh(distance / self.width)
        if (fall > self.deep and len(u) >= _FEWEST_POINTS) or len(u) > _MOST_POINTS or self.failures > _MOST_FAILURES:
            return None
        if self.axis.is_line:
            # About a spike the width says nothing of the scale, so a tail that is not falling is followed further.
            falling = len(u) > 1 and heights[-1] < heights[-2] - 0.05
            far = fall > _NEGLIGIBLE_FALL or z > 4 * _FAR_LINE if falling else distance > 1e6 * (1 + abs(self.centre))
            ended = z > _FAR_LINE and far
            further = self.width * np.sinh(z + (0.7 if z < 3.4 else 1.5 if z < _FAR_LINE else 4))
        elif distance < _FAR_LOG or len(u) < _FEWEST_POINTS:
            ended, further = False, min(self.width * np.sinh(z + 0.7), distance + 4)
        else:
            # A slope in u that is still flattening is a power of u, and may yet lose to the growth of a mean.
            before, last = distance * np.diff(self.logs[-3:]) / abs(np.diff(u[-3:]))
            straight = abs(last - before) < 0.02 * abs(before) + 0.02
            ended = straight and (fall > _NEGLIGIBLE_FALL or last > _FLAT) and distance > _FAR_STRAIGHT
            ended = ended or distance > (self.deep if fall > _NEGLIGIBLE_FALL else _FARTHEST)
            further = 2 * distance
        return None if ended else float(self.centre + self.side * (distance + (further - distance) / 2**self.failures))

    def guesses(self, u: float) -> Floats:
        """Where the path may be at `u`: it may stay, run straight in u or in z, or run off exponentially."""
        here = self.points[-1]
        if len(self.points) < 2:
            moves = [self.drift * (u - here[self.index]) * share for share in (0, 0.3, 0.6, 1)]
        else:
            last = here - self.points[-2]
            ratio = (u - here[self.index]) / last[self.index]
            growth = last / (self.points[-2] - self.points[-3]) if len(self.points) > 2 else 1
            moves = [0 * last, last * ratio, last, last * np.nan_to_num(growth, posinf=1, neginf=1)]
        guesses = here + np.array(moves)
        guesses[:, self.index] = u
        return cast(Floats, guesses)


def start(target: LogDensity, mode: Peaks) -> list[Tail]:
    """Both tails of every axis, lower then upper, at their first point."""
    centre, tails = mode.points[:1], []
    for index, axis in enumerate(target.space.axes):
        width, drift, rest = conditional_frame(mode.frames[0], index)
        first = Peaks(centre, rest[None], target.log(centre), True)
        log, noise = _log_masses(target, first)[0], target.noise(centre)[0]
        for side in (-1, 1):
            tails.append(Tail(axis, index, side, centre[0, index], width, drift, 1000 * (target.weight + 2)))
            tails[-1].add(centre[0], rest, log, noise)
    return tails


def walk(target: LogDensity, tails: list[Tail]) -> None:
    """Extend the tails for as long as rounding errors leave their slopes readable."""
    for tail in tails:
        tail.failures = 0
    while steps := [(tail, u) for tail in tails if (u := tail.next_u()) is not None]:
        tails, guesses = [tail for tail, _ in steps], np.array([tail.guesses(u) for tail, u in steps])
        best = target.log(guesses).argmax(axis=1) if len(target.space) > 1 else 0
        starts, frames = guesses[np.arange(len(steps)), best], np.array([tail.frames[-1] for tail in tails])
        found = climb(target, starts, frames, patience=3)
        logs, noises = _log_masses(target, found), target.noise(found.points + found.frames.sum(axis=2) / 2)
        for row, tail in enumerate(tails):
            fall = tail.logs[-1] - logs[row]
            # A step counts if its rounding error is small in itself, or a hundredth of the fall that it measures.
            if found.settled[row] and np.isfinite(fall) and noises[row] < 0.003 + 0.01 * abs(fall):
                tail.add(found.points[row], found.frames[row], logs[row], noises[row])
            else:
                tail.failures += 1


def _log_masses(target: LogDensity, peaks: Peaks) -> Floats:
    """The mass of each peak, from its integral along each principal axis.

    Curvature alone will not do. A peak at the edge of a cliff grows ever sharper while its mass stays the same.
    """
    if not peaks.frames.shape[2]:
        return peaks.heights
    turns = np.linalg.svd(np.nan_to_num(peaks.frames))[2].swapaxes(1, 2)
    axes = (peaks.frames @ turns).swapaxes(1, 2)
    masses = np.zeros(axes.shape[:2])
    for side in (-1, 1):
        rows, columns = np.indices(masses.shape).reshape(2, -1)
        for radii in _RADII:
            points = peaks.points[rows, None] + side * radii[:, None] * axes[rows, columns, None]
            # Only the peak's own flank counts, not another peak or rounding errors beyond it.
            falls = np.minimum.accumulate(np.minimum(target.log(points) - peaks.heights[rows, None], 0), axis=1)
            masses[rows, columns] += np.exp(falls) @ radii * np.log(2)
            rows, columns = rows[falls[:, -1] > _END_OF_FLANK], columns[falls[:, -1] > _END_OF_FLANK]
            if not len(rows):
                break
    return cast(Floats, peaks.heights + peaks.log_volumes + np.log(masses + 0.25).sum(axis=1))

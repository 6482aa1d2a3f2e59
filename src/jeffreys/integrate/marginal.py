"""The marginal density of one coordinate, as checked Chebyshev panels."""

from dataclasses import dataclass, replace
from functools import partial
from typing import cast

import numpy as np
from numpy.polynomial import chebyshev

from jeffreys.errors import AccuracyError
from jeffreys.integrate.conditional_integrals import ConditionalIntegrals
from jeffreys.integrate.coordinates import Axis
from jeffreys.integrate.mode_path import conditional_modes
from jeffreys.integrate.modes import Modes, climb, conditional_frame
from jeffreys.integrate.tails import Tail
from jeffreys.numerics.blocks import Floats
from jeffreys.results.distribution import Tabulated

_EDGES = np.array([-64, -32, -16, -9, -5, -2.4, 0, 2.4, 5, 9, 16, 32, 64])
"""The first panels in z. A normal peak ends near ±2.4, and a power tail is straight in z."""
_MANY_PANELS = 60  # with more, as at kinks, each is short enough for a series of nine terms
_LOOSE = 1e-6  # a tolerance above this needs only thirteen terms
_LEAST_NODES = 9  # along each axis of a slice
_MOST_ROUNDS, _MOST_SPLITS = 40, 400  # of halving panels, before a density counts as too rough
_MINOR_MODE = 7  # a conditional mode this many log units below the tolerance is left out


@dataclass(frozen=True)
class Curve:
    """A log density on panels. A panel holds a series for the log, or for the density over exp(`top`)."""

    edges: Floats
    series: Floats
    top: Floats
    in_logs: Floats

    def __call__(self, z: Floats) -> Floats:
        panel = np.clip(np.searchsorted(self.edges, z) - 1, 0, len(self.top) - 1)
        local = 2 * (z - self.edges[panel]) / (self.edges[panel + 1] - self.edges[panel]) - 1
        value = chebyshev.chebval(np.clip(local, -1, 1), self.series[:, panel], tensor=False)
        return self.top[panel] + np.where(self.in_logs[panel], value, np.log(np.maximum(value, 1e-16)))


class Margin:
    """The distribution of one quantity, in z = asinh((u − centre)/width)."""

    table: Tabulated
    """The distribution of z."""
    log_total: float
    """The log integral of the target."""
    error = 0.0
    """About the error of its median and 95% limits, as a share of that interval's width. 0 on an exact grid."""

    def __init__(self, axis: Axis, centre: float, width: float) -> None:
        self.axis, self.centre, self.width = axis, centre, width

    def to_z(self, u: Floats) -> Floats:
        return np.arcsinh((u - self.centre) / self.width)

    def to_u(self, z: Floats) -> Floats:
        return self.centre + self.width * np.sinh(z)

    def log_stretch(self, z: Floats) -> Floats:
        """log du/dz."""
        return cast(Floats, np.log(self.width / 2) + np.logaddexp(z, -z))


class MarginalCurve(Margin):
    """A margin by quadrature."""

    def __init__(self, conditionals: ConditionalIntegrals, tails: list[Tail], modes: Modes, tolerance: float) -> None:
        super().__init__(tails[0].axis, tails[0].centre, tails[0].width)
        self.tails, self.index = tails, tails[0].index
        self.conditionals, self.modes, self.tolerance = conditionals, modes, tolerance
        self._log_peak = max(tail.heights.max() for tail in tails)
        curve = self._curve()
        self.table = Tabulated(curve, partial(list, curve.edges), (), (curve.edges[0], curve.edges[-1]))
        self.log_total = float(self.table.log_total())

    def peaks(self, z: Floats) -> list[Modes]:
        """For each mode of the target, the conditional modes at `z`."""
        u, target = self.to_u(z), self.conditionals.target
        found = [conditional_modes(target, self.tails[0], self.tails[1], z)]
        if len(target.space) == 1:
            return found
        others = []
        for point, frame in zip(self.modes.points[1:], self.modes.frames[1:], strict=True):
            starts = np.where(np.arange(len(point)) == self.index, u[:, None], point)
            others.append((starts, np.tile(conditional_frame(frame, self.index)[2], (len(z), 1, 1))))
        for axis, places in target.spikes.items():
            if axis != self.index and axis not in target.kinks:
                moved = (np.where(np.arange(len(target.space)) == axis, place, found[0].points) for place in places)
                others += [(starts, found[0].frames) for starts in moved]
        if others:
            starts, frames = map(np.concatenate, zip(*others, strict=True))
            climbed = climb(target, starts, frames)
            for start in range(0, len(climbed.points), len(z)):
                peak = climbed.take(slice(start, start + len(z)))
                log_shares = peak.log_masses + self.log_stretch(z) - self._log_peak
                new = peak.settled & (log_shares > np.log(self.tolerance) - _MINOR_MODE)
                for other in found:  # within a standard deviation, it is the same mode
                    new &= ~((other.whitened(peak.points[:, None], self.index) ** 2).sum(axis=2)[:, 0] < 1)
                if new.any():
                    found.append(replace(peak, heights=np.where(new, peak.heights, -np.inf)))
        return found

    def _sample(self, z: Floats) -> Floats:
        stretch, free = self.log_stretch(z), len(self.conditionals.target.space) - 1
        self.conditionals.afford(len(z) * _LEAST_NODES**free)
        return self.conditionals.integrate(self.peaks(z), self._log_peak + np.log(self.tolerance) - stretch) + stretch

    def _curve(self) -> Curve:
        low, high = self.to_z(self.conditionals.box[:, self.index])
        kinks = self.to_z(self.conditionals.target.kinks.get(self.index, np.zeros(0)))
        widths = np.linalg.norm(self.modes.frames[1:, self.index], axis=1)
        others = self.to_z(self.modes.points[1:, self.index, None] + widths[:, None] * np.array([-5, 0, 5]))
        usual = _EDGES[(low + 1 < _EDGES) & (high - 1 > _EDGES)]
        edges = np.unique(np.clip(np.r_[low, high, usual, kinks, others.ravel()], low, high))
        points = chebyshev.chebpts1(9 if len(edges) > _MANY_PANELS else 13 if self.tolerance > _LOOSE else 21)
        to_series = np.linalg.inv(chebyshev.chebvander(points, len(points) - 1))
        starts, ends, finished = edges[:-1], edges[1:], []
        for _ in range(_MOST_ROUNDS):
            z = starts + (ends - starts) * (1 + points[:, None]) / 2
            logs = self._sample(z.ravel()).reshape(z.shape)
            top = np.maximum(logs.max(axis=0), self._log_peak - 700)
            series = to_series @ np.array([logs - top, np.exp(logs - top)])
            errors = np.fmin(abs(series[:, -2:]).max(axis=1), np.inf)
            # A series for the log keeps the digits of a far tail, so it is preferred unless it fits much worse.
            in_logs = errors[0] < np.minimum(10 * errors[1] + 1e-7, 0.01)
            weight = np.exp(top - self._log_peak) * np.minimum(ends - starts, 1)
            in_logs &= (errors[0] * weight < 3 * self.tolerance) | (errors[0] < errors[1])
            done = np.where(in_logs, *errors) * weight < 3 * self.tolerance
            finished.append((starts[done], np.where(in_logs, *series)[:, done], top[done], in_logs[done]))
            middles = (starts + ends)[~done] / 2
            starts, ends = np.r_[starts[~done], middles], np.r_[middles, ends[~done]]
            if not 0 < len(starts) < _MOST_SPLITS + len(edges):
                break
        if len(starts):
            raise AccuracyError(f"The marginal density of {self.axis.name} is too rough to integrate to its tolerance.")
        starts, series, top, in_logs = (np.concatenate(part, axis=-1) for part in zip(*finished, strict=True))
        order = np.argsort(starts)
        return Curve(np.r_[starts[order], high], series[:, order], top[order], in_logs[order])

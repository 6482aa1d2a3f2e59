"""The integral of a target over its parameters: whether it is finite, its value, its margins, and draws.

Up to four parameters have a fine grid, or where that is slow a coarse one. More are sampled.
"""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import Literal, cast

import numpy as np

from jeffreys.errors import AccuracyError, ImproperError
from jeffreys.integrate import tails, work
from jeffreys.integrate.conditional_integrals import ConditionalIntegrals
from jeffreys.integrate.coordinates import Box
from jeffreys.integrate.log_density import LogDensity
from jeffreys.integrate.marginal import Margin, MarginalCurve
from jeffreys.integrate.modes import FEW_AXES, MOST_NOISE, Modes, find_modes
from jeffreys.integrate.sampled import LOG_TOTAL_ERROR, ImportanceSample, SampledMargin
from jeffreys.integrate.terms import FunctionTerm
from jeffreys.numerics.blocks import Elementwise, Floats, scalar

_TOLERANCES = {1: 1e-11, 2: 1e-9, 3: 1e-8, 4: 2e-5}  # the relative error of a fine grid, by the number of parameters
_WORST = {1: 3e-7, 2: 3e-7, 3: 3e-7, 4: 2e-4}  # the most that rounding errors, or tails not followed, may add
_COARSE, _COARSE_WORST = 5e-4, 2e-4
"""The tolerance and the most added error of a coarse grid, whose quantiles are still closer than those of a sample."""
_MANY_KINKS = 200
"""So many kinks are each too slight for a coarse grid to need edges at them."""
_QUICK_WORK = {"fine": 0.6 * work.SECOND, "coarse": 0.5 * work.SECOND}
_MOST_WORK = 30 * work.SECOND
"""What the grid of one margin may take where there is another way, and where there is none."""
_FAR_FOR_MEAN = 6
"""Where the box reaches values e⁶ times the central one, the mass that it leaves out could move a mean."""
_CLIFF_REACH, _CLIFF_FALL = 2, 4
"""An end of the support matters within so many standard deviations of a conditional mode whose log density has fallen
by less than this. Further off, the density meets it smoothly, or with too little mass."""
_MOST_ROUGH_AXES = 5  # a coarse grid goes first while its axes and those of a roughly known term are no more
_MOST_GAP = 6 * LOG_TOTAL_ERROR  # between two sampled log totals: over four standard errors of their difference
_MODE_REACH = 7  # standard deviations about each lesser mode, which leave out 3e-12 of its mass

Method = Literal["fine", "coarse", "sampled"]


class Integral:
    """A target, explored: its modes are found and its tails followed. Margins are computed when asked for.

    Where `target` stands in for a slower one, `whole`, that settles the tails which it leaves undecided.
    """

    @np.errstate(all="ignore")
    def __init__(self, target: LogDensity, modes: Modes | None = None, whole: LogDensity | None = None) -> None:
        self.target = target
        self.modes = find_modes(target) if modes is None else modes
        usable = np.isfinite(self.modes.log_masses[0])
        self.tails = tails.start(target, self.modes) if usable else []
        tails.walk(target, self.tails)
        if whole is not None and whole is not target and False not in [tail.converges() for tail in self.tails]:
            tails.walk(whole, [tail for tail in self.tails if tail.converges() is None])
        verdicts = [(tail.axis.end(tail.side), tail.converges()) for tail in self.tails]
        self.divergent = [end for end, verdict in verdicts if verdict is False] + target.poles(self.modes.points[0])
        self.undecided = [end for end, verdict in verdicts if verdict is None] if usable else ["every parameter varies"]
        self._margins: dict[int, Margin] = {}

    @property
    def proper(self) -> bool | None:
        return False if self.divergent else None if self.undecided else True

    def require_proper(self) -> None:
        """Refuse a posterior that is improper, or may be."""
        if self.divergent:
            raise ImproperError(
                f"The posterior is improper: its integral diverges as {' and as '.join(self.divergent)}. "
                "More varied data, a proper prior or finite bounds on the parameters can make it proper."
            )
        if self.undecided and self.tails and self.tails[0].noises[0] > MOST_NOISE:
            raise _too_noisy()
        if self.undecided:
            raise ImproperError(
                f"The posterior may be improper: whether its integral is finite as {' and as '.join(self.undecided)} "
                "could not be decided. Give a proper prior, or finite bounds on the parameters."
            )

    @property
    def _methods(self) -> list[Method]:
        """The ways to a margin, in the order in which they are tried."""
        size = len(self.target.space)
        if self.target.defeats_grid or size > FEW_AXES or self._leans_on_cliff:
            return ["sampled"]
        if self.target.sum.rough_axes:
            # A grid's far nodes would have such a term tabulated over a wide volume.
            is_small = size + self.target.sum.rough_axes <= _MOST_ROUGH_AXES
            return ["coarse", "sampled"] if is_small else ["sampled", "coarse"]
        return ["fine", "coarse", "sampled"] if size > 1 else ["fine"]

    @cached_property
    @np.errstate(all="ignore")
    def _leans_on_cliff(self) -> bool:
        """Whether the support ends amid the mass. A grid then converges far more slowly than it supposes."""
        for tail in self.tails if self.target.barriers and len(self.target.space) > 1 else ():
            near = tail.heights > tail.heights.max() - _CLIFF_FALL
            points, steps = np.array(tail.points)[near, None], _CLIFF_REACH * np.array(tail.frames)[near].mT
            if np.isinf(self.target.log(points + np.concatenate([steps, -steps], axis=1))).any():
                return True
        return False

    def complete(self, finely: bool = True, count: int | None = None) -> None:
        """Compute every margin, or the first `count`, each in the first way that is quick.

        Without `finely` no fine grid is tried, which is enough to show that a second call will succeed.
        """
        for index in range(count or len(self.target.space)):
            methods = self._methods
            if len(methods) > 1 and (not finely or self.quantile_error):
                methods = [method for method in methods if method != "fine"]
            # Once a sample has been drawn, a further margin from it costs next to nothing.
            is_sampled = any(isinstance(margin, SampledMargin) for margin in self._margins.values())
            *firsts, last = sorted(methods, key=lambda method: is_sampled and method != "sampled")
            for method in firsts:
                with suppress(AccuracyError):
                    margin = self._computed(index, method, _QUICK_WORK.get(method, 0))
                    break
            else:
                margin = self._computed(index, last, _QUICK_WORK.get(last, 0) * 2 if firsts else _MOST_WORK)
            self._keep(index, margin)

    def margin(self, index: int) -> Margin:
        """One axis's margin."""
        if index not in self._margins:
            self._keep(index, self._computed(index, self._methods[0], _MOST_WORK))
        return self._margins[index]

    @np.errstate(all="ignore")
    def _computed(self, index: int, method: Method, most_work: float) -> Margin:
        (box, tolerance), ends = self._plan(method), self.tails[2 * index : 2 * index + 2]
        if method == "sampled":
            return SampledMargin(self.sample, ends[0])
        kinks = {i: u for i, u in self.target.kinks.items() if method == "fine" or len(u) < _MANY_KINKS}
        slices = ConditionalIntegrals(replace(self.target, kinks=kinks), box, index, work.done() + most_work)
        margin = MarginalCurve(slices, ends, self.modes, tolerance)
        margin.error = 0 if method == "fine" else 2 * tolerance
        return margin

    def _keep(self, index: int, margin: Margin) -> None:
        """Each margin is a separate computation of the whole integral, so they check one another."""
        for other in self._margins.values():
            gap = abs(margin.log_total - other.log_total)
            if not gap < _MOST_GAP:
                raise AccuracyError(
                    f"The margins of {margin.axis.name} and {other.axis.name} disagree on the total mass, so "
                    "neither is certified. The posterior may have a mode or a spike that was not found."
                )
            if not margin.error and gap > self.slack:
                margin.error = gap
        self._margins[index] = margin

    @cached_property
    def sample(self) -> ImportanceSample:
        """The target as weighted points."""
        return ImportanceSample(self.target, self._plan("sampled")[0], self.modes, self.tails)

    @property
    def quantile_error(self) -> float:
        """The greatest error of any margin so far."""
        return max((margin.error for margin in self._margins.values()), default=0.0)

    @property
    def _total_is_sampled(self) -> bool:
        return "fine" not in self._methods

    @property
    def log_total_error(self) -> float:
        """The standard error of `log_total`. 0 on a fine grid."""
        return self.sample.total.error if self._total_is_sampled else self.quantile_error

    @property
    def slack(self) -> float:
        """How far two computations of the log integral may differ."""
        if self._total_is_sampled or self.quantile_error:
            return _MOST_GAP
        return min(100 * self._plan("fine")[1], 3 * _WORST[len(self.target.space)])

    def log_total(self, count: int = 2) -> float:
        """The log of the integral. On a grid, `count` margins must agree on it."""
        if self._total_is_sampled and not self._margins:
            return self.sample.total.log_total
        margins = [self.margin(index) for index in range(min(count, len(self.target.space)))]
        return margins[0].log_total

    def _plan(self, method: Method) -> tuple[Floats, float]:
        """The box outside which the mass is negligible, and the tolerance that rounding errors allow.

        It refuses a tail that is too heavy to follow, or too noisy.
        """
        size, ends, noise = len(self.target.space), [], 0.0
        tolerance, worst = (_TOLERANCES[size], _WORST[size]) if method == "fine" else (_COARSE, _COARSE_WORST)
        peak = max(tail.heights.max() for tail in self.tails)
        for tail in self.tails:
            beyond = np.exp(tail.beyond() - peak)
            last = min(int(np.count_nonzero(beyond > min(tolerance, _TOLERANCES[4]) / 30)), len(beyond) - 1)
            ends.append(tail.u[last])
            rounding = np.max((np.exp(tail.heights - peak) * tail.noises)[: last + 1])
            if beyond[last] > worst:
                raise AccuracyError(
                    f"The tail as {tail.axis.end(tail.side)} is finite, but too heavy to follow to its end. "
                    f"Give {tail.axis.name} a finite bound there, or a prior that falls faster."
                )
            if rounding > 10 * worst:
                raise _too_noisy()
            noise = max(noise, rounding / 3, beyond[last])
        box = np.reshape(ends, (-1, 2)).T
        spread = _MODE_REACH * np.linalg.norm(self.modes.frames[1:], axis=2)
        reached = np.r_[box, self.modes.points[1:] - spread, self.modes.points[1:] + spread]
        return np.array([reached.min(axis=0), reached.max(axis=0)]), max(tolerance, noise)

    @np.errstate(all="ignore")
    def mean(self, index: int) -> float:
        """A parameter's mean, which is infinite where its tail is too heavy."""
        margin = self.margin(index)
        tilt, axis = partial(_log_distance, margin), margin.axis
        if not axis.is_interval:
            verdicts = [tail.converges(tilt(tail.u)) for tail in self.tails[2 * index : 2 * index + 2]]
            if False in verdicts:
                return np.inf if verdicts[1] is False else -np.inf
            ends = self._plan("coarse" if self.quantile_error else "fine")[0][:, index]
            if None in verdicts or tilt(ends).max() - tilt(scalar(margin.centre)) > _FAR_FOR_MEAN:
                return self._heavy_mean(index, margin)
        return float(_expectation(margin, axis.value))

    @np.errstate(all="ignore")
    def direction(self, index: int) -> float:
        """The circular mean of a parameter whose range is one turn."""
        margin = self.margin(index)
        axis, radian = margin.axis, (margin.axis.high - margin.axis.low) / (2 * np.pi)
        sine = _expectation(margin, lambda u: np.sin(axis.value(u) / radian))
        return float(radian * np.arctan2(sine, _expectation(margin, lambda u: np.cos(axis.value(u) / radian))))

    def _heavy_mean(self, index: int, margin: Margin) -> float:
        """The mean through a second integral, weighted towards the tails that decide it."""
        tilt = FunctionTerm(Box([margin.axis]), lambda u: _log_distance(margin, u[0]))
        tilted = Integral(replace(self.target, terms=[*self.target.terms, tilt]))
        if tilted.divergent:
            return -np.inf if margin.axis.low == -np.inf and margin.axis.high < np.inf else np.inf
        if tilted.undecided:
            raise AccuracyError(f"Whether {margin.axis.name} has a mean could not be decided. Use its median.")
        heavy = tilted.margin(index)
        ratio = np.exp(heavy.log_total - margin.log_total)
        if margin.axis.is_line:
            return float(margin.centre + ratio * _expectation(heavy, lambda u: np.tanh(margin.to_z(u))))
        return float(margin.axis.low + ratio if np.isfinite(margin.axis.low) else margin.axis.high - ratio)


class NoiseError(AccuracyError):
    """The errors of the density's own values, and not those of its integral, are too large."""


def _too_noisy() -> NoiseError:
    return NoiseError(
        "Rounding errors in the density are too large for a certified result. If the data lie far from 0 for their "
        "spread, subtract a constant from them."
    )


def _expectation(margin: Margin, function: Elementwise) -> Floats:
    link = replace(margin.table.link, to_value=lambda z: function(margin.to_u(z)))
    return cast(Floats, replace(margin.table, link=link).mean())


def _log_distance(margin: Margin, u: Floats) -> Floats:
    """The log of a parameter's distance from its bound, or from about its centre if it has none."""
    return margin.log_stretch(margin.to_z(u)) if margin.axis.is_line else margin.axis.log_slope(u)

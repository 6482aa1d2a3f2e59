"""The posterior of a parameter, or of a function of the parameters."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
from numpy.typing import ArrayLike

from jeffreys import checks
from jeffreys.errors import AccuracyError, InputError
from jeffreys.integrate.coordinates import Axis
from jeffreys.integrate.integral import Integral
from jeffreys.integrate.marginal import Margin
from jeffreys.integrate.modes import climb
from jeffreys.integrate.sampled import QUANTILE_ERROR, smoothed
from jeffreys.integrate.terms import Mapped
from jeffreys.models.derived.points import PosteriorPoints
from jeffreys.models.likelihood.exploration import Explored
from jeffreys.models.symbolic.change_of_variable import Change
from jeffreys.numerics.blocks import Floats
from jeffreys.results.display import Value, plain
from jeffreys.results.distribution import Distribution

_ERROR = 0.001
"""The standard error sought in a quantile where points are cheap, as a share of the 95% interval's width."""
_NEGLIGIBLE = 1e-6
"""A quantity may be undefined on this share of the posterior."""
_FAR, _MOST_FROM_FAR = 1e-4, 0.02
"""If the values beyond the first share of the mass give the second share of the spread, there may be no mean."""


class Marginal(Distribution):
    """The posterior of one quantity. Beyond the range that holds all but about 1e-10 of it, its density is 0.

    Attributes:
        error: The greatest standard error of its median and 95% limits, as a share of that interval's width.
    """

    def __init__(self, margin: Margin, mean: Callable[[], float]) -> None:
        self._margin, self._axis, self._find_mean, self.error = margin, margin.axis, mean, margin.error

    @classmethod
    def of(cls, integral: Explored, index: int) -> "Marginal":
        return cls(integral.margin(index), partial(integral.mean, index))

    @np.errstate(all="ignore")
    def logpdf(self, x: ArrayLike) -> Value:
        u = self._coordinate(x)
        z = self._margin.to_z(u)
        log = self._margin.table.logpdf(z) - self._margin.log_stretch(z) - self._axis.log_slope(u)
        return plain(np.where(np.isinf(u), -np.inf, log))

    @np.errstate(all="ignore")
    def cdf(self, x: ArrayLike) -> Value:
        return self._margin.table.cdf(self._margin.to_z(self._coordinate(x)))

    def icdf(self, q: ArrayLike) -> Value:
        q = checks.within("q", q, 0, 1)
        found = self._axis.value(self._margin.to_u(self._margin.table.icdf(q)))
        return plain(np.select([q == 0, q == 1], [self._axis.low, self._axis.high], found))

    def mean(self) -> Value:
        """The mean. It is inf where it does not exist, or −inf if only the lower tail is too heavy."""
        return self._mean

    @cached_property
    def _mean(self) -> float:
        return self._find_mean()

    def _coordinate(self, x: ArrayLike) -> Floats:
        return self._axis.coordinate(np.clip(checks.floats(checks.numbers("x", x)), self._axis.low, self._axis.high))


@np.errstate(all="ignore")
def changed(integral: Integral, change: Change) -> Integral:
    """The same posterior with the quantity as a parameter, so that it has a margin of its own."""
    target = replace(integral.target, space=change.new, terms=[Mapped(change.new, integral.target.sum, change.to_old)])
    target = replace(target, hints=(), spikes={}, pole_candidates={})
    found = Integral(target, climb(target, *integral.modes.mapped(lambda u: change.to_new(u)[0])))
    found.require_proper()
    if not abs(found.margin(change.index).log_total - integral.log_total()) < found.slack + integral.slack:
        raise AccuracyError("The posterior's total mass changes with the parameters.")
    return found


@np.errstate(all="ignore")
def sampled(
    name: str, points: PosteriorPoints, function: Callable[[Floats], Floats], is_quick: bool = True
) -> Marginal:
    """The distribution of `function` of the parameter values."""
    found, weights, error = points.integral.sample.of(
        Axis(name, -np.inf, np.inf), lambda u: function(points.values(u)), _ERROR if is_quick else QUANTILE_ERROR
    )
    if (undefined := weights[np.isnan(found)].sum()) > _NEGLIGIBLE:
        raise InputError(f"{name} is undefined on {undefined:.2g} of the posterior. Check its logs and roots.")
    found, weights = found[np.isfinite(found)], weights[np.isfinite(found)] / weights[np.isfinite(found)].sum()
    if not len(found) or not np.ptp(found) > 0:
        raise InputError(f"{name} does not vary with the parameters.")
    # A quantity that is always a share, or always positive, stays so where its tails are continued.
    axis = Axis(name, 0 if found.min() > 0 else -np.inf, 1 if 0 < found.min() < found.max() < 1 else np.inf)
    levels = [_FAR, 0.16, 0.5, 0.84, 1 - _FAR]
    first, lower, centre, upper, last = np.quantile(found, levels, weights=weights, method="inverted_cdf")
    margin = Margin(axis, float(axis.coordinate(centre)), float(np.ptp(axis.coordinate(np.array([lower, upper])))))
    if not margin.width > 0:
        raise AccuracyError(f"{name} has one value on most of the posterior, so it has no density.")
    margin.table, margin.error = smoothed(margin.to_z(axis.coordinate(found)), weights), error
    spreads = weights * abs(found - centre)
    is_light = spreads[(found < first) | (found > last)].sum() < _MOST_FROM_FAR * spreads.sum()
    return Marginal(margin, partial(float, weights @ found) if is_light else _no_mean)


def _no_mean() -> float:
    raise AccuracyError("This quantity's tail is so heavy that it may have no mean. Use its median.")

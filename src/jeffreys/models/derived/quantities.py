"""The posterior of a function of the parameters."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from jeffreys.errors import AccuracyError, InputError
from jeffreys.integrate.coordinates import Axis, Box
from jeffreys.integrate.grid import Integral
from jeffreys.integrate.log_density import LogDensity
from jeffreys.integrate.peaks import climb
from jeffreys.integrate.sampled import QUANTILE_ERROR, smoothed
from jeffreys.models.derived.points import Points
from jeffreys.models.symbolic.change import Change
from jeffreys.numerics.blocks import Floats
from jeffreys.results.display import Value
from jeffreys.results.distribution import Link, Tabulated

_ERROR = 0.001
"""The standard error sought in a quantile where points are cheap, as a share of the 95% interval's width."""
_NEGLIGIBLE = 1e-6
"""A quantity may be undefined on this share of the posterior."""
_FAR, _MOST_FROM_FAR = 1e-4, 0.02
"""If the values beyond the first share of the mass give the second share of the spread, there may be no mean."""


@np.errstate(all="ignore")
def changed(integral: Integral, change: Change) -> Integral:
    """The same posterior with the quantity as a parameter, so that it has a margin of its own."""
    modes, size = integral.modes, len(change.new)
    target = replace(integral.target, space=change.new, terms=[_Changed(change.new, change, integral.target)])
    target = replace(target, hints=(), spikes={}, suspects={})
    points = change.to_new(modes.points.T).T
    stepped = (modes.points[:, None] + modes.frames.swapaxes(1, 2) / 100).reshape(-1, size)
    frames = 100 * (change.to_new(stepped.T).T.reshape(-1, size, size) - points[:, None]).swapaxes(1, 2)
    found = Integral(target, climb(target, points, frames))
    found.require_proper()
    found.margin(change.index)
    if not abs(found.margin(change.index).log_total - integral.log_total()) < found.slack + integral.slack:
        raise AccuracyError("The posterior's total mass changes with the parameters.")
    return found


@dataclass(frozen=True)
class _Changed:
    space: Box
    change: Change
    whole: LogDensity

    def log(self, u: Floats) -> Floats:
        old = self.change.to_old(u)
        logs = (term.log(self.whole.coordinates_for(term, old)) for term in self.whole.terms)
        return sum(logs, -self.change.log_slope(old))

    def noise(self, u: Floats) -> Floats:
        return self.whole.noise(self.change.to_old(u).T)


@dataclass(frozen=True, repr=False, eq=False)
class Sampled(Tabulated):
    """A quantity's distribution from weighted quasi-random points.

    Attributes:
        error: The greatest standard error of its median and 95% limits, as a share of that interval's width.
    """

    error: float = 0.0
    average: float = np.nan

    def mean(self) -> Value:
        if np.isnan(self.average):
            raise AccuracyError("This quantity's tail is so heavy that it may have no mean. Use its median.")
        return self.average


@np.errstate(all="ignore")
def sampled(name: str, points: Points, function: Callable[[Floats], Floats], is_quick: bool = True) -> Sampled:
    """The distribution of `function` of the parameter values."""
    found, weights, error = points.sampler.of(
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
    scale = _Scale(axis, float(axis.coordinate(centre)), float(np.ptp(axis.coordinate(np.array([lower, upper])))))
    if not scale.width > 0:
        raise AccuracyError(f"{name} has one value on most of the posterior, so it has no density.")
    table = smoothed(scale.to_z(found), weights)
    spreads = weights * abs(found - centre)
    is_light = spreads[(found < first) | (found > last)].sum() < _MOST_FROM_FAR * spreads.sum()
    link, average = Link(scale.to_value, scale.to_z, scale.log_slope), float(weights @ found) if is_light else np.nan
    return Sampled(table.kernel, table.edges, (), table.support, link, error, average)


@dataclass(frozen=True)
class _Scale:
    """z = asinh((u − centre)/width) in an axis's coordinate u."""

    axis: Axis
    centre: float
    width: float

    def to_z(self, value: Floats) -> Floats:
        return np.arcsinh((self.axis.coordinate(value) - self.centre) / self.width)

    def to_value(self, z: Floats) -> Floats:
        return self.axis.value(self.centre + self.width * np.sinh(z))

    def log_slope(self, z: Floats) -> Floats:
        return self.axis.log_slope(self.centre + self.width * np.sinh(z)) + np.log(self.width * np.cosh(z))

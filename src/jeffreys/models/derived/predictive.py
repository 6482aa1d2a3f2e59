"""The distribution of an observation in one group, at given values of the covariates."""

import reprlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from jeffreys import checks, names
from jeffreys.errors import AccuracyError, InputError
from jeffreys.integrate.coordinates import Axis
from jeffreys.models.derived.points import PosteriorPoints
from jeffreys.models.likelihood import probabilities
from jeffreys.models.likelihood.observations import Observations
from jeffreys.models.symbolic.density import Density
from jeffreys.numerics.blocks import Floats, scalar
from jeffreys.numerics.roots import find_root
from jeffreys.results.display import Value, plain
from jeffreys.results.distribution import Distribution

_REACHES = (3.0, 45.0)
"""Quantiles are sought within sinh of these many spreads of the data, the nearer first."""
_CELLS = 2**18  # values of x times parameter points that are worked on at once
_FAR, _MOST_FROM_FAR = 1e-9, 1e-4
"""A mean leaves out this share of the mass at each end, which may move it by the second share of the spread."""
_MOST_INTEGERS = 4000  # a mean over more counts is integrated, and not summed


@dataclass(frozen=True)
class Population:
    """One group's density, with where its parameters lie among all, and the rows that were seen in it."""

    density: Density
    own: list[int]
    rows: Observations
    given: Sequence[Floats] = ()

    @property
    def is_quick(self) -> bool:
        """Whether its cdf has a closed form."""
        return probabilities.of(self.density).cost == 1

    def inputs(self, values: Floats) -> list[Floats]:
        return [*values[self.own], *self.given]

    def log_tail(self, side: int, x: Floats, values: Floats) -> Floats:
        return probabilities.of(self.density).tail(side, x, self.inputs(values))

    def log_density(self, x: Floats, values: Floats) -> Floats:
        low, high = self.density.ends(*self.inputs(values))
        inside = (x >= low) & (x <= high) & ((x == np.floor(x)) | (not self.density.discrete))
        return np.where(inside, np.fmax(self.density.log_at(x, self.inputs(values)), -np.inf), -np.inf)

    def quantile(self, level: Floats, values: Floats) -> Floats:
        """The quantile at each point of parameter values. Those, the level and the covariates broadcast."""
        known, side = probabilities.of(self.density), 1 if np.min(level) > 0.5 else -1
        return self.solved(lambda x, *inputs: known.tail(side, x, inputs), side, level, *self.inputs(values))

    @np.errstate(all="ignore")
    def solved(self, log_tail: Callable[..., Floats], side: int, level: Floats, *inputs: Floats) -> Floats:
        """The least x whose cdf reaches `level`, where `log_tail(x, *inputs)` is the log of the tail on that `side`."""

        def excess(t: Floats, score: Floats, *inputs: Floats) -> Floats:
            x = np.floor(self.stretched(t)) + (side > 0) if self.density.discrete else self.stretched(t)
            return np.clip(-side * special.ndtri_exp(np.minimum(log_tail(x, *inputs), 0)), -40, 40) - score

        args = np.broadcast_arrays(special.ndtri(level), *inputs)
        found = np.full(args[0].shape, np.nan)
        for reach in np.array(_REACHES):
            if np.any(left := np.isnan(found)):
                found[left] = find_root(excess, -reach, reach, *(each[left] for each in args), tolerance=1e-8)
        if np.any(left := np.isnan(found)):
            below = excess(np.zeros(np.count_nonzero(left)), *(each[left] for each in args))
            found[left] = np.inf * -np.sign(below)
        return np.round(self.stretched(found)) + 0.0 if self.density.discrete else self.stretched(found)

    def stretched(self, t: Floats) -> Floats:
        """Values of x, evenly spaced in t among the data and ever further apart beyond them."""
        axis, centre, spread = self._scale
        return axis.value(centre + spread * np.sinh(t))

    @cached_property
    def _scale(self) -> tuple[Axis, float, float]:
        axis = Axis("x", -np.inf, np.inf) if self.density.discrete else self.density.x_axis
        y = axis.coordinate(self.rows.values)
        y = y[np.isfinite(y)] if np.isfinite(y).any() else np.zeros(1)
        return axis, float(np.median(y)), float(np.std(y)) or 1.0


def populations(density: Density, sample: Observations) -> list[Population]:
    """The population of each group, with no values for the covariates."""
    pairs = zip(density.parts, sample.parts(), strict=True)
    return [Population(part, density.space.positions(part.space), rows) for part, rows in pairs]


def population(density: Density, sample: Observations, group: Any, at: Mapping[str, float] | None) -> Population:
    """The population that a user asks about."""
    if (group is None) == bool(sample.levels):
        wanted = f"Say which group is meant, with group: {checks.listing(sample.levels)}."
        raise InputError(wanted if sample.levels else "group applies only to a posterior of several groups.")
    index = names.find(str(group), sample.levels, "group", "the posterior") if sample.levels else 0
    found, at = populations(density, sample)[index], {} if at is None else at
    needed = found.density.given.names
    if not isinstance(at, Mapping) or set(at) != set(needed):
        wanted = f"give one value for each of {checks.listing(needed)}" if needed else "be left out: nothing is given"
        example = f" Write at={{{needed[0]!r}: 2}}, or in a command --at {needed[0]}=2." if needed else ""
        raise InputError(f"at must {wanted}{f', not {reprlib.repr(at)}' if at else ''}.{example}")
    given = [scalar(checks.single(name, checks.within(name, at[name]))) for name in needed]
    for axis, value in zip(found.density.given.axes, given, strict=True):
        if value < axis.low:
            raise InputError(f"{axis.name} is never negative in the data, and so cannot be {value:g} in at.")
    return replace(found, given=given)


class Predictive(Distribution):
    """The distribution of a new observation: the model's, averaged over the posterior.

    For a discrete model `pdf` is the probability of a value, and quantiles are whole numbers.
    """

    def __init__(self, population: Population, points: PosteriorPoints) -> None:
        self._population, self.discrete = population, population.density.discrete
        self._values, self._weights = points.rule(16 if population.is_quick else 2)
        self._known: dict[int, dict[float, float]] = {-1: {}, 1: {}}

    def logpdf(self, x: ArrayLike) -> Value:
        return plain(self._mixed(self._population.log_density, checks.floats(checks.numbers("x", x))))

    def cdf(self, x: ArrayLike) -> Value:
        return plain(np.exp(self._log_tail(-1, checks.floats(checks.numbers("x", x)))))

    def icdf(self, q: ArrayLike) -> Value:
        q = checks.floats(checks.within("q", q, 0, 1))
        low, high = self._population.density.ends(*self._population.inputs(self._values))
        found = np.select([q == 0, q == 1], [np.min(low), np.max(high)], np.nan)
        for side, wanted in ((-1, (q > 0) & (q <= 0.5)), (1, (q > 0.5) & (q < 1))):
            if np.any(wanted):
                found[wanted] = self._population.solved(partial(self._log_tail, side), side, np.asarray(q)[wanted])
        return plain(found)

    def mean(self) -> Value:
        first, lower, centre, upper, last = self.quantiles(_FAR, 0.16, 0.5, 0.84, 1 - _FAR)
        spread = max(upper - lower, self.discrete)
        if not _FAR * (last - first) < _MOST_FROM_FAR * spread:
            raise AccuracyError("The predictive's tail is so heavy that it may have no mean. Use its median.")
        if self.discrete and last - first < _MOST_INTEGERS:
            x = np.arange(first, last + 1)
            return float(np.exp(self.logpdf(x)) @ x)
        # The mean is the median, plus the integral of the upper tail, less that of the lower.
        nodes, weights = np.polynomial.legendre.leggauss(100)
        total = centre
        for side, end in ((-1, first), (1, last)):
            half = np.arcsinh(abs(end - centre) / spread) / 2
            t = half * (1 + nodes)
            tail = np.exp(self._log_tail(side, centre + side * (spread * np.sinh(t) + self.discrete * 1e-9)))
            total += side * half * spread * (weights * np.cosh(t)) @ tail
        return float(total)

    def _log_tail(self, side: int, x: Floats) -> Floats:
        log = partial(self._population.log_tail, side)
        if not self.discrete:
            return np.minimum(self._mixed(log, x), 0)
        # A search for a quantile meets the same few whole numbers again and again.
        known, whole = self._known[side], np.ravel(np.ceil(x) if side > 0 else np.floor(x)).tolist()
        if new := [each for each in set(whole) if each not in known and not np.isnan(each)]:
            known |= dict(zip(new, np.minimum(self._mixed(log, np.array(new)), 0), strict=True))
        return np.reshape([known.get(each, np.nan) for each in whole], np.shape(x))

    @np.errstate(all="ignore")
    def _mixed(self, log: Callable[[Floats, Floats], Floats], x: Floats) -> Floats:
        blocks = np.array_split(np.ravel(x), 1 + np.size(x) * len(self._weights) // _CELLS)
        logs = (np.fmax(log(block[:, None], self._values), -np.inf) + np.log(self._weights) for block in blocks)
        found = np.concatenate([special.logsumexp(block, axis=1) for block in logs]).reshape(np.shape(x))
        return np.where(np.isnan(x), np.nan, found)

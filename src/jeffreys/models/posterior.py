"""The posterior of a model's parameters, and its marginal distributions."""

import zlib
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from jeffreys import checks
from jeffreys.integrate.grid import Integral
from jeffreys.models import circle
from jeffreys.models.circle import OnCircle
from jeffreys.models.likelihood.moving_support import MovingSupport
from jeffreys.models.likelihood.observations import Observations
from jeffreys.models.priors.prior import Prior
from jeffreys.models.symbolic.density import Density
from jeffreys.numerics.blocks import Floats
from jeffreys.results import words
from jeffreys.results.by_name import ByName
from jeffreys.results.display import Columns, Grid, Result, Value, View, plain
from jeffreys.results.distribution import Distribution
from jeffreys.results.words import rows_fact

if TYPE_CHECKING:
    from jeffreys.plots.layout import Plot

MOST_DRAWS = 10**7

_SAMPLED = Counter[int]()
"""For each fingerprint, how many posteriors have been sampled without a seed."""


class Marginal(Distribution):
    """The posterior of one parameter. Beyond the range that holds all but about 1e-10 of it, its density is 0."""

    def __init__(self, integral: Integral | MovingSupport, index: int) -> None:
        self._integral, self._index, self._margin = integral, index, integral.margin(index)
        self._axis = self._margin.axis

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
        return self._integral.mean(self._index)

    def _coordinate(self, x: ArrayLike) -> Floats:
        return self._axis.coordinate(np.clip(checks.floats(checks.numbers("x", x)), self._axis.low, self._axis.high))


class Posterior(Result):
    """A proper posterior, as `Model.posterior` gives it. `posterior[name]` is a parameter's `Distribution`.

    Attributes:
        prior: The prior that it rests on.
        params: The bounds of each parameter.
        angles: The parameters whose range is one turn of a circle. They are summarised around their mean direction.
        n: The observations used.
        dropped: The observations left out as missing.
    """

    def __init__(
        self, integral: Integral | MovingSupport, prior: Prior, sample: Observations, model: str, density: Density
    ) -> None:
        self.prior, self.params, self.n, self.dropped = prior, prior.params, sample.n, sample.dropped
        self._integral, self._model, self._sample, self._density = integral, model, sample, density
        self.angles = circle.angles(density, sample)
        marginals: list[Distribution] = [Marginal(integral, index) for index in range(len(self.params))]
        for index, name in enumerate(self.params):
            if name in self.angles and isinstance(integral, Integral):
                marginals[index] = OnCircle(marginals[index], integral.margin(index).axis, integral.direction(index))
        self._marginals = ByName[Distribution](self.params, marginals, "parameter")

    def __getitem__(self, name: str) -> Distribution:
        return self._marginals[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.params)

    def sample(
        self, draws: int = 1000, *, seed: int | np.random.Generator | None = None, chains: int | None = None
    ) -> dict[str, Floats]:
        """Independent joint draws, by parameter. With `chains`, each array has ArviZ's shape (chains, draws).

        Each posterior has a random stream of its own, so the draws of two can be compared, and a script gives the
        same draws each time that it runs.

        Args:
            seed: A whole number, which is mixed with the model and the data, or a NumPy Generator to draw from.
        """
        sizes = {"draws": draws} if chains is None else {"chains": chains, "draws": draws}
        shape = [int(checks.single(name, checks.count(name, size, 1))) for name, size in sizes.items()]
        total = int(checks.within("The number of draws", np.prod(shape, dtype=float), 1, MOST_DRAWS))
        drawn = dict(zip(self.params, self._integral.values_drawn(total, self._generator(seed)), strict=True))
        for name, marginal in self._marginals.items():
            if isinstance(marginal, OnCircle):
                drawn[name] = marginal.on_turn(drawn[name])
        return {name: row.reshape(shape) for name, row in drawn.items()}

    def _generator(self, seed: int | np.random.Generator | None) -> np.random.Generator:
        if isinstance(seed, np.random.Generator):
            return seed
        if seed is None:
            return np.random.default_rng([self._fingerprint, self._serial])
        return np.random.default_rng([self._fingerprint, 0, int(checks.single("seed", checks.count("seed", seed)))])

    @cached_property
    def _fingerprint(self) -> int:
        described = f"{self._model} {self.params} {self.prior.title} {self.prior.summary()}".encode()
        return zlib.crc32(described + np.array([self._sample.values, self._sample.counts], "<f8").tobytes())

    @cached_property
    def _serial(self) -> int:
        """Tells apart equal posteriors, such as those of two arms with the same counts."""
        _SAMPLED[self._fingerprint] += 1
        return _SAMPLED[self._fingerprint]

    @cached_property
    def _quantiles(self) -> Floats:
        return np.array([self[name].quantiles(0.5, 0.025, 0.975) for name in self])

    def columns(self) -> Columns:
        median, lower, upper = self._quantiles.T
        names = np.array(list(self.params), object)
        summary = {"parameter": names, "median": median, "lower": lower, "upper": upper}
        return summary | {"prior": self.prior.kind, "n": self.n, "dropped": self.dropped}

    def view(self) -> View:
        rows = [[name, *words.interval(*row)] for name, row in zip(self, self._quantiles, strict=True)]
        prior = f"{self.prior.title} ∝ {self.prior.summary()}"
        facts = [("Model", self._model), ("Prior", prior), *self.prior.bounds_facts(), rows_fact(self.n, self.dropped)]
        facts += self._sample.facts()
        if self.angles:
            facts.append(("Angles", f"{', '.join(self.angles)}: on the circle, so an interval may run past a bound"))
        return View("Posterior", facts, [Grid(["Parameter", "Median", "95% interval"], rows)])

    def conclusion(self) -> str:
        shown = zip(self, (words.interval(*row) for row in self._quantiles), strict=True)
        parts = (f"{name} is {median} (95% interval {ends})" for name, (median, ends) in shown)
        return f"The posterior median of {', and of '.join(parts)}."

    def plots(self) -> "dict[str, Plot]":
        from jeffreys.models import plots

        return plots.of_posterior(self)

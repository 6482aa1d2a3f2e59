"""The posterior of a model's parameters, and its marginal distributions."""

import copy
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from jeffreys import checks
from jeffreys.errors import InputError, JeffreysError, NoPosteriorError
from jeffreys.integrate.integral import Integral
from jeffreys.models import circle
from jeffreys.models.circle import OnCircle
from jeffreys.models.derived import predictive, quantities
from jeffreys.models.derived.check import FitCheck, check
from jeffreys.models.derived.points import PosteriorPoints
from jeffreys.models.derived.quantities import Marginal
from jeffreys.models.likelihood.exploration import Explored
from jeffreys.models.likelihood.observations import Observations
from jeffreys.models.priors.prior import Prior
from jeffreys.models.symbolic import formula
from jeffreys.models.symbolic.change_of_variable import changes_to
from jeffreys.models.symbolic.density import Density
from jeffreys.models.symbolic.parameters import Space
from jeffreys.models.symbolic.program import Program
from jeffreys.numerics.blocks import Floats
from jeffreys.results import words
from jeffreys.results.by_name import ByName
from jeffreys.results.display import Columns, Grid, Plots, Result, View
from jeffreys.results.distribution import Distribution
from jeffreys.results.words import rows_fact

MOST_DRAWS = 10**7

_SAMPLED = Counter[int]()
"""For each fingerprint, how many posteriors have been sampled without a seed."""


class Posterior(Result):
    """A proper posterior, as `Model.posterior` gives it.

    `posterior["mu"]` is a parameter's `Distribution`, and `posterior["mu/sigma"]` that of any formula of them.

    Attributes:
        prior: The prior that it rests on.
        params: The bounds of each parameter.
        angles: The parameters whose range is one turn of a circle. They are summarised around their mean direction.
        n: The observations used.
        dropped: The observations left out as missing.
        error: Where a fine grid could not serve, the greatest standard error of any parameter's median or 95% limits,
            as a share of that interval's width. Otherwise 0.
    """

    def __init__(self, integral: Explored, prior: Prior, sample: Observations, model: str, density: Density) -> None:
        self.prior, self.params, self.n, self.dropped = prior, prior.params, sample.n, sample.dropped
        self._integral, self._model, self._sample, self._density = integral, model, sample, density
        self.angles, self.error = circle.angles(density, sample), integral.quantile_error
        marginals: list[Distribution] = [Marginal.of(integral, index) for index in range(len(self.params))]
        for index, name in enumerate(self.params):
            if name in self.angles and isinstance(integral, Integral):
                marginals[index] = OnCircle(marginals[index], integral.margin(index).axis, integral.direction(index))
        self._marginals = ByName[Distribution](self.params, marginals, "parameter")
        self._points, self._formulas = PosteriorPoints(integral), dict[str, Distribution]()
        self._shown = {name: self[name] for name in (*self.params, *prior.order[:1])}

    def __getitem__(self, name: str) -> Distribution:
        if not isinstance(name, str) or name.strip(" `").isidentifier():
            return self._marginals[name]
        if name not in self._formulas:
            self._formulas[name] = self._of_formula(name)
        return self._formulas[name]

    def __contains__(self, name: object) -> bool:
        return name in self.params

    def _of_formula(self, text: str) -> Distribution:
        """By quadrature where the quantity can take the place of a parameter, and otherwise from weighted points."""
        expression, integral = formula.parse(text, self.params, "The quantity"), self._integral
        if isinstance(integral, Integral) and not (integral.quantile_error or integral.target.kinks or self.angles):
            for change in changes_to(text, expression, Space(integral.target.space.axes))[:1]:
                with suppress(NoPosteriorError):
                    return Marginal.of(quantities.changed(integral, change), change.index)
        space = self._density.space
        program = Program(space.symbols, [expression])
        return quantities.sampled(text, self._points, lambda values: program(*self._on_turn(values))[0] + 0 * values[0])

    def _on_turn(self, values: Sequence[Floats] | Floats) -> list[Floats]:
        pairs = zip(self._marginals.values(), values, strict=True)
        return [marginal.on_turn(row) if isinstance(marginal, OnCircle) else row for marginal, row in pairs]

    def quantile(self, q: float, *, at: Mapping[str, float] | None = None, group: Any = None) -> Distribution:
        """The posterior of the population's quantile: the value that a share `q` of all observations lie below.

        A B10 life is `quantile(0.1)`, and the 100-year level of annual maxima is `quantile(0.99)`.

        Args:
            at: The value of each `given` column.
            group: With groups, the label of the one that is meant.

        Examples:
            >>> jf.family("exponential").posterior([0.8, 2.1, 0.3, 1.4]).quantile(0.5)
            Distribution(median 0.868, 95% interval [0.36..., 2.9...])
        """
        level = np.array(checks.single("q", checks.probability("q", q)))
        if self._density.discrete:
            raise InputError("A discrete model's quantile is a whole number, with no density. Use predictive instead.")
        chosen = predictive.population(self._density, self._sample, group, at)
        return quantities.sampled(f"the {q:g} quantile", self._points, partial(chosen.quantile, level), chosen.is_quick)

    def predictive(self, *, at: Mapping[str, float] | None = None, group: Any = None) -> Distribution:
        """The distribution of a new observation, ∫ f(x | θ)·p(θ | data) dθ. `at` and `group` are as for `quantile`.

        Examples:
            >>> jf.family("exponential").posterior([0.8, 2.1, 0.3, 1.4]).predictive()
            Distribution(median 0.870, 95% interval [0.0292, 6.97])
        """
        return predictive.Predictive(predictive.population(self._density, self._sample, group, at), self._points)

    def check(self) -> FitCheck:
        """Whether the model fits the data, by Neyman's smooth test. A small `p_value` says that it does not."""
        return check(self._density, self._sample, self._points, self._model)

    @cached_property
    def _fit(self) -> FitCheck | None:
        with suppress(JeffreysError):
            return self.check()
        return None

    def summary(
        self,
        *,
        quantities: Sequence[str] = (),
        quantiles: Sequence[float] = (),
        predictive: bool = False,
        at: Mapping[str, float] | None = None,
    ) -> Self:
        """A copy with more rows in its table, its frame and its report. Each group gets its own.

        Args:
            quantities: Formulas of the parameters to estimate too, such as "mu_1 - mu_2".
            quantiles: Quantiles of the population to estimate too, such as 0.99 for a 100-year level.
            predictive: Also give the median and 95% interval of a new observation.
            at: For those two, the value of each given column; in a command, as dose=2.
        """
        extended = copy.copy(self)
        formulas = [quantities] if isinstance(quantities, str) else quantities
        extended._shown = self._shown | {text: self[text] for text in formulas}
        if not (levels := np.ravel(checks.probability("quantiles", quantiles)).tolist()) and not predictive and at:
            raise InputError("at applies only to quantiles and to the predictive. Ask for one of them.")
        where = "".join(f", {name} = {words.given(value)}" for name, value in (at or {}).items())
        for group in self._sample.levels or [None]:
            label = where if group is None else f", {group}{where}"
            extended._shown |= {f"{q:g} quantile{label}": self.quantile(q, at=at, group=group) for q in levels}
            if checks.flag("predictive", predictive):
                extended._shown[f"new observation{label}"] = self.predictive(at=at, group=group)
        vars(extended).pop("_quantiles", None)
        return extended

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
        drawn = self._on_turn(self._points.drawn(total, self._generator(seed)))
        return {name: row.reshape(shape) for name, row in zip(self.params, drawn, strict=True)}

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
        return np.array([each.quantiles(0.5, 0.025, 0.975) for each in self._shown.values()])

    def columns(self) -> Columns:
        median, lower, upper = self._quantiles.T
        names = np.array(list(self._shown), object)
        summary: Columns = {"parameter": names, "median": median, "lower": lower, "upper": upper}
        fit = self._fit.p_value if self._fit else np.nan
        summary |= {"prior": self.prior.kind, "n": self.n, "dropped": self.dropped, "excluded": self.excluded}
        return summary | {"fit_p_value": fit, "error": self.error}

    def descriptive_columns(self) -> Columns:
        return self._sample.described()

    def view(self) -> View:
        rows = [[name, *words.interval(*row)] for name, row in zip(self._shown, self._quantiles, strict=True)]
        facts = [("Model", self._model), ("Prior", self.prior.described()), *self.prior.bounds_facts()]
        facts += [rows_fact(self.n, self.dropped), *self._sample.facts()]
        if self.error:
            facts.append(("Accuracy", f"standard errors are at most {self.error:.2%} of an interval's width"))
        if self.angles:
            facts.append(("Angles", f"{', '.join(self.angles)}: on the circle, so an interval may run past a bound"))
        return View("Posterior", facts, [Grid(["Parameter", "Median", "95% interval"], rows)], self._warnings())

    def _warnings(self) -> list[str]:
        return [self._fit.conclusion()] if self._fit and self._fit.is_poor else []

    def conclusion(self) -> str:
        shown = zip(self._shown, (words.interval(*row) for row in self._quantiles), strict=True)
        parts = (f"{median} {ends} for {name}" for name, (median, ends) in shown)
        return " ".join([f"The posterior median, with its 95% interval, is {'; '.join(parts)}.", *self._warnings()])

    def plots(self) -> Plots:
        from jeffreys.models import plots
        from jeffreys.models.derived.plots import of_data

        groups = predictive.populations(self._density, self._sample)
        estimates = {name: each for name, each in self._shown.items() if not isinstance(each, predictive.Predictive)}
        return plots.of_posterior(self, estimates) | {"data": of_data(groups, self._points, self._model)}

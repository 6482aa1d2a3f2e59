"""Bayes factors of very many regression models on the same rows, and what an exploration of them returns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np

from jeffreys.checks import Numbers
from jeffreys.numerics.blocks import Floats, Indices, Mask, elementwise, scalar
from jeffreys.numerics.curves import look_up, pieces_of_degree
from jeffreys.numerics.gmixture import GPrior, log_bf_given_g, log_regression_bf
from jeffreys.numerics.quadrature import TOLERANCE

DRAWN = 1024
"""How many models stand for the posterior in intervals and predictions. Up to here, all of them do."""
_DEGREE = 9

Scorer = Callable[[Floats, Any, Sequence[int]], list[Floats]]
"""From 1 − R² and the number of columns, the log Bayes factors with each of some numbers added to the columns."""


class Exploration(NamedTuple):
    """The best models, and averages over all of them. Bayes factors are against the intercept alone."""

    included: Mask
    log_bf: Floats
    log_prior: Floats
    log_total: float
    """The log of prior probability times Bayes factor, summed over all models."""
    log_odds: Floats
    """Each optional term's posterior log odds of being in the model."""
    mean: Floats
    """The averaged intercept less the response's mean, then the slopes, all in standardised units."""
    variance: Floats
    drawn: Mask
    """Models that stand for the posterior."""
    weights: Floats
    """Each drawn model's share of the posterior."""
    drawn_means: Floats | None = None
    """The posterior mean in each of them, where the exploration has it anyway."""


def priorities(log_weights: Floats, rng: np.random.Generator) -> Floats:
    """For priority sampling (Duffield, Lund and Thorup 2007), which keeps every model of much weight."""
    return log_weights + rng.standard_exponential(len(log_weights))


def draw(log_weights: Floats, priority: Floats) -> tuple[Indices, Floats]:
    """The positions of the models of highest priority, and shares that make up for the others without bias."""
    order = np.argsort(-priority)
    raised = np.maximum(log_weights[order[:DRAWN]], priority[order[DRAWN:]].max(initial=-np.inf))
    weights = np.exp(raised - raised.max())
    return order[:DRAWN][weights > 0], weights[weights > 0] / weights.sum()


class GridOfG(NamedTuple):
    """The prior of g on points."""

    g: Floats
    log_weights: Floats
    power: float

    def posterior(self, explained: Floats, unexplained: Floats, sizes: Any) -> Floats:
        """A row for each model, in proportion to the points' posterior probabilities."""
        log_mass = log_bf_given_g(explained[:, None], unexplained[:, None], self.power, sizes[:, None], self.g)
        log_mass += self.log_weights
        return cast(Floats, np.exp(np.maximum(log_mass - log_mass.max(axis=1, keepdims=True), -300)))


@dataclass(frozen=True)
class SlopePrior:
    """A g-prior or a mixture of them, for `n` rows that leave the dispersion `df` degrees of freedom about the mean."""

    kind: GPrior
    scale: float
    n: float
    df: float

    @property
    def power(self) -> float:
        return self.df / 2

    def grid(self, columns: int, least_unexplained: float) -> GridOfG:
        """Points even in log g, as close as the narrowest posterior's standard deviation."""
        if self.kind == "g":
            return GridOfG(np.array([self.scale]), np.zeros(1), self.power)
        step, log_rate = min(0.4, np.sqrt(2 / columns)), np.log(self.n * self.scale**2 / 2)
        low = log_rate - np.log(30 + columns) if self.kind == "jzs" else -16 - np.log(self.scale + columns)
        log_g = np.arange(low, max(log_rate, np.log(self.n + self.df * (1 / least_unexplained - 1))) + 20, step)
        if self.kind == "jzs":
            log_density = (log_rate - log_g - np.log(np.pi)) / 2 - np.exp(log_rate - log_g)
        else:
            log_density = np.log(self.scale / 2 - 1) + log_g - self.scale / 2 * np.logaddexp(0, log_g)
        log_weights = log_density + np.log(step)
        # Only a model without slopes survives beyond the last point, and it does not depend on g.
        log_weights[-1] = np.log(max(1 - np.exp(log_weights[:-1]).sum(), 1e-300))
        return GridOfG(np.exp(log_g), log_weights, self.power)

    def log_bf(self, unexplained: Floats, size: Any) -> Floats:
        """Against the intercept alone, for models of `size` columns."""
        left = np.minimum(unexplained, 1.0)
        return np.where(size, self.of_shares(1 - left, left, np.maximum(size, 1.0)), 0)

    def of_shares(self, explained: Floats, unexplained: Floats, size: Numbers) -> Floats:
        """The log Bayes factors from R² and 1 − R², so that neither loses its digits, for models with a slope."""
        scale = self.scale * (self.n / (self.df + 1)) ** 0.5 if self.kind == "jzs" else self.scale
        function = partial(log_regression_bf, self.kind)
        return elementwise(function, explained, unexplained, scalar(self.df + 1), size, scalar(scale))

    def scorer(self, sizes: Indices, least_unexplained: float, models: int) -> Scorer:
        """The quickest way to score so many `models` of these `sizes`: one by one, or from a table of curves.

        For each size, log BF is a smooth curve in log(1 + the log likelihood ratio). The pieces of polynomial
        that stand for it are halved until their last two Chebyshev coefficients are negligible.
        """
        reach = np.log1p(-self.power * np.log(min(least_unexplained, 1))) * (1 + 1e-6) + 1e-6
        pieces = int(np.ceil(reach * (2 + np.sqrt(sizes.max()) / 2)))
        while self.kind != "g" and pieces * (_DEGREE + 3) * len(sizes) < models:
            rule = pieces_of_degree(_DEGREE)
            log_left = -np.expm1((np.arange(pieces) + rule.points[:, None, None]) * (reach / pieces)) / self.power
            values = self.of_shares(-np.expm1(log_left), np.exp(log_left), sizes[:, None])
            powers = np.zeros((_DEGREE + 1, sizes.max() + 1, pieces))
            powers[:, sizes], error = rule.fit(values)
            # Models are compared by differences, so the error may not grow with the log Bayes factor.
            if np.all(error < 10 * TOLERANCE + 1e-13 * abs(values.mean(axis=0))):
                return partial(self._look_up, powers, pieces / reach)
            pieces *= 2
        return lambda unexplained, size, extras: [self.log_bf(unexplained, size + extra) for extra in extras]

    def _look_up(
        self, powers: Floats, density: float, unexplained: Floats, size: Any, extras: Sequence[int]
    ) -> list[Floats]:
        pieces = powers.shape[-1]
        place = np.log(1 - self.power * np.log(np.minimum(unexplained, 1))) * density
        piece = np.minimum(place.astype(np.intp), pieces - 1)
        place, index = place - piece, size * pieces + piece
        return [look_up(powers[:, extra:].reshape(_DEGREE + 1, -1), index, place) for extra in extras]

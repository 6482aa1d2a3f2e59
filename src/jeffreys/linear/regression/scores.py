"""Bayes factors of very many regression models on the same rows, and what an exploration of them returns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import chebyshev
from numpy.typing import NDArray

from jeffreys.checks import Numbers
from jeffreys.numerics.blocks import Floats, elementwise, scalar
from jeffreys.numerics.gmixture import GPrior, log_regression_bf
from jeffreys.numerics.quadrature import TOLERANCE

_DEGREE = 9
_POINTS = chebyshev.chebpts1(_DEGREE + 3)
_TO_SERIES = np.linalg.inv(chebyshev.chebvander(_POINTS, _DEGREE + 2))
_TO_POWERS = np.linalg.solve(np.vander(_POINTS[2:], increasing=True), chebyshev.chebvander(_POINTS[2:], _DEGREE))

Scorer = Callable[[Floats, Any, Sequence[int]], list[Floats]]
"""From 1 − R² and the number of columns, the log Bayes factors with each of some numbers added to the columns."""


class Exploration(NamedTuple):
    """The best models, and averages over all of them. Bayes factors are against the intercept alone."""

    included: NDArray[np.bool_]
    log_bf: Floats
    log_prior: Floats
    log_total: float
    """The log of prior probability times Bayes factor, summed over all models."""
    log_odds: Floats
    """Each optional term's posterior log odds of being in the model."""
    mean: Floats
    """The averaged intercept less the response's mean, then the slopes, all in standardised units."""
    variance: Floats


@dataclass(frozen=True)
class SlopePrior:
    """A g-prior or a mixture of them, for `n` rows."""

    kind: GPrior
    scale: float
    n: int

    @property
    def power(self) -> float:
        return (self.n - 1) / 2

    def log_bf(self, unexplained: Floats, size: Any) -> Floats:
        """Against the intercept alone, for models of `size` columns."""
        left = np.minimum(unexplained, 1.0)
        return np.where(size, self._log_bf(1 - left, left, np.maximum(size, 1.0)), 0)

    def _log_bf(self, explained: Floats, unexplained: Floats, size: Numbers) -> Floats:
        function = partial(log_regression_bf, self.kind)
        return elementwise(function, explained, unexplained, scalar(self.n), size, scalar(self.scale))

    def scorer(self, sizes: NDArray[np.intp], least_unexplained: float, models: int) -> Scorer:
        """The quickest way to score so many `models` of these `sizes`: one by one, or from a table of curves.

        For each size, log BF is a smooth curve in log(1 + the log likelihood ratio). The pieces of polynomial
        that stand for it are halved until their last two Chebyshev coefficients are negligible.
        """
        reach = np.log1p(-self.power * np.log(min(least_unexplained, 1))) * (1 + 1e-6) + 1e-6
        pieces = int(np.ceil(reach * (2 + np.sqrt(sizes.max()) / 2)))
        while self.kind != "g" and pieces * len(_POINTS) * len(sizes) < models:
            place = (np.arange(pieces) + (_POINTS[:, None, None] + 1) / 2) * (reach / pieces)
            log_left = -np.expm1(place) / self.power
            values = self._log_bf(-np.expm1(log_left), np.exp(log_left), sizes[:, None])
            series = np.tensordot(_TO_SERIES, values, 1)
            # Models are compared by differences, so the error may not grow with the log Bayes factor.
            if np.all(abs(series[_DEGREE + 1 :]).sum(axis=0) < 10 * TOLERANCE + 1e-13 * abs(series[0])):
                powers = np.zeros((_DEGREE + 1, sizes.max() + 1, pieces))
                powers[:, sizes] = np.tensordot(_TO_POWERS, series[: _DEGREE + 1], 1)
                return partial(self._look_up, powers, pieces / reach)
            pieces *= 2
        return lambda unexplained, size, extras: [self.log_bf(unexplained, size + extra) for extra in extras]

    def _look_up(
        self, powers: Floats, density: float, unexplained: Floats, size: Any, extras: Sequence[int]
    ) -> list[Floats]:
        pieces = powers.shape[-1]
        place = np.log(1 - self.power * np.log(np.minimum(unexplained, 1))) * density
        piece = np.minimum(place.astype(np.intp), pieces - 1)
        place, index = 2 * (place - piece) - 1, size * pieces + piece
        results = []
        for extra in extras:
            rows = powers[:, extra:].reshape(_DEGREE + 1, -1)
            result = rows[-1].take(index, mode="clip")
            for row in rows[-2::-1]:
                result *= place
                result += row.take(index, mode="clip")
            results.append(result)
        return results

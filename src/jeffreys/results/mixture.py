"""A finite mixture of normal distributions."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self, cast

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from jeffreys import checks
from jeffreys.numerics.blocks import Floats, elementwise
from jeffreys.numerics.roots import find_root
from jeffreys.numerics.special import LOG_SQRT_2PI
from jeffreys.results.display import Value, plain
from jeffreys.results.distribution import Distribution

_NEGLIGIBLE = 1e-12
"""The share of the heaviest component's weight below which one is left out."""
_CELLS = 2**16


@dataclass(frozen=True, repr=False, eq=False)
class NormalMixture(Distribution):
    """Weights that sum to 1, each with its mean and standard deviation."""

    weights: Floats
    means: Floats
    sds: Floats

    @classmethod
    def of(cls, log_weights: Floats, means: Floats, sds: Floats) -> Self:
        """From arrays of one shape, with weights of any total."""
        weights = np.exp(log_weights - log_weights.max())
        kept = weights > _NEGLIGIBLE
        return cls(weights[kept] / weights[kept].sum(), means[kept], sds[kept])

    def _over_scores(self, function: Callable[[Floats], Floats], x: ArrayLike) -> Floats:
        def of_block(x: Floats) -> Floats:
            return function((x[..., None] - self.means) / self.sds)

        return elementwise(of_block, checks.floats(checks.numbers("x", x)), block=max(1, _CELLS // len(self.sds)))

    def logpdf(self, x: ArrayLike) -> Value:
        log_heights = np.log(self.weights / self.sds) - LOG_SQRT_2PI
        return plain(self._over_scores(lambda z: special.logsumexp(log_heights - z * z / 2, axis=-1), x))

    def cdf(self, x: ArrayLike) -> Value:
        return plain(np.minimum(self._over_scores(lambda z: special.ndtr(z) @ self.weights, x), 1))

    def icdf(self, q: ArrayLike) -> Value:
        score = special.ndtri(checks.floats(checks.within("q", q, 0, 1)))
        finite = np.where(np.isfinite(score), score, 0)
        # The root is sought on a scale that is linear in the bulk and logarithmic in heavy tails.
        heaviest = self.weights.argmax()
        origin, unit = self.means[heaviest], self.sds[heaviest]
        own = (self.means + self.sds * finite[..., None] - origin) / unit

        def excess(u: Floats, score: Floats) -> Floats:
            return cast(Floats, special.ndtri(np.clip(self.cdf(origin + unit * np.sinh(u)), 1e-300, 1 - 1e-16)) - score)

        ends = np.arcsinh(own.min(axis=-1)) - 1, np.arcsinh(own.max(axis=-1)) + 1
        found = origin + unit * np.sinh(find_root(excess, *ends, finite, tolerance=1e-10))
        return plain(np.where(np.isfinite(score), found, score))

    def mean(self) -> Value:
        return plain(self.weights @ self.means)

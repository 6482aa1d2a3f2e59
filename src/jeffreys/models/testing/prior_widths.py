"""How a test's Bayes factor changes as its prior is made narrower or wider about the null."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import sympy

from jeffreys.errors import NoPosteriorError
from jeffreys.models.priors import derive
from jeffreys.models.priors.prior import Prior
from jeffreys.models.symbolic import formula
from jeffreys.models.testing.hypothesis import Hypothesis
from jeffreys.models.testing.null import Null
from jeffreys.numerics.blocks import Floats, scalar

_MOST_STEPS = 25
"""PriorWidths are tried in factors of e, up to so many each way."""
_NEAR_NULL = 0.01
"""A log Bayes factor this near 0, and still approaching it as the prior narrows, has no peak further in."""
_TOLERANCE = 1e-4  # in the log of the width
_FEW_PARAMETERS = 2  # with more, one Bayes factor takes a good part of a second


@dataclass(frozen=True)
class PriorWidths:
    """A width is a multiple of that of the prior in use.

    A fraction b acts as a prior of √(1/b − 1) standard errors, so a fractional Bayes factor is varied through b.
    """

    wider: Hypothesis
    restricted: Hypothesis
    null: Null
    training: int
    log_bf10: float

    @property
    def is_quick(self) -> bool:
        """Whether the twenty or so Bayes factors of a search take about a second."""
        priors = [each.prior for each in (self.wider, self.restricted) if each.prior]
        return all(len(prior.params) <= _FEW_PARAMETERS and prior.expression is not None for prior in priors)

    def scale_landmarks(self) -> tuple[Floats, Floats, Floats]:
        """The widest width at which BF10 = 1, the best log BF10 of any width, and the width that gives it."""
        found = (np.nan,) * 3
        if self.training or self._stretches():
            with suppress(NoPosteriorError):
                found = _landmarks(cache(self._log_bf10), 0 if self.training else _MOST_STEPS)
        flip, best, width = map(scalar, found)
        return flip, best, width

    def _stretches(self) -> bool:
        """Whether the prior is a formula, whose range stays the same when it is stretched about the null."""
        prior = self.wider.prior
        assert prior is not None
        return prior.expression is not None and all(
            not isinstance(value, str) and all(math.isinf(end) or end == value for end in prior.params[name])
            for name, value in self.null.values.items()
        )

    def _log_bf10(self, log_width: float) -> float:
        if self.training:
            fraction = 1 / (1 + math.exp(2 * log_width) * (self.wider.sample.effective_n / self.training - 1))
            one, null = (h.log_integral()[0] - h.log_integral(fraction)[0] for h in (self.wider, self.restricted))
            return one - null
        prior, width = self.wider.prior, formula.number(math.exp(log_width))
        assert prior is not None
        centres = {sympy.Symbol(name): formula.number(float(value)) for name, value in self.null.values.items()}
        stretched = sympy.Mul(*(factor.expression for factor in prior.factors)).xreplace(
            {symbol: centre + (symbol - centre) / width for symbol, centre in centres.items()}
        )
        space = self.wider.space
        other = replace(self.wider, prior=Prior("formula", space, derive.split(stretched, space), ""))
        return self.log_bf10 + other.log_integral()[0] - self.wider.log_integral()[0] - len(centres) * log_width


def _landmarks(curve: Callable[[float], float], widest: int) -> tuple[float, float, float]:
    from scipy import optimize

    low = high = 0
    while high < widest and (curve(high) > 0 or curve(high) > curve(high - 1)):
        high += 1
    while low > -_MOST_STEPS and not 0 < max(curve(low), 0) < curve(min(low + 1, high)):
        if abs(curve(low)) < min(_NEAR_NULL, abs(curve(min(low + 1, high)))):
            break
        low -= 1
    top = max(range(low, high + 1), key=curve)
    if curve(top) <= 0:
        return np.nan, 0, 0
    ends = top - 1, min(top + 1, widest)
    peak = float(optimize.minimize_scalar(lambda at: -curve(at), bounds=ends, options={"xatol": 0.01}).x)
    peak, last = max(peak, top, key=curve), max(step for step in range(low, high + 1) if curve(step) > 0)
    flip = np.nan if last == high else optimize.brentq(curve, last, last + 1, xtol=_TOLERANCE)
    return math.exp(flip), curve(peak), math.exp(peak)

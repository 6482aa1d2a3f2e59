"""The test of non-inferiority: whether the first rate is worse than the second by less than a margin."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from jeffreys.hypothesis import base
from jeffreys.hypothesis.priors import EffectPrior
from jeffreys.hypothesis.proportions import difference
from jeffreys.hypothesis.proportions.test import TwoRates
from jeffreys.numerics import two_logits
from jeffreys.numerics.blocks import ZERO, Floats, elementwise
from jeffreys.results import words
from jeffreys.results.distribution import Distribution, half_line

_NO_DATA = ZERO, ZERO, ZERO, ZERO


@dataclass(frozen=True)
class JeffreysRates(EffectPrior):
    """Each rate is Beta(1/2, 1/2). The effect is their difference, and `null` is the border between H0 and H1."""

    def name(self) -> str:
        return "Beta(0.5, 0.5) on each rate"

    def logpdf(self, effect: Floats) -> Floats:
        return np.asarray(difference.posterior(*_NO_DATA).logpdf(effect))


@dataclass(frozen=True)
class MarginTest(TwoRates):
    """BF10 is the posterior odds of H1's side of the margin over its prior odds."""

    prior: JeffreysRates

    def describe(self) -> base.Description:
        (first, second), side, border = self.labels, self.prior.side, self.prior.null
        gap, points = f"rate({first}) − rate({second})", words.counted(100 * abs(border), "percentage point")
        inferior = f"{first} is worse than {second} by {points} or more"
        return self.described(
            "Non-inferiority test of two proportions",
            f"{gap} {'≤' if side > 0 else '≥'} {words.given(border)}",
            f"{gap} {self.prior.relation} {words.given(border)}",
            self.prior.name(),
            "Δ",
            "risk difference",
            border,
            half_line(-side, border),
            prior_is_on_effect=False,
            claims=(inferior, f"{first} is non-inferior to {second}, at a margin of {points}"),
        )

    def log_bf10(self) -> Floats:
        log_odds = partial(difference.log_odds_above, self.prior.null)
        return self.prior.side * (elementwise(log_odds, *self.weighed) - log_odds(*_NO_DATA))

    def statistic(self) -> Floats:
        """Farrington and Manning's (1990) score."""
        return (self.estimate() - self.prior.null) / self.standard_error()

    def estimate(self) -> Floats:
        s1, n1, s2, n2 = self.counts
        return s1 / n1 - s2 / n2

    def standard_error(self) -> Floats:
        return elementwise(partial(difference.null_error, self.prior.null), *self.independent())

    def posterior(self) -> Distribution:
        return difference.posterior(*self.independent(ZERO))

    def two_sided(self) -> Self:
        """The posterior already spans both hypotheses."""
        return self

    def anchored(self) -> tuple[Floats, ...]:
        a1, b1, a2, b2 = difference.shapes_of(*self.independent(ZERO))
        return two_logits.anchored(0, *two_logits.Arms(a1, b1, a2, b2, ZERO, ZERO))

    def log_odds_of_first(self) -> Floats:
        return elementwise(partial(difference.log_odds_above, 0), *self.weighed)

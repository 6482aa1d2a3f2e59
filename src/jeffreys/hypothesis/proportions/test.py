"""The A/B test of two proportions, on counts and on rows of outcomes."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self, cast

import numpy as np

from jeffreys.hypothesis import base, rates
from jeffreys.hypothesis.base import Description
from jeffreys.hypothesis.priors import StudentPrior
from jeffreys.hypothesis.proportions import kernel
from jeffreys.numerics import two_logits
from jeffreys.numerics.blocks import ZERO, Floats, choose, elementwise
from jeffreys.numerics.gamma import cross_difference
from jeffreys.options import BaselinePrior
from jeffreys.results import words
from jeffreys.results.distribution import Distribution, Link, Tabulated, half_line

_MOST_SHIFT = 0.3
"""In standard errors. An end of a 95% interval that moves in by this much misses twice as often."""
_LARGE_PULL = 0.65
"""A bias of this many standard deviations leaves a 95% interval a coverage of 90%."""


@dataclass(frozen=True)
class TwoRates(rates.RatesTest):
    """A test of two arms, which also estimates their risk ratio."""

    @abstractmethod
    def anchored(self) -> tuple[Floats, ...]:
        """The joint posterior of the two logits, as `two_logits` takes it."""

    @abstractmethod
    def log_odds_of_first(self) -> Floats:
        """The posterior log odds that the first rate is the higher, under the untruncated prior."""

    def log_risk_ratio(self) -> Distribution:
        """The posterior of log(first rate/second rate) under H1."""
        side = self.prior.side if self.prior.null == 0 else 0  # a margin does not truncate the ratio
        edges = partial(two_logits.root_edges, side)
        link = Link(two_logits.signed_square, two_logits.signed_root, two_logits.log_square_slope)
        return Tabulated(two_logits.log_root_density, edges, self.anchored(), half_line(side), link)


@dataclass(frozen=True)
class ProportionsTest(TwoRates):
    """A normal prior on the log odds ratio, against equal rates."""

    prior: StudentPrior
    baseline_prior: BaselinePrior
    lift: float | None
    own_rates: Any = False
    """Where the estimates give each rate the Jeffreys prior, in place of the priors above."""

    def describe(self) -> Description:
        first, second = (f"rate({label})" for label in self.labels)
        source = "" if self.lift is None else f" for a typical lift of {words.given(100 * self.lift)}%"
        prior = self.prior.name() + source + self.prior.truncation()
        hypotheses = f"{first} = {second}", f"{first} {self.prior.relation} {second}"
        return self.described("Test of two proportions", *hypotheses, prior, "ψ", "log odds ratio")

    def scale_curve(self) -> base.ScaleCurve:
        return base.ScaleCurve(
            partial(kernel.log_bf, self.baseline_prior, self.prior.side), self.weighed, kernel.WIDEST
        )

    def scale_range(self) -> tuple[Floats, Floats]:
        return np.minimum(self.standard_error(), 2), self._log_odds_ratio(0.5)

    def statistic(self) -> Floats:
        s1, n1, s2, n2 = self.independent()
        variance = (s1 + s2) * (n1 - s1 + (n2 - s2)) * n1 * n2 / (n1 + n2)
        return cast(Floats, cross_difference(s1, n2, s2, n1) / np.sqrt(variance + (variance == 0)))

    def estimate(self) -> Floats:
        return self._log_odds_ratio(0)

    @np.errstate(divide="ignore", invalid="ignore")
    def _log_odds_ratio(self, added: float) -> Floats:
        s1, n1, s2, n2 = self.counts
        return np.log((s1 + added) * (n2 - s2 + added) / ((n1 - s1 + added) * (s2 + added)))

    def standard_error(self) -> Floats:
        s1, n1, s2, n2 = self.independent()
        return (n1 + n2 + 1) * np.sqrt((1 / n1 + 1 / n2) / ((s1 + s2 + 0.5) * (n1 - s1 + (n2 - s2) + 0.5)))

    def _observed(self) -> tuple[Floats, Floats, Floats]:
        """The observed effect's size in standard errors, that error, and the data's share of the precision."""
        s1, n1, s2, n2 = self.independent()
        error = np.sqrt(sum(1 / (cell + 0.5) for cell in (s1, n1 - s1, s2, n2 - s2)))
        return abs(self._log_odds_ratio(0.5)) / error, error, 1 / (1 + (error / self.prior.scale) ** 2)

    def is_pulled(self) -> Any:
        z, _, share = self._observed()
        far_end_moves = z * (1 - share) + 2 * (1 - np.sqrt(share))
        is_default = self.lift is None and self.prior.scale == 1 and self.baseline_prior == "jeffreys"
        return (far_end_moves > _MOST_SHIFT) & is_default

    def relaxed(self, where: Any) -> Self:
        return replace(self, own_rates=where)

    def understated(self) -> Any:
        """Whether a clear effect lies outside the prior's 95% range, and the prior pulls it in by much."""
        z, error, share = self._observed()
        pull = z * (1 - share) / np.sqrt(share)
        return (z * error > 2 * self.prior.scale) & (abs(self.statistic()) > 2) & (pull > _LARGE_PULL)

    def anchored(self) -> tuple[Floats, ...]:
        arms = kernel.arms(self.baseline_prior, self.prior.scale, *self.independent(ZERO))
        if np.any(self.own_rates):
            # The baseline's half a success and half a failure move to the first arm, and the second gets its own.
            own: dict[str, Any] = {"lean": 0.5, "s2": arms.s2 + 0.5, "f2": arms.f2 + 0.5, "psi_precision": 0}
            arms = arms._replace(**{name: choose(self.own_rates, x, getattr(arms, name)) for name, x in own.items()})
        return two_logits.anchored(self.prior.side, *arms)

    def posterior(self) -> Distribution:
        edges = partial(two_logits.psi_edges, self.prior.side)
        return Tabulated(two_logits.log_psi_density, edges, self.anchored(), self.prior.support)

    def log_odds_of_first(self) -> Floats:
        log_odds = partial(kernel.log_odds_of_first, self.baseline_prior)
        return elementwise(log_odds, self.prior.scale, *self.weighed, block=two_logits.BLOCK)

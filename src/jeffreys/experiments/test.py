"""The test of a lift, and that of the arms' sizes."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from jeffreys import checks
from jeffreys.hypothesis import base
from jeffreys.hypothesis.multinomial.test import MultinomialTest
from jeffreys.hypothesis.priors import StudentPrior
from jeffreys.hypothesis.proportions import kernel as rates
from jeffreys.hypothesis.proportions.analysis import scale_of_lift
from jeffreys.hypothesis.proportions.test import ProportionsTest
from jeffreys.hypothesis.ztest import kernel as normal
from jeffreys.numerics import gamma, two_logits
from jeffreys.numerics.blocks import Floats, Mask, choose, elementwise, patch
from jeffreys.numerics.special import LOG_SQRT_2PI
from jeffreys.results import words
from jeffreys.results.display import Value
from jeffreys.results.distribution import Distribution

LARGEST_LIFT = 100
TYPICAL_LIFT = 0.05


def checked_lift(lift: Any) -> float:
    """The prior's typical lift, from a number or a learnt prior."""
    return checks.number("lift", checks.prior_scale("lift", lift), 0, LARGEST_LIFT)


@dataclass(frozen=True)
class LiftTest(base.Test):
    """A batch of log ratios that are normal with a known error, or of counts where the outcome is 0 or 1."""

    prior: StudentPrior
    log_ratio: Floats
    error: Floats
    counts: tuple[Floats, Floats, Floats, Floats]
    """The successes and trials of the arm and then the control; NaN where the outcome is not 0 or 1."""
    contrast: str = ""
    warning: str = ""
    """What must be read before any result."""

    @property
    def is_exact(self) -> Mask:
        return ~np.isnan(self.counts[0])

    @cached_property
    def rates(self) -> ProportionsTest:
        """The exact test, of the rows that have counts."""
        s1, n1, s2, n2 = (count[self.is_exact] for count in self.counts)
        prior = replace(self.prior, scale=scale_of_lift(np.expm1(self.prior.scale), s1, n1, s2, n2))
        return ProportionsTest(prior, (s1, n1, s2, n2), ("", ""), "", None, "", "jeffreys", None)

    def describe(self) -> base.Description:
        prior = f"{self.prior} for a typical lift of {words.setting(100 * np.expm1(self.prior.scale))}%"
        hypotheses, meaning = ("no lift", "a lift, up or down"), "log ratio of the means"
        title = self.warning or "Experiment"
        return base.Description(title, self.contrast, *hypotheses, prior, "z", "λ", meaning)

    def scale_curve(self) -> base.ScaleCurve:
        return base.ScaleCurve(_log_bf, (self.log_ratio, self.error, *self.counts), np.log1p(LARGEST_LIFT))

    def statistic(self) -> Floats:
        z = self.log_ratio / self.error
        z[self.is_exact] = self.rates.statistic()
        return z

    def estimate(self) -> Floats:
        return self.log_ratio

    def standard_error(self) -> Floats:
        return self.error

    def posterior(self) -> Distribution:
        shrinkage = 1 / (1 + (self.error / self.prior.scale) ** 2)
        exact = self.rates.log_risk_ratio() if self.is_exact.any() else None
        return LogLift(shrinkage * self.log_ratio, np.sqrt(shrinkage) * self.error, self.is_exact, exact)


def _log_bf(scale: Floats, log_ratio: Floats, error: Floats, *counts: Floats) -> Floats:
    log_bf = normal.log_bf(0, scale, log_ratio / error, error**-2)
    of_counts = partial(elementwise, _log_bf_of_counts, block=two_logits.BLOCK)
    return patch(log_bf, np.broadcast_to(~np.isnan(counts[0]), log_bf.shape)[()], of_counts, scale, *counts)


def _log_bf_of_counts(scale: Floats, *counts: Floats) -> Floats:
    return rates.log_bf("jeffreys", 0, scale_of_lift(np.expm1(scale), *counts), *counts)


@dataclass(frozen=True, repr=False, eq=False)
class LogLift(Distribution):
    """The posterior of each log ratio: normal, or `exact` in the rows that have counts."""

    centre: Floats
    sd: Floats
    is_exact: Mask
    exact: Distribution | None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.centre.shape

    def logpdf(self, x: ArrayLike) -> Value:
        return self._mixed("logpdf", x, -(self._standard(x) ** 2) / 2 - np.log(self.sd) - LOG_SQRT_2PI)

    def cdf(self, x: ArrayLike) -> Value:
        return self._mixed("cdf", x, special.ndtr(self._standard(x)))

    def icdf(self, q: ArrayLike) -> Value:
        return self._mixed("icdf", q, self.centre + self.sd * special.ndtri(checks.within("q", q, 0, 1)))

    def mean(self) -> Value:
        mean = self.centre.copy()
        mean[self.is_exact] = self.exact.mean() if self.exact else 0
        return mean

    def _standard(self, x: ArrayLike) -> Floats:
        return (checks.numbers("x", x) - self.centre) / self.sd

    def _mixed(self, method: str, x: ArrayLike, values: Floats) -> Floats:
        if self.exact:
            at = np.broadcast_to(x, values.shape)[..., self.is_exact]
            values[..., self.is_exact] = getattr(self.exact, method)(at)
        return values


@dataclass(frozen=True)
class ArmSizes(MultinomialTest):
    """The experiments of a batch need not have the same arms. One that is absent has a share of 0, and no part."""

    def df(self) -> Floats:
        return choose(np.isnan(self.total), np.nan, (self.null > 0).sum(axis=-1) - 1.0)

    def log_bf10(self) -> Floats:
        total, size = self.total, self.prior.a * (self.df() + 1)
        penalties = gamma.log_occam_share(self.counts, self.prior.a, total[..., None], size[..., None])
        parts = choose(self.null == 0, 0, gamma.deviance(*self.departures()) + penalties)
        return cast(Floats, parts.sum(axis=-1) - gamma.log_occam_total(total, size))

    def statistic(self) -> Floats:
        expected, excess = self.departures()
        return cast(Floats, (excess * excess / (expected + (self.null == 0))).sum(axis=-1))

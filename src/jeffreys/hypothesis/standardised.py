"""The tests of a standardised effect: ordinary, with unequal variances, and a batch of both."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
from scipy.special import log_ndtr

from jeffreys.checks import Numbers
from jeffreys.hypothesis import base, effects
from jeffreys.hypothesis.diagnosis import Description
from jeffreys.hypothesis.means import Contrast
from jeffreys.hypothesis.ttest import kernel as ttest_kernel
from jeffreys.hypothesis.ttest import welch
from jeffreys.numerics import special
from jeffreys.numerics.blocks import Floats, elementwise, patch
from jeffreys.results import words
from jeffreys.results.distribution import Distribution


def kept(prior: effects.Prior, of_data: bool = False) -> effects.Prior:
    """The prior as floats that a result can keep."""
    names = ("scale", "location", "prior_df")
    return effects.Prior(*(base.option(name, value, of_data) for name, value in zip(names, prior, strict=True)))


@dataclass(frozen=True)
class EffectTest(base.Test):
    """A prior on δ, and the words for it."""

    hypotheses: effects.Hypotheses
    prior: effects.Prior
    contrast: Contrast

    @abstractmethod
    def likelihood(self) -> tuple[effects.Likelihood, tuple[Floats, ...]]:
        """The likelihood of δ, and its data."""

    @property
    def scale(self) -> Floats:
        return self.prior.scale

    def log_bf10(self) -> Floats:
        return self.at_scale(self.scale)

    def two_sided(self) -> Self:
        return replace(self, hypotheses=self.hypotheses._replace(side=0)) if self.hypotheses.side else self

    def log_p_value(self) -> Floats:
        t, df = self.statistic(), self.df()
        tail = log_ndtr(-abs(t)) if df is None else special.log_t_sf(abs(t), df)
        return special.log_p_value(tail, t, self.hypotheses.side)

    def estimate(self) -> Floats:
        likelihood, data = self.likelihood()
        return likelihood.span(*data)[0]

    def scale_range(self) -> tuple[Floats, Floats]:
        return self.standard_error(), abs(self.estimate()) + abs(self.prior.location)

    def centred(self) -> Numbers:
        return (self.prior.location == 0) & (self.hypotheses.null_interval is None)

    def log_prior(self, effect: Floats) -> Floats:
        return effects.log_prior(effect, self.hypotheses.shown_support(), self.prior)

    def posterior(self) -> Distribution:
        likelihood, data = self.likelihood()
        return effects.posterior(likelihood, self.hypotheses.shown_support(), self.prior, *data)

    def describe(self) -> Description:
        side, interval, _ = self.hypotheses
        null, alternative = self.contrast.hypotheses(side)
        prior = self._prior_words()
        if interval:
            null = _range_words(*interval, "≤", "≥")
            alternative = " or ".join(_range_words(*segment, "<", ">") for segment in self.hypotheses.h1())
        prior += ", truncated to each hypothesis" if interval else base.truncation(side, "δ")
        unit = "pair" if self.contrast.design == "Paired" else "observation"
        title = f"{self.contrast.design} t test"
        return Description(
            title, self.contrast.title(), null, alternative, prior, "t", null_interval=interval, unit=unit
        )

    def _prior_words(self) -> str:
        scale, location = base.shown(self.scale, "scale"), base.shown(self.prior.location, "location")
        if np.all(self.prior.df == effects.NORMAL_DF):
            return f"δ ~ Normal({location}, sd {scale})"
        if np.all(self.prior.df == 1):
            return f"δ ~ Cauchy({location}, {scale})"
        return f"δ ~ t({location}, {scale}, df {base.shown(self.prior.df, 'prior_df')})"


def _range_words(low: float, high: float, below: str, above: str) -> str:
    if high == np.inf:
        return f"δ {above} {words.given(low)}"
    return ("" if low == -np.inf else f"{words.given(low)} {below} ") + f"δ {below} {words.given(high)}"


@dataclass(frozen=True)
class TTest(EffectTest):
    """A t statistic with its one or two sample sizes."""

    t: Floats
    sizes: tuple[Floats, ...]

    def likelihood(self) -> tuple[effects.Likelihood, tuple[Floats, ...]]:
        return ttest_kernel.LIKELIHOOD, (self.t, *ttest_kernel.design(*self.sizes))

    def log_bf10(self) -> Floats:
        return ttest_kernel.log_bf_of_batch(self.hypotheses, self.prior, self.t, *self.sizes)

    def scale_curve(self) -> base.ScaleCurve:
        return base.ScaleCurve(
            partial(ttest_kernel.log_bf_of_block, self.hypotheses), (*self.prior[1:], self.t, *self.sizes)
        )

    def statistic(self) -> Floats:
        return self.t

    def df(self) -> Floats:
        return ttest_kernel.design(*self.sizes)[1]

    def standard_error(self) -> Floats:
        return 1 / np.sqrt(ttest_kernel.design(*self.sizes)[0])


@dataclass(frozen=True)
class WelchTest(EffectTest):
    """Two groups with a variance each."""

    groups: welch.Groups

    def likelihood(self) -> tuple[effects.Likelihood, tuple[Floats, ...]]:
        return welch.LIKELIHOOD, self.groups

    def scale_curve(self) -> base.ScaleCurve:
        return base.ScaleCurve(partial(welch.log_bf, self.hypotheses), (*self.prior[1:], *self.groups))

    def statistic(self) -> Floats:
        return self.groups.t

    def df(self) -> Floats:
        """Welch and Satterthwaite's."""
        _, n1, n2, sd_ratio, _ = self.groups
        first, second = sd_ratio * sd_ratio / n1, 1 / n2
        return (first + second) ** 2 / (first * first / (n1 - 1) + second * second / (n2 - 1))

    def standard_error(self) -> Floats:
        return 1 / np.sqrt(welch.ordinary_test(np.float64(0), self.groups)[1])

    def _prior_words(self) -> str:
        shape = base.shown(self.groups.variance_prior, "variance_prior")
        return f"precision share ~ Beta({shape}, {shape}); {super()._prior_words()}"


@dataclass(frozen=True)
class MixedTest(EffectTest):
    """A batch in which some tests pool their variances. For those, `groups.t` is the pooled t."""

    groups: welch.Groups
    unpooled: Floats
    """1 where each group has its own variance, and 0 elsewhere."""

    def _models(self) -> tuple[WelchTest, TTest]:
        shared = self.hypotheses, self.prior, self.contrast
        return WelchTest(*shared, self.groups), TTest(*shared, self.groups.t, (self.groups.n1, self.groups.n2))

    def likelihood(self) -> tuple[effects.Likelihood, tuple[Floats, ...]]:
        return effects.Likelihood(_mixed_log_ratio, _mixed_span), (self.unpooled, *self.groups)

    def scale_curve(self) -> base.ScaleCurve:
        return base.ScaleCurve(partial(_mixed_log_bf, self.hypotheses), (*self.prior[1:], self.unpooled, *self.groups))

    def statistic(self) -> Floats:
        return self.groups.t

    @np.errstate(all="ignore")
    def df(self) -> Floats:
        return np.where(self.unpooled, *(model.df() for model in self._models()))

    def standard_error(self) -> Floats:
        return np.where(self.unpooled, *(model.standard_error() for model in self._models()))


def _mixed_log_bf(hypotheses: effects.Hypotheses, scale: Floats, location: Floats, df: Floats, *data: Floats) -> Floats:
    unpooled, *groups = data
    pooled = ttest_kernel.log_bf_of_batch(hypotheses, effects.Prior(scale, location, df), *groups[:3])
    of_block = partial(elementwise, partial(welch.log_bf, hypotheses), block=welch.BLOCK)
    return patch(pooled, np.broadcast_to(unpooled > 0, pooled.shape)[()], of_block, scale, location, df, *groups)


def _mixed_log_ratio(effect: Floats, unpooled: Floats, *groups: Floats) -> Floats:
    pooled = ttest_kernel.LIKELIHOOD.log_ratio(effect, groups[0], *ttest_kernel.design(*groups[1:3]))
    return patch(pooled, np.broadcast_to(unpooled > 0, pooled.shape)[()], welch.LIKELIHOOD.log_ratio, effect, *groups)


@np.errstate(all="ignore")
def _mixed_span(unpooled: Floats, *groups: Floats) -> tuple[Floats, Floats, Floats]:
    pooled = ttest_kernel.LIKELIHOOD.span(groups[0], *ttest_kernel.design(*groups[1:3]))
    centre, width, reach = np.where(unpooled, welch.LIKELIHOOD.span(*groups), pooled)
    return centre, width, reach

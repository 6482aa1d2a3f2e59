"""The t tests: ordinary, with unequal variances, and a batch of both."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from jeffreys.hypothesis import base, effects
from jeffreys.hypothesis.standardised import EffectTest
from jeffreys.hypothesis.ttest import kernel, welch
from jeffreys.numerics.blocks import ZERO, Floats, choose, elementwise, patch
from jeffreys.results import words


@dataclass(frozen=True)
class TTest(EffectTest):
    """A t statistic with its one or two sample sizes."""

    t: Floats
    sizes: tuple[Floats, ...]

    def likelihood(self) -> tuple[effects.Likelihood, tuple[Floats, ...]]:
        return kernel.LIKELIHOOD, (self.t, *kernel.design(*self.sizes))

    def log_bf10(self) -> Floats:
        return kernel.log_bf_of_batch(self.prior.regions, self.prior.shape, self.t, *self.sizes)

    def scale_curve(self) -> base.ScaleCurve:
        return base.ScaleCurve(
            partial(kernel.log_bf_of_block, self.prior.regions), (*self.prior.shape[1:], self.t, *self.sizes)
        )

    def statistic(self) -> Floats:
        return self.t

    def df(self) -> Floats:
        return kernel.design(*self.sizes)[1]

    def estimate(self) -> Floats:
        return elementwise(lambda t, *sizes: t / np.sqrt(kernel.design(*sizes)[0]), self.t, *self.sizes)

    def log_p_value(self) -> Floats:
        side = self.prior.side
        return elementwise(lambda t, *sizes: base.log_p_of(side, t, kernel.design(*sizes)[1]), self.t, *self.sizes)

    def standard_error(self) -> Floats:
        return 1 / np.sqrt(kernel.design(*self.sizes)[0])


@dataclass(frozen=True)
class WelchTest(EffectTest):
    """Two groups with a variance each."""

    groups: welch.Groups

    def likelihood(self) -> tuple[effects.Likelihood, tuple[Floats, ...]]:
        return welch.LIKELIHOOD, self.groups

    def scale_curve(self) -> base.ScaleCurve:
        return base.ScaleCurve(partial(welch.log_bf, self.prior.regions), (*self.prior.shape[1:], *self.groups))

    def statistic(self) -> Floats:
        return self.groups.t

    def relaxed(self, where: Any) -> Self:
        """The uniform prior on the variances pulls too, so it gives way to the Jeffreys prior."""
        shape = self.groups.variance_prior
        groups = self.groups._replace(variance_prior=choose(where & (shape == 1), 0.5, shape))
        return replace(super().relaxed(where), groups=groups)

    def unit_df(self) -> Floats:
        _, n1, n2, sd_ratio, _ = self.groups
        first = n1 * sd_ratio * sd_ratio
        return (first + n2) ** 2 / (first * first / np.maximum(n1 - 1, 1) + n2 * n2 / np.maximum(n2 - 1, 1))

    def df(self) -> Floats:
        """Welch and Satterthwaite's."""
        _, n1, n2, sd_ratio, _ = self.groups
        first, second = sd_ratio * sd_ratio / n1, 1 / n2
        return (first + second) ** 2 / (first * first / (n1 - 1) + second * second / (n2 - 1))

    def standard_error(self) -> Floats:
        return 1 / np.sqrt(welch.ordinary_test(ZERO, self.groups)[1])

    def other_priors(self) -> str:
        shape = words.setting(self.groups.variance_prior, "variance_prior")
        return f"precision share ~ Beta({shape}, {shape}); "


@dataclass(frozen=True)
class MixedTest(WelchTest):
    """A batch in which some tests pool their variances. For those, `groups.t` is the pooled t."""

    unpooled: Floats
    """1 where each group has its own variance, and 0 elsewhere."""

    def _models(self) -> tuple[WelchTest, TTest]:
        shared = self.prior, self.contrast
        return WelchTest(*shared, self.groups), TTest(*shared, self.groups.t, (self.groups.n1, self.groups.n2))

    def likelihood(self) -> tuple[effects.Likelihood, tuple[Floats, ...]]:
        return effects.Likelihood(_mixed_log_ratio, _mixed_span), (self.unpooled, *self.groups)

    def scale_curve(self) -> base.ScaleCurve:
        return base.ScaleCurve(
            partial(_mixed_log_bf, self.prior.regions), (*self.prior.shape[1:], self.unpooled, *self.groups)
        )

    def other_priors(self) -> str:
        return ""

    @np.errstate(all="ignore")
    def df(self) -> Floats:
        return np.where(self.unpooled, *(model.df() for model in self._models()))

    def standard_error(self) -> Floats:
        return np.where(self.unpooled, *(model.standard_error() for model in self._models()))


def _mixed_log_bf(hypotheses: effects.Hypotheses, scale: Floats, location: Floats, df: Floats, *data: Floats) -> Floats:
    unpooled, *groups = data
    pooled = kernel.log_bf_of_batch(hypotheses, effects.Prior(scale, location, df), *groups[:3])
    of_block = partial(elementwise, partial(welch.log_bf, hypotheses), block=welch.BLOCK)
    return patch(pooled, np.broadcast_to(unpooled > 0, pooled.shape)[()], of_block, scale, location, df, *groups)


def _mixed_log_ratio(effect: Floats, unpooled: Floats, *groups: Floats) -> Floats:
    pooled = kernel.LIKELIHOOD.log_ratio(effect, groups[0], *kernel.design(*groups[1:3]))
    return patch(pooled, np.broadcast_to(unpooled > 0, pooled.shape)[()], welch.LIKELIHOOD.log_ratio, effect, *groups)


@np.errstate(all="ignore")
def _mixed_span(unpooled: Floats, *groups: Floats) -> tuple[Floats, Floats, Floats]:
    pooled = kernel.LIKELIHOOD.span(groups[0], *kernel.design(*groups[1:3]))
    centre, width, reach = np.where(unpooled, welch.LIKELIHOOD.span(*groups), pooled)
    return centre, width, reach

"""The z test, on data and on reported statistics."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_ndtr

from jeffreys import checks
from jeffreys.data.samples import Moments
from jeffreys.hypothesis import base, means
from jeffreys.hypothesis.diagnosis import Description, History, Tally
from jeffreys.hypothesis.evidence import Evidence
from jeffreys.hypothesis.ztest import kernel
from jeffreys.numerics import special
from jeffreys.numerics.blocks import Floats
from jeffreys.options import Alternative, FileOptions
from jeffreys.results.call import records_call
from jeffreys.results.distribution import Distribution, Tabulated, half_line


@records_call
def ztest(
    x: ArrayLike | str,
    *,
    sd: float,
    data: Any = None,
    null: float = 0,
    scale: float = 1,
    alternative: Alternative = "two-sided",
    by: ArrayLike | str | None = None,
    **file: Unpack[FileOptions],
) -> Evidence:
    """The Bayesian test of a normal mean whose standard deviation is known.

    H0 is δ = 0 and H1 is δ ~ N(0, scale²), where δ = (mean − null)/sd. The other arguments are those of `ttest`.

    Examples:
        >>> round(jf.ztest([104, 111, 98, 120, 109], sd=15, null=100).bf10, 3)
        0.785

    References:
        Villa and Walker (2015), arXiv:1503.04098, with σ² = n·scale².
    """
    sd = checks.single("sd", checks.within("sd", sd, 0, np.inf, strict=True))
    side, null = checks.side(alternative), checks.single("null", checks.within("null", null, -1e308, 1e308))
    prior = base.option("scale", checks.prior_scale("scale", scale), of_data=True)
    samples = means.gather(x, None, data, file, by=by)
    z = _statistic(samples.arms[0], null, sd)
    too_far = ~(abs(z) < checks.LARGEST), "The mean is more than 1e50 standard errors from the null. Check sd."
    note, failed = base.reasons([*means.sample_faults(samples, 1), too_far])
    z, n = base.blanked(failed, z, samples.arms[0].n)
    test = ZTest(z, n, prior, side, means.Contrast("One-sample", samples.variable, (), null))
    tally = Tally(samples.arms[0].n, samples.dropped, 0, samples.keys, note)
    return base.conclude(test, tally, samples.running and partial(_history, test, null, sd, samples.running))


@records_call
def ztest_from_stats(
    z: ArrayLike, n: ArrayLike, *, scale: ArrayLike = 1, alternative: Alternative = "two-sided"
) -> Evidence:
    """The same test as `ztest`, from a reported z statistic and its sample size. Arrays give a batch.

    Examples:
        >>> round(jf.ztest_from_stats(1.96, 10_000).p_null(), 3)
        0.936

    References:
        Villa and Walker (2015), arXiv:1503.04098.
    """
    statistic, size = base.option("z", checks.within("z", z)), base.option("n", checks.count("n", n, 1))
    prior = base.option("scale", checks.prior_scale("scale", scale))
    checks.common_shape(z=statistic, n=size, scale=prior)
    return base.conclude(
        ZTest(statistic, size, prior, checks.side(alternative), means.Contrast("One-sample")), Tally(size)
    )


@dataclass(frozen=True)
class ZTest(base.Test):
    """A z statistic with its sample size, and a normal prior on the standardised effect."""

    z: Floats
    n: Floats
    prior_sd: Floats
    side: int
    contrast: means.Contrast

    @property
    def scale(self) -> Floats:
        return self.prior_sd

    def describe(self) -> Description:
        prior = f"δ ~ Normal(0, sd {base.shown(self.scale, 'scale')}){base.truncation(self.side, 'δ')}"
        return Description("One-sample z test", self.contrast.title(), *self.contrast.hypotheses(self.side), prior, "z")

    def log_bf10(self) -> Floats:
        return self.at_scale(self.scale)

    def scale_curve(self) -> base.ScaleCurve:
        return base.ScaleCurve(partial(kernel.log_bf, self.side), (self.z, self.n))

    def statistic(self) -> Floats:
        return self.z

    def log_p_value(self) -> Floats:
        return special.log_p_value(log_ndtr(-abs(self.z)), self.z, self.side)

    def standard_error(self) -> Floats:
        return 1 / np.sqrt(self.n)

    def estimate(self) -> Floats:
        return self.z * self.standard_error()

    def log_prior(self, effect: Floats) -> Floats:
        density = (
            -((effect / self.scale) ** 2) / 2
            - special.LOG_SQRT_2PI
            - np.log(self.scale)
            + abs(self.side) * special.LOG_2
        )
        return np.where(self.side * effect >= 0, density, -np.inf)

    def posterior(self) -> Distribution:
        variance = 1 / (self.n + self.scale**-2)
        mean = self.z * np.sqrt(self.n) * variance
        return Tabulated(_kernel, _edges, (mean, np.sqrt(variance)), half_line(self.side))


def _kernel(effect: Floats, mean: Floats, sd: Floats) -> Floats:
    return -(((effect - mean) / sd) ** 2) / 2


def _edges(mean: Floats, sd: Floats) -> list[Floats]:
    return [-10 * sd, 10 * sd, *(mean + step * sd for step in (-10, -4, 0, 4, 10))]


@np.errstate(all="ignore")
def _statistic(arm: Moments, null: float, sd: float) -> Floats:
    return (arm.mean - null) / sd * np.sqrt(arm.n)


def _history(test: ZTest, null: float, sd: float, running: Callable[[], tuple[Moments, ...]]) -> History:
    (arm,) = running()
    return base.history_of(arm.n, replace(test, z=_statistic(arm, null, sd), n=arm.n))

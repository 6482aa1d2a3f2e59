"""The z test, on data and on reported statistics."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from jeffreys import checks
from jeffreys.data.samples import samples_of
from jeffreys.data.summary import Source
from jeffreys.hypothesis import base, means
from jeffreys.hypothesis.base import Description
from jeffreys.hypothesis.means_result import MeansEvidence
from jeffreys.hypothesis.priors import StudentPrior
from jeffreys.hypothesis.tally import Tally, blanked, reasons
from jeffreys.hypothesis.ztest import kernel
from jeffreys.numerics.blocks import Floats
from jeffreys.options import Alternative, By, FileOptions, Outcomes
from jeffreys.results.call import records_call
from jeffreys.results.distribution import Distribution, Tabulated


@records_call
def ztest(
    x: Outcomes,
    *,
    sd: float,
    data: Any = None,
    null: float = 0,
    scale: float = 1,
    alternative: Alternative = "two-sided",
    by: By = None,
    **file: Unpack[FileOptions],
) -> MeansEvidence:
    """The Bayesian test of a normal mean whose standard deviation is known.

    H0 is δ = 0 and H1 is δ ~ N(0, scale²), where δ = (mean − null)/sd.

    Args:
        x: The values, or with `data` the name of their column.
        sd: Their known standard deviation.
        data: A path or a frame.
        null: The mean under H0.
        scale: The standard deviation of the prior on δ.

    Examples:
        >>> round(jf.ztest([104, 111, 98, 120, 109], sd=15, null=100).bf10, 3)
        0.785

    References:
        Villa and Walker (2015), arXiv:1503.04098, with σ² = n·scale².
    """
    sd = checks.number("sd", sd, 0, np.inf, strict=True)
    null = checks.number("null", null, -1e308, 1e308)
    analyse = partial(_analyse, _prior(scale, alternative, of_data=True), null, sd)
    return MeansEvidence.of_rows(analyse, means.gather(x, None, data, file, by=by))


@records_call
def ztest_from_stats(
    z: ArrayLike, n: ArrayLike, *, scale: ArrayLike = 1, alternative: Alternative = "two-sided"
) -> MeansEvidence:
    """The Bayesian z test of `ztest`, from a reported z statistic and its sample size. Arrays give a batch.

    Args:
        z: A reported z statistic.
        n: Its number of observations.

    Examples:
        >>> round(jf.ztest_from_stats(1.96, 10_000).p_null(), 3)
        0.936

    References:
        Villa and Walker (2015), arXiv:1503.04098.
    """
    statistic, size = base.option("z", checks.within("z", z)), base.option("n", checks.count("n", n, 1))
    prior = _prior(scale, alternative)
    checks.common_shape(z=statistic, n=size, scale=prior.scale)
    return MeansEvidence.of(ZTest(prior, statistic, size, means.Contrast("One-sample")), Tally(size))


def _prior(scale: ArrayLike, alternative: Alternative, of_data: bool = False) -> StudentPrior:
    return StudentPrior(
        checks.side(alternative), "δ", base.option("scale", checks.prior_scale("scale", scale), of_data)
    )


@np.errstate(all="ignore")
def _analyse(prior: StudentPrior, null: float, sd: float, source: Source) -> tuple["ZTest", Tally]:
    samples = samples_of(source)
    (arm,) = samples.arms
    z = (arm.mean - null) / sd * np.sqrt(arm.n)
    too_far = ~(abs(z) < checks.LARGEST), "The mean is more than 1e50 standard errors from the null. Check sd."
    note, failed = reasons([*means.sample_faults(samples, 1), too_far])
    z, n = blanked(failed, z, arm.n)
    test = ZTest(prior, z, n, means.Contrast("One-sample", samples.variable, (), null))
    return test, means.tally_of(samples, note, sd / np.sqrt(n))


@dataclass(frozen=True)
class ZTest(base.Test):
    """A z statistic with its sample size, and a normal prior on the standardised effect."""

    prior: StudentPrior
    z: Floats
    n: Floats
    contrast: means.Contrast

    def describe(self) -> Description:
        hypotheses = self.contrast.hypotheses(self.prior)
        claims = self.contrast.claims(self.prior)
        return Description("One-sample z test", self.contrast.title(), *hypotheses, str(self.prior), "z", claims=claims)

    def scale_curve(self) -> base.ScaleCurve:
        return base.ScaleCurve(partial(kernel.log_bf, self.prior.side), (self.z, self.n))

    def statistic(self) -> Floats:
        return self.z

    def standard_error(self) -> Floats:
        return 1 / np.sqrt(self.n)

    def estimate(self) -> Floats:
        return self.z * self.standard_error()

    def posterior(self) -> Distribution:
        variance = 1 / (self.n + self.prior.scale**-2)
        mean = self.z * np.sqrt(self.n) * variance
        return Tabulated(_kernel, _edges, (mean, np.sqrt(variance)), self.prior.support)


def _kernel(effect: Floats, mean: Floats, sd: Floats) -> Floats:
    return -(((effect - mean) / sd) ** 2) / 2


def _edges(mean: Floats, sd: Floats) -> list[Floats]:
    return [-10 * sd, 10 * sd, *(mean + step * sd for step in (-10, -4, 0, 4, 10))]

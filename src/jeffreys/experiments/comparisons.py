"""From each arm's moments to its lift over the control. Arrays have the arms on their last axis, control included."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from jeffreys.data.arms import ArmMoments, Ratio
from jeffreys.numerics.blocks import Floats, Mask, choose

Z_95 = special.ndtri(0.975)
_MOST_SKEW = 0.1
"""The skewness of a difference at which one tail of a 5% test holds 3.3% in place of 2.5%, by Edgeworth's expansion."""
_MOST_RELATIVE_ERROR = 0.2
"""A mean that is less sure than this rests on about 25 users or fewer, and its log is no longer linear in it."""
_FEWEST_DF = 50
"""With fewer degrees of freedom, Student's 99% interval is over 4% wider than the normal one."""
_TAIL = 0.995
"""A Bayes factor of 10 needs a z of at least 2.6, which is this quantile."""


@dataclass(frozen=True)
class Metric:
    """A mean or a ratio of sums, and the covariate that is regressed out of it."""

    name: str
    columns: Ratio
    covariate_name: str = ""
    covariate: Ratio = ()
    direction: int = 1
    """1 where more is better, and -1 where less is."""


class Comparisons(NamedTuple):
    """Each arm against the control."""

    n: Floats
    mean: Floats
    """As observed, before any covariate."""
    sd: Floats
    """For a ratio, that of the linearised values."""
    control_n: Floats
    control_mean: Floats
    difference: Floats
    difference_error: Floats
    log_ratio: Floats
    """Not finite where a mean is zero or the two differ in sign."""
    error: Floats
    control_share: Floats
    """The control's part in the variance of the log ratio."""
    is_binary: Mask
    is_widened: Mask
    imbalance: Floats
    """The z statistic of the covariate; 0 without one."""


@np.errstate(all="ignore")
def compare(metric: Metric, moments: ArmMoments, control: int) -> Comparisons:
    """The delta method, with errors widened where a few users carry the metric."""
    n, (observed, weights) = moments.n, _linearised(moments, metric.columns)
    mean, variance, imbalance = observed, _covariance(moments, weights, weights), 0 * n
    sd = np.sqrt(variance)
    if metric.covariate:
        before, slopes = _linearised(moments, metric.covariate)
        spread, joint = _covariance(moments, slopes, slopes), _covariance(moments, weights, slopes)
        gap, rise = (values - _total(n * values) / _total(n) for values in (before, observed))
        run = _total((n - 1) * spread) + _total(n * gap * gap)
        slope = choose(_total(spread) > 0, (_total((n - 1) * joint) + _total(n * gap * rise)) / run, 0)
        mean, variance = observed - slope * gap, np.maximum(variance - slope * (2 * joint - slope * spread), 0)
        safe = np.maximum(*_errors(n, spread, control)) * _for_student(n, spread / n, control, 1 - 1e-6)
        imbalance = choose(_total(spread) > 0, (before - before[..., [control]]) / safe, 0)
    n0, mean0 = n[..., [control]], mean[..., [control]]
    log_ratio, relative = np.log(mean / mean0), variance / (n * mean * mean)
    error, (own, pooled) = np.sqrt(relative + relative[..., [control]]), _errors(n, variance, control)
    # A small arm that misses the long tail has its mean and its spread both too small. Under H0 the arms share one
    # distribution, so the pooled spread shows what was missed. Between equal arms the skewness cancels.
    cubes = n * moments.skew * variance**1.5
    skew = (cubes + cubes[..., [control]]) / (n + n0) * (n**-2 - n0**-2) / pooled**3
    is_unsure = np.maximum(relative, relative[..., [control]]) > _MOST_RELATIVE_ERROR**2
    few, student = (abs(skew) > _MOST_SKEW) | is_unsure, _for_student(n, variance / n, control, _TAIL)
    difference_error = choose(few, np.maximum(own, pooled), own) * student
    # A lift leaves the spread in proportion to the mean, so pooling the relative spreads costs the least power. Where
    # even the larger arm would be unsure of its mean, the log is taken along its chord, which gives the difference's z.
    variation = n * relative
    is_curved = np.maximum(variation, variation[..., [control]]) / np.maximum(n, n0) > _MOST_RELATIVE_ERROR**2
    chord = choose(is_curved, pooled / abs(mean0 * special.exprel(log_ratio)), 0)
    widened = choose(few, np.fmax.reduce([error, _errors(n, variation, control)[1], chord]), error) * student
    is_binary = moments.is_binary.all(axis=-1, keepdims=True) & (len(metric.columns) == 1) & (not metric.covariate)
    parts = n, observed, sd, n0, observed[..., [control]], mean - mean0, difference_error, log_ratio, widened
    share = choose(is_binary, n / (n + n0), relative[..., [control]] / error**2)
    return Comparisons(*np.broadcast_arrays(*parts, share, is_binary, (widened > error) & ~is_binary, imbalance))


def _linearised(moments: ArmMoments, ratio: Ratio) -> tuple[Floats, dict[str, Floats | float]]:
    """A mean or a ratio of means, and its slope in each column."""
    top = moments.means[ratio[0]]
    if len(ratio) == 1:
        return top, {ratio[0]: 1.0}
    bottom = moments.means[ratio[1]]
    return top / bottom, {ratio[0]: 1 / bottom, ratio[1]: -top / bottom**2}


def _covariance(moments: ArmMoments, first: dict[str, Floats | float], second: dict[str, Floats | float]) -> Floats:
    terms = [first[a] * second[b] * moments.covariances[a, b] for a in first for b in second]
    total = np.sum(terms, axis=0)
    return choose(abs(total) < 1e-10 * abs(terms[0]), 0, total)  # a constant ratio leaves only rounding error


def _total(values: Floats) -> Floats:
    """Over the arms that have rows."""
    return np.asarray(np.nansum(values, axis=-1, keepdims=True))


def _errors(n: Floats, variance: Floats, control: int) -> tuple[Floats, Floats]:
    """The standard error of a difference: from each arm's own variance, and from the two pooled."""
    n0, variance0 = n[..., [control]], variance[..., [control]]
    return np.sqrt(variance / n + variance0 / n0), np.sqrt(variance / n0 + variance0 / n)


def _for_student(n: Floats, square: Floats, control: int, level: float) -> Floats:
    """The factor that makes a normal quantile Student's, where Welch's degrees of freedom are few."""
    part = square * square / (n - 1)
    df = (square + square[..., [control]]) ** 2 / (part + part[..., [control]])
    factor, few = np.ones(df.shape), df < _FEWEST_DF
    factor[few] = special.stdtrit(df[few], level) / special.ndtri(level)
    return factor

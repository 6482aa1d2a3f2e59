"""The t test for unequal variances.

Given the ratio of the variances, the data reduce to an ordinary t test with its own t and effective sample size. So
each hypothesis's evidence is one more integral, over y = log(true variance ratio / observed variance ratio).
"""

from functools import partial, reduce
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import ArrayLike

from jeffreys import checks
from jeffreys.hypothesis import effects
from jeffreys.hypothesis.ttest import kernel
from jeffreys.numerics.blocks import ZERO, Elementwise, Floats, Mask, choose, elementwise, patch
from jeffreys.numerics.panels import log_integral_between
from jeffreys.numerics.quadrature import log_integral_line
from jeffreys.numerics.special import expm1_excess
from jeffreys.options import MEDIUM_SCALE, Alternative

BLOCK = 512
SHAPES = 0.01, 1e9
"""The least and the greatest `variance_prior`."""
_TAIL = 40.0
"""In the log of the variance ratio: how far the integral runs past its outermost peak."""
_NEAR = 5.0
"""Standard errors from the observed effect. The integrand of an effect this near has no second peak that matters."""
_DENSE = 3.0
"""The prior bends at equal variances. Farther from the peak than this, the nodes are too sparse to follow that."""
_BROAD_SHAPE = 2.0
"""A beta prior of up to this shape is too broad to make a peak of its own."""
_VERY_SMALL = 5
"""The uniform prior counts as two values with the other group's variance, which outweighs a group below this size."""
_SMALL = 8
"""Below this size, a group with twice the other's sd looks alike so often that pooling gives 2% of false alarms."""
_LOPSIDED = 1.5, 2.5
"""Up to these ratios of sizes, pooling gives a very small group, or a small one, fewer false alarms than that."""


class Groups(NamedTuple):
    """Welch's t, the sizes, sd1/sd2, and the shape of the beta prior on the first group's share of the precision."""

    t: Floats
    n1: Floats
    n2: Floats
    sd_ratio: Floats
    variance_prior: Floats


def welch(
    t: ArrayLike,
    n1: ArrayLike,
    n2: ArrayLike,
    sd_ratio: ArrayLike,
    *,
    scale: ArrayLike = MEDIUM_SCALE,
    location: ArrayLike = 0,
    prior_df: ArrayLike = 1,
    alternative: Alternative = "two-sided",
    null_interval: ArrayLike | None = None,
    variance_prior: ArrayLike | None = None,
) -> Floats:
    """log BF10 for two groups with unequal variances, from Welch's t and the ratio sd1/sd2 of the sample sds.

    Under both hypotheses the first group's share of the precision, σ₂²/(σ₁² + σ₂²), is Beta(a, a), where a is
    `variance_prior`: by default 1, or 1/2 where a group has under five values. The effect is
    δ = (μ₁ − μ₂)/√((n₁σ₁² + n₂σ₂²)/(n₁ + n₂)), with the prior of `t`.

    Examples:
        >>> print(np.exp(jf.logbf.welch(-4.68, 5, 12, 0.166)).round(1))
        50.9

    References:
        Maier, Bartoš, Quintana et al. (2024), Model-averaged Bayesian t tests, doi:10.3758/s13423-024-02590-5.
    """
    hypotheses, prior = effects.checked(scale, location, prior_df, alternative, null_interval)
    groups = checked_groups(t, n1, n2, sd_ratio, variance_prior)
    checks.common_shape(**groups._asdict(), scale=prior.scale, location=prior.location, prior_df=prior.df)
    return elementwise(partial(log_bf, hypotheses), *prior, *groups, block=BLOCK)


def checked_groups(
    t: ArrayLike, n1: ArrayLike, n2: ArrayLike, sd_ratio: ArrayLike, variance_prior: ArrayLike | None = None
) -> Groups:
    """The statistics of two groups that each have a variance."""
    sizes = checks.count("n1", n1, 2), checks.count("n2", n2, 2)
    ratio = checks.positive("sd_ratio", sd_ratio)
    checks.common_shape(n1=sizes[0], n2=sizes[1])
    return Groups(checks.within("t", t), *sizes, ratio, checked_variance_prior(variance_prior, *sizes))


def checked_variance_prior(variance_prior: ArrayLike | None, n1: Floats, n2: Floats) -> checks.Numbers:
    """The shape of the beta prior. By default it is uniform, or the Jeffreys prior beside a very small group."""
    if variance_prior is None:
        return choose(np.minimum(n1, n2) < _VERY_SMALL, 0.5, 1)
    return checks.within("variance_prior", variance_prior, *SHAPES)


def is_unsafe_to_pool(n1: Floats, n2: Floats) -> Mask:
    """Whether the standard error rests on a group too small to show that it is the noisier one."""
    fewer = np.minimum(n1, n2)
    return (fewer < _SMALL) & (np.maximum(n1, n2) >= fewer * np.where(fewer < _VERY_SMALL, *_LOPSIDED))


def log_bf(hypotheses: effects.Hypotheses, scale: Floats, location: Floats, df: Floats, *groups: Floats) -> Floats:
    """log BF10 of one block of checked arguments."""

    def log_evidence(segments: list[effects.Segment]) -> Floats:
        def given_ratio(t: Floats, n: Floats, df: Floats, *prior: Floats) -> Floats:
            if hypotheses.default:
                return kernel.log_bf(hypotheses.side, t, n, df, prior[0])
            return effects.log_mean_ratio(kernel.LIKELIHOOD, segments, effects.Prior(*prior), t, n, df)

        nearest = reduce(np.fmin, (_distance(np.clip(location, *part), Groups(*groups)) for part in segments))
        return _over_ratio(partial(elementwise, given_ratio), nearest, *groups, scale, location, df)

    null = (
        log_evidence([hypotheses.null_interval])
        if hypotheses.null_interval
        else _over_ratio(_no_effect, abs(groups[0]), *groups)
    )
    # Against a point null, the two cancel only where the data contradict a one-sided H1.
    cancels = (hypotheses.side * groups[0] < 0) | (hypotheses.null_interval is not None)
    return effects.certified(log_evidence(hypotheses.h1()) - null, cancels * _cancelling_terms(Groups(*groups)))


def ordinary_test(y: Floats, groups: Groups) -> tuple[Floats, Floats, Floats]:
    """The t, effective sample size and degrees of freedom that hold if the variance ratio is known."""
    t, n1, n2, sd_ratio, _ = groups
    observed, df = sd_ratio * sd_ratio, n1 + n2 - 2
    ratio = observed * np.exp(y)
    error, residual = ratio / n1 + 1 / n2, ((n1 - 1) * np.exp(-y) + (n2 - 1)) / df
    return t * np.sqrt((observed / n1 + 1 / n2) / (error * residual)), (n1 * ratio + n2) / (n1 + n2) / error, df


def _distance(effect: Floats, groups: Groups) -> Floats:
    """How many standard errors lie between an effect and the observed one."""
    t, n, _ = ordinary_test(ZERO, groups)
    return abs(t - effect * np.sqrt(n))


def _over_ratio(log_ratio: Elementwise, distance: Floats, *rest: Floats) -> Floats:
    """log ∫ (the evidence for δ = 0 at y) × exp(log_ratio(t, n, df, *args)) dy, up to a constant of the data.

    `rest` is the fields of `Groups`, then `args`. `distance` is that of the effects which the hypothesis expects.
    """
    shape = np.broadcast_shapes(*(array.shape for array in (distance, *rest)))
    groups = Groups(*rest[: len(Groups._fields)])
    to_equal = abs(2 * np.log(groups.sd_ratio))
    bends_in_tail = (to_equal > _DENSE) & (to_equal * (np.minimum(groups.n1, groups.n2) - 1) < 2 * _TAIL)
    one_peak = np.broadcast_to((distance < _NEAR) & (groups.variance_prior <= _BROAD_SHAPE) & ~bends_in_tail, shape)[()]
    known = ~np.isnan(sum(rest, distance))
    found = patch(np.full(shape, np.nan)[()], known & one_peak, partial(_around_one_peak, log_ratio), *rest)
    return patch(found, known & ~one_peak, partial(_across_peaks, log_ratio), *rest)


def _around_one_peak(log_ratio: Elementwise, *rest: Floats) -> Floats:
    _, n1, n2, *_ = rest
    width = np.sqrt(2 / (n1 + 1) + 2 / (n2 + 1))
    return log_integral_line(partial(_kernel, log_ratio), ZERO, width, *rest)


def _across_peaks(log_ratio: Elementwise, *rest: Floats) -> Floats:
    groups = Groups(*rest[: len(Groups._fields)])
    t, n1, n2, sd_ratio, _ = groups
    width, equal = np.sqrt(2 / (n1 - 1) + 2 / (n2 - 1)), -2 * np.log(sd_ratio)
    # With no effect, either group's variance can grow to cover the gap between the means: two more peaks.
    gap = t * t * (sd_ratio * sd_ratio / n1 + 1 / n2)
    first, second = np.log1p(gap / sd_ratio**2), -np.log1p(gap)
    ends = np.minimum(second, equal) - _TAIL, np.maximum(first, equal) + _TAIL
    edges = [-10 * width, -4 * width, 0 * width, 4 * width, 10 * width, *ends]
    edges += [np.where(abs(peak) > 4 * width, peak, 0) for peak in (first, second, equal)]
    return log_integral_between(partial(_kernel, log_ratio), edges, *rest, magnitude=_cancelling_terms(groups))


def _cancelling_terms(groups: Groups) -> Floats:
    """The size of the evidence against δ = 0, which the kernel adds and then takes away."""
    t, _, df = ordinary_test(ZERO, groups)
    return df / 2 * np.log1p(t * t / df)


def _kernel(log_ratio: Elementwise, y: Floats, *rest: Floats) -> Floats:
    groups, args = Groups(*rest[: len(Groups._fields)]), rest[len(Groups._fields) :]
    _, n1, n2, sd_ratio, shape = groups
    t, n, df = ordinary_test(y, groups)
    first, second, log_ratio_of_variances = (n1 - 1) / df, (n2 - 1) / df, y + 2 * np.log(sd_ratio)
    # The F distribution of the observed ratio, written so that terms of size n·y cancel exactly
    misfit = np.log1p(first * expm1_excess(-second * y) + second * expm1_excess(first * y))
    spread = np.log((first * np.exp(-y) + second) * (np.exp(log_ratio_of_variances) / n1 + 1 / n2))
    prior = -shape * np.log1p(np.sinh(log_ratio_of_variances / 2) ** 2)
    return cast(
        Floats, prior - (df * misfit + spread + (df + 1) * np.log1p(t * t / df)) / 2 + log_ratio(t, n, df, *args)
    )


def _no_effect(*_: Floats) -> Floats:
    return ZERO


def _known_effect(t: Floats, n: Floats, df: Floats, effect: Floats) -> Floats:
    return kernel.LIKELIHOOD.log_ratio(effect, t, n, df)


def _log_likelihood(effect: Floats, *groups: Floats) -> Floats:
    # The constant makes the value as large as its terms, which is how panels judge rounding error.
    distance = _distance(effect, Groups(*groups))
    return _over_ratio(_known_effect, distance, *groups, effect) + _cancelling_terms(Groups(*groups))


def _span(*statistics: Floats) -> tuple[Floats, Floats, Floats]:
    groups = Groups(*statistics)
    centre, width, _ = kernel.LIKELIHOOD.span(*ordinary_test(ZERO, groups))
    fewer = np.minimum(groups.n1, groups.n2)
    return centre, width, abs(centre) + 12 * np.sqrt((groups.n1 + groups.n2) / fewer**2 + centre * centre / (fewer - 1))


LIKELIHOOD = effects.Likelihood(_log_likelihood, _span)
"""For the posterior. It is right up to a constant of the data."""

"""The A/B test of two proportions."""

from functools import partial
from typing import get_args

import numpy as np
from numpy.typing import ArrayLike

from jeffreys import checks
from jeffreys.hypothesis.binomial.kernel import checked_counts
from jeffreys.hypothesis.sides import other_side
from jeffreys.numerics import two_logits
from jeffreys.numerics.blocks import ONE, ZERO, Floats, elementwise, patch
from jeffreys.numerics.special import LOG_2, LOG_SQRT_2PI
from jeffreys.options import Alternative, BaselinePrior

WIDEST = 1e4


def proportions(
    s1: ArrayLike,
    n1: ArrayLike,
    s2: ArrayLike,
    n2: ArrayLike,
    *,
    scale: ArrayLike = 1,
    baseline_prior: BaselinePrior = "jeffreys",
    alternative: Alternative = "two-sided",
) -> Floats:
    """log BF10 for a difference between two rates, whose logits are β + (1 − w)·ψ and β − w·ψ.

    The log odds ratio ψ is 0 under H0, and N(0, scale²) under H1. The baseline β has the same prior under both.

    Args:
        s1: The successes of the first arm.
        n1: Its trials, up to 1e15.
        s2: The successes of the second arm.
        n2: Its trials.
        scale: The standard deviation of the prior on ψ, up to 1e4.
        baseline_prior: With "jeffreys", w = n1/(n1 + n2) and the rate expit(β) is Beta(1/2, 1/2). With "normal", as
            in JASP, w = 1/2 and β ~ N(0, 1).
        alternative: "greater" says that the first rate is the higher. It truncates the prior at zero.

    Examples:
        >>> print(np.exp(-jf.logbf.proportions(251_900, 5e6, 250_000, 5e6)).round(2))
        7.83

    References:
        Kass and Vaidyanathan (1992), doi:10.1111/j.2517-6161.1992.tb01868.x.
    """
    (s1, n1), (s2, n2) = checked_counts(s1, n1, ("s1", "n1")), checked_counts(s2, n2, ("s2", "n2"))
    scale = checked_scale(scale)
    checks.common_shape(s1=s1, n1=n1, s2=s2, n2=n2, scale=scale)
    checks.choice("baseline_prior", baseline_prior, get_args(BaselinePrior))
    return elementwise(
        partial(log_bf, baseline_prior, checks.side(alternative)), scale, s1, n1, s2, n2, block=two_logits.BLOCK
    )


def checked_scale(scale: ArrayLike) -> checks.Numbers:
    """The standard deviation of the prior on the log odds ratio."""
    return checks.within("scale", checks.prior_scale("scale", scale), 0, WIDEST)


def arms(
    baseline_prior: BaselinePrior, scale: Floats, s1: Floats, n1: Floats, s2: Floats, n2: Floats
) -> two_logits.Arms:
    """The counts joined to the priors."""
    counts, precision = (s1, n1 - s1, s2, n2 - s2), 1 / (scale * scale)
    if baseline_prior == "normal":
        return two_logits.Arms(*counts, ONE, precision)
    lean = (n1 - n2) / (2 * (n1 + n2 + (n1 + n2 == 0)))
    return two_logits.Arms(*counts, ZERO, precision, ONE, lean)


def log_bf(baseline_prior: BaselinePrior, side: int, scale: Floats, *counts: Floats) -> Floats:
    """log BF10 of one block of checked arguments."""
    model = arms(baseline_prior, scale, *counts)
    log_prior_at_null = -np.log(scale) - LOG_SQRT_2PI
    if not side:
        return two_logits.log_area(*model) + log_prior_at_null
    area, favoured = two_logits.log_area_against(*model)
    against = area + log_prior_at_null + LOG_2
    return patch(
        against, side * np.copysign(1.0, favoured) > 0, partial(_agreeing, baseline_prior), against, scale, *counts
    )


def _agreeing(baseline_prior: BaselinePrior, against: Floats, *args: Floats) -> Floats:
    return other_side(log_bf(baseline_prior, 0, *args), against)


def log_odds_of_first(baseline_prior: BaselinePrior, scale: Floats, *counts: Floats) -> Floats:
    """The posterior log odds of ψ > 0 under the two-sided H1."""
    model = arms(baseline_prior, scale, *counts)
    against, favoured = two_logits.log_area_against(*model)
    both = two_logits.log_area(*model)
    return np.copysign(1.0, favoured) * (other_side(both, against + LOG_2) - against - LOG_2)

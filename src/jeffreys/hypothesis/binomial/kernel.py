"""The binomial test."""

from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from jeffreys import checks
from jeffreys.errors import InputError
from jeffreys.numerics.blocks import ONE, Floats, elementwise
from jeffreys.numerics.gamma import cross_difference, deviance, log_occam_share, log_occam_total
from jeffreys.numerics.logistic import log_beta_tail
from jeffreys.options import Alternative

MOST_TRIALS = 1e15
"""Floats count exactly up to a little beyond this."""

BLOCK = 2**13
_LEAST_SHAPE = 1e-10


def binomial(
    successes: ArrayLike,
    trials: ArrayLike,
    *,
    null: ArrayLike = 0.5,
    a: ArrayLike = 1,
    b: ArrayLike = 1,
    alternative: Alternative = "two-sided",
) -> Floats:
    """log BF10 of k successes in n trials, for a rate θ ~ Beta(a, b) under H1 against θ = null.

    BF10 = B(a + k, b + n − k) / (B(a, b)·null^k·(1 − null)^(n − k)).

    Args:
        successes: The number of successes.
        trials: The number of trials, up to 1e15.
        null: The rate under H0.
        a: The prior's first shape.
        b: Its second shape.
        alternative: A one-sided test truncates the prior at `null`.

    Examples:
        >>> print(np.exp(jf.logbf.binomial([9, 49_581], [10, 98_451])).round(4))
        [9.3091 0.0521]

    References:
        Jeffreys (1961), Theory of Probability, third edition, section 5.1.
    """
    successes, trials = checked_counts(successes, trials)
    null, a, b = checked_prior(null, a, b)
    checks.common_shape(successes=successes, trials=trials, null=null, a=a, b=b)
    return elementwise(partial(log_bf, checks.side(alternative)), successes, trials, null, a, b, block=BLOCK)


def checked_counts(
    successes: ArrayLike, trials: ArrayLike, names: tuple[str, str] = ("successes", "trials")
) -> tuple[checks.Numbers, checks.Numbers]:
    """Successes out of trials."""
    k, n = checks.count(names[0], successes), checks.within(names[1], checks.count(names[1], trials), 0, MOST_TRIALS)
    checks.common_shape(**{names[0]: k, names[1]: n})
    if np.count_nonzero(over := k > n):
        found, most = (np.extract(over, np.broadcast_to(array, over.shape))[0] for array in (k, n))
        raise InputError(f"{names[0]} must be at most {names[1]}, not {found:.0f} out of {most:.0f}.")
    return k, n


def checked_prior(null: ArrayLike, a: ArrayLike, b: ArrayLike) -> tuple[checks.Numbers, ...]:
    """The rate under H0, and the shapes under H1."""
    shapes = checks.within("a", a, _LEAST_SHAPE, MOST_TRIALS), checks.within("b", b, _LEAST_SHAPE, MOST_TRIALS)
    return checks.within("null", checks.probability("null", null), 1 / checks.LARGEST), *shapes


def excess_over(null: Floats, successes: Floats, trials: Floats) -> Floats:
    """The successes beyond those that H0 expects."""
    return cross_difference(successes, ONE, trials, null)


def log_bf(side: int, successes: Floats, trials: Floats, null: Floats, a: Floats, b: Floats) -> Floats:
    """log BF10 of one block of checked arguments."""
    failures, excess, size = trials - successes, excess_over(null, successes, trials), a + b
    fit = deviance(trials * null, excess) + deviance(trials * (1 - null), -excess)
    occam = log_occam_share(successes, a, trials, size) + log_occam_share(failures, b, trials, size)
    both = fit + occam - log_occam_total(trials, size)
    if not side:
        return both
    lean = cross_difference(a, 1 - null, b, null)
    before, before_ratio = log_beta_tail(side, a, b, null, lean)
    after, after_ratio = log_beta_tail(side, a + successes, b + failures, null, lean + excess)
    # Of two equal expressions, take the one with the smaller terms.
    by_mass = abs(before) + abs(after) < abs(before_ratio) + abs(after_ratio)
    return np.where(by_mass, both + after - before, after_ratio - before_ratio)[()]

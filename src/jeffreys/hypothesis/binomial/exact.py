"""The exact binomial test, in logs and for any number of trials."""

from functools import partial

import numpy as np

from jeffreys.hypothesis.binomial.kernel import excess_over
from jeffreys.numerics.blocks import Floats, patch
from jeffreys.numerics.gamma import log_beta_density
from jeffreys.numerics.logistic import log_beta_tail
from jeffreys.numerics.roots import find_root
from jeffreys.numerics.special import LOG_2

_TIE = 1e-7
"""Probabilities that differ by less than this share are equal, as in R's binom.test."""


def log_p_value(side: int, k: Floats, n: Floats, p: Floats) -> Floats:
    """For `k` successes in `n` trials. Two-sided, it is the probability of all counts that are no likelier than `k`."""
    if side:
        return _log_tail(side, k, n, p)
    above = k > n * p
    both = patch(k + n + p, above, partial(_log_both_tails, 1), k, n, p)
    return np.minimum(patch(both, k <= n * p, partial(_log_both_tails, -1), k, n, p), 0)


def _log_tail(side: int, k: Floats, n: Floats, p: Floats) -> Floats:
    """log P(X ≥ k) for `side` 1, and log P(X ≤ k) for -1."""
    a = k + (side < 0)
    b = n + 1 - a
    certain, never = (a <= 0, b <= 0) if side > 0 else (b <= 0, a <= 0)
    a, b = np.maximum(a, 1), np.maximum(b, 1)
    tail = log_beta_tail(-side, a, b, p, excess_over(p, a, a + b))[0]
    return np.where(certain, 0, np.where(never, -np.inf, tail))[()]


def _log_both_tails(side: int, k: Floats, n: Floats, p: Floats) -> Floats:
    near = _log_tail(side, k, n, p)
    if np.all(p == 0.5):
        return near + LOG_2
    level = _log_height(k, n, p) + _TIE
    mode = np.floor(n * p) if side > 0 else np.ceil(n * p)
    end = 0 * n if side > 0 else n
    # Steps are counted from the mode, so that the root is found to a fraction of one count.
    steps = find_root(_height_above, 0 * mode, end - mode, mode, level, n, p, tolerance=1e-15)
    beyond = np.where(_log_height(mode, n, p) <= level, mode, end - side)
    opposite = np.where(np.isnan(steps), beyond, mode - side * np.ceil(abs(steps)))[()]
    return np.logaddexp(near, _log_tail(-side, opposite, n, p))


def _height_above(steps: Floats, mode: Floats, level: Floats, n: Floats, p: Floats) -> Floats:
    return _log_height(mode + steps, n, p) - level


def _log_height(k: Floats, n: Floats, p: Floats) -> Floats:
    """log P(X = k), up to a constant."""
    return log_beta_density(k + 1, n - k + 1, p, 1 - p, excess_over(p, k + 1, n + 2))

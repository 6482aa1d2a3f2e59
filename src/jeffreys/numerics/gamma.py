"""Ratios of gamma functions for counts so large that a difference of log gammas would be rounding error.

Each is split by Stirling's formula into deviances, which are never negative, and small remainders. The idea is
Loader's (2000), Fast and accurate computation of binomial probabilities.
"""

from typing import cast

import numpy as np
from scipy import special

from jeffreys.numerics.blocks import Floats, patch
from jeffreys.numerics.quadrature import log_integral_positive
from jeffreys.numerics.special import LOG_SQRT_2PI, UNDERFLOW

_SPLITTER = 2.0**27 + 1
_TINY = 1e-300
_SERIES_REACH = 0.01  # up to this square, the deviance's seven terms are exact to rounding
_STIRLING_FROM = 16.0  # from here, five terms of Stirling's series are exact to rounding


def cross_difference(a: Floats, b: Floats, c: Floats, d: Floats) -> Floats:
    """a·b − c·d, to full precision however much of it cancels."""
    first, second = a * b, c * d
    return (first - second) + (_product_error(a, b, first) - _product_error(c, d, second))


def _product_error(a: Floats, b: Floats, product: Floats) -> Floats:
    """Dekker's (1971): halves of 26 bits multiply exactly."""
    a_high, b_high = a * _SPLITTER, b * _SPLITTER
    a_high, b_high = a_high - (a_high - a), b_high - (b_high - b)
    a_low, b_low = a - a_high, b - b_high
    return a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low


def deviance(expected: Floats, excess: Floats) -> Floats:
    """x·log(x/expected) − excess, for the count x = expected + excess. It is 0 where both are."""
    count, v = expected + excess, excess / (2 * expected + excess + _TINY)
    w = v * v
    odd = 1 / 3 + w * (1 / 5 + w * (1 / 7 + w * (1 / 9 + w * (1 / 11 + w * (1 / 13 + w / 15)))))
    near, far = v * (excess + 2 * count * w * odd), w > _SERIES_REACH
    if not np.count_nonzero(far):
        return near
    # Where the count is negligible beside its expectation, so is its product with the log.
    direct = count * np.log1p(np.maximum(excess / (expected + _TINY), 2e-16 - 1)) - excess
    return far * direct + ~far * near


def stirling_remainder(x: Floats) -> Floats:
    """log Γ(x) − (x·log x − x): all but the terms that go into a deviance."""
    large = np.maximum(x, _STIRLING_FROM)
    w = 1 / (large * large)
    series = (1 / 12 - w * (1 / 360 - w * (1 / 1260 - w * (1 / 1680 - w / 1188)))) / large
    return patch(series + LOG_SQRT_2PI - np.log(x) / 2, x < _STIRLING_FROM, _small_remainder, x)


def _small_remainder(x: Floats) -> Floats:
    return special.gammaln(x) - x * np.log(x) + x


def log_rising(x: Floats, n: Floats) -> Floats:
    """log Γ(x + n) − log Γ(x)."""
    return cast(
        Floats, x * np.log1p(n / x) + n * (np.log(x + n) - 1) + stirling_remainder(x + n) - stirling_remainder(x)
    )


def log_occam_share(count: Floats, prior: Floats, total: Floats, prior_total: Floats) -> Floats:
    """One category's part in log(marginal likelihood / greatest likelihood) of counts under a Dirichlet prior.

    The sum over the categories, less this function of the two totals, is the whole of that log ratio.
    """
    share, gap = (count + prior) / (total + prior_total), count * prior_total - prior * total
    excess = gap / (total + prior_total)
    misfit = deviance(total * share, excess) + deviance(prior_total * share, -excess)
    return log_occam_total(count, prior) - misfit


def log_occam_total(count: Floats, prior: Floats) -> Floats:
    """`log_occam_share` of a category that holds everything."""
    return stirling_remainder(count + prior) - stirling_remainder(prior)


def log_beta_density(a: Floats, b: Floats, p: Floats, q: Floats, excess: Floats) -> Floats:
    """log(p^a q^b / B(a, b)), the density of logit p under Beta(a, b). q is 1 − p, and `excess` is a·q − b·p."""
    n = a + b
    remainders = stirling_remainder(n) - stirling_remainder(a) - stirling_remainder(b)
    return remainders - deviance(n * p, excess) - deviance(n * q, -excess)


def log_chi2_sf(x: Floats, df: Floats) -> Floats:
    """log P(χ² > x), finite however far out x is."""
    tail = special.chdtrc(df, x)
    return patch(np.log(np.maximum(tail, _TINY)), tail < UNDERFLOW, _log_far_gamma_sf, x / 2, df / 2)


def _log_far_gamma_sf(x: Floats, a: Floats) -> Floats:
    low = x / (x - a)
    rest = log_integral_positive(_far_gamma_kernel, low, 30 * low, x, a)
    return rest - deviance(x, a - x) - stirling_remainder(a) - np.log(x)


def _far_gamma_kernel(u: Floats, log_u: Floats, x: Floats, a: Floats) -> Floats:
    return log_u - u + (a - 1) * np.log1p(u / x)

"""The mixture of g-priors behind the t test and regression."""

from typing import Literal, cast

import numpy as np
from numpy.polynomial import laguerre

from jeffreys.checks import Numbers
from jeffreys.numerics.blocks import ONE, Floats, choose, elementwise, patch
from jeffreys.numerics.quadrature import TOLERANCE, log_integral_positive

GPrior = Literal["jzs", "hyper-g", "g"]
_LOG_SQRT_PI = np.log(np.pi) / 2
_NODES, _WEIGHTS = laguerre.laggauss(12)
_TO_TERMS = laguerre.lagvander(_NODES, len(_NODES) - 1).T[[0, -2, -1]] * _WEIGHTS * np.exp(_NODES)
"""From the values at the nodes to the first term of their Laguerre series, which is the integral, and the last two."""
_WORTH_TRYING = 200
"""For fewer tests, the fixed cost of a second rule exceeds what its few nodes save."""
_FAR_POLE = 8
"""With its pole this far below zero, the integrand's series falls steadily enough for its last terms to judge it."""


def log_regression_bf(
    prior: GPrior, explained: Floats, unexplained: Floats, n: Floats, p: Floats, scale: Floats
) -> Floats:
    """log BF10 of a linear model with `p` ≥ 1 slopes against the intercept alone, unchecked, for one block."""
    power = (n - 1) / 2
    if prior == "g":
        return log_bf_given_g(explained, unexplained, power, p, scale)
    if prior == "jzs":
        return log_g_mixture(explained, unexplained, power, p, n * scale * scale / 2)
    return _log_hyper_g(explained, unexplained, power, p, scale)


def log_bf_given_g(explained: Floats, unexplained: Floats, power: Floats | float, p: Numbers, g: Floats) -> Floats:
    """log of (1 + g)^(power − p/2) (1 + g·unexplained)^(−power), with no difference of large logs."""
    return power * np.log1p(explained / (unexplained + 1 / g)) - p / 2 * np.log1p(g)


def _log_hyper_g(explained: Floats, unexplained: Floats, power: Floats, p: Floats, a: Floats) -> Floats:
    """The mean over g/(1 + g) ~ Beta(1, a/2 − 1), in the variable v = −log(g/(1 + g))."""
    shape = (p + a) / 2 - 1
    low = 1 / (1 + (power * explained + 0.5) / unexplained)
    area = log_integral_positive(_hyper_g_kernel, low, 30 + np.log1p(shape), explained, unexplained, power, shape)
    return area + np.log(a / 2 - 1)


def _hyper_g_kernel(
    v: Floats, log_v: Floats, explained: Floats, unexplained: Floats, power: Floats, shape: Floats
) -> Floats:
    g = 1 / np.expm1(v)
    return power * np.log1p(explained * g / (1 + unexplained * g)) - (shape - 1) * np.log1p(g) + (log_v - v)


def log_g_mixture(explained: Floats, unexplained: Floats, power: Floats, p: Floats, rate: Floats) -> Floats:
    """log E[(1 + g)^(power − p/2) (1 + g·unexplained)^(−power)], for g ~ InvGamma(1/2, rate).

    `explained` is R² and `unexplained` is 1 − R²; each is passed so that neither loses its digits. With
    u = rate/g ~ Gamma(1/2), every term is the log of a ratio of positive sums.
    """
    signal, residual, half_p = rate * explained, rate * unexplained, p / 2
    # The integrand first bends where u meets its own logarithmic slope at zero, or its nearest pole.
    low = 1 / (1 + (power * explained + 0.5) / residual + half_p / rate)
    # For many predictors, u^(p/2) moves the prior's peak up, though never beyond p/2.
    high = 24 + 1.5 * p
    return cast(Floats, log_integral_positive(_kernel, low, high, signal, residual, power, half_p, rate) - _LOG_SQRT_PI)


def _kernel(
    u: Floats, log_u: Floats, signal: Floats, residual: Floats, power: Floats, half_p: Floats, rate: Floats
) -> Floats:
    return power * np.log1p(signal / (u + residual)) + half_p * np.log(u / (u + rate)) + (0.5 * log_u - u)


def log_g_mixture_of_one(explained: Floats, unexplained: Floats, power: Floats, rate: Floats) -> Floats:
    """`log_g_mixture` for p = 1. In a large sample the integrand is nearly exponential, and needs far fewer nodes."""
    far = rate * unexplained > _FAR_POLE
    if not far.ndim or np.count_nonzero(far) < _WORTH_TRYING:
        return log_g_mixture(explained, unexplained, power, ONE, rate)
    value = elementwise(_by_gauss, explained, unexplained, power, rate, block=4096)
    return patch(value, ~far | (value != value), log_g_mixture, explained, unexplained, power, ONE, rate)


@np.errstate(all="ignore")
def _by_gauss(explained: Floats, unexplained: Floats, power: Floats, rate: Floats) -> Floats:
    """The Gauss–Laguerre rule, or NaN where its error, about the square of the last terms, is too large."""
    residual = rate * unexplained
    unit = 1 / (1 + power * explained / residual + 0.5 / rate)  # the integrand falls by the factor e over this
    u = np.multiply.outer(_NODES, unit)
    # Each line works in place, which halves the time of a batch.
    values = u * -explained
    values /= u + residual
    np.log1p(values, out=values)
    values *= power
    values -= u
    np.exp(values, out=values)
    u += rate
    values /= np.sqrt(u, out=u)
    total, *last = _TO_TERMS @ values
    resolved = last[0] ** 2 + last[1] ** 2 < TOLERANCE * total**2
    return choose(resolved, power * np.log1p(explained / unexplained) + np.log(total * unit) - _LOG_SQRT_PI, np.nan)

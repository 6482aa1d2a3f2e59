"""The mixture of g-priors behind the t test and regression."""

from typing import Literal, cast

import numpy as np

from jeffreys.checks import Numbers
from jeffreys.numerics.blocks import Floats
from jeffreys.numerics.quadrature import log_integral_positive

GPrior = Literal["jzs", "hyper-g", "g"]
_LOG_SQRT_PI = np.log(np.pi) / 2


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

"""Special functions in log space, accurate where SciPy's underflow or cancel."""

from typing import cast

import numpy as np
from scipy import special

from jeffreys.numerics.blocks import ONE, Floats, patch
from jeffreys.numerics.quadrature import log_integral_positive

LOG_2 = float(np.log(2))
LOG_SQRT_2PI = float(np.log(2 * np.pi) / 2)
UNDERFLOW = 1e-250
"""A smaller tail probability is about to lose its digits, and is computed in logs."""
_SERIES_REACH = 3e-3  # within it the series is exact to rounding, and beyond it the difference keeps 13 digits


def log_beta_half(a: Floats) -> Floats:
    """log B(a, 1/2), without the difference of two large log gammas."""
    return cast(Floats, np.log(np.sqrt(np.pi) / special.poch(a, 0.5)))


def log_t_sf(t: Floats, df: Floats) -> Floats:
    """log P(T > t) for Student's t, finite however far out t is."""
    tail = _t_sf(t, df)
    return patch(np.log(np.maximum(tail, UNDERFLOW)), tail < UNDERFLOW, _log_far_t_sf, t, df)


def log_t_tail_ratio(t: Floats, df: Floats) -> Floats:
    """log of P(T > t) over the highest density beyond t. It stays modest where both underflow."""
    tail = _t_sf(t, df)
    ratio = np.log(np.maximum(tail, UNDERFLOW)) - log_t_pdf(np.maximum(t, 0), df)
    return patch(ratio, tail < UNDERFLOW, _log_far_t_tail_ratio, t, df)


def _t_sf(t: Floats, df: Floats) -> Floats:
    # With one degree of freedom, SciPy's stdtr loses up to eight digits next to zero.
    return np.where(df == 1, np.arctan2(1, t) / np.pi, special.stdtr(df, -t))[()]


def _log_far_t_sf(t: Floats, df: Floats) -> Floats:
    return _log_far_t_tail_ratio(t, df) + log_t_pdf(t, df)


def _log_far_t_tail_ratio(t: Floats, df: Floats) -> Floats:
    """The tail is I_x(df/2, 1/2)/2 at x = df/(df + t²). The power of x comes out of its integral."""
    odds, one = t * t / df, ONE
    return log_integral_positive(_far_t_kernel, one, 30 * one, df / 2, odds) + np.log1p(odds) - np.log(df) / 2


def _far_t_kernel(u: Floats, log_u: Floats, a: Floats, odds: Floats) -> Floats:
    return log_u - u - np.log(odds - np.expm1(-u / a)) / 2


def log_p_value(log_upper_tail: Floats, statistic: Floats, side: int) -> Floats:
    """The log p-value of a symmetric statistic, given log P(T > |statistic|)."""
    if not side:
        return log_upper_tail + LOG_2
    return np.where(side * statistic >= 0, log_upper_tail, np.log1p(-np.exp(log_upper_tail)))[()]


def log_t_pdf(x: Floats, df: Floats) -> Floats:
    """The log density of Student's t."""
    return -(df + 1) / 2 * np.log1p(x * x / df) - np.log(df) / 2 - log_beta_half(df / 2)


def expm1_excess(x: Floats) -> Floats:
    """exp(x) − 1 − x, with full relative accuracy near zero."""
    series = x * x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x * (1 / 120 + x / 720))))
    return np.where(abs(x) < _SERIES_REACH, series, np.expm1(x) - x)


def log_cosh(x: Floats) -> Floats:
    """log cosh x, which keeps its digits near zero and does not overflow. Past 20 its slope is 1 to the last digit."""
    near = np.minimum(abs(x), 20)
    return cast(Floats, np.log1p(2 * np.sinh(near / 2) ** 2) + (abs(x) - near))

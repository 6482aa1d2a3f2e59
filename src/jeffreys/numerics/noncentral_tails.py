"""The noncentral t distribution function."""

from typing import cast

import numpy as np
from scipy import special

from jeffreys.numerics.blocks import ZERO, Floats, elementwise, patch
from jeffreys.numerics.quadrature import log_integral_line


def noncentral_cdf(df: Floats, shift: Floats, t: Floats) -> Floats:
    """P(T ≤ t) for T = (Z + shift)/S, where S² ~ χ²(df)/df. Arguments broadcast."""
    return elementwise(_cdf, df, shift, t)


def _cdf(df: Floats, shift: Floats, t: Floats) -> Floats:
    # Z and S stay below 40 but for a chance that underflows, and SciPy's series fails at shifts far beyond.
    reach = 40 * (1 + abs(t))
    chance = cast(Floats, special.nctdtr(df, np.clip(shift, -reach, reach), t))
    # It also gives NaN at scattered points far out in either tail.
    return patch(chance, np.isnan(chance) & (df == df) & (shift == shift) & (t == t), _by_quadrature, df, shift, t)


def _by_quadrature(df: Floats, shift: Floats, t: Floats) -> Floats:
    """The smaller tail, E[Φ(−a − b·S)], is integrated over log S about its mode."""
    sign, zero = np.where(t < shift, 1.0, -1.0)[()], ZERO
    a, b = sign * shift, -sign * t
    mode = 2 * df / (a * b + np.sqrt((a * b) ** 2 + 4 * df * (df + b * b)))
    area = log_integral_line(_kernel, np.log(mode), 1 / np.sqrt(df + (df + b * b) * mode * mode), df, a, b)
    tail = np.exp(area - log_integral_line(_kernel, zero, 1 / np.sqrt(2 * df), df, zero, zero)) / 2
    return np.where(t < shift, tail, 1 - tail)[()]


def _kernel(u: Floats, df: Floats, a: Floats, b: Floats) -> Floats:
    u = np.minimum(u, 100)
    return df * (u - np.expm1(2 * u) / 2) + special.log_ndtr(-a - b * np.exp(u))

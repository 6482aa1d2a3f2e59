"""The likelihood of an effect size given a t statistic."""

from functools import cache
from typing import cast

import numpy as np
from numpy.polynomial import Polynomial
from scipy import special

from jeffreys.checks import anywhere
from jeffreys.numerics.blocks import Floats, patch
from jeffreys.numerics.special import LOG_2, LOG_SQRT_2PI

_TERMS = 10
_LEAST_DF_FOR_SERIES = 10  # its error is then below 2e-11
_NEGLIGIBLE = 1e-14
_LEAST_Z_UPWARDS = -1.7
_START = 90


def log_likelihood_ratio(ncp: Floats, t: Floats, df: Floats) -> Floats:
    """log of the noncentral t density over the central one, at `t`. Arguments broadcast; `df` is whole.

    The ratio is exp(−ncp²/2)·E[exp(zR)], with R ~ chi(df + 1) and z = ncp·t/√(df + t²). The part z²/2 of the second
    factor is taken out by hand, since it nearly cancels the first when t is large.
    """
    total = df + t * t
    z = ncp * (t / np.sqrt(total))
    few = df < _LEAST_DF_FOR_SERIES
    rest = _by_series(z, df) if anywhere(~few) else np.zeros(z.shape)
    if anywhere(few):
        rest = patch(rest, np.broadcast_to(few, z.shape)[()], _by_recurrence, z, df)
    return rest - ncp * ncp * (df / total / 2)


def _by_series(z: Floats, df: Floats) -> Floats:
    """log E[exp(zR)] − z²/2, by Olver's uniform expansion of the parabolic cylinder function (DLMF 12.10.33)."""
    a = df + 0.5
    s = z / (2 * np.sqrt(a))
    square = s * s
    cosh = np.sqrt(1 + square)
    growth = abs(s) + square / (1 + cosh)  # exp(|asinh s|) − 1
    decay = np.where(s < 0, 1 + growth, 1 / (1 + growth))  # exp(−asinh s)
    powers = _olver_coefficients().T @ np.vander(np.ravel(-0.5 / a), _TERMS + 1, increasing=True).T
    # With many degrees of freedom, the higher powers are lost in the rounding of the lower ones.
    needed = (np.fmax.reduce(abs(powers), axis=1, initial=0) > _NEGLIGIBLE).nonzero()[0]
    powers = powers.reshape(len(powers), *a.shape)[: 1 + needed.max(initial=1)]
    tanh = s / cosh
    series = powers[-1] * tanh
    for coefficient in powers[-2:0:-1]:
        series += coefficient
        series *= tanh
    return cast(
        Floats, a * (np.copysign(np.log1p(growth), s) + s * decay) + np.log((1 + series / powers[0]) / np.sqrt(cosh))
    )


@cache
def _olver_coefficients() -> Floats:
    """Row s is the polynomial φ_s (DLMF 12.10.34) in powers of c, where τ = −(1 + c)/2."""
    tau, term = Polynomial([-0.5, -0.5]), Polynomial([1.0])
    rows = np.zeros((_TERMS + 1, 3 * _TERMS + 1))
    for row in rows:
        row[: len(term.coef)] = term.coef
        term = 8 * tau**2 * (tau + 1) ** 2 * term.deriv() + ((20 * tau**2 + 20 * tau + 3) * term).integ(lbnd=-1) / 8
    return rows


def _by_recurrence(z: Floats, df: Floats) -> Floats:
    """For few degrees of freedom, the log ratio from Iₖ = ∫ R^(k−1) exp(zR − R²/2) dR, where Iₖ₊₂ = z·Iₖ₊₁ + k·Iₖ.

    I₁ is a normal tail. The ratios Iₖ₊₁/Iₖ are taken upwards or downwards, whichever is stable for this z.
    """
    upwards = z > _LEAST_Z_UPWARDS
    ratios = patch(patch(0 * z, upwards, _log_ratios_upwards, z, df), ~upwards, _log_ratios_downwards, z, df)
    return LOG_SQRT_2PI + special.log_ndtr(z) + ratios - (df - 1) / 2 * LOG_2 - special.gammaln((df + 1) / 2)


def _log_ratios_upwards(z: Floats, df: Floats) -> Floats:
    ratio, total = z + np.sqrt(2 / np.pi) / special.erfcx(-z / np.sqrt(2)), 0 * z
    for k in range(1, _LEAST_DF_FOR_SERIES):
        total += (k <= df) * np.log(ratio)
        ratio = z + k / ratio
    return total


def _log_ratios_downwards(z: Floats, df: Floats) -> Floats:
    """The error of a rough start dies away on the way down."""
    ratio, total = 2 * _START / (np.sqrt(z * z + 4 * _START) - z), 0 * z
    for k in range(_START, 0, -1):
        ratio = k / (ratio - z)
        if k < _LEAST_DF_FOR_SERIES:
            total += (k <= df) * np.log(ratio)
    return total

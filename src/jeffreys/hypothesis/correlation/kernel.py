"""The test of a Pearson correlation."""

from functools import partial
from typing import cast

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from jeffreys import checks
from jeffreys.hypothesis.sides import other_side
from jeffreys.numerics.blocks import ZERO, Floats, elementwise, patch
from jeffreys.numerics.concave import log_falling_area
from jeffreys.numerics.gamma import log_beta_density, log_rising
from jeffreys.numerics.logistic import log_bell_area
from jeffreys.numerics.special import LOG_2, log_beta_half
from jeffreys.options import Alternative

_NUMBERS = (int, float, np.integer)
_SERIES_SQUARE, _SERIES_SHAPE = 0.9, 50
"""Up to this r² and 1/κ, SciPy sums a series of positive terms. Beyond, its transformations overflow and cancel."""
_LAST_TERM = 2e-12
"""A series ends at this term, which leaves its sum well within the integrals' tolerance."""


def correlation(r: ArrayLike, n: ArrayLike, *, kappa: ArrayLike = 1, alternative: Alternative = "two-sided") -> Floats:
    """log BF10 of a Pearson correlation by its exact likelihood, with (ρ + 1)/2 ~ Beta(1/κ, 1/κ) under H1.

    With a = (n − 1)/2 and c = 1/κ + 1/2, BF10 = ₂F₁(a, a; a + c; r²)·B(a, c)/B(a, 1/κ). At |r| = 1 that is infinite,
    unless n < 2 + 2/κ.

    Args:
        r: The observed correlation.
        n: The number of pairs, at least 3.
        kappa: The width of the prior; 1 is uniform.
        alternative: A one-sided test truncates the prior at zero.

    Examples:
        >>> print(np.exp(jf.logbf.correlation([0.3, -0.8], [50, 100], alternative="greater")).round(4))
        [3.0519 0.0126]

    References:
        Ly, Verhagen and Wagenmakers (2016), doi:10.1016/j.jmp.2015.06.004.
    """
    side = checks.side(alternative)
    if (
        isinstance(r, float)
        and isinstance(n, _NUMBERS)
        and isinstance(kappa, _NUMBERS)
        and not side
        and r * r <= _SERIES_SQUARE
        and 3 <= n <= checks.LARGEST_COUNT
        and n % 1 == 0
        and 1 / _SERIES_SHAPE <= kappa <= checks.LARGEST
    ):
        # For one ordinary test, checking arrays and choosing among routes would take longer than the series.
        return _by_series(float(r * r), (float(n) - 1) / 2, 1 / float(kappa))
    return elementwise(partial(_of_r, side), *checked(r, n, kappa), block=2**13)


def checked(r: ArrayLike, n: ArrayLike, kappa: ArrayLike) -> tuple[checks.Numbers, ...]:
    """The statistics and the prior, each possible and all of one shape."""
    arrays = checks.within("r", r, -1, 1), checks.count("n", n, 3), checks.prior_scale("kappa", kappa)
    checks.common_shape(r=arrays[0], n=arrays[1], kappa=arrays[2])
    return arrays


def _of_r(side: int, r: Floats, n: Floats, kappa: Floats) -> Floats:
    return log_bf(side, kappa, r, (1 - r) * (1 + r), n)


def log_bf(side: int, kappa: Floats, r: Floats, unexplained: Floats, n: Floats) -> Floats:
    """log BF10 of one checked block. `unexplained` is 1 − r², which data can give more exactly than r does."""
    a, shape = (n - 1) / 2, 1 / kappa
    if not side:
        return _two_sided(r * r, unexplained, a, shape)
    against = _against(abs(r), a, shape)
    return patch(against, (side * r > 0) & (against == against), _agreeing, against, r * r, unexplained, a, shape)


def _agreeing(against: Floats, *args: Floats) -> Floats:
    return other_side(_two_sided(*args), against)


def _two_sided(square: Floats, unexplained: Floats, a: Floats, shape: Floats) -> Floats:
    hard = (square > _SERIES_SQUARE) | (shape > _SERIES_SHAPE)
    if not checks.anywhere(hard):
        return _by_series(square, a, shape)
    value = patch(square + a + shape, ~hard, _by_series, square, a, shape)
    value = patch(value, hard & (unexplained > 0), _by_integral, square, unexplained, a, shape)
    return patch(value, (unexplained == 0) & (value == value), _perfect, a, shape)


def _at_zero(a: Floats, shape: Floats) -> Floats:
    """BF10 at r = 0, which is B(a + shape, 1/2)/B(shape, 1/2)."""
    return cast(Floats, special.poch(shape, 0.5) / special.poch(a + shape, 0.5))


def _by_series(square: Floats, a: Floats, shape: Floats) -> Floats:
    """Euler's transformation takes out the power of 1 − r², and leaves a series that is quick for large n."""
    c = shape + 0.5
    return (c - a) * np.log1p(-square) + np.log(_at_zero(a, shape) * special.hyp2f1(c, c, a + c, square))


def _by_integral(square: Floats, unexplained: Floats, a: Floats, shape: Floats) -> Floats:
    """₂F₁ is E[(1 − r²u)^(−a)] for u ~ Beta(a, c). The variable is logit u, measured from the integrand's peak."""
    c = shape + 0.5
    root = np.sqrt((c - a) ** 2 + 4 * a * c * unexplained) + abs(c - a)
    odds = np.where(c > a, 2 * a / root, root / (2 * c * unexplained))[()]
    shrunk, q = odds * unexplained, 1 / (1 + odds)
    gain = square * odds / (1 + shrunk)
    peak = log_beta_density(a, c, odds * q, q, -a * q * gain) + a * np.log1p(gain)
    curvature = c * odds * q * q + a * shrunk / (1 + shrunk) ** 2
    spread = log_bell_area(0 * peak, curvature, ZERO, c, np.log(odds), a, np.log(shrunk))
    return np.log(_at_zero(a, shape)) + peak + spread


def _perfect(a: Floats, shape: Floats) -> Floats:
    spare = shape + 0.5 - a
    finite = log_rising(shape, a) - log_rising(np.where(spare > 0, spare, 1)[()], a)
    return np.where(spare > 0, finite, np.inf)[()]


def log_hotelling(n: Floats, product: Floats) -> Floats:
    """log ₂F₁(1/2, 1/2; n − 1/2; (1 + ρr)/2): the slowly varying factor in Hotelling's (1953) density of r."""
    x = np.minimum((1 + product) / 2, 1 - 1e-12)
    if np.count_nonzero(x > 0.5):
        return np.log(special.hyp2f1(0.5, 0.5, n - 0.5, x))
    # Each term is under half the one before, and a quadrature's nodes share their coefficients.
    least, coefficients, term, k = np.fmin.reduce(n, axis=None, initial=1e18), [0.25 / (n - 0.5)], 1.0, 1
    while (term := term * (k - 0.5) ** 2 / (2 * k * (least + k - 1.5))) > _LAST_TERM:
        k += 1
        coefficients.append(coefficients[-1] * ((k - 0.5) ** 2 / k) / (n + (k - 1.5)))
    total = coefficients.pop() * x
    for coefficient in reversed(coefficients):
        total += coefficient
        total *= x
    return np.log(1 + total)


def _against(r: Floats, a: Floats, shape: Floats) -> Floats:
    """The side that r contradicts: Hotelling's density, which falls from ρ = 0, over z = atanh |ρ|."""
    area = log_falling_area(_against_kernel, (2 * a - 0.5) * r, 2 * (a + shape) - a * r * r, r, a, shape)
    return area + LOG_2 - log_beta_half(shape) - log_hotelling(2 * a + 1, ZERO)


def _against_kernel(z: Floats, r: Floats, a: Floats, shape: Floats) -> Floats:
    growth = np.expm1(2 * np.minimum(z, 150))
    product = r * growth / (growth + 2)
    log_cosh_squared = np.log1p(growth * growth / (4 + 4 * growth))
    return cast(
        Floats, log_hotelling(2 * a + 1, -product) - (a + shape) * log_cosh_squared - (2 * a - 0.5) * np.log1p(product)
    )

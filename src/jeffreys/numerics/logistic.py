"""Binomial likelihoods on the logit scale, measured from a nearby point so that huge counts cancel nothing."""

from functools import partial, reduce
from operator import add
from typing import cast

import numpy as np
from scipy import special

from jeffreys.checks import anywhere
from jeffreys.numerics.blocks import ZERO, Floats, patch, scalar
from jeffreys.numerics.concave import log_falling_area
from jeffreys.numerics.gamma import log_beta_density
from jeffreys.numerics.quadrature import log_integral_line, log_integral_positive

_OVERFLOW = 500.0
_MODEST_SIZE = 1e4
"""Up to this sum of shapes, SciPy's incomplete beta function keeps its digits."""
_NEARLY_NORMAL = 600.0
"""From this curvature up, the first term that Laplace's series leaves out, about 0.003/curvature³, is below 2e-11."""
_RARE = 2.0
"""A logit beyond which one outcome is rare, so that its probability has digits which the other's has lost."""
_FEW_EVENTS = 20.0
"""Below this curvature the bell of a rare outcome is so skewed that a lopsided rule needs fewer nodes."""
_MANY_EVENTS, _SERIES_REACH = 1e5, 2e-3
"""With so many events, the digits that cancel this near to the tangent's point matter, and a series replaces them."""
_LEAST_LOG_DENSITY = -500  # SciPy's incomplete beta function underflows not far below this
_NEAR_MEAN = 30  # in counts
_SMALL_RATE = 1e-3  # below this, 1 − p has lost three of the digits of p


def below_tangent(n: Floats, logit: Floats, x: Floats) -> Floats:
    """How far the log likelihood of `n` trials at `logit` + x lies under its tangent at `logit`.

    That is n·(log(1 − p + p·eˣ) − p·x), with p = expit(logit).
    """
    p, y = special.expit(-abs(logit)), x * np.copysign(1.0, -logit)
    gap = np.log1p(p * np.expm1(np.minimum(y, _OVERFLOW))) - p * y
    gap = patch(gap, y > _OVERFLOW, _far_bend, p, logit, y)
    if np.count_nonzero(n * p > _MANY_EVENTS):
        variance, skew = p * (1 - p), 1 - 2 * p
        higher = (1 - 6 * variance) / 24 + y * (skew * (1 - 12 * variance) / 120)
        gap = np.where(abs(y) < _SERIES_REACH, variance * y * y * (0.5 + y * (skew / 6 + y * higher)), gap)
    return n * gap


def _far_bend(p: Floats, logit: Floats, y: Floats) -> Floats:
    return cast(Floats, np.logaddexp(0, y - abs(logit)) + np.log1p(-p) - p * y)


def score(successes: Floats, failures: Floats, logit: Floats) -> tuple[Floats, Floats, Floats]:
    """The log likelihood's slope, that slope's rounding error, and minus the second derivative.

    The error matters where the huge slopes of two samples cancel.
    """
    p, high = special.expit(-abs(logit)), logit > 0
    rarer = (successes + failures) * p
    count, rest = successes * ~high - failures * high, rarer * (2.0 * high - 1)
    slope = count + rest
    return slope, (count - slope) + rest, rarer * (1 - p)


def log_bell_area(slope: Floats, curvature: Floats, precision: Floats, *samples: Floats) -> Floats:
    """log ∫ exp(slope·x − precision·x²/2 − Σ `below_tangent`) dx, whose peak is near 0 and has this `curvature`.

    `samples` holds the trials and the logit of one sample after another.
    """
    normal = curvature > _NEARLY_NORMAL
    area = patch(curvature, normal, _log_area_by_series, slope, curvature, *samples)
    rare = (curvature < _FEW_EVENTS) & (precision == 0)
    if anywhere(rare):
        logits = samples[1::2]
        rare &= (reduce(np.maximum, logits) < -_RARE) | (reduce(np.minimum, logits) > _RARE)
        area = patch(area, rare, _log_area_of_rare_events, slope, curvature, *samples)
    return patch(area, ~normal & ~rare, _log_area_by_rule, slope, curvature, precision, *samples)


def _log_area_by_series(slope: Floats, curvature: Floats, *samples: Floats) -> Floats:
    """Laplace's series, in the cumulants of the samples over the curvature."""
    cumulants = zip(*map(_cumulants, samples[::2], samples[1::2]), strict=True)
    third, fourth, fifth, sixth = (reduce(add, parts) / curvature for parts in cumulants)
    skew = third * third
    first = 5 / 24 * skew - fourth / 8 + slope * (slope - third) / 2
    second = 35 / 384 * fourth**2 + 7 / 48 * third * fifth - sixth / 48 + skew * (385 / 1152 * skew - 35 / 64 * fourth)
    return cast(Floats, np.log((1 + (first + second / curvature) / curvature) * np.sqrt(2 * np.pi / curvature)))


def _cumulants(n: Floats, logit: Floats) -> tuple[Floats, ...]:
    """The third to the sixth of a binomial."""
    p = special.expit(-abs(logit))
    v = p * (1 - p)
    third = np.copysign(n * v * (1 - 2 * p), -logit)
    return third, n * v * (1 - 6 * v), third * (1 - 12 * v), n * v * (1 - v * (30 - 120 * v))


def _log_area_of_rare_events(slope: Floats, curvature: Floats, *samples: Floats) -> Floats:
    """The bell is then nearly that of the log of a gamma variable: a long tail on one side, and a cliff."""
    width, reach = 0.9 / np.sqrt(1 + curvature / 4), (scalar(0.25), scalar(35))
    area = log_integral_positive(_lopsided_bell, *reach, np.copysign(width, -samples[1]), slope, *samples)
    return area + np.log(width)


def _lopsided_bell(_: Floats, log_u: Floats, width: Floats, slope: Floats, *samples: Floats) -> Floats:
    return _bell(width * log_u, slope, ZERO, *samples)


def bell_width(curvature: Floats, precision: Floats) -> Floats:
    """The width at which to integrate over a logit whose normal prior has this `precision`, which may be zero."""
    # With no normal factor, a low curvature means tails that are exponential, and so reach further.
    return cast(Floats, np.minimum((1 + 3 / (1 + curvature) * (precision == 0)) / np.sqrt(curvature + 1e-300), 6.0))


def _log_area_by_rule(slope: Floats, curvature: Floats, precision: Floats, *samples: Floats) -> Floats:
    width = bell_width(curvature, precision)
    return log_integral_line(_bell, 0 * width, width, slope, precision / 2, *samples)


def _bell(x: Floats, slope: Floats, half: Floats, *samples: Floats) -> Floats:
    """The samples share their exponentials here. At a low curvature their tangents cancel no digits."""
    if anywhere(abs(x[-1] - x[0]) > _OVERFLOW):
        return x * (slope - half * x) - reduce(add, map(partial(below_tangent, x=x), samples[::2], samples[1::2]))
    flipped = [logit > _RARE for logit in samples[1::2]]
    rising = np.expm1(x)
    falling = np.expm1(-x) if any(map(anywhere, flipped)) else rising
    height: Floats = ZERO
    term = None
    for n, logit, high in zip(samples[::2], samples[1::2], flipped, strict=True):
        sign = 1 - 2.0 * high
        p = special.expit(sign * logit)
        slope = slope + sign * n * p
        # One buffer for all of the samples halves the time.
        term = np.multiply(p, np.where(high, falling, rising) if anywhere(high) else rising, out=term)
        height -= np.multiply(n, np.log1p(term, out=term), out=term)
    term = np.subtract(slope, np.multiply(half, x, out=term), out=term)
    height += np.multiply(x, term, out=term)
    return height


def log_beta_tail(side: int, a: Floats, b: Floats, p: Floats, excess: Floats) -> tuple[Floats, Floats]:
    """The log mass of Beta(a, b) above `p` (`side` 1) or below it (-1), and the log of that over `log_beta_density`.

    `excess` is a − (a + b)·p. Each result keeps its precision where the other is huge.
    """
    density = log_beta_density(a, b, p, 1 - p, excess)
    # SciPy's function underflows, and loses digits for large shapes. A shape below 1 can put nearly all of the mass
    # beyond the mean, though, and then the rest cannot be had by subtraction.
    direct = (density > _LEAST_LOG_DENSITY) & (
        (a + b < _MODEST_SIZE) | (np.minimum(a, b) < 1) & (abs(excess) < _NEAR_MEAN)
    )
    mass = patch(0 * density, direct, _log_mass_above if side > 0 else _log_mass_below, a, b, p)
    away = patch(0 * density, ~direct, _log_tail_ratio, a + b, special.logit(p), excess)
    beyond = ~direct & (side * excess <= 0)
    mass = patch(mass, ~direct & ~beyond, _log_complement, away + density)
    return np.where(beyond, away + density, mass)[()], np.where(beyond, away, mass - density)[()]


def _log_mass_below(a: Floats, b: Floats, p: Floats) -> Floats:
    return np.log(special.betainc(a, b, p))


def _log_mass_above(a: Floats, b: Floats, p: Floats) -> Floats:
    # betaincc is far slower, and needed only where 1 − p has lost digits that matter.
    rounded = (a + b >= _MODEST_SIZE) | (p < _SMALL_RATE)
    mass = patch(a + b + p, ~rounded, special.betainc, b, a, 1 - p)
    return np.log(patch(mass, rounded, special.betaincc, a, b, p))


def _log_complement(log_mass: Floats) -> Floats:
    return np.log(-np.expm1(log_mass))


def _log_tail_ratio(n: Floats, logit: Floats, excess: Floats) -> Floats:
    """The tail on the side away from the mean, over the density at its start."""
    curvature, away = n * special.expit(logit) * special.expit(-logit), np.copysign(1.0, -excess)
    return log_falling_area(_tail_kernel, abs(excess), curvature, n, away * logit, abs(excess))


def _tail_kernel(x: Floats, n: Floats, logit: Floats, rate: Floats) -> Floats:
    return -rate * x - below_tangent(n, logit, x)

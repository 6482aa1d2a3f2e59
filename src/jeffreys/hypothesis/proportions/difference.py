"""The difference of two rates that each have the Jeffreys prior, so that each is a beta variable after the data.

The difference d is tabulated in the signed root of atanh d, which smooths the pole at zero that arms without events
give. At one d ≥ 0 the lower rate is (1 − d)·expit(x), and x is integrated out.
"""

from functools import partial
from typing import cast

import numpy as np
from scipy.special import expit, log_expit, logit

from jeffreys.numerics.blocks import Floats, choose, elementwise, scalar
from jeffreys.numerics.concave import find_peak, widening_edges
from jeffreys.numerics.gamma import deviance, stirling_remainder
from jeffreys.numerics.quadrature import log_integral_line
from jeffreys.numerics.roots import find_root
from jeffreys.numerics.special import LOG_2
from jeffreys.numerics.two_logits import log_square_slope, signed_root, signed_square
from jeffreys.results.distribution import Distribution, Link, Tabulated

_LEAST = 1e-30
"""Differences that are nearer to zero stand for the limit there."""
_WIDEST_LOGIT = scalar(100)
_REACH, _NEGLIGIBLE = 30, 30
"""The widths that `log_integral_line` readily covers, and the fall in log density that it needs there."""
_TRACE = 1e-14
"""A count too small to matter, which keeps the likeliest rates off 0 and 1."""


def posterior(s1: Floats, n1: Floats, s2: Floats, n2: Floats) -> Distribution:
    """The first rate minus the second."""
    link = Link(_to_difference, _from_difference, _log_slope)
    return Tabulated(_log_root_density, partial(_edges, 0, scalar(np.inf)), shapes_of(s1, n1, s2, n2), link=link)


def log_odds_above(bound: float, s1: Floats, n1: Floats, s2: Floats, n2: Floats) -> Floats:
    """The log odds that the difference exceeds `bound`. Only the tail away from the mean is integrated."""
    shapes = shapes_of(s1, n1, s2, n2)
    sign = choose(_mean_and_sd(*shapes)[0] >= bound, 1.0, -1.0)
    shapes = a1, b1, a2, b2 = _ordered(sign, *shapes)
    tail = Tabulated(_log_tail_density, partial(_edges, -1), (np.arctanh(sign * bound), *shapes)).log_total()
    for a, b in ((a1, b1), (a2, b2)):
        tail = tail - (stirling_remainder(a) + stirling_remainder(b) - stirling_remainder(a + b))
    return sign * (np.log(-np.expm1(tail)) - tail)


def null_error(bound: float, s1: Floats, n1: Floats, s2: Floats, n2: Floats) -> Floats:
    """The standard error of the observed difference, at the likeliest rates that differ by `bound`."""
    gap, counts = scalar(abs(bound)), _ordered(scalar(bound), s1, n1 - s1, s2, n2 - s2)
    powers = (count + _TRACE for count in counts)
    x = find_root(lambda *args: _derivatives(*args)[0], -_WIDEST_LOGIT, _WIDEST_LOGIT, gap, 1 - gap, *powers)
    p1, q1, p2, q2 = _rates(x, gap, 1 - gap)
    return cast(Floats, np.sqrt(p1 * q1 / (counts[0] + counts[1]) + p2 * q2 / (counts[2] + counts[3])))


def shapes_of(s1: Floats, n1: Floats, s2: Floats, n2: Floats) -> tuple[Floats, ...]:
    """The two shapes of each rate's posterior."""
    return s1 + 0.5, n1 - s1 + 0.5, s2 + 0.5, n2 - s2 + 0.5


def _ordered(sign: Floats, *arms: Floats) -> tuple[Floats, ...]:
    """The two arms' numbers, with the arms exchanged where `sign` is negative."""
    return tuple(choose(sign < 0, other, own) for own, other in zip(arms, arms[2:] + arms[:2], strict=True))


def _to_difference(root: Floats) -> Floats:
    return np.tanh(signed_square(root))


def _from_difference(difference: Floats) -> Floats:
    return signed_root(np.arctanh(difference))


def _log_tanh_slope(z: Floats) -> Floats:
    return 2 * LOG_2 + log_expit(2 * z) + log_expit(-2 * z)


def _log_slope(root: Floats) -> Floats:
    return _log_tanh_slope(root * root) + log_square_slope(root)


def _log_root_density(root: Floats, *shapes: Floats) -> Floats:
    return _log_density(signed_square(root), *shapes) + log_square_slope(root)


def _log_tail_density(root: Floats, _: Floats, *shapes: Floats) -> Floats:
    return _log_root_density(root, *shapes)


def _log_density(z: Floats, *shapes: Floats) -> Floats:
    """Of z = atanh d, with each beta's powers measured from their peak."""
    return elementwise(_log_area, z, *shapes) + _log_tanh_slope(z)


def _log_area(z: Floats, *shapes: Floats) -> Floats:
    a1, b1, a2, b2 = _ordered(z, *shapes)
    gap, rest = np.maximum(np.tanh(abs(z)), _LEAST), 2 * expit(-2 * abs(z))
    weight1, weight2, least = (a1 + b1) ** 3 / (a1 * b1), (a2 + b2) ** 3 / (a2 * b2), 0.5 / (a1 + b1 + a2 + b2)
    lower = (weight1 * (a1 / (a1 + b1) - gap) + weight2 * a2 / (a2 + b2)) / (weight1 + weight2)
    args, guess = (gap, rest, a1 - 1, b1, a2, b2 - 1), logit(np.clip(lower / rest, least, 1 - least))
    peak = find_peak(_derivatives, guess, -_WIDEST_LOGIT, _WIDEST_LOGIT, *args)
    width = 1 / np.sqrt(np.maximum(_derivatives(peak, *args)[1], 0.25))
    joint = gap, rest, a1, b1, a2, b2
    # An arm with few events can give a narrow peak a long, low tail.
    left, top, right = (_log_joint(peak + step * width, *joint) for step in (-_REACH, 0, _REACH))
    width = choose(np.maximum(left, right) > top - _NEGLIGIBLE, np.minimum(6 * width, 3), width)
    return log_integral_line(_log_joint, peak, width, *joint) - np.log(rest)


def _rates(x: Floats, gap: Floats, rest: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """The higher rate and its complement, then the lower one and its complement."""
    p2, q1 = rest * expit(x), rest * expit(-x)
    return gap + p2, q1, p2, gap + q1


def _log_joint(x: Floats, gap: Floats, rest: Floats, a1: Floats, b1: Floats, a2: Floats, b2: Floats) -> Floats:
    p1, q1, p2, q2 = _rates(x, gap, rest)
    height = -np.log(p1 * q2)
    for count, expected in ((a1, (a1 + b1) * p1), (b1, (a1 + b1) * q1), (a2, (a2 + b2) * p2), (b2, (a2 + b2) * q2)):
        height = height - deviance(expected, count - expected)
    return cast(Floats, height)


def _derivatives(x: Floats, gap: Floats, rest: Floats, *powers: Floats) -> tuple[Floats, Floats]:
    """The slope in x of the log of the four `_rates` to these powers, and its curvature where that slope is 0."""
    p1, q1, p2, q2 = _rates(x, gap, rest)
    move = p2 * q1 / rest
    steps = move / p1, -p2 / rest, q1 / rest, -move / q2
    parts = [power * step for power, step in zip(powers, steps, strict=True)]
    return sum(parts[1:], parts[0]), sum((part * step for part, step in zip(parts, steps, strict=True)), 0 * x)


def _mean_and_sd(a1: Floats, b1: Floats, a2: Floats, b2: Floats) -> tuple[Floats, Floats]:
    first, second = (a * b / ((a + b) ** 2 * (a + b + 1)) for a, b in ((a1, b1), (a2, b2)))
    return a1 / (a1 + b1) - a2 / (a2 + b2), np.sqrt(first + second)


def _edges(side: int, end: Floats, *shapes: Floats) -> list[Floats]:
    """Where to begin tabulating the density below z = `end`. `side` is −1 if that cuts it off, and else 0."""
    mean, sd = _mean_and_sd(*shapes)
    centre, width = np.arctanh(mean), sd / ((1 - mean) * (1 + mean))
    steepness = 1 + np.maximum(centre - end, 0) / width / 4
    steps = widening_edges(_log_density, np.minimum(centre, end), width / steepness, side, *shapes)
    edges = [*steps, np.clip(0, steps[-2], steps[-1])]
    return [signed_root(np.minimum(edge, end)) for edge in edges]

"""Evaluate one smooth function at many points through a checked piecewise polynomial."""

from functools import cache

import numpy as np
from numpy.polynomial import chebyshev, polynomial

from jeffreys.numerics.blocks import (
    Elementwise,
    Floats,
    elementwise,
    patch,
)
from jeffreys.numerics.quadrature import TOLERANCE

_DEGREE = 6
_PIECES_PER_UNIT = 40


def along_curve(function: Elementwise, x: Floats) -> Floats:
    """`function(x)` for an array of any size, to the engine's tolerance.

    Pieces are even in sign(x)·log(1 + |x|), so `function` should vary on a scale of max(1, |x|). Each piece is fitted
    on Chebyshev points with two degrees to spare; where those are not negligible, `function` itself is used.
    """
    if x.size < 2000:
        return elementwise(function, x)
    ends = _warp(np.array([np.fmin.reduce(x, axis=None), np.fmax.reduce(x, axis=None)], dtype=float))
    first, last = np.floor(ends)
    if not (last - first + 1) * (_DEGREE + 3) * 2 < x.size:
        return elementwise(function, x)
    points, to_series, to_powers = _fit()
    nodes = (np.arange(first, last + 1) + points[:, None]) / _PIECES_PER_UNIT
    values = elementwise(function, np.copysign(np.expm1(abs(nodes)), nodes))
    series = to_series @ values
    resolved = abs(series[_DEGREE + 1 :]).sum(axis=0) < TOLERANCE * np.maximum(1, abs(values).min(axis=0))
    powers = np.where(resolved, to_powers @ series[: _DEGREE + 1], np.nan)

    def evaluate(block: Floats) -> Floats:
        position = _warp(block) - first
        piece = np.fmax(position, 0).astype(np.intp)
        position -= piece
        result = powers[-1].take(piece, mode="clip")
        for row in powers[-2::-1]:
            result *= position
            result += row.take(piece, mode="clip")
        return patch(result, np.isnan(result), function, block)

    return elementwise(evaluate, x)


def _warp(x: Floats) -> Floats:
    return np.copysign(np.log(1 + abs(x)), x) * _PIECES_PER_UNIT


@cache
def _fit() -> tuple[Floats, Floats, Floats]:
    """Chebyshev points on (0, 1); the matrices from values to a Chebyshev series, and from that to powers."""
    points = chebyshev.chebpts1(_DEGREE + 3)
    to_powers = np.zeros((_DEGREE + 1, _DEGREE + 1))
    for degree in range(_DEGREE + 1):
        basis = chebyshev.Chebyshev.basis(degree, domain=[0, 1])
        to_powers[: degree + 1, degree] = basis.convert(kind=polynomial.Polynomial).coef
    return (points + 1) / 2, np.linalg.inv(chebyshev.chebvander(points, _DEGREE + 2)).astype(float), to_powers

"""Evaluate one smooth function at many points through a checked piecewise polynomial."""

from functools import cache

import numpy as np
from numpy.polynomial import chebyshev, polynomial

from jeffreys.checks import Numbers
from jeffreys.numerics.blocks import Elementwise, Floats, Indices, elementwise, patch
from jeffreys.numerics.quadrature import TOLERANCE

_DEGREE = 6
_PIECES_PER_UNIT = 40
_SIZE_POINTS = 48
"""Chebyshev points in log n. They resolve a t test's log Bayes factor over sizes from 2 to 1,000."""
_MOST_COEFFICIENTS = 2**22
"""A larger table of them is slow to look up, and would take more than 32 MB."""
_FEWEST_POINTS = 2000  # with fewer, fitting a curve takes longer than evaluating the function at each


class Pieces:
    """Polynomials of one degree on (0, 1), each fitted at Chebyshev `points` with two degrees to spare."""

    def __init__(self, degree: int) -> None:
        points = chebyshev.chebpts1(degree + 3)
        self.points, self._to_series = (points + 1) / 2, np.linalg.inv(chebyshev.chebvander(points, degree + 2))
        self._to_powers = np.zeros((degree + 1, degree + 1))
        for order in range(degree + 1):
            basis = chebyshev.Chebyshev.basis(order, domain=[0, 1])
            self._to_powers[: order + 1, order] = basis.convert(kind=polynomial.Polynomial).coef

    def fit(self, values: Floats) -> tuple[Floats, Floats]:
        """From values with the points on their first axis: each piece's coefficients, the constant first; its error."""
        series = np.tensordot(self._to_series, values, 1)
        return np.tensordot(self._to_powers, series[:-2], 1), abs(series[-2:]).sum(axis=0)


pieces_of_degree = cache(Pieces)


def look_up(powers: Floats, piece: Indices, position: Floats) -> Floats:
    """The polynomial of each `piece` at its `position`, by Horner's rule in place."""
    result: Floats = powers[-1].take(piece, mode="clip")
    for row in powers[-2::-1]:
        result *= position
        result += row.take(piece, mode="clip")
    return result


def along_curve(function: Elementwise, x: Floats, *sizes: Numbers) -> Floats:
    """`function(x)` or `function(x, size)` for arrays of any length, to the engine's tolerance.

    Pieces are even in sign(x)·log(1 + |x|), so `function` should vary on a scale of max(1, |x|). Each piece is fitted
    on Chebyshev points with two degrees to spare; where those are not negligible, `function` itself is used. Sizes are
    positive, and each whole one has its own curve.
    """
    if x.size < _FEWEST_POINTS:
        return elementwise(function, x, *sizes)
    ends = _warp(np.array([np.fmin.reduce(x, axis=None), np.fmax.reduce(x, axis=None)], dtype=float))
    first, last = np.floor(ends)
    pieces = last - first + 1
    low, high = (float(sizes[0].min()), float(sizes[0].max())) if sizes else (1, 1)
    fitted = pieces * (_DEGREE + 3) * (_SIZE_POINTS if sizes else 1)
    if not (fitted * 2 < x.size and pieces * (_DEGREE + 3) * (high - low + 1) < min(_MOST_COEFFICIENTS, 4 * x.size)):
        return elementwise(function, x, *sizes)
    rule = pieces_of_degree(_DEGREE)
    nodes = (np.arange(first, last + 1) + rule.points[:, None]) / _PIECES_PER_UNIT
    nodes = np.copysign(np.expm1(abs(nodes)), nodes)
    values = _at_each_size(function, nodes, low, high) if sizes else elementwise(function, nodes)
    powers, error = rule.fit(values)
    powers[0, ~(error < TOLERANCE * np.maximum(1, abs(values).min(axis=0)))] = np.nan

    def evaluate(block: Floats, *size: Floats) -> Floats:
        position = _warp(block) - first
        piece = np.fmax(position, 0).astype(np.intp)
        position -= piece
        if size:
            position[size[0] != np.floor(size[0])] = np.nan
            piece = (piece * (high - low + 1) + (size[0] - low)).astype(np.intp)
        result = look_up(powers, piece, position)
        return patch(result, np.isnan(result), function, block, *size)

    return elementwise(evaluate, x, *sizes)


def _at_each_size(function: Elementwise, nodes: Floats, low: float, high: float) -> Floats:
    """The values at each piece's nodes, for each size in turn, from a series in log size. NaN where that is short."""
    points, span = chebyshev.chebpts1(_SIZE_POINTS), np.log(high / low)
    values = elementwise(function, nodes[..., None], low * np.exp(span * (points + 1) / 2))
    series = values @ np.linalg.inv(chebyshev.chebvander(points, _SIZE_POINTS - 1)).T
    series[~(abs(series[..., -2:]).sum(axis=-1) < TOLERANCE * np.maximum(1, abs(values).min(axis=-1)))] = np.nan
    wanted = chebyshev.chebvander(2 * np.log(np.arange(low, high + 1) / low) / span - 1, _SIZE_POINTS - 1)
    return np.reshape(series @ wanted.T, (len(nodes), -1))


def _warp(x: Floats) -> Floats:
    return np.copysign(np.log(1 + abs(x)), x) * _PIECES_PER_UNIT

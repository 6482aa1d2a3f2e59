"""Smooth functions that are slow to compute, interpolated by Chebyshev series on the cells of a square grid."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
from numpy.polynomial import chebyshev

from jeffreys.integrate import work
from jeffreys.numerics.blocks import Floats, Indices

UNKNOWN = 0.05
"""A log with a larger error than this is treated as unknown."""

_EXACT = {1: (16, 1e-10), 2: (13, 3e-9)}
"""By the number of variables: the Chebyshev points along each side of a cell, and the error that they can reach."""
_ROUGH = 6, 3e-3  # the points and the error of a rough table
_FARTHEST = 64  # no value is known beyond so many cells from the origin
_NEAR = 3  # beyond so many rough cells, a factor of 5e8, only the slope of a tail matters, and none is divided
_MOST_DIVISIONS = {1: 4, 2: 3}  # by the number of variables; with more, 1
_MOST_VALUES = 2**17  # held at once
_CELL_WORK, _POINT_WORK = 4e4, 100  # of looking up each

Cell = tuple[int, ...]


class PiecewiseChebyshev:
    """`estimate` takes points as columns, and returns `count` rows of values and one of errors. So does a call.

    Cells have width 1/`zoom`. One is built once it has been asked for a third of the points that building it takes.
    One whose series does not fit is divided, and at last left to `estimate`.
    """

    def __init__(
        self, estimate: Callable[[Floats], tuple[Floats, Floats]], size: int, count: int, rough: bool, depth: int = 0
    ) -> None:
        self._estimate, self._size, self._count, self._rough, self._depth = estimate, size, count, rough, depth
        self._side, self._tolerance = _ROUGH if rough else _EXACT[size]
        self._zoom = (4 if size == 1 else 2) ** depth
        self._asked = Counter[Cell]()
        self.built: dict[Cell, tuple[Floats | None, float]] = {}
        """Each cell's series and its error. One without a series has an infinite error if it is past saving."""

    def __call__(self, v: Floats) -> tuple[Floats, Floats]:
        values, errors = np.full((self._count, v.shape[1]), np.nan), np.full(v.shape[1], np.inf)
        members, new, misfit = self._members(v), *np.zeros((2, v.shape[1]), bool)
        self._asked.update({cell: len(rows) for cell, rows in members.items()})
        self.build([t for t in members if t not in self.built and 3 * self._asked[t] > self._side**self._size])
        for cell, rows in members.items():
            series, error = self.built.get(cell, (None, np.nan))
            if series is None:
                new[rows], misfit[rows] = np.isnan(error), np.isfinite(error)
                continue
            for part in np.array_split(rows, 1 + len(rows) * series[..., 0].size // _MOST_VALUES):
                values[:, part] = _summed(series, self._zoom * v[:, part] - np.array(cell)[:, None])
            errors[rows] = error
        if misfit.any():
            is_last = self._depth == _MOST_DIVISIONS.get(self._size, 1)
            values[:, misfit], errors[misfit] = (self._estimate if is_last else self._finer)(v[:, misfit])
        if new.any():
            with work.uncounted():
                values[:, new], errors[new] = self._estimate(v[:, new])
        work.add(_CELL_WORK * len(members) + (_POINT_WORK + self._count * self._side**self._size / 2) * v.shape[1])
        return values, errors

    def _members(self, v: Floats) -> dict[Cell, Indices]:
        """The columns that fall in each cell."""
        near = np.flatnonzero((abs(v) < _FARTHEST).all(axis=0))
        corners = np.floor(self._zoom * v[:, near]).astype(int)
        keys = (4 * _FARTHEST * self._zoom) ** np.arange(len(v)) @ corners
        order = np.argsort(keys, kind="stable")
        groups = np.split(order, np.flatnonzero(np.diff(keys[order])) + 1) if len(order) else []
        return {tuple(corners[:, group[0]].tolist()): near[group] for group in groups}

    @cached_property
    def _finer(self) -> "PiecewiseChebyshev":
        return PiecewiseChebyshev(self._estimate, self._size, self._count, self._rough, self._depth + 1)

    def build(self, cells: Sequence[Cell]) -> None:
        if not cells:
            return
        size, points = self._size, chebyshev.chebpts1(self._side)
        local = np.reshape(np.meshgrid(*[(points + 1) / 2] * size, indexing="ij"), (size, 1, -1))
        with work.uncounted():
            values, errors = self._estimate((np.transpose(cells)[:, :, None] + local).reshape(size, -1) / self._zoom)
        series = values.reshape(self._count, len(cells), *[self._side] * size).swapaxes(0, 1)
        for _ in range(size):
            series = np.tensordot(series, np.linalg.inv(chebyshev.chebvander(points, self._side - 1)), (2, 1))
        for cell, own, error in zip(cells, series, errors.reshape(len(cells), -1), strict=True):
            tail = max(abs(own.take(-1, axis)).max() + abs(own.take(-2, axis)).max() / 5 for axis in range(1, size + 1))
            is_remote = self._rough and max(abs(corner + 0.5) for corner in cell) > _NEAR * self._zoom
            fits = error.max() < UNKNOWN and tail < (UNKNOWN if is_remote else self._tolerance) + error.max()
            hopeless = is_remote or np.median(error) > UNKNOWN
            self.built[cell] = (own, tail / 5 + error.max()) if fits else (None, np.inf if hopeless else 0.0)


def _summed(series: Floats, local: Floats) -> Floats:
    """A cell's series, at points whose coordinates run from 0 to 1."""
    *others, last = chebyshev.chebvander(2 * local - 1, series.shape[-1] - 1).swapaxes(1, 2)
    total: Floats = (series.reshape(-1, len(last)) @ last).reshape(*series.shape[:-1], -1)
    for basis in reversed(others):
        total = np.einsum("...jn,jn->...n", total, basis)
    return total

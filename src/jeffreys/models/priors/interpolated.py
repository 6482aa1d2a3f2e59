"""A prior's factor with no closed form that floats can evaluate, interpolated by Chebyshev series on square tiles."""

from collections.abc import Callable
from functools import cached_property
from typing import cast

import numpy as np
from numpy.polynomial import chebyshev

from jeffreys.integrate.log_density import LogDensity
from jeffreys.models.symbolic.functions import Expr
from jeffreys.models.symbolic.parameters import Space
from jeffreys.numerics.blocks import Floats

Estimate = Callable[..., tuple[Floats, Floats]]

_POINTS = {1: 16, 2: 13, 3: 10, 4: 7}
_TOLERANCES = {1: 1e-10, 2: 3e-9, 3: 1e-7, 4: 1e-4}
"""By the number of parameters: the Chebyshev points along each side of a tile, and the error that they can reach."""
_SAMPLING_POINTS, _SAMPLING_TOLERANCE = 6, 1e-2
"""The same for a rough term, which is only sampled. Its tiles widen outwards, as they have width 1 in asinh(u/2)."""
_UNKNOWN = 0.05
"""A log density with a larger error than this is treated as unknown."""
_ROUGH = 1e-3
"""The error that still shows the slope of a tail."""
_SURE = 1e-5
"""Only a tile with a smaller error than this may be continued in a straight line."""
_SPAN = 16
"""Tiles have width 1 in asinh(u) or u/2, so this many on each side cover a factor of 1e14."""
_NEAR_TILES = 3
"""Beyond so many tiles, a factor of 5e8, a rough term is never computed point by point."""
_MOST_ZOOM = 256


class ScaledTerm:
    """A function that is a power of one scale, times a function `free` of the other parameters in that scale's units.

    `powers` says how each parameter grows with the scale at `index`, and `degree` how the function does.
    """

    def __init__(
        self,
        space: Space,
        index: int,
        powers: Floats,
        degree: float,
        free: "InterpolatedTerm",
        certified: Callable[[Floats], Floats],
        expression: Expr | None,
    ) -> None:
        self.space, self.free, self.certified, self.expression = space, free, certified, expression
        self.is_costly = free.is_costly
        self._index, self._powers, self._degree = index, powers, degree

    def log(self, u: Floats) -> Floats:
        return cast(Floats, self.free.log(self.in_units(u)) + self._degree * u[self._index])

    def noise(self, u: Floats) -> Floats:
        return self.free.noise(self.in_units(u))

    def far(self, u: Floats) -> Floats:
        return cast(Floats, self.free.far(self.in_units(u)) + self._degree * u[self._index])

    def in_units(self, u: Floats) -> Floats:
        """The coordinates of the other parameters, when the unit is changed to make the scale 1."""
        logs, lines = self._powers[:, None] * u[self._index], [[axis.is_line] for axis in self.space.axes]
        return cast(Floats, np.delete(np.where(lines, u * np.exp(-logs), u - logs), self._index, axis=0))


class NarrowedTerm:
    """An interpolated term on narrower bounds, which have coordinates of their own."""

    def __init__(self, whole: "InterpolatedTerm | ScaledTerm | NarrowedTerm", space: Space) -> None:
        self.space, self.whole = space, whole
        self.is_costly: bool = whole.is_costly
        self.expression: Expr | None = whole.expression
        self.certified: Callable[[Floats], Floats] = whole.certified

    def log(self, u: Floats) -> Floats:
        return self.whole.log(self._widened(u))

    def noise(self, u: Floats) -> Floats:
        return self.whole.noise(self._widened(u))

    def far(self, u: Floats) -> Floats:
        return self.whole.far(self._widened(u))

    def _widened(self, u: Floats) -> Floats:
        return LogDensity(self.space, []).coordinates_for(self.whole, u)


class InterpolatedTerm:
    """A smooth function of the coordinates, given by `estimate`, which returns values and their errors.

    Tiles are built when enough points fall in one. A tile that does not fit is divided if it has one dimension,
    and otherwise left to `estimate`. A function of one parameter continues in a straight line beyond where it can be
    estimated, with the error that this implies. `expression` is its closed form up to a constant, if one is known.
    """

    def __init__(
        self,
        space: Space,
        estimate: Estimate,
        certified: Callable[[Floats], Floats],
        zoom: int = 1,
        expression: Expr | None = None,
        rough: bool = False,
    ) -> None:
        self.rough, self._tolerance = rough, _SAMPLING_TOLERANCE if rough else _TOLERANCES.get(len(space), 0.0)
        self.space, self._estimate, self.certified = space, estimate, certified
        self._zoom, self.expression, self.is_costly = zoom, expression, len(space) > 1
        self._lines = np.array([[axis.is_line] for axis in space.axes])
        self._points = chebyshev.chebpts1(_SAMPLING_POINTS if rough else _POINTS.get(len(space), 2))
        self._tiles: dict[tuple[int, ...], tuple[Floats | None, float]] = {}

    def log(self, u: Floats) -> Floats:
        values, errors = self._evaluate(u)
        return np.where(errors < (np.inf if len(self.space) == 1 else _UNKNOWN), values, np.nan)

    def noise(self, u: Floats) -> Floats:
        return self._evaluate(u)[1]

    def far(self, u: Floats) -> Floats:
        """The log, slowly and roughly, where floats fail."""
        values, errors = self._evaluate(u)
        if np.any(rough := errors > _ROUGH):
            values[rough], errors[rough] = self._estimate(u[:, rough], far=True)
        return np.where(errors <= _ROUGH, values, np.nan)

    def _evaluate(self, u: Floats) -> tuple[Floats, Floats]:
        v = np.where(self._lines, np.arcsinh(u), np.arcsinh(u / 2) if self.rough else u / 2)
        if len(self.space) > 1:
            return self._interpolate(v)
        ends, slopes, slope_changes = self._ends
        inside = np.clip(v, *ends)
        values, errors = self._interpolate(inside)
        past, side = (v - inside)[0], (v > inside)[0].astype(int)
        return values + past * slopes[side], errors + abs(past) * slope_changes[side]

    @cached_property
    def _ends(self) -> tuple[Floats, Floats, Floats]:
        """The ends of the tiles that could be estimated, the slopes there, and how much those were still changing."""
        self._build([(tile,) for tile in range(-_SPAN, _SPAN)])
        good = [tile for (tile,), (series, error) in self._tiles.items() if series is not None and error < _SURE]
        ends = np.array([min(good, default=-1), max(good, default=0) + 1 - 1e-9])
        values = self._interpolate((ends[:, None] + np.array([[0, 0.5, 1], [0, -0.5, -1]])).reshape(1, -1))[0]
        slopes = np.diff(values.reshape(2, 3)) * np.array([[2], [-2]])
        return ends, slopes[:, 0], np.fmin(abs(slopes[:, 0] - slopes[:, 1]), 1e9)

    def _interpolate(self, v: Floats) -> tuple[Floats, Floats]:
        values, errors = np.full(v.shape[1], np.nan), np.full(v.shape[1], np.inf)
        near = np.flatnonzero((abs(v) <= 4 * _SPAN * self._zoom).all(axis=0))
        corners = np.floor(v[:, near]).astype(int)
        keys = (16 * _SPAN) ** np.arange(len(v)) @ corners
        order = np.argsort(keys, kind="stable")
        groups = np.split(order, np.flatnonzero(np.diff(keys[order])) + 1) if len(order) else []
        members = {tuple(corners[:, group[0]].tolist()): near[group] for group in groups}
        worthwhile = len(self._points) ** len(v) / 8
        self._build([tile for tile, rows in members.items() if tile not in self._tiles and len(rows) > worthwhile])
        direct = np.zeros(v.shape[1], bool)
        for tile, rows in members.items():
            series, errors[rows] = self._tiles.get(tile, (None, 0.0))
            if series is None:
                direct[rows] = errors[rows] < np.inf
                continue
            for part in np.array_split(rows, 1 + len(rows) * series[0].size // 2**20):
                bases = chebyshev.chebvander(2 * (v[:, part] - np.array(tile)[:, None]) - 1, len(self._points) - 1)
                total = bases[0] @ series.reshape(len(series), -1)
                for basis in bases[1:]:
                    total = (basis[:, None] @ total.reshape(len(part), len(series), -1))[:, 0]
                values[part] = total[:, 0]
        if direct.any() and len(v) == 1 and self._zoom < _MOST_ZOOM:
            values[direct], errors[direct] = self._finer._interpolate(4 * v[:, direct])
        elif direct.any():
            distinct, back = np.unique(v[:, direct], axis=1, return_inverse=True)
            values[direct], errors[direct] = (row[back.ravel()] for row in self._estimate_at(distinct))
        return values, errors

    def _estimate_at(self, v: Floats) -> tuple[Floats, Floats]:
        v = v / self._zoom
        return self._estimate(np.where(self._lines, np.sinh(v), 2 * (np.sinh(v) if self.rough else v)))

    @cached_property
    def _finer(self) -> "InterpolatedTerm":
        return InterpolatedTerm(self.space, self._estimate, self.certified, 4 * self._zoom)

    def _build(self, tiles: list[tuple[int, ...]]) -> None:
        if not tiles:
            return
        size, count = len(self.space), len(self._points)
        local = np.reshape(np.meshgrid(*[(self._points + 1) / 2] * size, indexing="ij"), (size, 1, -1))
        found = self._estimate_at((np.transpose(tiles)[:, :, None] + local).reshape(size, -1))
        to_series = np.linalg.inv(chebyshev.chebvander(self._points, count - 1))
        for tile, series, errors in zip(tiles, *(row.reshape(-1, *[count] * size) for row in found), strict=True):
            for _ in range(size):
                series = np.tensordot(series, to_series, (0, 1))
            tail = max(abs(series.take(-1, axis)).max() + abs(series.take(-2, axis)).max() / 5 for axis in range(size))
            is_remote = self.rough and max(abs(corner + 0.5) for corner in tile) > _NEAR_TILES
            fits = errors.max() < _UNKNOWN and tail < (_UNKNOWN if is_remote else self._tolerance) + errors.max()
            hopeless = is_remote or np.median(errors) > _UNKNOWN
            self._tiles[tile] = (series, tail / 5 + errors.max()) if fits else (None, np.inf if hopeless else 0.0)

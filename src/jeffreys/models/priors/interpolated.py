"""A prior's factor with no closed form that floats can evaluate, which is therefore interpolated."""

from collections.abc import Callable
from functools import cached_property
from typing import cast

import numpy as np

from jeffreys.integrate.log_density import LogDensity
from jeffreys.models.priors.tiles import UNKNOWN, Tiles
from jeffreys.models.symbolic.functions import Expr
from jeffreys.models.symbolic.parameters import Space
from jeffreys.numerics.blocks import Floats

Estimate = Callable[..., tuple[Floats, Floats]]

_MOST_TILED = 4
"""In more parameters than this, a tile takes more points to build than a posterior asks of it."""
_ROUGH = 1e-3
"""The error that still shows the slope of a tail."""
_SURE = 1e-5
"""Only a tile with a smaller error than this may be continued in a straight line."""
_SPAN = 16
"""Tiles have width 1 in asinh(u) or u/2, so this many on each side cover a factor of 1e14."""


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

    A function of one parameter continues in a straight line beyond where it can be estimated, with the error that
    this implies. `expression` is its closed form up to a constant, if one is known. A `rough` term is good to about
    1e-3, on tiles that widen outwards from the parameters' usual values.
    """

    def __init__(
        self,
        space: Space,
        estimate: Estimate,
        certified: Callable[[Floats], Floats],
        expression: Expr | None = None,
        rough: bool = False,
    ) -> None:
        self.space, self._estimate, self.certified, self.expression = space, estimate, certified, expression
        self.rough, self.is_costly = rough, len(space) > 1
        self._lines = np.array([[axis.is_line] for axis in space.axes])
        self._centres, self._units = np.transpose([axis.usual if axis.is_line else (0, 2) for axis in space.axes])[
            ..., None
        ]

    def log(self, u: Floats) -> Floats:
        values, errors = self._evaluate(u)
        return np.where(errors < (np.inf if len(self.space) == 1 else UNKNOWN), values, np.nan)

    def noise(self, u: Floats) -> Floats:
        return self._evaluate(u)[1]

    def far(self, u: Floats) -> Floats:
        """The log, slowly and roughly, where floats fail."""
        values, errors = self._evaluate(u)
        if np.any(rough := errors > _ROUGH):
            values[rough], errors[rough] = self._estimate(u[:, rough], far=True)
        return np.where(errors <= _ROUGH, values, np.nan)

    def _evaluate(self, u: Floats) -> tuple[Floats, Floats]:
        if len(self.space) > _MOST_TILED:
            return self._estimate(u)
        v = (u - self._centres) / self._units
        v = np.where(self._lines | self.rough, np.arcsinh(v), v)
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
        self._tiles.build([(tile,) for tile in range(-_SPAN, _SPAN)])
        good = [tile for (tile,), (series, error) in self._tiles.built.items() if series is not None and error < _SURE]
        ends = np.array([min(good, default=-1), max(good, default=0) + 1 - 1e-9])
        values = self._interpolate((ends[:, None] + np.array([[0, 0.5, 1], [0, -0.5, -1]])).reshape(1, -1))[0]
        slopes = np.diff(values.reshape(2, 3)) * np.array([[2], [-2]])
        return ends, slopes[:, 0], np.fmin(abs(slopes[:, 0] - slopes[:, 1]), 1e9)

    @cached_property
    def _tiles(self) -> Tiles:
        return Tiles(self._estimate_at, len(self.space), 1, self.rough)

    def _interpolate(self, v: Floats) -> tuple[Floats, Floats]:
        values, errors = self._tiles(v)
        return values[0], errors

    def _estimate_at(self, v: Floats) -> tuple[Floats, Floats]:
        return self._estimate(self._centres + self._units * np.where(self._lines | self.rough, np.sinh(v), v))

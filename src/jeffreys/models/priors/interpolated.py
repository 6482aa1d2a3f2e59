"""A prior's factor with no closed form that floats can evaluate, which is therefore interpolated."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from jeffreys.integrate.terms import Mapped, Move, Term
from jeffreys.models.priors.piecewise_chebyshev import UNKNOWN, PiecewiseChebyshev
from jeffreys.models.symbolic.functions import Expr
from jeffreys.models.symbolic.parameters import Space
from jeffreys.models.symbolic.terms import Factor
from jeffreys.numerics.blocks import Elementwise, Floats

Estimate = Callable[..., tuple[Floats, Floats]]

_MOST_TABULATED = 4  # in more parameters, a cell takes more points to build than a posterior asks of it
_ROUGH = 1e-3  # the error that still shows the slope of a tail
_SURE = 1e-5  # only a cell with a smaller error may be continued in a straight line
_SPAN = 16  # cells have width 1 in asinh(u) or u/2, so this many on each side cover a factor of 1e14


class MappedFactor(Mapped, Factor):
    """A factor that follows from a term in other coordinates."""

    def __init__(self, space: Space, inner: Term, move: Move, certified: Elementwise, expression: Expr | None) -> None:
        super().__init__(space, inner, move)
        self.certified, self.expression = certified, expression


class InterpolatedTerm(Factor):
    """A smooth function of the coordinates, given by `estimate`, which returns values and their errors.

    A function of one parameter continues in a straight line beyond where it can be estimated, with the error that
    this implies. `expression` is its closed form up to a constant, if one is known. A `rough` term is good to about
    1e-3, on cells that widen outwards from the parameters' usual values.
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
        self.rough_axes, self.is_costly = rough * len(space), len(space) > 1
        self._widening = np.array([[axis.is_line or rough] for axis in space.axes])
        usual = [axis.usual if axis.is_line else (0, 2) for axis in space.axes]
        self._centres, self._units = np.transpose(usual)[..., None]

    def log(self, u: Floats) -> Floats:
        values, errors = self._evaluate(u)
        return np.where(errors < (np.inf if len(self.space) == 1 else UNKNOWN), values, np.nan)

    def noise(self, u: Floats) -> Floats:
        return self._evaluate(u)[1]

    def far(self, u: Floats) -> Floats:
        values, errors = self._evaluate(u)
        if np.any(rough := errors > _ROUGH):
            values[rough], errors[rough] = self._estimate(u[:, rough], far=True)
        return np.where(errors <= _ROUGH, values, np.nan)

    def _evaluate(self, u: Floats) -> tuple[Floats, Floats]:
        if len(self.space) > _MOST_TABULATED:
            return self._estimate(u)
        v = (u - self._centres) / self._units
        v = np.where(self._widening, np.arcsinh(v), v)
        if len(self.space) > 1:
            return self._interpolate(v)
        ends, slopes, slope_changes = self._ends
        inside = np.clip(v, *ends)
        values, errors = self._interpolate(inside)
        past, side = (v - inside)[0], (v > inside)[0].astype(int)
        return values + past * slopes[side], errors + abs(past) * slope_changes[side]

    @cached_property
    def _ends(self) -> tuple[Floats, Floats, Floats]:
        """The ends of the cells that could be estimated, the slopes there, and how much those were still changing."""
        self._table.build([(cell,) for cell in range(-_SPAN, _SPAN)])
        good = [cell for (cell,), (series, error) in self._table.built.items() if series is not None and error < _SURE]
        ends = np.array([min(good, default=-1), max(good, default=0) + 1 - 1e-9])
        values = self._interpolate((ends[:, None] + np.array([[0, 0.5, 1], [0, -0.5, -1]])).reshape(1, -1))[0]
        slopes = np.diff(values.reshape(2, 3)) * np.array([[2], [-2]])
        return ends, slopes[:, 0], np.fmin(abs(slopes[:, 0] - slopes[:, 1]), 1e9)

    @cached_property
    def _table(self) -> PiecewiseChebyshev:
        return PiecewiseChebyshev(self._estimate_at, len(self.space), 1, bool(self.rough_axes))

    def _interpolate(self, v: Floats) -> tuple[Floats, Floats]:
        values, errors = self._table(v)
        return values[0], errors

    def _estimate_at(self, v: Floats) -> tuple[Floats, Floats]:
        return self._estimate(self._centres + self._units * np.where(self._widening, np.sinh(v), v))

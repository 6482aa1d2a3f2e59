"""Posteriors where a bound of x holds several parameters, so that the data confine them to a region that is no box.

One parameter is nested: given the others it lies between limits, and is measured from those. That makes a box again,
and gives the margins of the others. A second choice of the nested parameter gives the margin of the first.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import combinations, pairwise, product
from math import prod
from typing import Any, cast

import numpy as np
import sympy

from jeffreys.errors import AccuracyError, InputError
from jeffreys.integrate.coordinates import Axis
from jeffreys.integrate.integral import Integral
from jeffreys.integrate.log_density import LogDensity
from jeffreys.integrate.marginal import Margin
from jeffreys.integrate.tails import Tail
from jeffreys.integrate.terms import Mapped, Sum
from jeffreys.models.likelihood.observations import Observations
from jeffreys.models.symbolic.density import Density
from jeffreys.models.symbolic.formula import number
from jeffreys.models.symbolic.functions import Expr
from jeffreys.models.symbolic.parameters import Space, symbol_of
from jeffreys.models.symbolic.program import Program, nudge, rounding
from jeffreys.models.symbolic.rewriting import Rewriter
from jeffreys.models.symbolic.terms import possible_poles, zeros
from jeffreys.numerics.blocks import ONE, Floats


class _NestedAxis(Axis):
    """A parameter's distance from its one limit, or its share of the way between two."""

    def end(self, side: int) -> str:
        return f"{self.name} → {'its greatest' if side > 0 else 'its least'} possible value"


class Nesting:
    """Coordinates in which the parameter at `index` of `box` comes last, and lies between its limits."""

    def __init__(self, box: Space, index: int, lows: list[Expr], highs: list[Expr], corners: dict[int, Floats]) -> None:
        self.box, self.index, self._sides = box, index, (len(lows), len(highs))
        self.outer = [place for place in range(len(box)) if place != index]
        symbols = [box.symbols[place] for place in self.outer]
        widths = [sympy.cancel(high - low) for low, high in product(lows, highs)]
        self._limits, self._widths = Program(symbols, [*lows, *highs]), Program(symbols, widths)
        self.corners = {place: box.axes[place].value(corners.get(place, np.zeros(0))) for place in self.outer}
        """For each outer parameter, the values at which one limit overtakes another."""
        ends = (0, 1) if widths else (0, np.inf) if lows else (-np.inf, 0)
        self.space = Space([*map(self._occupied, self.outer), _NestedAxis(box.names[index], *ends)])

    def _occupied(self, place: int) -> Axis:
        """The part of an outer axis on which the limits leave room between them."""
        axis = self.box.axes[place]
        edges = np.r_[axis.low, self.corners[place], axis.high]
        cells = [Axis(axis.name, *pair) for pair in pairwise(edges)]
        others = self.box.values(self.box.probes(200, 1.0) * np.geomspace(1, 100, 200))

        def has_room(cell: Axis) -> bool:
            outer = [cell.value(np.zeros(1)) if index == place else others[index] for index in self.outer]
            return bool(np.any(self._width(outer) > 0))

        if not (roomy := list(filter(has_room, cells))):
            raise InputError("No values of the parameters put all the data inside the support. Widen their bounds.")
        return replace(axis, low=float(roomy[0].low), high=float(roomy[-1].high))

    def _width(self, outer: Sequence[Floats]) -> Floats:
        return reduce(np.minimum, self._widths(*outer)) if all(self._sides) else ONE

    def _origin(self, outer: Sequence[Floats]) -> Floats:
        limits = self._limits(*outer)
        return reduce(np.maximum, limits[: self._sides[0]]) if self._sides[0] else reduce(np.minimum, limits)

    def values(self, u: Floats) -> list[Floats]:
        """The parameters, in the order of the box."""
        outer = self.space.values(u)[:-1]
        return [*outer[: self.index], self._value(outer, u[-1]), *outer[self.index :]]

    def _value(self, outer: Sequence[Floats], u: Floats) -> Floats:
        return self._origin(outer) + self.space.axes[-1].value(u) * self._width(outer)

    def log_stretch(self, u: Floats) -> Floats:
        """The log slope of the nested parameter in the value of the last axis."""
        return np.log(self._width(self.space.values(u)[:-1]))

    def _in_box(self, u: Floats) -> tuple[Floats, Floats]:
        return self.box.coordinates(self.values(u)), self.log_stretch(u)

    def nested(self, points: Floats, places: Floats) -> Floats:
        """For each point, the last coordinates at which the nested parameter has the box's coordinates `places`."""
        outer = [row[:, None] for row in self.space.values(points.T)[:-1]]
        return self._coordinate(outer, self.box.axes[self.index].value(places) - self._origin(outer))

    def _coordinate(self, outer: Sequence[Floats], offsets: Floats) -> Floats:
        axis = self.space.axes[-1]
        return axis.coordinate(np.clip(offsets / self._width(outer), axis.low, axis.high))

    def target(self, in_box: LogDensity) -> LogDensity:
        """The target `in_box`, which knows nothing of the moving limits, in coordinates that follow them."""
        name, kinks, hints = self.box.names[self.index], {}, []
        for new, place in enumerate(self.outer):
            old, axis = self.box.axes[place], self.space.axes[new]
            u = axis.coordinate(np.r_[self.corners[place], old.value(in_box.kinks.get(place, np.zeros(0)))])
            if np.isfinite(u).any():
                kinks[new] = np.unique(u[np.isfinite(u)])
            u = np.r_[in_box.hints[place], axis.coordinate(old.value(in_box.hints[place]))]
            hints.append(u[np.isfinite(u)])
        sizes = (u for u, axis in zip(in_box.hints, self.box.axes, strict=True) if not axis.is_line)
        hints.append(np.concatenate([np.empty(0), *sizes]))
        if self.index in in_box.kinks:
            kinks[len(self.outer)] = in_box.kinks[self.index]
        inside = Sum(self.box, [term for term in in_box.terms if name in term.space.names])
        outside = (term for term in in_box.terms if name not in term.space.names)
        terms = [_Nested(self.space, inside, self._in_box), *outside]
        moving_kinks, pole_candidates = {len(self.outer): self.nested}, possible_poles(terms, self.space)
        return LogDensity(
            self.space, terms, in_box.observations, kinks, hints, {}, in_box.cost, moving_kinks, pole_candidates
        )


class _LocationNesting(Nesting):
    """For a location with one limit, which may recede far from the data, as mu − s/xi does when xi → 0.

    The log of its distance from the limit is shifted and scaled, so that it then counts spreads of the data.
    """

    def __init__(self, *limits: Any, centre: float, spread: float) -> None:
        super().__init__(*limits)
        self._centre, self._spread, self._side = centre, spread, 1 if self._sides[0] else -1

    def _unit(self, outer: Sequence[Floats]) -> tuple[Floats, Floats]:
        """The distance from the limit at which the coordinate is 0, and the location there."""
        room = self._side * (self._centre - self._origin(outer))
        excess = self._spread * np.exp(-np.arcsinh(room / self._spread))
        return np.hypot(room, self._spread), self._centre + self._side * excess

    def _value(self, outer: Sequence[Floats], u: Floats) -> Floats:
        unit, start = self._unit(outer)
        return start + self._side * unit * np.expm1(self._side * u * self._spread / unit)

    def log_stretch(self, u: Floats) -> Floats:
        unit, _ = self._unit(self.space.values(u)[:-1])
        return cast(Floats, np.log(self._spread) + self._side * u[-1] * (self._spread / unit - 1))

    def _coordinate(self, outer: Sequence[Floats], offsets: Floats) -> Floats:
        unit, _ = self._unit(outer)
        return cast(Floats, self._side * np.log(np.maximum(self._side * offsets, 0) / unit) * unit / self._spread)


class _Nested(Mapped):
    """The terms that hold the nested parameter, with the Jacobian of its coordinate."""

    def noise(self, u: Floats) -> Floats:
        # Close to a corner, the last digit of an outer parameter moves the limits by much of the room between them.
        outer = zip(self.space.axes[:-1], self.space.values(u), strict=False)
        moved = np.array([*(axis.coordinate(nudge(value, 0)) for axis, value in outer), u[-1]])
        return super().noise(u) + rounding(self.log(u), self.log(moved))


def nestings(density: Density, box: Space, sample: Observations) -> list[Nesting]:
    """Two ways to nest a parameter."""
    least, greatest = sample.values[[0, -1]]
    gaps = [(density.low, number(least) - density.low), (density.high, density.high - number(greatest))]
    found = list(_nestings(box, sample, [sympy.together(gap) for bound, gap in gaps if len(bound.free_symbols) > 1]))
    if len(found) < 2:
        raise InputError(
            "For a posterior, a bound of x with several parameters must be a plain sum or ratio of them, such as c-h "
            "or mu-s/xi with xi of one sign. Use reparametrize to make the bound itself a parameter."
        )
    return found[:2]


def _nestings(box: Space, sample: Observations, gaps: list[Expr]) -> Iterator[Nesting]:
    """Those in which each gap is positive on one side of a limit, and limits cross only along the axes."""
    known = Rewriter(box.positive)

    def sign(part: Expr) -> int:
        factors = sympy.Mul.make_args(sympy.factor(part))
        return prod(1 if known.is_positive(factor) else -1 if known.is_positive(-factor) else 0 for factor in factors)

    for index, axis in enumerate(box.axes):
        ends = ((1, axis.low), (-1, axis.high))
        limits = {side: [number(end)] if np.isfinite(end) else [] for side, end in ends}
        limits[0] = []  # the gaps that give no limit
        for gap in gaps:
            above, below = gap.as_numer_denom()
            slope = above.diff(symbol_of(axis))
            side = 0 if slope.has(symbol_of(axis)) else sign(slope) * sign(below)
            limits[side].append(sympy.cancel(-above.xreplace({symbol_of(axis): 0}) / slope) if side else gap)
        if limits[0] or not all(limit.is_rational_function() for limit in limits[1] + limits[-1]):
            continue
        crossings = (sympy.factor(one - two) for one, two in combinations(limits[1] + limits[-1], 2))
        parts = {factor.as_base_exp()[0] for crossing in crossings for factor in sympy.Mul.make_args(crossing)}
        parts = {part for part in parts if part.free_symbols and not sign(part)}
        if all(len(part.free_symbols) == 1 and sympy.degree(part, *part.free_symbols) == 1 for part in parts):
            given = box, index, limits[1], limits[-1], zeros(parts, box)
            if axis.is_line and not (limits[1] and limits[-1]):
                spread = float(np.std(sample.values)) or 1
                yield _LocationNesting(*given, centre=np.median(sample.values), spread=spread)
            else:
                yield Nesting(*given)


@dataclass(frozen=True)
class MovingSupport:
    """A posterior, as one integral for each of two nestings. Each checks the other's total."""

    nestings: Sequence[Nesting]
    integrals: Sequence[Integral]

    def _holder(self, index: int) -> tuple[Integral, int]:
        which = int(index == self.nestings[0].index)
        return self.integrals[which], self.nestings[which].outer.index(index)

    @property
    def tails(self) -> list[Tail]:
        """Both tails of each parameter."""
        holders = map(self._holder, range(len(self.nestings[0].box)))
        return [tail for integral, place in holders for tail in integral.tails[2 * place : 2 * place + 2]]

    @property
    def divergent(self) -> list[str]:
        return [end for integral in self.integrals for end in integral.divergent]

    @property
    def undecided(self) -> list[str]:
        return [end for integral in self.integrals for end in integral.undecided]

    def require_proper(self) -> None:
        for integral in sorted(self.integrals, key=lambda integral: not integral.divergent):
            integral.require_proper()

    def complete(self, finely: bool = True) -> None:
        for integral in self.integrals:
            integral.complete(finely, len(integral.target.space) - 1)  # the nested coordinate is no parameter
        self.log_total()

    def margin(self, index: int) -> Margin:
        self.log_total()
        integral, place = self._holder(index)
        return integral.margin(place)

    def mean(self, index: int) -> float:
        integral, place = self._holder(index)
        return integral.mean(place)

    @property
    def quantile_error(self) -> float:
        return max(integral.quantile_error for integral in self.integrals)

    @property
    def log_total_error(self) -> float:
        return self.integrals[0].log_total_error

    def log_total(self) -> float:
        first, second = (each.log_total(1) for each in self.integrals)
        if not abs(first - second) < max(integral.slack for integral in self.integrals):
            raise AccuracyError(
                "Two computations of the posterior disagree on its total mass, so neither is certified."
            )
        return first

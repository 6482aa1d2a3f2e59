"""What the integrator integrates: an unnormalised log density on the whole of k-dimensional space."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Protocol

import numpy as np
import sympy

from jeffreys.models.symbolic.functions import Expr, F
from jeffreys.models.symbolic.parameters import Space
from jeffreys.models.symbolic.program import Program, nudge, rounding
from jeffreys.models.symbolic.rewriting import Rewriter
from jeffreys.numerics.blocks import Floats


class Term(Protocol):
    """A summand of a log density. It takes coordinates in its own space, one point to a column."""

    @property
    def space(self) -> Space: ...

    def log(self, u: Floats) -> Floats:
        """Its value, or NaN where that is unknown."""

    def noise(self, u: Floats) -> Floats:
        """About how wrong that value may be."""


class FormulaTerm:
    """The log of a formula in the parameters."""

    def __init__(self, expression: Expr, space: Space) -> None:
        self.expression, self.space = expression, space
        self._log = Rewriter(space.positive).log(expression)
        self._program = Program(space.input_terms(), [self._log])

    def log(self, u: Floats) -> Floats:
        return self._program(*self.space.inputs(u))[0] + np.zeros(u.shape[1])

    def noise(self, u: Floats) -> Floats:
        return rounding(self.log(u), self._program(*nudged_inputs(self.space, u), nudged=True)[0])

    def far(self, u: Floats) -> Floats:
        """The log, slowly, where floats fail."""
        return self._program.in_digits(*self.space.inputs(u))[0] + np.zeros(u.shape[1])

    def certified(self, values: Floats) -> Floats:
        """The log at parameter values, in more digits where floats would cancel."""
        program = Program(self.space.symbols, [self._log])
        logs = program(*values)[0] + np.zeros(values.shape[1])
        rough = ~(rounding(logs, program(*values, nudged=True)[0]) < 1e-11 * (1 + abs(logs)))
        if rough.any():
            logs[rough] = program.in_digits(*values[:, rough])[0]
        return logs


def bends(expressions: Iterable[Expr], space: Space) -> dict[int, Floats]:
    """For each axis, the coordinates at which the absolute value of a linear function of it bends."""
    return zeros((node.args[0] for expression in expressions for node in expression.atoms(F.abs)), space)


def zeros(parts: Iterable[Expr], space: Space) -> dict[int, Floats]:
    """For each axis, where those parts that are linear functions of it alone vanish inside its bounds."""
    found: dict[int, list[Floats]] = {}
    for part, (index, axis) in product(parts, enumerate(space.axes)):
        if part.free_symbols == {axis.symbol} and part.is_polynomial():
            start, one, two = Program([axis.symbol], [part])(np.arange(3.0))[0]
            if one != start and np.isclose(two - one, one - start):
                found.setdefault(index, []).append(axis.coordinate(start / (start - one)))
    return {index: np.unique(np.extract(np.isfinite(u), u)) for index, u in found.items() if np.isfinite(u).any()}


def nudged_inputs(space: Space, u: Floats) -> list[Floats]:
    """A program's inputs with their own rounding errors magnified."""
    return [nudge(row, -1 - index) for index, row in enumerate(space.inputs(u))]


@dataclass(frozen=True)
class LogDensity:
    """A sum of terms, as a density of the coordinates of `space`. Points have their coordinates on the last axis."""

    space: Space
    terms: Sequence[Term]
    weight: float = 0
    """How many observations it holds, which bounds how deep a plateau in its tails can lie."""
    kinks: Mapping[int, Floats] = field(default_factory=dict)
    """For an axis, the coordinates at which the density is not smooth."""
    hints: Sequence[Floats] = ()
    """For each axis, coordinates near which the mode may lie."""
    spikes: Mapping[int, Floats] = field(default_factory=dict)
    """For an axis, the coordinates at which a slice may have narrow peaks of its own."""
    cost: int = 1
    """How many terms are summed for each point."""
    shifted: Mapping[int, Callable[[Floats, Floats], Floats]] = field(default_factory=dict)
    """For an axis whose kinks move with the other coordinates: where they lie, given points and its `kinks`."""

    def log(self, points: Floats) -> Floats:
        """The log density; −inf where it is unknown."""
        u = points.reshape(-1, len(self.space)).T
        total = sum(axis.log_slope(row) for axis, row in zip(self.space.axes, u, strict=True))
        for term in self.terms:
            total = total + term.log(self.coordinates_for(term, u))
        return np.where(total < np.inf, total, -np.inf).reshape(points.shape[:-1])

    def noise(self, points: Floats) -> Floats:
        u = points.reshape(-1, len(self.space)).T
        total = sum((term.noise(self.coordinates_for(term, u)) for term in self.terms), np.zeros(u.shape[1]))
        return total.reshape(points.shape[:-1])

    def poles(self, through: Floats) -> list[str]:
        """The points inside the bounds, at 0 or where a linear term vanishes, around which the integral diverges."""
        formulas = [term.expression for term in self.terms if isinstance(term, FormulaTerm)]
        parts = {*self.space.symbols, *(part for formula in formulas for part in formula.atoms(sympy.Add))}
        found = []
        for index, places in zeros(parts, self.space).items():
            axis = self.space.axes[index]
            for place in places:
                steps = (
                    np.array([1e-80, 1e-82]) if axis.is_line and not place else (1 + abs(place)) * np.r_[1e-9, 1e-11]
                )
                points = np.tile(through, (2, 2, 1))
                points[:, :, index] = place + np.array([steps, -steps])
                powers = np.diff(self.log(points)) / np.log(100)
                if np.any((powers > 0.999) & (powers < 20)):
                    found.append(f"{axis.name} → {axis.value(place) + 0.0:.6g}")
        return found

    def coordinates_for(self, term: Term, u: Floats) -> Floats:
        """The term's own coordinates. They differ from ours where the data narrow a parameter's bounds."""
        rows = []
        for theirs in term.space.axes:
            index = self.space.names.index(theirs.name)
            ours = self.space.axes[index]
            if ours == theirs:
                rows.append(u[index])
            elif ours.low == theirs.low > -np.inf and theirs.high == np.inf:
                rows.append(ours.distances(u[index])[0])  # exact even where the value underflows
            else:
                rows.append(theirs.coordinate(ours.value(u[index])))
        return np.array(rows)

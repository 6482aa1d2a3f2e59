"""A formula in the parameters as a term of a log density, and the points where it is not smooth."""

from collections.abc import Callable, Iterable, Sequence
from itertools import product

import numpy as np
import sympy

from jeffreys.integrate.terms import Term
from jeffreys.models.symbolic.functions import Expr, F
from jeffreys.models.symbolic.parameters import Space, symbol_of
from jeffreys.models.symbolic.program import Program, nudge, rounding
from jeffreys.models.symbolic.rewriting import Rewriter
from jeffreys.numerics.blocks import Floats

_MOST_ROUNDING = 1e-11  # in a log prior that a user asks for: well under the error of the information


class Factor(Term):
    """The log of one factor of a prior."""

    space: Space
    expression: Expr | None
    """Its closed form up to a constant, if one is known."""
    certified: Callable[[Floats], Floats]
    """The log at parameter values, to full accuracy or not at all."""


class FormulaTerm(Factor):
    """The log of a formula in the parameters."""

    expression: Expr

    def __init__(self, expression: Expr, space: Space) -> None:
        self.expression, self.space = expression, space
        self._log = Rewriter(space.positive).log(expression)
        self._program = Program(space.input_terms(), [self._log])

    def log(self, u: Floats) -> Floats:
        return self._program(*self.space.inputs(u))[0] + np.zeros(u.shape[1])

    def noise(self, u: Floats) -> Floats:
        return rounding(self.log(u), self._program(*nudged_inputs(self.space, u), nudged=True)[0])

    def far(self, u: Floats) -> Floats:
        return self._program.in_digits(*self.space.inputs(u))[0] + np.zeros(u.shape[1])

    def certified(self, values: Floats) -> Floats:
        """The log at parameter values, in more digits where floats would cancel."""
        program = Program(self.space.symbols, [self._log])
        logs = program(*values)[0] + np.zeros(values.shape[1])
        rough = ~(rounding(logs, program(*values, nudged=True)[0]) < _MOST_ROUNDING * (1 + abs(logs)))
        if rough.any():
            logs[rough] = program.in_digits(*values[:, rough])[0]
        return logs


def kinks_of(expressions: Iterable[Expr], space: Space) -> dict[int, Floats]:
    """For each axis, the coordinates at which the absolute value of a linear function of it has a kink."""
    return zeros((node.args[0] for expression in expressions for node in expression.atoms(F.abs)), space)


def possible_poles(terms: Sequence[Term], space: Space) -> dict[int, Floats]:
    """For each axis, the coordinates at which its parameter, or a linear term of a formula, is zero."""
    formulas = [term.expression for term in terms if isinstance(term, FormulaTerm)]
    return zeros({*space.symbols, *(part for formula in formulas for part in formula.atoms(sympy.Add))}, space)


def zeros(parts: Iterable[Expr], space: Space) -> dict[int, Floats]:
    """For each axis, where those parts that are linear functions of it alone vanish inside its bounds."""
    found: dict[int, list[Floats]] = {}
    for part, (index, axis) in product(parts, enumerate(space.axes)):
        if part.free_symbols == {symbol_of(axis)} and part.is_polynomial():
            start, one, two = Program([symbol_of(axis)], [part])(np.arange(3.0))[0]
            if one != start and np.isclose(two - one, one - start):
                found.setdefault(index, []).append(axis.coordinate(start / (start - one)))
    return {index: np.unique(np.extract(np.isfinite(u), u)) for index, u in found.items() if np.isfinite(u).any()}


def nudged_inputs(space: Space, u: Floats) -> list[Floats]:
    """A program's inputs with their own rounding errors magnified."""
    return [nudge(row, -1 - index) for index, row in enumerate(space.inputs(u))]

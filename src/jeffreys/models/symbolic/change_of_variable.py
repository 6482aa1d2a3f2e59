"""Put a formula of the parameters in the place of one of them."""

from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np
import sympy

from jeffreys.integrate.coordinates import Axis
from jeffreys.models.symbolic.functions import Expr, F, power
from jeffreys.models.symbolic.parameters import Space
from jeffreys.models.symbolic.program import Program
from jeffreys.models.symbolic.rewriting import Rewriter
from jeffreys.numerics.blocks import Floats, scalar

_INVERSES = {F.exp: F.log, F.log: F.exp, F.expm1: F.log1p, F.log1p: F.expm1, F.sinh: F.asinh, F.asinh: F.sinh}
_PROBES = 8  # values of the other parameters, at all of which the quantity must have the same range


@dataclass(frozen=True)
class Change:
    """The spaces differ only at `index`, where `new` has the quantity `formula`. `inverse` gives the old parameter."""

    old: Space
    new: Space
    index: int
    formula: Expr
    inverse: Expr

    @property
    def slope(self) -> Expr:
        """The derivative of the quantity in the parameter that it replaces."""
        return self.formula.diff(self.old.symbols[self.index])

    def to_new(self, u: Floats) -> tuple[Floats, Floats]:
        """Old coordinates, one point to a column, as new ones, and the log of the new values' Jacobian."""
        log_slope = self._programs[2](*self.old.values(u))[0]
        return self._moved(u, self._programs[0], self.old, self.new), log_slope

    def to_old(self, u: Floats) -> tuple[Floats, Floats]:
        old = self._moved(u, self._programs[1], self.new, self.old)
        return old, -self._programs[2](*self.old.values(old))[0]

    def _moved(self, u: Floats, program: Program, source: Space, target: Space) -> Floats:
        moved = u.copy()
        moved[self.index] = target.axes[self.index].coordinate(program(*source.values(u))[0])
        return moved

    @cached_property
    def _programs(self) -> list[Program]:
        forward = [self.formula, Rewriter(self.old.positive).log(self.slope)]
        quantity, slope = (Program(self.old.symbols, [each]) for each in forward)
        return [quantity, Program(self.new.symbols, [self.inverse]), slope]


@np.errstate(all="ignore")
def changes_to(name: str, formula: Expr, space: Space) -> list[Change]:
    """The one-to-one changes that make `formula` a parameter, whose range does not depend on the others."""
    u, changes = space.probes(_PROBES, 1.5), []
    for index, (axis, symbol) in enumerate(zip(space.axes, space.symbols, strict=True)):
        if formula.count(symbol) != 1 or (inverse := _solved(formula, symbol, sympy.Symbol(name))) is None:
            continue
        values = space.values(u)
        values[index] = np.array([[axis.low], [axis.high], [axis.value(scalar(axis.usual[0]))]])
        *ends, usual = Program(space.symbols, [formula])(*values)[0] + np.zeros(_PROBES)
        low, high = np.sort(ends, axis=0)
        if np.all((low == low[0]) & (high == high[0]) & (low < high)):
            new = Axis(name, float(low[0]) + 0.0, float(high[0]) + 0.0)
            new = Axis(name, new.low, new.high, (float(np.median(new.coordinate(usual))), 1.0))
            found = Change(space, Space([new if a is axis else a for a in space.axes]), index, formula, inverse)
            if np.allclose(found.to_old(found.to_new(u)[0])[0], u, rtol=1e-6):
                changes.append(found)
    return changes


def _solved(node: Expr, symbol: Expr, result: Expr) -> Expr | None:
    """The symbol, which occurs once in `node`, where that equals `result`."""
    if node == symbol:
        return result
    if node.is_Add or node.is_Mul:
        rest, inner = node.as_independent(symbol, as_Add=node.is_Add)
        return _solved(inner, symbol, result - rest if node.is_Add else result / rest)
    if node.is_Pow or node.func is F.power:
        base, exponent = node.args
        if base.has(symbol):
            return _solved(base, symbol, power(result, 1 / exponent))
        return _solved(exponent, symbol, F.log(result) / F.log(base))
    return cast(Expr, _solved(node.args[0], symbol, _INVERSES[node.func](result))) if node.func in _INVERSES else None

"""A model's parameters as symbols, with what their bounds say of their signs."""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import cast

import numpy as np
import sympy
from numpy.typing import ArrayLike

from jeffreys import checks
from jeffreys.errors import InputError
from jeffreys.integrate.coordinates import Axis, Box
from jeffreys.models.symbolic.formula import number
from jeffreys.models.symbolic.functions import Expr
from jeffreys.models.symbolic.rewriting import Rewriter
from jeffreys.numerics.blocks import Floats


def symbol_of(axis: Axis) -> Expr:
    """The parameter in a formula."""
    return sympy.Symbol(axis.name)


class Space(Box):
    """A model's parameters."""

    def __init__(self, axes: Sequence[Axis]) -> None:
        super().__init__(axes)
        self.symbols = tuple(symbol_of(axis) for axis in axes)
        self.positive = {symbol_of(axis) for axis in axes if axis.low >= 0}
        self.positive |= {symbol_of(axis) - number(axis.low) for axis in axes if math.isfinite(axis.low)}
        self.positive |= {number(axis.high) - symbol_of(axis) for axis in axes if math.isfinite(axis.high)}

    def within(self, limits: Iterable[Axis]) -> "Space":
        """The part of this space that also lies on each of these axes."""
        axes = dict(zip(self.names, self.axes, strict=True))
        for limit in limits:
            if own := axes.get(limit.name):
                axes[limit.name] = axis = Axis(own.name, max(own.low, limit.low), min(own.high, limit.high))
                if not axis.low < axis.high:
                    raise InputError(
                        f"The bounds ({limit.low:g}, {limit.high:g}) of {own.name} leave none of the values that the "
                        f"model and the data allow, ({own.low:g}, {own.high:g}). Widen them."
                    )
        return Space(list(axes.values()))

    def used_in(self, expression: Expr) -> "Space":
        """The parameters that an expression holds."""
        return Space([axis for axis in self.axes if expression.has(symbol_of(axis))])

    def input_terms(self) -> list[Expr]:
        """What a program of these parameters takes: their values, then the logs of their distances from bounds."""
        return [*self.symbols, *(term for term, *_ in self._distances)]

    def inputs(self, u: Sequence[Floats] | Floats) -> list[Floats]:
        """The values of `input_terms` at these coordinates."""
        logs = [self.axes[index].distances(u[index])[side] - unit for _, index, side, unit in self._distances]
        return self.values(u) + logs

    @cached_property
    def _distances(self) -> list[tuple[Expr, int, int, float]]:
        """Each finite bound's term as the rewriter spells it, its axis and side, and the log of the term's unit."""
        log, found = Rewriter(self.positive).log, []
        for index, axis in enumerate(self.axes):
            for side, bound in enumerate((axis.low, axis.high)):
                if math.isfinite(bound):
                    term = log(1 - symbol_of(axis) / number(bound)) if bound else log(symbol_of(axis))
                    found.append((term, index, side, math.log(abs(bound or 1))))
        return found

    def probes(self, count: int, spread: float | Floats, seed: int = 0) -> Floats:
        """The coordinates of points in general position, one to a column."""
        centres, units = np.reshape([axis.usual for axis in self.axes], (-1, 2)).T[:, :, None]
        return cast(Floats, centres + units * np.random.default_rng(seed).uniform(-spread, spread, (len(self), count)))

    def probe_values(self, count: int, spread: float, seed: int = 0) -> Floats:
        """The parameters' values at `probes`."""
        return np.reshape(self.values(self.probes(count, spread, seed)), (-1, count))

    def checked(self, given: Mapping[str, ArrayLike]) -> tuple[Floats, tuple[int, ...]]:
        """A user's parameter values as one row each, and the shape that they broadcast to."""
        for name in given:
            checks.choice("A parameter's name", name, self.names)
        if missing := [name for name in self.names if name not in given]:
            raise InputError(f"Give a value for {checks.listing(missing)}, as in {missing[0]}=0.5.")
        arrays = {name: checks.floats(checks.numbers(name, given[name])) for name in self.names}
        shape = checks.common_shape(**arrays)
        return np.array([np.broadcast_to(array, shape).ravel() for array in arrays.values()]), shape

    def describe(self, values: Sequence[float] | Floats) -> str:
        return ", ".join(f"{name} = {value:.6g}" for name, value in zip(self.names, values, strict=True))

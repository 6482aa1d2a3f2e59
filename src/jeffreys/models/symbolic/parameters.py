"""Parameters, their bounds, and the coordinates in which each runs over the whole line."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import sympy
from numpy.typing import ArrayLike

from jeffreys import checks
from jeffreys.errors import InputError
from jeffreys.models.symbolic.formula import number
from jeffreys.models.symbolic.functions import Expr
from jeffreys.models.symbolic.rewriting import Rewriter
from jeffreys.numerics.blocks import Floats


@dataclass(frozen=True)
class Axis:
    """One parameter. Its coordinate u is itself, the log of its distance from its bound, or a logit."""

    name: str
    low: float
    high: float

    @property
    def symbol(self) -> Expr:
        return sympy.Symbol(self.name)

    @property
    def is_line(self) -> bool:
        return math.isinf(self.low) and math.isinf(self.high)

    @property
    def is_interval(self) -> bool:
        return math.isfinite(self.low) and math.isfinite(self.high)

    def distances(self, u: Floats) -> tuple[Floats, Floats]:
        """The logs of the distances from the two bounds, which stay exact where the value itself rounds to one."""
        if self.is_interval:
            shared = math.log(self.high - self.low) - np.log1p(np.exp(-abs(u)))
            return shared + np.minimum(u, 0), shared - np.maximum(u, 0)
        return u, -u

    def value(self, u: Floats) -> Floats:
        if self.is_line:
            return u
        above, below = self.distances(u)
        with np.errstate(over="ignore"):
            if self.is_interval:
                return np.where(u < 0, self.low + np.exp(above), self.high - np.exp(below))[()]
            return self.low + np.exp(above) if math.isfinite(self.low) else self.high - np.exp(below)

    def coordinate(self, value: Floats) -> Floats:
        if self.is_line:
            return value
        with np.errstate(all="ignore"):
            above = np.log(value - self.low) if math.isfinite(self.low) else 0
            return above - (np.log(self.high - value) if math.isfinite(self.high) else 0)

    def log_slope(self, u: Floats) -> Floats:
        """log d(value)/du."""
        if self.is_line:
            return np.zeros_like(u)
        above, below = self.distances(u)
        if self.is_interval:
            return above + below - math.log(self.high - self.low)
        return above if math.isfinite(self.low) else below

    def end(self, side: int) -> str:
        """The approach to one bound, in words."""
        bound = self.high if side > 0 else self.low
        return f"{self.name} → {f'{bound:.6g}'.replace('inf', '∞')}"


class Space:
    """A product of axes."""

    def __init__(self, axes: Sequence[Axis]) -> None:
        self.axes = tuple(axes)
        self.names = tuple(axis.name for axis in axes)
        self.symbols = tuple(axis.symbol for axis in axes)
        self.bounds = {axis.name: (axis.low, axis.high) for axis in axes}
        self.positive = {axis.symbol for axis in axes if axis.low >= 0}
        self.positive |= {axis.symbol - number(axis.low) for axis in axes if math.isfinite(axis.low)}
        self.positive |= {number(axis.high) - axis.symbol for axis in axes if math.isfinite(axis.high)}

    def __len__(self) -> int:
        return len(self.axes)

    def values(self, u: Sequence[Floats] | Floats) -> list[Floats]:
        return [axis.value(row) for axis, row in zip(self.axes, u, strict=True)]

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
                    term = log(1 - axis.symbol / number(bound)) if bound else log(axis.symbol)
                    found.append((term, index, side, math.log(abs(bound or 1))))
        return found

    def probes(self, count: int, spread: float, seed: int = 0) -> Floats:
        """The coordinates of points in general position, one to a column."""
        return np.random.default_rng(seed).uniform(-spread, spread, (len(self), count))

    def checked(self, given: Mapping[str, ArrayLike]) -> tuple[Floats, tuple[int, ...]]:
        """A user's parameter values as one row each, and the shape that they broadcast to."""
        for name in given:
            checks.choice("A parameter's name", name, self.names)
        if missing := [name for name in self.names if name not in given]:
            raise InputError(f"Give a value for {checks.listing(missing)}, as in {missing[0]}=0.5.")
        arrays = {name: checks.floats(checks.numbers(name, given[name])) for name in self.names}
        shape = checks.common_shape(**arrays)
        return np.array([np.broadcast_to(array, shape).ravel() for array in arrays.values()]), shape

    def require_inside(self, values: Floats) -> None:
        for axis, row in zip(self.axes, values, strict=True):
            checks.within(axis.name, row, axis.low, axis.high, strict=True)

    def describe(self, values: Sequence[float] | Floats) -> str:
        return ", ".join(f"{name} = {value:.6g}" for name, value in zip(self.names, values, strict=True))

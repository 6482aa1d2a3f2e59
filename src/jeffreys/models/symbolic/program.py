"""Evaluate SymPy expressions on arrays, as a list of steps. No source code is generated or run."""

import operator
from collections.abc import Callable, Collection, Sequence
from functools import reduce
from typing import Any, cast

import numpy as np
import sympy

from jeffreys.integrate import work
from jeffreys.models.symbolic.functions import Expr, F, mp
from jeffreys.numerics.blocks import Floats, scalar

MAGNIFIED = 64
"""A nudge is this many rounding errors: enough to stand out from the real ones, and few enough to act linearly."""
_NUDGES = 1 + MAGNIFIED * 2.0**-53 * np.random.default_rng(0).permutation(np.r_[-96:-32, 33:97] / 64)
_QUICK_POWERS: dict[Expr, tuple[Any, Any]] = {
    sympy.S(2): (np.square, lambda z: z * z),
    sympy.S.NegativeOne: (np.reciprocal, lambda z: 1 / z if z else mp.inf),
    sympy.S.Half: (np.sqrt, mp.sqrt),
}
_CALL = 1000
"""The work of calling NumPy at all."""
_NAMED = {sympy.pi: +mp.pi, sympy.oo: mp.inf, -sympy.oo: -mp.inf}


class Program:
    """The `outputs` as functions of the `inputs`, which may be any expressions. Shared parts are computed once.

    `wide` lists the symbols whose arrays are the largest; sums and products take them last.
    """

    def __init__(self, inputs: Sequence[Expr], outputs: Sequence[Expr], wide: Collection[Expr] = ()) -> None:
        self._slots = {expression: slot for slot, expression in enumerate(inputs)}
        self._source = inputs, outputs, wide
        self._size, self._wide = len(inputs), set(wide)
        self._steps: list[tuple[Any, Any, tuple[int, ...]]] = []
        self._work = 0.0
        """The work for each element of the largest arrays."""
        self._outputs = [self._slot(sympy.S.One * output) for output in outputs]
        last_use = {slot: index for index, (_, _, slots) in enumerate(self._steps) for slot in slots}
        self._spent = [
            [slot for slot in set(slots) if last_use[slot] == index and slot not in self._outputs]
            for index, (_, _, slots) in enumerate(self._steps)
        ]

    def __reduce__(self) -> tuple[Any, ...]:
        return Program, self._source

    def __call__(self, *inputs: Floats, nudged: bool = False) -> list[Floats]:
        """The outputs in float64. They broadcast together, and are NaN where undefined.

        With `nudged`, each step's rounding error is magnified: `rounding` reads an error from the difference.
        """
        values: list[Any] = list(inputs)
        if not self._outputs:
            return []
        with np.errstate(all="ignore"):
            for index, (function, _, slots) in enumerate(self._steps):
                value = function(*[values[slot] for slot in slots])
                values.append(nudge(value, index) if nudged and slots else value)
                for slot in self._spent[index]:
                    values[slot] = None
        outputs = [values[slot] for slot in self._outputs]
        work.add(_CALL * len(self._steps) + self._work * max([getattr(output, "size", 1) for output in outputs]))
        return outputs

    def in_digits(self, *inputs: Floats) -> list[Floats]:
        """The outputs computed in 70 digits with no overflow, then rounded. A thousand times slower."""
        with np.errstate(all="ignore"):
            return [np.asarray(output, dtype=float) for output in self.unrounded(*inputs)]

    def unrounded(self, *inputs: Any) -> list[Any]:
        """The outputs as mpmath's numbers, which the inputs may be too."""
        with np.errstate(all="ignore"):
            values = [_on_arrays(mp.mpf, 1)(np.asarray(array, dtype=object)) for array in inputs]
            for _, function, slots in self._steps:
                values.append(_on_arrays(function, len(slots))(*[values[slot] for slot in slots]))
            return [values[slot] for slot in self._outputs]

    def _slot(self, node: Expr) -> int:
        if node not in self._slots:
            self._slots[node] = self._emit(node)
            if node.free_symbols & (self._wide or node.free_symbols):
                self._work += getattr(node, "work", len(node.args) - 1)
        return self._slots[node]

    def _emit(self, node: Expr) -> int:
        if node.is_Atom:
            exact = mp.mpf(node.p) / node.q if node.is_Rational else _NAMED.get(node, mp.nan)
            rounded = scalar(exact)
            return self._step(lambda: rounded, lambda: exact)
        if node.is_Add or node.is_Mul:
            join = operator.add if node.is_Add else operator.mul
            parts = sorted(node.args, key=lambda part: bool(part.free_symbols & self._wide))
            return reduce(lambda left, right: self._step(join, join, left, right), map(self._slot, parts))
        if node.is_Pow:
            base = self._slot(node.base)
            if node.exp in _QUICK_POWERS:
                return self._step(*_QUICK_POWERS[node.exp], base)
            if -node.exp in _QUICK_POWERS:
                return self._step(*_QUICK_POWERS[sympy.S.NegativeOne], self._slot(node.base**-node.exp))
            return self._step(np.power, F.power.digits, base, self._slot(node.exp))
        return self._step(node.floats, node.digits, *map(self._slot, node.args))

    def _step(self, on_floats: Any, in_digits: Any, *slots: int) -> int:
        self._steps.append((on_floats, in_digits, slots))
        return self._size + len(self._steps) - 1


def nudge(value: Floats, index: int) -> Floats:
    """`value` with a magnified rounding error, whose size and sign vary with `index`."""
    return cast(Floats, value * _NUDGES[index % len(_NUDGES)])


def rounding(value: Floats, nudged: Floats) -> Floats:
    """About how much of `value` is rounding error, given its nudged twin. Infinite where either is not finite."""
    with np.errstate(invalid="ignore"):
        change = abs(value - nudged)
        # A large change is no longer in proportion to the nudge, unless the value is far larger still.
        return np.where(change < np.maximum(0.5, 1e-3 * abs(value)), change / MAGNIFIED, np.fmin(change, np.inf))


def _on_arrays(function: Callable[..., Any], arguments: int) -> Callable[..., Any]:
    def real(*values: Any) -> Any:
        try:
            result = function(*values)
        except (ArithmeticError, ValueError, mp.NoConvergence):
            return mp.nan
        return mp.nan if isinstance(result, mp.mpc) else result

    return np.frompyfunc(real, arguments, 1) if arguments else function

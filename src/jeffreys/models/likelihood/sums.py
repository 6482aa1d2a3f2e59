"""The log likelihood of a sample, at many parameter points at once."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import count
from typing import cast

import numpy as np
import sympy

from jeffreys.integrate.terms import Term
from jeffreys.models.symbolic.density import Density
from jeffreys.models.symbolic.functions import Expr, F, X
from jeffreys.models.symbolic.parameters import Space
from jeffreys.models.symbolic.program import Program, nudge, rounding
from jeffreys.models.symbolic.terms import nudged_inputs
from jeffreys.numerics.blocks import BLOCK, Floats, scalar

_MOST_POINTS = 2 * BLOCK  # evaluated at once, which bounds the memory
_GAUSS_NODES = 5  # a run of values keeps twice this many moments
_GRID_POINTS, _MANY_VALUES = 500, 30  # with more of both, a search for repeated parameter values pays for itself


class Summands:
    """A log density as Σ coefficient(θ)·statistic(x, θ), so that only the statistics are summed over the data."""

    def __init__(self, density: Density, space: Space) -> None:
        self.space = space
        coefficients: dict[Expr, Expr] = defaultdict(int)
        data = [X, *density.given.symbols]
        for coefficient, statistic in _products(density.log, data):
            coefficients[statistic] += coefficient
        by_parameters = defaultdict(list)
        gaps = (s for s in coefficients if s.func is F.gap or (s.func is F.abs and s.args[0].func is F.gap))
        sums = {s: sympy.Dummy() for s in gaps if not s.has(*density.given.symbols)}
        terms = space.input_terms()
        self.absolute = [statistic.func is F.abs for statistic in sums]
        self.roots = Program(terms, [(s.args[0] if s.func is F.abs else s).args[1] for s in sums])
        """Sums of x − root and of |x − root| come from running totals, at any size of sample."""
        for statistic in (s for s in coefficients if s not in sums):
            by_parameters[tuple(i for i, symbol in enumerate(space.symbols) if statistic.has(symbol))].append(statistic)
        sums |= {statistic: sympy.Dummy() for group in by_parameters.values() for statistic in group}
        self.groups = {held: Program([*data, *terms], group, data) for held, group in by_parameters.items()}
        """The statistics, by the parameters that they hold."""
        total = sympy.Add(*(coefficients[statistic] * symbol for statistic, symbol in sums.items()))
        self.total = Program([*terms, *sums.values()], [total])
        self.are_sufficient = not self.absolute and set(self.groups) == {()}
        """Whether the data enter only through sums that hold no parameter."""
        self.total_of_values = Program([*space.symbols, *sums.values()], [total])


def _products(node: Expr, data: list[Expr]) -> list[tuple[Expr, Expr]]:
    pairs = []
    for term in sympy.Add.make_args(node):
        coefficient, statistic = term.as_independent(*data, as_Add=False)
        inner = _products(statistic, data) if statistic.is_Add else [(1, statistic)]
        pairs += [(coefficient * factor, rest) for factor, rest in inner]
    return pairs


class Likelihood(Term):
    """The log likelihood of `values`, each counted `weights` times, with the covariates `given`."""

    space: Space

    def __init__(self, summands: Summands, values: Floats, weights: Floats, given: Sequence[Floats] = ()) -> None:
        self.summands, self.space, self.values, self.weights = summands, summands.space, values, weights
        self.given, self.cost = given, len(values) if any(summands.groups) else 1

    def on(self, values: Floats, weights: Floats) -> "Likelihood":
        return Likelihood(self.summands, values, weights)

    def log(self, u: Floats) -> Floats:
        if u.shape[1] > _MOST_POINTS:
            return np.concatenate(list(map(self.log, np.array_split(u, 1 + u.shape[1] // _MOST_POINTS, axis=1))))
        return self._evaluate(u, self.space.inputs(u), False)

    def noise(self, u: Floats) -> Floats:
        return rounding(self.log(u), self._evaluate(u, nudged_inputs(self.space, u), True))

    @cached_property
    def _sufficient(self) -> list[Floats]:
        """The sums that hold no parameter."""
        statistics = self.summands.groups[()](self.values, *self.given, *self.space.inputs(np.zeros(len(self.space))))
        return [scalar(np.sum(statistic * self.weights)) for statistic in statistics]

    @cached_property
    def _running(self) -> tuple[Floats, float, Floats]:
        """The values in order, their middle, and running totals of the weights and of the distances from it."""
        order = np.argsort(self.values)
        values, weights = self.values[order], self.weights[order]
        middle = values[len(values) // 2]
        totals = np.cumsum([weights, weights * (values - middle)], axis=1, dtype=np.longdouble)
        return values, middle, np.c_[[0, 0], totals].astype(float)

    def _distances(self, root: Floats, absolute: bool) -> Floats:
        values, middle, totals = self._running
        below = np.searchsorted(values, root) if absolute else 0
        weight, moment = (row[-1] - 2 * row[below] for row in totals)
        return cast(Floats, moment - weight * (root - middle))

    def _evaluate(self, u: Floats, inputs: list[Floats], nudged: bool) -> Floats:
        sums = list(map(self._distances, self.summands.roots(*inputs), self.summands.absolute))
        for held, program in self.summands.groups.items():
            if not held:
                sums += self._sufficient
            elif len(held) == 1 and u.shape[1] > _GRID_POINTS and len(self.values) > _MANY_VALUES:
                # A grid repeats each value of one parameter many times.
                _, first, back = np.unique(u[held[0]], return_index=True, return_inverse=True)
                sums += [total[back] for total in self._sums(program, [row[first] for row in inputs], nudged)]
            else:
                sums += list(self._sums(program, inputs, nudged))
        if nudged:
            sums = [nudge(row, 40 + index) for index, row in enumerate(sums)]
        return self.summands.total(*inputs, *sums, nudged=nudged)[0] + np.zeros(u.shape[1])

    def _sums(self, program: Program, inputs: list[Floats], nudged: bool) -> Floats | list[Floats]:
        width, parts = max(1, BLOCK // len(self.values)), []
        # NumPy is quickest with the longer axis last.
        across = width > len(self.values)
        data = [column[:, None] if across else column for column in (self.values, *self.given)]
        for start in range(0, max(1, len(inputs[0])), width):
            part = slice(start, start + width)
            statistics = program(*data, *(row[part] if across else row[part, None] for row in inputs), nudged=nudged)
            parts.append([self.weights @ block if across else block @ self.weights for block in statistics])
        return np.concatenate(parts, axis=1) if len(parts) > 1 else parts[0]


class Precise(Term):
    """A likelihood with sufficient statistics, in 70 digits, for terms such as x·log(rate) that cancel at huge x."""

    def __init__(self, likelihood: Likelihood) -> None:
        self.space, self._total = likelihood.space, likelihood.summands.total_of_values
        unused = self.space.inputs(np.zeros(len(self.space)))
        statistics = likelihood.summands.groups[()].unrounded(likelihood.values, *unused)
        self._sums = [np.sum(statistic * likelihood.weights.astype(object)) for statistic in statistics]

    def log(self, u: Floats) -> Floats:
        return self._total.in_digits(*self.space.values(u), *self._sums)[0]

    def noise(self, u: Floats) -> Floats:
        return rounding(self.log(u), self._total.in_digits(*map(nudge, self.space.values(u), count()), *self._sums)[0])


def condensed(y: Floats, weights: Floats, fineness: int) -> tuple[Floats, Floats]:
    """A few hundred weighted values that stand for the sorted sample `y` in the sum of any smooth function.

    The sample is cut into runs, shorter towards its ends, and each is replaced by its Gauss rule, which keeps the
    run's first ten moments.
    """
    ranks = np.arange(1, len(y) + 1)
    run = np.floor(fineness * np.log(ranks / ranks[::-1]))
    span = np.floor(4 * fineness * (y - y[0]) / (y[-1] - y[0]))
    cuts = np.flatnonzero((np.diff(run) != 0) | (np.diff(span) != 0)) + 1
    runs = zip(np.split(y, cuts), np.split(weights, cuts), strict=True)
    rules = [(v, w) if len(v) <= 2 * _GAUSS_NODES else _gauss_rule(v, w) for v, w in runs]
    values, counts = map(np.concatenate, zip(*rules, strict=True))
    return values, counts


def _gauss_rule(values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Golub and Welsch's rule, from the polynomials that are orthonormal on the values."""
    middle, half = (values[0] + values[-1]) / 2, (values[-1] - values[0]) / 2
    t = (values - middle) / half
    basis = np.linalg.qr(np.polynomial.chebyshev.chebvander(t, _GAUSS_NODES - 1) * np.sqrt(weights)[:, None])[0]
    nodes, vectors = np.linalg.eigh(basis.T @ (t[:, None] * basis))
    return middle + half * nodes, weights.sum() * vectors[0] ** 2

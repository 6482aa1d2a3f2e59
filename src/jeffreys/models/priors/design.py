"""The Fisher information of a design: the sum over its rows, by the chain rule.

Covariates mostly enter through a few predictors, such as a mean a + b·z. With B the information on those and J their
Jacobian, a row gives JᵀBJ. B has a closed form in exponential families and Student's t, and is otherwise integrated
once for each value of the predictors that it depends on, or for a rough prior interpolated in them.
"""

import copy
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, lru_cache, partial
from math import comb
from typing import cast

import numpy as np
import sympy

from jeffreys.errors import AccuracyError
from jeffreys.integrate import work
from jeffreys.integrate.coordinates import Axis
from jeffreys.integrate.modes import MOST_NOISE
from jeffreys.models.priors import closed_forms, fisher
from jeffreys.models.priors.interpolated import InterpolatedTerm
from jeffreys.models.priors.piecewise_chebyshev import PiecewiseChebyshev
from jeffreys.models.symbolic.density import Density, Design
from jeffreys.models.symbolic.functions import Expr, F, X
from jeffreys.models.symbolic.parameters import Space
from jeffreys.models.symbolic.program import MAGNIFIED, Program
from jeffreys.models.symbolic.rewriting import Rewriter
from jeffreys.numerics.blocks import BLOCK, Floats

_WELL_CONDITIONED = 1e-5
"""A pivot under this share of its diagonal entry has lost too many digits to the products, and is found again by QR."""
_SINGULAR = 1e-13
"""A pivot under this share of its diagonal entry is rounding error."""
_INTERPOLATED, _WORST = 1e-9, 1e-6
"""The errors allowed in an interpolated log prior, and in one that a user asks for."""
_MOST_ROWS = {"brief": 40, "rough": 200}
"""Where each row needs an integral: enough to show how a prior factorises, and to give it to a few per cent of its
slope, which moves no posterior of so many rows."""
_MOST_TABULATED = 3
"""In more predictors than this, a table takes more integrals than it saves."""
_MOST_OPERATIONS = 400
"""A longer closed form takes SymPy more time to factor than the integrals would take."""


def estimated_log_pivots(
    density: Density, values: Floats, order: Sequence[int], effort: fisher.Effort = "full"
) -> tuple[Floats, Floats]:
    """As `fisher.estimated_log_pivots`, for the mean information of the rows."""
    found = [_pivots(root[:, list(order)[::-1]], error) for root, error in _roots(density, values, effort)]
    logs, errors = (np.concatenate(part) for part in zip(*found, strict=True))
    return logs.T[::-1], np.where(np.isfinite(logs).all(axis=1), np.fmin(errors, np.inf), np.inf)


def log_pivots(density: Density, values: Floats, order: Sequence[int]) -> Floats:
    """As `fisher.log_pivots`, for the mean information of the rows."""
    logs, errors = estimated_log_pivots(density, values, order)
    if np.any(failed := errors > _WORST):
        raise AccuracyError(
            f"The Fisher information at {density.space.describe(values[:, failed.argmax()])} could not be certified. "
            "It may be singular there, as when these rows cannot tell some parameters apart."
        )
    return logs


def is_closed(density: Density) -> bool:
    """Whether a row's information has a closed form."""
    return all(_information(part).closed is not None for part in density.parts if part.space)


class DirectTerm(InterpolatedTerm):
    """A factor that is computed at each point. If it is rough or has one parameter, only where its table is poor."""

    def _evaluate(self, u: Floats) -> tuple[Floats, Floats]:
        if len(self.space) > 1 and not self.rough_axes:
            return self._estimate(u)
        logs, errors = super()._evaluate(u)
        if len(poor := np.flatnonzero(~(errors < (MOST_NOISE if self.rough_axes else _INTERPOLATED)))):
            direct, rough = self._estimate(u[:, poor])
            better = rough < errors[poor]
            logs[poor[better]], errors[poor[better]] = direct[better], rough[better]
        return logs, errors


def _roots(density: Density, values: Floats, effort: fisher.Effort) -> Iterator[tuple[Floats, Floats]]:
    """For blocks of points, a matrix R with the information R·Rᵀ at each, and its relative error."""
    parts = [part for part in density.parts if part.space]
    designs = [cast(Design, part.design) for part in parts]
    if effort in _MOST_ROWS and not is_closed(density):
        designs = [design.thinned(_MOST_ROWS[effort]) if design.columns.size else design for design in designs]
    total, width = sum(design.weights.sum() for design in designs), sum(len(design.weights) for design in designs)
    for block in np.array_split(values, 1 + values.shape[1] * width // BLOCK, axis=1):
        roots, error = [], np.zeros(block.shape[1])
        for part, design in zip(parts, designs, strict=True):
            own = density.space.positions(part.space)
            with np.errstate(all="ignore"):
                entries, rough = _information(part).root([*block[own, :, None], *design.columns], effort == "rough")
            root = np.zeros((block.shape[1], len(values), len(entries) // len(own), len(design.weights)))
            for index, entry in enumerate(entries):
                root[:, own[index % len(own)], index // len(own)] = entry * np.sqrt(design.weights / total)
            # At a dose of 0, the slope of dose**power in the power is 0·log 0.
            if np.any(at_zero := (design.columns == 0).any(axis=0)):
                root[..., at_zero] = np.nan_to_num(root[..., at_zero], posinf=np.inf, neginf=-np.inf)
            roots.append(root.reshape(block.shape[1], len(values), root.shape[2] * root.shape[3]))
            error = np.maximum(error, rough)
            work.add(3 * root.size)
        yield np.concatenate(roots, axis=2) if len(roots) > 1 else roots[0], error


@np.errstate(all="ignore")
def _pivots(root: Floats, error: Floats) -> tuple[Floats, Floats]:
    products = root @ root.swapaxes(1, 2)
    diagonal = np.einsum("pii->pi", products).copy()
    pivots = np.einsum("pii->pi", _cholesky(products)) ** 2
    share = (pivots / diagonal).min(axis=1)
    errors = error + 2.0**-50 / share
    if root.shape[2] >= root.shape[1] and np.any(poor := ~(share > _WELL_CONDITIONED) & np.isfinite(diagonal).all(1)):
        rows = root[poor].swapaxes(1, 2)
        # Householder's method keeps the digits of rows of very unequal weight if the heaviest come first.
        rows = np.take_along_axis(rows, np.argsort(-abs(rows).max(axis=2, keepdims=True), axis=1), axis=1)
        # The effect of magnified rounding errors on the factor shows how many of its digits hold.
        jolts = 1 + MAGNIFIED * 2.0**-53 * np.random.default_rng(0).uniform(-1, 1, rows.shape[1:])
        exact, jolted = (np.einsum("pii->pi", np.linalg.qr(each, mode="r")) ** 2 for each in (rows, rows * jolts))
        change = abs(np.log(jolted / exact)).max(axis=1)
        pivots[poor], errors[poor] = exact, error[poor] + np.where(change < 0.5, change / MAGNIFIED, np.inf)
    return np.log(pivots), errors


def _cholesky(matrices: Floats) -> Floats:
    """The lower factors. Where NumPy's would refuse the whole stack, a singular matrix gets a column of zeros."""
    lower, rest = np.zeros_like(matrices), matrices.copy()
    for j in range(matrices.shape[-1]):
        pivot = np.where(rest[..., j, [j]] <= _SINGULAR * matrices[..., j, [j]], np.inf, rest[..., j, [j]])
        lower[..., j:, j] = column = rest[..., j:, j] / np.sqrt(pivot)
        rest[..., j:, j:] -= column[..., :, None] * column[..., None, :]
    return lower


class _RowInformation:
    """A square root of one row's information, at parameter values and covariates that broadcast."""

    def __init__(self, density: Density) -> None:
        self._base, predictors = _in_predictors(density)
        known = Rewriter(density.positive)
        inner = [predictors.get(symbol, symbol) for symbol in self._base.symbols]
        jacobian = sympy.Matrix(inner[: len(self._base.space)]).jacobian(density.space.symbols)
        program = partial(Program, density.symbols, wide=density.given.symbols)
        self._inner, self._jacobian = (program(list(map(known.value, each))) for each in (inner, jacobian))
        self._probes = np.array(np.broadcast_arrays(*self._inner(*density.ordinary_values(4))))
        self.closed: Program | None = None
        # A predictor's range is unknown, but its values are valid wherever the model's own parameters are.
        valid = copy.copy(self._base)
        valid.log = valid.log.replace(
            lambda e: e.func is F.branch and e.args[1] == -sympy.oo and not e.has(X), lambda e: e.args[2]
        )
        information = closed_forms.exact_information(valid)
        if information is not None and sympy.count_ops(information) < _MOST_OPERATIONS:
            lower, diagonal = information.applyfunc(sympy.factor).LDLdecomposition(hermitian=False)
            scores = lower.applyfunc(sympy.factor).xreplace(predictors).T * jacobian
            logs = [known.log(sympy.factor(pivot).xreplace(predictors)) / 2 for pivot in diagonal.diagonal()]
            entries = [_times_exp(score, log, known) for row, log in enumerate(logs) for score in scores[row, :]]
            self.closed = None if sympy.Tuple(*entries).has(sympy.nan, sympy.zoo) else program(entries)

    def root(self, inputs: list[Floats], rough: bool) -> tuple[list[Floats], Floats]:
        """Its entries, by predictor and then by parameter, and for each point their relative error."""
        if self.closed is not None:
            return self.closed(*inputs), np.zeros(len(inputs[0]))
        inner, size = self._inner(*inputs), len(self._base.space)
        inner = [self._without_effect.get(index, row) for index, row in enumerate(inner)]
        shape = np.broadcast_shapes((len(inputs[0]), 1), *map(np.shape, inner))
        points = np.array([np.broadcast_to(row, shape).ravel() for row in inner])
        lower, errors = self._interpolated(self._table, points) if rough and self._table else self._integrated(points)
        lower = lower.reshape(size, size, *shape)
        slopes = self._jacobian(*inputs)
        count = len(slopes) // size
        entries = [
            cast(Floats, sum(lower[i, row] * slopes[i * count + column] for i in range(row, size)))
            for row in range(size)
            for column in range(count)
        ]
        return entries, errors.reshape(shape).max(axis=1)

    def _integrated(self, points: Floats, effort: fisher.Effort = "brief") -> tuple[Floats, Floats]:
        """The Cholesky factor of the information on the predictors, with the points on its last axis."""
        distinct, back = np.unique(points, axis=1, return_inverse=True)
        found, errors = fisher.estimated_matrix(self._base, distinct, effort)
        return _cholesky(found).transpose(1, 2, 0)[..., back.ravel()], errors[back.ravel()]

    def _interpolated(self, table: PiecewiseChebyshev, points: Floats) -> tuple[Floats, Floats]:
        axes, size = self._base.inputs.axes, len(self._base.space)
        v = [np.arcsinh(axes[i].coordinate(points[i]) / (1 if axes[i].is_line else 2)) for i in self._varying]
        (smooth, errors), lower = table(np.array(v)), np.zeros((size, size, points.shape[1]))
        lower[np.tril_indices(size)] = smooth
        diagonal, lower = np.exp(np.einsum("iip->ip", lower)), np.sinh(lower)
        lower[np.diag_indices(size)] = 1
        # Where two predictors are nearly confounded, a small error in the share that they have in common is large.
        return lower * diagonal[:, None], errors + (errors * abs(lower).max(axis=(0, 1))) ** 2

    def _smooth(self, v: Floats) -> tuple[Floats, Floats]:
        """What is interpolated: the logs of the factor's diagonal, and the asinh of the rest in its row's units."""
        axes, rows = self._base.inputs.axes, dict(zip(self._varying, np.sinh(v), strict=True))
        varied = {index: axes[index].value(u if axes[index].is_line else 2 * u) for index, u in rows.items()}
        points = np.broadcast_arrays(*(row for _, row in sorted((self._without_effect | varied).items())))
        lower, errors = self._integrated(np.array(points), "rough")
        diagonal = np.einsum("iip->ip", lower)
        smooth = np.arcsinh(lower / diagonal[:, None])
        smooth[np.diag_indices(len(lower))] = np.log(diagonal)
        return smooth[np.tril_indices(len(lower))], np.where(np.isfinite(smooth).all(axis=(0, 1)), errors, np.inf)

    @cached_property
    def _varying(self) -> list[int]:
        return [index for index in range(len(self._base.inputs)) if index not in self._without_effect]

    @cached_property
    def _table(self) -> PiecewiseChebyshev | None:
        """None where one row cannot tell the predictors apart, or they are too many."""
        lower, _ = self._integrated(self._probes)
        if not (np.einsum("iip->ip", lower).all() and 0 < len(self._varying) <= _MOST_TABULATED):
            return None
        return PiecewiseChebyshev(self._smooth, len(self._varying), comb(len(lower) + 1, 2), rough=True)

    @cached_property
    def _without_effect(self) -> dict[int, Floats]:
        """An ordinary value for each predictor that the information does not change with, as is so of a location."""
        points, held = self._probes, {}
        usual, errors = fisher.estimated_matrix(self._base, points)
        scale = np.sqrt(np.einsum("pii,pjj->pij", usual, usual))
        for index in range(len(self._base.space)):
            moved = points.copy()
            moved[index] = 0.7 * moved[index] + 0.1
            found, rough = fisher.estimated_matrix(self._base, moved)
            sure = np.maximum(errors, rough) < fisher.TOLERANCE
            if sure.any() and (abs(found - usual) / scale)[sure].max() < 10 * fisher.TOLERANCE:
                held[index] = moved[index, sure.argmax()]
        return held


_information: Callable[[Density], _RowInformation] = lru_cache(maxsize=64)(_RowInformation)


def _times_exp(factor: Expr, log: Expr, known: Rewriter) -> Expr:
    """factor·exp(log), with the factor's positive parts in the exponent, where a tiny one can offset a huge one."""
    parts = sympy.Mul.make_args(factor)
    positive = sympy.Mul(*(part for part in parts if not part.is_Atom and known.is_positive(part)))
    return known.value(factor / positive) * F.exp(log + known.log(positive))


def _rank(rest: Expr, predictor: Expr) -> tuple[int, int, int, str]:
    """The best predictor leaves the fewest symbols, shares the fewest with them, and leaves the shortest formula."""
    left = rest.free_symbols
    return len(left), len(predictor.free_symbols & left), sympy.count_ops(rest), str(predictor)


def _in_predictors(density: Density) -> tuple[Density, dict[Expr, Expr]]:
    """The density with a parameter of its own for each predictor, and the formula of each."""
    expression, predictors = density.expression, dict[Expr, Expr]()
    given, parameters = set(density.given.symbols), set(density.space.symbols)
    while True:
        name, candidates = sympy.Symbol(f"predictor {len(predictors)}"), set()
        for node in sympy.preorder_traversal(expression):
            free = node.as_independent(X, as_Add=node.is_Add)[0] if node.is_Add or node.is_Mul else node
            candidates |= {free, *([free.as_coeff_Add()[1]] if free.is_Add else [])}
        candidates = {c for c in candidates if len(c.free_symbols) > 1 and c.free_symbols & parameters}
        trials = [(expression.subs(c, name), c) for c in candidates if c.free_symbols <= given | parameters]
        trials.sort(key=lambda trial: _rank(*trial))
        if not trials or len(trials[0][0].free_symbols) >= len(expression.free_symbols):
            break
        expression, predictors[name] = trials[0]
    known, used = Rewriter(density.positive), sympy.Tuple(expression, density.low, density.high)
    axes = [Axis(name.name, 0 if known.is_positive(each) else -np.inf, np.inf) for name, each in predictors.items()]
    space, given_left = Space([*axes, *density.space.used_in(used).axes]), density.given.used_in(used)
    return Density(expression, density.low, density.high, space, density.discrete, given_left), predictors

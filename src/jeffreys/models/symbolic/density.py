"""A typed density with its support and parameters, and the programs that evaluate it."""

import math
import reprlib
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import sympy

from jeffreys import checks
from jeffreys.errors import InputError
from jeffreys.integrate.coordinates import Axis
from jeffreys.models.symbolic import domain, formula
from jeffreys.models.symbolic.functions import Expr, F, X
from jeffreys.models.symbolic.parameters import Space
from jeffreys.models.symbolic.program import Program, rounding
from jeffreys.models.symbolic.rewriting import Rewriter
from jeffreys.numerics.blocks import Floats, scalar

Bounds = tuple[float | str, float | str]

MOST_PARAMETERS = 12  # importance sampling loses its efficiency in more
MOST_ROOTS = 20  # each adds a grid to every integral over x
WIDE_PROBES = 600, 6.0, 10.0
"""The count, spread and reach of the probes that look for where a formula is invalid."""
NEARLY_ZERO = 3e-20
"""Stands for 0 where a formula has only a limit there, as (1 + shape·z)**(1/shape) has. Its reciprocal is not a whole
number, since whole powers are not rewritten in logs."""
_ROUNDING = 1e-6
"""At those probes, a term that only reaches 0 at an end of the support is never further below 0 than this."""
GROUP = "group number"
"""The covariate that holds each row's group. No formula can spell it."""

_ANCHOR, _SIGN, _LOG_STEP = sympy.symbols("anchor sign log_step", cls=sympy.Dummy)


class Design(NamedTuple):
    """The values of the covariates, one row each, and how many observations each column stands for."""

    columns: Floats
    weights: Floats

    def thinned(self, most: int) -> "Design":
        """The distinct rows, or of too many a systematic sample in which rows of great leverage are certain."""
        order = np.lexsort(self.columns)
        columns = self.columns[:, order]
        starts = np.flatnonzero(np.r_[True, (columns[:, 1:] != columns[:, :-1]).any(axis=0)])
        columns, weights = columns[:, starts], np.add.reduceat(self.weights[order], starts)
        if len(weights) <= most:
            return Design(columns, weights)
        centred = (columns - np.average(columns, axis=1, weights=weights)[:, None]) * np.sqrt(weights)
        spread = centred / np.fmax(np.linalg.norm(centred, axis=1, keepdims=True), 1e-300)
        sizes = weights / weights.sum() + (spread * (np.linalg.pinv(spread @ spread.T) @ spread)).mean(axis=0)
        chances = np.minimum(most * sizes / sizes.sum(), 1)
        chosen = np.diff(np.floor(np.r_[0, np.cumsum(chances)] + 0.5)) > 0
        return Design(columns[:, chosen], (weights / chances)[chosen])


class Density:
    """The density `expression` of x between `low` and `high`, which may hold the parameters of `space`.

    It may also hold the covariates `given`. Wherever parameter values are taken, those of the covariates follow them.
    """

    def __init__(
        self,
        expression: Expr,
        low: Expr,
        high: Expr,
        space: Space,
        discrete: bool,
        given: Space | None = None,
        design: Design | None = None,
    ) -> None:
        self.expression, self.low, self.high, self.space, self.discrete = expression, low, high, space, discrete
        self.given, self.design = given or Space([]), design
        self.definition = sympy.Tuple(expression, low, high)
        self.inputs = Space([*space.axes, *self.given.axes])
        self.symbols, self.moves = self.inputs.symbols, bool(sympy.Tuple(low, high).has(*space.symbols))
        known = Rewriter(self.inputs.positive)
        self.positive = positive = self.inputs.positive | ({X} if low == 0 or known.is_positive(low) else set())
        self.ends = Program(self.symbols, [known.value(low), known.value(high)])
        self.edges = self._edges()
        """The terms that are negative on part of the declared ranges. The formula is undefined there, and so 0."""
        near, far = (Rewriter(positive, far, self.edges, discrete) for far in (False, True))
        self.log = near.log(expression) + sum(F.branch(near.value(edge), -sympy.oo, 0) for edge in self.edges)
        self._far_log = far.log(expression) + sum(F.branch(far.signed(edge), -sympy.oo, 0) for edge in self.edges)
        roots = {gap.args[1] for gap in self._far_log.atoms(F.gap)}
        roots.update(map(known.value, domain.crossings(expression)))
        if not (low == 0 or known.is_positive(low)) and (not roots or self.log.has(F.abs(X), F.logabs(X))):
            roots.add(sympy.S.Zero)
        if len(roots) > MOST_ROOTS:
            raise InputError(f"The density has {len(roots)} different terms x − c, and the limit is {MOST_ROOTS}.")
        self.roots = sorted(roots - {low, high}, key=sympy.default_sort_key)
        """Where the density may have a peak or a kink: integrals over x are split at these."""

    def _edges(self) -> list[Expr]:
        known = Rewriter(self.positive)
        unsigned = [part for part in domain.must_be_positive(self.expression) if not known.is_positive(part)]
        if not unsigned:
            return []
        x, values = self.probes(*WIDE_PROBES)
        found = Program([X, *self.symbols], unsigned)(x, *values)
        return [part for part, row in zip(unsigned, found, strict=True) if np.any(row < -_ROUNDING)]

    def substituted(self, replacements: Mapping[Expr, Expr], space: Space, given: Space | None = None) -> "Density":
        """This density, with parameters replaced by expressions in those of `space`."""
        expression, low, high = self.definition.xreplace(replacements)
        return Density(expression, low, high, space, self.discrete, given or self.given, self.design)

    @cached_property
    def parts(self) -> list["Density"]:
        """The density of each group, in the parameters that it holds. Without groups, this one."""
        if self.design is None or GROUP not in self.given.names:
            return [self]
        (*others, groups), found = self.design.columns, []
        for group in range(int(groups.max()) + 1):
            own = self.definition.xreplace({pick: pick.args[1 + group] for pick in self.definition.atoms(F.pick)})
            (expression, low, high), space = own, self.space.used_in(own)
            rows = groups == group
            design = Design(np.reshape(others, (-1, len(groups)))[:, rows], self.design.weights[rows])
            found.append(Density(expression, low, high, space, self.discrete, Space(self.given.axes[:-1]), design))
        return found

    @cached_property
    def by_group(self) -> dict[str, tuple[str, ...]]:
        """For each parameter that groups do not share, the names of theirs."""
        names = (tuple(map(str, pick.args[1:])) for pick in self.definition.atoms(F.pick))
        return {own[0].removesuffix("_1"): own for own in names if set(own) <= set(self.space.names)}

    def in_every_group(self, prior: Expr) -> Expr:
        """A prior in which each factor that names a parameter without its group is repeated for every group."""
        groups = zip(*(map(sympy.Symbol, own) for own in self.by_group.values()), strict=True)
        renamings = [dict(zip(map(sympy.Symbol, self.by_group), own, strict=True)) for own in groups] or [{}]
        parts = sympy.Mul.make_args(prior)
        return sympy.Mul(*(each for part in parts for each in {part.xreplace(names) for names in renamings}))

    @cached_property
    def x_axis(self) -> Axis:
        """The range of x, with no bound where that is not a number."""
        ends = zip((self.low, self.high), self.ends(*np.zeros(len(self.symbols))), (-np.inf, np.inf), strict=True)
        low, high = (default if bound.free_symbols else float(end) for bound, end, default in ends)
        return Axis("x", low, high)

    def on_rows(self, values: Floats) -> Floats:
        """Columns of parameter values, each with the covariates of some row of the design below it."""
        if self.design is None or len(values) == len(self.symbols):
            return values
        rows = np.random.default_rng(0).integers(len(self.design.weights), size=values.shape[1])
        return np.concatenate([values, self.design.columns[:, rows]])

    def breaks(self, values: Floats) -> Floats:
        """The ends of the support with the roots between them, in order, for each column of parameter values."""
        low, high, *roots = (np.broadcast_to(row, values.shape[1:]) for row in self._breaks(*values))
        if self.discrete:
            low, high, roots = np.ceil(low), np.floor(high) + 1, list(np.ceil(roots))
        return np.array([low, *(np.sort(np.clip(roots, low, high), axis=0) if roots else ()), high])

    @np.errstate(all="ignore")
    def probes(self, count: int, spread: float, reach: float = 1.0) -> tuple[Floats, Floats]:
        """Values of x and of the parameters, in general position. x is in the support, and `reach` times as spread."""
        space = self.inputs if self.design is None else self.space
        values = self.on_rows(space.probe_values(count, spread, seed=5))
        low, high = (np.broadcast_to(end, count) for end in self.ends(*values))
        u = np.random.default_rng(6).uniform(-spread, spread, count) * np.geomspace(1, reach, count)
        choices = [low + (high - low) / (1 + np.exp(u)), low + np.exp(u), high - np.exp(u)]
        x = np.select([np.isfinite(high - low), np.isfinite(low), np.isfinite(high)], choices, np.sinh(u))
        x = np.clip(np.round(x), np.ceil(low), np.floor(high)) if self.discrete else x
        # A value that has rounded to a bound may lie just outside it.
        inside = low < high if self.discrete else np.minimum(x - low, high - x) > 1e-12 * abs(x)
        return x[inside], values[:, inside]

    def ordinary_values(self, count: int) -> Floats:
        """Columns of unremarkable parameter values, with covariates, at which the support is not empty."""
        values = self.on_rows(self.space.probe_values(20 * count, 1.5))
        low, *_, high = self.breaks(values)
        if not np.any(low < high):
            raise InputError("The bounds of x leave no values between them. Give the lower bound first.")
        return values[:, low < high][:, :count]

    def log_at(self, x: Floats, values: Any) -> Floats:
        """The log density, whether or not x is in the support."""
        return self._plain(x, *values)[0]

    def log_likelihood(self, x: Floats, counts: Floats, given: Sequence[Floats] = ()) -> float:
        """The sum of the log density where no parameter is left, in more digits if floats would cancel."""
        total, nudged = (np.sum(counts * self._plain(x, *given, nudged=nudged)[0]) for nudged in (False, True))
        if rounding(scalar(total), scalar(nudged)) > 1e-7 + 1e-12 * abs(total):
            total = np.sum(counts * self._plain.in_digits(x, *given)[0])
        return float(total)

    @cached_property
    def edge_terms(self) -> Program:
        """The `edges`, at x and the parameters."""
        return Program([X, *self.symbols], self.edges)

    @cached_property
    def as_typed(self) -> Program:
        """The density before any rewriting, at x and the parameters."""
        return Program([X, *self.symbols], [self.expression])

    @cached_property
    def stepped_log(self) -> Program:
        """The log density at x = anchor + sign·exp(log step), from those three and the parameters."""
        return self._stepped([self._far_log])

    @cached_property
    def stepped_scores(self) -> Program:
        """The log density one step along x, followed by its derivative in each parameter."""
        scores = [self._far_log.diff(symbol) for symbol in self.space.symbols]
        if any(score.has(sympy.nan) for score in scores):
            raise InputError("The order of besseli cannot hold a parameter: its derivative there is not available.")
        return self._stepped([self._far_log, *scores])

    @cached_property
    def _plain(self) -> Program:
        return Program([X, *self.symbols], [self.log], [X, *self.given.symbols])

    @cached_property
    def _breaks(self) -> Program:
        value = Rewriter(self.inputs.positive).value
        return Program(self.symbols, [value(self.low), value(self.high), *self.roots])

    def _stepped(self, outputs: list[Expr]) -> Program:
        step = _SIGN * F.exp(_LOG_STEP)
        forms = {}
        for term, root in [(X, 0), *((gap, gap.args[1]) for gap in self._far_log.atoms(F.gap))]:
            forms[term] = F.offset(_ANCHOR, root, step)
            forms[F.logabs(term)] = F.logoffset(_ANCHOR, root, step, _LOG_STEP)
        inputs = [_ANCHOR, _SIGN, _LOG_STEP, *self.symbols]
        return Program(inputs, [output.xreplace(forms) for output in outputs], [_LOG_STEP])


def read(
    text: str,
    x: Bounds,
    params: Mapping[str, Bounds],
    discrete: bool,
    given: Sequence[str] = (),
    constants: Mapping[str, float] | None = None,
) -> Density:
    """A density from what a user gives."""
    space = read_space(params)
    covariates = read_given(given, space)
    names = space.names + covariates.names
    numbers = _read_constants({} if constants is None else constants, names)
    expression = formula.parse(text, ["x", *names], "The density", numbers)
    low, high = _read_bounds("x", x, names, numbers)
    if not (low.free_symbols or high.free_symbols):
        _numeric_bounds("x", low, high)
    checks.flag("discrete", discrete)
    if discrete and sympy.Tuple(low, high).has(*space.symbols):
        raise InputError("The bounds of a discrete x must be numbers, since parameters take continuous values.")
    return Density(expression, low, high, space, bool(discrete), covariates)


def _read_constants(constants: Mapping[str, float], taken: Sequence[str]) -> dict[str, Expr]:
    if not isinstance(constants, Mapping):
        raise InputError(f"constants must map names to numbers, as in {{'trials': 20}}, not {reprlib.repr(constants)}.")
    numbers = {}
    for name, value in constants.items():
        formula.check_name(name, "a constant")
        if name in taken:
            raise InputError(f"{name} is a constant, and also a parameter or a given column. Rename one of them.")
        numbers[name] = formula.number(checks.single(name, checks.within(name, value, -np.inf, np.inf, strict=True)))
    return numbers


def read_given(given: Sequence[str], space: Space) -> Space:
    """The covariates that a user declares."""
    given = [given] if isinstance(given, str) else given
    if not isinstance(given, list | tuple):
        raise InputError(f"given must be a list of the names of columns, not {reprlib.repr(given)}.")
    for name in given:
        formula.check_name(name, "a given column")
        if name in space.names:
            raise InputError(f"{name} is both a parameter and a given column. Rename one of them.")
    return Space([Axis(name, -math.inf, math.inf) for name in dict.fromkeys(given)])


def read_space(params: Mapping[str, Bounds]) -> Space:
    """The parameters that a user declares."""
    if not isinstance(params, Mapping) or not 0 < len(params) <= MOST_PARAMETERS:
        raise InputError(
            f"params must map the names of 1 to {MOST_PARAMETERS} parameters to their bounds, as in "
            f"{{'rate': (0, inf)}}, not {reprlib.repr(params)}."
        )
    for name in params:
        formula.check_name(name)
    return Space([Axis(name, *_numeric_bounds(name, *_read_bounds(name, pair, ()))) for name, pair in params.items()])


def _read_bounds(
    name: str, pair: Any, names: tuple[str, ...], constants: Mapping[str, Expr] | None = None
) -> list[Expr]:
    if not isinstance(pair, tuple | list | np.ndarray) or np.shape(np.array(pair, dtype=object)) != (2,):
        raise InputError(f"The bounds of {name} must be a pair such as (0, inf), not {reprlib.repr(pair)}.")
    bounds, role = [], f"A bound of {name}"
    for bound in pair:
        if isinstance(bound, str) and bound.strip() not in ("inf", "+inf", "-inf"):
            bounds.append(formula.parse(bound, names, role, constants))
        else:
            value = float(bound) if isinstance(bound, str) else checks.single(role, checks.numbers(role, bound))
            bounds.append(formula.number(value))
    return bounds


def _numeric_bounds(name: str, *bounds: Expr) -> tuple[float, float]:
    low, high = map(float, Program([], bounds)())
    if not low < high or any(checks.LARGEST < abs(end) < math.inf for end in (low, high)):
        raise InputError(
            f"The bounds of {name} must be in increasing order, and infinite or within ±{checks.LARGEST:g}, "
            f"not ({low:g}, {high:g})."
        )
    return low, high

"""Derive a prior as a product of factors, each in as few parameters as possible."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, combinations
from typing import cast

import numpy as np
import sympy

from jeffreys.errors import AccuracyError, InputError
from jeffreys.models.priors import closed_forms, design, fisher
from jeffreys.models.priors.interpolated import InterpolatedTerm, NarrowedTerm, ScaledTerm
from jeffreys.models.symbolic import symmetry
from jeffreys.models.symbolic.density import Density
from jeffreys.models.symbolic.functions import Expr, F
from jeffreys.models.symbolic.parameters import Space
from jeffreys.models.symbolic.program import Program
from jeffreys.models.symbolic.terms import FormulaTerm
from jeffreys.numerics.blocks import Floats

Factor = FormulaTerm | InterpolatedTerm | NarrowedTerm | ScaledTerm

_SURE = 1e-8
_MOST_EXACT = 2
"""With more parameters than this, a factor in several is known roughly: a fine grid would need too many integrals."""
_FAR_NOISE = 1e-4
"""A closed form with more rounding error than this at `_far_corners` cannot show the slope of a tail."""


@dataclass(frozen=True)
class _Pivots:
    """Half the sum of some log pivots of the information, with the parameters in `order`."""

    density: Density
    order: list[int]
    rows: slice
    effort: fisher.Effort = "full"

    def estimate(self, u: Floats, far: bool = False) -> tuple[Floats, Floats]:
        axes, values = self.density.space.axes, np.array(self.density.space.values(u))
        if self.density.design is None:
            pivots, errors = fisher.estimated_log_pivots(
                self.density, values, self.order[self.rows.start :], far, self.effort
            )
        else:
            pivots, errors = design.log_pivots(self.density, values, self.order[self.rows.start :], self.effort)
        # Next to a bound, a value cannot be placed exactly where its coordinate is.
        misplaced = sum(abs(axis.coordinate(v) - row) for axis, v, row in zip(axes, values, u, strict=True))
        return pivots[: self.rows.stop - self.rows.start].sum(axis=0) / 2, errors + misplaced

    def certified(self, values: Floats) -> Floats:
        certified = fisher.log_pivots if self.density.design is None else design.certified_log_pivots
        pivots = certified(self.density, values, self.order[self.rows.start :])
        return cast(Floats, pivots[: self.rows.stop - self.rows.start].sum(axis=0) / 2)

    def interactions(self, pairs: Sequence[tuple[int, int]]) -> list[tuple[int, int]]:
        """The pairs of parameters in which a mixed difference is not zero."""
        space, found = self.density.space, []
        quick = self if self.density.design is None else replace(self, effort="brief")
        spreads = np.repeat([1.0, 2.5, 6.0], 5)
        first, second = space.probes(15, spreads, seed=1), space.probes(15, spreads, seed=2)
        for pair in pairs or [(0, 0)]:
            corners = [
                np.where(np.isin(np.arange(len(space)), moved)[:, None], second, first) for moved in ((), *pair, pair)
            ]
            logs, errors = (row.reshape(4, -1) for row in quick.estimate(np.concatenate(corners, axis=1)))
            sure = errors.max(axis=0) < _SURE
            if np.count_nonzero(sure) < 3:
                raise AccuracyError(
                    "The Fisher information could not be certified at ordinary parameter values. It may be infinite, "
                    "or singular because the data cannot tell some parameters apart. Fix or bound a parameter."
                )
            if pairs and abs(logs[0] - logs[1] - logs[2] + logs[3])[sure].max() > 10 * _SURE:
                found.append(pair)
        return found

    def factor(self, group: list[int]) -> Factor:
        """The dependence on one group of parameters, with the others held at a point where all is well."""
        whole = self.density.space
        space, starts = Space([whole.axes[index] for index in group]), whole.probes(8, 1.0, seed=3)
        base = starts[:, [np.argmax(self.estimate(starts)[1] < _SURE / 10)]]

        section = _Section(self, group, base)
        if self.density.design is not None and len(group) > 1:
            is_closed = design.is_closed(self.density)
            return (
                design.DirectTerm(space, section.estimate, section.certified)
                if is_closed
                else section.interpolated(space)
            )
        u = space.probes(48, np.r_[[2.5] * 16, np.geomspace(1, 16, 32)], seed=4)
        logs, errors = section.estimate(u)
        sure = errors < _SURE
        fitted = sure & (np.arange(len(sure)) < 16)
        if np.count_nonzero(fitted) > 7:
            simple = closed_forms.power_laws(space.axes[0], u[:, fitted], logs[fitted]) if len(group) == 1 else iter(())
            minors = self.order[self.rows.start :], self.order[self.rows.stop :]
            for candidate in chain(simple, closed_forms.from_information(self.density, space.names, minors)):
                if (term := _verified(candidate, space, u[:, sure], logs[sure])) is not None:
                    if np.all(term.noise(_far_corners(space)) < _FAR_NOISE):
                        return term
                    # The formula is right, but cancels in floats where a posterior's tail still needs it.
                    if len(group) > 1:
                        scaled = self._scaled(section, space, u[:, sure], logs[sure], candidate)
                        return scaled or term
                    return InterpolatedTerm(space, section.estimate, section.certified, expression=candidate)
        if self.density.design is None:
            return self._scaled(section, space, u[:, sure], logs[sure]) or section.interpolated(space)
        return design.DirectTerm(space, section.estimate, section.certified)

    def _scaled(
        self, section: "_Section", space: Space, u: Floats, logs: Floats, expression: Expr | None = None
    ) -> ScaledTerm | None:
        """The factor with one parameter fewer to interpolate, where a change of the unit of x shows how."""
        if len(space) < 2 or (powers := symmetry.unit_powers(self.density)) is None:
            return None
        powers = powers[section.group]
        scales = [
            index for index, axis in enumerate(space.axes) if powers[index] and (axis.low, axis.high) == (0, np.inf)
        ]
        if not scales:
            return None
        index, base = scales[-1], section.base.copy()
        base[section.group[index]] = 0
        rest = _Section(self, [place for place in section.group if place != section.group[index]], base)
        free = rest.interpolated(Space([axis for axis in space.axes if axis is not space.axes[index]]))
        term = partial(
            ScaledTerm,
            space,
            index,
            powers / powers[index],
            free=free,
            certified=section.certified,
            expression=expression,
        )
        at_unit, errors = rest.estimate(term(0).in_units(u))
        steps, changes = u[index, errors < _SURE], (logs - at_unit)[errors < _SURE]
        degree = float(np.round(12 * (steps @ changes) / (steps @ steps))) / 12
        return term(degree) if len(steps) > 7 and abs(changes - degree * steps).max() < 10 * _SURE else None


@dataclass(frozen=True)
class _Section:
    """The pivots as a function of the parameters in `group`, with the others at the coordinates `base`."""

    pivots: _Pivots
    group: list[int]
    base: Floats

    def estimate(self, u: Floats, far: bool = False) -> tuple[Floats, Floats]:
        return self.pivots.estimate(self._among(u, self.base), far)

    def certified(self, values: Floats) -> Floats:
        return self.pivots.certified(self._among(values, np.array(self.pivots.density.space.values(self.base))))

    def interpolated(self, space: Space) -> InterpolatedTerm:
        rough = len(space) > 1 and len(self.base) > _MOST_EXACT
        quick = replace(
            self,
            pivots=replace(
                self.pivots,
                effort="rough"
                if rough
                else "brief"
                if len(space) > 1 and self.pivots.density.design is None
                else "full",
            ),
        )
        return InterpolatedTerm(space, quick.estimate, self.certified, rough=rough)

    def _among(self, rows: Floats, others: Floats) -> Floats:
        points = np.repeat(others, rows.shape[1], axis=1)
        points[self.group] = rows
        return points


def _far_corners(space: Space) -> Floats:
    """Points a factor of ten million out along each axis. An unbounded parameter goes to a thousand."""
    reach = np.diag([1e3 if axis.is_line and len(space) > 1 else 16.0 for axis in space.axes])
    return np.concatenate([-reach, reach], axis=1)


def _verified(candidate: Expr, space: Space, u: Floats, logs: Floats) -> FormulaTerm | None:
    term = FormulaTerm(candidate, space)
    real = Program(space.symbols, [term.expression])(*space.values(u[:, :4]))[0] > 0
    fits = np.all(real) and np.ptp(term.certified(np.array(space.values(u))) - logs) < 10 * _SURE
    return term if fits else None


@np.errstate(all="ignore")
def jeffreys(density: Density) -> list[Factor]:
    """The factors of the square root of the information's determinant."""
    if parts := density.independent_parts:
        return [factor for part in parts for factor in jeffreys(part)]
    size = len(density.space)
    pivots = _Pivots(density, list(range(size)), slice(0, size))
    return [pivots.factor(group) for group in _groups(size, pivots.interactions(list(combinations(range(size), 2))))]


def split(expression: Expr, space: Space) -> list[Factor]:
    """The factors of a formula. Its constant goes with the first."""
    parts = sympy.Mul.make_args(expression)
    held = [[index for index, symbol in enumerate(space.symbols) if part.has(symbol)] or [0] for part in parts]
    return [
        FormulaTerm(
            sympy.Mul(*(part for part, indices in zip(parts, held, strict=True) if indices[0] in group)),
            Space([space.axes[index] for index in group]),
        )
        for group in _groups(len(space), held)
    ]


def narrowed(factor: Factor, limits: Space) -> Factor:
    """The factor on the part of its space that lies within `limits`."""
    space = factor.space.within(limits.axes)
    if space.axes == factor.space.axes:
        return factor
    return FormulaTerm(factor.expression, space) if isinstance(factor, FormulaTerm) else NarrowedTerm(factor, space)


def rough_axes(factor: Factor) -> int:
    """If the factor is known too roughly for a fine grid, the number of coordinates that it is interpolated in."""
    if isinstance(factor, NarrowedTerm | ScaledTerm):
        return rough_axes(factor.whole if isinstance(factor, NarrowedTerm) else factor.free)
    return len(factor.space) if isinstance(factor, InterpolatedTerm) and factor.rough else 0


def _groups(size: int, links: Iterable[Iterable[int]]) -> list[list[int]]:
    """The indices below `size`, in the groups that `links` join."""
    groups = [{index} for index in range(size)]
    for link in links:
        joined = [group for group in groups if not group.isdisjoint(link)]
        groups = [group for group in groups if group not in joined] + [set().union(*joined)]
    return sorted(map(sorted, groups))


@np.errstate(all="ignore")
def reference(density: Density, order: Sequence[str]) -> list[Factor]:
    """The factors of the one-at-a-time reference prior (Berger and Bernardo 1992), where its terms factorise."""
    if parts := density.independent_parts:
        return [
            factor for part in parts for factor in reference(part, [name for name in order if name in part.space.names])
        ]
    names = density.space.names
    indices, factors = [names.index(name) for name in order], []
    for position, index in enumerate(indices):
        pivots = _Pivots(density, indices, slice(position, position + 1))
        if tangled := pivots.interactions([(index, other) for other in indices if other != index]):
            raise InputError(
                f"The reference prior for the order {', '.join(order)} has no product form: the information on "
                f"{names[index]} does not separate from {names[tangled[0][1]]}. Use the Jeffreys prior "
                "(prior 'jeffreys'), another order, or other parameters."
            )
        factors.append(pivots.factor([index]))
    return factors


@np.errstate(all="ignore")
def moving_reference(density: Density) -> list[Factor]:
    """The reference prior where the support moves: the right Haar measure of a location or scale family.

    The family may be one of log x, as Pareto's is. With one parameter and a support that only grows or only shrinks,
    the prior is otherwise |E[score]| (Ghosal and Samanta 1997), which is what the moving bounds sweep in: their speed
    times the density there.
    """
    if parts := density.independent_parts:
        return [factor for part in parts for factor in moving_reference(part)]
    space, values = density.space, fisher.probe_values(density, 5)
    for in_logs, location, scale in _frames(density):
        moving = [part for part in (location, scale) if part.free_symbols]
        if len(space) <= 2 and _standardises(density, values, in_logs, location, scale):
            slopes = sympy.Matrix([[part.diff(symbol) for symbol in space.symbols] for part in moving])
            volume = (
                slopes.det()
                if slopes.is_square
                else slopes[-1, 0]
                if _is_group(slopes, space, values)
                else sympy.S.Zero
            )
            if (prior := _positive(volume / scale, space, values)) is not None:
                return split(prior, space)
    if len(space) == 1:
        ends = [(end, side) for end, side in ((density.low, -1), (density.high, 1)) if end.free_symbols]
        speeds = [side * end.diff(space.symbols[0]) for end, side in ends]
        heights = [density.expression.xreplace({sympy.Symbol("x"): end}) for end, _ in ends]
        swept = sympy.Add(*(speed * height for speed, height in zip(speeds, heights, strict=True)))
        is_nested = len(ends) == 1 or np.all(Program(space.symbols, [sympy.Mul(*speeds)])(*values)[0] > 0)
        if is_nested and (prior := _positive(swept, space, values)) is not None:
            return split(prior, space)
    raise InputError(
        "The support moves with the parameters, and this is not a location or scale family, so no reference prior is "
        "known. Give a prior as a formula, or the flat prior."
    )


def _is_group(slopes: sympy.Matrix, space: Space, values: Floats) -> bool:
    """Whether one parameter moves a location and a scale in proportion, which makes it a scale about a fixed point."""
    if len(space) > 1:
        return False
    ratios = Program(space.symbols, [slopes[0, 0] / slopes[1, 0]])(*values)[0]
    return bool(np.ptp(ratios) <= _SURE * abs(ratios).max())


def _frames(density: Density) -> Iterator[tuple[bool, Expr, Expr]]:
    """Candidates for a location and a scale, of x or of log x."""
    half = sympy.S.Half
    for in_logs in (False, True):
        ends = [F.log(end) if in_logs else end for end in (density.low, density.high) if not end.is_infinite]
        widths = [ends[1] - ends[0]] if len(ends) == 2 else []
        widths += [sympy.S.One, *(symbol**e for symbol in density.space.symbols for e in (1, -1, half, -half))]
        yield from ((in_logs, ends[0], width) for width in widths)


def _standardises(density: Density, values: Floats, in_logs: bool, location: Expr, scale: Expr) -> bool:
    start, unit = Program(density.space.symbols, [location, scale])(*values)
    y = start + unit * np.array([[0.07], [0.31], [0.58], [0.93]]) * (-1 if density.low.is_infinite else 1)
    logs = density.log_at(np.exp(y) if in_logs else y, values) + np.log(unit) + y * in_logs + 0 * values[0]
    return bool(np.all(np.ptp(logs, axis=1) < 1e-9))


def _positive(expression: Expr, space: Space, values: Floats) -> Expr | None:
    """The expression without its constant, and with the sign that makes it positive."""
    if expression == 0 or expression.has(sympy.nan, sympy.zoo):
        return None
    varying = sympy.factor(expression).as_independent(*space.symbols, as_Add=False)[1]
    found = Program(space.symbols, [varying])(*values)[0]
    sign = np.sign(np.ravel(found)[0])
    return int(sign) * varying if np.all(np.isfinite(found) & (sign * found > 0)) else None

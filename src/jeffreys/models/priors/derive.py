"""Derive a prior as a product of factors, each in as few parameters as possible."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, combinations
from typing import cast

import numpy as np
import sympy

from jeffreys.errors import AccuracyError, InputError
from jeffreys.models.priors import closed_forms, design, fisher
from jeffreys.models.priors.interpolated import InterpolatedTerm, MappedFactor
from jeffreys.models.symbolic import symmetry
from jeffreys.models.symbolic.density import Density
from jeffreys.models.symbolic.functions import Expr
from jeffreys.models.symbolic.parameters import Space
from jeffreys.models.symbolic.program import Program
from jeffreys.models.symbolic.terms import Factor, FormulaTerm
from jeffreys.numerics.blocks import Floats

_SURE = 1e-8  # a log pivot with a smaller error can show how a prior factorises. Fits may be ten times as far off
_LEAST_PROBES = 8  # a closed form or a power is believed only if it fits so many
_MOST_EXACT = 2
"""With more parameters than this, a factor in several is known roughly: a fine grid would need too many integrals."""
_FAR_NOISE = 1e-4
"""A closed form with more rounding error than this at `_far_corners` cannot show the slope of a tail."""


@dataclass(frozen=True)
class _Pivots:
    """Half the sum of the first `count` log pivots: the information on each parameter that later ones leave over.

    With all of them, this is the log of the Jeffreys prior. With one, it is a step of the reference prior.
    """

    density: Density
    order: list[int]
    count: int
    effort: fisher.Effort = "full"
    rough: bool = False
    """Whether a numerical factor in several parameters need only be known roughly."""

    def estimate(self, u: Floats, far: bool = False) -> tuple[Floats, Floats]:
        values = np.array(self.density.space.values(u))
        source = fisher if self.density.design is None else design
        effort = "far" if far and source is fisher else self.effort
        pivots, errors = source.estimated_log_pivots(self.density, values, self.order, effort)
        # Next to a bound, a value cannot be placed exactly where its coordinate is.
        misplaced = abs(self.density.space.coordinates(values) - u).sum(axis=0)
        return pivots[: self.count].sum(axis=0) / 2, errors + misplaced

    def certified(self, values: Floats) -> Floats:
        certified = fisher.log_pivots if self.density.design is None else design.log_pivots
        return cast(Floats, certified(self.density, values, self.order)[: self.count].sum(axis=0) / 2)

    def interactions(self, pairs: Sequence[tuple[int, int]]) -> list[tuple[int, int]]:
        """The pairs of parameters in which a mixed difference is not zero."""
        space, found = self.density.space, []
        quick = self if self.density.design is None else replace(self, effort="brief")
        spreads = np.repeat([1.0, 2.5, 6.0], 5)
        first, second = space.probes(15, spreads, seed=1), space.probes(15, spreads, seed=2)
        for pair in pairs or [(0, 0)]:
            moves = (np.isin(np.arange(len(space)), moved)[:, None] for moved in ((), *pair, pair))
            corners = [np.where(is_moved, second, first) for is_moved in moves]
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
        starts = self.density.space.probes(8, 1.0, seed=3)
        return _Section(self, group, starts[:, [np.argmax(self.estimate(starts)[1] < _SURE / 10)]]).factor()


@dataclass(frozen=True)
class _Section:
    """The pivots as a function of the parameters in `group`, with the others at the coordinates `base`."""

    pivots: _Pivots
    group: list[int]
    base: Floats

    @property
    def space(self) -> Space:
        return Space([self.pivots.density.space.axes[index] for index in self.group])

    def estimate(self, u: Floats, far: bool = False) -> tuple[Floats, Floats]:
        return self.pivots.estimate(self._among(u, self.base), far)

    def certified(self, values: Floats) -> Floats:
        return self.pivots.certified(self._among(values, np.array(self.pivots.density.space.values(self.base))))

    def _among(self, rows: Floats, others: Floats) -> Floats:
        points = np.repeat(others, rows.shape[1], axis=1)
        points[self.group] = rows
        return points

    def factor(self) -> Factor:
        """A closed form if one is found and floats can evaluate it, and otherwise a numerical factor."""
        density, order, space = self.pivots.density, self.pivots.order, self.space
        if density.design is not None and len(space) > 1:
            return self._numerical()
        u = space.probes(48, np.r_[[2.5] * 16, np.geomspace(1, 16, 32)], seed=4)
        logs, errors = self.estimate(u)
        near = np.count_nonzero(errors[:16] < _SURE)
        u, logs, found = u[:, errors < _SURE], logs[errors < _SURE], None
        if near >= _LEAST_PROBES:
            simple = closed_forms.power_laws(space.axes[0], u[:, :near], logs[:near]) if len(space) == 1 else ()
            derived = closed_forms.from_information(density, space.names, (order, order[self.pivots.count :]))
            found = next(filter(None, (_verified(each, space, u, logs) for each in chain(simple, derived))), None)
        if found is None:
            return self._scaled(u, logs, None) or self._numerical()
        if np.all(found.noise(_far_corners(space)) < _FAR_NOISE):
            return found
        # The formula is right, but cancels in floats where a posterior's tail still needs it.
        if len(space) > 1:
            return self._scaled(u, logs, found.expression) or found
        return InterpolatedTerm(space, self.estimate, self.certified, found.expression)

    def _numerical(self) -> Factor:
        density, is_alone = self.pivots.density, len(self.group) == 1
        if density.design is not None and (is_alone or design.is_closed(density)):
            return design.DirectTerm(self.space, self.estimate, self.certified)
        rough = self.pivots.rough and not is_alone
        effort: fisher.Effort = "rough" if rough else "full" if is_alone or density.design is not None else "brief"
        quick = replace(self, pivots=replace(self.pivots, effort=effort))
        made = design.DirectTerm if rough and density.design is not None else InterpolatedTerm
        return made(self.space, quick.estimate, self.certified, rough=rough)

    def _scaled(self, u: Floats, logs: Floats, expression: Expr | None) -> Factor | None:
        """The factor as a power of one scale, times a function of the other parameters in that scale's units."""
        space = self.space
        if len(space) < 2 or (powers := symmetry.unit_powers(self.pivots.density)) is None:
            return None
        powers = powers[self.group]
        scales = [i for i, axis in enumerate(space.axes) if powers[i] and (axis.low, axis.high) == (0, np.inf)]
        if not scales:
            return None
        index, base = scales[-1], self.base.copy()
        base[self.group[index]] = 0
        rest = _Section(self.pivots, [place for place in self.group if place != self.group[index]], base)
        in_units = partial(_in_units, space, index, powers / powers[index])
        at_unit, errors = rest.estimate(in_units(0, u)[0])
        steps, changes = u[index, errors < _SURE], (logs - at_unit)[errors < _SURE]
        degree = float(np.round(12 * (steps @ changes) / (steps @ steps))) / 12
        if len(steps) >= _LEAST_PROBES and abs(changes - degree * steps).max() < 10 * _SURE:
            return MappedFactor(space, rest._numerical(), partial(in_units, degree), self.certified, expression)
        return None


def _in_units(space: Space, index: int, powers: Floats, degree: float, u: Floats) -> tuple[Floats, Floats]:
    """The other coordinates once the unit makes the scale at `index` 1, and the log of that scale to `degree`."""
    logs, lines = powers[:, None] * u[index], [[axis.is_line] for axis in space.axes]
    return np.delete(np.where(lines, u * np.exp(-logs), u - logs), index, axis=0), degree * u[index]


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
def jeffreys(density: Density, all_parameters: int) -> list[Factor]:
    """The factors of the square root of the information's determinant. `all_parameters` counts other groups' too."""
    size = len(density.space)
    pivots = _Pivots(density, list(range(size)), size, rough=all_parameters > _MOST_EXACT)
    return [pivots.factor(group) for group in _groups(size, pivots.interactions(list(combinations(range(size), 2))))]


def split(expression: Expr, space: Space) -> list[Factor]:
    """The factors of a formula. Its constant goes with the first."""
    parts = sympy.Mul.make_args(expression)
    held = [[index for index, symbol in enumerate(space.symbols) if part.has(symbol)] or [0] for part in parts]
    factors: list[Factor] = []
    for group in _groups(len(space), held):
        own = (part for part, indices in zip(parts, held, strict=True) if indices[0] in group)
        factors.append(FormulaTerm(sympy.Mul(*own), Space([space.axes[index] for index in group])))
    return factors


def narrowed(factor: Factor, limits: Space) -> Factor:
    """The factor on the part of its space that lies within `limits`."""
    space = factor.space.within(limits.axes)
    if space.axes == factor.space.axes:
        return factor
    if isinstance(factor, FormulaTerm):
        return FormulaTerm(factor.expression, space)
    return MappedFactor(space, factor, partial(_widened, space, factor.space), factor.certified, factor.expression)


def _widened(space: Space, whole: Space, u: Floats) -> tuple[Floats, float]:
    return space.converted(whole, u), 0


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
    names = density.space.names
    indices, factors = [names.index(name) for name in order if name in names], []
    for position, index in enumerate(indices):
        pivots = _Pivots(density, indices[position:], 1)
        if tangled := pivots.interactions([(index, other) for other in indices if other != index]):
            raise InputError(
                f"The reference prior for the order {', '.join(order)} has no product form: the information on "
                f"{names[index]} does not separate from {names[tangled[0][1]]}. Use the Jeffreys prior "
                "(prior 'jeffreys'), another order, or other parameters."
            )
        factors.append(pivots.factor([index]))
    return factors

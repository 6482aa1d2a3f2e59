"""Quicker targets for large samples. Each is used only once it is seen to agree with the whole around the modes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from itertools import combinations_with_replacement
from math import comb
from typing import cast

import numpy as np

from jeffreys.integrate.coordinates import Box
from jeffreys.integrate.integral import Integral
from jeffreys.integrate.log_density import LogDensity
from jeffreys.integrate.modes import FEW_AXES, Modes, climb, find_modes
from jeffreys.integrate.terms import Term
from jeffreys.models.likelihood.joint import Joint
from jeffreys.models.likelihood.observations import Observations
from jeffreys.numerics.blocks import Floats

FEW = 600  # a likelihood that costs more evaluations of the density than this is worth a shortcut
_KINK_REACH = 10  # standard deviations from the mode within which rows stay, as a Gauss rule is wrong about a kink
_FINENESSES, _WORTHWHILE = (1, 2, 5, 15, 50), 0.7  # Gauss rules are tried in turn, up to this share of the rows' cost
_PILOT_ROWS = (150, 1500, 15_000)  # the sizes of the subsamples that are tried in turn
_ROWS_TO_SEARCH = 3000  # their modes are close enough to the whole sample's to start from
_NEGLIGIBLE = 40  # a mode so many log units below the highest holds no mass
_DEGREES = (4, 6, 8, 11, 14)  # of the polynomials that are tried in turn
_MOST_TERMS, _TERMS_A_ROW = 1820, 5  # the first is degree 4 in 12 parameters; past the second, rows are as quick
_TOLERANCES = (3e-7, 3e-7, 3e-7, 1e-4, 3e-4)
"""The mean error allowed in a polynomial, for one parameter up to five or more: about that of their integrals. Under
a rough prior the last applies."""
_EDGE = 6.5
"""How many standard deviations a polynomial reaches beyond those at which a normal peak has most of its mass."""


def condensed(target: LogDensity, exact: Joint, has_kinks: bool) -> tuple[LogDensity, Modes] | None:
    """The target with Gauss rules in place of its rows, except for those at which the posterior may put a kink."""
    exact_range = np.inf, np.inf
    if has_kinks:
        modes = find_modes(replace(target, terms=[exact.condensed(2), *target.terms[1:]]))
        modes = climb(target, modes.points, modes.frames)
        steps = _KINK_REACH * np.linalg.norm(modes.frames, axis=2)
        corners = np.concatenate([modes.points - steps, modes.points + steps]).T
        roots = exact.parts[0][0].breaks(np.array(target.space.values(corners)))[1:-1]
        exact_range = roots.min(), roots.max()
    for fineness in _FINENESSES:
        rules = exact.condensed(fineness, exact_range)
        if rules.cost > _WORTHWHILE * exact.cost:
            break
        trial = replace(target, terms=[rules, *target.terms[1:]], cost=rules.cost)
        # The search must not take the error of the rules for noise, or it would drop the sharpest mode unchecked.
        modes = find_modes(trial)
        steps = np.random.default_rng(0).normal(0, 2.5, (len(target.space), 12))
        around = np.concatenate(modes.points[:, :, None] + modes.frames @ steps, axis=1)
        # `noise` leaves out the rounding of a long sum, which the last term allows for.
        allowed = 1e-9 + 5 * rules.noise(around).max() + 1e-14 * abs(modes.heights[0])
        if np.all(abs(rules.log(around) - exact.log(around)) < allowed):
            return replace(trial, terms=[_StandIn(target.space, rules, exact), *target.terms[1:]]), modes
    return None


@dataclass(eq=False)
class _StandIn(Term):
    """The likelihood of a condensed sample. Its noise includes its distance from that of the whole sample."""

    space: Box
    short: Term
    whole: Term

    def log(self, u: Floats) -> Floats:
        return self.short.log(u)

    def noise(self, u: Floats) -> Floats:
        return np.maximum(abs(self.short.log(u) - self.whole.log(u)), self.short.noise(u))


def piloted(
    target: LogDensity,
    sample: Observations,
    on_rows: Callable[[Observations], LogDensity],
    judged: Callable[[Integral], Integral],
) -> Integral | None:
    """The target as a polynomial about its one mode, where some of the rows show that its far tails are finite."""
    if target.cost <= _PILOT_ROWS[0]:
        return None
    # More rows cannot make a proper posterior improper. Few may be too few, as when events are rare.
    for rows in _PILOT_ROWS:
        is_whole = 2 * rows >= len(sample.values)
        if (pilot := judged(Integral(target if is_whole else on_rows(sample.thinned(rows))))).proper or is_whole:
            break
    if not pilot.proper:
        return pilot
    many = sample.thinned(max(rows, _ROWS_TO_SEARCH))
    start = pilot.modes if is_whole else find_modes(on_rows(many))
    modes = climb(target, start.points, start.frames * np.sqrt(many.n / sample.n))
    best = modes.take([np.argmax(modes.heights)])
    apart = np.linalg.solve(best.frames[0], (modes.points - best.points).T)
    if not best.settled[0] or np.any(((apart**2).sum(axis=0) > 1) & (modes.heights > best.heights - _NEGLIGIBLE)):
        return None
    if term := _fitted(target, best):
        return Integral(LogDensity(target.space, [term]), best)
    if is_whole:
        return pilot
    is_sampled = target.sum.rough_axes or len(target.space) > FEW_AXES
    return Integral(replace(target, is_known_finite=True), best) if is_sampled else None


def _fitted(target: LogDensity, mode: Modes) -> "_Polynomial | None":
    """The polynomial of least degree that predicts each of the target's values from the others."""
    size, rng = len(target.space), np.random.default_rng(0)
    reach, steps, logs = np.sqrt(size) + _EDGE, np.empty((size, 0)), np.empty(0)
    most_terms = min(_MOST_TERMS, _TERMS_A_ROW * target.cost)
    tolerance = _TOLERANCES[-1] if target.sum.rough_axes else _TOLERANCES[:size][-1]
    for degree in (degree for degree in _DEGREES if comb(size + degree, degree) <= most_terms):
        directions = rng.normal(size=(size, 2 * comb(size + degree, degree) + 20 - len(logs)))
        radii = reach * rng.random(directions.shape[1]) ** 0.7
        steps = np.c_[steps, directions * radii / np.linalg.norm(directions, axis=0)]
        logs = np.r_[logs, target.log(mode.points + (mode.frames[0] @ steps[:, len(logs) :]).T) - mode.heights]
        if not np.isfinite(logs).all():
            return None
        # An error matters in proportion to the mass where it is made, with room to spare for the tails.
        weights = np.exp(np.minimum(logs + size / 2, 0) / 2)
        design = (_monomials(steps / reach, degree) * weights).T
        basis, triangle = np.linalg.qr(design)
        coefficients = np.linalg.solve(triangle, basis.T @ (logs * weights))
        left_out = (design @ coefficients - logs * weights) / (1 - (basis**2).sum(axis=1))
        term = _Polynomial(target.space, mode, reach, degree, coefficients, min(target.sum.rough_axes, 1))
        error = np.sqrt(np.mean((left_out * weights) ** 2) / np.mean(weights**2))
        if error < tolerance + 1e-15 * abs(mode.heights[0]) and term.falls(rng.normal(size=(size, 2000))):
            return term
    return None


@dataclass(eq=False)
class _Polynomial(Term):
    """A log density within `reach` standard deviations of its mode. It falls as a normal one does beyond."""

    space: Box
    mode: Modes
    reach: float
    degree: int
    coefficients: Floats
    rough_axes: int

    def log(self, u: Floats) -> Floats:
        steps = np.linalg.inv(self.mode.frames[0]) @ (u - self.mode.points.T) / self.reach
        blocks = np.array_split(steps, 1 + u.shape[1] * len(self.coefficients) // 2**17, axis=1)
        falls = np.concatenate(list(map(self._fall, blocks)))
        return cast(Floats, self.mode.heights[0] + falls - self.space.log_slope(u))

    def noise(self, u: Floats) -> Floats:
        return np.full(u.shape[1], 1e-15 * abs(self.mode.heights[0]))

    def falls(self, directions: Floats) -> bool:
        """Whether next to no mass is left at its edge."""
        return bool(self._fall(directions / np.linalg.norm(directions, axis=0)).max() < -(self.reach**2) / 3)

    def _fall(self, steps: Floats) -> Floats:
        beyond = np.maximum((steps**2).sum(axis=0), 1)
        return cast(Floats, self.coefficients @ _monomials(steps / np.sqrt(beyond), self.degree) * beyond)


def _monomials(steps: Floats, degree: int) -> Floats:
    recipe = _recipe(len(steps), degree)
    rows = np.ones((len(recipe) + 1, steps.shape[1]))
    for row, (earlier, axis) in enumerate(recipe, 1):
        np.multiply(rows[earlier], steps[axis], out=rows[row])
    return rows


@cache
def _recipe(size: int, degree: int) -> list[tuple[int, int]]:
    """Each monomial after the constant, as an earlier one times one coordinate."""
    factors = [each for total in range(degree + 1) for each in combinations_with_replacement(range(size), total)]
    rows = {each: row for row, each in enumerate(factors)}
    return [(rows[each[:-1]], each[-1]) for each in factors[1:]]

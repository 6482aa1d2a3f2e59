"""Join a density, a prior and a sample into the integral that is their posterior."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import product
from typing import cast

import numpy as np
import sympy

from jeffreys.integrate.coordinates import Axis
from jeffreys.integrate.grid import Integral
from jeffreys.integrate.log_density import LogDensity
from jeffreys.integrate.peaks import Peaks, find_modes
from jeffreys.models.likelihood.moving_support import MovingSupport, nestings
from jeffreys.models.likelihood.observations import Observations, admissible
from jeffreys.models.likelihood.sums import Likelihood, Precise, StandIn, Summands, condensed
from jeffreys.models.priors import fisher, propriety
from jeffreys.models.priors.derive import Factor
from jeffreys.models.symbolic.density import Density
from jeffreys.models.symbolic.functions import F
from jeffreys.models.symbolic.parameters import Space
from jeffreys.models.symbolic.program import Program
from jeffreys.models.symbolic.terms import FormulaTerm, kinks_of, possible_poles
from jeffreys.numerics.blocks import ZERO, Floats

_FEW = 600
"""More distinct values than this are condensed."""


def fit(
    density: Density, prior: Sequence[Factor], sample: Observations, fraction: float = 1.0
) -> Integral | MovingSupport:
    """The proper posterior for the likelihood raised to `fraction`."""
    explored = explore(density, prior, sample, fraction)
    explored.require_proper()
    return explored


def explore(
    density: Density, prior: Sequence[Factor], sample: Observations, fraction: float = 1.0
) -> Integral | MovingSupport:
    """The posterior with its modes found and its tails followed, whether or not it is proper."""
    space = admissible(density, sample).within(axis for factor in prior for axis in factor.space.axes)
    with np.errstate(all="ignore"):
        exact = Likelihood(_summands(density, space.axes), sample.values, sample.counts * fraction)
        at_data = _kinks(density, space, sample.values)
        fixed = kinks_of([density.expression, *(f.expression for f in prior if isinstance(f, FormulaTerm))], space)
        kinks = {index: np.r_[at_data.get(index, ()), fixed.get(index, ())] for index in at_data | fixed}
        spikes = _located(density, space, density.log.atoms(F.gap), sample.values) if len(sample.values) < 13 else {}
        cost = len(sample.values) if any(exact.summands.groups) else 1
        target = LogDensity(space, [exact, *prior], sample.n * fraction, kinks, _hints(space, sample), spikes, cost)
        target = replace(target, suspects=possible_poles(prior, space))
        if any(len(bound.free_symbols) > 1 for bound in (density.low, density.high)):
            return _with_moving_support(density, target, sample)
        quick, modes = (
            _condensed(density, target, exact) if cost > _FEW and not at_data else (target, find_modes(target))
        )
        if len(space) == 1 and exact.summands.are_sufficient and exact.noise(modes.points.T)[0] > 1e-7:
            quick = target = replace(target, terms=[Precise(exact), *target.terms[1:]])
            modes = find_modes(target)
        spike = _divergent_spike(density, replace(target, terms=prior), exact, modes.points[0])
    integral = Integral(quick, modes, whole=target)
    if integral.proper is None and integral.tails and _is_bounded(integral) and propriety.judge(prior).proper:
        integral.undecided = []
    integral.divergent += spike
    if integral.proper:
        fisher.check_mass(density, np.array(space.values(modes.points[:1].T)))
    return integral


def _with_moving_support(density: Density, plain: LogDensity, sample: Observations) -> MovingSupport:
    ways = nestings(density, cast(Space, plain.space), sample)
    integrals = [Integral(way.target(plain)) for way in ways]
    if all(integral.proper for integral in integrals):
        fisher.check_mass(density, np.array(ways[0].values(integrals[0].modes.points[:1].T)))
    return MovingSupport(ways, integrals)


def _is_bounded(integral: Integral) -> bool:
    """Whether the likelihood is far down and not rising in every undecided tail. A proper prior then settles them."""
    tails = [tail for tail in integral.tails if tail.converges() is None]
    logs = [integral.target.terms[0].log(np.transpose(tail.points)) for tail in tails]
    return all(len(log) > 3 and log[-1] < min(log[0] - 40, log[-2] + 0.01) for log in logs)


@lru_cache(maxsize=32)
def _summands(density: Density, axes: tuple[Axis, ...]) -> Summands:
    return Summands(density, Space(axes))


def _hints(space: Space, sample: Observations) -> list[Floats]:
    """Values that a location, a scale, a rate or a variance might have, for the data and for their logs."""
    places = sample.quantiles(np.array([0.02, 0.15, 0.3, 0.5, 0.7, 0.85, 0.98]))
    mean = np.average(sample.values, weights=sample.counts)
    spreads = np.array([places[4] - places[2], np.sqrt(np.average((sample.values - mean) ** 2, weights=sample.counts))])
    sizes = np.r_[spreads, abs(mean), abs(places[3]), spreads[1] ** 2, (mean / spreads[1]) ** 2, spreads[1] ** 2 / mean]
    likely = np.r_[places, np.log(places[[1, 3, 5]]), mean / spreads[1]]
    hints = []
    for axis in space.axes:
        found = (
            axis.coordinate(likely) if axis.is_line else np.r_[axis.coordinate(places), np.log(sizes), -np.log(sizes)]
        )
        hints.append(found[np.isfinite(found)])
    return hints


def _located(density: Density, space: Space, gaps: set[sympy.Expr], x: Floats) -> dict[int, Floats]:
    """For each gap x − root whose root is linear in one parameter, the coordinates that put the root at `x`."""
    found = {}
    for root in (gap.args[1] for gap in gaps if gap.args[1] not in (density.low, density.high)):
        held = [index for index, symbol in enumerate(space.symbols) if root.has(symbol)]
        if len(held) == 1 and not (slope := root.diff(space.symbols[held[0]])).free_symbols:
            start, rate = Program([space.symbols[held[0]]], [root, slope])(ZERO)
            found[held[0]] = space.axes[held[0]].coordinate((x - start) / rate)
    return found


def _kinks(density: Density, space: Space, x: Floats) -> dict[int, Floats]:
    gaps = {part.args[0] for part in density.log.atoms(F.abs, F.logabs) if part.args[0].func is F.gap}
    return {index: u[np.isfinite(u)] for index, u in _located(density, space, gaps, x).items()}


def _condensed(density: Density, target: LogDensity, exact: Likelihood) -> tuple[LogDensity, Peaks]:
    """The target with a condensed sample, once that is seen to give the whole sample's likelihood around the modes."""
    ends = zip((density.low, density.high), density.ends(*np.zeros(len(target.space))), (-np.inf, np.inf), strict=True)
    axis = Axis("x", *(default if bound.free_symbols else float(end) for bound, end, default in ends))
    y = axis.coordinate(exact.values)
    inner = np.isfinite(y)
    for fineness in (2, 5, 15, 50):
        nodes, weights = condensed(y[inner], exact.weights[inner], fineness)
        values, weights = np.r_[axis.value(nodes), exact.values[~inner]], np.r_[weights, exact.weights[~inner]]
        short = StandIn(Likelihood(exact.summands, values, weights), exact)
        trial = replace(target, terms=[short, *target.terms[1:]], cost=len(values))
        modes = find_modes(trial)
        steps = np.random.default_rng(0).normal(0, 2.5, (len(target.space), 12))
        around = np.concatenate(modes.points[:, :, None] + modes.frames @ steps, axis=1)
        if np.all(short.distance(around) < 1e-9 + 5 * short.rounding(around).max()):
            return trial, modes
    return target, find_modes(target)


def _divergent_spike(density: Density, prior: LogDensity, likelihood: Likelihood, mode: Floats) -> list[str]:
    """Find the divergence that lies off every ridge: a location on an observation, while a scale shrinks.

    The spike's width is 1/density at that observation, so its mass is the posterior with one copy of it left out.
    """
    space, tied = cast(Space, prior.space), likelihood.weights.argmax()
    x = likelihood.values[tied]
    for place, u in _located(density, space, density.log.atoms(F.gap), x).items():
        others = [index for index in range(len(space)) if index != place and not space.axes[index].is_line]
        for scale, side in product(others, (-1, 1)):
            choices = [(mode[i], -13, 13) if i in others and i != scale else (mode[i],) for i in range(len(space))]
            usual = np.tile(mode, (3, 1))
            usual[:, scale] += side * np.array([40, 80, 120])
            points = np.tile(list(product(*choices)), (3, 1, 1))
            points[:, :, scale] = usual[:, [scale]]
            flat = points.reshape(-1, len(space)).T.copy()
            flat[place] = u
            # The location is put exactly on the observation, which its coordinate may miss by a rounding error.
            values = space.values(flat)
            shifted = likelihood.values - x + (values[place][0] if abs(values[place][0] - x) < 1e-14 * abs(x) else x)
            on_spike = Likelihood(likelihood.summands, shifted, likelihood.weights)
            height = (density.log_at(shifted[tied], values) + np.zeros(flat.shape[1])).reshape(3, -1)
            mass = on_spike.log(flat).reshape(3, -1) - height + prior.log(usual)[:, None]
            slack = 1e-9 + 1e-13 * abs(mass).max(axis=0)
            # At extreme values of the others, a slope of nearly zero may yet turn down further on.
            least = np.where((points[0] == usual[0]).all(axis=1), -slack, 1)
            rising = (np.diff(mass, axis=0) > least) & (np.diff(height, axis=0) > 1) & (slack < 1e-4)
            if rising.all(axis=0).any():
                return [
                    f"{space.axes[scale].end(side)} with {space.names[place]} at the observation {x:.10g}. Tied values "
                    "and very heavy tails cause this"
                ]
    return []

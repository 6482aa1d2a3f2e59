"""Join a density, a prior and a sample into the integral that is their posterior."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache, partial
from itertools import product
from typing import cast

import numpy as np
import sympy

from jeffreys.errors import InputError
from jeffreys.integrate.coordinates import Axis
from jeffreys.integrate.integral import Integral
from jeffreys.integrate.log_density import LogDensity
from jeffreys.integrate.modes import find_modes
from jeffreys.integrate.tails import Tail
from jeffreys.models.likelihood import joint, large_samples
from jeffreys.models.likelihood.moving_support import MovingSupport, nestings
from jeffreys.models.likelihood.observations import Observations, admissible, hints
from jeffreys.models.likelihood.sums import Likelihood, Precise
from jeffreys.models.priors import fisher, propriety
from jeffreys.models.symbolic.density import Density
from jeffreys.models.symbolic.functions import F, X
from jeffreys.models.symbolic.parameters import Space
from jeffreys.models.symbolic.program import Program
from jeffreys.models.symbolic.terms import Factor, FormulaTerm, kinks_of, possible_poles
from jeffreys.numerics.blocks import ZERO, Floats

Explored = Integral | MovingSupport

_LEVEL = 0.5  # a log likelihood that changes by less in a step far out has all but reached its limit
_RULED_OUT = 11  # a fall in a log marginal to 2e-5, below the error of a coarse grid
_FAR_DOWN = 20  # a fall in a log marginal that leaves less than the error of any integral
_MOST_NOISE = 1e-7  # a log likelihood with more rounding error at its mode is computed in more digits
_FEW_VALUES = 12  # with no more than these, a location can have a narrow peak at each observation
_SHRINKINGS = np.array([40, 80, 120])  # in the log of a scale: so far out, a spike's mass has its final slope
_EXTREMES = -13, 13  # coordinates at which the other bounded parameters are tried beside a spike


def explore(density: Density, prior: Sequence[Factor], sample: Observations, fraction: float = 1.0) -> Explored:
    """The posterior with its modes found and its tails followed, whether or not it is proper."""
    sample = sample.informative(density)
    space = admissible(density, sample).within(axis for factor in prior for axis in factor.space.axes)
    with np.errstate(all="ignore"):
        target = _target(density, space, prior, sample, fraction)
        if not density.given and any(len(bound.free_symbols) > 1 for bound in (density.low, density.high)):
            return _with_moving_support(density, target, sample)
        exact, found = cast(joint.Joint, target.terms[0]), None
        has_kinks = bool(_kinks(density, space, sample))
        if exact.cost > large_samples.FEW and not (has_kinks and density.given):
            found = large_samples.condensed(target, exact, has_kinks)
        is_smooth = fraction == 1 and not (exact.iid or target.kinks or target.defeats_grid)
        on_rows = partial(_target, density, space, prior, fraction=fraction)
        judged = partial(_judged, density, prior)
        if found is None and is_smooth and (piloted := large_samples.piloted(target, sample, on_rows, judged)):
            return piloted
        quick, modes = found or (target, find_modes(target))
        if joint.has_oblique_support(density) and not modes.settled[0]:
            raise InputError(
                "The likelihood is greatest where a bound of x meets the data. With covariates, such a bound may hold "
                "only one parameter, unless the density falls to 0 there. Fix the others."
            )
        iid = exact.iid
        if iid and len(space) == 1 and iid.summands.are_sufficient and iid.noise(modes.points.T)[0] > _MOST_NOISE:
            quick = target = replace(target, terms=[Precise(iid), *target.terms[1:]])
            modes = find_modes(target)
        spike = _divergent_spike(density, replace(target, terms=prior), iid, modes.points[0]) if iid else []
    integral = judged(Integral(quick, modes, whole=target))
    integral.divergent += spike
    if integral.proper:
        fisher.check_mass(density, np.array(space.values(modes.points[:1].T)))
    return integral


def _target(
    density: Density, space: Space, prior: Sequence[Factor], sample: Observations, fraction: float
) -> LogDensity:
    exact, at_data = joint.likelihood(density, space, sample, fraction), _kinks(density, space, sample)
    fixed = kinks_of([density.expression, *(f.expression for f in prior if isinstance(f, FormulaTerm))], space)
    kinks = {index: np.r_[at_data.get(index, ()), fixed.get(index, ())] for index in at_data | fixed}
    gaps = density.log.atoms(F.gap) if len(sample.values) <= _FEW_VALUES else set()
    spikes = _located(density, space, gaps, sample.values)
    terms = prior if density.moves else _merged(tuple(prior), space.axes)
    target = LogDensity(space, [exact, *terms], sample.n * fraction, kinks, hints(space, sample), spikes, exact.cost)
    is_formula = all(isinstance(factor, FormulaTerm) for factor in prior)
    corners = (node for node in density.log.atoms(F.abs) if node.has(X) and node.has(*density.given.symbols))
    defeats_grid = joint.has_oblique_support(density) or (any(c.has(*space.symbols) for c in corners) and not at_data)
    # A small fraction of the likelihood of groups, covariates or censored rows is a funnel too deep for a grid.
    defeats_grid = defeats_grid or (fraction < 1 and len(space) > 2 and not exact.iid)
    pole_candidates, barriers = possible_poles(prior, space), joint.barriers(density, space, sample)
    return replace(
        target, pole_candidates=pole_candidates, is_formula=is_formula, defeats_grid=defeats_grid, barriers=barriers
    )


@lru_cache(maxsize=32)
def _merged(prior: tuple[Factor, ...], axes: tuple[Axis, ...]) -> Sequence[Factor]:
    """The factors as one formula where they all are formulas, since a call costs more than its arithmetic."""
    if len(prior) < 2 or not all(isinstance(f, FormulaTerm) and set(f.space.axes) <= set(axes) for f in prior):
        return prior
    return [FormulaTerm(sympy.Mul(*(factor.expression for factor in prior)), Space(axes))]


def _with_moving_support(density: Density, in_box: LogDensity, sample: Observations) -> MovingSupport:
    ways = nestings(density, cast(Space, in_box.space), sample)
    integrals = [Integral(way.target(in_box)) for way in ways]
    if all(integral.proper for integral in integrals):
        fisher.check_mass(density, np.array(ways[0].values(integrals[0].modes.points[:1].T)))
    return MovingSupport(ways, integrals)


def _judged(density: Density, prior: Sequence[Factor], integral: Integral) -> Integral:
    """Settle the tails whose slopes decide nothing, by what is known of the likelihood and the prior."""
    if integral.proper is None and integral.tails and _is_bounded(integral) and propriety.judge(prior).proper:
        integral.undecided = []
    for tail in (tail for tail in integral.tails if tail.axis.end(tail.side) in integral.undecided):
        is_lost = density.edges and _is_lost_at_edge(tail, replace(integral.target, terms=prior))
        if is_lost or _is_cut_off(tail, density.space.axes[tail.index]) or _falls_with_prior(tail, integral.target):
            integral.undecided.remove(tail.axis.end(tail.side))
    return integral


def _is_bounded(integral: Integral) -> bool:
    """Whether the likelihood is far down and not rising in every undecided tail. A proper prior then settles them."""
    tails = [tail for tail in integral.tails if tail.converges() is None]
    logs = [integral.target.terms[0].log(np.transpose(tail.points)) for tail in tails]
    return all(len(log) > 3 and log[-1] < min(log[0] - 2 * _FAR_DOWN, log[-2] + 0.01) for log in logs)


@np.errstate(all="ignore")
def _falls_with_prior(tail: Tail, target: LogDensity) -> bool:
    """Whether the likelihood has levelled off, as at a limiting model, and the rest of the tail is finite by itself.

    The rest has a steady slope long before the whole has, so it can be judged before rounding errors take over.
    """
    if len(tail.points) < 4:
        return False
    logs = target.terms[0].log(np.transpose(tail.points))
    return bool(abs(logs[-1] - logs[-2]) < _LEVEL and logs[-1] < logs[0] + _FAR_DOWN and tail.converges(-logs))


def _is_cut_off(tail: Tail, declared: Axis) -> bool:
    """Whether a tail was lost far down, on its way to a bound at which the model itself has no end."""
    bound = (tail.axis.low, tail.axis.high)[tail.side > 0]
    return declared.low < bound < declared.high and tail.fall > _RULED_OUT


def _is_lost_at_edge(tail: Tail, prior: LogDensity) -> bool:
    """Whether a tail was falling steeply, far down, when its path met the edge of the support and was lost.

    That counts as finite unless the prior grows faster than any power further on, as the GEV's Jeffreys prior does.
    """
    heights = tail.heights
    if len(heights) < 3 or not heights[-1] < min(heights.max() - _FAR_DOWN, heights[-2], heights[-3] - 1):
        return False
    onward = np.tile(tail.points[0], (3, 1))
    onward[:, tail.index] = tail.u[-1] + tail.side * np.arange(1, 4)
    with np.errstate(invalid="ignore"):
        return bool(np.diff(prior.log(onward), 2)[0] < 1)


def _located(density: Density, space: Space, gaps: set[sympy.Expr], x: Floats) -> dict[int, Floats]:
    """For each gap x − root whose root is linear in one parameter, the coordinates that put the root at `x`."""
    found = {}
    for root in (gap.args[1] for gap in gaps if gap.args[1] not in (density.low, density.high)):
        held = [index for index, symbol in enumerate(space.symbols) if root.has(symbol)]
        if len(held) == len(root.free_symbols) == 1 and not (slope := root.diff(space.symbols[held[0]])).free_symbols:
            start, rate = Program([space.symbols[held[0]]], [root, slope])(ZERO)
            found[held[0]] = space.axes[held[0]].coordinate((x - start) / rate)
    return found


def _kinks(density: Density, space: Space, sample: Observations) -> dict[int, Floats]:
    found: dict[int, Floats] = {}
    for part, rows in zip(density.parts, sample.parts(), strict=True):
        gaps = {node.args[0] for node in part.log.atoms(F.abs, F.logabs) if node.args[0].func is F.gap}
        gaps |= {g for node in part.log.atoms(F.branch) for g in sympy.Mul.make_args(node.args[0]) if g.func is F.gap}
        for index, u in _located(part, space, gaps, rows.values).items():
            found[index] = np.r_[found.get(index, ()), u[np.isfinite(u)]]
    return found


def _divergent_spike(density: Density, prior: LogDensity, likelihood: Likelihood, mode: Floats) -> list[str]:
    """Find the divergence that no tail's path meets: a location on an observation, while a scale shrinks.

    The spike's width is 1/density at that observation, so its mass is the posterior with one copy of it left out.
    """
    space, tied = cast(Space, prior.space), likelihood.weights.argmax()
    x = likelihood.values[tied]
    for place, u in _located(density, space, density.log.atoms(F.gap), x).items():
        others = [index for index in range(len(space)) if index != place and not space.axes[index].is_line]
        for scale, side in product(others, (-1, 1)):
            choices = [(mode[i], *_EXTREMES) if i in others and i != scale else (mode[i],) for i in range(len(space))]
            usual = np.tile(mode, (3, 1))
            usual[:, scale] += side * _SHRINKINGS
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

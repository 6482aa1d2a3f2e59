"""A density at its data: with parameters for each group, and the covariates' values as its design."""

import reprlib
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import sympy

from jeffreys import checks
from jeffreys.errors import InputError
from jeffreys.integrate.coordinates import Axis
from jeffreys.integrate.log_density import LogDensity
from jeffreys.integrate.modes import find_modes
from jeffreys.models.likelihood import joint
from jeffreys.models.likelihood.observations import Observations, hints
from jeffreys.models.priors import design
from jeffreys.models.symbolic.density import GROUP, MOST_PARAMETERS, Density, Design
from jeffreys.models.symbolic.functions import F
from jeffreys.models.symbolic.parameters import Space

MOST_DESIGN_ROWS = 2000
"""A prior is derived from this many weighted rows. The data of a larger design leave it next to no influence."""
_ROWS_TO_LOCATE = 200  # enough to show roughly where the likelihood lies
_SHRINKAGE, _CERTAIN = 0.03 ** np.arange(4), 1e-9
"""The shares of the mode that are tried as usual values, until the information there has so small an error."""


def at_data(density: Density, sample: Observations, shared: Sequence[str] | None) -> Density:
    """The density of these rows. It is `density` itself if they have neither groups nor covariates."""
    if not density.given and not sample.levels:
        return density
    sample = sample.informative(density)
    names = [*density.given.names, *([GROUP] if sample.levels else [])]
    given = Space([Axis(name, 0 if sample.given[name].min() >= 0 else -np.inf, np.inf) for name in names])
    space, by_group = _by_group(density.space, len(sample.levels), shared, names)
    expression, low, high = density.definition.xreplace(by_group)
    rows = Design(np.array([sample.given[name] for name in names]), sample.counts).thinned(MOST_DESIGN_ROWS)
    found = Density(expression, low, high, space, density.discrete, given, rows)
    return found.substituted({}, _located(found, sample)) if density.given else found


def _by_group(
    space: Space, groups: int, shared: Sequence[str] | None, given: Sequence[str]
) -> tuple[Space, dict[sympy.Symbol, sympy.Expr]]:
    """The parameters of all groups, and each one that is not shared as a choice among its groups'."""
    if not groups:
        return space, {}
    shared = [shared] if isinstance(shared, str) else () if shared is None else shared
    if not isinstance(shared, list | tuple):
        raise InputError(f"shared must be a list of parameters, not {reprlib.repr(shared)}.")
    for name in shared:
        checks.choice("Each name in shared", name, space.names)
    own = {a: [replace(a, name=f"{a.name}_{j + 1}") for j in range(groups)] for a in space.axes if a.name not in shared}
    whole = Space([each for axis in space.axes for each in own.get(axis, [axis])])
    if len(whole) > MOST_PARAMETERS:
        raise InputError(
            f"{groups:,} groups give {len(whole):,} parameters, and the limit is {MOST_PARAMETERS}. Share some "
            "parameters with shared, or choose fewer groups with levels."
        )
    if len({*whole.names, *given}) < len(whole) + len(given):
        raise InputError(f"The groups' parameters, {checks.listing(whole.names)}, repeat a name. Rename a parameter.")
    group = sympy.Symbol(GROUP)
    return whole, {sympy.Symbol(axis.name): F.pick(group, *Space(axes).symbols) for axis, axes in own.items()}


@np.errstate(all="ignore")
def _located(density: Density, sample: Observations) -> Space:
    """The parameters, probed where the likelihood is. Beside a dose of 1e-9 or a year, values near 1 are extreme."""
    space, few = density.space, sample.thinned(_ROWS_TO_LOCATE)
    if "value" not in sample.called or density.moves:
        return space
    likelihood = joint.likelihood(density, space, few)
    modes = find_modes(LogDensity(space, [likelihood], few.n, hints=hints(space, few)))
    if not modes.settled[0]:
        return space
    # One observation's spread of each parameter, if the others were known.
    units = np.sqrt(few.n) / np.linalg.norm(np.linalg.inv(modes.frames[0]), axis=0) / len(space)
    # Where the likelihood runs off to a plateau, as with separated outcomes, ordinary values lie well short of it.
    for shrink in _SHRINKAGE:
        usual = zip(space.axes, modes.points[0].tolist(), units.tolist(), strict=True)
        axes = [replace(a, usual=(shrink * u, shrink * s) if a.is_line else (u, min(s, 1))) for a, u, s in usual]
        probes = Space(axes).probe_values(5, 1.0)
        if np.median(design.estimated_log_pivots(density, probes, range(len(space)))[1]) < _CERTAIN:
            return Space(axes)
    return space

"""The reference prior for a chosen quantity, expressed in the model's own parameters."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

import numpy as np
import sympy

from jeffreys.errors import InputError
from jeffreys.integrate.terms import Sum
from jeffreys.models.priors import derive
from jeffreys.models.priors.by_name import reference_factors
from jeffreys.models.priors.interpolated import MappedFactor
from jeffreys.models.priors.prior import Prior
from jeffreys.models.symbolic import formula
from jeffreys.models.symbolic.change_of_variable import Change, changes_to
from jeffreys.models.symbolic.density import Density
from jeffreys.models.symbolic.program import Program
from jeffreys.models.symbolic.terms import Factor
from jeffreys.numerics.blocks import Floats


def reference_prior(density: Density, interest: str, order: Sequence[str], model: str) -> Prior:
    """Derived with the quantity in the place of a parameter and first in the order, then carried back."""
    space = density.space
    changes = changes_to(interest, formula.parse(interest, space.names, "interest"), space)
    if not changes:
        raise InputError(
            f"interest must hold some parameter only once, rise or fall steadily with it, and have the same range at "
            f"all values of the others. {interest} does not: make it a parameter with reparametrize, and use order."
        )
    for change in changes[:-1]:
        # Whether the prior has a product form depends on which parameters remain.
        with suppress(InputError):
            return _in_place_of(change, density, order, model)
    return _in_place_of(changes[-1], density, order, model)


def _in_place_of(change: Change, density: Density, order: Sequence[str], model: str) -> Prior:
    space, interest = change.old, change.new.names[change.index]
    changed = density.substituted({space.symbols[change.index]: change.inverse}, change.new)
    names = [interest, *(name for name in order if name in change.new.names and name != interest)]
    factors = reference_factors(changed, names)
    if any(factor.expression is None for factor in factors):
        certified = partial(_certified, change, factors)
        carried = MappedFactor(space, Sum(change.new, factors), change.to_new, certified, None)
        return Prior("reference", space, [carried], model, names)
    whole = sympy.Mul(*(factor.expression for factor in factors)).xreplace({sympy.Symbol(interest): change.formula})
    whole = (whole * change.slope).as_independent(*space.symbols, as_Add=False)[1]
    sign = np.sign(Program(space.symbols, [whole])(*space.probe_values(1, 1.0))[0]).item()
    return Prior("reference", space, derive.split(int(sign) * whole, space), model, names)


def _certified(change: Change, factors: Sequence[Factor], values: Floats) -> Floats:
    """Numerical factors in the new parameters, times the Jacobian, at values of the old ones."""
    u, log_slope = change.to_new(change.old.coordinates(values))
    new = np.array(change.new.values(u))
    return sum((factor.certified(new[change.new.positions(factor.space)]) for factor in factors), log_slope)

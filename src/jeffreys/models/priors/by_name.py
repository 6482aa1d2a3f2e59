"""A prior by the name of its kind, or from a formula."""

from collections.abc import Sequence

import numpy as np
import sympy

from jeffreys import checks
from jeffreys.errors import InputError
from jeffreys.models.priors import derive
from jeffreys.models.priors.moving_support import moving_reference
from jeffreys.models.priors.prior import Prior
from jeffreys.models.symbolic import formula
from jeffreys.models.symbolic.density import Density
from jeffreys.models.symbolic.functions import Expr
from jeffreys.models.symbolic.parameters import Space
from jeffreys.models.symbolic.program import Program
from jeffreys.models.symbolic.terms import Factor, FormulaTerm

KINDS = ("jeffreys", "reference", "flat")


def require_fixed_support(density: Density, wanted: str) -> None:
    if density.moves:
        raise InputError(
            f"The support of x depends on a parameter, so the model has no {wanted}: the usual formulas do not hold "
            "there. Use the reference prior."
        )


def prior_of(density: Density, model: str, kind: str, order: tuple[str, ...]) -> Prior:
    space = density.space
    if kind == "jeffreys":
        require_fixed_support(density, "Fisher information and no Jeffreys prior")
        return Prior(
            kind, space, [f for part in _independent_groups(density) for f in derive.jeffreys(part, len(space))], model
        )
    if kind == "reference":
        return Prior(kind, space, reference_factors(density, order), model, order)
    if kind == "flat":
        return Prior(kind, space, [FormulaTerm(sympy.S.One, Space([axis])) for axis in space.axes], model)
    names = [*space.names, *density.by_group]
    if kind.isidentifier() and kind not in names:
        raise InputError(
            f"The prior must be one of {checks.listing(KINDS)} or a formula, not {kind!r}.{checks.hint(kind, KINDS)}"
        )
    return _given(density.in_every_group(formula.parse(kind, names, "The prior")), density, model)


def reference_factors(density: Density, order: Sequence[str]) -> list[Factor]:
    parts = _independent_groups(density)
    return [f for part in parts for f in (moving_reference(part) if density.moves else derive.reference(part, order))]


def _independent_groups(density: Density) -> list[Density]:
    """The densities of groups that share no parameter, each as if it were alone. Otherwise the whole."""
    parts = density.parts
    if len(parts) < 2 or sum(len(part.space) for part in parts) > len(density.space):
        return [density]
    return [p if p.given else Density(p.expression, p.low, p.high, p.space, p.discrete) for p in parts if p.space]


def _given(expression: Expr, density: Density, model: str) -> Prior:
    space = density.space
    points = np.array(space.values(space.probes(200, 1.0) * np.geomspace(1, 12, 200)))
    found = Program(space.symbols, [expression])(*points)[0] + np.zeros(200)
    # Only the nearer probes must be defined, since a valid formula may overflow at the far ones.
    wrong = (found < 0) | (np.isnan(found) & (np.arange(200) < 60)) | (expression == 0)
    low, *_, high = density.breaks(density.on_rows(points))
    prior = Prior("formula", space, derive.split(expression, space), model)
    # Where the support is empty the prior has no effect, except on the constant of a proper one.
    if wrong.any() and ((wrong & (low < high)).any() or prior.proper):
        place = points[:, np.argmax(wrong * (1 + (low < high)))]
        raise InputError(f"The prior must be positive, and is not at {space.describe(place)}.")
    return prior

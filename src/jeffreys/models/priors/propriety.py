"""Whether a prior has a finite integral. It has if each of its factors has."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from jeffreys.integrate.integral import Integral
from jeffreys.integrate.log_density import LogDensity
from jeffreys.integrate.modes import FEW_AXES, Modes
from jeffreys.integrate.terms import FunctionTerm, Term, along
from jeffreys.models.symbolic.parameters import Space
from jeffreys.models.symbolic.terms import Factor, FormulaTerm, kinks_of, possible_poles
from jeffreys.numerics.blocks import Floats

_MOST_NUMERICAL = 2  # a numerical factor in more parameters is too slow to integrate
_FORMULA_REACH, _NUMERICAL_REACH = 30, 9  # the coordinates up to which a factor is computed in many digits


class Verdict(NamedTuple):
    """The answer, its reason, and for a proper prior the integral of each factor."""

    proper: bool | None
    evidence: str
    integrals: Sequence[Integral] = ()


def judge(factors: Sequence[Factor]) -> Verdict:
    """The cheapest factors go first, since one that diverges settles the matter."""
    integrals, undecided = [], []
    for factor in sorted(factors, key=lambda factor: (not isinstance(factor, FormulaTerm), len(factor.space))):
        divergent, size = _divergent_lines(factor), len(factor.space)
        if not divergent and size > (FEW_AXES if isinstance(factor, FormulaTerm) else _MOST_NUMERICAL):
            undecided.append(f"{', '.join(factor.space.names)} vary together")
        elif not divergent:
            kinks = kinks_of([factor.expression] if isinstance(factor, FormulaTerm) else [], factor.space)
            density = LogDensity(
                factor.space, [factor], kinks=kinks, pole_candidates=possible_poles([factor], factor.space)
            )
            integrals.append(integral := Integral(density))
            divergent = integral.divergent
            if integral.proper is None and size == 1:
                divergent = _from_origin(FunctionTerm(factor.space, partial(_far, factor)))
            undecided += integral.undecided
        if divergent:
            return Verdict(False, f"its integral diverges as {' and as '.join(divergent)}")
    if undecided:
        return Verdict(None, f"whether its integral is finite as {' and as '.join(undecided)} could not be decided")
    return Verdict(True, "every marginal's tail falls fast enough at both ends", integrals)


def _divergent_lines(factor: Factor) -> list[str]:
    """The ends at which the integral over one parameter diverges at two unrelated values of the others."""
    space = factor.space
    for axis in space.axes if len(space) > 1 else ():
        first, second = (along(factor, Space([axis]), point) for point in space.probes(2, 1.0).T)
        if (ends := _from_origin(first)) and (ends := [end for end in _from_origin(second) if end in ends]):
            return ends
    return []


def _from_origin(term: Term) -> list[str]:
    """The ends at which a function of one parameter diverges, without a search for its mode."""
    target = LogDensity(term.space, [term], pole_candidates=possible_poles([term], Space(term.space.axes)))
    origin = np.full((1, 1), 0.1)
    return Integral(target, Modes(origin, np.ones((1, 1, 1)), target.log(origin), np.ones(1, bool))).divergent


def _far(factor: Factor, u: Floats) -> Floats:
    """A factor of one parameter in more digits, over the few more steps that show its slope."""
    near = abs(u[0]) < (_FORMULA_REACH if isinstance(factor, FormulaTerm) else _NUMERICAL_REACH)
    logs = np.full(u.shape[1], np.nan)
    logs[near] = factor.far(u[:, near])
    return logs

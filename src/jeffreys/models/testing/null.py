"""A null hypothesis on a model's parameters, and the smaller model that it leaves."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import sympy

from jeffreys import checks
from jeffreys.errors import InputError
from jeffreys.models.priors import derive, fisher
from jeffreys.models.priors.by_name import prior_of
from jeffreys.models.priors.prior import Prior
from jeffreys.models.symbolic import formula
from jeffreys.models.symbolic.density import NEARLY_ZERO
from jeffreys.models.symbolic.functions import Expr
from jeffreys.models.symbolic.parameters import Space
from jeffreys.models.testing.hypothesis import Hypothesis
from jeffreys.results import words


@dataclass(frozen=True)
class Null:
    """Parameters that H0 sets to a number, or to another parameter."""

    values: Mapping[str, float | str]
    side: int
    """The direction of H1, or 0."""
    at_bounds: tuple[str, ...]

    @classmethod
    def read(cls, null: Mapping[str, float | str], alternative: str, bounds: Mapping[str, tuple[float, float]]) -> Self:
        if not isinstance(null, Mapping) or not null:
            raise InputError(f"null must give values of parameters, as in {{{next(iter(bounds))!r}: 0.5}}.")
        values, side = dict[str, float | str](), checks.side(alternative)
        for name, value in null.items():
            checks.choice("A parameter in null", name, bounds)
            with suppress(ValueError):
                value = float(value) if isinstance(value, str) else value
            if isinstance(value, str):
                alike = [other for other in bounds if other not in null and bounds[other] == bounds[name]]
                if value not in alike:
                    raise InputError(
                        f"In null, {name} must equal a number, or a parameter with the same bounds that null leaves "
                        f"free, not {value!r}.{checks.hint(value, alike)}"
                    )
                values[name] = value
            else:
                values[name] = number = checks.single(name, checks.within(name, value, *bounds[name]))
                if not np.isfinite(number):
                    raise InputError(f"The null value of {name} must be finite. Test a limit as a model, with compare.")
        if side and (len(values) > 1 or isinstance(value, str)):
            raise InputError(
                "A one-sided test sets one parameter to a number. To test a difference, make it a parameter with "
                "reparametrize."
            )
        if side and values[name] == bounds[name][side > 0]:
            raise InputError(f"No value of {name} is {alternative} than its bound, {value}. Reverse the alternative.")
        return cls(values, side, tuple(name for name, value in values.items() if value in bounds[name]))

    def text(self, relation: str = "=") -> str:
        shown = (value if isinstance(value, str) else words.given(value) for value in self.values.values())
        return ", ".join(f"{name} {relation} {value}" for name, value in zip(self.values, shown, strict=True))

    @property
    def alternative(self) -> str:
        """H1 in words."""
        return self.text("<>"[self.side > 0]) if self.side else "the whole model"

    def one_side(self, whole: Hypothesis) -> Hypothesis:
        """H1: the whole model, with its prior truncated if the test is one-sided."""
        if not self.side or self.at_bounds or whole.prior is None:
            return whole
        ((name, value),) = self.values.items()
        half = (float(value), np.inf) if self.side > 0 else (-np.inf, float(value))
        return replace(whole, prior=whole.prior.within({name: half}))

    def restricted(self, whole: Hypothesis) -> Hypothesis:
        """H0. A parameter that has no effect under it is left out, and the rest get the same kind of prior."""
        density, prior = whole.density, whole.prior
        assert prior is not None
        fixed = {
            sympy.Symbol(name): sympy.Symbol(value) if isinstance(value, str) else formula.number(value)
            for name, value in self.values.items()
        }
        left = density.definition.xreplace(fixed)
        if left.has(sympy.zoo, sympy.nan) and not self.at_bounds:
            # Inside its bounds a formula may hold only as a limit, as the GEV's does at shape 0.
            fixed = {symbol: formula.number(NEARLY_ZERO) if value == 0 else value for symbol, value in fixed.items()}
            left = density.definition.xreplace(fixed)
        rest = density.space.used_in(left)
        try:
            if left.has(sympy.zoo, sympy.nan) or left[0] == 0:
                raise InputError("Its formula is zero or undefined there.")
            smaller = density.substituted(fixed, rest)
            for part in smaller.parts:
                fisher.check_mass(part, part.space.probe_values(1, 1.0))
        except InputError as error:
            raise InputError(
                f"The model is no density at {self.text()}. {error} Type its limit there as a model, and use compare."
            ) from None
        if not len(rest):
            return Hypothesis("H0", smaller, None, whole.sample)
        if prior.kind in ("formula", "conventional"):
            nuisance = Prior(prior.kind, rest, derive.split(self._given(prior, fixed, rest), rest), prior.model)
        else:
            nuisance = prior_of(smaller, prior.model, prior.kind, tuple(n for n in prior.order if n in rest.names))
        return Hypothesis("H0", smaller, nuisance.within(prior.params), whole.sample)

    def _given(self, prior: Prior, fixed: Mapping[Expr, Expr], rest: Space) -> Expr:
        """A formula's factors in the free parameters. The others are constant, and may be infinite on a bound."""
        parts = (part for f in prior.factors for part in sympy.Mul.make_args(f.expression) if part.has(*rest.symbols))
        found = sympy.Mul(*parts).xreplace(fixed)
        if found == 0 or found.has(sympy.zoo, sympy.nan) or not found.free_symbols <= set(rest.symbols):
            raise InputError(
                f"At {self.text()} this prior gives none for {checks.listing(rest.names)}. Give them factors of their "
                "own, or type H0 as a model and use compare."
            )
        return found

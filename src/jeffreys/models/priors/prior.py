"""A prior on a model's parameters."""

import html
from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np
import sympy
from numpy.typing import ArrayLike

from jeffreys import checks
from jeffreys.errors import AccuracyError, InputError
from jeffreys.integrate.coordinates import Axis
from jeffreys.models.priors import derive, propriety
from jeffreys.models.symbolic import printing
from jeffreys.models.symbolic.functions import Expr
from jeffreys.models.symbolic.parameters import Space
from jeffreys.models.symbolic.terms import Factor
from jeffreys.results.display import Columns, Plots, Result, Value, View, plain

_TITLES = {
    "jeffreys": "Jeffreys prior",
    "reference": "Reference prior",
    "flat": "Flat prior",
    "formula": "Given prior",
    "conventional": "Conventional prior",
}


class Prior(Result):
    """A prior, as `Model.prior` gives it.

    Attributes:
        kind: "jeffreys", "reference", "flat", "formula", or "conventional" for the last of the default priors.
        order: For a reference prior, the parameters from the most important to the least.
        params: The bounds of each parameter.
        cuts: Where a default posterior cut the model's bounds, the reasons.
    """

    cuts: tuple[str, ...] = ()
    _declared: Mapping[str, tuple[float, float]] = {}

    def __init__(self, kind: str, space: Space, factors: Sequence[Factor], model: str, order: Sequence[str] = ()):
        self.kind, self.order, self.params = kind, tuple(order), space.bounds
        self.factors, self._space, self.model = tuple(factors), space, model

    @property
    def title(self) -> str:
        """What the prior is, in a few words."""
        return _TITLES[self.kind] + (f" (order {', '.join(self.order)})" if len(self.order) > 1 else "")

    def within(self, bounds: Mapping[str, tuple[float, float]], cuts: Sequence[str] = ()) -> "Prior":
        """This prior on narrower bounds."""
        space = self._space.within(Axis(name, *ends) for name, ends in bounds.items())
        if space.axes == self._space.axes:
            return self
        prior = Prior(self.kind, space, [derive.narrowed(f, space) for f in self.factors], self.model, self.order)
        prior.cuts, prior._declared = (*self.cuts, *cuts), self._declared or self.params
        return prior

    def bounds_facts(self) -> list[tuple[str, str]]:
        """For a result's table, the bounds that are narrower than the model's, and why."""
        narrower = [
            f"{name} in ({low:.10g}, {high:.10g})".replace("inf)", "∞)").replace("(-inf", "(-∞")
            for name, (low, high) in self.params.items()
            if (low, high) != self._declared.get(name, (low, high))
        ]
        facts = [("Bounds", ", ".join(narrower))] if narrower else []
        why = f"the posterior {'; it '.join(self.cuts)}. It falls under a millionth of its peak before each cut"
        return [*facts, ("Cut", f"because {why}")] if self.cuts else facts

    @cached_property
    def expression(self) -> Expr | None:
        """The closed form as a SymPy expression, or None."""
        known = [factor.expression for factor in self.factors if factor.expression is not None]
        return printing.in_typed_functions(sympy.Mul(*known)) if len(known) == len(self.factors) else None

    @property
    def formula(self) -> str | None:
        """The density up to a constant, where a closed form was found and verified."""
        return None if self.expression is None else printing.text(self.expression)

    @property
    def latex(self) -> str | None:
        """The prior's formula in LaTeX."""
        if self.expression is None:
            return None
        names = ", ".join(map(printing.latex, self._space.symbols))
        return rf"\pi({names}) \propto {printing.latex(self.expression)}"

    @cached_property
    def _verdict(self) -> propriety.Verdict:
        return propriety.judge(self.factors)

    @property
    def proper(self) -> bool | None:
        """Whether the prior has a finite integral; None if that could not be decided."""
        return self._verdict.proper

    @property
    def evidence(self) -> str:
        """The reason for the verdict in `proper`."""
        return self._verdict.evidence

    @cached_property
    def log_constant(self) -> float:
        """The log integral of the product of the factors if it is finite, and otherwise 0."""
        return float(sum(integral.log_total() for integral in self._verdict.integrals))

    def logpdf(self, /, **values: ArrayLike) -> Value:
        """The log density at these parameter values, which broadcast. It is normalised if the prior is proper."""
        points, shape = self._space.checked(values)
        low, high = np.array(list(self.params.values())).T[:, :, None]
        inside = ((points > low) & (points < high)).all(axis=0)
        logs = np.where(np.isnan(points).any(axis=0), np.nan, np.where(inside, -self.log_constant, -np.inf))
        for factor in self.factors:
            rows = self._space.positions(factor.space)
            distinct, back = np.unique(points[rows][:, inside], axis=1, return_inverse=True)
            logs[inside] += factor.certified(distinct)[back.ravel()]
        if np.isnan(logs[inside]).any():
            where = self._space.describe(points[:, inside & np.isnan(logs)][:, 0])
            raise AccuracyError(f"The prior is undefined at {where}, or could not be computed there.")
        return plain(logs.reshape(shape))

    def pdf(self, /, **values: ArrayLike) -> Value:
        """The density."""
        return plain(np.exp(self.logpdf(**values)))

    def to_stan(self) -> str:
        """A Stan program with the parameters and this prior, to which you add data and a likelihood."""
        return printing.stan(self._closed_form(), self._space)

    def to_pymc(self) -> str:
        """Python lines that make the parameters with this prior, for the inside of a `with pm.Model():` block."""
        return printing.pymc(self._closed_form(), self._space, f"{self.kind}_prior")

    def _closed_form(self) -> Expr:
        if self.expression is None:
            raise InputError(
                f"No closed form was found for this prior in {checks.listing(self._numerical())}, so it cannot be "
                "exported. Use its logpdf, or the model's posterior."
            )
        return self.expression

    def _numerical(self) -> list[str]:
        return [name for f in self.factors if f.expression is None for name in f.space.names]

    def summary(self) -> str:
        """The formula, with f(...) for each factor that is computed numerically."""
        parts = [
            factor.expression if factor.expression is not None else sympy.Symbol(f"f({', '.join(factor.space.names)})")
            for factor in self.factors
        ]
        text = printing.text(printing.in_typed_functions(sympy.Mul(*parts)))
        return f"{text}, with f computed numerically" if self._numerical() else text

    def described(self) -> str:
        """The title and the formula."""
        return f"{self.title} ∝ {self.summary()}"

    def columns(self) -> Columns:
        return {
            "prior": self.kind,
            "order": ", ".join(self.order) or None,
            "formula": self.formula,
            "latex": self.latex,
            "proper": self.proper,
            "evidence": self.evidence,
        }

    def view(self) -> View:
        verdict = {True: "yes", False: "no", None: "unknown"}[self.proper]
        facts = [("Model", self.model), ("Density", f"∝ {self.summary()}"), ("Proper", f"{verdict}: {self.evidence}")]
        return View(self.title, facts + self.bounds_facts())

    def conclusion(self) -> str:
        verdict = {True: "It is proper.", False: "It is improper.", None: "Whether it is proper is unknown."}
        return f"{self.title}: proportional to {self.summary()}. {verdict[self.proper]}"

    def plots(self) -> Plots:
        from jeffreys.models import plots

        return plots.of_prior(self)

    def _repr_latex_(self) -> str | None:
        return self.latex and f"${self.latex}$"

    def _repr_html_(self) -> str:
        return self.view().html() + (f"<p>\\[{html.escape(self.latex)}\\]</p>" if self.latex else "")

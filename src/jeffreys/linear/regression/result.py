"""The result of comparing the subsets of a regression's terms."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from textwrap import shorten
from typing import Any, Unpack

import numpy as np

from jeffreys import checks
from jeffreys.comparison.terms import TermComparison
from jeffreys.errors import InputError
from jeffreys.linear.fitted import Fitted
from jeffreys.linear.regression.coefficients import intervals
from jeffreys.linear.regression.models import Models
from jeffreys.linear.regression.scores import Exploration
from jeffreys.numerics.blocks import Floats
from jeffreys.options import FileOptions
from jeffreys.results import apa, words
from jeffreys.results.by_name import ByName
from jeffreys.results.display import Columns, DataFrame, Grid, Plots, as_frame, grid_of

_SCALES = {"normal": "", "binomial": " in log odds", "poisson": " in log rates"}
_SHOWN_COEFFICIENTS = 41
_ROOM_FOR_A_NAME = 44
_SLOPES_IN_A_CLAUSE = 6
_NO_WEIGHT = 1e-200  # of a model that counts only where no drawn model holds a term


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Regression(Fitted, TermComparison):
    """The best models of a regression, and averages over all of them.

    Attributes:
        family: "normal", "binomial" or "poisson".
        level: The level of `ci` and `conditional_ci`.
        coef: The posterior mean of each coefficient, averaged over models, in which it is 0 where it is absent.
        sd: Its posterior standard deviation.
        inclusion_error: After a search, the Monte Carlo standard error of each `inclusion` probability; else None.
        log_inclusion_bf_error: After a search, the standard error of each `log_inclusion_bf`.
        coef_error: After a search, the standard error of each `coef`.
        caution: A trouble with the data that no such model can allow for, with the better analysis; else empty.
        lower_bounds: The terms whose `log_inclusion_bf` a search could only bound from below, with those bounds.
    """

    sd: Mapping[str, float]
    inclusion_error: ByName[float] | None = None
    log_inclusion_bf_error: ByName[float] | None = None
    coef_error: ByName[float] | None = None
    caution: str
    lower_bounds: Mapping[str, float]
    equal_var: bool
    models: Models
    found: Exploration
    null: float

    @cached_property
    def ci(self) -> Mapping[str, tuple[float, float]]:
        """Each coefficient's central credible interval over all models, in which it is 0 where it is absent."""
        _, *limits = self._summaries(self.models.space.by_column(self._inclusion["inclusion"], 1.0))
        return ByName(self.coef, zip(*limits, strict=True), "coefficient")

    @property
    def conditional_coef(self) -> Mapping[str, float]:
        """The posterior mean over the models that hold the coefficient: how large the effect is, if there is one."""
        return ByName(self.coef, self._conditional[0], "coefficient")

    @cached_property
    def conditional_ci(self) -> Mapping[str, tuple[float, float]]:
        """The credible interval over those models. It is the one to report, as no spike pulls it towards 0."""
        return ByName(self.coef, zip(*self._conditional[1:], strict=True), "coefficient")

    @cached_property
    def _conditional(self) -> Any:
        return self._summaries(np.ones(len(self.coef) - 1))

    def _summaries(self, inclusion: Floats) -> Any:
        """Lists of the means, the lower limits and the upper limits."""
        models, drawn, weights = self.models, self.found.drawn, self.found.weights
        # A term too improbable to be drawn is added to the best drawn model, with a weight that affects no other.
        lacking = (np.eye(len(self.terms), dtype=bool) | models.space.needs)[~drawn.any(axis=0)]
        drawn = np.vstack([drawn, drawn[weights.argmax()] | lacking])
        weights = np.append(weights, np.zeros(len(lacking))) + _NO_WEIGHT
        found = intervals(models.estimates(drawn), weights, models.prior, np.append(1, inclusion), self.level)
        return models.in_own_units(found.T).tolist()

    def _if_included(self, name: str) -> tuple[str, str]:
        return words.interval(self.conditional_coef[name], *self.conditional_ci[name])

    def predict(self, data: Any = None, **file: Unpack[FileOptions]) -> Floats:
        """The response's mean, or an event's probability, averaged over models, for `data` or the fitted rows.

        A row with a missing predictor gives NaN, and so does a row that the fit dropped.
        """
        return self._predicted(data, file)

    def coefficients(self) -> DataFrame:
        """One row for each coefficient."""
        values = {name: np.array(list(column.values())) for name, column in self._by_coefficient().items()}
        limits = dict(zip(("lower", "upper"), np.array(list(self.ci.values())).T, strict=True))
        held = dict(zip(("conditional_coef", "conditional_lower", "conditional_upper"), self._conditional, strict=True))
        return as_frame({"coefficient": np.array(list(self.coef), object)} | values | limits | held)

    def tables(self) -> dict[str, DataFrame]:
        return super().tables() | {"Coefficients": self.coefficients()}

    def _by_coefficient(self) -> dict[str, Mapping[str, float]]:
        return {"coef": self.coef, "sd": self.sd} | ({"coef_error": self.coef_error} if self.coef_error else {})

    @property
    def count(self) -> int:
        return self.models.space.count

    def _log_total(self) -> float:
        return self.found.log_total - self.null

    def _log_odds(self) -> tuple[Floats, Floats]:
        return self.models.space.prior_log_odds, self.found.log_odds

    def _log_bf(self, model: Any) -> float:
        held = self.names.row(model)
        if lacking := [self.terms[term] for term in np.flatnonzero(held @ self.models.space.needs & ~held)]:
            raise InputError(f"An interaction needs the terms that it is made of. Add {checks.listing(lacking)}.")
        return float(self.models.log_bf(held[None])[0]) - self.null

    @cached_property
    def _inclusion(self) -> Columns:
        columns = super()._inclusion
        found = zip(self.terms, columns["log_inclusion_bf"], strict=True)
        return columns | {"log_inclusion_bf": np.array([self.lower_bounds.get(term, value) for term, value in found])}

    def _term_clause(self, index: int) -> str:
        term = self.terms[index]
        clause = super()._term_clause(index)
        if term in self.lower_bounds:
            clause = f"a bound on the evidence for {apa.term(term)}, BFincl > {apa.ratio(self.lower_bounds[term])}"
        slopes = zip(self.coding.columns, self.coding.owners, self.coding.labels, strict=True)
        for name, label in [(name, label) for name, owner, label in slopes if owner == term][:_SLOPES_IN_A_CLAUSE]:
            estimate, limits = self._if_included(name)
            clause += f", b = {estimate}{f' for {label}' * (name != term)}, {self.percent} CrI {limits}"
        return clause

    def apa(self) -> str:
        held = self.names.always
        method = "Laplace approximation; " * (self.family != "normal") + "sandwich covariance; " * (not self.equal_var)
        kept = f", each with {apa.listed(list(map(apa.term, held)))}" if held else ""
        which = "There" if len(self._shown_terms()) == len(self.terms) else "Among the best supported terms, there"
        best, _, odds = self._lead()
        kind, _, response = self.title.partition(" of ")
        return (
            f"A {kind} of {apa.term(response)} ({method}{self.sample_size()}) averaged over {self._counted()}{kept}. "
            f"The most probable was {self._in_words(best)}, BF = {odds} against the next. "
            f"{which} was {apa.series([self._term_clause(index) for index in self._shown_terms()])}. "
            "Each b and its interval are conditional on the term being in the model."
        )

    def conclusion(self) -> str:
        response, evidence = apa.term(self.coding.formula.response.name), super().conclusion()
        return f"In predicting {response} from {words.counted(self.n, 'row')}, {evidence[0].lower()}{evidence[1:]}"

    def term_columns(self) -> Columns:
        errors = {"inclusion_error": self.inclusion_error, "log_inclusion_bf_error": self.log_inclusion_bf_error}
        columns = super().term_columns() | {name: np.array(list(e.values())) for name, e in errors.items() if e}
        if self.inclusion_error:
            columns["is_lower_bound"] = np.array([term in self.lower_bounds for term in self.terms])
        return columns

    def to_dict(self) -> dict[str, Any]:
        estimates = {name: dict(column) for name, column in self._by_coefficient().items()}
        estimates |= {name: dict(getattr(self, name)) for name in ("ci", "conditional_coef", "conditional_ci")}
        return super().to_dict() | estimates | {"level": self.level, "family": self.family, "caution": self.caution}

    def term_cells(self) -> dict[str, list[str]]:
        cells = super().term_cells()
        if self.inclusion_error and self.log_inclusion_bf_error:
            factors = zip(self.terms, cells.pop("BF incl"), strict=True)
            cells["Error"] = [f"{error:.4f}" for error in self.inclusion_error.values()]
            cells["BF incl"] = [f"> {factor}" if term in self.lower_bounds else factor for term, factor in factors]
            errors = self.log_inclusion_bf_error.values()
            cells["BF error"] = [f"{error:.1%}" if np.isfinite(error) else "" for error in errors]
        return cells

    def grids(self) -> list[Grid]:
        names, caption = list(self.coef), f"Coefficients{_SCALES[self.family]}"
        if len(names) > _SHOWN_COEFFICIENTS:
            names = sorted(names, key=lambda name: -abs(self.coef[name]) / max(self.sd[name], 1e-300))
            names, caption = names[:_SHOWN_COEFFICIENTS], f"{caption}: the clearest {_SHOWN_COEFFICIENTS}"
        cells = {"Coefficient": names}
        cells["If included"], cells[f"{self.percent} interval"] = map(
            list, zip(*map(self._if_included, names), strict=True)
        )
        for header, column in (("Overall mean", self.coef), ("Overall SD", self.sd)):
            cells[header] = [words.number(column[name]) for name in names]
        caption += (
            ". The estimate and its interval are over the models that include the term. The overall figures also "
            "count the other models, as 0."
        )
        models, terms = super().grids()
        if max(len(row[0]) for row in models.rows) > _ROOM_FOR_A_NAME:
            rows = [
                (self._by_difference(index), *row[1:]) for index, row in zip(self.ranking, models.rows, strict=False)
            ]
            models = replace(models, rows=rows, caption=f"{models.caption}. The best is {shorten(self.best, 300)}.")
        return [models, terms, grid_of(cells, caption)]

    def _by_difference(self, index: Any) -> str:
        changes = self.changes_to_best(index)
        name = " ".join(["best", *changes])
        return name if len(name) <= _ROOM_FOR_A_NAME else f"best, with {words.counted(len(changes), 'term')} changed"

    def plots(self) -> Plots:
        from jeffreys.linear import plots

        caption = "Each slope in its own units, averaged over the models that include it."
        labels = f"posterior mean and {self.percent} interval", "Coefficient, if its term is included"
        slopes = plots.of_slopes(self.title, self.conditional_coef, self.conditional_ci, self.sd, caption, *labels)
        terms = sorted(self.terms, key=lambda term: -self.log_inclusion_bf[term])
        return super().plots() | slopes | plots.of_rows(self.observed, terms, is_normal=self.family == "normal")

"""The result of comparing the subsets of a regression's terms."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from textwrap import shorten
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
from numpy.typing import NDArray

from jeffreys.comparison.terms import TermComparison
from jeffreys.numerics.blocks import Floats
from jeffreys.options import FileOptions
from jeffreys.results import apa, words
from jeffreys.results.by_name import ByName
from jeffreys.results.display import Columns, Grid, as_frame, grid_of

if TYPE_CHECKING:
    import pandas as pd

    from jeffreys.plots.layout import Plot

_SHOWN_COEFFICIENTS = 41
_ROOM_FOR_A_NAME = 44


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Regression(TermComparison):
    """The best models of a regression, and averages over all of them.

    Attributes:
        coef: The posterior mean of each coefficient, averaged over models, in which it is 0 where it is absent.
        sd: Its posterior standard deviation.
        inclusion_error: After a search, the Monte Carlo standard error of each `inclusion` probability; else None.
        log_inclusion_bf_error: The same for `log_inclusion_bf`.
        coef_error: The same for `coef`.
        lower_bounds: The terms whose `log_inclusion_bf` a search could only bound from below, with those bounds.
        weights: Each row's inverse variance, with a mean of 1, if the spreads are unequal; else None.
    """

    coef: Mapping[str, float]
    sd: Mapping[str, float]
    inclusion_error: ByName[float] | None = None
    log_inclusion_bf_error: ByName[float] | None = None
    coef_error: ByName[float] | None = None
    lower_bounds: Mapping[str, float]
    weights: Floats | None
    models: int
    log_total: float
    term_log_odds: tuple[Floats, Floats]
    score: Callable[[NDArray[np.bool_]], float]
    predictor: Callable[[Any, FileOptions], Floats]

    def predict(self, data: Any = None, **file: Unpack[FileOptions]) -> Floats:
        """The response's posterior mean, averaged over models, for each row of `data` or of the fitted data.

        A row with a missing predictor gives NaN, and so does a row that the fit dropped.
        """
        return self.predictor(data, file)

    def coefficients(self) -> "pd.DataFrame":
        """One row for each coefficient."""
        values = {name: np.array(list(column.values())) for name, column in self._by_coefficient().items()}
        return as_frame({"coefficient": np.array(list(self.coef), object)} | values)

    def _by_coefficient(self) -> dict[str, Mapping[str, float]]:
        return {"coef": self.coef, "sd": self.sd} | ({"coef_error": self.coef_error} if self.coef_error else {})

    @property
    def count(self) -> int:
        return self.models

    def _log_total(self) -> float:
        return self.log_total

    def _log_odds(self) -> tuple[Floats, Floats]:
        return self.term_log_odds

    def _log_bf(self, model: Any) -> float:
        return self.score(self.names.row(model))

    @cached_property
    def _inclusion(self) -> Columns:
        columns = super()._inclusion
        found = zip(self.terms, columns["log_inclusion_bf"], strict=True)
        return columns | {"log_inclusion_bf": np.array([self.lower_bounds.get(term, value) for term, value in found])}

    def _term_clause(self, index: int) -> str:
        term = self.terms[index]
        if term not in self.lower_bounds:
            return super()._term_clause(index)
        return f"a bound on the evidence for {term}, BFincl > {apa.ratio(self.lower_bounds[term])}"

    def term_columns(self) -> Columns:
        errors = {"inclusion_error": self.inclusion_error, "log_inclusion_bf_error": self.log_inclusion_bf_error}
        columns = super().term_columns() | {name: np.array(list(e.values())) for name, e in errors.items() if e}
        if self.inclusion_error:
            columns["is_lower_bound"] = np.array([term in self.lower_bounds for term in self.terms])
        return columns

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {name: dict(column) for name, column in self._by_coefficient().items()}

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
        names, caption = list(self.coef), "Coefficients, averaged over models"
        if len(names) > _SHOWN_COEFFICIENTS:
            names = sorted(names, key=lambda name: -abs(self.coef[name]) / max(self.sd[name], 1e-300))
            names, caption = names[:_SHOWN_COEFFICIENTS], f"{caption}: the clearest {_SHOWN_COEFFICIENTS}"
        cells = {"Coefficient": names}
        for header, column in (("Mean", self.coef), ("SD", self.sd)):
            cells[header] = [words.number(column[name]) for name in names]
        models, terms = super().grids()
        if max(len(row[0]) for row in models.rows) > _ROOM_FOR_A_NAME:
            rows = [
                (self._by_difference(index), *row[1:]) for index, row in zip(self.ranking, models.rows, strict=False)
            ]
            models = replace(models, rows=rows, caption=f"{models.caption}. The best is {shorten(self.best, 300)}.")
        return [models, terms, grid_of(cells, caption)]

    def _by_difference(self, index: Any) -> str:
        """A model named by what it adds to the best and takes from it, so that long names can be told apart."""
        held, best = self.names.included[index], self.names.included[self.ranking[0]]
        changes = [f" {'+' if held[t] else '−'} {self.terms[t]}" for t in np.flatnonzero(held != best).tolist()]
        name = "best" + "".join(changes)
        return name if len(name) <= _ROOM_FOR_A_NAME else f"best, with {words.counted(len(changes), 'term')} changed"

    def plots(self) -> "dict[str, Plot]":
        from jeffreys.linear.regression import plots

        return plots.of_regression(self)

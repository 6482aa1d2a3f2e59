"""The test of independence, on a table of counts or on rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self, cast

import numpy as np
from scipy.special import polygamma

from jeffreys.hypothesis import base
from jeffreys.hypothesis.base import Description
from jeffreys.hypothesis.contingency import kernel, totals
from jeffreys.hypothesis.priors import EffectPrior
from jeffreys.numerics import two_logits
from jeffreys.numerics.blocks import Floats, choose
from jeffreys.numerics.gamma import log_chi2_sf
from jeffreys.results import words
from jeffreys.results.distribution import Distribution, Tabulated

Labels = tuple[tuple[str, ...], tuple[str, ...]]

_FEW_EVENTS = 2
"""Up to this count, the one event that a uniform prior adds makes a 95% interval miss too often."""
_FIXED = {"poisson": "no total", "joint": "the grand total", "rows": "row totals", "columns": "column totals"}


@dataclass(frozen=True)
class DirichletPrior(EffectPrior):
    """The cells' probabilities are Dirichlet. The effect is the log odds ratio of two rows and two columns."""

    concentration: Floats

    def name(self) -> str:
        return f"Dirichlet({words.setting(self.concentration, 'concentration')})"

    def logpdf(self, effect: Floats) -> Floats:
        return np.asarray(self.after(np.zeros((2, 2))).logpdf(effect))

    def after(self, table: Floats) -> Distribution:
        """The posterior, given those four counts on the first two axes."""
        args = two_logits.anchored(self.side, *kernel.posterior_arms(table, self.concentration))
        return Tabulated(two_logits.log_psi_density, partial(two_logits.psi_edges, self.side), args, self.support)


@dataclass(frozen=True)
class ContingencyTest(base.Test):
    """Tables on the last two axes, with a sampling plan and a Dirichlet prior."""

    prior: DirichletPrior
    cells: Floats
    sampling: str
    labels: Labels
    variables: tuple[str, str]
    present: tuple[Any, Any] | None
    """Which rows and columns each `by` group has; it is tested on those alone. None where all have all."""
    by_default: bool
    """Whether the user left the plan open, so that the priors may suit the table."""

    @property
    def fourfold(self) -> bool:
        """Whether the tables are 2 × 2."""
        return bool(self.cells.shape[-2:] == (2, 2))

    def describe(self) -> Description:
        (height, width), subject = self.cells.shape[-2:], " and ".join(self.variables)
        rows, columns = (" and ".join(own[:2]) for own in self.labels)
        part = f"rows {rows}, columns {columns}"
        adjusted = self.by_default and np.any(abs(self.misleading_part) > 0)
        matched = ", adjusted so that the totals are not evidence" if adjusted else ""
        matched += " where they would mislead" if matched and self.cells.ndim > 2 else ""
        return Description(
            f"Test of independence in a {height} × {width} table",
            "" if self.variables == ("rows", "columns") else " by ".join(self.variables),
            f"independence of {subject}",
            self.prior.hypotheses()[1] if self.prior.side else "dependence",
            f"{self.prior.name()}, with {_FIXED[self.sampling]} fixed{matched}{self.prior.truncation()}",
            "z" if self.prior.side else "χ²",
            "log OR" if self.fourfold else f"log OR ({part})",
            "log odds ratio" if self.fourfold else f"log odds ratio of {part}",
            prior_is_on_effect=False,
            claims=None if self.prior.side else (f"{subject} are independent", f"{subject} are associated"),
        )

    def log_bf10(self) -> Floats:
        evidence = partial(
            kernel.log_bf_of_batch, self.prior.side, self.sampling, concentration=self.prior.concentration
        )
        log_bf10 = self._of_each_table(evidence)
        return log_bf10 - self.misleading_part if self.by_default else log_bf10

    @cached_property
    def misleading_part(self) -> Floats:
        """What the totals add to log BF10 with the row totals fixed, where that can mislead; else 0."""
        return self._of_each_table(partial(totals.misleading_part, a=self.prior.concentration))

    def leanings(self) -> tuple[Any, Any]:
        """Whether the totals still count for H1 in a sparse table, and whether they count strongly for H0."""
        # Below 1, one plan can allow a concentration that is improper for the other's totals.
        a = np.maximum(self.prior.concentration, 1)
        by_columns = self._of_each_table(partial(totals.log_column_factor, a=a))
        by_rows = self._of_each_table(lambda cells: totals.log_column_factor(cells.swapaxes(-2, -1), a))
        if self.by_default:
            # Matching removes the lean of one uneven margin, but not that of two.
            return np.False_, 2 * np.maximum(by_columns, by_rows) < totals.LOG_FOR_H0
        factor = {"rows": by_columns, "columns": by_rows}.get(self.sampling, by_columns + by_rows)
        sparse = totals.is_sparse(self.cells.swapaxes(-2, -1) if self.sampling == "columns" else self.cells)
        return sparse & (factor > totals.LOG_FOR_H1), factor < totals.LOG_FOR_H0

    def _of_each_table(self, function: Callable[[Floats], Floats]) -> Floats:
        if self.present is None:
            return function(self.cells)
        rows, columns = self.present
        shapes, result = np.column_stack([rows.sum(axis=1), columns.sum(axis=1)]), np.full(len(rows), np.nan)
        for height, width in np.unique(shapes[shapes.min(axis=1) > 1], axis=0):
            alike = (shapes[:, 0] == height) & (shapes[:, 1] == width)
            kept = alike[:, None, None] & rows[:, :, None] & columns[:, None, :]
            result[alike] = function(self.cells[kept].reshape(-1, height, width))
        return result

    @cached_property
    def _cells_first(self) -> Floats:
        return np.moveaxis(self.cells, (-2, -1), (0, 1))

    @cached_property
    def chi_square(self) -> Floats:
        """Pearson's, without a correction for continuity. Empty rows and columns add nothing."""
        expected, excess = kernel.departures(self._cells_first)
        return cast(Floats, (excess * excess / (expected + (expected == 0))).sum(axis=(0, 1)))

    @cached_property
    def free(self) -> tuple[Floats, Floats]:
        """One less than the numbers of rows and of columns that are not empty."""
        rows, columns = (np.sign(self.cells.sum(axis=axis)).sum(axis=-1) - 1 for axis in (-1, -2))
        return rows, columns

    def statistic(self) -> Floats:
        if not self.prior.side:
            return self.chi_square
        return cast(Floats, np.copysign(np.sqrt(self.chi_square), kernel.departures(self._cells_first)[1][0, 0]))

    def df(self) -> Floats | None:
        return None if self.prior.side else self.free[0] * self.free[1]

    def log_p_value(self) -> Floats:
        if self.prior.side:
            return super().log_p_value()
        return log_chi2_sf(self.chi_square, np.maximum(self.free[0] * self.free[1], 1))

    @np.errstate(divide="ignore", invalid="ignore")
    def estimate(self) -> Floats:
        table = self._cells_first
        return cast(Floats, np.log(table[0, 0] * table[1, 1] / (table[0, 1] * table[1, 0])))

    def standard_error(self) -> Floats:
        expected = kernel.departures(self._cells_first)[0]
        return cast(Floats, np.sqrt(polygamma(1, expected[:2, :2] + self.prior.concentration).sum(axis=(0, 1))))

    def posterior(self) -> Distribution:
        return self.part((0, 1), (0, 1))

    def is_pulled(self) -> Any:
        least = self._cells_first[:2, :2].min(axis=(0, 1))
        return (least <= _FEW_EVENTS) & self.by_default & (self.prior.concentration == 1)

    def relaxed(self, where: Any) -> Self:
        return replace(self, prior=replace(self.prior, concentration=choose(where, 0.5, 1)))

    def part(self, rows: Sequence[int], columns: Sequence[int]) -> Distribution:
        """The posterior of the log odds ratio of two rows and two columns."""
        table = self._cells_first[list(rows)][:, list(columns)]
        if self.present is not None:
            table = np.where(
                self.present[0][:, rows].all(axis=1) & self.present[1][:, columns].all(axis=1), table, np.nan
            )
        return self.prior.after(table)

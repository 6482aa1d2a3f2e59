"""The result of a test of independence."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from jeffreys import names
from jeffreys.errors import InputError
from jeffreys.hypothesis.contingency.test import ContingencyTest, Labels
from jeffreys.hypothesis.evidence import Evidence
from jeffreys.hypothesis.groups import Rates
from jeffreys.numerics.blocks import Floats
from jeffreys.results import apa, words
from jeffreys.results.display import Columns, DataPlot, Grid, Value, View
from jeffreys.results.distribution import Distribution

_MOST_COLUMNS = 8
_EVEN_TOTALS = (
    "In so sparse a table, even totals pass for dependence under this plan's priors. Leave sampling at its default, "
    "which allows for that."
)
_UNEVEN_TOTALS = (
    "The categories' totals are uneven, and H1's prior expects even ones, so the totals alone can count strongly "
    'for H0. To test an outcome of two values, use proportions, or glm with family="binomial"; otherwise merge rare '
    "categories."
)


class ContingencyEvidence(Evidence):
    """`Evidence` that also gives the table, Cramér's V, and the posterior of any of its log odds ratios."""

    test: ContingencyTest

    @cached_property
    def caution(self) -> Value:
        """Where the table's totals, and not its pattern, may have decided the verdict."""
        (even, uneven), for_h1 = self.test.leanings(), np.asarray(self.log_bf10) > 0
        which = (even & for_h1) + 2 * (uneven & ~for_h1)
        return self._per_test(np.array(["", _EVEN_TOTALS, _UNEVEN_TOTALS], object)[which])

    @property
    def table(self) -> Floats:
        """The counts, on the last two axes."""
        return self.test.cells.copy()

    @property
    def labels(self) -> Labels:
        """The labels of its rows, and of its columns."""
        return self.test.labels

    @property
    def cramers_v(self) -> Value:
        """The observed Cramér's V. It describes the sample, and overstates a weak dependence."""
        with np.errstate(invalid="ignore"):
            return self._per_test(np.sqrt(self.test.chi_square / (self.tally.n * np.minimum(*self.test.free))))

    def log_odds_ratio(self, rows: Sequence[Any], columns: Sequence[Any]) -> Distribution:
        """The posterior under H1 of the log odds ratio of two rows and two columns, named by their labels.

        In a bare table the labels are 1, 2, 3 and so on.
        """
        chosen = [
            names.two_levels(*parts) for parts in zip(self.labels, (rows, columns), self.test.variables, strict=True)
        ]
        if self.one_sided and chosen != [(0, 1), (0, 1)]:
            raise InputError("A one-sided test has one log odds ratio, in the table's own order. Use posterior.")
        return self.test.part(*chosen)

    def details(self) -> Columns:
        return super().details() | {"cramers_v": self.cramers_v}

    def extra_facts(self) -> list[tuple[str, str]]:
        return [("Cramér's V", f"{words.number(self.cramers_v)}, as observed")] if self.cramers_v >= 0 else []

    def groups(self, at: Any = ...) -> Rates:
        cells, (lines, columns), (down, across) = self.test.cells[at], self.labels, self.test.variables
        totals = np.broadcast_to(cells.sum(axis=-1, keepdims=True), cells.shape)
        with np.errstate(invalid="ignore"):
            expected = totals * cells.sum(axis=-2, keepdims=True) / totals.sum(axis=-2, keepdims=True)
        labels = {
            down: [line for line in lines for _ in columns],
            across + "_key" * (across == down): columns * len(lines),
        }
        flat = [array.reshape(*cells.shape[:-2], -1) for array in (cells, totals, expected)]
        return Rates(labels, "Share of its row", flat[0], flat[1], flat[2])

    def descriptive_grid(self, most: int) -> Grid | None:
        lines, columns = self.labels
        if np.ndim(self.log_bf10) or len(lines) > most or len(columns) > _MOST_COLUMNS:
            return None
        rows = [
            [
                label,
                *(f"{words.given(count)} ({count / max(sum(line), 1):.0%})" for count in line),
                words.given(sum(line)),
            ]
            for label, line in zip(lines, self.test.cells.tolist(), strict=True)
        ]
        down, across = self.test.variables
        return Grid([down, *columns, "n"], rows, f"Counts of {down} by {across}, with their shares of each row:")

    def data_plot(self) -> DataPlot:
        from jeffreys.hypothesis.contingency import plots

        return super().data_plot() if np.ndim(self.log_bf10) else plots.of_table(self)

    def observed_for_paper(self) -> str:
        return f"Cramér's V was {apa.statistic(self.cramers_v).removeprefix('0')}." if self.cramers_v > 0 else ""

    def view(self, rows: int = 15) -> View:
        view, (lines, columns) = super().view(rows), self.labels
        notes = list(view.notes)
        if not self.test.fourfold:
            free = (len(lines) - 1) * (len(columns) - 1)
            notes.insert(
                0, f"The Bayes factor covers the whole table. The effect shown is one of its {free:,} free odds ratios."
            )
        return replace(view, notes=notes)

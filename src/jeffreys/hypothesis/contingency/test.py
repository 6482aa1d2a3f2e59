"""The test of independence, on a table of counts or on rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Unpack, cast

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_ndtr, polygamma

from jeffreys import checks, names
from jeffreys.errors import InputError
from jeffreys.hypothesis import base
from jeffreys.hypothesis.binomial.kernel import MOST_TRIALS
from jeffreys.hypothesis.contingency import kernel, totals
from jeffreys.hypothesis.diagnosis import Description, History, Tally
from jeffreys.hypothesis.evidence import Evidence
from jeffreys.hypothesis.rates import FEW_EVENTS, with_jeffreys_label
from jeffreys.numerics import special, two_logits
from jeffreys.numerics.blocks import Floats
from jeffreys.numerics.gamma import log_chi2_sf
from jeffreys.options import Alternative, FileOptions, Sampling
from jeffreys.results import words
from jeffreys.results.call import records_call
from jeffreys.results.display import Columns, Grid, Value, View
from jeffreys.results.distribution import Distribution, Tabulated, half_line

Labels = tuple[tuple[str, ...], tuple[str, ...]]

_FIXED = {"poisson": "no total", "joint": "the grand total", "rows": "row totals", "columns": "column totals"}
_LARGEST_SHOWN = 20, 8
_EVEN_TOTALS = (
    "In so sparse a table, even totals pass for dependence under this plan's priors. Leave sampling at its default, "
    "which allows for that."
)
_UNEVEN_TOTALS = (
    "The categories' totals are uneven, and H1's prior expects even ones, so the totals alone can count strongly "
    'for H0. To test an outcome of two values, use proportions, or glm with family="binomial"; otherwise merge rare '
    "categories."
)


@records_call
def contingency(
    rows: Any,
    columns: ArrayLike | str | Sequence[str] | None = None,
    *,
    data: Any = None,
    count: ArrayLike | str | None = None,
    sampling: Sampling | None = None,
    concentration: float = 1,
    alternative: Alternative = "two-sided",
    by: ArrayLike | str | None = None,
    **file: Unpack[FileOptions],
) -> "ContingencyEvidence":
    """The Bayesian test of independence in a contingency table.

    H0 is that rows and columns are independent; under H1 the cells have a Dirichlet prior. `posterior` is that of the
    log odds ratio of the first two rows and columns, which for a 2 × 2 table is the whole effect.

    Args:
        rows: A table of counts, or a stack of them. With `columns`, each observation's row label instead.
        columns: Each observation's column label. With `data`, a list of names gives a column of counts for each label.
        data: A path or a frame, whose columns the other arguments then name.
        count: How many observations each line of the data stands for.
        sampling: What the design fixed: nothing ("poisson"), the total ("joint"), or the totals of the "rows" or of the
            "columns". By default it is "rows", and where the totals alone would sway the verdict, H0's prior on them
            is matched to H1's. A plan that is named gives JASP's test on every table.
        concentration: The weight of the prior in each cell; 1 is uniform.
        alternative: For 2 × 2 tables. "greater" truncates the prior to a positive log odds ratio.
        by: One column or a list of them: one test is run for each of their values.
        **file: How to read a path.

    Examples:
        >>> result = jf.contingency([[30, 10], [15, 25]])
        >>> round(result.bf10, 1), round(result.posterior.median(), 2)
        (81.8, 1.56)

    References:
        Gunel and Dickey (1974), doi:10.1093/biomet/61.3.545; Jamil et al. (2017), doi:10.3758/s13428-016-0739-8.
    """
    side, running = checks.side(alternative), None
    checks.file_options(file, data)
    if columns is None:
        if data is not None or count is not None or by is not None or isinstance(rows, str):
            raise InputError("Give rows and columns, the two labels of each observation; or only a table of counts.")
        cells, labels = _given_table(rows)
        variables, tally, faults, present = ("rows", "columns"), Tally(0), [], None
    else:
        found, variables = _gathered(rows, columns, count, data, file, by)
        cells, labels, running = found.cells, (found.row_labels, found.column_labels), found.running
        tally, faults, present = Tally(0, found.dropped, 0, found.keys), found.faults, found.present
        for name, own, seen in zip(variables, labels, present, strict=True):
            listed = "" if found.keys or not own else f" ({checks.listing(own)})"
            faults.append(
                (seen.sum(axis=-1) < 2, f"{name!r} has fewer than two categories{listed}: a table needs two.")
            )
    total = cells.sum(axis=(-2, -1))
    faults += [
        (total == 0, "The table is empty."),
        (total > MOST_TRIALS, f"The table's total exceeds {MOST_TRIALS:g}."),
    ]
    note, failed = base.reasons(faults)
    if min(cells.shape[-2:]) < 2:
        raise InputError(f"No group can be tested. The first: {note.flat[0]}")
    plan = "rows" if sampling is None else sampling
    prior = base.option("concentration", kernel.checked_prior(concentration, plan, side, *cells.shape[-2:]), True)
    cells = np.where(np.asarray(failed)[..., None, None], np.nan, cells)
    test = ContingencyTest(
        cells, plan, prior, side, labels, variables, present if tally.keys else None, sampling is None
    )
    history = running and partial(_history, test, running)
    return cast(
        ContingencyEvidence, base.conclude(test, replace(tally, n=total, note=note), history, ContingencyEvidence)
    )


def _given_table(table: Any) -> tuple[Floats, Labels]:
    """The counts, under their own labels if they are a pandas frame."""
    cells = np.array(kernel.checked_table(table), float)
    if cells.ndim == 2 and np.isnan(cells).any():
        raise InputError("The table has a missing count. If nothing was observed there, put 0.")
    labelled = hasattr(table, "index") and hasattr(table, "columns")
    axes = (table.index, table.columns) if labelled else (range(1, size + 1) for size in cells.shape[-2:])
    row_labels, column_labels = (tuple(map(str, axis)) for axis in axes)
    _refuse_totals(cells, (row_labels, column_labels))
    return cells, (row_labels, column_labels)


def _refuse_totals(cells: Floats, labels: Labels) -> None:
    for axis, own in zip((-2, -1), labels, strict=True):
        for index, label in enumerate(own):
            if names.folded(label) in ("all", "total", "sum") and np.all(
                2 * cells.take(index, axis) == cells.sum(axis)
            ):
                raise InputError(f"{label!r} holds the table's totals, which would count everything twice. Remove it.")


def _gathered(
    rows: Any, columns: Any, count: Any, data: Any, file: FileOptions, by: Any
) -> tuple[Any, tuple[str, str]]:
    from jeffreys.data import counts, table

    if rows is None:
        raise InputError("rows, the label of each observation's row, is missing.")
    if data is not None and isinstance(columns, list | tuple):
        if count is not None or len({names.folded(name) for name in columns}) < max(2, len(columns)):
            raise InputError("A list in columns names two or more different columns of counts, and takes no count.")
        roles = {f"count{index}": name for index, name in enumerate(columns)}
        loaded = table.load(data, roles, {"rows": rows}, file, by, whole_rows=True)
        found, variables = counts.laid_out(loaded, list(roles)), (loaded.names["rows"], "columns")
    else:
        loaded = table.load(data, {"count": count}, {"rows": rows, "columns": columns}, file, by)
        found, variables = counts.crossed(loaded), (loaded.names["rows"], loaded.names["columns"])
    if count is not None or (isinstance(columns, list | tuple) and data is not None):
        _refuse_totals(found.cells, (found.row_labels, found.column_labels))
    return found, variables


@dataclass(frozen=True)
class ContingencyTest(base.Test):
    """Tables on the last two axes, with a sampling plan and a Dirichlet prior."""

    cells: Floats
    sampling: str
    concentration: Floats
    side: int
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
        weight = base.shown(self.concentration, "concentration")
        adjusted = self.by_default and np.any(abs(self.misleading_part) > 0)
        matched = ", adjusted so that the totals are not evidence" if adjusted else ""
        matched += " where they would mislead" if matched and self.cells.ndim > 2 else ""
        return Description(
            f"Test of independence in a {height} × {width} table",
            "" if self.variables == ("rows", "columns") else " by ".join(self.variables),
            f"independence of {subject}",
            f"log OR {base.relation(self.side)} 0" if self.side else "dependence",
            f"Dirichlet({weight}), with {_FIXED[self.sampling]} fixed{matched}{base.truncation(self.side, 'log OR')}",
            "z" if self.side else "χ²",
            "log OR" if self.fourfold else f"log OR ({part})",
            "log odds ratio" if self.fourfold else f"log odds ratio of {part}",
        )

    def log_bf10(self) -> Floats:
        evidence = partial(kernel.log_bf_of_batch, self.side, self.sampling, concentration=self.concentration)
        log_bf10 = self._of_each_table(evidence)
        return log_bf10 - self.misleading_part if self.by_default else log_bf10

    @cached_property
    def misleading_part(self) -> Floats:
        """What the totals add to log BF10 with the row totals fixed, where that can mislead; else 0."""
        return self._of_each_table(partial(totals.misleading_part, a=self.concentration))

    def leanings(self) -> tuple[Any, Any]:
        """Whether the totals still count for H1 in a sparse table, and whether they count strongly for H0."""
        # Below 1, one plan can allow a concentration that is improper for the other's totals.
        a = np.maximum(self.concentration, 1)
        by_columns = self._of_each_table(partial(totals.log_column_factor, a=a))
        by_rows = self._of_each_table(lambda cells: totals.log_column_factor(cells.swapaxes(-2, -1), a))
        if self.by_default:
            # Matching removes the lean of one uneven margin, but not that of two.
            return np.False_, 2 * np.maximum(by_columns, by_rows) < totals.LOG_FOR_H0
        factor = {"rows": by_columns, "columns": by_rows}.get(self.sampling, by_columns + by_rows)
        sparse = self.cells.mean(axis=(-2, -1)) < totals.SPARSE * (not self.fourfold)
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
        return (excess * excess / (expected + (expected == 0))).sum(axis=(0, 1))

    @cached_property
    def free(self) -> tuple[Floats, Floats]:
        """One less than the numbers of rows and of columns that are not empty."""
        rows, columns = (np.sign(self.cells.sum(axis=axis)).sum(axis=-1) - 1 for axis in (-1, -2))
        return rows, columns

    def statistic(self) -> Floats:
        if not self.side:
            return self.chi_square
        return np.copysign(np.sqrt(self.chi_square), kernel.departures(self._cells_first)[1][0, 0])

    def df(self) -> Floats | None:
        return None if self.side else self.free[0] * self.free[1]

    def log_p_value(self) -> Floats:
        if self.side:
            return special.log_p_value(log_ndtr(-np.sqrt(self.chi_square)), self.statistic(), self.side)
        return log_chi2_sf(self.chi_square, np.maximum(self.free[0] * self.free[1], 1))

    @np.errstate(divide="ignore", invalid="ignore")
    def estimate(self) -> Floats:
        table = self._cells_first
        return np.log(table[0, 0] * table[1, 1] / (table[0, 1] * table[1, 0]))

    def standard_error(self) -> Floats:
        expected = kernel.departures(self._cells_first)[0]
        return np.sqrt(polygamma(1, expected[:2, :2] + self.concentration).sum(axis=(0, 1)))

    def log_prior(self, effect: Floats) -> Floats:
        return np.asarray(self._log_odds_ratio(np.zeros((2, 2))).logpdf(effect))

    def posterior(self) -> Distribution:
        return self.part((0, 1), (0, 1))

    def part(self, rows: Sequence[int], columns: Sequence[int]) -> Distribution:
        """The posterior of the log odds ratio of two rows and two columns."""
        table = self._cells_first[list(rows)][:, list(columns)]
        if self.present is not None:
            table = np.where(
                self.present[0][:, rows].all(axis=1) & self.present[1][:, columns].all(axis=1), table, np.nan
            )
        return self._log_odds_ratio(table)

    def _log_odds_ratio(self, table: Floats) -> Distribution:
        args = two_logits.anchored(self.side, *kernel.posterior_arms(table, self.concentration))
        edges = partial(two_logits.psi_edges, self.side)
        return Tabulated(two_logits.log_psi_density, edges, args, half_line(self.side))


class ContingencyEvidence(Evidence):
    """`Evidence` that also gives the table, Cramér's V, and the posterior of any of its log odds ratios."""

    test: ContingencyTest

    @cached_property
    def caution(self) -> Value:
        """Where the table's totals, and not its pattern, may have decided the verdict."""
        (even, uneven), for_h1 = self.test.leanings(), np.asarray(self.log_bf10) > 0
        which = (even & for_h1) + 2 * (uneven & ~for_h1)
        return self._per_test(np.array(["", _EVEN_TOTALS, _UNEVEN_TOTALS], object)[which])

    @cached_property
    def effect(self) -> Distribution:
        """The untruncated posterior; by default under the Jeffreys prior where one of its cells is nearly empty."""
        if not self._nearly_empty.any():
            return super().effect
        return replace(self.test, side=0, concentration=np.where(self._nearly_empty, 0.5, 1)[()]).posterior()

    @cached_property
    def _nearly_empty(self) -> Any:
        least = self.test.cells[..., :2, :2].min(axis=(-2, -1))
        return (least <= FEW_EVENTS) & self.test.by_default & (self.test.concentration == 1)

    def _reported_effect(self) -> Columns:
        return with_jeffreys_label(super()._reported_effect(), self._nearly_empty)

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
        if self.test.side and chosen != [(0, 1), (0, 1)]:
            raise InputError("A one-sided test has one log odds ratio, in the table's own order. Use posterior.")
        return self.test.part(*chosen)

    def details(self) -> Columns:
        return super().details() | {"cramers_v": self.cramers_v}

    def extra_facts(self) -> list[tuple[str, str]]:
        return [("Cramér's V", f"{words.number(self.cramers_v)}, as observed")] if self.cramers_v >= 0 else []

    def view(self, rows: int = 15) -> View:
        view, (lines, columns) = super().view(rows), self.labels
        grids, notes = list(view.grids), list(view.notes)
        if not np.ndim(self.log_bf10) and len(lines) <= _LARGEST_SHOWN[0] and len(columns) <= _LARGEST_SHOWN[1]:
            cells = [[label, *map(words.given, line)] for label, line in zip(lines, self.test.cells, strict=True)]
            grids.append(Grid(["", *columns], cells))
        if not self.test.fourfold:
            free = (len(lines) - 1) * (len(columns) - 1)
            notes.insert(
                0, f"The Bayes factor covers the whole table. The effect shown is one of its {free:,} free odds ratios."
            )
        # The prior is on the cells, not on the effect that is shown.
        facts = [(name, self.description.prior if name == "Prior" else text) for name, text in view.facts]
        return View(view.title, facts, grids, notes)


def _history(test: ContingencyTest, running: Callable[[], Floats]) -> History:
    cells = running()
    return base.history_of(cells.sum(axis=(1, 2)), replace(test, cells=cells))

"""Many pairs of columns in memory, and the result of testing them all."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from jeffreys.data.in_memory import Rows
from jeffreys.data.labels import encode
from jeffreys.data.summary import Cells, Powers, Summary, about_means
from jeffreys.errors import InputError
from jeffreys.hypothesis.base import Test
from jeffreys.hypothesis.correlation import pairs
from jeffreys.hypothesis.correlation.test import CorrelationEvidence
from jeffreys.hypothesis.groups import Means
from jeffreys.hypothesis.tally import Tally
from jeffreys.numerics.blocks import Floats, Indices, Mask
from jeffreys.results.display import Columns, Plots, Result, plain

if TYPE_CHECKING:
    from jeffreys.data.table import Table

MOST_TESTS = 13_000_000
"""Every pair of 5,000 columns. Their moments take about 4 GB."""
_CANCELLED = 1e-3
"""Where a pair's rows keep less than this share of their squares about the whole column's mean, digits were lost."""


@dataclass(frozen=True)
class Pairs:
    """Columns, and which of them to correlate in each group of rows. The tests go group by group."""

    values: Floats
    """One row for each column. The rows of the data are in the order of their groups."""
    columns: Sequence[str]
    first: Indices
    second: Indices
    by: dict[str, NDArray[Any]] = field(default_factory=dict)
    sizes: Indices | None = None
    """With `by`, the number of rows in each group."""
    unkeyed: Mask | np.bool_ = np.False_
    is_matrix: bool = False

    @classmethod
    def of_table(cls, table: "Table", first: Any, second: Any) -> Self:
        """The table's numbers, brought into memory."""
        rows, roles = table.rows(), [role for role in table.names if role not in table.keys]
        values, names = np.array([rows[role] for role in roles], float), [table.names[role] for role in roles]
        if not values.size:
            raise InputError("The data have no rows.")
        if not table.keys:
            return cls(values, names, np.asarray(first), np.asarray(second))
        from jeffreys.data.in_engine import grouped

        group, by, unkeyed = grouped(table, {role: encode(rows[role], table.orders.get(role)) for role in table.keys})
        _check_size(len(unkeyed) * len(first))
        values = values[:, np.argsort(group, kind="stable")]
        return cls(values, names, np.asarray(first), np.asarray(second), by, np.bincount(group), unkeyed)

    @property
    def contrast(self) -> str:
        """The columns in words."""
        listed = self.columns if len(self.columns) <= 8 else [*self.columns[:3], f"{len(self.columns) - 3:,} more"]
        return f"{', '.join(listed[:-1])} and {listed[-1]}"

    def groups(self) -> Iterator[Floats]:
        """The values in each group of rows."""
        return iter([self.values] if self.sizes is None else np.split(self.values, self.sizes.cumsum()[:-1], axis=1))

    def keys(self) -> dict[str, NDArray[Any]]:
        """The keys of `by`, then the names of each pair."""
        if not self.is_matrix:
            return self.by
        keys = {name: self.per_test(key) for name, key in self.by.items()}
        names, count = np.array(self.columns, object), np.size(self.unkeyed)
        ends = zip("xy", (self.first, self.second), strict=True)
        return keys | {key + "_key" * (key in keys): names[np.tile(end, count)] for key, end in ends}

    def per_test(self, of_groups: Any) -> Any:
        """Each group's value, once for each pair."""
        return np.repeat(of_groups, len(self.first))

    @np.errstate(all="ignore")
    def fit(self) -> tuple[pairs.Fit, Cells, list[tuple[Any, str]]]:
        """As `pairs.fit_of`, for every test."""
        fits, all_cells, all_faults = zip(
            *(pairs.fit_of(_Products(values, self.first, self.second)) for values in self.groups()), strict=True
        )
        if self.sizes is None:
            return fits[0], replace(all_cells[0], keys=self.keys()), all_faults[0]
        fit = pairs.Fit(*map(np.concatenate, zip(*fits, strict=True)))
        faults = [(self.per_test(self.unkeyed), all_faults[0][0][1])]
        faults += [(np.concatenate([c for c, _ in each]), each[0][1]) for each in [*zip(*all_faults, strict=True)][1:]]
        n = fit.n * ~faults[0][0]
        return fit, Cells([], self.per_test(self.sizes), n, {}, [], {}, [], keys=self.keys()), faults


def chosen(x: Sequence[Any], y: Sequence[Any] | None) -> tuple[dict[str, Any], Indices, Indices]:
    """Every pair within `x`, or each of `x` with each of `y`: the columns by role, and the pairs' positions."""
    place = {name: at for at, name in enumerate(dict.fromkeys([*x, *(y or ())]))}
    if len(place) < 2 or not x or y == [] or any(len(set(names)) < len(names) for names in (x, y or ())):
        raise InputError("A matrix of correlations needs two or more columns, each named once.")
    _check_size(len(x) * (len(x) - 1) // 2 if y is None else len(x) * len(y))
    first, second = np.triu_indices(len(x), 1) if y is None else np.indices((len(x), len(y))).reshape(2, -1)
    if y is not None:
        second = np.array([place[name] for name in y])[second]
        first, second = first[first != second], second[first != second]
    return {f"c{at}": name for name, at in place.items()}, first, second


def _check_size(tests: int) -> None:
    if tests > MOST_TESTS:
        raise InputError(f"That is {tests:,} correlations, and the limit is {MOST_TESTS:,}. Take the columns in parts.")


@dataclass(frozen=True)
class _Products:
    """A `Source` whose groups are pairs of columns. The sums of all pairs are products of matrices."""

    values: Floats
    first: Indices
    second: Indices
    running = False
    over_time = None

    @property
    def names(self) -> dict[str, str]:
        return {"x": "x", "y": "y"}

    def reduce(self, *summaries: Summary) -> list[Cells]:
        cells, (summary,) = self._cells, summaries
        if not summary.detrended:
            return [cells]
        xx, xy, yy = (cells.moments[powers] for powers in summary.moments)
        moments = {powers: np.full(len(xx), np.nan) for powers in summary.moments}
        close = (xy / xx * xy / yy > 1 - 2 * pairs.NEARLY_PERFECT) & (cells.n >= 3)
        return [self._redone(replace(cells, moments=moments), close, summary, with_means=False)]

    def _redone(self, cells: Cells, chosen: Mask, summary: Summary, with_means: bool = True) -> Cells:
        """The chosen pairs' moments from their own rows alone."""
        for at in np.flatnonzero(chosen):
            ends = self.first[at], self.second[at]
            (own,) = Rows(dict(zip("xy", self._scaled[list(ends)], strict=True)), self.names).reduce(summary)
            for powers in summary.moments:
                cells.moments[powers][at] = own.moments[powers]
            for mean, own_mean in zip(cells.means, own.means, strict=True) if with_means else ():
                mean[at] = own_mean
        return cells

    @cached_property
    def _scaled(self) -> Floats:
        """Each column in a power of two near its largest value, in which fourth powers stay in range."""
        largest = np.fmax(np.fmax.reduce(self.values, axis=1), -np.fmin.reduce(self.values, axis=1))
        factors: Floats = np.ldexp(1.0, -np.clip(np.frexp(largest)[1], -1000, 1000))
        return self.values * factors[:, None]

    @cached_property
    def _cells(self) -> Cells:
        present, size = ~np.isnan(self._scaled), self.values.shape[1]
        is_whole, (first, second) = present.all(), (self.first, self.second)
        deviations = self._scaled.copy() if is_whole else np.where(present, self._scaled, 0)
        centre, counts = np.zeros(len(present)), size if is_whole else np.maximum(present.sum(axis=1), 1)
        for _ in range(2):  # a mean far from zero is rounded by enough to matter
            centre += (step := deviations.sum(axis=1) / counts)
            deviations -= step[:, None] if is_whole else step[:, None] * present
        squares = deviations * deviations
        powers = [present if is_whole else present.astype(float), deviations, squares, squares * deviations]
        powers.append(squares * squares)
        rows, columns = (np.flatnonzero(np.bincount(ends)) for ends in (first, second))
        is_square = len(rows) + len(columns) > len(present)
        place = first * len(present) + second
        if not is_square:
            place = np.searchsorted(rows, first) * len(columns) + np.searchsorted(columns, second)
        sums: dict[Powers, Floats] = {}
        for p, q in pairs.SUMMARY.moments if is_whole else [(0, 0), *pairs.SUMMARY.lower_powers]:
            if is_whole and not p * q:
                sums[p, q] = powers[p + q].sum(axis=1)[first if p else second]
            elif not is_square:
                sums[p, q] = (powers[p][rows] @ powers[q][columns].T).take(place)
            elif p >= q:
                product = powers[p] @ powers[q].T
                sums[p, q] = product.take(place)
                sums[q, p] = product.T.take(place) if p > q else sums[p, q]
        total = np.full(len(first), float(size))
        if is_whole:
            return Cells([], total, total, {}, [centre[first], centre[second]], sums, [1.0, 1.0])
        n = sums.pop((0, 0))
        offsets, moments = about_means(n, sums, pairs.SUMMARY.moments)
        means = [centre[first] + offsets[0], centre[second] + offsets[1]]
        kept = (moments[2, 0] >= _CANCELLED * sums[2, 0]) & (moments[0, 2] >= _CANCELLED * sums[0, 2])
        return self._redone(Cells([], total, n, {}, means, moments, [1.0, 1.0]), ~kept & (n >= 3), pairs.SUMMARY)


@dataclass(frozen=True, repr=False, eq=False)
class Matrix(CorrelationEvidence):
    """`Evidence` for pairs of columns, whose names are the keys `x` and `y`."""

    variables: Means | None = None
    """Each column's size, mean and sd, where there is one group of rows."""

    @classmethod
    @np.errstate(all="ignore")
    def of_pairs(cls, found: Pairs, test: Test, tally: Tally) -> Self:
        variables = None
        if tally.samples:
            n, mean, sd, _ = np.array(tally.samples.arms).T
            variables = Means({"variable": found.columns}, "Value", n, mean, sd)
        elif found.sizes is None:
            missing = np.isnan(found.values)
            n, values = missing.shape[1] - missing.sum(axis=1, dtype=float), np.where(missing, 0, found.values)
            values -= (mean := values.sum(axis=1) / n)[:, None]
            values[missing] = 0
            sd = np.sqrt(np.vecdot(values, values) / (n - 1))
            variables = Means({"variable": found.columns}, "Value", n, mean, sd)
        return cls(test, tally, plain(test.log_bf10()), variables=variables, shares_rows=True)

    def groups(self, at: Any = ...) -> None:
        return None

    def descriptive_columns(self) -> Columns:
        return self.variables.columns({}) if self.variables else {}

    def descriptive_grid(self, most: int) -> Any:
        return Result.descriptive_grid(self, most)

    def plots(self) -> Plots:
        from jeffreys.hypothesis.correlation import plots

        return ({"matrix": plots.of_matrix(self)} if len(self.keys) == 2 else {}) | super().plots()

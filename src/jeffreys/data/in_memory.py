"""Reduce rows that are in memory, all at once or as they came in."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, partial, reduce
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from jeffreys import checks
from jeffreys.data.labels import check_cells, encode
from jeffreys.data.summary import Cells, Powers, Summary, about_means, products
from jeffreys.errors import InputError
from jeffreys.numerics.blocks import ZERO, Floats, Indices, Mask, scalar
from jeffreys.results.display import as_python

MOST_LOOKS = 2000
"""More points than this could not be told apart in a plot."""
_BLOCK = 2**13
"""So many rows' powers fit the processor's cache."""
_MOST_RUNNING_CELLS = 5000
_PLAIN_SQUARES = 2.0**200
"""With a sum of squares within this factor of 1, even fourth powers stay in range, and values need no other unit."""


@dataclass(frozen=True)
class Rows:
    """A `Source` of NumPy arrays, which nobody else may change. Columns summarised apart may differ in length."""

    columns: Mapping[str, NDArray[Any]]
    names: Mapping[str, str]
    running: bool = False
    orders: Mapping[str, list[Any]] = field(default_factory=dict)
    """For the roles whose labels have an order of their own, that order."""

    @property
    def over_time(self) -> "Callable[[], Rows]":
        return partial(replace, self, running=True)

    @np.errstate(all="ignore")
    def reduce(self, *summaries: Summary) -> list[Cells]:
        if not self.running:
            return [self._reduce(summary) for summary in summaries]
        # Separate columns have no common order, so they are taken to grow in proportion.
        sizes = [len(self.columns[(*summary.columns, *summary.splits)[0]]) for summary in summaries]
        order = np.argsort(np.concatenate([(np.arange(size) + 0.5) / size for size in sizes]), kind="stable")
        last_rows = looks(len(order))
        first_looks = np.split(np.searchsorted(last_rows, np.argsort(order)), np.cumsum(sizes)[:-1])
        return [self._reduce(*pair, len(last_rows)) for pair in zip(summaries, first_looks, strict=True)]

    def _reduce(self, summary: Summary, first_look: Indices | None = None, looks: int = 0) -> Cells:
        size = len(self.columns[(summary.columns or summary.splits)[0]])
        levels, cell, shape = self._cells(summary.splits, size, looks) if summary.splits else ([], None, ())
        everything = complete = _Adder(size, cell, shape, first_look, looks)
        masked = numbers = {role: self.columns[role] for role in summary.columns}
        # A sum of squares is the quickest pass that shows a missing value, and it also shows the values' size.
        squares = [column.dot(column) for column in numbers.values()]
        if any(map(math.isnan, squares)):
            whole = ~reduce(np.logical_or, map(np.isnan, numbers.values()))
            masked = {role: np.where(whole, column, np.nan) for role, column in numbers.items()}
            numbers, complete = {role: column[whole] for role, column in numbers.items()}, everything.among(whole)
        terms = summary.totals({**self.columns, **masked})
        totals = terms and {name: everything(np.where(term == term, term, 0.0)) for name, term in terms.items()}
        variables, n = summary.variables(numbers), complete.count()
        if summary.difference or complete is not everything:
            squares = [values.dot(values) for values in variables]
        magnitude = abs(numbers[summary.columns[0]]).max(initial=0) if summary.difference else 0.0
        rows = n if complete is everything else everything.count()
        return Cells(levels, rows, n, totals, *_moments(summary, variables, squares, complete, n), magnitude)

    def _cells(self, splits: tuple[str, ...], size: int, looks: int) -> tuple[list[Any], Indices, tuple[int, ...]]:
        """The labels of each split, each row's cell, and the shape of the table of cells."""
        coded = [encode(self.columns[role], self.orders.get(role)) for role in splits]
        shape = tuple(len(labels) + 1 for labels, _ in coded)
        check_cells([self.names[role] for role in splits], math.prod(shape), size)
        if looks and math.prod(count - 1 for count in shape) > _MOST_RUNNING_CELLS:
            raise InputError(f"The evidence as the data came in is limited to tables of {_MOST_RUNNING_CELLS:,} cells.")
        cell = np.ravel_multi_index([codes for _, codes in coded], shape)
        return [as_python(labels) for labels, _ in coded], cell, shape


@dataclass(slots=True)
class _Adder:
    """Sums by cell; with `first_look`, the sums up to each look. Without splits there is one cell and no `cell`."""

    size: int
    cell: Indices | None
    shape: tuple[int, ...]
    first_look: Indices | None = None
    looks: int = 0

    def __call__(self, values: Floats) -> Floats:
        if self.cell is None and self.first_look is None:
            total: Floats = np.add.reduce(values, dtype=float)
            return total
        cells, place = math.prod(self.shape), 0 if self.cell is None else self.cell
        if self.first_look is None:
            return np.bincount(place, values, cells).reshape(self.shape).astype(float)
        by_look = np.bincount(self.first_look * cells + place, values, self.looks * cells)
        return by_look.reshape(-1, *self.shape).cumsum(axis=0, dtype=float)

    def powers(self, variables: list[tuple[Floats, Floats]], wanted: tuple[Powers, ...]) -> dict[Powers, Floats]:
        """The sums of products of powers of the variables, each measured from the origin that is beside it."""
        if self.cell is not None or self.looks:
            deviations = [values - self.for_each_row(origin) for values, origin in variables]
            return {powers: self(term) for powers, term in products(deviations, wanted).items()}
        (halves, factors), sums = _halves(wanted), dict.fromkeys(wanted, ZERO)
        for start in range(0, self.size, _BLOCK):
            found = products([values[start : start + _BLOCK] - origin for values, origin in variables], factors)
            for powers, left, right in halves:
                sums[powers] += found[left].dot(found[right])
        return sums

    def count(self) -> Floats:
        return scalar(self.size) if self.cell is None and not self.looks else self(np.ones(self.size))

    def among(self, kept: Mask) -> "_Adder":
        cell, first_look = (None if index is None else index[kept] for index in (self.cell, self.first_look))
        return _Adder(int(np.count_nonzero(kept)), cell, self.shape, first_look, self.looks)

    def for_each_row(self, by_cell: Floats) -> Floats:
        return by_cell if self.cell is None else by_cell.ravel()[self.cell]

    def first(self, values: Floats) -> Floats:
        """The first value of each cell."""
        firsts = np.zeros(math.prod(self.shape))
        cells, rows = np.unique(np.zeros(self.size, int) if self.cell is None else self.cell, return_index=True)
        firsts[cells] = values[rows]
        return firsts.reshape(self.shape)


@cache
def _halves(wanted: tuple[Powers, ...]) -> tuple[list[tuple[Powers, Powers, Powers]], tuple[Powers, ...]]:
    """Each product with two factors of about equal degree, whose dot product is its sum; and all such factors."""
    halves = []
    for powers in wanted:
        each = np.repeat(np.arange(len(powers)), powers)
        left, right = (tuple(np.bincount(half, minlength=len(powers)).tolist()) for half in np.array_split(each, 2))
        halves.append((powers, left, right))
    return halves, tuple({factor for _, *pair in halves for factor in pair})


def _moments(
    summary: Summary, variables: list[Floats], squares: list[Floats], add: _Adder, n: Floats
) -> tuple[list[Floats], dict[Powers, Floats], list[float]]:
    """The means, central moments and units of `Cells`. `squares` has each variable's sum of squares."""
    at_once, final_n = (replace(add, first_look=None, looks=0), n[-1]) if add.looks else (add, n)
    means, centred, units = [], [], []
    for values, square in zip(variables, squares, strict=False):
        unit = 1.0 if 1 / _PLAIN_SQUARES < square < _PLAIN_SQUARES else _unit(values)
        values = values if unit == 1 else values / unit
        mean = origin = at_once(values) / final_n
        if add.shape or unit != 1 or 2 * final_n * mean * mean > square:
            # A mean that is farther from zero than the values are from it was rounded by enough to matter.
            values = values - add.for_each_row(mean)
            origin = at_once(values) / final_n
            mean = mean + origin
        means.append(mean * unit)
        centred.append((values, origin))
        units.append(unit)
    if summary.detrended:
        x, y = (values - origin for values, origin in centred)
        centred[1] = y - (x @ y) / (x @ x) * x, ZERO
    if not (add.looks and means):
        return means, add.powers(centred, summary.moments), units
    # Measured from its first value, a run that is constant so far has a spread of exactly 0.
    from_first = [(values, add.first(values)) for values, _ in centred]
    offsets, moments = about_means(n, add.powers(from_first, tuple(summary.lower_powers)), summary.moments)
    parts = zip(means, centred, from_first, offsets, units, strict=True)
    return [mean + (first - own + offset) * unit for mean, (_, own), (_, first), offset, unit in parts], moments, units


def _unit(values: Floats) -> float:
    """A power of two near the largest of the values."""
    return math.ldexp(0.5, math.frexp(abs(values).max(initial=0) or 1)[1])


def looks(size: int) -> Indices:
    """The rows after which the evidence is shown: all of them, or a spread that is dense at the start."""
    if size <= MOST_LOOKS:
        return np.arange(size)
    spread = np.r_[np.geomspace(1, size, MOST_LOOKS // 2), np.linspace(1, size, MOST_LOOKS // 2)]
    return np.unique(np.round(spread) - 1).astype(np.intp)


def vector(name: str, values: ArrayLike) -> Floats:
    """One sample as floats of its own, which later changes to the caller's array cannot reach."""
    if isinstance(values, str):
        raise InputError(f"{name} is the text {values!r}. To name a column, also give data=.")
    array = np.array(checks.numbers(name, values), float)
    if array.ndim != 1:
        raise InputError(f"{name} must be one-dimensional, not of shape {array.shape}. For many tests, use by=.")
    return array

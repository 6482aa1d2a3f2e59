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
from jeffreys.numerics.blocks import ZERO, Floats, Indices, scalar
from jeffreys.results.display import as_python

MOST_LOOKS = 2000
"""More points than this could not be told apart in a plot."""
_BLOCK = 2**13
_MOST_RUNNING_CELLS = 5000
_PLAIN_EXPONENT = 100
"""Within 2 to the power of ± this, even fourth powers of the values stay in range, and they need no other unit."""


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
        coded = [encode(self.columns[role], self.orders.get(role)) for role in summary.splits]
        shape = tuple(len(labels) + 1 for labels, _ in coded)
        numbers = {role: self.columns[role] for role in summary.columns}
        size = len(self.columns[(*summary.columns, *summary.splits)[0]])
        if coded:
            check_cells([self.names[role] for role in summary.splits], math.prod(shape), size)
        if looks and math.prod(count - 1 for count in shape) > _MOST_RUNNING_CELLS:
            raise InputError(f"The evidence as the data came in is limited to tables of {_MOST_RUNNING_CELLS:,} cells.")
        cell = np.ravel_multi_index([codes for _, codes in coded], shape) if coded else None
        everything = complete = _Adder(size, cell, shape, first_look, looks)
        masked = numbers
        if gaps := [gap for column in numbers.values() if (gap := np.isnan(column)).any()]:
            whole = ~reduce(np.logical_or, gaps)
            masked = {role: np.where(whole, column, np.nan) for role, column in numbers.items()}
            numbers, complete = {role: column[whole] for role, column in numbers.items()}, everything.among(whole)
        terms = summary.totals({**self.columns, **masked})
        totals = {name: everything(np.where(term == term, term, 0.0)) for name, term in terms.items()}
        levels, n = [as_python(labels) for labels, _ in coded], complete.count()
        magnitude = abs(numbers[summary.columns[0]]).max(initial=0) if summary.difference else 0.0
        return Cells(levels, everything.count(), n, totals, *_moments(summary, numbers, complete, n), magnitude)


@dataclass(frozen=True)
class _Adder:
    """Sums by cell; with `first_look`, the sums up to each look. Without splits there is one cell and no `cell`."""

    size: int
    cell: Indices | None
    shape: tuple[int, ...]
    first_look: Indices | None = None
    looks: int = 0

    def __call__(self, values: Floats) -> Floats:
        cells = math.prod(self.shape)
        if self.first_look is not None:
            place = self.first_look * cells + (0 if self.cell is None else self.cell)
            return np.bincount(place, values, self.looks * cells).reshape(-1, *self.shape).cumsum(axis=0, dtype=float)
        if self.cell is None:
            return scalar(np.add.reduce(values))
        return np.bincount(self.cell, values, cells).reshape(self.shape).astype(float)

    def powers(self, variables: list[Floats], wanted: tuple[Powers, ...]) -> dict[Powers, Floats]:
        """The sums of products of the variables' powers, taken in blocks that fit the processor's cache."""
        if self.cell is not None:
            return {powers: self(term) for powers, term in products(variables, wanted).items()}
        (pairs, factors), sums = _halves(wanted), [ZERO] * len(wanted)
        for start in range(0, self.size, _BLOCK):
            found = products([variable[start : start + _BLOCK] for variable in variables], factors)
            sums = [total + found[left] @ found[right] for total, (left, right) in zip(sums, pairs, strict=True)]
        return dict(zip(wanted, sums, strict=True))

    def count(self) -> Floats:
        return scalar(self.size) if self.cell is None and not self.looks else self(np.ones(self.size))

    def among(self, kept: NDArray[np.bool_]) -> "_Adder":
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
def _halves(wanted: tuple[Powers, ...]) -> tuple[list[tuple[Powers, Powers]], tuple[Powers, ...]]:
    """Each product as two factors of about equal degree, whose dot product is its sum; and all such factors."""
    pairs = []
    for powers in wanted:
        each = np.repeat(np.arange(len(powers)), powers)
        left, right = (tuple(np.bincount(half, minlength=len(powers)).tolist()) for half in np.array_split(each, 2))
        pairs.append((left, right))
    return pairs, tuple({factor for pair in pairs for factor in pair})


def _moments(
    summary: Summary, numbers: Mapping[str, Floats], add: _Adder, n: Floats
) -> tuple[list[Floats], dict[tuple[int, ...], Floats], list[float]]:
    """The means, central moments and units of `Cells`."""
    at_once, final_n = (replace(add, first_look=None, looks=0), n[-1]) if add.looks else (add, n)
    means, deviations, units = [], [], []
    for values in summary.variables(numbers):
        largest = max(-np.minimum.reduce(values, initial=0), np.maximum.reduce(values, initial=0))
        exponent = math.frexp(largest)[1]
        units.append(math.ldexp(0.5, exponent) if abs(exponent) > _PLAIN_EXPONENT else 1.0)
        values = values if units[-1] == 1 else values / units[-1]
        mean = at_once(values) / final_n
        deviations.append(values - add.for_each_row(mean))
        rounding = at_once(deviations[-1]) / final_n  # a mean far from zero was rounded by enough to matter
        deviations[-1] -= add.for_each_row(rounding)
        means.append((mean + rounding) * units[-1])
    if summary.detrended:
        x, y = deviations
        deviations[1] = y - (x @ y) / (x @ x) * x
    if not (add.looks and means):
        return means, add.powers(deviations, summary.moments), units
    # Measured from its first value, a run that is constant so far has a spread of exactly 0.
    firsts = [add.first(column) for column in deviations]
    shifted = [column - add.for_each_row(first) for column, first in zip(deviations, firsts, strict=True)]
    sums = {powers: add(term) for powers, term in products(shifted, summary.lower_powers).items()}
    offsets, moments = about_means(n, sums, summary.moments)
    parts = zip(means, firsts, offsets, units, strict=True)
    return [mean + (first + offset) * unit for mean, first, offset, unit in parts], moments, units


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

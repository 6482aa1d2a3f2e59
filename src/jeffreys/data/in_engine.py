"""Aggregate inside the user's engine, and lay the result out as one element for each `by` group."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Number
from typing import Any

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from jeffreys import checks
from jeffreys.data.table import Frame, Table, collect
from jeffreys.errors import InputError
from jeffreys.numerics.blocks import Floats
from jeffreys.results.display import as_python

MOST_CELLS = 20_000_000
"""The most combinations of a group and the labels of its splits, where most of them hold no rows."""


@dataclass(frozen=True)
class Groups:
    """Aggregates with one row for each group. Without `by` there is no such axis."""

    keys: dict[str, NDArray[Any]]
    """The groups' keys in sorted order, under the user's names. A missing key is None or NaT, and comes last."""
    unkeyed: NDArray[np.bool_]
    """Whether a key is missing, so that the group's rows cannot be tested."""
    levels: list[list[Any]]
    """For each split, its sorted labels."""
    values: dict[str, Floats]
    """Each aggregate, with one more axis for each split: its labels, then one place for a missing label.

    Where there are no rows, the aggregate is NaN.
    """


def aggregate(
    table: Table, aggregates: Mapping[str, nw.Expr], splits: Sequence[str] = (), frame: Frame = None
) -> Groups:
    """Reduce `frame`, by default the table's own, for each `by` group and each label of the `splits` roles."""
    frame = table.frame if frame is None else frame
    roles = [*table.keys, *splits]
    with np.errstate(all="ignore"):  # pandas reduces infinite values in NumPy
        columns = collect(frame.group_by(roles).agg(**aggregates) if roles else frame.select(**aggregates))
    size = len(columns[next(iter(aggregates))])
    if not size:
        raise InputError("The data have no rows.")
    coded = {role: encode(columns[role]) for role in roles}
    group, count = np.zeros(size, np.intp), 1
    for role in table.keys:
        group, count = _ranks(group * (len(coded[role][0]) + 1) + coded[role][1])
    member = np.empty(count, np.intp)
    member[group] = np.arange(size)
    keys, unkeyed = {}, np.zeros(count if table.keys else (), bool)
    for role in table.keys:
        labels, codes = coded[role][0], coded[role][1][member]
        missing = codes == len(labels)
        keys[table.names[role]] = _with_missing(labels)[codes] if missing.any() else labels[codes]
        unkeyed |= missing
    shape = (count, *(len(coded[role][0]) + 1 for role in splits))
    if math.prod(shape) > max(MOST_CELLS, 10 * size):
        raise InputError(
            f"The labels in {checks.listing(table.names[role] for role in roles)} have {math.prod(shape):,} "
            f"combinations, and the limit is {MOST_CELLS:,}. Check the columns, or keep only the rows to compare."
        )
    cell = np.ravel_multi_index((group, *(coded[role][1] for role in splits)), shape)
    if np.bincount(cell).max() > 1:
        raise InputError(
            f"Some labels in {checks.listing(table.names[role] for role in roles)} differ only in digits that "
            "Python would lose. Convert them to text first."
        )
    values = {}
    for name in aggregates:
        laid = np.full(shape, np.nan)
        laid.reshape(-1)[cell] = columns[name]
        values[name] = laid if table.keys else laid[0]
    return Groups(keys, unkeyed[()], [as_python(coded[role][0]) for role in splits], values)


def encode(labels: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """The sorted distinct labels, and each label's position among them. Missing labels get the next position.

    Text is sorted without regard to letter case, and comes after numbers.
    """
    if labels.dtype != object:
        distinct, codes = np.unique(labels, return_inverse=True)
        return distinct[distinct == distinct], codes
    first_row: dict[Any, int] = {}
    try:
        firsts = np.fromiter(map(first_row.setdefault, labels.tolist(), range(len(labels))), np.intp, len(labels))
        order = _sorted_positions(list(first_row))
    except TypeError as error:
        raise InputError(f"Labels must be text, numbers or dates, and some are not: {error}.") from None
    rows, codes = np.fromiter(first_row.values(), np.intp)[order], np.full(len(labels), len(order))
    codes[rows] = np.arange(len(order))
    return labels[rows], codes[firsts]


def _sorted_positions(labels: list[Any]) -> list[int]:
    """The positions of the labels that are not missing, in the labels' order."""
    if set(map(type, labels)) <= {str, type(None)}:  # plain text sorts several times faster than tuples do
        texts = [label and f"{label.casefold()}\0{label}" for label in labels]
        return sorted((index for index, text in enumerate(texts) if text is not None), key=texts.__getitem__)
    keys = {index: _sorting_key(label) for index, label in enumerate(labels) if _is_present(label)}
    return sorted(keys, key=keys.__getitem__)


def _is_present(label: Any) -> bool:
    """NaN and NaT differ from themselves, and comparing pandas' NA gives NA."""
    same = label == label
    return label is not None and (same is True or same is np.True_)


def _sorting_key(label: Any) -> tuple[str, Any]:
    if isinstance(label, str):
        return "text", (label.casefold(), label)
    return "" if isinstance(label, Number | np.bool_) else str(type(label)), label


def _ranks(codes: NDArray[np.intp]) -> tuple[NDArray[np.intp], int]:
    """Each code's position among the distinct codes, and their number."""
    if codes.max() < 4 * len(codes):
        ranks = (np.bincount(codes) > 0).cumsum()
        return ranks[codes] - 1, int(ranks[-1])
    distinct, positions = np.unique(codes, return_inverse=True)
    return positions, len(distinct)


def _with_missing(labels: NDArray[Any]) -> NDArray[Any]:
    return np.append(labels, np.array([None], labels.dtype if labels.dtype.kind in "mM" else object))

"""Put labels in order, and number them."""

from collections.abc import Iterable, Sequence, Sized
from numbers import Number
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jeffreys import checks
from jeffreys.errors import InputError
from jeffreys.numerics.blocks import Indices

MOST_CELLS = 20_000_000
"""The most combinations of a group and the labels of its splits, where most of them hold no rows."""


def check_cells(names: Sequence[str], cells: int, rows: int) -> None:
    """Refuse labels that have far more combinations than there are rows to fill them."""
    if cells > max(MOST_CELLS, 10 * rows):
        raise InputError(
            f"The labels in {checks.listing(names)} have {cells:,} combinations, and the limit is {MOST_CELLS:,}. "
            "Check the columns, or keep only the rows to compare."
        )


def encode(labels: NDArray[Any], order: Sequence[Any] | None = None) -> tuple[NDArray[Any], Indices]:
    """The sorted distinct labels, and each label's position among them. Missing labels get the next position.

    Text is sorted without regard to letter case, and comes after numbers. Labels that have an `order` of their own
    follow that.
    """
    distinct, codes = _sorted(labels)
    if order is None:
        return distinct, codes
    rank = {label: index for index, label in enumerate(order)}
    moved = np.argsort([rank.get(label, len(rank)) for label in distinct.tolist()], kind="stable")
    return distinct[moved], np.append(np.argsort(moved), len(moved))[codes]


def crossing(columns: Iterable[tuple[Sized, Indices]], size: int) -> tuple[Indices, Indices]:
    """Number the combinations of labels that occur in `size` rows, in sorted order. `encode` gives the columns.

    Returns one row that has each combination, and the combination of every row.
    """
    codes, count = np.zeros(size, np.intp), 1
    for labels, own in columns:
        codes, count = codes * (len(labels) + 1) + own, count * (len(labels) + 1)
        if count > 4 * size:  # a table of every combination would be mostly empty
            distinct, codes = np.unique(codes, return_inverse=True)
            count = len(distinct)
    example = np.full(count, -1)
    example[codes] = np.arange(size)
    return example[example >= 0], (np.cumsum(example >= 0) - 1)[codes]


def _sorted(labels: NDArray[Any]) -> tuple[NDArray[Any], Indices]:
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

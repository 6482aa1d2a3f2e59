"""The samples of one test from rows in memory, which also give the evidence in the order that the rows came."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jeffreys import names
from jeffreys.data.in_engine import encode
from jeffreys.data.samples import Samples, from_arrays, moments_of, running_moments
from jeffreys.data.table import Table
from jeffreys.errors import InputError
from jeffreys.numerics.blocks import Floats
from jeffreys.results.display import as_python


def one_sample(table: Table) -> Samples:
    """Column `x`, or its differences from column `y`."""
    rows, paired = table.rows(), "y" in table.names
    variable, labels = column_labels(table)
    return replace(from_arrays(rows["x"], rows.get("y"), paired), variable=variable, labels=labels)


def two_columns(table: Table) -> Samples:
    """Columns `x` and `y` as independent samples."""
    rows = table.rows()
    values = np.column_stack([rows["x"], rows["y"]]).ravel()
    return _two_arms(values, np.arange(len(values)) % 2, *column_labels(table), 0)


def two_groups(table: Table, levels: Sequence[Any] | None) -> Samples:
    """Column `x`, split by the labels in `group`."""
    rows = table.rows()
    arm, labels, excluded = _split(table, rows["group"], levels)
    return _two_arms(rows["x"], arm, table.names["x"], labels, excluded)


def matched_pairs(table: Table, levels: Sequence[Any] | None) -> Samples:
    """Differences in column `x` between the two rows that share an id, in the order in which pairs were completed."""
    rows = table.rows()
    arm, labels, excluded = _split(table, rows["group"], levels)
    ids, pair = encode(rows["pair"])
    used = np.flatnonzero((arm >= 0) & (pair < len(ids)))
    cell = 2 * pair[used] + arm[used]
    for repeated in np.flatnonzero(np.bincount(cell) > 1)[:1]:
        raise InputError(repeated_id(table, as_python(ids)[repeated // 2]))
    row = np.full((len(ids), 2), -1)
    row.reshape(-1)[cell] = used
    row = row[row.min(axis=1) >= 0]
    x, y = rows["x"][row[np.argsort(row.max(axis=1))].T]
    samples = from_arrays(x, y, paired=True)
    dropped = len(arm) - excluded - 2 * samples.arms[0].n
    return replace(samples, variable=table.names["x"], labels=labels, dropped=dropped, excluded=excluded)


def column_labels(table: Table) -> tuple[str, tuple[str, ...]]:
    """The variable and the labels of samples that are whole columns."""
    return ("", (table.names["x"], table.names["y"])) if "y" in table.names else (table.names["x"], ())


def repeated_id(table: Table, which: Any = None) -> str:
    """Why rows cannot be paired."""
    return (
        f"{'An id' if which is None else f'The id {which!r}'} in column {table.names['pair']!r} has more than one row "
        "in one group. Remove the extra rows, or average them first."
    )


def _split(
    table: Table, group: NDArray[Any], levels: Sequence[Any] | None
) -> tuple[NDArray[np.intp], tuple[str, ...], int]:
    """Each row's arm, or -1 if it has none; the arms' labels; and the number of rows in other groups."""
    distinct, codes = encode(group)
    found = as_python(distinct)
    chosen = names.two_levels(found, levels, table.names["group"])
    arm_of = np.full(len(found) + 1, -1)
    arm_of[list(chosen)] = 0, 1
    arm = arm_of[codes]
    return arm, tuple(str(found[level]) for level in chosen), int(np.count_nonzero((arm < 0) & (codes < len(found))))


def _two_arms(values: Floats, arm: NDArray[np.intp], variable: str, labels: tuple[str, ...], excluded: int) -> Samples:
    kept = (arm >= 0) & (values == values)
    dropped, values, arm = len(values) - np.count_nonzero(kept) - excluded, values[kept], arm[kept]
    arms = moments_of(values[arm == 0]), moments_of(values[arm == 1])
    return Samples(arms, variable, labels, dropped, excluded, running=partial(running_moments, values, arm, 2))

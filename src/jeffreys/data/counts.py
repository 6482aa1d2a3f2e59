"""Reduce a table to counts of successes, or to a contingency table, inside the user's engine."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from jeffreys import names
from jeffreys.data.in_engine import Groups, aggregate, encode
from jeffreys.data.moments import UNKEYED
from jeffreys.data.outcomes import successes_among
from jeffreys.data.samples import looks
from jeffreys.data.table import Frame, Table, collect
from jeffreys.errors import InputError
from jeffreys.numerics.blocks import Floats

_MOST_RUNNING_CELLS = 5000


@dataclass(frozen=True)
class Counts:
    """A table of counts for each group, on the last two axes.

    For rates there is a row for each arm, and the columns are successes and failures.
    """

    cells: Floats
    row_labels: tuple[str, ...]
    column_labels: tuple[str, ...]
    """For rates, the label that means success, if the outcomes have one."""
    dropped: Any
    excluded: Any
    keys: dict[str, NDArray[Any]]
    faults: list[tuple[Any, str]]
    running: Callable[[], Floats] | None
    """The table as the rows came in."""
    present: tuple[Any, ...] = ()
    """For a contingency table, which rows and which columns have a line of data in each group."""
    row_sums: Floats | None = None
    """For each arm, sums over its rows of s successes and f failures in n > 0 trials: 1, s², s·f, f², n³ and n⁴."""
    running_row_sums: Callable[[], Floats] | None = None


def rates(table: Table, levels: Sequence[Any] | None, success: Any, row_sums: bool = False) -> Counts:
    """Column `outcome`, or columns `successes` and `trials`; in two arms if there is a column `group`."""
    products = _row_products() if row_sums and "trials" in table.names else {}
    splits = ["group"] if "group" in table.names else []
    if "outcome" in table.names:
        groups, frame = aggregate(table, {"lines": nw.len()}, [*splits, "outcome"]), table.frame
    else:
        groups, frame = _summed(table, ["successes", "trials"], splits, products)
    arms = list(names.two_levels(groups.levels[0], levels, table.names["group"])) if splits else [0]
    axis = len(groups.unkeyed.shape)
    values = _filled(groups)
    if not splits:  # one arm, and no line that lacks its label
        values = {name: np.stack([v, np.zeros_like(v)], axis) for name, v in values.items()}
    labels, faults = tuple(str(groups.levels[0][arm]) for arm in arms) if splits else ("",), []
    if "outcome" in table.names:
        rows, counted = values["lines"].sum(axis=-1), values["lines"][..., arms, :-1]
        seen = np.flatnonzero(counted.sum(axis=tuple(range(axis + 1))))
        found = [groups.levels[-1][index] for index in seen]
        wins = np.array(successes_among(found, success, table.names["outcome"]), bool)
        kinds = seen[wins], seen[~wins]
        cells = np.stack([counted[..., kind].sum(axis=-1) for kind in kinds], axis=-1)
        winner = () if success is None else (str(success),)
        used, running = cells.sum(axis=(-2, -1)), partial(_running_outcomes, table, arms, kinds)
    else:
        chosen = {name: v[..., arms] for name, v in values.items()}
        rows, winner, faults = values["lines"], (), list(_count_faults(table, chosen, ["successes", "trials"], (-1,)))
        with np.errstate(invalid="ignore"):
            cells = np.stack([chosen["successes"], chosen["trials"] - chosen["successes"]], axis=-1)
        used, running = chosen["used"].sum(axis=-1), partial(_running_trials, frame, arms, ["successes", "failures"])
    excluded = rows[..., :-1].sum(axis=-1) - rows[..., arms].sum(axis=-1)
    lines = rows.sum(axis=-1) - excluded
    counts = _counts(table, groups, cells, labels, winner, lines, used, excluded, faults, running)
    if not products:
        return counts
    sums = np.stack([chosen[name] for name in products], axis=-1)
    running_sums = counts.running and partial(_running_trials, frame, arms, list(products))
    return replace(counts, row_sums=sums, running_row_sums=running_sums)


def _row_products() -> dict[str, nw.Expr]:
    """Failures stand beside successes so that no digits cancel at a rate near 1."""
    s, n = nw.col("successes"), nw.col("trials")
    f = n - s
    return {"tried": n.clip(0, 1), "ss": s * s, "sf": s * f, "ff": f * f, "nnn": n * n * n, "nnnn": (n * n) * (n * n)}


def crossed(table: Table) -> Counts:
    """The labels in `rows` against those in `columns`, each line of the data counted once or `count` times."""
    splits, weighted = ["rows", "columns"], "count" in table.names
    groups = _summed(table, ["count"], splits)[0] if weighted else aggregate(table, {"lines": nw.len()}, splits)
    values = _filled(groups)
    inner = {name: v[..., :-1, :-1] for name, v in values.items()}
    faults = list(_count_faults(table, inner, ["count"], (-2, -1))) if weighted else []
    cells, used = inner["count" if weighted else "lines"], inner["used" if weighted else "lines"]
    row_labels, column_labels = (tuple(map(str, labels)) for labels in groups.levels)
    lines, running = values["lines"].sum(axis=(-2, -1)), partial(_running_crossed, table, cells.shape)
    counts = _counts(
        table, groups, cells, row_labels, column_labels, lines, used.sum(axis=(-2, -1)), 0, faults, running
    )
    return replace(counts, present=(inner["lines"].any(axis=-1), inner["lines"].any(axis=-2)))


def laid_out(table: Table, columns: Sequence[str]) -> Counts:
    """A table that is already laid out: labels in `rows`, and counts in each of the roles `columns`."""
    groups = _summed(table, columns, ["rows"])[0]
    inner = {name: v[..., :-1] for name, v in _filled(groups).items()}
    cells = np.stack([inner[role] for role in columns], axis=-1)
    labels = tuple(map(str, groups.levels[0])), tuple(table.names[role] for role in columns)
    lines, faults = np.nansum(groups.values["lines"], axis=-1), list(_count_faults(table, inner, columns, (-1,)))
    counts = _counts(table, groups, cells, *labels, lines, inner["used"].sum(axis=-1), 0, faults, None)
    return replace(counts, present=(inner["lines"] > 0, np.ones(cells[..., 0, :].shape, bool)))


def _filled(groups: Groups) -> dict[str, Floats]:
    """Where there are no lines, every count is zero."""
    return {name: np.where(np.isnan(v), 0, v) for name, v in groups.values.items()}


def _counts(
    table: Table,
    groups: Groups,
    cells: Floats,
    row_labels: tuple[str, ...],
    column_labels: tuple[str, ...],
    lines: Floats,
    used: Floats,
    excluded: Any,
    faults: list[tuple[Any, str]],
    running: Callable[[], Floats] | None,
) -> Counts:
    keyed = ~groups.unkeyed
    cells, faults = np.where(keyed[..., None, None], cells, 0), [(groups.unkeyed, UNKEYED), *faults]
    running = running if table.in_memory and not table.keys else None
    return Counts(cells, row_labels, column_labels, lines - used * keyed, excluded, groups.keys, faults, running)


def _summed(
    table: Table, roles: Sequence[str], splits: Sequence[str], products: Mapping[str, nw.Expr] | None = None
) -> tuple[Groups, Frame]:
    """Sums of the lines that have every count and of their `products`, and how many of them no count could be."""
    complete = nw.all_horizontal(*(~nw.col(role).is_null() for role in roles), ignore_nulls=True)
    frame = table.frame.with_columns(**{role: nw.when(complete).then(role) for role in roles})
    if products:
        with np.errstate(all="ignore"):  # pandas multiplies infinite values in NumPy
            frame = frame.with_columns(**products)
    wrong = {f"{role}_wrong": (nw.col(role) - nw.col(role).round(0).abs()).abs() > 0 for role in roles}
    if "trials" in roles:
        wrong["over"] = nw.col("successes") > nw.col("trials")
    flagged = frame.with_columns(**{name: flag.fill_null(False).cast(nw.Int64) for name, flag in wrong.items()})
    sums = {name: nw.col(name).sum() for name in [*roles, *wrong, *(products or ())]}
    return aggregate(table, {"lines": nw.len(), "used": nw.col(roles[0]).count(), **sums}, splits, flagged), frame


def _count_faults(
    table: Table, values: Mapping[str, Floats], roles: Sequence[str], axes: tuple[int, ...]
) -> Iterator[tuple[Any, str]]:
    for role in roles:
        wrong = (values[f"{role}_wrong"] > 0) | np.isinf(values[role])
        yield wrong.any(axis=axes), f"Column {table.names[role]!r} must hold counts: whole numbers of at least 0."
    if "over" in values:
        successes, trials = table.names["successes"], table.names["trials"]
        yield values["over"].any(axis=axes), f"A row has more successes ({successes!r}) than trials ({trials!r})."


def _arm_of_rows(rows: Mapping[str, Any], arms: Sequence[int]) -> NDArray[np.intp]:
    """0 or 1 for each row, or -1 if it is in neither arm."""
    codes = encode(rows["group"])[1] if "group" in rows else np.zeros(len(next(iter(rows.values()))), np.intp)
    return np.select([codes == arm for arm in arms], range(len(arms)), -1)


def _running_outcomes(table: Table, arms: Sequence[int], kinds: tuple[Any, Any]) -> Floats:
    rows = table.rows()
    arm, codes = _arm_of_rows(rows, arms), encode(rows["outcome"])[1]
    won, lost = (np.isin(codes, kind) for kind in kinds)
    return np.stack([_running_sums(arm, len(arms), (arm >= 0) & (won | lost), kind) for kind in (won, lost)], axis=-1)


def _running_trials(frame: Frame, arms: Sequence[int], summed: Sequence[str]) -> Floats:
    rows = collect(frame.with_columns(failures=nw.col("trials") - nw.col("successes")))
    arm, counts = _arm_of_rows(rows, arms), (rows[name] for name in summed)
    return np.stack([_running_sums(arm, len(arms), (arm >= 0) & (rows["trials"] > 0), c) for c in counts], axis=-1)


def _running_crossed(table: Table, shape: tuple[int, int]) -> Floats:
    if shape[0] * shape[1] > _MOST_RUNNING_CELLS:
        raise InputError(f"The evidence as the data came in is limited to tables of {_MOST_RUNNING_CELLS:,} cells.")
    rows = table.rows()
    row, column = encode(rows["rows"])[1], encode(rows["columns"])[1]
    weights = rows.get("count", np.ones(len(row)))
    kept = (row < shape[0]) & (column < shape[1]) & (weights > 0)
    return _running_sums(row * shape[1] + column, shape[0] * shape[1], kept, weights).reshape(-1, *shape)


def _running_sums(cell: NDArray[np.intp], cells: int, kept: NDArray[np.bool_], weights: Floats) -> Floats:
    """The total weight in each cell, at each of the `looks` at the rows that are kept."""
    at = looks(int(np.count_nonzero(kept)))
    look = np.repeat(np.arange(len(at)), np.diff(at, prepend=-1))
    return np.bincount(look * cells + cell[kept], weights[kept], len(at) * cells).reshape(-1, cells).cumsum(axis=0)

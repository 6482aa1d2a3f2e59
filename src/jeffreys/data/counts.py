"""Reduce rows to counts of successes, or to a table of counts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jeffreys import names
from jeffreys.data.outcomes import successes_among
from jeffreys.data.summary import UNKEYED, Cells, Source, Summary, Terms
from jeffreys.numerics.blocks import Floats

_ROW_SUMS = ("tried", "won_won", "won_lost", "lost_lost", "cubes", "fourths")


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
    keys: dict[str, NDArray[Any]]
    faults: list[tuple[Any, str]]
    excluded: Any = 0
    present: tuple[Any, ...] = ()
    """For a contingency table, which rows and which columns have a line of data in each group."""
    row_sums: Floats | None = None
    """For each arm, sums over its rows of s successes and f failures in n > 0 trials: 1, s², s·f, f², n³ and n⁴."""


@np.errstate(invalid="ignore")
def count_rates(source: Source, levels: Sequence[Any] | None, success: Any, row_sums: bool = False) -> Counts:
    """Column `outcome`, or columns `successes` and `trials`; in two arms if there is a column `group`."""
    splits = ("group",) if "group" in source.names else ()
    of_outcomes = "outcome" in source.names
    summary = Summary(("successes", "trials"), splits, partial(_trial_terms, row_sums))
    (cells,) = source.reduce(Summary(splits=(*splits, "outcome")) if of_outcomes else summary)
    rows = cells.rows.sum(axis=-1) if of_outcomes else cells.rows
    arms = list(names.two_levels(cells.levels[0], levels, source.names["group"])) if splits else [0]
    labels = tuple(str(cells.levels[0][arm]) for arm in arms) if splits else ("",)
    excluded = rows[..., :-1].sum(axis=-1) - rows[..., arms].sum(axis=-1) if splits else 0
    lines = (rows.sum(axis=-1) if splits else rows) - excluded

    def of_arms(values: Floats) -> Floats:
        axis = values.ndim - len(cells.levels)
        return values.take(arms, axis) if splits else np.expand_dims(values, axis)

    if of_outcomes:
        counted = of_arms(cells.n)[..., :-1]
        seen = np.flatnonzero(of_arms(cells.rows)[..., :-1].reshape(-1, counted.shape[-1] or 1).any(axis=0))
        wins = np.array(successes_among([cells.levels[-1][at] for at in seen], success, source.names["outcome"]), bool)
        table = np.stack([counted[..., kind].sum(axis=-1) for kind in (seen[wins], seen[~wins])], axis=-1)
        winner = () if success is None else (str(success),)
        return _counts(cells, table, (labels, winner), lines - table.sum(axis=(-2, -1)), [], excluded=excluded)
    totals = {name: of_arms(total) for name, total in cells.totals.items()}
    table = np.stack([totals["successes"], totals["trials"] - totals["successes"]], axis=-1)
    too_many = f"A row has more successes ({source.names['successes']!r}) than trials ({source.names['trials']!r})."
    faults = [*_count_faults(source, totals, summary.columns, (-1,)), (totals["over"].any(axis=-1), too_many)]
    sums = np.stack([totals[name] for name in _ROW_SUMS], axis=-1) if row_sums else None
    dropped = lines - of_arms(cells.n).sum(axis=-1)
    return _counts(cells, table, (labels, ()), dropped, faults, excluded=excluded, row_sums=sums)


def labelled(source: Source, splits: tuple[str, ...]) -> tuple[Cells, Floats, Floats, list[tuple[Any, str]]]:
    """Count the lines with each combination of labels, once or `count` times each.

    This gives the summary, the counts with an axis for each split, the lines dropped, and the faults of the counts.
    """
    roles = ("count",) if "count" in source.names else ()
    (cells,) = source.reduce(Summary(roles, splits, partial(_count_terms, roles)))
    inner: Any = (..., *[slice(-1)] * len(splits))  # without the place for a missing label
    axes = tuple(range(-len(splits), 0))
    totals = {name: total[inner] for name, total in cells.totals.items()}
    dropped = cells.rows.sum(axis=axes) - cells.n[inner].sum(axis=axes)
    return cells, totals.get("count", cells.n[inner]), dropped, _count_faults(source, totals, roles, axes)


def crossed(source: Source) -> Counts:
    """The labels in `rows` against those in `columns`."""
    cells, table, dropped, faults = labelled(source, ("rows", "columns"))
    # Over time, the table has all of its rows and columns from the start.
    lines = (cells.rows[..., :-1, :-1] > 0) if not source.running else np.ones(table.shape, bool)
    row_labels, column_labels = (tuple(map(str, labels)) for labels in cells.levels)
    present = lines.any(axis=-1), lines.any(axis=-2)
    return _counts(cells, table, (row_labels, column_labels), dropped, faults, present=present)


def laid_out(source: Source, columns: tuple[str, ...]) -> Counts:
    """A table that is already laid out: labels in `rows`, and counts in each of the roles `columns`."""
    (cells,) = source.reduce(Summary(columns, ("rows",), partial(_count_terms, columns)))
    totals = {name: total[..., :-1] for name, total in cells.totals.items()}
    table = np.stack([totals[role] for role in columns], axis=-1)
    labels = tuple(map(str, cells.levels[0])), tuple(source.names[role] for role in columns)
    dropped = cells.rows.sum(axis=-1) - cells.n[..., :-1].sum(axis=-1)
    present = cells.rows[..., :-1] > 0, np.ones((*table.shape[:-2], len(columns)), bool)
    return _counts(cells, table, labels, dropped, _count_faults(source, totals, columns, (-1,)), present=present)


def _counts(
    cells: Cells, table: Floats, labels: tuple[Any, Any], dropped: Any, faults: list[tuple[Any, str]], **more: Any
) -> Counts:
    table = np.where(np.asarray(cells.unkeyed)[..., None, None], 0, table)
    return replace(Counts(table, *labels, dropped, cells.keys, [(cells.unkeyed, UNKEYED), *faults]), **more)


def _count_terms(roles: Sequence[str], columns: Terms) -> Terms:
    """Each count, and whether it is no whole number of at least 0. No comparison holds for a missing one."""
    terms = {role: columns[role] for role in roles}
    wholes = {role: count.round(0).clip(0, None) for role, count in terms.items()}
    return terms | {f"{role}_wrong": (terms[role] < whole) | (terms[role] > whole) for role, whole in wholes.items()}


def _trial_terms(row_sums: bool, columns: Terms) -> Terms:
    won, tried = columns["successes"], columns["trials"]
    terms = {**_count_terms(("successes", "trials"), columns), "over": won > tried}
    if not row_sums:
        return terms
    # Failures stand beside successes so that no digits cancel at a rate near 1.
    lost, square = tried - won, tried * tried
    sums = tried.clip(0, 1), won * won, won * lost, lost * lost, square * tried, square * square
    return terms | dict(zip(_ROW_SUMS, sums, strict=True))


def _count_faults(source: Source, totals: Terms, roles: Sequence[str], axes: tuple[int, ...]) -> list[tuple[Any, str]]:
    wrong = {role: ((totals[f"{role}_wrong"] > 0) | np.isinf(totals[role])).any(axis=axes) for role in roles}
    message = "Column {!r} must hold counts: whole numbers of at least 0."
    return [(where, message.format(source.names[role])) for role, where in wrong.items()]

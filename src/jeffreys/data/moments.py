"""Reduce a table to the moments of one or two samples, inside the user's engine."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import narwhals as nw
import numpy as np

from jeffreys import names
from jeffreys.data import ordered
from jeffreys.data.in_engine import Groups, aggregate
from jeffreys.data.samples import ROUNDING, Moments, Samples
from jeffreys.data.table import Frame, Table, collect
from jeffreys.numerics.blocks import Floats
from jeffreys.results.display import as_python

UNKEYED = "These rows have no value in the by column."

_HUGE = 1e145
_T_TOLERANCE = 1e-7
_MOST_OFFSET = 1e4
"""In standard deviations. Farther from zero, the mean of the cubes keeps too few digits of the skewness."""


def one_sample(table: Table) -> Samples:
    """Column `x`, or its differences from column `y`."""
    if table.small:
        return ordered.one_sample(table)
    frame, totals = table.frame, {"rows": nw.len()}
    if "y" in table.names:
        frame, totals["magnitude"] = _differences(frame), nw.col("size").max()
    groups = _moments(table, frame, ["x"], totals)
    arm = _arm(groups, "x")
    samples = Samples((arm,), *ordered.column_labels(table), groups.values["rows"] - arm.n)
    return _completed(samples, table, groups, ordered.one_sample)


def two_columns(table: Table) -> Samples:
    """Columns `x` and `y` as independent samples."""
    if table.small:
        return ordered.two_columns(table)
    groups = _moments(table, table.frame, ["x", "y"], {"rows": nw.len()})
    arms = _arm(groups, "x"), _arm(groups, "y")
    samples = Samples(arms, *ordered.column_labels(table), 2 * groups.values["rows"] - arms[0].n - arms[1].n)
    return _completed(samples, table, groups, ordered.two_columns)


def two_groups(table: Table, levels: Sequence[Any] | None) -> Samples:
    """Column `x`, split by the labels in `group`."""
    if table.small:
        return ordered.two_groups(table, levels)
    groups = _moments(table, table.frame, ["x"], {"rows": nw.len()}, ["group"])
    chosen = names.two_levels(groups.levels[0], levels, table.names["group"])
    arms = tuple(_arm(groups, "x", level) for level in chosen)
    rows = np.fmax(groups.values["rows"], 0)
    compared = rows[..., chosen[0]] + rows[..., chosen[1]]
    dropped, excluded = compared + rows[..., -1] - arms[0].n - arms[1].n, rows[..., :-1].sum(axis=-1) - compared
    samples = Samples(arms, table.names["x"], tuple(str(groups.levels[0][at]) for at in chosen), dropped, excluded)
    return _completed(samples, table, groups, partial(ordered.two_groups, levels=levels))


def matched_pairs(table: Table, levels: Sequence[Any] | None) -> Samples:
    """Differences in column `x` between the two rows that share an id in `pair`."""
    if table.small:
        return ordered.matched_pairs(table, levels)
    found = aggregate(replace(table, keys=()), {"rows": nw.len()}, ["group"]).levels[0]
    chosen = names.two_levels(found, levels, table.names["group"])
    pairs = _pairs(table, *(found[level] for level in chosen))
    totals = {"rows": nw.col("rows").sum(), "other": nw.col("other").sum(), "most": nw.col("most").max()}
    groups = _moments(table, pairs, ["x"], totals | {"magnitude": nw.col("size").max()})
    arm, repeated, excluded, which = _arm(groups, "x"), groups.values["most"] > 1, groups.values["other"], None
    if not table.keys and repeated:
        (which,) = as_python(collect(pairs.filter(nw.col("most") > 1).select("pair").sort("pair").head(1))["pair"])
    dropped, labels = groups.values["rows"] - excluded - 2 * arm.n, tuple(str(found[level]) for level in chosen)
    faults = ((repeated, ordered.repeated_id(table, which)),)
    samples = Samples((arm,), table.names["x"], labels, dropped, excluded, faults=faults)
    return _completed(samples, table, groups, partial(ordered.matched_pairs, levels=levels))


def _pairs(table: Table, *labels: Any) -> Frame:
    """One row for each id: its difference, its rows, those of other groups, and the most in either group."""
    first, second = (nw.col("group").is_in([label]).fill_null(False) for label in labels)
    has_id = ~nw.col("pair").is_null()
    marked = table.frame.with_columns(
        first=first & has_id, second=second & has_id, other=~first & ~second & ~nw.col("group").is_null()
    ).with_columns(
        nw.col("first", "second", "other").cast(nw.Int32), x=nw.when("first").then("x"), y=nw.when("second").then("x")
    )
    pairs = marked.group_by(*table.keys, "pair").agg(
        nw.col("x", "y").max(), nw.col("first", "second", "other").sum(), rows=nw.len()
    )
    most = nw.when(nw.col("first") > nw.col("second")).then("first").otherwise("second")
    return _differences(pairs).with_columns(most=most)


def _differences(frame: Frame) -> Frame:
    # inf − inf is NaN, which pandas would count as missing
    size = nw.col("x").abs()
    return frame.with_columns(x=nw.when(size == np.inf).then("x").otherwise(nw.col("x") - nw.col("y")), size=size)


def _moments(
    table: Table, frame: Frame, roles: Sequence[str], totals: Mapping[str, nw.Expr], splits: Sequence[str] = ()
) -> Groups:
    """Each role's count, mean, variance and skewness, beside the `totals`.

    An engine's running sums round by about ε·|mean| at each row. Where that could show in t, as at 1e9 + noise, the
    rows are reduced again as deviations from their group's mean.
    """
    wanted = dict(totals)
    for role in roles:
        column = nw.col(role)
        # DuckDB raises an error where a variance overflows.
        finite = nw.when(column.abs() > _HUGE).then(_HUGE).otherwise(column)
        spread = (finite if frame.implementation.is_duckdb() else column).var()
        wanted |= {f"{role}_count": column.count(), f"{role}_mean": column.mean(), f"{role}_var": spread}
        wanted[f"{role}_cube"] = nw.col(f"{role}_cube").mean()

    def reduced(frame: Frame, **more: nw.Expr) -> Groups:
        cubes = {f"{role}_cube": nw.col(role) * nw.col(role) * nw.col(role) for role in roles}
        with np.errstate(over="ignore"):
            groups = aggregate(table, wanted | more, splits, frame.with_columns(**cubes))
        groups.values.update({f"{role}_skew": _skewness(groups.values, role) for role in roles})
        return groups

    groups = reduced(frame)
    if not any(_loses_digits(groups.values, role) for role in roles):
        return groups
    centres = {f"{role}_centre": nw.col(role).mean() for role in roles}
    if on := [*table.keys, *splits]:
        frame = frame.join(frame.group_by(on).agg(**centres), on=on, how="left")
    else:
        frame = frame.with_columns(**{f"{r}_centre": nw.lit(float(groups.values[f"{r}_mean"])) for r in roles})
    usable = {name: nw.when(nw.col(name).abs() < _HUGE).then(name).otherwise(0.0) for name in centres}
    frame = frame.with_columns(**usable).with_columns(nw.col(role) - nw.col(f"{role}_centre") for role in roles)
    groups = reduced(frame, **{name: nw.col(name).max() for name in centres})
    for role in roles:
        groups.values[f"{role}_mean"] += groups.values[f"{role}_centre"]
    return groups


@np.errstate(all="ignore")
def _skewness(values: Mapping[str, Floats], role: str) -> Floats:
    count, mean, variance, cube = (values[f"{role}_{name}"] for name in ("count", "mean", "var", "cube"))
    sd = np.sqrt(variance * (count - 1) / count)
    offset = mean / sd
    return np.where(abs(offset) < _MOST_OFFSET, cube / (sd * sd * sd) - offset * (3 + offset * offset), np.nan)


@np.errstate(all="ignore")
def _loses_digits(values: Mapping[str, Floats], role: str) -> bool:
    noise, sd = np.finfo(float).eps * abs(values[f"{role}_mean"]), np.sqrt(values[f"{role}_var"])
    return bool(np.any((noise * values[f"{role}_count"] > _T_TOLERANCE * sd) & (sd > 0)))


@np.errstate(invalid="ignore")
def _arm(groups: Groups, role: str, level: int | None = None) -> Moments:
    count, mean, variance, skew = (
        values if level is None else values[..., level]
        for values in (groups.values[f"{role}_{name}"] for name in ("count", "mean", "var", "skew"))
    )
    size, sd = np.fmax(abs(mean), groups.values.get("magnitude", 0)), np.sqrt(variance)
    sd = np.where((sd <= ROUNDING / 2 * size) | (count == 1), 0, sd)
    # Beyond these bounds, squares overflow or underflow.
    squarable = (np.fmax(size, sd) < _HUGE / 1e10) & ((np.fmax(size, sd) > 1e10 / _HUGE) | (size + sd == 0))
    return Moments(
        np.where(groups.unkeyed, 0, np.fmax(count, 0))[()], mean[()], np.where(squarable, sd, np.nan)[()], skew[()]
    )


def _completed(samples: Samples, table: Table, groups: Groups, in_order: Callable[[Table], Samples]) -> Samples:
    running = partial(_running, in_order, table) if table.in_memory and not table.keys else None
    return replace(samples, keys=groups.keys, faults=((groups.unkeyed, UNKEYED), *samples.faults), running=running)


def _running(in_order: Callable[[Table], Samples], table: Table) -> tuple[Moments, ...]:
    running = in_order(table).running
    assert running
    return running()

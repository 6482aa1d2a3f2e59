"""Aggregate inside the user's engine, and lay the result out as one element for each `by` group."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from jeffreys import checks
from jeffreys.data.engines import Frame, collect
from jeffreys.data.labels import check_cells, crossing, encode
from jeffreys.data.summary import Cells, Powers, Summary, about_means, products
from jeffreys.errors import InputError
from jeffreys.numerics.blocks import BLOCK, Floats, Indices, Mask, choose
from jeffreys.results.display import as_python

if TYPE_CHECKING:
    from jeffreys.data.table import Table

_HUGE = 1e145
"""Its square is still a float, and it is past `LARGEST_SQUARABLE`, so a value capped here is refused later."""
_T_TOLERANCE = 1e-7
"""The rounding error that is allowed in a t statistic."""
_FEW_CELLS, _SAMPLED_ROWS = 6, 2000
"""A filter for each of so many cells beats grouping. A rare cell that the sample misses sends the rows to grouping."""
_MOST_OFFSET = 1e4
"""In standard deviations. Farther from zero, the sum of the cubes keeps too few digits of the skewness."""


@dataclass(frozen=True)
class Aggregates:
    """Aggregates with one row for each group. Without `by` there is no such axis."""

    keys: dict[str, NDArray[Any]]
    """The groups' keys in sorted order, under the user's names. A missing key is None or NaT, and comes last."""
    unkeyed: Mask
    """Whether a key is missing, so that the group's rows cannot be tested."""
    levels: list[list[Any]]
    """For each split, its sorted labels."""
    values: dict[str, Floats]
    """Each aggregate, with one more axis for each split: its labels, then one place for a missing label.

    Where there are no rows, the aggregate is NaN.
    """


def aggregate(
    table: "Table", aggregates: Mapping[str, nw.Expr], splits: Sequence[str] = (), frame: Frame = None
) -> Aggregates:
    """Reduce `frame`, by default the table's own, for each `by` group and each label of the `splits` roles."""
    frame = table.frame if frame is None else frame
    roles = [*table.keys, *splits]
    with np.errstate(all="ignore"):  # pandas reduces infinite values in NumPy
        columns = collect(frame.group_by(roles).agg(**aggregates) if roles else frame.select(**aggregates))
    return _laid_out(table, columns, splits)


def _laid_out(table: "Table", columns: Mapping[str, NDArray[Any]], splits: Sequence[str]) -> Aggregates:
    """`columns` has a row for each cell that occurs, with its labels and its aggregates."""
    roles = [*table.keys, *splits]
    aggregates = [name for name in columns if name not in roles]
    size = len(columns[aggregates[0]])
    if not size:
        raise InputError("The data have no rows.")
    coded = {role: encode(columns[role], table.orders.get(role)) for role in roles}
    if table.outcomes and table.keys:
        positions, codes = coded[table.keys[0]]
        coded[table.keys[0]] = np.array(table.outcomes, object)[positions], codes
    group, keys, unkeyed = grouped(table, coded) if table.keys else (np.zeros(size, np.intp), {}, np.zeros((), bool))
    shape = (unkeyed.size, *(len(coded[role][0]) + 1 for role in splits))
    check_cells([table.names[role] for role in roles], math.prod(shape), size)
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
    return Aggregates(keys, unkeyed[()], [as_python(coded[role][0]) for role in splits], values)


def grouped(
    table: "Table", coded: Mapping[str, tuple[NDArray[Any], Indices]]
) -> tuple[Indices, dict[str, NDArray[Any]], Mask]:
    """From the encoded keys of some rows: each row's group, the groups' keys, and whether a group lacks one."""
    member, group = crossing([coded[role] for role in table.keys], len(coded[table.keys[0]][1]))
    keys, unkeyed = {}, np.zeros(len(member), bool)
    for role in table.keys:
        labels, codes = coded[role][0], coded[role][1][member]
        missing = codes == len(labels)
        keys[table.names[role]] = _with_missing(labels)[codes] if missing.any() else labels[codes]
        unkeyed |= missing
    return group, keys, unkeyed


def _with_missing(labels: NDArray[Any]) -> NDArray[Any]:
    return np.append(labels, np.array([None], labels.dtype if labels.dtype.kind in "mM" else object))


def reduce(table: "Table", summaries: Sequence[Summary]) -> list[Cells]:
    """The summaries in one pass, or in two where the first would lose digits.

    An engine's own variance keeps its digits far from zero, so the powers of one variable are first tried as they are.
    No engine has that for products of two variables, which are always taken about their means.
    """
    totals = {nw.Implementation.PANDAS: _totals_of_pandas, nw.Implementation.POLARS: _totals_of_polars}
    quick = totals.get(table.frame.implementation) if table.in_memory else None
    if quick and all(s.columns and s.splits and not s.moments for s in summaries) and (sums := quick(table, summaries)):
        groups = _laid_out(table, sums, summaries[0].splits)
        return [_cells(groups, summary, f"s{index}_") for index, summary in enumerate(summaries)]
    if all(len(powers) == 1 for summary in summaries for powers in summary.moments):
        found = _pass(table, summaries, centred=False)
        if not any(_loses_digits(cells) for cells in found if cells.moments):
            return found
    return _pass(table, summaries, centred=True)


@np.errstate(all="ignore")
def _totals_of_pandas(table: "Table", summaries: Sequence[Summary]) -> dict[str, NDArray[Any]]:
    """pandas would hold every term as a whole column. Here the rows are summed in blocks, in the order of the cells."""
    native, roles = table.frame.to_native(), [*table.keys, *summaries[0].splits]
    if native.empty:
        return {"lines": np.empty(0)}
    coded = [native[role].factorize(use_na_sentinel=False)[::-1] for role in roles]
    occurring, cell = coded[0] if len(coded) == 1 else crossing(coded, len(native))
    count = len(occurring)
    order = np.argsort(cell.astype(np.min_scalar_type(count)), kind="stable")  # small integers sort in linear time
    lines = np.bincount(cell)
    starts = lines.cumsum() - lines
    numbers = {role: native[role].to_numpy() for summary in summaries for role in summary.columns}
    sums: dict[str, Floats] = defaultdict(lambda: np.zeros(count))
    for start in range(0, len(order), BLOCK):
        cells = slice(starts.searchsorted(start, "right") - 1, starts.searchsorted(start + BLOCK))
        cuts = np.maximum(starts[cells] - start, 0)
        block = {role: column.take(order[start : start + BLOCK]) for role, column in numbers.items()}
        for index, summary in enumerate(summaries):
            gaps = np.logical_or.reduce([np.isnan(block[role]) for role in summary.columns])
            terms = {f"total_{name}": term for name, term in summary.totals(block).items()} | {"n": ~gaps}
            for name, term in terms.items():
                kept = np.where(gaps, 0, term) if gaps.any() else term
                sums[f"s{index}_{name}"][cells] += np.add.reduceat(kept, cuts, dtype=float)
    return collect(table.frame.select(roles)[order[starts]]) | {"lines": lines, **sums}


def _totals_of_polars(table: "Table", summaries: Sequence[Summary]) -> dict[str, NDArray[Any]]:
    """Polars filters and sums a few cells far faster than it groups them. Empty if there are more."""
    import polars as pl

    native, roles = table.frame.to_native().lazy(), [*table.keys, *summaries[0].splits]
    labels = native.select(roles).collect()
    cells = labels.gather_every(1 + len(labels) // _SAMPLED_ROWS).unique()
    if not 0 < len(cells) <= _FEW_CELLS or pl.Object in cells.dtypes:
        return {}
    sums = {"lines": pl.len()}
    for index, summary in enumerate(summaries):
        terms = summary.totals({role: pl.col(role) for role in summary.columns})
        complete = pl.all_horizontal(pl.col(summary.columns).is_not_null())
        sums |= {f"s{index}_total_{name}": term.filter(complete).sum() for name, term in terms.items()}
        sums[f"s{index}_n"] = complete.sum()
    within = ([pl.col(role).eq_missing(cell[role]) for role in roles] for cell in cells.iter_slices(1))
    found = pl.concat(native.filter(cell).select(**sums) for cell in within).collect()
    return collect(nw.from_native(cells.hstack(found))) if found["lines"].sum() == len(labels) else {}


@np.errstate(all="ignore")
def _loses_digits(cells: Cells) -> bool:
    """An engine's running sums round by about ε·|mean| at each row, and its cubes by ε·|mean|³."""
    sd = np.sqrt(cells.moments[(2,)] / (cells.n - 1))
    offset = abs(cells.means[0]) / sd
    return bool(np.any(((np.finfo(float).eps * offset * cells.n > _T_TOLERANCE) | (offset > _MOST_OFFSET)) & (sd > 0)))


@np.errstate(all="ignore")  # pandas multiplies infinite values in NumPy
def _pass(table: "Table", summaries: Sequence[Summary], *, centred: bool) -> list[Cells]:
    frame, aggregates, splits = table.frame, {"lines": nw.len()}, summaries[0].splits
    for index, summary in enumerate(summaries):
        frame, own = _query(frame, summary, f"s{index}_", [*table.keys, *splits], centred)
        aggregates |= own
    groups = aggregate(table, aggregates, splits, frame)
    if table.census and table.census.kept is table.frame:
        table.census.kept_rows = int(np.nansum(groups.values["lines"]))
    return [_cells(groups, summary, f"s{index}_") for index, summary in enumerate(summaries)]


def _query(frame: Frame, summary: Summary, own: str, on: list[str], centred: bool) -> tuple[Frame, dict[str, nw.Expr]]:
    """The frame with one summary's terms as columns, and their aggregates. All their names start with `own`."""
    columns = {role: nw.col(role) for role in frame.collect_schema()}
    if len(summary.columns) > 1:
        complete = nw.all_horizontal(*(~nw.col(role).is_null() for role in summary.columns), ignore_nulls=True)
        frame = frame.with_columns(**{own + role: nw.when(complete).then(role) for role in summary.columns})
        columns |= {role: nw.col(own + role) for role in summary.columns}
    aggregates = {"n": columns[summary.columns[0]].count() if summary.columns else nw.len()}
    terms = {f"total_{name}": term.cast(nw.Float64) for name, term in summary.totals(columns).items()}
    if summary.difference:
        frame = frame.with_columns(**{own + "size": columns[summary.columns[0]].abs()})
        aggregates["magnitude"] = nw.col(own + "size").max()
    names = [f"{own}v{index}" for index in range(len(summary.variables(columns)))]
    if names:
        frame = frame.with_columns(**dict(zip(names, summary.variables(columns), strict=True)))
        wanted = summary.lower_powers
        if centred:
            frame = _centred(frame, names, on, summary.detrended)
            aggregates |= {f"centre{index}": nw.col(f"{name}_centre").max() for index, name in enumerate(names)}
            wanted = [powers for powers in wanted if sum(powers) == 1 or powers in summary.moments]
        elif not summary.rough:
            # DuckDB raises an error where a variance overflows.
            capped = nw.when(nw.col(names[0]).abs() > _HUGE).then(_HUGE).otherwise(names[0])
            aggregates["variance"] = (capped if frame.implementation.is_duckdb() else nw.col(names[0])).var()
            wanted = [powers for powers in wanted if powers != (2,)]
        terms |= {_name(powers): term for powers, term in products([*map(nw.col, names)], wanted).items()}
    frame = frame.with_columns(**{own + name: term for name, term in terms.items()}) if terms else frame
    aggregates |= {name: nw.col(own + name).sum() for name in terms}
    return frame, {own + name: expression for name, expression in aggregates.items()}


def _centred(frame: Frame, names: list[str], on: list[str], detrended: bool) -> Frame:
    """The variables as deviations from their cell's mean, which is kept beside each."""

    def in_cell(total: nw.Expr) -> nw.Expr:
        return total.over(*on) if on else total

    frame = frame.with_columns(**{f"{name}_centre": in_cell(nw.col(name).mean()) for name in names})
    frame = frame.with_columns(nw.col(name) - nw.col(f"{name}_centre") for name in names)
    if not detrended:
        return frame
    x, y = map(nw.col, names)
    frame = frame.with_columns(rise=x * y, run=x * x).with_columns(in_cell(nw.col("rise", "run").sum()))
    return frame.with_columns(y - x * nw.col("rise") / nw.when(nw.col("run") > 0).then("run"))


def _name(powers: Powers) -> str:
    return "power_" + "_".join(map(str, powers))


def _cells(groups: Aggregates, summary: Summary, own: str) -> Cells:
    found = {name.removeprefix(own): values for name, values in groups.values.items() if name.startswith(own)}
    rows, n = np.fmax(groups.values["lines"], 0), np.fmax(found["n"], 0)
    totals = {
        name.removeprefix("total_"): choose(v == v, v, 0) for name, v in found.items() if name.startswith("total_")
    }
    means: list[Floats] = []
    moments: dict[Powers, Floats] = {}
    if summary.moments:
        sums = {powers: found[_name(powers)] for powers in summary.lower_powers if _name(powers) in found}
        exact: dict[Powers, Floats] = (
            {(2,): choose(n > 1, found["variance"] * (n - 1), 0)} if "variance" in found else {}
        )
        sums |= {powers: squares + sums[(1,)] ** 2 / n for powers, squares in exact.items()}
        offsets, moments = about_means(n, sums, summary.moments)
        means = [found.get(f"centre{index}", 0) + offset for index, offset in enumerate(offsets)]
        moments |= exact
    n = n * ~np.reshape(groups.unkeyed, np.shape(groups.unkeyed) + (1,) * len(summary.splits))
    units, magnitude = [1.0] * len(means), found.get("magnitude", 0.0)
    return Cells(groups.levels, rows, n, totals, means, moments, units, magnitude, groups.keys, groups.unkeyed)

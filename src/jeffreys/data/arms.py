"""Reduce the rows of an experiment to sums for each metric, arm and day."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations_with_replacement, compress
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from jeffreys import checks
from jeffreys.data import table as tables
from jeffreys.data.engines import collect
from jeffreys.data.outcomes import successes_among
from jeffreys.data.summary import Cells, Summary, Terms
from jeffreys.data.table import Table
from jeffreys.errors import InputError
from jeffreys.names import UnknownNameError
from jeffreys.numerics.blocks import Floats, Mask, choose
from jeffreys.options import FileOptions

_MOST_OFFSET = 1e3
"""In standard deviations. Farther from their origin, sums of squares keep fewer than ten digits of a variance."""
_NOISE = 1e-12
"""A variance below this share of the mean square about the origin is rounding error."""
_MOST_SPELLINGS = 50
"""More than two outcomes have, in any letter case and padding."""
_DAY = len("2024-01-31")

Ratio = tuple[str, ...]
"""The role of a column, or those of a numerator and a denominator."""


@dataclass(frozen=True)
class ArmMoments:
    """The columns of one metric, by role. The last axis of each array is the arm."""

    n: Floats
    means: Mapping[str, Floats]
    covariances: Mapping[tuple[str, str], Floats]
    skew: Floats
    """The skewness of the numerator or the denominator, whichever is larger."""
    is_binary: Mask
    """Whether the first column holds only 0 and 1."""


@dataclass(frozen=True)
class Sums:
    """Sums of powers about `origins`, so that days can be added up. The first axis is the look; the last, the arm."""

    metric: Ratio
    origins: Mapping[str, float]
    totals: Mapping[str, Floats]

    @np.errstate(all="ignore")
    def moments(self, looks: int | slice = -1) -> ArmMoments:
        """Of the rows up to each of these looks."""
        n = self.totals["n"][looks]
        mean = {name: total[looks] / choose(n > 0, n, np.nan) for name, total in self.totals.items()}
        covariances, skew = {}, 0 * n
        for a, b in combinations_with_replacement(self.origins, 2):
            central = mean[f"{a}_{b}"] - mean[a] * mean[b]
            central = choose(abs(central) < _NOISE * abs(mean[f"{a}_{b}"]), 0, central)
            covariances[a, b] = covariances[b, a] = central * n / (n - 1)
        for role in self.metric:
            variance = covariances[role, role] * (n - 1) / n
            own = (mean[f"{role}_cubed"] - mean[role] * (3 * variance + mean[role] ** 2)) / variance**1.5
            skew = choose((abs(own) > abs(skew)) & (variance > 0), own, skew)
        means = {role: mean[role] + origin for role, origin in self.origins.items()}
        return ArmMoments(n, means, covariances, skew, self.totals["binary"][looks] == n)


def load(data: Any, numbers: Mapping[str, str], labels: Mapping[str, Any], file: FileOptions, by: Any) -> Table:
    """`table.load`, where a column of outcomes such as yes and no counts as 1 and 0."""
    try:
        return tables.load(data, numbers, labels, file, by)
    except UnknownNameError:
        raise
    except InputError:
        if not (recoded := _tests_of_success(data, numbers, file)):
            raise
    return tables.load(data, {**numbers, **recoded}, labels, file, by)


def _tests_of_success(data: Any, numbers: Mapping[str, str], file: FileOptions) -> dict[str, str]:
    """For the columns that hold outcomes as text, the expressions that are 1 for a success."""
    tests = {}
    with contextlib.suppress(InputError):
        frame = tables.load(data, {}, numbers, file | {"where": None}, either=numbers).frame
        for role, name in numbers.items():
            if not frame.collect_schema()[role].is_numeric():
                distinct = collect(frame.select(role).drop_nulls().unique().head(_MOST_SPELLINGS))[role].tolist()
                if len(distinct) < _MOST_SPELLINGS and all(isinstance(label, str) for label in distinct):
                    with contextlib.suppress(InputError):
                        wins = list(compress(distinct, successes_among(distinct, None, name)))
                        tests[role] = f"`{name}` in {wins}" if wins else f"`{name}` not in {distinct}"
    return tests


def sums_of_rows(table: Table, metrics: Sequence[tuple[Ratio, Ratio]]) -> tuple[Cells, list[Sums]]:
    """For each metric with its covariate. One pass, unless a column lies so far from zero that digits were lost."""
    table, splits = _by_day(table)

    def about(origins: list[dict[str, float]]) -> tuple[Cells, list[Sums]]:
        pairs = [(metric, origin) for (metric, _), origin in zip(metrics, origins, strict=True)]
        found = table.source().reduce(*(Summary(tuple(o), splits, partial(_powers, m, o)) for m, o in pairs))
        return found[0], [
            Sums(*pair, _running(c, {"n": c.n, **c.totals})) for pair, c in zip(pairs, found, strict=True)
        ]

    cells, sums = about([dict.fromkeys((*metric, *covariate), 0.0) for metric, covariate in metrics])
    origins = [{role: _origin(each, role) for role in each.origins} for each in sums]
    return about(origins) if any(any(origin.values()) for origin in origins) else (cells, sums)


def _powers(metric: Ratio, origins: Mapping[str, float], columns: Terms) -> Terms:
    shifted = {role: columns[role] - origin if origin else columns[role] for role, origin in origins.items()}
    terms = shifted | {f"{a}_{b}": shifted[a] * shifted[b] for a, b in combinations_with_replacement(origins, 2)}
    terms |= {f"{role}_cubed": terms[f"{role}_{role}"] * shifted[role] for role in metric}
    return terms | {"binary": (columns[metric[0]] == 0) | (columns[metric[0]] == 1)}


@np.errstate(all="ignore")
def _origin(sums: Sums, role: str) -> float:
    """A column's mean if that is far from zero, and otherwise 0."""
    n, total, squares = (sums.totals[name][-1].sum() for name in ("n", role, f"{role}_{role}"))
    mean = float(total / n)
    return mean if mean * mean > _MOST_OFFSET**2 * (squares / n - mean * mean) else 0.0


def sums_of_summaries(table: Table) -> tuple[Cells, Sums]:
    """From columns `n`, `mean` and, unless the means are rates of a 0/1 outcome, `sd`. An arm's rows are pooled."""
    table, splits = _by_day(table)
    roles = tuple(role for role in ("n", "mean", "sd") if role in table.names)
    users = Summary(("n",), splits, lambda columns: {"n": columns["n"]})
    cells, sizes = table.source().reduce(Summary(roles, splits, partial(_pooled, "sd" in roles)), users)
    if cells.totals["impossible"].any():
        rule = "sd cannot be negative" if "sd" in roles else "without sd each mean must be a rate from 0 to 1"
        raise InputError(f"Each n must be a whole number of at least 1, and {rule}. Correct the summaries.")
    # Among many experiments, the users of a row that lacks its mean or sd are dropped and counted.
    if by_look(cells, cells.rows - (sizes if cells.keys else cells).n)[-1, ..., :-1].any():
        raise InputError("An arm's n, mean or sd is missing. Fill it in, or leave out that row.")
    return replace(cells, rows=sizes.totals["n"]), Sums(("mean",), {"mean": 0.0}, _running(cells, cells.totals))


def _pooled(has_sd: bool, columns: Terms) -> Terms:
    n, mean = columns["n"], columns["mean"]
    sd = columns["sd"] if has_sd else mean
    within = (n - 1) * sd * sd if has_sd else n * mean * (1 - mean)
    impossible = (n < 1) | (n % 1 > 0) | (sd < 0) | (within < 0)
    sums = {"n": n, "mean": n * mean, "mean_mean": within + n * mean * mean, "binary": n * float(not has_sd)}
    # Summaries give no third moment. This is the least that values of one sign can have.
    return sums | {"mean_cubed": sums["mean_mean"] ** 2 / (n * mean + 1e-300), "impossible": impossible}


def _running(cells: Cells, totals: Mapping[str, Floats]) -> dict[str, Floats]:
    return {name: by_look(cells, total)[..., :-1] for name, total in totals.items()}


def by_look(cells: Cells, total: Floats) -> Floats:
    """A total up to each day, on a new first axis. The last look is at all the rows, with a date or without."""
    return np.moveaxis(total.cumsum(axis=-1), -1, 0) if len(cells.levels) > 1 else total[None]


def _by_day(table: Table) -> tuple[Table, tuple[str, ...]]:
    """The table with any times of day cut off its dates, and the roles that split it."""
    if "date" not in table.names:
        return table, ("group",)
    table = replace(table, orders={role: order for role, order in table.orders.items() if role != "date"})
    kind, date = table.frame.collect_schema()["date"], nw.col("date")
    if kind == nw.Datetime:
        table = replace(table, frame=table.frame.with_columns(date.dt.truncate("1d")))
    elif kind in (nw.String, nw.Categorical, nw.Enum):
        text = date.cast(nw.String).str.slice(0, _DAY)
        table = replace(table, frame=table.frame.with_columns(nw.when(~date.is_null()).then(text).alias("date")))
    return table, ("group", "date")


def days(labels: Sequence[Any], column: str) -> Any:
    """The sorted labels of the date column, as numbers or as days."""
    if all(isinstance(label, int | float) for label in labels):
        return np.array(labels)
    texts = [str(label)[:_DAY] for label in labels]
    with contextlib.suppress(ValueError):
        if (found := np.array(texts, "M8[D]")).astype(str).tolist() == texts:
            return found
    raise InputError(
        f"Column {column!r} must hold dates, day numbers, or text such as 2024-01-31, since other spellings leave "
        f"the order open. It has {checks.listing(labels, 3)}. Convert it."
    )

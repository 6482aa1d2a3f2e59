"""Turn rows with an id into one row for each id, with its two values side by side."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from jeffreys import names
from jeffreys.data.engines import collect
from jeffreys.data.in_engine import aggregate
from jeffreys.data.in_memory import Rows
from jeffreys.data.labels import encode
from jeffreys.data.summary import Source
from jeffreys.data.table import Table
from jeffreys.errors import InputError
from jeffreys.results.display import as_python


def matched(source: Source, levels: Sequence[Any] | None) -> tuple[Source, tuple[str, ...]]:
    """The pairs, and the labels of their two groups.

    Each id has its values `x` and `y`, its number of `rows`, those in `other` groups, and the `most` in either group.
    """
    if isinstance(source, Rows):
        return _in_memory(source, levels)
    assert isinstance(source, Table)
    found = aggregate(replace(source, keys=()), {"rows": nw.len()}, ["group"]).levels[0]
    labels = [found[level] for level in names.two_levels(found, levels, source.names["group"])]
    first, second = (nw.col("group").is_in([label]).fill_null(False) for label in labels)
    has_id = ~nw.col("pair").is_null()
    marked = source.frame.with_columns(
        first=first & has_id, second=second & has_id, other=~first & ~second & ~nw.col("group").is_null()
    ).with_columns(
        nw.col("first", "second", "other").cast(nw.Int32), x=nw.when("first").then("x"), y=nw.when("second").then("x")
    )
    pairs = marked.group_by(*source.keys, "pair").agg(
        nw.col("x", "y").max(), nw.col("first", "second", "other").sum(), rows=nw.len()
    )
    most = nw.when(nw.col("first") > nw.col("second")).then("first").otherwise("second")
    return replace(source, frame=pairs.with_columns(most=most)), tuple(map(str, labels))


def _in_memory(source: Rows, levels: Sequence[Any] | None) -> tuple[Source, tuple[str, ...]]:
    """The ids come in the order in which their pairs were completed."""
    groups, group = encode(source.columns["group"], source.orders.get("group"))
    ids, pair = encode(source.columns["pair"])
    found, size = as_python(groups), len(ids) + 1
    chosen = names.two_levels(found, levels, source.names["group"])
    values, counts, last_row = np.full((2, size), np.nan), np.zeros((2, size)), np.zeros(size, np.intp)
    for side, level in enumerate(chosen):
        rows = np.flatnonzero((group == level) & (pair < len(ids)))
        values[side, pair[rows]], counts[side] = source.columns["x"][rows], np.bincount(pair[rows], minlength=size)
        last_row[pair[rows]] = np.maximum(last_row[pair[rows]], rows)
    most, others = counts.max(axis=0), (group < len(found)) & ~np.isin(group, chosen)
    for repeated in np.flatnonzero(most > 1)[:1]:
        raise InputError(_repeated(f"The id {as_python(ids)[repeated]!r}", source))
    columns = {"x": values[0], "y": values[1], "most": most}
    columns |= {"rows": np.bincount(pair, minlength=size), "other": np.bincount(pair, others, size)}
    order = np.argsort(last_row, kind="stable")
    pairs = replace(source, columns={role: column[order] for role, column in columns.items()})
    return pairs, tuple(str(found[level]) for level in chosen)


def repeated_id(pairs: Source, is_repeated: Any) -> str:
    """Why rows cannot be paired. For one test it names the first id that is repeated."""
    if np.ndim(is_repeated) or not (is_repeated and isinstance(pairs, Table)):
        return _repeated("An id", pairs)
    (which,) = as_python(collect(pairs.frame.filter(nw.col("most") > 1).select("pair").sort("pair").head(1))["pair"])
    return _repeated(f"The id {which!r}", pairs)


def _repeated(which: str, source: Source) -> str:
    return (
        f"{which} in column {source.names['pair']!r} has more than one row in one group. Remove the extra rows, or "
        "average them first."
    )

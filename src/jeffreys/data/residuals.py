"""Take other columns out of some, by least squares in the table's own engine."""

from collections.abc import Sequence
from dataclasses import replace

import narwhals.stable.v2 as nw
import numpy as np

from jeffreys import checks
from jeffreys.data.engines import collect
from jeffreys.data.table import Table
from jeffreys.errors import InputError

_NOTHING_LEFT = 1e-24
"""Residuals whose squares are this share of the values' own are rounding errors."""


@np.errstate(all="ignore")  # pandas computes in NumPy
def of(table: Table, roles: Sequence[str], given: Sequence[str]) -> Table:
    """The residuals of `roles` within each `by` group, by Gram–Schmidt. A row that lacks any value has none.

    A given column that is constant in a group takes nothing out there. One that adds nothing anywhere is refused.
    """
    every, frame = [*given, *roles], table.frame

    def in_group(total: nw.Expr) -> nw.Expr:
        return total.over(*table.keys) if table.keys else total

    def with_means(terms: dict[str, nw.Expr]) -> None:
        nonlocal frame
        frame = frame.with_columns(**terms).with_columns(in_group(nw.col(*terms).mean()))

    def without_noise(names: Sequence[str]) -> None:
        nonlocal frame
        with_means({f"{role}_left": nw.col(role) * nw.col(role) for role in names})
        is_noise = {role: nw.col(f"{role}_left") <= _NOTHING_LEFT * nw.col(f"{role}_size") for role in names}
        frame = frame.with_columns(nw.col(role) * (~is_noise[role]).cast(nw.Float64) for role in names)

    complete = nw.all_horizontal(*(~nw.col(role).is_null() for role in every), ignore_nulls=True)
    frame = frame.with_columns(complete=complete).with_columns(nw.when("complete").then(role) for role in every)
    with_means({f"{r}_size": nw.col(r) * nw.col(r) for r in every} | {f"{r}_part": nw.col(r) for r in every})
    frame = frame.with_columns(nw.col(role) - nw.col(f"{role}_part") for role in every)
    for done, role in enumerate(given, 1):
        without_noise([role])
        with_means({f"{other}_part": nw.col(other) * nw.col(role) for other in every[done:]})
        unit = nw.col(role) / nw.when(nw.col(f"{role}_left") > 0).then(f"{role}_left").otherwise(1.0)
        frame = frame.with_columns(nw.col(other) - nw.col(f"{other}_part") * unit for other in every[done:])
    without_noise(roles)
    largest = collect(
        frame.select(*(nw.col(r).abs() for r in given), nw.col(*(f"{r}_size" for r in given))).select(nw.all().max())
    )
    for role in given:
        name = table.names[role]
        if largest[f"{role}_size"][0] == np.inf:
            raise InputError(f"The values of {name!r} are infinite, or too large to square. Correct them.")
        if largest[role][0] == 0:
            others = [table.names[other] for other in given[: given.index(role)]]
            why = f"follows from {checks.listing(others)}, or is constant" if others else "is constant"
            raise InputError(f"In the complete rows, the given column {name!r} {why}. Leave it out.")
    kept = [*roles, *table.keys]
    return replace(table, frame=frame.select(*kept), names={role: table.names[role] for role in kept})

"""Take other columns out of some, by least squares in the table's own engine."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from jeffreys import checks
from jeffreys.data.engines import Frame, collect, from_columns
from jeffreys.data.summary import Terms
from jeffreys.data.table import Table
from jeffreys.errors import InputError

_NOTHING_LEFT = 1e-24
"""Residuals whose squares are this share of the values' own are rounding errors."""


@np.errstate(all="ignore")
def of(table: Table, roles: Sequence[str], given: Sequence[str]) -> Table:
    """The residuals of `roles` within each `by` group, by Gram–Schmidt. A row that lacks any value has none.

    A given column that is constant in a group takes nothing out there. One that adds nothing anywhere is refused.
    """
    engine: Any = _InMemory(table) if table.small else _InEngine(table)
    left = engine.complete([*given, *roles])
    sizes, means = engine.means({role: v * v for role, v in left.items()}), engine.means(left)
    left = engine.stored({role: v - means[role] for role, v in left.items()})
    spreads = {}
    for role in given:
        column = left.pop(role)
        means = engine.means({other: v * column for other, v in (left | {role: column}).items()})
        spreads[role] = engine.choose(means[role] <= _NOTHING_LEFT * sizes[role], np.inf, means[role])
        left = engine.stored({other: v - column * means[other] / spreads[role] for other, v in left.items()})
    means = engine.means({role: v * v for role, v in left.items()})
    left = {role: v * engine.choose(means[role] <= _NOTHING_LEFT * sizes[role], 0.0, 1.0) for role, v in left.items()}
    least = engine.least(spreads | {f"{role}_size": sizes[role] * -1.0 for role in given})
    for at, role in enumerate(given):
        if least[f"{role}_size"] == -np.inf:
            raise InputError(f"The values of {table.names[role]!r} are infinite, or too large to square. Correct them.")
        if least[role] == np.inf:
            others = checks.listing(table.names[other] for other in given[:at])
            why = f"follows from {others}, or is constant" if others else "is constant"
            raise InputError(f"In the complete rows, the given column {table.names[role]!r} {why}. Leave it out.")
    return replace(table, frame=engine.result(left), names={role: table.names[role] for role in [*roles, *table.keys]})


class _InEngine:
    """The steps that differ between a query and a few rows in NumPy, for which building a query would take longer."""

    def __init__(self, table: Table) -> None:
        self.frame, self.keys, self.steps = table.frame, table.keys, 0

    def stored(self, terms: Terms) -> dict[str, Any]:
        self.steps += 1
        self.frame = self.frame.with_columns(**{f"{role}_{self.steps}": term for role, term in terms.items()})
        return {role: nw.col(f"{role}_{self.steps}") for role in terms}

    def complete(self, roles: Sequence[str]) -> dict[str, Any]:
        whole = self.stored({"whole": nw.all_horizontal(*(~nw.col(r).is_null() for r in roles), ignore_nulls=True)})
        return self.stored({role: nw.when(whole["whole"]).then(role) for role in roles})

    def means(self, terms: Terms) -> dict[str, Any]:
        means = {role: term.mean() for role, term in self.stored(terms).items()}
        return self.stored({role: mean.over(*self.keys) if self.keys else mean for role, mean in means.items()})

    def choose(self, condition: Any, if_true: Any, if_false: Any) -> Any:
        return nw.when(condition).then(if_true).otherwise(if_false)

    def least(self, terms: Terms) -> Mapping[str, Any]:
        return {role: value[0] for role, value in collect(self.frame.select(**terms).select(nw.all().min())).items()}

    def result(self, terms: Terms) -> Frame:
        return self.frame.select(*self.keys, **terms)


class _InMemory:
    def __init__(self, table: Table) -> None:
        self.rows = table.rows()

    stored = least = staticmethod(dict[str, Any])
    choose = staticmethod(np.where)

    def complete(self, roles: Sequence[str]) -> dict[str, Any]:
        self.whole = ~np.isnan([self.rows[role] for role in roles]).any(axis=0)
        return {role: np.where(self.whole, self.rows[role], np.nan) for role in roles}

    def means(self, terms: Terms) -> dict[str, Any]:
        return {role: term[self.whole].sum() / self.whole.sum() for role, term in terms.items()}

    def result(self, terms: Terms) -> Frame:
        return from_columns(terms, terms)

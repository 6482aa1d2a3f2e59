"""Reshape a table in its own engine: compute columns, keep the rows that meet a condition, and stack outcomes."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import narwhals.stable.v2 as nw
import numpy as np

from jeffreys import checks, names
from jeffreys.data.computing import Query
from jeffreys.data.engines import Frame, collect, filtered
from jeffreys.data.in_engine import aggregate
from jeffreys.errors import InputError
from jeffreys.expr.columns import Computed, Input
from jeffreys.io.cleaning.missing import LEFT_OUT
from jeffreys.results.call import record_notes
from jeffreys.results.display import Exclusion, as_python

if TYPE_CHECKING:
    from jeffreys.data.table import Table

KEPT = "meets_condition"
"""The role of the condition in `where`."""
_OUTCOME = "key_outcome"


def add_inputs(
    formulas: Iterable[Computed], numbers: dict[str, Any], labels: dict[str, Any], either: Collection[str]
) -> dict[Input, str]:
    """The role of each column that the formulas read. Those that have none yet are added to `numbers` or `labels`."""
    roles = {(name, True): role for role, name in numbers.items()}
    roles |= {(name, False): role for role, name in labels.items() if role not in either}
    for name, is_number in (each for formula in formulas for each in formula.inputs.values()):
        (numbers if is_number else labels)[roles.setdefault((name, is_number), f"input{len(roles)}")] = name
    return roles


def explained(error: names.UnknownNameError, formulas: Mapping[str, Computed]) -> InputError:
    """The error for a column that is not there, with the likely slip if one of the `formulas` reads it."""
    for role, formula in formulas.items():
        text = formula.expression.text
        if role == KEPT and (error.wanted, False) in formula.inputs.values():
            return InputError(f"{error} If it is a label, put it in quotes: '{error.wanted}'.")
        if role != KEPT and error.wanted in dict(formula.inputs.values()):
            hint = checks.hint(text, error.known)
            return InputError(f"{error} No column is named {text!r} either, so that was read as arithmetic.{hint}")
    return error


@np.errstate(all="ignore")  # pandas computes in NumPy
def computed(
    table: "Table",
    formulas: Mapping[str, Computed],
    inputs: Mapping[Input, str],
    roles: Collection[str],
    numbers: Collection[str],
) -> "Table":
    """The table with only these `roles`, some of which `formulas` compute, in the rows that meet its condition."""
    query = Query(table, inputs)
    values = {
        role: query.holds(formula) if role == KEPT else query.value(formula, role in numbers)
        for role, formula in formulas.items()
    }
    if KEPT in values and table.padding:
        values[KEPT] |= nw.col(LEFT_OUT) > 0
    frame = query.frame.with_columns(**values)
    if KEPT not in formulas:
        return replace(table, frame=frame.select(*roles))
    census = Census(table, frame, filtered(frame, roles, KEPT), formulas[KEPT].expression.text)
    if len(next(iter(collect(census.kept.head(1 + table.padding)).values()))) <= table.padding:
        if not (rows := census.exclusion().rows):
            raise InputError("The data have no rows.")
        raise InputError(
            f"None of the {rows:,} rows meets the condition {census.condition!r}. where says which rows to keep; "
            "check it, and the spelling of its labels."
        )
    record_notes([census.exclusion])
    return replace(table, frame=census.kept, census=census)


@dataclass
class Census:
    """Counts the rows that a condition leaves out. That waits for the analysis, which may count those that are kept."""

    table: "Table"
    marked: Frame
    """Every row, with the condition's value."""
    kept: Frame
    condition: str
    kept_rows: int | None = None

    def exclusion(self) -> Exclusion:
        """The count, for each `by` group if there are any."""
        keys = self.table.keys
        if self.kept_rows is not None and not keys:
            return Exclusion(self.condition, _length(self.table.frame) - self.kept_rows)
        left_out = filtered(self.marked.with_columns(~nw.col(KEPT)), keys or [KEPT], KEPT)
        if not keys or not len(collect(left_out.head(1))[keys[0]]):
            return Exclusion(self.condition, _length(left_out))
        groups = aggregate(self.table, {"rows": nw.len()}, frame=left_out)
        rows = groups.values["rows"].astype(int).tolist()
        by_group = dict(zip(zip(*map(as_python, groups.keys.values()), strict=True), rows, strict=True))
        return Exclusion(self.condition, sum(rows), list(groups.keys), by_group)


def _length(frame: Frame) -> int:
    return int(collect(frame.select(rows=nw.len()))["rows"][0])


def stacked(table: "Table", role: str, outcomes: Sequence[str]) -> "Table":
    """The columns `outcomes`, one below the other in `role`, with a first key that tells them apart."""
    called, schema = [table.names[each] for each in outcomes], table.frame.collect_schema()
    if len(set(called)) < len(called):
        raise InputError(f"The outcomes {checks.listing(called)} name a column twice. Name each once.")
    shared = {each: name for each, name in table.names.items() if each not in set(outcomes)}
    kinds = {schema[each] for each in outcomes}
    textual = {kind in (nw.String, nw.Categorical, nw.Enum) for kind in kinds}
    if len(textual) > 1:
        raise InputError(f"The outcomes {checks.listing(called)} hold different kinds of values. Test them apart.")
    common = nw.String if True in textual else nw.Float64
    frames = [
        table.frame.select(
            *shared,
            (nw.col(each).cast(common) if len(kinds) > 1 else nw.col(each)).alias(role),
            nw.lit(index, nw.Int32).alias(_OUTCOME),
        )
        for index, each in enumerate(outcomes)
    ]
    while len(frames) > 1:  # in pairs, because a lazy engine nests each union in the one before
        frames = [nw.concat(frames[at : at + 2]) for at in range(0, len(frames), 2)]
    key = "outcome_key" if "outcome" in (table.names[each] for each in table.keys) else "outcome"
    named = shared | {role: "each outcome", _OUTCOME: key}
    frame = nw.maybe_reset_index(frames[0])
    return replace(table, frame=frame, names=named, keys=(_OUTCOME, *table.keys), small=False, outcomes=tuple(called))

"""A design matrix too long for memory, which stays in the user's engine. Only its sums, and a sample, come back."""

import math
import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from jeffreys.data import matrix
from jeffreys.data.computing import Query
from jeffreys.data.engines import Frame, collect
from jeffreys.data.formula import Formula
from jeffreys.data.labels import encode
from jeffreys.data.matrix import Coding, Reference
from jeffreys.data.variables import CompleteRows, Factor, Selection, observed_levels
from jeffreys.errors import InputError
from jeffreys.expr.columns import is_constant
from jeffreys.expr.syntax import Node
from jeffreys.expr.transforms import Standards, constant
from jeffreys.numerics.blocks import Floats

MOST_LOADED = 4_000_000
"""Up to so many rows times columns are brought into Python, where they take a few hundred megabytes to fit."""
MOST_COLUMNS = 100
"""The engine sums the product of each pair of columns, and a longer query takes too long to plan."""
_LOOKED_AT = 5000
"""So many labels show whether a column holds numbers as text. To group by those would take as much room as they do."""
_GOLDEN = (math.sqrt(5) - 1) / 2
"""The fractional parts of its multiples are spread evenly, and share no period with the order of the rows."""


@dataclass(frozen=True)
class Design:
    """The complete rows of a formula. Its columns are those of `coding`, then the response.

    Attributes:
        frame: Has each variable in its role, and column j less `origin[j]` as "z{j}".
        origin: Near each column's mean, so that sums of products keep their digits.
        figures: By variable, the count, mean and sum of squared deviations. A factor has the response's, by level.
    """

    frame: Frame
    coding: Coding
    roles: Mapping[str, str]
    origin: Floats
    n: int
    dropped: int
    figures: Mapping[str, Floats]

    @np.errstate(all="ignore")
    def products(self, transform: Floats | None = None) -> Floats:
        """The sums of products of 1 and the columns, or of 1 and `transform` @ those."""
        frame, columns = self._combined(transform)
        columns = [nw.col("one"), *columns]
        upper, result = np.triu_indices(len(columns)), np.empty((len(columns), len(columns)))
        sums = [(columns[i] * columns[j]).sum() for i, j in zip(*upper, strict=True)]
        result[upper] = result[upper[::-1]] = totals(frame, sums)
        return result

    def extremes(self) -> Floats:
        """The least and the greatest value of each column."""
        ends = [end for at in range(len(self.origin)) for end in (nw.col(f"z{at}").min(), nw.col(f"z{at}").max())]
        return totals(self.frame, ends).reshape(-1, 2) + self.origin[:, None]

    def sample(self, whitener: Floats, size: int) -> tuple[CompleteRows, Any, Floats]:
        """About `size` rows, which of them are an even sample of all, and how many rows each stands for.

        Half are chosen in proportion to their leverage, the squared length of `whitener` @ (1, columns), so that every
        row of a rare level is there.
        """
        frame, columns = self._combined(whitener)
        turns, even = nw.col("position") * _GOLDEN, size / 2 / self.n
        leverage = _added([column * column for column in columns])
        frame = _numbered(frame.with_columns(chance=leverage * (size / 2 / len(columns)) + even))
        frame = frame.with_columns(draw=turns - turns.floor()).filter(nw.col("draw") < nw.col("chance"))
        cells = collect(frame.select("draw", "chance", *self.roles.values()))
        numbers, factors = {}, {}
        for name, role in self.roles.items():
            if name in self.coding.levels:
                labels, codes = encode(cells[role])
                factors[name] = observed_levels(labels.tolist(), codes)
            else:
                numbers[name] = cells[role]
        rows = CompleteRows(numbers, factors, np.ones(len(cells["draw"]), bool), self.coding.standards)
        return rows, cells["draw"] < even, np.maximum(1 / cells["chance"], 1)

    def _combined(self, transform: Floats | None) -> tuple[Frame, list[nw.Expr]]:
        if transform is None:
            return self.frame, [nw.col(f"z{at}") for at in range(len(self.origin))]
        columns = {f"t{at}": self._sum(row[1:]) + float(row[0]) for at, row in enumerate(transform)}
        return self.frame.with_columns(**columns), list(map(nw.col, columns))

    @staticmethod
    def _sum(weights: Floats) -> nw.Expr:
        return _added([nw.col(f"z{at}") * float(weights[at]) for at in np.flatnonzero(weights).tolist() or [0]])


def of(formula: Formula, selected: Selection, reference: Reference = None) -> Design | None:
    """The design in its engine, or None for rows that are few or in memory, or that an engine cannot reduce."""
    table, engine = selected.table, selected.table.frame.implementation
    if table.in_memory or not (engine.is_duckdb() or engine.is_polars() or engine.is_spark_like()):
        return None
    if not (rows := int(totals(table.frame, [nw.len()])[0])) * (MOST_COLUMNS + 1) > MOST_LOADED:
        return None
    schema, variables = table.frame.collect_schema(), selected.variables
    factors = [name for name, variable in variables.items() if selected.is_labelled(variable, schema)]
    if rows * len(variables) <= MOST_LOADED and not factors and len(formula.terms) < len(variables):
        return None
    for name in factors:
        role = selected.roles[variables[name].columns[0]]
        found, codes = encode(collect(table.frame.select(role).drop_nulls().head(_LOOKED_AT))[role])
        if again := selected.retyped(variables[name], Factor(found.tolist(), codes), schema[role]):
            return of(formula, again, reference)
    numbers, response = [name for name in variables if name not in factors], formula.response.name
    query = Transforms(selected)
    roles, frame = query.variable_roles, query.values(numbers)
    n, means = query.summary(frame, rows, numbers, nw.Expr.mean)
    centres = dict(zip(numbers, means[:, 0].tolist(), strict=True))
    labels, levels, figures, outcome = {}, {}, {}, nw.col(roles[response]) - centres[response]
    for name in factors:
        role, order = roles[name], table.orders.get(selected.roles[variables[name].columns[0]])
        grouped = frame.select(role, y=outcome, yy=outcome * outcome).group_by(role)
        cells = collect(grouped.agg(nw.col("y", "yy").sum(), n=nw.len()).head(matrix.MOST_COLUMNS + 2))
        found, codes = encode(cells[role], order)
        labels[name], place = found.tolist(), np.argsort(codes)
        count, total, squares = (cells[column][place].astype(float) for column in ("n", "y", "yy"))
        figures[name] = np.array([count, centres[response] + total / count, squares - total**2 / count]).T
        levels[name] = observed_levels(labels[name], np.arange(len(found)))
    coding = Coding.of(formula, CompleteRows({}, levels, np.ones(1, bool), query.standards), reference)
    for name in factors:  # the reference comes first
        place = np.array([levels[name].levels.index(level) for level in coding.levels[name]])
        labels[name], figures[name] = [labels[name][at] for at in place], figures[name][place]
    if n * (len(coding.columns) + 1) <= MOST_LOADED or len(coding.columns) > MOST_COLUMNS:
        coding.check_size(n)
        return None
    columns, origin = {}, []
    for at, (term, cell) in enumerate([*((term, cell) for term, _, cell in coding.cells()), ((response,), {})]):
        parts = [nw.col(roles[v]) for v in term if v not in cell]
        parts += [(nw.col(roles[v]) == nw.lit(labels[v][cell[v]])).cast(nw.Float64) for v in cell]
        origin.append(math.prod(float(figures[v][cell[v], 0] / n) if v in cell else centres[v] for v in term))
        columns[f"z{at}"] = reduce(operator.mul, parts) - origin[-1]
    squares = totals(frame, [((nw.col(roles[name]) - centres[name]) ** 2).sum() for name in numbers])
    figures |= {name: np.array([[n, centres[name], own]]) for name, own in zip(numbers, squares, strict=True)}
    frame = frame.with_columns(one=nw.lit(1.0), **columns)
    return Design(frame, coding, roles, np.array(origin), n, rows - n, figures)


class Transforms(Query):
    """A formula's transforms on the complete rows. An undefined value is missing."""

    def __init__(self, selected: Selection) -> None:
        super().__init__(selected.table, {})
        self.frame, self.roles, self._undefined = self.frame.drop_nulls(), selected.roles, []
        self.standards: Standards = {}
        self.variables = selected.variables
        self.variable_roles = {name: f"v{index}" for index, name in enumerate(self.variables)}

    def values(self, numbers: Sequence[str]) -> Frame:
        """Each variable in its role, with the `numbers` as floats."""
        values = {
            name: nw.col(self.roles[v.columns[0]]) if v.tree is None else self._number(v.tree)
            for name, v in self.variables.items()
        }
        values |= {name: values[name].cast(nw.Float64) for name in numbers}
        return self.frame.select(**{self.variable_roles[name]: value for name, value in values.items()})

    def summary(self, frame: Frame, rows: int, names: Sequence[str], *figures: Any) -> tuple[int, Floats]:
        """How many of the `rows` are in that frame, and a row of `figures` for each of the variables `names`."""
        columns = [nw.col(self.variable_roles[name]).cast(nw.Float64).fill_null(math.inf) for name in names]
        n, *found = totals(frame, [nw.len(), *(figure(column) for column in columns for figure in figures)])
        if not n:
            raise InputError(f"No row is complete: each of the {rows:,} lacks a value. Leave out the emptiest column.")
        table = np.reshape(found, (len(names), -1))
        for name in [name for name, row in zip(names, table, strict=True) if not np.isfinite(row).all()]:
            raise InputError(f"{name} is infinite or undefined in some rows. Correct them, or exclude them by where.")
        return int(n), table

    def _role(self, name: Node) -> str:
        return self.roles[name.word]

    def _number(self, node: Node) -> Any:
        if is_constant(node):
            return constant(node) or nw.lit(0.0)  # as a column, a divisor of zero gives undefined rows
        if node.kind != "call" or node.word not in ("center", "scale"):
            return super()._number(node)
        value = self._stored(self._number(node.operands[0]))
        mean, sd = totals(self.frame, [value.mean(), value.std()]).tolist()
        origin, unit = self.standards.setdefault(node, (mean, sd if node.word == "scale" else 1.0))
        return (value - origin) / (unit or 1.0)


def _added(terms: Sequence[nw.Expr]) -> nw.Expr:
    """In halves, so that a long sum does not nest deeply."""
    return terms[0] if len(terms) == 1 else _added(terms[: len(terms) // 2]) + _added(terms[len(terms) // 2 :])


def totals(frame: Frame, aggregates: Sequence[nw.Expr]) -> Floats:
    """Aggregates over all rows."""
    found = collect(frame.select(**{f"total{at}": total for at, total in enumerate(aggregates)}))
    return np.array([column[0] for column in found.values()], float)


def _numbered(frame: Frame) -> Frame:
    """With each row's `position`. Narwhals would sort the rows to number them."""
    native = frame.to_native()
    if frame.implementation.is_duckdb():
        return nw.from_native(native.select("*, row_number() over () as position"))
    if frame.implementation.is_polars():
        return nw.from_native(native.with_row_index("position"))
    return nw.from_native(native.selectExpr("*", "monotonically_increasing_id() % 1000000007 as position"))

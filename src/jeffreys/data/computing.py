"""Conditions and computed columns as queries that mean the same in every engine."""

import contextlib
import math
import operator
from collections.abc import Callable, Mapping, Sequence
from datetime import date, datetime
from functools import reduce
from typing import TYPE_CHECKING, Any
from zoneinfo import ZoneInfo

import narwhals.stable.v2 as nw

from jeffreys import names
from jeffreys.data.engines import FileColumns, collect
from jeffreys.errors import InputError
from jeffreys.expr.columns import Computed, Input, comparisons, is_comparison, is_condition, is_constant
from jeffreys.expr.syntax import Node
from jeffreys.expr.transforms import constant

if TYPE_CHECKING:
    from jeffreys.data.table import Table

_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    **{"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv, "**": operator.pow},
    **{"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "==": operator.eq},
    **{"and": operator.and_, "&": operator.and_, "or": operator.or_, "|": operator.or_},
}
_BASES = {"log": math.e, "log1p": math.e, "log2": 2, "log10": 10}
_LONGEST_RUN = 40
"""Narwhals recurses once for each operation, so a long chain is stored after this many."""
_FIRST_ROWS = 10_000
"""A label is usually among these, which spares a pass over all the rows."""
_ISO_DATE = r"^[0-9]{4}-[0-9]{2}-[0-9]{2}"


class Query:
    """Translates expressions on the columns of a table. `frame` gains the partial results that they need."""

    def __init__(self, table: "Table", inputs: Mapping[Input, str]) -> None:
        self.table, self.inputs, self.frame, self.schema = table, inputs, table.frame, table.frame.collect_schema()
        self._steps = 0

    def holds(self, computed: Computed) -> nw.Expr:
        """True or false in every row. A missing value equals nothing, and is neither above nor below anything."""
        self._begin(computed)
        holds: nw.Expr = self._holds(computed.expression.tree)
        return holds

    def value(self, computed: Computed, as_number: bool) -> nw.Expr:
        """Missing where an input is. An undefined value, such as log(0), is infinite, which every analysis refuses."""
        self._begin(computed)
        tree = computed.expression.tree
        if tree.kind == "name" and not as_number:
            return nw.col(self._role(tree))
        value = self._number(tree)
        if is_condition(tree) and not as_number:
            value = self._stored(value)
            return nw.when(~value.is_null()).then(value > 0)
        if self._undefined:
            value = nw.when(self._fold(["or"] * len(self._undefined), self._undefined)).then(math.inf).otherwise(value)
        return value if self.frame.implementation.is_pandas() else self._stored(value).fill_nan(None)

    def _begin(self, computed: Computed) -> None:
        self._computed = computed
        self._undefined: list[nw.Expr] = []

    def _role(self, name: Node) -> str:
        return self.inputs[self._computed.inputs[name.start]]

    def _stored(self, value: nw.Expr) -> nw.Expr:
        """A value that is used twice is computed once, or nested ones would double the query at each level."""
        self._steps += 1
        self.frame = self.frame.with_columns(value.alias(f"step{self._steps}"))
        return nw.col(f"step{self._steps}")

    def _fold(self, symbols: Sequence[str], operands: Sequence[Any]) -> Any:
        result = operands[0]
        for index, (symbol, other) in enumerate(zip(symbols, operands[1:], strict=False), 1):
            if symbol == "/" and isinstance(other, nw.Expr):
                other = self._within(other, lambda divisor: divisor == 0)
            result = _OPERATORS[symbol](result, other)
            if index % _LONGEST_RUN == 0 and isinstance(result, nw.Expr):
                result = self._stored(result)
        return result

    def _within(self, value: nw.Expr, is_outside: Callable[[nw.Expr], nw.Expr]) -> nw.Expr:
        """The value, but missing outside a function's domain, where some engines raise errors and some give NaN."""
        value = self._stored(value)
        self._undefined.append(outside := is_outside(value).fill_null(False))
        return nw.when(~outside).then(value)

    def _number(self, node: Node) -> Any:
        if is_constant(node):
            return constant(node)
        if node.kind == "name":
            return nw.col(self._role(node))
        if is_condition(node):
            truth = self._holds(node).cast(nw.Float64)
            asked = {name.start for part in node.walk() if part.word == "missing" for name in part.walk()}
            needed = {self._role(part) for part in node.walk() if part.kind == "name" and part.start not in asked}
            present = [~nw.col(role).is_null() for role in sorted(needed)]
            return nw.when(self._fold(["and"] * len(present), present)).then(truth) if present else truth
        values = [self._number(operand) for operand in node.operands]
        if node.operators == ("**",):
            return self._power(*values)
        if node.kind == "chain":
            if any(
                s == "/" and isinstance(v, float) and not v for s, v in zip(node.operators, values[1:], strict=True)
            ):
                raise self._computed.expression.error("it divides by zero", node.start)
            return self._fold(node.operators, values)
        if node.word in ("min", "max"):  # the engines' own would pass over a missing value
            terms = [self._stored(nw.lit(v) if isinstance(v, float) else v) for v in values]
            extreme = (nw.min_horizontal if node.word == "min" else nw.max_horizontal)(*terms)
            return nw.when(~nw.any_horizontal(*(term.is_null() for term in terms), ignore_nulls=True)).then(extreme)
        if node.word in ("mean", "sum"):
            total = self._fold(["+"] * len(values), values)
            return total / float(len(values)) if node.word == "mean" else total
        return self._function(node.word, values[0])

    def _function(self, name: str, value: nw.Expr) -> nw.Expr:
        if name in _BASES:
            return self._within(value + 1.0 if name == "log1p" else value, lambda x: x <= 0).log(_BASES[name])
        if name == "sqrt":
            return self._within(value, lambda x: x < 0).sqrt()
        return (
            value.abs() if name == "abs" else value.exp() if name == "exp" else value * -1.0 if name == "-" else value
        )

    def _power(self, base: Any, exponent: Any) -> Any:
        if isinstance(exponent, float) and exponent.is_integer() and exponent > 0:
            return base**exponent
        base, exponent = (self._stored(nw.lit(v) if isinstance(v, float) else v) for v in (base, exponent))
        base = self._within(base, lambda x: ((x < 0) & (exponent.round(0) != exponent)) | ((x == 0) & (exponent < 0)))
        return nw.when(~base.is_null() & ~exponent.is_null()).then(base**exponent)  # NumPy has NaN**0 = 1

    def _holds(self, node: Node) -> Any:
        if not is_condition(node):
            if is_constant(node):
                raise self._computed.expression.error(
                    "this part needs a comparison, as in a == 1 or a == 2", node.start
                )
            return (self._number(node).abs() > 0).fill_null(False)
        if is_comparison(node):
            return reduce(operator.and_, (self._compared(*link) for link in comparisons(node)))
        if node.word == "missing":
            return self._number(node.operands[0]).is_null()
        parts = [self._holds(operand) for operand in node.operands]
        return ~parts[0] if node.word == "not" else self._fold(node.operators, parts)

    def _compared(self, left: Node, symbol: str, right: Node) -> Any:
        if symbol in ("!=", "not in"):
            return ~self._compared(left, "==" if symbol == "!=" else "in", right)
        items = right.operands if right.kind == "list" else (right,)
        if items[0].kind == "text":
            return self._with_text(self._role(left), symbol, items).fill_null(False)
        if right.kind == "list":
            return self._number(left).is_in([constant(item) for item in items]).fill_null(False)
        first, second = self._number(left), self._number(right)
        if left.kind == right.kind == "name" and not all(self._is_number(self._role(n)) for n in (left, right)):
            first, second = (nw.when(~side.is_null()).then(side.cast(nw.String)) for side in (first, second))
        return _OPERATORS[symbol](first, second).fill_null(False)

    def _is_number(self, role: str) -> bool:
        return bool(self.schema[role].is_numeric() or self.schema[role] == nw.Boolean)

    def _with_text(self, role: str, symbol: str, items: Sequence[Node]) -> Any:
        column, order = nw.col(role), self.table.orders.get(role)
        labels = [self._label(role, item) for item in items]
        if self.schema[role] in (nw.Enum, nw.Object):  # an Enum refuses other labels; objects may be dates
            column = nw.when(~column.is_null()).then(column.cast(nw.String))
        if symbol in ("in", "==") and isinstance(labels[0], str):
            labels = self._as_spelt(role, column, labels)
        if symbol == "in":
            return column.is_in(labels)
        if order and symbol != "==" and not self._is_number(role):
            rank = names.find(labels[0], order, "label", f"column {self.table.names[role]!r}")
            return column.is_in([label for at, label in enumerate(order) if _OPERATORS[symbol](at, rank)])
        if symbol != "==" and isinstance(labels[0], str):
            column = column.cast(nw.String)
            others = self.frame.filter(~nw.col(role).is_null() & ~column.str.contains(_ISO_DATE)).select(role).head(1)
            if len(collect(others)[role]) or not _date(labels[0]):
                raise InputError(
                    f"Column {self.table.names[role]!r} holds labels without an order, so {symbol} cannot compare "
                    "them. List them with in, or write dates as 2024-03-01."
                )
            return ~nw.col(role).is_null() & _OPERATORS[symbol](column, nw.lit(labels[0]))
        return _OPERATORS[symbol](column, nw.lit(labels[0]) if isinstance(labels[0], str) else labels[0])

    def _as_spelt(self, role: str, column: nw.Expr, labels: list[str]) -> list[str]:
        """As in `levels`, a label that the column lacks stands for the one that differs from it only in case."""
        present: list[Any] = []
        if isinstance(source := self.table.frame, FileColumns):
            present = source.read.distinct(role)
        for rows in () if present else (self.frame.head(_FIRST_ROWS), self.frame):
            if set(labels) <= set(present := list(collect(rows.select(column.alias(role)).unique())[role])):
                return labels
        present = [label for label in present if isinstance(label, str)]
        alike, place = set(map(names.folded, present)), f"column {self.table.names[role]!r}"
        return [present[names.find(x, present, "label", place)] if names.folded(x) in alike else x for x in labels]

    def _label(self, role: str, text: Node) -> Any:
        """Text as a value of the column's own type."""
        kind = self.schema[role]
        if kind == nw.Boolean and text.word.lower() in ("true", "false"):
            return text.word.lower() == "true"
        if kind.is_numeric():
            with contextlib.suppress(ValueError):
                return int(text.word) if kind.is_integer() else float(text.word)
        elif kind in (nw.Date, nw.Datetime):
            if moment := _date(text.word):
                zone = getattr(kind, "time_zone", None)
                zoned = moment.replace(tzinfo=moment.tzinfo or ZoneInfo(zone)) if zone else moment.replace(tzinfo=None)
                return date(*moment.timetuple()[:3]) if kind == nw.Date else zoned
        elif kind in (nw.String, nw.Categorical, nw.Enum, nw.Object, nw.Unknown):
            return text.word
        example = "; write a date as 2024-03-01" if kind.is_temporal() else ""
        problem = f"column {self.table.names[role]!r} holds {kind} values, and this is not one{example}"
        raise self._computed.expression.error(problem, text.start)


def _date(text: str) -> datetime | None:
    try:
        return datetime.fromisoformat(text) if text[4:5] == "-" else None
    except ValueError:
        return None

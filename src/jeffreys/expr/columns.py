"""Conditions and computed columns: which columns they read, and whether as numbers or as labels."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from jeffreys import checks, names
from jeffreys.errors import InputError
from jeffreys.expr.syntax import LOGIC, Expression, Node
from jeffreys.expr.transforms import FUNCTIONS, OVER_COLUMNS, constant

LONGEST = 100_000
"""Room for a list of ten thousand ids."""
MOST_PARTS = 600
"""A scale of a hundred reversed items has half as many. An engine's own limits begin at about a thousand."""
_WHOLE_DIGITS = 2**53
"""Up to here a float tells every whole number from its neighbours."""
NAMED = re.compile(r"(\w[\w ]*)=(?!=)(.*)", re.DOTALL)
_OF_ONE_VALUE = (*FUNCTIONS, "missing")

Input = tuple[str, bool]
"""A column's name, and whether it is read as numbers."""


@dataclass
class Computed:
    """An expression that was checked, and the columns that it reads."""

    expression: Expression
    inputs: dict[int, Input] = field(default_factory=dict)
    """By the place of each name in the text."""
    name: str = ""
    """What results call it, if it was written as name = expression."""

    def __post_init__(self) -> None:
        self._parts = 0
        self._check(self.expression.tree)
        if not self.inputs:
            raise InputError(f"{self.expression.role} {self.expression.text!r} reads no column. Name one.")

    def _check(self, node: Node, is_number: bool = True) -> None:
        self._parts += 1
        if self._parts > MOST_PARTS:
            raise self.expression.error(f"it has more than {MOST_PARTS} parts; put many values in a list", node.start)
        if node.kind == "text":
            raise self.expression.error("text can only be compared with a column; a name takes backticks", node.start)
        if node.kind == "name":
            self.inputs[node.start] = node.word, is_number
        elif is_comparison(node):
            for left, symbol, right in comparisons(node):
                self._check_comparison(left, symbol, right)
        elif node.kind == "call" and not _is_allowed(node):
            raise self.expression.error(
                f"this use of {node.word!r} is not allowed.{checks.hint(node.word, set(_OF_ONE_VALUE) - {node.word})} "
                f"The functions of one value are {', '.join(_OF_ONE_VALUE)}; mean, sum, min and max take several",
                node.start,
            )
        else:
            for operand in node.operands:
                self._check(operand, node.word != "missing")
            if is_constant(node):
                self._check_constant(node)

    def _check_comparison(self, left: Node, symbol: str, right: Node) -> None:
        if left.kind == "list" or (is_constant(left) and is_constant(right)):
            raise self.expression.error("a comparison needs a column on one side", left.start)
        items = right.operands if right.kind == "list" else (right,)
        if left.kind == "name" and all(item.kind == "text" for item in items):
            self._check(left, is_number=False)
            return
        are_labels = left.kind == right.kind == "name" and symbol in ("==", "!=")
        self._check(left, not are_labels)
        for item in items:
            if right.kind == "list" and (item.kind == "text" or not is_constant(item)):
                raise self.expression.error("a list holds only numbers, or only text in quotes", item.start)
            self._parts -= len(item.walk()) * (right.kind == "list")  # a list is one step for an engine
            self._check(item, not are_labels)
            if item.word.isdecimal() and item.kind == "number" and constant(item) >= _WHOLE_DIGITS:
                raise self.expression.error("so long an id must be in quotes, to keep all its digits", item.start)

    def _check_constant(self, node: Node) -> None:
        if any(part.word in ("missing", "not") or _is_joined(part) for part in node.walk()):
            raise self.expression.error("this part reads no column", node.start)
        if not math.isfinite(constant(node)):
            raise self.expression.error("this part has no finite value", node.start)


def condition(text: object) -> Computed:
    """The condition in `where`."""
    found = Computed(Expression(text, "The condition", LONGEST, LOGIC))
    if not (is_condition(found.expression.tree) or found.expression.tree.kind == "name"):
        raise InputError(f'where must be true or false in each row, such as "age >= 18"; {text!r} is a number.')
    return found


def computed(text: object, absent: names.UnknownNameError) -> Computed | None:
    """What `text` computes, or None if it is a plain name. `absent` says that no column has it as its name."""
    if not isinstance(text, str) or not set(text) & set("(`+-*/^<>="):
        return None
    name, formula = "", text
    # After a column's own name, = is more likely a slip for ==, and the expression's error says so.
    if (named := NAMED.fullmatch(text)) and names.folded(named[1]) not in map(names.folded, absent.known):
        name, formula = named[1].strip(), named[2]
    try:
        return Computed(Expression(formula, "The expression", LONGEST, LOGIC), name=name)
    except InputError as error:
        raise InputError(f"{absent} {error}" if absent.wanted == text else str(error)) from None


def comparisons(node: Node) -> Iterator[tuple[Node, str, Node]]:
    """The links of a chain such as 18 <= age < 65, each turned so that a column is on its left."""
    for left, symbol, right in zip(node.operands, node.operators, node.operands[1:], strict=False):
        if is_constant(left) and right.kind != "list":
            yield right, symbol.translate(str.maketrans("<>", "><")), left
        else:
            yield left, symbol, right


def is_constant(node: Node) -> bool:
    """Whether it reads no column."""
    return all(part.kind != "name" for part in node.walk())


def is_comparison(node: Node) -> bool:
    """Whether it is a chain of comparisons."""
    return node.kind == "chain" and node.operators[0] in LOGIC[3]


def is_condition(node: Node) -> bool:
    """Whether its value is true or false."""
    return is_comparison(node) or _is_joined(node) or (node.kind == "call" and node.word in ("not", "missing"))


def _is_joined(node: Node) -> bool:
    return node.kind == "chain" and node.operators[0] in (*LOGIC[0], *LOGIC[1])


def _is_allowed(call: Node) -> bool:
    return call.word in OVER_COLUMNS or (call.word in (*_OF_ONE_VALUE, "not", "-", "+") and len(call.operands) == 1)

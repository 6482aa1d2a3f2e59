"""The variables of a formula: a column, or arithmetic on columns."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import reduce

import numpy as np

from jeffreys import checks
from jeffreys.errors import InputError
from jeffreys.expr.syntax import COMPARISONS, Expression, Node
from jeffreys.numerics.blocks import Floats, scalar

LONGEST_TRANSFORM = 1000

FUNCTIONS: dict[str, Callable[..., Floats]] = {
    "I": np.positive,
    "abs": np.abs,
    "exp": np.exp,
    "log": np.log,
    "log2": np.log2,
    "log10": np.log10,
    "log1p": np.log1p,
    "sqrt": np.sqrt,
}
OVER_COLUMNS = ("mean", "sum", "min", "max")
"""The functions of several values, which are taken within each row."""
_STANDARDISING = ("center", "scale")
_FACTOR = ("C", "factor")
_SIGNS: dict[str, Callable[..., Floats]] = {"-": np.negative, "+": np.positive}
_OPERATORS: dict[str, Callable[..., Floats]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "**": np.power,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "==": np.equal,
    "!=": np.not_equal,
}

Standards = dict[Node, tuple[float, float]]
"""The origin and unit that each `center` and `scale` took from the fitted rows, which new rows must share."""


@dataclass(frozen=True)
class Variable:
    """A name, the columns that it reads, and the arithmetic on them if there is any."""

    name: str
    columns: tuple[str, ...]
    tree: Node | None = None
    is_factor: bool = False
    """Whether it was written as `C(column)`."""

    def evaluate(self, columns: Mapping[str, Floats], standards: Standards) -> Floats:
        """The value in each row. What `center` and `scale` measure is added to `standards`, unless it is there."""
        return columns[self.columns[0]] if self.tree is None else self._value(self.tree, columns, standards)

    @np.errstate(all="ignore")
    def _value(self, node: Node, columns: Mapping[str, Floats], standards: Standards) -> Floats:
        if not node.operands:
            return columns[node.word] if node.kind == "name" else scalar(float(node.word))
        result, *others = (self._value(operand, columns, standards) for operand in node.operands)
        for operator, other in zip(node.operators, others, strict=False):
            result = np.asarray(_OPERATORS[operator](result, other), float)
        if node.word in _STANDARDISING:
            sd = float(np.std(result, ddof=min(1, np.size(result) - 1))) if node.word == "scale" else 1
            origin, unit = standards.setdefault(node, (float(np.mean(result)), sd))
            result = (result - origin) / unit
        elif node.word in ("min", "max"):
            result = reduce(np.minimum if node.word == "min" else np.maximum, others, result)
        elif node.word in OVER_COLUMNS:
            result = sum(others, result) / (len(node.operands) if node.word == "mean" else 1)
        elif node.kind == "call":
            result = (FUNCTIONS | _SIGNS)[node.word](result)
        if self.columns and not np.isfinite(result).all():
            row = np.argmin(np.isfinite(result))
            where = " and ".join(f"{name} is {columns[name][row]:g}" for name in self.columns)
            raise InputError(f"{self.name} has no finite value where {where}. Change the transform or that row.")
        return result


def constant(tree: Node) -> float:
    """The value of arithmetic that reads no column."""
    return float(Variable("", (), tree).evaluate({}, {}))


def column(name: str) -> Variable:
    """The variable that is one column as it stands."""
    return Variable(name, (name,))


def column_or_transform(text: str) -> Variable:
    """The variable in an option: a transform if it starts with a listed function or a backtick, else a column."""
    if not (text.startswith("`") or text.partition("(")[0] in (*FUNCTIONS, *_STANDARDISING, *OVER_COLUMNS)):
        return column(text)
    expression = Expression(text, "The transform", LONGEST_TRANSFORM)
    return variable_of(expression, expression.tree)


def variable_of(expression: Expression, tree: Node) -> Variable:
    """The variable that one part of an expression computes, such as log(dose) or I(x^2)."""
    if tree.kind == "name":
        return column(tree.word)
    name, nodes = expression.spelling(tree), tree.walk()
    columns = tuple(dict.fromkeys(node.word for node in nodes if node.kind == "name"))
    if tree.word in _FACTOR and [operand.kind for operand in tree.operands] == ["name"]:
        return Variable(name, columns, is_factor=True)
    for node in nodes:
        is_known = node.word in (*FUNCTIONS, *_STANDARDISING, *_SIGNS) and len(node.operands) == 1
        if node.kind == "call" and not (is_known or node.word in OVER_COLUMNS):
            raise expression.error(
                f"this use of {node.word!r} is not allowed.{checks.hint(node.word, set(FUNCTIONS) - {node.word})} The "
                f"functions of one value are {', '.join([*FUNCTIONS, *_STANDARDISING])}; mean, sum, min and max "
                "take several; C(column) marks a factor",
                node.start,
            )
        if len(node.operators) > 1 and node.operators[0] in COMPARISONS:
            raise expression.error("comparisons cannot be chained; multiply them, as in (1 < a) * (a < 3)", node.start)
    if not columns:
        raise InputError(f"{name} reads no column, so it is constant. Remove it.")
    return Variable(name, columns, tree)

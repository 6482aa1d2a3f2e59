"""Model formulas: a response, and the terms that its operators expand to."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from jeffreys import names
from jeffreys.data.variables import column_names
from jeffreys.errors import InputError
from jeffreys.expr.syntax import TERMS, Expression, Node
from jeffreys.expr.transforms import Variable, column, variable_of
from jeffreys.options import FileOptions

LONGEST_FORMULA = 100_000
MOST_TERMS = 2000
_MOST_PRODUCTS = 500_000
"""Terms may be multiplied and then removed again, so the work has a limit of its own: about a second."""
_EXAMPLE = 'Write it like "y ~ a + b", with unusual column names in backticks.'
_NO_INTERCEPT = 'Every model has an intercept. Remove "- 1" or "0" from the formula.'

Term = tuple[str, ...]
"""The names of the variables whose product it is."""

_Terms = dict[frozenset[str], None]
"""An ordered set of terms. The empty term is the intercept."""


@dataclass(frozen=True)
class Formula:
    """A response and its terms, main effects first. Every model has an intercept, which is not among them."""

    response: Variable
    terms: tuple[Term, ...]
    variables: dict[str, Variable]
    """The variables of the terms, by name, in the order in which they were written."""

    @property
    def term_names(self) -> list[str]:
        return [":".join(term) for term in self.terms]

    def __str__(self) -> str:
        shown = self.term_names
        listed = shown if len(shown) <= 30 else [*shown[:3], f"… ({len(shown):,} terms)"]
        return f"{self.response.name} ~ {' + '.join(listed) or 1}"


def read(text: str, data: Any, file: FileOptions, others: Sequence[Variable] = ()) -> Formula:
    """Read "response ~ terms". "." stands for the columns of `data` that neither the response nor `others` use."""
    expression = Expression(text, "The formula", LONGEST_FORMULA, TERMS)
    if expression.tree.operators != ("~",) or expression.tree.operands[0].kind not in ("name", "call"):
        raise InputError(f"The formula needs one response, then ~, then its terms. {_EXAMPLE}")
    left, right = expression.tree.operands
    response = variable_of(expression, left)
    expander = _Expander(expression, data, file, [response, *others])
    expanded = expander.expand(right)
    order = {name: index for index, name in enumerate(expander.variables)}
    terms = tuple(sorted((tuple(sorted(term, key=order.__getitem__)) for term in expanded if term), key=len))
    used = {name for term in terms for name in term}
    if response.name in used:
        raise InputError(f"{response.name!r} is on both sides of the formula. Remove it from the right.")
    formula = Formula(response, terms, {name: v for name, v in expander.variables.items() if name in used})
    if len(set(formula.term_names)) < len(terms):
        raise InputError("A column has the same name as an interaction of two others. Rename the column.")
    return formula


class _Expander:
    """Expands the operators within the limits. `taken` holds the response, then the others that "." leaves out."""

    def __init__(self, expression: Expression, data: Any, file: FileOptions, taken: Sequence[Variable]) -> None:
        self.expression, self.data, self.file, self.taken = expression, data, file, taken
        self.variables: dict[str, Variable] = {}
        self.products = 0
        self.others: _Terms | None = None

    def expand(self, node: Node) -> _Terms:
        if node.kind == "number":
            if node.word != "1":
                advice = f"{node.word} is not a term. If it is a column's name, put it in backticks."
                raise InputError(_NO_INTERCEPT if node.word == "0" else advice)
            return {frozenset(): None}
        if node.kind == "call" and node.word in ("+", "-"):
            return self._apply(node.word, {}, self.expand(node.operands[0]))
        if node.kind != "chain":
            is_dot = self.expression.text[node.start : node.end] == "."
            return dict(self._other_columns()) if is_dot else {self._term(variable_of(self.expression, node)): None}
        terms = self.expand(node.operands[0])
        for symbol, operand in zip(node.operators, node.operands[1:], strict=True):
            terms = self._power(terms, operand) if symbol == "**" else self._apply(symbol, terms, self.expand(operand))
        return terms

    def _term(self, variable: Variable) -> frozenset[str]:
        if self.variables.setdefault(variable.name, variable).columns != variable.columns:
            raise InputError(f"{variable.name!r} is both a column and a transform. Rename the column.")
        return frozenset([variable.name])

    def _other_columns(self) -> _Terms:
        if self.others is None:
            known = column_names(self.data, self.file, self.taken[0].columns)
            taken = {names.find(name, known, "column", "the data") for v in self.taken for name in v.columns}
            self.others = {self._term(column(name)): None for index, name in enumerate(known) if index not in taken}
        self._spend(len(self.others))
        return _limited(self.others)

    def _apply(self, symbol: str, left: _Terms, right: _Terms) -> _Terms:
        if symbol == "~":
            raise InputError(f"The formula needs one response, then one ~, then its terms. {_EXAMPLE}")
        if symbol == "+":
            left.update(right)
            return _limited(left)
        if symbol == "-":
            if frozenset() in right:
                raise InputError(_NO_INTERCEPT)
            for term in right:
                left.pop(term, None)
            return left
        if symbol == ":":
            return self._product(left, right)
        if symbol == "*":
            return _limited(left | right | self._product(left, right))
        outer, inner = (left, right) if symbol == "/" else (right, left)
        self._spend(len(outer))
        return _limited(outer | self._product([frozenset[str]().union(*outer)], inner))

    def _power(self, base: _Terms, exponent: Node) -> _Terms:
        order = float(exponent.word) if exponent.kind == "number" and exponent.word.isdecimal() else 0
        if not order:
            raise InputError("The power in a formula must be a whole number, as in (a + b + c)^2.")
        if len(base) == 1 and order > 1:
            raise InputError("In a formula, ^ crosses terms, so x^2 would be just x. For the square, write I(x^2).")
        result = base
        for _ in range(int(min(order, len(base))) - 1):
            result = _limited(result | self._product(result, base))
        return result

    def _product(self, left: Iterable[frozenset[str]], right: _Terms) -> _Terms:
        result: _Terms = {}
        for first in left:
            self._spend(len(right) * (1 + len(first) // 8) + 1)
            result.update({first | second: None for second in right})
            _limited(result)
        return result

    def _spend(self, products: int) -> None:
        self.products += products
        if self.products > _MOST_PRODUCTS:
            raise InputError("The formula has too many interactions to expand. Write a simpler one.")


def _limited(terms: _Terms) -> _Terms:
    if len(terms) > MOST_TERMS:
        raise InputError(f"The formula expands to more than {MOST_TERMS:,} terms. Write one with fewer.")
    return terms

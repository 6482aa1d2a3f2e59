"""Random terms written as lme4 writes them: (1 | id), (a * b | id) and (1 | school/class)."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from jeffreys.data import formula as formulas
from jeffreys.errors import InputError
from jeffreys.expr.syntax import TERMS, Expression, Node
from jeffreys.options import FileOptions

_GRAMMAR = (TERMS[0], ("|",), *TERMS[1:])


@dataclass(frozen=True)
class Written:
    """A formula's fixed part, and what its brackets say."""

    fixed: formulas.Formula
    random: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """Each random factor's column, and the columns that it is nested in."""
    slopes: set[tuple[str, frozenset[str]]] = field(default_factory=set)
    """A random factor, with the variables of a term whose effect differs between its levels."""


def read(text: str, data: Any, file: FileOptions) -> Written:
    """Read a formula that may have random terms."""
    if isinstance(text, str):  # no correlations are modelled, so lme4's || is the same as |
        text = re.sub(r"(`[^`]*`)|\|\|", lambda found: found[1] or "| ", text)
    expression = Expression(text, "The formula", formulas.LONGEST_FORMULA, _GRAMMAR)
    text, right = expression.text, expression.tree.operands[-1:]
    bars = [bar for node in right for bar in _bars(node) if text[bar.end :].startswith(")")]
    if sum("|" in node.operators for node in expression.tree.walk()) > len(bars):
        raise InputError("Each random term needs its own brackets, as in y ~ a + (a | id) + (1 | item).")
    if not bars or expression.tree.operators != ("~",):
        return Written(formulas.read(text, data, file))

    def part(node: Node) -> formulas.Formula:
        return formulas.read(f"{text[: right[0].start]} {text[node.start : node.end]}", data, file)

    groups = [(part(bar.operands[0]), part(bar.operands[1])) for bar in bars]
    rest = text
    for bar in reversed(bars):
        rest = f"{rest[: bar.start]}1{rest[bar.end :]}"
    found = Written(formulas.read(rest, data, file, [v for _, group in groups for v in group.variables.values()]))
    fixed = set(found.fixed.variables)
    terms = [(term, group, slopes) for slopes, group in groups for term in group.terms]
    for term, group, slopes in sorted(terms, key=lambda each: len(each[0])):
        columns = [group.variables[name].columns[0] for name in term if name not in fixed]
        outer = tuple(name for name in term if name in fixed)
        new = [name for name in columns if name not in found.random]
        if not columns or len(new) > 1 or not (new or outer or len(columns) == 1):
            raise InputError(
                f"The random term {':'.join(term)!r} needs one column of its own, that is neither a fixed term nor "
                "another random factor. Write (1 | id), or for classes in schools (1 | school/class)."
            )
        name = (new or columns)[-1]
        if new:
            found.random[name], outer = (*outer, *(column for column in columns if column != name)), ()
        elif set(outer) <= set(found.random[name]):
            outer = ()
        found.slopes.update((name, frozenset((*outer, *each))) for each in ((), *slopes.terms) if outer or each)
    return found


def _bars(node: Node) -> Iterator[Node]:
    if node.kind == "call" and node.word == "Error":
        raise InputError('In place of Error(id/...), name the subjects\' column: anova("y ~ a * b", random="id").')
    for operand in node.operands if set(node.operators) <= {"+", "-"} and node.kind == "chain" else ():
        yield from _bars(operand)
    if node.operators == ("|",):
        yield node

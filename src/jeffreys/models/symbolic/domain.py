"""Where a formula changes its form, and where it stops being defined."""

from collections.abc import Iterator
from itertools import islice, product

import sympy

from jeffreys.models.symbolic.functions import Expr, F, X

_MOST_CASES = 16
"""A formula with more ways through its absolute values, minima and maxima is split only at the first so many."""


def must_be_positive(expression: Expr) -> list[Expr]:
    """The arguments of logs, and the bases of powers that need not be whole. A negative one leaves it undefined."""
    bases = {node.args[0] for node in expression.atoms(sympy.Pow, F.power) if not node.args[1].is_Integer}
    bases |= {node.args[0] for node in expression.atoms(F.log)} | {1 + n.args[0] for n in expression.atoms(F.log1p)}
    return sorted((base for base in bases if base.free_symbols), key=sympy.default_sort_key)


def as_line(part: Expr) -> tuple[Expr, Expr] | None:
    """The slope and the root of a linear function of x."""
    if not part.has(X) or not part.is_polynomial(X) or (slope := part.diff(X)).has(X) or slope == 0:
        return None
    return slope, sympy.cancel(-part.xreplace({X: 0}) / slope)


def crossings(expression: Expr) -> set[Expr]:
    """The values of x at which the two arguments of a min or a max are equal, where linear factors give them."""
    differences = (case for node in expression.atoms(F.min, F.max) for case in _cases(node.args[0] - node.args[1]))
    factors = (part for each in differences for part in sympy.Mul.make_args(sympy.factor(each)))
    return {line[1] for part in factors if (line := as_line(part))}


def _cases(part: Expr) -> Iterator[Expr]:
    """The smooth forms that `part` takes."""
    forks = sorted((node for node in part.atoms(F.abs, F.min, F.max) if node.has(X)), key=sympy.count_ops)[::-1]
    options = ((node.args[0], -node.args[0]) if node.func is F.abs else node.args for node in forks)
    for chosen in islice(product(*options), _MOST_CASES):
        case = part
        for fork, option in zip(forks, chosen, strict=True):
            case = case.xreplace({fork: option})
        yield case

"""Closed forms for a density's tail probability. Candidates come from its own terms, and each is checked."""

from collections.abc import Iterator, Mapping

import numpy as np
import sympy

from jeffreys.models.symbolic.density import Density
from jeffreys.models.symbolic.functions import Expr, F, X
from jeffreys.models.symbolic.program import Program
from jeffreys.models.symbolic.rewriting import Rewriter
from jeffreys.numerics.blocks import Floats

_SAME = 1e-7  # the misfit in a log probability that the error of its quadrature can explain


def log_tails(density: Density, x: Floats, values: Floats, integrals: Mapping[int, Floats]) -> dict[int, Expr]:
    """The log probabilities below (−1) and above (1) x, if some formula gives these `integrals` of them."""
    known = Rewriter(density.positive)
    for candidate in _candidates(density, known):
        # A truncated density's tail is that of the whole, over its value at the other end.
        ends = [(side, end) for side, end in ((1, density.low), (-1, density.high)) if not end.is_infinite]
        scaled = [(side, candidate - candidate.xreplace({X: known.value(end)})) for side, end in ends]
        for side, tail in [(1, candidate), (-1, candidate), *scaled]:
            if np.all(abs(Program([X, *density.symbols], [tail])(x, *values)[0] - integrals[side]) < _SAME):
                return {side: tail, -side: F.logexpm1(tail)}
    return {}


def _candidates(density: Density, known: Rewriter) -> Iterator[Expr]:
    """The logs of exponential, power, normal, inverse Gaussian and gamma tails in the terms that the density holds."""
    nodes = [node for node in sympy.preorder_traversal(density.expression) if node.has(X)]
    exponents = [node.args[0] for node in nodes if node.func is F.exp]
    terms = [term for whole in exponents for term in (whole, *sympy.Add.make_args(whole)) if term.has(X)]
    yield from map(known.value, dict.fromkeys(terms))
    for corner in (node.args[0] for node in nodes if node.func is F.abs):  # half of the mass on each side of it
        halves = (known.value(term) - known.log(sympy.Integer(2)) for term in terms)
        yield from (F.branch(known.value(corner), F.logexpm1(half), half) for half in halves)
    scores = [node.args[0] for node in nodes if node.func is F.phi]
    for coefficient, square in (term.as_independent(X, as_Add=False) for term in terms):
        if square.is_Pow and square.exp == 2:
            scores.append(square.base * sympy.sqrt(-2 * coefficient))
    yield from (F.logPhi(sign * known.value(score)) for score in scores for sign in (1, -1))
    for expanded in (whole.expand() for whole in exponents if whole.is_rational_function(X)):
        # An exponent −a²x/2 − b²/(2x) gives the tail Φ(b/√x − a√x) − exp(2ab)·Φ(−b/√x − a√x).
        if (slope := expanded.coeff(X)) and (pole := expanded.coeff(1 / X)):
            rising, falling = sympy.sqrt(-2 * slope * X), sympy.sqrt(-2 * pole / X)
            reflected = 4 * sympy.sqrt(slope * pole) + F.logPhi(-rising - falling)
            yield known.value(F.logsubexp(F.logPhi(falling - rising), reflected))
    for base, exponent in (node.args for node in nodes if node.is_Pow or node.func is F.power):
        yield from (known.value(power) * known.log(base) for power in (exponent + 1, exponent))
    for shape in sorted((node.args[0] for node in density.expression.atoms(F.gamma)), key=sympy.default_sort_key):
        yield from (F.loggammatail(known.value(shape), known.value(-term)) for term in terms if not shape.has(X))

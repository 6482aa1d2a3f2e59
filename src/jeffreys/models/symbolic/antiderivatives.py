"""Closed forms for a density's tail probability. Candidates come from its own terms, and each is checked."""

from collections.abc import Iterator

import numpy as np
import sympy

from jeffreys.models.symbolic.density import Density
from jeffreys.models.symbolic.functions import Expr, F
from jeffreys.models.symbolic.program import Program
from jeffreys.models.symbolic.rewriting import Rewriter, X
from jeffreys.numerics.blocks import Floats

_STEP, _SAME = 1e-5, 1e-6
"""The step of a central difference, and the agreement in logs that it can show."""
_PLACES = np.array([[0.11], [0.29], [0.47], [0.68], [0.9]])
_FAR = 1e150


@np.errstate(all="ignore")
def log_tails(density: Density, values: Floats) -> dict[int, Expr] | None:
    """The log probabilities below (−1) and above (1) x, if a formula has the density as its slope at these `values`."""
    low, *_, high = density.breaks(values)
    start = np.where(np.isfinite(low), low, np.where(np.isfinite(high), high - 2, -1))
    x = start + _PLACES * np.where(np.isfinite(high - low), high - low, 2)
    step, wanted = _STEP * (x[1] - x[0]), density.log_at(x, values)
    if density.discrete or np.count_nonzero(usable := abs(wanted) < 20) < len(_PLACES):
        return None
    known = Rewriter(density.positive)
    for candidate in _candidates(density, known):
        log = Program([X, *density.symbols], [candidate])
        before, here, after = (log(x + shift * step, *values)[0] + 0 * x for shift in (-1, 0, 1))
        excess = here + np.log(abs(after - before) / (2 * step)) - wanted
        side = -1 if np.all((after > before)[usable]) else 1
        # The tail is the candidate over its value at the other end, where it must be all of the mass.
        end, at = (density.low, low) if side > 0 else (density.high, high)
        total = log(np.clip(at, -_FAR, _FAR), *values)[0]
        total = log(np.nextafter(at, side * np.inf), *values)[0] if np.isnan(total).any() else total
        if np.all(abs(excess - total)[usable] < _SAME):
            is_whole = np.all(abs(total) < _SAME)
            if is_whole or not end.is_infinite:
                tail = candidate - (0 if is_whole else candidate.xreplace({X: known.value(end)}))
                return {side: tail, -side: F.logexpm1(tail)}
    return None


def _candidates(density: Density, known: Rewriter) -> Iterator[Expr]:
    """The logs of exponential, power, normal and gamma tails in the terms that the density holds."""
    nodes = [node for node in sympy.preorder_traversal(density.expression) if node.has(X)]
    exponents = [node.args[0] for node in nodes if node.func is F.exp]
    terms = [term for whole in exponents for term in (whole, *sympy.Add.make_args(whole)) if term.has(X)]
    yield from map(known.value, dict.fromkeys(terms))
    scores = [node.args[0] for node in nodes if node.func is F.phi]
    for coefficient, square in (term.as_independent(X, as_Add=False) for term in terms):
        if square.is_Pow and square.exp == 2:
            scores.append(square.base * sympy.sqrt(-2 * coefficient))
    yield from (F.logPhi(sign * known.value(score)) for score in scores for sign in (1, -1))
    for base, exponent in (node.args for node in nodes if node.is_Pow or node.func is F.power):
        yield from (known.value(power) * known.log(base) for power in (exponent + 1, exponent))
    for shape in sorted((node.args[0] for node in density.expression.atoms(F.gamma)), key=sympy.default_sort_key):
        yield from (F.loggammatail(known.value(shape), known.value(-term)) for term in terms if not shape.has(X))

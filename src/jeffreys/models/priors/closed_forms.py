"""Candidates for the closed form of a prior's factor. Each is accepted only after a check at fresh points."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import combinations

import numpy as np
import sympy

from jeffreys.integrate.coordinates import Axis
from jeffreys.models.symbolic.density import Density
from jeffreys.models.symbolic.formula import number
from jeffreys.models.symbolic.functions import Expr, F, X, power
from jeffreys.models.symbolic.parameters import Space, symbol_of
from jeffreys.models.symbolic.terms import FormulaTerm
from jeffreys.numerics.blocks import Floats, scalar

_MOST_OPERATIONS, _MOST_PARAMETERS, _MOST_DEGREE = 60, 4, 8  # of a log density that SymPy expands and solves quickly
_SAME = 1e-7  # the misfit in a log that the error of the information can explain


def power_laws(axis: Axis, u: Floats, logs: Floats) -> Iterator[Expr]:
    """Products of up to three simple bases, with exponents in twelfths, that fit `logs` at the coordinates `u`."""
    t = symbol_of(axis)
    bases = [sign * (t - number(end)) for end, sign in ((axis.low, 1), (axis.high, -1)) if np.isfinite(end)]
    bases += [t, 1 + t, 2 + t, 3 + t, 1 - t, 2 - t, 1 + 2 * t, 1 + t**2, 2 + t**2, 1 - t**2, F.exp(t), 1 + F.exp(t)]
    bases = [base for base in dict.fromkeys(bases) if _positive_on(base, axis)]
    columns = np.array([FormulaTerm(base, Space([axis])).log(u) for base in bases]).T
    columns, logs = columns - columns.mean(axis=0), logs - logs.mean()
    for chosen in (list(c) for size in range(4) for c in combinations(range(len(bases)), size)):
        twelfths = np.round(12 * np.linalg.lstsq(columns[:, chosen], logs)[0])
        if abs(columns[:, chosen] @ twelfths / 12 - logs).max() < _SAME:
            exponents = [sympy.Rational(int(count), 12) for count in twelfths]
            yield sympy.Mul(*(_raised(bases[index], e) for index, e in zip(chosen, exponents, strict=True)))


def _positive_on(base: Expr, axis: Axis) -> bool:
    if base.has(F.exp):
        return True
    ends = [number(axis.low), number(axis.high), *([0] if axis.low < 0 < axis.high else [])]
    return all(base.subs(symbol_of(axis), end) >= 0 for end in ends)


def _raised(base: Expr, exponent: Expr) -> Expr:
    return F.exp(base.args[0] * exponent) if base.func is F.exp else power(base, exponent)


def from_information(
    density: Density, names: Sequence[str], minors: tuple[Sequence[int], Sequence[int]]
) -> Iterator[Expr]:
    """The square root of a ratio of two minors of the exact information, as a function of `names` alone."""
    information = exact_information(density) if density.design is None else None
    if information is None:
        return
    fixed = {symbol_of(axis): _round_value(axis) for axis in density.space.axes if axis.name not in names}
    above, below = (information.extract(list(rows), list(rows)).det(method="berkowitz") for rows in minors)
    ratio = (above / below).xreplace(fixed)
    if ratio.has(sympy.nan, sympy.zoo) or sympy.count_ops(ratio) > 4 * _MOST_OPERATIONS:
        return
    varying = sympy.factor(ratio).as_independent(*map(sympy.Symbol, names), as_Add=False)[1]
    varying = sympy.Mul(*map(_collected, sympy.Mul.make_args(varying)))
    yield from (sympy.sqrt(sign * varying) for sign in (1, -1))


def _collected(part: Expr) -> Expr:
    """A sum that holds a difference of two trigammas, with that difference written once."""
    pair = sorted(part.atoms(F.trigamma), key=sympy.default_sort_key)
    if len(pair) != 2 or not part.is_Add or sympy.expand(part.coeff(pair[0]) + part.coeff(pair[1])) != 0:
        return part
    rest = part.xreplace(dict.fromkeys(pair, sympy.S.Zero))
    return sympy.factor(part.coeff(pair[0])) * (pair[0] - pair[1] + sympy.factor(rest / part.coeff(pair[0])))


def _round_value(axis: Axis) -> Expr:
    return number(float(axis.value(scalar(axis.is_line))))


@lru_cache(maxsize=32)
def exact_information(density: Density) -> sympy.Matrix | None:
    """Minus the mean Hessian, where the density has a form that gives it; otherwise None."""
    log, symbols = density.log, density.space.symbols
    if log.has(F.branch):
        return None
    degree = sum(abs(node.exp) for node in log.atoms(sympy.Pow) if node.base.has(sympy.Add, F.gap))
    if sympy.count_ops(log) > _MOST_OPERATIONS or len(symbols) > _MOST_PARAMETERS or degree > _MOST_DEGREE:
        return None
    return _by_beta_integrals(density) or _by_mean_score(log, symbols)


def _by_beta_integrals(density: Density) -> sympy.Matrix | None:
    """For a density on the line that is a multiple of (1 + c·d²)⁻ᵇ, with d = x − root, as Student's t is.

    Its Hessian is a polynomial in d over (1 + c·d²)², and the mean of each term is a ratio of beta functions.
    """
    log, symbols = density.log.replace(F.gap, lambda x, root: x - root), density.space.symbols
    exponent, kernel = log.as_independent(X, as_Add=True)[1].as_independent(X, as_Add=False)
    if kernel.func is not F.log1p or not (density.low.is_infinite and density.high.is_infinite):
        return None
    square, b, d = kernel.args[0], -exponent, sympy.Dummy()
    if (c := sympy.factor(square.diff(X, 2) / 2)).has(X) or c == 0:
        return None
    root = sympy.cancel(X - square.diff(X) / (2 * c))
    half = sympy.S.Half
    means = [sympy.rf(half, j) * sympy.rf(b - half, 2 - j) / (b * (b + 1) * c**j) for j in range(3)]

    def expected(entry: Expr) -> Expr:
        fixed, varying = entry.as_independent(X, as_Add=True)
        above = sympy.expand(sympy.cancel(varying.xreplace({X: root + d}) * (1 + c * d**2) ** 2))
        return fixed + sympy.factor(sum(above.coeff(d, 2 * j) * mean for j, mean in enumerate(means)))

    information = -sympy.hessian(log, symbols).applyfunc(expected)
    return None if information.has(d) else information


def _by_mean_score(log: Expr, symbols: Sequence[Expr]) -> sympy.Matrix | None:
    """Solve E[score] = 0 for the means of the statistics of x, if the Hessian holds no others.

    That is so in every exponential family, however it is parametrised.
    """
    means: dict[Expr, Expr] = {}

    def expected(expression: Expr) -> Expr:
        parts = (term.as_independent(X, as_Add=False) for term in sympy.Add.make_args(sympy.expand(expression)))
        return sympy.Add(*(c * (means.setdefault(s, sympy.Dummy()) if s != 1 else 1) for c, s in parts))

    log = log.replace(F.gap, lambda x, root: x - root)
    equations = [expected(log.diff(symbol)) for symbol in symbols]
    if len(means) > len(symbols):
        return None
    unknown = list(means.values())
    hessian = sympy.Matrix([[expected(log.diff(first, second)) for first in symbols] for second in symbols])
    if len(means) > len(unknown) or not unknown:
        return None
    slopes, constants = sympy.linear_eq_to_matrix(equations, unknown)
    determinant = sympy.factor(slopes.det(method="berkowitz")) if slopes.is_square else 0
    if determinant == 0:
        return None
    return -hessian.xreplace(dict(zip(unknown, slopes.adjugate() * constants / determinant, strict=True)))

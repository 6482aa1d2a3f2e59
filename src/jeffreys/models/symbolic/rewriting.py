"""Rewrite a formula in logs, so that it and its derivatives survive overflow and cancellation."""

import operator
from collections.abc import Collection
from itertools import permutations

import sympy

from jeffreys.models.symbolic.functions import Expr, F, Function

X = sympy.Symbol("x")

_ROOT_2 = sympy.sqrt(2)


class Rewriter:
    """Stable forms of expressions, given the terms that are known to be positive.

    With `far`, they also hold where x itself overflows a float, at some cost in speed.
    """

    def __init__(self, positive: Collection[Expr], far: bool = False) -> None:
        self._positive, self._far = {*positive, sympy.pi}, far
        self._logs: dict[Expr, Expr] = {}
        self._values: dict[Expr, Expr] = {}

    def log(self, node: Expr) -> Expr:
        """log |node|. Working with absolute values lets every product split, whatever its factors' signs."""
        if node not in self._logs:
            self._logs[node] = self._log(node)
        return self._logs[node]

    def value(self, node: Expr) -> Expr:
        """The node itself, with its own logs and powers in stable form and each x − root kept as one."""
        if node not in self._values:
            self._values[node] = self._value(node)
        return self._values[node]

    def is_positive(self, node: Expr) -> bool:
        """Whether the node is certainly not negative."""
        if node.is_Atom or node in self._positive:
            return node in self._positive or bool(node.is_Rational and node > 0)
        if node.is_Add and (atom := 1 - node).func is F.power and atom.args[0] == 0:
            return True
        if node.is_Add or node.is_Mul or node.func in (F.gamma, F.beta, F.besseli, F.trigamma, F.log1p, F.expm1):
            return all(map(self.is_positive, node.args))
        if node.is_Pow:
            return not node.exp.is_odd or self.is_positive(node.base)
        return node.func in (F.exp, F.abs, F.cosh, F.phi, F.Phi, F.erfc, F.power)

    def _log(self, node: Expr) -> Expr:
        if node in (1, -1):
            return sympy.S.Zero
        if node.is_Mul:
            return _paired(sympy.Add(*map(self.log, node.args)))
        if node.func is F.power and node.args[0] == 0:
            return F.logatom(self.value(node.args[1]))
        if node.is_Pow or node.func is F.power:
            return self.value(node.args[1]) * self.log(node.args[0])
        if node.is_Add:
            return self._log_of_sum(node)
        if not isinstance(node, Function):
            return F.logabs(node)
        if node.func is F.abs:
            return self.log(node.args[0])
        z, *rest = map(self.value, node.args)
        if node.func in (F.gamma, F.beta):
            z, *rest = (part.replace(F.gap, operator.sub) for part in (z, *rest))
        forms = {
            F.exp: lambda: z,
            F.expm1: lambda: F.logexpm1(z),
            F.cosh: lambda: F.logaddexp(z, -z) - F.logabs(2),
            F.sinh: lambda: F.logexpm1(2 * z) - z - F.logabs(2),
            F.phi: lambda: -(z**2) / 2 - F.logabs(2 * sympy.pi) / 2,
            F.Phi: lambda: F.logPhi(z),
            F.erfc: lambda: F.logPhi(-_ROOT_2 * z) + F.logabs(2),
            F.mills: lambda: self.log(F.phi(z)) - F.logPhi(z),
            F.expit: lambda: -F.logaddexp(0, -z),
            F.gamma: lambda: F.loggamma(z),
            F.beta: lambda: F.logbeta(z, *rest),
            F.besseli: lambda: F.logbesseli(z, *rest),
        }
        return forms[node.func]() if node.func in forms else F.logabs(self.value(node))

    def _log_of_sum(self, node: Expr) -> Expr:
        constant, rest = node.as_coeff_Add()
        if constant and (tail := self._as_tail(rest / constant)) is not None:
            return self.log(constant * tail)
        if (node.has(F.exp, F.power, F.phi, F.Phi) or (self._far and node.has(X))) and all(
            map(self.is_positive, node.args)
        ):
            first, *others = node.args
            return F.logaddexp(self.log(first), self.log(sympy.Add(*others)))
        if any(factor.is_Pow and factor.exp == -1 and factor.base.is_Add for factor in sympy.Mul.make_args(rest)):
            above, below = rest.as_numer_denom()
            if not (joined := above + constant * below).is_Add:
                return self.log(joined) - self.log(below)
        if constant and self.is_positive(rest / constant):
            return self.log(constant) + F.log1p(self.value(rest / constant))
        stable = self.value(node)
        if not stable.is_Add:
            return self.log(stable)
        if not constant:
            return F.logabs(stable)
        return self.log(constant) + F.log1pabs(self.value(rest / constant))

    def _as_tail(self, term: Expr) -> Expr | None:
        """1 + term, where one function gives it without cancellation."""
        sign, function = term.as_coeff_Mul()
        if function.func is F.erf and abs(sign) == 1:
            return F.erfc(-sign * function.args[0])
        if sign != -1:
            return None
        if function.func is F.power:
            return -F.expm1(F.log(function))
        if function.func is F.exp:
            return -F.expm1(function.args[0])
        return F.Phi(-function.args[0]) if function.func is F.Phi else None

    def _value(self, node: Expr) -> Expr:
        if node.is_Atom or node.func is F.gap:
            return node
        if node.func is F.log:
            return self.log(node.args[0])
        if node.func is F.log1p:
            return self.log(1 + node.args[0])
        if node.func is F.power and not node.args[1].is_Integer:
            return F.exp(self.log(node))
        if node.func is F.abs:
            factors = sympy.Mul.make_args(self.value(node.args[0]))
            return sympy.Mul(*(factor if self.is_positive(factor) else F.abs(factor) for factor in factors))
        if node.is_Add:
            constant, rest = node.as_coeff_Add()
            if constant and (tail := self._as_tail(rest / constant)) is not None:
                return constant * self.value(tail)
            free, varying = node.as_independent(X, as_Add=True)
            slope, variable = varying.as_independent(X, as_Add=False)
            if free and variable == X and (self.is_positive(slope) or self.is_positive(-slope)):
                return self.value(slope) * F.gap(X, self.value(-free / slope))
        return node.func(*map(self.value, node.args))


def _paired(total: Expr) -> Expr:
    """Join log gammas into a log beta, or into log Γ(a + d) − log Γ(a), so that they cannot cancel as a grows."""
    terms = total.as_coefficients_dict()
    gammas = sorted((term for term in terms if term.func is F.loggamma), key=sympy.default_sort_key)
    for upper, first, second in permutations(gammas[:8], 3):
        (a,), (b,), (both,) = first.args, second.args, upper.args
        if terms[first] == terms[second] == -terms[upper] and a + b - both in (0, 1):
            joined = F.logbeta(a, b) + (a + b - both) * F.logabs(both)
            return _paired(total + terms[first] * (joined - first - second + upper))
    for upper, lower in permutations(gammas[:8], 2):
        start, step = lower.args[0], upper.args[0] - lower.args[0]
        apart = start.free_symbols and not start.has(X) and start.free_symbols.isdisjoint(step.free_symbols)
        if apart and terms[upper] == -terms[lower] and not step.could_extract_minus_sign():
            return _paired(total + terms[upper] * (F.logpoch(start, step) - upper + lower))
    return total

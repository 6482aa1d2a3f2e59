"""Rewrite a formula in logs, so that it and its derivatives survive overflow and cancellation."""

import operator
from collections.abc import Callable, Collection
from itertools import permutations

import sympy

from jeffreys.models.symbolic.domain import as_line
from jeffreys.models.symbolic.functions import Expr, F, Function, X

_ROOT_2 = sympy.sqrt(2)


class Rewriter:
    """Stable forms of expressions, given the terms that are known to be positive.

    With `far`, they also hold where x itself overflows a float, at some cost in speed, and next to the root of any of
    `edges`, the terms that end the support. With `whole`, x is a whole number, so that a power's base may be exactly 0.
    """

    def __init__(
        self, positive: Collection[Expr], far: bool = False, edges: Collection[Expr] = (), whole: bool = False
    ) -> None:
        self._positive, self._far, self._edges, self._whole = {*positive, sympy.pi}, far, edges if far else (), whole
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
        if node.func is F.max:
            return any(map(self.is_positive, node.args))
        if node.is_Add or node.is_Mul or node.func in (F.min, F.gamma, F.beta, F.besseli, F.trigamma, F.log1p, F.expm1):
            return all(map(self.is_positive, node.args))
        if node.is_Pow:
            return not node.exp.is_odd or self.is_positive(node.base)
        return node.func in (F.exp, F.abs, F.cosh, F.phi, F.Phi, F.erfc, F.power)

    def signed(self, node: Expr) -> Expr:
        """A value with the sign of the node. Each factor that is linear in x keeps its root as one term."""
        return sympy.Mul(*map(self._sign_of_factor, sympy.Mul.make_args(sympy.factor(node))))

    def _sign_of_factor(self, part: Expr) -> Expr:
        base, exponent = part.as_base_exp()
        base = base if exponent.is_odd else part
        if self.is_positive(base) or self.is_positive(-base):
            return sympy.S.One if self.is_positive(base) else sympy.S.NegativeOne
        return self._through(*line) if (line := as_line(base)) else self.value(base)

    def _through(self, slope: Expr, root: Expr) -> Expr:
        return self.value(slope) * F.gap(X, self.value(root))

    def _branched(self, node: Expr, form: Callable[[Expr], Expr]) -> Expr:
        first, second = node.args
        return F.branch(self.signed(first - second if node.func is F.min else second - first), *map(form, node.args))

    def _log(self, node: Expr) -> Expr:
        if node.func in (F.min, F.max):
            return self._branched(node, self.log)
        if node in (1, -1):
            return sympy.S.Zero
        if node.is_Mul:
            return _paired(sympy.Add(*map(self.log, node.args)))
        if node.func is F.power and node.args[0] == 0:
            return F.logatom(self.value(node.args[1]))
        if node.is_Pow or node.func is F.power:
            return self.value(node.args[1]) * self.log(node.args[0])
        if node.is_Add and node in self._edges and (line := as_line(node)):
            # The distance from the root is exact near it, and useless when the root is far away.
            return F.branch(self.value(node) - sympy.S.Half, self.log(self._through(*line)), self._log_of_sum(node))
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
        if (product := self._as_product(node)) is not None:
            return self.log(product)
        if (difference := self._log_of_difference(node)) is not None:
            return difference
        may_overflow = node.has(F.exp, F.power, F.phi, F.Phi) or (self._far and node.has(X))
        if may_overflow and all(map(self.is_positive, node.args)):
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

    def _log_of_difference(self, node: Expr) -> Expr | None:
        """For terms of both signs that may underflow or round to 1, as two survival functions do."""
        added = [term for term in node.args if self.is_positive(term)]
        taken = [-term for term in node.args if self.is_positive(-term)]
        if len(node.args) == 2 and (plain := node.replace(F.erf, lambda z: 2 * F.Phi(_ROOT_2 * z) - 1)) != node:
            return self.log(plain) if plain.is_Add and len(plain.args) == 2 else None
        if not (added and taken) or len(added + taken) < len(node.args):
            return None
        if not all(term.has(F.exp, F.power, F.phi, F.Phi, F.erfc) for term in added + taken):
            return None
        first, second = sympy.Add(*added), sympy.Add(*taken)
        direct = F.logsubexp(self.log(first), self.log(second))
        (size, one), (other_size, other) = first.as_coeff_Mul(), second.as_coeff_Mul()
        if size != other_size or not one.func is other.func is F.Phi:
            return direct
        mirrored = F.logsubexp(*(self.log(size * F.Phi(-each.args[0])) for each in (one, other)))
        return F.branch(self.value(one.args[0] + other.args[0]), direct, mirrored)

    def _as_product(self, node: Expr) -> Expr | None:
        """A sum that cancels, as a product that does not: c·exp(z) − c, and z + √(c + z²) = √c·exp(asinh(z/√c))."""
        for term in node.args:
            rest = node - term
            if len(node.args) == 2 and rest.free_symbols and (tail := self._as_tail(term / rest)) is not None:
                return rest * tail
            roots = [part for part in sympy.Mul.make_args(term) if part.is_Pow and part.exp == sympy.S.Half]
            if len(roots) == 1 and roots[0].base.is_Add and self.is_positive(term):
                square = sympy.expand(term**2 - rest**2)
                if square.free_symbols < rest.free_symbols | square.free_symbols and self.is_positive(square):
                    return sympy.sqrt(square) * F.exp(F.asinh(rest / sympy.sqrt(square)))
        return None

    def _as_tail(self, term: Expr) -> Expr | None:
        """1 + term, where one function gives it without cancellation."""
        sign, function = term.as_coeff_Mul()
        if function.func is F.erf and abs(sign) == 1:
            return F.erfc(-sign * function.args[0])
        if sign != -1:
            return None
        is_raised_sum = function.is_Pow and function.exp != -1 and function.base.is_Add
        if function.func is F.power or (is_raised_sum and function.base in self._positive):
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
        if node.func in (F.min, F.max):
            return self._branched(node, self.value)
        if node.func is F.power and not node.args[1].is_Integer:
            base, exponent = node.args
            if self._whole and base.has(X) and base.xreplace({X: 0}) == 0:
                return F.branch(-F.abs(X), F.exp(self.log(node)), F.exp(F.logatom(self.value(exponent))))
            return F.exp(self.log(node))
        if node.func is F.abs:
            factors = sympy.Mul.make_args(self.value(node.args[0]))
            return sympy.Mul(*(factor if self.is_positive(factor) else F.abs(factor) for factor in factors))
        if node.is_Add:
            constant, rest = node.as_coeff_Add()
            if constant and (tail := self._as_tail(rest / constant)) is not None:
                return constant * self.value(tail)
            if (product := self._as_product(node)) is not None:
                return self.value(product)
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

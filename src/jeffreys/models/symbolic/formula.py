"""Give a typed formula its meaning in SymPy."""

import keyword
import math
import re
import reprlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import sympy

from jeffreys import checks
from jeffreys.errors import InputError
from jeffreys.expr.syntax import COMPARISONS, Expression, Node
from jeffreys.models.symbolic.functions import TYPED, Expr, F, call, power

LONGEST = 2000

_LARGEST = 1e300
_MOST_BITS = 1400
"""Exact fractions beyond this are outside the range of floats, and would only slow SymPy down."""
_TWO_ARGUMENTS = ("beta", "binomial", "besseli", "min", "max")
_CONSTANTS = {"pi": sympy.pi, "e": F.exp(1), "euler_gamma": -F.digamma(1)}
_DOUBLING = ("binomial", "cosh", "sinh", "min", "max")
"""Rewriting repeats the arguments of these, so that nesting them grows a formula exponentially."""
_MOST_DOUBLING = 5
_RESERVED = "`lambda` is a word of Python's and cannot be a name. Call it `lam` or `rate`"
_OTHER_SPELLINGS = {"ln": "log", "lgamma": "loggamma", "gammaln": "loggamma", "arctan": "atan", "choose": "binomial"}


def parse(text: object, names: Collection[str], role: str, constants: Mapping[str, Expr] | None = None) -> Expr:
    """The formula `text` in the variables `names`. `role` says what it is, for messages."""
    expression = Expression(text, role, LONGEST)
    return _Builder(expression, names, _CONSTANTS | dict(constants or {})).build(expression.tree)


def check_name(name: object, kind: str = "a parameter") -> None:
    """Refuse a parameter's name that a formula, or a keyword argument, could not hold."""
    if name == "lambda":
        raise InputError(f"{_RESERVED}.")
    usable = isinstance(name, str) and re.fullmatch(r"[^\W\d]\w{0,49}", name) and name.isidentifier()
    if not usable or keyword.iskeyword(str(name)) or name in ("x", "pi", "inf"):
        raise InputError(
            f"{reprlib.repr(name)} cannot name {kind}. Use a word of up to 50 letters, digits and underscores, "
            "other than x, pi, inf and Python's keywords."
        )


def number(value: float) -> Expr:
    """The decimal that a float prints as, exactly."""
    return sympy.Rational(repr(float(value))) if math.isfinite(value) else math.copysign(1, value) * sympy.oo


def _doublings(node: Node) -> int:
    """A min or a max of several is that many calls, less one, inside one another."""
    return max(1, len(node.operands) - 1) if node.kind == "call" and node.word in _DOUBLING else 0


@dataclass(frozen=True)
class _Builder:
    expression: Expression
    names: Collection[str]
    constants: Mapping[str, Expr]

    def build(self, node: Node) -> Expr:
        built = {"number": self._number, "name": self._name, "call": self._call, "chain": self._chain}[node.kind](node)
        if built.has(sympy.zoo, sympy.nan, sympy.I):
            raise self.expression.error("this divides by zero or is not a real number", node.start)
        if any(max(abs(value.p), value.q).bit_length() > _MOST_BITS for value in built.atoms(sympy.Rational)):
            raise self.expression.error("this number is too large or too small", node.start)
        return built

    def _number(self, node: Node) -> Expr:
        if float(node.word) > _LARGEST:
            raise self.expression.error("this number is too large", node.start)
        return sympy.Integer(int(node.word)) if node.word.isdecimal() else number(float(node.word))

    def _chain(self, node: Node) -> Expr:
        if node.operators[0] in COMPARISONS:
            raise self.expression.error("a comparison is not allowed here. Give the bounds of x instead", node.start)
        first, *others = map(self.build, node.operands)
        joined = list(zip(node.operators, others, strict=True))
        if node.operators[0] in ("+", "-"):
            return sympy.Add(first, *(-term if operator == "-" else term for operator, term in joined))
        if node.operators[0] in ("*", "/"):
            return sympy.Mul(first, *(1 / term if operator == "/" else term for operator, term in joined))
        return self._power(first, others[0], node)

    def _power(self, base: Expr, exponent: Expr, node: Node) -> Expr:
        if base.is_Rational and exponent.is_Rational and base:
            if abs(exponent * (math.log2(abs(base.p)) - math.log2(base.q))) > math.log2(_LARGEST):
                raise self.expression.error("this number is too large or too small", node.start)
            if base < 0 and not exponent.is_Integer:
                raise self.expression.error("this is not a real number", node.start)
        return power(base, exponent)

    def _name(self, node: Node) -> Expr:
        name, known = node.word, [*self.names, *self.constants]
        if name in known:
            return sympy.Symbol(name) if name in self.names else self.constants[name]
        if name in TYPED:
            problem = f"{name} is a function and needs an argument, or must be declared as a parameter"
        elif name[0].isdecimal() or name == "lambda":
            problem = _RESERVED if name == "lambda" else "a product needs *, as in 2*x"
        else:
            advice = checks.hint(name, self.names)
            problem = f"{name!r} is unknown.{advice} The names here are {checks.listing(known)}"
        raise self.expression.error(problem, node.start)

    def _call(self, node: Node) -> Expr:
        name = node.word
        if name in ("-", "+"):
            return self.build(node.operands[0]) * (-1 if name == "-" else 1)
        wanted = 2 if name in _TWO_ARGUMENTS else 1
        if name not in TYPED and (name in (*self.names, *self.constants) or name[0].isdecimal()):
            problem = f"{name} is not a function. A product needs *, as in 2*x*(...)"
        elif name not in TYPED:
            advice = checks.hint(_OTHER_SPELLINGS.get(name, name), TYPED)
            problem = f"there is no function {name!r}.{advice} The functions are {' '.join(TYPED)}"
        elif name in _DOUBLING and sum(map(_doublings, node.walk())) > _MOST_DOUBLING:
            problem = f"more than {_MOST_DOUBLING} calls of {', '.join(_DOUBLING)} lie inside one another"
        elif len(node.operands) != wanted and not (name in ("min", "max") and len(node.operands) > wanted):
            problem = f"{name} takes {('one argument', 'two arguments')[wanted - 1]}"
        else:
            return call(name, [self.build(argument) for argument in node.operands])
        raise self.expression.error(problem, node.start)

"""Print an expression as a typed formula, as LaTeX, or as code for Stan or PyMC."""

import re
from collections.abc import Callable, Mapping

import sympy
from sympy.printing.str import StrPrinter

from jeffreys.errors import InputError
from jeffreys.models.symbolic.functions import Expr, F, Function, power
from jeffreys.models.symbolic.parameters import Space
from jeffreys.models.symbolic.rewriting import Rewriter

_IN_TYPED: dict[Expr, Callable[..., Expr]] = {
    F.logpoch: lambda a, d: F.loggamma(a + d) - F.loggamma(a),
    F.psistep: lambda a, d: F.digamma(a + d) - F.digamma(a),
    F.logabs: lambda z: F.log(F.abs(z)),
    F.log1pabs: lambda z: F.log1p(z),
    F.logaddexp: lambda a, b: F.log(sum(F.exp(z) if z else 1 for z in (a, b))),
    F.logsubexp: lambda a, b: F.log(F.abs(F.exp(a) - F.exp(b))),
    F.logatom: lambda z: F.log(F.power(0, z)),
    F.expit: lambda z: 1 / (1 + F.exp(-z)),
    F.sign: lambda z: z / F.abs(z),
    F.logexpm1: lambda z: F.log(F.abs(F.expm1(z))),
    F.logPhi: lambda z: F.log(F.Phi(z)),
    F.mills: lambda z: F.phi(z) / F.Phi(z),
    F.logbeta: lambda a, b: F.log(F.beta(a, b)),
    F.logbesseli: lambda n, z: F.log(F.besseli(n, z)),
    F.besselratio: lambda n, z: F.besseli(n + 1, z) / F.besseli(n, z),
}
_STAN = {
    "gamma": "tgamma({})",
    "loggamma": "lgamma({})",
    "phi": "exp(std_normal_lpdf({}))",
    "besseli": "exp(log_modified_bessel_first_kind({}, {}))",
    "power": "pow({}, {})",
    "min": "fmin({}, {})",
    "max": "fmax({}, {})",
}
_PYTENSOR = {
    "atan": "pt.arctan({})",
    "asinh": "pt.arcsinh({})",
    "loggamma": "pt.gammaln({})",
    "digamma": "pt.psi({})",
    "trigamma": "pt.polygamma(1, {})",
    "Phi": "(pt.erfc(-({}) / 2**0.5) / 2)",
    "phi": "(pt.exp(-({}) ** 2 / 2) / 2.5066282746310002)",
    "beta": "pt.exp(pt.special.betaln({}, {}))",
    "besseli": "pt.iv({}, {})",
    "power": "pt.pow({}, {})",
    "min": "pt.minimum({}, {})",
    "max": "pt.maximum({}, {})",
}
_STAN_WORDS = frozenset(
    "array auto break cholesky_factor_corr cholesky_factor_cov complex continue corr_matrix cov_matrix data export "  # noqa: SIM905
    "extern false fatal_error functions generated int jacobian lower matrix model multiplier offset ordered "
    "parameters positive_ordered print profile quantities real reject repeat row_vector simplex static struct target "
    "then transformed true tuple typedef unit_vector until upper var vector void".split()
)


def in_typed_functions(expression: Expr) -> Expr:
    """The expression without the functions that only rewriting brings in."""
    expression = expression.replace(F.exp, _exp_or_power)
    return expression.replace(lambda node: node.func in _IN_TYPED, lambda node: _IN_TYPED[node.func](*node.args))


def _exp_or_power(exponent: Expr) -> Expr:
    multiple, log = exponent.as_coeff_Mul()
    return power(1 + log.args[0], multiple) if log.func in (F.log1p, F.log1pabs) else F.exp(exponent)


class _Printer(StrPrinter):  # type: ignore[misc]
    def __init__(self, spellings: Mapping[str, str], prefix: str = "") -> None:
        super().__init__()
        self._spellings, self._prefix = spellings, prefix

    def _print_Function(self, call: Function) -> str:
        arguments = [self._print(argument) for argument in call.args]
        if call.label in self._spellings:
            return self._spellings[call.label].format(*arguments)
        return f"{self._prefix}{call.label}({', '.join(arguments)})"


class _CodePrinter(_Printer):
    """Numbers are written as floats, since Stan divides integers as integers."""

    def _print_Pow(self, node: Expr) -> str:
        return self._print_Function(F.power(*node.args))

    def _print_Rational(self, value: Expr) -> str:
        return repr(float(value))

    _print_Integer = _print_Pi = _print_Rational


def text(expression: Expr) -> str:
    """The expression as a user could type it."""
    return str(_Printer({"power": "(({})**({}))"}).doprint(expression))


def latex(expression: Expr) -> str:
    words = {s: rf"\mathrm{{{s}}}" for s in expression.free_symbols if len(s.name) > 1 and sympy.latex(s) == s.name}
    return str(sympy.latex(expression, symbol_names=words))


def _code(expression: Expr, space: Space, printer: _CodePrinter) -> str:
    """The log of a product as a sum, so that its factors cannot overflow together."""
    terms, known = [], Rewriter(space.positive)
    for base, exponent in (factor.as_base_exp() for factor in sympy.Mul.make_args(expression)):
        if base.free_symbols:
            positive = base if known.is_positive(base) or not exponent.is_Integer else F.abs(base)
            terms.append(f"{float(exponent)!r} * {printer.doprint(F.log(positive))}")
    return " + ".join(terms).replace("+ -", "- ") or "0.0"


def stan(expression: Expr, space: Space) -> str:
    """A Stan program that declares the parameters and adds the log prior to the target."""
    lines = []
    for axis in space.axes:
        if axis.name in _STAN_WORDS or not re.fullmatch(r"[A-Za-z]\w*(?<!__)", axis.name, re.ASCII):
            raise InputError(f"Stan does not allow a parameter named {axis.name!r}. Rename it with reparametrize.")
        ends = [f"{word}={end!r}" for word, end in (("lower", axis.low), ("upper", axis.high)) if abs(end) < sympy.oo]
        lines.append(f"  real{'<' + ', '.join(ends) + '>' if ends else ''} {axis.name};\n")
    log = _code(expression, space, _CodePrinter(_STAN))
    return f"parameters {{\n{''.join(lines)}}}\nmodel {{\n  target += {log};\n}}\n"


def pymc(expression: Expr, space: Space, name: str) -> str:
    """Python lines for the inside of a `pm.Model` block: flat variables, and the log prior as a potential."""
    lines = ["import pymc as pm", "import pytensor.tensor as pt", ""]
    for axis in space.axes:
        if axis.name in ("pm", "pt"):
            raise InputError(f"The PyMC code needs the name {axis.name!r} itself. Rename it with reparametrize.")
        if axis.is_line or axis.is_interval:
            made = f"pm.Flat({axis.name!r})" if axis.is_line else f"pm.Uniform({axis.name!r}, {axis.low}, {axis.high})"
        elif axis.low == 0:
            made = f"pm.HalfFlat({axis.name!r})"
        else:
            start = f"{axis.low} +" if axis.high == sympy.oo else f"{axis.high} -"
            made = f"pm.Deterministic({axis.name!r}, {start} pm.HalfFlat({axis.name + '_distance'!r}))"
        lines.append(f"{axis.name} = {made}")
    log = _code(expression, space, _CodePrinter(_PYTENSOR, "pt."))
    return "\n".join([*lines, f"pm.Potential({'_'.join([name, *space.names])!r}, pt.as_tensor({log}))", ""])

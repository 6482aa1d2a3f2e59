"""The functions that formulas hold: each with its value in floats and in many digits, its derivatives and its LaTeX.

They are SymPy functions of our own, as SymPy's rewrite themselves: erfc(-z) becomes 2 - erfc(z), which has no lower
tail, and gamma(10**9) becomes an integer of a billion digits.
"""

from collections.abc import Callable, Sequence
from functools import reduce
from types import SimpleNamespace
from typing import Any

import mpmath
import numpy as np
import sympy
from scipy import special

from jeffreys.numerics.special import LOG_2, LOG_SQRT_2PI

Expr = Any
"""A SymPy expression."""

X = sympy.Symbol("x")
"""The observation."""

mp = mpmath.mp.clone()
mp.dps = 70

F = SimpleNamespace()
"""Every function, by name."""

TYPED = (
    *("exp", "expm1", "log", "log1p", "sqrt", "abs", "sin", "cos", "tan", "atan", "sinh", "cosh", "tanh", "asinh"),
    *("erf", "erfc", "Phi", "phi", "gamma", "loggamma", "digamma", "trigamma", "beta", "factorial", "binomial"),
    *("besseli", "min", "max"),
)
"""The functions that a user may type."""

_HALF = sympy.S.Half
_STIRLING = 100  # above this, three terms of Stirling's series are exact to a float
_WORK = {
    **dict.fromkeys(("sin", "cos", "erf", "erfc", "Phi", "logPhi", "mills"), 15),
    **dict.fromkeys(("gamma", "loggamma", "digamma", "trigamma"), 15),
    **dict.fromkeys(("beta", "logbeta", "logpoch", "psistep"), 70),
    **dict.fromkeys(("besseli", "logbesseli", "besselratio", "loggammatail"), 250),
}
"""The work of one value of the slow functions. Any other takes about two multiplications."""


class Function(sympy.Function):  # type: ignore[misc]
    """A function that SymPy differentiates and prints, and never evaluates."""

    is_number = False

    def fdiff(self, argindex: int = 1) -> Expr:
        slopes = self.slopes(*self.args)
        return sympy.S.One * (slopes[argindex - 1] if isinstance(slopes, tuple) else slopes)

    def _eval_evalf(self, prec: int) -> None:
        return None

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        text = str(self.tex % tuple(map(printer._print, self.args)))
        return text if exp is None else rf"\left({text}\right)^{{{exp}}}"


def _define(name: str, floats: Any, digits: Any, slopes: Callable[..., Expr] | None, tex: str = "") -> None:
    members = {
        "label": name,
        "work": _WORK.get(name, 2),
        "floats": staticmethod(floats),
        "digits": staticmethod(digits),
        "slopes": slopes and staticmethod(slopes),
        "tex": tex or rf"\operatorname{{{name}}}\left(%s\right)",
        "__module__": __name__,
    }
    # A class that pickles must be found under its name, and SymPy's printers must not take it for one of their own.
    globals()[f"Own_{name}"] = made = type(f"Own_{name}", (Function,), members)
    setattr(F, name, made)


def _bounded(function: Any, on_floats: Any) -> Any:
    """mpmath would spend hours on exp(exp(1e4)), where a float's answer is as good."""
    return lambda *args: function(*args) if all(abs(z) < 1e9 for z in args) else mp.mpf(on_floats(*map(float, args)))


def _log_abs(z: Any) -> Any:
    return np.log(abs(z))


def _log_add_exp(a: Any, b: Any) -> Any:
    return np.maximum(a, b) + np.log1p(np.exp(np.fmin(-abs(a - b), 0)))


def _offset(anchor: Any, root: Any, step: Any) -> Any:
    return anchor - root + step


def _log_offset(anchor: Any, root: Any, step: Any, log_step: Any) -> Any:
    base = anchor - root
    if not np.any(base):
        return log_step
    ratio = step / base
    return np.where(np.isfinite(ratio), _log_abs(base) + _log1p_abs(ratio), log_step)


def _mp_log_offset(anchor: Any, root: Any, step: Any, log_step: Any) -> Any:
    base = anchor - root
    return mp.log(abs(base)) + F.log1pabs.digits(step / base) if base else log_step


def _log1p_abs(z: Any) -> Any:
    return np.log1p(np.maximum(z, -2 - z))


def _log_bessel(order: Any, z: Any) -> Any:
    # SciPy's gives NaN past 1e9, where two terms of the asymptotic series are exact to a float.
    far = -np.log(2 * np.pi * abs(z)) / 2 - (4 * order * order - 1) / (8 * abs(z))
    return abs(z) + np.where(abs(z) > 1e8 * (1 + order * order), far, _log_abs(special.ive(order, z)))


def _mills(z: Any) -> Any:
    return np.sqrt(2 / np.pi) / special.erfcx(-z / np.sqrt(2))


def _log_pochhammer(a: Any, d: Any) -> Any:
    """log Γ(a + d) − log Γ(a). Where a is large, Stirling's series lets the two cancel on paper."""
    b = a + d
    rests = [(1 / 12 - (1 / 360 - 1 / (1260 * z * z)) / (z * z)) / z for z in (a, b)]
    large = (a - 0.5) * np.log1p(d / a) + d * (np.log(b) - 1) + (rests[1] - rests[0])
    return np.where((a > _STIRLING) & (b > _STIRLING), large, special.gammaln(b) - special.gammaln(a))


def _digamma_step(a: Any, d: Any) -> Any:
    b = a + d
    rests = [(1 / 12 - (1 / 120 - 1 / (252 * z * z)) / (z * z)) / (z * z) for z in (a, b)]
    large = np.log1p(d / a) + d / a / (2 * b) + (rests[0] - rests[1])
    return np.where((a > _STIRLING) & (b > _STIRLING), large, special.digamma(b) - special.digamma(a))


def _trigamma(z: Any) -> Any:
    """Twelve steps of the recurrence, then the asymptotic series. SciPy's zeta takes ten times as long."""
    if np.size(z) < 100 or not np.all(z > 0):
        return special.zeta(2, z)
    t = 1 / (z + 12)
    series = np.polyval([-691 / 2730, 5 / 66, -1 / 30, 1 / 42, -1 / 30, 1 / 6, 1], t * t)
    return sum(1 / np.square(z + step) for step in range(12)) + t * (series + t / 2)


def _log_beta(a: Any, b: Any) -> Any:
    small = np.minimum(a, b)
    return special.gammaln(small) - _log_pochhammer(np.maximum(a, b), small)


def _log_gamma_tail(a: Any, z: Any) -> Any:
    """log Γ(a, z)/Γ(a). Where that underflows, the start of its continued fraction serves."""
    a, z = np.broadcast_arrays(a, z)
    logs, is_upper = np.empty(z.shape), z > a
    logs[~is_upper] = np.log1p(-special.gammainc(a[~is_upper], z[~is_upper]))
    a, z = a[is_upper], z[is_upper]
    share, rest = special.gammaincc(a, z), z + 1 - a - (1 - a) / (z + 3 - a - 2 * (2 - a) / (z + 5 - a))
    far = np.fmax(a * np.log(z) - z - special.gammaln(a) - np.log(rest), -np.inf)
    logs[is_upper] = np.where(share > 1e-300, np.log(share), far)
    return logs


def _mp_log_ndtr(z: Any) -> Any:
    return mp.log(mp.ncdf(z)) if abs(z) < 1e30 else -z * z / 2 if z < 0 else mp.zero


def _mp_log_gamma(z: Any) -> Any:
    return mp.loggamma(z).real


def _mp_log_beta(a: Any, b: Any) -> Any:
    small, large = sorted((a, b))
    if large > 1e30 * (1 + small * small):
        return _mp_log_gamma(small) - small * mp.log(large)
    return _mp_log_gamma(a) + _mp_log_gamma(b) - _mp_log_gamma(a + b)


_exp = _bounded(mp.exp, np.exp)
_ROOT_PI = sympy.sqrt(sympy.pi)

_define("exp", np.exp, _exp, lambda z: F.exp(z), "e^{%s}")
_define("expm1", np.expm1, _bounded(mp.expm1, np.expm1), lambda z: F.exp(z))
_define("log", np.log, mp.log, lambda z: 1 / z)
_define("log1p", np.log1p, mp.log1p, lambda z: 1 / (1 + z))
_define("abs", np.abs, abs, lambda z: F.sign(z), r"\left|%s\right|")
_define("sin", np.sin, _bounded(mp.sin, np.sin), lambda z: F.cos(z))
_define("cos", np.cos, _bounded(mp.cos, np.cos), lambda z: -F.sin(z))
_define("tan", np.tan, _bounded(mp.tan, np.tan), lambda z: F.cos(z) ** -2)
_define("atan", np.arctan, mp.atan, lambda z: 1 / (1 + z**2))
_define("sinh", np.sinh, _bounded(mp.sinh, np.sinh), lambda z: F.cosh(z))
_define("cosh", np.cosh, _bounded(mp.cosh, np.cosh), lambda z: F.sinh(z))
_define("tanh", np.tanh, _bounded(mp.tanh, np.tanh), lambda z: F.cosh(z) ** -2)
_define("asinh", np.arcsinh, mp.asinh, lambda z: (1 + z**2) ** -_HALF)
_define("erf", special.erf, _bounded(mp.erf, special.erf), lambda z: 2 * F.exp(-(z**2)) / _ROOT_PI)
_define("erfc", special.erfc, _bounded(mp.erfc, special.erfc), lambda z: -2 * F.exp(-(z**2)) / _ROOT_PI)
_define("Phi", special.ndtr, _bounded(mp.ncdf, special.ndtr), lambda z: F.phi(z), r"\Phi\left(%s\right)")
_define(
    "phi",
    lambda z: np.exp(-z * z / 2 - LOG_SQRT_2PI),
    lambda z: _exp(-z * z / 2) / mp.sqrt(2 * mp.pi),
    lambda z: -z * F.phi(z),
    r"\phi\left(%s\right)",
)
_gamma = _bounded(mp.gamma, special.gamma)
_define("gamma", special.gamma, _gamma, lambda z: F.gamma(z) * F.digamma(z), r"\Gamma\left(%s\right)")
_define("loggamma", special.gammaln, _mp_log_gamma, lambda z: F.digamma(z), r"\log\Gamma\left(%s\right)")
_define("digamma", special.digamma, mp.digamma, lambda z: F.trigamma(z), r"\psi\left(%s\right)")
_define("trigamma", _trigamma, lambda z: mp.psi(1, z), lambda z: F.polygamma(2, z), r"\psi'(%s)")
_define(
    "polygamma",
    special.polygamma,
    lambda n, z: mp.psi(int(n), z),
    lambda n, z: (0, F.polygamma(n + 1, z)),
    r"\psi^{(%s)}\left(%s\right)",
)
_define(
    "besseli",
    special.iv,
    _bounded(mp.besseli, special.iv),
    lambda n, z: (sympy.nan, F.besseli(n + 1, z) + n * F.besseli(n, z) / z),
    r"I_{%s}\left(%s\right)",
)
_define(
    "power",
    np.power,
    _bounded(mp.power, np.power),
    lambda a, b: (b * F.power(a, b - 1), F.log(a) * F.power(a, b)),
    r"\left(%s\right)^{%s}",
)
_define(
    "beta",
    special.beta,
    _bounded(mp.beta, special.beta),
    lambda a, b: tuple(F.beta(a, b) * (F.digamma(z) - F.digamma(a + b)) for z in (a, b)),
    r"B\left(%s, %s\right)",
)

_define("min", np.minimum, min, lambda a, b: (F.branch(a - b, 1, 0), F.branch(a - b, 0, 1)), r"\min\left(%s, %s\right)")
_define("max", np.maximum, max, lambda a, b: (F.branch(b - a, 1, 0), F.branch(b - a, 0, 1)), r"\max\left(%s, %s\right)")

# The rest appear only when a formula is rewritten in logs.
_define("sign", np.sign, mp.sign, lambda z: 0)
_define("logabs", _log_abs, lambda z: mp.log(abs(z)), lambda z: 1 / z)
_define("log1pabs", _log1p_abs, lambda z: mp.log1p(max(z, -2 - z)), lambda z: 1 / (1 + z))  # log |1 + z|
_define(
    "logatom",  # log 0^z, for an extra mass at z = 0
    lambda z: np.where(z == 0, 0, -np.inf * z),
    lambda z: -mp.inf * z if z else mp.zero,
    lambda z: 0,
)
_define("expit", special.expit, lambda z: 1 / (1 + _exp(-z)), lambda z: F.expit(z) * F.expit(-z))
_define(
    "logaddexp",
    _log_add_exp,
    lambda a, b: max(a, b) + mp.log1p(_exp(-abs(a - b))),
    lambda a, b: (F.expit(a - b), F.expit(b - a)),
)
_define(
    "logexpm1",  # log |e^z - 1|
    lambda z: np.maximum(z, 0) + np.where(abs(z) > LOG_2, np.log1p(-np.exp(-abs(z))), np.log(-np.expm1(-abs(z)))),
    lambda z: max(z, 0) + mp.log(-F.expm1.digits(-abs(z))),
    lambda z: -1 / F.expm1(-z),
)
_define(
    "logsubexp",  # log |e^a − e^b|
    lambda a, b: np.maximum(a, b) + F.logexpm1.floats(np.fmin(-abs(a - b), 0)),
    lambda a, b: max(a, b) + F.logexpm1.digits(-abs(a - b)),
    lambda a, b: (-1 / F.expm1(b - a), -1 / F.expm1(a - b)),
)
_define(
    "branch",  # the first form where the switch is negative, and otherwise the second
    lambda switch, first, second: np.where(switch < 0, first, second),
    lambda switch, first, second: first if switch < 0 else second,
    None,
)
F.branch.eval = classmethod(lambda _, switch, first, second: first if first == second else None)
# The chain rule would multiply the form that is not taken by 0, and that form may be infinite.
F.branch._eval_derivative = lambda node, by: F.branch(node.args[0], *(form.diff(by) for form in node.args[1:]))
_define("logPhi", special.log_ndtr, _mp_log_ndtr, lambda z: F.mills(z))
_define(
    "mills",  # φ/Φ
    _mills,
    lambda z: F.phi.digits(z) / mp.ncdf(z) if abs(z) < 1e4 else mp.mpf(_mills(float(z))),
    lambda z: -F.mills(z) * (z + F.mills(z)),
)
_define("logbeta", _log_beta, _mp_log_beta, lambda a, b: (-F.psistep(a, b), -F.psistep(b, a)))
_define(
    "logpoch",
    _log_pochhammer,
    lambda a, d: _mp_log_gamma(a + d) - _mp_log_gamma(a),
    lambda a, d: (F.psistep(a, d), F.digamma(a + d)),
)
_define(
    "psistep",  # ψ(a + d) − ψ(a)
    _digamma_step,
    lambda a, d: mp.digamma(a + d) - mp.digamma(a),
    lambda a, d: (F.trigamma(a + d) - F.trigamma(a), F.trigamma(a + d)),
)
_define(
    "logbesseli",
    _log_bessel,
    lambda n, z: mp.log(abs(mp.besseli(n, z))) if abs(z) < 1e40 else abs(z),
    lambda n, z: (sympy.nan, F.besselratio(n, z) + n / z),
)
_define(
    "besselratio",  # I(n + 1, z)/I(n, z)
    lambda n, z: np.where(abs(z) < 1e9, special.ive(n + 1, z) / special.ive(n, z), np.sign(z) - (n + 0.5) / z),
    lambda n, z: mp.besseli(n + 1, z) / mp.besseli(n, z) if abs(z) < 1e40 else mp.sign(z),
    lambda n, z: (sympy.nan, 1 - (2 * n + 1) * F.besselratio(n, z) / z - F.besselratio(n, z) ** 2),
)
# x − root. With x given as an anchor and a step from it, the difference stays exact however close x is to the root.
_define("gap", np.subtract, mp.fsub, lambda x, root: (1, -1))
_define("offset", _offset, _offset, None)
_define("logoffset", _log_offset, _mp_log_offset, None)
_define("loggammatail", _log_gamma_tail, lambda a, z: mp.log(mp.gammainc(a, z, regularized=True)), None)
# A group's own parameter, by the group's number.
_define(
    "pick",
    lambda group, *own: np.choose(np.asarray(group, int), own),
    lambda group, *own: own[int(group)],
    lambda group, *own: (0, *(F.pick(group, *row) for row in sympy.eye(len(own)).tolist())),
)

SPELT_OUT: dict[str, Callable[..., Expr]] = {
    "sqrt": sympy.sqrt,
    "factorial": lambda n: F.gamma(n + 1),
    "binomial": lambda n, k: 1 / ((n + 1) * F.beta(k + 1, n - k + 1)),
}
"""Typed functions that are written with others."""


def call(name: str, arguments: Sequence[Expr]) -> Expr:
    """A typed function of these arguments."""
    if name in ("min", "max"):
        return reduce(getattr(F, name), arguments)
    return (SPELT_OUT.get(name) or getattr(F, name))(*arguments)


def power(base: Expr, exponent: Expr) -> Expr:
    """base**exponent. SymPy is given only small exponents, as it works out powers of numbers exactly."""
    if base == F.exp(1):
        return F.exp(exponent)
    small = exponent.is_Rational and exponent.q <= 4 and abs(exponent.p) <= 32
    return base**exponent if small else F.power(base, exponent)

"""The formula reader: what it accepts, how it refuses, and that nothing else comes out of it."""

import contextlib

import mpmath as mp
import numpy as np
import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st

import jeffreys as jf
from jeffreys.models.symbolic import formula, printing
from jeffreys.models.symbolic.functions import TYPED
from jeffreys.models.symbolic.program import Program
from jeffreys.models.symbolic.rewriting import Rewriter

POSITIVE = (0, np.inf)
PAIRED = ("beta", "binomial", "besseli", "min", "max")
A, X = sympy.symbols("a x")


def model(text):
    return jf.Model(text, x=POSITIVE, params={"a": POSITIVE})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a*exp(-a*x!)", r"character 11: .* factorial\(x\)"),
        ("2x*a", r"a product needs \*"),
        ("a(x+1)", r"a product needs \*|A product needs \*"),
        ("lambda*exp(-lambda*x)", "Call it `lam`"),
        ("a*exp(-a*x", "character 6: this bracket is never closed"),
        ("a*exp(-b*x)", "'b' is unknown"),
        ("a*min(x)", "two arguments"),
        ("ln(a)", "Did you mean 'log'"),
        ("beta(a)", "two arguments"),
        ("a.real", "'a.real' is unknown"),
        ("open(a)", "no function 'open'"),
        ("a if x else 1", "character 3: an operator is missing"),
        ("9**9**9**9*a", "too large"),
        ("a/(x-x)", "divides by zero"),
        ("a+" * 1000 + "x", "limit is 2,000"),
        ("exp(" * 51 + "a" + ")" * 51, "50 levels"),
        ("-" * 1999 + "a", "50 levels"),
        ("a**" * 600 + "x", "50 levels"),
        ("binomial(a," * 40 + "x" + ")" * 40, "inside one another"),
        ("*".join(f"abs(x-{i}*a)" for i in range(99)), "limit is 20"),
        ("exp(-a*x)", "integrates to"),
        ("-a*exp(-a*x)", "negative"),
        ("a*(-exp(-a))**x", "negative or undefined"),
        ("a*(-0.5)**(a*x)*log(2)", "negative or undefined"),
        ("a/(1+x)", "not finite"),
        ("exp(-x)", "does not depend on a"),
        (None, "in quotes"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_refusals_point_at_the_cause(text, message):
    with pytest.raises(jf.InputError, match=message):
        model(text)


def test_a_caret_is_a_power_as_in_a_model_formula():
    assert formula.parse("-a^2^x/2", ["a", "x"], "It") == formula.parse("-(a**(2**x))/2", ["a", "x"], "It")


def test_long_sums_are_one_level_and_names_may_be_functions():
    assert model("(" + "+".join(["a/200"] * 200) + ")*exp(-a*x)").fisher(a=2) == pytest.approx(0.25)
    shared = jf.Model(
        "beta**gamma*x**(gamma-1)*exp(-beta*x)/gamma(gamma)", x=POSITIVE, params={"gamma": POSITIVE, "beta": POSITIVE}
    )
    assert shared.fisher(gamma=3, beta=2)[1, 1] == pytest.approx(3 / 4)
    assert jf.Model("λ*exp(-λ*x)", x=POSITIVE, params={"λ": POSITIVE}).prior().formula == "1/λ"


@pytest.mark.parametrize("name", TYPED)
def test_each_function_with_its_log_and_derivative(name):
    text = f"{name}(2, a)" if name in PAIRED else f"{name}(a)"
    known = {"abs": abs, "min": min, "max": max, "Phi": mp.ncdf, "phi": mp.npdf, "trigamma": lambda z: mp.psi(1, z)}

    def truth(a):
        return (known.get(name) or getattr(mp, name))(*[2] * (name in PAIRED), a)

    expression = formula.parse(text, ["a"], "It")
    log = Rewriter([A]).log(expression)
    program = Program([A], [expression, expression.diff(A), log, log.diff(A)])
    slope = mp.diff(truth, 0.7)
    expected = [float(value) for value in (truth(0.7), slope, mp.log(abs(truth(0.7))), slope / truth(0.7))]
    assert program(np.float64(0.7)) == pytest.approx(expected, rel=1e-12)
    assert program.in_digits(0.7) == pytest.approx(expected, rel=1e-12)


LEAVES = st.sampled_from(
    ["x", "a", "x", "a", "pi", "0", "1", "2", "0.5", "1e-300", "1e300", "99999999999", "0.123456789"]
)
FORMULAS = st.recursive(
    LEAVES,
    lambda inner: st.one_of(
        st.builds("({}{}{})".format, inner, st.sampled_from(["+", "-", "*", "/", "**"]), inner),
        st.builds("-{}".format, inner),
        st.builds("{}({})".format, st.sampled_from([name for name in TYPED if name not in PAIRED]), inner),
        st.builds("{}({},{})".format, st.sampled_from(PAIRED), inner, inner),
    ),
    max_leaves=12,
)
SCRAPS = st.lists(LEAVES | st.sampled_from([*"+-*/(),. _je", "**", "exp(", "0x", "True", "²", "ａ", "..."])).map(
    "".join
)


@given(FORMULAS | SCRAPS | st.text(max_size=30))
def test_any_text_gives_a_model_or_a_plain_refusal(text):
    with contextlib.suppress(jf.JeffreysError):
        model(text)
    with contextlib.suppress(jf.JeffreysError):
        model(f"a*exp(-a*x)*(1+1e-20*tanh({text}))").fisher(a=1.5)


@given(FORMULAS)
def test_printing_and_rewriting_keep_the_value(text):
    with contextlib.suppress(jf.InputError):
        expression = formula.parse(text, ["a", "x"], "It")
        again = formula.parse(printing.text(expression), ["a", "x"], "It")
        value, reread, log = Program([A, X], [expression, again, Rewriter([A, X]).log(expression)]).in_digits(0.7, 1.9)
        if 1e-30 < abs(value) < 1e30 and "300" not in text and "999" not in text:
            assert reread == pytest.approx(value, rel=1e-9)
            assert np.isnan(log) or log == pytest.approx(np.log(abs(value)), abs=1e-9)

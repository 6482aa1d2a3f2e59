"""Fisher information and priors, against reference tables, mpmath and closed forms."""

import json
import pickle
import runpy

import mpmath as mp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats
from support import CASES, ROOT, close

import jeffreys as jf
from jeffreys.models.families import FAMILIES

INF = np.inf
REAL, POSITIVE, UNIT = (-INF, INF), (0, INF), (0, 1)
ENTRIES = json.loads((CASES / "models.json").read_text())
NUMPY = {name: getattr(np, name) for name in ("sqrt", "exp", "log", "log1p", "cosh", "pi")} | {
    "besseli": special.iv,
    "trigamma": lambda z: special.polygamma(1, z),
}
MPMATH = {name: getattr(mp, name) for name in dir(mp)} | {"phi": mp.npdf, "Phi": mp.ncdf}


def assert_information(found, truth):
    truth = np.array(truth, dtype=float)
    scale = np.sqrt(np.outer(truth.diagonal(), truth.diagonal()))
    assert found / scale == close(truth / scale, 1e-8)


@pytest.mark.parametrize("entry", ENTRIES, ids=lambda entry: entry["name"])
def test_reference_table(entry):
    model = jf.Model(entry["density"], x=entry["x"], params=entry["params"], discrete=entry["discrete"])
    points, prior = entry["points"], model.prior("jeffreys")
    for point in points:
        assert_information(model.fisher(**point["at"]), point["fisher"])
    assert np.ptp([prior.logpdf(**point["at"]) - point["half_log_det"] for point in points]) < 1e-7
    assert prior.proper is entry["jeffreys_proper"]
    for known in entry["reference"]:
        prior = model.prior("reference", order=known["order"])
        assert (
            np.ptp([prior.logpdf(**p["at"]) - np.log(eval(known["prior"], NUMPY | p["at"])) for p in points[:2]]) < 1e-7
        )


OTHERS = {
    "gompertz": ("b*e*exp(e+b*x-e*exp(b*x))", [0, 0.5, 2, 9], {"b": 0.7, "e": 0.4}, POSITIVE),
    "burr": ("c*k*x**(c-1)/(1+x**c)**(k+1)", [0, 1, 10, INF], {"c": 2.5, "k": 1.3}, POSITIVE),
    "rice": ("x*exp(-(x**2+v**2)/2)*besseli(0,x*v)", [0, 3, 7, 16], {"v": 3.0}, POSITIVE),
    "fatigue": (
        "(sqrt(x/b)+sqrt(b/x))/(2*a*x)*phi((sqrt(x/b)-sqrt(b/x))/a)",
        [0, 1, 4, 200],
        {"a": 0.5, "b": 2},
        POSITIVE,
    ),
    "secant": ("1/(2*s*cosh(pi*(x-m)/(2*s)))", [-90, -2, 3, 8, 90], {"m": 3.0, "s": 1.5}, REAL),
    "mixture": ("w*phi(x-m)+(1-w)*phi(x)", [-11, 0, 4, 15], {"w": 0.2, "m": 4.0}, REAL),
    "emg": ("r/2*exp(r*(r-2*x)/2)*erfc((r-x)/sqrt(2))", [-11, 0, 5, 80], {"r": 0.6}, REAL),
    "truncated": ("phi(x-m)/(1-Phi(-m))", [0, 1, 9], {"m": -2.0}, POSITIVE),
    "power": ("b/(2*gamma(1/b))*exp(-abs(x-m)**b)", [-30, 1, 30], {"m": 1.0, "b": 1.5}, REAL),
    "wrapped": ("(1-r**2)/(2*pi*(1+r**2-2*r*cos(x)))", [-np.pi, 0, np.pi], {"r": 0.6}, (-np.pi, np.pi)),
    "continuous_bernoulli": ("m*exp(m*x)/(exp(m)-1)", [0, 1], {"m": -3.0}, UNIT),
    "truncated_poisson": ("a**x/(factorial(x)*(exp(a)-1))", range(1, 50), {"a": 2.5}, (1, INF)),
    "beta_binomial": ("binomial(12,x)*beta(x+a,12-x+b)/beta(a,b)", range(13), {"a": 0.6, "b": 3}, (0, 12)),
    "borel": ("exp(-w*x)*(w*x)**(x-1)/factorial(x)", range(1, 130), {"w": 0.35}, (1, INF)),
    "skellam": ("exp(-2*a)*besseli(abs(x),2*a)", range(-30, 31), {"a": 1.7}, REAL),
}


@pytest.mark.parametrize("name", OTHERS)
def test_other_densities_against_mpmath(name):
    text, nodes, at, x = OTHERS[name]
    params = {name: {"m": REAL, "w": UNIT}.get(name, UNIT if "cos(x)" in text else POSITIVE) for name in at}
    code, discrete = compile(text, name, "eval"), isinstance(nodes, range)

    def density(x, **moved):
        return eval(code, MPMATH, {name: mp.mpf(value) for name, value in (at | moved | {"x": x}).items()})

    @mp.memoize
    def root_score(x, name):
        step = mp.mpf(10) ** -10
        with mp.workdps(32):
            ahead, behind = (mp.sqrt(density(x, **{name: at[name] + shift})) for shift in (step, -step))
            return (ahead - behind) / step

    def entry(first, second):
        def term(x):
            return root_score(x, first) * root_score(x, second)

        return mp.fsum(map(term, nodes)) if discrete else mp.quad(term, nodes)

    found = jf.Model(text, x=x, params=params, discrete=discrete).fisher(**at)
    assert_information(found, [[entry(first, second) for first in at] for second in at])


@pytest.mark.parametrize(
    ("family", "at", "truth"),
    [
        ("gamma", {"shape": 1e-4, "rate": 1e-20}, [[special.polygamma(1, 1e-4), -1e20], [-1e20, 1e36]]),
        ("gamma", {"shape": 1e9, "rate": 1}, [[special.polygamma(1, 1e9), -1], [-1, 1e9]]),
        ("normal", {"mu": 1e15, "sigma": 1e-9}, [[1e18, 0], [0, 2e18]]),
        ("poisson", {"rate": 1e12}, [[1e-12]]),
        ("poisson", {"rate": 1e-12}, [[1e12]]),
        ("geometric", {"p": 1e-13}, [[1e26]]),
        ("lomax", {"shape": 0.002, "scale": 1}, [[0.002**-2, -1 / 1.002], [-1 / 1.002, 0.002 / 2.002]]),
    ],
)
def test_awkward_points(family, at, truth):
    assert_information(jf.family(family).fisher(**at), truth)


def test_information_broadcasts_and_passes_nan():
    sigma = np.array([1, 2, np.nan])
    found = jf.family("normal").fisher(mu=[[0], [5]], sigma=sigma)
    assert found.shape == (2, 3, 2, 2)
    assert found[1, :, 1, 1] == close(2 / sigma**2)
    assert jf.family("normal").fisher(mu=[], sigma=1).shape == (0, 2, 2)


@pytest.mark.parametrize(
    "text", ["exp(-sqrt(abs(x-m)))/4", "exp(-abs(x-m))*(1+(x-m)/abs(x-m)/2)/2"], ids=["cusp", "jump"]
)
def test_infinite_information_is_refused(text):
    with pytest.raises(jf.AccuracyError, match="could not be certified"):
        jf.Model(text, x=REAL, params={"m": REAL}).fisher(m=0.3)


@pytest.mark.parametrize("name", [name for name, f in FAMILIES.items() if str not in map(type, f.x) and not f.regular])
def test_a_formula_is_the_root_of_the_determinant(name):
    model = jf.family(name)
    at = {name: np.array([0.11, 0.52, 0.93]) * min(high, 7) for name, (_, high) in model.params.items()}
    prior, truth = model.prior(), np.linalg.slogdet(model.fisher(**at))[1] / 2
    assert np.ptp(prior.logpdf(**at) - truth) < 1e-7
    if prior.formula is not None:
        assert np.ptp(np.log(eval(prior.formula, NUMPY | at)) - truth) < 1e-7


@pytest.mark.parametrize("name", ["gev", "generalized_pareto"])
def test_the_prior_of_extremes_is_the_root_of_the_determinant(name):
    model = jf.family(name)
    at = dict.fromkeys(model.params, np.array([0.11, 0.52, 0.93, 2, 0.3])) | {
        "shape": np.array([-0.4, -0.1, 0.02, 0.5, 2])
    }
    assert np.ptp(model.prior().logpdf(**at) - np.linalg.slogdet(model.fisher(**at))[1] / 2) < 1e-7


MAPS = {
    "t**3": (POSITIVE, lambda t: t**3, lambda t: 3 * t**2),
    "exp(t)": (REAL, np.exp, np.exp),
    "1/t": (POSITIVE, lambda t: 1 / t, lambda t: t**-2.0),
    "log1p(exp(t))": (REAL, lambda t: np.log1p(np.exp(t)), special.expit),
    "t+sinh(t)": (POSITIVE, lambda t: t + np.sinh(t), lambda t: 1 + np.cosh(t)),
}


@settings(max_examples=12)
@given(
    st.sampled_from([("gamma", "shape"), ("weibull", "scale"), ("poisson", "rate"), ("kumaraswamy", "b")]),
    st.sampled_from(sorted(MAPS)),
    st.lists(st.floats(0.2, 3), min_size=2, max_size=2, unique=True),
)
def test_the_jeffreys_prior_is_invariant(case, text, t):
    (family, old), (bounds, forward, slope), t = case, MAPS[text], np.array(t)
    model = jf.family(family)
    rest = {name: 1.3 for name in model.params if name != old}
    derived = model.reparametrize({old: text}, params={"t": bounds}).prior().logpdf(t=t, **rest)
    transformed = model.prior().logpdf(**{old: forward(t)}, **rest) + np.log(slope(t))
    assert np.ptp(derived - transformed) < 1e-7


def test_invariance_when_parameters_mix():
    model = jf.family("gamma")
    other = model.reparametrize({"rate": "shape/mean"}, params={"mean": POSITIVE})
    shape, mean = np.array([0.4, 3, 20]), np.array([5, 0.1, 2])
    transformed = model.prior().logpdf(shape=shape, rate=shape / mean) + np.log(shape / mean**2)
    assert np.ptp(other.prior().logpdf(shape=shape, mean=mean) - transformed) < 1e-8


def test_the_uniform_prior_is_not_invariant_and_jeffreys_is():
    coin, flips = jf.family("bernoulli"), [1, 1, 1, 0]
    logit = coin.reparametrize({"p": "1/(1+exp(-eta))"}, params={"eta": REAL})
    assert coin.posterior(flips, prior="flat")["p"].median() == close(stats.beta.median(4, 2))
    assert special.expit(logit.posterior(flips, prior="flat")["eta"].median()) == close(stats.beta.median(3, 1))
    assert special.expit(logit.posterior(flips)["eta"].median()) == close(coin.posterior(flips)["p"].median())


def test_proper_priors_are_normalised():
    assert jf.family("bernoulli").prior().pdf(p=[0.2, 0.9, 1.5]) == close(stats.beta.pdf([0.2, 0.9, 1.5], 0.5, 0.5))
    joint = jf.family("normal").prior("exp(-mu**2/(2*sigma**2)-sigma)/sigma")
    assert joint.logpdf(mu=1, sigma=2) == close(stats.norm.logpdf(1, 0, 2) - 2, 1e-8)
    skew = jf.Model("2*phi(x)*Phi(a*x)", x=REAL, params={"a": REAL}).prior()
    t = np.linspace(-36, 36, 289)
    assert np.trapezoid(skew.pdf(a=np.sinh(t)) * np.cosh(t), t) == close(1, 1e-6)


@pytest.mark.parametrize(
    ("formula", "proper"),
    [
        ("1/(1+rate)", False),
        ("(1+rate)**-1.05", True),
        ("1/(rate*(1+log(rate)**2))", True),
        ("1/(rate*(1+abs(log(rate))))", False),
        ("exp(-rate)+1e-200", False),
        ("rate**-0.999*exp(-rate/1000)", True),
    ],
)
def test_propriety_is_judged_by_slope(formula, proper):
    assert jf.family("exponential").prior(formula).proper is proper


def test_a_reference_prior_that_does_not_factorise_says_what_to_use():
    with pytest.raises(jf.InputError, match="Use the Jeffreys prior"):
        jf.family("beta").prior("reference")


@pytest.mark.parametrize(
    ("text", "x", "params", "formula"),
    [
        ("1/t", (0, "t"), {"t": POSITIVE}, "1/t"),
        ("1", ("t", "t+1"), {"t": REAL}, "1"),
        ("2*(t-x)/t**2", (0, "t"), {"t": POSITIVE}, "1/t"),
        ("1/(2*s)", ("m-s", "m+s"), {"m": REAL, "s": POSITIVE}, "1/s"),
        ("1/(b-a)", ("a", "b"), {"a": REAL, "b": REAL}, "1/(-a + b)"),
        ("exp(-x)/(1-exp(-t))", (0, "t"), {"t": POSITIVE}, "1/(exp(t) - 1)"),
    ],
)
def test_moving_support(text, x, params, formula):
    model = jf.Model(text, x=x, params=params)
    at = {name: np.array([1, 2.5]) * (index + 1) for index, name in enumerate(params)}
    assert np.ptp(model.prior("reference").logpdf(**at) - np.log(eval(formula, NUMPY | at))) < 1e-12
    for refused in (lambda: model.fisher(**at), model.prior):
        with pytest.raises(jf.InputError, match="support of x depends"):
            refused()


def test_display_and_export():
    prior = jf.family("normal").prior("reference")
    assert prior._repr_latex_() == r"$\pi(\mu, \sigma) \propto \frac{1}{\sigma}$"
    assert "diverges" in prior.evidence
    assert "real<lower=0.0> sigma;" in prior.to_stan()
    assert "-1.0 * pt.log(sigma)" in prior.to_pymc()
    with pytest.raises(jf.InputError, match="No closed form"):
        jf.family("kumaraswamy").prior().to_stan()


@pytest.mark.parametrize("order", [None, ["mu", "scale", "nu"], ["nu", "mu", "scale"]])
def test_the_closed_forms_of_students_t(order):
    """Fonseca, Ferreira and Migon's (2008) Jeffreys prior, and the reference priors from the same information."""
    nu, scale = np.array([0.1, 1, 4, 60]), np.array([3, 0.2, 1, 7])
    step = special.polygamma(1, nu / 2) - special.polygamma(1, (nu + 1) / 2)
    truth = step - (2 * (nu + 5) / (nu + 3) if order and order[0] == "mu" else 2 * (nu + 3) / (nu + 1)) / nu / (nu + 1)
    truth = np.sqrt(truth) / scale * (1 if order else np.sqrt(nu * (nu + 1)) / (nu + 3) / scale)
    prior = jf.family("student_t").prior("reference" if order else "jeffreys", order=order)
    typed = jf.family("student_t").prior(prior.formula)
    for ratio in (p.pdf(mu=0, scale=scale, nu=nu) / truth for p in (prior, typed)):
        assert ratio / ratio[0] == close(np.ones(4), 1e-8)
    assert "trigamma" in prior.to_stan()


def test_models_and_results_can_be_pickled():
    posterior = pickle.loads(pickle.dumps(jf.family("weibull"))).posterior([3.1, 4.7, 2.2, 6.0])
    assert pickle.loads(pickle.dumps(posterior)).to_dict() == posterior.to_dict()
    prior = jf.family("student_t").prior()
    at = {"mu": 0, "scale": 1, "nu": 3}
    assert pickle.loads(pickle.dumps(prior)).logpdf(**at) == prior.logpdf(**at)


def test_the_catalogue_page_is_current():
    script = runpy.run_path(ROOT / "scripts/make_catalogue.py")
    assert script["PAGE"].read_text(encoding="utf-8") == script["page"](), "Run scripts/make_catalogue.py."

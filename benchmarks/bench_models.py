"""Fisher information, priors and posteriors of typed models."""

import logging
import math

import sympy
from harness import JEFFREYS, Case, peak_megabytes, peer, process_seconds, seconds
from scipy import integrate

import jeffreys as jf

NUTPIE_WEIBULL, NUTPIE_CENSORED, NUTPIE_SEVEN = 0.043, 0.160, 6.5
"""Seconds for 4,000 draws on one core by PyMC with nutpie."""
QUOTED = "the peer's time is quoted, not measured in this run"


def by_quad(model):
    """The usual way: SymPy's score, compiled for scalars, and `quad` for each distinct entry."""
    x, *symbols = variables = sympy.symbols(["x", *model.params], real=True)
    names = {symbol.name: symbol for symbol in variables} | {"phi": lambda z: sympy.exp(-(z**2) / 2) / math.tau**0.5}
    density = sympy.sympify(model.density, names)
    scores = [sympy.expand_log(sympy.log(density), force=True).diff(symbol) for symbol in symbols]
    products = [first * second * density for index, first in enumerate(scores) for second in scores[index:]]
    entries = [sympy.lambdify([x, *symbols], product, ["math", "scipy"], cse=True) for product in products]
    return lambda points: [
        integrate.quad(f, *model.x, args=tuple(at), epsrel=1e-8)[0] for at in points for f in entries
    ]


def by_pymc(x):
    """PyMC's default sampling of the Weibull posterior. `seconds` leaves out the first run, which compiles."""
    if not (pm := peer("pymc")):
        return None
    logging.getLogger("pymc").setLevel(logging.ERROR)
    with pm.Model():
        shape, scale = pm.HalfFlat("shape"), pm.HalfFlat("scale")
        pm.Potential("prior", -pm.math.log(shape * scale))
        pm.Weibull("x", shape, scale, observed=x)
        return seconds(lambda: pm.sample(progressbar=False))


def intervals(model, x, **options):
    posterior = model.posterior(x, **options)
    return [posterior[name].interval() for name in posterior]


def printed_regression(rng, rows, slopes):
    """The time from a typed normal regression to its printed posterior. SymPy's cache is emptied each time."""
    data = {f"z{index}": rng.normal(size=rows) for index in range(slopes)}
    mean = " + ".join(f"b{name}*{name}" for name in data)
    params = dict.fromkeys(["a", *(f"b{name}" for name in data)], (-math.inf, math.inf)) | {"s": (0, math.inf)}
    y = 2 + data["z0"] + rng.normal(size=rows)

    def work():
        sympy.core.cache.clear_cache()
        model = jf.Model(f"phi((x - (a + {mean}))/s)/s", x=(-math.inf, math.inf), params=params, given=list(data))
        return str(model.posterior(data | {"y": y}, value="y"))

    return seconds(work)


def cases(rng):
    for name in ("gamma", "weibull", "normal", "cauchy"):
        model, points = jf.family(name), rng.uniform(0.7, 4, (2000, 2))
        theirs, at = by_quad(model), dict(zip(model.params, points.T, strict=True))
        each = "SymPy score and `quad`", seconds(lambda f=theirs, p=points: f(p[:50].tolist()), 50)
        yield Case(f"`fisher`, {name}, 2,000 points", seconds(lambda m=model, at=at: m.fisher(**at), 2000), *each, 20)
    weibull, x = jf.family("weibull"), 40 * rng.weibull(1.7, 50)
    yield Case("`fisher`, weibull, one point", seconds(lambda: weibull.fisher(shape=1.5, scale=2)))

    def typed():
        return jf.Model(weibull.density, x=weibull.x, params=weibull.params)

    yield Case("a typed density and its reference prior", seconds(lambda: typed().prior("reference").formula))
    sampler = "PyMC, compiled", by_pymc(x), 5
    yield Case("Weibull posterior, 50 values, with intervals", seconds(lambda: intervals(weibull, x)), *sampler)
    yield Case("the same from the typed density", seconds(lambda: intervals(typed(), x)), *sampler)
    printed = seconds(lambda: str(weibull.posterior(x)))
    yield Case("Weibull posterior, 50 values, printed", printed, "nutpie, drawing alone", NUTPIE_WEIBULL, 2, QUOTED)
    life, end = 40 * rng.weibull(1.7, 2000), rng.uniform(10, 90, 2000)
    censored = seconds(lambda: str(weibull.posterior(life.clip(max=end), event=life < end)))
    yield Case("the same with 2,000 censored values", censored, "nutpie, drawing alone", NUTPIE_CENSORED, 2, QUOTED)
    memory = f"{peak_megabytes(lambda: printed_regression(rng, 10**6, 1)):.0f} MB"
    yield Case("a typed regression on 1e6 rows", printed_regression(rng, 10**6, 1), remark=memory)
    seven, twelve = (printed_regression(rng, rows, slopes) for rows, slopes in ((30, 5), (100, 10)))
    yield Case("7 parameters from the typed density", seven, "nutpie, with compiling", NUTPIE_SEVEN, 5, QUOTED)
    yield Case("12 parameters from the typed density, 100 rows", twelve)
    many = 40 * rng.weibull(1.7, 10**5)
    memory = f"{peak_megabytes(lambda: intervals(weibull, many)):.0f} MB"
    yield Case("the same with 1e5 values", seconds(lambda: intervals(weibull, many)), remark=memory)
    posterior, t = weibull.posterior(x), rng.standard_t(4, 50)
    yield Case("4,000 joint draws from it", seconds(lambda: posterior.sample(4000)))
    yield Case("Student t posterior, 3 parameters, 50 values", seconds(lambda: intervals(jf.family("student_t"), t)))
    z, line = rng.normal(size=100), dict.fromkeys("ab", (-math.inf, math.inf))
    counts = {"z": z, "y": rng.negative_binomial(2, 2 / (2 + math.e ** (1 + z / 2)))}
    by_mean = jf.family("negative_binomial").reparametrize({"p": "r/(r+exp(a+b*z))"}, params=line, given=["z"])
    yield Case("negative binomial regression, 100 rows", seconds(lambda: intervals(by_mean, counts, value="y")))
    yield Case("`compare`, 3 families, 50 values", seconds(lambda: jf.compare(["weibull", "gamma", "lognormal"], x)))
    yield Case("a Weibull test of shape = 1, printed", seconds(lambda: str(weibull.test(x, null={"shape": 1}))))
    for words in ("prior gamma", "posterior examples/lifetimes.csv --value hours --family weibull"):
        yield Case(f"`jeffreys {words.split()[0]}`", process_seconds(JEFFREYS, *words.split()))

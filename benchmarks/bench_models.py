"""Fisher information, priors and posteriors of typed models."""

import math
import time
from functools import partial

import sympy
from harness import JEFFREYS, Case, peak_megabytes, peer, process_seconds, seconds
from scipy import integrate

import jeffreys as jf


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


def by_nutpie(define):
    """The seconds that nutpie takes to compile a PyMC model, and those for 4,000 draws from it on one core."""
    if not (nutpie := peer("nutpie")):
        return None, None
    pm = peer("pymc")
    with pm.Model() as model:
        define(pm)
    start = time.perf_counter()
    compiled = nutpie.compile_pymc_model(model)
    compiling = time.perf_counter() - start
    return compiling, seconds(lambda: nutpie.sample(compiled, draws=1000, chains=4, cores=1, progress_bar=False))


def lifetimes(x, seen, pm):
    shape, scale = pm.HalfFlat("shape"), pm.HalfFlat("scale")
    pm.Potential("prior", -pm.math.log(shape * scale))
    pm.Weibull("x", shape, scale, observed=x[seen])
    pm.Potential("survivors", -((x[~seen] / scale) ** shape).sum())


def line_of(z, y, pm):
    sd = pm.HalfFlat("s")
    pm.Potential("prior", -pm.math.log(sd))
    pm.Normal("y", pm.Flat("a") + pm.math.dot(z, pm.Flat("b", shape=z.shape[1])), sd, observed=y)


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
    sampler = "nutpie, drawing alone", by_nutpie(partial(lifetimes, x, x > 0))[1], 2
    yield Case("Weibull posterior, 50 values, printed", seconds(lambda: str(weibull.posterior(x))), *sampler)
    yield Case("the same from the typed density", seconds(lambda: str(typed().posterior(x))))
    life, end = 40 * rng.weibull(1.7, 2000), rng.uniform(10, 90, 2000)
    censored = seconds(lambda: str(weibull.posterior(life.clip(max=end), event=life < end)))
    drawing = by_nutpie(partial(lifetimes, life.clip(max=end), life < end))[1]
    yield Case("Weibull posterior, 2,000 censored values, printed", censored, "nutpie, drawing alone", drawing, 2)
    memory = f"{peak_megabytes(lambda: printed_regression(rng, 10**6, 1)):.0f} MB"
    yield Case("a typed regression on 1e6 rows", printed_regression(rng, 10**6, 1), remark=memory)
    seven, twelve = (printed_regression(rng, rows, slopes) for rows, slopes in ((30, 5), (100, 10)))
    compiling, drawing = by_nutpie(partial(line_of, rng.normal(size=(30, 5)), rng.normal(size=30)))
    yield Case(
        "7 parameters from the typed density", seven, "nutpie, with compiling", drawing and compiling + drawing, 5
    )
    yield Case("12 parameters from the typed density, 100 rows", twelve)
    many = 40 * rng.weibull(1.7, 10**5)
    memory = f"{peak_megabytes(lambda: intervals(weibull, many)):.0f} MB"
    yield Case("Weibull posterior, 1e5 values", seconds(lambda: intervals(weibull, many)), remark=memory)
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

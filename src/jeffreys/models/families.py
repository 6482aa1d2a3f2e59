"""Common families. Each is only a formula with its bounds: the general engine derives nearly all the rest."""

from collections.abc import Mapping
from functools import cache
from math import inf, pi
from typing import Any, NamedTuple

from jeffreys import checks
from jeffreys.models.model import Model
from jeffreys.models.priors.prior import Prior
from jeffreys.models.symbolic.density import Bounds

REAL, POSITIVE, UNIT = (-inf, inf), (0, inf), (0, 1)


class Family(NamedTuple):
    density: str
    x: Bounds
    params: dict[str, Bounds]
    discrete: bool = False
    given: tuple[str, ...] = ()
    default: str = ""
    """The conventional prior, where no derived prior serves the whole of `params`."""
    regular: Mapping[str, Bounds] = {}
    """The bounds within which the Fisher information exists, where they are narrower."""


def _positive(*names: str) -> dict[str, Bounds]:
    return dict.fromkeys(names, POSITIVE)


_LOCATION_SCALE = {"mu": REAL, **_positive("scale")}
_SHAPE_SCALE = _positive("shape", "scale")
_TAIL_SHAPE = {"shape": (-1, inf)}
"""Below −1 the density is infinite at its upper end, and the likelihood has no maximum."""
_REGULAR_TAIL = {"shape": (-0.5, inf)}

FAMILIES = {
    "bernoulli": Family("p**x*(1-p)**(1-x)", UNIT, {"p": UNIT}, True),
    "beta": Family("x**(a-1)*(1-x)**(b-1)/beta(a,b)", UNIT, _positive("a", "b")),
    "beta_binomial": Family(
        "binomial(trials,x)*beta(x+a,trials-x+b)/beta(a,b)", (0, "trials"), _positive("a", "b"), True, ("trials",)
    ),
    "beta_prime": Family("x**(a-1)*(1+x)**(-a-b)/beta(a,b)", POSITIVE, _positive("a", "b")),
    "cauchy": Family("1/(pi*scale*(1+((x-mu)/scale)**2))", REAL, _LOCATION_SCALE),
    "chi_squared": Family("x**(nu/2-1)*exp(-x/2)/(2**(nu/2)*gamma(nu/2))", POSITIVE, _positive("nu")),
    "ex_gaussian": Family(
        "exp((mu-x)/tau+sigma**2/(2*tau**2))*Phi((x-mu)/sigma-sigma/tau)/tau",
        REAL,
        {"mu": REAL, **_positive("sigma", "tau")},
    ),
    "exponential": Family("rate*exp(-rate*x)", POSITIVE, _positive("rate")),
    "frechet": Family("shape/scale*(x/scale)**(-shape-1)*exp(-(x/scale)**(-shape))", POSITIVE, _SHAPE_SCALE),
    "gamma": Family("rate**shape*x**(shape-1)*exp(-rate*x)/gamma(shape)", POSITIVE, _positive("shape", "rate")),
    "generalized_pareto": Family(
        "(1+shape*x/scale)**(-1/shape-1)/scale",
        POSITIVE,
        _positive("scale") | _TAIL_SHAPE,
        default="1/scale",
        regular=_REGULAR_TAIL,
    ),
    "geometric": Family("p*(1-p)**x", POSITIVE, {"p": UNIT}, True),
    "gev": Family(
        "(1+shape*(x-mu)/scale)**(-1/shape-1)*exp(-(1+shape*(x-mu)/scale)**(-1/shape))/scale",
        REAL,
        {**_LOCATION_SCALE, **_TAIL_SHAPE},
        default="1/scale",
        regular=_REGULAR_TAIL,
    ),
    "gumbel": Family("exp(-(x-mu)/scale-exp(-(x-mu)/scale))/scale", REAL, _LOCATION_SCALE),
    "half_cauchy": Family("2/(pi*scale*(1+(x/scale)**2))", POSITIVE, _positive("scale")),
    "half_normal": Family("2*phi(x/sigma)/sigma", POSITIVE, _positive("sigma")),
    "inverse_gamma": Family("scale**shape*x**(-shape-1)*exp(-scale/x)/gamma(shape)", POSITIVE, _SHAPE_SCALE),
    "inverse_gaussian": Family(
        "sqrt(shape/(2*pi*x**3))*exp(-shape*(x-mu)**2/(2*mu**2*x))", POSITIVE, _positive("mu", "shape")
    ),
    "kumaraswamy": Family("a*b*x**(a-1)*(1-x**a)**(b-1)", UNIT, _positive("a", "b")),
    "laplace": Family("exp(-abs(x-mu)/scale)/(2*scale)", REAL, _LOCATION_SCALE),
    "log_logistic": Family("shape/scale*(x/scale)**(shape-1)/(1+(x/scale)**shape)**2", POSITIVE, _SHAPE_SCALE),
    "log_series": Family("-p**x/(x*log1p(-p))", (1, inf), {"p": UNIT}, True),
    "logistic": Family("exp(-(x-mu)/scale)/(scale*(1+exp(-(x-mu)/scale))**2)", REAL, _LOCATION_SCALE),
    "lognormal": Family("phi((log(x)-mu)/sigma)/(x*sigma)", POSITIVE, {"mu": REAL, "sigma": POSITIVE}),
    "lomax": Family("shape/scale*(1+x/scale)**(-shape-1)", POSITIVE, _SHAPE_SCALE),
    "maxwell": Family("sqrt(2/pi)*x**2*exp(-x**2/(2*scale**2))/scale**3", POSITIVE, _positive("scale")),
    "nakagami": Family("2*(m/omega)**m*x**(2*m-1)*exp(-m*x**2/omega)/gamma(m)", POSITIVE, _positive("m", "omega")),
    "negative_binomial": Family(
        "gamma(x+r)/(gamma(r)*factorial(x))*p**r*(1-p)**x", POSITIVE, {"r": POSITIVE, "p": UNIT}, True
    ),
    "normal": Family("phi((x-mu)/sigma)/sigma", REAL, {"mu": REAL, "sigma": POSITIVE}),
    "pareto": Family("shape/x*(minimum/x)**shape", ("minimum", inf), _positive("shape", "minimum")),
    "poisson": Family("rate**x*exp(-rate)/factorial(x)", POSITIVE, _positive("rate"), True),
    "rayleigh": Family("x/sigma**2*exp(-x**2/(2*sigma**2))", POSITIVE, _positive("sigma")),
    "shifted_exponential": Family("exp(-(x-mu)/scale)/scale", ("mu", inf), _LOCATION_SCALE),
    "skew_normal": Family(
        "2*phi((x-mu)/scale)*Phi(shape*(x-mu)/scale)/scale", REAL, {**_LOCATION_SCALE, "shape": REAL}
    ),
    "student_t": Family(
        "(1+((x-mu)/scale)**2/nu)**(-(nu+1)/2)/(scale*sqrt(nu)*beta(nu/2,1/2))",
        REAL,
        {**_LOCATION_SCALE, "nu": POSITIVE},
    ),
    "uniform": Family("1/theta", (0, "theta"), _positive("theta")),
    "von_mises": Family(
        "exp(kappa*cos(x-mu))/(2*pi*besseli(0,kappa))", (-pi, pi), {"mu": (-pi, pi), "kappa": POSITIVE}
    ),
    "weibull": Family("shape/scale*(x/scale)**(shape-1)*exp(-(x/scale)**shape)", POSITIVE, _SHAPE_SCALE),
    # Its default is the GEV's, in these parameters: it is a GEV of −x, whose shape is −1/shape.
    "weibull3": Family(
        "shape/scale*((x-mu)/scale)**(shape-1)*exp(-((x-mu)/scale)**shape)",
        ("mu", inf),
        {**_SHAPE_SCALE, "mu": REAL},
        default="1/(scale*shape**2)",
    ),
    "yule_simon": Family("rho*beta(x,rho+1)", (1, inf), _positive("rho"), True),
    "zero_inflated_negative_binomial": Family(
        "w*0**x+(1-w)*gamma(x+r)/(gamma(r)*factorial(x))*p**r*(1-p)**x",
        POSITIVE,
        {"w": UNIT, "r": POSITIVE, "p": UNIT},
        True,
    ),
    "zero_inflated_poisson": Family(
        "w*0**x+(1-w)*rate**x*exp(-rate)/factorial(x)", POSITIVE, {"w": UNIT, "rate": POSITIVE}, True
    ),
}


def family(name: str) -> Model:
    """A common family by name, as listed in the manual's catalogue.

    Examples:
        >>> jf.family("weibull").prior("reference").formula
        '1/(scale*shape)'
    """
    spelt = name.lower().replace("-", "_").replace(" ", "_") if isinstance(name, str) else name
    checks.choice("The family", spelt, FAMILIES)
    return _built(spelt)


@cache
def _built(name: str, regular: bool = False) -> Model:
    entry = FAMILIES[name]
    made = _Irregular if entry.default and not regular else Model
    params = entry.params | dict(entry.regular if regular else {})
    model = made(entry.density, x=entry.x, params=params, discrete=entry.discrete, given=entry.given, name=name)
    model.convention = entry.default
    return model


class _Irregular(Model):
    """A family whose Fisher information does not exist everywhere."""

    def prior(self, kind: str = "jeffreys", **options: Any) -> Prior:
        if kind in ("jeffreys", "reference") and self.params == FAMILIES[self.name].params:
            return _built(self.name, regular=True).prior(kind, **options)
        return super().prior(kind, **options)

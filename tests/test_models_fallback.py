"""The default prior, its cuts and bounds; spellings of a density; and the families of extremes."""

import numpy as np
import pytest
from scipy import integrate, stats
from support import close

import jeffreys as jf
from jeffreys.models.likelihood import probabilities
from jeffreys.models.likelihood.exploration import explore
from jeffreys.models.likelihood.reading import read

INF = np.inf
REAL, POSITIVE = (-INF, INF), (0, INF)
FATIGUE = "(sqrt(x/b)+sqrt(b/x))/(2*a*x)*phi((sqrt(x/b)-sqrt(b/x))/a)"


def fatigue():
    return jf.Model(FATIGUE, x=POSITIVE, params={"a": POSITIVE, "b": POSITIVE})


def below(weights, grid, value):
    """The share of a marginal density on `grid` that lies below `value`."""
    total = integrate.cumulative_simpson(weights, x=grid, initial=0)
    return np.interp(value, grid, total / total[-1])


def test_the_jeffreys_prior_follows_a_reference_prior_that_does_not_exist():
    x, model = [0.12, 0.31, 0.25, 0.44, 0.18, 0.37], jf.family("beta")
    assert model.posterior(x)["a"].interval() == model.posterior(x, prior="jeffreys")["a"].interval()
    with pytest.raises(jf.InputError, match="no product form"):
        model.posterior(x, prior="reference")


def test_a_corner_that_the_data_rule_out_is_cut_and_named():
    x = stats.fatiguelife.rvs(0.3, scale=1300, size=40, random_state=1)
    posterior = fatigue().posterior(x)
    assert "diverges as a → ∞" in posterior.prior.cuts
    assert "Bounds" in str(posterior)
    a, b = np.linspace(0.12, 0.7, 201), np.linspace(900, 1900, 201)
    prior = np.exp(fatigue().prior("reference").logpdf(a=a[:, None], b=b))
    weights = stats.fatiguelife.pdf(x[:, None, None], a[:, None], scale=b).prod(axis=0) * prior
    assert below(weights.sum(axis=1), a, posterior["a"].median()) == close(0.5, 1e-3)
    with pytest.raises(jf.ImproperError):
        fatigue().posterior(x, prior="reference")


def test_an_open_corner_is_refused_with_bounds_that_work():
    with pytest.raises(jf.ImproperError, match="--bounds a=") as caught:
        fatigue().posterior([900, 1300, 1800])
    posterior = fatigue().posterior([900, 1300, 1800], bounds=caught.value.bounds)
    assert posterior.params["a"][1] <= caught.value.bounds["a"][1] < INF


def test_bounds_truncate_the_posterior():
    posterior = jf.family("exponential").posterior([0.8, 2.1, 0.3, 1.4], bounds={"rate": (0.5, 2)})
    low, middle, high = stats.gamma.cdf([0.5, 1, 2], 4, scale=1 / 4.6)
    assert posterior["rate"].cdf(1) == close((middle - low) / (high - low), 1e-8)


@pytest.mark.parametrize(("bounds", "message"), [({"rat": (1, 2)}, "rate"), ({"rate": (-2, -1)}, "leave none")])
def test_bad_bounds_are_refused(bounds, message):
    with pytest.raises(jf.InputError, match=message):
        jf.family("exponential").posterior([0.8, 2.1], bounds=bounds)


def test_a_named_prior_that_falls_beyond_a_limiting_model_is_proper():
    model = jf.Model("phi((x-mu)/s)/(s*(1-Phi(-mu/s)))", x=POSITIVE, params={"mu": REAL, "s": POSITIVE})
    x = stats.truncnorm.rvs(-1.5, INF, 3, 2, size=1000, random_state=2)
    assert model.posterior(x, prior="jeffreys")["mu"].median() == pytest.approx(3, abs=0.3)


@pytest.mark.parametrize(
    ("typed", "stable", "x", "discrete"),
    [
        ("a*exp(x)*exp(a-a*exp(x))", "a*exp(x-a*expm1(x))", POSITIVE, False),
        ("phi(log(x/a+sqrt(1+(x/a)**2)))/sqrt(a**2+x**2)", "phi(asinh(x/a))/sqrt(a**2+x**2)", REAL, False),
        ("exp(-a*x)-exp(-a*(x+1))", "-e**(-a*x)*expm1(-a)", POSITIVE, True),
        ("phi(x+a)/(1-Phi(a))", "phi(x+a)/Phi(-a)", POSITIVE, False),
        ("phi(x+a)/((1-Phi(a))-(1-Phi(a+1)))", "phi(x+a)/(Phi(-a)-Phi(-a-1))", (0, 1), False),
    ],
)
def test_a_spelling_has_the_information_of_its_stable_form(typed, stable, x, discrete):
    models = (jf.Model(text, x=x, params={"a": POSITIVE}, discrete=discrete) for text in (typed, stable))
    first, second = (model.fisher(a=[0.01, 1, 45]) for model in models)
    assert first / second == close(np.ones((3, 1, 1)), 1e-8)


def test_a_triangular_density():
    model = jf.Model("2/top*min(x/c,(top-x)/(top-c))", x=(0, "top"), params={"c": (0, 10)}, constants={"top": 10})
    assert model.fisher(c=2)[0, 0] == close(1 / 16, 1e-8)
    x, angle = np.array([2, 3, 5, 3.5]), np.linspace(0, np.pi / 2, 20_001)
    weights = stats.triang.pdf(x[:, None], np.sin(angle) ** 2, scale=10).prod(axis=0)
    assert model.posterior(x)["c"].cdf(2.5) == close(below(weights, angle, np.pi / 6), 1e-6)


@pytest.mark.parametrize(
    ("density", "x", "ends"), [("(1+a*x)/2", (-1, 1), (-1.2, 1.2)), ("sqrt(9-a)*exp(-sqrt(9-a)*x)", POSITIVE, POSITIVE)]
)
def test_a_formula_that_is_invalid_on_part_of_its_bounds_is_refused(density, x, ends):
    with pytest.raises(jf.InputError, match="negative or undefined"):
        jf.Model(density, x=x, params={"a": ends})


@pytest.mark.parametrize("shape", [-0.45, -0.2, 0, 0.7])
def test_the_information_of_the_generalized_pareto(shape):
    truth = np.array([[(1 + shape) / 4, 1 / 2], [1 / 2, 2]]) / ((1 + shape) * (1 + 2 * shape))
    assert jf.family("generalized_pareto").fisher(scale=2, shape=shape) == close(truth, 1e-8)


def test_the_gev_has_the_gumbel_information_at_shape_zero():
    found = jf.family("gev").fisher(mu=1, scale=2, shape=0)
    assert found[:2, :2] == close(jf.family("gumbel").fisher(mu=1, scale=2), 1e-8)


@pytest.mark.parametrize(("shape", "n"), [(-0.2, 20), (-0.6, 15), (-0.6, 200), (-0.9, 40)])
def test_excesses_with_a_short_tail(shape, n):
    """Much of the mass leans on the end of the support. The reference measures the shape from there."""
    x = stats.genpareto.rvs(shape, scale=3, size=n, random_state=n)
    log_scale, log_gap = np.linspace(-0.5, 3, 1200), np.linspace(-14, 2, 200)
    shapes = np.maximum(-1, -np.exp(log_scale) / x.max())[:, None] + np.exp(log_gap)
    logs = sum(stats.genpareto.logpdf(value, shapes, scale=np.exp(log_scale)[:, None]) for value in x) + log_gap
    mass = np.exp(logs - logs.max()).sum(axis=1)
    truth = np.exp(np.interp([0.025, 0.5, 0.975], (mass.cumsum() - mass / 2) / mass.sum(), log_scale))
    found = jf.family("generalized_pareto").posterior(x)["scale"].quantiles(0.025, 0.5, 0.975)
    assert found == pytest.approx(truth, abs=0.01 * np.ptp(truth))


@pytest.mark.parametrize("shape", [-0.6, -0.3])
def test_thirty_maxima_with_an_upper_end(shape):
    x = stats.genextreme.rvs(-shape, 30, 2, size=30, random_state=33)
    k, log_s, log_gap = np.ix_((np.arange(200) + 0.5) / 200 - 1, np.linspace(-0.5, 2, 60), np.linspace(-12, 7, 300))
    mu = x.max() + np.exp(log_gap) + np.exp(log_s) / k  # the upper end lies a gap above the greatest value
    logs = sum(stats.genextreme.logpdf(value, -k, mu, np.exp(log_s)) for value in x) + log_gap
    mass = np.exp(logs - logs.max()).sum(axis=(1, 2))
    found = jf.family("gev").posterior(x)["shape"]
    assert found.cdf(-0.5) / found.cdf(-0.1) == pytest.approx(mass[:100].sum() / mass[:180].sum(), abs=0.01)


def test_a_range_on_which_the_information_is_partly_infinite_gets_the_conventional_prior():
    x = stats.genpareto.rvs(-0.25, scale=3, size=200, random_state=1)
    typed = jf.Model("(1-k*x/s)**(1/k-1)/s", x=(0, np.inf), params={"s": (0, np.inf), "k": (-1, 1)}).posterior(x)
    assert typed.prior.kind == "conventional"
    assert typed["k"].median() == pytest.approx(
        -jf.family("generalized_pareto").posterior(x)["shape"].median(), abs=2e-3
    )


def test_a_typed_generalized_pareto_is_cut_at_its_upper_end():
    model = jf.Model("(1+k*x/s)**(-1/k-1)/s", x=POSITIVE, params={"s": POSITIVE, "k": (-1, INF)})
    x = stats.genpareto.rvs(-0.2, scale=2, size=80, random_state=3)
    k, s = np.linspace(-0.9, 0.7, 200), np.geomspace(0.7, 6, 200)
    weights = np.exp(stats.genpareto.logpdf(x[:, None, None], k[:, None], scale=s).sum(axis=0)).sum(axis=1)
    assert below(weights, k, model.posterior(x, prior="1/s")["k"].median()) == close(0.5, 0.01)


@pytest.mark.parametrize(
    ("whole", "limit", "x"),
    [
        ("gev", "gumbel", stats.genextreme.rvs(-0.1, 50, 10, size=40, random_state=1)),
        ("generalized_pareto", "exponential", stats.genpareto.rvs(0.2, scale=5, size=40, random_state=1)),
    ],
)
def test_a_null_at_which_the_formula_is_a_limit_is_that_limiting_model(whole, limit, x):
    options = {"training": 8, "bounds": {"shape": (-0.5, 1)}}
    tested = jf.family(whole).test(x, null={"shape": 0}, **options)
    assert tested.log_bf10 == pytest.approx(jf.compare([limit, whole], x, **options).log_bf[1], abs=1e-6)


def test_a_proper_prior_settles_tails_whose_slopes_do_not():
    x = stats.t.rvs(4, 10, 2, size=3, random_state=10)
    prior = jf.family("student_t").prior("1/((1+mu**2)*(1+scale**2)*(1+nu**2))")
    explored = explore(jf.family("student_t")._density, prior.factors, read(x, {}))
    assert explored.proper


def test_a_tail_that_is_lost_on_its_way_to_a_given_bound_is_finite():
    x = stats.genextreme.rvs(-0.1, 50, 10, size=10, random_state=10)
    bounds = {"mu": (-5000, 5000), "scale": (0.01, 5000), "shape": (-1, 5000)}
    prior = jf.family("gev").prior("1/((1+mu**2)*(1+scale**2)*(1+shape**2))").within(bounds)
    assert explore(jf.family("gev")._density, prior.factors, read(x, {})).proper


def test_the_inverse_gaussian_has_its_tails_in_closed_form():
    known = probabilities.of(jf.family("inverse_gaussian")._density)
    x, truth = np.geomspace(0.05, 400, 9), stats.invgauss(3 / 7, scale=7)
    assert known.cost == 1
    assert known.tail(1, x, np.array([3.0, 7.0])) == close(truth.logsf(x), 1e-9)
    assert known.tail(-1, x, np.array([3.0, 7.0])) == close(truth.logcdf(x), 1e-9)


def test_groups_with_a_numerical_prior_have_the_posteriors_that_they_have_alone():
    model, y = jf.family("negative_binomial"), [3, 0, 7, 2, 12, 5, 1, 9]
    both = model.posterior({"y": y, "arm": list("aaaabbbb")}, value="y", group="arm")
    truth = model.posterior(y[4:])["p"].icdf([0.025, 0.5, 0.975])
    assert both["p_2"].icdf([0.025, 0.5, 0.975]) == pytest.approx(truth, abs=4 * both.error * np.ptp(truth))


def test_a_formula_that_overflows_as_typed_is_still_a_density():
    model = jf.Model("x**499*r**500*exp(-r*x)/gamma(500)", x=POSITIVE, params={"r": POSITIVE})
    assert model.posterior([240.0, 260.0])["r"].median() == close(stats.gamma.median(1000, scale=1 / 500), 1e-7)


def test_a_wrong_sign_is_seen_where_the_mass_lies_far_from_zero():
    with pytest.raises(jf.InputError, match="negative or undefined"):
        jf.Model("-phi(x-1e6-a)", x=REAL, params={"a": REAL})

"""Posteriors that a fine grid cannot give, and rows and bounds at the edge of what a formula allows."""

import mpmath
import numpy as np
import pytest
from scipy import integrate, special, stats
from scipy.interpolate import CubicSpline
from support import close

import jeffreys as jf
from jeffreys.integrate import integral
from jeffreys.models.symbolic.functions import F

INF = np.inf
REAL, POSITIVE = (-INF, INF), (0, INF)
LEVELS = np.array([0.025, 0.5, 0.975])


def agrees_with_grid(posterior, logs, grids, share):
    """`logs` is the log posterior on the product of the `grids`, one for each parameter."""
    weights = np.exp(logs - logs.max())
    for axis, (name, values) in enumerate(grids.items()):
        marginal = weights
        for other, nodes in reversed(list(enumerate(grids.values()))):
            marginal = marginal if other == axis else integrate.simpson(marginal, x=nodes, axis=other)
        fine = np.linspace(values[0], values[-1], 20_001)
        below = integrate.cumulative_trapezoid(np.exp(CubicSpline(values, np.log(marginal))(fine)), fine, initial=0)
        truth = np.interp(LEVELS, below / below[-1], fine)
        assert posterior[name].icdf(LEVELS) == pytest.approx(truth, rel=0, abs=share * np.ptp(truth)), name


def test_a_coarse_grid_is_within_its_stated_error(monkeypatch):
    x = 5 + 2 * np.random.default_rng(1).standard_t(4, 40)
    fine = jf.family("student_t").posterior(x)
    monkeypatch.setitem(integral._QUICK_WORK, "fine", 0)
    coarse = jf.family("student_t").posterior(x)
    assert fine.error == 0 < coarse.error <= 0.001
    for name in fine:
        truth = fine[name].icdf(LEVELS)
        assert coarse[name].icdf(LEVELS) == pytest.approx(truth, rel=0, abs=2 * coarse.error * np.ptp(truth))


def test_a_thin_bent_ridge_is_not_cut():
    rng, volts = np.random.default_rng(5), np.repeat([26.0, 30, 34, 38], 10)
    hours = 5 * (40 / volts) ** 9 * rng.weibull(1.2, 40)
    data, options = {"volts": volts, "t": hours.clip(max=150), "failed": hours < 150}, {"value": "t", "event": "failed"}
    weibull = jf.family("weibull")
    power = weibull.reparametrize({"scale": "c/volts**n"}, params={"c": POSITIVE, "n": POSITIVE}, given=["volts"])
    logs = weibull.reparametrize({"scale": "exp(a-n*log(volts))"}, params={"a": REAL, "n": POSITIVE}, given=["volts"])
    found, truth = power.posterior(data, **options), logs.posterior(data, **options)
    assert not found.prior.cuts
    assert np.log(found["c"].icdf(LEVELS)) == pytest.approx(truth["a"].icdf(LEVELS), abs=0.01)


def test_negative_binomial_regression_under_the_default_prior():
    rng, z = np.random.default_rng(2), np.repeat([-1.0, 0, 1], 40)
    y = rng.negative_binomial(1.5, 1.5 / (1.5 + np.exp(1.5 + 0.5 * z)))
    params = {"a": REAL, "b": REAL}
    model = jf.family("negative_binomial").reparametrize({"p": "r/(r+exp(a+b*z))"}, params=params, given=["z"])
    grids = {"a": np.linspace(0.9, 2.1, 17), "b": np.linspace(-0.2, 1.2, 17), "r": np.linspace(0.5, 5, 37)}
    a, b, r = (each[..., None] for each in np.meshgrid(*grids.values(), indexing="ij"))
    logs, weights, on_r, counts = 0, [], 0, np.arange(160)
    for level in (-1, 0, 1):
        mean = np.exp(a + b * level)
        chances = stats.nbinom.logpmf(counts, r, r / (r + mean))
        logs += chances[..., y[z == level]].sum(axis=-1)
        score = special.digamma(counts + r) - special.digamma(r) - np.log1p(mean / r) + (mean - counts) / (r + mean)
        on_r += (np.exp(chances) * score**2).sum(axis=-1)
        weights.append((mean * r / (mean + r))[..., 0])
    low, middle, high = weights
    logs += np.log(on_r * ((low + middle + high) * (low + high) - (high - low) ** 2)) / 2
    agrees_with_grid(model.posterior({"z": z, "y": y}, value="y"), logs, grids, 0.01)


def test_a_covariate_far_from_zero_changes_only_the_intercept():
    rng, params = np.random.default_rng(6), {"a": REAL, "b": REAL}
    model = jf.family("negative_binomial").reparametrize({"p": "r/(r+exp(a+b*z))"}, params=params, given=["z"])
    z = rng.normal(0, 10, 400)
    y = rng.negative_binomial(2, 2 / (2 + np.exp(1 + z / 20)))
    centred, years = (model.posterior({"z": z + start, "y": y}, value="y")["b"].icdf(LEVELS) for start in (0, 2000))
    assert years == pytest.approx(centred, rel=0, abs=0.01 * np.ptp(centred))


def test_the_zero_inflated_negative_binomial():
    rng = np.random.default_rng(3)
    x = rng.negative_binomial(3, 0.3, 400) * (rng.random(400) > 0.3)
    grids = {"w": np.linspace(0.15, 0.43, 15), "r": np.linspace(1.2, 7, 41), "p": np.linspace(0.14, 0.52, 41)}
    w, r, p = (each[..., None] for each in np.meshgrid(*grids.values(), indexing="ij"))
    counts = np.arange(120)
    plain, is_zero = stats.nbinom.pmf(counts, r, p), counts == 0
    chances, on_r = w * is_zero + (1 - w) * plain, special.digamma(counts + r) - special.digamma(r) + np.log(p)
    slopes = np.array([is_zero - plain, (1 - w) * plain * on_r, (1 - w) * plain * (r / p - counts / (1 - p))])
    prior = np.linalg.slogdet(np.einsum("i...x,j...x->...ij", slopes, slopes / chances))[1] / 2
    posterior = jf.family("zero_inflated_negative_binomial").posterior(x)
    agrees_with_grid(posterior, prior + np.log(chances) @ np.bincount(x, minlength=120), grids, 0.01)


def test_a_large_sample_is_condensed_away_from_a_kink():
    model = jf.Model("exp(-abs(x-m)**1.5/s)/(2*gamma(5/3)*s**(2/3))", x=REAL, params={"m": REAL, "s": POSITIVE})
    x = stats.gennorm.rvs(1.5, size=20_000, random_state=1)
    m = np.median(x) + np.linspace(-0.05, 0.05, 401)
    logs = -2 / 3 * len(x) * np.log([(abs(x - each) ** 1.5).sum() for each in m])  # s is integrated out
    below = integrate.cumulative_simpson(np.exp(logs - logs.max()), x=m, initial=0)
    assert model.posterior(x)["m"].cdf(m[150:251:10]) == pytest.approx((below / below[-1])[150:251:10], abs=2e-3)


def test_a_second_call_finds_the_prior_tabulated_and_agrees():
    model = jf.Model("d/sqrt(s**2+x**2)*phi(g+d*asinh(x/s))", x=REAL, params={"g": REAL, "d": POSITIVE, "s": POSITIVE})
    x = stats.johnsonsu.rvs(-0.6, 1.2, scale=2, size=400, random_state=1)
    first, second = (model.posterior(x)["d"].icdf(LEVELS) for _ in range(2))
    assert first == close(second, 1e-4)


def test_suggested_bounds_take_in_ordinary_shapes():
    """One failure, at the largest time, says nothing of the shape."""
    with pytest.raises(jf.ImproperError) as caught:
        jf.family("weibull").posterior([120, 340, 410, 560, 800, 950], event=[0, 0, 0, 0, 0, 1])
    ((name, (low, high)),) = caught.value.bounds.items()
    assert name == "shape"
    assert 0.01 < low < 0.2 < 5 < high < 100


def test_a_count_of_zero_at_a_dose_of_zero_adds_nothing():
    model = jf.family("poisson").reparametrize({"rate": "b*dose"}, params={"b": POSITIVE}, given=["dose"])
    posterior = model.posterior({"dose": [0, 0, 1, 3, 10], "y": [0, 0, 1, 0, 6]}, value="y")
    assert posterior["b"].icdf(LEVELS) == close(stats.gamma.ppf(LEVELS, 7.5, scale=1 / 14), 1e-7)
    assert posterior.n == 5
    with pytest.raises(jf.InputError, match="Row 1 of the data is 2 at dose = 0"):
        model.posterior({"dose": [0, 1, 3], "y": [2, 1, 0]}, value="y")


def test_a_share_and_its_complement_may_be_typed_apart():
    data, params = {"d": [0, 1, 3, 10, 30, 100], "y": [0, 2, 6, 11, 18, 20]}, {"c": POSITIVE, "h": POSITIVE}
    texts = "(d**h/(c**h+d**h))**x*(c**h/(c**h+d**h))**(20-x)", "(1/(1+(c/d)**h))**x*(1-1/(1+(c/d)**h))**(20-x)"
    models = (jf.Model(f"binomial(20,x)*{t}", x=(0, 20), params=params, discrete=True, given=["d"]) for t in texts)
    apart, together = (model.posterior(data, value="y")["h"].icdf(LEVELS) for model in models)
    assert apart == close(together, 1e-5)


def test_a_bound_of_x_with_a_parameter_and_a_covariate():
    data = {"z": np.array([1, 2, 3, 2.5]), "y": np.array([1.1, 3.5, 2, 0.4])}
    model = jf.Model("1/(t*z)", x=(0, "t*z"), params={"t": POSITIVE}, given=["z"])
    assert model.posterior(data, value="y")["t"].icdf(LEVELS) == close(stats.pareto.ppf(LEVELS, 4, scale=1.75), 1e-7)
    line = jf.family("shifted_exponential").reparametrize({"mu": "a+b*z"}, params={"a": REAL, "b": REAL}, given=["z"])
    with pytest.raises(jf.InputError, match="only one parameter"):
        line.posterior(data, value="y")


def test_regressions_are_compared_under_short_names():
    rng, params = np.random.default_rng(4), {"b": REAL}
    data = {"z": rng.normal(size=20), "w": rng.normal(size=20), "y": rng.poisson(1, 20)}
    models = [jf.family("poisson").reparametrize({"rate": f"exp(b*{c})"}, params=params, given=[c]) for c in "zw"]
    result = jf.compare(models, data, value="y")
    assert list(result.names) == ["poisson 1", "poisson 2"]
    assert "rate = exp(b*w)" in str(result)


def test_trigamma_on_an_array():
    z = np.geomspace(1e-8, 1e12, 200)
    assert F.trigamma.floats(z) == pytest.approx([float(mpmath.psi(1, each)) for each in z], rel=2e-15)

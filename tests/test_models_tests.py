"""Tests of a typed model's parameters, and the loss-based prior, against closed forms."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, optimize, special, stats

import jeffreys as jf

INF = np.inf
LINE, POSITIVE = (-INF, INF), (0, INF)
SHIFT = jf.Model("phi(x-mu)", x=LINE, params={"mu": LINE})
SIGNAL = jf.Model("(s+1.2)**x*exp(-s-1.2)/factorial(x)", x=POSITIVE, params={"s": POSITIVE}, discrete=True)
HOURS = [12.1, 30.5, 22.8, 41.0, 17.3, 26.9, 8.4, 35.2, 19.6]


def near(value, tolerance=1e-6):
    return pytest.approx(value, rel=tolerance, abs=tolerance)


def with_mean(mean, n):
    return mean + special.ndtri((np.arange(n) + 0.5) / n)


def worth(result):
    return special.logit(result.p_null()) - special.logit(result.p_null("villa-walker"))


@pytest.mark.parametrize("count", [0, 1, 7])
def test_a_signal_over_a_background(count):
    result = SIGNAL.test([count], null={"s": 0}, prior="exp(-s/3)")
    ratio = lambda s: stats.poisson.pmf(count, s + 1.2) / stats.poisson.pmf(count, 1.2)  # noqa: E731
    assert result.bf10 == near(integrate.quad(lambda s: ratio(s) * np.exp(-s / 3) / 3, 0, INF)[0])
    assert result.p_value == near(stats.chi2.sf(2 * np.log(ratio(5.8)), 1) / 2 if count == 7 else 1)
    assert result.log_bf10 == SIGNAL.test([count], null={"s": 0}, prior="exp(-s/3)", alternative="greater").log_bf10
    assert "on the boundary" in str(result)


def test_a_boundary_at_which_the_prior_is_infinite():
    model = jf.Model(
        "w*0**x+(1-w)*a**x*exp(-a)/factorial(x)", x=POSITIVE, params={"w": (0, 1), "a": POSITIVE}, discrete=True
    )
    x = np.array([0, 0, 0, 0, 3, 2, 4, 1])
    result = model.test(x, null={"w": 0}, prior="exp(-a)/sqrt(w)")
    likelihood = lambda a, w: np.prod(w * (x == 0) + (1 - w) * stats.poisson.pmf(x, a)) * np.exp(-a)  # noqa: E731
    roots, weights = special.roots_sh_legendre(12)
    whole = weights @ [integrate.quad(likelihood, 0, 30, (root**2,), epsabs=0)[0] for root in roots]
    assert result.bf10 == near(whole / integrate.quad(likelihood, 0, 30, (0,), epsabs=0)[0])


def test_a_parameter_that_the_null_leaves_without_effect():
    model = jf.Model("(1-w)*phi(x)+w*phi(x-m)", x=LINE, params={"w": (0, 1), "m": LINE})
    result = model.test([2.5], null={"w": 0}, prior="phi(m/2)")
    assert result.bf10 == near((1 + stats.norm.pdf(2.5, 0, 5**0.5) / stats.norm.pdf(2.5)) / 2)
    assert np.isnan(result.p_value)
    assert not result.paradox.conflict
    assert "Classical" not in str(result)


@pytest.mark.parametrize("z", [-30, -1, 0.3, 2.5])
def test_one_sided_tests_on_either_side_of_the_data(z):
    both = np.log(stats.norm.pdf(0, 0, 5**0.5) / stats.norm.pdf(0)) + z**2 * 0.4
    for alternative, side in (("greater", 1), ("less", -1)):
        result = SHIFT.test([z], null={"mu": 0}, prior="phi(mu/2)", alternative=alternative)
        assert result.log_bf10 == near(both + np.log(2) + special.log_ndtr(side * z * 0.8**0.5))
        assert result.log_p_value == near(special.log_ndtr(-side * z))


def test_a_one_sided_fractional_bayes_factor():
    result, z, b = SHIFT.test(with_mean(0.4, 25), null={"mu": 0}, alternative="less"), 2, 1 / 25
    assert result.bf10 == near(b**0.5 * np.exp(z**2 * (1 - b) / 2) * special.ndtr(-z) / special.ndtr(-z * b**0.5))
    assert "mu < 0" in str(result)
    assert "mu < 0" in result.apa()


def test_the_likelihood_ratio_of_a_normal_mean_is_a_function_of_t():
    x = np.random.default_rng(0).normal(1e6 + 0.3, 2, 40)
    result, t = jf.family("normal").test(x, null={"mu": 1e6}), stats.ttest_1samp(x, 1e6).statistic
    assert (result.statistic, result.df) == (near(40 * np.log1p(t**2 / 39)), 1)


def test_the_likelihood_ratio_of_a_skewed_model():
    fits = [stats.weibull_min.fit(HOURS, floc=0, **held) for held in ({}, {"f0": 1})]
    top, base = (stats.weibull_min.logpdf(HOURS, *fit).sum() for fit in fits)
    assert jf.family("weibull").test(HOURS, null={"shape": 1}).statistic == near(2 * (top - base))


@pytest.mark.parametrize(("prior", "sigma"), [("phi(mu/2)", 2 * 400**0.5), (None, 399**0.5)])
def test_the_paradox_is_diagnosed_as_in_the_z_test(prior, sigma):
    result, z = SHIFT.test(with_mean(0.11, 400), null={"mu": 0}, prior=prior), 2.2
    log_bf = lambda s: (z**2 * s**2 / (1 + s**2) - np.log1p(s**2)) / 2  # noqa: E731
    paradox, best = result.paradox, np.sqrt(z**2 - 1)
    assert result.log_bf10 == near(log_bf(sigma))
    assert result.p_value == near(2 * special.ndtr(-z))
    assert paradox.conflict
    assert paradox.flip_scale == near(optimize.brentq(log_bf, best, 100) / sigma, 1e-4)
    assert paradox.max_log_bf10 == near(log_bf(best), 1e-4)
    assert paradox.best_scale == near(best / sigma, 1e-2)
    assert paradox.calibrated.p_null == near(jf.paradox.p_null(z, paradox.calibrated.sigma, "villa-walker"))
    assert "Jeffreys–Lindley" in str(result)
    assert result.to_dict()["flip_scale"] == paradox.flip_scale
    assert str(pickle.loads(pickle.dumps(result))) == str(result)


def test_a_verdict_for_h1_flips_at_a_wider_prior_and_a_weak_one_never():
    strong, weak = (SHIFT.test([z], null={"mu": 0}, prior="phi(mu)").paradox for z in (3, 0.5))
    assert strong.flip_scale == near(optimize.brentq(lambda s: 9 * s**2 / (1 + s**2) - np.log1p(s**2), 3, 1e3), 1e-3)
    assert np.isnan(weak.flip_scale)
    assert (weak.max_log_bf10, weak.best_scale) == (0, 0)


def test_two_groups_with_one_rate():
    data = pd.DataFrame({"arm": list("aaaabbbbb"), "hours": HOURS})
    result = jf.family("exponential").test(data, value="hours", group="arm", null={"rate_1": "rate_2"})

    def log_q(x, b=2 / 9):
        return (
            special.gammaln(len(x))
            - len(x) * np.log(sum(x))
            - special.gammaln(b * len(x))
            + b * len(x) * np.log(b * sum(x))
        )

    assert result.training == 2
    assert result.log_bf10 == near(log_q(HOURS[:4]) + log_q(HOURS[4:]) - log_q(HOURS))


def test_a_coefficient_among_seven_parameters():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(40, 6)), columns=["y", *(f"z{i}" for i in range(5))])
    data["y"] += 0.5 * data.z0
    params = dict.fromkeys(["a", *(f"b{i}" for i in range(5))], LINE)
    mean = "a + " + " + ".join(f"b{i}*z{i}" for i in range(5))
    model = jf.family("normal").reparametrize({"mu": mean}, params=params, given=list(data)[1:])
    result = model.test(data, value="y", null={"b0": 0})

    def log_q(columns):
        squares, k = np.linalg.lstsq(np.c_[np.ones(40), data[columns]], data.y)[1][0], len(columns) + 1
        return special.gammaln((40 - k) / 2) - special.gammaln((7 - k) / 2) - 33 / 2 * np.log(squares)

    assert result.training == 7
    assert 0 < result.error < 0.005
    assert "standard error" in str(result)
    assert result.log_bf10 == pytest.approx(log_q(list(data)[1:]) - log_q(list(data)[2:]), abs=4 * result.error)


def test_the_default_prior_falls_back_as_a_posteriors_does():
    x = np.random.default_rng(0).beta(2, 5, 30)
    assert jf.family("beta").test(x, null={"a": 1}).prior.kind == "jeffreys"


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("normal", {"null": {"sigma": 0}}, "no density at sigma = 0"),
        ("weibull", {"null": {"shape": 0}}, "no density at shape = 0"),
        ("normal", {"null": {"sigma": INF}}, "finite"),
        ("normal", {"null": {"sigma": -1}}, "sigma"),
        ("normal", {"null": {"mu": "sigma"}}, "same bounds"),
        ("normal", {"null": {"mu": 0, "sigma": 1}, "alternative": "less"}, "one parameter"),
        ("exponential", {"null": {"rate": 0}, "alternative": "less"}, "Reverse"),
        ("normal", {"null": {"mu": 0}, "model_prior": "villa"}, "model_prior"),
    ],
)
def test_a_null_that_cannot_be_tested_is_refused(model, options, message):
    with pytest.raises(jf.InputError, match=message):
        jf.family(model).test(HOURS, **options)


def test_the_loss_based_prior_of_the_paper_and_of_a_coin():
    for alternative in ("two-sided", "greater"):
        assert worth(SHIFT.test([1.5], null={"mu": 0}, prior="phi(mu/2)", alternative=alternative)) == near(2)
    coin = jf.family("bernoulli").test([1, 1, 0], null={"p": 0.5}, model_prior="villa-walker")
    assert worth(coin) == near(1 - np.log(2))
    assert coin.to_dict()["p_null"] == coin.p_null("villa-walker")
    assert worth(SHIFT.test([1.5], null={"mu": 0}, prior="(1+mu**2/5)**-3")) == near(5 / 6)


def test_the_loss_is_to_the_nearest_density_of_the_null():
    result = jf.family("normal").test([0.3, -1, 2], null={"sigma": 1}, prior="phi(log(sigma)*2)/sigma")
    assert result.fractional
    assert worth(result) == near((np.exp(0.5) - 1) / 2, 1e-5)


def test_the_loss_is_averaged_over_the_covariates():
    data = pd.DataFrame({"z": [0, 1, 1, 3], "y": [0.2, 1.0, -0.3, 2]})
    model = jf.Model("phi(x-a-b*z)", x=LINE, params={"a": LINE, "b": LINE}, given=["z"])
    assert worth(model.test(data, value="y", null={"b": 0}, prior="phi(b)")) == near(np.var(data.z) / 2, 1e-5)


def test_a_loss_that_is_the_same_everywhere_needs_no_proper_prior():
    result = jf.compare(["weibull", "lognormal"], HOURS, model_prior="villa-walker")
    worths = np.log(2 * np.pi**3 / 6) / 2 - 0.5 - np.euler_gamma, 1 - np.log(2 * np.pi) / 2
    assert list(result.prior.values()) == near(special.softmax(worths))


@pytest.mark.parametrize(
    ("model", "null", "prior", "message"),
    [
        (SHIFT, {"mu": 0}, None, "improper"),
        (SHIFT, {"mu": 0}, "1/(1+mu**2)", "is infinite"),
        (SIGNAL, {"s": 0}, "1/(s+1.2)**2", "is infinite"),
        (jf.family("uniform"), {"theta": 5}, "exp(-theta/5)", "infinite"),
    ],
)
def test_an_infinite_loss_is_refused(model, null, prior, message):
    with pytest.raises(jf.ImproperError, match=message):
        model.test([1, 2, 4], null=null, prior=prior).p_null("villa-walker")

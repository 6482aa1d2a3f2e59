"""Credible intervals of averaged coefficients, and the averaging of logistic and Poisson models."""

import itertools
import json
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, optimize, special, stats
from support import ROOT, close, command

import jeffreys as jf
from jeffreys.linear.regression import scores, subsets
from jeffreys.results import words

ORCHARDS = ROOT / "examples" / "orchards.csv"


def made(seed, n, slopes, family="normal"):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, len(slopes))) + 0.6 * rng.normal(size=(n, 1))
    eta = x @ slopes - 0.3
    y = {
        "normal": rng.normal(eta),
        "binomial": rng.binomial(1, special.expit(eta)),
        "poisson": rng.poisson(np.exp(eta)),
    }
    return pd.DataFrame(3 + 2 * x, columns=[f"x{i}" for i in range(len(slopes))]).assign(y=y[family])


def models_of(names):
    return [list(model) for size in range(len(names) + 1) for model in itertools.combinations(names, size)]


def prior_of_g(prior, n):
    """Points of g, much closer than the library's, and their prior probabilities."""
    g = np.exp(np.arange(-25, 50, 0.05))
    density = stats.invgamma.pdf(g, 0.5, scale=n / 16) if prior == "jzs" else (1 + g) ** -1.5 / 2
    return g, density * g * 0.05


@pytest.mark.parametrize("prior", ["jzs", "hyper-g"])
@pytest.mark.parametrize("n", [12, 300])
def test_intervals_leave_the_right_probability_on_each_side(prior, n):
    data = made(1, n, [0.9, 0.15, 0])
    found = jf.regression("y ~ .", data, prior=prior, model_prior="uniform", equal_var=True, level=0.9)
    (g, mass), y, parts = prior_of_g(prior, n), data.y - data.y.mean(), []
    shrinkage = (g / (1 + g))[:, None]
    for model in models_of(["x0", "x1", "x2"]):
        x = (data[model] - data[model].mean()).to_numpy()
        inverse, onto = np.linalg.inv(x.T @ x), np.vstack([-data[model].mean().to_numpy(), np.eye(len(model))])
        slopes, is_intercept = inverse @ x.T @ y, np.arange(len(onto)) == 0
        left = y @ y - shrinkage * (y @ x @ slopes)
        weight = mass * (1 + g) ** (-len(model) / 2) * (left[:, 0] / (y @ y)) ** ((1 - n) / 2)
        scale = np.sqrt(left / (n - 1) * (shrinkage * np.diag(onto @ inverse @ onto.T) + is_intercept / n))
        parts.append((["Intercept", *model], weight, shrinkage * (onto @ slopes) + is_intercept * data.y.mean(), scale))

    def below(name, value):
        shares = [
            weight @ stats.t.cdf(value, n - 1, mean[:, names.index(name)], scale[:, names.index(name)])
            if name in names
            else weight.sum() * (value >= 0)
            for names, weight, mean, scale in parts
        ]
        return sum(shares) / sum(part[1].sum() for part in parts)

    for name, limits in found.ci.items():
        for limit, share in zip(limits, (0.05, 0.95), strict=True):
            if limit == 0:
                assert below(name, -1e-12) <= share <= below(name, 0)
            else:
                assert below(name, limit) == pytest.approx(share, abs=1e-4)


def test_a_conditional_interval_has_no_spike():
    data = made(1, 30, [0.1])
    found, fit = jf.regression("y ~ x0", data, prior="g", equal_var=True), stats.linregress(data.x0, data.y)
    scale = np.sqrt(30 / 31 * data.y.var() * (1 - 30 / 31 * fit.rvalue**2) / (29 * data.x0.var()))
    assert found.conditional_ci["x0"] == close(stats.t.interval(0.95, 29, 30 / 31 * fit.slope, scale), 1e-7)
    assert np.ptp(found.ci["x0"]) < np.ptp(found.conditional_ci["x0"])


def test_the_printed_estimates_are_conditional_and_say_so():
    found = jf.regression("y ~ .", made(1, 40, [0.8, 0.2, 0]))
    for term, chance in found.inclusion.items():
        assert found.conditional_coef[term] * chance == close(found.coef[term], 1e-6)
    limits = words.interval(0, *found.conditional_ci["x2"])[1]
    assert limits in str(found)
    assert "If included" in str(found)
    assert limits in found.apa()
    assert "conditional on" in found.apa()
    assert found.coefficients().conditional_upper.iloc[-1] == found.to_dict()["conditional_ci"]["x2"][1]


def test_a_term_too_improbable_to_be_drawn_has_a_conditional_interval():
    data = made(1, 60, [0.1, 0])
    found = jf.regression("y ~ .", data, prior="g", model_prior="villa-lee", penalty=1000)
    assert found.conditional_ci["x0"] == close(jf.regression("y ~ x0", data, prior="g").conditional_ci["x0"], 1e-6)


def test_drawn_models_give_nearly_the_intervals_of_all(monkeypatch):
    data = made(2, 80, [0.5, 0.3, 0.2, 0.1] + [0] * 9)
    drawn, searched = (jf.regression("y ~ .", data, keep=1, method=method) for method in ("all", "search"))
    limits = [np.array(list(found.ci.values())) for found in (drawn, searched)]
    for module in (scores, subsets):
        monkeypatch.setattr(module, "DRAWN", 2**13)
    exact = jf.regression("y ~ .", data)
    errors = abs(limits - np.array(list(exact.ci.values()))) / np.array(list(exact.sd.values()))[:, None]
    assert errors[0].max() < 0.05
    assert errors[1].max() < 0.15


def likeliest(x, y, family, offset=0):
    """The log likelihood, the rows' weights and the coefficients, by a general optimiser."""
    x = np.c_[np.ones(len(y)), x]
    mean = special.expit if family == "binomial" else np.exp
    beta = optimize.root(lambda b: x.T @ (y - mean(x @ b + offset)), np.zeros(x.shape[1]), tol=1e-14).x
    rate = mean(x @ beta + offset)
    if family == "binomial":
        return stats.bernoulli.logpmf(y, rate).sum(), rate * (1 - rate), beta
    return stats.poisson.logpmf(y, rate).sum(), rate, beta


@pytest.mark.parametrize("family", ["binomial", "poisson"])
@pytest.mark.parametrize("prior", ["jzs", "hyper-g"])
def test_li_and_clydes_formulas(family, prior):
    data = made(3, 150, [0.5, 0.2, 0], family).assign(shift=np.linspace(-0.5, 0.5, 150))
    found = jf.regression(
        "y ~ .", data, family=family, prior=prior, offset="shift", dispersion=1, model_prior="uniform"
    )
    (g, mass), y, shift = prior_of_g(prior, 150), data.y.to_numpy(), data["shift"].to_numpy()
    null, shrinkage = likeliest(np.empty((150, 0)), y, family, shift), g / (1 + g)
    totals, first, second, predicted = 0, np.zeros(4), np.zeros(4), 0
    for model in models_of(["x0", "x1", "x2"]):
        x = data[model].to_numpy()
        value, weights, beta = likeliest(x, y, family, shift)
        centre = weights @ x / weights.sum()
        information = (x - centre).T * weights @ (x - centre)
        given_g = mass * (1 + g) ** (-len(model) / 2) * np.exp(-beta[1:] @ information @ beta[1:] / (2 + 2 * g))
        factor = np.exp(value - null[0]) * np.sqrt(null[1].sum() / weights.sum()) * given_g.sum()
        assert found.log_bf10(model) == close(np.log(factor), 1e-7)
        onto, posterior = np.vstack([-centre, np.eye(len(model))]), given_g / given_g.sum()
        is_intercept, at = np.arange(len(onto)) == 0, [0, *(int(name[1]) + 1 for name in model)]
        means = np.outer(shrinkage, onto @ beta[1:]) + is_intercept * (beta[0] + centre @ beta[1:])
        variances = (
            np.outer(shrinkage, np.diag(onto @ np.linalg.solve(information, onto.T))) + is_intercept / weights.sum()
        )
        totals += factor
        first[at] += factor * posterior @ means
        second[at] += factor * posterior @ (means**2 + variances)
        eta = np.c_[np.ones(150), x] @ (posterior @ means) + shift
        predicted += factor * (special.expit(eta) if family == "binomial" else np.exp(eta))
    assert list(found.coef.values()) == close(first / totals, 1e-6)
    assert list(found.sd.values()) == pytest.approx(np.sqrt(second / totals - (first / totals) ** 2), rel=1e-3)
    assert found.predict() == close(predicted / totals, 1e-6)
    assert pickle.loads(pickle.dumps(found)).predict(data.head()) == close(found.predict()[:5])


def test_separated_groups_get_half_an_event_and_the_factor_of_their_deviance():
    found = jf.regression("y ~ x", {"x": [0] * 10 + [1] * 10, "y": [0] * 10 + [1] * 10}, family="binomial", prior="g")
    deviance = stats.chi2_contingency([[0.5, 10.5], [10.5, 0.5]], correction=False, lambda_=0).statistic
    assert found.log_bf10(["x"]) == close(deviance / 2 * 20 / 21 - np.log(21) / 2, 1e-7)
    assert found.conditional_coef["x"] == close(2 * np.log(21) * 20 / 21, 1e-6)
    assert "Separated" in str(found)


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_a_small_group_without_a_rare_event_is_no_evidence(family):
    data = {"x": [1] * 20 + [0] * 20_000, "y": [0] * 20_010 + [1] * 10}
    found = jf.regression("y ~ x", data, family=family)
    assert found.conditional_coef["x"] == pytest.approx(0, abs=0.05)
    assert found.log_bf10(["x"]) < 0


def test_an_estimated_dispersion_is_integrated_out():
    rng = np.random.default_rng(4)
    x = np.tile([0.0, 1.0], 15)
    y = rng.negative_binomial(3, 3 / (3 + 10 * np.exp(0.2 * x)))
    found = jf.regression("y ~ x", {"x": x, "y": y}, family="poisson", prior="g")
    fit = jf.glm("y ~ x", {"x": x, "y": y}, family="poisson")
    null, (value, weights, beta) = likeliest(np.empty((30, 0)), y, "poisson"), likeliest(x, y, "poisson")
    wald = beta[1] ** 2 * (weights @ (x - np.average(x, weights=weights)) ** 2)

    def marginal(deviance):
        def density(phi):
            return phi ** (-29 / 2 - 1) * np.exp(-(28 * fit.dispersion + deviance) / (2 * phi) + 30)

        return integrate.quad(density, 0.01, 200, epsabs=0, points=[fit.dispersion])[0]

    assert fit.df["x"] == 28
    assert found.bf10(["x"]) == pytest.approx(marginal(wald / 31) / 31**0.5 / marginal(2 * (value - null[0])), rel=1e-6)


def test_trials_are_rows_of_their_own():
    data = made(5, 200, [0.6, 0], "binomial").round()
    counts = data.groupby(["x0", "x1"]).y.agg(events="sum", size="size").reset_index()
    long = jf.regression("y ~ x0 * x1", data, family="binomial")
    short = jf.regression("events ~ x0 * x1", counts, family="binomial", trials="size", dispersion=1)
    assert (long.count, dict(short.log_inclusion_bf)) == (5, close(dict(long.log_inclusion_bf), 1e-7))
    assert short.ci["x0"] == close(long.ci["x0"], 1e-4)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.floats(-1e4, 1e4), st.floats(1e-3, 1e3))
def test_units_and_the_choice_of_event_do_not_matter(seed, origin, unit):
    data = made(seed, 100, [0.8, 0.3], "binomial")
    found = jf.regression("y ~ .", data, family="binomial")
    moved = jf.regression("y ~ .", data.assign(x0=origin + unit * data.x0), family="binomial", event=0)
    assert dict(moved.log_inclusion_bf) == close(dict(found.log_inclusion_bf), 1e-6)
    assert moved.ci["x0"][0] * unit == pytest.approx(-found.ci["x0"][1], abs=1e-4)


def test_a_term_in_every_model():
    data = made(6, 120, [0.5, 0.3, 0], "poisson").assign(x2=list("abc") * 40)
    free, held = (jf.regression("y ~ .", data, family="poisson", always=always) for always in (None, "x2"))
    assert held.log_bf10(["x0"]) == close(free.log_bf10(["x0", "x2"], against=["x2"]), 1e-7)


def test_a_search_agrees_with_every_subset():
    data = made(7, 200, [1.2, 0.5, 0.3] + [0] * 5, "binomial")
    data["x7"] = data.x1 + np.random.default_rng(7).normal(0, 0.3, 200)
    exact, found = (jf.regression("y ~ . + x2:x3", data, family="binomial", method=m) for m in ("all", "search"))
    assert found.best == exact.best
    for term, value in exact.log_inclusion_bf.items():
        assert abs(found.log_inclusion_bf[term] - value) < 4 * found.log_inclusion_bf_error[term]
        assert abs(found.coef[term] - exact.coef[term]) < 4 * found.coef_error[term]


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("harvest ~ rain", {"family": "binomial"}, "must have two values"),
        ("harvest ~ rain", {"family": "poisson"}, "whole number"),
        ("blight ~ rain", {"family": "logit"}, "family must be"),
        ("blight ~ rain", {"family": "binomial", "equal_var": True}, "only to linear"),
        ("blight ~ 1", {"family": "binomial"}, "nothing to compare"),
        ("harvest ~ rain", {"offset": "sun"}, "offset does not apply"),
        ("harvest ~ rain", {"level": 95}, "level"),
    ],
)
def test_refusals(formula, options, message):
    with pytest.raises(jf.InputError, match=message):
        jf.regression(formula, ORCHARDS, **options)


def test_the_command_names_the_approximation():
    words = ["regression", ORCHARDS, "blight ~ rain + sun", "--family", "binomial"]
    assert "Laplace approximation" in command(*words).out
    found = jf.regression("blight ~ rain + sun", ORCHARDS, family="binomial")
    assert json.loads(command(*words, "--json").out)["ci"]["rain"] == close(list(found.ci["rain"]))


def test_the_data_are_described_and_drawn():
    data = pd.read_csv(ORCHARDS)
    found = jf.regression("harvest ~ rain + C(soil)", data)
    table = found.descriptives()[["n", "mean", "sd"]].to_numpy()
    assert table[:2] == close(data[["harvest", "rain"]].agg(["size", "mean", "std"]).T.to_numpy())
    assert table[2:] == close(data.groupby("soil").harvest.agg(["size", "mean", "std"]).to_numpy())
    assert jf.plot(found, "data").axes[0].lines[0].get_xydata() == close(data[["rain", "harvest"]].to_numpy())
    fitted, residuals = jf.plot(found, "residuals").axes[0].lines[0].get_data()
    assert fitted == close(found.predict())
    assert np.corrcoef(residuals, data.harvest - fitted)[0, 1] == close(1)
    assert "soil (loam vs. clay)" in found.apa()
    assert "C(" not in found.apa() + found.conclusion()
    assert list(found.tables()) == ["Result", "Descriptives", "Terms", "Coefficients"]

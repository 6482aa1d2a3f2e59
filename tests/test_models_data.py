"""Covariates, censoring, late entry, counts and groups, against closed forms and direct quadrature."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, special, stats
from support import command

import jeffreys as jf
from jeffreys.models.likelihood import probabilities

INF = np.inf
LINE, POSITIVE = (-INF, INF), (0, INF)
LEVELS = np.array([0.025, 0.5, 0.975])
LINEAR = {"a": LINE, "b": LINE}


def agrees(distribution, quantiles, share=1e-6):
    assert distribution.icdf(LEVELS) == pytest.approx(quantiles, rel=0, abs=share * np.ptp(quantiles))


def share_below(log_weight, cut, low, high):
    top = max(map(log_weight, np.linspace(low, high, 50)))
    parts = [integrate.quad(lambda t: np.exp(log_weight(t) - top), *ends)[0] for ends in ((low, cut), (cut, high))]
    return parts[0] / sum(parts)


def line():
    return jf.family("normal").reparametrize({"mu": "a + b*z"}, params=LINEAR, given=["z"])


@pytest.mark.parametrize(("n", "centre", "unit"), [(9, 0, 1), (40, 2000, 10), (400, 0, 1e-9), (30_000, 50, 1e4)])
def test_a_straight_line_has_the_t_interval(n, centre, unit):
    rng = np.random.default_rng(n)
    z = centre + unit * rng.normal(size=n)
    y = 3 + (z - centre) / unit + rng.normal(size=n)
    fit = stats.linregress(z, y)
    agrees(line().posterior({"y": y, "z": z}, value="y")["b"], stats.t.ppf(LEVELS, n - 2, fit.slope, fit.stderr), 1e-5)


def test_the_prior_of_a_logistic_design():
    z = np.array([-1.0, 0.5, 0.5, 2.0, 3.5])
    model = jf.family("bernoulli").reparametrize({"p": "1/(1+exp(-a-b*z))"}, params=LINEAR, given=["z"])
    prior, design, offsets = model.prior("jeffreys", data={"z": z}), np.c_[np.ones(5), z], []
    for a, b in [(0, 0), (1, -2), (-3, 9)]:
        weights = special.expit(a + b * z) * special.expit(-a - b * z)
        offsets.append(prior.logpdf(a=a, b=b) - np.linalg.slogdet(design.T * weights @ design)[1] / 2)
    assert np.ptp(offsets) < 1e-8
    assert model.fisher(a=0, b=0, z=2) == pytest.approx(np.array([[1, 2], [2, 4]]) / 4)
    with pytest.raises(jf.InputError, match="depends on their rows"):
        model.prior()


def test_a_design_whose_information_is_an_integral():
    data = {"z": [0.2, 1.0, 1.7, 3.0]}
    model = jf.family("gumbel").reparametrize({"mu": "exp(b*z)"}, params={"b": LINE}, given=["z"])
    prior = model.prior("jeffreys", data=data)
    points = [{"b": b, "scale": scale} for b, scale in [(0.1, 1), (-1, 0.3), (0.8, 4)]]
    offsets = [prior.logpdf(**at) - np.linalg.slogdet(model.fisher(**at, **data).sum(axis=0))[1] / 2 for at in points]
    assert np.ptp(offsets) < 1e-7


def test_known_constants():
    data = pd.DataFrame({"x": [3, 0, 7, 2], "t": [1.5, 0.2, 4.0, 2.5], "n": [5, 1, 12, 9]})
    exposed = jf.family("poisson").reparametrize({"rate": "r*t"}, params={"r": POSITIVE}, given=["t"])
    agrees(exposed.posterior(data, value="x")["r"], stats.gamma.ppf(LEVELS, 12.5, scale=1 / 8.2))
    trials = jf.Model("binomial(n,x)*p**x*(1-p)**(n-x)", x=(0, "n"), params={"p": (0, 1)}, discrete=True, given=["n"])
    agrees(trials.posterior(data, value="x")["p"], stats.beta.ppf(LEVELS, 12.5, 15.5))
    with pytest.raises(jf.InputError, match="Row 2 of the data is 2 at n = 1, which is above"):
        trials.posterior(data.assign(x=[3, 2, 7, 2]), value="x")


@pytest.mark.parametrize(
    ("name", "values", "oracle"),
    [
        ("weibull", (1.7, 3), stats.weibull_min(1.7, scale=3)),
        ("gamma", (2.5, 0.8), stats.gamma(2.5, scale=1.25)),
        ("lognormal", (0.3, 0.6), stats.lognorm(0.6, scale=np.exp(0.3))),
        ("log_logistic", (2.2, 1.4), stats.fisk(2.2, scale=1.4)),
        ("half_normal", (2,), stats.halfnorm(scale=2)),
        ("inverse_gaussian", (1.5, 2), stats.invgauss(0.75, scale=2)),
        ("student_t", (1, 2, 3), stats.t(3, 1, 2)),
        ("laplace", (1, 2), stats.laplace(1, 2)),
        ("poisson", (4.5,), stats.poisson(4.5)),
        ("negative_binomial", (2.5, 0.2), stats.nbinom(2.5, 0.2)),
    ],
)
def test_tail_probabilities(name, values, oracle):
    model, x = jf.family(name), oracle.ppf([1e-6, 0.02, 0.3, 0.8, 0.999, 1 - 1e-9])
    known, values = probabilities.of(model._density), [np.full(2, float(value)) for value in values]
    for at, inputs in ((x[:, None], values), (x, [row[:1] for row in values])):
        assert np.ravel(known.tail(-1, at, inputs).T)[:6] == pytest.approx(oracle.logcdf(x), abs=1e-6)
        assert np.ravel(known.tail(1, at, inputs).T)[:6] == pytest.approx(oracle.logsf(x - model.discrete), abs=1e-6)


@pytest.mark.parametrize("n", [12, 3000])
def test_right_censoring_and_late_entry(n):
    rng = np.random.default_rng(n)
    entry = rng.uniform(0, 2, n) * (rng.random(n) < 0.7)
    age, died = entry + rng.exponential(3, n), rng.random(n) < 0.6
    posterior = jf.family("exponential").posterior(age, event=died, entry=entry)
    agrees(posterior["rate"], stats.gamma.ppf(LEVELS, died.sum(), scale=1 / (age - entry).sum()))
    assert f"{n - died.sum():,} right-censored" in str(posterior)


def test_every_kind_of_interval_without_a_closed_form(tmp_path):
    (path := tmp_path / "bins.csv").write_text("from,to,n\n,0.5,4\n0.5,2,9\n1.2,1.2,1\n2,5,3\n5,,2\n7,inf,1\n1,2,0\n")
    posterior = jf.family("half_cauchy").posterior(path, value="from", upper="to", count="n")

    def log_weight(u):
        law = stats.halfcauchy(scale=np.exp(u))
        chances = np.r_[np.diff(law.cdf([0, 0.5, 2, 5, INF])), law.sf(7), law.pdf(1.2)]
        return np.log(chances) @ [4, 9, 3, 2, 1, 1]

    assert posterior["scale"].cdf(1) == pytest.approx(share_below(log_weight, 0, -5, 5), abs=1e-6)
    assert (posterior.n, posterior.dropped) == (20, 0)


def test_a_censored_count_lies_above_its_value_and_an_interval_holds_its_ends():
    def log_weight(rate):
        return stats.poisson.logpmf([1, 3], rate).sum() + stats.poisson.logsf(4, rate) - np.log(rate) / 2

    for data, options in [([1, 3, 4], {"event": [1, 1, 0]}), ([1, 3, 5], {"upper": [1, 3, INF]})]:
        posterior = jf.family("poisson").posterior(data, **options)
        assert posterior["rate"].cdf(3) == pytest.approx(share_below(log_weight, 3, 1e-6, 30), abs=1e-6)


def test_counts_equal_repeated_rows():
    values, counts, model = [1.2, 0.4, 3.1, 2.2], [3, 1, 2, 5], jf.family("gamma")
    agrees(
        model.posterior(values, count=counts)["rate"], model.posterior(np.repeat(values, counts))["rate"].icdf(LEVELS)
    )


@pytest.fixture
def arms():
    rng = np.random.default_rng(5)
    return pd.DataFrame({"arm": list("abc") * 7 + [None], "y": rng.normal(size=22)})


def test_a_shared_spread_gives_the_pooled_t_interval(arms):
    posterior = jf.family("normal").posterior(arms, value="y", group="arm", levels=["c", "a"], shared=["sigma"])
    interval = stats.ttest_ind(arms.y[arms.arm == "c"], arms.y[arms.arm == "a"]).confidence_interval()
    assert posterior["mu_1 - mu_2"].interval() == pytest.approx(tuple(interval), abs=1e-6)
    assert (list(posterior), posterior.n, posterior.dropped) == (["mu_1", "mu_2", "sigma"], 14, 1)
    assert "Other groups hold 7 rows" in str(posterior)
    assert posterior.descriptives()["mean"].tolist() == pytest.approx(arms.groupby("arm").y.mean()[["c", "a"]].tolist())


@pytest.mark.parametrize(("name", "prior"), [("uniform", None), ("exponential", None), ("exponential", "exp(-rate)")])
def test_groups_that_share_nothing_are_as_if_alone(arms, name, prior):
    model, data = jf.family(name), arms.assign(y=abs(arms.y))
    (parameter,), alone = model.params, model.posterior(data.y[data.arm == "b"], prior=prior)
    together = model.posterior(data, value="y", group="arm", prior=prior)
    agrees(together[f"{parameter}_2"], alone[parameter].icdf(LEVELS), 1e-5)


def test_a_fractional_bayes_factor_with_censoring():
    x, seen = np.array([0.5, 2.0, 1.1, 3.0, 3.0, 0.2]), np.array([1, 1, 1, 0, 0, 1])
    result = jf.family("exponential").test(x, event=seen, null={"rate": 1}, training=2)
    whole, part = (special.gammaln(4 * b) - 4 * b * np.log(b * x.sum()) + b * x.sum() for b in (1, 2 / 4))
    assert result.log_bf10 == pytest.approx(whole - part, abs=1e-6)


def test_models_are_compared_on_the_same_rows():
    rng = np.random.default_rng(2)
    data = pd.DataFrame({"z": np.r_[rng.normal(size=20), np.nan], "y": rng.poisson(3, 21)})
    slope = jf.family("poisson").reparametrize({"rate": "exp(a + b*z)"}, params=LINEAR, given=["z"])
    result = jf.compare({"flat": "poisson", "slope": slope}, data, value="y", training=4)
    assert (result.n, result.dropped) == (20, 1)
    test = slope.test(data, value="y", null={"b": 0}, training=4)
    assert result.log_bf10("slope") == pytest.approx(test.log_bf10, abs=1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"event": [1, 2, 2]}, "Recode it"),
        ({"upper": [2, 1, 4]}, "row 2 of the data, upper is less"),
        ({"entry": [0, 0, 5]}, "row 3 of the data, entry is greater"),
        ({"upper": [-1, 2, 3], "data": [np.nan, 2, 3]}, "is -1, which is below"),
        ({"event": [0, 1, 1], "data": [-999, 2, 3]}, "is -999, which is below"),
        ({"count": [1, 0.5, 2]}, "whole"),
        ({"count": [1, -1, 2]}, "count must be"),
        ({"shared": ["rate"]}, "only to groups"),
        ({"group": list("aaa")}, "Two or more"),
        ({"group": list("aab"), "shared": ["mu"]}, "Each name in shared"),
        ({"group": list("aab"), "levels": ["a", "z"]}, "no group 'z'"),
        ({"censor": [1, 1, 0]}, "no option 'censor'"),
    ],
)
def test_bad_data_options_are_refused(options, message):
    with pytest.raises(jf.InputError, match=message):
        jf.family("exponential").posterior(**{"data": [1, 2, 3]} | options)


def test_the_command_takes_the_same_options(scratch):
    words = "posterior examples/bearings.csv --value hours --event failed --group supplier --family exponential"
    done = command(*words.split(), "--quantity", "rate_1/rate_2", "--quantile", "0.1", "--predictive", "--json")
    table = pd.read_csv("examples/bearings.csv").assign(failed=lambda d: d.failed == "yes").groupby("supplier").sum()
    (first, second), rates = table.failed, (table.failed / table.hours).to_numpy()
    shown = json.loads(done.out)
    assert shown["median"][2] == pytest.approx(stats.f.median(2 * first, 2 * second) * rates[0] / rates[1], rel=1e-6)
    assert shown["parameter"][3:5] == ["0.1 quantile, Arden", "new observation, Arden"]
    words = "prior poisson --formulas rate=r*dose --params r=0:inf --given dose --data examples/doses.csv"
    assert "1/sqrt(r)" in command(*words.split()).out


@pytest.mark.parametrize("shape", [-0.3, 0.4])
def test_tails_beyond_the_edge_of_a_support(shape):
    x, known = np.array([-5.0, -1, 0.5, 3, 8]), probabilities.of(jf.family("gev")._density)
    found = np.exp(known.tail(1, x, [np.zeros(1), np.ones(1), np.full(1, shape)]))
    assert found == pytest.approx(stats.genextreme.sf(x, -shape))


def test_the_tails_of_a_density_with_a_corner_have_a_closed_form():
    x, known = np.array([-90.0, -1, 0.5, 3, 80]), probabilities.of(jf.family("laplace")._density)
    below, above = (known.tail(side, x, [np.ones(1), np.full(1, 2.0)]) for side in (-1, 1))
    assert known.cost == 1
    assert np.r_[below, above] == pytest.approx(np.r_[stats.laplace.logcdf(x, 1, 2), stats.laplace.logsf(x, 1, 2)])


def test_many_rows_that_end_together_but_enter_apart():
    rng = np.random.default_rng(3)
    entry = rng.uniform(0, 1, 1500)
    age = np.sqrt(entry**2 + 9 * rng.exponential(size=1500))
    posterior = jf.family("rayleigh").posterior(age.clip(max=2), event=age < 2, entry=entry)
    exposure = np.sum(age.clip(max=2) ** 2 - entry**2) / 2
    agrees(posterior["1/sigma**2"], stats.gamma.ppf(LEVELS, np.sum(age < 2), scale=1 / exposure))

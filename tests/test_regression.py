"""Bayes factors of linear models, all subsets, and the search."""

import itertools
import json
import math
import pickle

import mpmath
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special
from support import ROOT, close, command, table

import jeffreys as jf
from jeffreys.linear.regression import subsets

ORCHARDS = ROOT / "examples/orchards.csv"


def made(n, p, seed=0, correlation=0.4):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, p)) * (1 - correlation) ** 0.5 + rng.normal(size=(n, 1)) * correlation**0.5 + 2
    data = pd.DataFrame(x, columns=[f"x{i}" for i in range(p)])
    return data.assign(y=0.6 * data.x0 - 0.3 * data.x1 + rng.normal(size=n))


@pytest.mark.parametrize("row", table("regression"))
def test_reference_values(row):
    found = jf.logbf.regression(row["r2"], row["n"], row["p"], prior=row["prior"], scale=row["scale"])
    assert found == close(row["log_bf10"])


@pytest.mark.parametrize(
    ("r2", "n", "p"), [(0.2, 20_000, 3000), (0.11, 10**6, 10**5), (0.999, 5002, 5000), (0, 10**9, 10**5)]
)
@pytest.mark.parametrize("prior", ["jzs", "hyper-g"])
def test_many_predictors(r2, n, p, prior):
    log_g = np.arange(-45, 60, 0.001)
    g, rate = np.exp(log_g), n / 16
    density = (np.log(rate / np.pi) - log_g) / 2 - rate / g if prior == "jzs" else log_g - 1.5 * np.log1p(g) - np.log(2)
    given_g = -p / 2 * np.log1p(g) - (n - 1) / 2 * np.log1p(-r2 * g / (1 + g))
    assert jf.logbf.regression(r2, n, p, prior=prior) == close(special.logsumexp(density + given_g) + np.log(0.001))


@given(st.floats(0, 0.999), st.integers(1, 30), st.integers(2, 300), st.floats(2.01, 40))
def test_hyper_g_is_a_hypergeometric_function(r2, p, spare, a):
    expected = mpmath.log((a - 2) / (p + a - 2) * mpmath.hyp2f1((p + spare - 1) / 2, 1, (p + a) / 2, r2))
    assert jf.logbf.regression(r2, p + spare, p, prior="hyper-g", scale=a) == close(float(expected))


@given(st.floats(0, 30), st.integers(2, 5000))
def test_one_balanced_predictor_is_a_t_test(t, half):
    r2 = t * t / (t * t + 2 * half - 2)
    assert jf.logbf.regression(r2, 2 * half, 1) == close(jf.logbf.t(t, half, half))


@pytest.mark.parametrize("prior", ["jzs", "hyper-g", "g"])
def test_a_batch_with_one_design(prior):
    r2 = np.append(np.random.default_rng(0).beta(1, 9, 20_000), [0, np.nan, 1 - 1e-12])
    batch = jf.logbf.regression(r2, 80, 4, prior=prior)
    assert batch[-50:] == close(np.array([jf.logbf.regression(one, 80, 4, prior=prior) for one in r2[-50:]]))
    assert np.isnan(batch).sum() == 1


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((1, 30, 2), {}, "r2 must be below 1"),
        ((-0.1, 30, 2), {}, "r2"),
        ((0.5, [30, 4], 3), {}, r"p \+ 2"),
        ((0.5, 30, 0), {}, "p must"),
        ((0.5, 30, 2), {"prior": "hyper-g", "scale": 2}, "above 2"),
        ((0.5, 30, 2), {"prior": "JZS"}, "Did you mean 'jzs'"),
    ],
)
def test_impossible_statistics(arguments, options, message):
    with pytest.raises(jf.InputError, match=message):
        jf.logbf.regression(*arguments, **options)


def model_by_model(y, blocks, always, log_prior, prior):
    """Least squares for each allowed model, and a fine sum over g."""
    n, log_g = len(y), np.arange(-35, 70, 0.1)
    g = np.exp(log_g) if prior != "g" else np.array([float(n)])
    density = {
        "jzs": (np.log(n / 16 / np.pi) - log_g) / 2 - n / 16 / np.exp(log_g) + np.log(0.1),
        "hyper-g": log_g - 1.5 * np.logaddexp(0, log_g) + np.log(0.05),
        "g": 0,
    }[prior]
    x = np.column_stack(list(blocks.values()))
    owner = np.array([name for name, block in blocks.items() for _ in np.atleast_2d(block.T)])
    optional, total, records = [name for name in blocks if name not in always], n * np.var(y), []
    for held in itertools.chain(*(itertools.combinations(optional, k) for k in range(len(optional) + 1))):
        if any(part not in (*held, *always) for term in held for part in term.split(":")):
            continue
        used = np.isin(owner, [*held, *always])
        centred = x[:, used] - x[:, used].mean(axis=0)
        inverse = np.linalg.inv(centred.T @ centred)
        slopes = inverse @ centred.T @ y
        r2, s = np.sum((centred @ slopes) ** 2) / total, g / (1 + g)
        log_mass = density - used.sum() / 2 * np.log1p(g) - (n - 1) / 2 * np.log1p(-r2 * s)
        mass, noise = special.softmax(log_mass), total * (1 - s * r2) / (n - 3)
        lift = np.vstack([-x[:, used].mean(axis=0), np.eye(len(owner))[:, used]])
        mean = lift @ slopes * (mass @ s)
        square = (lift @ slopes) ** 2 * (mass @ s**2) + np.diag(lift @ inverse @ lift.T) * (mass @ (s * noise))
        square[0] += mass @ noise / n
        weight = log_prior(len(held), len(optional), np.isin(owner, held).sum())
        records.append((held, special.logsumexp(log_mass), weight, mean, square))
    return tuple(zip(*records, strict=True))


MODEL_PRIORS = {
    "uniform": lambda k, most, d: 0,
    "beta-binomial": lambda k, most, d: -math.log(math.comb(most, k)),
    "villa-lee": lambda k, most, d: -d,
    "dellaportas": lambda k, most, d: d * math.log(2**0.5 / 4),
}


@pytest.mark.parametrize(
    ("prior", "model_prior", "always"),
    [
        ("jzs", "beta-binomial", []),
        ("jzs", "dellaportas", ["x1"]),
        ("hyper-g", "villa-lee", ["f", "x2"]),
        ("hyper-g", "uniform", []),
        ("g", "beta-binomial", ["x0"]),
    ],
)
def test_against_one_model_at_a_time(prior, model_prior, always, monkeypatch):
    monkeypatch.setattr(subsets, "_CELLS", 32)
    data = made(45, 3).assign(f=list("uvw") * 15)
    dummies = pd.get_dummies(data.f).to_numpy(float)[:, 1:]
    blocks = {"x0": data.x0, "x1": data.x1, "x2": data.x2, "f": dummies, "x0:x1": data.x0 * data.x1}
    blocks = {name: np.array(block) for name, block in blocks.items()} | {"x0:f": dummies * data[["x0"]].to_numpy()}
    held, log_bf, weights, means, squares = model_by_model(
        data.y.to_numpy(), blocks, always, MODEL_PRIORS[model_prior], prior
    )
    found = jf.regression("y ~ . + x0:x1 + x0:f", data, prior=prior, model_prior=model_prior, always=always, keep=5)
    before, after = special.softmax(weights), special.softmax(np.add(log_bf, weights))
    assert [found.log_bf10(model) for model in held] == close(np.subtract(log_bf, log_bf[0]))
    assert (found.count, len(found.to_frame())) == (len(held), 5)
    assert found.top(5).posterior.to_numpy() == close(np.sort(after)[:-6:-1])
    for term in found.terms:
        has = np.array([term in model for model in held])
        assert (found.prior_inclusion[term], found.inclusion[term]) == close((before @ has, after @ has))
        assert found.log_inclusion_bf[term] == close(special.logit(after @ has) - special.logit(before @ has))
    mean = after @ np.array(means)
    assert list(found.sd.values()) == close(np.sqrt(after @ np.array(squares) - mean**2), 1e-8)
    mean[0] += data.y.mean()
    assert list(found.coef.values()) == close(mean)
    expected = mean[0] + np.column_stack(list(blocks.values())) @ mean[1:]
    assert found.predict() == close(expected)
    assert found.predict(data.drop(columns="y")[4:6]) == close(expected[4:6])


@pytest.mark.parametrize(("prior", "n"), [("jzs", 60), ("hyper-g", 17), ("jzs", 20_000)])
def test_tabulated_scores_equal_direct_ones(prior, n):
    found = jf.regression("y ~ .", made(n, 15), prior=prior, keep=2**15)
    assert np.exp(found.log_posterior).sum() == close(1)
    for index in range(0, 2**15, 997):
        assert found.log_bf[index] == pytest.approx(found.log_bf10(found.names[index]), abs=2e-9, rel=1e-12)


def test_ill_conditioned_predictors_and_a_nearly_exact_fit():
    year = np.arange(1990.0, 2020)
    data = pd.DataFrame({"t": year, "y": (year - 2000) ** 3 + 1e-3 * np.sin(7 * year)})
    raw = jf.regression("y ~ t + I(t^2) + I(t^3)", data)
    centred = jf.regression("y ~ t + I(t^2) + I(t^3)", data.assign(t=year - 2000))
    assert raw.top(1).log_bf10[0] == close(centred.log_bf10(centred.terms), 1e-5)
    assert raw.log_inclusion_bf["I(t^3)"] > 100


def test_inclusion_bayes_factors_do_not_overflow():
    data = made(5000, 3)
    found = jf.regression("y ~ .", data.assign(y=data.y + 50 * data.x0))
    assert found.inclusion["x0"] == 1
    assert 10_000 < found.log_inclusion_bf["x0"] < np.inf
    assert "∞" not in str(found)


def test_dellaportas_is_stable_where_uniform_collapses():
    def inclusion(model_prior, g):
        return list(jf.regression("y ~ .", made(60, 4), prior="g", scale=g, model_prior=model_prior).inclusion.values())

    assert inclusion("dellaportas", 60) == close(inclusion("uniform", 60))
    assert inclusion("dellaportas", 1e10) == close(inclusion("dellaportas", 1e40), 1e-7)
    assert inclusion("dellaportas", 1e40)[0] > 0.9
    assert max(inclusion("uniform", 1e40)) < 1e-10


@pytest.mark.parametrize(
    ("prior", "model_prior", "always"), [("jzs", "beta-binomial", []), ("hyper-g", "uniform", ["x2"])]
)
def test_search_agrees_with_enumeration_within_its_errors(prior, model_prior, always):
    data = made(90, 9, correlation=0.8).assign(f=list("uvw") * 30)
    options = {"prior": prior, "model_prior": model_prior, "always": always}
    exact, found = (jf.regression("y ~ . + x0:x1", data, method=method, **options) for method in ("all", "search"))
    z = [(found.inclusion[term] - exact.inclusion[term]) / found.inclusion_error[term] for term in exact.terms]
    z += [(found.coef[name] - exact.coef[name]) / found.coef_error[name] for name in exact.coef]
    assert 0.3 < np.sqrt(np.mean(np.square(z))) < 2
    assert max(found.inclusion_error.values()) < 0.015
    assert list(found.sd.values()) == pytest.approx(list(exact.sd.values()), rel=0.15)
    assert found.top(3).log_bf10.tolist() == close(exact.top(3).log_bf10.tolist())
    assert found.top(3).posterior.tolist() == pytest.approx(exact.top(3).posterior.tolist(), rel=0.05)


def test_the_factors_of_sure_terms_have_true_errors():
    data = made(150, 10, correlation=0.8)
    data["y"] += 1.5 * data.x0 - data.x1 + 0.9 * data.x2 + 0.7 * data.x3
    exact, found = (jf.regression("y ~ .", data, method=method) for method in ("all", "search"))
    assert exact.log_inclusion_bf["x0"] > 20
    for term, error in found.log_inclusion_bf_error.items():
        assert abs(found.log_inclusion_bf[term] - exact.log_inclusion_bf[term]) < 4 * error < 1.5


def test_a_sure_term_that_others_can_stand_in_for_gets_a_lower_bound():
    data = made(200, 12, correlation=0)
    data["x0"] = data.iloc[:, 1:8].sum(axis=1) / 7**0.5 + data.x0 / 4
    data["y"] = 2 * data.x0 + np.random.default_rng(1).normal(size=200)
    exact, found = (jf.regression("y ~ .", data, method=method) for method in ("all", "search"))
    assert list(found.lower_bounds) == ["x0"]
    assert 0 < found.log_inclusion_bf["x0"] < exact.log_inclusion_bf["x0"]
    assert found.effects().is_lower_bound.tolist() == [True] + [False] * 11
    assert "lower bound" in " ".join(str(found).split())
    assert "BFincl > " in found.apa()


def test_an_interaction_that_a_search_never_tried_is_not_ruled_out():
    found = jf.regression("y ~ . + x5 * x6 * x7 * x8", made(400, 30, correlation=0), steps=600, model_prior="villa-lee")
    assert found.lower_bounds["x5:x6:x7:x8"] == -np.inf
    assert "BFincl > " in found.apa()
    assert "lower bound" in " ".join(str(found).split())


def test_search_is_seeded_and_takes_over_beyond_25_terms():
    first, again, other = (jf.regression("y ~ .", made(400, 26), steps=600, seed=seed) for seed in (1, 1, 2))
    assert first.inclusion == again.inclusion != other.inclusion
    assert (first.best, first.count) == ("x0 + x1", 2**26)
    assert "Monte Carlo" in " ".join(str(first).split())


def test_a_search_that_has_not_converged_raises():
    data = made(400, 200)
    with pytest.raises(jf.AccuracyError, match="more steps"):
        jf.regression("y ~ .", data.assign(y=data.y + data.drop(columns="y") @ np.resize([0.2, -0.2], 200)), steps=300)


def test_missing_values_and_new_rows():
    data = made(30, 2).assign(f=list("uv") * 15)
    data.loc[3, "x0"] = data.loc[5, "y"] = np.nan
    found = pickle.loads(pickle.dumps(jf.regression("y ~ scale(x0) + x1 + f", data)))
    assert (found.n, found.dropped) == (28, 2)
    assert found.log_bf10(["x1"]) == close(jf.regression("y ~ x1", data.dropna()).log_bf10(["x1"]))
    assert np.flatnonzero(np.isnan(found.predict())).tolist() == [3, 5]
    assert found.predict(data[:4]) == close(found.predict()[:4])
    with pytest.raises(jf.InputError, match="level 'z'"):
        found.predict(data.assign(f="z"))


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ x0 + x1 + x2 + I(x0 - 2 * x2)", {}, r"collinear.*'x0', 'x2', 'I\(x0 - 2 \* x2\)'"),
        ("y ~ x0 + I(x0 + 1e10)", {}, "collinear"),
        ("y ~ x0 + I(0 * x1)", {}, "constant"),
        ("y ~ x0 + I(3 * y - x0)", {}, "fitted exactly"),
        ("y ~ f * g", {}, "'f:g' has an empty cell"),
        ("y ~ C(x0)", {}, "too few rows"),
        ("y ~ 1", {}, "nothing to compare"),
        ("f ~ x0", {}, "Column 'f' holds"),
        ("y ~ x0 * x1", {"always": "x0:x1"}, "add its parts"),
        ("y ~ x0", {"always": ["x2"]}, "no term 'x2'"),
        ("y ~ x0", {"model_prior": "dellaportas", "prior": "hyper-g"}, "needs prior"),
        ("y ~ x0", {"penalty": 2}, "villa-lee"),
        ("y ~ x0", {"steps": 500}, "only to a search"),
        ("y ~ x0", {"scale": [1, 2]}, "one number"),
        ("y ~ " + " + ".join(f"v{i}" for i in range(26)), {"method": "all"}, "at most 25"),
        ("y ~ " + " + ".join(f"v{i}" for i in range(1001)), {}, "at most 1,000"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_refusals(formula, options, message):
    data = made(12, 3).assign(f=list("uuv") * 4, g=list("pqp") * 4)
    with pytest.raises(jf.InputError, match=message):
        jf.regression(formula, data, **options)


def test_command():
    done = command("regression", ORCHARDS, "harvest ~ . - blight", "--always", "soil", "--prior", "g", "--json")
    expected = jf.regression("harvest ~ rain + sun + slope + soil", pd.read_csv(ORCHARDS), always="soil", prior="g")
    assert json.loads(done.out)["inclusion"] == close(dict(expected.inclusion))
    assert command("regression", ORCHARDS, "harvest ~ rian")[:2] == (2, "")


def test_a_slope_that_one_far_row_decides_gets_a_caution():
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(2, 40))
    far = np.r_[30, x[1:]]
    assert jf.regression("y ~ x", {"x": x, "y": x + noise}).caution == ""
    assert "Very few rows decide the slope of 'x'" in jf.regression("y ~ x", {"x": far, "y": far + noise}).caution

"""Generalised linear models under the Jeffreys prior."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, special, stats
from support import ROOT, close, command

import jeffreys as jf
from jeffreys.linear.glm import ascent, firth, peaks, penalised
from jeffreys.linear.glm.families import FAMILIES
from jeffreys.linear.glm.penalised import Penalised

ORCHARDS = ROOT / "examples/orchards.csv"
CUTOFF = stats.chi2.ppf(0.95, 1)


def made(n, family, seed=0):
    rng = np.random.default_rng(seed)
    a, b = rng.normal(size=(2, n))
    eta = 0.7 * a - 0.4
    y = rng.poisson(np.exp(eta)) if family == "poisson" else (rng.logistic(size=n) < eta) * 1
    return pd.DataFrame({"a": a, "b": b, "y": y})


def textbook(family, x, y, beta):
    """The penalised log likelihood, and the information."""
    eta = x @ beta
    if family == "poisson":
        likelihood, weight = y @ eta - np.exp(eta).sum(), np.exp(eta)
    else:
        law = stats.logistic if family == "binomial" else stats.norm
        likelihood = law.logcdf((2 * y - 1) * eta).sum()
        weight = np.exp(2 * law.logpdf(eta) - law.logcdf(eta) - law.logsf(eta))
    information = x.T * weight @ x
    return likelihood + np.linalg.slogdet(information)[1] / 2, information


@pytest.mark.parametrize(("family", "n"), [("binomial", 30), ("probit", 30), ("poisson", 30), ("probit", 400)])
def test_against_a_general_optimiser(family, n):
    data = made(n, family)
    fit, x, y = jf.glm("y ~ a + b", data, family=family), np.c_[np.ones(n), data.a, data.b], data.y.to_numpy()
    mode = np.array(list(fit.coef.values()))
    top, information = textbook(family, x, y, mode)

    def twice_the_drop(index, value):
        found = optimize.minimize(
            lambda rest: -textbook(family, x, y, np.insert(rest, index, value))[0], np.delete(mode, index)
        )
        return 2 * (top + found.fun)

    assert optimize.minimize(lambda beta: -textbook(family, x, y, beta)[0], np.zeros(3)).x == close(mode, 1e-5)
    assert fit.covariance == close(np.linalg.inv(information))
    for index, name in enumerate(fit.coef):
        assert fit.se[name] == close(np.linalg.inv(information)[index, index] ** 0.5)
        assert [twice_the_drop(index, limit) for limit in fit.ci[name]] == close([CUTOFF] * 2, 1e-7)
        assert fit.p[name] == close(stats.chi2.sf(twice_the_drop(index, 0), 1), 1e-7)
    assert fit.predict().sum() == close(y.sum())
    assert fit.predict(data, corrected=False) == close(FAMILIES[family].mean(x @ mode))


@pytest.mark.parametrize("family", FAMILIES)
def test_exact_hessian(family):
    data = made(15, family)
    design, events = np.array([np.ones(15), data.a, data.b]), data.y.to_numpy(float)
    posterior, point = (
        Penalised(FAMILIES[family], design, events, np.full(15, 3.0), np.zeros(15)),
        np.array([0.3, -1, 2]),
    )
    above, below = (posterior.surface(point + step * np.eye(3)).gradient for step in (1e-5, -1e-5))
    assert posterior.surface(np.tile(point, (5, 1)), "exact").curvature[4] == close((below - above) / 2e-5, 1e-7)


@pytest.mark.parametrize("family", FAMILIES)
def test_scoring_agrees_with_exact_newton_steps(family, monkeypatch):
    exact = jf.glm("y ~ a * b", made(300, family), family=family)
    monkeypatch.setattr(ascent, "_CHEAP_HESSIAN", 0)
    scored = jf.glm("y ~ a * b", made(300, family), family=family)
    assert scored.to_frame().iloc[:, 1:].to_numpy() == close(exact.to_frame().iloc[:, 1:].to_numpy(), 1e-7)


@settings(max_examples=25)
@given(
    st.lists(st.integers(0, 12), min_size=4, max_size=4).filter(
        lambda c: min(c[0] + c[1], c[2] + c[3], c[0] + c[2], c[1] + c[3])
    )
)
def test_a_two_by_two_table_gains_a_half_in_each_cell(cells):
    a, b, c, d = cells
    rows = jf.glm("y ~ x", {"x": np.repeat([1, 1, 0, 0], cells), "y": np.repeat([1, 0, 1, 0], cells)})
    assert rows.coef["x"] == close(np.log((a + 0.5) * (d + 0.5) / ((b + 0.5) * (c + 0.5))))
    assert rows.separating == (("x",) if 0 in cells else ())
    counts = jf.glm("y ~ .", {"x": [1, 0], "y": [a, c], "m": [a + b, c + d]}, trials="m")
    assert (*counts.ci["x"], counts.p["x"]) == close((*rows.ci["x"], rows.p["x"]), 1e-7)
    assert counts.separating == rows.separating


def test_poisson_rates_gain_a_half_event():
    data = {"g": list("uuvvww"), "y": [10**9, 10**9 + 5, 0, 0, 3, 1], "years": [1, 2, 3, 4, 5, 6]}
    fit = jf.glm("y ~ g", data, family="poisson", offset="log(years)", reference={"g": "w"})
    rates = np.log([4.5 / 11, (2e9 + 5.5) / 3, 0.5 / 7])
    assert list(fit.coef) == ["Intercept", "g[T.u]", "g[T.v]"]
    assert list(fit.coef.values()) == close([rates[0], *(rates[1:] - rates[0])], 1e-7)
    assert (fit.separating, fit.separated) == (("g",), 2)
    assert fit.predict({"g": ["v", None], "years": [14, 1]}, corrected=False) == close([1, np.nan], 1e-7)


@settings(max_examples=12)
@given(st.sampled_from([0, 2011, -1e6]), st.sampled_from([1e-9, 1e-3, -1, 1e12]))
def test_origin_and_unit_do_not_matter(origin, unit):
    fit = jf.glm("y ~ x", {"x": (origin + np.arange(10)) * unit, "y": [0] * 5 + [1] * 5})
    found = [fit.coef["x"] * unit, *sorted(np.multiply(fit.ci["x"], unit))]
    assert found == close([0.9706495693, 0.196157993, 5.564239021], 1e-6)


@pytest.mark.parametrize(("seed", "n", "outlier"), [(0, 120, 1e3), (0, 40, 1e3), (1, 40, 1e3), (0, 120, 1e5)])
def test_an_outlier_makes_a_second_peak(seed, n, outlier):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=n)
    y = (rng.random(n) < special.expit(x)) * 1
    x[0], y[0] = outlier, 1
    slopes = np.sinh(np.linspace(-3, np.arcsinh(5 * outlier), 400)) / outlier
    eta = np.linspace(-1.5, 1.5, 61)[:, None, None] + slopes[:, None] * x
    w = special.expit(eta) * special.expit(-eta)
    determinant = w.sum(axis=-1) * (w @ x**2) - (w @ x) ** 2
    profile = (special.log_expit((2 * y - 1) * eta).sum(axis=-1) + np.log(determinant) / 2).max(axis=0)
    inside = slopes[profile > profile.max() - CUTOFF / 2]
    fit = jf.glm("y ~ x", {"x": x, "y": y})
    assert [fit.coef["x"], *fit.ci["x"]] == pytest.approx([slopes[profile.argmax()], *inside[[0, -1]]], rel=0.08)


def test_a_limit_beyond_an_outlier_keeps_its_accuracy():
    rng = np.random.default_rng(15)
    x = rng.normal(size=rng.integers(25, 80))
    y = (rng.logistic(size=len(x)) < x * rng.choice([0, 0.5, 1])) * 1
    x[:2], y[1] = np.array([1e7, 1.1e7]) * rng.choice([-1, 1]), y[0]
    fit, design = jf.glm("y ~ x", {"x": x, "y": y}), np.c_[np.ones(len(x)), x]

    def best(slope):
        return -optimize.minimize_scalar(lambda a: -textbook("binomial", design, y, [a, slope])[0], (-1, 1)).fun

    assert [2 * (best(fit.coef["x"]) - best(limit)) for limit in fit.ci["x"]] == close([CUTOFF] * 2, 1e-6)


def test_pivots_reach_a_peak_without_scattered_starts(monkeypatch):
    x = np.random.default_rng(2).normal(size=(4, 40))
    data = {**dict(zip("abcd", x, strict=True)), "y": x.sum(axis=0) > 0}

    def limits():
        return np.array(list(jf.glm("y ~ .", data).ci.values()))

    thorough = limits()
    monkeypatch.setattr(firth, "_starts", lambda _: 0)
    assert limits() == close(thorough, 1e-6)
    monkeypatch.setattr(peaks, "_STRIDES", np.zeros(2))
    assert abs(limits() - thorough).max() > 0.01


def test_more_starts_find_nothing_higher_on_separated_data(monkeypatch):
    x = np.random.default_rng(3).normal(size=(3, 30))
    data = {"a": x[0], "b": x[1], "c": x[2], "y": x[0] + x[1] > 0}
    fit = jf.glm("y ~ .", data)
    assert (set(fit.separating), fit.separated) == ({"a", "b"}, 30)
    for name, value in {"ONE_PEAK": 0, "_starts": lambda _: 300}.items():
        monkeypatch.setattr(firth, name, value)
    assert np.array(list(fit.ci.values())) == close(np.array(list(jf.glm("y ~ .", data).ci.values())), 1e-6)


def test_separation_is_named_only_where_it_exists():
    data = made(2000, "binomial")
    assert jf.glm("y ~ .", data, method="wald").separating == ()
    rare = data.assign(rare=(data.y == 0) & (data.index < 10))
    fit = jf.glm("y ~ .", rare, method="wald")
    assert (fit.separating, fit.separated) == (("rare",), rare.rare.sum())
    assert "unreliable" in str(fit)
    almost = (np.arange(200) >= 100) ^ np.isin(np.arange(200), [99, 100])
    assert jf.glm("y ~ x", {"x": range(200), "y": almost}, method="wald").separating == ()


def test_wald_and_level():
    fit = jf.glm("y ~ a", made(80, "binomial"), method="wald", level=0.9)
    assert fit.ci["a"] == close(stats.norm.interval(0.9, fit.coef["a"], fit.se["a"]))
    assert fit.p["a"] == close(2 * stats.norm.sf(abs(fit.coef["a"]) / fit.se["a"]))


def test_the_event_and_missing_rows():
    data = made(40, "binomial")
    words = data.assign(y=np.where(data.y, "yes", "no"), a=data.a.mask(data.index == 7))
    fit, reverse = pickle.loads(pickle.dumps(jf.glm("y ~ a", words))), jf.glm("y ~ a", words, event="no")
    assert (fit.n, fit.dropped) == (39, 1)
    assert fit.coef["a"] == close(jf.glm("y ~ a", data.drop(7)).coef["a"]) == -reverse.coef["a"]
    assert np.flatnonzero(np.isnan(fit.predict())).tolist() == [7]


def test_a_fit_that_does_not_converge_raises(monkeypatch):
    monkeypatch.setitem(ascent.ascend.__kwdefaults__, "steps", 1)
    with pytest.raises(jf.AccuracyError, match="did not converge"):
        jf.glm("y ~ a", made(40, "binomial"))


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("a ~ b", {}, "must have two values"),
        ("I(0 * y) ~ b", {}, "nothing to predict"),
        ("I(0 * y) ~ b", {"family": "poisson"}, "no event"),
        ("I(y - 1) ~ b", {"family": "poisson"}, "at least 0"),
        ("I(y / 2) ~ b", {"family": "poisson"}, "whole number"),
        ("I(3 * y) ~ b", {"trials": "I(y + 1)"}, "3 events in a row of 2 trials"),
        ("y ~ a + I(1 - a)", {}, "collinear"),
        ("y ~ a", {"family": "poisson", "offset": "I(1000 * b)"}, "offset"),
        ("y ~ a", {"family": "poisson", "trials": "b"}, "trials applies"),
        ("y ~ a", {"family": "gaussian"}, "family must be"),
        ("y ~ a", {"event": 7}, "no value 7"),
        ("y ~ a", {"level": 95}, "level"),
        ("y ~ a", {"reference": {"a": 1}}, "no factor 'a'"),
    ],
)
def test_refusals(formula, options, message):
    with pytest.raises(jf.InputError, match=message):
        jf.glm(formula, made(20, "binomial"), **options)


def test_command():
    done = command("glm", ORCHARDS, "blight ~ rain + soil", "--reference", "soil=loam", "--event", "no", "--json")
    expected = jf.glm("blight ~ rain + soil", pd.read_csv(ORCHARDS), reference={"soil": "loam"}, event="no")
    found = json.loads(done.out)
    assert (found["coef"], found["separating"]) == (close(dict(expected.coef)), ["soil"])
    assert command("glm", ORCHARDS, "blight ~ soil", "--reference", "loam").status == 2


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_a_whole_factor_against_a_general_optimiser(family):
    data = pd.read_csv(ROOT / "examples" / "orchards.csv").eval("y = blight == 'yes'").astype({"y": int})
    x, y = np.c_[np.ones(60), (data.rain - 700) / 100, data.soil == "loam", data.soil == "sand"], data.y.to_numpy()

    def loss(beta):
        eta = x[:, : len(beta)] @ beta
        cumulant = np.logaddexp(0, eta) if family == "binomial" else np.exp(eta)
        weights = special.expit(eta) * special.expit(-eta) if family == "binomial" else cumulant
        return cumulant.sum() - y @ eta - np.linalg.slogdet(x.T * weights @ x)[1] / 2

    without, full = (optimize.minimize(loss, np.zeros(size)).fun for size in (2, 4))
    for reference in ("clay", "sand"):
        fit = jf.glm("y ~ rain + soil", data, family=family, reference={"soil": reference}, dispersion=1)
        assert fit.tests["soil"].statistic == close(2 * (without - full), 1e-6)
        assert fit.tests["soil"].p == pytest.approx(np.exp(full - without), rel=1e-5)
        assert fit.tests["rain"].p == close(fit.p["rain"])
    wald = jf.glm("y ~ rain + soil", data, family=family, method="wald", dispersion=2)
    slopes = np.array(list(wald.coef.values()))[2:]
    assert wald.tests["soil"].statistic == close(slopes @ np.linalg.solve(wald.covariance[2:, 2:], slopes))


def test_ratios_and_the_write_up():
    data = pd.read_csv(ROOT / "examples" / "orchards.csv")
    fit = jf.glm("blight ~ rain + soil", data)
    assert fit.ratio_ci["soil[T.loam]"] == close(tuple(np.exp(fit.ci["soil[T.loam]"])))
    assert fit.to_frame().ratio_upper[2] == close(fit.ratio_ci["soil[T.loam]"][1])
    assert "for soil (loam vs. clay)" in fit.apa()
    assert "[T." not in fit.apa() + fit.conclusion()
    assert fit.descriptives().rate[2:].tolist() == close((data.blight == "yes").groupby(data.soil).mean().tolist())
    assert list(jf.glm("blight ~ rain * soil", data).effects().term) == ["rain:soil"]


@pytest.mark.parametrize("family", ["binomial", "probit", "poisson"])
def test_the_shortcuts_for_many_columns_change_nothing(family, monkeypatch):
    rng = np.random.default_rng(8)
    data = pd.DataFrame(rng.normal(size=(400, 33))).add_prefix("x")
    data["y"] = rng.poisson(np.exp(data.x0 / 2)) if family == "poisson" else rng.logistic(size=400) < data.x0
    monkeypatch.setattr(penalised, "_MOST_PAIRED", 0)
    quick = jf.glm("y ~ .", data, family=family)
    for module in (penalised, firth):
        monkeypatch.setattr(module, "MANY_COLUMNS", 1000)
    monkeypatch.setattr(firth, "is_cheap", lambda _: True)
    plain = jf.glm("y ~ .", data, family=family)
    assert np.array(list(quick.ci.values())) == close(np.array(list(plain.ci.values())), 1e-7)
    assert dict(quick.statistic) == close(dict(plain.statistic), 1e-7)


@pytest.mark.parametrize("cells", [(957, 570, 1483, 0), (0, 40_000, 25_000, 3)])
def test_an_empty_cell_among_thousands_of_rows(cells):
    rows = {"x": np.repeat([0, 0, 1, 1], cells), "y": np.repeat([1, 0, 1, 0], cells)}
    a, b, c, d = np.add(cells, 0.5)
    fit = jf.glm("y ~ x", rows)
    assert fit.coef["x"] == close(np.log(c / d * b / a))
    assert fit.ci["x"][0] < fit.coef["x"] < fit.ci["x"][1]


@pytest.mark.parametrize("family", FAMILIES)
def test_rows_that_are_merged_give_the_fit_of_rows_that_just_differ(family):
    data = made(300, family).round()
    shaken = data.assign(a=data.a + 1e-10 * np.random.default_rng(1).random(300))
    merged, apart = (jf.glm("y ~ a + b", rows, family=family) for rows in (data, shaken))
    assert np.array([*merged.ci.values()]) == pytest.approx(np.array([*apart.ci.values()]), abs=1e-6)
    assert (merged.dispersion, *merged.predict()) == pytest.approx((apart.dispersion, *apart.predict()))


@pytest.mark.parametrize("seed", range(6))
def test_a_lone_row_keeps_its_weight_on_separated_data(seed):
    """Its own coefficient frees it from the other rows, so the prior alone fits it: to 1/4 or 3/4."""
    rng = np.random.default_rng(seed)
    votes, needed = rng.exponential(90, 2000).round(), rng.integers(150, 400, 2000)
    data = {"votes": votes, "needed": needed, "y": votes >= needed, "lone": np.arange(2000) == votes.argmin()}
    fit = jf.glm("y ~ votes + needed + lone", data, method="wald")
    assert fit.predict(corrected=False)[votes.argmin()] == pytest.approx(0.25, abs=1e-5)


@pytest.mark.parametrize("name", ["dose", "C(dose)"])
def test_a_reference_names_a_factor_by_its_column_or_its_term(name):
    data = {"dose": [1, 2, 3] * 8, "y": [0, 1, 1, 0, 0, 1, 1, 0] * 3}
    assert list(jf.glm("y ~ C(dose)", data, reference={name: 3}).coef)[1:] == ["C(dose)[T.1]", "C(dose)[T.2]"]

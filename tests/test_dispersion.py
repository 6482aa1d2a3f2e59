"""Counts that vary more than their model allows, and regression errors with unequal spreads."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import close, command

import jeffreys as jf


def counts(seed=0, sizes=(40, 40), means=(200, 200), shape=2):
    g = np.repeat([0, 1], sizes)
    rng = np.random.default_rng(seed)
    return pd.DataFrame({"g": g, "y": rng.poisson(np.take(means, g) * rng.gamma(shape, 1 / shape, len(g)))})


def test_overdispersed_counts_get_the_quasi_poisson_errors():
    data = counts()
    fit, plain = (jf.glm("y ~ g", data, family="poisson", method="wald", dispersion=d) for d in (None, 1))
    means = data.groupby("g").y.transform("mean")
    assert fit.dispersion == close(((data.y - means) ** 2 / means).sum() / 78, 1e-3)
    assert fit.coef == plain.coef
    assert fit.se["g"] == close(plain.se["g"] * fit.dispersion**0.5)
    assert fit.covariance[1, 1] == close(fit.se["g"] ** 2)
    assert fit.p["g"] == close(stats.f.sf((fit.coef["g"] / fit.se["g"]) ** 2, 1, 78))
    assert "estimated with 78 df" in str(fit)
    assert "F(1, 78)" in fit.apa()
    assert "χ²(1)" in plain.apa()


def test_a_small_group_that_varies_most_has_its_own_dispersion():
    data = counts(sizes=(100, 12), means=(20, 400))
    fit = jf.glm("y ~ g", data, family="poisson")
    groups = data.groupby("g").y
    assert fit.se["g"] == close(np.sqrt((groups.sem() ** 2 / groups.mean() ** 2).sum()), 1e-3)
    assert 11 < fit.df["g"] < 30
    assert "further for 'g'" in " ".join(str(fit).split())


@pytest.mark.parametrize("data", [counts(1, means=(200, 260)), counts(sizes=(100, 12), means=(20, 45))])
def test_a_widened_interval_ends_at_zero_when_its_level_matches_the_p_value(data):
    p = jf.glm("y ~ g", data, family="poisson").p["g"]
    assert min(map(abs, jf.glm("y ~ g", data, family="poisson", level=1 - p).ci["g"])) < 1e-6


@pytest.mark.parametrize("mean", [0.02, 5])
def test_poisson_counts_seldom_leave_the_plain_model(mean):
    samples = np.random.default_rng(2).poisson(mean, (60, 400))
    fits = [jf.glm("y ~ g", {"g": [0, 1] * 200, "y": y}, family="poisson", method="wald") for y in samples]
    assert sum(fit.dispersion != 1 for fit in fits) <= 15
    assert max(fit.dispersion for fit in fits) < 1.5


@pytest.mark.parametrize("family", ["binomial", "probit"])
def test_rows_with_their_own_rates_have_the_beta_binomial_dispersion(family):
    rng = np.random.default_rng(3)
    data = {"g": [0, 1] * 1000, "n": [21] * 2000, "y": rng.binomial(21, rng.beta(1, 3, 2000))}
    assert jf.glm("y ~ g", data, family=family, trials="n").dispersion == pytest.approx(1 + 20 / 5, rel=0.1)


@pytest.mark.parametrize("family", ["binomial", "probit"])
def test_an_empty_cell_beside_a_vast_dispersion_still_has_limits(family):
    data = {"g": list("aabbbbcccc"), "y": [0, 0, 5, 890, 20, 700, 1, 0, 600, 40], "n": [900] * 10}
    fit, plain = (jf.glm("y ~ g", data, family=family, trials="n", dispersion=d) for d in (None, 1))
    assert -np.inf < fit.ci["g[T.b]"][0] < plain.ci["g[T.b]"][0] < plain.ci["g[T.b]"][1] < fit.ci["g[T.b]"][1] < np.inf


def test_two_values_and_saturated_tables_show_no_dispersion():
    assert "Dispersion" not in str(jf.glm("y ~ x", {"x": range(10), "y": [0, 1] * 5}))
    assert jf.glm("y ~ g", {"g": [0, 1], "y": [3, 90]}, family="poisson").dispersion == 1
    with pytest.raises(jf.InputError, match="dispersion"):
        jf.glm("y ~ g", counts(), family="poisson", dispersion=0)


def noisy_group(seed=0, levels=("a", "b")):
    rng, f = np.random.default_rng(seed), np.repeat(levels, [15] + [100] * (len(levels) - 1))
    data = pd.DataFrame({"f": f, "x": rng.normal(5, 1, len(f))})
    return data.assign(y=data.x + rng.normal(0, np.where(f == "a", 4, 1)))


def test_unequal_spreads_are_found_even_in_a_reference_level():
    found = jf.regression("y ~ f + x", noisy_group(levels=("a", "b", "c", "d")))
    assert not found.equal_var
    assert "with f," in " ".join(str(found).split())


def test_the_slope_of_a_noisy_group_has_its_own_variance():
    data = noisy_group()
    data.loc[20, "y"] = np.nan
    found, groups = jf.regression("y ~ f", data, prior="g", scale=50), data.groupby("f").y
    assert found.predict() == pytest.approx(found.predict(data) + 0 * data.y.to_numpy(), nan_ok=True)
    sizes, difference = groups.count(), groups.mean().diff().iloc[1]
    parts = groups.var() / sizes
    df = parts.sum() ** 2 / (parts**2 / sizes).sum()
    t_squared = difference**2 / (groups.var() / (sizes - 1)).sum() / (1 + 4 / df)  # HC3, stretched
    assert found.log_bf10(["f"]) == close(
        jf.logbf.regression(t_squared / (t_squared + 112), 114, 1, prior="g", scale=50), 1e-3
    )
    assert found.conditional_coef["f[T.b]"] == close(difference * 50 / 51, 1e-6)


@pytest.mark.parametrize("slope", [0, 0.4])
def test_unequal_spreads_about_a_curve_leave_the_slope_of_the_best_line(slope):
    """Weights would follow the quiet left half, where the mean falls."""
    x, z, noise = np.random.default_rng(2).normal(size=(3, 2000))
    found = jf.regression("y ~ x + z", {"x": x, "z": z, "y": slope * x + x * x / 2 + np.exp(x / 2) * noise})
    lower, upper = found.conditional_ci["x"]
    assert not found.equal_var
    assert lower < slope < upper
    assert (found.log_inclusion_bf["x"] > 0) == (slope > 0)


def test_unequal_spreads_ignore_units_and_can_be_forced_or_forbidden():
    data = noisy_group()
    found = jf.regression("y ~ f + x", data)
    moved = jf.regression("y ~ f + x", data.assign(x=2000 - data.x / 50, y=data.y * 1e6))
    assert moved.log_bf10(["f", "x"]) == close(found.log_bf10(["f", "x"]), 1e-3)
    assert jf.regression("y ~ f + x", data, equal_var=True).equal_var
    assert jf.regression("y ~ x", data[15:]).equal_var
    assert not jf.regression("y ~ x", data[15:], equal_var=False).equal_var


def test_a_group_without_any_spread_leaves_a_finite_answer():
    data = {"g": [0] * 60 + [1] * 12, "y": [0.0] * 60 + list(np.random.default_rng(4).normal(size=12))}
    assert abs(jf.regression("y ~ g", data).log_bf10(["g"])) < 3


def test_skewed_errors_behind_a_few_rows_are_named():
    data = noisy_group().assign(y=np.random.default_rng(5).lognormal(size=115))
    assert "few rows decide the slope of 'f'" in jf.regression("y ~ f + x", data).caution
    assert not jf.regression("log(y) ~ f + x", data).caution


def test_normal_errors_that_fan_out_seldom_pass_for_skewed_ones():
    x = np.random.default_rng(6).lognormal(size=(40, 50))
    samples = zip(x, np.random.default_rng(7).normal(0, x), strict=True)
    assert sum(bool(jf.regression("y ~ x", {"x": x, "y": y}).caution) for x, y in samples) <= 3


def test_the_stated_range_of_spread_is_that_of_the_outer_fifths():
    rng = np.random.default_rng(8)
    x = np.sort(rng.normal(size=2000))
    y = rng.normal(0, np.exp(x / 2))
    stated = dict(jf.regression("y ~ x", {"x": x, "y": y}).facts)["Spread"].split("changes ")[1].split("-fold")[0]
    assert float(stated) == pytest.approx(y[-400:].std() / y[:400].std(), rel=0.1)


def test_commands(tmp_path):
    counts().to_csv(tmp_path / "counts.csv", index=False)
    done = command("glm", tmp_path / "counts.csv", "y ~ g", "--family", "poisson", "--dispersion", "4", "--json")
    assert json.loads(done.out)["dispersion"] == 4
    noisy_group().to_csv(tmp_path / "noisy.csv", index=False)
    assert "Spread" in command("regression", tmp_path / "noisy.csv", "y ~ f + x").out
    assert "Spread" not in command("regression", tmp_path / "noisy.csv", "y ~ f + x", "--equal-var").out


def test_a_dispersion_that_rests_on_one_far_row_gives_no_strong_evidence():
    rng = np.random.default_rng(1)
    data = {"x": [*rng.normal(size=80), 12, 9], "y": [*rng.poisson(5, 80), 60, 12]}
    assert jf.glm("y ~ x", data, family="poisson").p["x"] > 0.05
    assert jf.regression("y ~ x", data, family="poisson").log_bf10(["x"]) < np.log(10)


def test_many_pairs_beside_a_noisy_group_seldom_give_a_false_alarm():
    rng, sizes = np.random.default_rng(0), [2] * 15 + [40]
    groups, sds = np.repeat(list("abcdefghijklmnop"), sizes), np.repeat([1] * 15 + [3], sizes)
    found = (jf.regression("y ~ g", {"g": groups, "y": rng.normal(0, sds)}) for _ in range(40))
    assert sum(each.bf10(["g"]) > 10 for each in found) <= 1

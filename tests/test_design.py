"""Design analysis, against reference values, mpmath, and studies simulated from raw observations."""

import json

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from support import close, command, table

import jeffreys as jf
from jeffreys.numerics import noncentral_tails as tails

ALTERNATIVES = ["two-sided", "greater", "less"]


@pytest.mark.parametrize("row", table("design"))
def test_power_matches_the_reference(row):
    found = jf.design.power(row["n"], row["effect"], groups=row["groups"], threshold=row["threshold"])
    assert [found.p_h1, found.p_h0] == close([row["p_h1"], row["p_h0"]])


@pytest.mark.parametrize(("df", "shift", "t"), [(3, 7.2395, -42.282), (5, 10.462, -2.6567), (30, 9, 2), (1, 0.5, -3)])
def test_noncentral_tails_match_mpmath(df, shift, t):
    def integrand(u):
        square = df * mpmath.exp(2 * u) / 2
        return 2 * mpmath.ncdf(t * mpmath.exp(u) - shift) * square ** (df / 2) * mpmath.exp(-square)

    with mpmath.workdps(40):
        exact = float(mpmath.quad(integrand, [-60, -20, *range(-10, 4)]) / mpmath.gamma(df / 2))
    df, shift, t = map(np.float64, (df, shift, t))
    assert tails._by_quadrature(df, shift, t) == pytest.approx(exact, rel=1e-9, abs=0)
    assert tails.noncentral_cdf(df, -shift, -t) == close(1 - exact, 1e-13)


@pytest.mark.parametrize("alternative", ALTERNATIVES)
def test_chances_exist_for_every_size_and_effect(alternative):
    effects = np.geomspace(1e-6, 100, 60)[:, None] * (-1) ** np.arange(60)[:, None]
    for groups, threshold in ((1, 30), (2, 3)):
        n = np.geomspace(2, 1e12, 150).round()
        found = jf.design.power(n, effects, groups=groups, threshold=threshold, alternative=alternative)
        assert ((found.p_h1 >= 0) & (found.p_h0 >= 0) & (found.p_h1 + found.p_h0 <= 1 + 1e-8)).all()


def raw_studies(effect, looks, groups, alternative, threshold, studies):
    """Each study's outcome and final n, from its own observations and Bayes factors."""
    data = np.random.default_rng(7).normal(size=(2, studies, looks[-1])) + np.reshape([effect, 0], (2, 1, 1))
    log_bf = []
    for n in looks:
        x, y = data[..., :n]
        t = stats.ttest_ind(x, y, axis=1).statistic if groups == 2 else stats.ttest_1samp(x, 0, axis=1).statistic
        log_bf.append(jf.logbf.t(t, *[n] * groups, alternative=alternative))
    signs = np.sign(log_bf) * (np.abs(log_bf) >= np.log(threshold))
    last = np.where(signs.any(axis=0), (signs != 0).argmax(axis=0), len(looks) - 1)
    return signs[last, np.arange(studies)], np.array(looks)[last]


@pytest.mark.parametrize("alternative", ALTERNATIVES)
@pytest.mark.parametrize("groups", [1, 2])
def test_power_matches_raw_studies(groups, alternative):
    outcome, _ = raw_studies(0.25, [45], groups, alternative, 3, 20_000)
    found = jf.design.power(45, 0.25, groups=groups, threshold=3, alternative=alternative)
    assert [found.p_h1, found.p_h0, found.p_inconclusive] == close([np.mean(outcome == k) for k in (1, -1, 0)], 0.012)
    assert found.p_misleading == (found.p_h1 if alternative == "less" else found.p_h0)


@pytest.mark.parametrize(("groups", "alternative", "step"), [(1, "two-sided", 1), (2, "two-sided", 1), (2, "less", 4)])
def test_sequential_matches_raw_studies(groups, alternative, step):
    options = {"groups": groups, "alternative": alternative, "threshold": 3, "studies": 30_000}
    found = jf.design.sequential(-0.4, n_min=3, n_max=20, step=step, **options)
    outcome, n = raw_studies(-0.4, [*range(3, 20, step), 20], **options)
    expected = {"p_h1": np.mean(outcome == 1), "p_h0": np.mean(outcome == -1), "mean_n": n.mean()}
    for name, value in expected.items():
        assert abs(getattr(found, name) - value) < 5 * found.errors[name]


def test_sequential_is_seeded_and_its_errors_are_those_between_seeds():
    runs = [jf.design.sequential(0.3, n_min=10, n_max=30, step=10, studies=500, seed=seed) for seed in range(120)]
    assert (jf.design.sequential(0.3, n_min=10, n_max=30, step=10, studies=500).n == runs[0].n).all()
    for name in ("p_h1", "mean_n"):
        stated = np.mean([run.errors[name] for run in runs])
        assert np.std([getattr(run, name) for run in runs]) == pytest.approx(stated, rel=0.2)


tests = st.fixed_dictionaries(
    {
        "groups": st.sampled_from([1, 2]),
        "threshold": st.floats(1, 100),
        "scale": st.floats(0.05, 3),
        "alternative": st.sampled_from(ALTERNATIVES),
    }
)


@given(st.floats(0.5, 11).map(lambda power: round(10**power)), tests)
def test_a_result_at_alpha_has_the_threshold_as_its_bayes_factor(n, test):
    alpha, side = jf.design.alpha_for(n, **test), {"two-sided": 0, "greater": 1, "less": -1}[test["alternative"]]
    t = stats.t.isf(alpha / (2 - abs(side)), test["groups"] * (n - 1)) * (side or 1)
    log_bf = jf.logbf.t(t, *[n] * test["groups"], scale=test["scale"], alternative=test["alternative"])
    assert log_bf == close(np.log(test["threshold"]), 1e-7)
    assert jf.design.power(n, 0, **test).p_h1 == pytest.approx(alpha, rel=1e-6)


@given(st.just(0) | st.floats(0.01, 5), st.floats(0.01, 0.95), tests)
def test_sample_size_is_the_smallest_that_suffices(effect, power, test):
    effect *= -1 if test["alternative"] == "less" else 1
    n = jf.design.sample_size(effect, power=power, **test)
    chances = jf.design.power(np.unique([*np.geomspace(2, max(2, n - 1), 40).round(), n]), effect, **test)
    assert isinstance(n, int)
    assert (chances.p_compelling[:-1] < power).all()
    assert chances.p_compelling[-1] >= power


def test_arrays_give_what_scalars_give():
    grid = jf.design.power([10, 80, np.nan], [[0], [0.4]], threshold=3)
    assert grid.p_h0[1, 1] == close(jf.design.power(80, 0.4, threshold=3).p_h0)
    assert np.isnan(grid.p_h1[:, 2]).all()
    assert len(grid.to_frame()) == 6
    each = [[jf.design.sample_size(effect, power=power) for effect in (0, 0.2, -3)] for power in (0.5, 0.9)]
    assert jf.design.sample_size([0, 0.2, -3], power=[[0.5], [0.9]]).tolist() == each


def test_a_threshold_that_no_data_can_reach_is_reported():
    found = jf.design.power(20, 0)
    assert (found.p_h0, found.t_h0) == (0, -np.inf)
    assert "no data can give BF01 ≥ 10" in str(found)
    assert jf.design.alpha_for(2, groups=1, threshold=1000) == 0


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        ("sample_size", {"effect": 1e-8}, "No sample of up to"),
        ("sample_size", {"effect": 0.5, "alternative": "less"}, "Change the sign"),
        ("sample_size", {"effect": 0.5, "power": 80}, "between 0 and 1"),
        ("sample_size", {"effect": np.nan}, "not NaN"),
        ("power", {"n": 1, "effect": 0.5}, "n must be at least 2"),
        ("power", {"n": [5, 6], "effect": [1, 2, 3]}, "do not broadcast"),
        ("alpha_for", {"n": 20, "groups": 3}, "groups must be 1"),
        ("alpha_for", {"n": 20, "threshold": 0.1}, "threshold must be at least 1"),
        ("sequential", {"effect": 0, "n_min": 20, "n_max": 10}, "at least n_min"),
        ("sequential", {"effect": 0, "n_min": 20, "n_max": 10**9}, "Look less often"),
        ("sequential", {"effect": 0, "n_min": 5, "n_max": 9, "seed": -1}, "seed must be"),
    ],
)
def test_refusals(function, arguments, message):
    with pytest.raises(jf.InputError, match=message):
        getattr(jf.design, function)(**arguments)


def test_the_command_runs_each_design():
    def printed(words):
        return json.loads(command("design", *words.split(), "--json").out)

    assert printed("--effect 0.4 --power 0.9")["n"] == jf.design.sample_size(0.4, power=0.9)
    assert printed("--effect 0 0.4 --n 30 60")["p_h1"][1][0] == close(jf.design.power(30, 0.4).p_h1)
    assert printed("--n 500 --threshold 3")["alpha"] == close(jf.design.alpha_for(500, threshold=3))
    expected = jf.design.sequential(0.4, n_min=5, n_max=40, seed=3)
    assert printed("--effect 0.4 --n-min 5 --n-max 40 --seed 3") == expected.to_dict()
    assert command("design", "--effect", 0.4, "--n", 30, "--power", 0.8).status == 2

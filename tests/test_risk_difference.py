"""The risk difference, and the test of non-inferiority."""

import json
import pickle

import mpmath as mp
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, stats
from support import close, command

import jeffreys as jf


def below(bound, s1, n1, s2, n2):
    """P(first − second ≤ bound), over the angle θ of the second rate sin²θ, which has no poles."""
    a1, b1 = s1 + 0.5, n1 - s1 + 0.5

    def part(angle):
        first = mp.betainc(a1, b1, 0, min(max(mp.sin(angle) ** 2 + bound, 0), 1), regularized=True)
        return (
            2 * mp.sin(angle) ** (2 * s2) * mp.cos(angle) ** (2 * (n2 - s2)) * first / mp.beta(s2 + 0.5, n2 - s2 + 0.5)
        )

    kink = np.arcsin(np.sqrt(-bound if bound < 0 else 1 - bound))
    with mp.workdps(20):
        return float(mp.quad(part, sorted([*np.linspace(0, np.pi / 2, 13), kink]), maxdegree=5))


@pytest.mark.parametrize("counts", [(27, 60, 13, 60), (0, 50, 6, 50), (0, 20, 0, 30), (9, 9, 0, 4), (0, 50, 25, 50)])
def test_the_interval_holds_what_it_claims(counts):
    row = jf.proportions(counts[::2], counts[1::2]).to_dict()
    found = [below(row[f"risk_difference{end}"], *counts) for end in ("_lower", "", "_upper")]
    assert found == close([0.025, 0.5, 0.975], 1e-7)


@pytest.mark.parametrize("counts", [(42, 50, 43, 50), (0, 30, 0, 30), (5, 40, 35, 40)])
@pytest.mark.parametrize("margin", [0.001, 0.1])
def test_the_bayes_factor_is_the_change_in_odds(counts, margin):
    after, before = below(-margin, *counts), below(-margin, 0, 0, 0, 0)
    above = below(margin, *counts[2:], *counts[:2])  # by itself, since it may be tiny
    result = jf.proportions(counts[::2], counts[1::2], margin=margin, alternative="greater")
    assert result.log_bf10 == close(np.log(above / after * before / (1 - before)), 1e-6)


def test_the_classical_test_is_the_score_at_the_likeliest_null():
    def loss(p):
        return -stats.binom.logpmf(168, 200, p - 0.1) - stats.binom.logpmf(85, 100, p)

    p = optimize.minimize_scalar(loss, bounds=(0.1, 1), options={"xatol": 1e-12}).x
    z = 0.09 / np.sqrt((p - 0.1) * (1.1 - p) / 200 + p * (1 - p) / 100)
    result = jf.proportions([168, 85], [200, 100], margin=0.1, alternative="greater")
    assert (result.statistic, result.p_value) == close((z, stats.norm.sf(z)), 1e-6)


ARM = st.tuples(st.sampled_from([0, 0.01, 0.5, 1]), st.sampled_from([1, 7, 300, 10**6, 10**10]))


@settings(max_examples=15)
@given(ARM, ARM, st.sampled_from([1e-4, 0.1, 0.6]))
def test_failures_mirror_successes(first, second, margin):
    trials = np.array([first[1], second[1]])
    won = np.round(trials * np.array([first[0], second[0]]))
    cures = jf.proportions(won, trials, margin=margin, alternative="greater")
    deaths = jf.proportions(trials - won, trials, margin=margin, alternative="less")
    assert (cures.log_bf10, cures.statistic) == close((deaths.log_bf10, -deaths.statistic), 1e-6)
    rates = (won + 0.5) / (trials + 1)
    assert cures.risk_difference.mean() == close(rates[0] - rates[1], 1e-8)


@pytest.mark.parametrize(("rate", "n", "margin"), [(0.85, 200, 0.1), (0.99, 300, 0.03)])
def test_the_interval_seldom_clears_a_margin_that_is_true(rate, n, margin):
    drawn = np.random.default_rng(0).binomial(n, [rate - margin, rate], (4000, 2))
    counts, times = np.unique(drawn, axis=0, return_counts=True)
    cleared = jf.proportions(counts, n).risk_difference.interval()[0] > -margin
    assert 0.015 < times[cleared].sum() / times.sum() < 0.04


def test_the_lift_of_a_margin_test_has_the_same_priors():
    result = jf.proportions([3, 0], [40, 25], margin=0.1, alternative="less")
    rates = np.random.default_rng(0).beta([3.5, 0.5], [37.5, 25.5], (200_000, 2))
    assert np.mean(rates[:, 0] / rates[:, 1] - 1 < result.lift) == pytest.approx(0.5, abs=0.005)
    assert np.mean(rates[:, 0] > rates[:, 1]) == pytest.approx(result.p_first_better, abs=0.005)


def test_rows_groups_and_the_command_agree(tmp_path):
    rng = np.random.default_rng(1)
    rows = pd.DataFrame({"cured": rng.random(120) < 0.8, "arm": ["new", "old"] * 60, "site": np.repeat(["a", "b"], 60)})
    options = {"group": "arm", "margin": 0.15, "alternative": "greater"}
    one = jf.proportions("cured", data=rows[:60], **options)
    assert jf.proportions("cured", data=rows, by="site", **options).log_bf10[0] == close(one.log_bf10)
    assert one.history.log_bf10[-1] == close(one.log_bf10)
    assert (
        "new is non-inferior to old, at a margin of 15 percentage points"
        in pickle.loads(pickle.dumps(one)).conclusion()
    )
    rows[:60].to_csv(tmp_path / "trial.csv", index=False)
    words = "--outcome", "cured", "--group", "arm", "--margin", "15%", "--alternative", "greater", "--json"
    assert json.loads(command("proportions", tmp_path / "trial.csv", *words).out)["log_bf10"] == close(one.log_bf10)


def test_clustered_rows_widen_the_interval():
    rows = [1, 30, 12, 25, 4, 2, 9, 0, 21, 3], [40, 45, 30, 38, 50, 41, 35, 44, 39, 48]
    options = {"group": list("aaaaabbbbb"), "margin": 0.05, "alternative": "greater"}
    by_trial, by_row = (jf.proportions(*rows, unit=unit, **options) for unit in ("trial", "row"))
    assert np.ptp(by_row.risk_difference.interval()) > 3 * np.ptp(by_trial.risk_difference.interval())
    assert by_row.log_bf10 < by_trial.log_bf10
    assert "N = 10, with 410 trials" in by_row.apa()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"margin": 0.1}, "needs a direction"),
        ({"margin": 10, "alternative": "less"}, "0.1 for 10 points"),
        ({"margin": -0.1, "alternative": "less"}, "between 0 and 1"),
        ({"margin": 0.1, "alternative": "less", "lift": 0.02}, "Leave out scale, lift"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(jf.InputError, match=message):
        jf.proportions([5, 6], [10, 10], **options)

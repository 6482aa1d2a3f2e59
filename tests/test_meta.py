"""Meta-analysis against sums over plain grids, against R bayesmeta, and as users meet it."""

import json
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats
from support import ROOT, close, command

import jeffreys as jf

STUDIES = ROOT / "examples/studies.csv"
ESTIMATE, SE = np.array([0.1, 0.6, 0.35, -0.1]), np.array([0.1, 0.15, 0.2, 0.12])
T, N = np.array([2.4, -0.6, 1.9, 1.0]), np.array([6, 25, 12, 40])
STEPS = np.linspace(-7, 7, 281)
MU, TAU = 0.1 * np.sinh(STEPS)[:, None], np.exp(np.linspace(-6, 5, 67))
MU_WEIGHT = stats.cauchy.pdf(MU, 0, 0.5**0.5) * np.hypot(0.1, MU) * 0.05
TAU_WEIGHT = stats.invgamma.pdf(TAU, 1, scale=0.15) * TAU / 6


def of_estimates(mu, tau):
    return np.prod([stats.norm.pdf(y, mu, np.hypot(se, tau)) for y, se in zip(ESTIMATE, SE, strict=True)], axis=0)


def of_t(mu, tau):
    """Given its sample's sd s, a study's t·s is normal."""
    s, total = np.linspace(0, 4, 161)[1:], 1
    for t, n in zip(T, N, strict=True):
        weight = stats.chi.pdf(s, n - 1, scale=(n - 1) ** -0.5) * s
        mean, sd = np.expand_dims(mu * n**0.5, -1), np.expand_dims(np.sqrt(1 + n * tau**2), -1)
        total = total * (np.exp(-(((t * s - mean) / sd) ** 2) / 2) / sd @ weight)
    return total


@pytest.mark.parametrize(
    ("likelihood", "studies", "prediction_error"),
    [(of_estimates, {"estimate": ESTIMATE, "se": SE}, 1e-6), (of_t, {"t": T, "n1": N}, 1e-3)],
)
def test_everything_agrees_with_a_grid(likelihood, studies, prediction_error):
    fixed, random = likelihood(MU, 0.0) * MU_WEIGHT, likelihood(MU, TAU) * MU_WEIGHT * TAU_WEIGHT
    f0, f1, r0, r1 = likelihood(0.0, 0.0), fixed.sum(), likelihood(0.0, TAU) @ TAU_WEIGHT, random.sum()
    result, only_random = jf.meta(**studies), jf.meta(**studies, model="random")
    assert [result.bf10, only_random.bf10] == close([(f1 + r1) / (f0 + r0), r1 / r0], 1e-6)
    assert jf.meta(**studies, model="fixed").bf10 == close(f1 / f0, 1e-6)
    assert result.log_heterogeneity_bf == close(np.log((r0 + r1) / (f0 + f1)), 1e-6)
    assert result.posterior.mean() == close(((fixed * MU).sum() + (random * MU).sum()) / (f1 + r1), 1e-6)
    assert result.tau.mean() == close((random * TAU).sum() / r1, 1e-6)
    below = (random * special.ndtr((0.1 - MU) / TAU)).sum() / r1
    assert only_random.predictive().cdf(0.1) == close(below, prediction_error)


def test_the_jeffreys_prior_agrees_with_bayesmeta_and_a_grid():
    result = jf.meta(estimate=ESTIMATE, se=SE, prior="jeffreys")
    assert result.tau.quantiles(0.5, 0.025, 0.975) == close([0.3150271, 0.1033396, 1.1360780], 1e-7)
    tau = np.exp(np.linspace(-14, 12, 400))
    w = 1 / (SE**2 + tau[:, None] ** 2)
    mean, variance = w @ ESTIMATE / w.sum(1), 1 / w.sum(1)
    misfit = (w * (ESTIMATE - mean[:, None]) ** 2).sum(1)
    weight = tau**2 * np.sqrt((w**2).sum(1) * w.prod(1) * variance) * np.exp(-misfit / 2)
    for found, spread in ((result.posterior, variance), (result.predictive(), variance + tau**2)):
        assert np.average(special.ndtr((found.icdf(0.975) - mean) / spread**0.5), weights=weight) == close(0.975)


@pytest.mark.parametrize("options", [{}, {"alternative": "less"}, {"null_interval": (-0.1, 0.2)}, {"location": 3}])
def test_the_fixed_model_is_one_shared_effect(options):
    assert jf.meta(T, N, model="fixed", **options).log_bf10 == close(jf.logbf.meta(T, N, **options))


@settings(max_examples=15)
@given(st.integers(-20, 20), st.integers(1, 30), st.integers(0, 999), st.sampled_from([1, 3, np.inf]))
def test_units_and_order_change_nothing(power, count, seed, prior_df):
    rng, unit = np.random.default_rng(seed), 10.0**power
    y, se = rng.standard_t(2, count), rng.lognormal(-2, 1.5, count)
    plain = jf.meta(estimate=y, se=se, scale=1, prior_df=prior_df)
    other = jf.meta(estimate=y[::-1] * unit, se=se[::-1] * unit, scale=unit, prior_df=prior_df)
    assert [other.log_bf10, other.tau.median() / unit] == close([plain.log_bf10, plain.tau.median()], 1e-7)
    assert other.predictive().icdf(0.9) / unit == close(plain.predictive().icdf(0.9), 1e-7)


def test_the_flip_scale_flips_the_verdict():
    studies = {"estimate": "d", "se": "se", "data": STUDIES, "model": "fixed"}
    assert jf.meta(**studies, scale=jf.meta(**studies).paradox.flip_scale).log_bf10 == close(0, 1e-6)
    result = jf.meta(estimate=ESTIMATE, se=SE)
    assert result.test.at_scale(np.float64(2)) == close(jf.meta(estimate=ESTIMATE, se=SE, scale=2).log_bf10)


def test_labels_follow_their_studies():
    result = jf.meta(estimate=[0.1, np.nan, 0.3, 0.2], se=0.1, label=["$a$", "b", None, "<d>"])
    assert (result.studies().label.tolist(), result.dropped) == (["$a$", "Study 3", "<d>"], 1)
    assert [tick.get_text() for tick in jf.plot(result).axes[0].get_yticklabels()][2:] == [
        "<d>",
        "Mean effect",
        "A new study",
    ]


@pytest.mark.parametrize("options", [["--model", "fixed"], ["--prior", "jeffreys"], ["--alternative", "less"]])
def test_the_command_writes_a_report_and_a_table(options, tmp_path):
    words = "meta", STUDIES, "--estimate", "d", "--se", "se", "--label", "study", *options
    done = json.loads(command(*words, "--json", "--report", tmp_path / "a.html", "--output", tmp_path / "a.csv").out)
    assert done["predictive_lower"] <= done["effect_lower"] < done["effect_median"] > 0
    assert "Each study, the mean effect" in (tmp_path / "a.html").read_text(encoding="utf-8")


def test_an_estimate_survives_pickling():
    result = jf.meta(T, N, prior="jeffreys")
    assert str(result) == str(pickle.loads(pickle.dumps(result)))


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"estimate": [1, 2]}, "estimate with se"),
        ({"t": [1, 2], "n1": 9, "se": 1}, "either"),
        ({"estimate": [1, 2], "se": [1, 0]}, "se must be"),
        ({"estimate": [-15, -20], "se": [5, 9]}, "not standardised"),
        ({"estimate": [1, 2], "se": 1, "label": ["a"]}, "one name for each"),
        ({"estimate": [1, 2], "se": 1, "model": "mixed"}, "model"),
        ({"estimate": [1], "se": 1, "prior": "jeffreys"}, "at least 2"),
        ({"estimate": [1, 2], "se": 1, "prior": "jeffreys", "scale": 1}, "tests nothing"),
        ({"estimate": np.zeros(20_000), "se": 1}, "limit"),
    ],
)
def test_bad_input_is_named(options, named):
    with pytest.raises(jf.InputError, match=named):
        jf.meta(**options)


def test_few_studies_are_estimated_under_the_jeffreys_prior():
    few = {"estimate": [0.5, 0.55, 0.4], "se": 0.2}
    result, jeffreys = jf.meta(**few), jf.meta(**few, prior="jeffreys").to_dict()
    names = [f"{name}_upper" for name in ("effect", "tau", "predictive")]
    assert [result.to_dict()[name] for name in names] == close([jeffreys[name] for name in names])
    assert result.posterior.interval()[1] < result.effect.interval()[1]
    assert "under the Jeffreys prior" in result.apa()
    chosen = jf.meta(**few, scale=0.5)
    assert chosen.effect is chosen.posterior


@pytest.mark.parametrize(
    ("estimate", "se", "warns"),
    [([0.5, 0.55, 0.4], 0.2, True), ([0.5, 0.55, 0.4], 0.05, False), ([0.1, 0], 0.2, False)],
)
def test_a_caution_needs_evidence_that_the_classical_test_does_not_bear_out(estimate, se, warns):
    assert bool(jf.meta(estimate=estimate, se=se).caution) == warns

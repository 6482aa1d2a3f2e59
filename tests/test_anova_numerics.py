"""The ANOVA's integrals, against the model's definition and against each other."""

from functools import partial

import numpy as np
import pytest
from anova_designs import Definition, design, sparse_design
from hypothesis import given, settings
from hypothesis import strategies as st
from support import close

import jeffreys as jf
from jeffreys.integrate import quasi_random
from jeffreys.linear.anova import completion, fit, sampling
from jeffreys.linear.anova.crossed import likelihoods

as_defined = partial(jf.anova, average=False, equal_var=True)


@pytest.fixture
def sampled(monkeypatch):
    """Run an ANOVA as though its design were not orthogonal."""

    def run(*args, **options):
        with monkeypatch.context() as patch:
            patch.setattr(fit, "strata_of", lambda layout: None)
            return as_defined(*args, **options)

    return run


def by_definition(data, terms, result, step=0.4, **options):
    null = list(result.random_terms)
    full, empty = (Definition(data, model, **options).log_marginal(step) for model in ([*terms, *null], null))
    return full - empty


@pytest.mark.parametrize(
    ("data", "formula", "random"),
    [
        (design(3, between={"a": 2, "b": 3}), "y ~ a * b", None),
        (design(4, {"a": 3}), "y ~ a", "id"),
        (design(3, {"a": 2}, trials=2), "y ~ a", "id"),
        (design(3, between={"a": 2}, trials=2, effect=4), "y ~ a", "id"),
        (design(5, between={"a": 4}, missing=0.3), "y ~ a", None),
    ],
    ids=["between", "repeated", "slopes", "nested", "unequal"],
)
def test_quadrature_meets_the_definition(data, formula, random):
    result = as_defined(formula, data, random=random)
    assert not result.error.any()
    assert result.log_bf10(result.terms) == pytest.approx(by_definition(data, result.terms, result), abs=2e-6)


@pytest.mark.parametrize(
    ("data", "formula", "options"),
    [
        (design(3, between={"a": 2, "b": 3}).iloc[1:], "y ~ a * b", {}),
        (design(4, {"a": 2}, trials=2, missing=0.2), "y ~ a", {"random": "id"}),
        (design(6, between={"a": 3}), "y ~ a", {"covariates": ["x", "z"]}),
        (design(6, between={"a": 3}), "y ~ a * x", {"covariates": "x"}),
    ],
    ids=["between", "slopes", "covariates", "slopes of a covariate"],
)
def test_sampling_meets_the_definition(data, formula, options):
    result = as_defined(formula, data, **options)
    assert not result.orthogonal
    assert 0 < result.error.max() <= 2.5e-4
    assert result.log_bf10(result.terms) == pytest.approx(by_definition(data, result.terms, result), abs=1e-3)


@pytest.mark.parametrize("scale", [0.05, 1, 20])
def test_half_cauchy_quadrature_meets_the_definition(scale):
    data = design(3, {"a": 2}, trials=2)
    result = as_defined("y ~ a", data, random="id", random_prior="half-cauchy", random_scale=scale)
    expected = by_definition(data, ["a"], result, half_cauchy=True, scales=(0.5, scale, 1))
    assert not result.error.any()
    assert result.log_bf10(["a"]) == pytest.approx(expected, abs=2e-6)


def test_a_random_slope_of_a_covariate_meets_the_definition():
    data = design(4, trials=4, missing=0.1)
    result = jf.anova("y ~ x", data, random="id", covariates="x")
    assert result.random_terms == ("id", "id:x")
    assert result.log_bf10(["x"]) == pytest.approx(by_definition(data, ["x"], result, half_cauchy=True), abs=1e-3)


def full_likelihood(monkeypatch, *args, **options):
    found = []

    def capture(layout, products, models, scales, *_, **__):
        found.append(likelihoods(products, scales)(layout.fixed))
        return np.zeros((2, len(models)))

    monkeypatch.setattr(fit, "log_bayes_factors", capture)
    as_defined(*args, **options)
    return found[0]


def test_likelihood_of_crossed_random_factors_with_missing_cells(monkeypatch):
    data = design(3, {"a": 2, "b": 3}, {"c": 2}, trials=3, missing=0.4)
    likelihood = full_likelihood(monkeypatch, "y ~ a * b + c + a * x", data, random=["id", "trial"], covariates="x")
    names = [term.name if term else "x" for term in likelihood.terms]
    assert {"id:a:b", "trial:c", "trial:a:b", "id:x", "trial:a:x"} <= set(names)
    log_g = np.random.default_rng(0).normal(0, 2, (5, len(names)))
    log_det, log_residual = likelihood.exact(log_g)
    expected = Definition(data, [*names, "a:x"], ("id", "trial")).log_b(np.exp(log_g))
    assert -log_det / 2 - likelihood.power * log_residual == close(expected)


def test_series_is_of_third_order(monkeypatch):
    data = design(10, {"a": 2, "b": 3}, missing=0.2)
    likelihood = full_likelihood(monkeypatch, "y ~ a * b", data, random="id")
    likelihood.expand(np.zeros(6), 3)
    log_g = np.outer([0.1, 0.05], [1, -1, 0.5, 1, 0, 2])
    far, near = np.transpose(likelihood.series(log_g)) - np.transpose(likelihood.exact(log_g))
    assert far / near == pytest.approx([16, 16], rel=0.2)


def test_series_of_crossed_random_factors_is_of_third_order(monkeypatch):
    data = design(5, {"a": 2, "b": 2}, trials=4, missing=0.3)
    likelihood = full_likelihood(monkeypatch, "y ~ a * b", data, random=["id", "trial"], covariates="x")
    size = len(likelihood.terms)
    likelihood.expand(np.zeros(size), 3)
    log_g = np.outer([0.1, 0.05], np.random.default_rng(0).normal(size=size))
    far, near = np.transpose(likelihood.series(log_g)) - np.transpose(likelihood.exact(log_g))
    assert far / near == pytest.approx([16, 16], rel=0.2)


@pytest.fixture
def completed(monkeypatch):
    """Run an ANOVA by completing its design, however small it is, and never by the general method."""

    def run(*args, **options):
        with monkeypatch.context() as patch:
            patch.setattr(completion, "_MISSING_SHARES", [(0, 0.3)])
            patch.setattr(sampling, "_by_sampling", None)
            return as_defined(*args, tolerance=1e-3, **options)

    return run


@pytest.mark.parametrize(
    ("data", "formula", "options"),
    [
        (design(3, between={"a": 2, "b": 3}).iloc[1:], "y ~ a * b", {}),
        (design(6, {"a": 3}).drop([0, 4]), "y ~ a", {"random": "id"}),
        (design(4, {"a": 2}, trials=2).drop([0, 7]), "y ~ a", {"random": "id"}),
        (design(4, {"a": 2}, {"b": 2}).query("id > 0"), "y ~ a + b", {"random": "id"}),
    ],
    ids=["between", "repeated", "slopes", "unequal groups"],
)
def test_completing_a_design_meets_the_definition(completed, data, formula, options):
    result = completed(formula, data, **options)
    expected = by_definition(data, result.terms, result)
    assert result.log_bf10(result.terms) == pytest.approx(expected, abs=4 * result.error[-1] + 1e-5)


@pytest.mark.parametrize("effect", [0, 3])
def test_completing_a_design_has_an_honest_error(completed, effect):
    data = design(8, {"a": 2, "b": 3}, {"g": 2}, effect=effect).iloc[6:].drop([9, 40, 41])
    general = as_defined("y ~ a * b + g", data, random="id", tolerance=1e-4)
    runs = [completed("y ~ a * b + g", data, random="id", seed=seed) for seed in range(8)]
    scores = [(run.log_bf - general.log_bf)[1:] / np.hypot(run.error, general.error)[1:] for run in runs]
    assert 0.4 < np.sqrt(np.mean(np.square(scores))) < 1.6


@pytest.mark.parametrize("seed", range(3))
def test_a_factor_that_varies_within_few_subjects_meets_the_definition(seed):
    data = design(12, {"a": 2}, trials=3, effect=2, seed=seed)
    subject, level = (data[name].factorize()[0] for name in ("id", "a"))
    data = data.assign(y=data.y + 3 * np.sin(subject))[(subject < 2) | (level == subject % 2)]
    result = as_defined("y ~ a", data, random="id", random_prior="inverse-gamma")
    assert result.log_bf10(["a"]) == pytest.approx(by_definition(data, ["a"], result), abs=4 * result.error.max())


@pytest.mark.parametrize("seed", [6, 7])
def test_slopes_that_can_stand_in_for_the_error_meet_the_definition(seed):
    data = design(27, {"a": 3, "b": 3}, effect=1, seed=seed)
    own_cell = (data.a == data.id % 3) & (data.b == data.id // 3 % 3)
    data = data.assign(y=data.y + 3 * np.sin(data.id))[own_cell | (data.index % 19 == 0)]
    result = as_defined("y ~ a + b", data, random="id")
    assert set(result.random_terms) == {"id", "id:a", "id:b"}
    expected = by_definition(data, ["a"], result, step=0.8)
    assert result.log_bf10(["a"]) == pytest.approx(expected, abs=4 * result.error.max())


@pytest.mark.parametrize("seed", [213, 462, 686], ids=["long ridge", "idle proposal", "slopes not scarce"])
def test_a_sparse_design_meets_the_definition(seed):
    data = sparse_design(seed).groupby(["id", "a", "b"], as_index=False).y.mean()
    result = as_defined("y ~ a * b", data, random="id")
    expected = by_definition(data, ["a"], result, step=0.8)
    assert result.log_bf10(["a"]) == pytest.approx(expected, abs=4 * result.error.max())


def test_a_hard_design_falls_back_on_the_wider_tolerance(monkeypatch):
    monkeypatch.setattr(quasi_random, "_MOST_BLOCKS", 1)
    data = design(8, {"a": 2, "b": 2}).iloc[3:]
    with pytest.raises(jf.AccuracyError):
        jf.anova("y ~ a * b", data, random="id", tolerance=2.5e-4)
    assert 2.5e-4 < jf.anova("y ~ a * b", data, random="id").error.max() <= 2.5e-3


def test_shares_that_add_up_to_one_have_no_f_test_of_their_total():
    data = design(30, {"a": 3, "b": 2})
    shares = np.exp(data.y) / np.exp(data.y).groupby([data.id, data.a]).transform("sum")
    found = jf.anova("y ~ a * b", data.assign(y=shares), random="id")
    assert np.isnan(list(found.f.values())).tolist() == [True, False, False]


def test_a_response_that_is_repeated_within_subjects_is_refused():
    data = design(8, {"a": 2, "b": 2}).iloc[3:]
    with pytest.raises(jf.InputError, match="never varies within one 'id'"):
        jf.anova("y ~ a * b", data.assign(y=data.groupby("id").y.transform("mean")), random="id")


def test_a_large_design_has_a_wider_tolerance_unless_one_is_given():
    data = design(8, {"a": 2}, trials=8).query("(id + trial) % 2 == a").iloc[1:]
    usual, tight = (jf.anova("y ~ a", data, random=["id", "trial"], tolerance=t) for t in (None, 2.5e-4))
    assert tight.error.max() <= 2.5e-4 < usual.error.max() <= 2.5e-3
    assert usual.log_bf == pytest.approx(tight.log_bf, abs=4 * usual.error.max())


ITEMS = design(5, {"a": 2}, trials=4).assign(item=lambda data: data.a * 4 + data.trial)
SCHOOLS = design(3, between={"a": 2, "b": 3}, trials=2).assign(school=lambda data: data.a * 3 + data.b)
CONFOUNDED = design(3, between={"a": 2, "b": 2, "c": 2}).assign(id=lambda d: d.number * 2 + (d.a + d.b + d.c) % 2)


@pytest.mark.parametrize(
    ("data", "formula", "options"),
    [
        (design(8, {"a": 3}, {"b": 2}, trials=2, effect=2), "y ~ a * b", {"random": "id"}),
        (design(4, {"a": 2}, trials=2, effect=6), "y ~ a", {"random": "id", "scale": 0.1}),
        (design(5, between={"a": 4}, trials=2, effect=100), "y ~ a", {"random": "id"}),
        (design(5, {"a": 2}, trials=4), "y ~ a", {"random": ["id", "trial"]}),
        (design(16, {"a": 2}, trials=14, effect=2), "y ~ a", {"random": ["id", "trial"]}),
        (ITEMS, "y ~ a", {"random": ["id", "item"]}),
        (SCHOOLS, "y ~ a", {"random": ["id", "school"]}),
        (CONFOUNDED, "y ~ a * b * c", {"random": "id", "random_slopes": False}),
        (design(2000, {"a": 2, "b": 2}, trials=5), "y ~ a + b", {"random": "id"}),
    ],
    ids=["mixed", "two peaks", "huge effect", "crossed", "rival slopes", "items", "nested", "confounded", "large"],
)
def test_both_methods_agree_on_orthogonal_designs(sampled, data, formula, options):
    exact = as_defined(formula, data, **options)
    assert exact.orthogonal
    assert not exact.error.any()
    assert sampled(formula, data, tolerance=2.5e-4, **options).log_bf == pytest.approx(exact.log_bf, abs=1e-3)


def test_quadrature_follows_a_chance_small_error():
    data = design(2, {"a": 3, "b": 2}, effect=0).assign(y=lambda data: data.y + 2000 * data.id)
    assert as_defined("y ~ a * b", data, random="id").orthogonal


@pytest.mark.parametrize(
    ("data", "random"), [(design(4, between={"a": 2, "b": 3}, effect=1), None), (design(8, {"a": 3}, {"b": 2}), "id")]
)
def test_the_standard_error_is_honest(sampled, data, random):
    exact = as_defined("y ~ a * b", data, random=random).log_bf[-2:]
    runs = [sampled("y ~ a * b", data, random=random, seed=seed) for seed in range(20)]
    misses = np.array([run.log_bf[-2:] - exact for run in runs])
    scores = misses / [run.error[-2:] for run in runs]
    assert 0.6 < np.sqrt(np.mean(scores**2)) < 1.5
    assert abs(misses).max() < 1e-3


def test_the_series_correction_is_unbiased(monkeypatch):
    data = design(12, {"a": 2, "b": 2}, missing=0.2)
    usual = as_defined("y ~ a + b", data, random="id")
    monkeypatch.setattr(sampling, "_ALWAYS_CHECKED", 1e-30)
    assert as_defined("y ~ a + b", data, random="id").log_bf == pytest.approx(usual.log_bf, abs=1e-3)


@settings(max_examples=25)
@given(st.integers(2, 3000), st.integers(0, 3), st.floats(0, 50), st.floats(0.02, 20), st.integers(0, 99))
def test_two_groups_are_a_t_test(n, fewer, effect, scale, seed):
    data = design(n + fewer, between={"a": 2}, effect=effect, seed=seed).iloc[fewer:]
    expected = jf.ttest("y", data=data, group="a", equal_var=True, scale=scale * 2**0.5)
    result = as_defined("y ~ a", data, scale=scale)
    assert result.log_bf10(["a"]) == pytest.approx(expected.log_bf10, abs=1e-6, rel=1e-9)
    assert result.f["a"] == close(expected.statistic**2, 1e-7)


@pytest.mark.parametrize("missing", [0, 0.15])
def test_order_labels_origin_and_unit_do_not_matter(missing):
    data = design(6, {"a": 3}, {"b": 2}, missing=missing)
    other = data.sample(frac=1, random_state=0).assign(y=lambda d: (d.y + 1e6) * 1e200, id=lambda d: -d.id)
    first, second = (as_defined("y ~ a * b", frame, random="id") for frame in (data, other))
    assert second.log_bf == close(first.log_bf, 1e-6)

"""Descriptives, effect sizes, estimates, simple effects, contrasts and lme4's random terms."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from anova_designs import design
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from support import ROOT, close, command

import jeffreys as jf

SEARCH = ROOT / "examples/search.csv"
MIXED = design(7, {"a": 2, "b": 3}, {"g": 2}, trials=2).assign(y=lambda d: 500 + 40 * d.y)
UNEQUAL = design(9, between={"a": 2, "b": 3}, missing=0.25).assign(y=lambda d: 3 * d.y - 70)
ITEMS = design(8, {"a": 2}, trials=6).rename(columns={"trial": "item"})


def least_squares(data, columns, rows):
    """Estimates of `rows` @ coefficients, with their errors and degrees of freedom."""
    x = np.column_stack(columns).astype(float)
    coefficients, (squares,), *_ = np.linalg.lstsq(x, data.y)
    df, rows = len(x) - x.shape[1], np.array(rows, float)
    return rows @ coefficients, np.sqrt(np.diag(rows @ np.linalg.inv(x.T @ x) @ rows.T) * squares / df), df


@pytest.mark.parametrize("options", [{}, {"average": False}, {"random_slopes": False}])
def test_descriptives_count_each_subject_once(options):
    data = MIXED.iloc[3:]
    expected = data.groupby(["g", "a", "id"]).y.mean().groupby(["g", "a"]).agg(["size", "mean", "std"]).reset_index()
    found = jf.anova("y ~ g + a", data, random="id", **options).descriptives()
    assert list(found) == ["g", "a", "n", "mean", "sd"]
    assert found.to_numpy(float) == close(expected.to_numpy())


@pytest.mark.parametrize("covariates", [None, "x"])
def test_descriptives_of_rows(covariates):
    found = jf.anova("y ~ n * b", UNEQUAL.rename(columns={"a": "n"}), covariates=covariates).descriptives()
    assert list(found) == ["n_level", "b", "n", "mean", "sd"]
    expected = UNEQUAL.groupby(["a", "b"]).y.agg(["size", "mean", "std"]).reset_index()
    assert found.to_numpy(float) == close(expected.to_numpy())


def test_effect_sizes_of_one_factor_follow_from_the_sums_of_squares():
    within = ((UNEQUAL.y - UNEQUAL.groupby("a").y.transform("mean")) ** 2).sum()
    total, error = UNEQUAL.y.var() * (len(UNEQUAL) - 1), within / (len(UNEQUAL) - 2)
    for equal_var in (True, False):
        found = jf.anova("y ~ a", UNEQUAL, equal_var=equal_var).effects().iloc[0]
        assert found.partial_eta_squared == close(1 - within / total)
        assert found.partial_omega_squared == close((total - within - error) / (total + error))


@pytest.mark.parametrize("seed", [3, 13])
def test_a_design_with_almost_no_error_left_has_intervals(seed):
    data = design(8, {"a": 5}, trials=2, seed=seed)
    data = data[(data.a == data.id % 5) | ((data.id < 2) & (data.a == data.id + 2))]
    found = jf.anova("y ~ a", data, random="id").estimates()
    assert ((found.lower < found.estimate) & (found.estimate < found.upper)).all()


def test_estimates_are_adjusted_for_a_covariate_and_weigh_levels_equally():
    d = UNEQUAL
    columns = [d.a == 0, d.a == 1, d.b == 1, d.b == 2, d.x - d.x.mean()]
    value, error, df = least_squares(d, columns, [[1, 0, 1 / 3, 1 / 3, 0], [0, 1, 1 / 3, 1 / 3, 0]])
    found = jf.anova("y ~ a + b", d, covariates="x", equal_var=True).estimates("a")
    assert (
        close(np.array([value, *stats.t.interval(0.95, df, value, error)]))
        == found[["estimate", "lower", "upper"]].to_numpy().T
    )


def test_estimates_within_subjects_have_the_error_of_their_condition():
    means = MIXED[MIXED.b == 2].groupby(["g", "id"], as_index=False).y.mean()
    value, error, df = least_squares(means, [means.g == 0, means.g == 1], np.eye(2))
    found = jf.anova("y ~ g * a * b", MIXED, random="id", equal_var=True).estimates("b", "g").query("b == 2")
    assert close(np.array([value, error, [df, df]])) == found[["estimate", "se", "df"]].to_numpy().T


def test_estimates_use_each_groups_variance_where_they_differ():
    data = UNEQUAL.assign(y=(UNEQUAL.y + 70) * (1 + 9 * (UNEQUAL.b == 2)))
    assert jf.anova("y ~ b", data).estimates().se.tolist() == close(data.groupby("b").y.sem().tolist())


def test_a_group_that_lacks_a_condition_does_not_shift_its_estimate():
    data = MIXED.query("b + g > 0")
    first, second = (jf.anova("y ~ b + g", d, random="id") for d in (data, data.assign(y=data.y + 100 * data.g)))
    assert (second.estimates("b").estimate - first.estimates("b").estimate).tolist() == close([50] * 3, 1e-3)


def test_estimates_of_subjects_and_items():
    study = jf.anova("y ~ a", ITEMS, random=["id", "item"])
    found = study.estimates("a")
    assert found.estimate.tolist() == close(ITEMS.groupby("a").y.mean().tolist(), 1e-6)
    assert study.post_hoc().difference[0] == close(-np.diff(found.estimate)[0], 1e-6)
    assert (found.se > ITEMS.groupby("a").y.sem()).all()


def test_post_hoc_differences_are_in_the_units_of_the_response():
    means = MIXED.pivot_table("y", "id", "a")
    row, change = jf.anova("y ~ a * b", MIXED, random="id").post_hoc("a").iloc[0], means[0] - means[1]
    interval = stats.ttest_1samp(change, 0).confidence_interval()
    expected = [change.mean(), *interval, change.mean() / change.std()]
    assert row[["difference", "lower", "upper", "d"]].tolist() == close(expected)


@pytest.mark.parametrize(("factor", "at"), [("a", ["g"]), ("g", ["b"]), ("b", ["a", "g"])])
def test_simple_effects_are_the_tests_of_the_data_at_each_level(factor, at):
    found = jf.anova("y ~ g * a * b", MIXED, random="id").post_hoc(factor, at=at)
    for row in found.to_dict("records"):
        part = MIXED[(MIXED[at] == [row[name] for name in at]).all(axis=1)]
        means = part.groupby([factor, "id"], as_index=False).y.mean()
        pair = None if factor == "g" else "id"
        expected = jf.ttest("y", data=means, group=factor, levels=[row["first"], row["second"]], pair=pair)
        assert row["log_bf10"] == close(expected.log_bf10)
    assert len(found) == {"a": 2, "g": 3, "b": 12}[factor]


def test_simple_effects_skip_levels_that_are_absent():
    found = jf.anova("y ~ a + C(b)", UNEQUAL.query("a + b > 0")).post_hoc("b", at="a")
    assert found[["a", "first", "second"]].to_numpy().tolist() == [[0, 1, 2], [1, 0, 1], [1, 0, 2], [1, 1, 2]]


@settings(max_examples=15)
@given(st.floats(0.05, 0.95), st.floats(0.01, 100), st.sampled_from(["two-sided", "greater", "less"]))
def test_a_contrast_within_subjects_is_the_t_test_of_their_scores(share, size, alternative):
    weights, options = size * np.array([-share, share - 1, 1]), {"alternative": alternative, "scale": 0.4}
    found = jf.anova("y ~ b", MIXED, random="id").contrast("b", dict(enumerate(weights)), **options)
    scores = MIXED.pivot_table("y", "id", "b") @ weights / size
    expected = jf.ttest(scores, **options)
    assert (found.log_bf10, found.p_value, found.n) == close((expected.log_bf10, expected.p_value, 14))
    assert found.to_dict()["difference"] == close(scores.mean())


def test_a_contrast_between_subjects():
    found = jf.anova("y ~ b", UNEQUAL, equal_var=True).contrast("b", {0: 1, 1: 1, 2: -2})
    value, error, df = least_squares(UNEQUAL, [UNEQUAL.b == level for level in range(3)], [[0.5, 0.5, -1]])
    assert (found.statistic, found.df) == close((value[0] / error[0], df))


@pytest.mark.parametrize("equal_var", [True, False])
@pytest.mark.parametrize("formula", ["y ~ b", "y ~ a * b"])
def test_a_contrast_of_two_levels_is_their_post_hoc_test(formula, equal_var):
    study = jf.anova(formula, UNEQUAL, equal_var=equal_var)
    assert study.contrast("b", {"2": 1, "0": -1}).log_bf10 == close(study.post_hoc("b").log_bf10[1])


@pytest.mark.parametrize(
    ("follow", "message"),
    [
        (lambda study: study.contrast("b", {0: 1, 1: 1, 2: -1}), "must sum to zero.*sum to 1"),
        (lambda study: study.contrast("b", {0: 0}), "must sum to zero"),
        (lambda study: study.contrast("b", {0: 1, 7: -1}), "no level 7"),
        (lambda study: study.contrast("b", {0: 1, "0": -1}), "twice"),
        (lambda study: study.contrast("b", [1, -1, 0]), "must map levels"),
        (lambda study: study.contrast("b", {0: np.nan, 1: 1}), "weight"),
        (lambda study: study.post_hoc("a:b"), "at="),
        (lambda study: study.post_hoc("a", at="a"), "leaves none"),
        (lambda study: study.estimates("c"), "no factor 'c'"),
    ],
)
def test_refusals(follow, message):
    with pytest.raises(jf.InputError, match=message):
        follow(jf.anova("y ~ a * b", UNEQUAL))


CLASSES = design(3, {"a": 2}, {"school": 4}, trials=2)


@pytest.mark.parametrize(
    ("written", "formula", "data", "options"),
    [
        ("y ~ a * b + (a * b | id)", "y ~ a * b", MIXED, {"random": "id"}),
        ("y ~ (1 + a || id) + g * a", "y ~ g * a", MIXED, {"random": "id"}),
        ("y ~ a + (1 | id/a)", "y ~ a", MIXED, {"random": "id"}),
        ("y ~ a * b + (1 | id)", "y ~ a * b", MIXED, {"random": "id", "random_slopes": False}),
        ("y ~ g * a + (a | g:number)", "y ~ g * a", MIXED, {"random": "number", "between": "g"}),
        ("y ~ a + (a | id) + (a | item)", "y ~ a", ITEMS, {"random": ["id", "item"]}),
        ("y ~ a + (a | school/number)", "y ~ a", CLASSES, {"random": ["school", "id"]}),
    ],
)
def test_random_terms_as_lme4_writes_them(written, formula, data, options):
    assert jf.anova(written, data).log_bf == close(jf.anova(formula, data, **options).log_bf, 1e-6)


def test_only_the_written_slopes_are_fitted():
    assert jf.anova("y ~ a + (a | id) + (1 | item)", ITEMS).random_terms == ("id", "item", "id:a")


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ g + (g | id)", {}, "cannot have a slope for 'g'"),
        ("y ~ a + (b | id)", {}, "cannot have a slope for 'b'"),
        ("y ~ a + (1 | a)", {}, "one column of its own"),
        ("y ~ a + (1 | id)", {"random": "id"}, "leave out random"),
        ("y ~ a | id", {}, "own brackets"),
        ("y ~ a * (1 | id)", {}, "own brackets"),
        ("y ~ a + Error(id/a)", {}, 'random="id"'),
        ("y ~ g / id", {}, r"\(1 \| school:class\)"),
    ],
)
def test_random_terms_that_are_refused(formula, options, message):
    with pytest.raises(jf.InputError, match=message):
        jf.anova(formula, MIXED, **options)


@pytest.mark.parametrize(
    ("data", "options", "reason"),
    [
        (MIXED.iloc[6:], {"random": "id"}, "not every id has every condition"),
        (ITEMS, {"random": ["id", "item"]}, "random factors id and item"),
        (ITEMS, {"random": "id", "covariates": "x"}, "a covariate varies within each id"),
    ],
)
def test_the_output_says_why_there_is_no_f_test(data, options, reason):
    assert reason in " ".join(str(jf.anova("y ~ a", data, **options)).split())


def test_a_paper_counts_participants_and_has_no_code_names():
    study = jf.anova("rt ~ cue * C(load)", SEARCH, random="id")
    assert "N = 16;" in study.apa()
    assert "cue × load" in study.apa()
    assert "C(" not in study.apa() + study.conclusion()
    assert str(pickle.loads(pickle.dumps(study))) == str(study)


def test_the_picture_shows_the_cell_means():
    (ax,) = jf.plot(jf.anova("y ~ a * b", UNEQUAL), "data").axes
    assert np.array([line.get_ydata() for line in ax.lines]) == close(UNEQUAL.pivot_table("y", "a", "b").to_numpy())


def test_the_command_saves_every_table(tmp_path):
    words = "anova", SEARCH, "rt ~ age * cue", "--random", "id"
    assert "Simple effects" in command(*words, "--at", "age", "--output", tmp_path / "study.xlsx").out
    sheets = pd.ExcelFile(tmp_path / "study.xlsx", engine="openpyxl").sheet_names
    assert {"Result", "Descriptives", "Terms", "Estimates", "Post hoc", "Simple effects"} <= set(sheets)
    done = command(*words, "--contrast", "cue", "--weights", "invalid=1", "valid=-1", "--json")
    expected = jf.anova("rt ~ age * cue", SEARCH, random="id").post_hoc("cue").log_bf10[0]
    assert json.loads(done.out)["log_bf10"] == close(expected)

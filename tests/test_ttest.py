"""t, z and meta-analytic tests on data, their results and their commands."""

import json
import os
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from support import SLEEP, close, command, table

import jeffreys as jf

X, Y = np.random.default_rng(3).normal([[0.8], [0]], 1, (2, 14))
TESTS = {
    "t": lambda **options: jf.ttest(X, Y, **options),
    "informed": lambda **options: jf.ttest(X, location=0.35, scale=0.102, prior_df=3, **options),
    "unequal": lambda **options: jf.ttest(3 * X[:5], Y, equal_var=False, **options),
    "z": lambda **options: jf.ztest(X, sd=2, **options),
    "meta": lambda **options: jf.meta([2.1, -0.3, 1.1], [8, 50, 20], **options),
}


def test_posterior_table():
    for row in table("t_posterior"):
        posterior = jf.ttest_from_stats(row["t"], row["n1"], row["n2"], alternative=row["alternative"]).posterior
        assert [*posterior.interval(), posterior.median()] == close([row["lower"], row["upper"], row["median"]], 1e-8)


@pytest.mark.parametrize("alternative", ["two-sided", "greater", "less"])
@pytest.mark.parametrize("name", TESTS)
def test_the_savage_dickey_ratio_is_the_bayes_factor(name, alternative):
    result = TESTS[name](alternative=alternative)
    assert result.test.prior.logpdf(np.float64(0)) - result.posterior.logpdf(0) == close(result.log_bf10)


@pytest.mark.parametrize("name", TESTS)
def test_a_result_survives_pickling_and_its_history_ends_at_it(name):
    result = TESTS[name]()
    text, copy = str(result), pickle.loads(pickle.dumps(result))
    assert str(copy) == text
    assert (copy.history.n[-1], copy.history.log_bf10[-1]) == close((result.n, result.log_bf10))


@pytest.mark.parametrize("alternative", ["two-sided", "greater", "less"])
def test_classical_results_match_scipy(alternative):
    pairs = [
        (jf.ttest(X, null=0.2, alternative=alternative), stats.ttest_1samp(X, 0.2, alternative=alternative)),
        (jf.ttest(X, Y, paired=True, alternative=alternative), stats.ttest_rel(X, Y, alternative=alternative)),
        (jf.ttest(X, Y[:9], null=1, alternative=alternative), stats.ttest_ind(X - 1, Y[:9], alternative=alternative)),
    ]
    for ours, theirs in pairs:
        assert (ours.statistic, ours.p_value, ours.df) == close((*theirs, theirs.df))


@given(st.floats(-1e4, 1e4), st.integers(-250, 250), st.randoms(), st.booleans())
def test_shifts_units_and_row_order_change_nothing(shift, power, random, equal_var):
    x, y = (random.sample(list((values + shift) * 10.0**power), len(values)) for values in (X, Y))
    assert jf.ttest(x, y, equal_var=equal_var).log_bf10 == close(jf.ttest(X, Y, equal_var=equal_var).log_bf10)


def test_pairs_are_matched_by_id_and_every_row_is_counted():
    frame = pd.read_csv(SLEEP).sample(frac=1, random_state=0)
    extra = pd.DataFrame(
        {"id": [11, 12, 12, 1], "drug": ["drug1", "drug1", "drug2", "placebo"], "extra": [1, 2, None, 3]}
    )
    data = pd.concat([frame, extra]).astype({"extra": float})
    result = jf.ttest("extra", data=data, group="drug", pair="id", levels=["drug2", "drug1"])
    assert (result.log_bf10, result.statistic) == close((2.8483268091, 4.0621276834))
    assert (result.n, result.dropped, result.excluded) == (10, 3, 1)
    assert "drug2 − drug1" in str(result)
    assert "3 rows dropped" in str(result)


def test_missing_values_in_arrays_are_dropped_and_counted():
    result = jf.ttest([*X, None], np.ma.masked_greater([*Y, 99], 50))
    assert (result.log_bf10, result.n, result.dropped) == close((jf.ttest(X, Y).log_bf10, 28, 2))


@pytest.mark.parametrize(
    ("call", "named"),
    [
        (lambda: jf.ttest([0.1] * 9), "constant"),
        (lambda: jf.ttest([1.1, 2.1, 30.1], [1, 2, 30], paired=True), "constant"),
        (lambda: jf.ttest([1, 2, np.inf]), "infinity"),
        (lambda: jf.ttest([1, 2, np.inf], [0, 3, np.inf], paired=True), "infinity"),
        (lambda: jf.ttest([1, np.nan]), "too few"),
        (lambda: jf.ttest([1, 2, "x"]), "must be a number"),
        (lambda: jf.ttest([1, 2, 4], [1, 2], paired=True), "one length"),
        (lambda: jf.ttest(X, Y, equal_var="False"), "True or False"),
        (lambda: jf.ttest(X, Y, paired="id"), "True or False"),
        (lambda: jf.ttest(X, null=np.nan), "null"),
        (lambda: jf.ttest(X, equal_var=False), "two independent samples"),
        (lambda: jf.ttest(X, [2, 2, 2], equal_var=False), "constant"),
        (lambda: jf.ttest(X, alternatve="less"), "alternatve"),
        (lambda: jf.ttest(X, alternatve=0), "alternatve"),
        (lambda: jf.meta([1, 2], 10, alternatve=0), "alternatve"),
        (lambda: jf.ttest("extra"), "data="),
        (lambda: jf.ttest("extra", data="nowhere.csv"), "nowhere.csv"),
        (lambda: jf.ttest("extar", data=SLEEP), "Did you mean 'extra'"),
        (lambda: jf.ttest("drug", data=SLEEP), "drug1"),
        (lambda: jf.ttest("extra", data=SLEEP, group="id"), "levels"),
        (lambda: jf.ttest("extra", data=SLEEP, group="drug", paired=True), "never matched by their order"),
        (lambda: jf.ttest([1, 2, 3, 5, 8], group=list("aabba"), pair=[1, 2, 1, 2, 2]), "id 2"),
        (lambda: jf.ztest(X, sd=0), "sd"),
        (lambda: jf.meta([1, 2], [10, 10], [10, np.nan]), "n2"),
    ],
)
def test_bad_input_is_named(call, named):
    with pytest.raises(jf.InputError, match=named):
        call()


def test_a_bayes_factor_beyond_floats_is_shown_in_full():
    result = jf.ttest_from_stats(60, 2000, scale=0.707)
    assert result.bf10 == np.inf
    assert "BF10 = 1.09e445" in str(result)
    assert "BF10 = 1.09 × 10^445" in result.apa()
    assert json.loads(result.to_json())["bf10"] is None


def test_labels_stay_text():
    result = jf.ttest(X, group=["<b>", "\x1b[2J"] * 7)
    assert "<b>" not in result._repr_html_()
    assert "\x1b" not in str(result)


def test_a_batch_has_a_row_for_each_test():
    t, n = np.array([2.5, np.nan, -1.0]), np.array([10**5, 10, 4])
    frame = jf.ttest_from_stats(t, n).to_frame(detail=True)
    assert frame.log_bf10.isna().tolist() == frame.effect_median.isna().tolist() == [False, True, False]
    for row in (0, 2):
        single = jf.ttest_from_stats(t[row], n[row]).to_frame()
        pd.testing.assert_frame_equal(frame.iloc[[row]].reset_index(drop=True), single, check_dtype=False, rtol=1e-8)


def test_meta_from_a_table_drops_incomplete_studies(tmp_path):
    (tmp_path / "studies.csv").write_text("t,n\n-0.15,100\n2.39,150\n,80\n2.42,97\n2.43,99\n")
    done = json.loads(
        command(
            "meta", tmp_path / "studies.csv", "--t", "t", "--n1", "n", "--scale", 1, "--model", "fixed", "--json"
        ).out
    )
    assert (done["log_bf10"], done["n"], done["dropped"]) == close((2.9624471591, 4, 1), 1e-7)


@pytest.mark.parametrize(
    ("words", "named"),
    [
        (["ttest"], "Give n1, and either t"),
        (["ttest", SLEEP], "--value"),
        (["ttest", SLEEP, "--value", "extra", "--t", 2], "--t"),
        (["ttest", "--t", "two", "--n", 9], "two"),
        (["ttest", "--t", 2, "--n", 9, "--scale", "inf"], "improper"),
        (["ztest", SLEEP, "--value", "extra"], "--sd"),
        (["meta", "--t", "t", "--n1", "n"], "--t"),
        (["paradox", "--p", 2], "--p"),
        (["calibrate", "--threshold", 0.5], "threshold"),
        (["tttest"], "ttest"),
    ],
)
def test_a_command_gives_one_message_and_status_two(words, named):
    done = command(*words)
    assert (done.status, done.out) == (2, "")
    assert named in done.error


@pytest.mark.parametrize(
    ("words", "unwanted"),
    [(["--help"], "numpy"), (["ttest", "--help"], "duckdb"), (["ttest", str(SLEEP), "--value", "extra"], "pandas")],
)
def test_commands_load_only_what_they_need(words, unwanted):
    script = f"import sys, jeffreys.cli; jeffreys.cli.main({words}); sys.exit({unwanted!r} in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).returncode == 0


def test_a_command_prints_where_the_locale_has_no_greek():
    script = "import jeffreys.cli; jeffreys.cli.main(['ttest', '--t', '2', '--n', '9'])"
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, env=os.environ | {"PYTHONIOENCODING": "cp1252"}
    )
    assert "δ ≠ 0" in done.stdout.decode()

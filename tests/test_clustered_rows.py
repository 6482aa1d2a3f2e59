"""Rows of counts whose trials belong together."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from everyday import ENGINES, SIDES
from scipy import stats
from support import close, command

import jeffreys as jf


def users(seed, count=400, rates=lambda rng, count: rng.beta(0.5, 2, count)):
    rng = np.random.default_rng(seed)
    sessions = 1 + rng.negative_binomial(1, 0.05, count)
    columns = {"arm": ["a", "b"] * (count // 2), "site": np.arange(count) * 2 // count, "sessions": sessions}
    return pd.DataFrame(columns | {"clicks": rng.binomial(sessions, rates(rng, count))})


def compare(data, **options):
    return jf.proportions("clicks", "sessions", data=data, group="arm", **options)


def one_rate(data, **options):
    return jf.binomial("clicks", "sessions", data=data, null=0.2, **options)


each_test = pytest.mark.parametrize("test", [compare, one_rate])


@each_test
@pytest.mark.parametrize("engine", ENGINES)
def test_each_engine_asks_and_then_agrees(test, engine):
    frame = users(0).astype({"clicks": float})
    frame.loc[3, "clicks"], frame.loc[8, ["clicks", "sessions"]] = np.nan, 0
    for by in (None, "site"):
        with pytest.raises(jf.InputError, match="Say what is independent, with unit"):
            test(ENGINES[engine](frame), by=by)
    alone = [test(rows.drop([3, 8], errors="ignore"), unit="row").log_bf10 for _, rows in frame.groupby("site")]
    assert test(ENGINES[engine](frame), by="site", unit="row").log_bf10 == close(alone)


def test_trials_as_the_unit_are_summed():
    totals = users(1).groupby("arm").sum()
    assert compare(users(1), unit="trial").log_bf10 == close(jf.proportions(totals.clicks, totals.sessions).log_bf10)


@each_test
@pytest.mark.parametrize("rate", [0.001, 0.3, 0.995])
def test_binomial_rows_raise_no_question(test, rate):
    for seed in range(10):
        data = users(seed, rates=lambda *_: rate)
        assert test(data).log_bf10 == test(data, unit="trial").log_bf10


def test_many_small_groups_show_clustering_together():
    data = users(2, 4000, lambda rng, count: rng.beta(15, 35, count)).assign(site=np.arange(4000) // 4)
    with pytest.raises(jf.InputError, match="unit"):
        compare(data, by="site")


@pytest.mark.parametrize("side", SIDES)
def test_equal_rows_give_the_t_test_of_their_rates(side):
    clicks = 5e5 + np.array([-900, 4000, 2500, 7000, 100, 5200])
    data = pd.DataFrame({"clicks": clicks, "sessions": 1e6})
    result = jf.binomial("clicks", "sessions", data=data, unit="row", alternative=side)
    t_test = stats.ttest_1samp(clicks, 5e5, alternative=side)
    # The variance is taken at the null's rate, which differs from the observed one in the fifth digit.
    assert [result.statistic, result.df, result.p_value] == close([t_test.statistic, 5, t_test.pvalue], 1e-4)
    assert result.effect.interval() == close(
        stats.t.interval(0.95, 5, clicks.mean() / 1e6, stats.sem(clicks) / 1e6), 1e-6
    )


def test_many_rows_give_the_delta_method():
    data = users(3, 20_000)
    arms = [rows for _, rows in data.groupby("arm")]
    rates = [rows.clicks.sum() / rows.sessions.sum() for rows in arms]
    errors = [
        stats.sem(rows.clicks / rate - rows.sessions) / rows.sessions.mean()
        for rows, rate in zip(arms, rates, strict=True)
    ]
    lower, upper = compare(data, unit="row").log_risk_ratio.interval()
    assert (upper - lower) / 2 == pytest.approx(1.96 * np.hypot(*errors), rel=0.03)


@each_test
def test_copies_of_a_trial_add_nothing(test):
    data = users(4).assign(sessions=1, clicks=np.random.default_rng(4).binomial(1, 0.25, 400))
    assert test(data, unit="row").log_bf10 == close(test(data).log_bf10)
    copied = test(data.assign(sessions=50, clicks=50 * data.clicks), unit="row")
    assert copied.statistic == close(test(data).statistic)


def test_few_rows_cannot_give_overwhelming_evidence():
    data = pd.DataFrame({"arm": list("aabb"), "clicks": [3000, 3200, 2000, 2150], "sessions": 10_000})
    result = compare(data, unit="row")
    assert 1 < result.bf10 < 1 / result.p_value


@each_test
def test_the_history_allows_for_the_rows_so_far(test):
    data = users(5, 40)
    n, log_bf10 = pickle.loads(pickle.dumps(test(data, unit="row"))).history
    for rows in (4, 17, 40):
        assert log_bf10[n == data.sessions[:rows].sum()] == close([test(data[:rows], unit="row").log_bf10])


@each_test
def test_a_group_with_too_few_rows(test):
    result = test(users(6).assign(site=[0, 0] * 199 + [1, 2]).assign(arm=["a", "b"] * 200), unit="row", by="site")
    assert result.to_frame(detail=True).effect_median.isna().tolist() == [False, True, True]
    with pytest.raises(jf.InputError, match="at least two rows"):
        test(users(6)[: 3 if test is compare else 1], unit="row")


@pytest.mark.parametrize(("unit", "message"), [("row", "these counts are totals"), ("user", "unit must be one of")])
def test_refusals(unit, message):
    with pytest.raises(jf.InputError, match=message):
        jf.proportions([1, 2], [5, 5], unit=unit)


@pytest.mark.parametrize(("test", "words"), [(compare, "proportions --group arm"), (one_rate, "binomial --null 0.2")])
def test_the_command(test, words, tmp_path):
    users(7).to_csv(tmp_path / "users.csv", index=False)
    words = [*words.split(), tmp_path / "users.csv", "--successes", "clicks", "--trials", "sessions"]
    assert "unit" in command(*words).error
    printed = json.loads(command(*words, "--unit", "row", "--json").out)
    assert (printed["rows"], printed["log_bf10"]) == (400, close(test(users(7), unit="row").log_bf10))
    assert "400 independent rows" in command(*words, "--unit", "row").out

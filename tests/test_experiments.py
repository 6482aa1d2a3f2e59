"""Experiments, against the formulas on users' own values, the test of two proportions, and simulation."""

import json
import pickle

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats
from support import close, command

import jeffreys as jf
from jeffreys.experiments.choice import best_and_loss

METRICS = {"metrics": ["revenue", "clicks/sessions", "bought"], "covariates": {"revenue": "before"}}
ENGINES = {
    "pandas": lambda frame: frame,
    "polars": pl.from_pandas,
    "arrow": pa.Table.from_pandas,
    "duckdb": lambda frame: duckdb.from_arrow(pa.Table.from_pandas(frame)),
}


def users(n=6000, seed=0, shares=None):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"arm": rng.choice(["old", "b", "c"], n, p=shares), "sessions": 1 + rng.poisson(3, n)})
    taste = rng.gamma(2, 1, n)
    data["before"], data["revenue"] = rng.gamma(3, taste), rng.gamma(3, taste * np.where(data.arm == "b", 1.1, 1))
    data["clicks"], data["bought"] = rng.binomial(data.sessions, taste / (3 + taste)), rng.random(n) < 0.2
    data["time"] = np.datetime64("2024-02-27") + rng.integers(0, 5 * 86400, n).astype("m8[s]")
    data["market"] = rng.choice(["north", "south"], n)
    return data


def run(data, **options):
    return jf.experiment(data, **{"group": "arm", "control": "old", "metrics": ["revenue"]} | options)


def numbers(frame):
    return frame.select_dtypes("number").fillna(-9).to_numpy()


def same(found, expected, tolerance=1e-8):
    np.testing.assert_allclose(numbers(found), numbers(expected), rtol=tolerance, atol=tolerance)


def log_bf_of_users(values, arms, arm):
    first, second = values[arms == arm], values[arms == "old"]
    estimate, error = np.log(first.mean() / second.mean()), np.hypot(*(v.sem() / v.mean() for v in (first, second)))
    return stats.norm.logpdf(estimate, 0, np.hypot(error, np.log(1.05))) - stats.norm.logpdf(estimate, 0, error)


def test_a_ratio_with_a_covariate_is_its_linearised_values_adjusted():
    data = users()
    means = data.groupby("arm")[["clicks", "sessions"]].transform("mean")
    rate = means.clicks / means.sessions
    linear = rate + (data.clicks - rate * data.sessions) / means.sessions
    adjusted = linear - linear.cov(data.before) / data.before.var() * (data.before - data.before.mean())
    found = run(data, metrics=["clicks/sessions"], covariates={"clicks/sessions": "before"}).to_frame()
    assert list(found.arm) == ["old", "b", "c"]
    assert list(found.log_bf10[1:]) == close([log_bf_of_users(adjusted, data.arm, arm) for arm in "bc"])


def test_a_conversion_gets_the_test_of_two_proportions():
    data = users(300)
    row = run(data, metrics=["bought"], lift=0.3).to_frame().iloc[1]
    exact = jf.proportions("bought", data=data, group="arm", levels=["b", "old"], lift=0.3)
    expected = [exact.log_bf10, exact.p_value, exact.p_first_better, exact.lift, *exact.lift_interval()]
    assert list(row[["log_bf10", "p_value", "p_better", "lift", "lift_low", "lift_high"]]) == close(expected, 1e-7)


@pytest.mark.parametrize("engine", ENGINES)
def test_every_engine_and_group_gives_what_its_rows_give_alone(engine):
    data = users(70_000)
    data.loc[::7, "revenue"], data.loc[::101, "arm"] = np.nan, None
    data = data[(data.market == "north") | (data.arm != "c")]
    found = run(ENGINES[engine](data), by="market", date="time", **METRICS)
    each = [run(part, **METRICS) for _, part in data.groupby("market")]
    same(found.to_frame(), pd.concat([result.to_frame() for result in each]))
    assert list(found.sample_ratio.log_bf10) == close(
        [jf.multinomial("arm", data=part).log_bf10 for _, part in data.groupby("market")]
    )
    assert found.to_frame().dropped.sum() == (data.revenue.isna() & data.arm.notna()).sum()
    assert found.history.date.nunique() == 5


def test_a_group_that_cannot_be_tested_gets_a_note():
    data = users()
    data["market"] = np.where(data.index < 50, None, np.where((data.arm == "b") & (data.index < 900), "solo", "rest"))
    found = run(data, by="market", date="time", **METRICS)
    notes = found.to_frame().fillna({"market": "none"}).query("arm == 'b'").groupby("market").note.first()
    assert dict(notes.str[:15]) == {"none": "These rows have", "rest": "", "solo": "The control has"}
    assert list(found.mismatch) == [True, False, False]


def test_each_day_of_the_history_is_the_experiment_so_far():
    data = users()
    history = run(data, date="time", **METRICS).history
    so_far = run(data, where="time < '2024-03-01'", **METRICS)
    assert list(history[history.date == "2024-02-29"].log_bf10) == close(list(so_far.evidence.log_bf10))
    assert so_far.excluded == (data.time >= "2024-03-01").sum()
    same(run(data.assign(time=data.time.astype(str)), date="time", **METRICS).history, history)


@pytest.mark.parametrize("metric", ["revenue", "bought"])
def test_summaries_give_what_rows_give(metric):
    data = users()
    daily = data.groupby(["arm", data.time.dt.day])[metric].agg(["size", "mean", "std"]).reset_index()
    found = jf.experiment(
        daily, group="arm", control="old", n="size", mean="mean", sd="std" if metric == "revenue" else None
    )
    same(found.to_frame(), run(data, metrics=[metric]).to_frame())


@given(st.integers(-30, 30), st.sampled_from([0, 1e9]))
def test_units_and_the_origin_of_a_covariate_do_not_matter(power, origin):
    data = users(900)
    moved = data.assign(revenue=data.revenue * 10.0**power, before=data.before + origin)
    found, expected = (run(rows, covariates={"revenue": "before"}).evidence.log_bf10 for rows in (moved, data))
    assert list(found) == close(list(expected), 1e-6)


@pytest.mark.parametrize("sign", [1, -1])
def test_the_choice_matches_simulated_posteriors(sign):
    centre, sd, share = np.array([[[np.nan, 0.03, -0.1, 0.01]], [[np.nan, 0.02, 0.3, 0.05]], [[np.nan, 0.25, 1, 1]]])
    best, loss = best_and_loss(centre, sd, share, 0, np.array([[sign]]))
    own = np.random.default_rng(1).normal([0, *centre[0, 1:]], [0.01, *np.sqrt(sd[0, 1:] ** 2 - 1e-4)], (10**6, 4))
    lifts = sign * np.exp(own - own[:, :1])
    assert best.sum() == close(1, 1e-7)
    assert list(best[0]) == pytest.approx(np.bincount(lifts.argmax(axis=1)) / 10**6, abs=2e-3)
    assert list(loss[0]) == pytest.approx((lifts.max(axis=1, keepdims=True) - lifts).mean(axis=0), rel=5e-3)


def test_two_arms_have_a_closed_form():
    data = users().query("arm != 'b'")
    control, arm = run(data).to_frame().itertuples()
    centre, sd = np.log1p(arm.lift), np.log((1 + arm.lift_high) / (1 + arm.lift)) / stats.norm.ppf(0.975)
    loss = stats.norm.cdf(-centre / sd) - np.exp(centre + sd**2 / 2) * stats.norm.cdf(-centre / sd - sd)
    assert [arm.p_best, control.p_best, arm.expected_loss] == close([arm.p_better, 1 - arm.p_better, loss], 1e-7)
    for reversed_ in (run(data, minimise=["revenue"]), run(data.assign(revenue=-data.revenue))):
        assert list(reversed_.to_frame().iloc[1][["p_better", "p_best"]]) == close([1 - arm.p_better] * 2, 1e-7)


def test_a_mismatch_of_sizes_comes_first(tmp_path):
    found = run(users(shares=[0.38, 0.31, 0.31]), date="time")
    assert found.mismatch
    assert str(found).startswith("Sample ratio mismatch")
    assert found.conclusion().startswith("Sample ratio mismatch")
    assert "Sample ratio mismatch" in str(jf.discoveries(found)).split("\n\n")[0]
    assert not run(users(shares=[0.38, 0.31, 0.31]), allocation={"old": 38, "b": 31, "c": 31}).mismatch
    assert run(users(), allocation=dict.fromkeys(["old", "b", "c", "lost"], 1)).mismatch
    jf.report(pickle.loads(pickle.dumps(found)), tmp_path / "report.html")
    assert (tmp_path / "report.html").read_text(encoding="utf-8").count("<img") == 2


@pytest.mark.parametrize(("sizes", "sigma"), [((1900, 100), 2.5), ((5, 5), 0.3)])
def test_the_error_rate_holds_where_the_normal_approximation_fails(sizes, sigma):
    studies, rng = 1500, np.random.default_rng(2)
    data = {"arm": np.tile(np.repeat([0, 1], sizes), studies), "study": np.repeat(np.arange(studies), sum(sizes))}
    data["revenue"] = rng.lognormal(0, sigma, len(data["arm"]))
    found = run(data, control=0, by="study", lift=0.5).evidence
    assert np.mean(found.p_value < 0.05) < 0.055
    assert np.mean(found.bf10 > 10) < 0.01


@pytest.mark.parametrize(("sizes", "lift", "kept"), [((50_000, 50_000), 0.15, 1), ((2500, 47_500), 0.5, 0.7)])
def test_ordinary_revenue_keeps_the_power_of_the_delta_method(sizes, lift, kept):
    studies, rng = 60, np.random.default_rng(3)
    arms = [(rng.random((studies, n)) < 0.04).astype(float) for n in sizes]
    for values, centre in zip(arms, (0, np.log1p(lift)), strict=True):
        values[values > 0] = rng.lognormal(centre, 1, np.count_nonzero(values))
    data = {"arm": np.tile(np.repeat([0, 1], sizes), studies), "revenue": np.hstack(arms).ravel()}
    found = run(data | {"study": np.repeat(np.arange(studies), sum(sizes))}, control=0, by="study", lift=lift).evidence
    estimate = np.log(arms[1].mean(1) / arms[0].mean(1))
    error = np.hypot(*(stats.sem(values, 1) / values.mean(1) for values in arms))
    plain = stats.norm.pdf(estimate, 0, np.hypot(error, np.log1p(lift))) / stats.norm.pdf(estimate, 0, error)
    assert np.sum(found.bf10 > 10) >= kept * np.sum(plain > 10) > 10


@pytest.mark.parametrize("kind", [pl.String, pl.Categorical, pl.Enum(["b", "c", "old", "rare"])])
@pytest.mark.parametrize("rare", [0, 2])
def test_polars_finds_the_arms_that_a_sample_misses(kind, rare):
    data = users(30_000)
    data.loc[::7, "before"], data.loc[::101, "arm"], data.loc[1:rare, "arm"] = np.nan, None, "rare"
    frame = pl.from_pandas(data).cast({"arm": kind})
    for options in (METRICS, {"where": "sessions > 1"}):
        same(run(frame, **options).to_frame(), run(data, **options).to_frame())


@pytest.mark.parametrize("engine", ENGINES)
def test_a_metric_may_be_capped(engine):
    data = users(300).assign(revenue=lambda rows: rows.revenue.where(rows.index % 9 > 0))
    found = run(ENGINES[engine](data), metrics=["capped = max(min(revenue, 9), before, 1)"])
    expected = run(data.assign(revenue=np.maximum(data.revenue.clip(1, 9), data.before)))
    same(found.to_frame(), expected.to_frame())
    assert set(found.to_frame().metric) == {"capped"}


def test_a_metric_may_be_given_a_name():
    data = users(300).assign(**{"plan=pro": lambda rows: rows.bought})
    named = ["rate = clicks/sessions", "half = revenue/2", "plan=pro"]
    found = run(data, metrics=named, covariates={"half": "before"}, minimise=["rate"]).to_frame()
    plain = ["clicks/sessions", "revenue/2", "bought"]
    same(found, run(data, metrics=plain, covariates={plain[1]: "before"}, minimise=plain[:1]).to_frame())
    assert list(found.metric.unique()) == ["rate", "half", "plan=pro"]


def test_a_wrong_expression_is_not_blamed_on_another_metric():
    with pytest.raises(jf.InputError, match=r"^There is no column 'cap.*The expression cannot be read.*'cap'"):
        run(users(100).assign(bought=["yes", "no"] * 50), metrics=["bought", "cap(revenue)"])


def test_one_incomplete_summary_leaves_the_other_experiments_their_results():
    data = pd.DataFrame({"test": [1, 1, 2, 2], "arm": ["old", "b"] * 2, "n": 900, "mean": 4, "sd": [3, 3, 3, np.nan]})
    options = {"metrics": (), "n": "n", "mean": "mean", "sd": "sd"}
    found = run(data, by="test", **options).to_frame()
    same(found[:2].drop(columns="test"), run(data[:2], **options).to_frame())
    assert (list(found.dropped), list(found.note != "")) == ([0, 0, 0, 900], [False, False, False, True])
    with pytest.raises(jf.InputError, match="is missing"):
        run(data[2:], **options)


@pytest.mark.parametrize("sd", ["sd", None])
def test_summaries_may_come_from_any_engine_or_a_file(sd, tmp_path):
    data = pd.DataFrame(
        {"test": [1, 1, 2, 2], "arm": ["old", "b"] * 2, "n": 900, "mean": [0.3, 0.4, 0.2, 0.1], "sd": 1}
    )
    data.to_csv(tmp_path / "arms.csv", index=False)
    options = {"metrics": (), "n": "n", "mean": "mean", "sd": sd, "by": "test"}
    for source in (tmp_path / "arms.csv", *(convert(data) for convert in ENGINES.values())):
        same(run(source, **options).to_frame(), run(data, **options).to_frame())


def test_the_interval_without_the_prior_is_that_of_the_delta_method():
    row = jf.experiment(group=["a", "b"], control="a", n=[10_000] * 2, mean=[4, 5], sd=[8, 10]).to_frame().iloc[1]
    ends = np.expm1(np.log(1.25) + np.array([-1, 1]) * 1.959963984540054 * np.hypot(0.02, 0.02))
    assert [row.observed_low, row.observed_high] == close(list(ends))


def test_a_learnt_share_of_nulls_is_shown():
    result = run(users(), lift=jf.learn_prior("log_lift", "standard_error", data="examples/past.csv"))
    assert "70.9% of such experiments" in str(result)
    assert "70.9% of such experiments" in str(run(users(), null_share=0.709))
    assert f"{result.to_frame().p_null[2]:.1%}" in str(result)


def test_a_metric_without_a_lift_gives_its_difference():
    data = users().eval("profit = revenue - 6.2")
    row = run(data, metrics=["revenue", "profit"]).to_frame().set_index(["metric", "arm"]).loc["profit", "b"]
    means = data.groupby("arm").profit.mean()
    assert np.isnan(row.lift)
    assert "differ in sign" in row.note
    assert row.difference == close(means["b"] - means["old"])


def test_a_varied_arm_with_a_mean_of_zero_leaves_the_others_their_lift():
    data = pd.DataFrame({"arm": ["old", "b", "c"] * 4, "revenue": [3, -1, 5, 4, 1, 6, 2, -2, 4, 5, 2, 7]})
    rows = run(data).to_frame().set_index("arm")
    assert "mean is zero" in rows.note["b"]
    assert rows.log_lift["c"] == close(np.log(22 / 14))


def test_a_column_may_have_a_slash_in_its_name_or_be_computed():
    data = users().rename(columns={"revenue": "EUR/user"})
    same(run(data, metrics=["EUR/user"]).to_frame(), run(users()).to_frame())
    same(run(users(), metrics=["sessions > 2"]).to_frame(), run(users().eval("revenue = sessions > 2")).to_frame())


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"control": "olde"}, "no control arm 'olde'.*Did you mean 'old'"),
        ({"revenue": lambda d: d.revenue * (d.arm != "old")}, {}, "mean is zero.*The difference is 6"),
        ({"revenue": lambda d: d.revenue * np.where(d.arm == "old", -1, 1)}, {}, "differ in sign"),
        ({"before": lambda d: d.before + 2 * (d.arm == "b")}, METRICS, "covariate differs between the arms"),
        ({"revenue": 0.1}, {}, "constant"),
        ({"revenue": np.inf}, {}, "infinity"),
        ({"revenue": np.nan}, {}, "control has no values"),
        ({"arm": "old"}, {}, "2 to 200 arms"),
        ({"market": lambda d: d.arm}, {"by": "market"}, "Each group of by has only one arm"),
        ({"market": None}, {"by": "market"}, "No row has a value of by"),
        ({"time": "03/01/2024"}, {"date": "time"}, "leave the order open"),
        ({"time": lambda d: d.sessions.astype(str)}, {"date": "time"}, "leave the order open"),
        ({}, {"covariates": {"clicks": "before"}}, "no metric 'clicks'"),
        ({}, {"covariates": {"revenue": "revenue"}}, "against itself"),
        ({}, {"allocation": {"old": 1, "b": 1}}, "no arm 'c' in allocation"),
        ({}, {"metrics": ["clicks/visits"]}, "no column 'visits'"),
        ({}, {"metrics": []}, "Give metrics"),
        ({}, {"lift": 0}, "lift must be above 0"),
    ],
)
def test_refusals(change, options, message):
    with pytest.raises(jf.InputError, match=message):
        run(users().assign(**change), **options)


def test_the_command_reads_a_file(tmp_path):
    users().to_csv(path := tmp_path / "users.csv", index=False)
    words = "--group arm --control old --metrics revenue clicks/sessions bought --covariates revenue=before --json"
    found = json.loads(command("experiment", path, *words.split(), "--date", "time").out)
    same(pd.DataFrame(found), run(users(), **METRICS).to_frame())


def test_a_percentage_may_be_an_arm_or_a_rate():
    words = "--group 0% -5% --control 0% --n 9000 9000 --mean 30% 35% --fdr 5% --json"
    assert json.loads(command("experiment", *words.split()).out)["arm"] == ["-5%"]


def test_a_conversion_may_be_yes_or_no(tmp_path):
    data = users().assign(bought=lambda rows: rows.bought.astype(float).where(rows.index % 9 > 0))
    worded = data.assign(bought=data.bought.map({1: "Yes", 0: "no"}))
    worded.to_csv(tmp_path / "users.csv", index=False)
    for source in (worded, pl.from_pandas(worded), tmp_path / "users.csv"):
        same(run(source, **METRICS).to_frame(), run(data, **METRICS).to_frame())


def test_a_large_t_test_that_shows_the_paradox_points_here():
    assert "jf.experiment" in str(jf.ttest_from_stats(2.5, 50_000, 50_000))
    assert "jf.experiment" not in str(jf.ttest_from_stats(2.0, 150, 150))


def past(count, seed=0, scale=0.03, real=0.3):
    rng = np.random.default_rng(seed)
    errors = rng.uniform(0.003, 0.02, count)
    return rng.normal(rng.normal(0, scale, count) * (rng.random(count) < real), errors), errors


def test_the_learnt_prior_maximises_the_likelihood():
    estimates, errors = past(400)

    def loss(point):
        null, real = (stats.norm.pdf(estimates, 0, np.hypot(errors, scale)) for scale in (0, point[0]))
        return -np.log(point[1] * null + (1 - point[1]) * real).sum()

    best = optimize.minimize(loss, [0.02, 0.5], method="Nelder-Mead", options={"xatol": 1e-9, "fatol": 1e-12})
    prior = jf.learn_prior(estimates, errors)
    assert [prior.scale, prior.null_share] == pytest.approx(best.x, rel=1e-5)
    for end in prior.scale_interval:
        at_end = optimize.minimize_scalar(lambda share, end=end: loss([end, share]), bounds=(0, 1)).fun
        assert 2 * (at_end - best.fun) == pytest.approx(stats.chi2.ppf(0.95, 1), abs=1e-2)


def test_the_learnt_prior_feeds_the_other_analyses():
    prior = jf.learn_prior(*past(400))
    found = run(users(), lift=prior)
    assert list(found.evidence.log_bf10) == close(list(run(users(), lift=np.expm1(prior.scale)).evidence.log_bf10))
    assert list(jf.discoveries(found, prior=prior).local_fdr) == close(list(found.to_frame().p_null[1:]))
    assert (
        jf.proportions([50, 70], [500, 500], lift=prior).bf10
        == jf.proportions([50, 70], [500, 500], lift=prior.lift).bf10
    )


@pytest.mark.parametrize(
    ("given", "message"),
    [(past(19), "at least 20"), (past(500, real=0), "no more than"), (([0.1] * 30, [0] * 30), "above 0")],
)
def test_poor_past_experiments_are_refused(given, message):
    with pytest.raises(jf.InputError, match=message):
        jf.learn_prior(*given)

"""How the t test and the correlation choose their models from the data, and when they caution."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import close, command

import jeffreys as jf

RNG = np.random.default_rng(8)
SPREADS = [3, 1, 0.2, 1]
GROUPS = [(0.5 + sd * stats.zscore(RNG.normal(size=12)), stats.zscore(RNG.normal(size=60))) for sd in SPREADS]
ROWS = pd.concat(
    pd.DataFrame({"y": np.r_[x, y], "arm": [0] * 12 + [1] * 60, "site": site}) for site, (x, y) in enumerate(GROUPS)
)
PRIORS = [{}, {"alternative": "less"}, {"location": 0.35, "scale": 0.1, "prior_df": 3}, {"null_interval": (-0.1, 0.1)}]


@pytest.mark.parametrize("options", PRIORS)
def test_each_group_of_a_batch_chooses_its_own_model(options):
    batch = jf.ttest("y", data=ROWS, group="arm", by="site", **options)
    assert batch.equal_var.tolist() == [False, True, False, True]
    assert "unequal variances" in str(batch)
    summary = batch.effect_summary()
    for site, (x, y) in enumerate(GROUPS):
        single = jf.ttest(x, y, equal_var=SPREADS[site] == 1, **options)
        for name in ("log_bf10", "statistic", "df", "p_value", "estimate"):
            assert getattr(batch, name)[site] == close(getattr(single, name))
        assert summary["effect_upper"][site] == close(single.effect.icdf(0.975))
        assert batch.test.at_scale(np.float64(2))[site] == close(single.test.at_scale(np.float64(2)))


def test_reported_means_give_the_result_of_the_data():
    x, y = GROUPS[0]
    reported = {"mean1": x.mean(), "sd1": x.std(ddof=1), "n1": 12, "mean2": y.mean(), "sd2": y.std(ddof=1), "n2": 60}
    done = json.loads(command("ttest", *(f"--{k}={v}" for k, v in reported.items()), "--null", 0.1, "--json").out)
    assert done["model"] == "unequal variances"
    assert done["p_value"] == close(stats.ttest_ind(x - 0.1, y, equal_var=False).pvalue)
    assert done["log_bf10"] == close(jf.ttest(x, y, null=0.1).log_bf10)
    batch = jf.ttest_from_stats(mean1=[x.mean(), np.nan], sd1=x.std(ddof=1), n1=12)
    assert batch.log_bf10 == close([jf.ttest(x).log_bf10, np.nan])


def test_the_history_is_the_test_of_the_rows_so_far():
    rows = ROWS[ROWS.site == 0].sample(frac=1, random_state=0)
    history = jf.ttest("y", data=rows, group="arm").history
    looks = [jf.ttest("y", data=rows[: int(n)], group="arm").log_bf10 for n in history.n]
    assert history.log_bf10 == close(looks)


def test_a_constant_group_is_pooled_only_where_that_is_safe():
    assert jf.ttest([5] * 4, GROUPS[0][1]).equal_var
    with pytest.raises(jf.InputError, match="equal_var=True"):
        jf.ttest([5] * 100, GROUPS[0][0])


@pytest.mark.parametrize("offset", [0, 1e9])
def test_skew_is_named_for_arrays_and_batches_alike(offset):
    values = np.array([stats.lognorm.ppf(np.arange(1, 21) / 21, 2), stats.norm.ppf(np.arange(1, 21) / 21)]) + offset
    batch = jf.ttest(values.ravel(), by=np.repeat([0, 1], 20), null=offset)
    assert batch.caution.tolist() == [jf.ttest(row, null=offset).caution for row in values]
    assert ["ranktest" in caution for caution in batch.caution] == [True, False]


def test_heavy_tails_lower_the_sample_size_by_the_delta_method():
    rng = np.random.default_rng(2)
    x, y = (rng.normal(size=(2, 200)) + rng.normal(size=200)) / np.sqrt(rng.chisquare(3, 200))

    def fisher_z(weights):
        covariance = np.cov(x, y, aweights=weights)
        return np.arctanh(covariance[0, 1] / np.sqrt(covariance.diagonal().prod()))

    influence = np.array([fisher_z(1 + step) - fisher_z(1 - step) for step in 1e-4 * np.eye(200)]) / 2e-4
    result = jf.correlation(x, y)
    assert result.effective_n == close(3 + 197 / (influence @ influence * 200), 1e-6)
    assert (result.n, "heavy tails" in str(result)) == (200, True)
    assert jf.correlation(x, y, by=[0] * 200).log_bf10 == close([result.log_bf10])
    assert result.history.log_bf10[[-101, -1]] == close([jf.correlation(x[:100], y[:100]).log_bf10, result.log_bf10])
    assert jf.correlation(x, y, robust=False).log_bf10 == close(jf.logbf.correlation(result.statistic, 200))


@pytest.mark.parametrize(("sizes", "shape"), [((3, 5), 0.5), ((4, 99), 0.5), ((7, 99), 1), ((3, 4), 0), ((8, 99), 0)])
def test_a_group_too_small_to_show_its_spread_is_not_pooled(sizes, shape):
    x, y = (stats.zscore(np.arange(n), ddof=1) + mean for n, mean in zip(sizes, (1, 0), strict=True))
    model = {"equal_var": False, "variance_prior": shape} if shape else {"equal_var": True}
    rows = pd.DataFrame({"y": np.r_[x, y], "arm": np.repeat(["a", "b"], sizes)})
    found = [jf.ttest(x, y).log_bf10, *jf.anova("y ~ arm", rows).post_hoc("arm").log_bf10]
    assert found == close([jf.ttest(x, y, **model).log_bf10] * 2)


def test_an_estimate_that_the_prior_would_pull_is_under_a_wide_one():
    result, effect = jf.ttest_from_stats(2.5, [7, 8], [7, 8]), np.linspace(-4, 7, 551)
    weight = stats.nct.pdf(2.5, 12, effect * 3.5**0.5) * stats.cauchy.pdf(effect, 0, (24 / 3.5) ** 0.5)
    assert result.effect.mean() == close([np.average(effect, weights=weight), result.posterior.mean()[1]], 1e-6)
    assert result.effect_prior.tolist() == ["wide", "test's"]

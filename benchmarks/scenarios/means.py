"""t, z and correlation tests, and meta-analysis."""

import numpy as np
from scenario import Runs, Scenario, each_study
from scipy import stats

import jeffreys as jf

EFFECT = 0.5
"""As a standardised difference, a correlation, or the mean effect of several studies."""
LIKERT = [0.03, 0.07, 0.15, 0.3, 0.45]


def normal(rng, size):
    return rng.normal(size=size)


def lognormal(rng, size):
    return (rng.lognormal(size=size) - np.exp(0.5)) / np.sqrt(np.e * (np.e - 1))


def exponential(rng, size):
    return rng.exponential(size=size) - 1


def heavy(rng, size):
    return rng.standard_t(5, size) * np.sqrt(3 / 5)


def likert(rng, size):
    mean = np.arange(5) @ LIKERT
    return (rng.choice(5, size, p=LIKERT) - mean) / np.sqrt((np.arange(5) - mean) ** 2 @ LIKERT)


def runs(result, truth):
    lower, upper = result.effect.interval()
    covered = (lower <= truth) & (truth <= upper)
    return Runs(result.log_bf10, result.p_value, covered, result.paradox.conflict, result.caution != "")


def one_sample(draw, n, test=jf.ttest, **options):
    def simulate(rng, effect, studies):
        values = draw(rng, studies * n) + EFFECT * effect
        return runs(test(values, by=np.repeat(np.arange(studies), n), **options), EFFECT * effect)

    return simulate


def two_samples(draw, sizes, sds=(1, 1), size=EFFECT):
    def simulate(rng, effect, studies):
        arm, unit = np.tile(np.repeat([0, 1], sizes), studies), np.sqrt(np.average(np.square(sds), weights=sizes))
        values = draw(rng, len(arm)) * np.take(sds, arm) + (arm == 0) * effect * size * unit
        return runs(jf.ttest(values, group=arm, by=np.repeat(np.arange(studies), sum(sizes))), size * effect)

    return simulate


def screened(tests, n, share, size, shared=0):
    """Many t tests of `n` values against `n`. `shared` is the part of the variance that all of them have in common."""

    def study(rng, effect):
        real = effect & (np.arange(tests) < share * tests)
        x, y = np.sqrt(shared) * normal(rng, (2, 1, n)) + np.sqrt(1 - shared) * normal(rng, (2, tests, n))
        t = stats.ttest_ind(x + (size * real * rng.choice([-1, 1], tests))[:, None], y, axis=1).statistic
        found = jf.discoveries(jf.ttest_from_stats(t, n, n)).discovery
        return Runs(false_share=np.sum(found & ~real) / max(found.sum(), 1))

    return each_study(study)


def correlated(draw, n):
    """`draw` gives two uncorrelated columns of equal variance."""

    def simulate(rng, effect, studies):
        (x, noise), rho = draw(rng, (2, studies * n)), EFFECT * effect
        y = rho * x + np.sqrt(1 - rho * rho) * noise
        return runs(jf.correlation(x, y, by=np.repeat(np.arange(studies), n)), rho)

    return simulate


def ranked(n, shares=None):
    """Skewed or rated versions of normal pairs. The truth is τ_b of a million of them."""

    def draw(rng, rho, size):
        x, noise = normal(rng, (2, size))
        pairs = np.array([x, rho * x + np.sqrt(1 - rho * rho) * noise])
        return np.exp(pairs) if shares is None else np.searchsorted(stats.norm.ppf(np.cumsum(shares)[:-1]), pairs)

    def simulate(rng, effect, studies):
        truth = effect and stats.kendalltau(*draw(rng, EFFECT, 10**6)).statistic
        by = np.repeat(np.arange(studies), n)
        return runs(jf.correlation(*draw(rng, EFFECT * effect, studies * n), by=by, method="kendall"), truth)

    return simulate


def confounded(rng, effect, studies, n=30):
    """Two columns that three others drive."""
    given, (x, noise), rho = normal(rng, (3, studies * n)), normal(rng, (2, studies * n)), EFFECT * effect
    table = dict(zip("abc", given, strict=True)) | {"study": np.repeat(np.arange(studies), n)}
    table |= {"x": x + given.sum(axis=0), "y": rho * x + np.sqrt(1 - rho * rho) * noise + given.sum(axis=0)}
    return runs(jf.correlation("x", "y", data=table, given=[*"abc"], by="study"), rho)


def jointly_heavy(rng, size):
    return normal(rng, size) / np.sqrt(rng.chisquare(5, size[1]))


def fanning(rng, size):
    x, noise = normal(rng, size)
    return x, noise * np.exp(x / 2 - 0.25)


def of_estimates(count, tau):
    def study(rng, effect):
        se = rng.uniform(0.08, 0.35, count)
        return runs(jf.meta(estimate=rng.normal(EFFECT * effect, np.hypot(se, tau)), se=se), EFFECT * effect)

    return each_study(study)


def of_t_statistics(count, tau):
    def study(rng, effect):
        n = rng.integers(10, 150, count)
        shift = rng.normal(EFFECT * effect, tau, count) * np.sqrt(n / 2)
        t = rng.normal(shift) / np.sqrt(rng.chisquare(2 * n - 2) / (2 * n - 2))
        return runs(jf.meta(t, n, n), EFFECT * effect)

    return each_study(study)


SCENARIOS = [
    Scenario("`ttest`", "15 noisy values against 100 quiet ones (sds 3 and 1)", two_samples(normal, (15, 100), (3, 1))),
    Scenario("`ttest`", "3 against 100 (sds 3 and 1), δ = 3", two_samples(normal, (3, 100), (3, 1), 3), 2000),
    Scenario("`ttest`", "4 against 100 (sds 2 and 1), δ = 3", two_samples(normal, (4, 100), (2, 1), 3)),
    Scenario("`ttest`", "5 against 100 (sds 5 and 1), δ = 3", two_samples(normal, (5, 100), (5, 1), 3), 2000),
    Scenario("`ttest`", "8 against 100 (sds 2 and 1), δ = 2", two_samples(normal, (8, 100), (2, 1), 2), 2000),
    Scenario("`ttest`", "3 against 6 (sds 5 and 1), δ = 2", two_samples(normal, (3, 6), (5, 1), 2), 2000),
    Scenario("`ttest`", "3 against 3, δ = 2", two_samples(normal, (3, 3), size=2), 4000),
    Scenario("`ttest`", "5 against 5, δ = 2", two_samples(normal, (5, 5), size=2), 10_000),
    Scenario("`ttest`", "30 against 45 (sds 2 and 1), which are pooled", two_samples(normal, (30, 45), (2, 1)), 2000),
    Scenario("`ttest`", "five-point ratings near the ceiling, 20 against 60", two_samples(likert, (20, 60)), 2000),
    Scenario("`ttest`", "lognormal values, 40 against 40", two_samples(lognormal, (40, 40)), 2000),
    Scenario("`ttest`", "exponential values, 20 against 100", two_samples(exponential, (20, 100)), 2000),
    Scenario("`ttest`", "20 heavy-tailed values (t₅)", one_sample(heavy, 20), 2000),
    Scenario("`ttest`", "15 lognormal values", one_sample(lognormal, 15), 2000, unanswerable=True),
    Scenario("`ttest`", "10 lognormal values", one_sample(lognormal, 10), 20_000, unanswerable=True),
    Scenario("`ttest`", "10 normal values", one_sample(normal, 10), 2000, clean=True),
    Scenario("`discoveries`", "1,000 tests of 10 against 10, a tenth with δ = 1.5", screened(1000, 10, 0.1, 1.5)),
    Scenario("`discoveries`", "200 tests of 4 against 4, half with δ = 3", screened(200, 4, 0.5, 3)),
    Scenario("`discoveries`", "20 tests of 200 against 200, a fifth with δ = 0.3", screened(20, 200, 0.2, 0.3)),
    Scenario("`discoveries`", "500 tests correlated at 0.5, a tenth with δ = 1", screened(500, 20, 0.1, 1, 0.5)),
    Scenario("`ztest`", "25 exponential values", one_sample(exponential, 25, jf.ztest, sd=1), 2000),
    Scenario("`correlation`", "60 jointly heavy-tailed pairs (t₅)", correlated(jointly_heavy, 60), 4000),
    Scenario("`correlation`", "100 pairs whose spread grows with x", correlated(fanning, 100), 4000),
    Scenario("`correlation`", "40 pairs made from five-point ratings", correlated(likert, 40), 2000),
    Scenario("`correlation`", "40 lognormal pairs", correlated(lognormal, 40), 2000, unanswerable=True),
    Scenario("`correlation`, partial", "30 rows with three confounders", confounded, 2000),
    Scenario("`correlation`, Kendall's", "40 lognormal pairs", ranked(40), 2000),
    Scenario("`correlation`, Kendall's", "10 lognormal pairs", ranked(10), 2000),
    Scenario("`correlation`, Kendall's", "100 pairs of five-point ratings near the ceiling", ranked(100, LIKERT), 2000),
    Scenario("`correlation`, Kendall's", "100 pairs of evenly used five-point ratings", ranked(100, [0.2] * 5), 2000),
    Scenario("`correlation`, Kendall's", "100 pairs of yes or no answers", ranked(100, [0.3, 0.7]), 2000),
    Scenario("`meta`", "4 estimates, τ = 0.2", of_estimates(4, 0.2), 600),
    Scenario("`meta`", "3 estimates, τ = 0.4", of_estimates(3, 0.4), 600, unanswerable=True),
    Scenario("`meta`", "2 estimates, τ = 0.6", of_estimates(2, 0.6), 300, unanswerable=True),
    Scenario("`meta`", "5 estimates, τ = 0", of_estimates(5, 0), 300, clean=True),
    Scenario("`meta`", "8 estimates, τ = 0.2", of_estimates(8, 0.2), 1000),
    Scenario("`meta`", "20 estimates, τ = 0.5", of_estimates(20, 0.5), 500),
    Scenario("`meta`", "8 t statistics, τ = 0.3", of_t_statistics(8, 0.3), 400),
]

"""Regression and generalised linear models. The term under test is x."""

from functools import partial

import numpy as np
from scenario import Runs, Scenario, each_study
from scipy import special

import jeffreys as jf


def small_noisy_group(rng):
    x = np.repeat([1.0, 0.0], [15, 100])
    return {"x": x, "z": rng.normal(size=115)}, rng.normal(0, 1 + 2 * x), 4.0


def fanning_errors(n, slope, rng, skewed=False, log_sd=0.7):
    x = rng.lognormal(0, log_sd, n)
    return {"x": x, "z": rng.normal(size=n)}, x * (rng.exponential(size=n) - 1 if skewed else rng.normal(size=n)), slope


def growing_skewed_errors(rng):
    x = rng.normal(size=100)
    return {"x": x, "z": rng.normal(size=100)}, np.exp(x / 2) * (rng.exponential(size=100) - 1), 0.5


def curved_mean(n, slope, rng):
    """The curve is even in x, so it adds nothing to the best straight line, although x then always matters."""
    x = rng.normal(size=n)
    return {"x": x, "z": rng.normal(size=n)}, (x * x - 1) / 2 + np.exp(x / 2) * rng.normal(size=n), slope


def weak_effect(rng):
    return {"x": rng.normal(size=40), "z": rng.normal(size=40)}, rng.normal(size=40), 0.3


def noisy_extremes(rng):
    x = rng.normal(size=100)
    return {"x": x, "z": rng.normal(size=100)}, rng.normal(0, np.hypot(0.5, x)), 1.0


def skewed_errors(rng):
    return {"x": rng.exponential(size=20), "z": rng.normal(size=20)}, rng.exponential(size=20), 1.8


def small_noisy_skewed_group(rng):
    x = np.repeat([1.0, 0.0], [15, 100])
    return {"x": x, "z": rng.normal(size=115)}, (rng.exponential(size=115) - 1) * (1 + 2 * x), 4.0


def collinear_predictors(rng):
    shared = 3 * rng.normal(size=60)
    return {name: shared + rng.normal(size=60) for name in ("x", "z", "w")}, rng.normal(size=60), 1.0


def many_null_predictors(rng):
    names = ["x", "z", *(f"w{index}" for index in range(10))]
    return {name: rng.normal(size=40) for name in names}, rng.normal(size=40), 1.2


def regression(design, rng, effect):
    columns, errors, slope = design(rng)
    slope *= effect
    found = jf.regression("y ~ .", columns | {"y": slope * columns["x"] + 0.5 * columns["z"] + errors})
    return printed(found, slope)


def best_line(n, slope, rng, effect):
    return regression(partial(curved_mean, n, slope), rng, effect)._replace(log_bf10=np.nan)


def printed(found, slope):
    """The evidence for x, and the interval that the output, the APA sentence and the plot give for it."""
    lower, upper = found.conditional_ci["x"]
    return Runs(found.log_inclusion_bf["x"], covered=lower <= slope <= upper, warned=bool(found.caution))


def covers(slope, formula, data, **options):
    lower, upper = jf.glm(formula, data, **options).ci["x"]
    return Runs(covered=lower <= slope <= upper)


def averages(slope, formula, data, family="binomial", **options):
    return printed(jf.regression(formula, data, family=family, **options), slope)


def several_null_predictors(analyse, rng, effect):
    columns = {name: rng.normal(size=120) for name in ("x", "z", "a", "b", "c", "d")}
    y = rng.random(120) < special.expit(-0.8 + 1.2 * effect * columns["x"] + 0.6 * columns["z"])
    return analyse(1.2 * effect, "y ~ .", columns | {"y": y})


def barely_detected(family, analyse, rng, effect):
    x, z = rng.normal(size=(2, 60))
    eta = 0.5 * z + (slope := effect * (0.6 if family == "binomial" else 0.25)) * x
    y = rng.random(60) < special.expit(eta) if family == "binomial" else rng.poisson(np.exp(eta))
    return analyse(slope, "y ~ x + z", {"y": y, "x": x, "z": z}, family=family)


def few_rows_for_the_slopes(analyse, rng, effect):
    columns = {name: rng.normal(size=25) for name in ("x", "z", "a", "b", "c", "d")}
    y = rng.random(25) < special.expit(2 * effect * columns["x"] + 0.6 * columns["z"])
    return analyse(2 * effect, "y ~ .", columns | {"y": y})


def rare_events(analyse, rng, effect):
    x, z = np.repeat([1.0, 0.0], [60, 540]), rng.normal(size=600)
    y = rng.random(600) < special.expit(-4.2 + 1.5 * effect * x + 0.3 * z)
    return analyse(1.5 * effect, "y ~ x + z", {"y": y, "x": x, "z": z}) if y.any() else Runs()


def separation(analyse, rng, effect):
    x = np.repeat([1.0, 0.0], 10)
    y = rng.random(20) < special.expit(-1 + 4 * effect * x)
    return analyse(4 * effect, "y ~ x", {"y": y, "x": x}) if y.any() else Runs()


def overdispersed_counts(sizes, analyse, rng, effect):
    x = np.repeat([1.0, 0.0], sizes)
    years = rng.lognormal(0, 0.7, len(x))
    y = rng.poisson(5 * years * np.exp(effect * x) * rng.gamma(2, 1 / 2, len(x)))
    return analyse(float(effect), "y ~ x", {"y": y, "x": x, "years": years}, family="poisson", offset="log(years)")


def clustered_trials(analyse, rng, effect):
    x, trials = np.repeat([1.0, 0.0], 50), 1 + rng.negative_binomial(1, 0.05, 100)
    rate = special.expit(-1.4 + effect * x)
    y = rng.binomial(trials, rng.beta(2.5 * rate, 2.5 * (1 - rate)))
    return analyse(float(effect), "y ~ x", {"y": y, "x": x, "trials": trials}, trials="trials")


REGRESSIONS = {
    "15 rows with 3 times the SD of 100 others": small_noisy_group,
    "80 rows, SD in proportion to a lognormal predictor": partial(fanning_errors, 80, 1.5),
    "the same in 100 rows, with skewed errors": partial(fanning_errors, 100, 1, skewed=True),
    "100 rows, skewed errors whose spread grows with a normal predictor": growing_skewed_errors,
    "40 rows, an effect that is barely detected": weak_effect,
    "100 rows, noisier at both ends of a predictor": noisy_extremes,
    "20 rows, skewed predictor and errors": skewed_errors,
    "60 rows, 3 predictors correlated at 0.9": collinear_predictors,
    "40 rows, 10 null predictors": many_null_predictors,
}
BEHIND_FEW_ROWS = {
    "15 very skewed rows with 3 times the SD of 100 others": small_noisy_skewed_group,
    "30 very skewed rows, SD in proportion to a lognormal predictor": partial(fanning_errors, 30, 1.5, skewed=True),
    "12 rows, SD in proportion to a lognormal predictor": partial(fanning_errors, 12, 4),
    "the same in 20 rows": partial(fanning_errors, 20, 3),
    "the same in 25 rows": partial(fanning_errors, 25, 1.5),
    "the same in 15 rows, where the predictor's log has an SD of 1": partial(fanning_errors, 15, 3, log_sd=1),
}
WEAK_OR_SPARSE = {
    "logistic, 60 rows, an effect that is barely detected": partial(barely_detected, "binomial"),
    "Poisson, 60 rows, an effect that is barely detected": partial(barely_detected, "poisson"),
    "logistic, 25 rows for 6 predictors": few_rows_for_the_slopes,
}
GLMS = {
    "logistic, 120 rows, 4 null predictors": several_null_predictors,
    "logistic, about 10 events in 600 rows": rare_events,
    "logistic, 10 rows a group, often separated": separation,
    "Poisson, overdispersed, uneven exposures, 15 and 100 rows": partial(overdispersed_counts, [15, 100]),
    "Poisson, overdispersed, uneven exposures, 8 rows a group": partial(overdispersed_counts, [8, 8]),
    "binomial, 100 users with their own rates and numbers of trials": clustered_trials,
}
SCENARIOS = [
    *(
        Scenario(
            "`regression`",
            data,
            each_study(partial(regression, f)),
            1000,
            data in BEHIND_FEW_ROWS,
            clean=f is weak_effect,
        )
        for data, f in (REGRESSIONS | BEHIND_FEW_ROWS).items()
    ),
    *(
        Scenario("`regression`", f"the best line through {n} rows that fan out about a curve", each_study(study), 500)
        for n, study in ((60, partial(best_line, 60, 1)), (300, partial(best_line, 300, 0.6)))
    ),
    *(
        Scenario("`regression`", data, each_study(partial(f, averages)), 500)
        for data, f in (GLMS | WEAK_OR_SPARSE).items()
    ),
    *(Scenario("`glm`", data, each_study(partial(study, covers)), 500) for data, study in GLMS.items()),
]

"""Rates and tables: rare events, unequal arms, clustered rows, and sparse or skewed tables."""

from functools import partial

import numpy as np
import pandas as pd
from scenario import Runs, Scenario
from scipy import special

import jeffreys as jf


def runs(result, truth):
    covered = abs(result.effect.cdf(truth) - 0.5) < 0.475
    warned = result.caution != ""
    return Runs(result.log_bf10, result.p_value, covered, result.paradox.conflict | warned, warned)


def raised(rate, odds_ratio):
    return special.expit(special.logit(rate) + np.log(odds_ratio))


def one_rate(null, trials, odds_ratio, rng, effect, studies):
    rate = raised(null, odds_ratio if effect else 1)
    return runs(jf.binomial(rng.binomial(trials, rate, studies), trials, null=null), rate)


def two_rates(rate, arms, odds_ratio, rng, effect, studies):
    odds_ratio = odds_ratio if effect else 1
    successes = rng.binomial(arms, [raised(rate, odds_ratio), rate], (studies, 2))
    return runs(jf.proportions(successes, arms), np.log(odds_ratio))


def rows_of_counts(rng, studies, rates, sizes, concentration):
    """Each row has its own rate, from a beta distribution whose mean is its place in `rates`."""
    means = np.tile(rates, studies)
    trials = sizes(rng, len(means))
    successes = rng.binomial(trials, rng.beta(concentration * means, concentration * (1 - means)))
    return pd.DataFrame({"study": np.repeat(range(studies), len(rates)), "successes": successes, "trials": trials})


def sessions(rng, users):
    return 1 + rng.negative_binomial(1, 0.05, users)


def visitors(rng, days):
    return rng.integers(500, 1500, days)


def clustered_rate(rng, effect, studies):
    rate = 0.15 if effect else 0.05
    data = rows_of_counts(rng, studies, np.full(60, rate), sessions, 4)
    return runs(jf.binomial("successes", "trials", data=data, null=0.05, unit="row", by="study"), rate)


def clustered_arms(rows, sizes, concentration, odds_ratio, rng, effect, studies):
    odds_ratio = odds_ratio if effect else 1
    data = rows_of_counts(rng, studies, np.repeat([raised(0.2, odds_ratio), 0.2], rows), sizes, concentration)
    data["arm"] = np.tile(np.repeat([1, 2], rows), studies)
    return runs(
        jf.proportions("successes", "trials", data=data, group="arm", unit="row", by="study"), np.log(odds_ratio)
    )


def table(totals, shares, odds, rng, effect, studies):
    """With an effect, the `odds` multiply each row's `shares` of the columns."""
    weights = np.asarray(shares) * (odds if effect else np.ones_like(odds))
    cells = rng.multinomial(totals, weights / weights.sum(axis=1, keepdims=True), (studies, len(totals)))
    return runs(jf.contingency(cells), np.log(weights[0, 0] * weights[1, 1] / (weights[0, 1] * weights[1, 0])))


def categories(null, shares, total, rng, effect, studies):
    """Coverage is that of the first category's share."""
    shares = np.asarray(shares if effect else null) / np.sum(shares if effect else null)
    return runs(jf.multinomial(rng.multinomial(total, shares, studies), null=null), shares[0])


SCENARIOS = [
    Scenario("`binomial`", "a rate of 0.97 in 20 trials", partial(one_rate, 0.97, 20, 0.08)),
    Scenario("`binomial`", "a rate of 0.0002 in 100 trials", partial(one_rate, 2e-4, 100, 250)),
    Scenario("`binomial`", "rates of 0.001 and 0.0135 in 200 trials", partial(one_rate, 1e-3, 200, 13.7), 4000),
    Scenario('`binomial`, `unit="row"`', "60 users who differ, at a rate of 0.05", clustered_rate),
    Scenario(
        "`proportions`", "a rate of 1e-5 in arms of 50,000 and 950,000", partial(two_rates, 1e-5, [50_000, 950_000], 3)
    ),
    Scenario("`proportions`", "rates of 0.5 and 0.05 in arms of 100", partial(two_rates, 0.05, [100, 100], 19)),
    Scenario("`proportions`", "rates of 0.5 and 0.2 in arms of 30", partial(two_rates, 0.2, [30, 30], 4)),
    Scenario("`proportions`", "0.01 in 500 against 0.001 in 100,000", partial(two_rates, 1e-3, [500, 100_000], 10)),
    Scenario("`proportions`", "0.0027 in 500 against 0.001 in 100,000", partial(two_rates, 1e-3, [500, 100_000], 2.7)),
    Scenario(
        "`proportions`", "a rate of 0.999 in arms of 5,000 and 95,000", partial(two_rates, 0.999, [5000, 95_000], 1 / 3)
    ),
    Scenario(
        '`proportions`, `unit="row"`',
        "100 and 400 users who differ",
        partial(clustered_arms, [100, 400], sessions, 2.5, 2),
    ),
    Scenario('`proportions`, `unit="row"`', "4 sites in each arm", partial(clustered_arms, [4, 4], visitors, 100, 3)),
    Scenario(
        "`contingency`",
        "a rate of 0.0003 in rows of 50 and 100,000",
        partial(table, [50, 100_000], [3e-4, 1], np.array([[200, 1], [1, 1]])),
    ),
    Scenario(
        "`contingency`",
        "a rate of 0.03 at 10 sites of 200",
        partial(table, [200] * 10, [0.03, 0.97], np.column_stack([np.linspace(0.5, 5, 10), np.ones(10)])),
    ),
    Scenario("`contingency`", "10 × 10, with 8 in each row", partial(table, [8] * 10, np.ones(10), 1 + 4 * np.eye(10))),
    Scenario("`contingency`", "4 × 4, with 20 in each row", partial(table, [20] * 4, np.ones(4), 1 + 2 * np.eye(4))),
    Scenario(
        "`contingency`",
        "6 × 6, with skewed totals from 400 down to 10",
        partial(table, [400, 200, 100, 40, 20, 10], 0.4 ** np.arange(6), np.exp(0.15 * np.outer(range(6), range(6)))),
    ),
    Scenario(
        "`contingency`",
        "2 × 30, with 30 in one row and 1,000 in the other",
        partial(table, [30, 1000], np.ones(30), np.array([np.geomspace(1, 100, 30), np.ones(30)])),
        4000,
    ),
    Scenario(
        "`contingency`",
        "2 × 30, with 30 in each row",
        partial(table, [30, 30], np.ones(30), np.array([np.geomspace(1, 10, 30), np.geomspace(10, 1, 30)])),
        4000,
    ),
    Scenario(
        "`contingency`",
        "rates of 0.7 and 0.2 in rows of 15",
        partial(table, [15, 15], [1, 4], np.array([[9, 1], [1, 1]])),
    ),
    Scenario("`multinomial`", "60 throws of a die", partial(categories, [1] * 6, [3, 1, 1, 1, 1, 1], 60), 4000),
    Scenario(
        "`multinomial`", "30 counts in 30 categories", partial(categories, [1] * 30, 1 / np.arange(1, 31), 30), 4000
    ),
    Scenario(
        "`multinomial`", "200 counts, one share 0.005", partial(categories, [1, 20, 179], [12, 20, 168], 200), 4000
    ),
]

"""Rank tests."""

import numpy as np
from scenario import Runs, Scenario

import jeffreys as jf

EFFECT = 0.5


def ratings(latent):
    return np.digitize(latent, [-1.9, -1.3, -0.7, 0.1])


def mostly_zero(latent):
    return np.expm1(np.maximum(latent - 1, 0))


def cubed(latent):
    return latent**3


def ranks(observe, sizes, sds=(1, 1), size=EFFECT):
    """`observe` turns latent normal values into the data. The latent effect has a true value only with equal sds."""

    def simulate(rng, effect, studies):
        arm = np.tile(np.repeat(np.arange(len(sizes)), sizes), studies)
        values = observe(rng.normal(size * effect * (arm == 0), np.take(sds, arm)))
        result = jf.ranktest(
            values, group=arm if len(sizes) > 1 else None, by=np.repeat(np.arange(studies), sum(sizes))
        )
        lower, upper = result.effect.interval()
        covered = (lower <= size * effect) & (size * effect <= upper) if sds[0] == sds[1] else np.nan
        return Runs(result.log_bf10, result.p_value, covered, result.paradox.conflict, result.caution != "")

    return simulate


SCENARIOS = [
    Scenario("`ranktest`", "lognormal values, 10 against 40", ranks(np.exp, (10, 40)), 400),
    Scenario("`ranktest`", "five-point ratings near the ceiling, 20 against 60", ranks(ratings, (20, 60)), 400),
    Scenario("`ranktest`", "mostly zeros, 40 against 40", ranks(mostly_zero, (40, 40)), 400),
    Scenario("`ranktest`", "15 heavy-tailed differences", ranks(cubed, (15,)), 400),
    Scenario("`ranktest`", "15 against 60 (sds 3 and 1)", ranks(np.exp, (15, 60), (3, 1)), 1000, unanswerable=True),
    Scenario("`ranktest`", "6 against 60 (sds 2 and 1)", ranks(np.exp, (6, 60), (2, 1)), 600, unanswerable=True),
    Scenario("`ranktest`", "15 against 60 with one spread", ranks(np.exp, (15, 60)), 400, clean=True),
    Scenario("`ranktest`", "6 against 60 with one spread", ranks(np.exp, (6, 60)), 400, clean=True),
    Scenario("`ranktest`", "6 against 6, δ = 2", ranks(np.exp, (6, 6), size=2), 1000),
    Scenario("`ranktest`", "15 differences, δ = 1", ranks(cubed, (15,), size=1), 600),
]

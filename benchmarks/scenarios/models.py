"""Posteriors and tests of typed models, on small samples from the model that the user names."""

import numpy as np
from scenario import Runs, Scenario, each_study

import jeffreys as jf


def rare_counts(rng, effect):
    rate, model = 1.2 if effect else 0.15, jf.family("poisson")
    counts = rng.poisson(rate, 12)
    lower, upper = model.posterior(counts)["rate"].interval()
    return Runs(model.test(counts, null={"rate": 0.15}).log_bf10, covered=lower <= rate <= upper)


def few_lifetimes(rng, effect):
    shape, model = 3.0 if effect else 1.0, jf.family("weibull")
    hours = 100 * rng.weibull(shape, 10)
    lower, upper = model.posterior(hours)["shape"].interval()
    return Runs(model.test(hours, null={"shape": 1}).log_bf10, covered=lower <= shape <= upper)


def angles_at_the_seam(rng, effect):
    direction = np.pi - 0.3 * effect
    lower, upper = jf.family("von_mises").posterior(rng.vonmises(direction, 4, 15))["mu"].interval()
    return Runs(covered=(direction - lower) % (2 * np.pi) <= upper - lower)


SCENARIOS = [
    Scenario("typed model", "Poisson rate, about 2 events in 12 counts", each_study(rare_counts), 200),
    Scenario("typed model", "Weibull shape, 10 lifetimes", each_study(few_lifetimes), 50),
    Scenario("typed model", "von Mises direction, 15 angles around ±π", each_study(angles_at_the_seam), 50),
]

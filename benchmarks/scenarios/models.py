"""Posteriors and tests of typed models, on small samples from the model that the user names."""

from functools import cache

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


def _in_service(rng, effect):
    """Units of every age, of which about one in eight has failed: the true shape, the hours, and which failed."""
    shape = 2.5 if effect else 1.0
    lives, ages = 100 * rng.weibull(shape, 100), rng.uniform(0, 75 if effect else 28, 100)
    return shape, np.minimum(lives, ages), lives < ages


def field_wear(rng, effect):
    _, hours, failed = _in_service(rng, effect)
    return _runs(jf.family("weibull").test(hours, event=failed, null={"shape": 1}))


def field_b10_life(rng, effect):
    shape, hours, failed = _in_service(rng, effect)
    lower, upper = jf.family("weibull").posterior(hours, event=failed)["scale*(-log(0.9))**(1/shape)"].interval()
    return Runs(covered=lower <= 100 * (-np.log(0.9)) ** (1 / shape) <= upper)


def stopped_early(rng, effect):
    shape, model = 4.0 if effect else 1.0, jf.family("weibull")
    lives = np.sort(100 * rng.weibull(shape, 30))
    hours, failed = np.minimum(lives, lives[4]), np.arange(30) < 5
    lower, upper = model.posterior(hours, event=failed)["shape"].interval()
    return _runs(model.test(hours, event=failed, null={"shape": 1}), covered=lower <= shape <= upper)


def two_censored_lots(rng, effect):
    ratio, lot = 4.0 if effect else 1.0, np.arange(48) < 8
    lives = rng.exponential(np.where(lot, 100 / ratio, 100))
    options = {"event": lives < 100, "group": lot, "null": {"rate_1": "rate_2"}}
    return _runs(jf.family("exponential").test(np.minimum(lives, 100), **options))


def signal_over_background(rng, effect):
    counts = rng.poisson(3 + 2.0 * effect, 10)
    return _runs(_with_background().test(counts, null={"signal": 0}))


@cache
def _with_background():
    return jf.family("poisson").reparametrize({"rate": "3 + signal"}, params={"signal": (0, np.inf)})


def extra_variance(rng, effect):
    readings = rng.normal(50, np.sqrt(1 + 2.0 * effect), 20)
    return _runs(_with_gauge_error().test(readings, null={"extra": 0}))


@cache
def _with_gauge_error():
    return jf.family("normal").reparametrize({"sigma": "sqrt(1 + extra)"}, params={"extra": (0, np.inf)})


def _runs(test, covered=np.nan):
    return Runs(test.log_bf10, test.p_value, covered, explained=test.paradox.conflict)


def angles_at_the_seam(rng, effect):
    direction = np.pi - 0.3 * effect
    lower, upper = jf.family("von_mises").posterior(rng.vonmises(direction, 4, 15))["mu"].interval()
    return Runs(covered=(direction - lower) % (2 * np.pi) <= upper - lower)


SCENARIOS = [
    Scenario("typed model", "Poisson rate, about 2 events in 12 counts", each_study(rare_counts), 200),
    Scenario("typed model", "Weibull shape, 10 lifetimes", each_study(few_lifetimes), 50),
    Scenario("typed model", "Weibull shape, 100 units, 87% censored", each_study(field_wear), 40),
    Scenario("typed model", "B10 life, 100 units, 87% censored", each_study(field_b10_life), 100),
    Scenario("typed model", "Weibull shape, 30 units stopped at the fifth failure", each_study(stopped_early), 40),
    Scenario("typed model", "failure rates of 8 and 40 units, censored", each_study(two_censored_lots), 60),
    Scenario("typed model", "no signal over a known background, 10 counts", each_study(signal_over_background), 400),
    Scenario("typed model", "no variance beyond a gauge's own, 20 readings", each_study(extra_variance), 100),
    Scenario("typed model", "von Mises direction, 15 angles around ±π", each_study(angles_at_the_seam), 50),
]

"""Online experiments."""

import numpy as np
from scenario import Runs, Scenario

import jeffreys as jf

ROWS_AT_ONCE = 2 * 10**6


def spending(buyers, sigma):
    """Revenue: most users buy nothing, and a lognormal tail spends the rest."""

    def draw(rng, size):
        revenue, buys = np.zeros(size), rng.random(size) < buyers
        revenue[buys] = rng.lognormal(0, sigma, buys.sum())
        return revenue

    return draw


def arms(draw, sizes, lift=0.05, metric="revenue", expected=True, **options):
    """`draw` gives the revenue, or columns among which it is.

    A lift that is `expected` is the prior's typical one. Any other meets the default prior, which pulls it in, and then
    the interval without the prior is the one that must cover.
    """

    def some(rng, truth, studies):
        arm = np.tile(np.repeat([0, 1], sizes), studies)
        data = draw(rng, len(arm))
        data = (data if isinstance(data, dict) else {"revenue": data}) | {"arm": arm}
        data |= {"revenue": data["revenue"] * (1 + truth * arm), "study": np.arange(len(arm)) // sum(sizes)}
        settings = {"allocation": dict(enumerate(sizes)), "by": "study", **options}
        settings |= {"lift": lift} if expected else {}
        found = jf.experiment(data, group="arm", control=0, metrics=[metric], **settings).to_frame().query("arm == 1")
        low, high = (found[f"{'lift' if expected else 'observed'}_{end}"] for end in ("low", "high"))
        return found.log_bf10, found.p_value, np.where(np.isnan(low), np.nan, (low <= truth) & (truth <= high))

    def simulate(rng, effect, studies):
        parts = np.array_split(np.arange(studies), 1 + studies * sum(sizes) // ROWS_AT_ONCE)
        return Runs(*np.hstack([some(rng, lift * effect, len(part)) for part in parts]))

    return simulate


def visitors(rng, size):
    taste, sessions = rng.gamma(2, 1, size), 1.0 + rng.negative_binomial(1, 0.2, size)
    return {"sessions": sessions, "revenue": rng.gamma(sessions, taste), "before": rng.gamma(3, taste)}


SCENARIOS = [
    Scenario("`experiment`", data, simulate)
    for data, simulate in {
        "revenue from 30% of 20,000 + 20,000 users, lift 10%": arms(spending(0.3, 1), (20_000, 20_000), 0.1),
        "a ratio with a covariate, 5,000 + 5,000 users": arms(
            visitors, (5000, 5000), metric="revenue/sessions", covariates={"revenue/sessions": "before"}
        ),
        "revenue from 5% of 20,000 + 20,000 users, lift 25%": arms(spending(0.05, 1), (20_000, 20_000), 0.25),
        "the same under the default prior; the interval without it": arms(
            spending(0.05, 1), (20_000, 20_000), 0.25, expected=False
        ),
        "the same, with a holdout: 2,000 + 18,000, lift 60%": arms(spending(0.05, 1), (2000, 18_000), 0.6),
        # With such tails, no test of the means finds a lift of 50% much more often than it finds one that is not there.
        "a few users carry revenue (5% buy, log sd 2.5), 5,000 + 5,000, lift 700%": arms(
            spending(0.05, 2.5), (5000, 5000), 7
        ),
        "the same, 9,500 + 500, lift 900%": arms(spending(0.05, 2.5), (9500, 500), 9),
        "Pareto revenue without a variance, 4,750 + 250, lift 100%": arms(
            lambda rng, size: 1 + rng.pareto(1.5, size), (4750, 250), 1
        ),
    }.items()
]

"""Online experiments, beside tea-tasting."""

import pandas as pd
import polars as pl
from harness import JEFFREYS, Case, peak_megabytes, peer, process_seconds, seconds

import jeffreys as jf

ROWS, EXPERIMENTS, SAMPLED = 10**6, 1000, 20
METRICS = ["revenue", "clicks/sessions", "bought"]


def cases(rng):
    tt = peer("tea_tasting")
    data = pd.DataFrame({"arm": rng.choice(["control", "new"], ROWS), "sessions": 1 + rng.poisson(3, ROWS)})
    data["clicks"], data["bought"] = rng.binomial(data.sessions, 0.2), rng.binomial(1, 0.1, ROWS)
    data["revenue"], data["before"] = rng.gamma(2, rng.gamma(2, 1, ROWS), (2, ROWS))
    data["test"] = rng.integers(0, EXPERIMENTS, ROWS)

    def ours(rows, **options):
        return jf.experiment(rows, group="arm", control="control", metrics=METRICS, **options).to_frame()

    def theirs(rows, covariate=None):
        metrics = {"revenue": tt.Mean("revenue", covariate), "rate": tt.RatioOfMeans("clicks", "sessions")}
        return tt.Experiment(metrics | {"bought": tt.Mean("bought")}, variant="arm").analyze(rows, control="control")

    for name, rows in (("pandas", data), ("Polars", pl.from_pandas(data))):
        for covariate in (None, "before"):
            options = {"covariates": {"revenue": covariate}} if covariate else {}
            yield Case(
                f"`experiment`, 1e6 rows of {name}, three metrics" + ", one with a covariate" * bool(covariate),
                seconds(lambda rows=rows, options=options: ours(rows, **options)),
                "tea-tasting",
                tt and seconds(lambda rows=rows, covariate=covariate: theirs(rows, covariate)),
                2,
            )
    few = data[:2000]
    yield Case(
        "`experiment`, 2,000 rows", seconds(lambda: ours(few)), "tea-tasting", tt and seconds(lambda: theirs(few)), 2
    )
    some = data[data.test < SAMPLED]
    yield Case(
        "`experiment`, 1,000 experiments of 1,000 rows",
        seconds(lambda: ours(data, by="test"), EXPERIMENTS),
        f"a tea-tasting loop, from {SAMPLED} of them",
        tt and seconds(lambda: [theirs(rows) for _, rows in some.groupby("test")], SAMPLED),
        20,
        f"{peak_megabytes(lambda: ours(data, by='test')):.0f} MB",
    )
    errors = rng.uniform(0.003, 0.02, 1000)
    lifts = rng.normal(rng.normal(0, 0.03, 1000) * (rng.random(1000) < 0.3), errors)
    yield Case("`learn_prior`, 1,000 experiments", seconds(lambda: jf.learn_prior(lifts, errors)))
    words = ["examples/shop.csv", "--group", "arm", "--control", "control", "--metrics", "revenue", "clicks/sessions"]
    yield Case("`jeffreys experiment`, 6,000 rows", process_seconds(JEFFREYS, "experiment", *words))

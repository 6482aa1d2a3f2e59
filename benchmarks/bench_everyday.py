"""Correlations, the binomial test, two proportions and contingency tables."""

import sys

import numpy as np
import pandas as pd
from harness import JEFFREYS, Case, peak_megabytes, peer, process_seconds, r_seconds, seconds

import jeffreys as jf

BATCH = 200_000
FEW = 200
VISITS = "examples/visits.csv"
SCRIPT = f"""
import pandas as pd, pingouin as pg
rows = pd.read_csv('{VISITS}')
print(pg.corr(rows.minutes, rows.pages))
"""


def timed(work, count=1):
    return seconds(work, count, budget=0.25)


def each(function, *columns, **options):
    """The time of one call with Python numbers."""
    rows = list(zip(*(column[:FEW].tolist() for column in columns), strict=True))
    return timed(lambda: [function(*row, **options) for row in rows], len(rows))


def cases(rng):
    pg, n = peer("pingouin"), rng.integers(5, 1000, BATCH)
    yield from correlations(rng, pg, n)
    yield from one_rate(rng, pg, n)
    yield from two_rates(rng, n)
    yield from tables(rng)
    script = pg and process_seconds(sys.executable, "-c", SCRIPT)
    ours = process_seconds(JEFFREYS, "correlation", VISITS, "--x", "minutes", "--y", "pages")
    yield Case("`jeffreys correlation FILE`", ours, "a pandas and pingouin script", script, 2)
    for words in (
        "binomial --successes 49581 --trials 98451",
        f"proportions {VISITS} --outcome bought --group page",
        f"contingency {VISITS} --rows device --columns bought",
    ):
        yield Case(f"`jeffreys {words.replace(VISITS, 'FILE')}`", process_seconds(JEFFREYS, *words.split()))


def correlations(rng, pg, n):
    r = np.tanh(rng.normal(0, 0.3, BATCH))
    for side, label, target in (("two-sided", "", 5), ("greater", "one-sided ", 30)):
        theirs = "pingouin", pg and each(pg.bayesfactor_pearson, r, n, alternative=side)
        ours = timed(lambda side=side: jf.logbf.correlation(r, n, alternative=side), BATCH)
        yield Case(f"`logbf.correlation`, 2e5 {label}tests", ours, *theirs, target)
        yield Case(
            f"`logbf.correlation`, one {label}call", each(jf.logbf.correlation, r, n, alternative=side), *theirs, 2
        )
    many = np.tile(r, 10), np.tile(n, 10)
    extra = peak_megabytes(lambda: jf.logbf.correlation(*many)) - many[0].nbytes / 1e6
    ours = timed(lambda: jf.logbf.correlation(*many), 10 * BATCH)
    yield Case("`logbf.correlation`, 2e6 tests", ours, remark=f"{extra:.0f} MB beyond inputs and output")

    x, y = rng.normal(size=(2, 10**6))
    small = pd.DataFrame({"x": x[:50], "y": y[:50]})
    whole = "pingouin", pg and timed(lambda: pg.corr(x[:50], y[:50])), 2
    yield Case("`correlation(x, y).bf10`, 50 pairs", timed(lambda: jf.correlation(x[:50], y[:50]).bf10), *whole)
    yield Case("the same from a pandas frame", timed(lambda: jf.correlation("x", "y", data=small).bf10), *whole)
    draws = r_seconds(
        "BayesFactor", "x <- rnorm(50); y <- rnorm(50)", "posterior(correlationBF(x, y), iterations = 1e4)"
    )
    ours = timed(lambda: str(jf.correlation(x[:50], y[:50])))
    yield Case("the same, printed with its posterior", ours, "R BayesFactor, 10,000 draws", draws, 2)
    theirs = pg and timed(lambda: pg.corr(x, y))
    yield Case("`correlation`, 1e6 pairs", timed(lambda: jf.correlation(x, y).bf10), "pingouin", theirs, 2)
    frame = pd.DataFrame({"x": x, "y": y, "key": rng.integers(0, 20_000, len(x))})
    ours = timed(lambda: jf.correlation("x", "y", data=frame, by="key").bf10, 20_000)
    yield Case("`correlation`, 20,000 groups of 50 in pandas", ours, *whole[:2], 100)


def one_rate(rng, pg, n):
    k = rng.binomial(n, rng.uniform(0.4, 0.6, BATCH))
    theirs = "pingouin", pg and each(pg.bayesfactor_binom, k, n)
    yield Case("`logbf.binomial`, 2e5 tests", timed(lambda: jf.logbf.binomial(k, n), BATCH), *theirs, 300)
    yield Case("`logbf.binomial`, one call", each(jf.logbf.binomial, k, n), *theirs, 2)
    setup = "n <- sample(5:999, 100); k <- rbinom(100, n, 0.5)"
    work = "for (i in 1:100) proportionBF(k[i], n[i], 0.5, 1, nullInterval = c(0.5, 1))"
    in_r = "R BayesFactor", r_seconds("BayesFactor", setup, work, 100), 20
    ours = timed(lambda: jf.logbf.binomial(k, n, alternative="greater"), BATCH)
    yield Case("`logbf.binomial`, 2e5 one-sided tests", ours, *in_r)
    yield Case("`logbf.binomial`, one one-sided call", each(jf.logbf.binomial, k, n, alternative="greater"), *in_r)
    yield Case("`binomial`, printed with its posterior", timed(lambda: str(jf.binomial(49_581, 98_451, null=0.501))))
    yield Case("`binomial`, 2e5 exact p-values", timed(lambda: jf.binomial(k, n, null=0.45).p_value, BATCH))


def two_rates(rng, n):
    for label, trials, rate in (
        ("5 to 1,000", n[:4000], 0.3),
        ("a few events in up to 1e4", 10 * n[:4000], 0.001),
        ("up to 1e7", 10_000 * n[:20_000], 0.05),
    ):
        counts = rng.binomial(trials, rate), trials, rng.binomial(trials, rate), trials
        for side in ("two-sided", "greater"):
            ours = timed(lambda counts=counts, side=side: jf.logbf.proportions(*counts, alternative=side), len(trials))
            yield Case(f"`logbf.proportions`, {len(trials):,} tests of {label} trials, {side}", ours)
        yield Case("the same, one two-sided call", each(jf.logbf.proportions, *counts))
    ours = timed(lambda: str(jf.proportions([251_900, 250_000], [5e6, 5e6])))
    yield Case("`proportions`, printed with its posterior, lift, risk difference and flip", ours)
    cured = rng.binomial(200, 0.8, (1000, 2))
    ours = timed(lambda: jf.proportions(cured, 200, margin=0.1, alternative="greater"), len(cured))
    yield Case("`proportions`, 1,000 tests of non-inferiority", ours)
    frame = pd.DataFrame({"won": rng.random(2 * 10**6) < 0.05, "arm": rng.integers(0, 2, 2 * 10**6)})
    ours = timed(lambda: jf.proportions("won", data=frame, group="arm").bf10)
    yield Case("`proportions`, 2e6 rows in pandas", ours)
    frame["sessions"] = 1 + rng.negative_binomial(1, 0.05, len(frame))
    frame["clicks"] = rng.binomial(frame.sessions, rng.beta(0.5, 2, len(frame)))
    ours = timed(lambda: jf.proportions("clicks", "sessions", data=frame, group="arm", unit="row").bf10)
    yield Case('the same with `unit="row"`', ours)


def tables(rng):
    stack = rng.poisson(rng.uniform(2, 200, (BATCH, 1, 1)), (BATCH, 2, 3))
    setup = "tables <- replicate(100, matrix(rpois(6, 50), 2), simplify = FALSE)"
    work = "for (one in tables) contingencyTableBF(one, 'indepMulti', 'rows')"
    in_r = "R BayesFactor", r_seconds("BayesFactor", setup, work, 100)
    yield Case("`logbf.contingency`, 2e5 tables of 2 × 3", timed(lambda: jf.logbf.contingency(stack), BATCH), *in_r, 20)
    yield Case("`logbf.contingency`, one call", each(jf.logbf.contingency, stack), *in_r, 2)
    yield Case("`contingency(table).bf10`", each(jf.contingency, stack), *in_r, 2)
    ours = timed(lambda: jf.logbf.contingency(stack[:2000, :, :2], alternative="greater"), 2000)
    yield Case("`logbf.contingency`, 2,000 one-sided tables", ours)
    work = "posterior(contingencyTableBF(matrix(c(30, 15, 10, 25), 2), 'indepMulti', 'rows'), iterations = 1e4)"
    draws = "R BayesFactor, 10,000 draws", r_seconds("BayesFactor", "NULL", work), 2
    yield Case("`contingency`, printed with its posterior", timed(lambda: str(jf.contingency(stack[0, :, :2]))), *draws)

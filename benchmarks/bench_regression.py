"""Regression and generalised linear models."""

import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import pandas as pd
from harness import JEFFREYS, Case, peak_megabytes, peer, process_seconds, r_seconds, seconds

import jeffreys as jf

SCRIPT = """
import pandas as pd
from firthmodels import FirthLogisticRegression
data = pd.read_csv('examples/orchards.csv')
fit = FirthLogisticRegression().fit(data[['rain', 'sun']], data.blight).lrt()
print(fit.coef_, fit.conf_int(method='pl'))
"""


def made(rng, n, p, binary=False):
    """Predictors with a correlation of 0.3, of which up to ten matter."""
    x = rng.normal(size=(n, p)) * 0.7**0.5 + rng.normal(size=(n, 1)) * 0.3**0.5
    signal = x[:, :10] @ rng.normal(0, 0.3, min(p, 10))
    y = (rng.logistic(size=n) < signal - 0.5) * 1 if binary else signal + rng.normal(size=n)
    return pd.DataFrame(x, columns=[f"x{i}" for i in range(p)]).assign(y=y)


def once(work):
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def in_bas(data, work):
    with tempfile.TemporaryDirectory() as folder:
        data.to_csv(path := Path(folder, "data.csv"), index=False)
        return r_seconds("BAS", f"d <- read.csv('{path.as_posix()}')", work, repeats=1)


def in_firthmodels(firth, data):
    x, y = data.drop(columns="y"), data.y
    return firth and seconds(lambda: firth.FirthLogisticRegression().fit(x, y).lrt().conf_int(method="pl"))


def cases(rng):
    r2, n, p = rng.uniform(0, 0.7, 10**6), rng.integers(20, 1000, 10**6), rng.integers(1, 11, 10**6)
    setup = "r2 <- runif(300, 0, 0.7); n <- sample(20:999, 300); p <- sample(10, 300, TRUE)"
    each = "R BayesFactor", r_seconds("BayesFactor", setup, "for (i in 1:300) linearReg.R2stat(n[i], p[i], r2[i])", 300)
    ours = seconds(lambda: jf.logbf.regression(r2[: 10**5], n[: 10**5], p[: 10**5]), 10**5)
    yield Case("`logbf.regression`, 1e5 models, each with its own n and p", ours, *each, 100)
    yield Case("the same, 1e6 with one n and p", seconds(lambda: jf.logbf.regression(r2, 90, 4), r2.size), *each, 1000)
    yield Case("the same, one call", seconds(lambda: jf.logbf.regression(0.3, 90, 4)), *each, 2)

    for rows, terms, target in ((200, 10, 2), (200, 18, 100)):
        data = made(rng, rows, terms)
        theirs = in_bas(
            data, f"bas.lm(y ~ ., d, prior = 'JZS', alpha = 1/8, method = 'deterministic', n.models = 2^{terms})"
        )
        ours = seconds(partial(jf.regression, "y ~ .", data))
        yield Case(f"`regression`, all subsets of {terms} predictors", ours, "R BAS", theirs, target)
    data = made(rng, 200, 25)
    memory, ours = once(lambda: peak_megabytes(lambda: jf.regression("y ~ .", data)))
    yield Case("all subsets of 25", ours, remark=f"{memory:.0f} MB")
    yield Case("all subsets of 10, 1e6 rows", seconds(partial(jf.regression, "y ~ .", made(rng, 10**6, 10))))
    with tempfile.TemporaryDirectory() as folder:
        made(rng, 10**7, 5).to_parquet(path := Path(folder, "data.parquet"))
        yield Case("all subsets of 5, 1e7 rows of Parquet", seconds(partial(jf.regression, "y ~ .", path)))
    for rows, terms in ((500, 100), (2000, 1000)):
        found, ours = once(partial(jf.regression, "y ~ .", made(rng, rows, terms)))
        yield Case(f"a search of {terms:,}", ours, remark=f"errors up to {max(found.inclusion_error.values()):.3f}")

    data = made(rng, 500, 12, binary=True)
    theirs = in_bas(data, "bas.glm(y ~ ., d, family = binomial(), method = 'deterministic', n.models = 2^12)")
    ours = seconds(partial(jf.regression, "y ~ .", data, family="binomial"))
    yield Case("`regression`, all 4,096 logistic models of 500 rows", ours, "R BAS", theirs, 2)
    found, ours = once(partial(jf.regression, "y ~ .", made(rng, 500, 30, binary=True), family="binomial"))
    yield Case("a logistic search of 30", ours, remark=f"errors up to {max(found.inclusion_error.values()):.3f}")

    firth = peer("firthmodels")
    for rows, terms in ((10_000, 20), (100_000, 20), (2000, 60), (2000, 200), (100, 5)):
        data = made(rng, rows, terms, binary=True)
        work = f"`glm`, logistic, {rows:,} × {terms}, all profile intervals and tests"
        yield Case(work, seconds(partial(jf.glm, "y ~ .", data)), "firthmodels", in_firthmodels(firth, data), 2)
    data = made(rng, 10_000, 20, binary=True)
    for family in ("probit", "poisson"):
        yield Case(f"`glm`, {family}, 10,000 × 20", seconds(partial(jf.glm, "y ~ .", data, family=family)))
    for rows, terms in ((60, 4), (80, 10)):
        data = made(rng, rows, terms)
        ours = seconds(partial(jf.glm, "y ~ .", data.assign(y=data.x0 > data.x1)))
        yield Case(f"`glm`, {rows} × {terms}, completely separated", ours)

    ours = process_seconds(JEFFREYS, "glm", "examples/orchards.csv", "blight ~ rain + sun")
    script = firth and process_seconds(sys.executable, "-c", SCRIPT)
    yield Case("`jeffreys glm FILE`", ours, "a pandas and firthmodels script", script, 2)
    yield Case(
        "`jeffreys regression FILE`", process_seconds(JEFFREYS, "regression", "examples/orchards.csv", "harvest ~ .")
    )

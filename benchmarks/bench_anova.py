"""ANOVA."""

import tempfile
from functools import partial
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
from harness import JEFFREYS, Case, peak_megabytes, process_seconds, r_seconds, seconds

import jeffreys as jf

WITHIN = {"a": 2, "b": 3, "c": 2}
ANOVA_BF = "anovaBF(y ~ a * b * c + id, d, whichRandom = 'id')"
FULL_MODEL = "lmBF(y ~ a * b * c + id + id:(a + b + c)^2, d, whichRandom = 'id', iterations = 100)"
MIXED_MODEL = "lmer(y ~ a * b + (a * b | id) + (a * b | trial), d)"


def simulated(rng, subjects, factors, trials=1):
    sizes = {"id": subjects, **factors, "trial": trials}
    data = pd.DataFrame(np.indices(list(sizes.values())).reshape(len(sizes), -1).T, columns=list(sizes))
    level, slope = rng.normal(size=(2, subjects))[:, data.id]
    return data.assign(y=level + (0.4 + 0.4 * slope) * data.a + 0.15 * data.b + rng.normal(size=len(data)))


def thinned(rng, data, share=0.9):
    return data.sample(frac=share, random_state=rng)


def in_r(data, work, package="BayesFactor"):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "data.csv")
        data.to_csv(path, index=False)
        setup = f"d <- read.csv('{path.as_posix()}'); for (v in setdiff(names(d), 'y')) d[[v]] <- factor(d[[v]])"
        return r_seconds(package, setup, work, repeats=1)


def cases(rng):
    balanced = simulated(rng, 40, WITHIN)
    holed = thinned(rng, balanced)
    three = partial(jf.anova, "y ~ a * b * c", random="id")
    for work, data, target in (
        ("balanced 2×3×2 within 40 subjects, no slopes", balanced, 50),
        ("the same with a tenth of the rows missing", holed, 2),
    ):
        ours = seconds(partial(three, data, random_slopes=False))
        yield Case(work, ours, "R `anovaBF`", in_r(data, ANOVA_BF), target)
    for work, data in (("balanced, with slopes", balanced), ("with slopes, 2% missing", thinned(rng, balanced, 0.98))):
        peer = "R `lmBF`, 1 of the 19 models, 100 draws"
        yield Case(work, seconds(partial(three, data)), peer, in_r(data, FULL_MODEL))
    four = thinned(rng, simulated(rng, 20, {"a": 2, "b": 2, "c": 3, "d": 3}), 0.98)
    work = partial(jf.anova, "y ~ a * b * c * d", four, random="id")
    yield Case("2×2×3×3 within 20 subjects, 2% missing, 167 models", seconds(work), remark="target 10 s")

    unequal = thinned(rng, simulated(rng, 10, WITHIN))
    ours = seconds(lambda: jf.anova("y ~ a * b * c", unequal))
    yield Case("2×3×2 between, unequal cells", ours, "R `anovaBF`", in_r(unequal, "anovaBF(y ~ a * b * c, d)"), 2)
    five = simulated(rng, 20, dict.fromkeys("abcde", 2))
    yield Case(
        "five factors within 20 subjects, 7,580 models", seconds(lambda: jf.anova("y ~ a*b*c*d*e", five, random="id"))
    )
    trials = thinned(rng, simulated(rng, 2000, WITHIN, trials=20))
    work = partial(three, trials)
    name = "2,000 subjects, 20 trials a cell, slopes, a tenth missing"
    yield Case(name, seconds(work), remark=f"{peak_megabytes(work):.0f} MB")
    crossed = simulated(rng, 40, {"a": 2, "b": 2}, trials=40)
    crossed["y"] += rng.normal(0, 0.4, (2, 40))[crossed.a, crossed.trial]
    lists = crossed[(crossed.id + crossed.trial) % 4 == 2 * crossed.a + crossed.b]
    for name, data in (("every item in every condition", crossed), ("four counterbalanced lists", lists)):
        data = thinned(rng, data, 0.95)
        ours = seconds(partial(jf.anova, "y ~ a * b", data, random=["id", "trial"]))
        name = f"2×2 with 40 subjects and 40 items, {name}, 5% missing, 5 models"
        yield Case(name, ours, "R `lmer`, one fit", in_r(data, MIXED_MODEL, "lme4"), 0.5)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "long.parquet")
        rows = "select i % 2 as a, hash(i) % 3 as b, sin(i) as x, cos(i * 3) as y from range(10000000) t(i)"
        duckdb.sql(rows).write_parquet(str(path))
        work = partial(jf.anova, "y ~ a * b", path, covariates="x")
        yield Case("2×3 and a covariate, 1e7 rows of Parquet", seconds(work), remark=f"{peak_megabytes(work):.0f} MB")
    words = "anova", "examples/search.csv", "rt ~ age * cue * load", "--random", "id"
    yield Case("`jeffreys anova FILE`", process_seconds(JEFFREYS, *words))

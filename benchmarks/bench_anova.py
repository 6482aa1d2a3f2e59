"""ANOVA."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from harness import JEFFREYS, Case, peak_megabytes, process_seconds, r_seconds, seconds

import jeffreys as jf

WITHIN = {"a": 2, "b": 3, "c": 2}
ANOVA_BF = "anovaBF(y ~ a * b * c + id, d, whichRandom = 'id')"
FULL_MODEL = "lmBF(y ~ a * b * c + id + id:(a + b + c)^2, d, whichRandom = 'id', iterations = 1000)"


def simulated(rng, subjects, factors, trials=1):
    sizes = {"id": subjects, **factors, "trial": trials}
    data = pd.DataFrame(np.indices(list(sizes.values())).reshape(len(sizes), -1).T, columns=list(sizes))
    level, slope = rng.normal(size=(2, subjects))[:, data.id]
    return data.assign(y=level + (0.4 + 0.4 * slope) * data.a + 0.15 * data.b + rng.normal(size=len(data)))


def thinned(rng, data):
    return data.sample(frac=0.9, random_state=rng)


def in_r(data, work):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "data.csv")
        data.to_csv(path, index=False)
        setup = f"d <- read.csv('{path.as_posix()}'); for (v in setdiff(names(d), 'y')) d[[v]] <- factor(d[[v]])"
        return r_seconds("BayesFactor", setup, work, repeats=1)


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
    for work, data in (("balanced, with slopes", balanced), ("with slopes and missing rows", holed)):
        peer = "R `lmBF`, 1 of the 19 models, 1,000 draws"
        yield Case(work, seconds(partial(three, data)), peer, in_r(data, FULL_MODEL))

    unequal = thinned(rng, simulated(rng, 10, WITHIN))
    ours = seconds(lambda: jf.anova("y ~ a * b * c", unequal))
    yield Case("2×3×2 between, unequal cells", ours, "R `anovaBF`", in_r(unequal, "anovaBF(y ~ a * b * c, d)"), 2)
    five = simulated(rng, 20, dict.fromkeys("abcde", 2))
    yield Case(
        "five factors within 20 subjects, 7,580 models", seconds(lambda: jf.anova("y ~ a*b*c*d*e", five, random="id"))
    )
    for subjects in (200, 2000):
        trials = simulated(rng, subjects, WITHIN, trials=20)
        for state, data in (("balanced", trials), ("a tenth missing", thinned(rng, trials))):
            work = partial(three, data)
            name = f"{subjects:,} subjects, 20 trials a cell, slopes, {state}"
            yield Case(name, seconds(work), remark=f"{peak_megabytes(work):.0f} MB")
    crossed = thinned(rng, simulated(rng, 30, {"a": 2, "b": 2}, trials=16))
    work = partial(jf.anova, "y ~ a * b", crossed, random=["id", "trial"])
    yield Case("2×2 within 30 subjects and 16 items, slopes, a tenth missing", seconds(work))
    words = "anova", "examples/search.csv", "rt ~ age * cue * load", "--random", "id"
    yield Case("`jeffreys anova FILE`", process_seconds(JEFFREYS, *words))

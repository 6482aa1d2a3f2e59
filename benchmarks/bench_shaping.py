"""Conditions and computed columns, and matrices of correlations.

Against the same shaping done by hand in the engine, a ratio of 0.83 means that ours takes 20% longer.
"""

import tempfile
from functools import partial
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
from harness import Case, peer, seconds
from scipy import stats

import jeffreys as jf
from jeffreys.numerics.blocks import thread_count

ROWS = 10**7


def cases(rng):
    yield from shaping(rng)
    yield from correlations(rng)


def shaping(rng):
    frame = pd.DataFrame(rng.normal(size=(ROWS, 3)), columns=[*"abc"])
    frame = frame.assign(arm=rng.integers(0, 2, ROWS), age=rng.integers(15, 70, ROWS))
    with tempfile.TemporaryDirectory() as folder:
        frame.to_parquet(path := str(Path(folder, "rows.parquet")))
        scan = duckdb.connect(config={"threads": thread_count()}).read_parquet(path)
        engines = {
            "pandas": (
                frame,
                lambda: frame[frame.age >= 18],
                lambda: frame.assign(a=(frame.a + frame.b + 8 - frame.c) / 3),
            ),
            "Parquet": (path, lambda: scan.filter("age >= 18"), lambda: scan.select("(a + b + 8 - c) / 3 as a, arm")),
        }
        if pl := peer("polars"):
            own, score = pl.from_pandas(frame), (pl.col("a") + pl.col("b") + 8 - pl.col("c")) / 3
            engines["Polars"] = (
                own,
                lambda: own.lazy().filter(pl.col("age") >= 18),
                lambda: own.lazy().with_columns(score),
            )
        test = partial(jf.ttest, group="arm")
        for name, (data, kept, scored) in engines.items():
            for what, ours, by_hand in (
                ("`where`", partial(test, "a", data=data, where="age >= 18"), kept),
                ("a scale score", partial(test, "mean(a, b, 8 - c)", data=data), scored),
            ):
                theirs = seconds(lambda shaped=by_hand: test("a", data=shaped()))
                yield Case(f"`ttest` with {what}, 1e7 rows of {name}", seconds(ours), "shaped by hand", theirs, 0.83)


def correlations(rng):
    table = pd.DataFrame(rng.normal(size=(1000, 1000))).add_prefix("v")
    upper, values = np.triu_indices(1000, 1), table.to_numpy()
    bare = seconds(lambda: jf.logbf.correlation(np.corrcoef(values.T)[upper], 1000))
    ours = seconds(lambda: jf.correlation(list(table), data=table))
    yield Case("a matrix of 1,000 columns by 1,000 rows", ours, "`corrcoef` and `logbf.correlation`", bare, 1 / 5)
    some = table.iloc[:, :60]
    ours, theirs = seconds(lambda: jf.correlation(some, method="kendall")), seconds(lambda: some.corr("kendall"))
    yield Case("a matrix of Kendall's τ, 60 columns by 1,000 rows", ours, "pandas, τ alone", theirs, 2)
    x, y = rng.normal(size=(2, 10**6))
    ours = seconds(lambda: jf.correlation(x, y, method="kendall"))
    yield Case("Kendall's τ, 1e6 pairs", ours, "SciPy, τ alone", seconds(lambda: stats.kendalltau(x, y)))
    few, pg = table.iloc[:, :4], peer("pingouin")
    ours = seconds(lambda: jf.correlation("v0", "v1", data=few, given=["v2", "v3"]))
    theirs = pg and seconds(lambda: pg.partial_corr(few, "v0", "v1", ["v2", "v3"]))
    yield Case("a partial correlation, 1,000 rows", ours, "pingouin, without a Bayes factor", theirs, 2)

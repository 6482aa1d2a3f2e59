"""Reading and writing files."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
from harness import Case, peer, seconds

import jeffreys as jf
from jeffreys.data import variables
from jeffreys.expr import transforms
from jeffreys.io import files


def trial(rng, rows, more=6):
    columns = {"id": np.arange(rows), "arm": rng.choice(["control", "treated"], rows)}
    columns["score"] = rng.normal(1200, 200, rows).round(2)
    return pd.DataFrame(columns | {f"item{index}": rng.normal(size=rows).round(4) for index in range(more)})


def reading(work, path, peer, read, target=1):
    def ours():
        return files.load(path, {"x": "score"}, {"group": "arm"}, {}).relation.aggregate('avg(x), "group"').fetchall()

    theirs = seconds(lambda: read(path).groupby("arm")["score"].mean())
    return Case(f"read {work}", seconds(ours), peer, theirs, target)


def whole_test(rng, path):
    trial(rng, 10**6).to_csv(path, index=False)
    pingouin = peer("pingouin")

    def theirs():
        arms = pd.read_csv(path, usecols=["arm", "score"]).groupby("arm")["score"]
        return pingouin.ttest(*(scores for _, scores in arms))

    ours = seconds(lambda: jf.ttest("score", data=path, group="arm"))
    work = "ttest on a CSV file, 1,000,000 rows of 9"
    return Case(work, ours, "pandas with usecols, and pingouin", pingouin and seconds(theirs), 1)


def untidy(rng, path):
    frame = trial(rng, 10**6).assign(note="")
    frame.loc[::100, "note"] = "late,\nbut complete"
    header, _, body = frame.to_csv(index=False).partition("\n")
    path.write_text(f"{header}\n,,(ms)\n{body},,,,,,,,,\nMean,,{frame.score.mean():.2f}\n", encoding="utf-8")
    work = "1,000,000 rows with units, line breaks in cells, an empty row and a mean"
    return reading(work, path, "pandas, told of the units", lambda p: pd.read_csv(p, skiprows=[1], low_memory=False))


def wide(rng, path, columns):
    frame = pd.DataFrame(rng.normal(size=(600, columns)).round(4)).add_prefix("x")
    frame.to_csv(path, index=False)
    ours = seconds(lambda: variables.load_rows(path, map(transforms.column, frame), {}))
    theirs = seconds(lambda: pd.read_csv(path))
    return Case(f"read all of a CSV file, 600 rows of {columns:,}", ours, "pandas", theirs, 0.25)


def cases(rng):
    with tempfile.TemporaryDirectory() as name:
        text, book, spss = (Path(name, f"trial.{extension}") for extension in ("csv", "xlsx", "sav"))
        for rows, more, target in [(60, 6, None), (10**5, 6, 1), (10**6, 6, 1), (10**6, 0, 1)]:
            trial(rng, rows, more).to_csv(text, index=False)
            yield reading(f"a CSV file, {rows:,} rows of {more + 3}", text, "pandas", pd.read_csv, target)
        yield whole_test(rng, text)
        yield untidy(rng, text)
        yield from (wide(rng, text, columns) for columns in (300, 1000))
        trial(rng, 5 * 10**5).to_csv(text, index=False, sep=";", decimal=",")
        yield reading("500,000 rows, decimal commas", text, "pandas", lambda p: pd.read_csv(p, sep=";", decimal=","))
        for rows, target in [(60, None), (20_000, 1)]:
            trial(rng, rows).to_excel(book, index=False)
            work = f"a workbook, {rows:,} rows of 9"
            yield reading(work, book, "pandas with calamine", lambda p: pd.read_excel(p, engine="calamine"), target)
        yield reading("the same workbook", book, "pandas with openpyxl", pd.read_excel)
        pyreadstat.write_sav(trial(rng, 10**5), spss)
        yield reading("an SPSS file, 100,000 rows of 9", spss, "pandas", pd.read_spss)

        for extension, method, tests in [("csv", "to_csv", 10**5), ("xlsx", "to_excel", 3000)]:
            batch = jf.ttest_from_stats(rng.normal(size=tests), rng.integers(5, 500, tests))
            path = Path(name, f"result.{extension}")
            theirs = seconds(lambda: getattr(batch.to_frame(), method)(path, index=False))  # noqa: B023
            ours = seconds(lambda: jf.write(batch, path))  # noqa: B023
            yield Case(f"write {tests:,} tests as {extension.upper()}", ours, "pandas", theirs, 1)

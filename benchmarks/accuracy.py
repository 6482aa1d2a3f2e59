"""Compare `jf.logbf` and its peers with high-precision tables, and print a Markdown table.

Usage: accuracy.py [FOLDER ...]. Each folder is written by scripts/make_truth.py and scripts/make_seeded.py.
"""

import csv
import json
import shutil
import signal
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
from harness import ROOT, peer

import jeffreys as jf

PEER_SECONDS = 5
PEER_TOLERANCE = 1e-3
"""A peer is right where it is this close, relative to max(1, |log BF|)."""


def informed(family, loc, df, **row):
    return jf.logbf.t(**row, location=loc, prior_df={"cauchy": 1, "normal": np.inf}.get(family, df))


OURS = {
    "t": jf.logbf.t,
    "t_informed": informed,
    "t_interval": lambda lower, upper, **row: jf.logbf.t(**row, null_interval=(lower, upper)),
    "correlation": jf.logbf.correlation,
    "binomial": jf.logbf.binomial,
    "proportions": lambda **row: jf.logbf.proportions(**row, baseline_prior="normal"),
    "contingency": lambda table, **row: jf.logbf.contingency(json.loads(table), **row),
    "regression": jf.logbf.regression,
}


def pingouin_call(pg, name, row):
    """The same test in pingouin, or None where it has none."""
    two_sided = row.get("alternative") == "two-sided"
    if name == "t" and two_sided:
        return lambda: pg.bayesfactor_ttest(row["t"], int(row["n1"]), row["n2"] and int(row["n2"]), r=row["scale"])
    if name == "correlation":
        return lambda: pg.bayesfactor_pearson(row["r"], int(row["n"]), row["alternative"], kappa=row["kappa"])
    if name == "binomial" and two_sided:
        return lambda: pg.bayesfactor_binom(int(row["successes"]), int(row["trials"]), row["null"], row["a"], row["b"])
    return None


def r_call(name, row):
    """The same test in R BayesFactor, or None where it has none."""
    if name == "t":
        side = {"two-sided": "NULL", "greater": "c(0, Inf)", "less": "c(-Inf, 0)"}[row["alternative"]]
        return f"ttest.tstat({row['t']}, {row['n1']}, {row['n2'] or 0}, {side}, {row['scale']})$bf"
    if name == "t_interval":
        call = (
            f"ttest.tstat({row['t']}, {row['n1']}, {row['n2'] or 0}, c({row['lower']}, {row['upper']}), {row['scale']}"
        )
        return f"{call}, complement = TRUE)$bf - {call})$bf"
    if name == "regression" and row["prior"] == "jzs":
        return f"linearReg.R2stat({row['n']}, {row['p']}, {row['r2']}, {row['scale']})$bf"
    return None


def give_up(*_):
    raise TimeoutError


def in_python(call):
    signal.signal(signal.SIGALRM, give_up)
    signal.alarm(PEER_SECONDS)
    try:
        return np.log(float(call()))
    except Exception:  # a peer that fails has no answer
        return np.nan
    finally:
        signal.alarm(0)


def in_r(calls):
    lines = [f"cat(sprintf('%.17g\\n', tryCatch(suppressMessages({call}), error = function(e) NaN)))" for call in calls]
    script = "suppressMessages(library(BayesFactor))\n" + "\n".join(lines)
    done = subprocess.run(["Rscript", "-"], input=script, capture_output=True, text=True, check=True)
    return [np.nan if word == "NA" else float(word) for word in done.stdout.split()]


def cell(text):
    try:
        return float(text) if text else None
    except ValueError:
        return text


def errors(found, truth):
    return abs(np.subtract(found, truth)) / np.maximum(1, np.abs(truth))


def tally(calls, truth, run):
    """How many of the rows that a peer has a function for it gets wrong or cannot answer."""
    known = [(call, value) for call, value in zip(calls, truth, strict=True) if call]
    if not known:
        return ""
    calls, truth = zip(*known, strict=True)
    return f"{np.count_nonzero(~(errors(run(calls), truth) < PEER_TOLERANCE))} of {len(truth)}"


def main():
    folders, pg = [Path(word) for word in sys.argv[1:]] or [ROOT / "tests/cases"], peer("pingouin")
    print("| table | rows | largest error | pingouin misses | R BayesFactor misses |\n|---|--:|--:|--:|--:|")
    for name, function in OURS.items():
        lines = [
            line for folder in folders for line in csv.DictReader((folder / f"{name}.csv").read_text().splitlines())
        ]
        rows = [{key: cell(text) for key, text in line.items() if key != "regime"} for line in lines]
        truth = [row.pop("log_bf10") for row in rows]
        worst = errors([function(**row) for row in rows], truth).max()
        with warnings.catch_warnings(action="ignore"):
            python = tally([pg and pingouin_call(pg, name, row) for row in rows], truth, lambda c: [*map(in_python, c)])
        r = tally([r_call(name, row) for row in rows], truth, in_r) if shutil.which("Rscript") else ""
        print(f"| {name} | {len(rows)} | {worst:.0e} | {python} | {r} |", flush=True)


if __name__ == "__main__":
    main()

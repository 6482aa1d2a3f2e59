"""`Evidence` in words: the screen for one test, the table for a batch, and the APA sentence."""

import math
from collections.abc import Callable

import numpy as np

from jeffreys.hypothesis.base import Description
from jeffreys.hypothesis.diagnosis import Diagnosis
from jeffreys.numerics.blocks import Floats
from jeffreys.paradox.calibration import ALPHA
from jeffreys.results import apa, words
from jeffreys.results.display import Columns, Grid, View
from jeffreys.results.words import rows_used


def single_view(test: Description, row: Columns, paradox: Diagnosis, extra: list[tuple[str, str]]) -> View:
    """One readable screen."""
    log_bf = row["log_bf10"]
    odds = f"BF10 = {words.from_log(log_bf)}" + (f" (BF01 = {words.from_log(-log_bf)})" if log_bf < 0 else "")
    facts = [
        *_setting(test, row["n"], row["dropped"], row["excluded"]),
        (
            "Classical",
            f"{_statistic(test, row, words.number(row['statistic'], 4))}, p = {words.from_log(row['log_p_value'])}",
        ),
        ("Bayes factor", f"{odds}: {words.verdict(log_bf)}"),
        ("P(H0 | data)", f"{words.chance(row['p_null'])}, from even prior odds"),
    ]
    if not math.isnan(row["effect_median"]):
        median, ends = words.interval(row["effect_median"], row["effect_lower"], row["effect_upper"])
        facts.append(("Effect", f"{test.effect} = {median}, 95% credible interval {ends}{_basis(row)}"))
    notes = [row["caution"]] if row["caution"] else []
    return View(test.heading, facts + extra, notes=notes + (_conflict(test, row, paradox) if row["conflict"] else []))


def _basis(row: Columns) -> str:
    return f", under the {row['effect_prior']} prior" if "effect_prior" in row else ""


def _setting(test: Description, n: float, dropped: float, excluded: float) -> list[tuple[str, str]]:
    return [
        ("H0", test.null),
        ("H1", test.alternative),
        ("Prior", f"{test.prior}, on the {test.effect_meaning}"),
        ("Data", rows_used(n, test.unit, dropped, excluded)),
    ]


def _statistic(test: Description, row: Columns, value: str) -> str:
    df = row["df"]
    degrees = "" if math.isnan(df) else f"({df:.0f})" if df == round(df) else f"({df:.2f})"
    return f"{test.statistic}{degrees} = {value}"


def _conflict(test: Description, row: Columns, paradox: Diagnosis) -> list[str]:
    if test.null_interval:
        return [
            f"p is below {ALPHA} while the Bayes factor favours H0. They answer different questions: p speaks against "
            "an effect of exactly zero, and the Bayes factor for an effect inside the interval."
        ]
    conflict = (
        f"The p-value and the Bayes factor conflict (the Jeffreys–Lindley paradox): p is below {ALPHA}, yet the data "
        f"are {words.from_log(-row['log_bf10'])} times as likely under H0 as under H1."
    )
    if not test.quick_flip:
        conflict += f" The robustness plot and flip_scale give the prior {test.scale_name} at which the verdict flips."
    elif not math.isnan(paradox.flip_scale):
        conflict += (
            f" The verdict flips at a prior {test.scale_name} of {words.number(paradox.flip_scale)}, and no "
            f"{test.scale_name} gives more than BF10 = {words.from_log(paradox.max_log_bf10)}."
        )
    elif not math.isnan(paradox.max_log_bf10):
        conflict += f" No prior {test.scale_name} flips the verdict."
    calibrated = paradox.calibrated
    return [
        conflict,
        f"Calibrated to α = {ALPHA} (Villa and Walker), P(H0 | data) = {words.chance(calibrated.p_null)} and H0 is "
        f"rejected. That decision is the classical test's by construction, and that probability never exceeds "
        f"{calibrated.ceiling:.2f}, so it cannot express support for H0. The Bayes factor can.",
    ]


def batch_view(test: Description, columns: Columns, key_count: int, most: int) -> View:
    """The tests with the most evidence for H1, and a count of the rest."""
    log_bf = np.ravel(columns["log_bf10"])
    keys = list(columns)[:key_count]
    shown = np.arange(log_bf.size)
    caption = ""
    if log_bf.size > most:
        shown = np.argpartition(-log_bf, most)[:most]
        shown = shown[np.lexsort((shown, -log_bf[shown]))]
        caption = f"The {most} tests with the most evidence for H1:"
    formats: dict[str, tuple[str, Callable[[float], str]]] = {
        "n": ("n", words.given),
        "statistic": (test.statistic, words.number),
        "log_p_value": ("p", words.from_log),
        "log_bf10": ("BF10", words.from_log),
        "p_null": ("P(H0|data)", words.chance),
        "estimate": (f"observed {test.effect}", words.number),
    }
    if np.ndim(columns.get("model", "")):
        formats["model"] = ("model", str)
    rows = [
        ([str(columns[key][index]) for key in keys] or [str(index)])
        + [show(columns[name].flat[index]) for name, (_, show) in formats.items()]
        for index in shown
    ]
    grid = Grid([*(keys or ["test"]), *(title for title, _ in formats.values())], rows, caption, max(1, key_count))
    totals = (float(np.nansum(columns[name])) for name in ("n", "dropped", "excluded"))
    for_h1, for_h0 = _verdicts(log_bf)
    tally = f"{log_bf.size:,}, of which {for_h1:,} have BF10 > 3 and {for_h0:,} have BF01 > 3"
    facts = [*_setting(test, *totals), ("Tests", tally)]
    return View(test.heading, facts, [grid], _batch_notes(columns, np.isnan(log_bf)))


def _verdicts(log_bf: Floats) -> tuple[int, int]:
    """How many tests give at least moderate evidence for H1, and for H0."""
    return int(np.count_nonzero(log_bf > math.log(3))), int(np.count_nonzero(log_bf < -math.log(3)))


def conclusion(log_bf10: float, null: str, alternative: str) -> str:
    """One test, for the opening of a report."""
    hypotheses = [f"H1 ({alternative})", f"H0 ({null})"]
    favoured, other = hypotheses if log_bf10 >= 0 else hypotheses[::-1]
    ratio = "infinitely more likely" if math.isinf(log_bf10) else f"{words.from_log(abs(log_bf10))} times as likely"
    return (
        f"The data give {words.verdict(log_bf10)}. They are {ratio} under {favoured} "
        f"{'than' if math.isinf(log_bf10) else 'as'} under {other}."
    )


def batch_conclusion(log_bf10: Floats) -> str:
    """Many tests, for the opening of a report."""
    (for_h1, for_h0), tested = _verdicts(log_bf10), np.count_nonzero(~np.isnan(log_bf10))
    return (
        f"Of {words.counted(tested, 'test')}, the evidence is at least moderate for H1 in {for_h1:,} and for H0 in "
        f"{for_h0:,}, and inconclusive in {tested - for_h1 - for_h0:,}."
        + (f" Another {log_bf10.size - tested:,} could not be run." if tested < log_bf10.size else "")
    )


def _batch_notes(columns: Columns, untested: np.ndarray) -> list[str]:
    notes = []
    if conflicts := np.count_nonzero(columns["conflict"]):
        notes.append(
            f"In {words.counted(conflicts, 'test')}, p is below {ALPHA} while the Bayes factor favours H0 "
            "(the Jeffreys–Lindley paradox)."
        )
    if (doubtful := np.flatnonzero(columns["caution"])).size:
        first = columns["caution"].flat[doubtful[0]]
        notes.append(
            f"The caution column names a trouble in {words.counted(doubtful.size, 'test')}. The first: {first}"
        )
    if untested.any():
        reason = columns["note"].flat[untested.argmax()] or "A statistic is missing."
        notes.append(f"{words.counted(np.count_nonzero(untested), 'test')} could not be run. The first: {reason}")
    return notes


def apa_sentence(test: Description, row: Columns) -> str:
    """One test as a paper reports it."""
    log_bf = row["log_bf10"]
    favoured, against = (test.alternative, test.null) if log_bf >= 0 else (test.null, test.alternative)
    classical = f"{_statistic(test, row, apa.statistic(row['statistic']))}, {apa.p_value(row['p_value'])}"
    sentence = (
        f"A Bayesian {test.title[0].lower()}{test.title[1:]} ({test.contrast + '; ' if test.contrast else ''}"
        f"{words.counted(row['n'], test.unit)}; prior {test.prior}) gave {words.strength(log_bf)} evidence for "
        f"{favoured} over {against}, {apa.bayes_factor(log_bf)}, {classical}"
    )
    if not math.isnan(row["effect_median"]):
        median, ends = words.interval(row["effect_median"], row["effect_lower"], row["effect_upper"])
        sentence += f", posterior median {test.effect} = {median}, 95% CrI {ends}{_basis(row)}"
    return sentence + "."

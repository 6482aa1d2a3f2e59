"""`Evidence` in words: the screen for one test, the table for a batch, and the APA sentence."""

import math
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import expit

from jeffreys.hypothesis.base import Description
from jeffreys.hypothesis.diagnosis import Diagnosis
from jeffreys.numerics.blocks import BLOCK, Floats, Indices
from jeffreys.paradox.calibration import ALPHA
from jeffreys.results import apa, words
from jeffreys.results.display import Columns, Grid, View
from jeffreys.results.words import rows_used

if TYPE_CHECKING:
    from jeffreys.hypothesis.evidence import Evidence

_MOST_NAMED = 5

_LARGE_SAMPLE = 2000
"""From here a difference is significant at δ = 0.09, under a seventh of the default prior's scale."""
_LIFT_PRIOR = (
    "A sample this large can show effects far smaller than this prior expects. For an online experiment use "
    "jf.experiment (jeffreys experiment), whose prior is on the relative lift."
)


def single_view(test: Description, row: Columns, paradox: Diagnosis, extra: list[tuple[str, str]]) -> View:
    """One readable screen."""
    log_bf = row["log_bf10"]
    odds = f"BF10 = {words.from_log(log_bf)}" + (f" (BF01 = {words.from_log(-log_bf)})" if log_bf < 0 else "")
    statistic = words.given(row["statistic"]) if test.counted else words.number(row["statistic"], 4)
    facts = [
        *_setting(test, rows_used(row["n"], test.unit, row["dropped"], row["excluded"])),
        ("Classical", f"{_statistic(test, row, statistic)}, p = {words.from_log(row['log_p_value'])}"),
        ("Bayes factor", f"{odds}: {words.verdict(log_bf)}"),
        ("P(H0 | data)", f"{words.chance(row['p_null'])}, from even prior odds"),
    ]
    if not math.isnan(row["effect_median"]):
        median, ends = words.interval(row["effect_median"], row["effect_lower"], row["effect_upper"])
        facts.append(("Effect", f"{test.effect} = {median}, 95% credible interval {ends}{_basis(row)}"))
    notes = [row["caution"]] if row["caution"] else []
    notes += conflict_notes(test, log_bf, row["n"], paradox) if row["conflict"] else []
    return View(test.heading, facts + extra, notes=notes)


def _basis(row: Columns) -> str:
    return f", under the {row['effect_prior']} prior" if "effect_prior" in row else ""


def _setting(test: Description, data: str) -> list[tuple[str, str]]:
    return [
        ("H0", test.null),
        ("H1", test.alternative),
        ("Prior", f"{test.prior}, on the {test.effect_meaning}" if test.prior_is_on_effect else test.prior),
        ("Data", data),
    ]


def _statistic(test: Description, row: Columns, value: str) -> str:
    df = row["df"]
    degrees = "" if math.isnan(df) else f"({df:.0f})" if df == round(df) else f"({df:.2f})"
    return f"{test.statistic}{degrees} = {value}"


def conflict_notes(test: Description, log_bf10: float, n: float, paradox: Diagnosis) -> list[str]:
    """What to say where p is small and the Bayes factor favours H0."""
    if test.null_interval:
        return [
            f"p is below {ALPHA} while the Bayes factor favours H0. They answer different questions: p speaks against "
            "an effect of exactly zero, and the Bayes factor for an effect inside the interval."
        ]
    conflict = (
        f"The p-value and the Bayes factor conflict (the Jeffreys–Lindley paradox): p is below {ALPHA}, yet the data "
        f"are {words.from_log(-log_bf10)} times as likely under H0 as under H1."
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
        *([_LIFT_PRIOR] if test.compares_arms and n >= _LARGE_SAMPLE else []),
    ]


def strongest(log_bf10: Floats, most: int) -> Indices:
    """The flat positions of all tests in order or, if they are too many, of those with the most evidence for H1."""
    log_bf = np.ravel(log_bf10)
    if log_bf.size <= most:
        return np.arange(log_bf.size)
    # Sorting only the leaders of each block keeps the memory small.
    blocks = ((start, log_bf[start : start + BLOCK]) for start in range(0, log_bf.size, BLOCK))
    leaders = np.concatenate(
        [start + np.argpartition(-part, min(most, len(part) - 1))[:most] for start, part in blocks]
    )
    return leaders[np.lexsort((leaders, -log_bf[leaders]))][:most]


def names_of(keys: Columns, shown: Indices) -> dict[str, list[str]]:
    """The keys of some tests, or their positions where there are none."""
    return {name: list(map(str, key[shown])) for name, key in keys.items()} or {"test": list(map(str, shown))}


def batch_view(result: "Evidence", most: int) -> View:
    """The tests with the most evidence for H1, and a count of the rest. No column is held longer than it is needed."""
    test, tally, log_bf = result.description, result.tally, result.log_bf10
    shown = strongest(log_bf, most)
    at, keys = np.unravel_index(shown, log_bf.shape), names_of(result.keys, shown)
    statistics, estimates = result.statistic[at], result.estimate[at]
    cells = [
        ("n", map(words.given, np.broadcast_to(tally.n, log_bf.shape)[at])),
        (test.statistic, map(words.number, statistics)),
        ("p", map(words.from_log, result.log_p_value[at])),
        ("BF10", map(words.from_log, log_bf[at])),
        ("P(H0|data)", map(words.chance, expit(-log_bf[at]))),
    ]
    if not np.array_equal(statistics, estimates, equal_nan=True):
        cells.append((f"observed {test.effect}", map(words.number, estimates)))
    if np.ndim(model := result.extra_columns().get("model", "")):
        cells.append(("model", map(str, model[at])))
    header, columns = zip(*keys.items(), *cells, strict=True)
    caption = f"The {most} tests with the most evidence for H1:" if log_bf.size > most else ""
    grid = Grid(header, list(zip(*columns, strict=True)), caption, len(keys))
    for_h1, for_h0 = _verdicts(log_bf)
    has = ["has" if count == 1 else "have" for count in (for_h1, for_h0)]
    count = f"{log_bf.size:,}, of which {for_h1:,} {has[0]} BF10 > 3 and {for_h0:,} {has[1]} BF01 > 3"
    facts, groups = [*_setting(test, _rows_of_batch(result)), ("Tests", count)], result.groups(at)
    return View(test.heading, facts, [grid], _batch_notes(result), groups.abreast(keys) if groups else None)


def _rows_of_batch(result: "Evidence") -> str:
    """The rows of all tests or, where the tests share them, those of each."""
    tally, unit = result.tally, result.description.unit
    counts = [np.broadcast_to(n, result.log_bf10.shape) for n in (tally.n, tally.dropped, tally.excluded)]
    if not result.shares_rows:
        n, dropped, excluded = (float(np.nansum(count)) for count in counts)
        return rows_used(n, unit, dropped, excluded)
    n, dropped, excluded = (float(count.max()) for count in counts)
    return f"for each test{', at most' * any(map(np.ptp, counts))}: {rows_used(n, unit, dropped, excluded)}"


def _verdicts(log_bf: Floats) -> tuple[int, int]:
    """How many tests give at least moderate evidence for H1, and for H0."""
    return int(np.count_nonzero(log_bf > math.log(3))), int(np.count_nonzero(log_bf < -math.log(3)))


def conclusion(log_bf10: float, null: str, alternative: str) -> str:
    """One test, for the opening of a report. The hypotheses are clauses, such as "the mean is 0"."""
    favoured, other = (alternative, null) if log_bf10 >= 0 else (null, alternative)
    grade, times = words.strength(log_bf10), words.from_log(abs(log_bf10))
    opening = "are inconclusive, with only" if grade == "anecdotal" else "give"
    ratio = "infinitely more likely if so than" if math.isinf(log_bf10) else f"{times} times as likely if so as"
    return f"The data {opening} {grade} evidence that {favoured}. They are {ratio} if {other}."


def batch_conclusion(log_bf10: Floats, keys: Columns, null: str, alternative: str) -> str:
    """Many tests, for the opening of a report. Where few share a verdict, it names them."""
    tested, size = np.count_nonzero(~np.isnan(log_bf10)), math.log(3)
    verdicts = {
        f"there is at least moderate evidence that {alternative}": log_bf10 > size,
        f"there is at least moderate evidence that {null}": log_bf10 < -size,
        "the evidence is inconclusive": abs(log_bf10) <= size,
    }
    sentences = []
    for verdict, holds in verdicts.items():
        if count := np.count_nonzero(holds):
            few = names_of(keys, np.flatnonzero(holds)).values() if keys and count <= _MOST_NAMED else ()
            which = f" ({'; '.join(map(', '.join, zip(*few, strict=True)))})" if few else ""
            sentences.append(f"In {count:,} of {words.counted(tested, 'test')}{which}, {verdict}.")
    untested = log_bf10.size - tested
    return " ".join(sentences + [f"{words.counted(untested, 'test')} could not be run."] * bool(untested))


def _batch_notes(result: "Evidence") -> list[str]:
    notes = []
    if conflicts := np.count_nonzero(result.paradox.conflict):
        notes.append(
            f"In {words.counted(conflicts, 'test')}, p is below {ALPHA} while the Bayes factor favours H0 "
            "(the Jeffreys–Lindley paradox)."
        )
    if (doubtful := result.caution != "").any():
        count, first = words.counted(np.count_nonzero(doubtful), "test"), result.caution.flat[doubtful.argmax()]
        notes.append(f"The caution column names a trouble in {count}. The first: {first}")
    if (untested := np.isnan(result.log_bf10)).any():
        reason = result.note.flat[untested.argmax()] or "A statistic is missing."
        notes.append(f"{words.counted(np.count_nonzero(untested), 'test')} could not be run. The first: {reason}")
    return notes


def apa_sentence(test: Description, row: Columns, claims: tuple[str, str], size: str, one_sided: bool) -> str:
    """One test as a paper reports it."""
    log_bf = row["log_bf10"]
    favoured, other = claims[::-1] if log_bf >= 0 else claims
    # H0 says nothing of the direction that it was tested against.
    against = f", against the hypothesis that {other}" if one_sided and log_bf < 0 else ""
    classical = f"{_statistic(test, row, apa.statistic(row['statistic']))}, {apa.p_value(row['p_value'])}"
    sentence = (
        f"A Bayesian {test.title[0].lower()}{test.title[1:]} ({test.contrast + '; ' if test.contrast else ''}{size}; "
        f"prior {test.prior}) gave {words.strength(log_bf)} evidence that {favoured}{against}, "
        f"{apa.bayes_factor(log_bf)}, {classical}"
    )
    if not math.isnan(row["effect_median"]):
        median, ends = apa.interval(row["effect_median"], row["effect_lower"], row["effect_upper"])
        sentence += f", posterior median {test.effect} = {median}, 95% CrI {ends}{_basis(row)}"
    return sentence + "."

"""An experiment in words."""

from typing import TYPE_CHECKING, Any

import numpy as np

from jeffreys.experiments.comparisons import Z_95
from jeffreys.experiments.rows import NO_LIFT, LiftRows
from jeffreys.numerics.blocks import Indices
from jeffreys.results import words
from jeffreys.results.display import Grid, View

if TYPE_CHECKING:
    from jeffreys.experiments.result import Experiment

EVEN_ODDS = 0.5
_STRONG = np.log(10)
_MOST_NAMED = 4
_MEANING = (
    "BF10 weighs a lift against none. The other figures suppose that there is one: better is the chance to beat the "
    "control, best the chance to beat every arm, and loss the lift that choosing this arm is expected to forgo."
)


def percent(lift: float) -> str:
    """A lift with its sign."""
    return words.MISSING if np.isnan(lift) else f"{100 * lift:+.{2 if abs(lift) < 0.1 else 1}f}%"


def name(rows: LiftRows, row: int) -> str:
    """The group, metric and arm of a row."""
    return ", ".join(str(column[row]) for column in rows.labels().values())


def fault(rows: LiftRows, row: int) -> str:
    """Why a row has no lift, and the difference where that still has a meaning."""
    text, found = f"{name(rows, row)}: {rows.note[row]}", rows.found
    if rows.note[row] != NO_LIFT:
        return text
    centre, reach = found.difference[row], Z_95 * found.difference_error[row]
    means = (
        f"The means are {words.number(found.mean[row])} and, in the control, {words.number(found.control_mean[row])}."
    )
    return "{} {} The difference is {}, 95% interval {}.".format(
        text, means, *words.interval(centre, centre - reach, centre + reach)
    )


def mismatch(result: "Experiment") -> list[str]:
    """The sentence that goes above any result, if the arms' sizes call for one."""
    ratio, found = result.sample_ratio, np.flatnonzero(result.mismatch)
    advice = "Users were lost or misassigned, so no lift can be trusted. If the split was meant, give allocation."
    if not found.size:
        return []
    if not ratio.keys:
        return [f"Sample ratio mismatch (p = {words.from_log(ratio.log_p_value)}). {advice}"]
    named = "; ".join(", ".join(str(key[index]) for key in ratio.keys.values()) for index in found[:_MOST_NAMED])
    more = "; and more, which sample_ratio_p shows" * (found.size > _MOST_NAMED)
    return [
        f"Sample ratio mismatch in {found.size:,} of {result.mismatch.size:,} experiments ({named}{more}). {advice}"
    ]


def headline(result: "Experiment") -> str:
    """`mismatch`, short enough for a title."""
    return "Sample ratio mismatch, so these results cannot be trusted" * bool(np.any(result.mismatch))


def clearest(result: "Experiment", most: int) -> Indices:
    """The comparisons with the most evidence for a lift, from the clearest down."""
    log_bf = result.of_rows.log_bf10
    return np.argsort(-log_bf, kind="stable")[: min(most, np.count_nonzero(~np.isnan(log_bf)))]


def view(result: "Experiment", most: int) -> View:
    """The facts, the lifts and the choice."""
    rows, trial, test, ratio = result.rows, result.rows.trial, result.of_rows.description, result.sample_ratio
    facts = [("Prior", f"{test.prior}, on the {test.effect_meaning}")]
    if result.null_share != EVEN_ODDS:
        facts.append(("No lift in", f"{result.null_share:.1%} of such experiments, which P(no lift) allows for"))
    data = words.rows_used(trial.sizes[..., :-1].sum(), "user", 0)
    if unassigned := trial.sizes[..., -1].sum():
        data += f"; {words.counted(unassigned, 'row')} dropped for a missing arm"
    for metric, dropped in zip(trial.metrics, np.bincount(rows.index[-2], result.dropped), strict=True):
        data += f"; {words.counted(dropped, 'row')} dropped from {metric.name} for missing values" if dropped else ""
    facts.append(("Data", data))
    if trial.keys:
        facts.append(
            ("Experiments", f"{len(trial.sizes):,}, of which {result.mismatch.sum():,} have a mismatch of sizes")
        )
    else:
        parts = zip(ratio.labels, ratio.counts / ratio.n, ratio.test.null, strict=True)
        shares = ", ".join([f"{arm} {share:.1%} (planned {planned:.1%})" for arm, share, planned in parts][:most])
        facts.append(("Split", f"{shares}; p = {words.from_log(ratio.log_p_value)}"))
    if covariates := [f"{metric.covariate_name} for {metric.name}" for metric in trial.metrics if metric.covariate]:
        facts.append(("Covariates", "; ".join(covariates)))
    if lower := [metric.name for metric in trial.metrics if metric.direction < 0]:
        facts.append(("Less is better", ", ".join(lower)))
    notes = [_MEANING, *(fault(rows, row) for row in np.flatnonzero(rows.note != "")[:_MOST_NAMED])]
    if (untested := np.count_nonzero(rows.note != "")) > _MOST_NAMED:
        notes.append(f"In all, {untested:,} comparisons could not be made. The note column says why.")
    for caution in sorted(set(result.of_rows.caution) - {""}):
        notes.append(f"{_some(rows, np.flatnonzero(result.of_rows.caution == caution))}: {caution}")
    return View(" ".join(mismatch(result)) or test.heading, facts, _grids(result, most), notes)


def _some(rows: LiftRows, which: Indices) -> str:
    more = f"; and {len(which) - _MOST_NAMED:,} more" * (len(which) > _MOST_NAMED)
    return "; ".join(name(rows, row) for row in which[:_MOST_NAMED]) + more


def _grids(result: "Experiment", most: int) -> list[Grid]:
    shown = clearest(result, most) if len(result.rows.note) > most else np.arange(len(result.rows.note))
    column = {name: values[shown] for name, values in result.columns().items()}
    labels = {name: list(map(str, values[shown])) for name, values in result.rows.labels().items()}

    def cells(name: str, show: Any) -> list[str]:
        return ["" if np.isnan(value) else show(value) for value in column[name]]

    def intervals(name: str) -> list[str]:
        ends = zip(cells(f"{name}_low", percent), cells(f"{name}_high", percent), strict=True)
        return [low and f"[{low}, {high}]" for low, high in ends]

    lifts = {"n": cells("n", words.given), "mean": cells("mean", lambda mean: words.number(mean, 4))}
    lifts |= {
        "lift": cells("lift", percent),
        "95% interval": intervals("lift"),
        "without the prior": intervals("observed"),
    }
    choice = {"p": cells("p_value", words.number), "BF10": cells("log_bf10", words.from_log)}
    choice |= {"P(no lift)": cells("p_null", words.percent)} if result.null_share != EVEN_ODDS else {}
    choice |= {name: cells(f"p_{name}", words.percent) for name in ("better", "best")}
    choice["loss"] = cells("expected_loss", lambda loss: f"{loss:.2%}")
    caption = f"The {len(shown)} comparisons with the most evidence for a lift:" * (len(shown) < len(result.rows.note))
    return [
        Grid([*labels, *figures], list(zip(*labels.values(), *figures.values(), strict=True)), title, len(labels))
        for figures, title in ((lifts, caption), (choice, ""))
    ]


def conclusion(result: "Experiment") -> str:
    """What the evidence supports, for the opening of a report."""
    log_bf, lift = result.of_rows.log_bf10, result.columns()["lift"]
    real, tested = np.flatnonzero(log_bf > _STRONG), np.count_nonzero(~np.isnan(log_bf))
    text = f"The evidence for a lift is strong in {len(real):,} of {words.counted(tested, 'comparison')}"
    nulls = np.count_nonzero(log_bf < -_STRONG)
    text += f", and that against one in {nulls:,}." if nulls else "."
    top = clearest(result, min(len(real), _MOST_NAMED))
    named = (f"{name(result.rows, row)} {percent(lift[row])} ({words.odds(log_bf[row])})" for row in top)
    return text + f" The clearest: {'; '.join(named)}." * bool(len(real))

"""The lifts of an experiment, and its evidence over time."""

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes

from jeffreys.errors import InputError
from jeffreys.experiments import wording
from jeffreys.experiments.result import Experiment
from jeffreys.numerics.blocks import Indices
from jeffreys.plots import intervals, layout, style, ticks
from jeffreys.plots.layout import Plot, Unavailable, plot_of
from jeffreys.results import words


def of_experiment(result: Experiment) -> dict[str, Plot]:
    rows = len(_clearest(result, layout.MOST_ROWS))
    return {
        "intervals": plot_of(result, lifts, "Each arm's lift over the control, if there is one.", rows=rows),
        "sequential": plot_of(result, over_time, "The Bayes factor from the users who had entered by each day."),
    }


def _clearest(result: Experiment, most: int) -> Indices:
    """The comparisons with the most evidence for a lift, in the order of the table."""
    return np.sort(wording.clearest(result, most))


def _title(result: Experiment, shown: Indices, story: str) -> list[str]:
    tested = int(np.count_nonzero(~np.isnan(result.of_rows.log_bf10)))
    some = f", for the {len(shown)} clearest of {tested:,} comparisons" * (len(shown) < tested)
    return [wording.headline(result) or result.of_rows.description.heading, story + some]


def lifts(ax: Axes, result: Experiment) -> list[str]:
    """The lifts with their intervals, beside their Bayes factors."""
    shown, columns = _clearest(result, layout.MOST_ROWS), result.columns()
    centre, low, high = (100 * columns[name][shown] for name in ("lift", "lift_low", "lift_high"))
    intervals.estimates(ax, centre, low, high, "median and 95% interval")
    ax.axvline(0, **style.GUIDE)
    names = [wording.name(result.rows, row) for row in shown]
    layout.name_rows(ax, names, "Comparison", list(map(words.from_log, columns["log_bf10"][shown])), "BF10")
    ticks.linear(ax.xaxis)
    ax.set_xlabel("Lift over the control (%)")
    return _title(result, shown, "The lifts")


def over_time(ax: Axes, result: Experiment) -> list[str]:
    """A curve for each comparison."""
    try:
        history = result.history_columns
    except InputError as error:
        raise Unavailable(str(error)) from None
    shown, compared = _clearest(result, len(style.LINES)), np.flatnonzero(~result.rows.is_control)
    curves = history["log_bf10"].reshape(-1, len(compared))[:, np.searchsorted(compared, shown)] / ticks.LOG_10
    if np.isnan(curves).all():
        raise Unavailable("No comparison has any evidence by a known day.")
    days = history["date"][:: len(compared)]
    for row, curve, line in zip(shown, curves.T, style.LINES, strict=False):
        label = layout.literal(layout.shortened(wording.name(result.rows, row), 50))
        ax.plot(days, curve, label=label, marker="o" * (len(days) <= 40), markersize=3, **line)
    ticks.evidence_bands(ax, curves[np.isfinite(curves)])
    if days.dtype.kind == "M":
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(ax.xaxis.get_major_locator()))  # type: ignore[no-untyped-call]
    ax.set_xlabel("Day")
    return _title(result, shown, "The evidence over time")

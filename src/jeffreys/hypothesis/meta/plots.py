"""The plots of a meta-analysis."""

from functools import partial

import numpy as np
from matplotlib.axes import Axes

from jeffreys.hypothesis.effect_plots import mark_null
from jeffreys.hypothesis.meta.result import MetaAnalysis, MetaEstimate
from jeffreys.hypothesis.plots import of_test
from jeffreys.plots import densities, layout, style
from jeffreys.plots.layout import Plot, plot_of
from jeffreys.results import words

_MOST_STUDIES = 150
"""More rows than these would make a figure over a metre tall."""
_ROW_HEIGHT = 0.23


def of_studies(result: MetaAnalysis | MetaEstimate) -> dict[str, Plot]:
    """The forest plot, then the mean effect, then τ."""
    caption = "Each study, the mean effect, and the range of true effects in new studies."
    rows = min(result.n, _MOST_STUDIES) + 2
    height = max(layout.height_of_rows(rows), _ROW_HEIGHT * rows)
    studies = {"forest": Plot([layout.Panel(partial(forest, result=result), height)], caption)}
    studies["data"] = studies["forest"]
    tau = {"tau": plot_of(result, partial(posterior_of, tau=True), "How much the true effects differ, if they do.")}
    if isinstance(result, MetaEstimate):
        return studies | {"posterior": plot_of(result, partial(posterior_of, tau=False), "The mean effect.")} | tau
    return studies | of_test(result) | ({} if result.test.model == "fixed" else tau)


def forest(ax: Axes, result: MetaAnalysis | MetaEstimate) -> list[str]:
    """Each study with its interval, then the mean effect and the prediction for a new study."""
    columns = result.descriptive_columns()
    shown = np.sort(np.argsort(columns["se"], kind="stable")[:_MOST_STUDIES])
    names, estimate, se, lower, upper = (column[shown] for column in columns.values())
    rows, last = np.arange(len(shown)), len(shown)
    ax.hlines(rows, lower, upper, color=style.INK, linewidth=1)
    ax.scatter(
        estimate, rows, 12 + 50 * se.min() / se, style.INK, marker="s", label="estimate and 95% confidence interval"
    )
    summaries = {"Mean effect": result.reported.summaries["effect"]}
    median, low, high = summaries["Mean effect"]
    prior = result.effect_prior if isinstance(result, MetaAnalysis) else ""
    label = "posterior median and 95% interval" + f", {prior} prior" * bool(prior)
    ax.fill([low, median, high, median], last + np.array([0, 0.35, 0, -0.35]), color=style.BLUE, label=label)
    if result.reported.model != "fixed":
        summaries["A new study"] = _, low, high = result.reported.summaries["predictive"]
        ax.plot([low, high], [last + 1] * 2, color=style.ORANGE, linewidth=3, label="95% prediction interval")
    figures = [
        " ".join(words.interval(*row)) for row in (*zip(estimate, lower, upper, strict=True), *summaries.values())
    ]
    layout.name_rows(ax, [*names, *summaries], "Study", figures, "Effect and 95% interval")
    which = f"The {last} most precise of {result.n:,} studies" if last < result.n else ""
    ax.set_xlabel("Effect")
    if isinstance(result, MetaEstimate):
        ax.axvline(0, **style.GUIDE)
        return [result.title, which]
    mark_null(ax, result.description)
    return [result.description.heading, f"{words.odds(result.log_bf10)}: {words.verdict(result.log_bf10)}", which]


def posterior_of(ax: Axes, result: MetaAnalysis | MetaEstimate, *, tau: bool) -> list[str]:
    """τ, or the mean effect."""
    found, name = (
        (result.reported.hypothesis.tau, "Sd of the true effects τ") if tau else (result.effect, "Mean effect δ")
    )
    densities.distribution(ax, found, name, "posterior")
    return [result.title if isinstance(result, MetaEstimate) else result.description.heading]

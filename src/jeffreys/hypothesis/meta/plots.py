"""The forest plot of a meta-analysis."""

import numpy as np
from matplotlib.axes import Axes

from jeffreys.hypothesis.meta.result import MetaAnalysis, MetaEstimate
from jeffreys.plots import densities, layout, style
from jeffreys.results import words

_MOST_STUDIES = 150
"""More rows than these would make a figure over a metre tall."""
_ROW_HEIGHT = 0.23


def height(result: MetaAnalysis | MetaEstimate) -> float:
    """Every study keeps a line of its own."""
    rows = min(result.n, _MOST_STUDIES) + 2
    return max(layout.height_of_rows(rows), _ROW_HEIGHT * rows)


def forest(ax: Axes, result: MetaAnalysis | MetaEstimate) -> list[str]:
    """Each study with its interval, then the mean effect and the prediction for a new study."""
    columns = result.study_columns()
    shown = np.sort(np.argsort(columns["se"], kind="stable")[:_MOST_STUDIES])
    names, estimate, se, lower, upper = (column[shown] for column in columns.values())
    rows, last = np.arange(len(shown)), len(shown)
    ax.hlines(rows, lower, upper, color=style.INK, linewidth=1)
    ax.scatter(
        estimate, rows, 12 + 50 * se.min() / se, style.INK, marker="s", label="estimate and 95% confidence interval"
    )
    summaries = {"Mean effect": result.effect.quantiles(0.5, 0.025, 0.975)}
    median, low, high = summaries["Mean effect"]
    untruncated = ", untruncated" if isinstance(result, MetaAnalysis) and result.one_sided else ""
    label = f"posterior median and 95% interval{untruncated}"
    ax.fill([low, median, high, median], last + np.array([0, 0.35, 0, -0.35]), color=style.BLUE, label=label)
    if result.predictive() is not result.effect:
        summaries["A new study"] = _, low, high = result.predictive().quantiles(0.5, 0.025, 0.975)
        ax.plot([low, high], [last + 1] * 2, color=style.ORANGE, linewidth=3, label="95% prediction interval")
    figures = [
        " ".join(words.interval(*row)) for row in (*zip(estimate, lower, upper, strict=True), *summaries.values())
    ]
    layout.name_rows(ax, [*names, *summaries], "Study", figures, "Effect and 95% interval")
    which = f"The {last} most precise of {result.n:,} studies" if last < result.n else ""
    if isinstance(result, MetaEstimate):
        ax.axvline(0, **style.GUIDE)
        ax.set_xlabel("Effect")
        return [result.title, which]
    densities.mark_null(ax, result.description)
    ax.set_xlabel("Effect")
    return [densities.heading(result), f"{densities.odds(result.log_bf10)}: {words.verdict(result.log_bf10)}", which]


def posterior_of(ax: Axes, result: MetaAnalysis | MetaEstimate, *, tau: bool) -> list[str]:
    """τ, or the mean effect."""
    found, name = (result.tau, "Sd of the true effects τ") if tau else (result.effect, "Mean effect δ")
    densities.distribution(ax, found, name, "posterior")
    return [result.title if isinstance(result, MetaEstimate) else densities.heading(result)]

"""The plots of a regression."""

import numpy as np
from matplotlib.axes import Axes

from jeffreys.comparison.plots import of_terms
from jeffreys.linear.plots import of_rows
from jeffreys.linear.regression.result import Regression
from jeffreys.plots import layout, style
from jeffreys.plots.intervals import clearest_slopes, estimates
from jeffreys.plots.layout import Plot, plot_of
from jeffreys.results import words


def of_regression(result: Regression) -> dict[str, Plot]:
    caption = "Each slope in its own units, averaged over the models that include it."
    terms = sorted(result.terms, key=lambda term: -result.log_inclusion_bf[term])
    rows = of_rows(result.observed, terms, is_normal=result.family == "normal")
    return of_terms(result) | {"coefficients": plot_of(result, coefficients, caption, rows=len(result.coef) - 1)} | rows


def coefficients(ax: Axes, result: Regression) -> list[str]:
    """The slopes, each over the models that include it."""
    names, which = clearest_slopes(result.coef, result.sd)
    mean, lower, upper = np.array([(result.conditional_coef[name], *result.conditional_ci[name]) for name in names]).T
    estimates(ax, mean, lower, upper, f"posterior mean and {100 * result.level:.10g}% interval")
    ax.axvline(0, **style.GUIDE)
    ends = [words.interval(result.conditional_coef[name], *result.conditional_ci[name])[1] for name in names]
    layout.name_rows(ax, names, "Coefficient", ends, "Interval")
    ax.set_xlabel("Coefficient, if its term is included")
    return [result.title, which]

"""The plot of a generalised linear model."""

import numpy as np
from matplotlib.axes import Axes

from jeffreys.linear.glm.result import GlmFit
from jeffreys.linear.plots import of_rows
from jeffreys.plots import layout, style
from jeffreys.plots.intervals import clearest_slopes, estimates
from jeffreys.plots.layout import Plot, plot_of
from jeffreys.results import words

_LINKS = {"binomial": "log odds", "probit": "normal score", "poisson": "log rate"}


def of_glm(result: GlmFit) -> dict[str, Plot]:
    rows = of_rows(result.observed, sorted(result.tests, key=lambda term: result.tests[term].p), is_normal=False)
    caption = "Each slope with its interval, on the scale of the link."
    return {"coefficients": plot_of(result, coefficients, caption, rows=len(result.coef) - 1)} | rows


def coefficients(ax: Axes, result: GlmFit) -> list[str]:
    """The slopes with their intervals."""
    names, which = clearest_slopes(result.coef, result.se)
    lower, upper = np.array([result.ci[name] for name in names]).T
    label = f"estimate and {100 * result.level:.10g}% {'Wald' if result.method == 'wald' else 'profile'} interval"
    centre = np.array([result.coef[name] for name in names])
    estimates(ax, centre, lower, upper, label)
    ax.axvline(0, **style.GUIDE)
    # On one axis, the interval of a predictor in small units can be too short to see.
    ends = [words.interval(result.coef[name], *result.ci[name])[1] for name in names]
    layout.name_rows(ax, names, "Coefficient", ends, "Interval")
    ax.set_xlabel(f"Estimate ({_LINKS[result.family]})")
    return [result.title, which]

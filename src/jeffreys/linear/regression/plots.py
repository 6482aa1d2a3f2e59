"""The plots of a regression."""

import numpy as np
from matplotlib.axes import Axes

from jeffreys.comparison.plots import of_terms
from jeffreys.linear.regression.result import Regression
from jeffreys.plots import layout, style
from jeffreys.plots.intervals import clearest_slopes, estimates
from jeffreys.plots.layout import Plot, plot_of
from jeffreys.results import words


def of_regression(result: Regression) -> dict[str, Plot]:
    caption = "Each slope in its own units, averaged over models, in which it is 0 where it is absent."
    return of_terms(result) | {"coefficients": plot_of(result, coefficients, caption, rows=len(result.coef) - 1)}


def coefficients(ax: Axes, result: Regression) -> list[str]:
    """The slopes, averaged over models."""
    names, which = clearest_slopes(result.coef, result.sd)
    mean, sd = np.array([(result.coef[name], result.sd[name]) for name in names]).T
    estimates(ax, mean, mean - sd, mean + sd, "posterior mean ± 1 standard deviation")
    ax.axvline(0, **style.GUIDE)
    layout.name_rows(
        ax,
        names,
        "Coefficient",
        [f"{words.number(m)} ± {words.number(s, 2)}" for m, s in zip(mean, sd, strict=True)],
        "Mean ± sd",
    )
    ax.set_xlabel("Coefficient, averaged over models")
    return [result.title, which]

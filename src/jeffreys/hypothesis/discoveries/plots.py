"""The plot of the discoveries in a batch."""

import numpy as np
from matplotlib.axes import Axes

from jeffreys.hypothesis.batch_plots import VOLCANO, scatter
from jeffreys.hypothesis.discoveries.result import Discoveries
from jeffreys.plots import style
from jeffreys.plots.layout import Plot, plot_of
from jeffreys.results import words


def of_discoveries(result: Discoveries) -> dict[str, Plot]:
    return {"volcano": plot_of(result, discoveries, VOLCANO)}


def discoveries(ax: Axes, result: Discoveries) -> list[str]:
    """The observed effect against the evidence, with the discoveries set apart."""
    found = np.ravel(result.discovery)
    groups = {"other tests": (~found, style.GREY, "o"), "discoveries": (found, style.H1, "^")}
    count = scatter(ax, result.evidence, groups)
    return [result.evidence.description.heading, f"{count}; false discovery rate {words.given(result.fdr)}"]

"""How the evidence of one test depends on the prior's scale and on the sample."""

import math
from typing import cast

import numpy as np
from matplotlib.axes import Axes

from jeffreys.comparison import plots as comparison_plots
from jeffreys.errors import InputError
from jeffreys.hypothesis.base import Test
from jeffreys.hypothesis.evidence import Evidence
from jeffreys.plots import style, ticks
from jeffreys.plots.densities import OFF_PLOT, heading, odds, units
from jeffreys.plots.layout import Unavailable
from jeffreys.plots.ticks import LOG_10
from jeffreys.results import words

_REACH = 1e6
"""A flip farther than this factor from the other marks is named but not shown."""


def robustness(ax: Axes, result: Evidence) -> list[str]:
    """The Bayes factor against the prior's scale, with the chosen scale, the maximum and the flip."""
    if result.test.scale is None:
        raise Unavailable("The prior of this test has no single scale to vary.")
    _require_finite(result)
    test, found, name = cast(Test, result.test), result.paradox, result.description.scale_name
    chosen, widest = float(result.test.scale), test.scale_curve().widest
    marks = [chosen, found.best_scale if found.best_scale > 0 else min(float(test.scale_range()[0]), widest)]
    if found.flip_scale < min(_REACH * max(marks), widest):
        marks.append(found.flip_scale)
    low, high = min(marks) / 30, min(max(marks) * 10, widest)
    scales = np.union1d(np.geomspace(low, high, 160), marks)
    curve = test.at_scale(scales) / LOG_10
    ax.plot(scales, curve, color=style.INK)

    def mark(scale: float, log_bf10: float, label: str, marker: str, colour: str, size: int) -> None:
        point = ([scale], [log_bf10 / LOG_10]) if low <= scale <= high else ([], [])
        label += "" if point[0] else OFF_PLOT
        ax.plot(*point, marker=marker, color=colour, label=label, **style.POINT)[0].set_markersize(size)

    where = f"at {words.number(found.best_scale)}" if found.best_scale else "towards 0"
    best = f"maximum {where}: BF10 = {words.from_log(found.max_log_bf10)}"
    mark(found.best_scale, found.max_log_bf10, best, "^", style.ORANGE, 10)
    mark(chosen, result.log_bf10, f"chosen {name} {words.number(chosen)}: {odds(result.log_bf10)}", "o", style.BLUE, 7)
    if math.isnan(found.flip_scale):
        ax.plot([], [], " ", label=f"no {name} flips the verdict")
    else:
        where = f"at {words.number(found.flip_scale)}" if found.flip_scale < math.inf else "beyond 1e308"
        mark(found.flip_scale, 0, f"the verdict flips {where}", "D", "white", 6)
    ticks.logarithmic(ax, low, high)
    ticks.evidence_bands(ax, curve)
    ax.set_xlabel(f"Prior {name}")
    return [heading(result), f"The evidence under other values of the prior {name}"]


def sequential(ax: Axes, result: Evidence) -> list[str]:
    """The evidence as the data came in."""
    _require_finite(result)
    try:
        n, log_bf10 = result.history
    except InputError as error:
        raise Unavailable(str(error)) from None
    curve, unit = log_bf10 / LOG_10, result.description.unit
    ax.plot(n, curve, color=style.INK, linewidth=1.3, marker="o" if len(n) <= 40 else "", markersize=3)
    label = f"after {words.counted(result.n, unit)}: {odds(result.log_bf10)}"
    ax.plot(n[-1:], curve[-1:], marker="o", color=style.BLUE, label=label, **style.POINT)
    ticks.evidence_bands(ax, curve)
    ticks.linear(ax.xaxis, whole=True)
    ax.set_xlim(0, 1.03 * n[-1])
    ax.set_xlabel(f"Number of {units(result)}")
    return [heading(result), "The evidence as the data came in"]


def probabilities(ax: Axes, result: Evidence) -> list[str]:
    """The two hypotheses before and after the data."""
    test = result.description
    return [heading(result), comparison_plots.hypotheses(ax, result.log_bf10, test.null, test.alternative)]


def _require_finite(result: Evidence) -> None:
    if not math.isfinite(result.log_bf10):
        raise Unavailable(f"The Bayes factor is {words.from_log(result.log_bf10)}, which no axis can show.")

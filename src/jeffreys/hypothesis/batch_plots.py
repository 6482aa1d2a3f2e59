"""Many tests in one picture."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from jeffreys.hypothesis.discoveries.result import Discoveries
from jeffreys.hypothesis.evidence import Evidence
from jeffreys.numerics.blocks import Floats
from jeffreys.plots import style, ticks
from jeffreys.plots.densities import effect_label, heading
from jeffreys.plots.layout import Unavailable
from jeffreys.plots.ticks import LOG_10
from jeffreys.results import words

_MANY = 2000
_CELLS = 700


def volcano(ax: Axes, result: Evidence) -> list[str]:
    """The observed effect against the evidence, one point for each test."""
    log_bf10, conflict = np.ravel(result.log_bf10), np.ravel(result.paradox.conflict)
    for_h1, for_h0 = log_bf10 > math.log(3), log_bf10 < -math.log(3)
    groups = {
        "inconclusive": (~for_h1 & ~for_h0, style.GREY, "o"),
        "BF01 > 3": (for_h0, style.H0, "v"),
        "BF10 > 3": (for_h1, style.H1, "^"),
        "p < 0.05, yet BF10 < 1": (conflict, style.INK, "s"),
    }
    return [heading(result), _scatter(ax, result, groups)]


def discoveries(ax: Axes, result: Discoveries) -> list[str]:
    """The same, with the discoveries set apart."""
    found = np.ravel(result.discovery)
    groups = {"other tests": (~found, style.GREY, "o"), "discoveries": (found, style.H1, "^")}
    count = _scatter(ax, result.evidence, groups)
    return [heading(result.evidence), f"{count}; false discovery rate {words.given(result.fdr)}"]


def _scatter(ax: Axes, result: Evidence, groups: dict[str, tuple[NDArray[np.bool_], str, str]]) -> str:
    """Draw each group of tests in its colour and marker, and say how many there are."""
    x, y = np.ravel(result.estimate), np.ravel(result.log_bf10) / LOG_10
    label = f"Observed {effect_label(result)[0].lower()}{effect_label(result)[1:]}"
    if not np.isfinite(x[np.isfinite(y)]).all():  # as the log odds ratio of a table with an empty cell
        x, label = np.ravel(result.statistic), f"Statistic {result.description.statistic}"
    finite = np.isfinite(x) & np.isfinite(y)
    if not finite.any():
        raise Unavailable("No test of this batch has a finite Bayes factor to plot.")
    many = np.count_nonzero(finite) > _MANY
    for name, (members, colour, marker) in groups.items():
        across, up = x[members & finite], y[members & finite]
        if across.size:
            dots: dict[str, Any] = {"linestyle": "none", "marker": marker, "color": colour, "markeredgewidth": 0}
            kept = _distinct(across, up) if many else slice(None)
            ax.plot(across[kept], up[kept], markersize=2.5 if many else 5, alpha=0.8, rasterized=many, **dots)
            ax.plot([], [], markersize=6, label=f"{name} ({across.size:,})", **dots)
    ticks.evidence_bands(ax, y[finite])
    ax.set_xlabel(label)
    missing = finite.size - np.count_nonzero(finite)
    return words.counted(finite.size, "test") + (
        f"; {missing:,} not shown, being untested or infinite" if missing else ""
    )


def _distinct(x: Floats, y: Floats) -> NDArray[np.intp]:
    """One point from each cell of a grid finer than the markers: the same picture, from far fewer points."""
    column, row = (((v - v.min()) / (np.ptp(v) or 1) * (_CELLS - 1)).astype(np.intp) for v in (x, y))
    owner = np.full(_CELLS * _CELLS, -1)
    owner[row * _CELLS + column] = np.arange(x.size)
    return owner[owner >= 0]

"""Many tests in one picture."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from jeffreys.hypothesis import wording
from jeffreys.hypothesis.effect_plots import mark_null
from jeffreys.hypothesis.evidence import Evidence
from jeffreys.numerics.blocks import Floats, Indices, Mask
from jeffreys.plots import layout, style, subjects, ticks
from jeffreys.plots.intervals import estimates
from jeffreys.plots.layout import Plot, Unavailable, plot_of
from jeffreys.plots.ticks import LOG_10
from jeffreys.results import words

VOLCANO = "The observed effect against the evidence, for each test."
_MANY = 2000
"""More points than this are drawn small, and as an image."""
_CELLS = 700


def of_batch(result: Evidence) -> dict[str, Plot]:
    """The intervals come first where each test has room for a row."""
    size = np.size(result.log_bf10)
    rows = {"posterior": plot_of(result, effects, "The effect in each test.", rows=size)}
    points = {"volcano": plot_of(result, volcano, VOLCANO)}
    return rows | points if size <= layout.MOST_ROWS else points | rows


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
    return [result.description.heading, scatter(ax, result, groups)]


def scatter(ax: Axes, result: Evidence, groups: dict[str, tuple[Mask, str, str]]) -> str:
    """Draw each group of tests in its colour and marker, and say how many there are."""
    x, y = np.ravel(result.estimate), np.ravel(result.log_bf10) / LOG_10
    label = f"Observed {result.description.effect_label[0].lower()}{result.description.effect_label[1:]}"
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


def _distinct(x: Floats, y: Floats) -> Indices:
    """One point from each cell of a grid finer than the markers: the same picture, from far fewer points."""
    column, row = (((v - v.min()) / (np.ptp(v) or 1) * (_CELLS - 1)).astype(np.intp) for v in (x, y))
    owner = np.full(_CELLS * _CELLS, -1)
    owner[row * _CELLS + column] = np.arange(x.size)
    return owner[owner >= 0]


_CREDIBLE = "posterior median and 95% interval"


def effects(ax: Axes, result: Evidence) -> list[str]:
    """The effect in each test of a batch, or in those with the most evidence for H1."""
    log_bf10 = np.ravel(result.log_bf10)
    if log_bf10.size > subjects.MOST:
        raise layout.Unavailable(f'Intervals are drawn for batches of up to {subjects.MOST:,} tests. Use "volcano".')
    shown, which = wording.strongest(log_bf10, layout.MOST_ROWS), ""
    if log_bf10.size > layout.MOST_ROWS:
        which = f"The {len(shown)} of {log_bf10.size:,} tests with the most evidence for H1"
    centre, lower, upper = (np.ravel(column)[shown] for column in result.effect_summary().values())
    estimates(ax, centre, lower, upper, _CREDIBLE + (", under the untruncated prior" if result.one_sided else ""))
    mark_null(ax, result.description)
    keys = result.keys or {"Test": np.arange(log_bf10.size)}
    names = [", ".join(str(key[index]) for key in keys.values()) for index in shown]
    layout.name_rows(ax, names, ", ".join(keys), list(map(words.from_log, log_bf10[shown])), "BF10")
    ax.set_xlabel(result.description.effect_label)
    return [result.description.heading, which]

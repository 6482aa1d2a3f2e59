"""The scales of the axes."""

import math
from itertools import pairwise

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FixedLocator, FuncFormatter, MaxNLocator, NullLocator, ScalarFormatter

from jeffreys.numerics.blocks import Floats
from jeffreys.plots import style
from jeffreys.results import words

LOG_10 = math.log(10)
_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_EDGES = [math.log10(start) for start, _ in words.EVIDENCE_BANDS]
_IN_FULL = 3.5
"""Bayes factors up to this power of ten are written in full."""
_LONGEST_EXPONENT = 1e7
_LINE = 1.2
"""The height of a line of text, in units of its font size."""


def linear(axis: Axis, *, whole: bool = False) -> None:
    """Round numbers, written in full: an offset in the corner is easily missed."""
    axis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=whole))
    axis.set_major_formatter(ScalarFormatter(useOffset=False))


def logarithmic(ax: Axes, low: float, high: float) -> None:
    """A logarithmic x axis from `low` to `high`."""
    ax.set_xlim((low, high) if low < high else (low / 2, high * 2))  # first, or its margins could overflow
    ax.set_xscale("log")
    if high > 10 * low:
        ax.xaxis.set_minor_locator(NullLocator())


def probability(ax: Axes, label: str) -> None:
    """A y axis from 0 to 1."""
    ax.set_ylim(-0.02, 1.02)
    ax.set_ylabel(label)


def evidence_bands(ax: Axes, log10_bf: Floats) -> None:
    """A y axis that holds these values of log₁₀ BF10, over Jeffreys's grades.

    It is labelled with the Bayes factors themselves, which may be far beyond the range of a float.
    """
    finite = log10_bf[np.isfinite(log10_bf)]
    low, high = finite.min(initial=-_EDGES[1]), finite.max(initial=_EDGES[1])
    margin = max(0.07 * (high - low), 0.35)
    low, high = low - margin, high + margin
    line = (high - low) * _LINE * float(ax.yaxis.label.get_fontsize()) * ax.figure.dpi / 72 / ax.bbox.height
    grades = {}
    for side, colour, end, hypothesis in ((1, style.H1, high, "H1"), (-1, style.H0, -low, "H0")):
        for grade, (start, stop) in enumerate(pairwise([*_EDGES, max(end, _EDGES[-1])])):
            ax.axhspan(side * start, side * stop, color=colour, alpha=0.02 + 0.04 * grade, linewidth=0, zorder=0)
            if min(stop, end) - start >= 0.8 * line:
                grades[side * (start + min(stop, end)) / 2] = f"{words.EVIDENCE_BANDS[grade][1]} for {hypothesis}"
    ax.axhline(0, **style.GUIDE)
    ax.set(ylim=(low, high), ylabel="Bayes factor BF10")
    linear(ax.yaxis, whole=True)
    if line < _EDGES[1] and max(-low, high) < _IN_FULL:
        edges = np.log10([3, 10, 30, 100, 300, 1000])
        ax.yaxis.set_major_locator(FixedLocator([*-edges, 0, *edges]))
    ax.yaxis.set_major_formatter(FuncFormatter(_odds))
    ax.yaxis.remove_overlapping_locs = False
    ax.set_yticks(list(grades), list(grades.values()), minor=True)
    ax.tick_params("y", which="minor", length=0, labelleft=False, labelright=True, labelcolor=style.GREY)


def _odds(log10_bf: float, _: int | None = None) -> str:
    if abs(log10_bf) <= _IN_FULL:
        return f"{'1/' if log10_bf < 0 else ''}{10 ** abs(log10_bf):,.0f}"
    if abs(log10_bf) < _LONGEST_EXPONENT:
        return "10" + str(round(log10_bf)).translate(_RAISED)
    return f"10^({log10_bf:.6g})"

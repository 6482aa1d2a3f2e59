"""The picture of a table of counts."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from jeffreys.hypothesis.contingency.result import ContingencyEvidence
from jeffreys.plots import layout, style
from jeffreys.plots.layout import Plot, Unavailable, plot_of
from jeffreys.results import words

_GAP = 0.15
"""The share of the height that lies between the bars."""
_COLOURS = (*(line["color"] for line in style.LINES), style.GREY, style.PALE)
_HATCHES = ("", "//", "..", "\\\\", "xx", "--", "||", "++")


def of_table(result: ContingencyEvidence) -> Plot:
    """The mosaic plot."""
    caption = "Each tile's area is its count. Were the two variables independent, the tiles would line up."
    return plot_of(result, mosaic, caption, rows=max(6, 2 * len(result.labels[0])))


def mosaic(ax: Axes, result: ContingencyEvidence) -> list[str]:
    """A bar for each row, as thick as its total, divided among the columns."""
    (rows, columns), cells = result.labels, result.table
    if len(rows) > layout.MOST_ROWS or len(columns) > len(_COLOURS):
        raise Unavailable(f"A mosaic has room for {layout.MOST_ROWS} rows and {len(_COLOURS)} columns.")
    totals = cells.sum(axis=1)
    shares, thickness = cells / np.maximum(totals, 1)[:, None], (1 - _GAP) * totals / totals.sum()
    # A thin bar still takes the room that its name needs.
    room = np.maximum(thickness + _GAP / len(rows), min(0.1, 1 / len(rows)))
    middles, starts = room.cumsum() - room / 2, shares.cumsum(axis=1) - shares
    for name, share, start, colour, hatch in zip(columns, shares.T, starts.T, _COLOURS, _HATCHES, strict=False):
        label = layout.labelled(name)
        ax.barh(middles, share, thickness, start, color=colour, hatch=hatch, edgecolor="white", label=label)
    layout.name_rows(ax, rows, result.test.variables[0], list(map(words.given, totals)), "n", at=middles)
    ax.set(xlim=(0, 1), ylim=(room.sum(), 0), xlabel=f"Share of each row, by {result.test.variables[1]}")
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    return [result.description.heading]

"""Pictures of the data behind a test."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from jeffreys.data.samples import values_of
from jeffreys.hypothesis import wording
from jeffreys.hypothesis.evidence import Evidence
from jeffreys.hypothesis.groups import MOST_ABREAST, Groups, Means, Rates
from jeffreys.numerics.blocks import Floats
from jeffreys.plots import intervals, layout, style
from jeffreys.plots.layout import Plot, plot_of
from jeffreys.results import words

_MOST_POINTS = 1000
"""More points than these would hide each other, and swell a report."""
_MOST_LINES = 200
_GOLDEN = (5**0.5 - 1) / 2
"""Its multiples, modulo 1, spread points more evenly than random numbers do."""
_MARKERS = "osD^vP"


def of_groups(result: Evidence) -> Plot | None:
    """A row for each group of one test, or for each test of a batch."""
    if not np.ndim(result.log_bf10):
        if (groups := result.groups()) is None:
            return None
        caption = f"Each {_kind(groups)} with its 95% interval."
        return plot_of(result, partial(_rows_of_groups, groups=groups), caption, rows=len(groups.names))
    shown = wording.strongest(result.log_bf10, layout.MOST_ROWS)
    groups = result.groups(np.unravel_index(shown, np.shape(result.log_bf10)))
    if groups is None or len(groups.names) > MOST_ABREAST:
        return None
    caption = f"The {_kind(groups)}s in each test, with their 95% intervals."
    return plot_of(result, partial(_rows_of_tests, groups=groups, shown=shown), caption, rows=len(shown))


def _kind(groups: Groups) -> str:
    return "mean" if isinstance(groups, Means) else "rate"


def _rows_of_groups(ax: Axes, result: Evidence, groups: Groups) -> list[str]:
    count, part = len(groups.names), slice(layout.MOST_ROWS)
    centre, lower, upper = (end[part] for end in groups.intervals())
    rows = np.arange(len(centre))
    intervals.estimates(ax, centre, lower, upper, f"{_kind(groups)} and 95% interval")
    if isinstance(groups, Rates) and groups.expected is not None:
        expected = (groups.expected / groups.total)[part]
        ax.plot(expected, rows, marker="|", color=style.H0, label="expected under H0", **_TICK)
    elif isinstance(groups, Rates) and count == 1:
        ax.plot(result.description.null_effect, 0, marker="|", color=style.H0, label="expected under H0", **_TICK)
    layout.name_rows(ax, groups.names[part], ", ".join(groups.labels), groups.cells()[part], "")
    _name_axis(ax, groups)
    return [result.description.heading, f"The first {len(rows)} of {count:,} groups" if len(rows) < count else ""]


_TICK: dict[str, Any] = {"linestyle": "none", "markersize": 14, "markeredgewidth": 2, "zorder": 5}


def _rows_of_tests(ax: Axes, result: Evidence, groups: Groups, shown: Any) -> list[str]:
    names, size = groups.names, np.size(result.log_bf10)
    centre, lower, upper = groups.intervals()
    if not np.isfinite(centre).any():
        raise layout.Unavailable("No test of this batch has data to plot.")
    for group, (name, line, marker) in enumerate(zip(names, style.LINES, _MARKERS, strict=False)):
        rows = np.arange(len(shown)) + 0.6 * ((group + 0.5) / len(names) - 0.5)
        ax.hlines(rows, lower[:, group], upper[:, group], color=line["color"], linewidth=1.2)
        label = layout.labelled(name)
        ax.plot(
            centre[:, group], rows, marker=marker, markersize=4.5, color=line["color"], linestyle="none", label=label
        )
    keys = wording.names_of(result.keys, shown)
    tests = [", ".join(parts) for parts in zip(*keys.values(), strict=True)]
    layout.name_rows(ax, tests, ", ".join(keys), list(map(words.from_log, result.log_bf10.flat[shown])), "BF10")
    _name_axis(ax, groups)
    which = f"The {len(shown)} of {size:,} tests with the most evidence for H1" if len(shown) < size else ""
    return [result.description.heading, which]


def _name_axis(ax: Axes, groups: Groups) -> None:
    ax.set_xlabel(groups.quantity)
    if isinstance(groups, Rates):
        ax.xaxis.set_major_formatter(PercentFormatter(1))


def of_samples(result: Evidence) -> Plot | None:
    """The values of one test's samples, or their summaries where the values are not in memory."""
    if not isinstance(groups := result.groups(), Means):
        return None
    if result.row_source is None:
        return of_groups(result)
    paired = result.tally.samples is not None and bool(result.tally.samples.members)
    caption = f"The values, their distribution, and each mean with its 95% interval.{' Lines join the pairs.' * paired}"
    return plot_of(result, partial(_samples, groups=groups, paired=paired), caption)


def _samples(ax: Axes, result: Evidence, groups: Means, paired: bool) -> list[str]:
    assert result.row_source is not None
    samples = values_of(result.row_source(), groups.names, paired)
    centre, lower, upper = groups.intervals()
    # Each distribution faces outwards, which leaves the middle to the points and the lines between them.
    outwards = np.array([-1, 1][-len(samples) :])
    drawn = []
    for place, (values, side) in enumerate(zip(samples, outwards, strict=True)):
        typical = layout.evenly(np.sort(values), _MOST_POINTS)
        if np.ptp(typical):
            shape = ax.violinplot(typical, [place + 0.12 * side], widths=0.6, showextrema=False, side=_HALVES[side])
            shape["bodies"][0].set(color=style.BLUE, alpha=0.2, linewidth=0)  # type: ignore[index]
        points = layout.evenly(values, _MOST_LINES) if paired else typical
        across = place - 0.13 * side + 0.16 * (np.arange(len(points)) * _GOLDEN % 1 - 0.5)
        ax.plot(across, points, **_dots(len(points)))
        drawn.append((across, points))
    if paired:
        ax.plot(*np.transpose(drawn, (1, 0, 2)), color=style.GREY, alpha=0.35, linewidth=0.6, zorder=1)
    places = np.arange(len(samples)) + 0.05 * outwards
    ax.vlines(places, lower, upper, color=style.BLUE)
    ax.plot(places, centre, marker="o", color=style.BLUE, label="mean and 95% interval", **style.POINT)
    layout.name_columns(ax, range(len(samples)), groups.names)
    ax.set(xlim=(-0.6, len(samples) - 0.4), xlabel=", ".join(groups.labels), ylabel=groups.quantity)
    count, size = sum(len(points) for _, points in drawn), sum(map(len, samples))
    return [result.description.heading, _thinned(count, size, "values")]


_HALVES: dict[int, Any] = {-1: "low", 1: "high"}


def scatter(ax: Axes, x: Floats, y: Floats) -> str:
    """Complete pairs with their least-squares line. This gives a line of the title, if some are left out."""
    complete = ~np.isnan(x + y)
    x, y = x[complete], y[complete]
    spots, counts = np.unique(
        [layout.evenly(x, _MOST_POINTS), layout.evenly(y, _MOST_POINTS)], axis=1, return_counts=True
    )
    dots = _dots(len(counts))
    sizes = dots["markersize"] ** 2 * counts * min(1, _LARGEST_AREA / counts.max())
    label = f"area shows the number of pairs, up to {counts.max():,}" if counts.max() > 1 else ""
    ax.scatter(spots[0], spots[1], sizes, style.INK, alpha=dots["alpha"], linewidths=0, label=label)
    across, ends = (x - x.mean()) / x.std(), np.array([x.min(), x.max()])
    line = y.mean() + np.mean(across * (y - y.mean())) * (ends - x.mean()) / x.std()
    ax.plot(ends, line, color=style.BLUE, label="least-squares line")
    return _thinned(int(counts.sum()), len(x), "pairs")


_LARGEST_AREA = 16
"""Of a point that stands for many, in single points."""


def _dots(count: int) -> dict[str, Any]:
    size, alpha = (4.5, 0.55) if count <= _MOST_LINES else (2.8, 0.35)
    return {"linestyle": "none", "marker": "o", "markersize": size, "alpha": alpha, "color": style.INK, "mew": 0}


def _thinned(shown: int, size: int, what: str) -> str:
    return f"The points are {shown:,} of the {size:,} {what}, evenly spaced" if shown < size else ""

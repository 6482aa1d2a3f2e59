"""Pictures of pairs of values, and of a matrix of correlations."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap

from jeffreys.hypothesis.data_plots import scatter
from jeffreys.hypothesis.evidence import Evidence
from jeffreys.plots import layout, style
from jeffreys.plots.layout import Panel, Plot, plot_of
from jeffreys.results import words

_MOST_WITH_ODDS, _MOST_WITH_NUMBERS, _MOST_WITH_NAMES = 7, 13, 30
"""The cells across that leave room for each."""
_STRONG = np.log(10)
_COLOURS = LinearSegmentedColormap.from_list("correlation", [style.RED, "#F7F7F7", style.BLUE])


def of_pairs(result: Evidence) -> Plot:
    """The scatter plot of one test."""
    return plot_of(result, _scatter, "Each pair of values.")


def _scatter(ax: Axes, result: Evidence) -> list[str]:
    assert result.row_source is not None
    rows, prefix = result.row_source(), "Residual of " * bool(getattr(result.test, "given", 0))
    ax.set(xlabel=prefix + rows.names["x"], ylabel=prefix + rows.names["y"])
    return [result.description.heading, scatter(ax, rows.columns["x"], rows.columns["y"])]


def of_matrix(result: Evidence) -> Plot:
    """Every pair's correlation as a colour, with as many figures as fit."""
    height = float(np.clip(0.6 * len(set(result.keys["y"])), 1.2, 3.8))
    return Plot([Panel(lambda ax: _draw(ax, result), height)], "The observed correlation of each pair of columns.")


def _draw(ax: Axes, result: Evidence) -> list[str]:
    across, down = ({name: at for at, name in enumerate(dict.fromkeys(result.keys[key]))} for key in "xy")
    column, row = (np.array([places[name] for name in result.keys[k]]) for k, places in (("x", across), ("y", down)))
    cells, most, symbol = (
        np.full((len(down), len(across)), np.nan),
        max(len(across), len(down)),
        result.description.statistic,
    )
    cells[row, column] = result.statistic
    image = ax.imshow(cells, cmap=_COLOURS, vmin=-1, vmax=1, aspect="auto")
    ax.figure.colorbar(image, ax=ax, label=f"Observed {symbol}", ticks=[-1, -0.5, 0, 0.5, 1], fraction=0.05)
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)
    step = -(-most // _MOST_WITH_NAMES)
    for axis, places in ((ax.xaxis, across), (ax.yaxis, down)):
        names = [layout.literal(layout.shortened(name, 18)) for name in list(places)[::step]]
        axis.set_ticks(range(0, len(places), step), names, fontsize=9 if most <= _MOST_WITH_NUMBERS else 7)
        if axis is ax.xaxis and max(map(len, names)) * len(names) > 40:
            axis.set_tick_params(rotation=90)
    if most > _MOST_WITH_NUMBERS:
        return [result.description.heading, f"One column in {step} is named" if step > 1 else ""]
    for x, y, r, log_bf10 in zip(column, row, result.statistic, result.log_bf10, strict=True):
        text = f"{r:.2f}".replace("-", "−") + (f"\n{words.from_log(log_bf10)}" if most <= _MOST_WITH_ODDS else "")
        ax.text(
            *(x, y, text if r == r else "–"),
            ha="center",
            va="center",
            fontsize=8.5 if most <= _MOST_WITH_ODDS else 6,
            weight="bold" if log_bf10 > _STRONG else "normal",
            color="white" if abs(r) > 0.75 else style.INK,
        )
    shown = f"{symbol} above its BF10" if most <= _MOST_WITH_ODDS else symbol
    return [result.description.heading, f"Each cell shows {shown}, in bold where BF10 > 10"]

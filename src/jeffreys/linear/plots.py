"""The pictures of the slopes, the data and the residuals, for regressions and generalised linear models alike."""

from collections.abc import Iterable, Mapping
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from scipy import special

from jeffreys.data.variables import Factor
from jeffreys.linear.observed import Observed
from jeffreys.numerics.blocks import Floats
from jeffreys.plots import layout, style
from jeffreys.plots.intervals import clearest_slopes, estimates
from jeffreys.plots.layout import Panel, Plot, plot_of
from jeffreys.results import apa, words

_MOST_PANELS = 3
_PANEL_HEIGHT = 1.7
_MOST_BINS = 10
_ROWS_IN_A_BIN = 10


def of_slopes(
    title: str,
    coef: Mapping[str, float],
    ci: Mapping[str, tuple[float, float]],
    errors: Mapping[str, float],
    caption: str,
    legend: str,
    axis: str,
) -> dict[str, Plot]:
    """The "coefficients" plot."""

    def draw(ax: Axes, _: None) -> list[str]:
        names, which = clearest_slopes(coef, errors)
        centre, lower, upper = np.array([(coef[name], *ci[name]) for name in names]).T
        estimates(ax, centre, lower, upper, legend)
        ax.axvline(0, **style.GUIDE)
        # On one axis, the interval of a predictor in small units can be too short to see.
        layout.name_rows(ax, names, "Coefficient", [words.interval(coef[n], *ci[n])[1] for n in names], "Interval")
        ax.set_xlabel(axis)
        return [title, which]

    return {"coefficients": plot_of(None, draw, caption, rows=len(coef) - 1)}


def of_rows(seen: Observed, terms: Iterable[str], *, is_normal: bool) -> dict[str, Plot]:
    """The "data" and "residuals" plots. `terms` are in the order of their evidence, the strongest first."""
    names = list(dict.fromkeys([*(term for term in terms if term in seen.predictors), *seen.predictors]))
    which = "each predictor" if len(names) <= _MOST_PANELS else f"the {_MOST_PANELS} best supported predictors"
    sample = f" A random {len(seen.response):,} of the {seen.n:,} rows are drawn." * (len(seen.response) < seen.n)
    panels = [Panel(partial(_against, seen, name), _PANEL_HEIGHT) for name in names[:_MOST_PANELS]]
    checks = [Panel(partial(draw, seen), _PANEL_HEIGHT) for draw in (_residuals, _normal_scores)[: 1 + is_normal]]
    caption = "Each residual over its standard deviation. If the model fits, their means show no curve"
    caption += ", their spread is even, and in the second panel they follow the line." if is_normal else "."
    data = Plot(panels, f"The response against {which}, with no allowance for the others.{sample}")
    return ({"data": data} if panels else {}) | {"residuals": Plot(checks, caption + sample)}


def _against(seen: Observed, name: str, ax: Axes) -> list[str]:
    values = seen.predictors[name]
    if isinstance(values, Factor):
        kept = np.unique(values.codes)[: layout.MOST_ROWS]
        drawn = values.codes <= kept[-1]
        places, response = np.searchsorted(kept, values.codes[drawn]), seen.response[drawn]
        _points(ax, places + np.random.default_rng(0).uniform(-0.2, 0.2, len(places)), response)
        means = np.bincount(places, response) / np.bincount(places)
        ax.plot(means, marker="D", color=style.RED, label="mean", **style.POINT)
        labels = [layout.literal(layout.shortened(str(values.levels[code]), 20)) for code in kept]
        crowded = len(kept) * max(map(len, labels)) > 2 * layout.letters_for_names(ax)
        ax.set_xticks(range(len(kept)), labels, rotation=90 * crowded, usetex=False)
        ax.set_xlim(-0.5, len(kept) - 0.5)
    else:
        _points(ax, values, seen.response)
        _running_means(ax, values, seen.response)
    ax.set(xlabel=apa.term(name), ylabel=seen.label)
    return [f"The data: {seen.label}"]


def _residuals(seen: Observed, ax: Axes) -> list[str]:
    _points(ax, seen.fitted, seen.residuals)
    _running_means(ax, seen.fitted, seen.residuals)
    ax.axhline(0, **style.GUIDE)
    ax.set(xlabel="Fitted value", ylabel="Residual / SD")
    return [f"Residuals: {seen.label}"]


def _normal_scores(seen: Observed, ax: Axes) -> list[str]:
    count = len(seen.residuals)
    _points(ax, special.ndtri((np.arange(count) + 0.5) / count), np.sort(seen.residuals))
    ax.axline((0, 0), slope=1, **style.GUIDE)
    ax.set(xlabel="Quantile of the normal distribution", ylabel="Residual / SD")
    return []


def _points(ax: Axes, x: Floats, y: Floats) -> None:
    crowding = max(1, len(x) / 100) ** 0.25
    ax.plot(x, y, "o", color=style.BLUE, markersize=4 / crowding, alpha=0.6 / crowding, markeredgewidth=0)


def _running_means(ax: Axes, x: Floats, y: Floats) -> None:
    """The means of bins that hold about as many rows each. Tied rows share a bin."""
    bins = np.clip(len(x) // _ROWS_IN_A_BIN, 2, _MOST_BINS)
    codes = np.unique(np.searchsorted(np.sort(x), x) * bins // len(x), return_inverse=True)[1]
    across, up = (np.bincount(codes, values) / np.bincount(codes) for values in (x, y))
    ax.plot(across, up, marker="D", markersize=4, color=style.RED, linewidth=1.2, label="mean of neighbouring rows")

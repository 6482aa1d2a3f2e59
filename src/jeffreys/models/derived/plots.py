"""The data against the predictive distribution."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np
from matplotlib.axes import Axes

from jeffreys.models.derived.points import PosteriorPoints
from jeffreys.models.derived.predictive import Population, Predictive
from jeffreys.models.likelihood.observations import Observations
from jeffreys.numerics.blocks import Floats
from jeffreys.plots import layout, style
from jeffreys.plots.layout import Plot

_DRAWS, _PLACES = 200, 61  # parameter values and points along an axis, enough for smooth curves
_MOST_MARKS, _MOST_BARS = 2000, 60  # more could not be told apart
_TURNBULL_ROUNDS = 500  # of the self-consistency iteration, which then moves by less than can be seen
_BAND: dict[str, Any] = {"color": style.BLUE, "alpha": 0.2, "linewidth": 0}


def of_data(groups: list[Population], points: PosteriorPoints, model: str) -> Plot:
    """A panel for each group, of the kind that suits its rows."""
    sample = groups[0].rows
    draw: Callable[[Axes, Population, PosteriorPoints], None]
    if groups[0].density.given:
        draw, caption = _regression, "The observations, with the centre and 95% range of the predictive distribution."
    elif any(group.rows.entry is not None or not group.rows.is_exact.all() for group in groups):
        ends = np.concatenate([np.ravel(group.rows.intervals) for group in groups])
        draw = partial(_survival, seen=ends[np.isfinite(ends)])
        caption = "The share above each value: as the data alone estimate it, and under the model."
    else:
        draw, caption = _histogram, "The distribution of the data, and the predictive distribution."

    def panel(ax: Axes, group: Population, label: str) -> list[str]:
        with np.errstate(all="ignore"):
            draw(ax, group, points)
        if sample.levels:
            ax.set_xlabel(f"{ax.get_xlabel()} ({sample.called['group']} = {layout.shortened(label, 40)})")
        return [f"Data and model: {model}"]

    height, labels = layout.HEIGHT if len(groups) == 1 else 1.6, sample.levels or [""]
    panels = (partial(panel, group=group, label=label) for group, label in zip(groups, labels, strict=True))
    return Plot([layout.Panel(each, height) for each in panels], caption)


def _histogram(ax: Axes, group: Population, points: PosteriorPoints) -> None:
    rows, predictive = group.rows, Predictive(group, points)
    lower, upper = rows.quantiles(np.array([0.25, 0.75]))
    fence = 6 * (upper - lower) or np.inf
    first, last = max(rows.values[0], lower - fence), min(rows.values[-1], upper + fence)
    beyond = rows.counts[(rows.values < first) | (rows.values > last)].sum()
    label = f"data, {beyond:,.0f} of them beyond the axis" if beyond else "data"
    margin, axis = 0.15 * (last - first) or 1, group.density.x_axis
    start, end = max(first - margin, axis.low), min(last + margin, axis.high)
    if group.density.discrete and end - start < _MOST_BARS:
        x, shown = np.arange(np.ceil(start), np.ceil(end) + 1), (rows.values >= first) & (rows.values <= last)
        ax.bar(rows.values[shown], rows.counts[shown] / rows.n, color=style.PALE, label=label)
        ax.plot(x, predictive.pdf(x), color=style.BLUE, marker="o", markersize=4, linewidth=0.8, label="predictive")
        ax.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
        ax.set_ylabel("Probability")
    else:
        # Rice's rule, with more bars where the range is long for the quartiles.
        length = max(1, (last - first) / (4 * (upper - lower) or np.inf))
        bars = int(np.clip(2 * rows.n ** (1 / 3) * length, 4, _MOST_BARS))
        edges = np.linspace(first, last, bars + 1) if last > first else np.array([start, end])
        x = np.linspace(start, end, 4 * _PLACES)[1:-1]
        if group.density.discrete:
            step = np.ceil((last - first + 1) / bars)
            edges, x = np.arange(first, last + step + 1, step) - 0.5, np.round(x)
        heights = np.histogram(rows.values, edges, weights=rows.counts)[0] / rows.n / np.diff(edges)
        ax.stairs(heights, edges, fill=True, color=style.PALE, label=label)
        ax.plot(x, density := predictive.pdf(x), color=style.BLUE, label="predictive")
        ax.set_ylim(0, 1.06 * np.clip(density.max(), heights.max(), 2 * heights.max()))
        ax.set_ylabel("Density")
    ax.set_xlabel(rows.called["value"])


def _survival(ax: Axes, group: Population, points: PosteriorPoints, seen: Floats) -> None:
    """Over the values `seen` in any group, so that the groups' panels can be compared."""
    rows, gap = group.rows, group.density.discrete
    lower, upper = rows.intervals
    low = group.density.x_axis.low
    start = low if seen.min() - low < np.ptp(seen) else seen.min() - 0.05 * np.ptp(seen)
    start = start if rows.entry is None else max(start, rows.entry.min())
    x = np.linspace(start, seen.max() + 0.03 * np.ptp(seen), 2 * _PLACES)
    x, values = np.unique(np.floor(x)) if gap else x, points.spread(5 * _DRAWS)
    # With late entry, the data say nothing of what happens before the first entry.
    before = 0 if rows.entry is None else group.log_tail(1, np.array([[start]]), values)
    curves = np.exp(group.log_tail(1, x[:, None] + gap, values) - before)
    least, most = np.quantile(curves, [0.025, 0.975], axis=1)
    ax.plot(x, curves.mean(axis=1), color=style.BLUE, label="predictive", drawstyle="steps-post" if gap else "default")
    ax.fill_between(x, least, most, step="post" if gap else None, label="95% interval", **_BAND)
    if np.all(rows.is_exact | (upper == np.inf)):
        above = _kaplan_meier(rows)
        steps = np.r_[start, rows.values], np.r_[1, above]
        ax.step(*steps, where="post", color=style.INK, linewidth=1, label="Kaplan–Meier")
        if 0 < np.count_nonzero(censored := ~rows.is_exact) < _DRAWS:
            ax.plot(rows.values[censored], above[censored], "|", color=style.INK, markersize=6, label="censored")
    elif rows.entry is None:
        estimate = _turnbull(lower, upper, rows.counts, gap)
        ax.plot(*estimate, "o", color=style.INK, markersize=4, label="Turnbull's estimate")
    ax.set_ylim(0, 1.03)
    ax.set_xlabel(", ".join(rows.called[role] for role in ("value", "upper") if role in rows.called))
    ax.set_ylabel("Share above")


def _kaplan_meier(rows: Observations) -> Floats:
    """The share above each row's value."""
    distinct, places = np.unique(rows.values, return_inverse=True)
    at_risk = np.cumsum(np.bincount(places, rows.counts)[::-1])[::-1]
    if rows.entry is not None:
        joins = np.minimum(np.searchsorted(distinct, rows.entry, "right"), places)
        at_risk = at_risk - (rows.n - np.cumsum(np.bincount(joins, rows.counts, len(distinct))))
    return cast(Floats, np.cumprod(1 - np.bincount(places, rows.counts * rows.is_exact) / at_risk)[places])


def _turnbull(lower: Floats, upper: Floats, counts: Floats, discrete: bool) -> tuple[Floats, Floats]:
    """The finite upper ends, and the nonparametric estimate of the share above each, by self-consistency."""
    ends = np.unique(np.r_[upper, np.inf])
    first = np.where(discrete | (lower == upper), np.searchsorted(ends, lower), np.searchsorted(ends, lower, "right"))
    after, masses = np.searchsorted(ends, upper) + 1, np.full(len(ends), 1 / len(ends))
    for _ in range(_TURNBULL_ROUNDS):
        below = np.r_[0, np.cumsum(masses)]
        weights = counts / (below[after] - below[first]) / counts.sum()
        masses *= np.cumsum(np.bincount(first, weights, len(below)) - np.bincount(after, weights, len(below)))[:-1]
    return ends[:-1], 1 - np.cumsum(masses)[:-1]


def _regression(ax: Axes, group: Population, points: PosteriorPoints) -> None:
    """Along the one covariate, or with several against what they predict. Successes are shown as shares of trials."""
    rows, density, values = group.rows.thinned(_MOST_MARKS), group.density, points.spread(_DRAWS)
    trials = str(density.high) if str(density.high) in density.given.names else None
    varying = [name for name in density.given.names if name != trials and np.ptp(rows.given[name])]
    sizes = rows.given[trials] if trials else 1
    y, name = rows.values / sizes, rows.called["value"] + (f"/{trials}" if trials else "")
    if len(varying) == 1:
        x = rows.given[varying[0]]
        in_logs = _suits_logs(x)
        grid = (np.geomspace if in_logs else np.linspace)(x.min(), x.max(), _PLACES)
        usual = {each: np.quantile(rows.given[each], 0.5, method="lower") + 0 * grid for each in density.given.names}
        given = [column[:, None] for column in (usual | {varying[0]: grid}).values()]
        centre, *band = _predicted(replace(group, given=given), values) / (usual[trials] if trials else 1)
        ax.plot(grid, centre, color=style.BLUE, label=f"predictive {'mean' if density.discrete else 'median'}")
        ax.fill_between(grid, *band, label="95% of new observations", **_BAND)
        ax.set_xscale("log" if in_logs else "linear")
        ax.set_yscale("log" if _suits_logs(np.r_[y, centre, *band]) else "linear")
        ax.set_xlabel(varying[0])
    else:
        given = [column[:, None] for column in rows.columns(density)]
        x = _predicted(replace(group, given=given), values[:, :: _DRAWS // 25])[0] / sizes
        ax.axline((x.min(), x.min()), slope=1, color=style.BLUE, label="equal to the prediction")
        ax.set_xlabel(f"Predictive {'mean' if density.discrete else 'median'} of {name}")
    size = 4 if len(x) < _DRAWS else 2
    for which, label, fill in ((rows.is_exact, "data", style.INK), (~rows.is_exact, "censored here", "white")):
        if which.any():
            ax.plot(x[which], y[which], "o", color=style.INK, markerfacecolor=fill, markersize=size, label=label)
    ax.set_ylabel(name)


def _suits_logs(values: Floats) -> bool:
    """Whether a linear axis would crowd most of these values against 0."""
    return bool(values.min() > 0 and values.max() > 50 * values.min() and np.median(values) < values.max() / 6)


def _predicted(group: Population, values: Floats) -> Floats:
    """For each row of the covariates, the predictive's centre and 95% limits."""
    if not group.density.discrete:
        count = values.shape[1]
        levels = (np.random.default_rng(0).permutation(count) + 0.5) / count
        limits = np.quantile(group.quantile(levels, values), [0.025, 0.975], axis=1)
        return np.array([np.median(group.quantile(np.array(0.5), values), axis=1), *limits])
    least, most = group.rows.values[[0, -1]]
    counts = np.unique(np.round(np.linspace(2 * least - most - 10, 2 * most - least + 10, 300)))
    chances = np.array([np.exp(group.log_density(count, values)).mean(axis=1) for count in counts]).T
    chances *= np.gradient(counts) / (chances @ np.gradient(counts))[:, None]
    below = np.cumsum(chances, axis=1)
    return np.array([chances @ counts, *(counts[np.argmax(below >= level, axis=1)] for level in (0.025, 0.975))])

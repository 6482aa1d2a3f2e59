"""Power curves, and how sequential studies end."""

import numpy as np
from matplotlib.axes import Axes

from jeffreys.design.fixed import power_of
from jeffreys.design.inputs import checked_effects
from jeffreys.design.result import Power, SequentialDesign
from jeffreys.hypothesis.planning import LARGEST_N, Plan
from jeffreys.numerics.blocks import Floats
from jeffreys.plots import style, ticks
from jeffreys.plots.layout import Plot, Unavailable, evenly, plot_of
from jeffreys.results import words

_OUTCOMES = (*style.LINES[:2], {"color": style.GREY, "linestyle": ":"})
_MOST_MARKS = 30
_BINS = 50


def of_power(result: Power) -> dict[str, Plot]:
    """The curve along whichever of n and the effect has more values comes first."""
    by_n = {"power": plot_of(result, power_by_n, "How the chances depend on the sample size.")}
    by_effect = {"effect": plot_of(result, power_by_effect, "How the chances depend on the true effect.")}
    if result.effects.summary:
        return by_n
    return by_effect | by_n if np.size(result.effect) > max(len(style.LINES), np.size(result.n)) else by_n | by_effect


def of_sequential(result: SequentialDesign) -> dict[str, Plot]:
    return {
        "sequential": plot_of(result, stopping, "The share of studies that has stopped by each sample size."),
        "sizes": plot_of(result, final_sizes, "The sample size at which the studies ended."),
    }


def power_by_n(ax: Axes, result: Power) -> list[str]:
    """The chances against the sample size, with the result's own designs marked."""
    settings, sizes, spread = result.settings, _distinct(result.n), bool(result.effects.summary)
    effects = np.zeros(1) if spread else _distinct(result.effect)
    wide, points = sizes[-1] > 30 * sizes[0], 10 if settings.batch == 1 else 30 if spread else 60
    last = min(max(2 * sizes[-1] if len(sizes) <= _MOST_MARKS else sizes[-1], 20), LARGEST_N)
    n = np.union1d(*(spacing(settings.least_n, last, points).round() for spacing in (np.geomspace, np.linspace)))
    n, shown = np.union1d(n, sizes[:: 1 + len(sizes) // _MOST_MARKS]), evenly(effects, len(style.LINES))
    curves = power_of(settings, n[None], result.effects if spread else checked_effects(shown[:, None], settings))
    _curves(ax, n, curves, [f"{settings.symbol} = {effect:.4g}" for effect in shown])
    _designs(ax, result, result.n, np.isin(result.effect, shown) | spread)
    if wide:
        ticks.logarithmic(ax, settings.least_n, last)
    else:
        ticks.linear(ax.xaxis, whole=True)
        ax.set_xlim(0, last)
    ax.set_xlabel(_n_label("Sample size", result.settings))
    which = _at(result, shown[0]) if len(shown) == 1 else _share_of(shown, effects, "effects")
    return [f"Power of a fixed design{which}", _test(result.settings)]


def power_by_effect(ax: Axes, result: Power) -> list[str]:
    """The chances against the true effect, for each sample size."""
    sizes, effects = _distinct(result.n), _distinct(result.effect)
    shown = evenly(sizes, len(style.LINES))
    settings, null = result.settings, result.settings.null_effect
    reach = max(abs(effects - null).max(), 6 * settings.standard_error(shown[0]) if len(effects) < 3 else 0)
    low = -reach if effects[0] < null or settings.side < 0 else 0
    high = reach if effects[-1] > null or settings.side > 0 or not low else 0
    effect = np.linspace(max(null + low, settings.limits[0]), min(null + high, settings.limits[1]), 201)
    curves = power_of(settings, shown[:, None], checked_effects(effect, settings))
    _curves(ax, effect, curves, [f"n = {words.given(n)}" for n in shown], for_h1=True)
    _designs(ax, result, result.effect, np.isin(result.n, shown), for_h1=len(shown) > 1)
    ax.set_xlabel(f"True {settings.meaning}")
    one = f" with n = {words.given(shown[0])} {result.settings.unit}"
    which = one if len(shown) == 1 else _share_of(shown, sizes, "sample sizes")
    return [f"Power of a fixed design{which}", _test(result.settings)]


def _distinct(values: Floats) -> Floats:
    found = np.unique(np.extract(np.isfinite(values), values)).astype(float)
    if not found.size:
        raise Unavailable("There is no design to plot: n or effect is missing.")
    return found


def _share_of(shown: Floats, values: Floats, noun: str) -> str:
    return f", for {len(shown)} of the {len(values):,} {noun}" if len(shown) < len(values) else ""


def _curves(ax: Axes, x: Floats, curves: Power, names: list[str], *, for_h1: bool = False) -> None:
    """One design gets a curve for each outcome; several get one curve each."""
    outcomes = curves.settings.outcomes()
    if len(names) == 1:
        chances = (curves.p_h1, curves.p_h0, curves.p_inconclusive)
        for chance, outcome, line in zip(chances, outcomes, _OUTCOMES, strict=True):
            ax.plot(x, chance[0], label=outcome, **line)
        if curves.effects.summary:
            ax.plot(x, curves.p_compelling[0], label="compelling", color=style.INK, linewidth=1)
        ticks.probability(ax, "Chance of the outcome")
        return
    for chance, name, line in zip(curves.p_h1 if for_h1 else curves.p_compelling, names, style.LINES, strict=False):
        ax.plot(x, chance, label=name, **line)
    ticks.probability(ax, f"Chance of {outcomes[0] if for_h1 else 'compelling evidence'}")


def _designs(ax: Axes, result: Power, along: Floats, shown: np.ndarray, *, for_h1: bool = False) -> None:
    x, chance, shown = map(np.ravel, np.broadcast_arrays(along, result.p_h1 if for_h1 else result.p_compelling, shown))
    if np.count_nonzero(shown) <= _MOST_MARKS:
        label = "the designs"
        if x.size == 1:
            label = f"n = {words.given(np.ravel(result.n)[0])}: compelling with a chance of {words.chance(chance[0])}"
        ax.plot(x[shown], chance[shown], marker="o", color="white", label=label, **style.POINT)
    if result.target is not None and np.size(result.target) == 1:
        target = np.ravel(result.target)[0]
        ax.axhline(target, label=f"target {words.given(target)}", **style.GUIDE)


def stopping(ax: Axes, result: SequentialDesign) -> list[str]:
    """The share of the studies that has stopped, for each hypothesis, as n grows."""
    n = np.unique(np.r_[result.looks[:: len(result.looks) // 1000 + 1], result.looks[-1]])
    stopped = [np.searchsorted(np.sort(result.n[result.outcome == side]), n, "right") for side in (1, -1)]
    shares = np.array([*stopped, result.studies - sum(stopped)]) / result.studies
    for share, label, line in zip(shares, _endings(result), _OUTCOMES, strict=True):
        ax.plot(n, share, drawstyle="steps-post", marker="o" if len(n) <= 12 else "", markersize=4, label=label, **line)
    ticks.probability(ax, "Share of studies")
    ticks.linear(ax.xaxis, whole=True)
    ax.set_xlim(0, 1.02 * n[-1])
    ax.set_xlabel(_n_label("Sample size", result.settings))
    return _sequential_title(result)


def final_sizes(ax: Axes, result: SequentialDesign) -> list[str]:
    """The distribution of the final n, by outcome."""
    first, last = result.looks[0], result.n.max()
    width = result.step * -(-(last - first + 1) // (_BINS * result.step))  # whole looks, so that no bar is short of one
    edges = np.arange(first - min(result.step, first) / 2, last + width, width)
    below = np.zeros(len(edges) - 1)
    fills = ((1, style.H1, ""), (-1, style.H0, "////"), (0, style.PALE, ""))
    for (side, colour, hatch), label in zip(fills, _endings(result), strict=True):
        above = below + np.histogram(result.n[result.outcome == side], edges)[0] / result.studies
        ax.stairs(
            above, edges, baseline=below, fill=True, facecolor=colour, edgecolor="white", hatch=hatch, label=label
        )
        below = above
    ax.axvline(result.mean_n, color=style.INK, linestyle="--", linewidth=1, label=f"mean {words.number(result.mean_n)}")
    ticks.linear(ax.xaxis, whole=True)
    ax.set(xlim=(0, 1.02 * edges[-1]), ylim=(0, 1.06 * below.max()), ylabel="Share of studies")
    ax.set_xlabel(_n_label("Final sample size", result.settings))
    return _sequential_title(result)


def _endings(result: SequentialDesign) -> list[str]:
    shares = (result.p_h1, result.p_h0, result.p_inconclusive)
    return [f"{outcome}: {share:.4f}" for outcome, share in zip(result.settings.outcomes(), shares, strict=True)]


def _sequential_title(result: SequentialDesign) -> list[str]:
    return [f"Sequential design{_at(result, result.effect)}: {result.studies:,} simulated", _test(result.settings)]


def _n_label(name: str, settings: Plan) -> str:
    return f"{name} n ({settings.unit})"


def _test(settings: Plan) -> str:
    return "; ".join(text for _, text in settings.facts())


def _at(result: Power | SequentialDesign, effect: float) -> str:
    return (
        ", over a distribution of effects" if result.effects.summary else f" at {result.settings.symbol} = {effect:.4g}"
    )

"""Priors and posteriors."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from jeffreys.hypothesis.diagnosis import Description
from jeffreys.hypothesis.evidence import Evidence
from jeffreys.numerics.blocks import Floats
from jeffreys.plots import style
from jeffreys.plots.layout import Unavailable
from jeffreys.results import words
from jeffreys.results.distribution import Distribution

_STEPS = np.linspace(0, 1, 301)
_DOTS: tuple[dict[str, Any], ...] = (
    style.POINT | {"color": "white", "markersize": 9},
    style.POINT | {"color": style.BLUE, "markersize": 6},
)
OFF_PLOT = " (off the plot)"
_FARTHEST = 25
"""In widths of the posterior. With a null farther off in view, the posterior would be a bare spike."""


def prior_and_posterior(ax: Axes, result: Evidence) -> list[str]:
    """The effect before and after the data, with the interval and the two densities at the null."""
    test, null = result.description, result.description.null_effect
    if np.isnan(result.effect_summary()["effect_median"]):
        raise Unavailable("This test has no posterior of a single effect to plot.")
    posterior = result.posterior
    first, last = bulk(result.effect)
    with np.errstate(all="ignore"):
        low, high = _view(result, first, last)
        # A narrow prior has a peak at the null that even steps would miss.
        near_null = null + np.outer([-1, 1], (high - low) * np.geomspace(1e-6, 0.1, 40)).ravel()
        x = np.unique(np.clip([*low + (high - low) * _STEPS, *first + (last - first) * _STEPS, *near_null], low, high))
        x[[0, -1]] += np.array([1, -1]) * 1e-9 * (high - low)  # off the ends of the support, where densities jump
        prior = np.exp(result.test.log_prior(x))
        at_null = float(result.test.log_prior(np.float64(null))), float(posterior.logpdf(null))
    ax.plot(x, prior, color=style.GREY, linestyle="--", label="prior")
    top = max(
        shaded(ax, result.effect, x, "untruncated posterior" if result.one_sided else "posterior"), peak(x, prior)
    )
    if result.one_sided and not test.null_interval:
        under_h1 = posterior.pdf(x)
        ax.plot(x, under_h1, color=style.BLUE, linestyle=":", label="posterior under H1")
        top = max(top, peak(x, under_h1))
    ax.set_xlim(low - 0.02 * (high - low), high + 0.02 * (high - low))
    if test.null_interval:
        mark_null(ax, test)
    else:
        for name, log_density, dot in zip(("prior", "posterior"), at_null, _DOTS, strict=True):
            point = ([null], [math.exp(log_density)]) if low <= null <= high and log_density < 700 else ([], [])
            label = f"{name} at {words.given(null)}: {words.from_log(log_density)}"
            ax.plot(*point, marker="o", label=label + ("" if point[0] else OFF_PLOT), **dot)
            top = max([top, *point[1]])
    ax.set(ylim=(0, 1.06 * top), xlabel=effect_label(result), ylabel="Density")
    story = [f"{odds(result.log_bf10)}: {words.verdict(result.log_bf10)}", f"Prior {test.prior}"]
    return [heading(result), *story]


def _view(result: Evidence, first: float, last: float) -> tuple[float, float]:
    """The posterior's bulk, with the null and the prior's peak where they are near enough, inside the support."""
    test, reach = result.description, _FARTHEST * (last - first)
    around = np.linspace(first - reach / 5, last + reach / 5, 2001)
    prior = result.test.log_prior(around)
    around, prior = around[np.isfinite(prior)], prior[np.isfinite(prior)]
    peaks = [around[prior.argmax()]] if prior.size and prior.max() > max(prior[0], prior[-1]) + 0.01 else []
    marks = [*(test.null_interval or [test.null_effect]), *peaks]
    marks = [first, last, *(mark for mark in marks if first - reach < mark < last + reach)]
    margin = 0.25 * (max(marks) - min(marks))
    least, most = result.effect.quantiles(0, 1)
    return max(min(marks) - margin, least), min(max(marks) + margin, most)


def mark_null(ax: Axes, test: Description) -> None:
    """Show the effects that H0 allows on the x axis."""
    if not test.null_interval:
        ax.axvline(test.null_effect, **style.GUIDE)
        return
    limits = ax.get_xlim()
    low, high = np.clip(test.null_interval, *limits)
    label = f"H0: {test.null}" + ("" if low < high else OFF_PLOT)
    ax.axvspan(low, high, facecolor="none", edgecolor=style.H0, hatch="//", linewidth=0, alpha=0.5, label=label)
    ax.set_xlim(limits)


def distribution(ax: Axes, found: Distribution, name: str = "Value", label: str = "density") -> list[str]:
    """One distribution with its median and interval."""
    first, last = bulk(found)
    x = first + (last - first) * _STEPS
    ax.set_ylim(0, 1.06 * shaded(ax, found, x, label))
    ax.set_xlabel(name)
    ax.set_ylabel("Density")
    return []


def bulk(found: Distribution) -> tuple[float, float]:
    """The range that holds nearly all of a distribution, without letting a heavy tail flatten the rest."""
    first, lower, upper, last = found.quantiles(2e-4, 0.025, 0.975, 1 - 2e-4)
    first, last = max(first, lower - 0.6 * (upper - lower)), min(last, upper + 0.6 * (upper - lower))
    if not last - first > 1e-12 * max(abs(first), abs(last)):
        raise Unavailable("The distribution is too narrow or too wide to draw. Print the result for its interval.")
    return first, last


def shaded(ax: Axes, found: Distribution, x: Floats, label: str) -> float:
    """Draw a density with its 95% interval and median, and return the height that it needs."""
    median, lower, upper = found.quantiles(0.5, 0.025, 0.975)
    centre, ends = words.interval(median, lower, upper)
    x = np.union1d(x, np.clip(found.icdf(_STEPS[1:-1:2]), x[0], x[-1]))
    x = np.union1d(x, [median, lower, upper])
    density = found.pdf(x)
    ax.plot(x, density, color=style.BLUE, label=f"{label}, median {centre}")
    inside = (x >= lower) & (x <= upper)
    ax.fill_between(x[inside], density[inside], color=style.BLUE, alpha=0.2, linewidth=0, label=f"95% interval {ends}")
    ax.plot([median, median], [0, found.pdf(median)], color=style.BLUE, linewidth=0.8)
    # The shading cannot be seen under a long, low tail.
    ax.plot([lower, upper], [0, 0], color=style.BLUE, linewidth=3.5, solid_capstyle="butt", clip_on=False, zorder=3)
    return peak(x, density)


def peak(x: Floats, density: Floats) -> float:
    """The greatest density, short of a pole at an end of the support."""
    finite = np.where(np.isfinite(density), density, 0)
    margin = 0.004 * (x[-1] - x[0])
    inner = finite[(x > x[0] + margin) & (x < x[-1] - margin)].max()
    return float(min(finite.max(), 2 * inner) if inner else finite.max())


def heading(result: Evidence) -> str:
    """The test and what it compares."""
    return ": ".join(filter(None, (result.description.title, result.description.contrast)))


def effect_label(result: Evidence) -> str:
    """The effect's meaning and symbol."""
    meaning, symbol = result.description.effect_meaning, result.description.effect
    return f"{meaning[0].upper()}{meaning[1:]}{'' if symbol in meaning.split() or ' ' in symbol else f' {symbol}'}"


def units(result: Evidence) -> str:
    """What n counts, in the plural."""
    return words.counted(2, result.description.unit).removeprefix("2 ")


def odds(log_bf10: float) -> str:
    """A Bayes factor, the way round that puts it above 1."""
    return f"{'BF10' if log_bf10 >= 0 else 'BF01'} = {words.from_log(abs(log_bf10))}"

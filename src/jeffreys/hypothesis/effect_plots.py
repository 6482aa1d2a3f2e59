"""One test's effect, before and after the data."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from jeffreys.hypothesis.base import Description
from jeffreys.hypothesis.evidence import Evidence
from jeffreys.numerics.blocks import scalar
from jeffreys.plots import style
from jeffreys.plots.densities import STEPS, bulk, peak, shaded
from jeffreys.plots.layout import Unavailable
from jeffreys.results import words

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
        x = np.unique(np.clip([*low + (high - low) * STEPS, *first + (last - first) * STEPS, *near_null], low, high))
        x[[0, -1]] += np.array([1, -1]) * 1e-9 * (high - low)  # off the ends of the support, where densities jump
        prior = np.exp(result.test.prior.logpdf(x))
        at_null = float(result.test.prior.logpdf(scalar(null))), float(posterior.logpdf(null))
    ax.plot(x, prior, color=style.GREY, linestyle="--", label="prior")
    differs = result.effect is not posterior and not test.null_interval
    label = f"posterior under the {result.effect_prior} prior" if differs else "posterior"
    top = max(shaded(ax, result.effect, x, label), peak(x, prior))
    if differs:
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
    ax.set(ylim=(0, 1.06 * top), xlabel=result.description.effect_label, ylabel="Density")
    story = [f"{words.odds(result.log_bf10)}: {words.verdict(result.log_bf10)}", f"Prior {test.prior}"]
    return [result.description.heading, *story]


def _view(result: Evidence, first: float, last: float) -> tuple[float, float]:
    """The posterior's bulk, with the null and the prior's peak where they are near enough, inside the support."""
    test, reach = result.description, _FARTHEST * (last - first)
    around = np.linspace(first - reach / 5, last + reach / 5, 2001)
    prior = result.test.prior.logpdf(around)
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

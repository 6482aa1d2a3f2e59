"""Priors and posteriors."""

import numpy as np
from matplotlib.axes import Axes

from jeffreys.numerics.blocks import Floats
from jeffreys.plots import style
from jeffreys.plots.layout import Unavailable
from jeffreys.results import words
from jeffreys.results.distribution import Distribution

STEPS = np.linspace(0, 1, 301)


def distribution(ax: Axes, found: Distribution, name: str = "Value", label: str = "density") -> list[str]:
    """One distribution with its median and interval."""
    first, last = bulk(found)
    x = first + (last - first) * STEPS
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
    x = np.union1d(x, np.clip(found.icdf(STEPS[1:-1:2]), x[0], x[-1]))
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

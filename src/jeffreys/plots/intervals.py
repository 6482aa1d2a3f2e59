"""Named rows: estimates with their intervals, or probabilities before and after the data."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from scipy import special

from jeffreys.numerics.blocks import Floats
from jeffreys.plots import layout, style
from jeffreys.results import words
from jeffreys.results.distribution import Distribution

HYPOTHESES = "The probability of each hypothesis, from even prior odds."


def of_distributions(ax: Axes, found: Distribution) -> list[str]:
    """The first distributions of a batch."""
    count = int(np.prod(found.shape))
    centre, lower, upper = (np.ravel(q)[: layout.MOST_ROWS] for q in found.quantiles(0.5, 0.025, 0.975))
    estimates(ax, centre, lower, upper, "median and 95% interval")
    layout.name_rows(ax, list(map(str, range(len(centre)))), "Position", list(map(words.number, centre)), "Median")
    ax.set_xlabel("Value")
    return [f"The first {len(centre)} of {count:,} distributions" if len(centre) < count else ""]


def clearest_slopes(estimates: Mapping[str, float], errors: Mapping[str, float]) -> tuple[list[str], str]:
    """The coefficients to show, and a line that says if some are left out. An intercept would dwarf the slopes."""
    names = list(estimates)[1:] or list(estimates)
    if len(names) <= layout.MOST_ROWS:
        return names, ""
    clearest = sorted(names, key=lambda name: -abs(estimates[name]) / max(errors[name], 1e-300))[: layout.MOST_ROWS]
    return clearest, f"The {len(clearest)} clearest of {len(names):,} slopes"


def estimates(ax: Axes, centre: Floats, lower: Floats, upper: Floats, label: str) -> None:
    """A point with its interval on each row."""
    if np.isnan(centre).all():
        raise layout.Unavailable("No test of this batch has a posterior of a single effect to plot.")
    rows = np.arange(len(centre))
    ax.hlines(rows, lower, upper, color=style.BLUE)
    ax.plot(centre, rows, marker="o", color=style.BLUE, label=label, **style.POINT)


def hypotheses(ax: Axes, log_bf10: float, null: str, alternative: str) -> str:
    """The probabilities of H1 and H0 from even odds, which can be drawn even for infinite evidence."""
    chances, names = special.expit([log_bf10, -log_bf10]), [f"H1: {alternative}", f"H0: {null}"]
    bars(ax, np.full(2, 0.5), chances)
    layout.name_rows(ax, names, "Hypothesis", list(map(words.chance, chances)), "P(H | data)")
    ax.set(xlim=(0, 1), xlabel="Probability of the hypothesis")
    return f"{words.odds(log_bf10)}: {words.verdict(log_bf10)}"


def bars(ax: Axes, prior: Floats, posterior: Floats) -> None:
    """A bar for each probability after the data, with a point for the one before."""
    rows = np.arange(len(prior))
    ax.barh(rows, posterior, height=0.65, color=style.BLUE, label="after the data")
    ax.plot(prior, rows, marker="o", color="white", label="before the data", **style.POINT)
    ax.set_xlim(0, min(1, 1.08 * max(prior.max(), posterior.max())))

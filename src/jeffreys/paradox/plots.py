"""The Jeffreys–Lindley paradox, and the calibration that answers it."""

from collections.abc import Mapping
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes

from jeffreys import paradox
from jeffreys.numerics.blocks import Floats
from jeffreys.paradox.result import Calibration, RuleTable
from jeffreys.plots import style, ticks
from jeffreys.plots.layout import Plot, Unavailable, plot_of
from jeffreys.results import words

RULES_CAPTION = (
    "The probability of H0 at a fixed p-value, under each rule for its prior probability. With equal odds it tends "
    "to 1, which is the Jeffreys–Lindley paradox."
)
_MOST_SOLUTIONS = 6


def of_table(result: RuleTable) -> dict[str, Plot]:
    return {"paradox": plot_of(result, rule_table, RULES_CAPTION)}


def of_calibration(result: Calibration) -> dict[str, Plot]:
    caption = "The critical value ψ of x² against the prior's width: Figure 1 of Villa and Walker (2015)."
    return {"paradox": plot_of(result, calibration, caption)}


def rule_table(ax: Axes, result: RuleTable) -> list[str]:
    """The table's values, joined by the exact curve where the rule has a name."""
    along = result.sigma if result.n is None else result.n
    if not np.isfinite(along).any():
        raise Unavailable("The table has no rows to plot.")
    order = np.argsort(along)[: np.count_nonzero(np.isfinite(along))]
    listed = along[order]
    fine = np.union1d(listed, np.geomspace(listed[0], listed[-1], 300))
    sigma = fine if result.n is None else result.scale * np.sqrt(fine)
    chances = {
        rule: paradox.p_null(result.x, sigma, rule)
        if rule in paradox.RULES
        else np.interp(np.log(fine), np.log(listed), values[order])
        for rule, values in result.p_null.items()
    }
    rule_curves(ax, fine, chances, result.regimes, np.searchsorted(fine, listed).tolist() if len(listed) <= 30 else [])
    sizes = f"Sample size n (σ = {words.number(result.scale)}·√n)"
    ax.set_xlabel("Prior standard deviation σ, in standard errors" if result.n is None else sizes)
    return [result.view().title]


def rule_curves(
    ax: Axes, along: Floats, chances: Mapping[str, Floats], regimes: Mapping[str, str], dots: list[int] | None = None
) -> None:
    for (rule, values), line in zip(chances.items(), cycle(style.LINES)):
        label = f"{rule} ({regimes[rule]})"
        ax.plot(along, values, label=label, marker="o" if dots else "", markevery=dots or None, markersize=3.5, **line)
    ticks.logarithmic(ax, along[0], along[-1])
    ticks.probability(ax, "P(H0 | data)")


def calibration(ax: Axes, result: Calibration) -> list[str]:
    """Figure 1 of Villa and Walker (2015): log ψ against σ, with the solution marked."""
    table = np.column_stack([*map(np.ravel, np.broadcast_arrays(*result.columns().values()))])
    table = table[np.isfinite(table).all(axis=1), :4]
    if not len(table):
        raise Unavailable("The calibration has no solution to plot: alpha or threshold is missing.")
    shown = table[:_MOST_SOLUTIONS]
    curves = dict(shown[:, [1, 3]].tolist())
    heights = 2 * np.log(paradox.x_from_log_p(np.log(shown[:, 0])))
    for (threshold, end), line in zip(curves.items(), style.LINES, strict=False):
        sigma = end * np.union1d(np.geomspace(1e-4, 0.5, 200), 1 - np.geomspace(1e-8, 0.5, 200))
        label = f"threshold {words.given(threshold)}, σ_max = {words.number(end, 4)}"
        with np.errstate(divide="ignore", invalid="ignore"):
            ax.plot(sigma, np.log(paradox.psi(sigma, "villa-walker", threshold=threshold)), label=label, **line)
        ax.axvline(end, linestyle=":", **style.GUIDE)
    low, high = min(-4, heights.min() - 1), max(8, heights.max() + 1)
    for (alpha, _, solution, _), height, marker in zip(shown, heights, "oDs^vP", strict=False):
        ax.plot([0, solution, solution], [height, height, low], **style.GUIDE)
        label = f"α = {words.given(alpha)} at σ = {words.number(solution, 4)}"
        ax.plot(solution, height, marker=marker, color=style.ORANGE, label=label, **style.POINT)
    ax.set(xlim=(0, 1.04 * max(curves.values())), ylim=(low, high))
    ax.set(xlabel="Prior standard deviation σ, in standard errors", ylabel="log ψ(σ)")
    rest = f"The first {len(shown)} of {len(table):,} solutions" if len(table) > len(shown) else ""
    return ["Villa–Walker calibration: H0 is rejected where x² > ψ(σ)", rest]

"""The Jeffreys–Lindley paradox, and the calibration that answers it."""

import math
from collections.abc import Mapping
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes

from jeffreys import paradox
from jeffreys.hypothesis.evidence import Evidence
from jeffreys.numerics.blocks import Floats
from jeffreys.paradox.result import Calibration, RuleTable
from jeffreys.plots import style, ticks
from jeffreys.plots.densities import heading, units
from jeffreys.plots.layout import Unavailable
from jeffreys.results import words

_LARGEST_N = 1e18
_MOST_SOLUTIONS = 6


def at_this_p_value(ax: Axes, result: Evidence) -> list[str]:
    """P(H0 | data) under each rule had this p-value come from any other n, in the paper's normal model."""
    if not (math.isfinite(result.log_p_value) and result.n >= 1):
        raise Unavailable("The paradox plot needs a p-value above 0, and this test has none.")
    x, scale = float(paradox.x_from_log_p(min(result.log_p_value, 0))), _width_at_one_observation(result)
    log_even = x * x - 2 * math.log(scale)  # the n at which the equal rule gives about 1/2
    last = max(1e3 * result.n, 1e6, 1e4 * math.exp(log_even) if log_even < math.log(_LARGEST_N) else 0)
    n = np.geomspace(1, last, 300)
    chances = {rule: paradox.p_null(x, scale * np.sqrt(n), rule) for rule in paradox.RULES}
    _rules(ax, n, chances, {rule: paradox.regime(rule) for rule in paradox.RULES})
    label = f"this test itself: {words.chance(result.p_null())}"
    ax.plot(result.n, result.p_null(), marker="o", color="white", label=label, **style.POINT)
    ax.set_xlabel(f"Number of {units(result)} n (normal model, σ = {words.number(scale)}·√n)")
    story = f"P(H0 | data) as n grows while p = {words.from_log(result.log_p_value)}"
    if log_even > math.log(last):
        story += f". Equal odds favour H0 only beyond n = {words.from_log(log_even, 1)}"
    return [heading(result), story]


def _width_at_one_observation(result: Evidence) -> float:
    """σ/√n, with σ the prior's scale in standard errors. A prior without such a scale gets the usual 1."""
    if result.test.scale is None or result.description.scale_name != "scale":
        return 1.0
    width = float(result.test.scale / result.test.standard_error() / math.sqrt(result.n))
    return width if width > 0 else 1.0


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
    _rules(ax, fine, chances, result.regimes, np.searchsorted(fine, listed).tolist() if len(listed) <= 30 else [])
    sizes = f"Sample size n (σ = {words.number(result.scale)}·√n)"
    ax.set_xlabel("Prior standard deviation σ, in standard errors" if result.n is None else sizes)
    return [result.view().title]


def _rules(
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

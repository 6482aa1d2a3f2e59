"""The plots of one test: how its evidence depends on the prior's scale and on the sample."""

import math

import numpy as np
from matplotlib.axes import Axes

from jeffreys import paradox
from jeffreys.errors import InputError
from jeffreys.hypothesis.effect_plots import OFF_PLOT, prior_and_posterior
from jeffreys.hypothesis.evidence import Evidence
from jeffreys.paradox.plots import RULES_CAPTION, rule_curves
from jeffreys.plots import intervals, style, ticks
from jeffreys.plots.layout import Plot, Unavailable, plot_of
from jeffreys.plots.ticks import LOG_10
from jeffreys.results import words

_REACH = 1e6
"""A flip farther than this factor from the other marks is named but not shown."""


def of_test(result: Evidence) -> dict[str, Plot]:
    """The plots that every single test has."""
    return {
        "posterior": plot_of(result, prior_and_posterior, "The effect, before and after the data."),
        "evidence": plot_of(result, probabilities, intervals.HYPOTHESES, rows=2, spare=True),
        "robustness": plot_of(result, robustness, "The Bayes factor had the prior been narrower or wider."),
        "sequential": plot_of(result, sequential, "The Bayes factor as the data came in, in their order."),
        "paradox": plot_of(result, at_this_p_value, RULES_CAPTION, spare=not result.paradox.conflict),
    }


def robustness(ax: Axes, result: Evidence) -> list[str]:
    """The Bayes factor against the prior's scale, with the chosen scale, the maximum and the flip."""
    if result.test.prior.width is None:
        raise Unavailable("The prior of this test has no single scale to vary.")
    _require_finite(result)
    test, found, name = result.test, result.paradox, result.description.scale_name
    chosen, widest = float(result.test.prior.width), test.scale_curve().widest
    error, effect = map(float, test.scale_range())
    levels_off = found.best_scale > _REACH * max(error, abs(effect))  # as it does for the ranks of separated groups
    marks = [chosen, abs(effect) if levels_off else found.best_scale if found.best_scale > 0 else min(error, widest)]
    if found.flip_scale < min(_REACH * max(marks), widest):
        marks.append(found.flip_scale)
    low, high = min(marks) / 30, min(max(marks) * 10, widest)
    scales = np.union1d(np.geomspace(low, high, 160), marks)
    curve = test.at_scale(scales) / LOG_10
    ax.plot(scales, curve, color=style.INK)

    def mark(scale: float, log_bf10: float, label: str, marker: str, colour: str, size: int) -> None:
        point = ([scale], [log_bf10 / LOG_10]) if low <= scale <= high else ([], [])
        label += "" if point[0] else OFF_PLOT
        ax.plot(*point, marker=marker, color=colour, label=label, **style.POINT)[0].set_markersize(size)

    where = "towards ∞" if levels_off else f"at {words.number(found.best_scale)}" if found.best_scale else "towards 0"
    best = f"maximum {where}: BF10 = {words.from_log(found.max_log_bf10)}"
    mark(found.best_scale, found.max_log_bf10, best, "^", style.ORANGE, 10)
    mark(
        chosen,
        result.log_bf10,
        f"chosen {name} {words.number(chosen)}: {words.odds(result.log_bf10)}",
        "o",
        style.BLUE,
        7,
    )
    if math.isnan(found.flip_scale):
        ax.plot([], [], " ", label=f"no {name} flips the verdict")
    else:
        where = f"at {words.number(found.flip_scale)}" if found.flip_scale < math.inf else "beyond 1e308"
        mark(found.flip_scale, 0, f"the verdict flips {where}", "D", "white", 6)
    ticks.logarithmic(ax, low, high)
    ticks.evidence_bands(ax, curve)
    ax.set_xlabel(f"Prior {name}")
    return [result.description.heading, f"The evidence under other values of the prior {name}"]


def sequential(ax: Axes, result: Evidence) -> list[str]:
    """The evidence as the data came in."""
    _require_finite(result)
    try:
        n, log_bf10 = result.history
    except InputError as error:
        raise Unavailable(str(error)) from None
    curve, unit = log_bf10 / LOG_10, result.description.unit
    ax.plot(n, curve, color=style.INK, linewidth=1.3, marker="o" if len(n) <= 40 else "", markersize=3)
    label = f"after {words.counted(result.n, unit)}: {words.odds(result.log_bf10)}"
    ax.plot(n[-1:], curve[-1:], marker="o", color=style.BLUE, label=label, **style.POINT)
    ticks.evidence_bands(ax, curve)
    ticks.linear(ax.xaxis, whole=True)
    ax.set_xlim(0, 1.03 * n[-1])
    ax.set_xlabel(f"Number of {result.description.units}")
    return [result.description.heading, "The evidence as the data came in"]


def probabilities(ax: Axes, result: Evidence) -> list[str]:
    """The two hypotheses before and after the data."""
    test = result.description
    return [result.description.heading, intervals.hypotheses(ax, result.log_bf10, test.null, test.alternative)]


def _require_finite(result: Evidence) -> None:
    if not math.isfinite(result.log_bf10):
        raise Unavailable(f"The Bayes factor is {words.from_log(result.log_bf10)}, which no axis can show.")


_LARGEST_N = 1e18


def at_this_p_value(ax: Axes, result: Evidence) -> list[str]:
    """P(H0 | data) under each rule had this p-value come from any other n, in the paper's normal model."""
    if not (math.isfinite(result.log_p_value) and result.n >= 1):
        raise Unavailable("The paradox plot needs a p-value above 0, and this test has none.")
    x, scale = float(paradox.x_from_log_p(min(result.log_p_value, 0))), _width_at_one_observation(result)
    log_even = x * x - 2 * math.log(scale)  # the n at which the equal rule gives about 1/2
    last = max(1e3 * result.n, 1e6, 1e4 * math.exp(log_even) if log_even < math.log(_LARGEST_N) else 0)
    n = np.geomspace(1, last, 300)
    chances = {rule: paradox.p_null(x, scale * np.sqrt(n), rule) for rule in paradox.RULES}
    rule_curves(ax, n, chances, {rule: paradox.regime(rule) for rule in paradox.RULES})
    label = f"this test itself: {words.chance(result.p_null())}"
    ax.plot(result.n, result.p_null(), marker="o", color="white", label=label, **style.POINT)
    ax.set_xlabel(f"Number of {result.description.units} n (normal model, σ = {words.number(scale)}·√n)")
    story = f"P(H0 | data) as n grows while p = {words.from_log(result.log_p_value)}"
    if log_even > math.log(last):
        story += f". Equal odds favour H0 only beyond n = {words.from_log(log_even, 1)}"
    return [result.description.heading, story]


def _width_at_one_observation(result: Evidence) -> float:
    """σ/√n, with σ the prior's scale in standard errors. A prior without such a scale gets the usual 1."""
    if result.test.prior.width is None or result.description.scale_name != "scale":
        return 1.0
    width = float(result.test.prior.width / result.test.standard_error() / math.sqrt(result.n))
    return width if width > 0 else 1.0

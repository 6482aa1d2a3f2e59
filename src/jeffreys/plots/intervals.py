"""Estimates with their intervals, one to a row."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes

from jeffreys.hypothesis.evidence import Evidence
from jeffreys.linear.glm.result import GlmFit
from jeffreys.linear.regression.result import Regression
from jeffreys.numerics.blocks import Floats
from jeffreys.plots import densities, layout, style, subjects
from jeffreys.results import words
from jeffreys.results.distribution import Distribution

_LINKS = {"binomial": "log odds", "probit": "normal score", "poisson": "log rate"}
_CREDIBLE = "posterior median and 95% interval"


def of_tests(ax: Axes, result: Evidence) -> list[str]:
    """The effect in each test of a batch, or in those with the most evidence for H1."""
    log_bf10 = np.ravel(result.log_bf10)
    if log_bf10.size > subjects.MOST:
        raise layout.Unavailable(f'Intervals are drawn for batches of up to {subjects.MOST:,} tests. Use "volcano".')
    shown, which = np.arange(log_bf10.size), ""
    if log_bf10.size > layout.MOST_ROWS:
        shown = np.argsort(-log_bf10, kind="stable")[: layout.MOST_ROWS]
        which = f"The {len(shown)} of {log_bf10.size:,} tests with the most evidence for H1"
    centre, lower, upper = (np.ravel(column)[shown] for column in result.effect_summary().values())
    _rows(ax, centre, lower, upper, _CREDIBLE + (", under the untruncated prior" if result.one_sided else ""))
    densities.mark_null(ax, result.description)
    keys = result.keys or {"Test": np.arange(log_bf10.size)}
    names = [", ".join(str(key[index]) for key in keys.values()) for index in shown]
    layout.name_rows(ax, names, ", ".join(keys), list(map(words.from_log, log_bf10[shown])), "BF10")
    ax.set_xlabel(densities.effect_label(result))
    return [densities.heading(result), which]


def of_distributions(ax: Axes, found: Distribution) -> list[str]:
    """The first distributions of a batch."""
    count = int(np.prod(found.shape))
    centre, lower, upper = (np.ravel(q)[: layout.MOST_ROWS] for q in found.quantiles(0.5, 0.025, 0.975))
    _rows(ax, centre, lower, upper, "median and 95% interval")
    layout.name_rows(ax, list(map(str, range(len(centre)))), "Position", list(map(words.number, centre)), "Median")
    ax.set_xlabel("Value")
    return [f"The first {len(centre)} of {count:,} distributions" if len(centre) < count else ""]


def of_glm(ax: Axes, result: GlmFit) -> list[str]:
    """The slopes with their intervals."""
    names, which = _slopes(result.coef, result.se)
    lower, upper = np.array([result.ci[name] for name in names]).T
    label = f"estimate and {100 * result.level:.10g}% {'Wald' if result.method == 'wald' else 'profile'} interval"
    centre = np.array([result.coef[name] for name in names])
    _rows(ax, centre, lower, upper, label)
    ax.axvline(0, **style.GUIDE)
    # On one axis, the interval of a predictor in small units can be too short to see.
    ends = [words.interval(result.coef[name], *result.ci[name])[1] for name in names]
    layout.name_rows(ax, names, "Coefficient", ends, "Interval")
    ax.set_xlabel(f"Estimate ({_LINKS[result.family]})")
    return [result.title, which]


def of_regression(ax: Axes, result: Regression) -> list[str]:
    """The slopes, averaged over models."""
    names, which = _slopes(result.coef, result.sd)
    mean, sd = np.array([(result.coef[name], result.sd[name]) for name in names]).T
    _rows(ax, mean, mean - sd, mean + sd, "posterior mean ± 1 standard deviation")
    ax.axvline(0, **style.GUIDE)
    layout.name_rows(
        ax,
        names,
        "Coefficient",
        [f"{words.number(m)} ± {words.number(s, 2)}" for m, s in zip(mean, sd, strict=True)],
        "Mean ± sd",
    )
    ax.set_xlabel("Coefficient, averaged over models")
    return [result.title, which]


def _slopes(estimates: Mapping[str, float], errors: Mapping[str, float]) -> tuple[list[str], str]:
    """The coefficients to show, and a line that says if some are left out. An intercept would dwarf the slopes."""
    names = list(estimates)[1:] or list(estimates)
    if len(names) <= layout.MOST_ROWS:
        return names, ""
    clearest = sorted(names, key=lambda name: -abs(estimates[name]) / max(errors[name], 1e-300))[: layout.MOST_ROWS]
    return clearest, f"The {len(clearest)} clearest of {len(names):,} slopes"


def _rows(ax: Axes, centre: Floats, lower: Floats, upper: Floats, label: str) -> None:
    if np.isnan(centre).all():
        raise layout.Unavailable("No test of this batch has a posterior of a single effect to plot.")
    rows = np.arange(len(centre))
    ax.hlines(rows, lower, upper, color=style.BLUE)
    ax.plot(centre, rows, marker="o", color=style.BLUE, label=label, **style.POINT)

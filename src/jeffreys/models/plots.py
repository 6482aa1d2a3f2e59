"""The priors and posteriors of a `Model`."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import partial
from typing import cast

import numpy as np
from matplotlib.axes import Axes

from jeffreys.errors import JeffreysError
from jeffreys.integrate.coordinates import Axis
from jeffreys.models.evidence import ModelTest
from jeffreys.models.posterior import Posterior
from jeffreys.models.priors.prior import Prior
from jeffreys.numerics.blocks import ZERO, Floats
from jeffreys.plots import densities, intervals, layout, style
from jeffreys.plots.layout import Plot, plot_of
from jeffreys.results import words
from jeffreys.results.distribution import Distribution

_STEPS = 0.002 + 0.996 * np.sin(np.linspace(0, np.pi / 2, 120)) ** 2  # shares of a range, crowded near its ends
_SEARCH = np.linspace(-16, 16, 6401)  # the coordinates among which a prior's mass is looked for
_PEAKED, _NEGLIGIBLE = 5, 15  # falls in the log mass: to both ends if a prior has a peak, and to where it holds none


def of_prior(prior: Prior, posterior: Posterior | None = None) -> dict[str, Plot]:
    draw = partial(prior_along, prior=prior, posterior=posterior)
    return _by_parameter("prior", draw, prior.params, "The prior along each parameter.")


def of_posterior(result: Posterior, shown: Mapping[str, Distribution]) -> dict[str, Plot]:
    caption = "The posterior of each parameter, with its median and 95% interval."
    prior = of_prior(result.prior, result)["prior"]._replace(spare=len(result.params) == 1)
    return _by_parameter("posterior", partial(marginal, result=result, shown=shown), shown, caption) | {"prior": prior}


def of_test(result: ModelTest) -> dict[str, Plot]:
    return {"evidence": plot_of(result, test, intervals.HYPOTHESES, rows=2)}


def _by_parameter(whole: str, draw: Callable[..., list[str]], names: Iterable[str], caption: str) -> dict[str, Plot]:
    """A plot with a panel for each parameter, under one title, then a plot of each parameter alone."""
    alone = {name: Plot([layout.Panel(partial(draw, name=name))], caption, spare=True) for name in names}
    panels = [layout.Panel(partial(draw, name=name), layout.HEIGHT if len(alone) == 1 else 1.4) for name in alone]
    return {whole: Plot(panels, caption)} | {name: plot for name, plot in alone.items() if name != whole}


def marginal(ax: Axes, result: Posterior, shown: Mapping[str, Distribution], name: str) -> list[str]:
    """One parameter's posterior. A model's only parameter has its prior beside it."""
    densities.distribution(ax, shown[name], name, "posterior")
    if list(result.params) == [name]:
        x = _between(*densities.bulk(result[name]))
        low, high = result.params[name]
        declared = low + (x - low) % (high - low) if name in result.angles else x
        log_prior, label = result.prior.logpdf(**{name: declared}), "prior"
        if not result.prior.proper:
            log_prior = log_prior - np.median(log_prior) + np.log(ax.get_ylim()[1] / 5)
            label = "prior, up to a constant"
        ax.plot(x, np.exp(log_prior), color=style.GREY, linestyle="--", label=label)
    return [f"Posterior: {result.prior.model}", result.prior.described()]


def prior_along(ax: Axes, prior: Prior, name: str, posterior: Posterior | None = None) -> list[str]:
    """The prior along one parameter, with the others held at a typical value: given data, the posterior median."""
    if posterior is None:
        spans = {other: _span(prior, other) for other in prior.params}
    else:
        spans = {other: (*densities.bulk(posterior[other]), posterior[other].median()) for other in prior.params}
    held = {other: float(span[2]) for other, span in spans.items()}
    x = _between(*spans[name][:2])
    log_density = _with_gaps(lambda values: prior.logpdf(**held | {name: values}), x)
    absolute = prior.proper and len(held) == 1
    with np.errstate(over="ignore"):
        density = np.exp(log_density - (0 if absolute else prior.logpdf(**held)))
    ax.plot(x, density, color=style.BLUE, label="gaps: not computable" if np.isnan(density).any() else None)
    at_pole = np.nanmax(density) in density[~np.isnan(density)][[0, -1]] and not absolute
    ax.set_ylim(0, 1.15 * min(np.nanmax(density), 6 if at_pole else np.inf))
    others = ", ".join(f"{other} = {words.number(value)}" for other, value in held.items() if other != name)
    ax.set_xlabel(name + (f" (at {others})" if others else ""))
    ax.set_ylabel("Density" if absolute else "Relative density")
    if not absolute:
        label = f"the density is set to 1 at {name} = {words.number(held[name])}"
        ax.plot(held[name], 1, marker="o", color="white", label=label, **style.POINT)
    verdict = {True: "proper", False: "improper", None: "not known to be proper"}[prior.proper]
    return [f"Model: {prior.model}", f"{prior.described()} ({verdict})"]


def test(ax: Axes, result: ModelTest) -> list[str]:
    """The two hypotheses before and after the data."""
    story = intervals.hypotheses(ax, result.log_bf10, result.null_text, result.alternative_text)
    return [f"Test of a model's parameters: {result.model}", story + (" (fractional)" if result.fractional else "")]


def _with_gaps(log_density: Callable[[Floats], Floats], x: Floats) -> Floats:
    """The values along `x`, with NaN where a numerical prior cannot be certified."""
    try:
        return log_density(x)
    except JeffreysError:
        found = np.full(len(x), np.nan)
        for index, value in enumerate(x):
            with suppress(JeffreysError):
                found[index] = log_density(value)
        if np.isnan(found).all():
            raise
        return found


def _span(prior: Prior, name: str) -> tuple[float, float, float]:
    """The ends of the range to show, and a typical value. They follow the mass where a formula gives it a place."""
    axes = {other: Axis(other, *bounds) for other, bounds in prior.params.items()}
    axis = axes[name]
    usual = _usual_span(axis, -np.inf if prior.formula else -2.5)
    if prior.formula is None or axis.is_interval or not (prior.kind == "formula" or prior.proper):
        return usual
    u = np.sinh(_SEARCH) if axis.is_line else _SEARCH
    held = {other: each.value(ZERO) for other, each in axes.items()}

    def log_mass(u: Floats) -> Floats:
        return cast(Floats, prior.logpdf(**held | {name: axis.value(u)}) + axis.log_slope(u) + np.log(np.gradient(u)))

    logs = log_mass(u)
    if not logs.max() > max(logs[0], logs[-1]) + _PEAKED:
        return usual
    occupied = np.flatnonzero(logs > logs.max() - _NEGLIGIBLE)
    if len(occupied) < 100:  # a narrow prior far from zero needs a finer grid
        u = np.linspace(u[max(occupied[0] - 1, 0)], u[min(occupied[-1] + 1, len(u) - 1)], len(u))
        logs = log_mass(u)
    mass = np.exp(logs - logs.max())
    lower, middle, upper = np.sort(axis.value(np.interp([0.1, 0.5, 0.9], (mass.cumsum() - mass / 2) / mass.sum(), u)))
    return max(axis.low, 2 * lower - upper), min(axis.high, 2 * upper - lower), middle


def _usual_span(axis: Axis, log_gap: float) -> tuple[float, float, float]:
    """A few units of an axis. A prior without a formula cannot be computed right up to a bound, so it gets a gap."""
    if axis.is_line:
        return -5, 5, 0
    ends = [log_gap - 1, 1 - log_gap] if axis.is_interval else [log_gap, np.log(5)]
    low, high, middle = axis.value(np.array([*ends, 0]) * (1 if np.isfinite(axis.low) else -1))
    return min(low, high), max(low, high), (axis.low + axis.high) / 2 if axis.is_interval else middle


def _between(low: float, high: float) -> Floats:
    return cast(Floats, low + (high - low) * _STEPS)

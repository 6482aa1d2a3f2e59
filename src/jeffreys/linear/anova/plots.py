"""The picture of an ANOVA's data."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from scipy import special

from jeffreys.linear.anova.result import Anova
from jeffreys.numerics.blocks import Floats
from jeffreys.plots import layout, style, ticks
from jeffreys.plots.layout import Panel, Plot
from jeffreys.results import apa

_MOST_PANELS = 6
_MOST_TICKS = 24
_LETTERS_ACROSS = 60
_MARKERS = "osD^vP"


def of_cells(result: Anova) -> dict[str, Plot]:
    """The factor with the most levels runs across, the next has lines, and the others have panels, as far as fit."""
    design = result.follow_up.layout
    shown: list[str] = []
    for name in sorted(design.fixed_factors, key=lambda name: -len(design.factors[name].levels)):
        shape = design.shape([*shown, name])
        if math.prod(shape[1:2]) <= len(style.LINES) and math.prod(shape[2:]) <= _MOST_PANELS:
            shown.append(name)
    if not shown:
        return {}
    *_, n, mean, sd = result.follow_up.descriptives(shown).values()
    table: Floats = np.full((2, math.prod(design.shape(shown))), np.nan)
    table[:, np.unique(design.position(shown))] = mean, special.stdtrit(n - 1, 0.975) * sd / np.sqrt(n)
    table = table.reshape(2, design.shape(shown)[0], math.prod(design.shape(shown[1:2])), -1)
    reach = np.nan_to_num(table[1])
    limits = np.nanmin(table[0] - reach), np.nanmax(table[0] + reach)
    places = product(*([f"{apa.term(f)}: {level}" for level in design.factors[f].levels] for f in shown[2:]))
    panels = [
        Panel(partial(_means, result, shown, table[..., index], place, limits), 1.6 if place else layout.HEIGHT)
        for index, place in enumerate(places)
    ]
    others = [apa.term(name) for name in design.fixed_factors if name not in shown]
    caption = f"The mean in each cell{f', over {apa.listed(others)}' if others else ''}, with its 95% interval."
    if any(result.within.values()):
        caption += " The intervals include the differences between subjects, so they may overlap despite an effect."
    return {"data": Plot(panels, caption)}


def _means(
    result: Anova, factors: Sequence[str], table: Floats, place: Sequence[str], limits: tuple[Any, Any], ax: Axes
) -> list[str]:
    design = result.follow_up.layout
    levels, lines = design.factors[factors[0]].levels, table.shape[2]
    for line, (mean, reach) in enumerate(table.transpose(2, 0, 1)):
        x, look = np.arange(len(levels)) + 0.08 * (line - (lines - 1) / 2), style.LINES[line]
        label = f"{apa.term(factors[1])}: {design.factors[factors[1]].levels[line]}" if lines > 1 else "mean"
        ax.vlines(x, mean - reach, mean + reach, color=look["color"], linewidth=1.2)
        look = look if lines > 1 else look | {"linestyle": "none"}
        ax.plot(x, mean, marker=_MARKERS[line], label=layout.literal(layout.shortened(label, 40)), **look)
    marked = range(0, len(levels), math.ceil(len(levels) / _MOST_TICKS))
    labels = [layout.literal(layout.shortened(str(levels[index]), 24)) for index in marked]
    slant: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
    ax.set_xticks(marked, labels, **(slant if len(labels) * max(map(len, labels)) > _LETTERS_ACROSS else {}))
    margin = 0.05 * (limits[1] - limits[0]) or 1
    ax.set(xlim=(-0.5, len(levels) - 0.5), ylim=(limits[0] - margin, limits[1] + margin))
    ticks.linear(ax.yaxis)
    ax.set_xlabel(apa.term(factors[0]) + (f" ({', '.join(place)})" if place else ""))
    ax.set_ylabel(design.response)
    return [result.title, "Means with 95% intervals"]

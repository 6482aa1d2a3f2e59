"""Fit a panel's words around it. Nothing is written over the data: a legend below explains every mark."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar, cast

import numpy as np
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.transforms import Bbox, ScaledTranslation
from numpy.typing import ArrayLike

from jeffreys.errors import InputError
from jeffreys.numerics.blocks import Floats
from jeffreys.plots import style, ticks
from jeffreys.results.display import printable

T = TypeVar("T")
WIDTH, HEIGHT = 6.0, 2.6
"""In inches: of the figure, and of a panel without its words."""
MOST_ROWS = 25
_FONT, _SMALLEST_FONT = 10.0, 4.5
_MOST_LINES = 3


class Unavailable(InputError):
    """This result lacks what a kind of plot needs."""


@dataclass(frozen=True)
class Panel:
    """One set of axes. `draw` fills them and returns the lines of their title."""

    draw: Callable[[Axes], Sequence[str]]
    height: float = HEIGHT


class Plot(NamedTuple):
    """A picture of one result, and how to read it."""

    panels: Sequence[Panel]
    caption: str
    spare: bool = False
    """Whether a report shows it only where the plots before it cannot be drawn."""


def plot_of(
    subject: T, draw: Callable[[Axes, T], Sequence[str]], caption: str, *, rows: int | None = None, spare: bool = False
) -> Plot:
    """A plot of one panel. If that holds named rows, `rows` is how many."""
    return Plot([Panel(lambda ax: draw(ax, subject), HEIGHT if rows is None else height_of_rows(rows))], caption, spare)


def height_of_rows(count: int) -> float:
    """The height of a panel of named rows. Up to twelve have room for two lines each."""
    return max(1.2, 0.34 * (min(count, 12) + 0.2), 0.23 * min(count, MOST_ROWS))


def evenly(values: Floats, most: int) -> Floats:
    """At most so many of the values, evenly spaced among them."""
    return values[np.linspace(0, len(values) - 1, min(most, len(values))).round().astype(np.intp)]


def literal(text: str) -> str:
    """Text that matplotlib will not read as mathematics."""
    return text.replace("$", r"\$")


def shortened(text: str, most: int) -> str:
    """Text cut in the middle, since long names often differ only at one end."""
    text = printable(text)
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-((most - 1) // 2) :]}"


def letters_for_names(ax: Axes) -> int:
    """The longest name that a row of these axes has room for."""
    return int(min(26, max(10, ax.bbox.width / ax.figure.dpi * 55 / _font(ax))))


def labelled(name: str) -> str:
    """A user's label for a legend, which would skip one that is empty or starts with an underscore."""
    return f"\N{ZERO WIDTH SPACE}{shortened(name, 80)}"


def name_columns(ax: Axes, places: Sequence[float], names: Sequence[str]) -> None:
    """Names below the axes."""
    letters = 2 * letters_for_names(ax) // len(names)
    ax.set_xticks(places, [literal("\n".join(_broken(printable(name), letters, 2))) for name in names], usetex=False)


def name_rows(
    ax: Axes, names: Sequence[str], label: str, values: Sequence[str], value_label: str, at: ArrayLike | None = None
) -> None:
    """Rows from the top, by default at 0, 1, 2, …, each with its name on the left and a value on the right."""
    rows, right = range(len(names)) if at is None else at, ax.secondary_yaxis("right")
    lines = 2 if _row_height(ax, len(names)) > 2.3 * _font(ax) else 1
    shown = ["\n".join(_broken(shortened(name, 400), letters_for_names(ax), lines)) for name in names]
    if len(set(shown)) < len(set(names)):
        shown = [f"{place}. {name}" for place, name in enumerate(shown, 1)]
    ax.set_yticks(rows, list(map(literal, shown)), linespacing=1.15, usetex=False)
    right.set_yticks(rows, values)
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.set_ylabel(label)
    right.set_ylabel(value_label, fontsize=_font(ax))
    right.spines["right"].set_visible(False)
    for axes in (ax, right):
        axes.tick_params("y", length=0, pad=7, labelsize=0.9 * _font(ax))


def _row_height(ax: Axes, count: int) -> float:
    """In points."""
    return ax.bbox.height * 72 / ax.figure.dpi / count


def new_figure(panels: Sequence[Panel]) -> Figure:
    """A figure of the panels, one above the other, as tall as they and their words need."""
    heights = [panel.height for panel in panels]
    figure = style.Picture(figsize=(WIDTH, sum(heights) / 0.77), layout="constrained")
    grid = figure.add_gridspec(len(panels), height_ratios=heights, hspace=0)
    total = 0.0
    for place, panel in enumerate(panels):
        ax = figure.add_subplot(grid[place])
        _fill(ax, panel, (WIDTH - 0.1) * figure.dpi, _FONT, titled=not place)
        total += panel.height + 0.2 + (_extent(ax).height - ax.bbox.height) / figure.dpi
    figure.set_figheight(round(total, 1))
    return figure


def into_axes(ax: Axes, panels: Sequence[Panel]) -> Figure:
    """Draw on the user's axes, and keep within their part of the figure. Several panels share it."""
    figure = cast(Figure, ax.get_figure(root=True))
    for place, (part, panel) in enumerate(zip(_divided(ax, len(panels)), panels, strict=True)):
        room = Bbox.union([_extent(part), part.bbox.padded(0.03 * figure.dpi)])
        room = Bbox.intersection(room, figure.bbox) or part.bbox
        shrinkage = min(
            1, room.width / (4.4 * figure.dpi), room.height / figure.dpi / (min(panel.height, HEIGHT) + 0.8)
        )
        _fill(part, panel, room.width, max(_SMALLEST_FONT, _FONT * shrinkage), titled=not place)
        if figure.get_layout_engine() is None and part.get_axes_locator() is None:
            for _ in range(3):  # the ticks change with the size
                _shrink(part, room)
        _fit_rows(part)
    return figure


def _divided(ax: Axes, count: int) -> list[Axes]:
    if count == 1:
        return [ax]
    if (spec := ax.get_subplotspec()) is None:
        raise InputError(
            "This plot has a panel for each parameter. Give a subplot as ax, or a parameter's name as kind."
        )
    managed = cast(Figure, ax.get_figure(root=True)).get_layout_engine() is not None
    grid = spec.subgridspec(count, 1, hspace=0 if managed else 0.35 * count / ax.bbox.height * ax.figure.dpi)
    ax.set_subplotspec(grid[0])
    return [ax, *(ax.figure.add_subplot(grid[place]) for place in range(1, count))]


def _fit_rows(ax: Axes) -> None:
    """Named rows cannot be thinned as ticks are, so in a short panel their text gets smaller."""
    if ax.child_axes:
        lines = [label.get_text().count("\n") + 1 for label in ax.get_yticklabels()]
        size = min(0.9 * _font(ax), 0.65 * _row_height(ax, len(lines)) / max(lines))
        for axes in (ax, *ax.child_axes):
            axes.tick_params("y", labelsize=size)


def _extent(ax: Axes) -> Bbox:
    return cast(Bbox, ax.get_tightbbox())


def _shrink(ax: Axes, room: Bbox) -> None:
    excess = (_extent(ax).get_points() - room.get_points()).clip([[-1e9], [0]], [[0], [1e9]])
    corners = ax.bbox.get_points() - excess
    if (corners[1] - corners[0] > 0.3 * ax.figure.dpi).all():
        ax.set_position(Bbox(corners).transformed(ax.figure.transSubfigure.inverted()))
        ax.set_in_layout(True)  # set_position turns this off, and tight_layout should still work


def _font(ax: Axes) -> float:
    return float(ax.xaxis.label.get_fontsize())


def _fill(ax: Axes, panel: Panel, room: float, font: float, *, titled: bool) -> None:
    """Draw a panel, and wrap its words so that all of it is `room` pixels wide."""
    ax.spines[["top", "right"]].set_visible(False)
    ax.tick_params(labelsize=0.9 * font)
    ax.tick_params(which="minor", labelsize=0.8 * font)
    for axis in (ax.xaxis, ax.yaxis):
        axis.label.set(fontsize=font, usetex=False, parse_math=True, fontfamily=rcParams["font.family"])
        ticks.linear(axis)
    lines = panel.draw(ax)
    _wrap(ax.yaxis.label, [ax.get_ylabel()], max(ax.bbox.height, 11 * font * ax.figure.dpi / 72))
    beside = Bbox.union([cast(Bbox, part.get_tightbbox()) for part in (ax.yaxis, *ax.child_axes)] + [ax.bbox])
    # The words are centred on the axes, which unequal margins push off centre.
    width = 0.94 * room - abs((ax.bbox.x0 - beside.x0) - (beside.x1 - ax.bbox.x1))
    _wrap(ax.xaxis.label, [ax.get_xlabel()], width)
    title = ax.set_title(
        "", pad=0.9 * font, usetex=False, parse_math=True, fontproperties=ax.xaxis.label.get_fontproperties().copy()
    )
    _wrap(title, lines if titled else [], width)
    _legend(ax, width)


def _wrap(text: Text, lines: Sequence[str], width: float) -> None:
    """Set a text, broken to a length of `width` pixels. matplotlib's own wrapping knows only the figure's edge."""
    text.set_text("\n".join([_fitted(text, line, width) for line in lines if line]))


def _fitted(text: Text, line: str, width: float) -> str:
    line = shortened(line, 400).replace(" = ", "\N{NBSP}=\N{NBSP}")
    letters = len(line)
    while True:
        parts = _broken(line, letters, _MOST_LINES)
        text.set_text(literal("\n".join(parts)))
        box = text.get_window_extent()
        length = box.height if text.get_rotation() else box.width
        if length <= width or letters <= 8:
            return text.get_text()
        letters = max(8, min(letters - 1, int(max(map(len, parts)) * width / length) + 1))


def _broken(line: str, letters: int, most: int) -> list[str]:
    """At most `most` lines. They break between words, or after the colon of an interaction, and never inside a word."""
    parts: list[str] = []
    for word in re.split(r"(?<=[ :])(?=[^ ])", line):
        if parts and (len(parts) == most or len(parts[-1] + word.rstrip(" ")) <= letters):
            parts[-1] += word
        else:
            parts.append(word)
    return [shortened(part.rstrip(" ").replace("\N{NBSP}", " "), letters) for part in parts]


def _legend(ax: Axes, width: float) -> None:
    handles, labels = ax.get_legend_handles_labels()
    if not handles:
        return
    dpi = ax.figure.dpi
    drop = (ax.bbox.y0 - cast(Bbox, ax.xaxis.get_tightbbox()).y0) / dpi + 0.04
    below = ax.transAxes + ScaledTranslation(0, -drop, ax.figure.dpi_scale_trans)
    for columns in (len(labels), 2, 1):
        legend = ax.legend(
            handles,
            list(map(literal, labels)),
            loc="upper center",
            bbox_to_anchor=(0.5, 0),
            bbox_transform=below,
            ncols=columns,
            borderaxespad=0,
            columnspacing=1.5,
            fontsize=0.9 * _font(ax),
            markerscale=_font(ax) / _FONT,
        )
        if legend.get_window_extent().width <= width:
            return
    for text, label in zip(legend.get_texts(), labels, strict=True):
        _wrap(text, [label], width - 3.5 * _font(ax) * dpi / 72)

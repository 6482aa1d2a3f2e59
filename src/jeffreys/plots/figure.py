"""`jf.plot`."""

import os
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jeffreys import checks
from jeffreys.errors import InputError
from jeffreys.io.atomic import replacing
from jeffreys.plots import layout, style
from jeffreys.plots.layout import Panel, Unavailable
from jeffreys.plots.subjects import as_result


def plot(
    result: object, kind: str | None = None, *, ax: Axes | None = None, path: str | os.PathLike[str] | None = None
) -> Figure:
    """A picture of any result, as a matplotlib figure. It needs no screen and changes none of matplotlib's settings.

    Args:
        result: What a function of `jeffreys` returned.
        kind: For one test "posterior", "data", "robustness", "sequential" or "paradox". The manual lists the kinds of
            other results. By default, the first that the result can give.
        ax: Axes to draw on, in place of a new figure.
        path: A file to save the figure to, ending in .png, .svg or .pdf.

    Examples:
        >>> result = jf.ttest("extra", data="examples/sleep.csv", group="drug", pair="id")
        >>> jf.plot(result, "robustness", path="robustness.png").axes[0].get_xlabel()
        'Prior scale'
    """
    result = as_result(result)
    if not (kinds := result.plots()):
        raise InputError("This kind of result has no plot. Print it, or use to_frame() for a table.")
    if kind is not None:
        checks.choice("For this result, kind", kind, kinds)
    if ax is not None and not isinstance(ax, Axes):
        raise InputError(f"ax must be one matplotlib Axes, not {type(ax).__name__}.")
    form = "" if path is None else checks.file_name("path", path, checks.PICTURES).suffix[1:].lower()
    names = sorted(kinds, key=lambda name: name == "data") if kind is None else [kind]
    figure = _first_available([kinds[name].panels for name in names], ax)
    if path is not None:
        with replacing(path, result) as draft:
            style.save(figure, draft, form)
    return figure


def _first_available(choices: Sequence[Sequence[Panel]], ax: Axes | None) -> Figure:
    reasons = []
    for panels in choices:
        try:
            with style.applied():
                return layout.new_figure(panels) if ax is None else layout.into_axes(ax, panels)
        except Unavailable as reason:
            reasons.append(str(reason))
    raise Unavailable(reasons[0])

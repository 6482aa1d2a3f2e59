"""`jf.report`."""

import base64
import io
import os
from dataclasses import replace
from importlib.metadata import version

import numpy as np

from jeffreys import checks
from jeffreys.errors import AccuracyError, InputError
from jeffreys.io.atomic import replacing
from jeffreys.plots import style
from jeffreys.plots.figure import plot
from jeffreys.plots.layout import Unavailable
from jeffreys.plots.subjects import as_result
from jeffreys.results.display import Result, View, page


def report(result: object, path: str | os.PathLike[str]) -> None:
    """Write one HTML page that works offline and prints well.

    It holds the conclusion in words, the data's picture and descriptives, the evidence with its priors and the rows
    used and dropped, the APA text, the other plots, and the version and call that reproduce it.

    Examples:
        >>> jf.report(jf.ttest("extra", data="examples/sleep.csv", group="drug", pair="id"), "sleep.html")
    """
    result = as_result(result)
    with replacing(checks.file_name("path", path, checks.PAGES), result) as draft:
        figures, failures = _figures(result)
        text = page(
            "report.html",
            view=_view(result),
            conclusion=result.conclusion(),
            picture=figures.pop("data", None),
            figures=list(figures.values()),
            failures=failures,
            apa=_apa(result),
            call=result.call,
            versions={name: version(name) for name in ("jeffreys", "NumPy", "SciPy")},
        )
        draft.write_text(text, encoding="utf-8")


def _apa(result: Result) -> str:
    try:
        return result.apa()
    except InputError:  # a batch, a prior or a plan has none
        return ""


def _view(result: Result) -> View:
    """The result's own view, with more of a batch's table, and saying so where no row was dropped."""
    view = result.shown(full=True)
    none = "" if np.any(getattr(result, "dropped", True)) else "; no rows dropped for missing values"
    return replace(view, facts=[(label, text + none if label == "Data" else text) for label, text in view.facts])


def _figures(result: Result) -> tuple[dict[str, tuple[str, str]], list[str]]:
    """Each plot as SVG in base 64 with its caption, and the reason for each that could not be computed.

    Inside an image, the ids and styles of a plot cannot touch the page.
    """
    figures: dict[str, tuple[str, str]] = {}
    failures = []
    kinds = result.plots()
    for name, kind in kinds.items():
        if (kind.spare and figures.keys() - {"data"}) or (name != "data" and kind is kinds.get("data")):
            continue
        try:
            figure = plot(result, name)
        except Unavailable:
            continue
        except AccuracyError as error:  # a plot tries other priors and sizes; the result itself stands
            failures.append(f"The {name} plot could not be drawn. {error}")
            continue
        image = io.BytesIO()
        style.save(figure, image, "svg", 200)
        figures[name] = base64.b64encode(image.getvalue()).decode("ascii"), kind.caption
    return figures, failures

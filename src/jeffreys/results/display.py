"""The one display path. A result gives its columns and a `View`; text, HTML, JSON and frames follow from them."""

import json
import math
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np

from jeffreys.errors import InputError
from jeffreys.results import words

if TYPE_CHECKING:
    import jinja2
    import pandas as pd

    from jeffreys.plots.layout import Plot

WIDTH = 88
FEW_NOTES = 8
"""A printed result shows this many of the things done to its file. A report shows more."""
FEW_GROUPS = 24
"""A printed result shows this many rows of its descriptives. A report shows more."""
_IN_A_REPORT = 100

Columns = dict[str, Any]
"""Named values: scalars, or arrays that broadcast together."""

DataFrame: TypeAlias = "pd.DataFrame"
Plots: TypeAlias = "dict[str, Plot]"
DataPlot: TypeAlias = "Plot | None"
"""A result names these three without importing pandas or matplotlib, which would slow every command."""

Value = Any
"""A Python number for one test, and an array for a batch."""


@dataclass(frozen=True)
class Grid:
    """A table of formatted cells. The first `labels` columns are text; the others are right-aligned."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    caption: str = ""
    labels: int = 1

    def text(self) -> str:
        rows = [[printable(cell) for cell in row] for row in (self.header, *self.rows)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        rows.insert(1, ["-" * width for width in widths])
        aligns = ["<" if index < self.labels else ">" for index in range(len(widths))]
        lines = ["  ".join(f"{c:{a}{w}}" for c, a, w in zip(row, aligns, widths, strict=True)).rstrip() for row in rows]
        return "\n".join([_wrapped(self.caption), *lines] if self.caption else lines)


@dataclass(frozen=True)
class View:
    """What a reader sees: a title, labelled facts, tables, and sentences."""

    title: str
    facts: Sequence[tuple[str, str]] = ()
    grids: Sequence[Grid] = ()
    notes: Sequence[str] = ()
    data: Grid | None = None
    """The descriptives. `Result` adds them if there are none, and a report shows them below the data's picture."""

    def text(self) -> str:
        indent = max((len(label) for label, _ in self.facts), default=0) + 2
        facts = "\n".join(_wrapped(text, f"{printable(label):{indent}}") for label, text in self.facts)
        grids = [grid.text() for grid in (self.data, *self.grids) if grid]
        parts = [_wrapped(self.title), facts, *grids, *map(_wrapped, self.notes)]
        return "\n\n".join(part for part in parts if part)

    def html(self) -> str:
        """For a notebook. The report shows the same markup."""
        return page("notebook.html", view=self)


def page(template: str, **values: object) -> str:
    """One of the `templates`, with every value escaped."""
    return _templates().get_template(template).render(values)


@cache
def _templates() -> "jinja2.Environment":
    import jinja2

    return jinja2.Environment(
        loader=jinja2.PackageLoader("jeffreys.results"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(str(value)),
        trim_blocks=True,
        lstrip_blocks=True,
    )


@dataclass(frozen=True)
class Exclusion:
    """The rows that do not meet the condition in `where`."""

    condition: str
    rows: int
    by: Sequence[str] = ()
    by_group: Mapping[tuple[Any, ...], int] = field(default_factory=dict)
    """The number of rows left out, under each group's values of the columns `by`."""
    in_words: str = ""
    """What was left out, where the analysis has other rows than the user's table."""

    def of(self, keys: Mapping[str, Any]) -> Value:
        """The number of rows left out of each of these groups."""
        if not self.by or not set(self.by) <= set(keys):
            return self.rows
        groups = zip(*(as_python(keys[name]) for name in self.by), strict=True)
        return np.array([self.by_group.get(group, 0) for group in groups])

    def __str__(self) -> str:
        return f"{self.condition}; this excludes {self.in_words or words.counted(self.rows, 'row')}"


class Result(ABC):
    """The base of every result. A subclass gives its `columns` and `view`, and its words and plots if it has any."""

    call: str = ""
    """The Python call that made this result."""
    source: Path | None = None
    """The file that its data came from, which no output may replace."""
    file_notes: tuple[str, ...] = ()
    """What was done to that file: each row left out with its reason, and each merge of labels."""
    exclusion: Exclusion | None = None
    """What `where` left out."""

    @property
    def excluded(self) -> Value:
        """The rows that do not meet the condition in `where`."""
        return self.exclusion.rows if self.exclusion else 0

    @abstractmethod
    def columns(self) -> Columns:
        """The result's values by name, unrounded."""

    @abstractmethod
    def view(self) -> View:
        """The result as a reader sees it."""

    def to_dict(self) -> dict[str, Any]:
        """The columns as Python numbers, strings and lists."""
        return as_dict(self.columns())

    def to_frame(self) -> DataFrame:
        """The columns as a pandas frame."""
        return as_frame(self.columns())

    def to_json(self) -> str:
        """`to_dict()` as strict JSON."""
        return as_json(self.to_dict())

    def descriptive_columns(self) -> Columns:
        """The columns of `descriptives`, or none. Labels come first, as text or objects, and then the numbers."""
        return {}

    def descriptives(self) -> DataFrame:
        """The data themselves, with a row for each group or cell: its size, and its mean and sd or count and rate."""
        if not (columns := self.descriptive_columns()):
            raise InputError("This result was not computed from data that it can describe. Use to_frame().")
        return as_frame(columns)

    def descriptive_grid(self, most: int) -> Grid | None:
        """At most `most` rows of the descriptives, as they are displayed."""
        columns = self.descriptive_columns()
        return grid_of_values(columns, most) if columns else None

    def tables(self) -> dict[str, DataFrame]:
        """Every table of the result, under the name of its sheet in a workbook. A subclass adds its own."""
        described = self.descriptive_columns()
        return {"Result": self.to_frame()} | ({"Descriptives": as_frame(described)} if described else {})

    def apa(self) -> str:
        """A sentence for a paper, in APA style. Tests, comparisons and fitted models have one."""
        raise InputError("This kind of result has no APA sentence. Print it, or use to_frame() for a table.")

    def full_view(self) -> View:
        """The view for a report, which has room for more rows than a screen."""
        return self.view()

    def conclusion(self) -> str:
        """What the result says, in a sentence or two. A report opens with it."""
        return ""

    def plots(self) -> Plots:
        """The plots by name. Only this method may import matplotlib.

        The one called "data" leads a report. Of the others, the first that can be drawn is the default.
        """
        return {}

    def detailed(self, detail: bool = True) -> Self:
        """A copy whose tables hold, or leave out, the columns that take long. Only tests have such columns."""
        raise InputError("detail applies only to the result of a test. Leave it out.")

    def shown(self, *, full: bool = False) -> View:
        """The view for a screen, or the full one, with the descriptives and what was done to the data file."""
        view, most = (self.full_view(), _IN_A_REPORT) if full else (self.view(), FEW_NOTES)
        view = replace(view, data=view.data or self.descriptive_grid(_IN_A_REPORT if full else FEW_GROUPS))
        if self.exclusion:
            after = next((at + 1 for at, (label, _) in enumerate(view.facts) if label == "Data"), len(view.facts))
            view = replace(view, facts=[*view.facts[:after], ("Where", str(self.exclusion)), *view.facts[after:]])
        if not self.file_notes:
            return view
        rest = len(self.file_notes) - most
        more = f" And {rest:,} more, which `jeffreys read` and `file_notes` list." if rest > 0 else ""
        return replace(view, facts=[*view.facts, ("File", " ".join(self.file_notes[:most]) + more)])

    def __str__(self) -> str:
        return self.shown().text()

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return self.shown().html()


def as_dict(columns: Mapping[str, Any]) -> dict[str, Any]:
    """Columns with their arrays as lists."""
    return {name: as_python(v) if isinstance(v, np.ndarray | np.generic) else v for name, v in columns.items()}


def as_python(array: Any) -> Any:
    """An array as lists of Python values."""
    if array.dtype.kind in "mM" and np.datetime_data(array.dtype)[0] == "ns":  # tolist would give integers
        array = array.astype(f"{array.dtype.kind}8[us]")
    return array.tolist()


def as_json(values: Mapping[str, Any]) -> str:
    """Python values as strict JSON, with null where a number is not finite."""
    return json.dumps(_finite(values), allow_nan=False, default=_text)


def _text(value: Any) -> str:
    return value.isoformat() if isinstance(value, date) else str(value)


def _finite(value: Any) -> Any:
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    return [_finite(item) for item in value] if isinstance(value, (list, tuple)) else value


def as_frame(columns: Mapping[str, Any]) -> DataFrame:
    """One row for each element of the broadcast columns."""
    import pandas as pd

    shape = np.broadcast_shapes((1,), *map(np.shape, columns.values()))
    flat = {name: np.broadcast_to(v, shape).ravel() if np.ndim(v) else plain(v) for name, v in columns.items()}
    return pd.DataFrame(flat, index=range(int(np.prod(shape))))


def plain(value: Any) -> Value:
    """A NumPy scalar as a Python one. Arrays stay arrays."""
    if isinstance(value, float):  # the commonest kind, for which `item` is ten times slower
        return float(value)
    return value.item() if isinstance(value, (np.generic, np.ndarray)) and not value.ndim else value


@np.errstate(over="ignore")
def unlogged(log_value: Any) -> Value:
    """exp(`log_value`) as a result's value. Beyond 1e308 it is inf."""
    return plain(np.exp(log_value))


def printable(text: str) -> str:
    """Text with control characters spelt out, so that a label cannot drive the terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def _wrapped(text: str, label: str = "") -> str:
    if len(line := label + printable(text)) <= WIDTH:
        return line.rstrip() if text else ""
    # A break beside "=" would split a figure from its name.
    glued = printable(text).replace(" = ", "\0=\0")
    lines = textwrap.fill(
        glued,
        WIDTH,
        initial_indent=label,
        subsequent_indent=" " * len(label),
        break_on_hyphens=False,
        break_long_words=False,
    )
    return lines.replace("\0", " ")


def grid_of(cells: Mapping[str, Sequence[str]], caption: str = "") -> Grid:
    """A table from its columns of formatted cells."""
    return Grid(list(cells), list(zip(*cells.values(), strict=True)), caption)


def grid_of_values(columns: Mapping[str, Any], most: int, caption: str = "") -> Grid:
    """A table of the first `most` rows of unformatted columns. Those before the first numbers are its labels."""
    arrays = dict(zip(columns, np.broadcast_arrays(*columns.values()), strict=True))
    numeric = [array.dtype.kind in "iuf" for array in arrays.values()]
    cells = [
        words.column(array.flat[:most].tolist()) if is_number else list(map(str, array.flat[:most]))
        for array, is_number in zip(arrays.values(), numeric, strict=True)
    ]
    if (size := next(iter(arrays.values())).size) > most:
        caption = f"{caption} The first {most} of {size:,} rows of descriptives():".lstrip()
    return Grid(list(arrays), list(zip(*cells, strict=True)), caption, [*numeric, True].index(True))

"""What is asked of a file, and what every format gives: its cells under their names, not yet interpreted."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import median_high
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from jeffreys import names
from jeffreys.errors import InputError
from jeffreys.io import arrow
from jeffreys.io.cleaning import spelling
from jeffreys.options import FileOptions

HEAD_ROWS = 1000
"""The header must be among this many rows, and they show what kind of cells each column holds."""

LARGEST_BYTES = 2_000_000_000
"""The most that a file which is read into memory may hold, once unpacked."""

_SAMPLED_CELLS = 10_000
"""A wide table is sampled in fewer rows, since each sampled cell passes through Python."""

Record = tuple[int, Sequence[str]]
"""A row, with the number by which its user finds it."""


@dataclass(frozen=True)
class Request:
    """The name of a file, the columns wanted from it (none means all), and the record of what is done to it."""

    name: str
    numbers: Sequence[str]
    labels: Sequence[str]
    options: FileOptions
    notes: list[str] = field(default_factory=list)

    @property
    def wanted(self) -> list[str]:
        return [*self.numbers, *self.labels]

    def check_size(self, size: int) -> None:
        """Refuse data of more than `LARGEST_BYTES`."""
        if size > LARGEST_BYTES:
            raise InputError(
                f"{self.name} holds more than {LARGEST_BYTES / 1e9:g} GB of data, the limit for this kind of file. "
                "Save it as Parquet, which has no limit."
            )

    def accepts(self, line: int) -> bool:
        """Whether the user has said that this line is as it should be."""
        return line in (self.options.get("accept") or ())


@dataclass
class Sheet:
    """Columns of `arrow.TEXT` without nulls or, where the format has types, of those types."""

    names: list[str]
    columns: list[arrow.Array]
    lines: NDArray[np.int64]
    """The number by which the user finds each row."""
    unit: str = "Row"
    separator: str = ""
    typed: bool = False
    """Whether a program stored the cells, so that labels are exact and every row is data."""
    stored: Mapping[int, NDArray[np.float64]] = field(default_factory=dict)
    """By column, the cells that a workbook holds as numbers. The others are NaN."""
    value_labels: Mapping[int, Mapping[float | str, str]] = field(default_factory=dict)
    orders: Mapping[int, list[str]] = field(default_factory=dict)
    """By column, the labels of an ordered category."""
    _known: dict[tuple[str, int], Any] = field(default_factory=dict)

    def cells(self, at: int) -> arrow.Array:
        """One column. Only those in use are joined from their chunks."""
        if isinstance(self.columns[at], pa.ChunkedArray):
            self.columns[at] = pa.concat_arrays(self.columns[at].chunks or [pa.nulls(0, self.columns[at].type)])
        return self.columns[at]

    def initials(self, at: int) -> NDArray[np.uint8]:
        """Each cell's first byte, or 0 if it is empty. That rules out most rows at little cost."""
        offsets, text = arrow.layout(self.cells(at))
        if ("initials", at) not in self._known:
            first = text.take(offsets[:-1], mode="clip") if len(text) else np.uint8(0)
            self._known["initials", at] = first * (offsets[1:] > offsets[:-1])
        return np.asarray(self._known["initials", at])

    def encoded(self, at: int) -> tuple[list[str], NDArray[np.int32]]:
        """A column's distinct cells, and each cell's position among them."""
        if ("encoded", at) not in self._known:
            self._known["encoded", at] = arrow.encoded(self.cells(at))
        distinct, kinds = self._known["encoded", at]
        return distinct, kinds

    def row(self, index: int) -> list[str]:
        """One row's text, without padding."""
        return [column[index].as_py().strip(spelling.PADDING) for column in self.columns]

    def remove(self, unwanted: NDArray[np.bool_]) -> None:
        """Take rows out."""
        if unwanted.any():
            kept = np.flatnonzero(~unwanted)
            unbroken, positions = len(kept) and kept[-1] - kept[0] < len(kept), arrow.from_numpy(kept)
            self.columns = [c.slice(kept[0], len(kept)) if unbroken else c.take(positions) for c in self.columns]
            self.lines, self.stored = self.lines[kept], {at: values[kept] for at, values in self.stored.items()}
            self._known.clear()
            vars(self).pop("sample", None)

    @cached_property
    def sample(self) -> list[list[str]]:
        """The first cells of each column of text."""
        rows = min(HEAD_ROWS, max(12, _SAMPLED_CELLS // len(self.columns)))
        return [[cell or "" for cell in c[:rows].to_pylist()] if c.type == arrow.TEXT else [] for c in self.columns]

    @cached_property
    def marks(self) -> set[str]:
        """The decimal marks that the first rows prove."""
        forms = map(spelling.form, spelling.shapes(arrow.texts(cell for cells in self.sample for cell in cells))[0])
        return {form.marks for form in forms if form and len(form.marks) == 1}

    def fault(self, at: int, index: int, problem: str) -> InputError:
        """The error that shows one cell."""
        cell = shortened(str(self.columns[at][int(index)].as_py()))
        return InputError(f"{self.unit} {self.lines[index]}, column {self.names[at]!r}: {cell!r} {problem}")


def shortened(text: str) -> str:
    """Text cut to fit a message."""
    return text if len(text) <= 60 else text[:60] + "…"


def filled(row: Iterable[str]) -> list[str]:
    """The cells that are not empty, without their padding."""
    return [text for cell in row if (text := cell.strip(spelling.PADDING))]


def find_header(head: Iterable[Record], request: Request) -> Record | None:
    """The first row that holds the wanted names, unless it is a title that a row of names follows.

    Where no names are wanted, it is the first row of words that is about as full as the rows below.
    """
    wanted, title = set(map(names.folded, request.wanted)), None
    head = (record for record in head if record[0] not in (request.options.get("skip") or ()))
    least = len(wanted)
    if not wanted:
        head = list(head)
        least = median_high([size for _, row in head if (size := len(filled(row)))] or [0]) // 2 + 1
    for line, row in head:
        cells = filled(row)
        if title and any(map(spelling.form, cells)):
            break
        named = wanted <= set(map(names.folded, cells)) if wanted else not all(map(spelling.form, cells))
        if len(cells) >= least and named:
            header = line, [cell.strip(spelling.PADDING) for cell in row]
            if len(cells) > 1:
                return header
            title = title or header
    return title


def no_header(head: Iterable[Record], request: Request, place: str) -> InputError:
    """The error that says which name is lacking from the row that is most like a header."""
    wanted = set(map(names.folded, request.wanted))
    rows = [cells for line, row in head if (cells := filled(row)) and line not in (request.options.get("skip") or ())]
    if not rows:
        return InputError(f"There are no data in {place}. Check that it was saved in full.")
    likeliest = max(
        rows, key=lambda row: (len(wanted & set(map(names.folded, row))), sum(map(spelling.is_word, row[:50])))
    )
    for name in request.wanted:
        if names.folded(name) not in map(names.folded, likeliest):
            return names.unknown(name, likeliest, "column", place)
    return InputError(f"There is no row of column names in {place}. Add one above the data.")

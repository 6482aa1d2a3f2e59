"""What is asked of a file, and what every format gives: its cells under their names, not yet interpreted."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import islice, tee, zip_longest

import numpy as np
from numpy.typing import NDArray

from jeffreys import names
from jeffreys.errors import InputError
from jeffreys.io import arrow
from jeffreys.io.cleaning import spelling

HEAD_ROWS = 1000
"""The header must be among this many rows."""

LARGEST_BYTES = 2_000_000_000
"""The most that a file which is read into memory may hold, once unpacked."""

LEADING = 3
"""A row that is not data shows it in one of this many first columns, so they are read even if they are not wanted."""

_SAMPLED_CELLS, _FEWEST_SAMPLED = 10_000, 30

Record = tuple[int, Sequence[str]]
"""A row, with the number by which its user finds it."""


@dataclass(frozen=True)
class Request:
    """The name of a file, the columns wanted from it (none means all), its `FileOptions`, and what is done to it."""

    name: str
    wanted: Sequence[str]
    wanted_labels: Sequence[str]
    sheet: str | int | None = None
    encoding: str | None = None
    decimal: str | None = None
    labels: str | None = None
    missing: Sequence[str] | None = None
    skip: Sequence[int] = ()
    accept: Collection[int] = ()
    notes: list[str] = field(default_factory=list)

    def check_size(self, size: int) -> None:
        """Refuse data of more than `LARGEST_BYTES`."""
        if size > LARGEST_BYTES:
            raise InputError(
                f"{self.name} holds more than {LARGEST_BYTES / 1e9:g} GB of data, the limit for this kind of file. "
                "Save it as Parquet, which has no limit."
            )

    def note_left_out(self, unit: str, lines: Iterable[int], reason: str) -> None:
        self.notes.extend(f"{unit} {line} is left out: {reason}." for line in lines)


@dataclass
class Sheet:
    """A table whose columns are read only when they are asked for, and from which rows can be removed."""

    names: list[str]
    fetch: Callable[[int], arrow.Array]
    """A column with all its rows: `arrow.TEXT` without nulls or, where the format has types, of its own type."""
    lines: NDArray[np.integer]
    """The number by which the user finds each row."""
    unit: str = "Row"
    head: Sequence[Sequence[str]] | None = None
    """The `first_rows`. None where a program stored the cells, so that labels are exact and every row is data."""
    separator: str = ""
    stored: Callable[[int], NDArray[np.float64] | None] = lambda _: None
    """A column's cells that a workbook holds as numbers, if it has any. The others are NaN."""
    value_labels: Mapping[int, Mapping[float | str, str]] = field(default_factory=dict)
    order: Callable[[int], list[str] | None] = lambda _: None
    """The labels of a column that is an ordered category."""

    def __post_init__(self) -> None:
        self.fetch, self.typed = cache(self.fetch), self.head is None
        self._keep(np.arange(len(self.lines), dtype=np.int32))

    def _keep(self, positions: NDArray[np.int32]) -> None:
        """What is asked of a column is worked out once, for the rows at these positions in the file."""
        fetch, size, self.positions = self.fetch, len(positions), positions
        cells = cache(lambda at: fetch(at) if len(fetch(at)) == size else arrow.picked(fetch(at), positions))
        self.cells: Callable[[int], arrow.Array] = cells
        self.initials: Callable[[int], NDArray[np.uint8]] = cache(lambda at: arrow.initials(cells(at)))
        self.encoded: Callable[[int], arrow.Encoded] = cache(lambda at: arrow.encoded(cells(at)))
        vars(self).pop("sample", None)

    def remove(self, rows: Sequence[int] | NDArray[np.intp]) -> None:
        if len(rows):
            self.lines = np.delete(self.lines, rows)
            self._keep(np.delete(self.positions, rows))

    def some(self, at: int, rows: Sequence[int] | NDArray[np.intp]) -> arrow.Array:
        """A few of a column's cells."""
        return arrow.picked(self.fetch(at), self.positions[rows])

    def row(self, index: int) -> Iterator[str]:
        """One row's text, without padding. Below the head, each cell that is taken has its whole column read."""
        head, position = self.head or (), self.positions[index]
        for at in range(len(self.names)):
            cell = "".join(head[position][at : at + 1]) if position < len(head) else self.fetch(at)[position].as_py()
            yield cell.strip(spelling.PADDING)

    @cached_property
    def sample(self) -> list[tuple[str, ...]]:
        """The first cells of each column, which show what it holds. A format with types has none."""
        head = self.head or ()
        rows = [head[position] for position in self.positions[: len(head)].tolist() if position < len(head)]
        fewest = 0 if self.typed else min(len(self.lines), _FEWEST_SAMPLED // 2)  # most of the head may be removed
        rows += [list(self.row(index)) for index in range(len(rows), fewest)]
        return [cells[1:] for cells in zip_longest(self.names, *rows, fillvalue="")][: len(self.names)]

    @cached_property
    def marks(self) -> set[str]:
        """The decimal marks that the first rows prove."""
        return spelling.proven_marks(self.sample)

    def fault(self, at: int, index: int | np.integer, problem: str) -> InputError:
        """The error that shows one cell."""
        cell = shortened(str(self.cells(at)[int(index)].as_py()))
        return InputError(f"{self.unit} {self.lines[index]}, column {self.names[at]!r}: {cell!r} {problem}")


def first_rows(rows: Iterable[Sequence[str]], width: int) -> list[Sequence[str]]:
    """The rows to sample. A wide table gives fewer, since each of their cells passes through Python."""
    return list(islice(rows, min(HEAD_ROWS, max(_FEWEST_SAMPLED, _SAMPLED_CELLS // width))))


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
    head, least = (record for record in head if record[0] not in request.skip), len(wanted)
    if not wanted:
        head, ahead = tee(head)
        sizes = _usual_sizes(row for _, row in ahead)
        least = sizes[len(sizes) // 2] // 2 + 1
    for line, row in head:
        cells = filled(row)
        if title and any(map(spelling.form, cells)):
            break
        named = wanted <= set(map(names.folded, cells)) if wanted else not all(map(spelling.form, cells))
        corner = bool(cells) and not filled(row[:1])  # R and pandas leave the cell over the row names empty
        if len(cells) + corner >= least and named:
            header = line, [cell.strip(spelling.PADDING) for cell in row]
            if len(cells) > 1:
                return header
            title = title or header
    return title


def _usual_sizes(rows: Iterable[Sequence[str]]) -> list[int]:
    """How many cells each of the first rows fills, in rising order. A wide table shows that in fewer rows."""
    sizes, cells = [], 0
    for size in filter(None, map(len, map(filled, rows))):
        sizes.append(size)
        cells += size
        if cells > _SAMPLED_CELLS and len(sizes) >= _FEWEST_SAMPLED:
            break
    return sorted(sizes) or [0]


def no_header(head: Iterable[Record], request: Request, place: str) -> InputError:
    """The error that says which name is lacking from the row that is most like a header."""
    wanted = set(map(names.folded, request.wanted))
    rows = [cells for line, row in head if (cells := filled(row)) and line not in request.skip]
    if not rows:
        return InputError(f"There are no data in {place}. Check that it was saved in full.")
    likeliest = max(
        rows, key=lambda row: (len(wanted & set(map(names.folded, row))), sum(map(spelling.is_word, row[:50])))
    )
    for name in request.wanted:
        if names.folded(name) not in map(names.folded, likeliest):
            return names.unknown(name, likeliest, "column", place)
    return InputError(f"There is no row of column names in {place}. Add one above the data.")

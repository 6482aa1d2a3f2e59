"""Pass columns between Arrow and NumPy. PyArrow's own conversions import pandas, which would slow every command."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Array = Any
"""A PyArrow array."""

TEXT = pa.large_string()


def texts(cells: Iterable[str]) -> Array:
    """Strings as an array of `TEXT`."""
    encoded = [cell.encode(errors="replace") for cell in cells]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
    return pa.Array.from_buffers(TEXT, len(encoded), [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))])


EMPTY = texts([""])[0]


def from_numpy(values: NDArray[Any], missing: NDArray[np.bool_] | None = None) -> Array:
    """Numbers, with null where they are `missing`."""
    present = None if missing is None or not missing.any() else pa.py_buffer(np.packbits(~missing, bitorder="little"))
    buffers = [present, pa.py_buffer(np.ascontiguousarray(values))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def to_numpy(array: Array) -> NDArray[Any]:
    """A copy, in which a missing float is NaN and any other missing value is None."""
    if pa.types.is_floating(array.type):
        return floats(array).copy()
    if not array.null_count and pa.types.is_integer(array.type):
        return np.array(np.from_dlpack(array) if len(array) else [], str(array.type))
    if not array.null_count and pa.types.is_boolean(array.type):
        return flags(array)
    found = array.dictionary_encode()
    return np.array([*found.dictionary.to_pylist(), None], object)[np.fmax(floats(found.indices), -1).astype(np.intp)]


def flags(array: Array) -> NDArray[np.bool_]:
    """Truth values without nulls."""
    return np.from_dlpack(array.cast(pa.uint8())).astype(bool) if len(array) else np.zeros(0, bool)


def floats(array: Array) -> NDArray[np.float64]:
    """Numbers as doubles, with NaN for null."""
    array = array if pa.types.is_float64(array.type) else array.cast(pa.float64(), safe=False)
    values = np.frombuffer(array.buffers()[1] or b"", float, len(array), 8 * array.offset)
    return np.where(flags(array.is_null()), np.nan, values) if array.null_count else values


class Encoded(NamedTuple):
    """The distinct cells in the order in which they first occur, each cell's position among them, and their counts."""

    distinct: Array
    kinds: NDArray[np.int32]
    counts: NDArray[np.intp]


def encoded(cells: Array) -> Encoded:
    """Cells without nulls, by their distinct values."""
    found = cells.dictionary_encode()
    kinds = np.asarray(np.from_dlpack(found.indices) if len(cells) else [], np.int32)
    return Encoded(found.dictionary, kinds, np.bincount(kinds))


def layout(cells: Array) -> tuple[NDArray[np.int64], NDArray[np.uint8]]:
    """The offsets and the bytes of an array of `TEXT`."""
    _, offsets, data = cells.buffers()
    return np.frombuffer(offsets, np.int64, len(cells) + 1, 8 * cells.offset), np.frombuffer(data or b"", np.uint8)


def blank(cells: Array) -> NDArray[np.bool_]:
    """Which cells of `TEXT` are empty."""
    offsets = layout(cells)[0]
    return np.asarray(offsets[1:] == offsets[:-1])


def initials(cells: Array) -> NDArray[np.uint8]:
    """Each cell's first byte, or 0 if it is empty. That rules out most rows at little cost."""
    offsets, text = layout(cells)
    return np.asarray((text.take(offsets[:-1], mode="clip") if len(text) else np.uint8(0)) * ~blank(cells))


def finals(cells: Array) -> NDArray[np.uint8]:
    """Each cell's last byte. An empty cell has that of another."""
    offsets, text = layout(cells)
    return text.take(offsets[1:] - 1, mode="clip") if len(text) else np.zeros(len(cells), np.uint8)


def picked(cells: Array, rows: NDArray[np.integer]) -> Array:
    """The cells in these rows."""
    return cells.take(from_numpy(rows))


def emptied(cells: Array, missing: NDArray[np.bool_]) -> Array:
    """The cells, with null where they are `missing`."""
    return cells.take(from_numpy(np.arange(len(cells)), missing)) if missing.any() else cells


def joined(column: Any) -> Array:
    """A table's column in one piece, with its categories and its text as `TEXT`."""
    if (kind := column.type) != TEXT:
        kind = kind.value_type if pa.types.is_dictionary(kind) else kind
        column = column.cast(kind := TEXT if kind in (pa.string(), pa.string_view()) else kind)
    chunks = column.chunks
    return chunks[0] if len(chunks) == 1 else pa.concat_arrays(chunks or [pa.nulls(0, kind)])


def plain(cells: Array) -> Array:
    """The cells themselves, where they are held as positions in a dictionary."""
    return cells.dictionary_decode() if pa.types.is_dictionary(cells.type) else cells


def padded(cells: Array, count: int) -> Array:
    """The cells, and then `count` nulls."""
    return pa.concat_arrays([cells := plain(cells), pa.nulls(count, cells.type)])

"""Pass columns between Arrow and NumPy. PyArrow's own conversions import pandas, which would slow every command."""

from collections.abc import Iterable
from typing import Any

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


def from_numpy(values: NDArray[Any], missing: NDArray[np.bool_] | None = None) -> Array:
    """Numbers, with null where they are `missing`."""
    present = None if missing is None or not missing.any() else pa.py_buffer(np.packbits(~missing, bitorder="little"))
    buffers = [present, pa.py_buffer(np.ascontiguousarray(values))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def flags(array: Array) -> NDArray[np.bool_]:
    """Truth values without nulls."""
    return np.from_dlpack(array.cast(pa.uint8())).astype(bool) if len(array) else np.zeros(0, bool)


def floats(array: Array) -> NDArray[np.float64]:
    """Numbers as doubles, with NaN for null."""
    array = array.cast(pa.float64(), safe=False)
    values = np.frombuffer(array.buffers()[1] or b"", float, len(array), 8 * array.offset)
    return np.where(flags(array.is_null()), np.nan, values) if array.null_count else values


def encoded(cells: Array) -> tuple[list[str], NDArray[np.int32]]:
    """The distinct cells in the order in which they first occur, and each cell's position among them."""
    found = cells.dictionary_encode()
    return found.dictionary.to_pylist(), np.asarray(np.from_dlpack(found.indices) if len(cells) else [], np.int32)


def layout(cells: Array) -> tuple[NDArray[np.int64], NDArray[np.uint8]]:
    """The offsets and the bytes of an array of `TEXT`."""
    _, offsets, data = cells.buffers()
    return np.frombuffer(offsets, np.int64, len(cells) + 1, 8 * cells.offset), np.frombuffer(data or b"", np.uint8)


def emptied(cells: Array, missing: NDArray[np.bool_]) -> Array:
    """The cells, with null where they are `missing`."""
    return cells.take(from_numpy(np.arange(len(cells)), missing)) if missing.any() else cells


def plain(cells: Array) -> Array:
    """The cells themselves, where they are held as positions in a dictionary."""
    return cells.dictionary_decode() if pa.types.is_dictionary(cells.type) else cells


def padded(cells: Array, count: int) -> Array:
    """The cells, and then `count` nulls."""
    return pa.concat_arrays([cells := plain(cells), pa.nulls(count, cells.type)])

"""Read the formats whose columns have types: SPSS, Stata, SAS, Feather, and Parquet that must be loaded."""

import io
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jeffreys import names
from jeffreys.errors import InputError
from jeffreys.io import arrow
from jeffreys.io.sheet import Request, Sheet

_READSTAT = {"SPSS": "read_sav", "Stata": "read_dta", "SAS": "read_sas7bdat", "SAS transport": "read_xport"}


def read(raw: bytes, kind: str, request: Request) -> Sheet:
    """The table in the bytes of a file of this `kind`."""
    if kind in _READSTAT:
        return _statistical(raw, kind, request)
    from pyarrow import feather, parquet

    source = pa.BufferReader(raw)
    return from_arrow(parquet.ParquetFile(source).read() if kind == "Parquet" else feather.read_table(source))


def from_arrow(table: Any, **details: Any) -> Sheet:
    """A PyArrow table, with its categories and its text as `arrow.TEXT`."""
    columns, orders = [], {}
    for at, column in enumerate(table.columns):
        if pa.types.is_dictionary(kind := column.type):
            if kind.ordered:
                orders[at] = column.combine_chunks().dictionary.to_pylist()
            column = column.cast(kind := kind.value_type)
        columns.append(column.cast(arrow.TEXT) if kind in (pa.string(), pa.string_view()) else column)
    return Sheet(table.column_names, columns, 1 + np.arange(len(table)), typed=True, orders=orders, **details)


def _statistical(raw: bytes, kind: str, request: Request) -> Sheet:
    import pyreadstat

    def reading(**options: Any) -> Any:
        reader = getattr(pyreadstat, _READSTAT[kind])
        return reader(io.BytesIO(raw), output_format="dict", encoding=request.options.get("encoding"), **options)

    try:
        about = reading(metadataonly=True)[1]
        known = about.column_names
        wanted = list({known[names.find(name, known, "column", request.name)] for name in request.wanted}) or known
        request.check_size(8 * len(wanted) * (about.number_rows or 0))
        data = reading(usecols=wanted)[0]
    except InputError:
        raise
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError, OverflowError) as error:
        raise InputError(
            f"{request.name} cannot be read as {kind} ({error}). Save it again, or name its encoding."
        ) from None
    # These formats have no missing text, only empty text.
    table = pa.table({name: [None if cell == "" else cell for cell in cells] for name, cells in data.items()})
    labels = {at: about.variable_value_labels.get(name, {}) for at, name in enumerate(data)}
    return from_arrow(table, unit="Case", value_labels=labels)


def labelled(codes: arrow.Array, labels: Any) -> tuple[arrow.Array, list[str]] | None:
    """The codes' labels, and their order. A scale on which only a few points have one, such as its ends, has none."""
    present = sorted(codes.drop_null().unique().to_pylist()) if labels else []
    if 2 * len(labels.keys() & present) <= len(present):
        return None
    order = [labels.get(code, str(code)) for code in present]
    return arrow.texts(order).take(pc.index_in(codes, pa.array(present, codes.type))), order

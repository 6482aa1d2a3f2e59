"""Read the formats whose columns have types: SPSS, Stata, SAS, Feather, and Parquet that is not on a disk."""

import io
from typing import Any

import numpy as np
import pyarrow as pa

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
    table = parquet.ParquetFile(source).read() if kind == "Parquet" else feather.read_table(source)

    def order(at: int) -> list[str] | None:
        return table[at].combine_chunks().dictionary.to_pylist() if getattr(table[at].type, "ordered", False) else None

    return Sheet(table.column_names, lambda at: arrow.joined(table[at]), 1 + np.arange(len(table)), order=order)


def _statistical(raw: bytes, kind: str, request: Request) -> Sheet:
    import pyreadstat

    def reading(**options: Any) -> Any:
        reader = getattr(pyreadstat, _READSTAT[kind])
        try:
            return reader(io.BytesIO(raw), output_format="dict", encoding=request.encoding, **options)
        except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError, OverflowError) as error:
            raise InputError(
                f"{request.name} cannot be read as {kind} ({error}). Save it again, or name its encoding."
            ) from None

    about = reading(metadataonly=True)[1]
    known = about.column_names
    wanted = list({known[names.find(name, known, "column", request.name)] for name in request.wanted}) or known
    request.check_size(8 * len(wanted) * (about.number_rows or 0))
    data = reading(usecols=wanted)[0]

    def fetch(at: int) -> arrow.Array:
        # These formats have no missing text, only empty text.
        return arrow.joined(pa.chunked_array([[None if cell == "" else cell for cell in data[known[at]]]]))

    labels = {at: about.variable_value_labels.get(name, {}) for at, name in enumerate(known)}
    return Sheet(known, fetch, 1 + np.arange(len(next(iter(data.values()), ()))), "Case", value_labels=labels)

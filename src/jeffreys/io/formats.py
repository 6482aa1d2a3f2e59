"""Choose a file's reader by its first bytes, since instruments export text as .xls."""

import functools
import gzip
import io
import mmap
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from jeffreys.errors import InputError
from jeffreys.io import sheet
from jeffreys.io.readers import typed

if TYPE_CHECKING:
    from jeffreys.io.readers.parquet import Scan

STANDARD_INPUT = Path("-")

_MAPPED_BYTES = 2**22
"""Copying a larger file into memory would take a third as long as splitting it."""

_READ = {
    "workbook": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    "SPSS": rb"\$FL[23]",
    "Stata": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01",
    "SAS": rb"\0{12}\xc2\xea\x81\x60",
    "SAS transport": rb"HEADER RECORD\*{7}LIB",
    "Feather": rb"ARROW1|FEA1",
    "Parquet": rb"PAR1\x15",
}
_NOT_READ = {
    "an R data file": rb"RD[XA][23]\n|X\n\0\0\0",
    "JSON": rb'\s*(\[\s*)?\{\s*"|\s*\[\s*\[',
    "an HTML or XML page": rb"(?i)(\xef\xbb\xbf)?\s*<(\?xml|!doctype|html|table)",
    "a PDF document": rb"%PDF-",
    "an RTF document": rb"\{\\rtf",
    "an SQLite database": rb"SQLite format 3",
    "a DuckDB database": rb"(?s).{8}DUCK\x40",
    "an HDF5 file": rb"\x89HDF",
    "a MATLAB file": rb"MATLAB [57]",
    "a NumPy array": rb"\x93NUMPY",
    "a Python pickle": rb"\x80[\x02-\x05]",
    "an ORC file": rb"ORC[\0-\x08\x0b\x0e-\x1f]",
    "an Avro file": rb"Obj\x01",
    "an image": rb"\x89PNG|\xff\xd8\xff|GIF8[79]a",
    "packed with bzip2": rb"BZh[1-9]1AY",
    "packed with xz": rb"\xfd7zXZ",
    "packed with Zstandard": rb"\x28\xb5\x2f\xfd",
    "packed with 7-Zip or RAR": rb"7z\xbc\xaf|Rar!\x1a",
}


def read(path: Path, request: sheet.Request) -> "sheet.Sheet | Scan":
    """The table in a file of any format. Each reader's library is imported only when needed, to start sooner."""
    raw, kind = _content(path, request)
    if request.sheet is not None and kind != "workbook":
        raise InputError(f"sheet applies only to a workbook, and {request.name} is not one. Leave it out.")
    if request.encoding is not None and kind in ("workbook", "Parquet", "Feather"):
        raise InputError(f"{request.name} states its own encoding. Leave that option out.")
    if request.labels == "fold" and kind not in ("workbook", "text"):
        raise InputError(f"The labels in {request.name} are exact, as in a data frame. Leave labels out.")
    if raw is None:
        from jeffreys.io.readers import parquet

        return parquet.Scan(path, request)
    if kind == "text":
        from jeffreys.io.readers import delimited

        return delimited.read(raw, request)
    if kind == "workbook":
        from jeffreys.io.readers import workbook

        return workbook.read(bytes(raw), request)
    return typed.read(bytes(raw), kind, request)


def _content(path: Path, request: sheet.Request) -> tuple[bytes | mmap.mmap | None, str]:
    """The bytes, unpacked if they are gzipped, and the name of their format. Parquet on a disk is not loaded."""
    raw = _piped(sys.stdin) if path == STANDARD_INPUT else _stored(path, request)
    if raw is None:
        return None, "Parquet"
    if raw[:2] == b"\x1f\x8b":
        raw = gzip.GzipFile(fileobj=io.BytesIO(raw)).read(sheet.LARGEST_BYTES + 1)
    request.check_size(len(raw))
    for kind, start in _NOT_READ.items():
        if re.match(start, raw):
            raise InputError(f"{request.name} is {kind}, which is not read. Save the table as CSV, XLSX or Parquet.")
    return raw, next((kind for kind, start in _READ.items() if re.match(start, raw)), "text")


def _stored(path: Path, request: sheet.Request) -> bytes | mmap.mmap | None:
    if path.is_dir():
        return None
    if "\0" in str(path) or (path.exists() and not path.is_file()):
        raise InputError(f"{str(path)!r} is not an ordinary file. Save the data to one, or give - for standard input.")
    with path.open("rb") as file:
        if re.match(_READ["Parquet"], file.peek()):
            return None
        request.check_size(size := path.stat().st_size)
        return file.read() if size < _MAPPED_BYTES else mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


@functools.lru_cache(1)
def _piped(stream: TextIO | None) -> bytes:
    """A pipe can be read only once, and a formula may ask for the names before the columns."""
    if stream is None or stream.isatty():
        raise InputError("Nothing is piped to standard input. Give the path of a data file.")
    return stream.buffer.read(sheet.LARGEST_BYTES + 1)

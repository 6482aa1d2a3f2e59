"""Get a file's bytes, and tell its format by the first of them, since instruments export text as .xls."""

import functools
import gzip
import io
import mmap
import re
import sys
from pathlib import Path
from typing import TextIO

from jeffreys.errors import InputError
from jeffreys.io import sheet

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


def is_scanned(path: Path) -> bool:
    """Whether this is Parquet on a disk, which is never loaded."""
    if path == STANDARD_INPUT:
        return False
    if "\0" in str(path) or (path.exists() and not path.is_file() and not path.is_dir()):
        raise InputError(f"{str(path)!r} is not an ordinary file. Save the data to one, or give - for standard input.")
    if path.is_dir():
        return True
    with path.open("rb") as file:
        return bool(re.match(_READ["Parquet"], file.read(8)))


def content(path: Path, request: sheet.Request) -> tuple[bytes | mmap.mmap, str]:
    """The bytes, unpacked if they are gzipped, and the name of their format."""
    raw = _piped(sys.stdin) if path == STANDARD_INPUT else _stored(path, request)
    if raw[:2] == b"\x1f\x8b":
        raw = gzip.GzipFile(fileobj=io.BytesIO(raw)).read(sheet.LARGEST_BYTES + 1)
    request.check_size(len(raw))
    for kind, start in _NOT_READ.items():
        if re.match(start, raw):
            raise InputError(f"{request.name} is {kind}, which is not read. Save the table as CSV, XLSX or Parquet.")
    return raw, next((kind for kind, start in _READ.items() if re.match(start, raw)), "text")


def _stored(path: Path, request: sheet.Request) -> bytes | mmap.mmap:
    request.check_size(size := path.stat().st_size)
    with path.open("rb") as file:
        return file.read() if size < _MAPPED_BYTES else mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


@functools.lru_cache(1)
def _piped(stream: TextIO | None) -> bytes:
    """A pipe can be read only once, and a formula may ask for the names before the columns."""
    if stream is None or stream.isatty():
        raise InputError("Nothing is piped to standard input. Give the path of a data file.")
    return stream.buffer.read(sheet.LARGEST_BYTES + 1)

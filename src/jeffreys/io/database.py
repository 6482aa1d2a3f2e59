"""The private DuckDB database in which files are reduced and written, and the quoting of text for it."""

import ctypes
import functools
import glob
import os
import tempfile
import uuid
import weakref
from collections.abc import Callable, Iterable
from pathlib import Path

import duckdb

from jeffreys.numerics.blocks import thread_count

Connection = duckdb.DuckDBPyConnection


def connect() -> Connection:
    """A connection of its own. Its temporary tables last as long as it, or a relation on it, does."""
    return _database(os.getpid()).cursor()


@functools.cache
def _database(process: int) -> Connection:
    """Opening a database takes longer than reading a small file, so each process opens one."""
    settings: dict[str, str | bool | int | float | list[str]] = {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        # Its time grows as the square of the number of columns.
        "disabled_optimizers": "common_subexpressions",
        "enable_external_file_cache": False,
        # Pairing 1e8 rows by id would otherwise hold them all; past this, DuckDB works on disk.
        "memory_limit": "1200MB",
        "threads": thread_count(),
        # By default DuckDB would spill the user's rows into the working folder.
        "temp_directory": str(Path(tempfile.gettempdir(), f"jeffreys-{process}-{uuid.uuid4().hex}")),
    }
    opened = duckdb.connect(config=settings)
    if hasattr(os, "register_at_fork"):
        # A forked child must never close its copy: it would wait for ever on threads that only the parent has.
        os.register_at_fork(after_in_child=functools.partial(_keep_open, weakref.ref(opened)))
    return opened


def _keep_open(inherited: Callable[[], Connection | None]) -> None:
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(inherited()))


def literal(text: str) -> str:
    """Text as an SQL string."""
    quoted = "'" + text.encode(errors="replace").decode().replace("'", "''") + "'"
    return "(" + quoted.replace("\0", "' || chr(0) || '") + ")" if "\0" in text else quoted


def literals(texts: Iterable[str]) -> str:
    """Texts as an SQL list."""
    return f"[{', '.join(map(literal, texts))}]"


def identifier(name: str) -> str:
    """A name as an SQL identifier."""
    return '"' + name.replace('"', '""') + '"'


def exact_paths(*paths: Path) -> str:
    """An SQL list of local files, none of which DuckDB can take for a URL or a pattern."""
    return literals(glob.escape(str(path.absolute())) for path in paths)

"""Scan a Parquet file, or the folder of them that Spark writes, without loading it."""

import re
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
from pyarrow import parquet

from jeffreys.errors import InputError
from jeffreys.io import database
from jeffreys.io.cleaning import numbers
from jeffreys.options import FileOptions

_FLOATS = {"float", "double", "decimal"}
_INTEGERS = {sign + size for sign in ("", "u") for size in ("tinyint", "smallint", "integer", "bigint", "hugeint")}
_NESTED = {"list", "array", "struct", "map", "union", "variant"}
_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"


class Scan:
    """The columns of the parts, and those that the folders below `path` spell out, such as arm=drug."""

    def __init__(self, path: Path) -> None:
        self.parts = _parts(path) if path.is_dir() else [path]
        with self.parts[0].open("rb") as file:
            self.schema = parquet.ParquetFile(file).schema_arrow
        # Without can_have_nan, DuckDB trusts statistics that leave NaN out.
        self.sql = f"""read_parquet({database.exact_paths(*self.parts)}, hive_partitioning = false,
            union_by_name = {len(self.parts) > 1}, binary_as_string = true, can_have_nan = true)"""
        self.connection = database.connect()
        found = self.connection.sql(f"from {self.sql}")
        # DuckDB renames the second of n and N, so the names are taken from the file.
        self.names = [*self.schema.names, *found.columns[len(self.schema) :]]
        self.fields, self.kinds = list(map(database.identifier, found.columns)), [kind.id for kind in found.types]
        keys = [dict(f.split("=", 1) for f in part.relative_to(path).parts[:-1] if "=" in f) for part in self.parts]
        for key in dict.fromkeys(key for own in keys for key in own if unquote(key) not in self.names):
            values = [unquote(own.get(key, _NO_PARTITION)) for own in keys]
            whole = all(re.fullmatch(f"0|-?[1-9][0-9]{{0,17}}|{_NO_PARTITION}", value) for value in values)
            value = f"nullif({database.literals(values)}[file_index::bigint + 1], '{_NO_PARTITION}')"
            self.names.append(unquote(key))
            self.kinds.append("bigint" if whole else "varchar")
            self.fields.append(f"{value}::{self.kinds[-1]}")

    def column(self, at: int, is_number: bool, options: FileOptions) -> str:
        """SQL for a column, with null for missing values. Labels are exact, and text stays text."""
        field, kind = self.fields[at], self.kinds[at]
        if kind in _NESTED or (is_number and kind not in {"varchar", "boolean", *_FLOATS, *_INTEGERS}):
            needed = "numbers" if is_number else "labels"
            raise InputError(f"Column {self.names[at]!r} holds {kind} values, not {needed}. Convert it first.")
        if kind in {"boolean", *_FLOATS, *_INTEGERS}:
            tidy = field if is_number else f"{field}::double + 0"  # as a label, −0 is 0
            value = f"case when not isnan({field}) then {tidy} end" if kind in _FLOATS else field
            value += "::double" * is_number
            codes = numbers.codes(options)
            return (
                f"case when not list_contains({codes}::double[], {field}::double) then {value} end" if codes else value
            )
        zoned = kind == "timestamp with time zone"  # DuckDB would show it in the machine's own zone
        text = f"make_timestamp(epoch_us({field}))::varchar || '+00'" if zoned else f"{field}::varchar"
        listed = database.literals(options.get("missing") or ())
        return f"case when not list_contains({listed}, {text}) then {text} end" if options.get("missing") else text

    def order(self, at: int) -> list[Any] | None:
        """The labels of an ordered category."""
        if at >= len(self.schema) or not (pa.types.is_dictionary(kind := self.schema.types[at]) and kind.ordered):
            return None
        with self.parts[0].open("rb") as file:
            batches = parquet.ParquetFile(file).iter_batches(columns=[self.names[at]])
            return next((batch.column(0).dictionary.to_pylist() for batch in batches), None)


def _parts(folder: Path) -> list[Path]:
    """The data files, without the hidden ones in which writers keep checksums and unfinished work."""
    found = sorted(folder.rglob("*"))
    if any(
        log.name == "_delta_log" and log.is_dir()
        for log in [*found, *(p / "_delta_log" for p in folder.resolve().parents)]
    ):
        raise InputError(
            f"{folder.name} holds parts of a Delta table, which keeps deleted rows. Read it as a data frame."
        )
    visible = (p for p in found if p.is_file() and not any(name[0] in "._" for name in p.relative_to(folder).parts))
    parts = [path for path in visible if path.suffix.lower() == ".parquet" or _starts_as_parquet(path)]
    if not parts:
        raise InputError(f"{str(folder)!r} is a folder with no Parquet files. Give the path of a data file.")
    return parts


def _starts_as_parquet(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"PAR1"

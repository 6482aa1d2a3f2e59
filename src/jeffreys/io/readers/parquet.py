"""Scan a Parquet file, or the folder of them that Spark writes, without loading it."""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import duckdb
import numpy as np
from pyarrow import parquet

from jeffreys.errors import InputError
from jeffreys.io import arrow, database
from jeffreys.io.cleaning import numbers
from jeffreys.io.cleaning.missing import MISSING_NUMBERS
from jeffreys.io.cleaning.spelling import CASTABLE
from jeffreys.io.sheet import Request, Sheet

_FLOATS = {"float", "double", "decimal"}
_INTEGERS = {sign + size for sign in ("", "u") for size in ("tinyint", "smallint", "integer", "bigint", "hugeint")}
_NESTED = {"list", "array", "struct", "map", "union", "variant"}
_THOUSANDS = "[-+]?[1-9][0-9]{0,2}[.][0-9]{3}"
_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"


@contextmanager
def _as_system_errors() -> Iterator[None]:
    """DuckDB's errors as those that every reader raises."""
    try:
        yield
    except duckdb.Error as error:
        raise (MemoryError if isinstance(error, duckdb.OutOfMemoryException) else OSError)(str(error)) from None


class Scan:
    """The columns of the parts, and those that the folders below `path` spell out, such as arm=drug."""

    @_as_system_errors()
    def __init__(self, path: Path, request: Request) -> None:
        self.parts, self.request = _parts(path) if path.is_dir() else [path], request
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

    @_as_system_errors()
    def relation(self, at: Mapping[str, int], measured: Collection[str], either: Collection[str]) -> Any:
        """The columns under their roles. None if `skip` needs the rows' order, or numbers held as text the grammar."""
        texts = {at[role] for role in measured if self.kinds[at[role]] == "varchar"}
        if self.request.skip or not all(map(self._is_plain, texts)):
            return None
        labels = {role: self._column(at[role], False) for role in at if role not in measured}
        for text in texts:
            self.fields[text], self.kinds[text] = f"try_cast({self._column(text, False)} as double)", "double"
        selected = [f"{labels.get(r) or self._column(at[r], True)} as {database.identifier(r)}" for r in at]
        if self.request.missing is None:
            self._check_codes([at[r] for r in (*measured, *either) if self.kinds[at[r]] in _FLOATS | _INTEGERS])
        return self._select(", ".join(selected))

    @_as_system_errors()
    def loaded(self) -> Sheet:
        """Where no columns are named, they are to be shown, and keep their types."""

        @_as_system_errors()
        def fetch(at: int) -> arrow.Array:
            column = self._column(at, False) if self.request.wanted else self.fields[at]
            return arrow.joined(self._select(column).to_arrow_table()[0])

        return Sheet(self.names, fetch, 1 + np.arange(self._select("count(*)").fetchall()[0][0]), order=self.order)

    def _select(self, columns: str) -> Any:
        return self.connection.sql(f"select {columns} from {self.sql}")

    def _is_plain(self, at: int) -> bool:
        """Whether a column of text holds only numbers such as -1234.5, whose point cannot be a thousands mark."""
        cells = self._select(f"{self._column(at, False)} as x")
        gaps = database.literals(sorted(MISSING_NUMBERS))
        other = f"not regexp_full_match(x, '{CASTABLE}') and lower(trim(x)) not in {gaps}"
        if self.request.decimal == "," or cells.filter(other).limit(1).fetchall():
            return False
        pointed = cells.filter("contains(x, '.') and try_cast(x as double) is not null")
        proof = pointed.filter(f"not regexp_full_match(x, '{_THOUSANDS}')")
        return bool(self.request.decimal or proof.limit(1).fetchall() or not pointed.limit(1).fetchall())

    def _check_codes(self, columns: list[int]) -> None:
        """Parquet records each column's least and greatest value, so only a column that looks doubtful is read."""
        recorded = f"""
            select path_in_schema, [min(low), max(high)] from (
                select path_in_schema, try_cast(stats_min_value as double) low, try_cast(stats_max_value as double) high
                from parquet_metadata({database.exact_paths(*self.parts)})
                where type != 'BYTE_ARRAY'  -- the ends of text are not those of its numbers
            ) group by all having count(low + high) = count(*)"""
        ends = dict(self.connection.sql(recorded).fetchall()) if columns else {}
        for at in columns:
            name, values = self.names[at], self._select(f"{self._column(at, True)} as x")
            for end in sorted(numbers.NINES & {*(ends.get(name) or values.aggregate("min(x), max(x)").fetchall()[0])}):
                (others,) = values.filter(f"abs(x) != {abs(end)}").aggregate("count(x), min(x), max(x)").fetchall()
                if problem := numbers.doubt_about(end, *others):
                    raise InputError(f"Column {name!r}: {end:.15g} {problem}")

    def _column(self, at: int, is_number: bool) -> str:
        """SQL for a column, with null for missing values. Labels are exact, and text stays text."""
        field, kind = self.fields[at], self.kinds[at]
        if kind in _NESTED or (is_number and kind not in {"varchar", "boolean", *_FLOATS, *_INTEGERS}):
            needed = "numbers" if is_number else "labels"
            raise InputError(f"Column {self.names[at]!r} holds {kind} values, not {needed}. Convert it first.")
        if kind in {"boolean", *_FLOATS, *_INTEGERS}:
            number = f"{field}::double" if is_number else f"{field}::double + 0"  # as a label, −0 is 0
            value = number if is_number or kind in _FLOATS else field
            gaps = [f"isnan({field})"] * (kind in _FLOATS)
            gaps += [f"{number} = '{code}'" for code in numbers.codes(self.request)]
        else:
            zoned = kind == "timestamp with time zone"  # DuckDB would show it in the machine's own zone
            value = f"make_timestamp(epoch_us({field}))::varchar || '+00'" if zoned else f"{field}::varchar"
            gaps = [f"{value} = {database.literal(code)}" for code in self.request.missing or ()]
        return f"case when not ({' or '.join(gaps)}) then {value} end" if gaps else value

    def order(self, at: int) -> list[Any] | None:
        """The labels of an ordered category."""
        if at >= len(self.schema) or not getattr(self.schema.field(at).type, "ordered", False):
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

"""A file's clean table, as `jeffreys read` shows and writes it."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from jeffreys.errors import InputError
from jeffreys.results.display import Columns, DataFrame, Grid, Result, View

if TYPE_CHECKING:
    import pandas as pd

_ROWS_SHOWN = 20


class CleanTable(Result):
    """What `jf.read` gave for the file `source`."""

    def __init__(self, frame: DataFrame, source: Path) -> None:
        self.frame, self.source = frame, source

    def columns(self) -> Columns:
        for name in self.frame.columns[self.frame.columns.duplicated()]:
            raise InputError(f"There is more than one column {name!r}, which JSON cannot hold. Rename all but one.")
        return {str(name): _cells(column) for name, column in self.frame.items()}

    def to_frame(self) -> DataFrame:
        return self.frame.astype(dict.fromkeys(self.frame.select_dtypes("category"), object))

    def to_dict(self) -> dict[str, Any]:
        return {"columns": self.columns(), "notes": self.frame.attrs["notes"]}

    def view(self) -> View:
        size, width = self.frame.shape
        shown = [list(map(_text, _cells(column))) for _, column in self.frame.head(_ROWS_SHOWN).items()]
        caption = f"The first {_ROWS_SHOWN} rows" if size > _ROWS_SHOWN else ""
        grid = Grid(list(self.frame.columns), list(zip(*shown, strict=True)), caption, labels=0)
        notes = self.frame.attrs["notes"] or ["No row was left out, and no labels were merged."]
        return View(f"Clean table: {size:,} rows, {width:,} columns", grids=[grid], notes=notes)


def _cells(column: "pd.Series[Any]") -> list[Any]:
    return [None if absent else cell for cell, absent in zip(column.tolist(), column.isna(), strict=True)]


def _text(cell: object) -> str:
    return f"{cell:.10g}" if isinstance(cell, float) else "" if cell is None else str(cell)

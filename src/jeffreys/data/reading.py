"""A whole file as a frame."""

import os
from pathlib import Path
from typing import Unpack

from jeffreys import checks
from jeffreys.data import table
from jeffreys.errors import InputError
from jeffreys.io import files
from jeffreys.options import FileOptions
from jeffreys.results.display import DataFrame, Exclusion


def read(path: str | os.PathLike[str], **file: Unpack[FileOptions]) -> DataFrame:
    """The clean table in a file, as the analyses see it. `frame.attrs["notes"]` says what was done to it.

    A column holds numbers if all its cells are numbers, and otherwise labels.

    Args:
        path: A file in any format that the analyses read, or "-" for standard input.
        **file: How to read it; see `FileOptions`.

    Examples:
        >>> table = jf.read("examples/typed.csv")
        >>> table.shape, sorted(set(table["Arm"]))
        ((9, 3), ['Caffeine', 'Placebo'])
    """
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"path must be the name of a file, not a {type(path).__name__}.")
    checks.file_options(file, path)
    frame = files.clean_table(Path(path), file)
    if (where := file.get("where")) is None:
        return frame
    kept = frame[table.meeting(frame, where)].reset_index(drop=True)
    kept.attrs["notes"] = [*frame.attrs["notes"], f"Where {Exclusion(where, len(frame) - len(kept))}."]
    return kept

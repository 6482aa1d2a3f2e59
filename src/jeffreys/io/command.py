"""The `read` command."""

from pathlib import Path
from typing import Any

import jeffreys as jf
from jeffreys.command import Command


def _table(data: Path, **file: Any) -> Any:
    from jeffreys.io.clean_table import CleanTable

    return CleanTable(jf.read(data, **file), data)


READ = Command(
    "read",
    """Show the clean table in a file, and what was done to it.

    For example:

        jeffreys read examples/typed.csv
        jeffreys read examples/typed.csv --output clean.xlsx
    """,
    run=_table,
)

"""The `read` command."""

from pathlib import Path

import jeffreys as jf
from jeffreys.cli.shared import READING, Reading


def read(file: Path, /, *, json: bool = False, output: Path | None = None, reading: Reading = READING) -> None:
    """Show the clean table in a file, and what was done to it.

    For example:

        jeffreys read examples/typed.csv
        jeffreys read examples/typed.csv --output clean.xlsx

    Args:
        file: The data file, or - for standard input.
        json: Print every row, and the notes, as JSON.
        output: Also write the table to this .csv, .xlsx, .parquet or .json file.
    """
    from jeffreys.io import atomic, writers
    from jeffreys.io.clean_table import CleanTable

    if output:
        writers.checked_extension(output)
        atomic.check_target(output, file)
    table = CleanTable(jf.read(file, **reading.options()), file)
    if output:
        jf.write(table, output)
    print(table.to_json() if json else table)


COMMANDS = (read,)

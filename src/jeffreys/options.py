"""Option types and defaults that the library and the command share."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, TypedDict

from numpy.typing import ArrayLike

from jeffreys.command import Option

Alternative = Annotated[
    Literal["two-sided", "greater", "less"], Option("The direction of H1. A one-sided test truncates the prior.")
]
Column = Annotated[ArrayLike | str, Option(names_columns=True, is_one_word=True)]
"""Values, or the name of their column in `data`."""
Outcomes = Annotated[ArrayLike | str | Sequence[str], Option(names_columns=True)]
"""Values, or the names of one or more columns in `data`."""
Reported = Annotated[ArrayLike | str, Option(names_columns=True)]
"""Reported numbers, or the name of their column in `data`."""
By = Annotated[
    ArrayLike | Sequence[str] | None, Option("Run one test for each value of these columns.", names_columns=True)
]
Levels = Annotated[
    Sequence[Any] | None, Option("The two groups to compare, in order. By default there must be two, which are sorted.")
]
Sampling = Literal["poisson", "joint", "rows", "columns"]
BaselinePrior = Literal["jeffreys", "normal"]
Unit = Literal["trial", "row"]

MEDIUM_SCALE = 0.5**0.5
"""The default scale of the Cauchy prior on a standardised effect."""

ERROR_MATTERS = 1.25
"""Defaults give up a simpler model whose standard error is off by this factor: its 95% intervals cover 88%."""


class FileOptions(TypedDict, total=False):
    """Reading the data.

    `where` also applies to a frame, and the others only to a file.

    Attributes:
        where: Use only the rows that meet this condition, such as "age >= 18 and arm != 'pilot'".
        sheet: The name of a workbook's sheet, or its position counted from 1.
        encoding: The encoding of a text file, such as "cp1250", where labels look wrong without it.
        decimal: The decimal mark, for a file whose numbers could be read either way.
        missing: The cells that mean a missing value, such as -999. An empty cell always does.
        labels: Whether labels that differ only in letter case stay apart ("exact") or are merged ("fold").
        skip: The lines, or rows of a sheet, to leave out, counted from 1.
        accept: The lines to take as they stand, although they look like a summary or a header.
    """

    where: str | None
    sheet: str | int | None
    encoding: str | None
    decimal: Literal[".", ","] | None
    missing: Sequence[str] | None
    labels: Literal["exact", "fold"] | None
    skip: Sequence[int] | None
    accept: Sequence[int] | None

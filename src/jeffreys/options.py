"""Option types and defaults that the library and the command share. Imports no numerical library."""

from collections.abc import Sequence
from typing import Literal, TypedDict

Alternative = Literal["two-sided", "greater", "less"]
Sampling = Literal["poisson", "joint", "rows", "columns"]
BaselinePrior = Literal["jeffreys", "normal"]
Unit = Literal["trial", "row"]

MEDIUM_SCALE = 0.5**0.5
"""The default scale of the Cauchy prior on a standardised effect."""

VARIANCE_PRIOR = 1.0
"""With unequal variances, the default shape of the beta prior on one group's share of the precision."""


class FileOptions(TypedDict, total=False):
    """How to read `data` when it is a path.

    Attributes:
        sheet: The name of a workbook's sheet, or its position counted from 1.
        encoding: The encoding of a text file, such as "cp1250", where labels look wrong without it.
        decimal: The decimal mark, for a file whose numbers could be read either way.
        missing: The cells that mean a missing value, such as -999. An empty cell always does.
        labels: Whether labels that differ only in letter case stay apart ("exact") or are merged ("fold").
        skip: The lines, or rows of a sheet, to leave out, counted from 1.
        accept: The lines to take as they stand, although they look like a summary or a header.
    """

    sheet: str | int | None
    encoding: str | None
    decimal: Literal[".", ","] | None
    missing: Sequence[str] | None
    labels: Literal["exact", "fold"] | None
    skip: Sequence[int] | None
    accept: Sequence[int] | None

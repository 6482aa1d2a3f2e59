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
        encoding: The encoding of a text file, if it is not UTF-8, UTF-16 or cp1252.
        decimal: The decimal mark, for a file whose numbers could be read either way.
        missing: The cells that mean a missing value, in place of the usual spellings. An empty cell always does.
    """

    sheet: str | int | None
    encoding: str | None
    decimal: Literal[".", ","] | None
    missing: Sequence[str] | None

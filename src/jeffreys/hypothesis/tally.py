"""Which groups were tested, and what became of the others and of their rows."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jeffreys.data.samples import Samples
from jeffreys.errors import InputError
from jeffreys.numerics.blocks import Floats
from jeffreys.results.display import Value


@dataclass(frozen=True)
class Tally:
    """Which groups were tested, and what became of their rows."""

    n: Value
    dropped: Value = 0
    """Rows left out for missing values."""
    excluded: Value = 0
    """Rows of other groups than the two in `levels`."""
    keys: dict[str, NDArray[Any]] = field(default_factory=dict)
    note: Value = ""
    """Why a group could not be tested, or ""."""
    caution: Value = ""
    """A trouble with a group's data that the model cannot allow for, with the better analysis, or ""."""
    samples: Samples | None = field(default=None, kw_only=True)
    """For a test of measurements, their sizes, means and sds."""
    raw_error: Value = field(default=np.nan, kw_only=True)
    """The standard error of their mean, or of the difference of their means."""


def reasons(faults: Iterable[tuple[Any, str]]) -> tuple[Any, Any]:
    """For each group the first reason why it cannot be tested, and whether there is one. One test raises instead."""
    note: Any = ""
    failed: Any = np.False_
    for condition, reason in faults:
        if condition is not np.False_ and np.count_nonzero(condition):
            if not np.ndim(condition):
                raise InputError(reason)
            note = np.where(condition & ~failed, np.array(reason, object), note)
            failed = failed | condition
    return note, failed


def worded(condition: Any, text: str) -> Any:
    """`text` for the groups in which `condition` holds, and "" for the others."""
    return np.array(["", text], object)[np.asarray(condition, np.intp)] if np.count_nonzero(condition) else ""


def blanked(failed: Any, *arrays: Floats) -> tuple[Floats, ...]:
    """The arrays with NaN for the groups that `failed`."""
    return tuple(np.where(failed, np.nan, array) for array in arrays) if np.ndim(failed) else arrays

"""The data behind a test, group by group: sizes with means or rates. Arrays have the groups on their last axis."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy import special

from jeffreys.numerics.blocks import ONE, Floats
from jeffreys.results import words
from jeffreys.results.display import Columns, Grid

MOST_ABREAST = 6
"""The tests of a batch each get one row of a table or a plot, which has room for this many groups."""
UPPER_END = 0.975


@dataclass(frozen=True)
class Groups(ABC):
    """What the groups of one test, or of several, have in common."""

    labels: Mapping[str, Sequence[str]]
    """The columns that name the groups."""
    quantity: str
    """What is averaged or counted, for an axis."""

    legend: ClassVar[str]
    """What a cell of `cells` holds."""

    @abstractmethod
    def values(self) -> dict[str, Floats]:
        """The columns of numbers."""

    @abstractmethod
    def cells(self) -> list[str]:
        """Each group of each test in a few characters."""

    @abstractmethod
    def intervals(self) -> tuple[Floats, Floats, Floats]:
        """Each group's mean or rate, and the 95% interval that its own data give."""

    @property
    def names(self) -> list[str]:
        return [", ".join(parts) for parts in zip(*self.labels.values(), strict=True)]

    def columns(self, keys: Mapping[str, Any]) -> Columns:
        """A row for each group of each test, after the tests' `keys`."""
        values = self.values()
        shape = np.broadcast_shapes(*(value.shape for value in values.values()))
        named = [*((name, key[..., None]) for name, key in keys.items()), *self.labels.items()]
        columns: Columns = {}
        for name, labels in named:
            while name in columns or name in values:
                name += "_key"
            columns[name] = labels if isinstance(labels, np.ndarray) else np.array(labels, object)
        columns |= values
        return {
            name: c if c.shape == shape == shape[-1:] else np.broadcast_to(c, shape).ravel()
            for name, c in columns.items()
        }

    def abreast(self, keys: Mapping[str, Sequence[str]]) -> Grid | None:
        """A row for each test, with its groups side by side."""
        if (count := len(self.names)) > MOST_ABREAST:
            return None
        cells = self.cells()
        rows = zip(*keys.values(), *(cells[group::count] for group in range(count)), strict=True)
        return Grid([*keys, *self.names], list(rows), f"{self.legend}:", len(keys))


@dataclass(frozen=True)
class Means(Groups):
    """Samples of measurements."""

    n: Floats
    mean: Floats
    sd: Floats

    legend = "Mean (sd) and size"

    def values(self) -> dict[str, Floats]:
        return {"n": _whole(self.n), "mean": self.mean, "sd": np.where(self.n > 1, self.sd, np.nan)}

    def cells(self) -> list[str]:
        parts = zip(*(words.column(value.ravel().tolist()) for value in self.values().values()), strict=True)
        return [f"{mean} ({sd}), n = {n}" for n, mean, sd in parts]

    @np.errstate(all="ignore")
    def intervals(self) -> tuple[Floats, Floats, Floats]:
        margin = special.stdtrit(self.n - 1, UPPER_END) * self.sd / np.sqrt(self.n)
        return self.mean, self.mean - margin, self.mean + margin


@dataclass(frozen=True)
class Rates(Groups):
    """Counts, each out of a total."""

    count: Floats
    total: Floats
    expected: Floats | None = None
    """For the cells of a table, the counts that H0 expects."""
    design_effect: Floats = ONE

    legend = "Count of total (rate)"

    @property
    def rate(self) -> Floats:
        with np.errstate(invalid="ignore"):
            return self.count / self.total

    def values(self) -> dict[str, Floats]:
        if self.expected is None:
            return {"n": _whole(self.total), "successes": _whole(self.count), "rate": self.rate}
        return {"count": _whole(self.count), "rate": self.rate, "expected": self.expected}

    def cells(self) -> list[str]:
        parts = zip(*(a.ravel().tolist() for a in np.broadcast_arrays(self.count, self.total, self.rate)), strict=True)
        return [f"{words.given(count)}/{words.given(total)} ({words.rate(rate)})" for count, total, rate in parts]

    def intervals(self) -> tuple[Floats, Floats, Floats]:
        """Jeffreys's, which reach 0 or 1 where the observed rate does (Brown, Cai and DasGupta 2001)."""
        a, b = (count / self.design_effect + 0.5 for count in (self.count, self.total - self.count))
        lower, upper = (special.betaincinv(a, b, level) for level in (1 - UPPER_END, UPPER_END))
        return self.rate, np.minimum(lower, self.rate), np.maximum(upper, self.rate)


def _whole(counts: Floats) -> Any:
    return counts.astype(np.int64) if (counts < 2**63).all() else counts

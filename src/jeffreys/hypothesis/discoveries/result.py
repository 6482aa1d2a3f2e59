"""The result of `jf.discoveries`."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jeffreys.hypothesis import wording
from jeffreys.hypothesis.evidence import Evidence
from jeffreys.numerics.blocks import Floats, Indices, Mask
from jeffreys.results import words
from jeffreys.results.display import Columns, Grid, Plots, Result, Value, View

_ROWS_SHOWN = 20
_OWN = ("null_share", "local_fdr", "q_value", "discovery")


@dataclass(frozen=True, repr=False, eq=False)
class Discoveries(Result):
    """A batch of tests judged together. Arrays have the batch's shape, with NaN for a test that could not be run."""

    evidence: Evidence
    fdr: float
    null_share: float
    """The estimated share of tests whose H0 is true."""
    local_fdr: Floats
    """Each test's P(H0 | data), with `null_share` as the prior probability."""
    q_value: Floats
    """The lowest `fdr` at which each test is a discovery."""
    is_estimated: bool = True
    """Whether `null_share` comes from these tests, and was not given."""

    @cached_property
    def discovery(self) -> Mask:
        """Whether each test is a discovery."""
        return self.q_value <= self.fdr

    @cached_property
    def index(self) -> Indices:
        """The flat positions of the discoveries in the batch, strongest first."""
        found = np.flatnonzero(self.discovery)
        return found[np.argsort(-self.evidence.log_bf10.flat[found], kind="stable")]

    @property
    def count(self) -> int:
        """The number of discoveries."""
        return int(np.count_nonzero(self.discovery))

    @property
    def keys(self) -> dict[str, NDArray[Any]]:
        """The values of the `by` columns for the discoveries, strongest first."""
        return {name: key[self.index] for name, key in self.evidence.keys.items()}

    @property
    def dropped(self) -> Value:
        """The rows that each test left out for missing values."""
        return self.evidence.dropped

    def columns(self) -> Columns:
        batch = {(f"{name}_key" if name in _OWN else name): v for name, v in self.evidence.columns().items()}
        return batch | {name: getattr(self, name) for name in _OWN}

    def descriptive_columns(self) -> Columns:
        return self.evidence.descriptive_columns()

    def descriptive_grid(self, most: int) -> Grid | None:
        shown = self.index[:_ROWS_SHOWN]
        groups = self.evidence.groups(np.unravel_index(shown, self.q_value.shape))
        return groups.abreast(wording.names_of(self.evidence.keys, shown)) if groups and self.count else None

    def view(self) -> View:
        batch, shown = self.evidence.view(), self.index[:_ROWS_SHOWN]
        tested = np.count_nonzero(~np.isnan(self.q_value))
        basis = "an estimated" if self.is_estimated else "a given"
        facts = [
            *batch.facts,
            ("True nulls", f"{basis} {self.null_share:.1%} of the {words.counted(tested, 'test')} that ran"),
            ("Discoveries", f"{self.count:,}, at a false discovery rate of {words.given(self.fdr)}"),
        ]
        if not self.count:
            nearest = f"The first discovery would need a rate of {words.chance(np.nanmin(self.q_value))}."
            return View(batch.title, facts, notes=[nearest, *batch.notes])
        labels = {name: key[shown] for name, key in self.evidence.keys.items()} or {"test": shown}
        figures = {
            "n": map(words.given, self.evidence.n.flat[shown]),
            f"observed {self.evidence.description.effect}": map(words.number, self.evidence.estimate.flat[shown]),
            "BF10": map(words.from_log, self.evidence.log_bf10.flat[shown]),
            "local fdr": map(words.chance, self.local_fdr.flat[shown]),
            "q": map(words.chance, self.q_value.flat[shown]),
        }
        rows = list(zip(*(map(str, key) for key in labels.values()), *figures.values(), strict=True))
        caption = f"The {_ROWS_SHOWN} strongest discoveries:" if self.count > _ROWS_SHOWN else "The discoveries:"
        meaning = (
            "The local fdr is P(H0 | data) given the share of true nulls, and q is the lowest rate at which the test "
            "is a discovery."
        )
        return View(
            batch.title, facts, [Grid([*labels, *figures], rows, caption, len(labels))], [meaning, *batch.notes]
        )

    def conclusion(self) -> str:
        tests = words.counted(np.count_nonzero(~np.isnan(self.q_value)), "test")
        return (
            f"At a false discovery rate of {words.given(self.fdr)}, {self.count:,} of {tests} can be declared real. "
            f"H0 is {'estimated' if self.is_estimated else 'taken'} to be true in "
            f"{words.percent(self.null_share)} of them all."
        )

    def plots(self) -> Plots:
        from jeffreys.hypothesis.discoveries import plots

        return plots.of_discoveries(self)

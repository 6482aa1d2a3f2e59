"""An experiment's sums as the rows of its table: one for each group, metric and arm."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from jeffreys.data.arms import Sums
from jeffreys.data.summary import UNKEYED
from jeffreys.experiments.comparisons import Comparisons, Metric, compare
from jeffreys.experiments.test import LiftTest
from jeffreys.hypothesis.priors import StudentPrior
from jeffreys.hypothesis.tally import blanked, reasons
from jeffreys.numerics.blocks import Floats, Indices, Mask, choose

_IMBALANCE = -special.ndtri(1e-6 / 2)
"""Chance alone puts a covariate this far off once in a million comparisons."""
IMBALANCED = (
    "Its covariate differs between the arms far beyond chance (p < 1e-6). Either the treatment changed it, or the arms "
    "were not randomised. Use a covariate from before the experiment, and check the assignment."
)
NO_LIFT = "A mean is zero or the two differ in sign, so a lift has no meaning. Test the difference with ttest."
_CONSTANT = "The values are constant in both arms, so there is no variance to test against. Check the column."
_NOT_FINITE = "The values include infinity, are too large to square, or have a denominator that sums to 0."


@dataclass(frozen=True)
class Trial:
    """What was reduced. Arrays have an axis for the `by` groups if there are any, and the arms last."""

    metrics: list[Metric]
    sums: list[Sums]
    arms: list[Any]
    control: int
    keys: dict[str, NDArray[Any]]
    unkeyed: Mask | np.bool_
    sizes: Floats
    """The rows of each arm, and then those without one."""
    scale: Floats
    days: NDArray[Any] | None

    def rows(self, looks: int | slice = -1) -> "LiftRows":
        """The table at the last look, or at several one after the other. The control leads each metric."""
        each = (compare(m, sums.moments(looks), self.control) for m, sums in zip(self.metrics, self.sums, strict=True))
        stacked = [np.stack(parts, axis=-2) for parts in zip(*each, strict=True)]
        present = np.broadcast_to(self.sizes[..., None, :-1] > 0, stacked[0].shape)
        order = np.argsort(np.arange(len(self.arms)) != self.control, kind="stable")
        *outer, place = np.nonzero(present[..., order])
        index = (*outer, order[place])
        found = Comparisons(*(part[index] for part in stacked))
        unkeyed = np.asarray(self.unkeyed)[index[-3]] if self.keys else np.zeros(len(place), bool)
        compared = index[-1] != self.control
        note, failed = _faults(found, unkeyed, compared)
        log_ratio, error = blanked(failed | ~compared, found.log_ratio, found.error)
        counts = (
            np.round(found.n * found.mean),
            found.n,
            np.round(found.control_n * found.control_mean),
            found.control_n,
        )
        s1, n1, s2, n2 = blanked(failed | ~compared | ~found.is_binary, *counts)
        finite = np.isfinite(log_ratio) & (error > 0)
        normal = choose(finite, log_ratio, np.nan), choose(finite, error, np.nan)
        contrast = f"each arm against {self.arms[self.control]}"
        test = LiftTest(StudentPrior(0, "λ", self.scale), *normal, (s1, n1, s2, n2), contrast)
        return LiftRows(self, index, present.shape, found, test, np.broadcast_to(np.asarray(note, object), len(place)))


def _faults(found: Comparisons, unkeyed: Mask, compared: Mask) -> tuple[Any, Mask]:
    normal = ~found.is_binary
    faults = [
        (unkeyed, UNKEYED),
        (found.control_n == 0, "The control has no values."),
        (np.minimum(found.n, found.control_n) < 1 + normal, "There are too few values: each arm needs at least 2."),
        (normal & ~np.isfinite(found.difference + found.difference_error), _NOT_FINITE),
        (normal & (found.difference_error == 0) | ((found.mean == 0) & (found.control_mean == 0) & ~normal), _CONSTANT),
        (abs(found.imbalance) > _IMBALANCE, IMBALANCED),
        (normal & ~np.isfinite(found.log_ratio + found.error), NO_LIFT),
    ]
    note, failed = reasons((condition & compared, reason) for condition, reason in faults)
    return note, failed & compared


@dataclass(frozen=True)
class LiftRows:
    """Every array has one element for each row."""

    trial: Trial
    index: tuple[Indices, ...]
    """Each row's look and group if there are several, then its metric and its arm."""
    shape: tuple[int, ...]
    found: Comparisons
    test: LiftTest
    note: NDArray[Any]

    @property
    def is_control(self) -> Mask:
        return np.asarray(self.index[-1] == self.trial.control)

    def labels(self, taken: Any = ()) -> dict[str, NDArray[Any]]:
        """The columns that name each row. A key whose name is `taken` gets another."""
        metrics = np.array([metric.name for metric in self.trial.metrics], object)
        own = {"metric": metrics[self.index[-2]], "arm": np.array(self.trial.arms, object)[self.index[-1]]}
        keys = self.trial.keys.items()
        return {f"{name}_key" if name in (*own, *taken) else name: key[self.index[-3]] for name, key in keys} | own

    def by_arm(self, values: Floats) -> Floats:
        """A column laid out with the arms on a second axis, and NaN for those that are absent."""
        laid = np.full(self.shape, np.nan)
        laid[self.index] = values
        return laid.reshape(-1, self.shape[-1])

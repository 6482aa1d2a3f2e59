"""The predictions of a fitted generalised linear model."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from jeffreys import checks
from jeffreys.data.matrix import Coding, spread
from jeffreys.errors import AccuracyError
from jeffreys.expr.transforms import Variable
from jeffreys.linear.glm.families import FAMILIES, FamilyName
from jeffreys.linear.glm.response import offsets_of
from jeffreys.numerics.blocks import Floats, scalar
from jeffreys.numerics.roots import find_root
from jeffreys.options import FileOptions


@dataclass(frozen=True)
class Predictor:
    """`fitted` is η in each row of the data, or NaN. The complete rows have these `trials`, and so many `events`."""

    family: FamilyName
    coding: Coding
    shift: list[Variable]
    coef: Floats
    fitted: Floats
    trials: Floats
    events: float

    @cached_property
    @np.errstate(over="ignore")
    def correction(self) -> float:
        """What must be added to the intercept for the expected events to sum to the observed ones."""
        mean, eta = FAMILIES[self.family].mean, self.fitted[~np.isnan(self.fitted)]

        def excess(shift: Floats) -> Floats:
            return np.minimum(mean(eta + shift[:, None]) @ self.trials, 1e300) / self.events - 1

        for reach in (0.01, 1.0, 100.0):
            if not np.isnan(shift := find_root(excess, scalar(-reach), scalar(reach))):
                return float(shift)
        raise AccuracyError("No intercept makes the predicted and the observed events agree.")

    @np.errstate(over="ignore")
    def __call__(self, data: Any, file: FileOptions, corrected: bool) -> Floats:
        if data is None:
            checks.file_options(file, data)
            eta = self.fitted
        else:
            rows = self.coding.new_rows(data, file, *self.shift)
            eta = spread(self.coef[0] + self.coef[1:] @ self.coding.matrix(rows) + offsets_of(rows, self.shift), rows)
        return FAMILIES[self.family].mean(eta + (self.correction if corrected else 0))

"""How an experiment on a mean is planned: the log ratio is normal."""

from dataclasses import dataclass
from typing import SupportsFloat, cast

import numpy as np
from scipy import special

from jeffreys import checks
from jeffreys.errors import InputError
from jeffreys.experiments.test import LARGEST_LIFT, TYPICAL_LIFT, checked_lift
from jeffreys.hypothesis.planning import StatisticPlan, TwoGroups, grown_mean
from jeffreys.hypothesis.ztest import kernel
from jeffreys.numerics.blocks import Floats, scalar


@dataclass(frozen=True, kw_only=True)
class LiftPlan(StatisticPlan, TwoGroups):
    """The effect multiplies the control's values, whose mean is `baseline`, by 1 + lift."""

    name, symbol, meaning, states = "lift", "lift", "relative lift", 1

    baseline: float = np.nan
    sd: float = np.nan
    lift: SupportsFloat = TYPICAL_LIFT

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.baseline is LiftPlan.baseline or self.sd is LiftPlan.sd:
            raise InputError("To plan for a lift in a mean, give baseline and sd: the control's mean and its spread.")
        if self.side:
            raise InputError("An experiment tests for a lift either way. Leave out alternative.")
        self.settle(baseline=checks.positive("baseline", self.baseline), sd=checks.positive("sd", self.sd))
        self.settle(lift=scalar(checked_lift(self.lift)))

    def facts(self) -> list[tuple[str, str]]:
        test = f"Experiment, {self.hypotheses()}, on a mean of {self.baseline:.4g} with sd {self.sd:.4g}"
        prior = f"Normal on the log ratio of the means, with a typical lift of {100 * float(self.lift):.4g}%"
        return [("Test", test), ("Prior", prior)]

    @property
    def limits(self) -> tuple[float, float]:
        return -LARGEST_LIFT / (1 + LARGEST_LIFT), LARGEST_LIFT

    def standard_error(self, n: Floats) -> Floats:
        return self.sd / self.baseline * np.sqrt(sum(1 / size for size in self.sizes(n)))

    def log_bf(self, statistic: Floats, n: Floats) -> Floats:
        return kernel.log_bf(0, scalar(np.log1p(float(self.lift))), statistic, self.standard_error(n) ** -2)

    def tail(self, side: int, statistic: Floats, n: Floats, effect: Floats) -> Floats:
        return special.ndtr(side * (np.log1p(effect) / self.standard_error(n) - statistic))

    def advance(self, rng: np.random.Generator, state: Floats, before: Floats, n: Floats, effect: Floats) -> Floats:
        grown_mean(rng, state[0], before, n)
        return cast(Floats, state[0] * np.sqrt(n) + np.log1p(effect) / self.standard_error(n))

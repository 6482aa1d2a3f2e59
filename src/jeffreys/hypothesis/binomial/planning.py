"""How a binomial test is planned. The statistic is the number of successes."""

from dataclasses import dataclass

import numpy as np

from jeffreys.hypothesis.binomial import kernel
from jeffreys.hypothesis.planning import Region, StatisticPlan, count_bounds, count_tail
from jeffreys.numerics.blocks import Floats, choose, elementwise, scalar


@dataclass(frozen=True, kw_only=True)
class BinomialPlan(StatisticPlan):
    """The effect is the true rate."""

    name, symbol, meaning, states, least_n = "binomial", "θ", "success rate θ", 1, 1

    null: float = 0.5
    a: float = 1
    b: float = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        self.settle(**dict(zip(("null", "a", "b"), kernel.checked_prior(self.null, self.a, self.b), strict=True)))

    def facts(self) -> list[tuple[str, str]]:
        prior = f"θ ~ Beta({self.a:.4g}, {self.b:.4g})" + ", truncated to H1" * bool(self.side)
        return [("Test", f"Binomial test of {self.hypotheses()}"), ("Prior", prior)]

    @property
    def limits(self) -> tuple[float, float]:
        return 0, 1

    @property
    def null_effect(self) -> float:
        return self.null

    @property
    def unit(self) -> str:
        return "trials"

    @property
    def follows_p_value(self) -> bool:
        return False

    def standard_error(self, n: Floats) -> Floats:
        return np.sqrt(self.null * (1 - self.null) / n)

    def log_bf(self, statistic: Floats, n: Floats) -> Floats:
        prior = map(scalar, (self.null, self.a, self.b))
        return elementwise(lambda *counts: kernel.log_bf(self.side, *counts), statistic, n, *prior)

    def bounds(self, n: Floats, level: Floats) -> tuple[Floats, Floats]:
        return count_bounds(self.log_bf, level, self.side, n, scalar(self.null), n)

    def region(self, n: Floats, favoured: int) -> Region:
        chance, critical = super().region(n, favoured)
        return Region(chance, choose(np.isinf(critical) & (bool(self.side) | (critical < 0)), critical, np.nan))

    def tail(self, side: int, statistic: Floats, n: Floats, effect: Floats) -> Floats:
        return count_tail(side, statistic, n, effect)

    def advance(self, rng: np.random.Generator, state: Floats, before: Floats, n: Floats, effect: Floats) -> Floats:
        state[0] += rng.binomial(int(n - before), effect, state.shape[1])
        return np.asarray(state[0])

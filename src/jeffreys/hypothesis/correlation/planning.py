"""How a test of a correlation is planned. The statistic is t = r·√((n − 2)/(1 − r²))."""

from dataclasses import dataclass
from typing import cast

import numpy as np
from scipy import special

from jeffreys import checks
from jeffreys.hypothesis.correlation import kernel
from jeffreys.hypothesis.planning import StatisticPlan, chi_square
from jeffreys.numerics.blocks import Floats
from jeffreys.numerics.noncentral_tails import noncentral_cdf

_LARGEST_EFFECT = 0.999
_SCORES = np.linspace(-6.5, 6.5, 27)
"""Normal scores of a χ², for the trapezoid rule."""
_WEIGHTS = special.softmax(-(_SCORES**2) / 2)


@dataclass(frozen=True, kw_only=True)
class CorrelationPlan(StatisticPlan):
    """The pairs are bivariate normal."""

    name, symbol, meaning, states, least_n = "correlation", "ρ", "correlation ρ", 3, 3

    kappa: float = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        self.settle(kappa=checks.prior_scale("kappa", self.kappa))

    def facts(self) -> list[tuple[str, str]]:
        prior = f"(ρ + 1)/2 ~ Beta({1 / self.kappa:.4g}, {1 / self.kappa:.4g})" + ", truncated to H1" * bool(self.side)
        return [("Test", f"Pearson correlation, {self.hypotheses()}"), ("Prior", prior)]

    @property
    def limits(self) -> tuple[float, float]:
        return -_LARGEST_EFFECT, _LARGEST_EFFECT

    @property
    def unit(self) -> str:
        return "pairs"

    @property
    def batch(self) -> int:
        return 16

    def df(self, n: Floats) -> Floats:
        return n - 2

    def standard_error(self, n: Floats) -> Floats:
        return 1 / np.sqrt(n)

    def log_bf(self, statistic: Floats, n: Floats) -> Floats:
        total = statistic * statistic + self.df(n)
        return kernel.log_bf(
            self.side, np.float64(self.kappa) + 0 * n, statistic / np.sqrt(total), self.df(n) / total, n
        )

    def tail(self, side: int, statistic: Floats, n: Floats, effect: Floats) -> Floats:
        """Given x's sum of squares S ~ χ²(n − 1), t is noncentral with the shift √S·ρ/√(1 − ρ²)."""
        t, n, slope = (np.asarray(values)[..., None] for values in (statistic, n, _slope(effect)))
        shift = slope * np.sqrt(special.chdtri(n - 1, special.ndtr(_SCORES)))
        return noncentral_cdf(n - 2, -side * shift, -side * t) @ _WEIGHTS

    def advance(self, rng: np.random.Generator, state: Floats, before: Floats, n: Floats, effect: Floats) -> Floats:
        """The sums of squares and products of x and the noise in y grow by a Wishart matrix, which Bartlett factors."""
        xx, xe, ee = state
        added = n - max(before, np.ones(()))
        squares, along = chi_square(rng, added, len(xx)), rng.standard_normal(len(xx))
        xx += squares
        xe += np.sqrt(squares) * along
        ee += along * along + chi_square(rng, added - 1, len(xx))
        return cast(Floats, (_slope(effect) * xx + xe) * np.sqrt(self.df(n) / (ee * xx - xe * xe)))


def _slope(correlation: Floats) -> Floats:
    return correlation / np.sqrt(1 - correlation * correlation)

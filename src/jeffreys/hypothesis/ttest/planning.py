"""How a t test is planned: t is noncentral."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from jeffreys import checks
from jeffreys.errors import InputError
from jeffreys.hypothesis.planning import StatisticPlan, TwoGroups, chi_square, grown_mean
from jeffreys.hypothesis.priors import StudentPrior
from jeffreys.hypothesis.standardised import checked_prior
from jeffreys.hypothesis.ttest import kernel
from jeffreys.numerics.blocks import Floats, Mask
from jeffreys.numerics.noncentral_tails import noncentral_cdf
from jeffreys.options import MEDIUM_SCALE

_LARGEST_EFFECT = 100


@dataclass(frozen=True, kw_only=True)
class TPlan(StatisticPlan, TwoGroups):
    """The groups share one variance."""

    name, symbol, meaning, states = "t", "δ", "standardised effect δ", 2

    groups: int = 2
    scale: float = MEDIUM_SCALE
    location: float = 0
    prior_df: float = 1
    null_interval: ArrayLike | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if checks.single("groups", checks.numbers("groups", self.groups)) not in (1, 2):
            raise InputError(f"groups must be 1, for one sample or pairs, or 2, not {self.groups!r}.")
        if self.groups == 1 and self.ratio != 1:
            raise InputError("ratio needs two groups.")
        object.__setattr__(self, "groups", int(self.groups))
        self.settle(scale=self.prior.scale)

    @cached_property
    def prior(self) -> StudentPrior:
        return checked_prior(self.scale, self.location, self.prior_df, self.alternative, self.null_interval, True)

    def facts(self) -> list[tuple[str, str]]:
        design = "Two-sample" if self.groups == 2 else "One-sample or paired"
        test = f"{design} t test of {' against '.join(self.prior.hypotheses())}"
        return [("Test", test), ("Prior", f"{self.prior}, on the standardised effect")]

    @property
    def limits(self) -> tuple[float, float]:
        return -_LARGEST_EFFECT, _LARGEST_EFFECT

    @property
    def unit(self) -> str:
        return super().unit if self.groups == 2 else "observations or pairs"

    @property
    def batch(self) -> int:
        return 128 if self.prior.is_default else 8

    @property
    def follows_p_value(self) -> bool:
        return self.prior.is_default

    @property
    def borders(self) -> tuple[float, ...]:
        return self.prior.null_interval or super().borders

    def is_real(self, effect: Floats) -> Mask:
        low, high = self.prior.null_interval or (0, 0)
        return (effect > high) & (self.side >= 0) | (effect < low) & (self.side <= 0)

    def sizes(self, n: Floats) -> tuple[Floats, ...]:
        return super().sizes(n)[: self.groups]

    def df(self, n: Floats) -> Floats:
        return kernel.design(*self.sizes(n))[1]

    def standard_error(self, n: Floats) -> Floats:
        return 1 / np.sqrt(kernel.design(*self.sizes(n))[0])

    def log_bf(self, statistic: Floats, n: Floats) -> Floats:
        return kernel.log_bf_of_block(self.prior.regions, *self.prior.shape, statistic, *self.sizes(n))

    def tail(self, side: int, statistic: Floats, n: Floats, effect: Floats) -> Floats:
        return noncentral_cdf(self.df(n), -side * effect / self.standard_error(n), -side * statistic)

    def advance(self, rng: np.random.Generator, state: Floats, before: Floats, n: Floats, effect: Floats) -> Floats:
        """Two groups rotate into their differences, which carry the mean, and the rest, which only add a χ²."""
        noise, squares = state
        squares += grown_mean(rng, noise, before, n)
        squares += chi_square(rng, self.df(n) - (self.df(before) + 1 if before else 0), len(noise))
        t: Floats = (noise * np.sqrt(n) + effect / self.standard_error(n)) / np.sqrt(squares / self.df(n))
        return t

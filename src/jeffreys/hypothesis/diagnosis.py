"""What `Evidence` asks of a test, and what it gets back."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from jeffreys.numerics.blocks import Floats
from jeffreys.results import words
from jeffreys.results.display import Value, plain
from jeffreys.results.distribution import Distribution

ALPHA = 0.05


@dataclass(frozen=True)
class Description:
    """A test in words."""

    title: str
    """Such as "Paired t test"."""
    contrast: str
    """What is compared, with the names of columns and levels: "extra, drug1 − drug2". May be empty."""
    null: str
    alternative: str
    prior: str
    statistic: str
    """The symbol of the classical statistic."""
    effect: str = "δ"
    """The symbol or short name of the quantity whose posterior is given."""
    effect_meaning: str = "standardised effect"
    null_effect: float = 0.0
    null_interval: tuple[float, float] | None = None
    """Where H0 is an interval of effects, its ends."""
    unit: str = "observation"
    """What `n` counts."""
    scale_name: str = "scale"
    """The option that sets the prior's width."""
    quick_flip: bool = True
    """Whether the search for the scale that flips the verdict is quick enough to run whenever a result is printed."""

    @property
    def heading(self) -> str:
        """The test and what it compares."""
        return f"{self.title}: {self.contrast}" if self.contrast else self.title

    @property
    def effect_label(self) -> str:
        """The effect's meaning and symbol, for an axis."""
        meaning, symbol = self.effect_meaning, self.effect
        return f"{meaning[0].upper()}{meaning[1:]}{'' if symbol in meaning.split() or ' ' in symbol else f' {symbol}'}"

    @property
    def units(self) -> str:
        """What `n` counts, in the plural."""
        return words.counted(2, self.unit).removeprefix("2 ")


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


class History(NamedTuple):
    """The evidence as the data came in."""

    n: Floats
    log_bf10: Floats


HistorySource = Callable[[], History]


class CalibratedTest(NamedTuple):
    """The Villa–Walker test at α = 0.05. Its decision is the classical one, and `p_null` never exceeds `ceiling`."""

    p_null: Value
    reject: Value
    sigma: float
    ceiling: float


class Inference(Protocol):
    """Sufficient statistics joined to a prior. `analysis.base.Test` implements it."""

    @property
    def scale(self) -> Floats | None:
        """The prior's one scale, or None if it has none."""

    def describe(self) -> Description:
        """The test in words."""

    def log_bf10(self) -> Floats:
        """The evidence."""

    def at_scale(self, scale: Floats) -> Floats:
        """log BF10 had the prior another scale."""

    def statistic(self) -> Floats:
        """The classical statistic."""

    def df(self) -> Floats | None:
        """Its degrees of freedom, if it has any."""

    def log_p_value(self) -> Floats:
        """The log of its p-value."""

    def estimate(self) -> Floats:
        """The observed effect."""

    def standard_error(self) -> Floats:
        """The effect's standard error under H0."""

    def log_prior(self, effect: Floats) -> Floats:
        """The log density of the effect under H1, before the data."""

    def posterior(self) -> Distribution:
        """The effect under H1, after the data."""

    def two_sided(self) -> Self:
        """The same test with no direction in its prior: itself, unless it is one-sided."""

    def scale_landmarks(self) -> tuple[Floats, Floats, Floats]:
        """The widest scale at which BF10 = 1, the best log BF10 of any scale, and the scale that gives it."""

    def calibrated(self, log_p_value: Floats) -> CalibratedTest:
        """The Villa–Walker test."""


@dataclass(frozen=True, eq=False)
class Diagnosis:
    """Whether the Jeffreys–Lindley paradox is at work. Each part is computed on first use."""

    _test: Inference = field(repr=False)
    _log_p_value: Floats = field(repr=False)
    conflict: Value
    """Whether p < 0.05 while the Bayes factor favours H0."""

    @cached_property
    def _landmarks(self) -> tuple[Floats, Floats, Floats]:
        return self._test.scale_landmarks()

    @property
    def flip_scale(self) -> Value:
        """The widest prior scale at which BF10 = 1; NaN if there is none."""
        return plain(self._landmarks[0])

    @property
    def max_log_bf10(self) -> Value:
        """The best log BF10 that any prior scale gives."""
        return plain(self._landmarks[1])

    @property
    def best_scale(self) -> Value:
        """The scale that gives it; 0 where narrower is always better."""
        return plain(self._landmarks[2])

    @cached_property
    def calibrated(self) -> CalibratedTest:
        """The Villa–Walker test at α = 0.05."""
        return self._test.calibrated(self._log_p_value)


def significant(log_p_value: Floats) -> NDArray[np.bool_]:
    """Whether p < 0.05."""
    return np.exp(log_p_value) < ALPHA

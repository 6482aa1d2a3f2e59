"""Whether the Jeffreys–Lindley paradox is at work in a test."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

from jeffreys.numerics.blocks import Floats
from jeffreys.paradox.calibration import CalibratedTest, calibrated_test
from jeffreys.results.display import Value, plain


class Scalable(Protocol):
    """A test whose prior may be made narrower or wider."""

    def scale_landmarks(self) -> tuple[Floats, Floats, Floats]:
        """The widest scale at which BF10 = 1, the best log BF10 of any scale, and the scale that gives it."""


@dataclass(frozen=True, eq=False)
class Diagnosis:
    """Whether the Jeffreys–Lindley paradox is at work. Each part is computed on first use."""

    _test: Scalable = field(repr=False)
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
        return calibrated_test(self._log_p_value)

"""The prior of the effect under H1."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import cast

import numpy as np

from jeffreys.checks import anywhere
from jeffreys.hypothesis import effects
from jeffreys.numerics.blocks import ZERO, Floats, Mask, scalar
from jeffreys.options import MEDIUM_SCALE
from jeffreys.results import words
from jeffreys.results.distribution import half_line


@dataclass(frozen=True)
class EffectPrior(ABC):
    """A density of the effect. A one-sided H1 truncates it at `null`."""

    side: int
    """The sign of the effect under H1; 0 for both."""
    symbol: str
    null: float = field(default=0.0, kw_only=True)

    @abstractmethod
    def name(self) -> str:
        """The untruncated prior in words, such as "δ ~ Cauchy(0, 1)"."""

    @abstractmethod
    def logpdf(self, effect: Floats) -> Floats:
        """The log density after truncation."""

    @property
    def width(self) -> Floats | None:
        """The one number that says how wide the prior is, or None if there is none."""
        return None

    @property
    def support(self) -> tuple[float, float]:
        """The distances from the null that H1 allows."""
        return half_line(self.side)

    @property
    def relation(self) -> str:
        """The sign between the two sides of H1."""
        return "≠><"[self.side]

    def hypotheses(self) -> tuple[str, str]:
        """H0 and H1 in words."""
        null = words.given(self.null)
        return f"{self.symbol} = {null}", f"{self.symbol} {self.relation} {null}"

    def truncation(self) -> str:
        """The words that follow the name of a one-sided prior."""
        return f", truncated to {self.hypotheses()[1]}" if self.side else ""

    def __str__(self) -> str:
        return self.name() + self.truncation()


@dataclass(frozen=True)
class StudentPrior(EffectPrior):
    """A shifted Student's t, by default normal about zero. An interval H0 takes the part inside that interval."""

    scale: Floats
    location: Floats = ZERO
    df: Floats = field(default_factory=lambda: scalar(effects.NORMAL_DF))
    null_interval: effects.Segment | None = None
    is_default: bool = False
    """Whether this is a point null against a centred Cauchy prior, which has a faster route."""

    @property
    def width(self) -> Floats:
        return self.scale

    @property
    def is_usual(self) -> Mask:
        """Whether it is the Cauchy prior that a test has when given no option."""
        return cast(Mask, (self.scale == MEDIUM_SCALE) & self.is_default)

    @property
    def shape(self) -> effects.Prior:
        """The untruncated prior, as kernels take it."""
        return effects.Prior(self.scale, self.location, self.df)

    @property
    def regions(self) -> effects.Hypotheses:
        """Where each hypothesis puts the effect, as kernels take it."""
        return effects.Hypotheses(self.side, self.null_interval, self.is_default)

    @property
    def support(self) -> tuple[float, float]:
        """An interval test shows both hypotheses together."""
        return half_line(0 if self.null_interval else self.side)

    def logpdf(self, effect: Floats) -> Floats:
        return effects.log_prior(effect, self.support, self.shape)

    def name(self) -> str:
        scale, location = words.setting(self.scale, "scale"), words.setting(self.location, "location")
        if not anywhere(self.df != effects.NORMAL_DF):
            return f"{self.symbol} ~ Normal({location}, sd {scale})"
        if not anywhere(self.df != 1):
            return f"{self.symbol} ~ Cauchy({location}, {scale})"
        return f"{self.symbol} ~ t({location}, {scale}, df {words.setting(self.df, 'prior_df')})"

    def hypotheses(self) -> tuple[str, str]:
        if not self.null_interval:
            return super().hypotheses()
        outside = (self._range(*segment, "<", ">") for segment in self.regions.h1())
        return self._range(*self.null_interval, "≤", "≥"), " or ".join(outside)

    def truncation(self) -> str:
        return ", truncated to each hypothesis" if self.null_interval else super().truncation()

    def _range(self, low: float, high: float, below: str, above: str) -> str:
        if high == np.inf:
            return f"{self.symbol} {above} {words.given(low)}"
        start = "" if low == -np.inf else f"{words.given(low)} {below} "
        return f"{start}{self.symbol} {below} {words.given(high)}"

"""What a test must provide. `Evidence` makes the rest from it: tables, words, plots and the paradox diagnosis."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from scipy.special import log_ndtr

from jeffreys import checks
from jeffreys.errors import InputError
from jeffreys.hypothesis.priors import EffectPrior
from jeffreys.numerics import special
from jeffreys.numerics.blocks import Elementwise, Floats, Mask, elementwise, scalar
from jeffreys.paradox.flip import scale_landmarks
from jeffreys.results import words
from jeffreys.results.distribution import Distribution


class ScaleCurve(NamedTuple):
    """log BF10 as `function(scale, *args)` on blocks, and the widest scale at which it can be evaluated."""

    function: Elementwise
    args: tuple[Floats, ...]
    widest: float = checks.LARGEST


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
    compares_arms: bool = False
    """Whether the test compares two independent means, as an experiment does."""
    prior_is_on_effect: bool = True
    """False where the prior is on other parameters than the effect that is shown, such as a table's cells."""
    counted: bool = False
    """Whether the statistic is a count, which is shown in full."""
    claims: tuple[str, str] | None = None
    """H0 and H1 as clauses that can follow "evidence that". By default they speak of the effect."""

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
class Test(ABC):
    """Sufficient statistics joined to a prior.

    A subclass adds the statistics as arrays that broadcast together, with NaN for a group that cannot be tested.
    """

    prior: EffectPrior

    relaxed_prior: ClassVar[str] = "Jeffreys"
    """The name of the prior that `relaxed` gives."""

    @abstractmethod
    def describe(self) -> Description:
        """The test in words."""

    @abstractmethod
    def statistic(self) -> Floats:
        """The classical statistic."""

    @abstractmethod
    def estimate(self) -> Floats:
        """The observed effect."""

    @abstractmethod
    def standard_error(self) -> Floats:
        """The effect's standard error under H0."""

    @abstractmethod
    def posterior(self) -> Distribution:
        """The effect under H1, after the data."""

    def log_bf10(self) -> Floats:
        """The evidence. A test whose prior has no scale overrides this, and any other gives its `scale_curve`."""
        assert self.prior.width is not None
        return self.at_scale(self.prior.width)

    def df(self) -> Floats | None:
        """The statistic's degrees of freedom, if it has any."""
        return None

    def log_p_value(self) -> Floats:
        """By default the statistic is Student's t, or normal if it has no degrees of freedom."""
        t, df = self.statistic(), self.df()
        return elementwise(partial(log_p_of, self.prior.side), t, *(() if df is None else (df,)))

    def two_sided(self) -> Self:
        """This test with no direction in its prior: itself, unless it is one-sided."""
        return replace(self, prior=replace(self.prior, side=0)) if self.prior.side else self

    def is_pulled(self) -> Any:
        """Where the default prior would pull the 95% interval off the true effect. A chosen prior is left to pull."""
        return np.False_

    def relaxed(self, where: Any) -> Self:
        """This test with a weaker prior in place of its own, `where` that would pull."""
        return self

    def scale_curve(self) -> ScaleCurve:
        """The evidence as a function of the prior's width."""
        raise InputError("The prior of this test has no single scale to vary.")

    def scale_range(self) -> tuple[Floats, Floats]:
        """The standard error and the observed distance from the prior's centre, in the units of the scale."""
        return self.standard_error(), self.estimate()

    def centred(self) -> Mask:
        """Whether H1 becomes H0 as the scale vanishes."""
        return np.array(True)

    def at_scale(self, scale: Floats) -> Floats:
        """log BF10 had the prior another scale."""
        curve = self.scale_curve()
        return elementwise(curve.function, scale, *curve.args)

    def scale_landmarks(self) -> tuple[Floats, Floats, Floats]:
        """The widest scale at which BF10 = 1, the best log BF10 of any scale, and the scale that gives it."""
        if self.prior.width is None:
            unknown = self.log_bf10() * np.nan
            return unknown, unknown, unknown
        curve, (error, effect) = self.scale_curve(), self.scale_range()
        error = error + 0 * self.prior.width
        return scale_landmarks(curve.function, error, effect, *curve.args, widest=curve.widest, centred=self.centred())


def log_p_of(side: int, t: Floats, df: Floats | None = None) -> Floats:
    """The log p-value of Student's t, or of a normal score."""
    return special.log_p_value(log_ndtr(-abs(t)) if df is None else special.log_t_sf(abs(t), df), t, side)


def claims_of(quantity: str, side: int, null: float = 0, groups: Sequence[str] = ()) -> tuple[str, str]:
    """H0 and H1 in plain words, about a `quantity` against its `null` value, or in two `groups`."""
    if not groups:
        value = words.given(null)
        return f"{quantity} is {value}", f"{quantity} {('differs from', 'is above', 'is below')[side]} {value}"
    first, second = groups
    change = f"is {'higher' if side > 0 else 'lower'} for {first} than for" if side else f"differs between {first} and"
    return f"{quantity} is the same for {first} and {second}", f"{quantity} {change} {second}"


def option(name: str, value: checks.Numbers, of_data: bool = False) -> Floats:
    """A checked value as floats that a result can keep. A test on data takes one number for all groups."""
    if of_data or not value.ndim:
        return scalar(checks.single(name, value))
    return np.array(value, float)

"""What a test must provide to be planned. Its folder's `planning.py` has a subclass, and `jf.design` does the rest."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, SupportsFloat, TypedDict

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from jeffreys import checks
from jeffreys.numerics import crossings
from jeffreys.numerics.blocks import Floats, Mask, choose, elementwise, scalar
from jeffreys.options import Alternative, BaselinePrior
from jeffreys.results import words

LARGEST_N = 1e12
_MOST_UNEQUAL = 1000
_FAR = np.arcsinh(1e12)
"""Beyond the statistic of the largest effect in the largest sample."""

Verdicts = Callable[[int, Floats], tuple[Mask, Mask]]
"""Given a look and each study's statistic, which studies stop for H1 and which for H0."""


class PlanOptions(TypedDict, total=False):
    """The planned test.

    Attributes:
        alternative: The direction of H1.
        groups: For the t test, 1 for one sample or pairs, or by default 2 for independent groups.
        ratio: With two groups, the size of the second, the control, over that of the first; 1 by default.
        baseline: For proportions the control's rate, and for a lift its mean.
        sd: For a lift, the standard deviation of the control's values.
        lift: For proportions and a lift, the prior's typical relative change.
        scale: For the t test and proportions, the scale of the prior.
        location: For the t test, the centre of the prior.
        prior_df: Its degrees of freedom.
        null_interval: The lower and upper δ of an interval H0.
        kappa: For a correlation, the width of the prior.
        null: For the binomial test, the rate under H0.
        a: Its prior's first shape.
        b: Its prior's second shape.
        baseline_prior: For proportions, the prior of the common rate.
    """

    alternative: Alternative
    groups: int
    ratio: float
    baseline: float | None
    sd: float
    lift: float | SupportsFloat | None
    scale: float
    location: float
    prior_df: float
    null_interval: ArrayLike | None
    kappa: float
    null: float
    a: float
    b: float
    baseline_prior: BaselinePrior


class Region(NamedTuple):
    """The data that reach the threshold for one hypothesis."""

    chance: Callable[[Floats], Floats]
    """Of such data, at true effects that broadcast against the sample sizes."""
    critical: Floats
    """Where it begins, in the direction of H1. Infinite where no data get there; NaN if no one statistic decides."""


@dataclass(frozen=True, kw_only=True)
class Plan(ABC):
    """A test with its prior, and the Bayes factor that counts as compelling. The fields are options of `jf.design`."""

    name: ClassVar[str]
    symbol: ClassVar[str]
    meaning: ClassVar[str]
    least_n: ClassVar[int] = 2
    states: ClassVar[int]
    """How many numbers `advance` keeps for each study."""

    threshold: float = 10
    alternative: Alternative = "two-sided"

    def __post_init__(self) -> None:
        self.settle(threshold=checks.within("threshold", self.threshold, 1))
        checks.side(self.alternative)

    def settle(self, **checked: checks.Numbers) -> None:
        """Keep checked options as plain numbers."""
        for name, value in checked.items():
            object.__setattr__(self, name, checks.single(name, value))

    @abstractmethod
    def facts(self) -> list[tuple[str, str]]:
        """The test and then its prior, for a `View`."""

    @property
    @abstractmethod
    def limits(self) -> tuple[float, float]:
        """The least and the greatest true effect."""

    @abstractmethod
    def standard_error(self, n: Floats) -> Floats:
        """Roughly that of the effect under H0."""

    @abstractmethod
    def region(self, n: Floats, favoured: int) -> Region:
        """Where BF10 reaches the threshold if `favoured` is 1, and where BF01 does if it is -1."""

    @abstractmethod
    def advance(self, rng: np.random.Generator, state: Floats, before: Floats, n: Floats, effect: Floats) -> Floats:
        """Let studies of size `before` grow to `n`, and give their statistics. `state` starts at 0, and is updated."""

    @abstractmethod
    def verdicts(self, looks: Floats) -> Verdicts:
        """How to judge those statistics at each of these sample sizes."""

    @property
    def side(self) -> int:
        """The sign of the effect under H1; 0 for both."""
        return checks.side(self.alternative)

    @property
    def null_effect(self) -> float:
        return 0.0

    @property
    def unit(self) -> str:
        """What n counts."""
        return "observations"

    @property
    def batch(self) -> int:
        """About how many designs take no longer together than one does alone."""
        return 128

    @property
    def follows_p_value(self) -> bool:
        """Whether the Bayes factor reaches its threshold exactly where the p-value falls below some level."""
        return False

    @property
    def borders(self) -> tuple[float, ...]:
        """The effects at which the right answer may change."""
        return (self.null_effect,)

    def is_real(self, effect: Floats) -> Mask:
        """Whether H1 is the right answer."""
        return self.side * (effect - self.null_effect) > 0 if self.side else effect != self.null_effect

    def hypotheses(self) -> str:
        null = words.given(self.null_effect)
        return f"{self.symbol} = {null} against {self.symbol} {'≠><'[self.side]} {null}"

    def outcomes(self) -> list[str]:
        """The three outcomes in words: for H1, for H0, and neither."""
        return [f"BF10 ≥ {words.given(self.threshold)}", f"BF01 ≥ {words.given(self.threshold)}", "inconclusive"]


@dataclass(frozen=True, kw_only=True)
class TwoGroups(Plan):
    """n counts the first group, and the second is `ratio` times as large, rounded up."""

    ratio: float = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        self.settle(ratio=checks.within("ratio", self.ratio, 1 / _MOST_UNEQUAL, _MOST_UNEQUAL))

    def sizes(self, n: Floats) -> tuple[Floats, ...]:
        return n, np.ceil(self.ratio * n * (1 - 1e-15))  # 1.1 × 50 is a little over 55

    @property
    def unit(self) -> str:
        return "in each group" if self.ratio == 1 else f"in the first group and {self.ratio:.4g} n in the second"


class StatisticPlan(Plan):
    """One statistic decides, and its distribution is known. BF10 falls and then rises with it, or does only one."""

    @abstractmethod
    def log_bf(self, statistic: Floats, n: Floats) -> Floats:
        """Of one block."""

    @abstractmethod
    def tail(self, side: int, statistic: Floats, n: Floats, effect: Floats) -> Floats:
        """The chance of a statistic at or above this one if `side` is 1, and at or below it if `side` is -1."""

    def df(self, n: Floats) -> Floats:
        """Under H0 the statistic is Student's t, by default with so many degrees of freedom that it is normal."""
        return 0 * n + LARGEST_N

    @property
    def follows_p_value(self) -> bool:
        return True

    def bounds(self, n: Floats, level: Floats) -> tuple[Floats, Floats]:
        """log BF10 is below `level` between these statistics. They are (inf, -inf) where it never is."""
        if not self.follows_p_value:
            lower, upper = crossings.below(self._at_asinh, level, -_FAR, _FAR, n, side=self.side)
            return np.sinh(lower), np.sinh(upper)

        def excess(x: Floats, n: Floats) -> Floats:
            return self.log_bf((self.side or 1) * np.sinh(x), n) - level

        end = elementwise(lambda n: crossings.rising(excess, bool(self.side), self.df(n), n), n)
        return choose(self.side > 0, -np.inf, -end), choose(self.side < 0, np.inf, end)

    def _at_asinh(self, x: Floats, n: Floats) -> Floats:
        return elementwise(self.log_bf, np.sinh(x), n)

    def region(self, n: Floats, favoured: int) -> Region:
        lower, upper = self.bounds(n, scalar(favoured * np.log(self.threshold)))
        critical = -lower if self.side < 0 else upper
        return Region(lambda effect: chance_of(favoured, self.tail, lower, upper, n, effect), critical)

    def verdicts(self, looks: Floats) -> Verdicts:
        for_h1, for_h0 = (np.array(self.bounds(looks, scalar(sign * np.log(self.threshold)))) for sign in (1, -1))
        return lambda look, statistic: judged(statistic, for_h1[:, look], for_h0[:, look])


def chance_of(favoured: int, tail: Callable[..., Floats], lower: Floats, upper: Floats, *args: Floats) -> Floats:
    """Of a statistic outside the bounds if `favoured` is 1, and between them if it is -1."""
    left = tail(-1, lower, *args)
    if favoured > 0:
        return np.minimum(left + tail(1, upper, *args), 1)
    return np.maximum(tail(-1, upper, *args) - left, 0)


def judged(statistic: Floats, for_h1: Any, for_h0: Any) -> tuple[Mask, Mask]:
    """Which statistics lie outside the first bounds, and which between the second."""
    return (statistic <= for_h1[0]) | (statistic >= for_h1[1]), (statistic > for_h0[0]) & (statistic < for_h0[1])


def count_bounds(
    log_bf: Callable[..., Floats], level: Floats, side: int, trials: Floats, rate: Floats, *args: Floats, **search: Any
) -> tuple[Floats, Floats]:
    """`bounds` for `log_bf(successes, *args)`, as real numbers. The search starts from this `rate`."""

    def successes(x: Floats, trials: Floats, rate: Floats) -> Floats:
        return np.clip(trials * rate + np.sinh(x) * _spread(trials, rate), 0, trials)

    def at(x: Floats, trials: Floats, rate: Floats, *args: Floats) -> Floats:
        return log_bf(successes(x, trials, rate), *args)

    ends = (np.arcsinh(trials * share / _spread(trials, rate)) for share in (-rate, 1 - rate))
    found = crossings.below(at, level, next(ends), next(ends), trials, rate, *args, side=side, **search)
    lower, upper = (choose(np.isinf(x), x, successes(x, trials, rate)) for x in found)
    return lower, upper


def _spread(trials: Floats, rate: Floats) -> Floats:
    return np.sqrt(trials * rate * (1 - rate) + 4)


def count_tail(side: int, successes: Floats, trials: Floats, rate: Floats) -> Floats:
    """`tail` of the binomial distribution."""
    least = np.ceil(successes) if side > 0 else np.floor(successes) + 1
    inner = np.clip(least, 1, trials)
    beyond = np.asarray((special.betainc if side > 0 else special.betaincc)(inner, trials - inner + 1, rate), float)
    return choose(least < 1, (side > 0) + 0 * beyond, choose(least > trials, (side < 0) + 0 * beyond, beyond))


def chi_square(rng: np.random.Generator, df: Floats, size: int) -> Floats:
    """NumPy's gamma sampler is several times slower than a squared normal."""
    return rng.standard_normal(size) ** 2 if df == 1 else 2 * rng.standard_gamma(df / 2, size)


def grown_mean(rng: np.random.Generator, mean: Floats, before: Floats, n: Floats) -> Floats:
    """Update means of standard normal values, and give what that adds to their sums of squares."""
    surprise = rng.standard_normal(len(mean)) / np.sqrt(n - before) - mean
    mean += surprise * ((n - before) / n)
    return surprise * surprise * ((n - before) * before / n)

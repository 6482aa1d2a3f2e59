"""The result of a test of two proportions."""

from dataclasses import replace
from functools import cached_property
from typing import cast

import numpy as np
from scipy.special import expit

from jeffreys.hypothesis.proportions import difference
from jeffreys.hypothesis.proportions.test import ProportionsTest, TwoRates
from jeffreys.hypothesis.rates import RatesEvidence
from jeffreys.hypothesis.tally import worded
from jeffreys.numerics.blocks import ZERO
from jeffreys.results import words
from jeffreys.results.display import Columns, Value, View, plain
from jeffreys.results.distribution import Distribution

_LEVELS = 0.5, 0.025, 0.975
_BASELINES = {
    "jeffreys": "Beta(0.5, 0.5), the Jeffreys prior, on the overall rate",
    "normal": "Normal(0, sd 1), on the mean of the two logits",
}

_BEYOND_PRIOR = (
    "The observed effect is far larger than the prior expects, which pulls the estimates towards no difference. To "
    'estimate it without that pull, use glm with family="binomial".'
)


class ProportionsEvidence(RatesEvidence):
    """`Evidence` that also says by how much the first arm differs from the second, and how surely."""

    test: TwoRates

    @cached_property
    def log_risk_ratio(self) -> Distribution:
        """The posterior of log(first rate/second rate) under H1."""
        return self.test.log_risk_ratio()

    @cached_property
    def _untruncated_ratio(self) -> Distribution:
        test = cast(TwoRates, self._estimating)
        return self.log_risk_ratio if test is self.test else test.log_risk_ratio()

    @property
    def lift(self) -> Value:
        """The posterior median of first rate/second rate − 1. Like `effect`, it may fall on either side."""
        return _lift(self._untruncated_ratio.median())

    def lift_interval(self, level: float = 0.95) -> tuple[Value, Value]:
        """The lift's central credible interval."""
        lower, upper = self._untruncated_ratio.interval(level)
        return _lift(lower), _lift(upper)

    @cached_property
    def p_first_better(self) -> Value:
        """The probability that the first rate is the higher, given that they differ. The prior is not truncated."""
        return plain(expit(self.test.log_odds_of_first()))

    @cached_property
    def risk_difference(self) -> Distribution:
        """The posterior of the first rate minus the second.

        Each rate has the Jeffreys prior, Beta(1/2, 1/2), and not the test's prior, which would pull the two together.
        """
        return difference.posterior(*self.test.independent(ZERO))

    @property
    def _has_margin(self) -> bool:
        return not isinstance(self.test, ProportionsTest)

    @property
    def effect_prior(self) -> Value:
        return "" if self._has_margin else super().effect_prior

    @cached_property
    def caution(self) -> Value:
        """Where the data show an effect so far beyond a chosen prior that its estimate is understated."""
        understated = isinstance(self.test, ProportionsTest) and self.test.understated()
        return self._per_test(worded(understated & ~self._is_pulled, _BEYOND_PRIOR))

    def details(self) -> Columns:
        lifts = dict(zip(("lift", "lift_lower", "lift_upper"), self._lifts, strict=True))
        names = "risk_difference", "risk_difference_lower", "risk_difference_upper"
        differences = dict(zip(names, self.risk_difference.quantiles(*_LEVELS), strict=True))
        return super().details() | lifts | {"p_first_better": self.p_first_better} | differences

    @cached_property
    def _lifts(self) -> tuple[Value, ...]:
        return tuple(map(_lift, self._untruncated_ratio.quantiles(*_LEVELS)))

    def _lift_in_words(self) -> tuple[str, str]:
        median, ends = words.interval(*(100 * lift for lift in self._lifts))
        return f"{median}%", ends.replace(", ", "%, ").replace("]", "%]")

    def _difference_in_words(self, interval: str) -> str:
        median, ends = words.interval(*(100 * end for end in self.risk_difference.quantiles(*_LEVELS)))
        return f"{median} percentage points, 95% {interval} {ends}"

    def extra_facts(self) -> list[tuple[str, str]]:
        (first, second), (median, ends) = self.test.labels, self._lift_in_words()
        return [
            *super().extra_facts(),
            *([] if self._has_margin else [("Difference", self._difference_in_words("credible interval"))]),
            ("Lift", f"{median} for {first} over {second}, 95% credible interval {ends}"),
            (
                "Direction",
                f"P({first} has the higher rate) is {words.chance(self.p_first_better)}, if the rates differ",
            ),
        ]

    def view(self, rows: int = 15) -> View:
        view = super().view(rows)
        if not isinstance(self.test, ProportionsTest):
            return view
        place = [name for name, _ in view.facts].index("Prior") + 1
        baseline = "Baseline", _BASELINES[self.test.baseline_prior]
        return replace(view, facts=[*view.facts[:place], baseline, *view.facts[place:]])

    def observed_for_paper(self) -> str:
        median, ends = self._lift_in_words()
        risk = "" if self._has_margin else f"risk difference was {self._difference_in_words('CrI')}, and the "
        return f"{self.observed()} The posterior median {risk}lift was {median}, 95% CrI {ends}."


@np.errstate(over="ignore")
def _lift(log_ratio: Value) -> Value:
    return plain(np.expm1(log_ratio))

"""The result of a test of two proportions."""

from dataclasses import replace
from functools import cached_property, partial

import numpy as np
from scipy.special import expit

from jeffreys.hypothesis.proportions import kernel
from jeffreys.hypothesis.proportions.test import ProportionsTest
from jeffreys.hypothesis.rates import Arms, RatesEvidence
from jeffreys.numerics import two_logits
from jeffreys.numerics.blocks import elementwise
from jeffreys.results import words
from jeffreys.results.display import Columns, Value, View, plain
from jeffreys.results.distribution import Distribution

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

    test: ProportionsTest

    @cached_property
    def log_risk_ratio(self) -> Distribution:
        """The posterior of log(first rate/second rate) under H1."""
        return self.test.log_risk_ratio()

    @cached_property
    def _untruncated_ratio(self) -> Distribution:
        return self.test.two_sided().log_risk_ratio() if self.one_sided else self.log_risk_ratio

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
        log_odds = partial(kernel.log_odds_of_first, self.test.baseline_prior)
        odds = elementwise(log_odds, self.test.prior.scale, *self.test.weighed, block=two_logits.BLOCK)
        return plain(expit(odds))

    @cached_property
    def caution(self) -> Value:
        """Where the data show an effect so far beyond the prior that its estimate is understated."""
        return self._per_test(np.array(["", _BEYOND_PRIOR], object)[self.test.understated().astype(int)])

    def count_columns(self) -> Columns:
        counts = dict(zip(("s1", "n1", "s2", "n2"), map(self._count, self.test.counts), strict=True))
        return counts | (self.test.clusters.columns() if self.test.clusters else {})

    def details(self) -> Columns:
        lifts = dict(zip(("lift", "lift_lower", "lift_upper"), self._lifts, strict=True))
        return super().details() | lifts | {"p_first_better": self.p_first_better}

    @cached_property
    def _lifts(self) -> tuple[Value, ...]:
        return tuple(map(_lift, self._untruncated_ratio.quantiles(0.5, 0.025, 0.975)))

    def _lift_in_words(self) -> tuple[str, str]:
        median, ends = words.interval(*(100 * lift for lift in self._lifts))
        return f"{median}%", ends.replace(", ", "%, ").replace("]", "%]")

    def extra_facts(self) -> list[tuple[str, str]]:
        (first, second), (median, ends) = self.test.labels, self._lift_in_words()
        return [
            *([self.test.clusters.fact()] if self.test.clusters else []),
            ("Lift", f"{median} for {first} over {second}, 95% credible interval {ends}"),
            (
                "Direction",
                f"P({first} has the higher rate) is {words.chance(self.p_first_better)}, if the rates differ",
            ),
        ]

    def view(self, rows: int = 15) -> View:
        view = super().view(rows)
        place = [name for name, _ in view.facts].index("Prior") + 1
        baseline = "Baseline", _BASELINES[self.test.baseline_prior]
        return replace(view, facts=[*view.facts[:place], baseline, *view.facts[place:]])

    def arms(self) -> Arms:
        test = self.test
        return Arms(test.factor, test.labels, test.variable, test.counts, test.clusters)

    def observed_for_paper(self) -> str:
        median, ends = self._lift_in_words()
        return f"{self.observed()} The posterior median lift was {median}, 95% CrI {ends}."


@np.errstate(over="ignore")
def _lift(log_ratio: Value) -> Value:
    return plain(np.expm1(log_ratio))

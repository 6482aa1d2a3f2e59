"""The binomial test, on counts and on rows of outcomes."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self, Unpack

import numpy as np
from scipy import special

from jeffreys import checks
from jeffreys.data.summary import Source
from jeffreys.hypothesis import base, rates
from jeffreys.hypothesis.base import Description
from jeffreys.hypothesis.binomial import exact, kernel
from jeffreys.hypothesis.evidence import Evidence
from jeffreys.hypothesis.priors import EffectPrior
from jeffreys.hypothesis.tally import Tally
from jeffreys.numerics.blocks import ZERO, Floats, choose, elementwise, scalar
from jeffreys.numerics.concave import widening_edges
from jeffreys.numerics.logistic import below_tangent, score
from jeffreys.options import Alternative, By, FileOptions, Reported, Unit
from jeffreys.results import words
from jeffreys.results.call import records_call
from jeffreys.results.display import Value
from jeffreys.results.distribution import Distribution, Link, Tabulated

_MOST_SHIFT = 0.15
"""In standard deviations. Few counts make coverage uneven, so even this much takes its dips below 90%."""


@records_call
def binomial(
    successes: Reported,
    trials: Reported | None = None,
    *,
    data: Any = None,
    success: Any = None,
    unit: Unit | None = None,
    null: float = 0.5,
    a: float = 1,
    b: float = 1,
    alternative: Alternative = "two-sided",
    by: By = None,
    **file: Unpack[FileOptions],
) -> Evidence:
    """The Bayesian test of one rate.

    H0 is θ = null and H1 is θ ~ Beta(a, b). The p-value beside it is the exact binomial test's.

    Args:
        successes: With `trials`, the number of successes. Without, the outcome of each trial. With `data`, the name of
            such a column.
        trials: The number of trials. Arrays give a batch; with `data` or `by`, the rows of each test are summed.
        data: A path or a frame.
        success: The outcome that counts. It is needed unless they are 1/0, true/false, yes/no, y/n or success/failure.
        unit: What is independent, where each row holds several trials. With "trial" the rows are summed; with "row" the
            test allows for the trials of a row being alike. It is needed only if rows vary more than binomial ones can.
        null: The rate under H0.
        a: The prior's first shape.
        b: Its second shape.
        alternative: A one-sided test truncates the prior at `null`.
        by: Run one test for each value of these columns.
        **file: How to read a path; see `FileOptions`.

    Examples:
        >>> result = jf.binomial(49_581, 98_451)
        >>> round(result.p_value, 3), round(result.p_null(), 2), result.paradox.conflict
        (0.024, 0.95, True)

    References:
        Jeffreys (1961), Theory of Probability, third edition, section 5.1.
    """
    rate, first, second = map(base.option, ("null", "a", "b"), kernel.checked_prior(null, a, b), [True] * 3)
    prior = BetaPrior(checks.side(alternative), "θ", first, second, null=float(rate))
    checks.file_options(file, data)
    if trials is not None and data is None and by is None:
        found, tally = rates.reported(successes, trials, success, unit)
        return BinomialEvidence.of(BinomialTest(prior, *found), tally)

    def analyse(source: Source) -> tuple[BinomialTest, Tally]:
        found, tally = rates.rates_of(source, None, success, unit)
        return BinomialTest(prior, *found), tally

    return BinomialEvidence.of_rows(analyse, rates.gather(successes, trials, success, unit, data, file, by))


@dataclass(frozen=True)
class BetaPrior(EffectPrior):
    """The rate is Beta(a, b)."""

    a: Floats
    b: Floats

    def name(self) -> str:
        return f"θ ~ Beta({words.setting(self.a, 'a')}, {words.setting(self.b, 'b')})"

    def logpdf(self, effect: Floats) -> Floats:
        return np.asarray(self.after(0, 0).logpdf(effect))

    def after(self, successes: Floats | float, failures: Floats | float) -> Distribution:
        """Over the logit's distance from the null's: there it has no pole, and a far tail keeps its digits."""
        a, b, origin = self.a + successes, self.b + failures, scalar(special.logit(self.null))
        link = Link(*(partial(function, origin) for function in (_to_rate, _from_rate, _log_rate_slope)))
        peak = np.clip(np.log(a / b) - origin, *self.support)
        return Tabulated(_kernel, partial(_edges, self.side), (peak, peak + origin, a, b), self.support, link)


@dataclass(frozen=True)
class BinomialTest(rates.RatesTest):
    """Successes out of trials, a rate under H0, and a beta prior under H1."""

    prior: BetaPrior

    @property
    def null(self) -> Floats:
        return scalar(self.prior.null)

    def describe(self) -> Description:
        prior = self.prior
        return self.described("Binomial test", *prior.hypotheses(), str(prior), "θ", "success rate", prior.null)

    def log_bf10(self) -> Floats:
        arrays = *self.weighed, self.null, self.prior.a, self.prior.b
        return elementwise(partial(kernel.log_bf, self.prior.side), *arrays, block=kernel.BLOCK)

    def statistic(self) -> Floats:
        return kernel.excess_over(self.null, *self.counts) / self.counts[1] / self.standard_error()

    def log_p_value(self) -> Floats:
        if self.clusters:
            return super().log_p_value()
        return elementwise(partial(exact.log_p_value, self.prior.side), *self.counts, self.null, block=kernel.BLOCK)

    def estimate(self) -> Floats:
        return self.counts[0] / self.counts[1]

    def standard_error(self) -> Floats:
        return np.sqrt(self.null * (1 - self.null) / self.independent()[1])

    def posterior(self) -> Distribution:
        successes, trials = self.independent(ZERO)
        return self.prior.after(successes, trials - successes)

    def is_pulled(self) -> Any:
        successes, trials = self.independent()
        return is_rate_pulled(successes, trials, 1) & (self.prior.a == 1) & (self.prior.b == 1)

    def relaxed(self, where: Any) -> Self:
        shape = choose(where, 0.5, 1)
        return replace(self, prior=replace(self.prior, a=shape, b=shape))


def is_rate_pulled(successes: Floats, trials: Floats, b: float) -> Any:
    """Whether Beta(1, b) moves a rate's posterior by much from where the Jeffreys prior, Beta(1/2, 1/2), puts it."""
    rate = (successes + 0.5) / (trials + 1)
    shift = (successes + 1) / (trials + 1 + b) - rate
    return abs(shift) > _MOST_SHIFT * np.sqrt(rate * (1 - rate) / (trials + 2))


class BinomialEvidence(rates.RatesEvidence):
    """`Evidence` that also gives the number of successes."""

    @property
    def successes(self) -> Value:
        """The successes among the `n` trials."""
        return self._count(self.test.counts[0])


def _to_rate(origin: Floats, x: Floats) -> Floats:
    return special.expit(x + origin)


def _from_rate(origin: Floats, rate: Floats) -> Floats:
    """0 and 1 move to the nearest rates with a logit, so that the density there is its limit."""
    return special.logit(np.where(rate == 0, 1e-300, np.where(rate == 1, 1 - 2.0**-53, rate))[()]) - origin


def _log_rate_slope(origin: Floats, x: Floats) -> Floats:
    return special.log_expit(x + origin) + special.log_expit(-x - origin)


def _kernel(x: Floats, peak: Floats, logit: Floats, a: Floats, b: Floats) -> Floats:
    return score(a, b, logit)[0] * (x - peak) - below_tangent(a + b, logit, x - peak)


def _edges(side: int, peak: Floats, logit: Floats, a: Floats, b: Floats) -> list[Floats]:
    slope, _, information = score(a, b, logit)
    return widening_edges(_kernel, peak, 1 / (np.sqrt(information) + abs(slope) / 4), side, peak, logit, a, b)

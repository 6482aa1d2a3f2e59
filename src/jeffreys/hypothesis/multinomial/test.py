"""Counts of categories, with given shares under H0 and a Dirichlet prior under H1."""

from dataclasses import dataclass, replace
from typing import Any, Self, cast

import numpy as np

from jeffreys.hypothesis import base
from jeffreys.hypothesis.binomial.test import BetaPrior, is_rate_pulled
from jeffreys.hypothesis.contingency.kernel import log_occam
from jeffreys.hypothesis.evidence import Evidence
from jeffreys.hypothesis.groups import MOST_ABREAST, Rates
from jeffreys.numerics import gamma
from jeffreys.numerics.blocks import ONE, Floats, choose, scalar
from jeffreys.results import words
from jeffreys.results.display import Grid, View
from jeffreys.results.distribution import Distribution


@dataclass(frozen=True)
class MultinomialTest(base.Test):
    """`counts` has the categories on its last axis. The effect is the first one's share, and `prior` is that of it."""

    prior: BetaPrior
    counts: Floats
    null: Floats
    labels: tuple[str, ...]
    variable: str = ""

    @property
    def total(self) -> Floats:
        return cast(Floats, self.counts.sum(axis=-1))

    def departures(self) -> tuple[Floats, Floats]:
        """The counts that H0 expects, and by how much each is exceeded."""
        total = self.total[..., None]
        return total * self.null, gamma.cross_difference(self.counts, ONE, total, self.null)

    def describe(self) -> base.Description:
        null = "equal shares" if np.ptp(self.null) == 0 else "the expected shares"
        prior = f"shares ~ Dirichlet({words.given(float(self.prior.a))}, …)"
        effect = "θ", f"share of {self.labels[0]}", self.prior.null
        subject = f"the categories of {self.variable}" if self.variable else "the categories"
        claims = f"{subject} have {null}", f"{subject} depart from {null}"
        setting = self.variable, null, "other shares", prior
        return base.Description("Multinomial test", *setting, "χ²", *effect, prior_is_on_effect=False, claims=claims)

    def log_bf10(self) -> Floats:
        """The greatest likelihood ratio, less the prior's penalty. Unlike a sum of log Γ, neither loses digits."""
        penalty = log_occam(np.moveaxis(self.counts, -1, 0), self.prior.a, self.total)
        return cast(Floats, gamma.deviance(*self.departures()).sum(axis=-1) + penalty)

    def statistic(self) -> Floats:
        expected, excess = self.departures()
        return cast(Floats, (excess * excess / expected).sum(axis=-1))

    def df(self) -> Floats:
        return scalar(len(self.labels) - 1)

    def log_p_value(self) -> Floats:
        return gamma.log_chi2_sf(self.statistic(), self.df())

    def estimate(self) -> Floats:
        return self.counts[..., 0] / self.total

    def standard_error(self) -> Floats:
        return np.sqrt(self.prior.null * (1 - self.prior.null) / self.total)

    def posterior(self) -> Distribution:
        return self.prior.after(self.counts[..., 0], self.total - self.counts[..., 0])

    def is_pulled(self) -> Any:
        shares = is_rate_pulled(self.counts, self.total[..., None], float(self.prior.b))
        return shares.any(axis=-1) & (self.prior.a == 1)

    def relaxed(self, where: Any) -> Self:
        a, b = (choose(where, 0.5, shape) for shape in (self.prior.a, self.prior.b))
        return replace(self, prior=replace(self.prior, a=a, b=b))


class MultinomialEvidence(Evidence):
    """`Evidence` that also gives each category's count and share."""

    test: MultinomialTest

    @property
    def labels(self) -> tuple[str, ...]:
        """The categories."""
        return self.test.labels

    @property
    def counts(self) -> Floats:
        """The categories' counts, on the last axis."""
        return self.test.counts.copy()

    @property
    def shares(self) -> Distribution:
        """The posterior of each category's share, on the last axis, under the same prior as `effect`."""
        prior = self.test.relaxed(self._is_pulled[..., None]).prior
        return prior.after(self.test.counts, self.test.total[..., None] - self.test.counts)

    def groups(self, at: Any = ...) -> Rates:
        counts = self.test.counts[at]
        total = counts.sum(axis=-1, keepdims=True)
        return Rates({self.test.variable or "category": self.labels}, "Share", counts, total, total * self.test.null)

    def observed_for_paper(self) -> str:
        counts = (f"{words.given(count)} for {label}" for label, count in zip(self.labels, self.counts, strict=True))
        return f"The counts were {', '.join(counts)}." if len(self.labels) <= MOST_ABREAST else ""

    def view(self, rows: int = 15) -> View:
        view = super().view(rows)
        if np.ndim(self.log_bf10):
            return view
        columns: tuple[Any, ...] = self.labels, self.test.null, *self.shares.quantiles(0.5, 0.025, 0.975)
        lines = [
            [label, words.number(expected), *words.interval(*share)]
            for label, expected, *share in zip(*(column[:rows] for column in columns), strict=True)
        ]
        which = f" of the first {rows} of {len(self.labels):,} categories" if len(self.labels) > rows else ""
        basis = f", each under the {self.effect_prior} prior" if self.effect_prior else ""
        grid = Grid(["category", "under H0", "estimate", "95% interval"], lines, f"The shares{which}{basis}:")
        return replace(view, facts=[fact for fact in view.facts if fact[0] != "Effect"], grids=[grid])

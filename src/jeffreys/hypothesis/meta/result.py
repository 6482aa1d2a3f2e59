"""The results of a meta-analysis: a test with its estimates, or under the Jeffreys prior the estimates alone."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import ndtri

from jeffreys.errors import InputError
from jeffreys.hypothesis.evidence import Evidence
from jeffreys.hypothesis.meta import heterogeneity
from jeffreys.hypothesis.meta.heterogeneity import Hypothesis, Studies
from jeffreys.hypothesis.meta.test import MetaTest
from jeffreys.results import apa, words
from jeffreys.results.display import Columns, Result, View
from jeffreys.results.distribution import Distribution

if TYPE_CHECKING:
    import pandas as pd

    from jeffreys.plots.layout import Plot


@dataclass(frozen=True, repr=False, eq=False)
class MetaAnalysis(Evidence):
    """`Evidence` about the mean effect, with the heterogeneity and a prediction for a new study."""

    test: MetaTest
    labels: tuple[str, ...] = field(default=(), kw_only=True)

    @cached_property
    def log_heterogeneity_bf(self) -> float:
        """The log Bayes factor of the two random-effects models against the two fixed ones, whatever `model` is."""
        return float(self.test.log_heterogeneity_bf())

    @property
    def tau(self) -> Distribution:
        """The standard deviation of the studies' true effects, given that they differ."""
        if self.test.model == "fixed":
            raise InputError('The fixed-effect model has τ = 0. For its posterior use model="averaged" or "random".')
        return self.test.two_sided().shown.tau

    def predictive(self) -> Distribution:
        """The true effect of a new study, under the untruncated prior."""
        return self._predictive

    @cached_property
    def _predictive(self) -> Distribution:
        if self.test.model == "fixed":
            return self.effect
        return heterogeneity.predictive(self.test.two_sided().mixture, self.test.prior.shape)

    def descriptive_columns(self) -> Columns:
        return _study_columns(self.labels, self.test.studies)

    def studies(self) -> "pd.DataFrame":
        """Each study's label, estimate, standard error and 95% confidence interval."""
        return self.descriptives()

    @cached_property
    def _spread(self) -> dict[str, tuple[float, ...]]:
        """The median and interval of τ, and of a new study's effect."""
        tau = (0.0, 0.0, 0.0) if self.test.model == "fixed" else _summary(self.tau)
        return {"tau": tau, "predictive": _summary(self.predictive())}

    def extra_columns(self) -> Columns:
        return {"model": self.test.model, "log_heterogeneity_bf": self.log_heterogeneity_bf}

    def details(self) -> Columns:
        return super().details() | _as_columns(self._spread)

    def extra_facts(self) -> list[tuple[str, str]]:
        log_bf = self.log_heterogeneity_bf
        verdict = f"{words.strength(log_bf)} evidence that the true effects {'differ' if log_bf > 0 else 'are equal'}"
        facts = [("Heterogeneity", f"BF = {words.from_log(log_bf)}: {verdict}")]
        if self.test.model == "fixed":
            return facts
        return facts + _spread_facts(self._spread, ", if they differ" if self.test.model == "averaged" else "")

    def apa(self) -> str:
        odds = apa.bayes_factor(self.log_heterogeneity_bf)
        sentence = f"{super().apa()} For heterogeneity, {odds}"
        return f"{sentence}." if self.test.model == "fixed" else f"{sentence}; {_spread_words(self._spread)}."

    def plots(self) -> "dict[str, Plot]":
        from jeffreys.hypothesis.meta import plots

        return plots.of_studies(self)


@dataclass(frozen=True, repr=False, eq=False)
class MetaEstimate(Result):
    """The random-effects model under the Jeffreys prior. That prior is improper, so there is no Bayes factor."""

    hypothesis: Hypothesis
    labels: tuple[str, ...]
    dropped: int
    """The studies left out for missing values."""

    title = "Random-effects meta-analysis under the Jeffreys prior"

    @property
    def n(self) -> int:
        """The studies used."""
        return len(self.labels)

    @cached_property
    def _mixture(self) -> heterogeneity.Mixture:
        return self.hypothesis.mixture("random")

    @cached_property
    def posterior(self) -> Distribution:
        """The mean effect."""
        return heterogeneity.posterior(self._mixture, self.hypothesis.segments[0], self.hypothesis.prior)

    @property
    def effect(self) -> Distribution:
        """The mean effect, under the name that a test gives its reported estimate."""
        return self.posterior

    @property
    def tau(self) -> Distribution:
        """The standard deviation of the studies' true effects."""
        return self.hypothesis.tau

    def predictive(self) -> Distribution:
        """The true effect of a new study."""
        return heterogeneity.predictive(self._mixture, self.hypothesis.prior)

    def descriptive_columns(self) -> Columns:
        return _study_columns(self.labels, self.hypothesis.studies)

    def studies(self) -> "pd.DataFrame":
        """Each study's label, estimate, standard error and 95% confidence interval."""
        return self.descriptives()

    @cached_property
    def _summaries(self) -> dict[str, tuple[float, ...]]:
        found = {"effect": self.posterior, "tau": self.tau, "predictive": self.predictive()}
        return {name: _summary(distribution) for name, distribution in found.items()}

    def columns(self) -> Columns:
        return {
            "model": "random",
            "prior": "jeffreys",
            "n": self.n,
            "dropped": self.dropped,
            "excluded": self.excluded,
        } | _as_columns(self._summaries)

    def view(self) -> View:
        median, ends = words.interval(*self._summaries["effect"])
        facts = [
            ("Prior", "flat on the mean effect δ; Jeffreys on τ"),
            ("Data", words.rows_used(self.n, "study", self.dropped)),
            ("Effect", f"δ = {median}, 95% credible interval {ends}"),
        ]
        return View(self.title, facts + _spread_facts(self._summaries))

    def conclusion(self) -> str:
        median, ends = words.interval(*self._summaries["effect"])
        return f"The mean effect of {words.counted(self.n, 'study')} is {median} (95% interval {ends})."

    def plots(self) -> "dict[str, Plot]":
        from jeffreys.hypothesis.meta import plots

        return plots.of_studies(self)

    def apa(self) -> str:
        median, ends = words.interval(*self._summaries["effect"])
        return (
            f"A Bayesian random-effects meta-analysis ({words.counted(self.n, 'study')}; Jeffreys prior) gave a "
            f"posterior median δ = {median}, 95% CrI {ends}; {_spread_words(self._summaries)}."
        )


def _summary(distribution: Distribution) -> tuple[float, ...]:
    return distribution.quantiles(0.5, 0.025, 0.975)


def _as_columns(summaries: dict[str, tuple[float, ...]]) -> Columns:
    parts = ("median", "lower", "upper")
    return {f"{name}_{part}": x for name, found in summaries.items() for part, x in zip(parts, found, strict=True)}


def _spread_facts(summaries: dict[str, tuple[float, ...]], condition: str = "") -> list[tuple[str, str]]:
    (tau, tau_ends), (_, predicted) = (words.interval(*summaries[name]) for name in ("tau", "predictive"))
    return [
        ("Sd of effects", f"τ = {tau}, 95% credible interval {tau_ends}{condition}"),
        ("A new study", f"95% prediction interval {predicted} for its true effect"),
    ]


def _spread_words(summaries: dict[str, tuple[float, ...]]) -> str:
    (tau, tau_ends), (_, predicted) = (words.interval(*summaries[name]) for name in ("tau", "predictive"))
    return f"τ = {tau}, 95% CrI {tau_ends}; 95% prediction interval {predicted}"


def _study_columns(labels: tuple[str, ...], studies: Studies) -> Columns:
    margin = ndtri(0.975) * studies.se
    ends = {"lower": studies.estimate - margin, "upper": studies.estimate + margin}
    return {"label": np.array(labels, object), "estimate": studies.estimate, "se": studies.se} | ends

"""The results of a meta-analysis: a test with its estimates, or under the Jeffreys prior the estimates alone."""

from abc import abstractmethod
from dataclasses import dataclass, field
from functools import cached_property
from typing import cast

import numpy as np
from scipy.special import ndtri

from jeffreys.errors import InputError
from jeffreys.hypothesis.evidence import Evidence
from jeffreys.hypothesis.groups import UPPER_END
from jeffreys.hypothesis.meta.heterogeneity import Estimates
from jeffreys.hypothesis.meta.test import MetaTest
from jeffreys.results import apa, words
from jeffreys.results.display import Columns, DataFrame, Plots, Result, View
from jeffreys.results.distribution import Distribution

_MODERATE, _STRONG = 3, 10
"""The Bayes factors from which the evidence has these names."""
_MOST_FALSE_ALARMS = 0.02
_RESTS_ON_TAU = (
    "So few studies say little about τ, and this evidence rests on its prior, which expects their true effects to be "
    "alike. The classical test assumes less and finds less. If the effects may differ much, go by that test and by the "
    "interval of the effect."
)


class OfStudies(Result):
    """What both results say of the studies, of τ and of a new study."""

    labels: tuple[str, ...]

    @property
    @abstractmethod
    def reported(self) -> Estimates:
        """The posteriors that are printed, tabulated and drawn."""

    def descriptive_columns(self) -> Columns:
        studies = self.reported.hypothesis.studies
        margin = ndtri(UPPER_END) * studies.se
        ends = {"lower": studies.estimate - margin, "upper": studies.estimate + margin}
        return {"label": np.array(self.labels, object), "estimate": studies.estimate, "se": studies.se} | ends

    def studies(self) -> DataFrame:
        """Each study's label, estimate, standard error and 95% confidence interval."""
        return self.descriptives()

    def plots(self) -> Plots:
        from jeffreys.hypothesis.meta import plots

        return plots.of_studies(cast("MetaAnalysis | MetaEstimate", self))

    def _summary_columns(self) -> Columns:
        parts, summaries = ("median", "lower", "upper"), self.reported.summaries
        return {f"{name}_{part}": x for name in summaries for part, x in zip(parts, summaries[name], strict=True)}

    def _in_words(self, name: str) -> tuple[str, str]:
        return words.interval(*self.reported.summaries[name])

    def _spread_facts(self) -> list[tuple[str, str]]:
        (tau, ends), condition = self._in_words("tau"), ", if they differ" * (self.reported.model == "averaged")
        return [
            ("Sd of effects", f"τ = {tau}, 95% credible interval {ends}{condition}"),
            ("A new study", f"95% prediction interval {self._in_words('predictive')[1]} for its true effect"),
        ]

    def _spread_clause(self) -> str:
        tau, ends = self._in_words("tau")
        return f"τ = {tau}, 95% CrI {ends}; 95% prediction interval {self._in_words('predictive')[1]}"


@dataclass(frozen=True, repr=False, eq=False)
class MetaAnalysis(OfStudies, Evidence):
    """`Evidence` about the mean effect, with the heterogeneity and a prediction for a new study."""

    test: MetaTest
    labels: tuple[str, ...] = field(default=(), kw_only=True)

    @property
    def reported(self) -> Estimates:
        return cast(MetaTest, self._estimating).estimates

    @cached_property
    def log_heterogeneity_bf(self) -> float:
        """The log Bayes factor of the two random-effects models against the two fixed ones, whatever `model` is."""
        return float(self.test.log_heterogeneity_bf())

    @property
    def tau(self) -> Distribution:
        """The standard deviation of the studies' true effects under the test's priors, given that they differ."""
        if self.test.model == "fixed":
            raise InputError('The fixed-effect model has τ = 0. For its posterior use model="averaged" or "random".')
        return self.test.two_sided().estimates.hypothesis.tau

    def predictive(self) -> Distribution:
        """The true effect of a new study, under the test's untruncated priors."""
        return self.test.two_sided().estimates.predictive

    @property
    def caution(self) -> str:
        """Where the Hartung–Knapp test, which holds for any τ, does not bear out the evidence for an effect.

        Strong evidence needs p < 0.02, so that at most 2% of null studies give it without a caution.
        """
        test = self.test
        if test.model == "fixed" or not test.has_few_studies or self.bf10 < _MODERATE:
            return ""
        confirmed = self.p_value * min(self.bf10, _STRONG) < _MOST_FALSE_ALARMS * _STRONG
        return "" if confirmed and self.n > 1 else _RESTS_ON_TAU

    def extra_columns(self) -> Columns:
        return {"model": self.test.model, "log_heterogeneity_bf": self.log_heterogeneity_bf}

    def details(self) -> Columns:
        return super().details() | self._summary_columns()

    def extra_facts(self) -> list[tuple[str, str]]:
        log_bf = self.log_heterogeneity_bf
        verdict = f"{words.strength(log_bf)} evidence that the true effects {'differ' if log_bf > 0 else 'are equal'}"
        facts = [("Heterogeneity", f"BF = {words.from_log(log_bf)}: {verdict}")]
        return facts if self.test.model == "fixed" else facts + self._spread_facts()

    def apa(self) -> str:
        sentence = f"{super().apa()} For heterogeneity, {apa.bayes_factor(self.log_heterogeneity_bf)}"
        return f"{sentence}." if self.test.model == "fixed" else f"{sentence}; {self._spread_clause()}."


@dataclass(frozen=True, repr=False, eq=False)
class MetaEstimate(OfStudies):
    """The random-effects model under the Jeffreys prior. That prior is improper, so there is no Bayes factor."""

    estimates: Estimates
    labels: tuple[str, ...]
    dropped: int
    """The studies left out for missing values."""

    title = "Random-effects meta-analysis under the Jeffreys prior"

    @property
    def reported(self) -> Estimates:
        return self.estimates

    @property
    def n(self) -> int:
        """The studies used."""
        return len(self.labels)

    @property
    def posterior(self) -> Distribution:
        """The mean effect."""
        return self.estimates.effect

    effect = posterior

    @property
    def tau(self) -> Distribution:
        """The standard deviation of the studies' true effects."""
        return self.estimates.hypothesis.tau

    def predictive(self) -> Distribution:
        """The true effect of a new study."""
        return self.estimates.predictive

    def columns(self) -> Columns:
        counts = {"n": self.n, "dropped": self.dropped, "excluded": self.excluded}
        return {"model": "random", "prior": "jeffreys"} | counts | self._summary_columns()

    def view(self) -> View:
        median, ends = self._in_words("effect")
        facts = [
            ("Prior", "flat on the mean effect δ; Jeffreys on τ"),
            ("Data", words.rows_used(self.n, "study", self.dropped)),
            ("Effect", f"δ = {median}, 95% credible interval {ends}"),
        ]
        return View(self.title, facts + self._spread_facts())

    def conclusion(self) -> str:
        median, ends = self._in_words("effect")
        return f"The mean effect of {words.counted(self.n, 'study')} is {median} (95% interval {ends})."

    def apa(self) -> str:
        median, ends = self._in_words("effect")
        return (
            f"A Bayesian random-effects meta-analysis ({words.counted(self.n, 'study')}; Jeffreys prior) gave a "
            f"posterior median δ = {median}, 95% CrI {ends}; {self._spread_clause()}."
        )

"""The test of a meta-analysis: two hypotheses about the mean effect, each with and without heterogeneity."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, cast

import numpy as np
from scipy.special import ndtri_exp

from jeffreys.checks import Numbers
from jeffreys.hypothesis import base, effects
from jeffreys.hypothesis.base import Description
from jeffreys.hypothesis.meta import heterogeneity
from jeffreys.hypothesis.meta.heterogeneity import Estimates, Hypothesis, JeffreysHypothesis, Model, Studies, TStudies
from jeffreys.hypothesis.standardised import EffectTest
from jeffreys.numerics import special
from jeffreys.numerics.blocks import ZERO, Floats, scalar
from jeffreys.results import words
from jeffreys.results.distribution import Distribution

_TITLES = {"averaged": "Model-averaged", "fixed": "Fixed-effect", "random": "Random-effects"}
_WIDEST = 1e6
"""In units of the data's range. Past it the Bayes factor follows a power of the scale."""
_ENOUGH = 8
"""With fewer studies, simulated intervals cover under 90% where τ is twice what its prior expects."""


@dataclass(frozen=True)
class MetaTest(EffectTest):
    """Studies, and the model of how their true effects differ."""

    studies: Studies
    model: Model
    jeffreys: bool = False
    """Whether the estimates are under the Jeffreys prior, in place of the test's."""

    relaxed_prior = "Jeffreys"

    @cached_property
    def h0(self) -> Hypothesis:
        interval = self.prior.null_interval
        return Hypothesis(self.studies, self.prior.shape, [interval] if interval else [])

    @cached_property
    def h1(self) -> Hypothesis:
        return Hypothesis(self.studies, self.prior.shape, self.prior.regions.h1())

    @cached_property
    def estimates(self) -> Estimates:
        if self.jeffreys:
            return Estimates(JeffreysHypothesis.of(self.studies), "random")
        segments = [self.prior.support]
        shown = self.h1 if segments == self.h1.segments else Hypothesis(self.studies, self.prior.shape, segments)
        return Estimates(shown, self.model)

    def log_bf10(self) -> Floats:
        null = self.h0.log_evidence(self.model)
        return effects.certified(self.h1.log_evidence(self.model) - null, null)

    def log_heterogeneity_bf(self) -> Floats:
        models: tuple[Model, Model] = "random", "fixed"
        random, fixed = (np.logaddexp(self.h0.log_evidence(model), self.h1.log_evidence(model)) for model in models)
        return random - fixed

    def posterior(self) -> Distribution:
        return self.estimates.effect

    @property
    def has_few_studies(self) -> bool:
        return len(self.studies.se) < _ENOUGH

    def is_pulled(self) -> Any:
        return self.prior.is_usual & self._allows_for_tau & self.has_few_studies

    def relaxed(self, where: Any) -> "MetaTest":
        return replace(self, jeffreys=True)

    def scale_curve(self) -> base.ScaleCurve:
        extent = (abs(self.studies.estimate) + self.studies.se).max() + abs(self.prior.location)
        return base.ScaleCurve(self._at_scales, (), float(max(_WIDEST * extent, self.prior.scale)))

    def _at_scales(self, scales: Floats) -> Floats:
        """τ's prior follows the scale, so each has its own integrals."""
        tests = (replace(self, prior=replace(self.prior, scale=scalar(scale))) for scale in np.ravel(scales))
        return np.reshape([test.log_bf10() for test in tests], np.shape(scales))[()]

    def centred(self) -> Numbers:
        # With heterogeneity, the tails of the two priors keep their ratio as the scale vanishes.
        return super().centred() & (self.model == "fixed")

    @property
    def _allows_for_tau(self) -> bool:
        return self.model != "fixed" and len(self.studies.se) > 1

    @cached_property
    def _classical(self) -> tuple[Floats, Floats]:
        """The pooled estimate, and its standard error: Hartung and Knapp's, unless the plain one is larger."""
        if not self._allows_for_tau:
            return self.studies.pooled(ZERO)
        tau = self.studies.moment_tau()
        centre, error = self.studies.pooled(tau)
        scores = (self.studies.estimate - centre) / np.hypot(self.studies.se, tau)
        return centre, error * np.sqrt(np.maximum(1, scores @ scores / (len(scores) - 1)))

    def estimate(self) -> Floats:
        return self._classical[0]

    def standard_error(self) -> Floats:
        return self._classical[1]

    def df(self) -> Floats | None:
        return scalar(len(self.studies.se) - 1) if self._allows_for_tau else None

    def statistic(self) -> Floats:
        studies = self.studies
        if self._allows_for_tau or not isinstance(studies, TStudies):
            return self.estimate() / self.standard_error()
        scores = -np.sign(studies.t) * ndtri_exp(special.log_t_sf(abs(studies.t), studies.df))
        return cast(Floats, scores @ np.sqrt(studies.n / studies.n.sum()))

    def describe(self) -> Description:
        of_t = isinstance(self.studies, TStudies)
        return replace(
            super().describe(),
            title=f"{_TITLES[self.model]} meta-analysis",
            statistic="Hartung–Knapp t" if self._allows_for_tau else "Stouffer's z" if of_t else "z",
            effect_meaning=f"{'' if self.model == 'fixed' else 'mean '}{'standardised ' if of_t else ''}effect",
            unit="study",
            quick_flip=self.model == "fixed",
        )

    def other_priors(self) -> str:
        tau = f"τ ~ InvGamma(1, {words.setting(heterogeneity.TAU_PER_SCALE * self.prior.scale, 'scale')}); "
        return {"fixed": "", "random": tau, "averaged": f"τ = 0 or {tau}"}[self.model]

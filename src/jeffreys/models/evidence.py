"""The result of a test of a model's parameters."""

import math
from functools import cached_property
from typing import get_args

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from jeffreys import checks
from jeffreys.hypothesis import wording
from jeffreys.hypothesis.base import Description
from jeffreys.hypothesis.diagnosis import Diagnosis
from jeffreys.hypothesis.evidence import BayesFactor
from jeffreys.models.testing import classical, loss
from jeffreys.models.testing.hypothesis import Hypothesis, log_evidences, method
from jeffreys.models.testing.loss import ModelPrior
from jeffreys.models.testing.null import Null
from jeffreys.models.testing.prior_widths import PriorWidths
from jeffreys.numerics.blocks import scalar
from jeffreys.paradox.calibration import significant
from jeffreys.results import apa, words
from jeffreys.results.display import Columns, Plots, Value, View, plain
from jeffreys.results.words import rows_fact


class ModelTest(BayesFactor):
    """The evidence against given values of some of a model's parameters.

    Attributes:
        log_bf10: The log Bayes factor of H1 against the null.
        error: Its standard error, which is 0 unless there were so many parameters that they were sampled.
        null: The values under H0.
        null_text: H0 in words, as `alternative_text` is H1.
        training: The numerator of the fraction b = training/n, or 0 for an ordinary Bayes factor. With censoring,
            the denominator counts the events.
        fractional: Whether this is a fractional Bayes factor.
        prior: The prior under H1.
    """

    def __init__(self, whole: Hypothesis, null: Null, training: int | None, model_prior: ModelPrior) -> None:
        checks.choice("model_prior", model_prior, get_args(ModelPrior))
        self._whole, self._null, self._model_prior = whole, null, model_prior
        self._wider, self._restricted = null.one_side(whole), null.restricted(whole)
        assert self._wider.prior is not None
        self.prior, self.model = self._wider.prior, self._wider.prior.model
        self.n, self.dropped = whole.sample.n, whole.sample.dropped
        logs, errors, self.training = log_evidences([self._wider, self._restricted], training)
        self.log_bf10, self.error = logs[0] - logs[1], math.hypot(*errors)
        self.null, self.null_text, self.alternative_text = null.values, null.text(), null.alternative
        self.fractional, self._p_null = bool(self.training), self.p_null(model_prior)

    def p_null(self, prior: ArrayLike | ModelPrior = 0.5) -> Value:
        """P(H0 | data), where H0 had probability `prior` before the data.

        With "villa-walker" the prior odds on H1 are exp(E[KL]): the mean under H1's prior of the least
        Kullback–Leibler divergence, for one observation, to any density that H0 allows (Villa and Walker 2015).
        """
        if not isinstance(prior, str):
            return super().p_null(prior)
        checks.choice("A prior that is no probability", prior, get_args(ModelPrior))
        return plain(special.expit(-(self._worth if prior == "villa-walker" else 0) - self.log_bf10))

    @cached_property
    def _worth(self) -> float:
        return loss.worth(self._wider, [self._restricted])

    @cached_property
    def _ratio(self) -> classical.Ratio:
        return classical.likelihood_ratio(self._whole, self._restricted, self._null)

    @property
    def statistic(self) -> float:
        """Twice the log likelihood ratio; NaN where it is not χ² in large samples."""
        return self._ratio.statistic

    @property
    def df(self) -> float:
        """The statistic's degrees of freedom."""
        return self._ratio.df

    @property
    def log_p_value(self) -> float:
        """The natural log of the p-value, which survives where that underflows."""
        return self._ratio.log_p_value

    @property
    def p_value(self) -> float:
        """The large-sample p-value of the likelihood ratio, for the same alternative."""
        return math.exp(self.log_p_value)

    @cached_property
    def _widths(self) -> PriorWidths:
        return PriorWidths(self._wider, self._restricted, self._null, self.training, self.log_bf10)

    @cached_property
    def paradox(self) -> Diagnosis:
        """Whether the p-value and the Bayes factor conflict. Its scales are multiples of this prior's width."""
        log_p = scalar(self.log_p_value)
        return Diagnosis(self._widths, log_p, plain(significant(log_p) & (self.log_bf10 < 0)))

    def columns(self) -> Columns:
        named = ["log_bf10", "bf10", "bf01", "fractional", "training", "n", "dropped", "excluded", "error"]
        named += ["statistic", "df", "p_value", "log_p_value"]
        columns = {"null": self.null_text, "prior": self.prior.kind} | {name: getattr(self, name) for name in named}
        calibrated = self.paradox.calibrated
        columns |= {"h1": self.alternative_text}
        columns |= {"model_prior": self._model_prior, "p_null": self._p_null, "conflict": self.paradox.conflict}
        if self._widths.is_quick:  # otherwise they wait until `paradox` is asked for them
            columns |= {"flip_scale": self.paradox.flip_scale, "max_log_bf10": self.paradox.max_log_bf10}
        return columns | {"calibrated_p_null": calibrated.p_null, "calibrated_reject": calibrated.reject}

    def apa(self) -> str:
        sided = f" (H1: {self.alternative_text})" if self._null.side else ""
        return (
            f"A Bayesian test of the model {self.model} ({words.counted(self.n, 'row')}; "
            f"{method(self.training, self._whole.sample)}) gave {words.strength(self.log_bf10)} evidence "
            f"{'against' if self.log_bf10 > 0 else 'for'} {self.null_text}{sided}, {apa.bayes_factor(self.log_bf10)}."
        )

    def view(self) -> View:
        factors = f"BF10 = {words.from_log(self.log_bf10)}, BF01 = {words.from_log(-self.log_bf10)}"
        sided, prior = f"{self.alternative_text}; " if self._null.side else "", self._whole.prior or self.prior
        facts = [
            ("Model", self.model),
            ("H0", self.null_text + (", on the boundary" if self._null.at_bounds else "")),
            ("H1", f"{sided}{prior.described()}"),
            *prior.bounds_facts(),
            rows_fact(self.n, self.dropped),
            *self._whole.sample.facts(),
            ("Method", method(self.training, self._whole.sample)),
        ]
        if self.error:
            facts.append(("Sampling", f"quasi-Monte Carlo; the Bayes factor has a standard error of {self.error:.1%}"))
        if not np.isnan(self.statistic):
            ratio = f"likelihood ratio χ²({self.df:.0f}) = {words.number(self.statistic, 4)}"
            facts.append(("Classical", f"{ratio}, large-sample p = {words.from_log(self.log_p_value)}"))
        start = "even prior odds"
        if self._model_prior == "villa-walker":
            start = f"the loss-based P(H0) = {words.chance(special.expit(-self._worth))}"
        facts.append(("Evidence", f"{factors}: {words.verdict(self.log_bf10)}"))
        facts.append(("P(H0 | data)", f"{words.chance(self._p_null)}, from {start}"))
        return View("Test of a model's parameters", facts, notes=self._conflict() if self.paradox.conflict else [])

    def _conflict(self) -> list[str]:
        test = Description("", "", self.null_text, self.alternative_text, "", "χ²", scale_name="relative width")
        return wording.conflict_notes(test, self.log_bf10, self.n, self.paradox)

    def conclusion(self) -> str:
        if not self.fractional:
            alternative = self.alternative_text + ("" if self._null.side else " is needed")
            return wording.conclusion(self.log_bf10, self.null_text, alternative)
        return (
            f"The data give {words.verdict(self.log_bf10)}, where H0 is {self.null_text}: the fractional Bayes factor "
            f"is {words.odds(self.log_bf10)}."
        )

    def plots(self) -> Plots:
        from jeffreys.models import plots

        return plots.of_test(self)

"""Bayes factors between models: ordinary under proper priors, and fractional (O'Hagan 1995) otherwise."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from jeffreys import checks
from jeffreys.errors import AccuracyError, ImproperError, InputError
from jeffreys.hypothesis import wording
from jeffreys.hypothesis.evidence import BayesFactor
from jeffreys.models.likelihood import joint
from jeffreys.models.likelihood.fit import fit
from jeffreys.models.likelihood.observations import Observations
from jeffreys.models.priors.prior import Prior
from jeffreys.models.symbolic.density import Density
from jeffreys.results import apa, words
from jeffreys.results.display import Columns, View
from jeffreys.results.progress import progress
from jeffreys.results.words import rows_fact

if TYPE_CHECKING:
    from jeffreys.plots.layout import Plot

_MOST_TRAINING = 12
_AMPLE_TRAINING = 8


@dataclass(frozen=True)
class Hypothesis:
    """A density with a prior on its parameters, or with none if no parameter is left."""

    name: str
    density: Density
    prior: Prior | None

    def log_integral(self, sample: Observations, fraction: float = 1.0) -> float:
        """log ∫ likelihood^fraction × prior, where the prior has an arbitrary constant."""
        if self.prior is None:
            x, given = sample.values, sample.columns(self.density)
            low, high = self.density.ends(*given)
            impossible = (x < low) | (x > high) | ~np.isfinite(self.density.log_at(x, given))
            sample.refuse(impossible & sample.is_exact, f"impossible under {self.name}")
            return fraction * joint.log_likelihood(self.density, sample)
        return fit(self.density, self.prior.factors, sample, fraction).log_total()

    def is_trained_by(self, sample: Observations) -> bool:
        try:
            if self.prior is not None:
                fit(self.density, self.prior.factors, sample)
        except ImproperError:
            return False
        return True


def log_evidences(
    hypotheses: Sequence[Hypothesis], sample: Observations, training: int | None
) -> tuple[list[float], int]:
    """Each hypothesis's log evidence, and the size of the training sample, which is 0 if all priors are proper."""
    wholes = []
    for hypothesis in progress(hypotheses, "Integrating"):
        try:
            wholes.append(hypothesis.log_integral(sample))
        except (InputError, ImproperError) as error:
            raise type(error)(f"Under {hypothesis.name}: {error}" if hypothesis.prior else str(error)) from None
    if training is None and all(h.prior is None or h.prior.proper for h in hypotheses):
        return [
            whole - (h.prior.log_constant if h.prior else 0) for whole, h in zip(wholes, hypotheses, strict=True)
        ], 0
    if training is not None:
        training = int(
            checks.single("training", checks.within("training", checks.count("training", training, 1), 1, sample.n - 1))
        )
    least, trained = 1, training is not None
    for size in progress([training] if training else range(1, min(sample.n, _MOST_TRAINING + 1)), "Training"):
        trained = trained or all(h.is_trained_by(sample.typical(size)) for h in hypotheses)
        if not trained or size < least:
            continue
        try:
            parts = [hypothesis.log_integral(sample, size / sample.n) for hypothesis in hypotheses]
        except ImproperError:
            continue
        except AccuracyError as error:
            # A posterior that is barely proper has its mass beyond the reach of floats.
            if training or size >= _AMPLE_TRAINING or sample.n <= _AMPLE_TRAINING:
                advice = f"With a training size of {size}: {error} A larger training size may also help."
                raise AccuracyError(advice) from None
            least = _AMPLE_TRAINING
        else:
            return [whole - part for whole, part in zip(wholes, parts, strict=True)], size
    raise ImproperError(
        f"A prior is improper, and no training fraction that was tried of these {words.counted(sample.n, 'row')} "
        "makes every posterior proper, so there is no fractional Bayes factor. Give more data, a larger training "
        "size, or proper priors."
    )


def method(training: int, n: int) -> str:
    """Which Bayes factor a training size implies, in words."""
    if not training:
        return "ordinary Bayes factor, as every prior is proper"
    return f"fractional Bayes factor with b = {training}/{n:,}, in which the priors' constants cancel"


@dataclass(frozen=True, repr=False, eq=False)
class ModelTest(BayesFactor):
    """The evidence against given values of some of a model's parameters.

    Attributes:
        log_bf10: The log Bayes factor of the whole model against the null.
        null: The values under H0.
        training: The numerator of the fraction b = training/n, or 0 for an ordinary Bayes factor.
        prior: The prior under H1.
    """

    log_bf10: float
    null: Mapping[str, float]
    training: int
    n: int
    dropped: int
    prior: Prior
    model: str
    data_facts: Sequence[tuple[str, str]] = ()

    @property
    def fractional(self) -> bool:
        """Whether this is a fractional Bayes factor."""
        return bool(self.training)

    @property
    def null_text(self) -> str:
        """H0 in words."""
        return ", ".join(f"{name} = {words.given(value)}" for name, value in self.null.items())

    def columns(self) -> Columns:
        named = ("log_bf10", "bf10", "bf01", "fractional", "training", "n", "dropped")
        return {"null": self.null_text, "prior": self.prior.kind} | {name: getattr(self, name) for name in named}

    def apa(self) -> str:
        return (
            f"A Bayesian test of the model {self.model} ({words.counted(self.n, 'row')}; "
            f"{method(self.training, self.n)}) gave {words.strength(self.log_bf10)} evidence "
            f"{'against' if self.log_bf10 > 0 else 'for'} {self.null_text}, {apa.bayes_factor(self.log_bf10)}."
        )

    def view(self) -> View:
        factors = f"BF10 = {words.from_log(self.log_bf10)}, BF01 = {words.from_log(-self.log_bf10)}"
        facts = [
            ("Model", self.model),
            ("H0", self.null_text),
            ("H1", f"{self.prior.title} ∝ {self.prior.summary()}"),
            rows_fact(self.n, self.dropped),
            *self.data_facts,
            ("Method", method(self.training, self.n)),
            ("Evidence", f"{factors}: {words.verdict(self.log_bf10)}"),
        ]
        return View("Test of a model's parameters", facts)

    def conclusion(self) -> str:
        if not self.fractional:
            return wording.conclusion(self.log_bf10, self.null_text, "the whole model is needed")
        return (
            f"The data give {words.verdict(self.log_bf10)}, where H0 is {self.null_text}: the fractional Bayes factor "
            f"is {words.odds(self.log_bf10)}."
        )

    def plots(self) -> "dict[str, Plot]":
        from jeffreys.models import plots

        return plots.of_test(self)

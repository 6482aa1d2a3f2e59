"""Bayes factors between models: ordinary under proper priors, and fractional (O'Hagan 1995) otherwise."""

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from jeffreys import checks
from jeffreys.errors import AccuracyError, ImproperError, InputError
from jeffreys.integrate.modes import FEW_AXES
from jeffreys.integrate.quasi_random import Estimate
from jeffreys.models.likelihood import joint
from jeffreys.models.likelihood.exploration import Explored, explore
from jeffreys.models.likelihood.observations import Observations
from jeffreys.models.priors.prior import Prior
from jeffreys.models.symbolic.density import Density
from jeffreys.models.symbolic.parameters import Space
from jeffreys.results import words
from jeffreys.results.progress import progress

_AMPLE_TRAINING = 8
"""The training size where the least leaves a tail too heavy to integrate. With many parameters it is two for each."""
_SPARE_TRAINING = 4
"""How far beyond the ample size a training size is looked for."""


@dataclass(frozen=True)
class Hypothesis:
    """A density of these observations, with a prior on its parameters, or with none if no parameter is left."""

    name: str
    density: Density
    prior: Prior | None
    sample: Observations

    @classmethod
    def first_proper(cls, name: str, density: Density, priors: Iterable[Prior], sample: Observations) -> Self:
        """Under the first prior whose posterior is proper. No range is cut, since a Bayes factor depends on the cut."""
        tried: list[Self] = []
        for prior in priors:
            tried.append(cls(name, density, prior, sample))
            with suppress(InputError):  # `log_evidences` meets it again, and says under which hypothesis
                if tried[-1].explored.divergent or tried[-1].explored.undecided:
                    continue
            return tried[-1]
        return tried[0]

    @property
    def space(self) -> Space:
        """The parameters, within the prior's bounds."""
        factors = self.prior.factors if self.prior else ()
        return self.density.space.within(axis for factor in factors for axis in factor.space.axes)

    @cached_property
    def explored(self) -> Explored:
        """The posterior, which may be improper."""
        assert self.prior is not None
        return explore(self.density, self.prior.factors, self.sample)

    def log_integral(self, fraction: float = 1.0) -> Estimate:
        """log ∫ likelihood^fraction × prior, where the prior has an arbitrary constant."""
        sample = self.sample.informative(self.density)
        if self.prior is None:
            x, given = sample.values, sample.columns(self.density)
            low, high = self.density.ends(*given)
            impossible = (x < low) | (x > high) | ~np.isfinite(self.density.log_at(x, given))
            sample.refuse(impossible & sample.is_exact, f"impossible under {self.name}")
            return Estimate(fraction * joint.log_likelihood(self.density, sample), 0.0)
        found = self.explored if fraction == 1 else explore(self.density, self.prior.factors, sample, fraction)
        found.require_proper()
        return Estimate(found.log_total(), found.log_total_error)

    def is_trained_by(self, size: int) -> bool:
        """Whether so many typical observations make the posterior proper."""
        if self.prior is None:
            return True
        found = explore(self.density, self.prior.factors, self.sample.typical(size))
        return not (found.divergent or found.undecided)


def log_evidences(hypotheses: Sequence[Hypothesis], training: int | None) -> tuple[list[float], list[float], int]:
    """Each hypothesis's log evidence, its sampling error, and the training size, which is 0 under proper priors."""
    wholes = []
    for hypothesis in progress(hypotheses, "Integrating"):
        try:
            with hypothesis.sample.naming_open_groups():
                wholes.append(hypothesis.log_integral())
        except (InputError, ImproperError) as error:
            raise type(error)(f"Under {hypothesis.name}: {error}" if hypothesis.prior else str(error)) from None
    if training is None and all(h.prior is None or h.prior.proper for h in hypotheses):
        parts, size = [Estimate(h.prior.log_constant if h.prior else 0.0, 0.0) for h in hypotheses], 0
    else:
        parts, size = _trained(hypotheses, training)
    pairs = list(zip(wholes, parts, strict=True))
    errors = [math.hypot(whole.error, part.error) for whole, part in pairs]
    return [whole.log_total - part.log_total for whole, part in pairs], errors, size


def _trained(hypotheses: Sequence[Hypothesis], training: int | None) -> tuple[list[Estimate], int]:
    """The integrals of a fraction of the likelihood, and that fraction's training size."""
    n, most = hypotheses[0].sample.effective_n, max(len(h.density.space) for h in hypotheses)
    ample = max(_AMPLE_TRAINING, 2 * most)
    if training is None:
        end = min(n, ample + _SPARE_TRAINING + 1)
        sizes = range(_least_training(hypotheses, min(most, end - 1) if most > FEW_AXES else 1, end), end)
    else:
        checks.single("training", checks.within("training", checks.count("training", training, 1), 1, n - 1))
        sizes = range(int(training), int(training) + 1)
    skipped = 0
    for size in progress(sizes, "Training"):
        try:
            if size >= skipped:
                return [hypothesis.log_integral(size / n) for hypothesis in hypotheses], size
        except ImproperError:
            continue
        except AccuracyError as error:
            # A posterior that is barely proper has its mass beyond the reach of floats.
            if training or size >= ample or n <= ample:
                advice = f"With a training size of {size}: {error} A larger training size may also help."
                raise AccuracyError(advice) from None
            skipped = ample
    counted = words.counted(n, "row" if n == hypotheses[0].sample.n else "event")
    raise ImproperError(
        f"A prior is improper, and no training fraction that was tried of these {counted} "
        "makes every posterior proper, so there is no fractional Bayes factor. Give more data, a larger training "
        "size, or proper priors."
    )


def _least_training(hypotheses: Sequence[Hypothesis], guess: int, end: int) -> int:
    """The fewest observations that make every posterior proper, searched for from a guess. `end` if none do."""

    def suffices(size: int) -> bool:
        return all(hypothesis.is_trained_by(size) for hypothesis in hypotheses)

    if not suffices(guess):
        return next(filter(suffices, progress(range(guess + 1, end), "Training")), end)
    return next((size + 1 for size in range(guess - 1, 0, -1) if not suffices(size)), 1)


def method(training: int, sample: Observations) -> str:
    """Which Bayes factor a training size implies, in words."""
    if not training:
        return "ordinary Bayes factor, as every prior is proper"
    share = f"{training}/{sample.effective_n:,}" + (" events" if sample.effective_n < sample.n else "")
    return f"fractional Bayes factor with b = {share}, in which the priors' constants cancel"

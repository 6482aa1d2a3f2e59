"""Compare models of the same observations."""

import reprlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np

from jeffreys import checks
from jeffreys.comparison.result import Comparison
from jeffreys.errors import InputError
from jeffreys.models.evidence import log_evidences, method
from jeffreys.models.families import family
from jeffreys.models.likelihood import reading
from jeffreys.models.model import Model
from jeffreys.models.options import DataOptions
from jeffreys.models.priors.prior import Prior
from jeffreys.results.call import records_call
from jeffreys.results.display import Columns


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ModelComparison(Comparison):
    """A comparison of densities. `training` is the numerator of b = training/n, or 0 for ordinary Bayes factors."""

    training: int

    @property
    def fractional(self) -> bool:
        """Whether the Bayes factors are fractional."""
        return bool(self.training)

    def columns(self) -> Columns:
        return super().columns() | {"fractional": self.fractional, "training": self.training}


@records_call
def compare(
    models: Mapping[str, Model | str] | Sequence[Model | str],
    data: Any,
    *,
    prior: str | Mapping[str, str | Prior] = "reference",
    training: int | None = None,
    **options: Unpack[DataOptions],
) -> ModelComparison:
    """Bayes factors of several models against the first, and their probabilities if all start equally likely.

    If every prior is proper they are ratios of marginal likelihoods. Otherwise they are fractional Bayes factors
    (O'Hagan 1995), ratios of ∫ L·π / ∫ Lᵇ·π with b = training/n, in which each prior's constant cancels.

    Args:
        models: Models by name, or a list of models or of the names of families.
        data: The observations, or a file or frame that holds them.
        prior: One kind of prior for all, or priors by model. A model left out gets its reference prior.
        training: The training size. By default, the fewest observations that make every posterior proper.

    Examples:
        >>> jf.compare(["exponential", "weibull"], [12.1, 30.5, 22.8, 41.0, 17.3, 26.9, 8.4, 35.2]).best
        'weibull'
    """
    named = _named(models)
    if len({model.discrete for model in named.values()}) > 1:
        raise InputError("Discrete and continuous models cannot be compared: a probability is not a density.")
    for name in prior if isinstance(prior, Mapping) else ():
        checks.choice("A model's name in prior", name, named)
    # Every model is judged on the same rows, which are complete in all the columns that any of them uses.
    observed = reading.read(data, options, list(dict.fromkeys(name for m in named.values() for name in m.given)))
    shared = options.get("shared") or ()
    for name in [shared] if isinstance(shared, str) else shared:
        checks.choice("Each name in shared", name, {each: None for model in named.values() for each in model.params})
    hypotheses = []
    for name, model in named.items():
        try:
            own = [each for each in model.params if each in ([shared] if isinstance(shared, str) else shared)]
            hypotheses.append(
                model.at(observed, own).hypothesis(
                    name, prior.get(name, "reference") if isinstance(prior, Mapping) else prior
                )
            )
        except InputError as error:
            raise InputError(f"Under {name}: {error}") from None
    logs, size = log_evidences(hypotheses, observed, training)
    priors = [(h.name, f"{h.prior.title} ∝ {h.prior.summary()}") for h in hypotheses if h.prior]
    return ModelComparison(
        title="Comparison of models",
        names=list(named),
        log_bf=np.array(logs) - logs[0],
        log_prior=np.full(len(logs), -np.log(len(logs))),
        reference=next(iter(named)),
        n=observed.n,
        dropped=observed.dropped,
        facts=[*priors, ("Method", method(size, observed.n)), *observed.facts()],
        training=size,
    )


def _named(models: Any) -> dict[str, Model]:
    listed = list(models.values()) if isinstance(models, Mapping) else models
    if not isinstance(listed, list | tuple) or len(listed) < 2 or not all(isinstance(m, Model | str) for m in listed):
        raise InputError(f"Give two or more models, as in ['gamma', 'weibull'], not {reprlib.repr(models)}.")
    built = [family(model) if isinstance(model, str) else model for model in listed]
    names = list(map(str, models)) if isinstance(models, Mapping) else [model.name for model in built]
    if len(set(names)) < len(names):
        raise InputError(f"Two models have the same name among {checks.listing(names)}. Name each differently.")
    return dict(zip(names, built, strict=True))

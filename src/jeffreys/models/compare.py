"""Compare models of the same observations."""

import reprlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Unpack, get_args

import numpy as np
from scipy import special

from jeffreys import checks
from jeffreys.comparison.result import Comparison
from jeffreys.errors import InputError
from jeffreys.models.families import family
from jeffreys.models.likelihood import reading
from jeffreys.models.model import Model
from jeffreys.models.options import DataOptions
from jeffreys.models.priors.prior import Prior
from jeffreys.models.symbolic.density import Bounds, read_space
from jeffreys.models.testing import loss
from jeffreys.models.testing.hypothesis import log_evidences, method
from jeffreys.models.testing.loss import ModelPrior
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
    prior: str | Mapping[str, str | Prior] | None = None,
    bounds: Mapping[str, Bounds] | None = None,
    training: int | None = None,
    model_prior: ModelPrior = "uniform",
    **options: Unpack[DataOptions],
) -> ModelComparison:
    """Bayes factors of several models against the first, and the probability of each.

    If every prior is proper they are ratios of marginal likelihoods. Otherwise they are fractional Bayes factors
    (O'Hagan 1995), ratios of ∫ L·π / ∫ Lᵇ·π with b = training/n, in which each prior's constant cancels.

    Args:
        models: Models by name, or a list of models or of the names of families.
        data: The observations, or a file or frame that holds them.
        prior: One kind of prior for all, or priors by model. By default a model gets the first of the reference,
            Jeffreys and conventional priors that gives a proper posterior.
        bounds: Narrower bounds for some parameters, in every model that has them; in a command, as nu=1:100.
        training: The training size. By default, the fewest observations that make every posterior proper.
        model_prior: "uniform" starts the models equally likely. "villa-walker" gives each exp(E[KL]), the mean under
            its prior of the least Kullback–Leibler divergence to any other model (Villa and Walker 2015).

    Examples:
        >>> jf.compare(["exponential", "weibull"], [12.1, 30.5, 22.8, 41.0, 17.3, 26.9, 8.4, 35.2]).best
        'weibull'
    """
    named = _named(models)
    checks.choice("model_prior", model_prior, get_args(ModelPrior))
    if len({model.discrete for model in named.values()}) > 1:
        raise InputError("Discrete and continuous models cannot be compared: a probability is not a density.")
    for name in prior if isinstance(prior, Mapping) else ():
        checks.choice("A model's name in prior", name, named)
    # Every model is judged on the same rows, which are complete in all the columns that any of them uses.
    observed = reading.read(data, options, list(dict.fromkeys(name for m in named.values() for name in m.given)))
    shared = options.get("shared") or ()
    for name in (shared := [shared] if isinstance(shared, str) else shared):
        checks.choice("Each name in shared", name, {each: None for model in named.values() for each in model.params})
    hypotheses, limits = [], read_space(bounds).bounds if bounds else {}
    for name, model in named.items():
        try:
            at_data = model.at(observed, [each for each in model.params if each in shared])
            own = {each: ends for each, ends in limits.items() if each in at_data.params}
            chosen = prior.get(name) if isinstance(prior, Mapping) else prior
            hypotheses.append(at_data.hypothesis(name, observed, chosen, None, own))
        except InputError as error:
            raise InputError(f"Under {name}: {error}") from None
    for name in limits:
        checks.choice("A parameter in bounds", name, {each: None for h in hypotheses for each in h.density.space.names})
    worths, start = np.zeros(len(named)), []
    if model_prior == "villa-walker":
        worths[:] = [loss.worth(h, [other for other in hypotheses if other is not h]) for h in hypotheses]
        start = [("P(M)", "loss-based (Villa and Walker)")]
    logs, errors, size = log_evidences(hypotheses, training)
    priors = [fact for h in hypotheses if h.prior for fact in [(h.name, _described(h.prior)), *h.prior.bounds_facts()]]
    return ModelComparison(
        title="Comparison of models",
        names=list(named),
        log_bf=np.array(logs) - logs[0],
        log_prior=special.log_softmax(worths),
        error=np.r_[0, np.hypot(errors[1:], errors[0])] if any(errors) else None,
        reference=next(iter(named)),
        n=observed.n,
        dropped=observed.dropped,
        facts=[*priors, ("Method", method(size, observed)), *start, *observed.facts()],
        training=size,
    )


def _described(prior: Prior) -> str:
    """A model's prior, after its formulas if it is a regression."""
    formulas = prior.model.partition(" with ")[2]
    return f"{formulas}. {prior.described()}" if formulas else prior.described()


def _named(models: Any) -> dict[str, Model]:
    listed = list(models.values()) if isinstance(models, Mapping) else models
    if not isinstance(listed, list | tuple) or len(listed) < 2 or not all(isinstance(m, Model | str) for m in listed):
        raise InputError(f"Give two or more models, as in ['gamma', 'weibull'], not {reprlib.repr(models)}.")
    built = [family(model) if isinstance(model, str) else model for model in listed]
    names = list(map(str, models)) if isinstance(models, Mapping) else _short_names(built)
    if len(set(names)) < len(names):
        raise InputError(f"Two models have the same name among {checks.listing(names)}. Name each differently.")
    return dict(zip(names, built, strict=True))


def _short_names(models: Sequence[Model]) -> list[str]:
    """A regression is named "weibull with scale = ...". In a table it is "weibull", with a number if that repeats."""
    families = [model.name.partition(" with ")[0] if model.given else model.name for model in models]
    return [
        f"{name} {place}" if model.given and families.count(name) > 1 else name
        for place, (name, model) in enumerate(zip(families, models, strict=True), 1)
    ]

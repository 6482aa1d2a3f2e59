"""What `regression` needs of a family of models, and what it keeps of their rows."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from jeffreys.linear.fitted import Predictor
from jeffreys.linear.observed import Observed
from jeffreys.linear.regression.chains import Sampler
from jeffreys.linear.regression.coefficients import PlainFits
from jeffreys.linear.regression.model_space import ModelSpace
from jeffreys.linear.regression.scores import Exploration, SlopePrior
from jeffreys.numerics.blocks import Floats, Mask

Averaged = tuple[Predictor, Callable[[], Floats], Observed]
"""The `predictor`, `fitted` and `observed` of the result."""


@dataclass(frozen=True, kw_only=True)
class Models(ABC):
    """Every subset of the terms. A model is a row of `held`, which says which of the optional terms it has.

    Attributes:
        units: What takes the intercept and each slope from standardised units to the user's.
        origin: What is then added to the intercept.
    """

    space: ModelSpace
    prior: SlopePrior
    units: Floats
    origin: float = 0.0

    @abstractmethod
    def log_bf(self, held: Mask) -> Floats:
        """Against the intercept alone."""

    @abstractmethod
    def estimates(self, held: Mask) -> PlainFits:
        """The fits before shrinkage."""

    @abstractmethod
    def score_all(self, keep: int) -> Exploration:
        """Score every model, and keep the `keep` most probable."""

    @abstractmethod
    def sampler(self, rng: np.random.Generator) -> Sampler:
        """The chains of a search."""

    def in_own_units(self, standardised: Floats) -> Floats:
        """Coefficients on the last axis."""
        values = standardised * self.units
        values[..., 0] += self.origin
        return values


class LoadedModels(NamedTuple):
    """A family's models of some data. Once they are explored, `averaged` gives what rests on their average."""

    models: Models
    n: int
    dropped: int
    facts: list[tuple[str, str]]
    caution: str
    equal_var: bool
    averaged: Callable[[Exploration], Averaged]

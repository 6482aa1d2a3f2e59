"""What the tests of a standardised effect δ share, whatever their likelihood."""

from dataclasses import dataclass, replace
from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike

from jeffreys.checks import Numbers
from jeffreys.hypothesis import base, effects
from jeffreys.hypothesis.base import Description
from jeffreys.hypothesis.means import Contrast
from jeffreys.hypothesis.priors import StudentPrior
from jeffreys.numerics.blocks import Floats, choose
from jeffreys.results.distribution import Distribution

_LARGE_ERROR = 0.5
"""Above this standard error of δ, as with seven values against seven, the default prior's interval covers about 90%."""


def checked_prior(
    scale: ArrayLike,
    location: ArrayLike,
    prior_df: ArrayLike,
    alternative: str,
    null_interval: ArrayLike | None,
    of_data: bool = False,
) -> StudentPrior:
    """The prior on δ that these options describe. A test on data takes one prior for all groups."""
    regions, shape = effects.checked(scale, location, prior_df, alternative, null_interval)
    width, centre, df = map(base.option, ("scale", "location", "prior_df"), shape, [of_data] * 3)
    return StudentPrior(regions.side, "δ", width, centre, df, regions.null_interval, regions.default)


@dataclass(frozen=True)
class EffectTest(base.Test):
    """A test that is defined by its likelihood of δ."""

    prior: StudentPrior
    contrast: Contrast

    relaxed_prior = "wide"

    def likelihood(self) -> tuple[effects.Likelihood, tuple[Floats, ...]]:
        """The likelihood of δ, and its data. A test that gives its own `estimate` and `posterior` needs none."""
        raise NotImplementedError

    def estimate(self) -> Floats:
        likelihood, data = self.likelihood()
        return likelihood.span(*data)[0]

    def scale_range(self) -> tuple[Floats, Floats]:
        return self.standard_error(), abs(self.estimate()) + abs(self.prior.location)

    def centred(self) -> Numbers:
        return cast(Numbers, (self.prior.location == 0) & (self.prior.null_interval is None))

    def is_pulled(self) -> Any:
        return self.prior.is_usual & (self.standard_error() > _LARGE_ERROR)

    def relaxed(self, where: Any) -> Self:
        """The Cauchy's scale is the δ at which the error of its unit equals that of the means."""
        scale = choose(where, self.standard_error() * np.sqrt(2 * self.unit_df()), self.prior.scale)
        return replace(self, prior=replace(self.prior, scale=scale))

    def unit_df(self) -> Floats:
        """The degrees of freedom of the standard deviation that is δ's unit."""
        return cast(Floats, self.df())

    def posterior(self) -> Distribution:
        likelihood, data = self.likelihood()
        return effects.posterior(likelihood, self.prior.support, self.prior.shape, *data)

    def describe(self) -> Description:
        return Description(
            f"{self.contrast.design} t test",
            self.contrast.title(),
            *self.contrast.hypotheses(self.prior),
            self.other_priors() + str(self.prior),
            "t",
            null_interval=self.prior.null_interval,
            unit="pair" if self.contrast.design == "Paired" else "observation",
            compares_arms=self.contrast.design in ("Two-sample", "Unequal-variance"),
            claims=self.contrast.claims(self.prior),
        )

    def other_priors(self) -> str:
        """The priors of any other parameters, in words that go before those of δ's."""
        return ""

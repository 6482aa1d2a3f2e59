"""A bare `Distribution` as a result, so that it has a plot and a report like any other."""

from dataclasses import dataclass

import numpy as np

from jeffreys.errors import InputError
from jeffreys.results import words
from jeffreys.results.display import Columns, Grid, Result, View
from jeffreys.results.distribution import Distribution

_LEVELS = (0.025, 0.25, 0.5, 0.75, 0.975)
MOST = 2000
"""The largest batch whose quantiles a plot computes."""


@dataclass(frozen=True, repr=False, eq=False)
class ShownDistribution(Result):
    """A distribution, or a batch of them."""

    distribution: Distribution

    def columns(self) -> Columns:
        quantiles = self.distribution.quantiles(*_LEVELS)
        return {f"{level:.1%}": np.ravel(quantile) for level, quantile in zip(_LEVELS, quantiles, strict=True)}

    def view(self) -> View:
        columns = self.columns()
        rows = [[words.interval(q, row[0], row[-1])[0] for q in row] for row in zip(*columns.values(), strict=True)]
        return View("Distribution", grids=[Grid(list(columns), rows, "Quantiles:", 0)])


def as_result(thing: object) -> Result:
    """What was given to `plot` or `report`, if they can show it. A model stands for its prior."""
    if isinstance(thing, Result):
        return thing
    if not isinstance(thing, Distribution):
        from jeffreys.models.model import Model

        if isinstance(thing, Model):  # where the support moves with a parameter, there is no Jeffreys prior
            return thing.prior("reference" if any(isinstance(end, str) for end in thing.x) else "jeffreys")
        raise InputError(f"Give a result of jeffreys, such as that of jf.ttest, not {type(thing).__name__}.")
    if np.prod(thing.shape) > MOST:
        raise InputError(f"At most {MOST:,} distributions can be shown at once. Give the batch of tests itself.")
    return ShownDistribution(thing)

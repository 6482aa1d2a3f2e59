"""What can be plotted and reported although it is no `Result`: a distribution, or a model."""

import math
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np

from jeffreys.errors import InputError
from jeffreys.plots import densities, intervals
from jeffreys.plots.layout import Plot, plot_of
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

    def conclusion(self) -> str:
        if self.distribution.shape:
            return ""
        median, ends = words.interval(*self.distribution.quantiles(0.5, 0.025, 0.975))
        return f"The median is {median}, and the central 95% of the probability lies in {ends}."

    def plots(self) -> dict[str, Plot]:
        found, caption = self.distribution, "The median and 95% interval of each distribution."
        if found.shape:
            return {"posterior": plot_of(found, intervals.of_distributions, caption, rows=math.prod(found.shape))}
        return {"posterior": plot_of(found, densities.distribution, "The density, with its median and 95% interval.")}


@runtime_checkable
class StandsForResult(Protocol):
    def as_result(self) -> Result: ...


def as_result(thing: object) -> Result:
    """What was given to `plot` or `report`, if they can show it."""
    if isinstance(thing, Result):
        return thing
    if isinstance(thing, StandsForResult):
        return thing.as_result()
    if not isinstance(thing, Distribution):
        raise InputError(f"Give a result of jeffreys, such as that of jf.ttest, not {type(thing).__name__}.")
    if np.prod(thing.shape) > MOST:
        raise InputError(f"At most {MOST:,} distributions can be shown at once. Give the batch of tests itself.")
    return ShownDistribution(thing)

"""A posterior as weighted values of its parameters."""

from collections.abc import Callable

import numpy as np

from jeffreys.integrate.integral import Integral
from jeffreys.models.likelihood.exploration import Explored
from jeffreys.numerics.blocks import Floats


class PosteriorPoints:
    """Parameter values have one point to a column."""

    def __init__(self, explored: Explored) -> None:
        self.integral = explored if isinstance(explored, Integral) else explored.integrals[0]
        space = explored.target.space if isinstance(explored, Integral) else explored.nestings[0]
        self._values: Callable[[Floats], list[Floats]] = space.values

    def values(self, points: Floats) -> Floats:
        """The parameters at the integral's coordinates, which have one point to a row."""
        return np.array(self._values(points.T))

    @np.errstate(all="ignore")
    def drawn(self, count: int, rng: np.random.Generator) -> Floats:
        """Independent draws."""
        if len(self.integral.target.space) > 1:
            return self.values(self.integral.sample.draws(count, rng))
        margin = self.integral.margin(0)
        return self.values(margin.to_u(margin.table.icdf(rng.random(count)))[:, None])

    def about_mode(self, reach: float) -> Floats:
        """The mode, then a step of `reach` standard deviations along each of its axes, then the opposite steps."""
        mode, steps = self.integral.modes.points[0], reach * self.integral.modes.frames[0].T
        return self.values(mode + np.r_[0 * steps[:1], steps, -steps])

    def rule(self, blocks: int) -> tuple[Floats, Floats]:
        """Values and weights for the mean of a smooth function: by quadrature for one parameter, else quasi-random."""
        if len(self.integral.target.space) > 1:
            points, weights, _ = self.integral.sample.first(blocks)
            return self.values(points), weights
        margin = self.integral.margin(0)
        z, weights = margin.table.nodes()
        return self.values(margin.to_u(z)[:, None]), weights * margin.table.pdf(z)

    def spread(self, count: int) -> Floats:
        """So many equally weighted values, for a picture."""
        values, weights = self.rule(2)
        return values[:, np.searchsorted(np.cumsum(weights), (np.arange(count) + 0.5) / count)]

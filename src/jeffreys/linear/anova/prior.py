"""The prior of a term's g."""

from typing import NamedTuple, cast

import numpy as np

from jeffreys.numerics.blocks import Floats, Mask


class PriorsOfG(NamedTuple):
    """For each g, its scale r, and whether √g ~ half-Cauchy(0, r) in place of g ~ InvGamma(1/2, r²/2).

    The two have the same upper tail. Only the half-Cauchy allows a variance far below r².
    """

    scales: Floats
    half_cauchy: Mask

    def take(self, index: int) -> "PriorsOfG":
        return PriorsOfG(self.scales[index], self.half_cauchy[index])

    def log_density(self, log_g: Floats) -> Floats:
        """The log density of log g. The last axis runs over the g's."""
        x = log_g - 2 * np.log(self.scales)
        inverse_gamma = -(np.log(2 * np.pi) + x + np.exp(np.minimum(-x, 200))) / 2
        if not self.half_cauchy.any():
            return cast(Floats, inverse_gamma)
        return cast(
            Floats, np.where(self.half_cauchy, -np.log(np.pi) - abs(x) / 2 - np.log1p(np.exp(-abs(x))), inverse_gamma)
        )

    def pulls(self, g: Floats) -> tuple[Floats, Floats]:
        """Two positive parts, up and down, whose difference is the slope of that log density in log g."""
        square = self.scales**2
        return np.where(self.half_cauchy, 0.5, square / (2 * g)), np.where(self.half_cauchy, g / (square + g), 0.5)

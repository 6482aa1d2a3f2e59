"""Parameters that are angles: the two ends of their range are one point, so summaries may run across it."""

from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from jeffreys import checks
from jeffreys.integrate.coordinates import Axis
from jeffreys.models.likelihood.observations import Observations
from jeffreys.models.symbolic.density import Density
from jeffreys.numerics.blocks import Floats, scalar
from jeffreys.results.display import Value, plain
from jeffreys.results.distribution import Distribution

_SAME = 1e-3
"""Log densities a turn apart may differ by this share of their range, so that a bound typed as 3.1416 is still π."""
_PLACES = np.array([[0.13], [0.41], [0.77], [0.94]])  # shares of a turn, with no symmetry among them


@np.errstate(all="ignore")
def angles(density: Density, sample: Observations) -> tuple[str, ...]:
    """The bounded parameters in which the density of the rows repeats itself after the width of their range."""
    found, rows = [], sample.typical(5 * len(density.parts))
    x, *given = (column[:, None, None, None] for column in (rows.values, *rows.columns(density)))
    for index, axis in enumerate(density.space.axes):
        if axis.is_interval and not density.moves:
            values, turn = [*density.ordinary_values(3)[: len(density.space)], *given], axis.high - axis.low
            values[index] = axis.low + turn * (_PLACES + np.arange(2)[:, None, None])
            here, a_turn_on = density.log_at(x, values).swapaxes(0, 1)
            if abs(here - a_turn_on).max() < _SAME * np.ptp(here, axis=1).max():
                found.append(axis.name)
    return tuple(found)


class OnCircle(Distribution):
    """An angle's distribution, over the one turn that is centred on its mean direction.

    Quantiles may therefore lie beyond the declared bounds. The density repeats itself with each turn.
    """

    def __init__(self, declared: Distribution, axis: Axis, direction: float) -> None:
        self._declared, self._low, self._turn = declared, axis.low, axis.high - axis.low
        self._direction = float(self._wrapped(scalar(direction), axis.low))
        self._start = self._direction - self._turn / 2
        self._before = self._unrolled_cdf(scalar(self._start))

    def on_turn(self, x: Floats) -> Floats:
        """The angles `x`, moved to within half a turn of the mean direction."""
        return self._wrapped(x, self._start)

    def logpdf(self, x: ArrayLike) -> Value:
        return self._declared.logpdf(self._wrapped(checks.floats(checks.numbers("x", x)), self._low))

    def cdf(self, x: ArrayLike) -> Value:
        inside = np.clip(checks.floats(checks.numbers("x", x)), self._start, self._start + self._turn)
        return plain(np.clip(self._unrolled_cdf(inside) - self._before, 0, 1))

    def icdf(self, q: ArrayLike) -> Value:
        q = checks.within("q", q, 0, 1)
        turns, rest = np.divmod(q + self._before, 1)
        found = self._declared.icdf(rest) + turns * self._turn
        return plain(np.select([q == 0, q == 1], [self._start, self._start + self._turn], found))

    def mean(self) -> Value:
        """The mean direction, within the declared bounds."""
        return self._direction

    def _wrapped(self, x: Floats, start: float) -> Floats:
        with np.errstate(invalid="ignore"):
            return np.where(np.isinf(x), x, start + (x - start) % self._turn)

    def _unrolled_cdf(self, x: Floats) -> Floats:
        turns, rest = np.divmod(x - self._low, self._turn)
        return cast(Floats, turns + self._declared.cdf(self._low + rest))

"""Integrals between bounds, kept as adaptive Chebyshev panels so that they also give a cdf and its inverse."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np
from numpy.polynomial import chebyshev

from jeffreys.errors import AccuracyError
from jeffreys.numerics.blocks import ZERO, Elementwise, Floats, Indices, elementwise, take
from jeffreys.numerics.roots import find_root

BLOCK = 512
"""How many integrals to tabulate at once."""

_POINTS = chebyshev.chebpts2(25)
_TO_SERIES = np.linalg.inv(chebyshev.chebvander(_POINTS, len(_POINTS) - 1))
_TO_ANTIDERIVATIVE = chebyshev.chebint(_TO_SERIES, lbnd=-1)
_WEIGHTS = _TO_ANTIDERIVATIVE.sum(axis=0)
_AT_POINTS = chebyshev.chebvander(_POINTS, len(_POINTS))
_DEGREES = np.arange(len(_POINTS) + 1.0)[:, None]
_TOLERANCE = 1e-10
_NEGLIGIBLE = 35.0
_MOST_PANELS = 4000
_CHUNK = 512
_NEWTON_STEPS, _SETTLED = 3, 1e-7
"""Each step squares the error, so one as small as this leaves about 1e-13."""


@dataclass(frozen=True)
class Panels:
    """Densities on panels, in order. Panel j is part of integral `owner[j]`; `shares[:, j]` is density × half width."""

    log_total: Floats
    owner: Indices
    low: Floats
    high: Floats
    shares: Floats

    def expectation(self, function: Elementwise) -> Floats:
        """The mean of a smooth `function` under each density."""
        parts = _WEIGHTS @ (self.shares * function(_nodes(self.low, self.high)))
        return np.bincount(self.owner, parts, len(self.log_total)) + 0 * self.log_total

    def nodes(self) -> tuple[Floats, Floats]:
        """The points and weights of the quadrature rule on all the panels."""
        return _nodes(self.low, self.high).ravel(), np.outer(_WEIGHTS, (self.high - self.low) / 2).ravel()

    def cdf(self, which: Indices, x: Floats) -> Floats:
        """The mass of density `which[i]` below `x[i]`."""
        panel = self._last_panel_from(self.low, which, x)
        local = np.clip(2 * (x - self.low[panel]) / (self.high[panel] - self.low[panel]) - 1, -1, 1)
        inside = np.add.reduce(_TO_ANTIDERIVATIVE @ self.shares[:, panel] * _chebyshev_terms(local))
        return cast(Floats, np.clip(self._mass_before[panel] + inside, 0, 1) + 0 * self.log_total[which])

    def icdf(self, which: Indices, level: Floats) -> Floats:
        """The point with mass `level[i]` below it under density `which[i]`."""
        panel = self._last_panel_from(self._mass_before, which, level)
        local = _point_with_mass(self.shares[:, panel], level - self._mass_before[panel])
        return self.low[panel] + (self.high[panel] - self.low[panel]) * (local + 1) / 2 + 0 * self.log_total[which]

    @cached_property
    def _mass_before(self) -> Floats:
        """Each integral is summed in a row of its own, so that the masses in its tail keep their digits."""
        place = np.arange(len(self.owner)) - self.owner.searchsorted(self.owner)
        masses = np.zeros((len(self.log_total), place.max() + 2))
        masses[self.owner, place + 1] = _WEIGHTS @ self.shares
        before: Floats = masses.cumsum(axis=1)[self.owner, place]
        return before

    def _last_panel_from(self, starts: Floats, which: Indices, x: Floats) -> Indices:
        """The last panel whose start is below x, or the first. Complex numbers sort by one part and then the other."""
        known, wanted = self.owner.astype(complex), which.astype(complex)
        known.imag, wanted.imag = starts, x
        return np.maximum(known.searchsorted(wanted) - 1, self.owner[:-1].searchsorted(which))


def log_integral_between(
    kernel: Elementwise, edges: Sequence[Floats], *args: Floats, magnitude: Floats = ZERO
) -> Floats:
    """Only the log totals of `tabulate`, for edges and arguments of any shapes that broadcast."""
    count = len(edges)

    def of_block(magnitude: Floats, *arrays: Floats) -> Floats:
        shape = np.broadcast_shapes(*(array.shape for array in (magnitude, *arrays)))
        table = np.empty((count, shape[0] if shape else 1))
        for row, edge in zip(table, arrays, strict=False):
            row[:] = edge
        return tabulate(kernel, table, *arrays[count:], magnitude=magnitude).log_total.reshape(shape)[()]

    return elementwise(of_block, magnitude, *edges, *args, block=BLOCK)


def tabulate(kernel: Elementwise, edges: Floats, *args: Floats, magnitude: Floats = ZERO) -> Panels:
    """Integrate exp(kernel(x, *args)) from the least to the greatest of each column of `edges`.

    Put an edge at each kink and near each peak. Panels include their ends, so a spike at an edge is always seen, and
    they are halved until the last terms of each one's series are negligible beside the whole. A column with a NaN
    edge or argument gives NaN; one with no width gives −inf. `magnitude` is the size of any terms that cancel inside
    the kernel, whose rounding error no panel can remove.
    """
    edges = np.sort(edges, axis=0)
    size = edges.shape[1]
    missing = np.isnan(sum(args, edges[-1]))
    owner, position = ((edges[1:] > edges[:-1]) & ~missing).T.nonzero()
    low, high = edges[position, owner], edges[position + 1, owner]
    with np.errstate(all="ignore"):
        stats, values = _sample(kernel, low, high, take(args, owner))
        while True:
            log_unit, mass, error, hidden = stats
            peak = np.full(size, -1e300)
            np.maximum.at(peak, owner, log_unit)
            log_total = peak + np.log(np.bincount(owner, mass * np.exp(log_unit - peak[owner]), size))
            log_share = np.where(log_unit > -np.inf, log_unit - log_total[owner], -np.inf)
            noise = 4e-15 * (abs(log_total) + magnitude)[owner]
            split = np.exp(log_share) * error > _TOLERANCE + noise
            split |= (hidden > 1 + noise) & (log_share + hidden > -_NEGLIGIBLE)
            split &= high - low > 1e-13 * abs(high)
            if not split.any():
                break
            if np.bincount(owner).max() > _MOST_PANELS:
                raise AccuracyError("An integral did not reach its tolerance: the integrand is too rough.")
            copies = np.arange(len(split)).repeat(1 + split)
            owner, low, high, new = owner[copies], low[copies], high[copies], split[copies].nonzero()[0]
            stats, values = stats.take(copies, axis=1), values.take(copies, axis=1)
            high[new[::2]] = low[new[1::2]] = (low[new[::2]] + high[new[::2]]) / 2
            stats[:, new], values[:, new] = _sample(kernel, low[new], high[new], take(args, owner[new]))
        return Panels(np.where(missing, np.nan, log_total), owner, low, high, values * np.exp(log_share))


@np.errstate(all="ignore")
def _point_with_mass(shares: Floats, mass: Floats) -> Floats:
    """Where in each panel its density has this `mass` to the left. The search starts between two neighbouring nodes."""
    series, density = _TO_ANTIDERIVATIVE @ shares, _TO_SERIES @ shares
    series[0] -= mass
    excess, columns = _AT_POINTS @ series, np.arange(len(mass))
    below = (excess[1:-1] < 0).sum(axis=0)
    low, high, short = _POINTS[below], _POINTS[below + 1], excess[below, columns]
    x = low + (high - low) * short / (short - excess[below + 1, columns])
    for _ in range(_NEWTON_STEPS):
        terms = _chebyshev_terms(x)
        step = np.add.reduce(series * terms) / np.add.reduce(density * terms[:-1])
        x = x - step

    def excess_at(x: Floats, column: Indices) -> Floats:
        return cast(Floats, np.add.reduce(series[:, column] * _chebyshev_terms(x)))

    if (lost := (~((abs(step) < _SETTLED) & (x >= low) & (x <= high))).nonzero()[0]).size:
        found = find_root(excess_at, low[lost], high[lost], lost, tolerance=1e-12)
        # Rounding can leave a level just outside its bracket.
        x[lost] = np.where(np.isnan(found), np.where(short > 0, low, high)[lost], found)
    return cast(Floats, x)


def _chebyshev_terms(x: Floats) -> Floats:
    """The polynomials at x, one in each row. Clenshaw's loop would take 80 array operations where this takes 3."""
    return cast(Floats, np.cos(_DEGREES * np.arccos(x)))


def _nodes(low: Floats, high: Floats) -> Floats:
    return low * ((1 - _POINTS[:, None]) / 2) + high * ((1 + _POINTS[:, None]) / 2)


def _sample(kernel: Elementwise, low: Floats, high: Floats, args: tuple[Floats, ...]) -> tuple[Floats, Floats]:
    """For each panel: its log unit, mass and error in that unit, and how far a peak between nodes could rise."""
    logs = np.empty((len(_POINTS), len(low)))
    for start in range(0, len(low), _CHUNK):
        part = slice(start, start + _CHUNK)
        logs[:, part] = kernel(_nodes(low[part], high[part]), *take(args, part))
    best, columns = logs.argmax(axis=0), np.arange(len(low))
    top = logs[best, columns]
    if not top.max(initial=0) < np.inf:
        raise AccuracyError("An integrand could not be evaluated. The inputs are beyond what can be certified.")
    values = np.exp(np.fmax(logs - top, -500))
    beside = np.minimum(logs[abs(best - 1), columns], logs[np.minimum(best + 1, len(_POINTS) - 1), columns])
    hidden = np.where(beside > -np.inf, top - beside, 0)
    error = abs(_TO_SERIES[-3:] @ values).max(axis=0, initial=0)
    return np.array([top + np.log((high - low) / 2), _WEIGHTS @ values, error, hidden]), values

"""Quadrature nodes over x, placed for each of many parameter points.

The support is split at the density's roots. On each piece, x is a distance from the nearer end, and the log or logit
of that distance runs over a sinh grid about the integrand's peak. Power laws at either end then die off doubly
exponentially. A discrete density is summed near the ends of a piece, and integrated between them through a smooth
window, which by Poisson's summation formula equals the sum.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from scipy import special

from jeffreys.models.symbolic.density import Density
from jeffreys.numerics.blocks import ONE, ZERO, Floats, scalar

Evaluate = Callable[..., list[Floats]]

_SCAN = np.array([1.0, 2.5, 6, 15, 40, 100, 250, 700])
_SCAN = np.r_[-1e5, -_SCAN[::-1], 0, _SCAN, 1e5][:, None]
"""The log distances at which the integrand's peak is first looked for."""
_FAR = _SCAN.ravel().tolist().index(100)  # the heights at ±100 show whether the far tail is the lighter
_ZOOM = np.linspace(0, 1, 7)[:, None]  # each round of the search keeps a third of its range
_MOST_ZOOMS, _RESOLVED = 36, 2.5  # it ends at a float's last digit, or when the neighbours are within this of the top
IMPOSSIBLE_LOG_MASS = 50  # no node can hold far more than the whole mass, so a greater log is rounding error
_HEAD = 40
"""The integers at each end of a discrete piece that are summed one by one. The window rises half-way through them."""
_STEP, _REACH = 0.15, 4.4
"""The step and the reach of the first grid. It reaches 2·sinh(4.4), or 80 widths, from the peak."""
_LEAN = 2.0
"""How many widths the centre of a grid is moved towards a light tail."""


@dataclass(frozen=True)
class Nodes:
    """Values x = anchor + sign·exp(log_step), with nodes on the first axis and parameter points on the last."""

    anchor: Floats
    sign: Floats
    log_step: Floats
    log_weight: Floats
    coarse: Floats
    """For each node, its multiple in the rule of twice the step."""
    outer: Floats
    """For each node, 1 at the ends of a grid."""


@dataclass(frozen=True)
class Piece:
    """A stretch of the support, with the peak of the integrand on it."""

    low: Floats
    high: Floats
    discrete: bool
    centre: Any = None
    width: Any = None

    @property
    def is_half_line(self) -> bool:
        return bool(np.isinf(self.low[0]) or np.isinf(self.high[0]))

    def take(self, which: Any) -> "Piece":
        peak = () if self.centre is None else (self.centre[which], self.width[which])
        return Piece(self.low[which], self.high[which], self.discrete, *peak)

    def place(self, t: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """The anchor, sign and log step of x at coordinate t, and the log of its weight in dt."""
        if self.is_half_line:
            anchor, sign = (self.high, -1.0) if np.isinf(self.low[0]) else (self.low, 1.0)
            return anchor, scalar(sign), t, t + self._log_window(t)
        length, shrink = np.log(self.high - self.low), np.log1p(np.exp(-abs(t)))
        near, far = length - abs(t) - shrink, length - shrink
        log_weight = near - shrink + self._log_window(near) + self._log_window(far)
        log_weight = np.where(self.high - self.low > (2 * _HEAD - 1 if self.discrete else 0), log_weight, -np.inf)
        return np.where(t < 0, self.low, self.high), np.where(t < 0, 1.0, -1.0), near, log_weight

    def nodes(self, halvings: int, widenings: int) -> list[Nodes]:
        found = self._heads() if self.discrete else []
        if self.centre is not None:
            step = _STEP / 2**halvings
            count = 2 * round((_REACH + widenings) / step)
            index = np.arange(-count, count + 1)
            tau = index[:, None] * step
            anchor, sign, log_step, log_weight = self.place(self.centre + self.width * (2 * np.sinh(tau / 2)))
            log_weight = log_weight + np.log(self.width) + np.log(step * np.cosh(tau / 2))
            coarse, outer = 2.0 * (index % 2), (abs(index) == count) * 2.0**halvings
            found.append(Nodes(anchor, sign, log_step, log_weight, coarse, outer))
        return found

    def _log_window(self, log_step: Floats) -> Floats:
        if not self.discrete:
            return ZERO
        # Between the first few integers, a steep formula can far exceed its whole sum: the last term shuts those out.
        step = np.exp(log_step)
        return cast(Floats, special.log_ndtr((step - _HEAD / 2) / 2) - np.exp(5 * (3 - step)))

    def _heads(self) -> list[Nodes]:
        """The integers near each end, weighted by what the window leaves out."""
        length, heads = self.high - self.low, []
        steps = np.arange(min(_HEAD, max(length.max(), 0) + 1), dtype=float)[:, None]
        for end, sign, taken in ((self.low, 1, 0), (self.high, -1, _HEAD * np.isfinite(self.low[0]))):
            used = steps <= length - taken
            if np.isfinite(end[0]) and used.any():
                weight = np.where(length < 2 * _HEAD, 0, special.log_ndtr((_HEAD / 2 - steps) / 2))
                x, ones = np.where(used, end + sign * steps, end), np.ones(len(steps))
                nowhere = np.full((len(steps), 1), -np.inf)
                heads.append(Nodes(x, ONE, nowhere, np.where(used, weight, -np.inf), ones, 0 * ones))
        return heads


def pieces(density: Density, values: Floats, log_density: Evaluate, breaks: Floats | None = None) -> list[Piece]:
    """The pieces of the support, or of the part of it within `breaks`, at each column of parameter values."""
    breaks, found = density.breaks(values) if breaks is None else breaks, []
    for low, high in zip(breaks[:-1], breaks[1:] - density.discrete, strict=True):
        piece = Piece(low, high, density.discrete)
        if np.any(high - low > (2 * _HEAD - 1 if density.discrete else 0)):
            found.append(Piece(low, high, density.discrete, *_peak(piece, values, log_density)))
        elif density.discrete:
            found.append(piece)
    return found


def _peak(piece: Piece, values: Floats, log_density: Evaluate) -> tuple[Floats, Floats]:
    """Zoom in on the highest node until its neighbours are nearly as high."""
    size = values.shape[1]
    centre, width, rows = np.zeros(size), np.ones(size), np.arange(size)
    t = np.broadcast_to(_SCAN, (len(_SCAN), size))
    for zoom in range(_MOST_ZOOMS):
        anchor, sign, log_step, log_weight = piece.take(rows).place(t)
        height = log_density(anchor, sign, log_step, *values[:, rows])[0] + log_weight
        height = np.where(height < IMPOSSIBLE_LOG_MASS, height, -np.inf)
        if not zoom:
            lean = _LEAN * piece.is_half_line * (height[_FAR] < 3 * height[-1 - _FAR])
        best, columns = np.clip(height.argmax(axis=0), 1, len(t) - 2), np.arange(len(rows))
        left, top, right = (height[best + shift, columns] for shift in (-1, 0, 1))
        start, end = t[best - 1, columns], t[best + 1, columns]
        drop = top - np.minimum(left, right)
        seen = top > -np.inf
        width[rows] = np.where(seen, (end - start) / 2 / np.sqrt(np.clip(2 * top - left - right, 0.5, 4)), 1)
        # The grid is finest at its centre, which is moved towards a light tail, as that falls steeply.
        centre[rows] = np.where(seen, t[best, columns] + lean[rows] * width[rows], 0)
        unsettled = seen & (drop > _RESOLVED)
        if not unsettled.any():
            break
        rows, t = rows[unsettled], (start + (end - start) * _ZOOM)[:, unsettled]
    return centre, np.where(width > 0, width, 1)

"""The rank likelihood as a smooth curve in the effect."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import cast

import numpy as np
from numpy.polynomial import chebyshev
from scipy import fft, special

from jeffreys.errors import AccuracyError
from jeffreys.hypothesis.ranks.latent import Order
from jeffreys.hypothesis.ranks.likelihood import log_chance, pooled
from jeffreys.numerics.blocks import Elementwise, Floats

_NEGLIGIBLE = 22.0
"""In logs. The likelihood is log-concave, so it is followed on each side of zero until it has fallen this far."""
_TOLERANCE = 2e-7
_MOST_NODES = 257
_FINENESSES = (7, 20, 60)
"""At an effect that the order contradicts, values crowd where the model expects few, and may need a finer lattice."""
_BEND = 3.0
"""Beyond this effect the curve changes ever more slowly, and its nodes spread out."""


@dataclass(frozen=True)
class Curve:
    """log L(δ)/L(0) from `low` to `high`, as a Chebyshev series in asinh(δ/3). Beyond them it is a line."""

    low: float
    high: float
    series: Floats
    level_side: int = 0
    """The side on which the likelihood levels off, because the groups are separated; 0 for neither."""
    pooled: bool = False

    def effects(self, x: Floats) -> Floats:
        """The effects at points from −1 to 1."""
        low, high = np.arcsinh(np.array([self.low, self.high]) / _BEND)
        return cast(Floats, _BEND * np.sinh(low + (high - low) * (x + 1) / 2))

    def __call__(self, effect: Floats) -> Floats:
        inside, (low, high) = np.clip(effect, self.low, self.high), np.arcsinh(np.array([self.low, self.high]) / _BEND)
        x = (2 * np.arcsinh(np.r_[0, np.ravel(inside)] / _BEND) - low - high) / (high - low)
        values = chebyshev.chebval(x, self.series)
        beyond = abs(effect - inside) * (np.sign(effect) != self.level_side) * _NEGLIGIBLE / (self.high - self.low)
        return cast(Floats, (values[1:] - values[0]).reshape(np.shape(effect)) - beyond)

    @cached_property
    def landmarks(self) -> tuple[float, float, float]:
        """Where an integral over the effect should start its panels."""
        return self.low, float(np.clip(self.peak(), self.low, self.high)), self.high

    def peak(self) -> float:
        """The likeliest effect. It is infinite where the groups are separated."""
        if self.level_side:
            return self.level_side * np.inf
        x = np.linspace(-1, 1, 201)
        best, slope = x[chebyshev.chebval(x, self.series).argmax()], chebyshev.chebder(self.series)
        for _ in range(3):
            best = best - chebyshev.chebval(best, slope) / chebyshev.chebval(best, chebyshev.chebder(slope))
        return float(self.effects(best))


def null_error(order: Order) -> float:
    """About the standard error of the effect, where there is none."""
    return float(np.sqrt(1 / order.size if order.signed else (1 / order.totals[:2]).sum()))


def curve_of(given: Order) -> Curve:
    """The curve from the coarsest lattice on which it converges."""
    order = pooled(given)
    for fineness in _FINENESSES:
        if curve := _fitted(order, partial(log_chance, order, fineness=fineness)):
            return replace(curve, pooled=order is not given)
    raise AccuracyError("The likelihood of these ranks could not be computed to its tolerance.")


def _fitted(order: Order, log_ratio: Elementwise) -> Curve | None:
    """Widen the range until it holds the likelihood."""
    first, second, _ = order.counts
    unit, pairs = (1, order.size) if order.signed else (np.sqrt(2), first.sum() * second.sum())
    inversions = np.array([first.sum(), second.sum()]) if order.signed else _inversions(first, second)
    level_side = int(np.sign(inversions[0]) - np.sign(inversions[1]))
    # At this effect the chance of any inversion is negligible, so the likelihood has vanished or levelled off.
    farthest = -unit * special.ndtri(np.exp(-_NEGLIGIBLE) / pairs)
    guess = unit * special.ndtri((pairs + inversions[0] - inversions[1] + 1) / (2 * pairs + 2))
    reach, sides = 1.25 * np.sqrt(2 * _NEGLIGIBLE) * null_error(order), np.array([-1, 1])
    ends = np.where(sides * guess > 0, abs(guess) + reach * (1 + guess**2 / 8), np.hypot(guess, reach) - abs(guess))
    ends = np.where(sides == level_side, farthest, ends)
    while True:
        ends = np.minimum(ends, farthest)
        curve, x = Curve(-ends[0], ends[1], np.zeros(1), level_side), chebyshev.chebpts2(17)
        effects = curve.effects(x)
        *values, at_zero = log_ratio(np.r_[effects, 0])
        highest = np.array([np.max(values, where=side * effects > 0, initial=0) for side in sides])
        drops = highest - [values[0], values[-1]]
        if not (short := (drops < _NEGLIGIBLE) & (ends < farthest)).any():
            return _converged(log_ratio, curve, np.array(values), at_zero)
        ends = np.where(short, ends * np.minimum(1.1 * _NEGLIGIBLE / np.maximum(drops, 1), 2), ends)


def _inversions(first: Floats, second: Floats) -> Floats:
    """The pairs in which the first sample's value is the greater, and those in which the second's is."""
    return np.array([first @ (second.cumsum() - second), second @ (first.cumsum() - first)])


def _converged(log_ratio: Elementwise, curve: Curve, values: Floats, at_zero: float) -> Curve | None:
    """Double the nodes while that shortens the series' tail, which a lattice that is too coarse prevents.

    The lattice is also checked at no effect, where the answer is known.
    """
    tolerance, last_tail = _TOLERANCE + 1e-9 * np.ptp(values), np.inf
    while abs(at_zero) < tolerance and len(values) <= _MOST_NODES:
        series = fft.dct(values[::-1], type=1) / (len(values) - 1)
        series[[0, -1]] /= 2
        if (tail := abs(series[-3:]).max()) < tolerance:
            return replace(curve, series=series)
        if not tail < last_tail / 10:
            break
        between = log_ratio(curve.effects(chebyshev.chebpts2(2 * len(values) - 1)[1::2]))
        values, last_tail = np.insert(values, np.arange(1, len(values)), between), tail
    return None

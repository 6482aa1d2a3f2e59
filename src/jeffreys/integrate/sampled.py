"""A proper target in more dimensions than a grid can cover, as weighted quasi-random points. They are seeded."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from itertools import count
from typing import TYPE_CHECKING

import numpy as np
from scipy import special

from jeffreys.errors import AccuracyError
from jeffreys.integrate import proposal, quasi_random, work
from jeffreys.integrate.coordinates import Axis
from jeffreys.integrate.log_density import LogDensity
from jeffreys.integrate.marginal import Margin
from jeffreys.integrate.modes import FEW_AXES, Modes
from jeffreys.integrate.quasi_random import SCRAMBLINGS, Block, Estimate
from jeffreys.integrate.tails import Tail
from jeffreys.numerics.blocks import BLOCK, Floats, Indices
from jeffreys.results.distribution import Tabulated

if TYPE_CHECKING:
    from scipy.interpolate import PPoly

QUANTILE_ERROR = 0.0025
"""The standard error allowed in a quantile, as a share of the 95% interval's width. Four of them make 1%."""
LOG_TOTAL_ERROR = 0.002
"""The standard error allowed in a log integral. The four in a fractional Bayes factor then leave it good to 1%."""

_LEVELS = np.array([0.025, 0.5, 0.975])
_BLOCKS = [2**power for power in range(3, 10)]
"""The sizes at which the error is judged: from 16,384 points to a million."""
_LAST_ERROR = 0.005
"""What is accepted when the points run out, as in very heavy tails. Two such errors make 1%."""
_MOST_WORK, _FEW_BLOCKS = 0.7 * work.SECOND, 32
"""Points that have taken this much work, if there are so many blocks of them, are not doubled again."""
_KNOTS = special.ndtri(0.975) / 4 * np.arange(-7, 8)
"""The normal scores of the quantiles that a smooth cdf first passes through. Those of `_LEVELS` are among them."""
_LAST_SCORE = 6.5
"""A cdf is continued to this normal score, which leaves out 4e-11."""
_MISFIT = 0.002
"""The furthest that a smooth cdf may lie from that of the points, however few they are."""
_MOST_REJECTED, _TRIMMED = 20, 1e-3
"""Where exact rejection would take more points than this for each draw, draws may misplace this share of the mass."""


class ImportanceSample:
    """The points are drawn when first needed, and are as many as the error requires."""

    enough = _BLOCKS[0]
    """The blocks that serve every margin so far."""

    @np.errstate(all="ignore")
    def __init__(self, target: LogDensity, box: Floats, modes: Modes, tails: Sequence[Tail]) -> None:
        self._proposal, self._log_unit = proposal.fitted(target, box, modes, tails)
        self._parts: list[tuple[Floats, Floats]] = []
        self._points, self._blocks = quasi_random.Points(len(target.space), 0, [0]), _BLOCKS
        if len(target.space) <= FEW_AXES:  # a grid is the other way, and a wait here is not worth it
            before = work.done()
            self.first(_BLOCKS[0])
            affordable = 2 * _MOST_WORK * _BLOCKS[0] / (work.done() - before)
            self._blocks = [blocks for blocks in _BLOCKS if blocks <= max(affordable, _FEW_BLOCKS)]

    def _weighed(self, block: Block) -> tuple[Floats, Floats]:
        _, points, log_weights = self._proposal.weighed(block.uniform, block.normal)
        return points, np.exp(log_weights - self._log_unit)

    @cached_property
    def total(self) -> Estimate:
        """The log of the integral, with its standard error."""
        indices = count()

        @np.errstate(all="ignore")
        def weights(block: Block) -> Floats | None:
            if (index := next(indices)) >= 2 * self._blocks[-1]:
                return None
            return (self._parts[index] if index < len(self._parts) else self._weighed(block))[1]

        found = quasi_random.log_integral(self._points, weights, LOG_TOTAL_ERROR)
        if found is None:
            raise _too_irregular("The integral over the parameters")
        return Estimate(found.log_total + self._log_unit, found.error)

    def settle(self, axis: Axis, index: int) -> tuple[float, float]:
        """Raise `enough` to the blocks that one margin needs. Give its error, and the log integral from as many."""
        error, self.enough = self.of(axis, lambda points: points[:, index])[2], len(self._parts)
        return error, self._log_unit + float(np.log(np.mean([weights.mean() for _, weights in self._parts])))

    def of(
        self, axis: Axis, function: Callable[[Floats], Floats], wanted: float = QUANTILE_ERROR
    ) -> tuple[Floats, Floats, float]:
        """The coordinates on `axis` that a function gives, their weights, and the error of their quantiles.

        Points are added until that is `wanted`.
        """
        values, last = np.empty(0), self._blocks[-1]
        for blocks in self._blocks:
            points, weights, scrambling = self.first(blocks)
            values = np.r_[values, function(points[len(values) :])]
            known = ~np.isnan(values)
            if not known.any() or not np.ptp(values[known]) > 0:
                return values, weights, 0.0
            error = _error(axis, values[known], weights[known], scrambling[known])
            # Less is asked as the points run out.
            allowed = _LAST_ERROR if blocks == last else QUANTILE_ERROR if 2 * blocks == last else wanted
            if not error > allowed:
                return values, weights, error
            if error * blocks / last > _LAST_ERROR:  # no error falls faster than 1/points
                break
        raise _too_irregular(f"The quantiles of {axis.name}")

    @np.errstate(all="ignore")
    def first(self, blocks: int) -> tuple[Floats, Floats, Indices]:
        """The points of so many blocks, weights that add up to 1, and the scrambling that each belongs to."""
        while len(self._parts) < blocks:
            batch = [self._points.block(len(self._parts) + index) for index in range(_BLOCKS[0])]
            weighed = self._weighed(Block(*map(np.concatenate, zip(*batch, strict=True))))
            self._parts += zip(*(np.split(array, len(batch)) for array in weighed), strict=True)
        points, weights = map(np.concatenate, zip(*self._parts[:blocks], strict=True))
        size = len(weights) // blocks
        scrambling = np.tile(np.arange(size) * SCRAMBLINGS // size, blocks)
        return points[weights > 0], weights[weights > 0] / weights.sum(), scrambling[weights > 0]

    @np.errstate(all="ignore")
    def draws(self, size: int, rng: np.random.Generator) -> Floats:
        """Independent draws of the coordinates, by rejection from the proposal."""
        weights = np.sort(self.first(self.enough)[1])[::-1]
        excess = np.cumsum(weights) - weights * np.arange(1, len(weights) + 1)
        bound = weights[np.searchsorted(excess, _TRIMMED) - 1] / weights.mean()
        bound, accepted = max(bound, min(weights[0] / weights.mean(), _MOST_REJECTED)), list[Floats]()
        while (missing := size - sum(map(len, accepted))) > 0:
            _, points, log_weights = self._proposal.drawn(int(min(1.1 * bound * missing + 100, BLOCK)), rng)
            accepted.append(points[np.exp(log_weights - self._log_unit) > bound * rng.random(len(points))])
        return np.concatenate(accepted)[:size]


class SampledMargin(Margin):
    """A margin from weighted points."""

    def __init__(self, sample: ImportanceSample, tail: Tail) -> None:
        super().__init__(tail.axis, tail.centre, tail.width)
        self._sample, self._index = sample, tail.index
        self.error, self.log_total = sample.settle(self.axis, tail.index)

    @cached_property
    def table(self) -> Tabulated:  # type: ignore[override]
        points, weights, _ = self._sample.first(self._sample.enough)
        return smoothed(self.to_z(points[:, self._index]), weights)


def smoothed(values: Floats, weights: Floats) -> Tabulated:
    """A distribution through weighted values, with the normal score of its cdf a rising cubic spline.

    Knots are added, as between two modes, until it is within two standard errors of the values' own cdf.
    """
    from scipy.interpolate import CubicSpline, PchipInterpolator

    order = np.argsort(values)
    fine = np.linspace(_KNOTS[0], _KNOTS[-1], 32 * (len(_KNOTS) - 1) + 1)
    levels = special.ndtr(fine)
    quantiles = np.interp(levels, np.cumsum(weights[order]) - weights[order] / 2, values[order])
    noise, chosen = np.sqrt(levels * (1 - levels) * (weights @ weights)), np.arange(len(fine)) % 32 == 0
    slopes = np.diff(quantiles[chosen][[0, 2, -3, -1]])[::2] / (_KNOTS[2] - _KNOTS[0])
    ends = quantiles[[0, -1]] + slopes * (_LAST_SCORE - _KNOTS[-1]) * [-1, 1]
    while True:
        knots = np.r_[ends[0], quantiles[chosen], ends[1]], np.r_[-_LAST_SCORE, fine[chosen], _LAST_SCORE]
        # The spline gives a density without corners, but across a gap only the other is sure to rise.
        scores: PPoly = CubicSpline(*knots, bc_type="natural")
        if len(scores.derivative().roots(extrapolate=False)):
            scores = PchipInterpolator(*knots)
        misfit = abs(special.ndtr(scores(quantiles)) - levels) / np.minimum(2 * noise, _MISFIT)
        if not misfit.max() > 1:
            return Tabulated(partial(_log_density, scores), partial(list, scores.x), (), (ends[0], ends[1]))
        chosen[misfit.argmax()] = True


def _log_density(scores: "PPoly", x: Floats) -> Floats:
    return np.log(np.maximum(scores(x, 1), 1e-300)) - scores(x) ** 2 / 2


@np.errstate(all="ignore")
def _error(axis: Axis, u: Floats, weights: Floats, scrambling: Indices) -> float:
    """The greatest standard error of the quantiles at `_LEVELS`, as a share of the distance between the outer two."""
    order = np.argsort(u)
    ordered, below = u[order], np.cumsum(weights[order])
    quantiles = np.interp(_LEVELS, below, ordered)
    shares = [weights * ((u <= quantile) - level) for quantile, level in zip(quantiles, _LEVELS, strict=True)]
    spreads = np.array([np.bincount(scrambling, share).std(ddof=1) for share in shares]) * np.sqrt(SCRAMBLINGS)
    # The spread misses a far tail that no scrambling has reached, so allow for one more of the heaviest points.
    errors = np.hypot(spreads, abs(np.array(shares)).max(axis=1))
    lower, upper = axis.value(np.interp([_LEVELS - 2 * errors, _LEVELS + 2 * errors], below, ordered))
    return float(np.fmin((upper - lower).max() / 4 / np.ptp(axis.value(quantiles)), np.inf))


def _too_irregular(what: str) -> AccuracyError:
    return AccuracyError(
        f"{what} did not reach the accuracy required within the limit on sampled points: the posterior is too curved, "
        "or has separate modes. Fix a parameter, bound it, or choose parameters that depend less on one another."
    )

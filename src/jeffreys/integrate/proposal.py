"""A distribution close to a target, for importance sampling: a triangular map from normal variables for each mode.

Each coordinate has a centre and a log spread that are regressions on the coordinates before it, and a shape of its own.
The maps work in the coordinates of a `ModePath`, and so have only to follow the funnels and curves that it leaves.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Self, cast

import numpy as np
from scipy import special

from jeffreys.integrate import work
from jeffreys.integrate.log_density import LogDensity
from jeffreys.integrate.mode_path import ModePath
from jeffreys.integrate.modes import FEW_AXES, Modes
from jeffreys.integrate.tails import Tail
from jeffreys.numerics.blocks import Floats
from jeffreys.numerics.special import LOG_SQRT_2PI

_GAP = 0.8  # between normal scores
_SCORES: Floats = _GAP * np.arange(-15.0, 16.0)
"""The normal scores at which a shape is tabulated. It is straight between them."""
_FITTED = _SCORES[12:-12]
"""Further out than these, a pilot sample has too few points to place a quantile."""
_TAIL_STEPS = np.cumsum(1.5 ** np.arange(1, 13))
"""So there each step is half as long again as the last, which gives tails that are heavier than exponential."""
_WIDE_SHARE, _WIDE = 1 / 16, 1.7
"""This share of the points is spread this much wider, to find mass that the fit has missed."""
_PILOTS = (4096,) * 2 + (8192,) * 6 + (16384,) * 6
"""The points in each round of fitting."""
_GOOD_EFFICIENCY = 0.85
"""With this share of its points effective, a proposal cannot gain what another round would cost."""
_FAIR_EFFICIENCY, _MOST_WORK = 0.75, 0.3 * work.SECOND
"""Paths along other axes are tried until one reaches this share, or they have taken this much work."""
_PATIENCE = 3
"""Fitting ends after this many rounds that gain less than a tenth."""
_LEAST_EFFICIENCY, _CAPPED = 0.1, 200
"""Below this efficiency, so many of the greatest weights are made equal, so that no fit rests on a few points."""
_ON_PATH = 2
"""A mode within so many standard deviations of the path needs no map of its own."""
_WORK = 100  # of one map, for each coordinate of a point
_POINTS_PER_AXIS = 20  # the effective points that a map needs, for each axis, to be fitted again


class _Step(NamedTuple):
    """One coordinate, given those before it."""

    centre: Floats
    log_spread: Floats
    shape: Floats
    """The standardised coordinate at each of `_SCORES`."""


@dataclass(frozen=True)
class _Map:
    """Points are `origin` + `frame`·v, where each row of v is a `_Step` from the rows above it."""

    origin: Floats
    frame: Floats
    steps: Sequence[_Step]

    @classmethod
    def normal(cls, origin: Floats, frame: Floats) -> Self:
        """Laplace's approximation."""
        steps = [_Step(np.zeros(1 + 3 * row), np.zeros(1 + 2 * row), _with_tails(_FITTED)) for row in range(len(frame))]
        return cls(origin[:, None], np.linalg.qr(frame.T).R.T, steps)

    def points(self, scores: Floats) -> tuple[Floats, Floats]:
        """The images of normal scores, one to a column, and the log density there."""
        rows, log_stretch = _Rows(*scores.shape), np.zeros(scores.shape[1])
        for step, score in zip(self.steps, scores, strict=True):
            (centre, log_spread), slopes = rows.predicted(step), np.diff(step.shape) / _GAP
            piece = ((score - _SCORES[0]) / _GAP).astype(int).clip(0, len(slopes) - 1)
            residual = step.shape[piece] + slopes[piece] * (score - _SCORES[piece])
            log_stretch += log_spread + np.log(slopes)[piece]
            rows.add(centre + np.exp(log_spread) * residual, residual)
        return self.origin + self.frame @ rows.values, self._log_density(scores, log_stretch)

    def log_density(self, points: Floats) -> Floats:
        rows, log_stretch, scores = _Rows(*points.shape), np.zeros(points.shape[1]), []
        for step, value in zip(self.steps, self._whitened(points), strict=True):
            (centre, log_spread), slopes = rows.predicted(step), np.diff(step.shape) / _GAP
            residual = (value - centre) * np.exp(-log_spread)
            piece = np.searchsorted(step.shape[1:-1], residual)
            scores.append(_SCORES[piece] + (residual - step.shape[piece]) / slopes[piece])
            log_stretch += log_spread + np.log(slopes)[piece]
            rows.add(value, residual)
        return self._log_density(np.array(scores), log_stretch)

    def _log_density(self, scores: Floats, log_stretch: Floats) -> Floats:
        squares, size = np.einsum("ij,ij->j", scores, scores), len(scores)
        wide = np.log(_WIDE_SHARE) - size * np.log(_WIDE) - squares / (2 * _WIDE**2)
        log = np.logaddexp(np.log1p(-_WIDE_SHARE) - squares / 2, wide) - size * LOG_SQRT_2PI
        return cast(Floats, np.fmax(log - log_stretch - np.linalg.slogdet(self.frame)[1], -np.inf))

    def refitted(self, points: Floats, weights: Floats) -> Self:
        """The map of greatest weighted likelihood, by Fisher scoring from this one. The weights add up to 1."""
        rows, steps = _Rows(*points.shape), []
        for step, value in zip(self.steps, self._whitened(points), strict=True):
            for _ in range(3):
                centre, log_spread = rows.predicted(step)
                precision = weights * np.exp(-2 * log_spread)
                step = step._replace(centre=step.centre + _regression(rows.for_centre, value - centre, precision))
                # Absolute residuals, unlike squares, are not ruled by a heavy tail.
                sizes = abs(value - step.centre @ rows.for_centre) * np.exp(-log_spread)
                excess = np.clip(sizes / (weights @ sizes) - 1, -1, 5)
                step = step._replace(log_spread=step.log_spread + _regression(rows.for_spread, excess, weights))
            centre, log_spread = rows.predicted(step)
            residual = (value - centre) * np.exp(-log_spread)
            quantiles = np.quantile(residual, special.ndtr(_FITTED), weights=weights, method="inverted_cdf")
            unit = (quantiles[-2] - quantiles[1]) / (_FITTED[-2] - _FITTED[1])
            step.log_spread[0] += np.log(unit)
            steps.append(step._replace(shape=_with_tails(quantiles / unit)))
            rows.add(value, residual / unit)
        return replace(self, steps=steps)

    def _whitened(self, points: Floats) -> Floats:
        return np.linalg.inv(self.frame) @ (points - self.origin)


class _Rows:
    """The coordinates made so far, and the regressors that they give the next."""

    def __init__(self, size: int, count: int) -> None:
        self._centre, self._spread, self._made = np.ones((1 + 3 * size, count)), np.ones((1 + 2 * size, count)), 0

    @property
    def values(self) -> Floats:
        return self._centre[1::3]

    @property
    def for_centre(self) -> Floats:
        return self._centre[: 1 + 3 * self._made]

    @property
    def for_spread(self) -> Floats:
        return self._spread[: 1 + 2 * self._made]

    def add(self, value: Floats, residual: Floats) -> None:
        # A hyperbola curves near the centre and is straight far out, as the path of a mode in logs is.
        hyperbola, made = np.sqrt(4 + residual**2), self._made
        self._centre[1 + 3 * made : 4 + 3 * made] = value, hyperbola - 2, residual / hyperbola
        self._spread[1 + 2 * made : 3 + 2 * made] = residual, hyperbola - 2
        self._made += 1

    def predicted(self, step: _Step) -> tuple[Floats, Floats]:
        return step.centre @ self.for_centre, step.log_spread @ self.for_spread


def _with_tails(quantiles: Floats) -> Floats:
    gaps = np.maximum(np.diff(quantiles), 0.01)  # one heavy point can be two quantiles
    inner = quantiles[0] + np.r_[0, np.cumsum(gaps)]
    return cast(Floats, np.r_[inner[0] - gaps[0] * _TAIL_STEPS[::-1], inner, inner[-1] + gaps[-1] * _TAIL_STEPS])


def _regression(regressors: Floats, response: Floats, weights: Floats) -> Floats:
    """Weighted least squares, with a slight penalty for regressors that repeat one another."""
    weighted = regressors * weights
    products = weighted @ regressors.T
    return cast(Floats, np.linalg.solve(products + np.diag(1e-7 * products.diagonal() + 1e-300), weighted @ response))


def efficiency(weights: Floats) -> float:
    """Kish's effective sample size, as a share of the points."""
    return float(weights.mean() ** 2 / np.mean(weights**2))


@dataclass(frozen=True)
class Proposal:
    """A mixture of maps. `log` is the target's log density, and points have their coordinates on the last axis."""

    log: Callable[[Floats], Floats]
    path: ModePath | None
    """Without one, the maps work in the target's own coordinates."""
    maps: Sequence[_Map]
    shares: Floats

    def weighed(self, uniform: Floats, normal: Floats) -> tuple[Floats, Floats, Floats]:
        """From uniform and normal variables: straight points, the target's, and its log density over the proposal's."""
        ends = np.cumsum(self.shares)
        which = np.searchsorted(ends[:-1], uniform)
        scores = normal.T * np.where(ends[which] - uniform < _WIDE_SHARE * self.shares[which], _WIDE, 1)
        points, parts = np.empty(scores.shape), np.empty((len(self.maps), len(uniform)))
        for index, each in enumerate(self.maps):
            points[:, which == index], parts[index, which == index] = each.points(scores.compress(which == index, 1))
        for index, each in enumerate(self.maps if len(self.maps) > 1 else ()):
            parts[index, which != index] = each.log_density(points[:, which != index])
        work.add(_WORK * points.size * len(self.maps))
        in_target, log_stretch = self.path.to_target(points) if self.path else (points, 0)
        log_weights = self.log(in_target.T) + log_stretch - np.logaddexp.reduce(parts + np.log(self.shares)[:, None])
        return points, in_target.T, np.where(log_weights < np.inf, log_weights, -np.inf)

    def drawn(self, count: int, rng: np.random.Generator) -> tuple[Floats, Floats, Floats]:
        """`weighed`, at independent random points."""
        return self.weighed(rng.random(count), rng.standard_normal((count, len(self.maps[0].frame))))

    def refitted(self, points: Floats, weights: Floats) -> Self:
        """One step of the EM algorithm, from straight points. A map that too few of them belong to stays as it is."""
        points, weights = points[:, weights > 1e-12], weights[weights > 1e-12]
        logs = np.array([each.log_density(points) for each in self.maps]) + np.log(self.shares)[:, None]
        parts = np.nan_to_num(special.softmax(logs, axis=0), nan=1 / len(logs)) * weights / weights.sum()
        maps = []
        for each, part in zip(self.maps, parts, strict=True):
            own = part > 1e-6 * part.max()
            is_known = efficiency(part) * len(part) > _POINTS_PER_AXIS * len(points)
            maps.append(each.refitted(points[:, own], part[own] / part[own].sum()) if is_known else each)
        return replace(self, maps=maps, shares=_explored(parts.sum(axis=1)))


def _explored(masses: Floats) -> Floats:
    """Shares of the points. A tenth are dealt evenly, so that a mode whose mass was underrated is still seen."""
    return cast(Floats, 0.9 * masses / masses.sum() + 0.1 / len(masses))


def fitted(target: LogDensity, box: Floats, modes: Modes, tails: Sequence[Tail]) -> tuple[Proposal, float]:
    """The most efficient proposal that is found, and about the log integral.

    Much depends on which axis the path runs along, so where there are few and the fit is poor, each has its turn.
    """
    pairs, found = sorted(zip(tails[::2], tails[1::2], strict=True), key=lambda pair: -_influence(*pair)), []
    last_work = work.done() + _MOST_WORK
    for pair in pairs[: len(pairs) if len(pairs) <= FEW_AXES else 1]:
        path = ModePath.along(target, *pair, [other[0].index for other in pairs if other is not pair])
        found.append(_improved(_first(partial(target.log_inside, box), path, modes)))
        if found[-1][0] > _FAIR_EFFICIENCY or work.done() > last_work:
            break
    return max(found, key=lambda each: each[0])[1:]


def fitted_from_peaks(
    log: Callable[[Floats], Floats], peaks: Sequence[Floats], frames: Sequence[Floats], log_masses: Sequence[float]
) -> tuple[Proposal, float]:
    """Like `fitted`, for a caller that already knows normal distributions which cover the target."""
    maps = [_Map.normal(peak, frame) for peak, frame in zip(peaks, frames, strict=True)]
    return _improved(Proposal(log, None, maps, _explored(special.softmax(log_masses))))[1:]


def _first(log: Callable[[Floats], Floats], path: ModePath, modes: Modes) -> Proposal:
    """A map for the path, and one for each mode that lies off it."""
    size, rng = modes.points.shape[1], np.random.default_rng(0)
    grid = np.linspace(path.knots[0], path.knots[-1], 10_000)
    places = rng.choice(grid, _PILOTS[0], p=special.softmax(np.interp(grid, path.knots, path.heights)))
    points = np.r_[[places], rng.standard_normal((size - 1, len(places)))]
    rough = _Map.normal(points.mean(axis=1), np.diag(points.std(axis=1)))
    maps, masses = [rough.refitted(points, np.full(len(places), 1 / len(places)))], [modes.log_masses[0]]
    for centre, frame, mass in zip(*modes.mapped(path.from_target), modes.log_masses, strict=True):
        if np.linalg.norm(centre[1:]) > _ON_PATH:
            maps.append(_Map.normal(centre, frame))
            masses.append(mass)
    return Proposal(log, path, maps, _explored(special.softmax(masses)))


def _improved(first: Proposal) -> tuple[float, Proposal, float]:
    """Fit each proposal to the last one's points. Give the best efficiency, its proposal, and its log integral."""
    proposal, rng = first, np.random.default_rng(0)
    tried: list[tuple[float, Proposal, float]] = []
    for count in _PILOTS:
        points, _, log_weights = proposal.drawn(count, rng)
        if not np.isfinite(top := log_weights.max()):  # the fit ran wild, so go on from the best, or from the first
            proposal = max(tried, key=lambda each: each[0])[1] if tried else first
            continue
        weights = np.exp(log_weights - top)
        tried.append((efficiency(weights), proposal, float(top + np.log(weights.mean()))))
        scores = [score for score, *_ in tried]
        stalled = max(scores[-_PATIENCE:]) < 1.1 * max(scores[:-_PATIENCE], default=0)
        if scores[-1] > _GOOD_EFFICIENCY or (stalled and max(scores) > _LEAST_EFFICIENCY):
            break
        cap = np.sort(log_weights[np.isfinite(log_weights)])[-_CAPPED if scores[-1] < _LEAST_EFFICIENCY else -1 :][0]
        proposal = proposal.refitted(points, np.exp(np.minimum(log_weights - cap, 0)))
    return max(tried, key=lambda each: each[0], default=(0, first, 0.0))


def _influence(lower: Tail, upper: Tail) -> float:
    """How much the spread of the others changes from one flank of an axis to the other. Such an axis comes first."""
    below, above = (np.linalg.norm(np.delete(tail.frames[:3][-1], tail.index, 0), axis=1) for tail in (lower, upper))
    return float(abs(np.log(above / below)).sum())

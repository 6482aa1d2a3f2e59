"""A distribution close to one model's posterior of log g, to draw quasi-random points from.

Each g gets the marginal that it would have in an orthogonal design of the same effective size, which has the right
tails and, under a narrow prior, both peaks. A normal copula joins them, with the correlations found at the peak.

With few subjects, a strong effect can also pass for random variation. That is a second, distant peak, which points
drawn for the first would never reach, so it gets a proposal of its own. Likewise, with several random factors, an
effect that a model lacks can pass for the variation of any of them.
"""

from collections.abc import Iterator
from typing import cast

import numpy as np
from scipy import special

from jeffreys.linear.anova.likelihood import Likelihood
from jeffreys.numerics.blocks import Floats, Mask
from jeffreys.numerics.special import LOG_SQRT_2PI

_MANY = 80  # with more subjects than this, a second peak is either close or negligible
_DISTANT = 2.5  # standard deviations from a known peak, beyond which its points seldom reach
_NEGLIGIBLE = -12  # the log of a share of the integral that is far below any tolerance
_MOST_PEAKS = 12
_STRIDE = 2.5  # in log g along a ridge, where a proposal's standard deviation is about half of this
_DIFFERENCE = 0.02  # the step in log g of a numerical derivative
_TRUSTED = 0.1  # with a larger error in the log density, the series is expanded afresh
_LEAST_CURVATURE = 0.05  # keeps a flat direction from getting an endless width
_STEP = 0.25
_SCORES = np.arange(-24, 25) * _STEP
_OFFSETS = np.linspace(-1, 1, 241)
_SETTLED = 2e-4  # a squared step, in about standard deviations; a proposal needs its peak no more exactly


def peak_with_flat_effects(likelihood: Likelihood, start: Floats) -> Floats:
    """The most probable log g's of the random terms while the fixed terms are flat, so keep all of their effects.

    As in REML, flat effects take their degrees of freedom. Otherwise a design with few to spare would have no peak.
    """
    fixed = likelihood.is_fixed
    flat = np.where(fixed, likelihood.ceiling, start)
    return flat if fixed.all() else _climb(likelihood, flat, fixed, likelihood.restricted_power)[0]


def proposals_for(likelihood: Likelihood, start: Floats) -> list["Proposal"]:
    """One for each peak that matters. The likelihood's series is left expanded at the first."""
    fixed, start = likelihood.is_fixed, peak_with_flat_effects(likelihood, start)
    found = [Proposal(likelihood, np.where(fixed, likelihood.ceiling - 5, start), np.zeros_like(fixed))]
    if len({term.random for term in likelihood.terms if term and term.random}) > 1:
        found = _with_rivals(likelihood, found[0])
        likelihood.expand(found[0].peak, 3)
    if len(fixed) == 1 or likelihood.replicates > _MANY:
        return found
    tried = set()
    for parent in found:
        for term in np.flatnonzero(fixed & parent.strong & ~parent.frozen):
            frozen = parent.frozen | (np.arange(len(fixed)) == term)
            if frozen.tobytes() in tried or len(found) >= _MOST_PEAKS:
                continue
            tried.add(frozen.tobytes())
            other = Proposal(likelihood, np.where(frozen, 2 * np.log(likelihood.priors.scales), parent.peak), frozen)
            if other.log_mass > found[0].log_mass + _NEGLIGIBLE and _is_distant(other.peak, found, frozen):
                found.append(other)
    if tried:
        likelihood.expand(found[0].peak, 3)
    return found


def along_arms(likelihood: Likelihood, first: "Proposal") -> list["Proposal"]:
    """More proposals for a posterior that is bent like an L, with each random term in turn held low, then the error.

    Where a factor varies within few of the subjects, their slopes and their intercepts can stand in for each other.
    """
    low, each_random = 2 * np.log(likelihood.priors.scales), np.eye(len(first.peak), dtype=bool)[~likelihood.is_fixed]
    found = [Proposal(likelihood, np.where(held, low, first.peak), held) for held in each_random]
    found += _as_the_error_vanishes(likelihood, first)
    likelihood.expand(first.peak, 3)
    elsewhere = (other for other in found if np.any(abs(other.peak - first.peak) > first.deviations))
    return [other for other in elsewhere if other.log_mass > first.log_mass + _NEGLIGIBLE]


def _as_the_error_vanishes(likelihood: Likelihood, first: "Proposal") -> Iterator["Proposal"]:
    """Steps along the ridge on which the slopes take over the error's variance, so that every g grows alike."""
    largest, last = np.argmax(np.where(likelihood.is_fixed, -np.inf, first.peak)), first
    end = likelihood.ceiling[largest] / 2  # further out, rounding spoils the series that a climb uses
    while last.log_mass > first.log_mass + _NEGLIGIBLE and last.peak[largest] + _STRIDE < end:
        yield (last := Proposal(likelihood, last.peak + _STRIDE, np.arange(len(first.peak)) == largest))


def _with_rivals(likelihood: Likelihood, first: "Proposal") -> list["Proposal"]:
    """The peaks at which other random terms have taken over the variance of a strong one, the largest first."""
    found, is_random = [first], ~likelihood.is_fixed
    for parent in found:
        for term in np.flatnonzero(is_random & parent.strong):
            held = np.arange(len(is_random)) == term
            without = _climb(likelihood, np.where(held, likelihood.floor, parent.peak), held)[0]
            peak = _climb(likelihood, without, first.frozen)[0]
            if len(found) < _MOST_PEAKS and _is_distant(peak, found, first.frozen):
                found.append(Proposal(likelihood, peak, first.frozen))
    found.sort(key=lambda proposal: -proposal.log_mass)
    return [proposal for proposal in found if proposal.log_mass > found[0].log_mass + _NEGLIGIBLE]


def _is_distant(peak: Floats, found: list["Proposal"], frozen: Mask) -> bool:
    return all(np.max(abs(peak - known.peak) / known.deviations * ~frozen) > _DISTANT for known in found)


class Proposal:
    """A smooth increasing map from correlated normal scores to each log g.

    Attributes:
        frozen: The g's that were held at their start while the others climbed to the peak.
        peak: The most probable log g.
        spread: Roughly the standard deviation of each log g about it, given the others.
        deviations: The standard deviation of each log g, with the others free.
        strong: Whether each term's effect is well beyond its standard error.
        log_mass: Roughly the log of the integral near the peak.
    """

    def __init__(self, likelihood: Likelihood, start: Floats, frozen: Mask) -> None:
        self.frozen = frozen
        self.peak, used, gain = _climb(likelihood, start, frozen)
        likelihood.expand(self.peak, 2 if frozen.any() else 3)
        self.spread = 1 / np.sqrt((used + 1) / 2)
        shrunk = used / likelihood.ranks
        self.strong = 2 * likelihood.power * gain > (4 + likelihood.ranks) * shrunk * (1 - shrunk)
        covariance = np.linalg.inv(_precision(likelihood, self.peak, self.spread))
        deviations = np.sqrt(np.diag(covariance))
        self.mixing = np.linalg.cholesky(covariance / np.outer(deviations, deviations))
        self.mean, self.deviations = np.zeros(len(start)), deviations * self.spread
        median, slopes, width = _marginals(likelihood, self.peak, self.spread, used, gain)
        widening = np.clip(self.deviations / width, 0.7, 5)
        self.slopes = slopes * widening[:, None]
        steps = (self.slopes[:, 1:] + self.slopes[:, :-1]) * (_STEP / 2)
        values = np.cumsum(np.column_stack([np.zeros(len(start)), steps]), axis=1)
        self.values = values + (self.peak + median * widening - values[:, len(_SCORES) // 2])[:, None]
        self.bends = np.diff(self.slopes, append=self.slopes[:, -1:]) / _STEP
        height = likelihood.log_density(self.peak[None], likelihood.series(self.peak[None]))[0]
        self.log_mass = height + np.log(self.deviations * np.diag(self.mixing)).sum() + len(start) * LOG_SQRT_2PI

    def draw(self, normal: Floats) -> tuple[Floats, Floats]:
        """The log g of rows of independent normal variables, and the log of the map's Jacobian."""
        scores = normal @ self.mixing.T + self.mean
        inside = np.clip(scores, _SCORES[0], _SCORES[-1])
        piece = ((inside - _SCORES[0]) * (1 / _STEP)).astype(np.intp)
        offset = inside - _SCORES.take(piece)
        piece += np.arange(len(self.peak)) * len(_SCORES)
        first = self.slopes.take(piece)
        slope = first + self.bends.take(piece) * offset
        log_g = self.values.take(piece) + (first + slope) * offset / 2 + slope * (scores - inside)
        return log_g, np.log(slope).sum(axis=1) + np.log(np.diag(self.mixing)).sum()

    def log_share(self, log_g: Floats) -> Floats:
        """The peak's mass times a heavy-tailed form of the proposal's density. Peaks share a point in this ratio."""
        inside = np.clip(log_g, self.values[:, 0], self.values[:, -1])
        piece = np.transpose([np.searchsorted(v, x, "right") - 1 for v, x in zip(self.values, inside.T, strict=True)])
        flat = piece + np.arange(len(self.peak)) * len(_SCORES)
        first, rise = self.slopes.take(flat), inside - self.values.take(flat)
        slope = np.sqrt(np.maximum(first**2 + 2 * self.bends.take(flat) * rise, 1e-12))
        scores = _SCORES.take(piece) + 2 * rise / (first + slope) + (log_g - inside) / slope
        normal = (scores - self.mean) @ np.linalg.inv(self.mixing).T
        return cast(
            Floats, self.log_mass - (np.log(slope * np.diag(self.mixing)) + 15 * np.log1p(normal**2 / 30)).sum(axis=1)
        )

    def adapt(self, normal: Floats, weights: Floats) -> None:
        """Move the copula to the mean and covariance of a weighted trial sample, as far as its size warrants."""
        if not weights.max() > 0:  # other proposals took all of this one's points
            return
        weights = np.maximum(weights, 0) / np.maximum(weights, 0).sum()
        trust = 1 / (1 + len(self.peak) * (weights @ weights))
        mean = weights @ normal
        covariance = trust * ((normal - mean).T * weights) @ (normal - mean) + (1 - trust) * np.eye(len(mean))
        self.mean = self.mean + trust * self.mixing @ mean
        self.mixing = self.mixing @ np.linalg.cholesky(covariance)


def _climb(
    likelihood: Likelihood, log_g: Floats, frozen: Mask, power: float | None = None
) -> tuple[Floats, Floats, Floats]:
    """MacKay's fixed point for the peak. There, the slopes of log |G||W| and of −log residual in each log g."""
    shifts = _DIFFERENCE * np.vstack([np.eye(len(log_g)), -np.eye(len(log_g))])
    likelihood.expand(log_g, 2)
    for _ in range(300):
        used, loss = (np.subtract(*np.split(part, 2)) / (2 * _DIFFERENCE) for part in likelihood.series(log_g + shifts))
        used, gain = np.maximum(used, 1e-9), np.maximum(-loss, 0)
        up, down = likelihood.priors.pulls(np.exp(log_g))
        step = np.log(((likelihood.power if power is None else power) * gain + up) / (used / 2 + down))
        step[frozen] = 0
        if np.max(step**2 * (used + 1)) < _SETTLED:
            break
        log_g = log_g + step
        if likelihood.series_error(log_g[None])[0] > _TRUSTED:
            likelihood.expand(log_g, 2)
    return log_g, used, gain


def _precision(likelihood: Likelihood, peak: Floats, spread: Floats) -> Floats:
    """Minus the Hessian of the log density, in units of `spread`, kept clear of singular."""
    size, step = len(peak), 0.05
    first, second = np.triu_indices(size)
    axes = np.diag(spread * step)
    shifts = np.vstack([np.zeros(size), axes, axes[first] + axes[second]])
    points = peak + np.vstack([shifts, -shifts])
    symmetric = likelihood.log_density(points, likelihood.series(points)).reshape(2, -1).mean(axis=0)
    centre, single, double = np.split(symmetric, [1, size + 1])
    matrix = np.empty((size, size))
    matrix[first, second] = matrix[second, first] = (single[first] + single[second] - double - centre) / step**2
    np.fill_diagonal(matrix, np.maximum(np.diag(matrix), _LEAST_CURVATURE))
    scale = np.sqrt(np.outer(np.diag(matrix), np.diag(matrix)))
    values, vectors = np.linalg.eigh(matrix / scale)
    return cast(Floats, (vectors * np.maximum(values, 0.02)) @ vectors.T * scale)


def _shrinkage(likelihood: Likelihood, peak: Floats, used: Floats) -> Floats:
    """The share of its effects that each term keeps, in the orthogonal design whose log |G||W| bends alike.

    Where subjects lack conditions, fewer effects are seen than a term has columns, and each of them more clearly.
    """
    shifts = _DIFFERENCE * np.eye(len(peak))
    log_det = likelihood.series(peak + np.vstack([shifts, -shifts, np.zeros(len(peak))]))[0]
    bend = (np.add(*np.split(log_det[:-1], 2)) - 2 * log_det[-1]) / _DIFFERENCE**2
    return cast(Floats, np.minimum(np.maximum(1 - bend / used, used / likelihood.ranks), 1 - 1e-9))


def _marginals(
    likelihood: Likelihood, peak: Floats, spread: Floats, used: Floats, gain: Floats
) -> tuple[Floats, Floats, Floats]:
    """Each log g's median less its peak, the slope of its quantile function at `_SCORES`, and its peak's width."""
    shrunk = _shrinkage(likelihood, peak, used)[:, None]
    ranks = np.minimum(used[:, None] / shrunk, likelihood.ranks[:, None])
    stretch = np.arcsinh(60 / spread)[:, None]
    offsets = spread[:, None] * np.sinh(stretch * _OFFSETS)
    growth = 1 + shrunk * np.expm1(offsets)
    explained = np.minimum(gain[:, None] / shrunk, 1 - 1e-9)
    log_density = likelihood.priors.log_density(peak + offsets.T).T - ranks / 2 * np.log(growth)
    log_density -= likelihood.power * np.log1p(explained * (1 / growth - 1))
    log_density = np.maximum(log_density - log_density.max(axis=1, keepdims=True), -200)
    middle = len(_OFFSETS) // 2
    curvature = -np.diff(log_density[:, middle - 1 : middle + 2], 2)[:, 0] / offsets[:, middle + 1] ** 2
    density = np.exp(log_density)
    masses = (density[:, 1:] + density[:, :-1]) * np.diff(offsets) / 2
    total = masses.sum(axis=1, keepdims=True)
    below, above = np.cumsum(masses, axis=1)[:, :-1] / total, np.cumsum(masses[:, ::-1], axis=1)[:, -2::-1] / total
    scores = np.copysign(special.ndtri(np.minimum(below, above)), below - above)
    log_slopes = np.log(total) - scores**2 / 2 - LOG_SQRT_2PI - log_density[:, 1:-1]
    medians = [np.interp(0, row, offset[1:-1]) for row, offset in zip(scores, offsets, strict=True)]
    slopes = np.exp([np.interp(_SCORES, *pair) for pair in zip(scores, log_slopes, strict=True)])
    return np.array(medians), slopes, 1 / np.sqrt(np.maximum(curvature, _LEAST_CURVATURE / spread**2))

"""A design that a few more rows would make orthogonal.

The missing rows' values are integrated out of the complete design. With Pⱼ the projector on stratum j, of variance sⱼ,
their precision is the small matrix A = Σ Pⱼ/sⱼ, taken at those rows, and

    B(g) ∝ Π sⱼ^(−dfⱼ/2) · |A|^(−1/2) · (Σ Sⱼ/sⱼ − bᵀA⁻¹b)^(−(N − 1)/2),   b = Σ Pⱼy/sⱼ.

With the missing rows' share taken from each stratum's df, and their estimates in y, the orthogonal formula has the same
slopes as this at one point. Quadrature integrates that, and draws from its nodes give the mean of the ratio.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import count

import numpy as np
from scipy import special

from jeffreys.data.variables import Factor
from jeffreys.errors import AccuracyError
from jeffreys.integrate.quasi_random import Block, Estimate, Points, log_integral
from jeffreys.linear.anova.layout import Layout, Scales
from jeffreys.linear.anova.quadrature import Posteriors, peaks_of
from jeffreys.linear.anova.strata import Strata, strata_of
from jeffreys.numerics.blocks import Floats, Mask

_MOST_MISSING = 150  # each point costs the cube of this
_MISSING_SHARES = (10, 0.04), (14, 0.2)
"""The share of missing rows up to which this beats the general method, in a design with more than so many g's."""
_MOST_BLOCKS = 64  # of points, for one model
_ROUNDS = 3  # the proposal need not be the best one
_PILOT = 64  # points that show how well a guide fits
_SHARED_SPREAD = 80
"""One block's error is about the log ratios' sd over this. A model that needs more blocks gets its own guide."""
_LARGEST_WEIGHT = 200
"""Over the mean weight. A larger one shows that the completed design is no guide to this model."""
_CELLS = 2**17


class Completion:
    """Each model's marginal likelihood. `complete` ends with the missing rows, each a cell of its own."""

    def __init__(self, complete: Layout, n: int, strata: Strata, scales: Scales, models: Mask, seed: int) -> None:
        self.priors, self.strata, self.models = scales.priors([*complete.fixed, *complete.random]), strata, models
        self.power, self.constant = (n - 1) / 2, np.log(n / complete.n) / 2  # the last is from |A| where g is 0
        missing, cells, parts = complete.n - n, len(complete.means), strata.split(complete.means)
        # For each stratum, the products of the missing rows' indicators and then y.
        self.products = np.empty((len(strata.df), missing + 1, missing + 1))
        for row in range(missing):
            self.products[:, row, :-1] = strata.split(np.eye(1, cells, cells - missing + row)[0])[:, -missing:]
        self.products[:, -1, :-1] = self.products[:, :-1, -1] = parts[:, -missing:]
        self.products[:, -1, -1] = strata.shares
        self.shared = self._guide(models)
        self.points = [Points(len(self.priors.scales) + 1, 0, [seed, stream]) for stream in (3, 2)]
        """The quasi-random points of the null model, and those of the other models."""
        self.control: Callable[[int], Floats] | None = None
        """In a block of the others' points, the null model's weights over their mean, less 1."""

    def _guide(self, models: Mask) -> Posteriors:
        """The orthogonal design that matches this one at the centre of these models' peaks."""
        variances = np.ones(len(self.strata.df))
        for _ in range(_ROUNDS):
            precision = np.tensordot(1 / variances, self.products, 1)
            inverse = np.linalg.inv(precision[:-1, :-1])
            filled = np.append(-inverse @ precision[:-1, -1], 1)
            df = self.strata.df - np.tensordot(self.products[:, :-1, :-1], inverse) / variances
            strata = replace(self.strata, df=df, shares=np.maximum(self.products @ filled @ filled, 0))
            variances = np.exp(np.log1p(peaks_of(strata, self.priors, models)[1] @ strata.loads.T).mean(axis=0))
        return Posteriors(strata, self.priors, models)

    def log_marginal(self, model: int, allowed: float) -> Estimate | None:
        """The log Bayes factor against the intercept alone, or None if it needs another method."""
        points = self.points[model > 0]
        with suppress(np.linalg.LinAlgError, AccuracyError):  # variances that are very far apart
            guide, place, pilot = self.shared, model, points.block(0).normal[:_PILOT]
            if self._log_ratios(guide, place, pilot).std() > _SHARED_SPREAD * allowed:
                guide, place = self._guide(self.models[[model]]), 0
            level, blocks = float(self._log_ratios(guide, place, pilot[:1])[0]), count()

            def ratios(normal: Floats, level: float = level) -> Floats:
                return np.exp(self._log_ratios(guide, place, normal) - level)

            # Most of the noise comes from the random terms, which the null model shares, so it is a control variate.
            slope = np.polyfit(self.control(0)[:_PILOT], ratios(pilot), 1)[0] if self.control else 0

            def weigh(block: Block) -> Floats | None:
                weights, index = ratios(block.normal), next(blocks)
                if not (weights.max() < _LARGEST_WEIGHT * weights.mean() and index < _MOST_BLOCKS):
                    return None
                return weights - slope * self.control(index) if self.control else weights

            if found := log_integral(points, weigh, allowed):
                if not model:
                    self.control = cache(
                        lambda at: ratios(self.points[1].block(at).normal, level + found.log_total) - 1
                    )
                return Estimate(guide.log_marginals[place] + level + found.log_total, found.error)
        return None

    def _log_ratios(self, guide: Posteriors, model: int, normal: Floats) -> Floats:
        precisions = 1 / (1 + guide.draw(model, special.ndtr(normal)) @ self.strata.loads.T)
        ratios = np.log(precisions) @ (self.strata.df - guide.strata.df) / 2 + self.constant
        ratios += self.power * np.log(precisions @ guide.strata.shares)
        size = max(8, _CELLS // self.products[0].size)
        for start in range(0, len(normal), size):
            matrices = np.tensordot(precisions[start : start + size], self.products, 1)
            logs = np.log(np.einsum("sii->si", np.linalg.cholesky(matrices)))
            ratios[start : start + size] -= logs[:, :-1].sum(axis=1) + 2 * self.power * logs[:, -1]
        return np.asarray(ratios)


def completion_of(layout: Layout, scales: Scales, models: Mask, seed: int) -> Completion | None:
    """None unless the design is nearly orthogonal, with at most one random factor."""
    if (complete := _completed(layout)) is None or (strata := strata_of(complete)) is None:
        return None
    with suppress(AccuracyError):
        return Completion(complete, layout.n, strata, scales, models, seed)
    return None


def _completed(layout: Layout) -> Layout | None:
    """Equal groups of subjects who have every condition equally often, by adding rows and whole subjects."""
    if layout.covariates or len(layout.random_factors) > 1:
        return None
    unit, fixed = layout.unit, layout.fixed_factors
    shape, place = layout.shape(fixed), layout.position(fixed)
    if unit:
        between = [name for name in fixed if name not in layout.repeated]
        example, who = layout.crossing([*between, unit])
        group = layout.position(between)[example]
        number = np.arange(len(example)) - np.searchsorted(group, group)  # a subject's place in their group
        shape, place = (*shape, number.max() + 1), place * (number.max() + 1) + number[who]
    copies = round(layout.counts.max())
    share = max((share for size, share in _MISSING_SHARES if len(layout.fixed) + len(layout.random) > size), default=0)
    if not 0 < math.prod(shape) * copies - layout.n <= min(_MOST_MISSING, share * layout.n):
        return None
    lacking = copies - np.bincount(place, layout.counts, math.prod(shape)).round().astype(int)
    codes = np.unravel_index(np.append(place, np.repeat(np.arange(len(lacking)), lacking)), shape)
    factors = {name: Factor(layout.factors[name].levels, own) for name, own in zip(fixed, codes, strict=False)}
    if unit:
        sizes = (*layout.shape(between), shape[-1])
        subject = np.ravel_multi_index([*(factors[name].codes for name in between), codes[-1]], sizes)
        factors[unit] = Factor(list(range(math.prod(sizes))), subject)
    counts, means, squares = (
        np.append(values, np.full(lacking.sum(), added))
        for values, added in ((layout.counts, 1.0), (layout.means, 0.0), (layout.squares, 0.0))
    )
    return replace(layout, n=round(counts.sum()), counts=counts, means=means, squares=squares, factors=factors)

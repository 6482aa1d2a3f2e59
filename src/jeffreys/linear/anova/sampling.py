"""Bayes factors of a design that is not orthogonal, by importance sampling on scrambled Sobol' points.

Independent scramblings each give an unbiased estimate, so their spread is the error. The points double until four
standard errors are within the tolerance. The likelihood comes from its series, corrected by the exact value at a
random subset of points, chosen with a chance that grows with the series' error: that too is unbiased.
"""

from collections.abc import Sequence
from functools import cached_property
from itertools import compress
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from scipy import special

from jeffreys.errors import AccuracyError
from jeffreys.linear.anova.layout import Scales, Term
from jeffreys.linear.anova.likelihood import Likelihood
from jeffreys.linear.anova.products import Products
from jeffreys.linear.anova.proposal import Proposal, proposals_for
from jeffreys.numerics.blocks import Floats
from jeffreys.numerics.quadrature import log_integral_line
from jeffreys.numerics.special import LOG_SQRT_2PI
from jeffreys.results.progress import progress

if TYPE_CHECKING:
    from scipy.stats import qmc

STANDARD_ERROR = 1e-3 / 4
"""The most that is allowed in a log Bayes factor."""

_SCRAMBLINGS = 16
_BLOCK = 128
_KEPT_BLOCKS = 16
_MOST_BLOCKS = 1024
_ALWAYS_CHECKED = 0.3
_BITS = 30
_TAILS = 0.001, 0.008, 0.04
_LARGEST_WEIGHTS = 1.4, 4, np.inf  # over the mean; a larger one calls for a fresh start with the next, heavier tail


def log_bayes_factors(
    products: Products, terms: Sequence[Term], models: NDArray[np.bool_], scales: Scales, seed: int
) -> tuple[Floats, Floats]:
    """Each model's log Bayes factor against the first, and its standard error, which is 0 after quadrature."""
    dimensions = len(products.subject_terms) + len(products.columns)
    # The null model's error is in every Bayes factor, so it gets points of its own and the smaller share.
    shared, of_null = (
        [_Points(dimensions, tail, [seed, stream, kind]) for kind, tail in enumerate(_TAILS)] for stream in range(2)
    )
    values, errors = np.zeros((2, len(models)))
    peaks: dict[Term | None, float] = {}
    for index in progress(range(len(models)), "Comparing models"):
        likelihood = Likelihood(products, list(compress(terms, models[index])), scales)
        if not likelihood.terms:
            continue
        proposals = proposals_for(likelihood, np.array([peaks.get(term, 0.0) for term in likelihood.terms]))
        peaks.update(zip(likelihood.terms, proposals[0].peak, strict=True))
        if len(likelihood.terms) == 1:
            values[index] = _by_quadrature(likelihood, proposals[0])
            continue
        allowed = np.sqrt(STANDARD_ERROR**2 - errors[0] ** 2) if index else STANDARD_ERROR / 2
        values[index], errors[index] = _by_sampling(likelihood, proposals, shared if index else of_null, allowed)
    return values - values[0], np.append(0, np.hypot(errors[1:], errors[0]))


def _by_quadrature(likelihood: Likelihood, proposal: Proposal) -> float:
    def kernel(log_g: Floats) -> Floats:
        return likelihood.log_density(log_g[:, None], likelihood.exact(log_g[:, None]))

    return float(log_integral_line(kernel, proposal.peak[0], proposal.spread[0]))


class _Points:
    """Normal variables with slightly heavy tails, which keep the weights in check. Models share them."""

    def __init__(self, dimensions: int, tail: float, seed: Sequence[int]) -> None:
        self.dimensions, self.tail, self.seed = dimensions, tail, seed
        self.kept: dict[int, tuple[Floats, Floats, Floats]] = {}

    @cached_property
    def engines(self) -> list["qmc.Sobol"]:
        from scipy.stats import qmc

        generators = np.random.default_rng(self.seed).spawn(_SCRAMBLINGS)
        return [qmc.Sobol(self.dimensions + 1, bits=_BITS, rng=generator) for generator in generators]

    def block(self, index: int) -> tuple[Floats, Floats, Floats]:
        """Points of each scrambling in turn: a uniform, the variables, and the running sum of their log densities."""
        if index in self.kept:
            return self.kept[index]
        for engine in self.engines:
            if engine.num_generated != index * _BLOCK:
                engine.reset().fast_forward(index * _BLOCK)
        uniform = np.vstack([engine.random(_BLOCK) for engine in self.engines]) + 2.0 ** -(_BITS + 1)
        normal = special.ndtri(uniform[:, 1:])
        log_density = -(normal**2) / 2 - LOG_SQRT_2PI - np.log1p(3 * self.tail * normal**2)
        found = uniform[:, 0], normal * (1 + self.tail * normal**2), np.cumsum(log_density, axis=1)
        if index < _KEPT_BLOCKS:
            self.kept[index] = found
        return found


def _by_sampling(
    likelihood: Likelihood, proposals: Sequence[Proposal], sources: Sequence[_Points], allowed: float
) -> tuple[float, float]:
    level = max(proposal.log_mass for proposal in proposals)
    for points, largest in zip(sources, _LARGEST_WEIGHTS, strict=True):
        sums, extreme = np.zeros(_SCRAMBLINGS), 0.0
        for blocks in range(1, _MOST_BLOCKS + 1):
            block = points.block(blocks - 1)
            parts = [_weights(likelihood, proposals, proposal, block, level) for proposal in proposals]
            weights = np.sum(parts, axis=0)
            if weights.max() / largest > weights.mean():
                for proposal, part in zip(proposals, parts, strict=True):
                    proposal.adapt(block[1][:, : len(proposal.peak)], part)
                break
            sums += weights.reshape(_SCRAMBLINGS, -1).sum(axis=1)
            extreme = max(extreme, abs(weights - weights.mean()).max())
            # The spread misses a far tail that no scrambling has reached, so allow for one more extreme point.
            error = np.hypot(sums.std(ddof=1) * np.sqrt(_SCRAMBLINGS), extreme) / sums.sum()
            if blocks.bit_count() == 1 and 0 <= error <= allowed:  # Sobol' points are even at powers of two
                return float(level + np.log(sums.mean() / (blocks * _BLOCK))), float(error)
    raise AccuracyError(
        "A Bayes factor did not reach 0.1%: the design has too few subjects for its terms, or the prior is very far "
        "from the effects. Leave out terms, or use the default scales."
    )


def _weights(
    likelihood: Likelihood,
    proposals: Sequence[Proposal],
    proposal: Proposal,
    points: tuple[Floats, Floats, Floats],
    level: float,
) -> Floats:
    """Unbiased importance weights for one proposal's share of the integral, over exp(level)."""
    uniform, normal, log_densities = points
    size = len(proposal.peak)
    log_g, log_jacobian = proposal.draw(normal[:, :size])
    offset = log_jacobian - log_densities[:, size - 1] - level
    if len(proposals) > 1:
        shares = {other: other.log_share(log_g) for other in proposals}
        offset += shares[proposal] - np.logaddexp.reduce(list(shares.values()))
    chance = np.minimum(likelihood.series_error(log_g) / _ALWAYS_CHECKED, 1)
    weights, cheap, checked = np.zeros(len(log_g)), chance < 1, uniform < chance
    weights[cheap] = np.exp(likelihood.log_density(log_g[cheap], likelihood.series(log_g[cheap])) + offset[cheap])
    exact = np.exp(likelihood.log_density(log_g[checked], likelihood.exact(log_g[checked])) + offset[checked])
    weights[checked] += (exact - weights[checked]) / chance[checked]
    return weights

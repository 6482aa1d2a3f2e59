"""Bayes factors of a design that is not orthogonal, by importance sampling on scrambled Sobol' points.

The likelihood comes from its series, corrected by the exact value at a random subset of points. They are chosen with
a chance that grows with the series' error, so the estimate stays unbiased.
"""

from collections.abc import Sequence
from functools import partial
from itertools import compress

import numpy as np

from jeffreys.errors import AccuracyError
from jeffreys.integrate.proposal import fitted_from_peaks
from jeffreys.integrate.quasi_random import Block, Estimate, Points, log_integral
from jeffreys.linear.anova.completion import completion_of
from jeffreys.linear.anova.crossed import likelihoods
from jeffreys.linear.anova.layout import Layout, Scales, Term
from jeffreys.linear.anova.likelihood import Likelihood
from jeffreys.linear.anova.products import Products
from jeffreys.linear.anova.proposal import Proposal, along_arms, proposals_for
from jeffreys.numerics.blocks import Floats, Mask
from jeffreys.numerics.quadrature import log_integral_line
from jeffreys.results.progress import progress

_ALWAYS_CHECKED = 0.3
"""Where the series may be this far off, the exact likelihood is computed at every point."""
_TAILS = 0.001, 0.008, 0.04  # how heavy the tails of the points are, at each attempt
_LARGEST_WEIGHTS = 1.4, 4
"""Over the mean weight. A larger one calls for a fresh start with the next, heavier tail."""
_LARGEST_IF_BENT = 10
"""The same at the last attempt on a bent posterior. Past it, fitting curved maps is quicker than going on."""


def log_bayes_factors(
    layout: Layout, products: Products, models: Mask, scales: Scales, seed: int, tolerance: float, *, is_bent: bool
) -> tuple[Floats, Floats]:
    """Each model's log Bayes factor against the first, and its standard error, which is 0 after quadrature.

    `is_bent` asks for the slower methods that can follow a posterior with long arms.
    """
    dimensions = len(products.subject_terms) + len(products.columns)
    # The null model's error is in every Bayes factor, so it gets points of its own and the smaller share.
    sources = [
        [Points(dimensions, tail, [seed, stream, kind]) for kind, tail in enumerate(_TAILS)] for stream in (1, 0)
    ]
    values, errors = np.zeros((2, len(models)))
    peaks: dict[Term | None, float] = {}
    likelihood_of = likelihoods(products, scales)
    completion = completion_of(layout, scales, models, seed)
    for index in progress(range(len(models)), "Comparing models"):
        allowed = np.sqrt(tolerance**2 - errors[0] ** 2) if index else tolerance / 2
        is_sampled = len(layout.random) + models[index].sum() > 1
        if is_sampled and completion and (found := completion.log_marginal(index, allowed)):
            values[index], errors[index] = found
            continue
        likelihood = likelihood_of(list(compress(layout.fixed, models[index])))
        if not likelihood.terms:
            continue
        proposals = proposals_for(likelihood, np.array([peaks.get(term, 0.0) for term in likelihood.terms]))
        peaks.update(zip(likelihood.terms, proposals[0].peak, strict=True))
        if len(likelihood.terms) == 1:
            values[index] = _by_quadrature(likelihood, proposals[0])
            continue
        sample = _by_sampling_arms if is_bent else _by_sampling
        if (estimate := sample(likelihood, proposals, sources[index > 0], allowed)) is None:
            raise AccuracyError(
                "A Bayes factor did not reach its tolerance: the design has too few subjects for its terms, or the "
                "prior is very far from the effects. Leave out terms, use the default scales, or give a larger "
                "tolerance."
            )
        values[index], errors[index] = estimate
    return values - values[0], np.append(0, np.hypot(errors[1:], errors[0]))


def _by_quadrature(likelihood: Likelihood, proposal: Proposal) -> float:
    def kernel(log_g: Floats) -> Floats:
        return likelihood.exact_log_density(log_g[:, None])

    return float(log_integral_line(kernel, proposal.peak[0], proposal.spread[0]))


def _by_sampling(
    likelihood: Likelihood,
    proposals: Sequence[Proposal],
    sources: Sequence[Points],
    allowed: float,
    largest_at_last: float = np.inf,
) -> Estimate | None:
    level = max(proposal.log_mass for proposal in proposals)

    def weigh(block: Block, largest: float) -> Floats | None:
        parts = [_weights(likelihood, proposals, proposal, block, level) for proposal in proposals]
        weights: Floats = np.sum(parts, axis=0)
        if not weights.max() / largest > weights.mean():
            return weights
        for proposal, part in zip(proposals, parts, strict=True):
            proposal.adapt(block.normal[:, : len(proposal.peak)], part)
        return None

    for points, largest in zip(sources, (*_LARGEST_WEIGHTS, largest_at_last), strict=True):
        if found := log_integral(points, partial(weigh, largest=largest), allowed):
            return Estimate(level + found.log_total, found.error)
    return None


def _by_sampling_arms(
    likelihood: Likelihood, proposals: Sequence[Proposal], sources: Sequence[Points], allowed: float
) -> Estimate | None:
    """Sample a bent posterior along its arms. If their proposals leave gaps, they are the start of fitted maps."""
    proposals = [*proposals, *along_arms(likelihood, proposals[0])]
    if found := _by_sampling(likelihood, proposals, sources, allowed, _LARGEST_IF_BENT):
        return found

    def weigh(block: Block) -> Floats:
        return np.exp(maps.weighed(block.uniform, block.normal)[2] - level)

    with np.errstate(all="ignore"):  # a map's far tails overflow, and get no weight
        maps, level = fitted_from_peaks(
            likelihood.exact_log_density,
            [proposal.peak for proposal in proposals],
            [proposal.deviations[:, None] * proposal.mixing for proposal in proposals],
            [proposal.log_mass for proposal in proposals],
        )
        # The maps have heavy tails of their own, so they take plain normal points.
        found = log_integral(Points(len(likelihood.terms), 0, [*sources[0].seed, 1]), weigh, allowed)
    return found and Estimate(level + found.log_total, found.error)


def _weights(
    likelihood: Likelihood,
    proposals: Sequence[Proposal],
    proposal: Proposal,
    points: Block,
    level: float,
) -> Floats:
    """Unbiased importance weights for one proposal's share of the integral, over exp(level)."""
    uniform, normal, log_densities = points
    size = len(proposal.peak)
    likelihood.visit(proposal.peak)
    log_g, log_jacobian = proposal.draw(normal[:, :size])
    offset = log_jacobian - log_densities[:, size - 1] - level
    if len(proposals) > 1:
        shares = {other: other.log_share(log_g) for other in proposals}
        offset += shares[proposal] - np.logaddexp.reduce(list(shares.values()))
    chance = np.minimum(likelihood.series_error(log_g) / _ALWAYS_CHECKED, 1)
    weights, cheap, checked = np.zeros(len(log_g)), chance < 1, uniform < chance
    weights[cheap] = np.exp(likelihood.log_density(log_g[cheap], likelihood.series(log_g[cheap])) + offset[cheap])
    exact = np.exp(likelihood.exact_log_density(log_g[checked]) + offset[checked])
    weights[checked] += (exact - weights[checked]) / chance[checked]
    return weights

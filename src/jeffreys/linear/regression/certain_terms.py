"""The odds of terms that are all but certain, whose absence a search sees too seldom to weigh.

For each such term, more chains explore the models without it. Bridge sampling (Meng and Wong 1996) then joins them to
the search's own chains. Where the two sets of models hardly overlap there is no bridge, and only a bound is given.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import optimize, special

from jeffreys.linear.regression.chains import Sampler
from jeffreys.numerics.blocks import Floats, Indices
from jeffreys.results.progress import progress

_CHAINS_FOR_A_TERM = 8
_CELLS_IN_A_BATCH = 2**23
_LEAST_OVERLAP = 0.01
"""With less, the bridge rests on a few visits and its error cannot be trusted."""
BOUND_FAILS = 0.01
"""By Markov's inequality, an unbiased estimate is 1/this times too large with at most this chance."""


class _Visits(NamedTuple):
    """By step and chain: the weight, and −log P(the term is out | the others), which is the log ratio of densities."""

    weight: Floats
    log_ratio: Floats


def weigh(chains: Sampler, terms: Indices) -> tuple[Floats, Floats]:
    """From converged `chains`, each term's log odds with their error, or a lower bound with an error of NaN."""
    weight, log_ratio = _visit(chains, terms[None], 0)
    batch = max(1, _CELLS_IN_A_BATCH // (_CHAINS_FOR_A_TERM * chains.cells))
    found = []
    for start in progress(range(0, len(terms), batch), "Weighing the surest terms"):
        banned = np.repeat(terms[start : start + batch], _CHAINS_FOR_A_TERM)
        lacking = _visit(chains.without(banned), banned[:, None], chains.settling_steps)
        for index, first in enumerate(range(0, len(banned), _CHAINS_FOR_A_TERM), start):
            own = slice(first, first + _CHAINS_FOR_A_TERM)
            without = _Visits(lacking.weight[:, own], lacking.log_ratio[:, own, 0])
            found.append(_bridge(_Visits(weight, log_ratio[..., index]), without))
    log_odds, error = np.array(found).T
    # A term is at least as sure as any interaction that needs it.
    needed_by = np.where(chains.space.needs[np.ix_(terms, terms)].T, log_odds - 3 * np.nan_to_num(error), -np.inf)
    return np.where(np.isnan(error), np.maximum(log_odds, needed_by.max(axis=1)), log_odds), error


def _visit(chains: Sampler, terms: Any, settling: int) -> _Visits:
    """`terms` has a row of the terms to watch for each chain, or one row for all."""
    log_weights, log_ratios = [], []
    chains.reset()
    for step in range(settling + chains.bridging_steps):
        state = chains.look()
        if step >= settling:
            log_weights.append(state.log_weight)
            log_ratios.append(-np.take_along_axis(state.log_out, terms, axis=1))
        chains.move(state)
    return _Visits(np.exp(log_weights), np.array(log_ratios))


def _bridge(everywhere: _Visits, without: _Visits) -> tuple[float, float]:
    """The log odds and their error. The root is −log P(out), at which each side gives the other the same share."""

    def shares(log_total: float) -> list[tuple[float, float]]:
        return [
            chain_mean(special.expit(log_total - everywhere.log_ratio), everywhere.weight),
            chain_mean(special.expit(without.log_ratio - log_total), without.weight),
        ]

    def imbalance(log_total: float) -> float:
        (first, _), (second, _) = shares(log_total)
        return first - second

    # Outside this range, the chains without the term give a share too near 0 or 1 for a bridge.
    low, high = without.log_ratio.min() - 10, without.log_ratio.max() + 10
    if imbalance(low) < 0 < imbalance(high):
        log_total = optimize.brentq(imbalance, low, high)
        (overlap, first), (_, second) = shares(log_total)
        if overlap > _LEAST_OVERLAP and log_total > 0:
            inclusion = -np.expm1(-log_total)
            slope = sum(
                np.average(share * (1 - share), weights=side.weight)
                for side in (everywhere, without)
                for share in [special.expit(log_total - side.log_ratio)]
            )
            return log_total + np.log(inclusion), np.hypot(first, second) / slope / inclusion
    # The mean of the conditional odds over the models without the term estimates its odds, and mostly errs low.
    with np.errstate(divide="ignore"):
        log_odds = without.log_ratio + np.log(-np.expm1(-without.log_ratio))
    return special.logsumexp(log_odds, b=without.weight / without.weight.sum()) + np.log(BOUND_FAILS), np.nan


def chain_mean(values: Any, weights: Floats) -> tuple[float, float]:
    """The weighted mean over steps and chains, and its standard error from the spread of the chains."""
    sums, totals = (values * weights).sum(axis=0), weights.sum(axis=0)
    mean = sums.sum() / totals.sum()
    return mean, np.std(sums - mean * totals, ddof=1) / np.sqrt(len(sums)) / totals.mean()

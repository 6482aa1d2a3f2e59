"""A seeded search of more models than can be listed. It averages conditional probabilities, not visits."""

from typing import Any, NamedTuple

import numpy as np
from scipy import special

from jeffreys.errors import AccuracyError
from jeffreys.linear.regression import certain_terms
from jeffreys.linear.regression.chains import CHAINS, ChainState, Sampler
from jeffreys.linear.regression.model_space import IMPOSSIBLE, log_sum
from jeffreys.linear.regression.scores import Exploration, draw, priorities
from jeffreys.numerics.blocks import ZERO, Floats, Mask, scalar
from jeffreys.results.progress import progress

MOST_TERMS = 1000
MOST_STEPS = 200_000
LARGEST_ERROR = 0.025
"""A search has not converged while an inclusion probability has a larger standard error than this."""
SURE_ODDS = 100
"""Beyond these odds the chains see too few models without a term, so their spread understates its error."""
_ROUGH_ODDS = 0.3
"""A larger error in a likely term's log odds means that only a chain or two met the models without it."""
_UNKNOWN_ODDS = 1
"""With a larger error than this, log odds rest on a single chain."""
_UNKNOWN_TOTAL = 0.1
"""With a larger relative error than this, the total over all models is not reported."""
_LARGEST_TREND = 4
"""In standard errors of the chains' mean change of size."""
_MOST_DOUBLINGS = 3
_STEPS_BETWEEN_RESETS = 1000
_MOST_RECORDED = 10_000
_STEPS_IN_A_BLOCK = 32


class SearchErrors(NamedTuple):
    """Monte Carlo standard errors, from the spread of the independent chains, and the steps that each took."""

    inclusion: Floats
    log_odds: Floats
    mean: Floats
    log_total: float
    steps: int
    bounds: dict[int, float]
    """By term, a lower bound on the log odds that could not be estimated. Their error is NaN."""


def search(chains: Sampler, keep: int, steps: int | None) -> tuple[Exploration, SearchErrors]:
    """Run each chain for `steps`. Without those, run on for twice as long each time that they have not converged."""
    lengths, taken = [steps] if steps else [chains.first_length << k for k in range(_MOST_DOUBLINGS + 1)], 0
    for length in lengths:
        sums, (codes, unexplained, log_weights, sizes) = _run(chains, length)
        (log_odds, _, mean, variance), (odds_error, inclusion_error, mean_error, _) = sums.estimates()
        taken += length
        if inclusion_error.max() <= LARGEST_ERROR and not _has_trend(sizes, log_weights):
            break
    else:
        raise AccuracyError(
            f"The search has not converged in {taken:,} steps: its chains disagree or still drift, with errors of "
            f"up to {inclusion_error.max():.3f} in the inclusion probabilities. Give more steps."
        )
    held, log_bf, log_prior, log_total, total_error, visits = _visited(codes, unexplained, log_weights, chains)
    best = np.argsort(-(log_bf + log_prior), kind="stable")[:keep]
    drawn, weights = draw(visits, priorities(visits, chains.rng))
    unseen = abs(log_odds) > -IMPOSSIBLE / 2
    odds_error[unseen] = np.nan
    log_odds[unseen] *= np.inf
    # An interaction is tried only beside its parts. The odds of one that was hardly ever tried mostly err low.
    untried = np.flatnonzero((log_odds < 0) & ~(odds_error < _UNKNOWN_ODDS))
    bounds = {term: log_odds[term] + np.log(certain_terms.BOUND_FAILS) for term in untried.tolist()}
    odds_error[untried] = np.nan
    if (sure := np.flatnonzero((log_odds > np.log(SURE_ODDS)) | ((log_odds > 0) & (odds_error > _ROUGH_ODDS)))).size:
        weighed, odds_error[sure] = certain_terms.weigh(chains, sure)
        is_bound = np.isnan(odds_error[sure])
        bounds |= dict(zip(sure[is_bound].tolist(), weighed[is_bound].tolist(), strict=True))
        log_odds[sure] = np.where(is_bound, log_odds[sure], weighed)
        inclusion_error[sure[~is_bound]] = (odds_error[sure] * special.expit(-weighed))[~is_bound]
    found = Exploration(
        held[best], log_bf[best], log_prior[best], log_total, log_odds, mean, variance, held[drawn], weights
    )
    return found, SearchErrors(inclusion_error, odds_error, mean_error, total_error, taken, bounds)


def _run(chains: Sampler, steps: int) -> tuple["_Sums", list[Any]]:
    """Totals over the last two thirds of the steps; and the visited models, with their 1 − R², weights and sizes."""
    sums, visits, stride = _Sums(), [], 1 + steps // _MOST_RECORDED
    for step in progress(range(steps), "Searching models"):
        if not step % _STEPS_BETWEEN_RESETS:
            chains.reset()
        state = chains.look()
        if step + 1 == steps or not (step + 1) % _STEPS_BETWEEN_RESETS:
            chains.check(state.unexplained)
        if step >= steps // 3:
            sums.add(state)
        if not step % stride:
            visits.append((np.packbits(chains.held, axis=1), state.unexplained, state.log_weight, chains.sizes()))
        chains.move(state)
    return sums, [np.array(column) for column in zip(*visits, strict=True)]


def _has_trend(sizes: Any, log_weights: Floats) -> bool:
    """Whether the models grow or shrink in all chains alike, which their agreement would not reveal."""
    _, middle, last = np.array_split(np.arange(len(sizes)), 3)
    before, after = (np.average(sizes[part], 0, np.exp(log_weights[part])) for part in (middle, last))
    change = after - before
    return bool(abs(change.mean()) > 0.05 + _LARGEST_TREND * change.std(ddof=1) / np.sqrt(CHAINS))


class _Sums:
    """Each chain's weighted totals, gathered in blocks of steps."""

    def __init__(self) -> None:
        self.waiting: list[ChainState] = []
        self.totals: tuple[Floats, ...] = (scalar(-np.inf), scalar(-np.inf), ZERO, ZERO, ZERO)
        self.centre: Floats | None = None

    def add(self, state: ChainState) -> None:
        self.waiting.append(state)
        if len(self.waiting) == _STEPS_IN_A_BLOCK:
            self._gather()

    def _gather(self) -> None:
        states = ChainState(*map(np.array, zip(*self.waiting, strict=True)))
        log_weight = states.log_weight[..., None]
        if self.centre is None:  # squares are taken about a likely value, so that a variance does not cancel
            self.centre = states.mean[np.unravel_index(states.log_weight.argmax(), states.log_weight.shape)]
        weight, mean = np.exp(log_weight), states.mean - self.centre
        moments = ((weight * part).sum(axis=0) for part in (1, mean, mean * mean + states.variance))
        block = (log_sum(log_weight + states.log_in), log_sum(log_weight + states.log_out), *moments)
        adders = (np.logaddexp, np.logaddexp, np.add, np.add, np.add)
        self.totals = tuple(add(old, new) for add, old, new in zip(adders, self.totals, block, strict=True))
        self.waiting = []

    def estimates(self) -> tuple[list[Floats], list[Floats]]:
        """Log odds, inclusion probabilities, means and variances; then their jackknife errors over chains."""
        if self.waiting:
            self._gather()
        values = [self._pooled(np.arange(CHAINS) != left_out) for left_out in range(-1, CHAINS)]
        with np.errstate(over="ignore"):  # log odds that only one chain could measure have no finite error
            errors = [np.std(part, axis=0) * np.sqrt(CHAINS - 1) for part in zip(*values[1:], strict=True)]
        # A chain that is stuck among large models has little weight, and must show in the error all the same.
        own = [self._pooled(np.arange(CHAINS) == chain)[1] for chain in range(CHAINS)]
        errors[1] = np.maximum(errors[1], np.std(own, axis=0) / np.sqrt(CHAINS - 1))
        return values[0], errors

    def _pooled(self, chains: Mask) -> list[Floats]:
        inside, outside, *moments = (part[chains] for part in self.totals)
        weight, first, second = (part.sum(axis=0) for part in moments)
        log_odds = log_sum(inside) - log_sum(outside)
        mean = first / weight
        return [log_odds, special.expit(log_odds), mean + self.centre, second / weight - mean * mean]


def _visited(
    codes: Any, unexplained: Floats, log_weights: Floats, chains: Sampler
) -> tuple[Mask, Floats, Floats, float, float, Floats]:
    """The models met; the log of the total over all models, with its error; and the log of each one's later visits.

    The total is the exact weight of the models met in the first third, over the share of the later steps that were
    spent in them (George and McCulloch 1997). It is NaN where the chains seldom came back.
    """
    keys = codes.reshape(-1, codes.shape[-1]).view(f"V{codes.shape[-1]}")[:, 0]
    _, first, model = np.unique(keys, return_index=True, return_inverse=True)
    packed, left = codes.reshape(len(keys), -1)[first], unexplained.ravel()[first]
    space = chains.space
    held = np.unpackbits(packed, axis=1, count=len(space.widths)).view(bool)
    log_bf, log_prior = chains.log_bf(held, left), space.log_prior(held.sum(axis=1), space.sizes(held))
    split = len(codes) // 3
    early, weights = first < split * CHAINS, np.exp(log_weights[split:])
    returns, log_total, error = early[model].reshape(-1, CHAINS)[split:], np.nan, np.nan
    share, share_error = certain_terms.chain_mean(returns, weights)
    if (weights * returns).any(axis=0).all() and share_error < _UNKNOWN_TOTAL * share:
        log_total = float(max(log_sum((log_bf + log_prior)[early]) - np.log(share), log_sum(log_bf + log_prior)))
        error = share_error / share
    with np.errstate(divide="ignore"):
        visits = np.log(np.bincount(model[split * CHAINS :], weights.ravel(), len(held)))
    return held, log_bf, log_prior, log_total, error, visits

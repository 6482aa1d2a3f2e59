"""Every subset of the terms, as a binary tree of triangular factors.

At each level one term is decided. With it, the factor of what remains is the old one less its first rows and
columns. Without it, those columns go and reflections make the rest triangular again. A leaf is left with the
residual norm. On the way back up, each node is the mixture of its two children, so the averages need no model's own
coefficients. The cost for each model does not grow with the number of terms.
"""

from contextlib import closing
from typing import Any, NamedTuple

import numpy as np

from jeffreys.errors import InputError
from jeffreys.linear.least_squares import QRFactor, upper_factor
from jeffreys.linear.regression.model_space import IMPOSSIBLE, ModelSpace, log_sum
from jeffreys.linear.regression.scores import DRAWN, Exploration, SlopePrior, draw, priorities
from jeffreys.numerics.blocks import Floats, Indices
from jeffreys.results.progress import progress

MOST_TERMS = 25
_MOST_WORK = 3e11  # multiplications: some minutes
_CELLS = 2**16
_MODELS_PER_TICK = 2**10


class _Mixture(NamedTuple):
    """The posterior given the decisions so far, with the nodes of a level on the last axis.

    `mean` and `covariance` are of the undecided slopes, then of minus the shrinkage g/(1 + g). In these terms each
    earlier slope is a fixed linear function of the later ones, plus independent noise.
    """

    log_weight: Floats
    mean: Floats
    covariance: Floats
    noise: Floats
    """The means of σ²·g/(1 + g) and of σ²."""


def enumerate_subsets(qr_factor: QRFactor, space: ModelSpace, prior: SlopePrior, keep: int) -> Exploration:
    """Score every model, and keep the `keep` most probable."""
    # Wide terms go first, while there are few nodes.
    order = np.argsort(-space.widths, kind="stable")
    widths = space.widths[order]
    if np.sum(2.0 ** np.arange(len(order)) * widths * (np.cumsum(widths[::-1])[::-1] + 1.0) ** 2) > _MOST_WORK:
        raise InputError('These factors have too many levels for every subset to be scored. Use method="search".')
    columns = np.concatenate([space.always, *(space.columns[term] for term in order)])
    root = upper_factor(qr_factor.r[:, [*columns, -1]])[..., None]
    fixed = len(space.always)
    tree = _Tree(space, order, prior, float(root[-1, -1, 0] ** 2), keep)
    with closing(tree.ticks):
        optional = tree.descend(0, root[fixed:, fixed:], np.zeros(1, np.int32), np.full(1, fixed))
    whole = _with_term(optional, root, fixed)
    place = np.argsort(columns)
    mean, covariance = whole.mean[place, 0], whole.covariance[place][:, place, 0]
    origin = (qr_factor.means / qr_factor.norms)[:-1]
    _, codes, log_bf, log_prior = tree.best.found()
    priority, drawn, log_weights = tree.drawn.found()
    chosen, weights = draw(log_weights, priority)
    level = np.argsort(order)
    return Exploration(
        (codes[:, None] >> level & 1).astype(bool),
        log_bf,
        log_prior,
        float(whole.log_weight[0]),
        (tree.inside - tree.outside)[level],
        np.append(-origin @ mean, mean),
        np.append(origin @ covariance @ origin + whole.noise[1] / prior.n, np.diagonal(covariance)),
        (drawn[chosen, None] >> level & 1).astype(bool),
        weights,
    )


class _Highest:
    """The possible models with the `count` highest keys so far."""

    def __init__(self, count: int) -> None:
        self.count, self.threshold = count, IMPOSSIBLE / 2
        self.kept: list[list[Any]] = []

    def add(self, *columns: Any) -> None:
        """The first of the `columns` is the key."""
        good = np.flatnonzero(columns[0] >= self.threshold)
        self.kept.append([column[good] for column in columns])
        if sum(len(part[0]) for part in self.kept) > 2 * self.count:
            self.kept = [self.found()]
            self.threshold = self.kept[0][0].min()

    def found(self) -> list[Any]:
        columns = list(map(np.concatenate, zip(*self.kept, strict=True)))
        chosen = np.argpartition(-columns[0], min(self.count, len(columns[0])) - 1)[: self.count]
        return [column[chosen] for column in columns]


class _Tree:
    """Walks the tree in blocks that fit the processor's cache. A model's code has one bit for each level."""

    def __init__(self, space: ModelSpace, order: Indices, prior: SlopePrior, least: float, keep: int) -> None:
        self.space, self.prior, self.widths = space, prior, space.widths[order].tolist()
        needed = space.needs[order][:, order] @ (1 << np.arange(len(order)))
        self.needs = [(1 << level, int(bits)) for level, bits in enumerate(needed) if bits]
        sizes = {len(space.always) + extra for extra in (0, 2, 4)}
        for width in self.widths:
            sizes |= {size + width for size in sizes}
        self.score = prior.scorer(np.array(sorted(sizes - {0})), least, 3 << len(order))
        self.inside, self.outside = np.full((2, len(order)), -np.inf)
        self.best, self.drawn, self.rng, self.done = _Highest(keep), _Highest(DRAWN + 1), np.random.default_rng(0), 0
        self.ticks = progress(range(2 ** len(order) // _MODELS_PER_TICK), "Scoring models")

    def descend(self, level: int, factors: Floats, codes: Any, sizes: Any) -> _Mixture:
        """The mixture under each of these nodes."""
        if level == len(self.widths):
            return self._leaves(factors[0, 0] ** 2, codes, sizes)
        count, width = len(codes), self.widths[level]
        if count > 1 and factors.size > _CELLS * max(1, len(factors) // 4):
            halves = (slice(count // 2), slice(count // 2, None))
            parts = [self.descend(level, factors[..., half], codes[half], sizes[half]) for half in halves]
            return _Mixture(*(np.concatenate(pair, axis=-1) for pair in zip(*parts, strict=True)))
        children = np.concatenate([factors[width:, width:], _without(factors, width)], axis=-1)
        below = self.descend(level + 1, children, np.append(codes | 1 << level, codes), np.append(sizes + width, sizes))
        held, lacked = (_Mixture(*(part[..., half] for part in below)) for half in (slice(count), slice(count, None)))
        self.inside[level] = np.logaddexp(self.inside[level], log_sum(held.log_weight))
        self.outside[level] = np.logaddexp(self.outside[level], log_sum(lacked.log_weight))
        return _mixed(_with_term(held, factors, width), lacked, width)

    def _leaves(self, unexplained: Floats, codes: Any, sizes: Any) -> _Mixture:
        # Two more columns would multiply the integrand by 1/(1 + g), so Bayes factors give that number's moments.
        log_bf, first, second = self.score(unexplained, sizes, (0, 2, 4))
        loss, loss_squared = np.exp(first - log_bf), np.exp(second - log_bf)
        log_prior = self.space.log_prior(np.bitwise_count(codes), sizes)
        for term, needed in self.needs:
            log_prior[(codes & term != 0) & (codes & needed != needed)] = IMPOSSIBLE
        log_weight = log_bf + log_prior
        self.best.add(log_weight, codes, log_bf, log_prior)
        self.drawn.add(priorities(log_weight, self.rng), codes, log_weight)
        for _ in range(self.done // _MODELS_PER_TICK, (self.done + len(codes)) // _MODELS_PER_TICK):
            next(self.ticks)
        self.done += len(codes)
        explained, shrinkage = 1 - unexplained, 1 - loss
        noise = [unexplained * shrinkage + explained * (loss - loss_squared), unexplained + explained * loss]
        spread = (loss_squared - loss * loss)[None, None]
        return _Mixture(log_weight, -shrinkage[None], spread, np.array(noise) / (self.prior.n - 3))


def _without(factors: Floats, width: int) -> Floats:
    """The triangular factors of all but the first `width` columns."""
    work = factors[:, width:].copy()
    size = work.shape[1]
    for j in range(size):
        reflector, rest = work[j : j + width + 1, j], work[j : j + width + 1, j + 1 :]
        norm = np.copysign(np.sqrt(np.einsum("ib,ib->b", reflector, reflector)), reflector[0])
        if j + 1 < size:
            reflector[0] += norm
            rest -= (reflector / (norm * reflector[0]))[:, None] * np.einsum("ib,ijb->jb", reflector, rest)
            reflector[1:] = 0
        reflector[0] = -norm
    return work[:size]


def _with_term(later: _Mixture, factors: Floats, width: int) -> _Mixture:
    """Add the first `width` slopes to the mixture, by back substitution."""
    mean, covariance = np.empty(factors.shape[1:]), np.empty(factors.shape)
    mean[width:], covariance[width:, width:] = later.mean, later.covariance
    for j in reversed(range(width)):
        inverse = -1 / factors[j, j]
        weights = factors[j, j + 1 :] * inverse
        mean[j] = np.einsum("ib,ib->b", weights, mean[j + 1 :])
        cross = np.einsum("ib,ijb->jb", weights, covariance[j + 1 :, j + 1 :])
        covariance[j, j + 1 :] = covariance[j + 1 :, j] = cross
        covariance[j, j] = np.einsum("ib,ib->b", weights, cross) + later.noise[0] * inverse * inverse
    return _Mixture(later.log_weight, mean, covariance, later.noise)


def _mixed(held: _Mixture, lacked: _Mixture, width: int) -> _Mixture:
    """The mixture of the two, in which `lacked` has zeros for the first `width` slopes. It overwrites `held`."""
    peak = np.maximum(held.log_weight, lacked.log_weight)
    first, second = (np.exp(np.maximum(part.log_weight - peak, -300)) for part in (held, lacked))
    total = first + second
    first /= total
    second /= total
    mean, covariance, gap = held.mean, held.covariance, held.mean.copy()
    gap[width:] -= lacked.mean
    covariance += gap[:, None] * (gap * second)
    covariance *= first
    covariance[width:, width:] += lacked.covariance * second
    mean *= first
    mean[width:] += lacked.mean * second
    return _Mixture(peak + np.log(total), mean, covariance, held.noise * first + lacked.noise * second)

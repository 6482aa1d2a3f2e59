"""The chance that latent normal values fall in a given order.

It is an iterated integral. Its state after each block of ties is the density of the greatest value so far, on an even
lattice. A short block advances it by one cumulative integral for each value, and a long one by an integral over its
two ends.
"""

from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple, cast

import numpy as np
from numpy.polynomial import legendre
from scipy import linalg, special

from jeffreys.hypothesis.ranks.latent import RANK_STEP, Latent, Order, with_sum
from jeffreys.numerics.blocks import Floats, Mask

_AHEAD = 8
"""A step of a cumulative integral takes the polynomial through this many nodes on each side."""
_FEWEST_NODES = 128
"""A window with fewer may hold the abrupt end of a sample, and keeps every node."""
_MOST_WORK = 1e7
"""In operations on one node at one effect. That is some seconds, or about 5,000 untied values."""
_POOLING_STEP = 0.1
"""In latent standard deviations. Grouping normal values so loses 0.1²/12 of their information."""


class State(NamedTuple):
    """The log density of the greatest value so far, at evenly spaced nodes of the lattice."""

    nodes: Floats
    log_density: Floats

    def log_masses(self) -> Floats:
        """The terms of the trapezoid rule."""
        return self.log_density + np.log(self.nodes[:, 1:2] - self.nodes[:, :1])


def log_chance(order: Order, effects: Floats, fineness: int) -> Floats:
    """The log likelihood of each effect, less that of no effect."""
    latent, strides, long = Latent(order, effects, fineness), _strides(order), _is_long(order)
    low, high = latent.windows()
    state = None
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        for first, last in _stages(order, long):
            nodes = _spaced(low[:, last, None], high[:, last, None], strides[last])
            if long[first] or state is None:
                state = _across(latent, state, order.counts[:, first], nodes)
                continue
            shared = _spaced(low[:, first - 1, None], high[:, last, None] + _AHEAD, 1)
            state = _one_by_one(latent, _moved(state, shared), order.counts[:2, first : last + 1])
            if last + 1 < len(long) and long[last + 1]:
                state = _moved(state, nodes)
    assert state is not None
    return cast(Floats, special.logsumexp(state.log_masses(), axis=1) - _at_null(order))


def pooled(order: Order) -> Order:
    """`order`, or if that would take too long, one in which close neighbours are tied."""
    nodes, long, (first, second, _) = _nominal_nodes(order), _is_long(order), order.counts
    kept = nodes / np.clip(_strides(order), 1, np.maximum(nodes / _FEWEST_NODES, 1))
    if np.where(long, kept * np.r_[1, kept[:-1]], nodes * ((first + 1) * (second + 1) - 1)).sum() <= _MOST_WORK:
        return order
    share = (order.ranks - order.counts.sum(axis=0) / 2) / order.size
    bins = np.floor(special.ndtri((1 + share) / 2 if order.signed else share) / _POOLING_STEP)
    bins[0] -= order.counts[2, 0] > 0
    starts = np.flatnonzero(np.diff(bins, prepend=-np.inf))
    return Order(np.add.reduceat(order.counts, starts, axis=1), order.signed)


def _at_null(order: Order) -> float:
    """Without an effect, every order is as likely as any other."""
    ways = special.gammaln(order.counts[:2].sum(axis=0) + 1).sum() - special.gammaln(order.counts[:2] + 1).sum()
    return float(ways - special.gammaln(order.size + 1) - order.signed * order.totals[:2].sum() * np.log(2))


def _nominal_nodes(order: Order) -> Floats:
    """About how many nodes each window has."""
    return 20 / RANK_STEP * np.sqrt(order.ranks * (1 - order.ranks / order.size)) + _FEWEST_NODES


def _is_long(order: Order) -> Mask:
    """The quicker way for each block. A long one has at least 11 values, which its rule needs; the first is exact."""
    steps = (order.counts[0] + 1) * (order.counts[1] + 1)
    return cast(Mask, (steps > np.maximum(36, _nominal_nodes(order) / 8)) | (np.arange(len(steps)) == 0))


def _strides(order: Order) -> list[int]:
    """After each block, the greatest stride that resolves the next.

    A block of m values has a Gamma(m) width, on which the trapezoid rule with step h errs by |1 + 2πi/h|⁻ᵐ. That is
    held to e⁻²³, and the step is then shortened in case the values are denser than the model expects.
    """
    step = 2 * np.pi / np.sqrt(np.expm1(46 / order.counts.sum(axis=0))) / 1.6 / RANK_STEP
    return [*np.where(_is_long(order), step, 1)[1:].astype(int).tolist(), 1]


def _stages(order: Order, long: Mask) -> Iterator[tuple[int, int]]:
    """The first and last block of each stage: a long block, or a run of short ones that share a window."""
    stretch = order.ranks // max(100, 3 * np.sqrt(order.size))
    ends = np.flatnonzero(np.r_[long[:-1] | long[1:] | (np.diff(stretch) > 0), True])
    return zip(np.r_[0, ends[:-1] + 1].tolist(), ends.tolist(), strict=True)


def _spaced(low: Floats, high: Floats, greatest_stride: int) -> Floats:
    """Equally many nodes for each effect, from `low` to at least `high`."""
    stride = np.clip((high - low) // _FEWEST_NODES, 1, max(1, greatest_stride))
    return low + stride * np.arange(((high - low) / stride).max() + 1)


def _across(latent: Latent, state: State | None, counts: Floats, nodes: Floats) -> State:
    """A block whose values lie between the last block's greatest value and its own."""
    z, densities = latent.nodes(nodes)
    if state is None:
        before, weights = latent.cdf(latent.origin), 0 * nodes[:, :1]
    else:
        before, weights = latent.cdf(latent.nodes(state.nodes)[0]), state.log_masses()
    (whole, remainder), densities, result = latent.cdf(z), with_sum(densities), np.empty(z.shape)
    for at in range(len(z)):  # one effect at a time fits the processor's cache
        masses = np.maximum(
            (whole[:, at, :, None] - before[0][:, at, None]) + (remainder[:, at, :, None] - before[1][:, at, None]),
            1e-290,
        )
        masses = with_sum(masses) if counts[2] else masses
        logs = sum((counts[kind] * np.log(masses[kind]) for kind in np.flatnonzero(counts)), weights[at])
        rates = sum(counts[kind] * densities[kind, at, :, None] / masses[kind] for kind in np.flatnonzero(counts))
        top = logs.max(axis=1, keepdims=True)
        result[at] = top[:, 0] + np.log((np.exp(np.maximum(logs - top, -700)) * rates).sum(axis=1))
    return State(nodes, result - special.gammaln(counts + 1).sum())


def _one_by_one(latent: Latent, state: State, blocks: Floats) -> State:
    """Short blocks. The density is divided by an exponential, so that a wide window cannot overflow."""
    (z, densities), width = latent.nodes(state.nodes), state.nodes.shape[1]
    rate = float(np.ptp(latent.count_below(z[:, [0, -1]]), axis=1).mean()) / width
    tilt, integral = rate * np.arange(width), _cumulative_integral(rate, width)
    logs = state.log_density - tilt
    log_unit = logs.max(axis=1, keepdims=True)
    density = np.exp(logs - log_unit)[None]
    for a, b in blocks.T.astype(int).tolist():
        # Row i holds the orders in which, of the values placed so far, `fewest` + i are of the first kind.
        fewest = 0
        for placed in range(1, a + b + 1):
            below, now = integral(density), max(placed - b, 0)
            if not b or not a:
                density = below * densities[int(not a)]
            else:
                density = np.zeros((len(below) + 1, *z.shape))
                density[1:] = below * densities[0]
                density[:-1] += below * densities[1]
                density, fewest = density[now - fewest : a + 1 - fewest], now
            unit = density.max(axis=(0, 2))[:, None]
            density /= unit
            log_unit = log_unit + np.log(unit)
    return State(state.nodes, np.log(np.maximum(density[0], 0)) + log_unit + tilt)


def _cumulative_integral(rate: float, width: int) -> Callable[[Floats], Floats]:
    """The integral up to each node, along the last axis, of a density that was divided by exp(rate·node).

    That is a linear filter, which matrix products run several times faster than `scipy.signal.lfilter`. Each run of
    nodes takes the values near it one by one, and all earlier ones as a single decaying sum.
    """
    run = 2 * _AHEAD
    runs, steps = -(-width // run), np.arange(run)
    response = np.pad(_step_weights(), (0, run)).cumsum() * np.exp(rate * (_AHEAD - 1 - np.arange(2 * run)))
    own, previous = (linalg.toeplitz(response[start - steps], response[start + steps]) for start in (0, run))
    own, fading = np.triu(own), np.exp(-rate * steps)
    earlier = np.triu(linalg.toeplitz(np.exp(-rate * run * (np.arange(runs + 1) - 2).clip(0))), 2)
    weights = np.vstack([previous, own, np.exp(-rate * (run + 2 - _AHEAD)) * fading])

    def integral(density: Floats) -> Floats:
        padded = np.zeros((density.size // width, runs + 2, run))
        padded.reshape(len(padded), -1)[:, run + 1 - _AHEAD :][:, :width] = density.reshape(-1, width)
        carried = (padded[:, :-1] @ fading[::-1]) @ earlier
        near = np.concatenate([padded[:, :-2], padded[:, 1:-1], carried[:, 1:, None]], axis=-1)
        return cast(Floats, near.reshape(-1, 2 * run + 1) @ weights).reshape(*density.shape[:-1], -1)[..., :width]

    return integral


def _moved(state: State, nodes: Floats) -> State:
    """A state that has every node, in another window."""
    places = (nodes - state.nodes[:, :1]).astype(np.intp)
    inside = np.clip(places, 0, state.log_density.shape[1] - 1)
    return State(nodes, np.where(places == inside, np.take_along_axis(state.log_density, inside, 1), -np.inf))


@cache
def _step_weights() -> Floats:
    """The weights of the nodes around one step in the integral over that step."""
    nodes, (points, weights) = np.arange(2 * _AHEAD) - _AHEAD + 0.5, legendre.leggauss(_AHEAD)
    others = [np.delete(nodes, at) for at in range(len(nodes))]
    parts = zip(nodes, others, strict=True)
    return np.array([((points[:, None] / 2 - rest) / (node - rest)).prod(axis=1) @ weights / 2 for node, rest in parts])

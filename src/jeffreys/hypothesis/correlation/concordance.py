"""Kendall's count of concordant pairs, in O(n log n) and for many tests at once (Knight 1966)."""

from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from jeffreys.numerics.blocks import Floats

EXACT_UP_TO = 33
"""Without ties, samples up to this size get the exact p-value, as in SciPy."""
_CELLS = 2**17
"""Ranks handled at once, so that they stay in the processor's cache."""
_RUN = 16
"""Within runs this short, comparing every two ranks is quicker than sorting."""

Ranks = NDArray[Any]


class Concordance(NamedTuple):
    """For each test: its complete pairs, and counts over every two and every three of them."""

    n: Floats
    score: Floats
    """The concordant twos less the discordant ones."""
    x_twos: Floats
    """Those tied in x."""
    x_threes: Floats
    y_twos: Floats
    y_threes: Floats


def of_pairs(values: Floats, first: Ranks, second: Ranks, sizes: Ranks | None) -> Concordance:
    """Rows `first` against rows `second` of `values`, in each consecutive group of these `sizes`."""
    sizes = np.array([values.shape[1]]) if sizes is None else sizes
    starts, counts = sizes.cumsum() - sizes, np.empty((6, len(sizes), len(first)))
    for groups, width in _alike(sizes, len(values)):
        inside = np.arange(width) < sizes[groups, None]
        if len(sizes) == 1:
            block = np.pad(values, [(0, 0), (0, width - sizes[0])], constant_values=np.nan)[:, None]
        else:
            block = np.where(inside, values[:, (starts[groups, None] + np.arange(width)) * inside], np.nan)
        ranks, step = _ranks(block), max(1, _CELLS // inside.size)
        for part in (slice(at, at + step) for at in range(0, len(first), step)):
            found = _counted(ranks[first[part]].reshape(-1, width), ranks[second[part]].reshape(-1, width))
            counts[:, groups, part] = np.reshape(found, (6, -1, len(groups))).transpose(0, 2, 1)
    return Concordance(*counts.reshape(6, -1))


def _alike(sizes: Ranks, columns: int) -> Iterator[tuple[Ranks, int]]:
    """Groups that fit rows of one width, which is a whole number of runs and less than twice their size."""
    classes = np.frexp(np.maximum(sizes, _RUN) - 1)[1]
    for each in np.unique(classes):
        groups = np.flatnonzero(classes == each)
        width = max(1, -(-int(sizes[groups].max()) // _RUN)) * _RUN
        step = max(1, _CELLS // (width * columns))
        yield from ((groups[at : at + step], width) for at in range(0, len(groups), step))


def _ranks(values: Floats) -> Ranks:
    """Along the last axis, from 0 and without gaps. A missing value gets the length of that axis."""
    width, missing = values.shape[-1], np.isnan(values)
    values = np.where(missing, np.inf, values).reshape(-1, width)  # NumPy's quickest sort takes no NaN
    order = (np.argsort(values) + width * np.arange(len(values))[:, None]).ravel()
    ordered, rises = values.take(order).reshape(-1, width), np.zeros(values.shape, np.int32)
    rises[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    ranks = np.empty(missing.shape, np.int32)
    ranks.reshape(-1)[order] = rises.cumsum(axis=1, dtype=np.int32).ravel()
    ranks[missing] = width
    return ranks


def _counted(x: Ranks, y: Ranks) -> Concordance:
    """In the order of x, the discordant twos are the inversions of y. Incomplete pairs come last, and add none."""
    width = x.shape[1]
    bits, missing = width.bit_length(), (x == width) | (y == width)
    joint = x.astype(np.int32 if 2 * bits < 32 else np.int64) << bits | y
    joint[missing] = width << bits | width
    joint.sort()
    n, later = width - missing.sum(axis=1), (joint & (1 << bits) - 1).astype(np.int32, copy=False)
    in_x, both, discordant = _ties(joint >> bits, n), _ties(joint, n)[0], _inversions(later)
    in_y = _ties(later, n)
    return Concordance(n, n * (n - 1) / 2 - in_x[0] - in_y[0] + both - 2 * discordant, *in_x, *in_y)


def _ties(ordered: Ranks, n: Ranks) -> tuple[Floats, Floats]:
    """The twos and the threes of equal values among the first `n` of each sorted row."""
    width = ordered.shape[1]
    repeats = np.zeros(ordered.shape, bool)
    np.equal(ordered[:, 1:], ordered[:, :-1], out=repeats[:, 1:])
    edges = np.flatnonzero(np.diff(repeats.ravel(), append=False))
    row, start = np.divmod(edges[::2], width)
    size = (edges[1::2] - edges[::2] + 1.0) * (start < n[row])
    twos = size * (size - 1) / 2
    return np.bincount(row, twos, len(n)).astype(float), np.bincount(row, twos * (size - 2) / 3, len(n)).astype(float)


def _inversions(ranks: Ranks) -> Ranks:
    """The number in each row, by a merge sort that leaves the rows sorted.

    When two sorted runs merge, each rank of the second moves forward by its number of inversions with the first.
    """
    count, width = ranks.shape
    runs = np.ascontiguousarray(ranks.reshape(-1, _RUN).T)
    within = sum((runs[:at] > runs[at]).sum(axis=0, dtype=np.uint8) for at in range(1, _RUN))
    total: Ranks = np.reshape(within, (count, -1)).sum(axis=1, dtype=np.int64)
    places = np.arange(width)
    ranks <<= 1  # the last bit marks the second run
    for level in range(_RUN.bit_length() - 1, (width - 1).bit_length()):
        is_second, size = (places >> level & 1).astype(np.int32), 2 << level
        ranks |= is_second
        whole = width - width % size
        ranks[:, :whole].reshape(count, whole // size, size).sort()
        ranks[:, whole:].sort()
        moved = ranks & 1
        total += is_second @ places - np.einsum("ij,j->i", moved, places)
        ranks -= moved
    ranks >>= 1
    if width == _RUN:
        ranks.sort()
    return total


@cache
def exact_tails() -> Floats:
    """At [n, k], the chance of at most k discordant twos among n untied pairs that are independent."""
    chances, tails = np.ones(1), np.ones((EXACT_UP_TO + 1, EXACT_UP_TO * (EXACT_UP_TO - 1) // 2 + 1))
    for n in range(1, EXACT_UP_TO + 1):
        chances = np.convolve(chances, np.full(n, 1 / n))
        tails[n, : len(chances)] = np.minimum(chances.cumsum(), 1)
    return tails

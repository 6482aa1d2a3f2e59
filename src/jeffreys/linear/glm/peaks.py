"""Look for other peaks of a posterior, by walking from each known peak to its neighbours.

By the Cauchy–Binet formula, det(XᵀWX) is a sum over the sets of as many rows as there are columns, and each set
alone would give a concave log posterior. On separated or sparse data one set dominates at each peak: the rows that
lie near the boundary. A neighbour lets one of them go until another row takes its place, as in a simplex pivot.
"""

from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np

from jeffreys.linear.glm.ascent import ascend, is_lost
from jeffreys.linear.glm.penalised import Penalised
from jeffreys.numerics.blocks import Floats, Indices

_BEAM = 4
"""From how many new peaks the walk goes on in one round, under each constraint."""
_WORK_IN_A_ROUND = 4e6
_FEWEST_STARTS = 4
_MOST_ROUNDS = 12
_HOPELESS = 20
"""No interval reaches this far below the top."""
_STRIDES = np.geomspace(1.5, 100, 10)
_BLOCKED = 3
"""A pivot ends before the log likelihood has fallen by this much."""
_SAME_PLACE, _SAME_HEIGHT = 0.05, 0.01
"""Rough ascents to one peak end this close: relative to their distance from the mode, and in the log posterior."""


class Peaks(NamedTuple):
    """Roughly placed peaks, and for each the position of the constraint that it is under."""

    theta: Floats
    value: Floats
    owner: Indices


def explore(
    posterior: Penalised, known: Peaks, normals: Floats, hints: Floats, flat: Floats, count: int, depth: float
) -> Peaks:
    """The distinct peaks that can be reached from the `known` ones, and are not among them.

    Args:
        posterior: Its coordinates should be roughly in standard errors.
        known: One point for each normal, in order.
        normals: No ascent moves along its normal, which is a unit vector or zero.
        hints: Points to start from as well, once moved to each constraint.
        flat: The point without slopes, away from which starts are stretched.
        count: How many starts are scattered around each point.
        depth: How far below the best a peak may be and still lead on.
    """
    size, n = posterior.design.shape
    budget = max(_FEWEST_STARTS, int(_WORK_IN_A_ROUND / (n * size**2)))
    shifts = np.concatenate([scattered(known.theta, flat, min(count, budget)), hints[:, None] - known.theta])
    # An outlying row makes a peak where it keeps its weight, which may be far from the likelihood's own.
    likeliest = ascend(replace(posterior, power=0), known.theta, normals, tolerance=1e-10, steps=60).theta
    starts = np.concatenate([[likeliest], known.theta + shifts - np.vecdot(shifts, normals)[..., None] * normals])
    starts, owners = starts.reshape(-1, size), np.tile(known.owner, len(starts))
    seen = frontier = known
    for _ in range(min(_MOST_ROUNDS, budget // _FEWEST_STARTS)):
        pivots, parents = _pivots(posterior, frontier.theta, normals[frontier.owner], min(size, budget))
        starts, owners = np.concatenate([starts, pivots]), np.append(owners, frontier.owner[parents])
        ends = ascend(posterior, starts, normals[owners], tolerance=1e-3, steps=20, rough=True)
        clear = ~is_lost(ends)
        seen, frontier = _merged(seen, Peaks(ends.theta[clear], ends.value[clear], owners[clear]), depth)
        if not len(frontier.owner):
            break
        starts, owners = starts[:0], owners[:0]
    return Peaks._make(part[len(normals) :] for part in seen)


def scattered(points: Floats, flat: Floats, count: int) -> Floats:
    """Fixed shifts from each point, from near to far."""
    size, rng = points.shape[1], np.random.default_rng(0)
    stretch = np.exp(rng.uniform(-1.5, 2, (count, 1, 1))) - 1
    scatter = rng.normal(size=(count, 1, size)) * np.geomspace(0.5, 10, count)[:, None, None] / np.sqrt(size)
    return cast(Floats, stretch * (points - flat) + scatter * (2 + np.linalg.norm(points, axis=1, keepdims=True)))


def _pivots(posterior: Penalised, points: Floats, normals: Floats, count: int) -> tuple[Floats, Indices]:
    """Starts at which one of the `count` rows of most leverage has lost its weight; and the point that each is from."""
    starts = []
    for point, normal in zip(points, normals, strict=True):
        local, whitener = posterior.whitened(point)
        white, across = whitener @ posterior.design, whitener @ normal
        # The constraint may fix a row's η, and then rounding is all that is left of its variance.
        floor = 1e-8 * np.einsum("kn,kn->n", white, white)
        white -= np.outer(across / (across @ across + 1e-300), across @ white)
        variance = np.einsum("kn,kn->n", white, white) + floor
        rows = np.argsort(-local.weight * variance, kind="stable")[:count]
        # Each edge moves its row's η by one, and the other rows that have weight as little as can be.
        edges = (white[:, rows] / np.copysign(variance, -local.slope)[rows]).T @ whitener
        edges -= np.outer(edges @ normal, normal)
        tried = point + _STRIDES[:, None, None] * edges
        fits = posterior.log_likelihood(tried.reshape(-1, len(point))).reshape(len(_STRIDES), count)
        starts.append(tried[np.count_nonzero(fits[1:] > local.log_likelihood - _BLOCKED, axis=0), np.arange(count)])
    return np.concatenate(starts), np.arange(len(points)).repeat(count)


def _merged(seen: Peaks, found: Peaks, depth: float) -> tuple[Peaks, Peaks]:
    """`seen` with the new peaks among those `found`; and the best of the new ones, from which to go on."""
    new, onward = list[int](), list[int]()
    for owner in np.unique(found.owner):
        old, fresh = seen.owner == owner, np.flatnonzero(found.owner == owner)
        fresh = fresh[np.argsort(-found.value[fresh], kind="stable")]
        theta, value = (
            np.concatenate([seen.theta[old], found.theta[fresh]]),
            np.append(seen.value[old], found.value[fresh]),
        )
        apart = np.linalg.norm(found.theta[fresh, None] - theta, axis=2) / (1 + np.linalg.norm(theta, axis=1))
        same = (apart < _SAME_PLACE) & (abs(found.value[fresh, None] - value) < _SAME_HEIGHT)
        is_first = same.argmax(axis=1) == np.arange(old.sum(), len(value))
        fresh = fresh[is_first & (found.value[fresh] > value.max() - _HOPELESS)]
        new += fresh.tolist()
        onward += fresh[found.value[fresh] > value.max() - depth][:_BEAM].tolist()
    everything = Peaks._make((np.concatenate([before, part[new]]) for before, part in zip(seen, found, strict=True)))
    return everything, Peaks._make(part[onward] for part in found)

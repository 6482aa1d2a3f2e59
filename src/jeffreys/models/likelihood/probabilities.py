"""The probability that x lies in an interval: by a closed form where one is found, and otherwise by quadrature."""

from collections.abc import Sequence
from functools import lru_cache
from typing import cast

import numpy as np
from numpy.polynomial import chebyshev
from scipy import special

from jeffreys.integrate.coordinates import Axis
from jeffreys.models.priors import nodes
from jeffreys.models.symbolic import antiderivatives
from jeffreys.models.symbolic.density import Density
from jeffreys.models.symbolic.functions import Expr, F, X
from jeffreys.models.symbolic.parameters import Space
from jeffreys.models.symbolic.program import MAGNIFIED, Program, nudge
from jeffreys.numerics.blocks import Floats

_BLOCK = 1024  # tails integrated at once
_PROBES = 24  # points at which a closed form is checked. A quarter of them must be usable
_TOLERANCE, _MOST_HALVINGS = 1e-10, 4  # of a tail's quadrature
_FEW = 500  # so few tails are each integrated alone
_PANELS = 28
"""The stretches between values of x are also cut at so many even steps, and as many that crowd about their middle."""
_MOST_INTEGERS = 5000  # counts that span more are not summed one by one
_NODES = chebyshev.chebpts2(9)
_FINE, _COARSE = (
    chebyshev.chebint(np.linalg.inv(chebyshev.chebvander(each, len(each) - 1)), lbnd=-1).sum(axis=0)
    for each in (_NODES, _NODES[::2])
)


class Probabilities:
    """Log probabilities under a density. Intervals include their ends.

    `values` are the parameters followed by the covariates, and broadcast against x. Then come the `logs` of
    the parameters, which outlast their overflow. With `nudged`, errors are magnified, as they are by a `Program`.
    """

    def __init__(self, density: Density, logs: Sequence[Expr]) -> None:
        self.density, closed = density, _closed_forms(density)
        wide = [X, *density.given.symbols]
        self._closed = {side: Program([X, *density.symbols, *logs], [log], wide) for side, log in closed.items()}
        self._edges = [Program([X, *density.symbols], [edge, edge.diff(X)], wide) for edge in density.edges]
        self._has_kinks = density.moves or any(atom.has(X) for atom in density.log.atoms(F.abs, F.branch))
        self.cost = 1 if closed else 100 if density.given or self._has_kinks else 10
        """About how many evaluations of the density each value of x takes."""

    @np.errstate(all="ignore")
    def tail(self, side: int, x: Floats, values: Sequence[Floats], nudged: bool = False) -> Floats:
        """The log probability of x or more (`side` 1), or of x or less (−1)."""
        if self.density.discrete:
            x = np.ceil(x) if side > 0 else np.floor(x)
        plain = values[: len(self.density.symbols)]
        low, high = self.density.ends(*plain)
        near, far = (low, high) if side > 0 else (high, low)
        whole, none = side * x <= side * near, side * x >= side * far + self.density.discrete
        for edge, slope in (program(x, *plain) for program in self._edges):
            whole, none = whole | (edge <= 0) & (side * slope > 0), none | (edge <= 0) & (side * slope < 0)
        if self._closed:
            logs = self._closed[side](x, *values, nudged=nudged)[0]
        else:
            logs, errors = self._integrated(side, np.where(whole | none, np.nan, x), plain)
            logs = np.minimum(logs, 0)
            logs = nudge(logs, 0) + MAGNIFIED * errors if nudged else logs
        return np.where(whole, 0, np.where(none, -np.inf, logs)) if np.any(whole | none) else logs

    @np.errstate(all="ignore")
    def between(self, lower: Floats, upper: Floats, values: Sequence[Floats], nudged: bool = False) -> Floats:
        """The log probability of an interval, as a difference in whichever tail is the smaller."""
        gap = self.density.discrete
        above, below = self.tail(1, lower, values, nudged), self.tail(-1, upper, values, nudged)
        beyond = self.tail(1, upper + gap, values, nudged), self.tail(-1, lower - gap, values, nudged)
        larger, smaller = np.minimum(above, below), np.where(above < below, *beyond)
        return cast(Floats, larger + np.log(-np.expm1(np.fmin(smaller - larger, -1e-300))))

    def _integrated(self, side: int, x: Floats, values: Sequence[Floats]) -> tuple[Floats, Floats]:
        """The logs and their errors; NaN where x is."""
        density, shape = self.density, np.broadcast_shapes(x.shape, *map(np.shape, values))
        is_shared = len(shape) == 2 and x.shape == (shape[0], 1) and all(np.ndim(v) < 2 for v in values)
        is_shared = is_shared and shape[0] * shape[1] > _FEW
        distinct, back = np.unique(side * x, return_inverse=True) if is_shared else (x, x)
        known = side * distinct[~np.isnan(distinct)] if is_shared and not self._has_kinks else np.empty(0)
        if len(known) > 1 and not (density.discrete and np.ptp(known) > _MOST_INTEGERS):
            found = _chained(density, side, known, np.array([np.broadcast_to(v, shape[1:]) for v in values]))
            logs, errors = (np.r_[part, np.full((1, shape[1]), np.nan)][back.ravel()] for part in found)
            return logs, errors
        flat = np.array([np.broadcast_to(row, shape).ravel() for row in (x, *values)])
        logs, errors = np.full((2, flat.shape[1]), np.nan)
        wanted = np.flatnonzero(~np.isnan(flat).any(axis=0))
        for block in np.array_split(wanted, 1 + len(wanted) // _BLOCK) if len(wanted) else ():
            logs[block], errors[block] = _beyond(density, side, flat[0, block], flat[1:, block])
        return logs.reshape(shape), errors.reshape(shape)


@lru_cache(maxsize=64)
def of(density: Density, logs: tuple[Expr, ...] = ()) -> Probabilities:
    """The probabilities of a density, kept for its next use."""
    return Probabilities(density, logs)


@lru_cache(maxsize=64)
@np.errstate(all="ignore")
def _closed_forms(density: Density) -> dict[int, Expr]:
    """They are checked at ordinary values of everything, since those of the data may be extreme."""
    if density.discrete:
        return {}
    plain = Space([Axis(axis.name, axis.low, axis.high) for axis in density.inputs.axes])
    values = plain.probe_values(_PROBES, 1.0)
    low, *_, high = density.breaks(values)
    start = np.where(np.isfinite(low), low, np.where(np.isfinite(high), high - 2, -1))
    x = start + np.linspace(0.1, 0.9, _PROBES) * np.where(np.isfinite(high - low), high - low, 2)
    if np.count_nonzero(usable := (low < high) & (abs(density.log_at(x, values)) < 10)) < _PROBES // 4:
        return {}
    x, values = x[usable], values[:, usable]
    (below, first), (above, second) = (_beyond(density, side, x, values) for side in (-1, 1))
    if np.count_nonzero(sure := first + second < 10 * _TOLERANCE) < _PROBES // 4:
        return {}
    return antiderivatives.log_tails(density, x[sure], values[:, sure], {-1: below[sure], 1: above[sure]})


def _beyond(density: Density, side: int, x: Floats, values: Floats) -> tuple[Floats, Floats]:
    """The log integral from each x to one end of the support, at its own column of `values`, and the error."""
    breaks = density.breaks(values)
    breaks = np.maximum(breaks, x) if side > 0 else np.minimum(breaks, x + density.discrete)
    pieces = nodes.pieces(density, values, density.stepped_log, breaks)
    logs, errors, rows = np.full(len(x), -np.inf), np.zeros(len(x)), np.arange(len(x))
    for halvings in range(_MOST_HALVINGS if pieces else 0):
        parts = [part for piece in pieces for part in piece.take(rows).nodes(halvings, 2 * halvings)]
        terms = [density.stepped_log(p.anchor, p.sign, p.log_step, *values[:, rows])[0] + p.log_weight for p in parts]
        stacked = np.fmax(np.concatenate(terms), -1e300)
        stacked[stacked > nodes.IMPOSSIBLE_LOG_MASS] = -1e300
        top = stacked.max(axis=0)
        weights = np.exp(np.maximum(stacked - top, -600))
        coarse, outer = np.concatenate([[part.coarse, part.outer] for part in parts], axis=1) @ weights
        total = weights.sum(axis=0)
        logs[rows], errors[rows] = top + np.log(total), abs(coarse / total - 1) ** 1.5 + outer / total
        if not len(rows := rows[(errors[rows] > _TOLERANCE) & (top > -1e300)]):
            break
    return logs, errors


def _chained(density: Density, side: int, x: Floats, values: Floats) -> tuple[Floats, Floats]:
    """`_beyond` for values of x that all columns share, in order towards the end: each adds a stretch to the next."""
    last, error = _beyond(density, side, np.full(values.shape[1], x[-1]), values)
    if density.discrete:
        edges = np.arange(x[0], x[-1] + side, side)
        logs = density.log_at(edges[:-1, None], values) + 0 * last
        wrong, places = np.full(logs.shape, -np.inf), (side * (x - x[0])).astype(int)
    else:
        axis = density.x_axis
        y = side * axis.coordinate(x)
        middle, spread = np.median(y), np.median(abs(y - np.median(y))) / 4
        first, final = np.arcsinh((y[[0, -1]] - middle) / spread)
        crowded = middle + spread * np.sinh(np.linspace(first, final, _PANELS))
        edges = np.union1d(y, np.r_[crowded[1:-1], np.linspace(y[0], y[-1], _PANELS)])
        half, places = np.diff(edges) / 2, np.searchsorted(edges, y)
        at = side * (edges[:-1] + half * (1 + _NODES[:, None]))
        heights = density.log_at(axis.value(at)[:, :, None], values) + (axis.log_slope(at) + np.log(half))[:, :, None]
        top = np.fmax(heights.max(axis=0), -1e300)
        shares = np.exp(np.fmax(heights - top, -600))
        fine, coarse = np.tensordot(_FINE, shares, 1), np.tensordot(_COARSE, shares[::2], 1)
        logs = top + np.log(fine)
        wrong = logs + special.xlogy(1.7, abs(coarse / fine - 1))
    totals, wrongs = (
        np.logaddexp.accumulate(np.r_[end[None], steps[::-1]])[::-1][places]
        for end, steps in ((last, logs), (last + np.log(error), wrong))
    )
    return totals, np.exp(wrongs - totals)

"""Split an orthogonal design into strata: subspaces on which every term's covariance is a multiple of the identity.

A term's XXᵀ is then its cell size times a projector. Whether that holds, and whether the projectors are nested or
orthogonal, is tested on a vector in general position, in time and memory linear in the number of cells.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import cast

import numpy as np

from jeffreys.linear.anova.layout import Layout, Term, check_residual
from jeffreys.numerics.blocks import Floats, Mask

_ROUNDING = 1e-11  # a vector of unit length that moves less under a projection lies in its subspace


@dataclass(frozen=True)
class Strata:
    """One stratum for each fixed term, in order; then those of the random terms and the error that are not empty."""

    df: Floats
    shares: Floats
    """Of the total sum of squares."""
    loads: Floats
    """Strata by terms, fixed then random: a stratum's variance is 1 + loads @ g, in units of the error's."""
    fixed: int
    """The number of fixed terms."""
    split: Callable[[Floats], Floats]
    """Gives the part in each stratum of any values of the cells."""


class _Covariance:
    """A term's centred XXᵀ, as an operator on values of the cells."""

    def __init__(self, layout: Layout, term: Term) -> None:
        factors = (term.random, *term.factors) if term.random else term.factors
        self.layout, self.shape, self.position = layout, layout.shape(factors), layout.position(factors)
        self.fixed_axes = range(1 if term.random else 0, len(factors))
        diagonal = layout.contrasts(term) / math.prod(layout.shape(term.factors))
        self.trace = layout.n * diagonal - np.sum(self.effects(np.ones(len(self.position))) ** 2) / layout.n

    def effects(self, values: Floats) -> Floats:
        """The table of sums, centred along each fixed factor. Its length is that of Xᵀ·values."""
        table = np.bincount(self.position, self.layout.counts * values, math.prod(self.shape)).reshape(self.shape)
        for axis in self.fixed_axes:
            table = table - table.mean(axis, keepdims=True)
        return cast(Floats, table.ravel())

    def __call__(self, values: Floats) -> Floats:
        return _centred(self.layout, self.effects(values)[self.position])


def _centred(layout: Layout, values: Floats) -> Floats:
    return values - np.sum(layout.counts * values) / layout.n


def _length(layout: Layout, values: Floats) -> float:
    return math.sqrt(np.sum(layout.counts * values**2))


def strata_of(layout: Layout) -> Strata | None:
    """The strata, or None if the design is not orthogonal."""
    terms, fixed = (*layout.fixed, *layout.random), len(layout.fixed)
    # In a random term's table with more places than there are cells, some are empty.
    if layout.covariates or any(layout.columns(term) > len(layout.counts) for term in terms):
        return None
    operators = [_Covariance(layout, term) for term in terms]
    probe = _centred(layout, np.random.default_rng(0).standard_normal(len(layout.counts)))
    sizes = np.array([_cell_size(layout, operator, probe) for operator in operators])
    if np.isnan(sizes).any():
        return None
    ranks = np.round([operator.trace for operator in operators] / sizes)
    df, shares, loads = np.zeros(len(terms) + 1), np.zeros(len(terms) + 1), np.zeros((len(terms) + 1, len(terms)))
    directions: dict[int, Floats] = {}
    residual = layout.means
    for k in [*range(fixed), *(fixed + np.argsort(ranks[fixed:], kind="stable"))]:
        project, size = operators[k], sizes[k]
        for j, direction in directions.items():
            if np.sum(project.effects(direction) ** 2) < size * _ROUNDING**2:
                continue
            if k < fixed or _length(layout, project(direction) / size - direction) > _ROUNDING:
                return None
            loads[j, k] = size
        df[k] = ranks[k] - df @ (loads[:, k] > 0)
        if df[k]:
            # What earlier terms took is gone from both vectors, so the projections lie in the new stratum.
            direction, fitted = project(probe) / size, project(residual) / size
            probe, residual = probe - direction, residual - fitted
            directions[k] = direction / _length(layout, direction)
            loads[k, k], shares[k] = size, _length(layout, fitted) ** 2
    df[-1], shares[-1] = layout.n - 1 - df.sum(), _length(layout, residual) ** 2 + layout.squares.sum()
    if df[:fixed].tolist() != [layout.columns(term) for term in layout.fixed]:
        return None
    check_residual(shares[-1] if df[-1] else shares[fixed:-1][df[fixed:-1] > 0].min(initial=1))
    split = partial(_split, layout, [(k, operators[k], sizes[k]) for k in directions], df > 0)
    return Strata(df[df > 0], shares[df > 0], loads[df > 0], fixed, split)


def _split(layout: Layout, steps: Sequence[tuple[int, _Covariance, float]], kept: Mask, values: Floats) -> Floats:
    parts = np.zeros((len(kept), len(values)))
    parts[-1] = _centred(layout, values)
    for stratum, project, size in steps:
        parts[stratum] = project(parts[-1]) / size
        parts[-1] -= parts[stratum]
    return parts[kept]


def _cell_size(layout: Layout, operator: _Covariance, probe: Floats) -> float:
    """The one eigenvalue of the operator that is not zero, or NaN if there are several."""
    once = operator(probe)
    twice = operator(once)
    size = _length(layout, twice) / _length(layout, once)
    return size if _length(layout, twice - size * once) < _ROUNDING * _length(layout, twice) else math.nan

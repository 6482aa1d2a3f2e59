"""What is integrated: an unnormalised log density on the whole of k-dimensional space."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from jeffreys.integrate import work
from jeffreys.integrate.coordinates import Box
from jeffreys.integrate.terms import Sum, Term
from jeffreys.numerics.blocks import Floats, Mask

_DIVERGENT_POWER = 0.999
"""1, less the error of a measured power."""
_JUMP = 20
"""No pole is this steep. Such a rise is a step in the density."""
_CALL, _COORDINATE = 1e5, 40
"""The work of choosing points and using their values: for each call, and for each coordinate of a point."""
_PLACING = 15
"""The work for a coordinate that may prove to lie outside a box."""


@dataclass(frozen=True)
class LogDensity:
    """A sum of terms, as a density of the coordinates of `space`. Points have their coordinates on the last axis."""

    space: Box
    terms: Sequence[Term]
    observations: float = 0
    """How many observations it holds, which bounds how deep a plateau in its tails can lie."""
    kinks: Mapping[int, Floats] = field(default_factory=dict)
    """For an axis, the coordinates at which the density is not smooth."""
    hints: Sequence[Floats] = ()
    """For each axis, coordinates near which the mode may lie."""
    spikes: Mapping[int, Floats] = field(default_factory=dict)
    """For an axis, the coordinates at which a slice may have narrow peaks of its own."""
    cost: int = 1
    """How many terms are summed for each point."""
    moving_kinks: Mapping[int, Callable[[Floats, Floats], Floats]] = field(default_factory=dict)
    """For an axis whose kinks move with the other coordinates: where they lie, given points and its `kinks`."""
    pole_candidates: Mapping[int, Floats] = field(default_factory=dict)
    """For an axis, the coordinates at which the density may have a pole."""
    defeats_grid: bool = False
    """Whether it must be sampled, as with kinks that do not lie along the axes."""
    is_known_finite: bool = False
    """Whether its integral is already known to be finite, so that tails are followed only as far as they hold mass."""
    is_formula: bool = False
    """Whether no term needs an integral of its own, so that a point which proves useless has cost little."""
    barriers: Sequence[Term] = ()
    """Terms that fall to −inf where the support ends. They guide the search for peaks, and are no part of it."""

    @cached_property
    def sum(self) -> Sum:
        """The density of the parameters' values."""
        return Sum(self.space, self.terms)

    def log(self, points: Floats) -> Floats:
        """The log density; −inf where it is unknown."""
        u = points.reshape(-1, len(self.space)).T
        work.add(_CALL + _COORDINATE * u.size)
        total = self.space.log_slope(u) + self.sum.log(u)
        return np.where(total < np.inf, total, -np.inf).reshape(points.shape[:-1])

    def log_guided(self, points: Floats) -> Floats:
        """The log density plus the `barriers`. Its peak lies amid the mass, and not where the support ends."""
        if not self.barriers:
            return self.log(points)
        pushes = Sum(self.space, self.barriers).log(points.reshape(-1, len(self.space)).T)
        return np.fmax(self.log(points) + pushes.reshape(points.shape[:-1]), -np.inf)

    def log_inside(self, box: Floats, points: Floats, wanted: Mask | bool = True) -> Floats:
        """`log` at the `wanted` points between the two rows of `box`, and −inf beyond, where rounding may rule."""
        work.add(_PLACING * points.size)
        inside = ((points >= box[0]) & (points <= box[1])).all(axis=-1) & wanted
        logs = np.full(inside.shape, -np.inf)
        logs[inside] = self.log(points[inside])
        return logs

    def noise(self, points: Floats) -> Floats:
        return self.sum.noise(points.reshape(-1, len(self.space)).T).reshape(points.shape[:-1])

    def poles(self, through: Floats) -> list[str]:
        """The `pole_candidates` towards which the density grows too fast to integrate: as 1/distance or more."""
        found = []
        for index, places in self.pole_candidates.items():
            axis = self.space.axes[index]
            for place in places:
                # The power is measured between two steps a factor of 100 apart, as short as the place's digits allow.
                steps = np.r_[1e-80, 1e-82] if axis.is_line and not place else (1 + abs(place)) * np.r_[1e-9, 1e-11]
                points = np.tile(through, (2, 2, 1))
                points[:, :, index] = place + np.array([steps, -steps])
                powers = np.diff(self.log(points)) / np.log(100)
                if np.any((powers > _DIVERGENT_POWER) & (powers < _JUMP)):
                    found.append(f"{axis.name} → {axis.value(place) + 0.0:.6g}")
        return found

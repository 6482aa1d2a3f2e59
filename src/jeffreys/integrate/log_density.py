"""What is integrated: an unnormalised log density on the whole of k-dimensional space."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from jeffreys.integrate import work
from jeffreys.integrate.coordinates import Box
from jeffreys.numerics.blocks import Floats

_DIVERGENT_POWER = 0.999
"""1, less the error of a measured power."""
_JUMP = 20
"""No pole is this steep. Such a rise is a step in the density."""
_CALL, _COORDINATE = 1e5, 40
"""The work of choosing points and using their values: for each call, and for each coordinate of a point."""
_PLACING = 15
"""The same for a coordinate that may prove to lie outside a box."""


class Term(Protocol):
    """A summand of a log density. It takes coordinates in its own space, one point to a column."""

    @property
    def space(self) -> Box: ...

    def log(self, u: Floats) -> Floats:
        """Its value, or NaN where that is unknown."""

    def noise(self, u: Floats) -> Floats:
        """About how wrong that value may be."""


@dataclass(frozen=True)
class LogDensity:
    """A sum of terms, as a density of the coordinates of `space`. Points have their coordinates on the last axis."""

    space: Box
    terms: Sequence[Term]
    weight: float = 0
    """How many observations it holds, which bounds how deep a plateau in its tails can lie."""
    kinks: Mapping[int, Floats] = field(default_factory=dict)
    """For an axis, the coordinates at which the density is not smooth."""
    hints: Sequence[Floats] = ()
    """For each axis, coordinates near which the mode may lie."""
    spikes: Mapping[int, Floats] = field(default_factory=dict)
    """For an axis, the coordinates at which a slice may have narrow peaks of its own."""
    cost: int = 1
    """How many terms are summed for each point."""
    shifted: Mapping[int, Callable[[Floats, Floats], Floats]] = field(default_factory=dict)
    """For an axis whose kinks move with the other coordinates: where they lie, given points and its `kinks`."""
    suspects: Mapping[int, Floats] = field(default_factory=dict)
    """For an axis, the coordinates at which the density may have a pole."""
    defeats_grid: bool = False
    """Whether it must be sampled, as with kinks that do not lie along the axes."""
    is_known_finite: bool = False
    """Whether its integral is already known to be finite, so that tails are followed only as far as they hold mass."""
    rough_axes: int = 0
    """If a term is known too roughly for a fine grid, the number of its coordinates."""
    is_formula: bool = False
    """Whether no term needs an integral of its own, so that a point which proves useless has cost little."""

    @property
    def is_costly(self) -> bool:
        """Whether a term needs an integral of its own in two or more parameters, which cannot be tabulated ahead."""
        return any(getattr(term, "is_costly", False) for term in self.terms)

    def log(self, points: Floats) -> Floats:
        """The log density; −inf where it is unknown."""
        u = points.reshape(-1, len(self.space)).T
        work.add(_CALL + _COORDINATE * u.size)
        total = sum(axis.log_slope(row) for axis, row in zip(self.space.axes, u, strict=True) if not axis.is_line)
        for term in self.terms:
            total = total + term.log(self.coordinates_for(term, u))
        return np.where(total < np.inf, total, -np.inf).reshape(points.shape[:-1])

    def log_inside(self, box: Floats, points: Floats, wanted: Any = True) -> Floats:
        """The same at the `wanted` points between the two rows of `box`. Beyond, rounding errors may rule: −inf."""
        work.add(_PLACING * points.size)
        inside = ((points >= box[0]) & (points <= box[1])).all(axis=-1) & wanted
        logs = np.full(inside.shape, -np.inf)
        logs[inside] = self.log(points[inside])
        return logs

    def noise(self, points: Floats) -> Floats:
        u = points.reshape(-1, len(self.space)).T
        total = sum((term.noise(self.coordinates_for(term, u)) for term in self.terms), np.zeros(u.shape[1]))
        return total.reshape(points.shape[:-1])

    def poles(self, through: Floats) -> list[str]:
        """The points among `suspects` towards which the density grows too fast to integrate: as 1/distance or more."""
        found = []
        for index, places in self.suspects.items():
            axis = self.space.axes[index]
            for place in places:
                steps = (
                    np.array([1e-80, 1e-82]) if axis.is_line and not place else (1 + abs(place)) * np.r_[1e-9, 1e-11]
                )
                points = np.tile(through, (2, 2, 1))
                points[:, :, index] = place + np.array([steps, -steps])
                powers = np.diff(self.log(points)) / np.log(100)
                if np.any((powers > _DIVERGENT_POWER) & (powers < _JUMP)):
                    found.append(f"{axis.name} → {axis.value(place) + 0.0:.6g}")
        return found

    def coordinates_for(self, term: Term, u: Floats) -> Floats:
        """The term's own coordinates. They differ from ours where the data narrow a parameter's bounds."""
        rows = []
        for theirs in term.space.axes:
            index = self.space.names.index(theirs.name)
            ours = self.space.axes[index]
            if ours is theirs or ours == theirs:
                rows.append(u[index])
            elif ours.low == theirs.low > -np.inf and theirs.high == np.inf:
                rows.append(ours.distances(u[index])[0])  # exact even where the value underflows
            else:
                rows.append(theirs.coordinate(ours.value(u[index])))
        return np.array(rows)

"""Bounded quantities, and the coordinates in which each runs over the whole line."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import cast

import numpy as np

from jeffreys.numerics.blocks import Floats


@dataclass(frozen=True)
class Axis:
    """One parameter. Its coordinate u is itself, the log of its distance from its bound, or a logit."""

    name: str
    low: float
    high: float
    usual: tuple[float, float] = field(default=(0.0, 1.0), compare=False, repr=False)
    """An ordinary coordinate, and an ordinary distance from it."""

    @cached_property
    def is_line(self) -> bool:
        return math.isinf(self.low) and math.isinf(self.high)

    @cached_property
    def is_interval(self) -> bool:
        return math.isfinite(self.low) and math.isfinite(self.high)

    def distances(self, u: Floats) -> tuple[Floats, Floats]:
        """The logs of the distances from the two bounds, which stay exact where the value itself rounds to one."""
        if self.is_interval:
            shared = math.log(self.high - self.low) - np.log1p(np.exp(-abs(u)))
            return shared + np.minimum(u, 0), shared - np.maximum(u, 0)
        return u, -u

    def value(self, u: Floats) -> Floats:
        if self.is_line:
            return u
        if self.is_interval:
            above, below = self.distances(u)
            return np.where(u < 0, self.low + np.exp(above), self.high - np.exp(below))[()]
        with np.errstate(over="ignore"):
            return self.low + np.exp(u) if math.isfinite(self.low) else self.high - np.exp(-u)

    def coordinate(self, value: Floats) -> Floats:
        if self.is_line:
            return value
        with np.errstate(all="ignore"):
            above = np.log(value - self.low) if math.isfinite(self.low) else 0
            return cast(Floats, above - (np.log(self.high - value) if math.isfinite(self.high) else 0))

    def log_slope(self, u: Floats) -> Floats:
        """log d(value)/du."""
        if self.is_line:
            return np.zeros_like(u)
        above, below = self.distances(u)
        if self.is_interval:
            return above + below - math.log(self.high - self.low)
        return above if math.isfinite(self.low) else below

    def end(self, side: int) -> str:
        """The approach to one bound, in words."""
        bound = self.high if side > 0 else self.low
        return f"{self.name} → {f'{bound:.6g}'.replace('inf', '∞')}"


class Box:
    """A product of axes."""

    def __init__(self, axes: Sequence[Axis]) -> None:
        self.axes = tuple(axes)
        self.names = tuple(axis.name for axis in axes)
        self.bounds = {axis.name: (axis.low, axis.high) for axis in axes}

    def __len__(self) -> int:
        return len(self.axes)

    def positions(self, part: "Box") -> list[int]:
        """Where each parameter of `part` lies among ours."""
        return [self.names.index(name) for name in part.names]

    def values(self, u: Sequence[Floats] | Floats) -> list[Floats]:
        return [axis.value(row) for axis, row in zip(self.axes, u, strict=True)]

    def log_slope(self, u: Floats) -> Floats:
        """The log Jacobian of the values in the coordinates."""
        slopes = (axis.log_slope(row) for axis, row in zip(self.axes, u, strict=True) if not axis.is_line)
        return sum(slopes, np.zeros(u.shape[1]))

    def coordinates(self, values: Sequence[Floats] | Floats) -> Floats:
        return np.array([axis.coordinate(row) for axis, row in zip(self.axes, values, strict=True)])

    def converted(self, other: "Box", u: Floats) -> Floats:
        """Our coordinates as those of a box with some of our parameters, which it may give wider bounds."""
        if other.axes == self.axes:
            return u
        rows = []
        for index, theirs in zip(self.positions(other), other.axes, strict=True):
            ours = self.axes[index]
            if ours == theirs:
                rows.append(u[index])
            elif ours.low == theirs.low > -np.inf and theirs.high == np.inf:
                rows.append(ours.distances(u[index])[0])  # exact even where the value underflows
            else:
                rows.append(theirs.coordinate(ours.value(u[index])))
        return np.array(rows)

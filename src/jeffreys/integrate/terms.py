"""The summands of a log density. Each takes coordinates in its own space, one point to a column."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from jeffreys.integrate.coordinates import Box
from jeffreys.numerics.blocks import Floats

Move = Callable[[Floats], tuple[Floats, Floats | float]]


class Term:
    space: Box
    is_costly = False
    """Whether it needs an integral of its own in two or more coordinates, which cannot be tabulated ahead."""
    rough_axes = 0
    """If it is known too roughly for a fine grid, the number of coordinates that it is interpolated in."""

    def log(self, u: Floats) -> Floats:
        """Its value, or NaN where that is unknown."""
        raise NotImplementedError

    def noise(self, u: Floats) -> Floats:
        """About how wrong that value may be."""
        return np.zeros(u.shape[1])

    def far(self, u: Floats) -> Floats:
        """Its value, slowly, where floats fail."""
        return self.log(u)


@dataclass(eq=False)
class FunctionTerm(Term):
    """A function whose errors do not matter."""

    space: Box
    function: Callable[[Floats], Floats]

    def log(self, u: Floats) -> Floats:
        return self.function(u)


class Sum(Term):
    """Terms in some of the parameters of `space`, whose bounds may be narrower than theirs."""

    def __init__(self, space: Box, terms: Sequence[Term]) -> None:
        self.space, self.terms, self.is_costly = space, terms, any(term.is_costly for term in terms)
        self.rough_axes = max((term.rough_axes for term in terms), default=0)

    def log(self, u: Floats) -> Floats:
        first, *others = [term.log(self.space.converted(term.space, u)) for term in self.terms]
        return sum(others, first)

    def noise(self, u: Floats) -> Floats:
        return sum((term.noise(self.space.converted(term.space, u)) for term in self.terms), np.zeros(u.shape[1]))


class Mapped(Term):
    """A term in other coordinates. `move` gives its own, and what to add to it, such as a log Jacobian."""

    def __init__(self, space: Box, inner: Term, move: Move) -> None:
        self.space, self.inner, self.move = space, inner, move
        self.is_costly, self.rough_axes = inner.is_costly, inner.rough_axes

    def log(self, u: Floats) -> Floats:
        moved, added = self.move(u)
        return self.inner.log(moved) + added

    def noise(self, u: Floats) -> Floats:
        return self.inner.noise(self.move(u)[0])

    def far(self, u: Floats) -> Floats:
        moved, added = self.move(u)
        return self.inner.far(moved) + added


def along(term: Term, space: Box, through: Floats) -> Mapped:
    """A term on some of its axes, with the others held at the coordinates `through`."""
    rows = term.space.positions(space)

    def move(u: Floats) -> tuple[Floats, float]:
        points = np.repeat(through[:, None], u.shape[1], axis=1)
        points[rows] = u
        return points, 0

    return Mapped(space, term, move)

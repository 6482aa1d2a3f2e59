"""Find a posterior that is proper: go through the default priors, cut corners, or name bounds that would work."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from jeffreys.errors import AccuracyError, NoPosteriorError
from jeffreys.integrate.grid import Integral
from jeffreys.integrate.tails import Tail
from jeffreys.models.likelihood.moving_support import MovingSupport
from jeffreys.models.priors.prior import Prior
from jeffreys.numerics.blocks import Floats
from jeffreys.results.progress import progress

Explored = Integral | MovingSupport
Explore = Callable[[Prior], Explored]

RULED_OUT = 1e-6
"""The data rule out a corner if the marginal falls under this share of its peak on the way there."""
_REACHES = (3.0, 1.6, 1.1)
"""How far from the mode a suggested bound lies, in a log: a factor of 20, or if that does not work, 5 and then 3."""
_FARTHEST_CUT = 9
"""An unbounded parameter is cut within 4,000 widths, which is this in z. It is then measured from the cut."""
_MOST_ROUNDS = 4


class _End(NamedTuple):
    """A bound that takes the place of one end of a parameter's range."""

    name: str
    side: int
    bound: float
    reason: str


def named(explore: Explore, prior: Prior) -> tuple[Explored, Prior]:
    """The posterior under a prior that the user chose. It is never replaced or cut."""
    search = _Search(explore, prior)
    if found := search.attempt():
        return found
    raise search.refusal()


def first_proper(explore: Explore, candidates: Iterable[Prior]) -> tuple[Explored, Prior]:
    """The posterior under the first prior that gives a proper one, once ruled-out corners are cut."""
    searches: list[_Search] = []
    for prior in candidates:
        if prior.formula and any(prior.formula == search.prior.formula for search in searches):
            continue
        searches.append(search := _Search(explore, prior))
        while not (found := search.attempt()) and search.cut():
            pass
        if found:
            return found
        if isinstance(search.failures[0][0], AccuracyError):
            raise search.refusal()  # its posterior is proper, so the later priors have no turn
    raise searches[0].refusal()


@dataclass
class _Search:
    """One prior, on ever narrower bounds."""

    explore: Explore
    prior: Prior
    ends: dict[tuple[str, int], _End] = field(default_factory=dict)
    failures: list[tuple[NoPosteriorError, Explored]] = field(default_factory=list)

    def attempt(self) -> tuple[Explored, Prior] | None:
        """The posterior within the present bounds, with its margins computed, if it has them."""
        prior = self.prior.within(self._bounds(), [end.reason for end in self.ends.values()])
        (explored,) = (self.explore(prior) for _ in progress(range(1), "Exploring"))
        try:
            explored.require_proper()
            for _ in progress(range(1), "Integrating"):
                explored.complete()
        except NoPosteriorError as error:
            self.failures.append((error, explored))
            return None
        return explored, prior

    def cut(self) -> bool:
        """Cut the ends at fault where the data rule them out. False if that can do no more."""
        tails = self._at_fault()
        found = [end for tail, fault in tails if (end := _cut(tail, fault)) and end[:2] not in self.ends]
        self.ends |= {end[:2]: end for end in found}
        # Two ends are often one corner, so a cut at one may close another that looked open.
        return bool(found) and len(self.failures) < _MOST_ROUNDS

    def refusal(self) -> NoPosteriorError:
        """The first error, with bounds that were seen to give a posterior."""
        error, self.ends = self.failures[0][0], {}
        del self.failures[1:]
        for turn, reach in enumerate([_REACHES[0], *_REACHES]):
            tails = self._at_fault() if turn < 2 else [(tail, "") for tail in self.failures[0][1].tails]
            # A tail that the data close by themselves is not drawn in further, as that would remove real mass.
            reaches = [_REACHES[0] if _cut(tail, "") else reach for tail, _ in tails]
            ends = [_cut(*pair, far) or _drawn_in(pair[0], far) for pair, far in zip(tails, reaches, strict=True)]
            if not ends:
                break
            self.ends |= {end[:2]: end for end in ends}
            if self.attempt():
                return error.with_bounds(self._bounds())
        return error

    def _at_fault(self) -> list[tuple[Tail, str]]:
        """The tails that the last attempt failed on, and how. Where none stands out, all that are open may be."""
        explored = self.failures[-1][1]
        faults = [(tail, _fault(explored, tail)) for tail in explored.tails]
        return [(tail, fault) for tail, fault in faults if fault] or [
            (tail, "could not be integrated") for tail in explored.tails if (tail.axis.name, tail.side) not in self.ends
        ]

    def _bounds(self) -> dict[str, tuple[float, float]]:
        bounds = {end.name: list(self.prior.params[end.name]) for end in self.ends.values()}
        for end in self.ends.values():
            bounds[end.name][end.side > 0] = end.bound
        return {name: (low, high) for name, (low, high) in bounds.items()}


def _fault(explored: Explored, tail: Tail) -> str:
    """What is wrong with the posterior along this tail, if anything."""
    end = tail.axis.end(tail.side)
    if any(f"{place} ".startswith(f"{end} ") for place in explored.divergent):
        return "diverges"
    if end in explored.undecided:
        return "may diverge"
    return "could not be followed" if tail.heights[-1] > tail.heights.max() + np.log(RULED_OUT / 100) else ""


def _cut(tail: Tail, fault: str, reach: float = math.inf) -> _End | None:
    """The first step of the tail at which the marginal is negligible."""
    low = np.flatnonzero(tail.heights < np.maximum.accumulate(tail.heights) + np.log(RULED_OUT))
    # A marginal that climbed on its way there did not start from its peak.
    if not len(low) or tail.heights[low[0]] > tail.heights[0] + np.log(RULED_OUT) or _span(tail)[low[0]] > reach:
        return None
    if tail.axis.is_line and tail.z[low[0]] > _FARTHEST_CUT:
        return None
    return _end(tail, tail.u[low[0]], f"{fault} as {tail.axis.end(tail.side)}")


def _span(tail: Tail) -> Floats:
    """Each step's distance from the mode, in a log."""
    return tail.z if tail.axis.is_line else abs(tail.u - tail.centre)


def _drawn_in(tail: Tail, reach: float) -> _End:
    """A bound for an end that the data leave open."""
    distance = tail.width * np.sinh(reach) if tail.axis.is_line else reach
    return _end(tail, tail.centre + tail.side * distance, "")


def _end(tail: Tail, u: float, reason: str) -> _End:
    """A round number a little beyond the coordinate `u`."""
    axis = tail.axis
    value, centre = axis.value(np.array([u, tail.centre]))
    room = min(abs(value - centre), abs((axis.high if tail.side > 0 else axis.low) - value))
    if not 0 < room < math.inf:
        return _End(axis.name, tail.side, float(value), reason)
    digits = -math.floor(math.log10(room / 2))
    rounded = tail.side * math.ceil(tail.side * value * 10.0**digits) / 10.0**digits
    return _End(axis.name, tail.side, round(rounded, digits) + 0.0, reason)

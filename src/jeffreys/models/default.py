"""Find a posterior that is proper: try each default prior, cut off ends that the data rule out, or suggest bounds."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from jeffreys.errors import AccuracyError, NoPosteriorError
from jeffreys.integrate.coordinates import Axis
from jeffreys.integrate.integral import NoiseError
from jeffreys.integrate.tails import Tail
from jeffreys.models.likelihood.exploration import Explored, explore
from jeffreys.models.likelihood.observations import Observations
from jeffreys.models.priors.prior import Prior
from jeffreys.models.symbolic import symmetry
from jeffreys.models.symbolic.density import Density
from jeffreys.results.progress import waiting

RULED_OUT = 1e-6
"""The data rule out an end of a range if the marginal falls under this share of its peak on the way there."""
_FARTHEST_CUT = 9
"""An unbounded parameter is cut within 4,000 widths, which is this in z. It is then measured from the cut."""
_MOST_CUTS, _MOST_SUGGESTIONS = 4, 5
"""How many sets of bounds are tried: for each prior, and then for a refusal."""
_REACH = 3.0
"""Where the marginal does not fall, a suggested bound lies this far out in a log: a factor of 20."""
_FALL, _FULL_FALL = 1.5, math.log(1e4)
"""In a log marginal: the least that counts as a fall, and one that leaves no mass worth keeping."""
_LEVEL = 0.3  # a log marginal within this of its lowest has levelled off


class _End(NamedTuple):
    """A bound that takes the place of one end of a parameter's range."""

    name: str
    side: int
    bound: float
    reason: str


def first_proper(
    density: Density, sample: Observations, candidates: Iterable[Prior], may_cut: bool
) -> tuple[Explored, Prior]:
    """The posterior under the first prior that gives a proper one, if need be once ruled-out ends are cut off."""
    searches: list[_Search] = []
    for prior in candidates:
        if prior.formula and any(prior.formula == search.prior.formula for search in searches):
            continue
        searches.append(search := _Search(density, sample, prior))
        while not (found := search.attempt()) and may_cut and search.cut():
            pass
        if found:
            return found
        error = search.failures[0][0]
        # A numerical prior is all noise where the information is infinite, as a short tail's is, and so does not exist.
        if isinstance(error, AccuracyError) and (prior.formula or not isinstance(error, NoiseError)):
            raise search.refusal()  # its posterior is proper, so the later priors have no turn
    raise searches[0].refusal()


@dataclass
class _Search:
    """One prior, on ever narrower bounds."""

    density: Density
    sample: Observations
    prior: Prior
    ends: dict[tuple[str, int], _End] = field(default_factory=dict)
    failures: list[tuple[NoPosteriorError, Explored]] = field(default_factory=list)

    def attempt(self, finely: bool = True) -> tuple[Explored, Prior] | None:
        """The posterior within the present bounds, with its margins computed, if it has them."""
        prior = self.prior.within(self._bounds(), [end.reason for end in self.ends.values()])
        with waiting("Exploring"):
            explored = explore(self.density, prior.factors, self.sample)
        try:
            explored.require_proper()
            with waiting("Integrating"):
                explored.complete(finely)
        except NoPosteriorError as error:
            self.failures.append((error, explored))
            return None
        return explored, prior

    def cut(self) -> bool:
        """Cut the ends at fault where the data rule them out. False if that can do no more."""
        found = [end for tail, fault in self._at_fault() if (end := _cut(tail, fault))]
        self.ends |= {end[:2]: end for end in found}
        # Two parameters often run off together, so a cut in one may cure the other too.
        return bool(found) and len(self.failures) < _MOST_CUTS

    def refusal(self) -> NoPosteriorError:
        """The first error, with bounds that were seen to give a posterior."""
        error, self.ends, reach = self.failures[0][0], {}, _REACH
        del self.failures[1:]
        bounded: list[tuple[Tail, Tail]] = []
        for _ in range(_MOST_SUGGESTIONS):
            failure, explored = self.failures[-1]
            tails = [tail for tail, _ in self._at_fault()]
            if bounded and (isinstance(failure, AccuracyError) or not tails):
                reach /= 2
            # Locations and scales often run off only with a shape, and need no bound once that has one.
            for tail in [tail for tail in tails if self._is_shape(tail.axis)] or tails:
                bounded += [(tail, t) for t in explored.tails if t.axis is tail.axis and t is not tail]
            if not bounded:
                break
            ends = (_suggested(tail, other, reach, self._is_shape(tail.axis)) for tail, other in bounded)
            self.ends = {end[:2]: end for end in ends}
            if self.attempt(finely=False):
                return error.with_bounds(self._bounds())
        return error

    def _is_shape(self, axis: Axis) -> bool:
        """Whether a parameter is free of the data's unit, so that a value near 1, or mid-range, is ordinary."""
        powers, index = symmetry.unit_powers(self.density), self.density.space.names.index(axis.name)
        declared = self.density.space.axes[index]
        is_free = self.density.discrete or declared.is_interval if powers is None else not powers[index]
        return is_free and not declared.is_line

    def _at_fault(self) -> list[tuple[Tail, str]]:
        """The open tails that the last attempt failed on, and how. Where none stands out, all may be at fault."""
        explored = self.failures[-1][1]
        tails = [tail for tail in explored.tails if (tail.axis.name, tail.side) not in self.ends]
        faults = [(tail, fault) for tail in tails if (fault := _fault(explored, tail))]
        return faults or [(tail, "could not be integrated") for tail in tails]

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
    return "could not be followed" if tail.fall < -np.log(RULED_OUT) else ""


def _cut(tail: Tail, fault: str) -> _End | None:
    """The first step of the tail at which the marginal is negligible."""
    low = np.flatnonzero(tail.heights < np.maximum.accumulate(tail.heights) + np.log(RULED_OUT))
    # A marginal that climbed on its way there did not start from its peak.
    if not len(low) or tail.heights[low[0]] > tail.heights[0] + np.log(RULED_OUT):
        return None
    if tail.axis.is_line and tail.z[low[0]] > _FARTHEST_CUT:
        return None
    return _end(tail, tail.u[low[0]], f"{fault} as {tail.axis.end(tail.side)}")


def _bottom(tail: Tail, reach: float) -> float | None:
    """The coordinate at which the marginal has done falling: it is negligible, level, or about to rise again."""
    span, logs = (tail.z, tail.heights) if tail.axis.is_line else (abs(tail.u - tail.centre), np.array(tail.logs))
    falls = np.minimum(np.maximum.accumulate(logs) - logs, _FULL_FALL)[span <= 3 * reach]
    return float(tail.u[np.argmax(falls > falls.max() - _LEVEL)]) if falls.max() > _FALL else None


def _suggested(tail: Tail, opposite: Tail, reach: float, is_shape: bool) -> _End:
    """A bound beyond all that the data support. Where they do not close the range, it takes in ordinary values."""
    if (u := _bottom(tail, reach)) is None:
        start = tail.centre
        if is_shape:
            # The mode may lie anywhere on a plateau, so start from the most ordinary value that is as good.
            level = opposite.u[np.minimum.accumulate(opposite.logs) > opposite.logs[0] - _FALL]
            start = tail.side * max(tail.side * level[-1], 0)
        u = start + tail.side * (tail.width * np.sinh(reach) if tail.axis.is_line else reach)
    return _end(tail, u, "")


def _end(tail: Tail, u: float, reason: str) -> _End:
    """A round number a little beyond the coordinate `u`."""
    axis = tail.axis
    value, centre = axis.value(np.array([u, tail.centre]))
    room = min(abs(value - centre), value - axis.low, axis.high - value)
    if not 0 < room < math.inf:
        return _End(axis.name, tail.side, float(value), reason)
    digits = -math.floor(math.log10(room / 2))
    rounded = tail.side * math.ceil(tail.side * value * 10.0**digits) / 10.0**digits
    return _End(axis.name, tail.side, round(rounded, digits) + 0.0, reason)

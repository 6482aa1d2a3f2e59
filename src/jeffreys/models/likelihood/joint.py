"""The likelihood of any rows, as a sum with a term for each group and each kind of observation."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self, cast

import numpy as np

from jeffreys.integrate.coordinates import Axis, Box
from jeffreys.integrate.terms import Sum, Term
from jeffreys.models.likelihood import probabilities
from jeffreys.models.likelihood.observations import Observations
from jeffreys.models.likelihood.sums import Likelihood, Summands, condensed
from jeffreys.models.symbolic.density import Density
from jeffreys.models.symbolic.parameters import Space
from jeffreys.models.symbolic.program import rounding
from jeffreys.models.symbolic.terms import nudged_inputs
from jeffreys.numerics.blocks import BLOCK, Floats


@dataclass(eq=False)
class Censored(Term):
    """The log probabilities of lying above `values` (`side` 1), below them (−1), or from them to `upper` (0)."""

    density: Density
    space: Space
    side: int
    values: Floats
    weights: Floats
    given: Sequence[Floats] = ()
    upper: Floats | None = None

    @property
    def cost(self) -> int:
        return len(self.values) * probabilities.of(self.density).cost * (1 if self.side else 4)

    def on(self, values: Floats, weights: Floats) -> Self:
        return replace(self, values=values, weights=weights)

    def log(self, u: Floats, nudged: bool = False) -> Floats:
        size, inputs = len(self.space), nudged_inputs(self.space, u) if nudged else self.space.inputs(u)
        known = probabilities.of(self.density, tuple(self.space.input_terms()[size:]))
        own, logs = [inputs[index] for index in self.space.positions(self.density.space)], inputs[size:]
        total, width = np.empty(u.shape[1]), max(1, BLOCK // len(self.values))
        for part in (slice(start, start + width) for start in range(0, len(total), width)):
            x, values = self.values[:, None], [*(row[part] for row in own), *(z[:, None] for z in self.given)]
            values += [row[part] for row in logs]
            if self.upper is None:
                total[part] = self.weights @ known.tail(self.side, x, values, nudged)
            else:
                total[part] = self.weights @ known.between(x, self.upper[:, None], values, nudged)
        return total

    def noise(self, u: Floats) -> Floats:
        return rounding(self.log(u), self.log(u, nudged=True))


@dataclass(eq=False)
class _OfSupport(Term):
    """A term that compares the support with each of the `values`."""

    density: Density
    space: Space
    values: Floats
    given: Sequence[Floats]

    @property
    def cost(self) -> int:
        return len(self.values)

    def _blocks(self, u: Floats) -> list[Floats]:
        """The density's parameters, a few points at a time, with a last axis to broadcast against the values."""
        own = np.array(self.space.values(u))[self.space.positions(self.density.space)]
        return np.array_split(own[:, :, None], 1 + u.shape[1] * self.cost // BLOCK, axis=1)


class Inside(_OfSupport):
    """0 where the support holds every one of the `values`, and −inf elsewhere."""

    def log(self, u: Floats) -> Floats:
        ends = (self.density.ends(*block, *self.given) for block in self._blocks(u))
        return np.where(np.concatenate([((a <= self.values) & (self.values <= b)).all(1) for a, b in ends]), 0, -np.inf)


class Barrier(_OfSupport):
    """−log(1 + Σ 1/g), where each g is a term of the density that ends its support, at one of the `values`."""

    def log(self, u: Floats) -> Floats:
        gaps = (self.density.edge_terms(self.values, *block, *self.given) for block in self._blocks(u))
        nearness = [(1 / np.fmax(np.broadcast_arrays(*each), 0)).sum(axis=(0, 2)) for each in gaps]
        return cast(Floats, -np.log1p(np.concatenate(nearness)))


def barriers(density: Density, space: Space, sample: Observations) -> list[Barrier]:
    """One for each group whose support ends where a term of its density does. Without covariates two rows decide."""
    found = []
    for part, rows in zip(density.parts, sample.parts(), strict=True):
        if part.edges and (exact := np.flatnonzero(rows.is_exact)).size:
            rows = rows.take(exact if part.given else exact[[0, -1]])
            found.append(Barrier(part, space, rows.values, rows.columns(part)))
    return found


Rows = Likelihood | Censored | Inside


def has_oblique_support(density: Density) -> bool:
    """Whether the rows confine the parameters to a region that is neither a box nor nested."""
    ends = (end for part in density.parts for end in (part.low, part.high))
    return bool(density.given) and any(len(e.free_symbols & set(density.space.symbols)) > 1 for e in ends)


class Joint(Sum):
    """A sum of log likelihoods, each with the density that it comes from."""

    def __init__(self, space: Box, parts: Sequence[tuple[Density, Rows]]) -> None:
        super().__init__(space, [term for _, term in parts])
        self.parts, self.cost = parts, sum(term.cost for _, term in parts)
        """About how many evaluations of a density each parameter point takes."""
        first, *others = self.terms
        self.iid = first if isinstance(first, Likelihood) and not others and not first.given else None
        """The only term, if all rows are exact values from one distribution."""

    def condensed(self, fineness: int, exact_range: tuple[float, float] = (np.inf, np.inf)) -> "Joint":
        """With Gauss rules in place of the rows of each term that is a function of one value, outside `exact_range`."""
        return Joint(self.space, [(part, _condensed(part, term, fineness, exact_range)) for part, term in self.parts])


def likelihood(density: Density, space: Space, sample: Observations, fraction: float = 1.0) -> Joint:
    """The likelihood raised to `fraction`."""
    terms: list[tuple[Density, Rows]] = []
    for part, rows in zip(density.parts, sample.parts(), strict=True):
        terms += [(part, term) for term in _terms(part, space, rows, fraction)]
        if part.moves and has_oblique_support(density):
            exact = rows.take(rows.is_exact)
            terms.append((part, Inside(part, space, exact.values, exact.columns(part))))
    return Joint(space, terms)


def log_likelihood(density: Density, sample: Observations) -> float:
    """The log likelihood of a density that has no parameter left."""
    total = 0.0
    for part, term in likelihood(density, density.space, sample).parts:
        if isinstance(term, Likelihood):
            total += part.log_likelihood(term.values, term.weights, term.given)
        else:
            total += term.log(np.empty((0, 1)))[0]
    return total


def _terms(density: Density, space: Space, sample: Observations, fraction: float) -> Iterator[Likelihood | Censored]:
    def rows(which: Observations) -> tuple[Floats, list[Floats]]:
        return which.counts * fraction, which.columns(density)

    if len((exact := sample.take(sample.is_exact)).values):
        yield Likelihood(_summands(density, space.axes), exact.values, *rows(exact))
    lower, upper = sample.intervals
    sides = np.where(upper == np.inf, 1, np.where(lower == -np.inf, -1, 0))
    for side in np.unique(sides[~sample.is_exact]).tolist():
        which = (sides == side) & ~sample.is_exact
        start = lower[which] if density.discrete and side > 0 else sample.values[which]
        yield Censored(density, space, side, start, *rows(sample.take(which)), None if side else upper[which])
    if sample.entry is not None and len(sample.entry):
        # A late entrant is known to have lasted until then, so the probability of that is divided out.
        weights, given = rows(sample)
        entries, back = sample.entry, np.arange(len(weights))
        if not given:
            entries, back = np.unique(entries, return_inverse=True)
        yield Censored(density, space, 1, entries, -np.bincount(back, weights).astype(float), given)


@lru_cache(maxsize=32)
def _summands(density: Density, axes: tuple[Axis, ...]) -> Summands:
    return Summands(density, Space(axes))


def _condensed(density: Density, term: Rows, fineness: int, exact_range: tuple[float, float]) -> Rows:
    if isinstance(term, Inside) or term.given or term.cost < 2:
        return term
    if isinstance(term, Censored) and (density.discrete or not term.side):
        return term  # a count has no tail between whole numbers, and an interval has two values
    axis = density.x_axis
    values, places = np.unique(term.values, return_inverse=True)
    weights, y = np.bincount(places, term.weights).astype(float), axis.coordinate(values)
    rules, left, sign = [], np.ones(len(y), bool), np.sign(weights[0])
    for side in (np.isfinite(y) & (values < exact_range[0]), np.isfinite(y) & (values > exact_range[1])):
        if np.count_nonzero(side) > 1:
            nodes, masses = condensed(y[side], sign * weights[side], fineness)
            rules.append([axis.value(nodes), sign * masses])
            left &= ~side
    return term.on(*np.concatenate([*rules, [values[left], weights[left]]], axis=1))

"""The loss-based prior on models (Villa and Walker 2015).

A model's worth is what would be lost by leaving it out if it were true: the least Kullback–Leibler divergence, for one
observation, from its density to any other model, averaged over its prior. P(M) is proportional to exp(worth).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from jeffreys.errors import AccuracyError, ImproperError, InputError
from jeffreys.integrate.coordinates import Axis, Box
from jeffreys.integrate.integral import Integral
from jeffreys.integrate.log_density import LogDensity
from jeffreys.integrate.modes import maximise
from jeffreys.integrate.terms import FunctionTerm, Term, along
from jeffreys.models.priors import nodes, propriety
from jeffreys.models.symbolic.density import Density
from jeffreys.models.symbolic.parameters import Space
from jeffreys.models.testing.hypothesis import Hypothesis
from jeffreys.numerics.blocks import BLOCK, Floats, Indices

ModelPrior = Literal["uniform", "villa-walker"]

_UNCHANGED = 1e-3
"""A loss that varies by less than this does not depend on a parameter. It moves no probability by 0.1%."""
_SHARPENINGS = 30, 3e4  # multiples of the divergence, which place its minimum ever more finely
_SEARCH_ERROR = 1e-6  # what the last of those leaves
_STARTS = 12  # for each parameter of the other model
_MOST_ON_GRID = 2  # each point of the mean takes a search, so a mean over more parameters is sampled
_FAR, _NEGLIGIBLE = 1e-20, 1e-30
"""Masses of nodes. Those below the second are left out. If those below the first matter, a divergence is infinite."""
_MOST_TERMS = 1e9
"""A limit on the evaluations of densities, which is reached in well under a minute."""


@np.errstate(all="ignore")
def worth(hypothesis: Hypothesis, others: Sequence[Hypothesis]) -> float:
    """The prior mean of the least divergence. It must not vary with the parameters of an improper factor."""
    prior, name = hypothesis.prior, hypothesis.name
    assert prior is not None
    space = hypothesis.space
    loss, base = _Loss(hypothesis, others, space), space.probes(4, 1.0)
    usual, varying = loss.at(base)[0], []
    for factor in prior.factors:
        moved = np.where(np.isin(space.names, factor.space.names)[:, None], space.probes(4, 3.0, seed=1), base)
        if not np.isfinite(found := np.r_[usual, loss.at(moved)[0]]).all():
            raise _no_prior(f"the divergence from {name} is infinite, as the other models allow less or fall faster")
        if abs(found[4:] - usual).max() > _UNCHANGED:
            varying.append(factor)
    if not varying:
        return float(usual.mean())
    verdict = propriety.judge(varying)
    if not verdict.proper:
        raise _no_prior(f"the divergence from {name} has no finite mean, as its prior is improper: {verdict.evidence}")
    inner = Space([axis for factor in varying for axis in factor.space.axes])
    integral = Integral(LogDensity(inner, [*varying, along(loss, inner, base[:, 0])]))
    if integral.divergent:
        raise _no_prior(f"the mean divergence from {name} is infinite, since it grows as {integral.divergent[0]}")
    if integral.undecided:
        raise _no_prior(f"the mean divergence from {name} may be infinite as {integral.undecided[0]}")
    try:
        log_total = integral.sample.total.log_total if len(inner) > _MOST_ON_GRID else integral.log_total(1)
    except AccuracyError as error:
        raise AccuracyError(f"The loss-based prior of {name} could not be computed. {error}") from None
    return float(np.expm1(log_total - sum(each.log_total() for each in verdict.integrals)))


def _no_prior(reason: str) -> ImproperError:
    return ImproperError(
        f"There is no loss-based prior here: {reason}. Give proper priors with light tails, or start the hypotheses "
        "from probabilities of your own."
    )


class _Loss(Term):
    """The least divergence from one model to the others. With covariates or groups it is the mean over the rows.

    As a term it is log(1 + loss), since the loss itself is 0 at a null.
    """

    space: Space

    def __init__(self, hypothesis: Hypothesis, others: Sequence[Hypothesis], space: Space) -> None:
        self.space, self._density, self._others, self._terms = space, hypothesis.density, others, 0
        if moving := [other.name for other in others if other.density.moves]:
            raise InputError(f"The loss-based prior is not available for {moving[0]}, whose support moves.")
        sample = hypothesis.sample
        columns = np.reshape(list(sample.given.values()), (-1, len(sample.values)))
        rows, back = np.unique(np.r_[columns, np.zeros((1, columns.shape[1]))], axis=1, return_inverse=True)
        self._shares = np.bincount(back.ravel(), sample.counts) / sample.n
        self._given = dict(zip(sample.given, rows, strict=False))

    def log(self, u: Floats) -> Floats:
        return np.log1p(self.at(u)[0])

    def noise(self, u: Floats) -> Floats:
        return np.fmin(self.at(u)[1], np.inf)

    def at(self, u: Floats) -> tuple[Floats, Floats]:
        """The loss at each column of coordinates, and its error."""
        blocks = np.array_split(u, min(max(u.shape[1], 1), 1 + u.shape[1] * len(self._shares) // 128), axis=1)
        losses, errors = np.concatenate([self._block(block) for block in blocks], axis=1)
        return losses, errors

    def _block(self, u: Floats) -> Floats:
        if not u.shape[1]:
            return np.empty((2, 0))
        density, values = self._density, self._on_rows(self._density, self.space.values(u))
        parts = [part for piece in nodes.pieces(density, values, density.stepped_log) for part in piece.nodes(1, 1)]
        fields = [np.broadcast_arrays(p.anchor, p.sign, p.log_step, p.log_weight, values[0])[:4] for p in parts]
        *x, log_weights = map(np.concatenate, zip(*fields, strict=True))
        logs = density.stepped_log(*x, *values)[0]
        weights = np.nan_to_num(np.exp(logs + log_weights))
        used = (weights > _NEGLIGIBLE).any(axis=1)
        weights = np.where(weights > _NEGLIGIBLE, weights, 0)
        rule = _Rule(np.array(x)[:, used], weights[used], (logs + 0 * weights)[used])
        coarse, (low, high) = np.concatenate([p.coarse for p in parts])[used], density.ends(*values)
        found = np.full((2, u.shape[1]), np.inf)
        for other in self._others:
            space = other.space
            nearest = self._nearest(other.density, space, rule, u) if len(space) else np.empty((0, u.shape[1]))
            terms = self._gaps(other.density, space, rule, np.arange(u.shape[1]), nearest)
            ends = other.density.ends(*self._on_rows(other.density, space.values(nearest), u.shape[1]))
            total, far = terms.sum(axis=0), (terms * (rule.weights < _FAR)).sum(axis=0)
            is_infinite = (ends[0] > low) | (ends[1] < high) | (far > _UNCHANGED * np.maximum(total, 1))
            loss = self._mean(np.where(is_infinite, np.inf, total))
            # Halving the step of a trapezoid rule about squares its error.
            error = (abs(self._mean(coarse @ terms) - loss) / (1 + loss)) ** 1.5 + _SEARCH_ERROR * bool(len(space))
            found = np.where(loss < found[0], [np.maximum(loss, 0), error], found)
        defect = abs(self._mean(rule.weights.sum(axis=0)) - 1)
        return np.where(defect < _UNCHANGED, [found[0], found[1] + defect], np.nan)

    def _on_rows(self, density: Density, values: Sequence[Floats], count: int = 0) -> Floats:
        """Each point's parameters beside each row's covariates, with the rows changing fastest."""
        count, rows = len(values[0]) if len(values) else count, len(self._shares)
        columns = [np.repeat(row, rows) for row in values]
        columns += [np.tile(self._given[name], count) for name in density.given.names]
        return np.reshape(columns, (len(columns), count * rows))

    def _mean(self, by_row: Floats) -> Floats:
        return by_row.reshape(-1, len(self._shares)) @ self._shares

    def _gaps(self, other: Density, space: Space, rule: "_Rule", which: Indices, u: Floats) -> Floats:
        """Each node's part in the divergence from the points `which` to the other model at `u`."""
        columns = (which[:, None] * len(self._shares) + np.arange(len(self._shares))).ravel()
        weights = rule.weights[:, columns]
        self._terms += weights.size
        if self._terms > _MOST_TERMS:
            raise AccuracyError("There are too many parameters or distinct rows for the loss-based prior.")
        logs = other.stepped_log(*rule.x[:, :, columns], *self._on_rows(other, space.values(u), len(which)))[0]
        return np.where(weights > 0, weights * (rule.logs[:, columns] - logs), 0)

    def _nearest(self, other: Density, space: Space, rule: "_Rule", u: Floats) -> Floats:
        """The other model's coordinates of least divergence. The search holds each point's number as a coordinate."""
        size, count = len(space), u.shape[1]

        def closeness(points: Floats) -> Floats:
            blocks = np.array_split(points, 1 + points.shape[1] * rule.weights.size // (count * BLOCK), axis=1)
            gaps = [self._gaps(other, space, rule, b[-1].astype(int), b[:-1]).sum(axis=0) for b in blocks]
            return -self._mean(np.concatenate(gaps))

        term = FunctionTerm(Box([*space.axes, Axis("point", -np.inf, np.inf)]), closeness)
        starts = np.concatenate([self._starts(space, rule, u), np.tile(np.arange(count), (1, _STARTS * size + 1, 1))]).T
        best = np.nan_to_num(closeness(starts.reshape(-1, size + 1).T), nan=-np.inf, posinf=-np.inf).reshape(count, -1)
        frames = np.tile(np.eye(size + 1, size) / 4, (count, 1, 1))
        return maximise(term, starts[np.arange(count), best.argmax(axis=1)], frames, _SHARPENINGS).points[:, :-1].T

    def _starts(self, space: Space, rule: "_Rule", u: Floats) -> Floats:
        """By axis, start and point: the values of parameters of the same name, then mixes of the sizes of x."""
        x = np.where(rule.weights > 0, rule.x[0] + rule.x[1] * np.exp(rule.x[2]), 0)
        centre = self._mean((rule.weights * x).sum(axis=0))
        log_size = self._mean((rule.weights * np.log(abs(x) + 1e-300)).sum(axis=0))
        log_spread = np.log(self._mean((rule.weights * abs(x - centre.repeat(len(self._shares)))).sum(axis=0)))
        own, rng, found = dict(zip(self.space.names, self.space.values(u), strict=True)), np.random.default_rng(0), []
        for axis in space.axes:
            sizes = [centre, log_size] if axis.is_line else [log_size, -log_size, log_spread, -log_spread]
            choices = np.array([axis.coordinate(own.get(axis.name, centre)), 0 * centre, *sizes])
            found.append(choices[np.r_[0, rng.integers(len(choices), size=_STARTS * len(space))]])
        return np.nan_to_num(found, posinf=0, neginf=0)


@dataclass(frozen=True)
class _Rule:
    """Nodes over x on the first axis: as anchors, signs and log steps, with their masses and log densities."""

    x: Floats
    weights: Floats
    logs: Floats

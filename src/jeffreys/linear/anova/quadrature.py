"""Marginal likelihoods of all models of an orthogonal design, by nested trapezoid rules on shared nodes.

With stratum variances s, sums of squares S and m = (N − 1)/2, the gamma integral separates the g's:

    Γ(m)·BF = ∫ τ^m E[Π s^(−df/2) exp(−τS/s)] d(log τ).

Given τ, terms that share no stratum are independent. Those that do form a tree, with random terms above fixed
ones. Each branch is integrated once for each set of its fixed terms that some model holds.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from jeffreys.errors import AccuracyError
from jeffreys.linear.anova.prior import PriorsOfG
from jeffreys.linear.anova.strata import Strata
from jeffreys.numerics.blocks import ZERO, Floats, Indices, Mask, scalar
from jeffreys.results.progress import progress

TOLERANCE = 3e-7
"""Two rules, of different steps and ranges, agree to this in each log marginal likelihood; the finer is returned."""

_DEPTHS = (18, 24, 34, 50, 75, 110)  # each rule aims at an error of exp(−depth)
_CELLS = 2**18
_MOST_CELLS_FOR_ONE_TAU = 3e7
_MOST_KEPT_CELLS = 2e7
_TAU = -1
"""Stands for τ among the terms."""
_SETTLED = 1e-4  # a squared step, in about standard deviations; the peaks only say where to put the nodes


@dataclass(frozen=True)
class _Branch:
    """The integral over one term's g, and over everything below it."""

    term: int
    strata: list[int]
    """Those whose variance is known once this term's g is."""
    children: list["_Branch"]
    cases: Indices
    """For each distinct integrand of a random term, the case that it takes of each child."""
    case_of: Indices
    """The case of each model. For a fixed term, 0 is left out and 1 is held."""


def log_marginals(strata: Strata, priors: PriorsOfG, models: Mask) -> Floats | None:
    """Each model's log Bayes factor against the intercept alone, or None if too many random terms overlap.

    `priors` has one g for each term of `strata`, and `models` says which fixed terms each model holds.
    """
    branches = list(_branches(strata, models, set(range(len(priors.scales))), set()))
    peaks = peaks_of(strata, priors, models)
    previous: Floats = scalar(np.inf)
    for depth in _DEPTHS:
        rule = _Rule(strata, priors, *peaks, depth)
        widest = max(map(rule.cells, branches))
        if widest > _MOST_CELLS_FOR_ONE_TAU:
            return None
        values = rule.integrate(branches, max(1, _CELLS // max(widest, len(models))))
        if np.all(abs(values - previous) < TOLERANCE + 1e-14 * (abs(values) + 10 * strata.df.sum())):
            return values
        previous = values
    raise AccuracyError("An ANOVA integral did not reach its tolerance. The data are beyond what can be certified.")


class Posteriors:
    """Every model's posterior of the g's, as a distribution on the nodes of one rule.

    Attributes:
        log_marginals: As the function gives them, but from the coarsest rule alone.
    """

    def __init__(self, strata: Strata, priors: PriorsOfG, models: Mask) -> None:
        self.strata = strata
        self.branches = list(_branches(strata, models, set(range(len(priors.scales))), set()))
        self.rule = _Rule(strata, priors, *peaks_of(strata, priors, models), _DEPTHS[0])
        if sum(map(self.rule.cells, self.branches)) * len(self.rule.log_tau) > _MOST_KEPT_CELLS:
            raise AccuracyError("The nodes of these posteriors are too many to keep.")
        self.rule.kept = {}
        self.log_marginals = self.rule.integrate(self.branches, len(self.rule.log_tau))
        # Each conditional distribution function is raised by its position, so that one search serves many of them.
        self.steps = {}
        while self.rule.kept:
            term, weights = self.rule.kept.popitem()
            rising = np.cumsum(weights, axis=-1)
            rows = np.arange(rising[..., 0].size).reshape(*rising.shape[:-1], 1)
            self.steps[term] = rising / rising[..., -1:] + rows

    def draw(self, model: int, uniform: Floats) -> Floats:
        """A row of g's, with 0 for a term that the model lacks, for each row of 1 + len(g) uniform variables."""
        g = np.zeros((len(self.rule.nodes), len(uniform)))

        def node(term: int, given: tuple[Any, ...]) -> Indices:
            steps = self.steps[term]
            row = np.ravel_multi_index(given, steps.shape[:-1], mode="clip")
            return np.asarray(np.searchsorted(steps.ravel(), row + uniform[:, term + 1]) - row * steps.shape[-1])

        def descend(branch: _Branch, above: tuple[Indices, ...]) -> None:
            case, is_fixed = branch.case_of[model], branch.term < self.strata.fixed
            if case or not is_fixed:
                chosen = node(branch.term, above if is_fixed else (case, *above))
                g[branch.term] = self.rule.nodes[branch.term][0][chosen]
                for child in branch.children:
                    descend(child, (chosen, *above))

        tau = node(_TAU, (model,))
        for branch in self.branches:
            descend(branch, (tau,))
        return g.T


def _branches(strata: Strata, models: Mask, terms: set[int], above: set[int]) -> Iterator[_Branch]:
    touches = strata.loads > 0
    linked = touches.T @ touches
    while terms:
        group = {min(terms)}
        while more := {k for k in terms - group if linked[k, list(group)].any()}:
            group |= more
        terms = terms - group
        top = max(sorted(group), key=lambda k: (k >= strata.fixed, linked[k, list(group)].sum()))
        known = above | {top}
        own = [int(j) for j in np.flatnonzero(touches[:, top]) if set(np.flatnonzero(touches[j])) <= known]
        children = list(_branches(strata, models, group - {top}, known))
        if top < strata.fixed:
            yield _Branch(top, own, [], np.empty((2, 0), np.intp), models[:, top].astype(np.intp))
        else:
            taken = np.array([child.case_of for child in children], np.intp).reshape(-1, len(models)).T
            yield _Branch(top, own, children, *np.unique(taken, axis=0, return_inverse=True))


def peaks_of(strata: Strata, priors: PriorsOfG, models: Mask) -> tuple[Floats, Floats]:
    """Each model's most probable τ and g's, by a fixed-point iteration. A term that it lacks has g = 0.

    A strong effect can also pass for random variation, at a lesser peak. So fixed terms are flat until the rest settle.
    """
    is_random = np.arange(len(priors.scales)) >= strata.fixed
    held = np.hstack([models, np.ones((len(models), is_random.sum()), bool)])
    g = np.where(is_random, np.ones(held.shape), 1e40)
    for moving in (is_random, held):
        for _ in range(500):
            variance = 1 + (g * held) @ strata.loads.T
            tau = strata.df.sum() / 2 / np.sum(strata.shares / variance, axis=1, keepdims=True)
            up, down = priors.pulls(g)
            up = up + g * ((tau * strata.shares / variance**2) @ strata.loads)
            down = down + g * ((strata.df / 2 / variance) @ strata.loads)
            step = np.where(moving, up / down, 1)
            g *= step
            if np.max(np.log(step) ** 2 * down) < _SETTLED:
                break
    return tau[:, 0], g * held


def _step(shape: float, depth: float) -> float:
    """The trapezoid step in log x that integrates x^shape·exp(−x) to about exp(−depth)."""
    return 1 / math.sqrt(shape * depth / (2 * math.pi**2) + (depth / 8) ** 2)


def _reach(shape: float, depth: float) -> tuple[float, float]:
    """How far in log x that integrand reaches on its slow side, towards 0, and on its fast side."""
    normal = math.sqrt(2 * depth / shape)
    return normal + depth / shape, math.log1p(normal + depth / shape)


class _Rule:
    """Nodes that cover the peaks of all models, and the sum over them."""

    def __init__(self, strata: Strata, priors: PriorsOfG, tau: Floats, g: Floats, depth: float) -> None:
        self.strata, self.depth = strata, depth
        self.kept: dict[int, Floats] | None = None
        """If it is given, this gains each variable's weights, with its own nodes on the last axis."""
        self.power = strata.df.sum() / 2
        # τ is known at least as well as the stratum of the least variance tells it.
        self.error_shape = max(0.5, float(strata.df[~strata.loads.any(axis=1)].sum()) / 2)
        self.log_tau, self.tau_step = self._tau_nodes(np.log(tau))
        self.nodes = [self._g_nodes(k, priors.take(k), g) for k in range(len(priors.scales))]

    def _tau_nodes(self, peaks: Floats) -> tuple[Floats, float]:
        step, reach = _step(self.power, self.depth), _reach(self.error_shape, self.depth)[0]
        # Given the g's, τ is a gamma variable whose rate lies between the error's share and 1.
        below, above = _reach(self.power, self.depth)
        error = max(1e-300, self.strata.shares[~self.strata.loads.any(axis=1)].sum())
        low = max(math.log(self.power) - below, peaks.min() - reach)
        high = min(math.log(self.power / error) + above, peaks.max() + reach)
        nodes, ordered = np.arange(low, high + step, step), np.sort(peaks)
        near = np.searchsorted(ordered, nodes - reach - step) < np.searchsorted(ordered, nodes + reach + step)
        return nodes[near], step

    def _g_nodes(self, term: int, prior: PriorsOfG, g: Floats) -> tuple[Floats, Floats]:
        """The term's values of g, and the log of their weights under its prior."""
        strata, peaks = self.strata, g[g[:, term] > 0]
        if not len(peaks):  # no model holds the term
            return np.zeros(1), np.zeros(1)
        touched = np.flatnonzero(strata.loads[:, term])
        largest = touched[np.argmax(strata.df[touched] * np.where(touched < strata.fixed, 1e-9, 1))]
        load, df = strata.loads[largest, term], strata.df[touched].sum()
        rate = 0 if prior.half_cauchy else prior.scales**2 / 2  # of the cliff that keeps g from 0
        pull = rate / peaks[:, term].min()
        low = rate / (self.depth + 2 * pull + math.sqrt(2 * self.depth * pull))
        if term < strata.fixed:
            beside = 1 + sum(strata.loads[largest, strata.fixed :] * g[:, strata.fixed :].max(axis=0))
            corner = max(math.exp(self.log_tau[-1]) * strata.shares[largest] * 2 / (df + 1), beside) / load
            high = max(corner, rate) * math.exp(_reach((df + 1) / 2, self.depth)[0])
        else:
            shape = 1 / (2 / (strata.df[largest] + 1) + 1 / self.error_shape)
            above, variance = _reach(shape, self.depth)[0], (1 + peaks @ strata.loads[largest]) / load
            low = max(low, np.min(peaks[:, term] + variance * math.expm1(-above)))
            high = np.max(peaks[:, term] + variance * math.expm1(above))
        step = _step((df + 1) / 2 + pull, self.depth)
        if prior.half_cauchy:
            # With g = knee·sinh²(u/2) the integrand is even in u, so the rule keeps its accuracy down to g = 0.
            knee = min(prior.scales**2, 1 / strata.loads[:, term].max())
            first, last = (2 * math.asinh(math.sqrt(end / knee)) / step for end in (low, high))
            half = (np.arange(math.floor(first), last + 1) + 0.5) * step / 2
            nodes = knee * np.sinh(half) ** 2
            return nodes, prior.log_density(np.log(nodes)) + np.log(step / np.tanh(half))
        log_g = np.arange(math.log(low), math.log(high) + step, step)
        return np.exp(log_g), prior.log_density(log_g) + math.log(step)

    def cells(self, branch: _Branch) -> int:
        """The size of the branch's largest array, for one τ."""
        return len(self.nodes[branch.term][0]) * max([len(branch.cases), *map(self.cells, branch.children)])

    def integrate(self, branches: Sequence[_Branch], width: int) -> Floats:
        total: Floats = scalar(-np.inf)
        free = ~self.strata.loads.any(axis=1)
        for start in progress(range(0, len(self.log_tau), width), "Integrating"):
            log_tau = self.log_tau[start : start + width]
            tau = np.exp(log_tau)
            values = self.power * log_tau - tau * self.strata.shares[free].sum()
            for branch in branches:
                values = values + self._branch(branch, {}, tau)[branch.case_of]
            total = np.logaddexp(total, self._sum(_TAU, values, 1))
        return total + math.log(self.tau_step) - math.lgamma(self.power)

    def _branch(self, branch: _Branch, above: Mapping[int, Floats], tau: Floats) -> Floats:
        """The log integral. Its axes are the case, the g of each term above from the nearest up, and τ."""
        g, log_weights = (array.reshape(-1, *[1] * (len(above) + 1)) for array in self.nodes[branch.term])
        known = {**above, branch.term: g}
        values = self._likelihood(branch.strata, known, log_weights, tau)
        if branch.term < self.strata.fixed:
            without = self._likelihood(branch.strata, above, ZERO, tau)
            return np.stack(np.broadcast_arrays(without, self._sum(branch.term, values, 0)))
        values = values[None]
        for child, cases in zip(branch.children, branch.cases.T, strict=True):
            values = values + self._branch(child, known, tau)[cases]
        return self._sum(branch.term, values, 1)

    def _sum(self, term: int, values: Floats, axis: int) -> Floats:
        """log Σ exp(values), which overwrites them. SciPy's takes several times as long."""
        peak = values.max(axis, keepdims=True)
        values -= peak
        np.maximum(values, -100.0, out=values)  # exp is slow where it underflows
        np.exp(values, out=values)
        if self.kept is not None:
            self.kept[term] = np.ascontiguousarray(np.moveaxis(values, axis, -1))
        return cast(Floats, np.log(values.sum(axis)) + peak.squeeze(axis))

    def _likelihood(self, strata: Sequence[int], g: Mapping[int, Floats], constant: Floats, tau: Floats) -> Floats:
        squares: Floats = ZERO
        for j in strata:
            variance = 1 + sum(load * g[k] for k in g if (load := self.strata.loads[j, k]))
            constant = constant - self.strata.df[j] / 2 * np.log(variance)
            squares = squares + self.strata.shares[j] / variance
        return constant - tau * squares

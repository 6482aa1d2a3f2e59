"""A design as regressions between subjects, in which every group has a covariance of its own.

Each set of factors within subjects gives a subject some contrast scores; the empty set gives their mean. The scores are
regressed on the terms between subjects. Without a random factor, the rows are the subjects.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from jeffreys.linear.anova.layout import Layout, Term
from jeffreys.linear.anova.products import contrasts_of
from jeffreys.numerics.blocks import Floats, Indices, Mask

MOST_SIZE = 200
"""The most groups, coefficients between subjects, or conditions within them. Memory grows as the cube of this."""

_LEAST_FILLED = 0.5  # a table with no more of its cells than this is of incomplete blocks, not of repeated measures
_LEAST_OWN_DF = 4  # on fewer degrees of freedom, 1/s² is out of hand
_ROUNDING = 1e-9  # degrees of freedom, or shares of a variance, below this are zero
CONSTANT = 1e-28  # the response's sum of squares is 1, so less than this is the rounding error of constant values


class FTest(NamedTuple):
    f: float
    df: float
    error_df: float


class Estimate(NamedTuple):
    value: float
    error: float
    df: float

    @classmethod
    def of_weights(cls, weights: Floats, values: Floats, covariance: Floats, df: float) -> "Estimate":
        return cls(float(weights @ values), float(np.sqrt(weights @ covariance @ weights)), df)

    @classmethod
    @np.errstate(divide="ignore", invalid="ignore")  # the groups in a contrast may all be constant
    def of_parts(cls, value: float, variances: Floats, df: Floats) -> "Estimate":
        """With Satterthwaite's degrees of freedom for a sum of independent variances."""
        return cls(value, np.sqrt(variances.sum()), np.maximum(1, variances.sum() ** 2 / np.sum(variances**2 / df)))


class _Subjects(NamedTuple):
    example: Indices
    """One cell of each subject."""
    of_cell: Indices
    counts: Floats
    squares: Floats
    """Where one subject stands for `counts` rows, their sum of squares about their mean."""
    group: Indices
    table: Floats
    """Subjects by conditions."""
    condition: Indices
    """The condition of each cell."""
    complete: bool


class Scores:
    """One regression.

    Attributes:
        columns: The coefficients of each term.
        df: The residual degrees of freedom in each group.
        covariances: The residual covariance of the scores in each group.
        pooled: The residual covariance of all groups together.
    """

    def __init__(self, subjects: _Subjects, within: Floats, between: Mapping[Term | None, Floats]) -> None:
        edges = np.cumsum([0, *(block.shape[1] for block in between.values())])
        self.columns = {term: slice(*edges[i : i + 2]) for i, term in enumerate(between) if term}
        self.subjects, self.within, self.complete = subjects, within, subjects.complete
        self.design = np.hstack(list(between.values()))
        weighted, values = self.design * subjects.counts[:, None], subjects.table @ within
        self.inverse = np.linalg.pinv(weighted.T @ self.design, hermitian=True)
        self.estimates = self.inverse @ (weighted.T @ values)
        leverage = np.sum((weighted @ self.inverse) * self.design, axis=1)
        df = np.bincount(subjects.group, subjects.counts - leverage)
        self.df = np.where(df > _ROUNDING, df, 0)
        products = self._by_group(values - self.design @ self.estimates)
        products[:, 0, 0] += np.bincount(subjects.group, subjects.squares)
        self.pooled = products.sum(axis=0) / max(self.df.sum(), _ROUNDING)
        own = products / np.maximum(self.df, _ROUNDING)[:, None, None]
        self.covariances = np.where(self.df[:, None, None] > 0, own, self.pooled)

    @property
    def epsilon(self) -> float:
        """Greenhouse and Geisser's measure of sphericity."""
        return float(self.pooled.trace() ** 2 / (len(self.pooled) * np.sum(self.pooled**2)))

    @property
    def tiny(self) -> Mask:
        """The groups whose own variance is little more than a guess."""
        return self.df < _LEAST_OWN_DF - _ROUNDING

    def effect(self, term: Term) -> Floats:
        """The term's part of the fitted value of each cell."""
        part = self.design[:, self.columns[term]] @ self.estimates[self.columns[term]] @ self.within.T
        return part[self.subjects.of_cell, self.subjects.condition]

    def pooled_test(self, term: Term) -> FTest:
        """The ordinary type III test."""
        estimates = self._whitening(term).T @ self.estimates
        f = np.sum(estimates**2) / len(estimates) / self.pooled.trace()
        return FTest(f, estimates.size, len(self.pooled) * round(self.df.sum()))

    def box_test(self, term: Term) -> FTest:
        """The term's sum of squares against its own expectation, with Box's degrees of freedom (Brunner et al. 1997).

        For one group this is the Greenhouse–Geisser test, and for one contrast it is Welch's.
        """
        weights = self._whitening(term)
        loads = self._loads(weights)
        sizes = np.einsum("jaa->j", loads)
        between, within = (flat @ flat.T for flat in (m.reshape(len(m), -1) for m in (loads, self.covariances)))
        expected = sizes @ np.einsum("jaa->j", self.covariances)
        weight_error = np.sum(sizes**2 * np.diag(within) / np.where(self.df > 0, self.df, self.df.sum()))
        with np.errstate(divide="ignore", invalid="ignore"):  # the groups in a term may all be constant
            f = np.sum((weights.T @ self.estimates) ** 2) / expected
            return FTest(f, expected**2 / np.sum(between * within), np.maximum(1, expected**2 / weight_error))

    def unpooled_test(self, term: Term) -> FTest:
        """Welch's test as Johansen (1980) extends it, in which a noisy group cannot drown the others; or else Box's."""
        variances = self.covariances[:, 0, 0] / self.pooled.trace()
        if len(self.pooled) > 1 or self.tiny.any() or variances.min() < _ROUNDING:
            return self.box_test(term)
        weights = self._whitening(term)
        estimates, parts = weights.T @ self.estimates[:, 0], self._loads(weights) * self.covariances
        precision, df = np.linalg.inv(parts.sum(axis=0)), len(estimates)
        shares = precision @ parts
        weight_error = (
            np.sum((np.einsum("jab,jba->j", shares, shares) + np.einsum("jaa->j", shares) ** 2) / self.df) / 2
        )
        f = estimates @ precision @ estimates / (df + 2 * weight_error - 6 * weight_error / (df + 2))
        return FTest(f, df, df * (df + 2) / (3 * weight_error))

    def estimate(self, row: Floats) -> tuple[Estimate, Estimate, float]:
        """Weighted coefficients of the subjects' means: pooled, with own variances, and the effective sample size."""
        total, share = self.within.sum(), float(row @ self.inverse @ row)
        value = row @ self.estimates[:, 0] / total
        pooled = Estimate(value, np.sqrt(share * self.pooled.trace()) / total, round(self.df.sum()))
        parts = (self._loads(row[:, None]) * self.covariances)[:, 0, 0] / total**2
        return pooled, Estimate.of_parts(value, parts, np.where(self.df > 0, self.df, self.df.sum())), 1 / share

    def _whitening(self, term: Term) -> Floats:
        """Weights on the coefficients that give uncorrelated estimates of the term, each with the error's variance."""
        part = self.columns[term]
        return np.eye(len(self.inverse))[:, part] @ np.linalg.inv(np.linalg.cholesky(self.inverse[part, part])).T

    def _loads(self, weights: Floats) -> Floats:
        """What a unit of each group's variance adds to the covariance of the weighted estimates."""
        return self._by_group(self.design @ (self.inverse @ weights))

    def _by_group(self, values: Floats) -> Floats:
        order, ends = np.argsort(self.subjects.group, kind="stable"), np.cumsum(np.bincount(self.subjects.group))
        scaled = (values * np.sqrt(self.subjects.counts)[:, None])[order]
        return np.array([part.T @ part for part in np.split(scaled, ends[:-1])])


def scores_of(layout: Layout, *, means_only: bool = False) -> Iterator[Scores]:
    """One regression for each set of within-subject factors that a term has, if subjects can be reduced to a table."""
    if not layout.has_subject_table:
        return
    if (subjects := _subjects(layout, within := layout.repeated)) is None:
        return
    conditions, _ = layout.crossing(within)
    sets: dict[frozenset[str], list[Term]] = {frozenset(): []} if means_only else {}
    for term in layout.fixed:
        if not (means_only and term.parts.intersection(within)):
            sets.setdefault(term.parts.intersection(within), []).append(term)
    for repeated, terms in sets.items():
        between: dict[Term | None, Floats] = {} if repeated else {None: np.ones((len(subjects.example), 1))}
        parts = [Term("", tuple(f for f in term.factors if f not in repeated), term.covariates) for term in terms]
        if sum(map(layout.columns, parts)) > MOST_SIZE:
            continue
        between |= {term: contrasts_of(layout, part, subjects.example) for term, part in zip(terms, parts, strict=True)}
        contrasts = contrasts_of(layout, Term("", tuple(sorted(repeated))), conditions)
        scores = Scores(subjects, contrasts / np.linalg.norm(contrasts, axis=0), between)
        is_estimable = round(subjects.counts.sum() - scores.df.sum()) == len(scores.inverse)
        if is_estimable and scores.df.any() and scores.pooled.trace() > CONSTANT:
            yield scores


def _subjects(layout: Layout, within: Sequence[str]) -> _Subjects | None:
    groups, group = layout.crossing(name for name in layout.fixed_factors if name not in within)
    conditions, condition = layout.crossing(within)
    if max(len(groups), len(conditions)) > MOST_SIZE or len(conditions) < np.prod(layout.shape(within)):
        return None
    if layout.unit is None:
        cells = np.arange(len(layout.counts))
        return _Subjects(cells, cells, layout.counts, layout.squares, group, layout.means[:, None], condition, True)
    example, who = layout.crossing([layout.unit])
    table = layout.table(who, condition, len(example))
    seen = ~np.isnan(table)
    if seen.mean() <= _LEAST_FILLED:
        return None
    if not seen.all():
        table = _filled(table, seen)
    ones = np.ones(len(example))
    return _Subjects(example, who, ones, 0 * ones, group[example], table, condition, bool(seen.all()))


def _filled(table: Floats, seen: Floats) -> Floats:
    """Empty cells take the least-squares sum of an effect of their subject and one of their condition."""
    shares, means = seen / seen.sum(axis=1, keepdims=True), np.nanmean(table, axis=1, keepdims=True)
    information = np.diag(seen.sum(axis=0)) - shares.T @ seen
    effects = np.linalg.pinv(information, rtol=_ROUNDING, hermitian=True) @ np.nansum(table - means, axis=0)
    return np.where(seen, table, means + effects - (shares @ effects)[:, None])

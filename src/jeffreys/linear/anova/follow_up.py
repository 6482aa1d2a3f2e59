"""What follows an ANOVA: the cells' descriptives, estimated marginal means, post hoc tests and simple effects."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, compress, product
from typing import Any

import numpy as np
from scipy import linalg, special

from jeffreys import names
from jeffreys.data.variables import Factor
from jeffreys.errors import InputError
from jeffreys.hypothesis.ttest import kernel as ttest_kernel
from jeffreys.hypothesis.ttest import welch as welch_kernel
from jeffreys.linear.anova.crossed import likelihoods
from jeffreys.linear.anova.layout import Layout, Scales, Term
from jeffreys.linear.anova.likelihood import Coefficients
from jeffreys.linear.anova.pairs import Difference, Weights, plain_differences, westfall_log_odds
from jeffreys.linear.anova.products import contrasts_of, products_of
from jeffreys.linear.anova.proposal import peak_with_flat_effects
from jeffreys.linear.anova.scores import MOST_SIZE, Estimate, Scores, scores_of
from jeffreys.numerics.blocks import Floats, scalar
from jeffreys.options import MEDIUM_SCALE
from jeffreys.results import apa
from jeffreys.results.display import Columns

MOST_POST_HOC_LEVELS = 100
MOST_ESTIMATES = 10_000


@dataclass(frozen=True, eq=False)
class FollowUp:
    """The data as they were analysed, before any allowance for unequal variances, and the options that bear on them."""

    layout: Layout
    scales: Scales
    slopes: bool
    equal_var: bool | None
    own_variances: bool = False
    """Whether the groups' variances were found to differ, so that a mean's interval uses its own."""

    def factor(self, name: str) -> str:
        """A fixed factor as the formula spells it, so that "dose" finds C(dose)."""
        known = self.layout.fixed_factors
        if name in known:
            return name
        if isinstance(name, str) and ":" in name:
            raise InputError(f'Name one factor, not {name!r}. An interaction is followed up by post_hoc("a", at="b").')
        return known[names.find(name, list(map(apa.term, known)), "factor", "the formula")]

    def descriptives(self, factors: Sequence[str]) -> Columns:
        """Each cell's size, mean and sd. With a random factor they are those of the subjects' means."""
        layout = self.layout
        example, cell = layout.crossing(factors)
        counts, means, squares = layout.counts, layout.means, layout.squares.copy()
        if subjects := layout.random_factors[:1]:
            one, place = layout.crossing([*factors, *subjects])
            means = np.bincount(place, counts * means) / np.bincount(place, counts)
            cell, counts, squares = cell[one], np.ones(len(one)), np.zeros(len(one))
        n = np.bincount(cell, counts).round().astype(int)
        mean = np.bincount(cell, counts * means) / n
        variance = np.bincount(cell, counts * (means - mean[cell]) ** 2 + squares) / np.where(n > 1, n - 1, np.nan)
        values = {"n": n, "mean": layout.origin + layout.stretch * mean, "sd": layout.stretch * np.sqrt(variance)}
        return self._labelled({name: layout.factors[name].codes[example] for name in factors}, values)

    def estimates(self, factors: Sequence[str]) -> Columns:
        """The full model's mean in each cell, with equal weights on other factors and covariates at their means."""
        if not (shape := self.layout.shape(factors)):
            raise InputError("The formula has no factor whose means could be estimated. Use regression for slopes.")
        if np.prod(shape, dtype=float) > MOST_ESTIMATES:
            raise InputError(f"These factors have more than {MOST_ESTIMATES:,} cells to estimate. Name fewer.")
        cells = dict(zip(factors, np.indices(shape).reshape(len(shape), -1), strict=True))
        found = self._means_of_subjects(cells) or self._means_of_mixed_model(cells)
        value, error, df = np.array(list(found), float).T * [[self.layout.stretch], [self.layout.stretch], [1]]
        return self._labelled(cells, _with_interval("estimate", self.layout.origin + value, error, df))

    def estimates_of_terms(self, most: int = MOST_ESTIMATES) -> Columns:
        """All terms' estimates, up to the highest order that fits `most` rows. `level` joins a cell's labels."""
        terms = [term for term in self.layout.fixed if not term.covariates]
        sizes = np.array([np.prod(self.layout.shape(term.factors), dtype=float) for term in terms])
        orders = np.array([len(term.factors) for term in terms])
        parts = []
        with suppress(InputError):  # the design is past a limit, which `estimates` names
            for term in compress(terms, (orders[:, None] >= orders) @ sizes <= most):
                columns = list(self.estimates(term.factors).items())
                labels = zip(*(column for _, column in columns[: len(term.factors)]), strict=True)
                level = np.array([", ".join(map(str, cell)) for cell in labels], object)
                values = dict(columns[len(term.factors) :])
                parts.append({"term": np.full(len(level), term.name, object), "level": level} | values)
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]} if parts else {}

    def _means_of_subjects(self, cells: Mapping[str, Any]) -> list[Estimate] | None:
        """Each condition within subjects has its own regression on the terms between them, if every group has it."""
        layout, parts, found = self.layout, dict[tuple[int, ...], FollowUp](), []
        held = [name for name in layout.repeated if name in cells]
        free = set(layout.fixed_factors).difference(held)
        for codes in zip(*cells.values(), strict=True):
            cell = dict(zip(cells, codes, strict=True))
            if (condition := tuple(map(cell.pop, held))) not in parts:
                parts[condition] = self._at(dict(zip(held, condition, strict=True)))
            part = parts[condition]
            is_whole = free <= part.layout.factors.keys() and part.layout.shape(free) == layout.shape(free)
            if not (self._between and is_whole and part._between):
                return None
            row = _row(part.layout, cell, part._between.columns, len(part._between.inverse))
            pooled, own, _ = part._between.estimate(row)
            found.append(own if self.own_variances and own.error > 0 else pooled)
        return found

    def _means_of_mixed_model(self, cells: Mapping[str, Any]) -> Iterator[Estimate]:
        if not self.layout.unit:
            raise InputError(f"Estimates need at most {MOST_SIZE} groups and some error variance. Use descriptives().")
        (columns, values, covariance), df = self._mixed, self.layout.shape([self.layout.unit])[0] - 1
        for codes in zip(*cells.values(), strict=True):
            row = _row(self.layout, dict(zip(cells, codes, strict=True)), columns, len(values))
            yield Estimate.of_weights(row, values, covariance, df)

    def differences(self, factor: str, contrasts: Sequence[Weights]) -> Iterator[Difference]:
        """Contrasts of one factor, adjusted for whatever else in the model could pass for a difference."""
        layout, term = self.layout, Term(factor, (factor,))
        is_mixed, between = self.slopes and not layout.has_subject_table, self._between
        codes = linalg.helmert(len(layout.factors[factor].levels)).T
        plain = plain_differences(layout, factor, contrasts, True if is_mixed else self.equal_var)
        for (levels, weights), found in zip(contrasts, plain, strict=True):
            if is_mixed and found.estimate.df > 0:
                columns, values, covariance = self._mixed
                part, row = columns[term], weights @ codes[levels]
                estimate = Estimate.of_weights(row, values[part], covariance[part, part], found.estimate.df)
                yield found._replace(estimate=estimate, adjusted=True)
            elif between and term in between.columns and len(between.columns) > 1:
                row = np.zeros(len(between.inverse))
                row[between.columns[term]] = weights @ codes[levels]
                pooled, own, n = between.estimate(row)
                yield Difference(pooled, found.n1, found.n2, n, adjusted=True).unpooled_if_needed(own, self.equal_var)
            else:
                yield found

    def post_hoc(self, factors: Sequence[str], at: Sequence[str] = ()) -> Columns:
        """Every pair of each factor's levels, within each cell of the factors `at`."""
        rows, tests = [], list[Difference]()
        cells = np.transpose([self.layout.factors[name].codes[self.layout.crossing(at)[0]] for name in at])
        for cell, factor in product(cells.tolist() if at else [[]], factors):
            part = self._at(dict(zip(at, cell, strict=True)))
            levels = part.layout.factors[factor].levels if factor in part.layout.factors else []
            if pairs := list(combinations(range(len(levels)), 2)):
                rows += [(factor, levels[i], levels[j], westfall_log_odds(len(levels)), *cell) for i, j in pairs]
                tests += part.differences(factor, [Weights(np.array(pair), np.array([1.0, -1.0])) for pair in pairs])
        tested, first, second, log_odds, *where = np.array(rows, object).reshape(-1, 4 + len(at)).T
        numbers = [(*test.estimate, test.t, test.n1, test.n2, test.n, test.sd_ratio) for test in tests]
        value, error, df, t, n1, n2, n, sd_ratio = np.array(numbers, float).reshape(-1, 8).T
        log_bf, welch, log_odds = np.full(len(t), np.nan), ~np.isnan(sd_ratio), log_odds.astype(float)
        plain = ~np.isnan(t) & ~welch
        log_bf[plain] = ttest_kernel.log_bf(0, t[plain], n[plain], df[plain], scalar(MEDIUM_SCALE))
        if welch.any():
            log_bf[welch] = welch_kernel.welch(t[welch], n1[welch], n2[welch], sd_ratio[welch])
        values = {
            "factor": tested,
            "first": first,
            "second": second,
            "n1": n1,
            "n2": n2,
            **_with_interval("difference", self.layout.stretch * value, self.layout.stretch * error, df),
            "d": t / np.sqrt(n),
            "t": t,
            "pooled": np.array([test.pooled for test in tests], bool),
            "adjusted": np.array([test.adjusted for test in tests], bool),
            "log_bf10": log_bf,
            "prior_odds": np.exp(log_odds),
            "log_posterior_odds": log_bf + log_odds,
        }
        return self._labelled({name: codes.astype(int) for name, codes in zip(at, where, strict=True)}, values)

    def simple_effects(self, at: Sequence[str], factors: Sequence[str] | None = None) -> Columns:
        """The post hoc tests of `factors`, by default all the others, in each cell of the factors `at`."""
        if not (others := [name for name in factors or self.paired_factors if name not in at]):
            raise InputError("at names the factors to hold fixed, and leaves none to test. Name another factor in at.")
        return self.post_hoc(others, list(dict.fromkeys(at)))

    @property
    def paired_factors(self) -> list[str]:
        """The factors that get post hoc tests."""
        factors = self.layout.factors
        return [name for name in self.layout.fixed_factors if len(factors[name].levels) <= MOST_POST_HOC_LEVELS]

    def _at(self, levels: Mapping[str, int]) -> "FollowUp":
        return replace(self, layout=self.layout.at(levels)) if levels else self

    @cached_property
    def _between(self) -> Scores | None:
        """The regression of the subjects' means, if they can stand for the rows."""
        return next(scores_of(self.layout, means_only=True), None)

    @cached_property
    def _mixed(self) -> Coefficients:
        """Generalised least squares in the full model, at the most probable variances of its random terms."""
        likelihood = likelihoods(products_of(self.layout), self.scales)(self.layout.fixed)
        return likelihood.estimates(peak_with_flat_effects(likelihood, np.zeros(len(likelihood.terms))))

    def _labelled(self, cells: Mapping[str, Any], values: Columns) -> Columns:
        """A column of labels for each factor, then the values. A factor called "n" gives the column "n_level"."""
        labels = {name: np.array(self.layout.factors[name].levels, object)[codes] for name, codes in cells.items()}
        return {f"{name}_level" if name in values else name: column for name, column in labels.items()} | values


def _row(layout: Layout, cell: Mapping[str, int], columns: Mapping[Term, slice], width: int) -> Floats:
    """The weights on a model's coefficients that give one cell's marginal mean. The intercept is first."""
    row: Floats = np.eye(1, width)[0]
    one = replace(layout, factors={f: Factor(layout.factors[f].levels, np.array([code])) for f, code in cell.items()})
    for term, part in columns.items():
        if not term.random and term.parts <= cell.keys():
            row[part] = contrasts_of(one, term, np.zeros(1, np.intp))
    return row


def _with_interval(name: str, value: Floats, error: Floats, df: Floats) -> Columns:
    """The 95% t interval, which is also the credible interval under a flat prior."""
    reach = special.stdtrit(df, 0.975) * error
    return {name: value, "lower": value - reach, "upper": value + reach, "se": error, "df": df}

"""The design of an ANOVA: its terms, its rows merged into cells, and the models that it allows."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, product
from typing import Any, NamedTuple, cast

import numpy as np

from jeffreys import checks
from jeffreys.checks import Numbers
from jeffreys.data.cells import Weighted
from jeffreys.data.labels import crossing
from jeffreys.data.variables import Factor
from jeffreys.errors import InputError
from jeffreys.linear.anova.prior import PriorsOfG
from jeffreys.numerics.blocks import ZERO, Floats, Indices, Mask

MOST_FACTORS = 5
MOST_RANDOM_FACTORS = 3
MOST_MODELS = 20_000
ROUNDING_SHARE = 1e-24
"""A smaller share of the response's sum of squares is rounding error."""


class Scales(NamedTuple):
    """The r of each kind of term, and whether random terms have the half-Cauchy prior."""

    fixed: float
    random: float
    covariate: float
    half_cauchy: bool = False

    def priors(self, terms: Sequence["Term | None"]) -> PriorsOfG:
        """One g for each term. None stands for the covariates, which share theirs."""
        scales = [self.covariate if term is None else self.random if term.random else self.fixed for term in terms]
        is_random = np.array([bool(term and term.random) for term in terms], bool)
        return PriorsOfG(np.array(scales, float), is_random & self.half_cauchy)


@dataclass(frozen=True)
class Term:
    """A product of fixed factors, covariates and at most one random factor."""

    name: str
    factors: tuple[str, ...]
    covariates: tuple[str, ...] = ()
    random: str | None = None

    @property
    def parts(self) -> frozenset[str]:
        return frozenset((*self.factors, *self.covariates))


@dataclass(frozen=True)
class Layout:
    """Rows that no term tells apart are one cell. The response is centred, and its sum of squares is 1."""

    n: int
    counts: Floats
    means: Floats
    squares: Floats
    """The sum of squares about its mean in each cell."""
    factors: Mapping[str, Factor]
    covariates: Mapping[str, Floats]
    fixed: tuple[Term, ...] = ()
    random: tuple[Term, ...] = ()
    response: str = ""
    origin: float = 0.0
    stretch: float = 1.0
    """In its own units, the response is origin + stretch · value."""

    @property
    def fixed_factors(self) -> list[str]:
        return _fixed_factors(self.fixed)

    @property
    def random_factors(self) -> list[str]:
        return [term.name for term in self.random if not term.parts]

    @property
    def unit(self) -> str | None:
        """The random factor whose levels are the observations: the one with the fewest."""
        return min(self.random_factors, key=lambda name: len(self.factors[name].levels), default=None)

    def within(self, random: str) -> tuple[str, ...]:
        """The fixed factors that vary within a random one."""
        return tuple(name for name in self.fixed_factors if self.varies_within(name, random))

    @cached_property
    def repeated(self) -> tuple[str, ...]:
        """The fixed factors that vary within the `unit`."""
        return self.within(self.unit) if self.unit else ()

    @property
    def has_subject_table(self) -> bool:
        """Whether each subject's mean in each condition is all that the fixed terms need."""
        subjects = self.random_factors
        return len(subjects) < 2 and not any(self.varies_within(x, name) for name in subjects for x in self.covariates)

    @cached_property
    def has_scarce_slopes(self) -> bool:
        """Whether most subjects have only one level of some factor that has random slopes."""
        slopes = {(term.random, name) for term in self.random for name in term.factors if term.random}
        levels = (np.bincount(self.factors[slope[0]].codes[self.crossing(slope)[0]]) for slope in slopes)
        return any(np.median(own) < 2 for own in levels)

    def table(self, rows: Indices, columns: Indices, height: int) -> Floats:
        """The mean response in a two-way table, given each cell's row and column. An empty place is NaN."""
        shape = height, columns.max() + 1
        place = rows * shape[1] + columns
        sums, counts = (np.bincount(place, w, math.prod(shape)) for w in (self.counts * self.means, self.counts))
        return (sums / np.where(counts, counts, np.nan)).reshape(shape)

    def shape(self, factors: Iterable[str]) -> tuple[int, ...]:
        return tuple(len(self.factors[name].levels) for name in factors)

    def contrasts(self, term: Term) -> int:
        """The term's columns, for each level of its random factor if it has one."""
        return math.prod(size - 1 for size in self.shape(term.factors))

    def columns(self, term: Term) -> int:
        return self.contrasts(term) * (len(self.factors[term.random].levels) if term.random else 1)

    def position(self, factors: Sequence[str]) -> Indices:
        """Each cell's place in the full table of these factors."""
        if not factors:
            return np.zeros(len(self.counts), np.intp)
        return np.asarray(np.ravel_multi_index([self.factors[name].codes for name in factors], self.shape(factors)))

    def crossing(self, factors: Iterable[str]) -> tuple[Indices, Indices]:
        """One cell for each observed combination of these factors, and the combination of every cell."""
        return crossing([self.factors[name] for name in factors], len(self.counts))

    def at(self, levels: Mapping[str, int]) -> "Layout":
        """The cells at these levels, without the factors that are constant there. The units stay as they were."""
        kept = np.all([self.factors[name].codes == code for name, code in levels.items()], axis=0)
        factors = {}
        for name, factor in self.factors.items():
            seen, codes = np.unique(factor.codes[kept], return_inverse=True)
            if len(seen) > 1 or name in self.random_factors:
                factors[name] = Factor([factor.levels[code] for code in seen], codes)
        fixed, random = (tuple(t for t in ts if set(t.factors) <= factors.keys()) for ts in (self.fixed, self.random))
        cells = self.counts[kept], self.means[kept], self.squares[kept]
        covariates = {name: values[kept] for name, values in self.covariates.items()}
        units = self.response, self.origin, self.stretch
        return Layout(round(cells[0].sum()), *cells, factors, covariates, fixed, random, *units)

    def varies_within(self, name: str, random: str) -> bool:
        """Whether any level of the random factor has two values of this factor or covariate."""
        values = self.covariates[name] if name in self.covariates else self.factors[name].codes
        return not is_constant(values, self.factors[random].codes)


def is_constant(values: Numbers, groups: Indices) -> bool:
    """Whether the values are equal within each group."""
    one_of_each = np.empty(groups.max() + 1, values.dtype)
    one_of_each[groups] = values
    return bool(np.all(one_of_each[groups] == values))


def nested(inner: Factor, outer: Sequence[Factor]) -> Factor:
    """`inner` with a level of its own in each group, as subjects need whose numbers restart."""
    example, codes = crossing([*outer, inner], len(inner.codes))
    return Factor([inner.levels[code] for code in inner.codes[example]], codes)


def lay_out(
    rows: Weighted,
    response: str,
    terms: Sequence[Term],
    slopes: bool | Collection[tuple[str, frozenset[str]]],
    average: bool = False,
) -> Layout:
    """Merge rows into cells and add the random slopes. A design that cannot be analysed is refused.

    `slopes` is all of them, none, or those listed. With `average`, each cell counts as one row, its mean. The
    covariates must then be constant in each cell.
    """
    factors, covariates = rows.factors, {name: x for name, x in rows.numbers.items() if name != response}
    y, origin, stretch = _standardised(response, rows.numbers[response], rows.counts, rows.spreads)
    for name, factor in factors.items():
        if len(factor.levels) < 2:
            raise InputError(f"Factor {name!r} has the one level {factor.levels[0]!r} in the rows used. Leave it out.")
    example, cell = (np.arange(y.size),) * 2 if covariates and not average else crossing(factors.values(), y.size)
    counts = cast(Floats, np.bincount(cell, rows.counts))
    means: Floats = np.bincount(cell, rows.counts * y) / counts
    squares = cast(Floats, np.bincount(cell, rows.counts * (y - means[cell]) ** 2 + (rows.spreads / stretch) ** 2))
    averaged = average and len(counts) < rows.n
    if averaged:
        check_residual(float(np.var(means)))
        counts, squares = np.ones(len(counts)), np.zeros(len(counts))
        means, shift, size = _standardised(response, means, counts)
        origin, stretch = origin + stretch * shift, stretch * size
    n = round(counts.sum())
    layout = Layout(
        n,
        counts,
        means,
        squares,
        {name: Factor(factor.levels, factor.codes[example]) for name, factor in factors.items()},
        {name: _standardised(name, values[example], counts)[0] * math.sqrt(n) for name, values in covariates.items()},
        tuple(term for term in terms if not term.random),
        tuple(term for term in terms if term.random),
        response,
        origin,
        stretch,
    )
    _check_confounding(layout)
    if averaged:  # a random term with one mean for each of its levels has become the error
        layout = replace(layout, random=tuple(term for term in layout.random if _is_replicated(layout, term)))
    _check_fixed(layout)
    _check_replicated(layout)
    return replace(layout, random=(*layout.random, *_slopes(layout, slopes))) if slopes else layout


def _standardised(name: str, values: Floats, counts: Floats, spreads: Floats = ZERO) -> tuple[Floats, float, float]:
    """Values with mean 0 and a sum of squares of 1, and the origin and stretch that restore them."""
    if values.min() == values.max() and not spreads.any():
        raise InputError(f"{name!r} is constant in the rows used, so it has no variance to analyse. Check the column.")
    # A power of two scales without rounding, and the second pass removes what a large origin left of the mean.
    exponent = np.frexp(max(abs(values).max(), spreads.max()))[1]
    centred = np.ldexp(values, -exponent)
    centred -= (origin := np.average(centred, weights=counts))
    centred -= np.average(centred, weights=counts)
    length = np.sqrt(counts @ centred**2 + np.sum(np.ldexp(spreads, -exponent) ** 2))
    return centred / length, *np.ldexp([origin, length], exponent)


def _check_fixed(layout: Layout) -> None:
    used = 1
    for term in layout.fixed:
        used += layout.columns(term)
        if len(term.factors) > 1:
            _check_filled(layout, term)
        if used >= layout.n:
            raise InputError(
                f"There are too few rows: with {term.name!r} the model has {used:,} coefficients for {layout.n:,} "
                "rows, which leaves none for the error. Leave the term out, or if it is a number, name it in "
                "covariates."
            )


def _check_filled(layout: Layout, term: Term) -> None:
    example, _ = layout.crossing(term.factors)
    shape = layout.shape(term.factors)
    if len(example) == math.prod(shape):
        return
    seen = set(zip(*(layout.factors[name].codes[example].tolist() for name in term.factors), strict=True))
    empty = next(cell for cell in product(*map(range, shape)) if cell not in seen)
    where = ", ".join(f"{f} = {layout.factors[f].levels[code]!r}" for f, code in zip(term.factors, empty, strict=True))
    raise InputError(
        f"The term {term.name!r} cannot be estimated: {math.prod(shape) - len(seen):,} of its {math.prod(shape):,} "
        f"cells are empty, such as {where}. Leave the term out, or merge levels."
    )


def _check_replicated(layout: Layout) -> None:
    for term in layout.random:
        if not _is_replicated(layout, term):
            raise InputError(
                f"The random term {term.name!r} has {'too few rows' if term.covariates else 'one row'} for each of its "
                "levels, so it cannot be told from the error. Leave it out."
            )


def _check_confounding(layout: Layout) -> None:
    names = layout.random_factors
    for first, second in combinations(names, 2):
        if not (layout.varies_within(first, second) or layout.varies_within(second, first)):
            raise InputError(f"The random factors {first!r} and {second!r} group the rows alike. Leave one out.")
    for random in names:
        repeated = layout.within(random)
        example, level = layout.crossing([random])
        within = layout.squares.sum() + layout.counts @ (layout.means - layout.means[example][level]) ** 2
        if len(example) < layout.n and within < ROUNDING_SHARE:
            raise InputError(
                f"{layout.response!r} never varies within one {random!r}, so its rows are repeats. Keep one row for "
                "each, and leave out random."
            )
        for term in layout.fixed:
            is_between = set(term.factors).isdisjoint(repeated) and not term.covariates
            if is_between and math.prod(layout.shape(term.factors)) == len(layout.factors[random].levels):
                raise InputError(
                    f"The term {term.name!r} cannot be told from the random factor {random!r}, which has one level "
                    "in each of its cells. Leave one of them out."
                )


def _is_replicated(layout: Layout, term: Term) -> bool:
    """Whether any of the term's cells has more rows than its mean and its slopes take up."""
    rows = np.bincount(layout.crossing([str(term.random), *term.factors])[1], layout.counts)
    return bool(round(rows.max()) > 2 ** len(term.covariates))


def _slopes(layout: Layout, wanted: bool | Collection[tuple[str, frozenset[str]]]) -> list[Term]:
    """Each random factor crossed with each term that varies within it, unless that is the error itself."""
    given = {(term.random, term.parts) for term in layout.random}
    slopes = []
    for random in layout.random_factors:
        within = {name for name in (*layout.fixed_factors, *layout.covariates) if layout.varies_within(name, random)}
        slopes += [
            Term(f"{random}:{term.name}", term.factors, term.covariates, random)
            for term in layout.fixed
            if term.parts <= within and (random, term.parts) not in given
        ]
    if not isinstance(wanted, bool):
        possible = given | {(slope.random, slope.parts) for slope in slopes}
        for random, term in sorted((random, ":".join(sorted(parts))) for random, parts in set(wanted) - possible):
            raise InputError(
                f"{random!r} cannot have a slope for {term!r}. A slope needs a fixed term that varies within each "
                f"{random}. Leave it out of the brackets, or add that term to the formula."
            )
        slopes = [slope for slope in slopes if (slope.random, slope.parts) in wanted]
    return [slope for slope in slopes if _is_replicated(layout, slope)]


def _fixed_factors(terms: Iterable[Term]) -> list[str]:
    return list(dict.fromkeys(name for term in terms for name in term.factors))


def models_of(terms: Sequence[Term]) -> Mask:
    """Every set of the fixed terms that holds the parts of its interactions. The null model is first, the full last."""
    if len(factors := _fixed_factors(terms)) > MOST_FACTORS:
        raise InputError(
            f"An ANOVA takes at most {MOST_FACTORS} fixed factors, and this has {len(factors)}: "
            f"{checks.listing(factors)}. Name numeric predictors in covariates, or use regression."
        )
    place = {term.parts: index for index, term in enumerate(terms)}
    models: Any = np.zeros((1, len(terms)), bool)
    for index, term in enumerate(terms):
        margins = [term.parts - {part} for part in sorted(term.parts) if len(term.parts) > 1]
        if lacking := [":".join(sorted(margin)) for margin in margins if margin not in place]:
            raise InputError(
                f"The formula has {term.name!r} without {checks.listing(lacking)}. An interaction needs all the "
                "terms that it is made of: write * in place of the colon. A factor whose levels are nested in "
                "another's, as classes in schools, is random: write school + (1 | school:class)."
            )
        grown = models[models[:, [place[margin] for margin in margins]].all(axis=1)]
        grown[:, index] = True
        models = np.vstack([models, grown])
        if len(models) > MOST_MODELS:
            raise InputError(
                f"With {term.name!r} there are more than {MOST_MODELS:,} models to compare. Leave out covariates, or "
                "high interactions, as in (a + b + c + d)^2."
            )
    return np.asarray(models)


def check_residual(share: float) -> None:
    """Refuse a response that the full model leaves nothing of, beyond rounding error."""
    if share < ROUNDING_SHARE:
        raise InputError(
            "The terms fit the response exactly, so there is no error variance to test against. Check the response, "
            "and that no rows are repeated."
        )

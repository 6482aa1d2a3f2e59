"""The cross-products of any design, from which every model's likelihood follows without the rows.

The terms of the widest random factor, called the subjects here, give one small block for each subject. All other
columns are dense: the intercept, the fixed terms, the terms of other random factors, and last the response.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import product

import numpy as np
from scipy import linalg

from jeffreys import checks
from jeffreys.errors import AccuracyError, InputError
from jeffreys.linear.anova.layout import Layout, Term, check_residual
from jeffreys.numerics.blocks import Floats, Indices

MOST_COLUMNS = 1000
MOST_SUBJECT_PRODUCTS = 50_000_000
_CELLS = 2**20
_COLLINEAR = 1e-10  # the least share of a column's sum of squares that the earlier ones must leave
_LOST_RESIDUAL = 1e-14  # a difference of cross products cannot resolve a smaller share of the response's variance


@dataclass(frozen=True)
class Products:
    """With Z a subject's columns and X the dense ones."""

    n: int
    dense: Floats
    """XᵀX."""
    columns: dict[Term, Indices]
    """The dense columns of each term that has them."""
    subject_terms: tuple[Term, ...]
    widths: Indices
    """The columns that each of these has for one subject."""
    own: Floats
    """ZᵀZ of each distinct pattern of counts."""
    pattern: Indices
    """The pattern of each subject."""
    cross: Floats
    """ZᵀX of each subject."""


def products_of(layout: Layout) -> Products:
    """Reduce the cells, a block at a time. Collinear terms and a design that is too large are refused."""
    subject = max(
        (term.random for term in layout.random),
        key=lambda name: sum(layout.columns(term) for term in layout.random if term.random == name),
        default=None,
    )
    subject_terms = tuple(term for term in layout.random if term.random == subject)
    dense_terms = (*layout.fixed, *(term for term in layout.random if term.random != subject))
    edges = np.cumsum([1, *map(layout.columns, dense_terms)])
    width, widths = int(edges[-1]) + 1, np.array([layout.contrasts(term) for term in subject_terms], np.intp)
    who = layout.position([subject] if subject else [])
    example, condition = layout.crossing(dict.fromkeys(name for term in subject_terms for name in term.factors))
    subjects, conditions = int(who.max()) + 1, len(example)
    # A subject's column is a contrast of the conditions times a multiplier: 1, or for a slope its covariates.
    kinds = list(dict.fromkeys([(), *(term.covariates for term in subject_terms)]))
    kind = np.repeat(np.array([kinds.index(term.covariates) for term in subject_terms], np.intp), widths)
    size = subjects * max(conditions * len(kinds), len(kind)) * max(width, len(kind))
    _check_size(layout, dense_terms, width, size)
    ones = np.ones(len(who))
    multipliers = np.array([reduce(np.multiply, (layout.covariates[x] for x in names), ones) for names in kinds])

    dense, sums = np.zeros((width, width)), np.zeros((len(kinds), subjects * conditions, width))
    place = who * conditions + condition
    for cells in np.split(np.argsort(place, kind="stable"), range(_CELLS // width, len(place), _CELLS // width)):
        parts = [np.ones((len(cells), 1)), *(_columns(layout, term, cells) for term in dense_terms)]
        block = np.column_stack([*parts, layout.means[cells]])
        weighted = block * layout.counts[cells, None]
        dense += block.T @ weighted
        starts = np.flatnonzero(np.diff(place[cells], prepend=-1))
        sums[:, place[cells[starts]]] += np.add.reduceat(multipliers[:, cells, None] * weighted, starts, axis=1)
    dense[-1, -1] += layout.squares.sum()
    columns = {term: np.arange(*edges[index : index + 2]) for index, term in enumerate(dense_terms)}
    _check_rank(layout.fixed, columns, dense)

    of_factors = (contrasts_of(layout, Term("", term.factors), example) for term in subject_terms)
    contrasts = np.hstack([np.empty((conditions, 0)), *of_factors]) * (kind == np.arange(len(kinds))[:, None, None])
    pairs = list(product(range(len(kinds)), repeat=2))
    weights = (layout.counts * multipliers[i] * multipliers[j] for i, j in pairs)
    table = np.hstack([np.bincount(place, w, subjects * conditions).reshape(subjects, conditions) for w in weights])
    counts, pattern = np.unique(table, axis=0, return_inverse=True)
    left, right = (contrasts[side].reshape(table.shape[1], len(kind)) for side in np.transpose(pairs))
    own = (left.T * counts[:, None, :]) @ right
    cross = np.sum(contrasts.mT[:, None] @ sums.reshape(len(kinds), subjects, conditions, width), axis=0)
    products = Products(layout.n, dense, columns, subject_terms, widths, own, pattern, cross)
    _check_residual(products)
    return products


def contrasts_of(layout: Layout, term: Term, cells: Indices) -> Floats:
    """The row-wise Kronecker product of the fixed factors' orthonormal contrasts, times the covariates."""
    factors = (layout.factors[name] for name in term.factors)
    parts = [linalg.helmert(len(factor.levels)).T[factor.codes[cells]] for factor in factors]
    parts += [layout.covariates[name][cells, None] for name in term.covariates]
    return reduce(lambda a, b: (a[:, :, None] * b[:, None, :]).reshape(len(cells), -1), parts, np.ones((len(cells), 1)))


def _columns(layout: Layout, term: Term, cells: Indices) -> Floats:
    contrasts = contrasts_of(layout, term, cells)
    if term.random is None:
        return contrasts
    factor = layout.factors[term.random]
    spread = np.zeros((len(cells), len(factor.levels), contrasts.shape[1]))
    spread[np.arange(len(cells)), factor.codes[cells]] = contrasts
    return spread.reshape(len(cells), -1)


def _check_size(layout: Layout, dense_terms: Sequence[Term], width: int, subject_products: int) -> None:
    if width - 2 > MOST_COLUMNS:
        widest = max(dense_terms, key=layout.columns)
        raise InputError(
            f"A design that is not orthogonal may have {MOST_COLUMNS:,} coefficients besides those of its largest "
            f"random factor. This one has {width - 2:,}, of which {layout.columns(widest):,} are for {widest.name!r}. "
            "Leave that term out, or if it is a number, name it in covariates."
        )
    if subject_products > MOST_SUBJECT_PRODUCTS:
        raise InputError(
            f"In a design that is not orthogonal, subjects × conditions × coefficients may be "
            f"{MOST_SUBJECT_PRODUCTS:,}, and here it is {subject_products:,}. Leave out factors or random slopes."
        )


def _check_rank(terms: Sequence[Term], columns: dict[Term, Indices], dense: Floats) -> None:
    """Name the first fixed term that earlier ones explain in part, and those terms."""
    size = int(columns[terms[-1]][-1]) + 1
    lengths = np.sqrt(np.maximum(np.diag(dense)[:size], 1e-300))
    gram = dense[:size, :size] / np.outer(lengths, lengths)
    factor, failed = linalg.lapack.dpotrf(gram, lower=True)
    pivots = np.diag(factor)[: failed - 1 if failed else size] ** 2
    first = int(np.argmax(np.append(pivots, 0) < _COLLINEAR))
    if first == size:
        return
    weights = abs(np.linalg.solve(gram[:first, :first], gram[:first, first]))
    involved = {first, *np.flatnonzero(weights > 1e-6 * weights.max()).tolist()}
    *others, last = [term.name for term in terms if involved & set(columns[term].tolist())]
    raise InputError(
        f"The term {last!r} cannot be estimated: it is collinear with "
        f"{checks.listing(others) or 'the intercept'}. Leave one of them out."
    )


def _check_residual(products: Products) -> None:
    """The likelihood takes the fit from the total sum of squares, so what is left must stand above rounding error."""
    inverses = np.linalg.pinv(products.own, rtol=1e-10, hermitian=True)
    cross = products.cross.reshape(-1, len(products.dense))
    left = products.dense - cross.T @ (inverses[products.pattern] @ products.cross).reshape(cross.shape)
    values, vectors = np.linalg.eigh(left[:-1, :-1])
    kept = values > 1e-13 * products.n
    residual = left[-1, -1] - np.sum((left[-1, :-1] @ vectors[:, kept]) ** 2 / values[kept])
    ranks = np.einsum("pij,pji->p", inverses, products.own)[products.pattern]
    if round(ranks.sum()) + kept.sum() >= products.n:
        return
    check_residual(residual if residual > _LOST_RESIDUAL else 0)
    if residual < max(1e-8, 1e-11 * products.n):
        raise AccuracyError(
            f"The terms leave only {residual:.1g} of the response's variance. In a design that is not orthogonal, "
            "rounding error would then reach the Bayes factors."
        )

"""A linear regression whose rows are too many to load: sums from the engine, and a sample for what needs rows."""

import numpy as np

from jeffreys.data.design import Design
from jeffreys.linear.least_squares import QRFactor, check_range, checked_factor, upper_factor
from jeffreys.numerics.blocks import Floats

SAMPLED_CELLS = 400_000
"""Rows times columns. The sample settles how the errors' spread changes, to a percent or so."""
_WELL_CONDITIONED = 100
"""Sums of products square the condition number. Beyond this one they are taken again, of orthogonal columns."""
_RIDGE = 1e-11
"""Above the rounding error of a long sum, so that collinear columns still have a factor, by which to name them."""


def decompose(design: Design) -> QRFactor:
    """The factor of all the rows, by Cholesky's method, twice where once loses digits (Yamamoto et al. 2015)."""
    response = design.coding.formula.response.name
    labels, terms = [*design.coding.columns, response], [*design.coding.owners, response]
    for (low, high), label, term in zip(design.extremes().tolist(), labels, terms, strict=True):
        check_range(low, high, label, term)
    offsets, products = _about_means(design.products())
    norms = np.sqrt(products.diagonal())
    is_rough = not np.linalg.cond(products / np.outer(norms, norms)) < _WELL_CONDITIONED**2
    r = _factor(products, _RIDGE * is_rough)
    if is_rough:
        r = _factor(_about_means(design.products(_whitener(r, offsets)))[1], 0) @ r
    return checked_factor(r / norms, design.origin + offsets, norms, design.n, terms, has_response=True)


def _about_means(sums: Floats) -> tuple[Floats, Floats]:
    """The means, and the sums of products about them."""
    means = sums[0, 1:] / sums[0, 0]
    return means, sums[1:, 1:] - sums[0, 0] * np.outer(means, means)


def _factor(products: Floats, ridge: float) -> Floats:
    """Triangular, with `products` as its own products, even where rounding has left those short of positive."""
    norms = np.sqrt(np.maximum(products.diagonal(), 1e-300))
    spreads, axes = np.linalg.eigh(products / norms / norms[:, None])
    return upper_factor((axes * np.sqrt(np.maximum(spreads, ridge))).T) * norms


def _whitener(r: Floats, offsets: Floats) -> Floats:
    """Takes 1 and the design's columns to orthonormal ones."""
    inverse = np.triu(np.linalg.inv(r)).T
    return np.column_stack([-inverse @ offsets, inverse])


def whitener(design: Design, plain: QRFactor) -> Floats:
    """Takes 1 and the design's predictors to orthonormal columns."""
    return _whitener(plain.r * plain.norms, plain.means - design.origin)[:-1]

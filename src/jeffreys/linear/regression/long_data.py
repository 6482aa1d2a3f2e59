"""A linear regression whose rows are too many to load: sums from the engine, and a sample for what needs rows."""

from collections.abc import Sequence

import numpy as np

from jeffreys.data.design import Curve, Design
from jeffreys.linear.least_squares import QRFactor, check_range, checked_factor, upper_factor
from jeffreys.linear.regression.error_variance import FITTED, Spreads
from jeffreys.numerics.blocks import Floats

SAMPLED_CELLS = 400_000
"""Rows times columns. The sample settles how the errors' spread changes, to a percent or so."""
_WELL_CONDITIONED = 100
"""Sums of products square the condition number. Beyond this one they are taken again, of orthogonal columns."""
_RIDGE = 1e-11
"""Above the rounding error of a long sum, so that collinear columns still have a factor, by which to name them."""
_KNOTS = np.array([0, 0.001, 0.01, 0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95, 0.99, 0.999, 1])


def decompose(design: Design, log_weight: Sequence[Curve] = ()) -> QRFactor:
    """The factor of all the rows, by Cholesky's method, twice where once loses digits (Yamamoto et al. 2015)."""
    response = design.coding.formula.response.name
    labels, terms = [*design.coding.columns, response], [*design.coding.owners, response]
    if not log_weight:
        for (low, high), label, term in zip(design.extremes().tolist(), labels, terms, strict=True):
            check_range(low, high, label, term)
    offsets, products = _about_means(design.products(None, log_weight), design.n)
    norms = np.sqrt(products.diagonal())
    is_rough = not np.linalg.cond(products / np.outer(norms, norms)) < _WELL_CONDITIONED**2
    r = _factor(products, _RIDGE * is_rough)
    if is_rough:
        r = _factor(_about_means(design.products(_whitener(r, offsets), log_weight), design.n)[1], 0) @ r
    return checked_factor(r / norms, design.origin + offsets, norms, design.n, terms, has_response=True)


def _about_means(sums: Floats, n: int) -> tuple[Floats, Floats]:
    """The means, and the sums of products about them, for weights that are scaled to a mean of 1."""
    means = sums[0, 1:] / sums[0, 0]
    return means, n * (sums[1:, 1:] / sums[0, 0] - np.outer(means, means))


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
    """The same for the predictors alone."""
    return _whitener(plain.r * plain.norms, plain.means - design.origin)[:-1]


def log_weight(design: Design, plain: QRFactor, centred: Floats, unequal: Spreads) -> list[Curve]:
    """The sample's log weights as a sum of curves, which the engine can evaluate in every row.

    `centred` has the sample's columns less the design's origin.
    """
    slopes = np.linalg.solve(plain.r[:-1, :-1], plain.r[:-1, -1]) / plain.norms[:-1]
    combinations = [
        own for own, term in zip(np.eye(len(centred)), design.coding.owners, strict=False) if term in unequal.sources
    ]
    combinations += [np.append(slopes, 0)] * (FITTED in unequal.sources)
    values = np.array(combinations) @ centred
    knots = [np.unique(np.quantile(own, _KNOTS, method="nearest")) for own in values]
    ramps = [np.clip((own - k[:-1, None]) / np.diff(k)[:, None], 0, 1) for own, k in zip(values, knots, strict=True)]
    rises = np.linalg.lstsq(np.vstack([*ramps, np.ones(centred.shape[1])]).T, np.log(unequal.weights))[0]
    parts = np.split(rises, np.cumsum([len(ramp) for ramp in ramps]))
    return [Curve(c, k, rise / np.diff(k)) for c, k, rise in zip(combinations, knots, parts, strict=False)]


def weights_of(curves: Sequence[Curve], centred: Floats) -> Floats:
    """What the engine makes of the `curves`, scaled to a mean of 1."""
    logs = [np.interp(c @ centred, knots, np.append(0, np.cumsum(s * np.diff(knots)))) for c, knots, s in curves]
    weights: Floats = np.exp(np.sum(logs, axis=0))
    weights /= weights.mean()
    return weights

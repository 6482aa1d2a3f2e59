"""Least-squares slopes with a covariance from their residuals, for errors whose spreads are unequal.

Weighting the rows would be more precise where the terms give the mean exactly. Real means are seldom so straight, and
weights then fit the quietest rows alone, which can reverse a slope's sign.
"""

import numpy as np

from jeffreys.linear.least_squares import FITTED_EXACTLY, QRFactor, upper_factor
from jeffreys.linear.regression.error_variance import Spreads
from jeffreys.numerics.blocks import Floats

STRETCH = 4
"""A slope's variance is raised by this over its degrees of freedom. That stretches a normal deviate z as Student's t
would, by (z² + 1)/2 over them, at the z of about 2.7 where evidence becomes strong."""
_LEAST_VARIANCE = 1e-5
"""As a share of the pooled one, so that a group without any spread leaves the covariance well posed."""


def factor(columns: Floats, plain: QRFactor, unequal: Spreads, counts: Floats) -> QRFactor:
    """The factor of data with the same slopes and residual, whose covariance is HC3 (MacKinnon and White 1985).

    Args:
        columns: The design, transposed, with the response last, and standardised as `plain` says.
        plain: The factor of all the rows, of which `columns` may hold a sample.
        unequal: A smooth model of the variances, which says how many rows decide a slope.
        counts: How many rows each stands for.
    """
    inverse, residual, df = np.linalg.inv(plain.r[:-1, :-1]), abs(plain.r[-1, -1]), plain.n - len(columns)
    basis = inverse.T @ columns[:-1]
    influences, leverage = inverse @ basis, 1 / plain.n + np.einsum("kn,kn->n", basis, basis)
    left_out = (columns[-1] - plain.r[:-1, -1] @ basis) / (1 - np.minimum(leverage, FITTED_EXACTLY))
    # The residuals of a pair or a trio are often tiny by chance, and a test of many such groups would seize on those.
    expected = np.minimum(unequal.over_pooled(counts), 1)
    least = expected * np.minimum(2 * leverage, 1) + _LEAST_VARIANCE
    variances = np.where(leverage < FITTED_EXACTLY, np.maximum(left_out**2 * df / residual**2, least), 1)
    shares = influences**2 * unequal.variances
    # Satterthwaite's. In simulation, the root of `tails` is allowance enough for heavy ones.
    slope_dfs = (shares @ counts) ** 2 / (shares**2 @ counts) / np.sqrt(unequal.tails)
    influences *= np.sqrt(1 + STRETCH / slope_dfs)[:, None] * np.sqrt(variances * counts)
    root, slopes = np.linalg.inv(upper_factor(influences.T)).T, inverse @ plain.r[:-1, -1]
    r = upper_factor(np.vstack([np.column_stack([root, root @ slopes]), np.append(0 * slopes, residual)]))
    norms = np.linalg.norm(r, axis=0)
    return QRFactor(r / norms, plain.means, plain.norms * norms, plain.n)

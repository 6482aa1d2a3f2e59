"""What a contingency table's totals add to its Bayes factor, although they say nothing of dependence.

Rows that vary freely average out, so H1 expects more even column totals than H0 does. Even totals then count for H1,
and uneven ones for H0. H0's prior is *matched* if it gives the totals the mean and variance that they have under H1.
The tables are on the last two axes, and `a` is the concentration under H1.
"""

from typing import cast

import numpy as np
from scipy.special import gammaln

from jeffreys.hypothesis.contingency.kernel import MOST_CONCENTRATED, log_occam
from jeffreys.numerics.blocks import Floats, Mask

_SPARSE, _SPARSE_ROW = 10, 3
"""From these mean counts in a cell, overall and in every row, the cells outweigh what even totals add for H1."""
LOG_FOR_H1 = np.log(1.5)
"""Totals that favour H1 by less leave false alarms rare."""
LOG_FOR_H0 = -np.log(10)
"""Totals that are by themselves strong evidence for H0."""
_ROUNDING = 1e-12
"""A bound on the error of a sum of log gammas, for each unit of their arguments."""


def is_sparse(table: Floats) -> Mask:
    """Whether a table larger than 2 × 2 has few counts for its cells, as a whole or in one row."""
    (height, width), rows = table.shape[-2:], np.einsum("...ij->i...", table)
    thin_row = ((rows > 0) & (rows < _SPARSE_ROW * width)).any(axis=0)
    return cast(Mask, (thin_row | (rows.mean(axis=0) < _SPARSE * width)) & (height * width > 4))


def log_column_factor(table: Floats, a: Floats) -> Floats:
    """log BF10 with the row totals fixed, less its value under the matched prior."""
    (rows, columns), usual = _totals(table), table.shape[-2] * (a - 1) + 1
    total = rows.sum(axis=0)
    return log_occam(columns, _matched(rows, len(columns), a), total) - log_occam(columns, usual, total)


def misleading_part(table: Floats, a: Floats) -> Floats:
    """The part of log BF10 with the row totals fixed that is due to the totals, where it can mislead; else 0.

    Matching fits only totals near their mean, and overstates the evidence far from it. So it is done with the row
    totals fixed and with the column totals fixed, and the smaller Bayes factor is taken.
    """
    rows, columns = _totals(table)
    (height, width), total = table.shape[-2:], rows.sum(axis=0)
    sparse = is_sparse(table)
    # The part is at least the columns' factor, and plain log gammas give that well enough to clear most tables.
    matched, usual = _matched(rows, width, a), height * (a - 1) + 1
    rough = _log_sequence(columns, matched, total) - _log_sequence(columns, usual, total)
    doubtful = sparse | (rough < LOG_FOR_H0 + _ROUNDING * (1 + total + matched))
    part = np.zeros(doubtful.shape)
    if doubtful.any():
        part[doubtful] = _part(rows[:, doubtful], columns[:, doubtful], a)
    return cast(Floats, (part * ((part < LOG_FOR_H0) | sparse & (part > LOG_FOR_H1)))[()])


def _part(rows: Floats, columns: Floats, a: Floats) -> Floats:
    height, width, total = len(rows), len(columns), rows.sum(axis=0)
    by_rows = log_occam(columns, _matched(rows, width, a), total)
    by_columns = log_occam(rows, _matched(columns, height, a), total)
    by_columns += log_occam(columns, height * a, total) - log_occam(rows, width * a, total)
    return np.maximum(by_rows, by_columns) - log_occam(columns, height * (a - 1) + 1, total)


def _log_sequence(counts: Floats, a: Floats, total: Floats) -> Floats:
    size = len(counts) * a
    return cast(
        Floats, gammaln(counts + a).sum(axis=0) - len(counts) * gammaln(a) - gammaln(total + size) + gammaln(size)
    )


def _totals(table: Floats) -> tuple[Floats, Floats]:
    return np.einsum("...ij->i...", table), np.einsum("...ij->j...", table)


def _matched(fixed: Floats, categories: int, a: Floats) -> Floats:
    total = fixed.sum(axis=0)
    together = (fixed * (fixed - 1)).sum(axis=0) / np.maximum(total * (total - 1), 1)
    return cast(Floats, ((1 + categories * a) / np.maximum(together, 1 / MOST_CONCENTRATED) - 1) / categories)

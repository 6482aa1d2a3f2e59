"""Reduce a design to a small triangular factor, which keeps the digits that cross products would square away."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from jeffreys import checks
from jeffreys.data.summary import ROUNDING
from jeffreys.errors import InputError
from jeffreys.numerics.blocks import Floats

FITTED_EXACTLY = 0.99
"""A row with more leverage than this leaves no residual to learn from."""
_COLLINEAR = 1e-8
"""A column of unit length is refused if less than this remains of it once the earlier ones are projected out."""
_BLOCK_CELLS = 2**15
_SQUARABLE = 1e100  # within this factor of 1, products of two columns stay far inside the range of a float


@dataclass(frozen=True)
class QRFactor:
    """R of the QR decomposition of columns that have been centred on `means` and divided by `norms`."""

    r: Floats
    means: Floats
    norms: Floats
    n: int

    def unexplained(self, columns: Any) -> float:
        """1 − R² of the last column on the `columns`, which are positions."""
        return float(upper_factor(self.r[:, [*columns, -1]])[-1, -1] ** 2)


def upper_factor(matrix: Floats) -> Floats:
    """R of the QR decomposition."""
    return cast(Floats, np.linalg.qr(matrix, mode="r"))


def decompose(columns: Floats, labels: Sequence[str], terms: Sequence[str], has_response: bool = False) -> QRFactor:
    """Standardise the rows of `columns` in place, and refuse any that is constant or a combination of others.

    Args:
        columns: The transposed design, with the response last if `has_response`.
        labels: The name of each column.
        terms: The term that it belongs to.
        has_response: Whether the last column is the response.
    """
    size, n = columns.shape
    if n <= size:
        raise InputError(
            f"There are too few rows: {checks.listing(dict.fromkeys(terms[: size - has_response]), 6)} and the "
            f"intercept need at least {size + 1:,} complete ones, and there are {n:,}. Use fewer terms."
        )
    means, norms = np.empty(size), np.empty(size)
    for index, values in enumerate(columns):
        means[index], norms[index] = _standardise(values, labels[index], terms[index])
    r, step = np.empty((0, size)), max(4 * size, _BLOCK_CELLS // max(size, 1))
    for start in range(0, n if size else 0, step):
        r = upper_factor(np.concatenate([r.T, columns[:, start : start + step]], axis=1).T)
    return checked_factor(r, means, norms, n, terms, has_response)


def checked_factor(
    r: Floats, means: Floats, norms: Floats, n: int, terms: Sequence[str], has_response: bool
) -> QRFactor:
    """The factor, unless one of its columns is a combination of others."""
    _check_rank(r, ROUNDING * (np.sqrt(n) * abs(means / norms) + len(means)), terms, has_response)
    return QRFactor(r, means, norms, n)


def check_range(low: float, high: float, label: str, term: str) -> None:
    """Refuse a column that is constant, or that cannot be squared."""
    largest = max(-low, high)
    if high - low <= ROUNDING * largest:
        if label != term:
            raise InputError(f"{term!r} has an empty cell: {label} never varies. Merge levels, or remove the term.")
        raise InputError(f"{term!r} is constant ({high:g} in every complete row), so it cannot be in the model.")
    if not 1 / _SQUARABLE < largest < _SQUARABLE:
        raise InputError(f"The values of {term!r} are too large or too small to square. Change their unit.")


def _standardise(values: Floats, label: str, term: str) -> tuple[float, float]:
    check_range(float(values.min()), float(values.max()), label, term)
    mean = values.mean()
    values -= mean
    rest = values.mean()  # what rounding left of a mean that is far from zero
    values -= rest
    norm = float(np.sqrt(values @ values))
    values /= norm
    return mean + rest, norm


def _check_rank(r: Floats, noise: Floats, terms: Sequence[str], has_response: bool) -> None:
    """`noise` is the rounding error of each column. A column's remainder must stand clear of all that feeds it."""
    for index in np.flatnonzero(abs(np.diagonal(r)) < _COLLINEAR + 1000 * noise.max(initial=0)).tolist():
        weights = abs(np.linalg.solve(r[:index, :index], r[:index, index]))
        is_response = has_response and index == len(r) - 1
        if abs(r[index, index]) > noise[index] + weights @ noise[:index] + _COLLINEAR * (0.01 if is_response else 1):
            continue
        sources = dict.fromkeys(terms[i] for i in np.flatnonzero(weights > 1e-6 * weights.max(initial=0)).tolist())
        if is_response:
            raise InputError(
                f"{terms[index]!r} is fitted exactly by {checks.listing(sources)}, which leaves no variance to test "
                "against. Remove the term that is computed from it."
            )
        involved = checks.listing(sources | {terms[index]: None})
        raise InputError(f"These terms are collinear, so their effects cannot be told apart: {involved}. Remove one.")

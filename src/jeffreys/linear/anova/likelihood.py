"""One model's likelihood given its g's, for a batch of values of them.

Each subject's effects are integrated out through a small block, and the dense columns through one Cholesky factor.
Subjects whose counts differ each need their own block, so there is also a `Series` that costs the same for any number
of subjects.
"""

from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise, starmap
from typing import NamedTuple, cast

import numpy as np

from jeffreys.linear.anova.layout import Scales, Term
from jeffreys.linear.anova.products import Products
from jeffreys.linear.anova.series import Blocks, Series
from jeffreys.numerics.blocks import Floats, Indices

_CELLS = 2**16
_LARGEST_VARIANCE = 1e12  # beyond it rounding takes over, and the likelihood falls as a power of g


class Coefficients(NamedTuple):
    """The dense columns' coefficients, the intercept first. `columns` has the terms with a g of their own."""

    columns: Mapping[Term, slice]
    values: Floats
    covariance: Floats


class Likelihood:
    """Arrays of log g have one row for each point. The subjects' terms come first, and covariates share the last g.

    Attributes:
        priors: The prior of each g.
        ranks: The dimension of the effects that each g scales.
        power: (N − 1)/2.
        restricted_power: Half of the degrees of freedom that the fixed terms leave.
        replicates: The fewest levels of a random factor, or without any, the error's degrees of freedom.
        terms: The term of each g, or None for the covariates.
    """

    def __init__(self, products: Products, fixed: Sequence[Term], scales: Scales) -> None:
        own = [term for term in products.columns if term.random or (term in fixed and not term.covariates)]
        groups = [products.columns[term] for term in own]
        self.terms: list[Term | None] = [*products.subject_terms, *own]
        basis = np.eye(len(products.dense))
        if covariates := [products.columns[term] for term in fixed if term.covariates]:
            groups.append(np.concatenate(covariates))
            self.terms.append(None)
            basis[:, groups[-1]] = basis[:, groups[-1]] @ _whitening(products, groups[-1])
        basis = basis[:, np.concatenate([[0], *groups, [-1]])]
        self.products, self.power, self.priors = products, (products.n - 1) / 2, scales.priors(self.terms)
        self.dense, self.cross = basis.T @ products.dense @ basis, products.cross @ basis
        self.basis, self.blocked = basis, len(products.widths)
        self.sizes = np.array([len(group) for group in groups], np.intp)
        self.ranks = np.concatenate([products.widths * len(self.cross), self.sizes]).astype(float)
        self.ranks -= [term is not None and not term.parts for term in self.terms]  # the intercept takes one
        self.is_fixed = np.array([term is None or not term.random for term in self.terms], bool)
        self.restricted_power = self.power - self.ranks[self.is_fixed].sum() / 2
        levels = [rank for rank, term in zip(self.ranks, self.terms, strict=True) if term and not term.parts]
        self.replicates = min(levels, default=products.n - self.ranks.sum())
        self.blocks = Blocks(products.widths, products.own, products.pattern, self.cross, self.dense)
        largest = np.append(self.blocks.loads, [np.diag(products.dense)[group].max() for group in groups])
        self.floor = -np.log(largest * self.ranks)  # where a term's effects are lost in the error
        self.ceiling = np.log(_LARGEST_VARIANCE / largest)

    def log_density(self, log_g: Floats, parts: tuple[Floats, Floats]) -> Floats:
        """log B(g) against the intercept alone, plus the log prior density of log g."""
        log_det, log_residual = parts
        return cast(Floats, self.priors.log_density(log_g).sum(axis=1) - log_det / 2 - self.power * log_residual)

    def exact_log_density(self, log_g: Floats) -> Floats:
        return self.log_density(log_g, self.exact(log_g))

    def exact(self, log_g: Floats) -> tuple[Floats, Floats]:
        """log |G||W|, and the log of the share of the sum of squares that is left."""
        return self._in_blocks(
            self._exact_subjects, log_g, max(1, _CELLS // max(self.cross.size // 4, self.dense.size))
        )

    def estimates(self, log_g: Floats) -> Coefficients:
        """Generalised least squares at one point."""
        matrix = self._exact_subjects(log_g[None])[1][0]
        np.einsum("ii->i", matrix)[1:-1] += np.repeat(np.exp(-log_g[self.blocked :]), self.sizes)
        inverse = np.linalg.inv(matrix[:-1, :-1])
        estimates = inverse @ matrix[:-1, -1]
        covariance = inverse * (matrix[-1, -1] - estimates @ matrix[:-1, -1]) / (2 * self.restricted_power)
        parts = zip(self.terms[self.blocked :], starmap(slice, pairwise(np.cumsum([1, *self.sizes]))), strict=True)
        return Coefficients({term: part for term, part in parts if term}, estimates, covariance)

    def series(self, log_g: Floats) -> tuple[Floats, Floats]:
        """The log determinant and log residual, from the series about the last `expand`."""
        # Fewer points at a time would spend their time reading the coefficients.
        size = max(16, _CELLS // max(self.expansion.coefficients.shape))
        return self._in_blocks(lambda log_g: self.expansion(log_g[:, : self.blocked]), log_g, size)

    def series_error(self, log_g: Floats) -> Floats:
        """A generous estimate of the error in the log density that `series` makes."""
        series, log_g = self.expansion, log_g[:, : self.blocked]
        distance = np.minimum(abs(log_g - series.centre).max(axis=1, initial=0), 30)
        # The subjects' errors have random signs.
        size = series.second_order(log_g) / np.sqrt(max(1, len(self.cross) / 20))
        return cast(Floats, size * (np.sinh(distance) / 2) ** (series.order - 1))

    def expand(self, log_g: Floats, order: int) -> None:
        """Make `series` accurate near this one point, to this order."""
        self.expansion = Series(self.blocks, log_g[: self.blocked], order)

    def visit(self, log_g: Floats) -> None:
        """Expand the series at a peak that is about to be sampled, if a series for each peak is worth its cost."""

    def _exact_subjects(self, log_g: Floats) -> tuple[Floats, Floats]:
        own, blocked = self.products.own, log_g[:, : self.blocked]
        blocks = np.repeat(own.transpose(1, 2, 0)[:, :, None], len(log_g), axis=2)
        np.einsum("iisp->isp", blocks)[:] += np.repeat(np.exp(-blocked.T), self.products.widths, axis=0)[..., None]
        log_det = _invert_roots(blocks) @ self.blocks.subjects + blocked @ (self.products.widths * len(self.cross))
        whitened = np.ascontiguousarray(blocks.transpose(2, 3, 0, 1)).take(self.products.pattern, axis=1) @ self.cross
        stacked = whitened.reshape(len(log_g), -1, len(self.dense))
        return log_det, self.dense - stacked.mT @ stacked

    def _in_blocks(
        self, subjects: Callable[[Floats], tuple[Floats, Floats]], log_g: Floats, size: int
    ) -> tuple[Floats, Floats]:
        log_det, log_residual = np.empty((2, len(log_g)))
        beyond, log_g = np.maximum(log_g - self.ceiling, 0) @ self.ranks, np.clip(log_g, -100, self.ceiling)
        for start in range(0, len(log_g), size):
            part = slice(start, start + size)
            log_det[part], matrices = subjects(log_g[part])
            dense = log_g[part, self.blocked :]
            np.einsum("sii->si", matrices)[:, 1:-1] += np.repeat(np.exp(-dense), self.sizes, axis=1)
            logs = 2 * np.log(np.einsum("sii->si", np.linalg.cholesky(matrices)))
            log_det[part] += logs[:, :-1].sum(axis=1) + dense @ self.sizes - np.log(self.products.n)
            log_residual[part] = logs[:, -1]
        return log_det + beyond, log_residual


def _whitening(products: Products, columns: Indices) -> Floats:
    """The change of basis after which the covariates' prior, g·N(CᵀC)⁻¹ for centred C, is g·I."""
    sums = products.dense[0, columns]
    centred = products.dense[np.ix_(columns, columns)] - np.outer(sums, sums) / products.n
    return np.linalg.inv(np.linalg.cholesky(centred / products.n)).T


def _invert_roots(blocks: Floats) -> Floats:
    """Replace each matrix, on the first two axes, by the inverse of its Cholesky factor; return its log determinant.

    For thousands of small matrices, these whole-array steps are several times as fast as a LAPACK call for each.
    """
    log_det = np.zeros(blocks.shape[2:])
    for j, row in enumerate(blocks):
        pivot = row[j].copy()
        multiples = blocks[j + 1 :, j] / pivot
        blocks[j + 1 :, j], row[j] = 0, 1
        blocks[j + 1 :] -= multiples[:, None] * row
        row[j + 1 :] = 0
        row[: j + 1] /= np.sqrt(pivot)
        log_det += np.log(pivot)
    return log_det

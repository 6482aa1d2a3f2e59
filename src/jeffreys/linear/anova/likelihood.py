"""One model's likelihood given its g's, for a batch of values of them.

Each subject's effects are integrated out through a small block, and the dense columns through one Cholesky factor.
Subjects whose counts differ each need their own block, so there is also a series that costs the same for any number
of subjects. Write a block's precision as H⁻¹ + E, where H is diagonal and belongs to the average subject: the series
is in H − H₀, to third order. It is exact when all subjects have the same, equal counts.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import pairwise, product, starmap
from typing import NamedTuple, cast

import numpy as np
from scipy import special

from jeffreys.linear.anova.layout import Codes, Scales, Term
from jeffreys.linear.anova.products import Products
from jeffreys.numerics.blocks import Floats

_CELLS = 2**16
_LARGEST_VARIANCE = 1e12  # beyond it rounding takes over, and the likelihood falls as a power of g
_MOST_CUBIC_COEFFICIENTS = 8_000_000


class Coefficients(NamedTuple):
    """Those of the dense columns, with the intercept first. `columns` has the terms with a g of their own."""

    columns: Mapping[Term, slice]
    values: Floats
    covariance: Floats


class Likelihood:
    """Arrays of log g have one row for each point. The subjects' terms come first, and covariates share the last g.

    Attributes:
        priors: The prior of each g.
        ranks: The dimension of the effects that each g scales.
        power: (N − 1)/2.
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
        self.blocked = len(products.widths)
        self.sizes = np.array([len(group) for group in groups], np.intp)
        self.edges = np.cumsum([0, *products.widths])
        self.subjects = np.bincount(products.pattern)
        self.ranks = np.concatenate([products.widths * len(self.cross), self.sizes]).astype(float)
        self.ranks -= [term is not None and not term.parts for term in self.terms]  # the intercept takes one
        levels = [rank for rank, term in zip(self.ranks, self.terms, strict=True) if term and not term.parts]
        self.replicates = min(levels, default=products.n - self.ranks.sum())
        diagonal = self.subjects @ np.einsum("pii->pi", products.own) / len(self.cross)
        self.loads = self._by_term(diagonal) / products.widths
        self.excess = products.own - np.diag(np.repeat(self.loads, products.widths))
        largest = np.append(self.loads, [np.diag(products.dense)[group].max() for group in groups])
        self.floor = -np.log(largest * self.ranks)  # where a term's effects are lost in the error
        self.ceiling = np.log(_LARGEST_VARIANCE / largest)

    def log_density(self, log_g: Floats, parts: tuple[Floats, Floats]) -> Floats:
        """log B(g) against the intercept alone, plus the log prior density of log g."""
        log_det, log_residual = parts
        return cast(Floats, self.priors.log_density(log_g).sum(axis=1) - log_det / 2 - self.power * log_residual)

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
        covariance = inverse * (matrix[-1, -1] - estimates @ matrix[:-1, -1]) / (2 * self.power)
        parts = zip(self.terms[self.blocked :], starmap(slice, pairwise(np.cumsum([1, *self.sizes]))), strict=True)
        return Coefficients({term: part for term, part in parts if term}, estimates, covariance)

    def series(self, log_g: Floats) -> tuple[Floats, Floats]:
        """The log determinant and log residual, from the series about the last `expand`."""
        # Fewer points at a time would spend their time reading the coefficients.
        return self._in_blocks(self._series_subjects, log_g, max(16, _CELLS // max(self.coefficients.shape)))

    def series_error(self, log_g: Floats) -> Floats:
        """A generous estimate of the error in the log density that `series` makes."""
        shift = abs(self._shrinkage(log_g) - self.shrinkage)
        distance = np.minimum(abs(log_g[:, : self.blocked] - self.centre).max(axis=1, initial=0), 30)
        # The subjects' errors have random signs.
        size = np.sum((shift @ self.curvature) * shift, axis=1) / np.sqrt(max(1, len(self.cross) / 20))
        return cast(Floats, size * (np.sinh(distance) / 2) ** (self.order - 1))

    def expand(self, log_g: Floats, order: int) -> None:
        """Make the series exact at this one point, with 2 derivatives, or 3 if their coefficients are not too many.

        With F = (I + EH₀)⁻¹E and δ = H − H₀, a block's inverse gains δ − δFδ + δFδFδ between two factors that are
        folded into ZᵀX, and its log determinant gains the trace of δF − (δF)²/2 + (δF)³/3.
        """
        self.centre, self.shrinkage = log_g[: self.blocked].copy(), self._shrinkage(log_g[None])[0]
        self.order = order if self.blocked**3 * self.dense.size <= _MOST_CUBIC_COEFFICIENTS else 2
        diagonal, width = np.repeat(self.shrinkage, self.products.widths), len(self.dense)
        blocks = np.eye(len(diagonal)) + self.excess * diagonal
        inverses = np.linalg.inv(blocks)
        bends, moved = inverses @ self.excess, inverses[self.products.pattern] @ self.cross
        self.curvature = self._by_term(np.tensordot(self.subjects, bends**2, 1))
        fitted = (self.cross * diagonal[:, None]).reshape(-1, width).T @ moved.reshape(-1, width)
        # Each key lists the terms whose δ's multiply the coefficients. A last, constant δ of 1 pads it.
        pad = self.blocked
        coefficients: dict[tuple[int, ...], Floats] = {
            (pad, pad, pad): np.append(self.subjects @ np.linalg.slogdet(blocks)[1], self.dense - fitted)
        }
        for terms, log_det, matrix in self._derivatives(bends, moved):
            key = (*sorted(terms), pad, pad)[:3]
            coefficients[key] = coefficients.get(key, 0) + np.append(log_det, (matrix + matrix.T) / 2)
        self.monomials, self.coefficients = np.array(list(coefficients)).T, np.array(list(coefficients.values()))

    def _derivatives(self, bends: Floats, moved: Floats) -> Iterator[tuple[tuple[int, ...], float, Floats]]:
        """For each ordered product of δ's, its coefficient in the log determinant and in the dense matrix."""
        parts, width = [slice(*edge) for edge in pairwise(self.edges)], len(self.dense)
        traces = self._by_term(self.subjects @ np.einsum("pii->pi", bends))
        for k, part in enumerate(parts):
            rows = moved[:, part].reshape(-1, width)
            yield (k,), traces[k], -rows.T @ rows
            if self.curvature[k].max() < 1e-20:
                continue
            own_bends = bends[self.products.pattern, part]
            bent = np.hstack([(own_bends[:, :, other] @ moved[:, other]).reshape(-1, width) for other in parts])
            for j, matrix in enumerate(np.hsplit(rows.T @ bent, self.blocked)):
                yield (k, j), -self.curvature[k, j] / 2, matrix
            if self.order > 2:
                loops = self._by_term(np.tensordot(self.subjects, bends[:, :, part] @ bends[:, part] * bends, 1))
                matrices = (bent.T @ bent).reshape(self.blocked, width, self.blocked, width)
                for i, j in product(range(self.blocked), repeat=2):
                    yield (i, k, j), loops[i, j] / 3, -matrices[i, :, j]

    def _by_term(self, values: Floats) -> Floats:
        """Sums over each term's columns, along every axis."""
        for axis in range(values.ndim):
            values = np.add.reduceat(values, self.edges[:-1], axis)
        return values

    def _shrinkage(self, log_g: Floats) -> Floats:
        return special.expit(log_g[:, : self.blocked] + np.log(self.loads)) / self.loads

    def _series_subjects(self, log_g: Floats) -> tuple[Floats, Floats]:
        shift = np.vstack([(self._shrinkage(log_g) - self.shrinkage).T, np.ones(len(log_g))])
        values = shift[self.monomials].prod(axis=0).T @ self.coefficients
        average = np.log1p(self.loads * np.exp(log_g[:, : self.blocked])) @ (self.products.widths * len(self.cross))
        return average + values[:, 0], values[:, 1:].reshape(-1, *self.dense.shape)

    def _exact_subjects(self, log_g: Floats) -> tuple[Floats, Floats]:
        own, blocked = self.products.own, log_g[:, : self.blocked]
        blocks = np.repeat(own.transpose(1, 2, 0)[:, :, None], len(log_g), axis=2)
        np.einsum("iisp->isp", blocks)[:] += np.repeat(np.exp(-blocked.T), self.products.widths, axis=0)[..., None]
        log_det = _invert_roots(blocks) @ self.subjects + blocked @ (self.products.widths * len(self.cross))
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


def _whitening(products: Products, columns: Codes) -> Floats:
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

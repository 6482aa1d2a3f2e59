"""The log posterior of a generalised linear model under the Jeffreys prior, at many coefficient vectors at once."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple, cast

import numpy as np

from jeffreys.linear.glm.families import Family, Local
from jeffreys.numerics.blocks import ZERO, Floats, Indices

_BLOCK_CELLS = 2**14
_BATCH_CELLS = 2**23
_CACHED_CELLS = 2**17
_MOST_PAIRED = 100  # with more columns, the products of all their pairs cost more than they save
_JITTER = 1e-15  # a few rounding errors
_FLATTEST = 0.5
"""No step is more than twice as long as the information alone would make it."""
MANY_COLUMNS = 32
"""From here each point's matrices are most of the work, so it pays to halve their arithmetic and to need fewer."""

Curvature = Literal["information", "rough", "exact"]
"""The Fisher information; minus the Hessian with each row's leverage held fixed; or minus the Hessian itself."""


class Surface(NamedTuple):
    """The log posterior around each point of a batch, which is on the first axis."""

    value: Floats
    gradient: Floats
    curvature: Floats
    noise: Floats
    """The rounding error of `value`."""
    prior_curvature: Floats
    """An upper bound on `Penalised.prior_curvature` that costs nothing."""


@dataclass(frozen=True)
class Penalised:
    """log likelihood + ½ log det(XᵀWX), where η = offset + Xθ. `design` is Xᵀ, with the intercept.

    With `power` 0 it is the likelihood alone. A `bend` B turns the information I into BIB, as a better curvature.
    """

    family: Family
    design: Floats
    events: Floats
    trials: Floats
    offset: Floats
    power: float = 0.5
    bend: Floats | None = None

    def moved(self, origin: Floats, basis: Floats) -> "Penalised":
        """This posterior in coordinates φ, where θ = origin + basis·φ. Its log changes by a constant."""
        return replace(self, design=basis.T @ self.design, offset=self.offset + origin @ self.design, bend=None)

    def bent(self) -> "Penalised":
        """With about the prior's curvature at the origin, where the information must be the identity.

        Each row is taken to bear on its own leverage alone. With many columns that is nearly so, and it saves an
        ascent about half of its steps.
        """
        local, variance = self.local(np.zeros(len(self.design))), np.einsum("kn,kn->n", self.design, self.design)
        leverage, (observed, second_slope) = local.weight * variance, local.second()
        weights = observed - self.power * leverage * ((1 - leverage) * local.slope**2 + second_slope)
        spreads, axes = np.linalg.eigh((self.design * weights) @ self.design.T)
        return replace(self, bend=axes * np.sqrt(np.maximum(spreads, _FLATTEST)) @ axes.T)

    def local(self, theta: Floats, rows: slice = slice(None)) -> Local:
        eta = theta @ self.design[:, rows]
        eta += self.offset[rows]
        return self.family.local(eta, self.events[rows], self.trials[rows])

    def log_likelihood(self, theta: Floats) -> Floats:
        return sum((self.local(theta, rows).log_likelihood for rows in self.blocks(len(theta))), ZERO)

    def surface(self, theta: Floats, kind: Curvature = "information") -> Surface:
        size, n = self.design.shape
        cells = max(n, size * size) * (1 if kind != "exact" and self.keeps_pairs else size)
        step = max(1, _BATCH_CELLS // max(n, size * size) if kind == "information" else _CACHED_CELLS // cells)
        parts = [self._surface(theta[start : start + step], kind) for start in range(0, len(theta), step)]
        return parts[0] if len(parts) == 1 else Surface(*map(np.concatenate, zip(*parts, strict=True)))

    def whitened(self, theta: Floats) -> tuple[Local, Floats]:
        """The likelihood at one point, and a matrix A for which AᵀA is the inverse of the information there."""
        local = self.local(theta)
        rows = self.design * np.sqrt(local.weight)
        spreads, axes = np.linalg.eigh(rows @ rows.T)
        return local, (axes / np.sqrt(np.maximum(spreads, _JITTER * spreads[-1]))).T

    def prior_curvature(self, theta: Floats) -> float:
        """A bound on the prior's upward curvature at one point, relative to the information. Below 1 it is concave."""
        local, whitener = self.whitened(theta)
        white = whitener @ self.design
        white *= np.sqrt(local.weight * np.einsum("kn,kn->n", white, white) / 2) * local.slope
        return float(np.linalg.eigvalsh(white @ white.T)[-1])

    def blocks(self, batch: int) -> list[slice]:
        step = max(256, 8 * len(self.design), _BLOCK_CELLS // max(batch, len(self.design) // 4))
        return [slice(start, start + step) for start in range(0, self.design.shape[1], step)]

    def _forms(self, batch: int, in_blocks: bool = False) -> "_Direct":
        size = len(self.design)
        pays = batch > max(3, size // 8) and size <= _MOST_PAIRED
        if pays and (in_blocks or self.keeps_pairs):
            return _Paired(self)
        return _Triangular(self) if size >= MANY_COLUMNS else _Direct(self)

    def _surface(self, theta: Floats, kind: Curvature) -> Surface:
        size, in_blocks = len(self.design), kind == "information"
        forms, blocks = self._forms(len(theta), in_blocks), self.blocks(len(theta)) if in_blocks else [slice(None)]
        likelihood, gradient, kept = np.zeros(len(theta)), np.zeros(theta.shape), []
        products: Floats = ZERO
        for rows in blocks:
            local = self.local(theta, rows)
            likelihood += local.log_likelihood
            gradient += local.score @ self.design[:, rows].T
            products += forms.products(local.weight, rows)
            kept.append((local.weight * local.slope, local.slope))
        curvature = forms.matrices(products)
        # Far from the peak one row can outweigh the rest, and rounding would make the matrix singular.
        jitter = _JITTER * size * curvature.trace(axis1=1, axis2=2)
        try:
            root = np.linalg.cholesky(curvature + jitter[:, None, None] * np.eye(size))
        except np.linalg.LinAlgError:  # the rounding errors of many like rows can add up to more
            jitter = np.maximum(jitter, -2 * np.linalg.eigvalsh(curvature)[:, 0])
            root = np.linalg.cholesky(curvature + jitter[:, None, None] * np.eye(size))
        whitener = _inverse(root)
        form, total, largest = forms.form(whitener), 0, 0
        for rows, (growth, slope) in zip(blocks, kept, strict=True):
            variance = forms.variances(form, rows)
            if kind == "exact":
                curvature = self._minus_hessian(local, variance, whitener)
            elif kind == "rough":
                observed, second_slope = local.second()
                curvature = forms.matrices(
                    forms.products(observed - self.power * local.weight * variance * second_slope, rows)
                )
            growth *= variance
            gradient += self.power * (growth @ self.design[:, rows].T)
            variance *= slope
            total += np.vecdot(growth, variance)
            variance *= slope
            largest = np.maximum(largest, variance.max(axis=1))
        if kind == "information" and self.bend is not None:
            curvature = self.bend @ curvature @ self.bend
        value = likelihood + 2 * self.power * np.log(root.diagonal(axis1=1, axis2=2)).sum(axis=1)
        noise = 4 * _JITTER * (abs(likelihood) + self.design.shape[1]) + 4 * jitter * (whitener**2).sum(axis=(1, 2))
        return Surface(value, gradient, curvature, noise, np.minimum(total, largest) / 2)

    def _minus_hessian(self, local: Local, variance: Floats, whitener: Floats) -> Floats:
        """With I the information, the prior's Hessian is ½ tr(I⁻¹ I_jk) − ½ tr(I⁻¹ I_j I⁻¹ I_k)."""
        (batch, size, _), (observed, second_slope) = whitener.shape, local.second()
        # Each I_j is a weighted product of the design with itself, and so is the rest of the Hessian.
        weights = np.empty((batch, size + 1, self.design.shape[1]))
        np.multiply((local.weight * local.slope)[:, None], self.design, out=weights[:, 1:])
        weights[:, 0] = observed - self.power * local.weight * variance * (local.slope**2 + second_slope)
        forms = self._forms(batch * size)
        matrices = forms.matrices(forms.products(weights.reshape(batch * (size + 1), -1), slice(None)))
        matrices, across = matrices.reshape(batch, -1, size), whitener.mT.copy()
        halves = (matrices[:, size:] @ across).reshape(batch, size, size, size).mT
        white = (halves.reshape(batch, -1, size) @ across).reshape(batch, size, -1)
        return matrices[:, :size] + self.power * (white @ white.mT)

    @cached_property
    def upper(self) -> tuple[Indices, ...]:
        return np.nonzero(np.tri(len(self.design), dtype=bool).T)

    @cached_property
    def pair_of(self) -> Indices:
        """For each two columns, the position of their pair."""
        result = np.empty((len(self.design),) * 2, np.intp)
        result[self.upper] = result[self.upper[::-1]] = np.arange(len(self.upper[0]))
        return result

    @cached_property
    def keeps_pairs(self) -> bool:
        size = len(self.design)
        return size <= _MOST_PAIRED and self.design.size * (size + 1) // 2 <= _BATCH_CELLS

    @cached_property
    def _all_pairs(self) -> Floats:
        return self._pairs(slice(None))

    def _pairs(self, rows: slice) -> Floats:
        design = self.design[:, rows]
        result, start = np.empty((len(self.upper[0]), design.shape[1])), 0
        for index, column in enumerate(design):
            np.multiply(design[index:], column, out=result[start : (start := start + len(design) - index)])
        return result

    def pairs(self, rows: slice) -> Floats:
        """The product of each pair of columns, kept where there is room."""
        return self._all_pairs[:, rows] if self.keeps_pairs else self._pairs(rows)


@dataclass(frozen=True, kw_only=True)
class Restricted(Penalised):
    """A posterior on which an ascent cannot move along the orthonormal rows of `fixed`."""

    fixed: Floats

    def _surface(self, theta: Floats, kind: Curvature) -> Surface:
        whole, held = super()._surface(theta, kind), self.fixed.T @ self.fixed
        free = np.eye(len(held)) - held
        return whole._replace(gradient=whole.gradient @ free, curvature=free @ whole.curvature @ free + held)


class _Direct:
    """XᵀWX, and each row's variance xᵀI⁻¹x, by matrix products for each point."""

    def __init__(self, posterior: Penalised) -> None:
        self.posterior = posterior

    def products(self, weight: Floats, rows: slice) -> Floats:
        design = self.posterior.design[:, rows]
        return np.array([(design * row) @ design.T for row in weight])

    def matrices(self, products: Floats) -> Floats:
        return products

    def form(self, whitener: Floats) -> Floats:
        return whitener

    def variances(self, form: Floats, rows: slice) -> Floats:
        white = form @ self.posterior.design[:, rows]
        return cast(Floats, np.einsum("bkn,bkn->bn", white, white))


class _Triangular(_Direct):
    """`_Direct` with half the arithmetic, as XᵀWX is symmetric and the whitener triangular."""

    def products(self, weight: Floats, rows: slice) -> Floats:
        if weight.min() < 0:
            return super().products(weight, rows)
        design = self.posterior.design[:, rows]
        return np.array([(scaled := design * root) @ scaled.T for root in np.sqrt(weight)])

    def variances(self, form: Floats, rows: slice) -> Floats:
        from scipy.linalg.blas import dtrmm

        design = np.ascontiguousarray(self.posterior.design[:, rows]).T
        whites = (dtrmm(1, whitener.T, design, side=1) for whitener in form)
        return np.array([np.einsum("nk,nk->n", white, white) for white in whites])


def _inverse(roots: Floats) -> Floats:
    """The inverses of lower triangular matrices."""
    if roots.shape[-1] < MANY_COLUMNS:
        return cast(Floats, np.linalg.inv(roots))
    from scipy.linalg.lapack import dtrtri

    return np.array([dtrtri(root.T)[0].T for root in roots])


class _Paired(_Direct):
    """XᵀWX and the variances are linear in the products of pairs of columns, so one product serves a batch."""

    def products(self, weight: Floats, rows: slice) -> Floats:
        return weight @ self.posterior.pairs(rows).T

    def matrices(self, products: Floats) -> Floats:
        return products.take(self.posterior.pair_of, axis=1)

    def form(self, whitener: Floats) -> Floats:
        first, second = self.posterior.upper
        return cast(Floats, (whitener.transpose(0, 2, 1) @ whitener)[:, first, second] * (2 - (first == second)))

    def variances(self, form: Floats, rows: slice) -> Floats:
        return form @ self.posterior.pairs(rows)

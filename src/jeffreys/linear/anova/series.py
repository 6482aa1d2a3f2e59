"""A series for what is left when blocks of random effects are integrated out, at one cost for any number of them.

Write a block's precision as H⁻¹ + E, where H is diagonal and belongs to the average block: the series is in δ = H − H₀,
to third order. It is exact when all columns of a term are orthogonal and of one length.
"""

from collections.abc import Iterator
from itertools import pairwise, product
from typing import cast

import numpy as np
from scipy import special

from jeffreys.numerics.blocks import Floats, Indices

_MOST_CUBIC_COEFFICIENTS = 8_000_000  # 64 MB
_ORTHOGONAL = 1e-20  # a term with less curvature has orthogonal columns, and so no higher terms


class Blocks:
    """Random columns Z in independent blocks, and other columns X. The arguments are as in `Products`."""

    def __init__(self, widths: Indices, own: Floats, pattern: Indices, cross: Floats, dense: Floats) -> None:
        self.widths, self.pattern, self.cross, self.dense = widths, pattern, cross, dense
        self.edges, self.subjects = np.cumsum([0, *widths]), np.bincount(pattern)
        self.loads = self.by_term(self.subjects @ np.einsum("pii->pi", own) / len(cross)) / widths
        self.excess = own - np.diag(np.repeat(self.loads, widths))

    def by_term(self, values: Floats) -> Floats:
        """Sums over each term's columns, along every axis."""
        for axis in range(values.ndim):
            values = np.add.reduceat(values, self.edges[:-1], axis)
        return values

    def shrinkage(self, log_g: Floats) -> Floats:
        """Each term's element of H."""
        return special.expit(log_g + np.log(self.loads)) / self.loads


class Series:
    """Exact at `centre`, with 2 derivatives, or 3 if their coefficients are not too many.

    With F = (I + EH₀)⁻¹E, a block's inverse gains δ − δFδ + δFδFδ between two factors that are folded into ZᵀX, and
    its log determinant gains the trace of δF − (δF)²/2 + (δF)³/3.
    """

    def __init__(self, blocks: Blocks, centre: Floats, order: int) -> None:
        self.blocks, self.centre, self.shrinkage = blocks, centre.copy(), blocks.shrinkage(centre)
        self.order = order if len(centre) ** 3 * blocks.dense.size <= _MOST_CUBIC_COEFFICIENTS else 2
        diagonal, width = np.repeat(self.shrinkage, blocks.widths), len(blocks.dense)
        matrices = np.eye(len(diagonal)) + blocks.excess * diagonal
        inverses = np.linalg.inv(matrices)
        bends, moved = inverses @ blocks.excess, inverses[blocks.pattern] @ blocks.cross
        self.curvature = blocks.by_term(np.tensordot(blocks.subjects, bends**2, 1))
        fitted = (blocks.cross * diagonal[:, None]).reshape(-1, width).T @ moved.reshape(-1, width)
        # Each key lists the terms whose δ's multiply the coefficients. A last, constant δ of 1 pads it.
        pad = len(centre)
        log_dets = {(pad, pad, pad): blocks.subjects @ np.linalg.slogdet(matrices)[1]}
        parts = {(pad, pad, pad): blocks.dense - fitted}
        for terms, log_det, matrix in self._derivatives(bends, moved):
            key = cast(tuple[int, int, int], (*sorted(terms), pad, pad)[:3])
            log_dets[key], parts[key] = log_dets.get(key, 0) + log_det, parts.get(key, 0) + matrix
        stacked = np.array(list(parts.values()))
        self.monomials = np.array(list(parts)).T
        self.coefficients = np.column_stack(
            [list(log_dets.values()), (stacked + stacked.mT).reshape(len(parts), -1) / 2]
        )

    def __call__(self, log_g: Floats) -> tuple[Floats, Floats]:
        """log |I + GZᵀZ|, and XᵀX − XᵀZ(ZᵀZ + G⁻¹)⁻¹ZᵀX."""
        blocks = self.blocks
        shift = np.vstack([(blocks.shrinkage(log_g) - self.shrinkage).T, np.ones(len(log_g))])
        values = shift[self.monomials].prod(axis=0).T @ self.coefficients
        average = np.log1p(blocks.loads * np.exp(log_g)) @ (blocks.widths * len(blocks.cross))
        return average + values[:, 0], values[:, 1:].reshape(-1, *blocks.dense.shape)

    def second_order(self, log_g: Floats) -> Floats:
        """A bound on the trace of (δF)². The series converges where it is under 1."""
        shift = abs(self.blocks.shrinkage(log_g) - self.shrinkage)
        return cast(Floats, np.sum((shift @ self.curvature) * shift, axis=-1))

    def _derivatives(self, bends: Floats, moved: Floats) -> Iterator[tuple[tuple[int, ...], float, Floats]]:
        """For each ordered product of δ's, its coefficient in the log determinant and in the dense matrix."""
        parts, width = [slice(*edge) for edge in pairwise(self.blocks.edges)], moved.shape[2]
        traces = self.blocks.by_term(self.blocks.subjects @ np.einsum("pii->pi", bends))
        for k, part in enumerate(parts):
            rows = moved[:, part].reshape(-1, width)
            yield (k,), traces[k], -rows.T @ rows
            if self.curvature[k].max() < _ORTHOGONAL:
                continue
            own_bends = bends[self.blocks.pattern, part]
            bent = np.hstack([(own_bends[:, :, other] @ moved[:, other]).reshape(-1, width) for other in parts])
            for j, matrix in enumerate(np.hsplit(rows.T @ bent, len(parts))):
                yield (k, j), -self.curvature[k, j] / 2, matrix
            if self.order > 2:
                loops = self.blocks.by_term(
                    np.tensordot(self.blocks.subjects, bends[:, :, part] @ bends[:, part] * bends, 1)
                )
                matrices = (bent.T @ bent).reshape(len(parts), width, len(parts), width)
                for i, j in product(range(len(parts)), repeat=2):
                    yield (i, k, j), loops[i, j] / 3, -matrices[i, :, j]

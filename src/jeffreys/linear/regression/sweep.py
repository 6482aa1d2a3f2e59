"""The sweep operator (Goodnight 1979) on one matrix of cross products for each chain of a search."""

from typing import Any, cast

import numpy as np
from scipy.linalg.blas import dgemm

from jeffreys.numerics.blocks import Floats, Indices, Mask


class Sweeps:
    """With a model's columns A swept, G holds −G_AA⁻¹, the coefficients G_AA⁻¹G_AB, and residual products.

    A sweep is an update of rank one. Updates wait until there are enough to apply as one matrix product, and until
    then they are subtracted from the few entries that are read.
    """

    def __init__(self, products: Floats, chains: int) -> None:
        size = len(products)
        self.products, self.chains = products, np.arange(chains)
        self.base = np.empty((chains, size, size))
        self.left, self.right = np.empty((2, chains, min(32, 2 + size // 24), size))
        self.waiting = 0

    def reset(self, models: list[Indices]) -> None:
        """Start each chain afresh from its model's columns, which clears any rounding error that has built up."""
        self.waiting = 0
        for matrix, columns in zip(self.base, models, strict=True):
            within = np.ix_(columns, columns)
            coefficients = np.linalg.solve(self.products[within], self.products[columns])
            np.subtract(self.products, self.products[columns].T @ coefficients, out=matrix)
            matrix[columns], matrix[:, columns] = coefficients, coefficients.T
            matrix[within] = -np.linalg.inv(self.products[within])

    def rows(self, columns: Any) -> Floats:
        """One row of each chain's matrix."""
        pending = self.left[self.chains, : self.waiting, columns][:, None] @ self.right[:, : self.waiting]
        return cast(Floats, self.base[self.chains, columns] - pending[:, 0])

    def diagonal(self) -> Floats:
        pending = np.einsum("cwp,cwp->cp", self.left[:, : self.waiting], self.right[:, : self.waiting])
        return cast(Floats, np.diagonal(self.base, axis1=1, axis2=2) - pending)

    def blocks(self, columns: Indices) -> Floats:
        """For each chain and each row of `columns`, the square block on those columns."""
        left, right = (side[:, : self.waiting][..., columns] for side in (self.left, self.right))
        pending = left.transpose(0, 2, 3, 1) @ right.transpose(0, 2, 1, 3)
        return self.base[:, columns[:, :, None], columns[:, None]] - pending

    def flip(self, columns: Indices, moving: Mask) -> None:
        """Sweep each `moving` chain's column in, or out if it is in."""
        if self.waiting == self.left.shape[1]:
            for matrix, left, right in zip(self.base, self.left, self.right, strict=True):
                dgemm(-1, left.T, right.T, 1, matrix.T, trans_b=True, overwrite_c=True)  # in place; it is symmetric
            self.waiting = 0
        rows = self.rows(columns)
        pivots = rows[self.chains, columns]
        self.left[:, self.waiting], self.right[:, self.waiting] = rows, rows * (moving / pivots)[:, None]
        self.waiting += 1
        rows /= abs(pivots)[:, None]
        rows[self.chains, columns] = -1 / pivots
        chains, columns, rows = self.chains[moving], columns[moving], rows[moving]
        self.base[chains, columns] = self.base[chains, :, columns] = rows
        self.left[chains, :, columns] = self.right[chains, :, columns] = 0

"""A quick series for several random factors, whose exact likelihood needs a large Cholesky factor at every point.

With flat fixed effects, the random terms leave a log determinant, a residual Q, and the fixed effects' estimates b with
their covariance C. Those do not depend on the model, so all models share their series. A model whose fixed effects have
the prior covariance G, which is 0 for the terms that it lacks, adds log |C + G| to the first and bᵀ(C + G)⁻¹b to Q.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from scipy import linalg

from jeffreys.linear.anova.layout import Scales, Term
from jeffreys.linear.anova.likelihood import Likelihood
from jeffreys.linear.anova.products import Products
from jeffreys.linear.anova.series import Blocks, Series
from jeffreys.numerics.blocks import Floats

_MOST_RANDOM_COLUMNS = 1500  # beyond this, one expansion takes about a second
_ROUNDING = 1e-9  # a smaller share of the largest eigenvalue counts as zero
_NEAR = 0.1
"""A series serves a point without a new expansion if its `second_order` there is under this."""
_LEAST_ERROR = 0.004
"""Every point keeps some chance of an exact check, however good the series is thought to be."""


def likelihoods(products: Products, scales: Scales) -> Callable[[Sequence[Term]], Likelihood]:
    """Gives the likelihood of the model with some fixed terms, with the series that suits the design."""
    others = sum(len(columns) for term, columns in products.columns.items() if term.random)
    if others and others + products.cross[..., 0].size <= _MOST_RANDOM_COLUMNS:
        return partial(_CrossedLikelihood, products, scales=scales, shared=_RandomPart(products))
    return partial(Likelihood, products, scales=scales)


class _RandomPart:
    """All random columns as one block, with the fixed columns swept out."""

    def __init__(self, products: Products) -> None:
        subjects, width, _ = products.cross.shape
        cross = products.cross.reshape(subjects * width, -1)
        gram = np.block([[linalg.block_diag(*products.own[products.pattern]), cross], [cross.T, products.dense]])
        own = np.split(np.arange(len(cross)).reshape(subjects, width), np.cumsum(products.widths)[:-1], axis=1)
        random = [*map(np.ravel, own), *(len(cross) + c for term, c in products.columns.items() if term.random)]
        self.fixed = np.concatenate([c for term, c in products.columns.items() if not term.random])
        fixed = len(cross) + np.append(0, self.fixed)
        inverse = np.linalg.inv(gram[np.ix_(fixed, fixed)])
        self.log_det = -np.linalg.slogdet(inverse)[1] - np.log(products.n)
        slopes = inverse @ gram[fixed]
        left = gram - gram[fixed].T @ slopes
        # The table [[C, b], [bᵀ, −Q]] is `table` + Uᵀ(ZᵀZ + G⁻¹)⁻¹U, where Z is the random columns' residual.
        loadings = np.column_stack([slopes[1:].T, -left[-1]])
        table = np.block([[inverse[1:, 1:], slopes[1:, -1:]], [slopes[1:, -1], -left[-1, -1]]])
        bases, linear, least = [], [], _ROUNDING * np.diag(gram)[np.concatenate(random)].max()
        for columns in random:
            values, vectors = np.linalg.eigh(left[np.ix_(columns, columns)])
            # An effect that looks exactly like a fixed one adds its whole variance to C, and needs no series.
            is_seen = (values > least) | (values == values[-1])
            bases.append(vectors[:, is_seen])
            hidden = vectors[:, ~is_seen].T @ loadings[columns] * (np.arange(len(table)) < len(self.fixed))
            linear.append(hidden.T @ hidden)
        basis, order = linalg.block_diag(*bases), np.concatenate(random)
        own_products, widths = basis.T @ left[np.ix_(order, order)] @ basis, np.array([b.shape[1] for b in bases])
        np.fill_diagonal(own_products, np.maximum(np.diag(own_products), least))
        self.blocks = Blocks(
            widths, own_products[None], np.zeros(1, np.intp), (basis.T @ loadings[order])[None], -table
        )
        self.linear, self.expansions = np.array(linear), list[Series]()

    def series_near(self, log_g: Floats) -> Series:
        nearest = min(self.expansions, key=lambda series: float(series.second_order(log_g)), default=None)
        if nearest is None or nearest.second_order(log_g) > _NEAR:
            self.expansions.append(nearest := Series(self.blocks, log_g, 3))
        return nearest


class _CrossedLikelihood(Likelihood):
    """A likelihood whose series covers every random term."""

    def __init__(self, products: Products, fixed: Sequence[Term], scales: Scales, shared: _RandomPart) -> None:
        super().__init__(products, fixed, scales)
        self.shared, self.is_random = shared, ~self.is_fixed
        # What a unit of each g adds to the table, beyond the series.
        self.linear = np.zeros((len(self.terms), *shared.linear.shape[1:]))
        self.linear[self.is_random] = shared.linear
        for index, part in enumerate(np.hsplit(self.basis[shared.fixed, 1:-1], np.cumsum(self.sizes)[:-1])):
            self.linear[self.blocked + index, :-1, :-1] += part @ part.T

    def series(self, log_g: Floats) -> tuple[Floats, Floats]:
        beyond, log_g = np.maximum(log_g - self.ceiling, 0) @ self.ranks, np.clip(log_g, -100, self.ceiling)
        log_det, negative = self.expansion(log_g[:, self.is_random])
        table = np.tensordot(np.exp(log_g), self.linear, 1) - negative
        of_fixed = np.linalg.slogdet(table[:, :-1, :-1])[1]
        return self.shared.log_det + log_det + of_fixed + beyond, np.linalg.slogdet(table)[1] - of_fixed

    def series_error(self, log_g: Floats) -> Floats:
        # The first term left out is a quarter of the trace of (δF)⁴, which several directions share.
        return _LEAST_ERROR + self.expansion.second_order(log_g[:, self.is_random]) ** 2 / 20

    def expand(self, log_g: Floats, order: int) -> None:
        self.expansion = self.shared.series_near(log_g[self.is_random])

    def visit(self, log_g: Floats) -> None:
        self.expand(log_g, 3)

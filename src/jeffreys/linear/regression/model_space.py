"""The models that a set of terms can make, and their prior probabilities."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

import numpy as np
from numpy.polynomial.legendre import leggauss

from jeffreys.errors import InputError
from jeffreys.numerics.blocks import Floats, Indices, Mask

IMPOSSIBLE = -1e200
"""The log weight of a model that is not allowed. It is finite, so that two such weights can be compared."""
_MOST_CELLS = 2**23
_CELLS_IN_A_BATCH = 2**19


@dataclass(frozen=True)
class ModelSpace:
    """The subsets of the optional terms in which every interaction comes with the terms that it is made of.

    Attributes:
        columns: The design's columns for each optional term. An interaction comes after its parts.
        always: The columns of every model.
        needs: Whether the term of each row needs the term of each column.
        log_odds: The log of the factor by which each column multiplies a model's prior probability, or None for
            the beta-binomial prior, under which every number of terms is equally likely.
    """

    columns: Sequence[Indices]
    always: Indices
    needs: Mask
    log_odds: float | None

    @cached_property
    def widths(self) -> Indices:
        return np.array([len(columns) for columns in self.columns])

    def columns_of(self, held: Mask) -> Indices:
        """The design's columns for the model that holds these optional terms."""
        return np.concatenate([self.always, *(self.columns[term] for term in np.flatnonzero(held).tolist())])

    def sizes(self, held: Mask) -> Indices:
        """The number of columns of the model that each row stands for."""
        return cast(Indices, np.einsum("mt,t->m", held, self.widths) + len(self.always))

    def allows(self, held: Mask) -> Mask:
        """Whether each of these models has the parts of its interactions."""
        wholes = self.needs.any(axis=1)
        return cast(Mask, ~(held[:, wholes] @ self.needs[wholes] & ~held).any(axis=1))

    def every_model(self) -> Mask:
        codes = np.arange(2 ** len(self.columns), dtype="<u4").view(np.uint8).reshape(-1, 4)
        held = np.unpackbits(codes, axis=1, count=len(self.columns), bitorder="little").view(bool)
        return cast(Mask, held[self.allows(held)])

    def by_column(self, values: Any, always: Any) -> Any:
        """Values with one for each term on their last axis, repeated for each of the term's columns."""
        result = np.full((*values.shape[:-1], self.widths.sum() + len(self.always)), always)
        result[..., np.concatenate(self.columns)] = values.repeat(self.widths, axis=-1)
        return result

    def batches(self, held: Mask, cells: Callable[[int], int]) -> Iterator[tuple[Any, Any]]:
        """The positions of models of one size, and their columns. A model of that size takes up so many `cells`."""
        sizes = self.sizes(held)
        for size in np.unique(sizes).tolist():
            alike = np.flatnonzero(sizes == size)
            for models in np.array_split(alike, min(len(alike), 1 + len(alike) * cells(size) // _CELLS_IN_A_BATCH)):
                yield models, np.nonzero(self.by_column(held[models], True))[1].reshape(len(models), size)

    def log_prior(self, terms: Any, size: Any) -> Floats:
        """The log prior probability of an allowed model with so many optional `terms`, and `size` columns in all."""
        if self.log_odds is None:
            return cast(Floats, self._by_number.take(terms) - self._marginals[0])
        return cast(Floats, self.log_odds * (size - len(self.always)) - self._marginals[0])

    @property
    def prior_log_odds(self) -> Floats:
        """Each term's prior log odds of being in the model."""
        return self._marginals[1]

    @cached_property
    def count(self) -> int:
        """The number of allowed models."""
        free, times = np.unique(self._skeletons[1].sum(axis=1), return_counts=True)
        return sum(int(repeats) << int(choices) for choices, repeats in zip(free, times, strict=True))

    @cached_property
    def _by_number(self) -> Floats:
        total = len(self.columns)
        log_factorial = np.append(0, np.cumsum(np.log(np.arange(1, total + 2))))
        return cast(Floats, log_factorial[: total + 1] + log_factorial[total::-1] - log_factorial[-1])

    @cached_property
    def _skeletons(self) -> tuple[Mask, Mask]:
        """Each allowed set of the terms that others need, and the other terms that are then free to enter."""
        needed = self.needs.any(axis=0)
        held: Any = np.zeros((1, len(self.needs)), bool)
        for term in np.flatnonzero(needed):
            grown = held[held[:, self.needs[term]].all(axis=1)]
            grown[:, term] = True
            held = np.concatenate([held, grown])
            if held.size > _MOST_CELLS:
                raise InputError(
                    "Too many terms take part in interactions for their prior probabilities to be summed. "
                    "Put the main effects in always, or use fewer interactions."
                )
        return held, ~needed & (~held @ self.needs.T.astype(np.float32) == 0)

    @cached_property
    def _marginals(self) -> tuple[float, Floats]:
        """The log of the allowed models' total weight, and the terms' log odds.

        Every prior here is a mixture of priors under which terms enter independently, so that the sum over the
        free terms is a product. The beta-binomial mixes over one rate, for which Gauss's rule is exact.
        """
        held, free = self._skeletons
        if self.log_odds is None:
            nodes, weights = leggauss(len(self.columns) // 2 + 1)
            odds = (np.log1p(nodes) - np.log1p(-nodes))[:, None] * np.ones(len(self.columns))
            shares = np.log(weights / 2) + len(self.columns) * np.log((1 - nodes) / 2)
        else:
            odds, shares = self.log_odds * self.widths[None], np.zeros(1)
        inside, outside = np.full((2, len(self.columns)), -np.inf)
        for share, term_odds in zip(shares, odds, strict=True):
            either = np.logaddexp(0, term_odds)
            weight = (share + held @ term_odds + free @ either)[:, None]
            enters = np.where(free, term_odds - either, np.where(held, 0, -np.inf))
            stays_out = np.where(free, -either, np.where(held, -np.inf, 0))
            inside = np.logaddexp(inside, log_sum(weight + enters))
            outside = np.logaddexp(outside, log_sum(weight + stays_out))
        return float(np.logaddexp(inside[0], outside[0])), inside - outside


def log_sum(log_values: Floats) -> Floats:
    """The log of the sum over the first axis."""
    peak = np.maximum(log_values.max(axis=0), -1e300)
    with np.errstate(divide="ignore"):
        return cast(Floats, peak + np.log(np.exp(log_values - peak).sum(axis=0)))

"""Weighted tempered Gibbs sampling of regression models (Zanella and Roberts 2019).

At each step a chain knows every term's probability of inclusion given the others. It flips one term, even a well
supported one, which lets it pass between rival predictors; an importance weight undoes that. g is a part of the
state, so that these probabilities have a closed form.
"""

from abc import ABC, abstractmethod
from copy import copy
from typing import Any, NamedTuple, cast

import numpy as np

from jeffreys.errors import AccuracyError
from jeffreys.linear.least_squares import QRFactor
from jeffreys.linear.regression.model_space import IMPOSSIBLE, ModelSpace
from jeffreys.linear.regression.scores import SlopePrior
from jeffreys.linear.regression.sweep import Sweeps
from jeffreys.numerics.blocks import Floats, Mask

CHAINS = 16
_MOST_TERMS_AT_START = 64
_LARGEST_DRIFT = 1e-3  # in a log Bayes factor; far below the Monte Carlo error of a search


class ChainState(NamedTuple):
    """What each chain, on the first axis, sees from where it stands."""

    unexplained: Floats
    log_weight: Floats
    log_in: Floats
    """The log of each term's probability of inclusion, given the other terms and g."""
    log_out: Floats
    rates: Floats
    """In proportion to the chance of flipping each term, and last of drawing g afresh."""
    mean: Floats
    variance: Floats


class Sampler(ABC):
    """Independent chains over the models, which take their steps together.

    Attributes:
        held: Each chain's model.
        cells: The room that a chain takes up.
        first_length: The steps of a search before it is first asked whether it has converged.
        settling_steps: Those that a chain needs after a term has been taken from it.
        bridging_steps: Those with which a sure term's odds are then weighed.
    """

    space: ModelSpace
    rng: np.random.Generator
    held: Mask
    cells: int
    first_length: int
    settling_steps: int
    bridging_steps: int

    @abstractmethod
    def look(self) -> ChainState:
        """The first half of a step: find each term's probability from where each chain stands."""

    @abstractmethod
    def move(self, state: ChainState) -> None:
        """The second half of a step: go on to the next model."""

    @abstractmethod
    def without(self, terms: Any) -> "Sampler":
        """New chains that start from these. Each lacks one of the `terms` for good, and all that need it."""

    @abstractmethod
    def log_bf(self, held: Mask, unexplained: Floats) -> Floats:
        """The log Bayes factors of visited models, with what their states gave as `unexplained`."""

    def reset(self) -> None:  # noqa: B027
        """Clear any rounding error that has built up."""

    def check(self, unexplained: Floats) -> None:  # noqa: B027
        """Refuse to go on if too much rounding error has built up."""

    def sizes(self) -> Any:
        return self.held @ self.space.widths + len(self.space.always)

    def _lacking(self, terms: Any) -> tuple[Mask, Mask]:
        """For `without`, the term that each new chain may not have, and its model."""
        banned, parents = np.arange(self.held.shape[1]) == terms[:, None], np.arange(len(terms)) % len(self.held)
        return banned, self.held[parents] & ~banned & ~self.space.needs.T[terms]


def starting_models(space: ModelSpace, rng: np.random.Generator) -> Mask:
    """Far apart, so that agreement means something. Chains gain terms faster than they shed them, so none is huge."""
    shares = np.linspace(0, 1, CHAINS) ** 2 * min(1, _MOST_TERMS_AT_START / len(space.columns))
    held = rng.random((CHAINS, len(space.columns))) < shares[:, None]
    return held | held @ space.needs


class Chains(Sampler):
    """The chains of a linear regression."""

    settling_steps, bridging_steps = 150, 350

    def __init__(self, qr_factor: QRFactor, space: ModelSpace, prior: SlopePrior, rng: np.random.Generator) -> None:
        self.qr_factor, self.space, self.prior, self.rng = qr_factor, space, prior, rng
        # One more row and column, of the predictors' means, carries the intercept through the sweeps.
        products = np.pad(qr_factor.r.T @ qr_factor.r, (0, 1))
        products[-1, :-2] = products[:-2, -1] = (qr_factor.means / qr_factor.norms)[:-1]
        self.sweeps = Sweeps(products, CHAINS)
        self.first = np.array([columns[0] for columns in space.columns])
        self.wide = [
            (terms, np.array([space.columns[term] for term in terms.tolist()]))
            for terms in (np.flatnonzero(space.widths == width) for width in set(space.widths.tolist()) - {1})
        ]
        self.needs = space.needs.astype(np.float32) if space.needs.any() else None
        self.held, self.cells = starting_models(space, rng), products.size
        self.first_length = max(3000, 5 * len(self.first))
        self.grid = prior.grid(len(products), qr_factor.r[-1, -1] ** 2)
        self.g = self._draw_g(self._exact_unexplained(), self.sizes())
        self.banned: Any = None

    def without(self, terms: Any) -> "Chains":
        new = copy(self)
        new.banned, new.held = self._lacking(terms)
        new.g, new.sweeps = np.resize(self.g, len(terms)), Sweeps(self.sweeps.products, len(terms))
        return new

    def log_bf(self, held: Mask, unexplained: Floats) -> Floats:
        sizes = self.space.sizes(held)
        score = self.prior.scorer(np.unique(np.maximum(sizes, 1)), unexplained.min(), len(held))
        return score(unexplained, sizes, (0,))[0]

    def _exact_unexplained(self) -> Floats:
        return np.array([self.qr_factor.unexplained(self.space.columns_of(held)) for held in self.held])

    def reset(self) -> None:
        self.sweeps.reset([self.space.columns_of(held) for held in self.held])

    def check(self, unexplained: Floats) -> None:
        """Refuse to go on if rounding has moved a Bayes factor by a thousandth."""
        if not np.all(self.prior.power * abs(unexplained / self._exact_unexplained() - 1) < _LARGEST_DRIFT):
            raise AccuracyError(
                "The predictors are too nearly collinear, or fit too nearly exactly, for the search to keep its "
                "accuracy. Remove near copies, or use at most 25 optional terms."
            )

    def look(self) -> ChainState:
        held, space, g = self.held, self.space, self.g[:, None]
        response, origin, diagonal = self.sweeps.rows(-2), self.sweeps.rows(-1), self.sweeps.diagonal()
        unexplained = response[:, -2:-1]
        gain = response[:, self.first] ** 2 / diagonal[:, self.first]
        for terms, columns in self.wide:
            products = response[:, columns]
            solved = np.linalg.solve(self.sweeps.blocks(columns), products[..., None])
            gain[:, terms] = (products * solved[..., 0]).sum(axis=-1)
        sign = 1 - 2 * held.astype(np.intp)
        number, size, added = held.sum(axis=1, keepdims=True), self.sizes()[:, None], sign * space.widths
        flipped = -self.prior.power * np.log1p(np.maximum(-gain / (unexplained + 1 / g), -1 + 1e-16))
        flipped += space.log_prior(number + sign, size + added) - space.log_prior(number, size)
        flipped -= np.log1p(g) / 2 * added
        if self.needs is not None:
            blocked = np.where(held, held @ self.needs, ~held @ self.needs.T) > 0
            flipped[blocked] = IMPOSSIBLE
        log_odds = sign * flipped
        rest = np.log1p(np.exp(-np.minimum(abs(log_odds), 300)))
        log_in, log_out = np.minimum(log_odds, 0) - rest, np.minimum(-log_odds, 0) - rest
        log_rates = np.zeros((len(held), held.shape[1] + 1))
        log_rates[:, :-1] = np.log(np.exp(np.maximum(log_in, -300)) + 1 / held.shape[1])
        log_rates[:, :-1] -= np.where(held, log_in, log_out)
        if self.needs is not None:
            log_rates[:, :-1][blocked] = -np.inf
        if self.banned is not None:
            log_rates[:, :-1][self.banned] = -np.inf
        peak = log_rates.max(axis=1)
        rates = np.exp(log_rates - peak[:, None]).cumsum(axis=1)
        shrinkage = g / (1 + g)
        noise = (1 + g * unexplained) / (1 + g) / (self.prior.n - 3)
        swept = diagonal[:, :-2] < 0
        mean = shrinkage * np.concatenate([origin[:, -2:-1], response[:, :-2] * swept], axis=1)
        variance = -shrinkage * noise * np.concatenate([origin[:, -1:], diagonal[:, :-2] * swept], axis=1)
        variance[:, :1] += noise / self.prior.n
        return ChainState(
            unexplained[:, 0].copy(), -peak - np.log(rates[:, -1]), log_in, log_out, rates, mean, variance
        )

    def move(self, state: ChainState) -> None:
        terms = self._choose(state.rates)
        redraws = terms == len(self.first)
        if redraws.any():
            self.g[redraws] = self._draw_g(state.unexplained[redraws], self.sizes()[redraws])
            terms[redraws] = 0
        widths = self.space.widths[terms] * ~redraws
        for offset in range(widths.max()):
            self.sweeps.flip(self.first[terms] + offset * (offset < widths), offset < widths)
        self.held[self.sweeps.chains, terms] ^= ~redraws

    def _choose(self, cumulative: Floats) -> Any:
        return (cumulative < (1 - self.rng.random((len(cumulative), 1))) * cumulative[:, -1:]).sum(axis=1)

    def _draw_g(self, unexplained: Floats, sizes: Any) -> Floats:
        left = np.clip(unexplained, 0, 1)
        return cast(Floats, self.grid.g[self._choose(self.grid.posterior(1 - left, left, sizes).cumsum(axis=1))])

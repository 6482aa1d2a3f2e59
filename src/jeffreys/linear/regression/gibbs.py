"""Gibbs sampling of models that must each be fitted, so that a search can afford to meet few of them.

In one step a chain goes through all the terms, and draws each from its probability given the others. It then tries
to trade each term for the one most like it, since it could seldom pass through a model with both or neither.
"""

from collections.abc import Callable
from copy import copy
from typing import Any

import numpy as np
from scipy import special

from jeffreys.linear.regression.chains import ChainState, Sampler, starting_models
from jeffreys.linear.regression.model_space import IMPOSSIBLE, ModelSpace
from jeffreys.numerics.blocks import ZERO, Floats, Mask

_LOOK_AHEAD = 12
"""So many terms are tried in one batch. Those after the first that changes are wasted, but few terms change."""
_RIVALS = 0.5
"""Terms with a weaker correlation than this cannot stand in for each other."""
_MOST_REMEMBERED = 10**6


class Gibbs(Sampler):
    """`log_bf` and `moments` take models as rows. `columns` has a standardised column of each term."""

    first_length, settling_steps, bridging_steps = 60, 4, 16

    def __init__(
        self,
        log_bf: Callable[[Mask], Floats],
        moments: Callable[[Mask], tuple[Floats, Floats]],
        space: ModelSpace,
        columns: Floats,
        rng: np.random.Generator,
    ) -> None:
        self.fit, self.moments, self.space, self.rng = log_bf, moments, space, rng
        self.held, self.known = starting_models(space, rng), dict[bytes, float]()
        self.banned, self.cells = np.zeros_like(self.held), len(columns) ** 2
        likeness = abs(columns @ columns.T / columns.shape[1] - np.eye(len(columns)))
        nearest = likeness.argmax(axis=1).tolist()
        self.rivals = sorted({(min(a, b), max(a, b)) for a, b in enumerate(nearest) if likeness[a, b] > _RIVALS})

    def without(self, terms: Any) -> "Gibbs":
        new = copy(self)
        new.banned, new.held = self._lacking(terms)
        return new

    def log_bf(self, held: Mask, unexplained: Floats = ZERO) -> Floats:
        keys = [row.tobytes() for row in np.packbits(held, axis=1)]
        if len(self.known) > _MOST_REMEMBERED:
            self.known.clear()
        if new := {key: index for index, key in enumerate(keys) if key not in self.known}:
            self.known.update(zip(new, self.fit(held[list(new.values())]).tolist(), strict=True))
        return np.array([self.known[key] for key in keys])

    def _log_weights(self, held: Mask) -> Floats:
        allowed, result = self.space.allows(held), np.full(len(held), IMPOSSIBLE)
        held = held[allowed]
        result[allowed] = self.log_bf(held) + self.space.log_prior(held.sum(axis=1), self.space.sizes(held))
        return result

    def look(self) -> ChainState:
        """Each term's probability is the one from which it is drawn here, as the chain passes it."""
        held, count = self.held, self.held.shape[1]
        log_odds, chance = np.empty(held.shape), self.rng.logistic(size=held.shape)
        here, reached = self._log_weights(held), np.zeros(len(held), np.intp)
        while (reached < count).any():
            chains, ahead = np.nonzero(reached[:, None] + np.arange(_LOOK_AHEAD) < count)
            terms = reached[chains] + ahead
            there = self._log_weights(held[chains] ^ (terms[:, None] == np.arange(count)))
            gain, places = there - here[chains], (chains, terms)
            log_odds[places] = np.where(held[places], -gain, gain)
            changes = np.flatnonzero((gain > chance[places]) & ~self.banned[places])
            moved, first = np.unique(chains[changes], return_index=True)
            reached += _LOOK_AHEAD
            held[moved, terms[changes[first]]] ^= True
            here[moved], reached[moved] = there[changes[first]], terms[changes[first]] + 1
        zeros, log_in, log_out = np.zeros(len(held)), special.log_expit(log_odds), special.log_expit(-log_odds)
        return ChainState(zeros, zeros, log_in, log_out, zeros, *self.moments(held))

    def move(self, state: ChainState) -> None:
        for pair in map(list, self.rivals):
            chains = np.flatnonzero((self.held[:, pair].sum(axis=1) == 1) & ~self.banned[:, pair].any(axis=1))
            traded = self.held[chains]
            traded[:, pair] ^= True
            gain = self._log_weights(traded) - self._log_weights(self.held[chains])
            # Barker's rule, since Metropolis's would make two equal rivals alternate in step.
            taken = gain > self.rng.logistic(size=len(chains))
            self.held[chains[taken]] = traded[taken]

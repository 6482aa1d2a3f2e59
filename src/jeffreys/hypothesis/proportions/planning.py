"""How a test of two proportions is planned: for each count of the control, the counts of the arm that decide it."""

from dataclasses import dataclass
from typing import SupportsFloat, cast, get_args

import numpy as np
from scipy import special

from jeffreys import checks
from jeffreys.errors import InputError
from jeffreys.hypothesis.planning import Region, TwoGroups, Verdicts, chance_of, count_bounds, count_tail, judged
from jeffreys.hypothesis.proportions import kernel
from jeffreys.hypothesis.proportions.analysis import scale_of_lift
from jeffreys.numerics import gamma, two_logits
from jeffreys.numerics.blocks import Floats, Mask, elementwise, scalar
from jeffreys.options import BaselinePrior

_REACH = 6.5
"""In standard deviations of the control's count. Beyond lies a chance of 1e-10."""
_NODES, _FEWER_NODES = 24, 10
_MANY_COUNTS = 500
"""Over so many likely counts of the control, the bounds are nearly straight, and fewer nodes are tried first."""
_TOLERANCE = 1e-4
"""In counts. A bound that is off by this much misplaces one in 10,000 of the outcomes beside it."""
_MOST_TERMS, _FEWEST_TERMS = 2**15, 256
"""Of a sum over the control's counts, for all effects together and for each. Beyond, it takes evenly spaced ones."""
_MOST_LOOKS = 1000


@dataclass(frozen=True, kw_only=True)
class ProportionsPlan(TwoGroups):
    """The effect is the first group's rate over the control's, minus 1."""

    name, symbol, meaning, states, least_n = "proportions", "lift", "relative lift", 2, 1

    baseline: float = np.nan
    scale: float | None = None
    lift: SupportsFloat | None = None
    baseline_prior: BaselinePrior = "jeffreys"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.baseline is ProportionsPlan.baseline:
            raise InputError("To plan a test of two proportions, give baseline, the control's rate.")
        self.settle(baseline=checks.probability("baseline", self.baseline))
        checks.choice("baseline_prior", self.baseline_prior, get_args(BaselinePrior))
        if self.lift is None:
            self.settle(scale=kernel.checked_scale(1 if self.scale is None else self.scale))
        elif self.scale is None:
            self.settle(lift=checks.prior_scale("lift", cast(float, self.lift)))
        else:
            raise InputError("Give the prior as a scale or as a typical lift, not both.")

    def facts(self) -> list[tuple[str, str]]:
        width = f"sd {self.scale:.4g}" if self.lift is None else f"a typical lift of {100 * float(self.lift):.4g}%"
        prior = f"Normal on the log odds ratio, with {width}" + ", truncated to H1" * bool(self.side)
        return [("Test", f"Two proportions, {self.hypotheses()}, at a rate of {self.baseline:.4g}"), ("Prior", prior)]

    @property
    def limits(self) -> tuple[float, float]:
        return -1, 1 / self.baseline - 1

    @property
    def batch(self) -> int:
        return 1

    def standard_error(self, n: Floats) -> Floats:
        return cast(Floats, np.sqrt((1 / self.baseline - 1) * sum(1 / size for size in self.sizes(n))))

    def _log_bf(self, s1: Floats, n1: Floats, s2: Floats, n2: Floats) -> Floats:
        def of_block(s1: Floats, n1: Floats, s2: Floats, n2: Floats) -> Floats:
            scale = scalar(self.scale or 1) if self.lift is None else scale_of_lift(float(self.lift), s1, n1, s2, n2)
            return kernel.log_bf(self.baseline_prior, self.side, scale, s1, n1, s2, n2)

        return elementwise(of_block, s1, n1, s2, n2, block=two_logits.BLOCK)

    def _bounds(self, n: Floats, favoured: int) -> tuple[Floats, Floats]:
        """The control's likely counts, and the two bounds at each. Smooth bounds are interpolated between a few."""
        n1, n2 = self.sizes(n)
        reach = _REACH * np.sqrt(n2 * self.baseline * (1 - self.baseline)) + _REACH
        first, last = np.clip(np.round(n2 * self.baseline + reach * np.array([-1, 1])), 0, n2)
        counts = np.arange(first, last + 1, 1 + (last - first) // _MOST_TERMS)

        def solved(s2: Floats) -> Floats:
            level = scalar(favoured * np.log(self.threshold))
            found = count_bounds(self._log_bf, level, self.side, n1, s2 / n2, n1, s2, n2, near=True)
            return np.clip(found, -1, n1 + 1)

        if len(counts) <= 2 * _NODES:
            return counts, solved(counts)
        for size in (_FEWER_NODES, _NODES) if len(counts) > _MANY_COUNTS else (_NODES,):
            nodes, span = np.polynomial.chebyshev.chebpts2(size), (last - first) / 2
            series = np.polynomial.chebyshev.chebfit(nodes, solved(first + span * (1 + nodes)).T, size - 1)
            if abs(series[-4:]).max() < _TOLERANCE * max(1, span / _MOST_TERMS * 100):
                return counts, np.polynomial.chebyshev.chebval((counts - first) / span - 1, series)
        counts = counts[:: 1 + len(counts) * 8 // _MOST_TERMS]
        return counts, solved(counts)

    def region(self, n: Floats, favoured: int) -> Region:
        found = {size: self._bounds(size, favoured) for size in np.unique(n[n == n])}

        def chance(effect: Floats) -> Floats:
            sizes, rates = np.broadcast_arrays(n, self._rate(effect))
            chances = np.full(sizes.shape, np.nan)
            for size, (counts, bounds) in found.items():
                own, n2 = rates[sizes == size], self.sizes(size)[1]
                step = 1 + len(counts) // max(_FEWEST_TERMS, _MOST_TERMS // len(own) + 1)
                s2, (lower, upper) = counts[::step], bounds[:, ::step]
                rate = scalar(self.baseline)
                height = gamma.log_beta_density(s2 + 1, n2 - s2 + 1, rate, 1 - rate, s2 + 1 - (n2 + 2) * rate)
                given_control = chance_of(favoured, count_tail, lower, upper, size, own[:, None])
                chances[sizes == size] = given_control @ special.softmax(height)
            return chances[()]

        return Region(chance, n * np.nan)

    def _rate(self, effect: Floats) -> Floats:
        return np.minimum(self.baseline * (1 + effect), 1)

    def advance(self, rng: np.random.Generator, state: Floats, before: Floats, n: Floats, effect: Floats) -> Floats:
        for count, old, new, lift in zip(state, self.sizes(before), self.sizes(n), (effect, 0 * effect), strict=True):
            count += rng.binomial(int(new - old), self._rate(lift), len(count))
        return state

    def verdicts(self, looks: Floats) -> Verdicts:
        if len(looks) > _MOST_LOOKS:
            raise InputError(f"This design has {len(looks):,} looks, and the limit is {_MOST_LOOKS:,}. Raise step.")

        def at(look: int, counts: Floats) -> tuple[Mask, Mask]:
            curves = (self._bounds(looks[look], favoured) for favoured in (1, -1))
            return judged(counts[0], *([np.interp(counts[1], s2, bound) for bound in both] for s2, both in curves))

        return at

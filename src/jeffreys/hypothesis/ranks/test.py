"""Orders of values, with a Cauchy prior on their latent effect."""

from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass, replace
from functools import cached_property, partial
from typing import Any, cast

import numpy as np

from jeffreys.hypothesis import base
from jeffreys.hypothesis.means import Contrast
from jeffreys.hypothesis.means_result import SamplesEvidence
from jeffreys.hypothesis.priors import StudentPrior
from jeffreys.hypothesis.ranks import classical
from jeffreys.hypothesis.ranks.curve import Curve, null_error
from jeffreys.hypothesis.ranks.latent import Order
from jeffreys.hypothesis.tally import worded
from jeffreys.hypothesis.ttest.welch import is_unsafe_to_pool
from jeffreys.numerics.blocks import NAN, Floats, choose
from jeffreys.numerics.special import log_cosh
from jeffreys.options import ERROR_MATTERS
from jeffreys.results import words
from jeffreys.results.display import Columns, Value, View, plain
from jeffreys.results.distribution import Distribution, Link, Tabulated, half_line

_FARTHEST = 1e12
"""In prior scales. The prior's mass beyond is negligible, even where the likelihood has levelled off."""


@dataclass(frozen=True)
class RankTest(base.Test):
    """`which` has each test's place in `orders` and `curves`, or NaN for a group that cannot be tested."""

    prior: StudentPrior
    which: Floats
    orders: Sequence[Order]
    curves: Sequence[Curve]
    contrast: Contrast

    def each(self, function: Callable[[Any], float], of: Sequence[Any]) -> Floats:
        """One number for each test."""
        return _picked([*map(function, of)], self.which)

    def describe(self) -> base.Description:
        design, variable, labels, null = astuple(self.contrast)
        title, symbol = ("Rank-sum test", "U") if design == "Two-sample" else ("Signed-rank test", "W")
        typical = f"the typical value of {variable}" if variable else "the typical value"
        if labels and null:
            typical, labels = f"{typical} for {' minus that for '.join(labels)}", ()
        setting = self.contrast.title() + f" against {words.given(null)}" * bool(null), *self.prior.hypotheses()
        unit = "pair" if design == "Paired" else "observation"
        claims = base.claims_of(typical, self.prior.side, null, labels)
        return base.Description(
            title, *setting, str(self.prior), symbol, "δ", "latent effect", unit=unit, counted=True, claims=claims
        )

    def scale_curve(self) -> base.ScaleCurve:
        return base.ScaleCurve(partial(_log_bf, self.curves, self.prior.side), (self.which,))

    def scale_range(self) -> tuple[Floats, Floats]:
        return self.standard_error(), self.each(
            lambda curve: min(abs(curve.peak()), curve.high - curve.low), self.curves
        )

    def statistic(self) -> Floats:
        return self.each(classical.statistic, self.orders)

    def log_p_value(self) -> Floats:
        return self.each(partial(classical.log_p_value, side=self.prior.side), self.orders)

    def estimate(self) -> Floats:
        return self.each(Curve.peak, self.curves)

    def standard_error(self) -> Floats:
        return self.each(null_error, self.orders)

    def posterior(self) -> Distribution:
        return _posterior(self.curves, self.prior.side, self.prior.scale, self.which)


@dataclass(frozen=True, repr=False, eq=False)
class RankEvidence(SamplesEvidence):
    """`Evidence` that also gives the samples' medians and the rank-biserial correlation."""

    test: RankTest
    medians: Floats = NAN
    """Of each sample, on the last axis."""

    def descriptive_columns(self) -> Columns:
        return super().descriptive_columns() | {"median": self.medians.ravel()}

    def observed(self) -> str:
        labels = [f" for {label}" for label in self.test.contrast.labels] or [""]
        return f"The median was {' and '.join(map(str.__add__, words.column(self.medians.tolist()), labels))}."

    def observed_for_paper(self) -> str:
        return self.observed()

    @cached_property
    def rank_biserial(self) -> Value:
        """The share of comparisons that favour the first sample, or the positive sign, less the share against."""
        return self._per_test(self.test.each(classical.rank_biserial, self.test.orders))

    @property
    def pooled(self) -> Value:
        """Whether there were so many distinct values that close neighbours were taken as ties."""
        return self._per_test(self.test.each(lambda curve: curve.pooled, self.test.curves) == 1)

    @cached_property
    def caution(self) -> Value:
        """Where H1 is favoured and the smaller group is the more spread out, if only by a hint in a few values."""
        ratio = self.test.each(classical.spread_ratio, self.test.orders)
        is_small = self.test.each(lambda order: is_unsafe_to_pool(*order.totals[:2]).item(), self.test.orders) == 1
        return self._per_test(worded((ratio > np.where(is_small, 1, ERROR_MATTERS)) & (self.log_bf10 > 0), _UNEVEN))

    def extra_columns(self) -> Columns:
        return {"rank_biserial": self.rank_biserial, "pooled": self.pooled}

    def extra_facts(self) -> list[tuple[str, str]]:
        return [("Observed", f"rank-biserial correlation {words.number(self.rank_biserial)}")]

    def view(self, rows: int = 15) -> View:
        view = super().view(rows)
        notes = [_POOLED] * bool(np.any(self.pooled)) + [_SEPARATED] * bool(np.isinf(self.estimate).any())
        return replace(view, notes=[*view.notes, *notes])


_UNEVEN = (
    "The smaller group is the more spread out, which a test of ranks can mistake for a shift. Compare the result of "
    "ttest, which allows for unequal spreads."
)
_POOLED = (
    "With so many distinct values, those within 0.1 latent standard deviations were taken as ties. That loses about "
    "0.1% of their information."
)
_SEPARATED = (
    "No value goes against the trend, so the ranks set no bound on the effect. Its far end comes from the prior."
)


class _Posterior(Tabulated):
    """Where the likelihood levels off, the Cauchy prior's tail leaves the effect an infinite mean."""

    def mean(self) -> Value:
        curves, which = cast("partial[Any]", self.kernel).args[0], self.args[1]
        side = _picked([curve.level_side for curve in curves], which)
        far = choose(side > 0, self.support[1], self.support[0])
        return plain(choose((side != 0) & np.isinf(far), far + 0 * side, super().mean()))


def _picked(values: list[float], which: Floats) -> Floats:
    return cast(Floats, np.array([*values, np.nan])[np.nan_to_num(which, nan=-1).astype(np.intp)])


def _log_bf(curves: Sequence[Curve], side: int, scale: Floats, which: Floats) -> Floats:
    return cast(Floats, _posterior(curves, side, scale, which).log_total() + abs(side) * np.log(2))


def _posterior(curves: Sequence[Curve], side: int, scale: Floats, which: Floats) -> Tabulated:
    """Over x = asinh δ, in which the prior's tails are short."""
    link = Link(np.sinh, np.arcsinh, log_cosh)
    return _Posterior(partial(_kernel, curves), partial(_edges, curves), (scale, which), half_line(side), link)


def _kernel(curves: Sequence[Curve], x: Floats, scale: Floats, which: Floats) -> Floats:
    effect, which = np.broadcast_arrays(np.sinh(x), which + 0 * scale)
    log_ratio = np.full(effect.shape, np.nan)
    for at in np.unique(which[which == which]):
        log_ratio[which == at] = curves[int(at)](effect[which == at])
    return cast(Floats, log_ratio + log_cosh(x) - np.log(np.pi * scale) - np.log1p((effect / scale) ** 2))


def _edges(curves: Sequence[Curve], scale: Floats, which: Floats) -> list[Floats]:
    marks = [_picked([curve.landmarks[at] for curve in curves], which) for at in range(3)]
    far = _FARTHEST * np.maximum(scale, 1)
    return [np.arcsinh(edge) for edge in (*marks, 0 * scale, scale, -scale, far, -far)]

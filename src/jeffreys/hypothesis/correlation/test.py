"""The test of a Pearson correlation, and the result of any correlation."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import xlog1py

from jeffreys.hypothesis import base
from jeffreys.hypothesis.base import Description
from jeffreys.hypothesis.correlation import kernel, pairs
from jeffreys.hypothesis.means_result import SamplesEvidence
from jeffreys.hypothesis.priors import EffectPrior
from jeffreys.numerics import special
from jeffreys.numerics.blocks import NAN, Floats, choose, scalar
from jeffreys.numerics.concave import find_peak, widening_edges
from jeffreys.numerics.logistic import below_tangent
from jeffreys.paradox.flip import scale_landmarks
from jeffreys.results import words
from jeffreys.results.display import Columns, DataPlot, Value
from jeffreys.results.distribution import Distribution, Link, Tabulated

if TYPE_CHECKING:
    from jeffreys.hypothesis.correlation.kendall import KendallTest

_PERFECT = 1e4
"""Stands for atanh 1. No float tells the tanh of anything within reach of it from 1."""


@dataclass(frozen=True)
class StretchedBeta(EffectPrior):
    """(ρ + 1)/2 ~ Beta(1/κ, 1/κ)."""

    kappa: Floats

    @property
    def width(self) -> Floats:
        return self.kappa

    def name(self) -> str:
        return f"ρ ~ stretched beta of width κ = {words.setting(self.kappa, 'kappa')}"

    def logpdf(self, effect: Floats) -> Floats:
        density = self._log_shape(effect) - special.log_beta_half(1 / self.kappa)
        inside = (self.side * effect >= 0) & (abs(effect) <= 1)
        return np.where(inside, density + abs(self.side) * special.LOG_2, -np.inf)

    def _log_shape(self, effect: Floats) -> Floats:
        return np.asarray(xlog1py(1 / self.kappa - 1, -np.minimum(effect * effect, 1)), float)


@dataclass(frozen=True)
class CorrelationTest(base.Test):
    """An observed correlation, and a prior on the true one."""

    prior: StretchedBeta
    fit: pairs.Fit
    contrast: str = ""
    given: int = 0
    """The number of columns that a partial correlation holds fixed. `fit.n` is already that much smaller."""

    def describe(self) -> Description:
        setting = self.contrast, *self.prior.hypotheses(), str(self.prior)
        name = "partial correlation" if self.given else "correlation"
        return Description(f"{name.capitalize()} test", *setting, "r", "ρ", name, unit="pair", scale_name="κ")

    def worth(self, n: float) -> str:
        """Why `n` pairs count as fewer, or "" if they do not."""
        if self.fit.n >= n - self.given:
            return ""
        return f"heavy tails or uneven spread, so the pairs count as {words.number(float(self.fit.n))} normal ones"

    def scale_curve(self) -> base.ScaleCurve:
        return base.ScaleCurve(partial(kernel.log_bf, self.prior.side), (self.fit.r, self.fit.unexplained, self.fit.n))

    def scale_range(self) -> tuple[Floats, Floats]:
        # The prior's variance is κ/(2 + κ).
        return 2 / self.fit.n, 2 * self.fit.r**2

    def scale_landmarks(self) -> tuple[Floats, Floats, Floats]:
        """Pairs on a line give infinite evidence at every κ from 2/(n − 2) up."""
        n, r, unexplained = self.fit[:3]
        endless = (unexplained == 0) & (self.prior.side * r >= 0)
        curve, (error, effect) = self.scale_curve(), self.scale_range()
        searched = np.where(endless, 0, r)[()], np.where(endless, 1, unexplained)[()], n
        found = scale_landmarks(curve.function, error + 0 * self.prior.kappa, effect, *searched)
        flip, best, scale = (
            choose(endless, *pair) for pair in zip((NAN, scalar(np.inf), 2 / (n - 2)), found, strict=True)
        )
        return flip, best, scale

    def statistic(self) -> Floats:
        return self.fit.r

    def df(self) -> Floats:
        return self.fit.n - 2

    def log_p_value(self) -> Floats:
        _, r, unexplained = self.fit[:3]
        t = abs(r) * np.sqrt(self.df() / (unexplained + (unexplained == 0)))
        return special.log_p_value(
            np.where(unexplained == 0, -np.inf, special.log_t_sf(t, self.df())), r, self.prior.side
        )

    def estimate(self) -> Floats:
        return self.fit.r

    def standard_error(self) -> Floats:
        return 1 / np.sqrt(self.fit.n - 1)

    def posterior(self) -> Distribution:
        n, r, unexplained = self.fit[:3]
        with np.errstate(divide="ignore"):
            far = np.minimum(np.log1p(abs(r)) - np.log(unexplained) / 2, _PERFECT)
        observed = np.where(abs(r) < 0.5, np.arctanh(np.clip(r, -0.5, 0.5)), np.copysign(far, r))[()]
        weights = 2 / self.prior.kappa + 0.5, n - 1.5
        guess = observed * weights[1] / sum(weights)
        peak = find_peak(_derivatives, guess, -abs(observed) - 1, abs(observed) + 1, observed, *weights)
        args = peak * (self.prior.side * peak >= 0), r, observed, *weights
        return Tabulated(_kernel, partial(_edges, self.prior.side), args, self.prior.support, _FISHER)


class CorrelationEvidence(SamplesEvidence):
    """`Evidence` that also says how many normal pairs the data are worth."""

    test: "CorrelationTest | KendallTest"

    @property
    def effective_n(self) -> Value:
        """The sample size that the test used. It is `n`, less any given columns, unless `robust` lowered it."""
        return self._per_test(self.test.fit.n)

    def extra_columns(self) -> Columns:
        return {"effective_n": self.effective_n}

    def extra_facts(self) -> list[tuple[str, str]]:
        return [("Model", worth)] if (worth := self.test.worth(self.n)) else []

    @property
    def claims(self) -> tuple[str, str]:
        names, _, fixed = self.description.contrast.partition(", given ")
        subject, given = names if names and "x" not in self.keys else "the variables", f" given {fixed}" * bool(fixed)
        direction = ("", "positively ", "negatively ")[self.test.prior.side]
        return f"{subject} are uncorrelated{given}", f"{subject} are {direction}correlated{given}"

    def observed(self) -> str:
        return f"The observed correlation was {self.description.statistic} = {words.number(self.estimate)}."

    def sample_size(self) -> str:
        return f"N = {words.given(self.n)}"

    def data_plot(self) -> DataPlot:
        from jeffreys.hypothesis.correlation import plots

        return None if self.row_source is None else plots.of_pairs(self)

    def apa(self) -> str:
        sentence = super().apa()
        return f"{sentence} The data have {worth}." if (worth := self.test.worth(self.n)) else sentence


def _log_tanh_slope(z: Floats) -> Floats:
    return 2 * (special.LOG_2 - np.logaddexp(z, -z))


_FISHER = Link(np.tanh, np.arctanh, _log_tanh_slope)


def _derivatives(z: Floats, observed: Floats, prior_weight: Floats, weight: Floats) -> tuple[Floats, Floats]:
    from_null, from_data = np.tanh(z), np.tanh(z - observed)
    curvature = prior_weight * (1 - from_null**2) + weight * (1 - from_data**2)
    return -prior_weight * from_null - weight * from_data, curvature


def _kernel(z: Floats, peak: Floats, r: Floats, observed: Floats, prior_weight: Floats, weight: Floats) -> Floats:
    """Over z = atanh ρ, Hotelling's density times the prior is a power of cosh z times one of cosh(z − atanh r)."""
    step = z - peak
    shortfalls = below_tangent(prior_weight, 2 * peak, 2 * step) + below_tangent(
        weight, 2 * (peak - observed), 2 * step
    )
    slope = _derivatives(peak, observed, prior_weight, weight)[0]
    return slope * step - shortfalls + kernel.log_hotelling(weight + 1.5, r * np.tanh(z))


def _edges(side: int, peak: Floats, r: Floats, *shape: Floats) -> list[Floats]:
    slope, curvature = _derivatives(peak, *shape)
    return widening_edges(_kernel, peak, 1 / (np.sqrt(curvature) + abs(slope) / 4 + 0.5), side, peak, r, *shape)

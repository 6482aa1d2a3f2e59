"""The test of a correlation, on data and on a reported r."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import xlog1py

from jeffreys import checks
from jeffreys.data.in_memory import Rows, vector
from jeffreys.data.summary import Source
from jeffreys.errors import InputError
from jeffreys.hypothesis import base
from jeffreys.hypothesis.base import Description
from jeffreys.hypothesis.correlation import kernel, pairs
from jeffreys.hypothesis.evidence import Evidence
from jeffreys.hypothesis.priors import EffectPrior
from jeffreys.hypothesis.tally import Tally, blanked, reasons, worded
from jeffreys.numerics import special
from jeffreys.numerics.blocks import NAN, Floats, choose, scalar
from jeffreys.numerics.concave import find_peak, widening_edges
from jeffreys.numerics.logistic import below_tangent
from jeffreys.options import ERROR_MATTERS, Alternative, By, Column, FileOptions
from jeffreys.paradox.flip import scale_landmarks
from jeffreys.results import words
from jeffreys.results.call import records_call
from jeffreys.results.display import Columns, Value
from jeffreys.results.distribution import Distribution, Link, Tabulated

_PERFECT = 1e4
"""Stands for atanh 1. No float tells the tanh of anything within reach of it from 1."""
_HEAVY_TAILS = 6.0
"""Twice the kurtosis of normal data."""
_FEWEST_CARRIERS = 30
"""n/kurtosis values carry a column's variance. With fewer than these, the error of r cannot itself be estimated."""
_EXTREME_VALUES = (
    "A few extreme values decide this correlation, so its interval may be too short. Analyse the logarithms, or use "
    'method="kendall".'
)


@records_call
def correlation(
    x: Column,
    y: Column,
    *,
    data: Any = None,
    kappa: float = 1,
    alternative: Alternative = "two-sided",
    robust: bool = True,
    by: By = None,
    **file: Unpack[FileOptions],
) -> Evidence:
    """The Bayesian test of a Pearson correlation, by the exact likelihood of a bivariate normal sample.

    H0 is ρ = 0 and H1 is (ρ + 1)/2 ~ Beta(1/κ, 1/κ). Rows that lack either value are dropped and counted.

    Args:
        x: The first variable, or with `data` the name of its column.
        y: The second.
        data: A path or a frame.
        kappa: The width of the prior; 1 is uniform.
        alternative: A one-sided test truncates the prior at zero.
        robust: Whether to allow for heavy tails and uneven spread. Where they make the standard error of r 1.25 times
            that of normal data, the pairs count as the smaller normal sample that has the same error.
        by: Run one test for each value of these columns.
        **file: How to read a path; see `FileOptions`.

    Examples:
        >>> result = jf.correlation([1, 2, 3, 4, 5, 6, 7, 8], [2, 1, 4, 3, 7, 8, 6, 9])
        >>> round(result.statistic, 3), round(result.bf10, 1)
        (0.896, 18.6)

    References:
        Ly, Verhagen and Wagenmakers (2016), doi:10.1016/j.jmp.2015.06.004.
    """
    width = base.option("kappa", checks.prior_scale("kappa", kappa), of_data=True)
    analyse = partial(_analyse, StretchedBeta(checks.side(alternative), "ρ", width), checks.flag("robust", robust))
    if x is None or y is None:
        raise InputError("A correlation needs both x and y.")
    if data is not None or by is not None or file:
        from jeffreys.data import table

        return CorrelationEvidence.of_rows(analyse, table.load(data, {"x": x, "y": y}, {}, file, by).source())
    first, second = vector("x", x), vector("y", y)
    if len(first) != len(second):
        raise InputError(f"x and y must have one length, but x has {len(first):,} values and y {len(second):,}.")
    return CorrelationEvidence.of_rows(analyse, Rows({"x": first, "y": second}, {"x": "x", "y": "y"}))


def _analyse(prior: "StretchedBeta", robust: bool, source: Source) -> tuple["CorrelationTest", Tally]:
    fit, cells, faults = pairs.fit_of(source)
    note, failed = reasons(faults)
    fit = pairs.Fit(*blanked(failed, *fit))
    test = CorrelationTest(prior, _discounted(fit, robust), f"{source.names['x']} and {source.names['y']}")
    caution = worded((fit.kurtosis > _HEAVY_TAILS) & (fit.n < _FEWEST_CARRIERS * fit.kurtosis), _EXTREME_VALUES)
    return test, Tally(cells.n, cells.rows - cells.n, 0, cells.keys, note, caution)


def _discounted(fit: pairs.Fit, robust: bool) -> pairs.Fit:
    """The variance of atanh r is 1/(n − 3) for normal data."""
    matters = robust & (fit.inflation > ERROR_MATTERS**2) & (fit.inflation < np.inf)
    return fit._replace(n=3 + (fit.n - 3) / np.where(matters, fit.inflation, 1)[()])


@records_call
def correlation_from_stats(
    r: ArrayLike, n: ArrayLike, *, kappa: ArrayLike = 1, alternative: Alternative = "two-sided"
) -> Evidence:
    """The Bayesian test of `correlation`, from a reported r and its number of pairs. Arrays give a batch.

    Args:
        r: A reported Pearson correlation.
        n: Its number of pairs.

    Examples:
        >>> round(jf.correlation_from_stats(-0.8, 100, alternative="greater").bf10, 4)
        0.0126

    References:
        Ly, Verhagen and Wagenmakers (2016), doi:10.1016/j.jmp.2015.06.004.
    """
    found, size, prior = map(base.option, ("r", "n", "kappa"), kernel.checked(r, n, kappa))
    fit = pairs.Fit(size, found, (1 - found) * (1 + found))
    return Evidence.of(CorrelationTest(StretchedBeta(checks.side(alternative), "ρ", prior), fit), Tally(size))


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
        density = xlog1py(1 / self.kappa - 1, -np.minimum(effect * effect, 1)) - special.log_beta_half(1 / self.kappa)
        inside = (self.side * effect >= 0) & (abs(effect) <= 1)
        return np.where(inside, density + abs(self.side) * special.LOG_2, -np.inf)


@dataclass(frozen=True)
class CorrelationTest(base.Test):
    """An observed correlation, and a prior on the true one."""

    prior: StretchedBeta
    fit: pairs.Fit
    contrast: str = ""

    def describe(self) -> Description:
        setting = self.contrast, *self.prior.hypotheses(), str(self.prior)
        return Description("Correlation test", *setting, "r", "ρ", "correlation", unit="pair", scale_name="κ")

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


class CorrelationEvidence(Evidence):
    """`Evidence` that also says how many normal pairs the data are worth."""

    test: CorrelationTest

    @property
    def effective_n(self) -> Value:
        """The sample size that the test used. It is `n`, unless heavy tails or uneven spread lowered it."""
        return self._per_test(self.test.fit.n)

    def extra_columns(self) -> Columns:
        return {"effective_n": self.effective_n}

    def _worth(self) -> str:
        return f"heavy tails or uneven spread, so the pairs count as {words.number(self.effective_n)} normal ones"

    def extra_facts(self) -> list[tuple[str, str]]:
        return [("Model", self._worth())] if self.effective_n < self.n else []

    def apa(self) -> str:
        sentence = super().apa()
        return f"{sentence} The data have {self._worth()}." if self.effective_n < self.n else sentence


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

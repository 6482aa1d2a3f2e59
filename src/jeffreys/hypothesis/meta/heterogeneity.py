"""Meta-analysis in which each study's true effect is N(δ, τ²).

Given τ, the likelihood of δ is a normal curve, or for t statistics very nearly one, and `effects` integrates it under
any prior. One more integral, over log τ, gives the random-effects model. Its nodes then make the likelihood of δ a
finite mixture, to which the fixed-effect model adds the node τ = 0.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple, cast

import numpy as np
from numpy.polynomial import chebyshev

from jeffreys.errors import AccuracyError
from jeffreys.hypothesis import effects
from jeffreys.numerics.blocks import ZERO, Floats, Indices, elementwise, scalar
from jeffreys.numerics.noncentral import log_likelihood_ratio
from jeffreys.numerics.special import expm1_excess
from jeffreys.options import MEDIUM_SCALE
from jeffreys.results.distribution import Distribution, Link, Tabulated
from jeffreys.results.mixture import NormalMixture

TAU_PER_SCALE = 0.15 / MEDIUM_SCALE
"""The scale of τ's inverse-gamma prior over that of δ's prior (Gronau et al. 2021)."""

Model = Literal["averaged", "fixed", "random"]

_CELLS = 2**14
_REACH = 10.0
"""Standard deviations, beyond which a normal curve is under 1e-21 of its peak."""
_TAIL = 26.0
"""A density that has fallen by this many log units has under 1e-11 of its mass left."""
_DEGREES = (12, 20, 40, 80, 160, 320)
_TOLERANCE = 1e-10
_ROUNDING = 1e-14
_MOST_STEPS = 30
_FLAT = 1e30
"""A normal prior this many times wider than the data is flat to the last digit, even in the tails of two studies."""
_LOG = Link(np.exp, np.log, np.positive)


@dataclass(frozen=True, eq=False)
class Studies:
    """Estimates that are normal about each study's true effect."""

    estimate: Floats
    se: Floats

    def first(self, count: int) -> "Studies":
        return type(self)(*(column[:count] for column in vars(self).values()))

    def log_likelihood(self, effect: Floats, tau: Floats) -> Floats:
        """Up to a constant of the data. Arguments broadcast."""
        return elementwise(self._summed, effect, tau, block=max(1, _CELLS // len(self.se)))

    def _summed(self, effect: Floats, tau: Floats) -> Floats:
        return cast(Floats, self._log_densities(effect[..., None], tau[..., None]).sum(axis=-1))

    def _log_densities(self, effect: Floats, tau: Floats) -> Floats:
        growth = (tau / self.se) ** 2
        return -(((self.estimate - effect) / self.se) ** 2 / (1 + growth) + np.log1p(growth)) / 2

    def pooled(self, tau: Floats) -> tuple[Floats, Floats]:
        """The mean weighted by precision, and its standard error."""
        weights = 1 / (self.se**2 + np.expand_dims(tau, -1) ** 2)
        total = weights.sum(axis=-1)
        return weights @ self.estimate / total, total**-0.5

    def moment_tau(self) -> Floats:
        """DerSimonian and Laird's estimate."""
        if len(self.se) < 2:
            return ZERO
        weights = self.se**-2
        excess = weights @ (self.estimate - self.pooled(ZERO)[0]) ** 2 - (len(weights) - 1)
        # Σw − Σw²/Σw, as a sum over pairs, which does not cancel where one study has nearly all the weight
        return cast(Floats, np.sqrt(max(excess, 0) / (2 * weights[1:] @ (weights.cumsum()[:-1] / weights.sum()))))

    def given(self, tau: Floats, anchors: list[float]) -> "Curves":
        """The likelihood of δ at each τ, exact from its peak to the `anchors`, where a prior may hold δ."""
        centre, width = self.pooled(tau)
        return Curves(centre, width, centre, width, self.log_likelihood(centre, tau)[None])


@dataclass(frozen=True, eq=False)
class TStudies(Studies):
    """t statistics, with their effective sample sizes and degrees of freedom. `se` is the usual approximation."""

    t: Floats
    n: Floats
    df: Floats

    @classmethod
    def of(cls, t: Floats, n: Floats, df: Floats) -> "TStudies":
        return cls(t / np.sqrt(n), np.sqrt((1 + t * t / (2 * df)) / n), t, n, df)

    def _log_densities(self, effect: Floats, tau: Floats) -> Floats:
        """t is exactly √(1 + Nτ²) times a noncentral t."""
        stretch = np.sqrt(1 + self.n * tau * tau)
        t = self.t / stretch
        central = -(self.df + 1) / 2 * np.log1p(t * t / self.df) - np.log(stretch)
        return central + log_likelihood_ratio(effect * (np.sqrt(self.n) / stretch), t, self.df)

    def given(self, tau: Floats, anchors: list[float]) -> "Curves":
        centre, width = self.pooled(tau)
        for _ in range(_MOST_STEPS):  # Newton's method; the likelihood is log-concave
            below, at, above = self.log_likelihood(centre + width * np.array([[-1], [0], [1]]), tau)
            curvature = np.maximum(2 * at - below - above, _TOLERANCE)
            step = (above - below) / (2 * curvature)
            centre, width = centre + width * step, width / np.sqrt(curvature)
            if abs(step).max() < 1:
                break
        low, high = np.minimum(centre, min(anchors)), np.maximum(centre, max(anchors))
        middle, radius = (low + high) / 2, (high - low) / 2 + _REACH * width
        for degree in _DEGREES:
            points = chebyshev.chebpts1(degree + 1)
            effect = middle + radius * points[:, None]
            values = self.log_likelihood(effect, tau)
            series = chebyshev.chebvander(points, degree).T @ (values + ((effect - centre) / width) ** 2 / 2)
            series *= 2 / len(points)
            series[0] /= 2
            if np.all(
                abs(series[-1]) + abs(series[-2]) / 10
                < _TOLERANCE + _ROUNDING * (abs(values).max(axis=0) + self.df.sum())
            ):
                return Curves(centre, width, middle, radius, series)
        raise AccuracyError("The likelihood of these t statistics could not be resolved. Give estimate and se instead.")


class Curves(NamedTuple):
    """Log likelihoods of δ: each a normal curve, plus a Chebyshev series within `radius` of `middle`."""

    centre: Floats
    width: Floats
    middle: Floats
    radius: Floats
    series: Floats

    def at(self, effect: Floats, which: Indices) -> Floats:
        index = which.astype(np.intp)
        normal = -(((effect - self.centre[index]) / self.width[index]) ** 2) / 2
        if len(self.series) == 1:
            return cast(Floats, normal + self.series[0, index])
        local = np.clip((effect - self.middle[index]) / self.radius[index], -1, 1)
        return normal + chebyshev.chebval(local, self.series[:, index], tensor=False)

    def span(self, which: Indices) -> tuple[Floats, Floats, Floats]:
        index = which.astype(np.intp)
        return self.centre[index], self.width[index], _REACH * self.width[index]

    def log_areas(self) -> Floats:
        """Each curve's area, up to a shared constant, were it normal."""
        return self.at(self.centre, np.arange(len(self.centre))) + np.log(self.width)


class Mixture(NamedTuple):
    """The likelihood of δ, averaged over τ's prior."""

    tau: Floats
    log_weight: Floats
    curves: Curves

    def log_ratio(self, effect: Floats) -> Floats:
        def of_block(effect: Floats) -> Floats:
            logs = self.curves.at(effect[..., None], np.arange(len(self.tau))) + self.log_weight
            top = logs.max(axis=-1)
            return cast(Floats, top + np.log(np.exp(np.maximum(logs - top[..., None], -500)).sum(axis=-1)))

        return elementwise(of_block, effect, block=max(1, _CELLS // len(self.tau)))

    def span(self) -> tuple[Floats, Floats, Floats]:
        centres, widths = self.curves.centre, self.curves.width
        best = np.argmax(self.log_weight + self.curves.log_areas())
        return centres[best], widths[best], (abs(centres - centres[best]) + _REACH * widths).max()

    def landmarks(self) -> list[Floats]:
        """The peak of the narrowest curve, and steps out along the tails that large values of τ give."""
        (centre, width, reach), narrowest = self.span(), self.curves.width.argmin()
        steps = width * 4 ** np.arange(2, np.log(reach / width) / np.log(4))
        return [self.curves.centre[narrowest], *(centre - steps), *(centre + steps)]


@dataclass(frozen=True, eq=False)
class Hypothesis:
    """The studies under one hypothesis about δ: its prior truncated to `segments`, or without any, δ = 0."""

    studies: Studies
    prior: effects.Prior
    segments: list[effects.Segment]

    def log_tau_prior(self, log_tau: Floats) -> Floats:
        """The log density of log τ."""
        log_ratio = np.log(TAU_PER_SCALE * self.prior.scale) - log_tau
        return log_ratio - np.exp(log_ratio)

    def tau_limits(self) -> tuple[Floats, Floats, Floats]:
        """The least log τ that matters, a guess at the most probable, and the greatest."""
        typical, count = TAU_PER_SCALE * self.prior.scale, len(self.studies.se)
        farthest = max((abs(self.studies.estimate - at) + self.studies.se).max() for at in self._anchors)
        guess = max(self.studies.moment_tau(), typical / 2)
        return (
            np.log(typical / (2 * (_TAIL + count))),
            np.log(guess),
            np.log(max(farthest, typical)) + 1 + _TAIL / count,
        )

    @property
    def _anchors(self) -> list[float]:
        return [float(np.clip(self.prior.location, *segment)) for segment in self.segments] or [0.0]

    def _log_marginal(self, tau: Floats) -> Floats:
        if not self.segments:
            return self.studies.log_likelihood(ZERO, tau)

        def of_block(tau: Floats) -> Floats:
            curves, which = self.studies.given(np.atleast_1d(tau), self._anchors), np.arange(tau.size, dtype=float)
            found = effects.log_mean_ratio(effects.Likelihood(curves.at, curves.span), self.segments, self.prior, which)
            return found.reshape(tau.shape)[()]

        return elementwise(of_block, tau, block=512)

    def _log_joint(self, log_tau: Floats) -> Floats:
        return self.log_tau_prior(log_tau) + self._log_marginal(np.exp(log_tau))

    def _edges(self) -> list[Floats]:
        low, guess, high = self.tau_limits()
        return [low, *np.clip(guess + np.array([-1.2, 0, 1.2]), low, high), high]

    @cached_property
    def tau(self) -> Tabulated:
        """τ's posterior in the random-effects model."""
        return Tabulated(self._log_joint, self._edges, (), link=_LOG)

    @cached_property
    def _log_fixed(self) -> Floats:
        return self._log_marginal(ZERO)

    def log_evidence(self, model: Model) -> Floats:
        """The log marginal likelihood, up to a constant of the data."""
        if model == "averaged":
            return cast(Floats, np.logaddexp(self._log_fixed, self.tau.log_total()) - np.log(2))
        return self._log_fixed if model == "fixed" else self.tau.log_total()

    def mixture(self, model: Model) -> Mixture:
        tau, log_weight = np.zeros(int(model != "random")), np.zeros(int(model != "random"))
        if model != "fixed":
            log_tau, weight = self.tau.nodes()
            tau, log_weight = (
                np.r_[tau, np.exp(log_tau)],
                np.r_[log_weight, np.log(weight) + self.log_tau_prior(log_tau)],
            )
        return Mixture(tau, log_weight, self.studies.given(tau, self._anchors))


class JeffreysHypothesis(Hypothesis):
    """A flat prior on δ, and the Jeffreys prior of τ, ∝ τ·√Σ(se² + τ²)⁻² (Bodnar et al. 2017)."""

    @classmethod
    def of(cls, studies: Studies) -> "JeffreysHypothesis":
        spread, centre = np.ptp(studies.estimate) + studies.se.max(), studies.pooled(studies.moment_tau())[0]
        return cls(studies, effects.Prior(_FLAT * spread, centre, scalar(effects.NORMAL_DF)), [(-np.inf, np.inf)])

    def log_tau_prior(self, log_tau: Floats) -> Floats:
        shares = 1 / (1 + (self.studies.se / np.exp(log_tau)[..., None]) ** 2)
        return cast(Floats, np.log((shares * shares).sum(axis=-1)) / 2)

    def tau_limits(self) -> tuple[Floats, Floats, Floats]:
        se, count = self.studies.se, len(self.studies.se)
        error = self.studies.pooled(ZERO)[1]
        high = np.log(np.ptp(self.studies.estimate) + se.max()) + 1 + _TAIL / (count - 1)
        return np.log(error) - _TAIL / 2, np.log(max(self.studies.moment_tau(), np.median(se) / count**0.25)), high


@dataclass(frozen=True, eq=False)
class Estimates:
    """The posteriors under one model, and a hypothesis that gives δ one range."""

    hypothesis: Hypothesis
    model: Model

    @cached_property
    def mixture(self) -> Mixture:
        return self.hypothesis.mixture(self.model)

    @cached_property
    def effect(self) -> Distribution:
        mixture, (support,) = self.mixture, self.hypothesis.segments
        likelihood = effects.Likelihood(mixture.log_ratio, mixture.span)
        return effects.posterior(likelihood, support, self.hypothesis.prior, landmarks=mixture.landmarks())

    @cached_property
    def predictive(self) -> Distribution:
        return self.effect if self.model == "fixed" else _predictive(self.mixture, self.hypothesis.prior)

    @cached_property
    def summaries(self) -> dict[str, tuple[float, ...]]:
        """The median and 95% interval of δ, of τ and of a new study's effect."""
        levels = 0.5, 0.025, 0.975
        tau = (0.0, 0.0, 0.0) if self.model == "fixed" else self.hypothesis.tau.quantiles(*levels)
        return {"effect": self.effect.quantiles(*levels), "tau": tau, "predictive": self.predictive.quantiles(*levels)}


def _predictive(mixture: Mixture, prior: effects.Prior) -> Distribution:
    """The true effect of a new study, under the untruncated prior.

    Student's t is a normal whose precision is Gamma(df/2, df/2). Given that precision and τ, and with the curves taken
    as normal, so is the new effect. The trapezoid rule runs over the log of the precision.
    """
    centre, width = mixture.curves.centre, mixture.curves.width
    log_area = mixture.log_weight + mixture.curves.log_areas()
    spread = min(1, float(np.sqrt(2 / prior.df)))
    farthest = ((centre - prior.location) ** 2 + width**2).max() / prior.scale**2
    low = -np.log1p(farthest / prior.df) - 2 * _TAIL / (prior.df + 1) - _REACH * spread
    high = np.log1p(2 * _TAIL / prior.df + _REACH * spread)
    log_precision = (
        np.arange(float(low), float(high), float(spread) / 2)[:, None]
        if prior.df < effects.NORMAL_DF
        else np.zeros((1, 1))
    )
    prior_variance = prior.scale**2 * np.exp(-log_precision)
    total = prior_variance + width**2
    misfit = prior.df * expm1_excess(log_precision) + (centre - prior.location) ** 2 / total + np.log(total)
    mean = (centre * prior_variance + prior.location * width**2) / total
    return NormalMixture.of(log_area - misfit / 2, mean, np.sqrt(prior_variance / total * width**2 + mixture.tau**2))

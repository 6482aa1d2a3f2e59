"""Any shifted t or normal prior on a standardised effect, against a point or an interval, for any likelihood."""

import math
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from jeffreys import checks
from jeffreys.errors import AccuracyError, InputError
from jeffreys.numerics import special
from jeffreys.numerics.blocks import ONE, ZERO, Elementwise, Floats
from jeffreys.numerics.panels import log_integral_between
from jeffreys.results.distribution import Distribution, Tabulated

Segment = tuple[float, float]

_MOST_CANCELLATION = 1e8

NORMAL_DF = 1e150
"""Stands for infinite degrees of freedom: Student's t is then the normal to the last digit."""


class Prior(NamedTuple):
    """(δ − location)/scale follows Student's t."""

    scale: Floats
    location: Floats
    df: Floats


class Hypotheses(NamedTuple):
    """Where H0 and H1 put the effect."""

    side: int
    null_interval: Segment | None = None
    default: bool = True
    """Whether this is a point null against a centred Cauchy prior, which has a faster route."""

    def h1(self) -> list[Segment]:
        lower, upper = self.null_interval or (0.0, 0.0)
        if not (self.side or self.null_interval):
            return [(-math.inf, math.inf)]
        tails = {-1: (-math.inf, lower), 1: (upper, math.inf)}
        return [(low, high) for side, (low, high) in tails.items() if self.side in (0, side) and low < high]


class Likelihood(NamedTuple):
    """`log_ratio(δ, *data)` against δ = 0, and `span(*data)`: its peak, its width, and how far it can reach."""

    log_ratio: Elementwise
    span: Callable[..., tuple[Floats, Floats, Floats]]


def checked(
    scale: ArrayLike, location: ArrayLike, prior_df: ArrayLike, alternative: str, null_interval: ArrayLike | None
) -> tuple[Hypotheses, Prior]:
    """The options that every t test takes."""
    side, scale = checks.side(alternative), checks.prior_scale("scale", scale)
    if null_interval is None and type(location) is type(prior_df) is int and (location, prior_df) == (0, 1):
        return Hypotheses(side), Prior(scale, ZERO, ONE)
    location = checks.within("location", location)
    df = np.minimum(checks.within("prior_df", prior_df, 0.01, math.inf), NORMAL_DF)
    default = null_interval is None and bool(np.all(location == 0) and np.all(df == 1))
    hypotheses = Hypotheses(side, None if null_interval is None else _checked_interval(null_interval), default)
    if not hypotheses.h1():
        raise InputError(f"null_interval {hypotheses.null_interval} leaves no effects for a {alternative!r} H1.")
    return hypotheses, Prior(scale, location, df)


def _checked_interval(null_interval: ArrayLike) -> Segment:
    ends = checks.numbers("null_interval", null_interval)
    if ends.shape != (2,) or not ends[0] < ends[1]:
        raise InputError(f"null_interval must be two numbers, the lower one first, not {ends.tolist()}.")
    checks.within("null_interval", ends[np.isfinite(ends)])
    return float(ends[0]), float(ends[1])


def log_bf(likelihood: Likelihood, hypotheses: Hypotheses, prior: Prior, *data: Floats) -> Floats:
    """log BF10 for one block."""
    h1 = log_mean_ratio(likelihood, hypotheses.h1(), prior, *data)
    if not hypotheses.null_interval:
        return h1
    h0 = log_mean_ratio(likelihood, [hypotheses.null_interval], prior, *data)
    return certified(h1 - h0, h0)


def certified(log_bf: Floats, terms: Floats) -> Floats:
    """`log_bf`, unless it is the difference of `terms` so large that their rounding would show in it."""
    if checks.anywhere(abs(terms) > _MOST_CANCELLATION * np.maximum(1, abs(log_bf))):
        raise AccuracyError("t is too large for this test: both hypotheses' evidence is huge, and their ratio is lost.")
    return log_bf


@np.errstate(invalid="ignore")
def log_mean_ratio(likelihood: Likelihood, segments: list[Segment], prior: Prior, *data: Floats) -> Floats:
    """log of the likelihood ratio's mean under the prior truncated to `segments`.

    On each segment the prior is taken relative to its highest point there, the anchor. Its size at the anchor, which
    can be exp(−1e6) in a far tail, then cancels exactly.
    """
    centre, width, reach = likelihood.span(*data)
    parts = []
    for segment in segments:
        anchor = np.clip(prior.location, *segment)
        # Floats are densest at the origin, so it goes on the narrower of the prior and the likelihood.
        origin = np.where(prior.scale < width, anchor, 0)[()]
        edges = [np.clip(edge, *segment) - origin for edge in _edges(segment, anchor, centre, width, reach)]
        area = log_integral_between(partial(_kernel, likelihood.log_ratio), edges, origin, anchor, *prior, *data)
        parts.append((_log_density(anchor, prior), area, _log_relative_mass(segment, anchor, prior)))
    top = reduce(np.maximum, (height for height, _, _ in parts))
    areas, masses = ([(part[0] - top) + part[index] for part in parts] for index in (1, 2))
    return reduce(np.logaddexp, areas) - reduce(np.logaddexp, masses)


def log_prior(effect: Floats, support: Segment, prior: Prior) -> Floats:
    """The log density of the prior truncated to `support`."""
    anchor = np.clip(prior.location, *support)
    density = _log_relative_density(effect - anchor, anchor, *prior) - _log_relative_mass(support, anchor, prior)
    return np.where((effect >= support[0]) & (effect <= support[1]), density, -np.inf)


def posterior(
    likelihood: Likelihood, support: Segment, prior: Prior, *data: Floats, landmarks: Sequence[Floats] = ()
) -> Distribution:
    """The effect after the data, under the prior truncated to `support`. `landmarks` are further peaks or bends."""
    args = ZERO, np.clip(prior.location, *support), *prior, *data
    edges = partial(_posterior_edges, likelihood.span, support, landmarks)
    return Tabulated(partial(_kernel, likelihood.log_ratio), edges, args, support)


def _edges(segment: Segment, anchor: Floats, centre: Floats, width: Floats, reach: Floats) -> list[Floats]:
    peak = np.minimum(np.maximum(centre, segment[0]), segment[1])
    outer = np.minimum(peak, anchor) - reach, np.maximum(peak, anchor) + reach
    # A batch gains from few panels. One test gains from enough of them to spare a second round of halving.
    steps = (-4, 4) if centre.ndim else (-5.5, -2.5, 2.5, 5.5)
    return [anchor, peak, *(peak + step * width for step in steps), *outer]


def _posterior_edges(
    span: Callable[..., tuple[Floats, Floats, Floats]],
    support: Segment,
    landmarks: Sequence[Floats],
    _: Floats,
    anchor: Floats,
    *rest: Floats,
) -> list[Floats]:
    return [*_edges(support, anchor, *span(*rest[len(Prior._fields) :])), *landmarks]


def _kernel(
    log_ratio: Elementwise,
    x: Floats,
    origin: Floats,
    anchor: Floats,
    scale: Floats,
    location: Floats,
    df: Floats,
    *data: Floats,
) -> Floats:
    return log_ratio(x + origin, *data) + _log_relative_density(x + (origin - anchor), anchor, scale, location, df)


def _log_density(effect: Floats, prior: Prior) -> Floats:
    return special.log_t_pdf((effect - prior.location) / prior.scale, prior.df)


def _log_relative_density(offset: Floats, anchor: Floats, scale: Floats, location: Floats, df: Floats) -> Floats:
    """log of the prior at anchor + offset over the prior at the anchor."""
    step, start = offset / scale, (anchor - location) / scale
    return -(df + 1) / 2 * np.log1p(abs(step * (step + 2 * start)) / (df + start * start))


def _log_relative_mass(segment: Segment, anchor: Floats, prior: Prior) -> Floats:
    """log of the segment's prior mass over the prior's density at the anchor."""
    low, high = segment
    if math.isfinite(low) and math.isfinite(high):
        return log_integral_between(_log_relative_density, [low - anchor, 0 * anchor, high - anchor], anchor, *prior)
    start = (low - prior.location if math.isfinite(low) else prior.location - high) / prior.scale
    return np.log(prior.scale) + special.log_t_tail_ratio(start, prior.df)

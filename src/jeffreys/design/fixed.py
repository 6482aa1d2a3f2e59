"""Designs with a fixed sample size. They invert the Bayes factor for the critical t, and need no simulation."""

from typing import cast

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from jeffreys import checks
from jeffreys.design.critical import LARGEST_N, checked_effect, checked_n, checked_settings, critical_t, sizes
from jeffreys.design.result import Power, Settings
from jeffreys.design.tails import noncentral_cdf
from jeffreys.errors import InputError
from jeffreys.numerics.blocks import Floats, Mask, elementwise
from jeffreys.options import MEDIUM_SCALE, Alternative
from jeffreys.results import words
from jeffreys.results.call import records_call
from jeffreys.results.display import Value, plain

_LADDER = np.unique(np.geomspace(2, LARGEST_N, 120).round())
_USUAL_RUNGS = 28
_SECTIONS = 128


@records_call
def power(
    n: ArrayLike,
    effect: ArrayLike,
    *,
    groups: int = 2,
    threshold: float = 10,
    scale: float = MEDIUM_SCALE,
    alternative: Alternative = "two-sided",
) -> Power:
    """The chances that a t test gives BF10 ≥ threshold, BF01 ≥ threshold, or neither.

    BF10 rises with t, so each is a tail of the noncentral t distribution beyond a critical t. `n` and `effect`
    broadcast.

    Args:
        n: The observations in each group, or the pairs.
        effect: The true standardised effect δ. For pairs it is the mean difference over the sd of the differences.
        groups: 1 for one sample or pairs, 2 for two independent groups of one size.
        threshold: The Bayes factor that counts as compelling, either way.
        scale: The scale of the test's Cauchy prior.
        alternative: The direction of H1.

    Examples:
        >>> jf.design.power([50, 100, 200], 0.5).p_h1.round(3)
        array([0.32 , 0.7  , 0.973])

    References:
        Schönbrodt and Wagenmakers (2018), doi:10.3758/s13423-017-1230-y.
    """
    settings = checked_settings(groups, threshold, scale, alternative)
    size, delta = checked_n("n", n), checked_effect(effect)
    checks.common_shape(n=size, effect=delta)
    return _power(settings, size, delta)


@records_call
def plan(
    effect: ArrayLike,
    *,
    power: ArrayLike = 0.8,
    groups: int = 2,
    threshold: float = 10,
    scale: float = MEDIUM_SCALE,
    alternative: Alternative = "two-sided",
) -> Power:
    """The design of `sample_size`, with all of its chances.

    Args:
        power: The wanted chance of compelling evidence.

    Examples:
        >>> design = jf.design.plan(0.0, threshold=3)
        >>> design.n, round(design.p_misleading, 4)
        (100, 0.0121)
    """
    settings = checked_settings(groups, threshold, scale, alternative)
    delta, target = checked_effect(effect), np.array(checks.probability("power", power), float)[()]
    checks.common_shape(effect=delta, power=target)
    if np.isnan(delta + target).any():
        raise InputError("effect and power must be numbers, not NaN.")
    if np.any(settings.side * delta < 0):
        raise InputError(
            f"No sample size gives evidence for an effect against alternative={alternative!r}. "
            "Change the sign of effect, or the alternative."
        )
    n = elementwise(lambda *pair: _smallest_n(settings, *pair), delta, target, block=1024)
    return _power(settings, n, delta, plain(target))


def sample_size(
    effect: ArrayLike,
    *,
    power: ArrayLike = 0.8,
    groups: int = 2,
    threshold: float = 10,
    scale: float = MEDIUM_SCALE,
    alternative: Alternative = "two-sided",
) -> Value:
    """The smallest n in each group that gives compelling evidence with a chance of at least `power`.

    The evidence is for H1, or for H0 where `effect` is 0. `effect` and `power` broadcast; the other arguments are
    those of `jf.design.power`. A target that no n up to 1e12 reaches raises `InputError`.

    Examples:
        >>> jf.design.sample_size(0.5)
        120

    References:
        Schönbrodt and Wagenmakers (2018), doi:10.3758/s13423-017-1230-y.
    """
    return plan(effect, power=power, groups=groups, threshold=threshold, scale=scale, alternative=alternative).n


def alpha_for(
    n: ArrayLike,
    *,
    groups: int = 2,
    threshold: float = 10,
    scale: float = MEDIUM_SCALE,
    alternative: Alternative = "two-sided",
) -> Value:
    """The significance level at which a rejection also means BF10 ≥ threshold: the p-value of the critical t.

    With `threshold=1`, a significant result never favours H0. The level is 0 where no t reaches the threshold. The
    arguments are those of `power`.

    Examples:
        >>> jf.design.alpha_for([20, 200, 20_000], threshold=3).round(4)
        array([0.0194, 0.0091, 0.0008])

    References:
        Maier and Lakens (2022), doi:10.1177/25152459221080396.
    """
    settings, size = checked_settings(groups, threshold, scale, alternative), checked_n("n", n)
    return plain(_alpha(settings, size, critical_t(settings, size, 1)))


def _power(settings: Settings, n: Floats, effect: Floats, target: Value = None) -> Power:
    t_h1, t_h0 = critical_t(settings, n, 1), critical_t(settings, n, -1)
    chances = _above(settings, n, effect, t_h1), _below(settings, n, effect, t_h0)
    counts = n if np.isnan(n).any() else n.astype(np.int64)
    values = (counts, effect, *chances, t_h1, t_h0, _alpha(settings, n, t_h1))
    return Power(settings, *map(plain, values), target=target)  # type: ignore[misc]


def _alpha(settings: Settings, n: Floats, t: Floats) -> Floats:
    return (1 if settings.side else 2) * special.stdtr(sizes(settings, n)[1], -t)


def _above(settings: Settings, n: Floats, effect: Floats, t: Floats) -> Floats:
    """The chance that the oriented statistic exceeds `t`."""
    effective, df = sizes(settings, n)
    shift = settings.oriented(effect) * np.sqrt(effective)
    upper = noncentral_cdf(df, -shift, -t)
    return upper if settings.side else np.minimum(upper + noncentral_cdf(df, shift, -t), 1)


def _below(settings: Settings, n: Floats, effect: Floats, t: Floats) -> Floats:
    """The chance that it stays below `t`, which keeps its digits where it is small."""
    effective, df = sizes(settings, n)
    shift = settings.oriented(effect) * np.sqrt(effective)
    lower = noncentral_cdf(df, shift, t)
    return lower if settings.side else np.maximum(lower - noncentral_cdf(df, shift, -t), 0)


def _smallest_n(settings: Settings, effect: Floats, target: Floats) -> Floats:
    """Try ever larger n from 2, since power can fall with n before it rises; then divide the step that suffices."""
    shape = np.broadcast(effect, target).shape
    effects, targets = (np.broadcast_to(array, shape).reshape(-1, 1) for array in (effect, target))

    def suffices(n: Floats) -> Mask:
        chance = np.empty((len(effects), n.shape[-1]))
        for rows, favoured, tail in ((effects[:, 0] != 0, 1, _above), (effects[:, 0] == 0, -1, _below)):
            if rows.any():
                own = n if n.ndim == 1 else n[rows]
                chance[rows] = tail(settings, own, effects[rows], critical_t(settings, own, favoured))
        return chance >= targets

    enough = suffices(_LADDER[:_USUAL_RUNGS])
    if not enough.any(axis=1).all():
        enough = np.c_[enough, suffices(_LADDER[_USUAL_RUNGS:])]
    for row in np.flatnonzero(~enough.any(axis=1))[:1]:
        raise InputError(
            f"No sample of up to {LARGEST_N:,.0f} a group reaches a Bayes factor of {words.given(settings.threshold)} "
            f"with power {words.given(targets[row, 0])} at effect {words.given(effects[row, 0])}. "
            "Lower threshold or power, or plan for a larger effect."
        )
    first, rows = enough.argmax(axis=1), np.arange(len(effects))
    low, high = np.r_[1, _LADDER][first], _LADDER[first]
    while (widest := (high - low).max()) > 1:
        sections = int(min(widest, max(2, _SECTIONS // len(rows))))
        grid = np.ceil(np.linspace(low, high, sections + 1, axis=1))
        first = np.c_[suffices(grid[:, 1:-1]), np.ones(len(rows), bool)].argmax(axis=1)
        low, high = grid[rows, first], grid[rows, first + 1]
    return cast(Floats, high.reshape(shape)[()])

"""Designs with a fixed sample size. They invert the Bayes factor for the data that decide, and need no simulation."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Unpack, cast

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from jeffreys import checks
from jeffreys.command import Option
from jeffreys.design.inputs import EffectDistribution, Effects, checked_effects, checked_n, checked_plan
from jeffreys.design.result import Power
from jeffreys.errors import InputError
from jeffreys.hypothesis.planning import LARGEST_N, Plan, PlanOptions
from jeffreys.numerics.blocks import Floats, choose, elementwise, scalar
from jeffreys.numerics.roots import find_root
from jeffreys.results import words
from jeffreys.results.call import records_call
from jeffreys.results.display import Value, plain

Effect = Annotated[ArrayLike | EffectDistribution | None, Option(is_formula=True)]

_FEWEST_TRIED, _MOST_TRIED = 20, 120
"""How many sample sizes, even in log n, are tried before the search narrows."""


@records_call
def power(
    n: ArrayLike, effect: Effect, *, test: str = "t", threshold: float = 10, **options: Unpack[PlanOptions]
) -> Power:
    """The chances that a test gives BF10 ≥ threshold, BF01 ≥ threshold, or neither.

    Each is the probability of the data that reach the threshold, under the statistic's exact distribution. `n` and
    `effect` broadcast.

    Args:
        n: The observations in each group, or the pairs or trials. With `ratio`, those in the first group.
        effect: The true effect: for the t test the standardised δ, else the correlation, the rate or the relative lift.
            It may be a distribution: "normal(mean, sd)", "uniform(low, high)" or "beta(a, b)"; and in Python one of
            SciPy's, a posterior, or the result of `learn_prior`.
        test: One of t, correlation, binomial, proportions, and lift for an experiment on a mean.
        threshold: The Bayes factor that counts as compelling, either way.
        **options: The test's prior and its groups; see `PlanOptions`.

    Examples:
        >>> jf.design.power([50, 100, 200], 0.5).p_h1.round(3)
        array([0.32 , 0.7  , 0.973])

    References:
        Schönbrodt and Wagenmakers (2018), doi:10.3758/s13423-017-1230-y.
    """
    settings = checked_plan(test, threshold, options)
    size, effects = checked_n("n", n, settings), checked_effects(effect, settings)
    checks.common_shape(n=size, effect=effects.shown)
    return power_of(settings, size, effects)


@records_call
def plan(
    effect: Effect,
    *,
    power: ArrayLike = 0.8,
    test: str = "t",
    threshold: float = 10,
    **options: Unpack[PlanOptions],
) -> Power:
    """The design of `sample_size`, with all of its chances.

    Args:
        power: The wanted chance of compelling evidence.

    Examples:
        >>> design = jf.design.plan(0.0, threshold=3)
        >>> design.n, round(design.p_misleading, 4)
        (100, 0.0121)
    """
    settings = checked_plan(test, threshold, options)
    effects, target = checked_effects(effect, settings), _checked_power(power)
    return power_of(settings, _sample_sizes(settings, effects, target), effects, plain(target))


def sample_size(
    effect: Effect,
    *,
    power: ArrayLike = 0.8,
    test: str = "t",
    threshold: float = 10,
    **options: Unpack[PlanOptions],
) -> Value:
    """The smallest n in each group that gives compelling evidence with a chance of at least `power`.

    The evidence is for H1, or for H0 where there is no effect. `effect` and `power` broadcast; the other arguments are
    those of `jf.design.power`. A target that no n up to 1e12 reaches raises `InputError`. The power of a test of counts
    rises like the teeth of a saw, and there this is an n that suffices while n − 1 does not.

    Examples:
        >>> jf.design.sample_size(0.5)
        120

    References:
        Schönbrodt and Wagenmakers (2018), doi:10.3758/s13423-017-1230-y.
    """
    settings = checked_plan(test, threshold, options)
    return plain(_sample_sizes(settings, checked_effects(effect, settings), _checked_power(power)).astype(np.int64))


def alpha_for(n: ArrayLike, *, test: str = "t", threshold: float = 10, **options: Unpack[PlanOptions]) -> Value:
    """The chance of BF10 ≥ threshold where there is no effect.

    For a default t test, a correlation or a lift, that is the significance level at which a rejection also means
    BF10 ≥ threshold. With `threshold=1`, a significant result then never favours H0. The level is 0 where no data reach
    the threshold. The arguments are those of `power`.

    Examples:
        >>> jf.design.alpha_for([20, 200, 20_000], threshold=3).round(4)
        array([0.0194, 0.0091, 0.0008])

    References:
        Maier and Lakens (2022), doi:10.1177/25152459221080396.
    """
    settings = checked_plan(test, threshold, options)
    return plain(settings.region(checked_n("n", n, settings), 1).chance(scalar(settings.null_effect)))


def power_of(settings: Plan, n: Floats, effects: Effects, target: Value = None) -> Power:
    """`power` of checked arguments."""
    for_h1, for_h0 = settings.region(n, 1), settings.region(n, -1)
    shape = np.broadcast(n, effects.shown).shape
    values = np.moveaxis(effects.values.reshape((1,) * (len(shape) - effects.shown.ndim) + effects.values.shape), -1, 0)
    h1, h0, real = for_h1.chance(values), for_h0.chance(values), settings.is_real(values)
    each = h1, h0, choose(real, h1, h0), choose(real, h0, h1)
    chances = (np.minimum(np.moveaxis(chance, 0, -1) @ effects.weights, 1) for chance in each)
    counts = n if np.isnan(n).any() else n.astype(np.int64)
    alpha = for_h1.chance(scalar(settings.null_effect))
    return Power(settings, effects, *map(plain, (counts, *chances, for_h1.critical, for_h0.critical, alpha, target)))


def _checked_power(power: ArrayLike) -> Floats:
    return np.array(checks.probability("power", power), float)[()]


def _sample_sizes(settings: Plan, effects: Effects, target: Floats) -> Floats:
    checks.common_shape(effect=effects.shown, power=target)
    if np.isnan(effects.values).any() or np.isnan(target).any():
        raise InputError("effect and power must be numbers, not NaN.")
    if np.any(settings.side * (effects.shown - settings.null_effect) < 0) and len(settings.borders) == 1:
        raise InputError(
            f"No sample size gives evidence for an effect against alternative={settings.alternative!r}. "
            "Change the sign of effect, or the alternative."
        )
    batch = max(1, settings.batch // len(effects.weights))
    search = partial(_smallest_n, settings, effects, batch)
    return elementwise(search, effects.shown, target, block=1024 if batch > 1 else 1)


def _smallest_n(settings: Plan, given: Effects, batch: int, effect: Floats, target: Floats) -> Floats:
    """Try ever larger n, since power can fall with n before it rises; then divide the step that suffices."""
    shape = np.broadcast(effect, target).shape
    effects, targets = (np.broadcast_to(array, shape).reshape(-1, 1) for array in (effect, target))
    values = given.values[:, None, None] + 0 * targets if given.summary else effects[None]
    real = settings.is_real(values)

    def power_at(n: Floats) -> Floats:
        chance = np.zeros((len(effects), n.shape[-1]))
        for favoured, right in ((1, real), (-1, ~real)):
            nodes, rows = right.any(axis=(1, 2)) & (given.weights > 0), right.any(axis=(0, 2))
            if nodes.any():
                each = settings.region(n if n.ndim == 1 else n[rows], favoured).chance(values[nodes][:, rows])
                chance[rows] += np.tensordot(given.weights[nodes], each, 1)
        return chance

    sizes = np.unique(np.geomspace(settings.least_n, LARGEST_N, np.clip(batch, _FEWEST_TRIED, _MOST_TRIED)).round())
    if batch == 1 and real[given.weights > 0].all():
        # Chance reaches the threshold at most once in `threshold` studies, and an effect adds only so many standard
        # errors. The sizes that fall short even at twice that many are passed over.
        shift = 2 * abs(values - settings.null_effect).max() / settings.standard_error(sizes[:-1])
        sizes = sizes[np.count_nonzero(special.ndtr(special.ndtri(1 / settings.threshold) + shift) < targets) :]
    powers = np.zeros((len(effects), 0))
    while not (reached := (powers >= targets).any(axis=1)).all():
        if not len(untried := sizes[powers.shape[1] :][: 1 + batch // 4]):
            row = reached.argmin()
            raise InputError(
                f"No sample of up to {LARGEST_N:,.0f} a group reaches a Bayes factor of "
                f"{words.given(settings.threshold)} with power {words.given(targets[row, 0])} at effect "
                f"{given.summary or words.given(effects[row, 0])}. "
                "Lower threshold or power, or plan for a larger effect."
            )
        powers = np.c_[powers, power_at(untried)]
    first, rows = (powers >= targets).argmax(axis=1), np.arange(len(effects))
    low, high = np.r_[settings.least_n - 1, sizes][first], sizes[first]
    if batch == 1 and first[0]:
        known = dict(zip(sizes[: powers.size][-2:], powers[0, -2:], strict=True))
        low[0], high[0] = _narrowed(lambda n: power_at(np.array([n])).item(), targets.item(), known)
    while (widest := (high - low).max()) > 1:
        sections = int(min(widest, max(2, batch // len(rows))))
        grid = np.ceil(np.linspace(low, high, sections + 1, axis=1))
        first = np.c_[power_at(grid[:, 1:-1]) >= targets, np.ones(len(rows), bool)].argmax(axis=1)
        low, high = grid[rows, first], grid[rows, first + 1]
    return cast(Floats, high.reshape(shape)[()])


def _narrowed(power_at: Callable[[float], float], target: float, known: dict[float, float]) -> tuple[float, float]:
    """From the power at an n that falls short and one that suffices, two such that are close, in few evaluations."""

    def excess(root_n: Floats) -> Floats:  # on these scales a power curve is nearly straight
        if (n := round(root_n.item() ** 2)) not in known:
            known[n] = power_at(n)
        return np.full(root_n.shape, special.ndtri(np.clip(known[n], 1e-16, 1 - 1e-16)) - special.ndtri(target))

    low, high = np.sqrt(list(known))
    find_root(excess, np.array([low]), np.array([high]), tolerance=0.25 / high**2)
    enough = min(n for n, chance in known.items() if chance >= target)
    return max(n for n in known if n < enough), enough

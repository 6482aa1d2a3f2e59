"""Designs that look at the evidence as the data come in, and stop at a threshold."""

from typing import Unpack

import numpy as np
from numpy.typing import NDArray

from jeffreys import checks
from jeffreys.design.inputs import EffectDistribution, checked_effects, checked_plan
from jeffreys.design.result import SequentialDesign
from jeffreys.errors import InputError
from jeffreys.hypothesis.planning import LARGEST_N, Plan, PlanOptions
from jeffreys.numerics.blocks import Floats
from jeffreys.results.call import records_call

MOST_LOOKS = 100_000
MOST_STUDIES = 10**7
MOST_LOOKS_IN_ALL = 10**10


@records_call
def sequential(
    effect: float | str | EffectDistribution,
    *,
    n_min: int,
    n_max: int,
    step: int = 1,
    test: str = "t",
    threshold: float = 10,
    studies: int = 10_000,
    seed: int = 0,
    **options: Unpack[PlanOptions],
) -> SequentialDesign:
    """Simulate studies that stop as soon as BF10 or BF01 reaches the threshold, or else at `n_max`.

    Each look compares the statistic with the exact critical values for its n. The other arguments are those of `power`.

    Args:
        effect: The true effect, or a distribution from which each study draws its own.
        n_min: The size of each group at the first look.
        n_max: Its size at the last look.
        step: The observations added to each group between looks.
        studies: How many studies to simulate.
        seed: The seed of the simulation.

    Examples:
        >>> design = jf.design.sequential(0.5, n_min=20, n_max=200)
        >>> round(design.p_h1, 2), round(design.mean_n, -1)
        (0.99, 70.0)

    References:
        Schönbrodt, Wagenmakers, Zehetleitner and Perugini (2017), doi:10.1037/met0000061.
    """
    settings = checked_plan(test, threshold, options)
    effects = checked_effects(effect, settings)
    if not effects.summary:
        checks.single("effect", effects.shown)
    first, last = (checks.whole(*end, settings.least_n, LARGEST_N) for end in (("n_min", n_min), ("n_max", n_max)))
    step, seed = checks.whole("step", step, 1), checks.whole("seed", seed)
    studies = checks.whole("studies", studies, 1, MOST_STUDIES)
    if last < first:
        raise InputError(f"n_max must be at least n_min, {first:,}, not {last:,}.")
    count, most = len(range(first, last, step)) + 1, min(MOST_LOOKS, MOST_LOOKS_IN_ALL // studies)
    if count > most:
        raise InputError(
            f"This design has {count:,} looks, and the limit for {studies:,} studies is {most:,}. "
            "Look less often with step, or lower n_max."
        )
    looks = np.append(np.arange(first, last, step), last)
    rng = np.random.default_rng(seed)
    truth = effects.draw(rng, studies, settings)
    n, outcome = _simulate(settings, truth, looks.astype(float), studies, rng)
    return SequentialDesign(settings, effects, looks, step, seed, n, outcome, settings.is_real(truth))


def _simulate(
    settings: Plan, effect: Floats, looks: Floats, studies: int, rng: np.random.Generator
) -> tuple[NDArray[np.int64], NDArray[np.int8]]:
    """Each study's final n and outcome. Only the sufficient statistics of the running studies are drawn."""
    final, outcome = np.full(studies, looks[-1], np.int64), np.zeros(studies, np.int8)
    running, state, verdicts = np.arange(studies), np.zeros((settings.states, studies)), settings.verdicts(looks)
    for look, (before, n) in enumerate(zip(np.r_[0, looks[:-1]], looks, strict=True)):
        for_h1, for_h0 = verdicts(look, settings.advance(rng, state, before, n, effect))
        if (stops := for_h1 | for_h0).any():
            stopped, going = running[stops], ~stops
            final[stopped], outcome[stopped] = n, np.where(for_h1[stops], 1, -1)
            running, state, effect = running[going], state.compress(going, 1), effect[going] if effect.ndim else effect
            if not len(running):
                break
    return final, outcome

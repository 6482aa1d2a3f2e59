"""Designs that look at the evidence as the data come in, and stop at a threshold."""

import numpy as np
from numpy.typing import NDArray

from jeffreys import checks
from jeffreys.design.critical import checked_effect, checked_n, checked_settings, critical_t, sizes
from jeffreys.design.result import SequentialDesign, Settings
from jeffreys.errors import InputError
from jeffreys.numerics.blocks import Floats
from jeffreys.options import MEDIUM_SCALE, Alternative
from jeffreys.results.call import records_call

MOST_LOOKS = 100_000
MOST_STUDIES = 10**7
MOST_LOOKS_IN_ALL = 10**10


@records_call
def sequential(
    effect: float,
    *,
    n_min: int,
    n_max: int,
    step: int = 1,
    groups: int = 2,
    threshold: float = 10,
    scale: float = MEDIUM_SCALE,
    alternative: Alternative = "two-sided",
    studies: int = 10_000,
    seed: int = 0,
) -> SequentialDesign:
    """Simulate studies that stop as soon as BF10 or BF01 reaches the threshold, or else at `n_max`.

    Each look compares t with the exact critical values for its n. The other arguments are those of `power`.

    Args:
        effect: The true standardised effect.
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
    settings = checked_settings(groups, threshold, scale, alternative)
    effect = checks.single("effect", checked_effect(effect))
    first, last = (int(checks.single(name, checked_n(name, n))) for name, n in (("n_min", n_min), ("n_max", n_max)))
    step = int(checks.single("step", checks.count("step", step, 1)))
    studies = int(
        checks.single("studies", checks.within("studies", checks.count("studies", studies, 1), high=MOST_STUDIES))
    )
    checks.single("seed", checks.count("seed", seed))
    if last < first:
        raise InputError(f"n_max must be at least n_min, {first:,}, not {last:,}.")
    count, most = len(range(first, last, step)) + 1, min(MOST_LOOKS, MOST_LOOKS_IN_ALL // studies)
    if count > most:
        raise InputError(
            f"This design has {count:,} looks, and the limit for {studies:,} studies is {most:,}. "
            "Look less often with step, or lower n_max."
        )
    looks = np.append(np.arange(first, last, step), last)
    n, outcome = _simulate(settings, effect, looks.astype(float), studies, np.random.default_rng(int(seed)))
    return SequentialDesign(settings, effect, looks, step, int(seed), n, outcome)


def _simulate(
    settings: Settings, effect: float, looks: Floats, studies: int, rng: np.random.Generator
) -> tuple[NDArray[np.int64], NDArray[np.int8]]:
    """Each study's final n and outcome. Only the sufficient statistics of the running studies are drawn.

    Two groups are rotated into the differences and the sums of their observations, over √2. The differences carry
    the mean, and the sums only add a χ² to the sum of squares.
    """
    final, outcome = np.full(studies, looks[-1], np.int64), np.zeros(studies, np.int8)
    running, noise, squares = np.arange(studies), np.zeros(studies), np.zeros(studies)
    bounds = critical_t(settings, looks, -1), critical_t(settings, looks, 1)
    for n, added, effective, df, lower, upper in zip(
        looks, np.diff(looks, prepend=0), *sizes(settings, looks), *bounds, strict=True
    ):
        surprise = rng.standard_normal(len(running)) / np.sqrt(added) - noise
        noise += surprise * (added / n)
        squares += surprise * surprise * (added * (n - added) / n)
        squares += _chi_square(rng, settings.groups * added - 1 - (settings.groups - 1) * (n == added), len(running))
        t = settings.oriented((noise * np.sqrt(n) + effect * np.sqrt(effective)) / np.sqrt(squares / df))
        stops = (t >= upper) | (t <= lower)
        if stops.any():
            stopped, going = running[stops], ~stops
            final[stopped], outcome[stopped] = n, np.where(t[stops] >= upper, 1, -1)
            running, noise, squares = running[going], noise[going], squares[going]
            if not len(running):
                break
    return final, outcome


def _chi_square(rng: np.random.Generator, df: float, size: int) -> Floats:
    # NumPy's gamma sampler is several times slower than a squared normal.
    return rng.standard_normal(size) ** 2 if df == 1 else 2 * rng.standard_gamma(df / 2, size)

"""The t statistics at which a planned test reaches its threshold."""

from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from jeffreys import checks
from jeffreys.design.result import Settings
from jeffreys.errors import InputError
from jeffreys.hypothesis.ttest import kernel as ttest_kernel
from jeffreys.numerics.blocks import Elementwise, Floats, elementwise, patch, scalar
from jeffreys.numerics.roots import find_root
from jeffreys.options import Alternative

LARGEST_N = 1e12
LARGEST_EFFECT = 100

_FAR = np.arcsinh(checks.LARGEST)
_MOST_SECANTS = 10


def checked_settings(groups: int, threshold: float, scale: float, alternative: Alternative) -> Settings:
    """The options that every design shares."""
    if checks.single("groups", checks.numbers("groups", groups)) not in (1, 2):
        raise InputError(f"groups must be 1, for one sample or pairs, or 2, not {groups!r}.")
    checks.side(alternative)
    return Settings(
        int(groups),
        checks.single("threshold", checks.within("threshold", threshold, 1)),
        checks.single("scale", checks.prior_scale("scale", scale)),
        alternative,
    )


def checked_n(name: str, n: ArrayLike) -> Floats:
    """Sizes of a group, as floats of their own."""
    return np.array(checks.within(name, checks.count(name, n, 2), high=LARGEST_N), float)[()]


def checked_effect(effect: ArrayLike) -> Floats:
    """True standardised effects, as floats of their own."""
    return np.array(checks.within("effect", effect, -LARGEST_EFFECT, LARGEST_EFFECT), float)[()]


def sizes(settings: Settings, n: Floats) -> tuple[Floats, Floats]:
    """The effective sample size and the degrees of freedom, with `n` in each group."""
    return ttest_kernel.design(*[n] * settings.groups)


def critical_t(settings: Settings, n: Floats, favoured: int) -> Floats:
    """Where BF10 reaches the threshold if `favoured` is 1, and where BF01 does if it is -1.

    BF10 rises with `settings.oriented(t)`, and the result is on that scale. It is ±inf where no t gets there.
    """
    level = scalar(favoured * np.log(settings.threshold))
    return elementwise(partial(_solve, abs(settings.side), scalar(settings.scale), level), *sizes(settings, n))


def _solve(side: int, scale: Floats, level: Floats, n: Floats, df: Floats) -> Floats:
    """The root is sought in x = asinh t: by secants from a guess, and within brackets where those do not settle."""

    def excess(x: Floats, n: Floats, df: Floats) -> Floats:
        return ttest_kernel.log_bf(side, np.sinh(x), n, df, scale) - level

    def bracketed(sign: Floats, n: Floats, df: Floats) -> Floats:
        return find_root(excess, 0 * sign, sign * _FAR, n, df, tolerance=1e-11)

    shortfall = -excess(0 * n, n, df)
    sign = np.copysign(1, shortfall)
    # A two-sided Bayes factor is least at t = 0.
    possible = (n == n) & ((sign > 0) | bool(side))
    # Under a wide prior, BF10 grows like (1 + t²/df)^(df/2), and a one-sided one falls like 1/|t|.
    rising = np.arcsinh(np.sqrt(df * np.expm1(np.minimum(2 * abs(shortfall) / df, 100))))
    guess = np.where(possible, np.where(sign > 0, rising, shortfall), np.nan)[()]
    root = patch(guess, possible, partial(_secants, excess), guess, n, df)
    root = patch(root if side else abs(root), np.isnan(root) & possible, bracketed, sign, n, df)
    return np.where(np.isnan(root), sign * np.inf + 0 * n, np.sinh(root))[()]


@np.errstate(all="ignore")
def _secants(function: Elementwise, guess: Floats, *args: Floats) -> Floats:
    """The root near `guess`, or NaN."""
    x, root = np.maximum(guess, -_FAR), guess * np.nan
    value, step = function(x, *args), 0.02 * x
    for _ in range(_MOST_SECANTS):
        x, previous = x - step, value
        value = function(x, *args)
        step = step * value / (previous - value)
        settled = (abs(step) <= 1e-8 * abs(x)) & (abs(value) < 1e-6)
        root = np.where(settled, x - step, root)[()]
        going = ~settled & (abs(x - step) < _FAR)
        if not np.count_nonzero(going):
            break
        step = np.where(going, step, np.nan)[()]
    return root

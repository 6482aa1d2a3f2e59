"""Where a log Bayes factor, as a function of its statistic, crosses a level."""

from functools import partial

import numpy as np

from jeffreys import checks
from jeffreys.numerics.blocks import Elementwise, Floats, choose, patch
from jeffreys.numerics.roots import find_root

_FAR = np.arcsinh(checks.LARGEST)
_MOST_SECANTS = 10
_POINTS = np.linspace(-1, 1, 9)
_LAST_STEP, _NEAR_ZERO = 1e-8, 1e-6
"""Secants converge so fast that a relative step this small leaves about 1e-13, if the function is near zero there."""


def below(
    function: Elementwise, level: Floats, low: Floats, high: Floats, *args: Floats, side: int, near: bool = False
) -> tuple[Floats, Floats]:
    """The x between which `function(x, *args)` is below `level`: ∓inf at `low` and `high`, and (inf, -inf) if none.

    The function only rises if `side` is 1, and only falls if it is -1. Otherwise it has one valley, which is
    `near` 0, within 1, or anywhere.
    """
    low, high, *_ = np.broadcast_arrays(low, high, *args)
    bottom = (low if side > 0 else high) if side else _valley(function, low, high, args, near)
    least = function(bottom, *args)

    def excess(x: Floats, least: Floats, *args: Floats) -> Floats:  # under the root, a parabola is a line
        return np.sqrt(np.maximum(function(x, *args) - least, 0)) - np.sqrt(level - least)

    def ends(end: Floats, bottom: Floats, least: Floats, *args: Floats) -> Floats:
        return find_root(excess, bottom, end, least, *args, tolerance=1e-9)

    signs = np.reshape([-1.0, 1.0], (2,) + (1,) * low.ndim)
    reached = np.broadcast_to(least < level, (2, *low.shape))
    roots = patch(signs * np.nan + low, reached & (signs != -side), ends, np.array([low, high]), bottom, least, *args)
    lower, upper = choose(np.isnan(roots), choose(reached, signs, -signs) * np.inf + 0 * least, roots)
    return lower, upper


def _valley(function: Elementwise, low: Floats, high: Floats, args: tuple[Floats, ...], near: bool) -> Floats:
    """Each round looks at nine points, and keeps the quarter of the range about the lowest."""
    centre, reach = (0 * low, 0 * low + 1) if near else ((low + high) / 2, (high - low) / 2)
    for _ in range(2 if near else 10):
        points = np.clip(centre + np.multiply.outer(_POINTS, reach), low, high)
        centre, reach = np.take_along_axis(points, function(points, *args).argmin(axis=0)[None], 0)[0], reach / 4
    return centre


def rising(excess: Elementwise, one_sided: bool, df: Floats, n: Floats) -> Floats:
    """The t at which `excess(asinh t, n)` is 0, or ±inf. It rises with t, or unless `one_sided` with |t|.

    The root is sought by secants from a guess, and within brackets where those do not settle.
    """

    def bracketed(sign: Floats, n: Floats) -> Floats:
        return find_root(excess, 0 * sign, sign * _FAR, n, tolerance=1e-11)

    shortfall = -excess(0 * n, n)
    sign = np.copysign(1, shortfall)
    possible = (n == n) & ((sign > 0) | one_sided)
    # Under a wide prior, BF10 grows like (1 + t²/df)^(df/2), and a one-sided one falls like 1/|t|.
    upward = np.arcsinh(np.sqrt(df * np.expm1(np.minimum(2 * abs(shortfall) / df, 100))))
    guess = choose(possible, np.where(sign > 0, upward, shortfall), np.nan)
    root = patch(guess, possible, partial(_secants, excess), guess, n)
    root = patch(root if one_sided else abs(root), np.isnan(root) & possible, bracketed, sign, n)
    return choose(np.isnan(root), sign * np.inf + 0 * n, np.sinh(root))


@np.errstate(all="ignore")
def _secants(function: Elementwise, guess: Floats, *args: Floats) -> Floats:
    """The root near `guess`, or NaN."""
    x, root = np.maximum(guess, -_FAR), guess * np.nan
    value, step = function(x, *args), 0.02 * x
    for _ in range(_MOST_SECANTS):
        x, previous = x - step, value
        value = function(x, *args)
        step = step * value / (previous - value)
        settled = (abs(step) <= _LAST_STEP * abs(x)) & (abs(value) < _NEAR_ZERO)
        root = np.where(settled, x - step, root)[()]
        going = ~settled & (abs(x - step) < _FAR)
        if not np.count_nonzero(going):
            break
        step = np.where(going, step, np.nan)[()]
    return root

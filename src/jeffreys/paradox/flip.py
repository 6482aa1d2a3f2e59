"""How a Bayes factor depends on its prior's scale: where it peaks, and where the verdict flips."""

from collections.abc import Callable
from functools import partial
from typing import cast

import numpy as np

from jeffreys import checks
from jeffreys.numerics.blocks import Elementwise, Floats, Mask, as_vectors, elementwise, in_parallel, take
from jeffreys.numerics.roots import find_root

# Log scales in units of the standard error: the limit at zero, then even steps to well past the observed effect.
_VANISHING = -25.0
_GRID = np.linspace(0, 1, 14)[:, None]
_ALWAYS = np.array(True)
_STEP = 1e-3
_NOISE = 1e-9
_BLOCK = 4096
_FALLING = -0.5  # half of the slope, in logs, at which BF10 falls under a wide prior
_BEYOND_SLOPES = 1e9  # rounding hides the slope of a larger log Bayes factor, whose flip scale overflows in any case


def scale_landmarks(
    log_bf: Elementwise,
    error: Floats,
    effect: Floats,
    *args: Floats,
    widest: float = checks.LARGEST,
    centred: Mask = _ALWAYS,
) -> tuple[Floats, Floats, Floats]:
    """The widest scale at which `log_bf(scale, *args)` is 0, the function's maximum, and the scale that gives it.

    `error` and `effect` are a standard error and the observed distance from the prior's centre, in the scale's units.
    Scales up to `widest` are tried. Past that, BF10 is taken to fall as 1/scale if it already does, as it does for
    every prior that is wide beside its likelihood. Where the prior is `centred` on a point null, BF10 tends to 1 as
    the scale vanishes, so the maximum is at least 0.
    """
    shape = np.broadcast_shapes(*(np.shape(array) for array in (error, effect, *args)))
    error, effect = (np.broadcast_to(array, shape).ravel() for array in (error, effect))
    args = as_vectors(args, shape)
    found = np.empty((3, error.size))

    def curve(log_scale: Floats, *args: Floats) -> Floats:
        return elementwise(log_bf, np.exp(log_scale), *args)

    def fill(start: int) -> None:
        part = slice(start, start + _BLOCK)
        found[:, part] = _search(curve, error[part], effect[part], take(args, part), np.log(widest))

    in_parallel(fill, range(0, error.size, _BLOCK))
    flip, best, best_scale = (row.reshape(shape)[()] for row in found)
    limit = centred & (best <= 0)
    return flip, np.where(limit, 0, best)[()], np.where(limit, 0, best_scale)[()]


def _search(
    curve: Callable[..., Floats], error: Floats, effect: Floats, args: tuple[Floats, ...], log_widest: float
) -> tuple[Floats, Floats, Floats]:
    first, last = np.log(error) - 5, np.minimum(np.log(np.fmax(error, abs(effect))) + 4, log_widest - 1)
    grid = np.vstack([np.log(error) + _VANISHING, first + (last - first) * _GRID, log_widest + 0 * last])
    values = curve(grid, *args)
    tests, top = np.arange(len(error)), np.argmax(np.nan_to_num(values, nan=-np.inf), axis=0)
    best, at = values[top, tests], grid[top, tests]

    rises = np.flatnonzero(best > values[0] + _NOISE)
    if rises.size:
        around = np.clip(top[rises] + [[-1], [1]], 0, len(grid) - 1)
        peak = find_root(partial(_slope, curve), *grid[around, rises], *take(args, rises), tolerance=1e-7)
        at[rises] = np.where(np.isnan(peak), at[rises], peak)
        best[rises] = np.maximum(best[rises], curve(at[rises], *take(args, rises)))
    best[abs(best) < _NOISE] = 0

    flip = np.full(len(error), np.nan)
    crosses = np.flatnonzero((best > 0) & (values[-1] <= 0))
    if crosses.size:
        start = np.maximum(at, np.where(values > _NOISE, grid, -np.inf).max(axis=0))
        end = np.where(grid > start, grid, np.inf).min(axis=0)
        flip[crosses] = find_root(curve, start[crosses], end[crosses], *take(args, crosses), tolerance=1e-11)
    beyond = np.flatnonzero(values[-1] > 0)
    if beyond.size:
        falls = _slope(curve, grid[-1, beyond] - 1, *take(args, beyond)) < _FALLING
        flip[beyond] = np.where(falls | (values[-1, beyond] > _BEYOND_SLOPES), log_widest + values[-1, beyond], np.nan)
    best_scale = np.where(np.isnan(best), np.nan, 0)
    best_scale[rises] = np.exp(at[rises])
    with np.errstate(over="ignore"):
        return np.exp(flip), best, best_scale


def _slope(curve: Callable[..., Floats], log_scale: Floats, *args: Floats) -> Floats:
    below, above = curve(log_scale + np.array([[-_STEP], [_STEP]]), *args)
    return cast(Floats, (above - below) / (2 * _STEP))

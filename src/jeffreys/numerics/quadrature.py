"""The integration engine: a trapezoid rule in log space that checks its own error, for one integral or a block.

The rule runs over a variable τ in which the integrand dies off doubly exponentially. Its error is then the
integrand's Fourier transform at frequency 2π/step, which falls exponentially with the frequency. The transform is
measured near π/step, with both phases so that it cannot be small by luck, and the error is about its square.

Kernels see nodes on the first axis and tests on the last, so scalars and vectors of parameters broadcast alike.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import cast

import numpy as np

from jeffreys.checks import anywhere
from jeffreys.errors import AccuracyError
from jeffreys.numerics.blocks import ZERO, Elementwise, Floats, patch, scalar, take

TOLERANCE = 1e-10
"""The bound on the error of a log integral, relative to max(1, |log integral|)."""

_STEP = 0.25
_FREQUENCY = 0.9 * np.pi
_ERROR_POWER = 1.9  # 2π/_FREQUENCY is 2.2; the margin covers transforms that fall more slowly
_ROUNDING = 1e-14  # of a kernel whose terms are as large as the integral's log; no grid can remove it
_CELLS = 2**14  # kernel values held at once: they stay in the processor's cache
_MOST_NODES = 2**17
_MOST_WIDENINGS = 5
_FEW = 256
"""Up to so many integrals share the longest grid, since sorting them by length costs more than it saves."""


@dataclass(frozen=True, eq=False)
class _Rule:
    """A change of variable, and the τ to begin with for an integrand that reaches a given distance."""

    nodes: Callable[[Floats], tuple[Floats, Floats]]
    limits: Callable[[float], tuple[float, float]]


_HALF_LINE = _Rule(lambda tau: (tau - np.exp(-tau), 1 + np.exp(-tau)), lambda reach: (-3.25, reach))
_WHOLE_LINE = _Rule(lambda tau: (3 * np.sinh(tau / 2), 1.5 * np.cosh(tau / 2)), lambda reach: (-reach, reach))


def log_integral_positive(kernel: Elementwise, low: Floats, high: Floats, *args: Floats) -> Floats:
    """log ∫ exp(kernel(u, log u, *args)) d(log u) over u > 0.

    Nodes are even in log u between `low` and `high`, so all of the integrand's peaks and bends belong there. Below
    `low` it should fall like a power of u, and at `high` it should be negligible; the range grows if it is not.
    """
    log_low = np.log(low)
    return _integrate(partial(_on_half_line, kernel), _HALF_LINE, np.log(high) - log_low, (low, log_low, *args))


def log_integral_line(kernel: Elementwise, centre: Floats, width: Floats, *args: Floats) -> Floats:
    """log ∫ exp(kernel(x, *args)) dx over the real line, for one peak of about this centre and standard deviation."""
    reach = scalar(3.5)
    return _integrate(partial(_on_whole_line, kernel), _WHOLE_LINE, reach, (centre, width, *args)) + np.log(width)


def _on_half_line(kernel: Elementwise, x: Floats, exp_x: Floats, low: Floats, log_low: Floats, *args: Floats) -> Floats:
    return kernel(exp_x * low, x + log_low, *args)


def _on_whole_line(kernel: Elementwise, x: Floats, _: Floats, centre: Floats, width: Floats, *args: Floats) -> Floats:
    return kernel(centre + width * x, *args)


@cache
def _grid(rule: _Rule, reach: float, halvings: int, widenings: int) -> tuple[Floats, Floats, Floats]:
    """Nodes x, exp(x), and rows of weights: the integral, its transform's two phases, and the two ends."""
    first, last = rule.limits(reach)
    step, margin = _STEP / 2**halvings, 2**widenings - 1
    index = np.arange(round((first - min(margin, 0.6 * widenings**1.2)) / step), round((last + margin / 2) / step) + 1)
    x, jacobian = rule.nodes(index * step)
    phase = _FREQUENCY * index
    ends = ((index == index[0]) | (index == index[-1])) * 2.0**halvings / 4
    with np.errstate(over="ignore"):
        return x, np.exp(x), step * jacobian * np.array([np.ones_like(x), np.cos(phase), np.sin(phase), ends])


def _integrate(kernel: Elementwise, rule: _Rule, reach: Floats, args: tuple[Floats, ...]) -> Floats:
    """Integrate each element on the shortest grid that covers its reach."""
    reach = np.ceil(np.fmax(reach, 3.0) * 2) / 2
    with np.errstate(all="ignore"):
        if reach.size <= _FEW:
            return _refine(kernel, rule, float(reach.max(initial=3) if reach.ndim else reach), 0, 0, *args)
        result = np.empty(reach.shape)
        for length in np.unique(reach):
            chosen = np.flatnonzero(reach == length)
            result[chosen] = _refine(kernel, rule, float(length), 0, 0, *take(args, chosen))
    return result


def _refine(kernel: Elementwise, rule: _Rule, reach: float, halvings: int, widenings: int, *args: Floats) -> Floats:
    """Sum on one grid, and again on a finer or a wider one for the elements that fail the check."""
    x, exp_x, weights = _grid(rule, reach, halvings, widenings)
    if len(x) > _MOST_NODES or widenings > _MOST_WIDENINGS:
        raise AccuracyError("An integral did not reach its tolerance. The inputs are beyond what can be certified.")
    size = max([array.size for array in args if array.ndim], default=None)
    if size is None:
        peak, sums = _weighted_sums(kernel(x, exp_x, *args), weights)
    else:
        peak, sums, width = np.empty(size), np.empty((4, size)), max(1, _CELLS // len(x))
        for start in range(0, size, width):
            part = slice(start, start + width)
            peak[part], sums[:, part] = _weighted_sums(kernel(x[:, None], exp_x[:, None], *take(args, part)), weights)
    total, cosine, sine, ends = sums[0], sums[1], sums[2], sums[3]  # quicker than unpacking
    value = peak + np.log(total)
    size_of_log = abs(value)
    # Capped, as a rule that is wrong by more than this is too coarse to judge itself.
    allowed = TOLERANCE * (1 + size_of_log / (1 + 1e-6 * size_of_log)) / 2
    transform = (cosine * cosine + sine * sine) / (total * total)
    rough = transform ** (_ERROR_POWER / 2) > allowed + _ROUNDING * size_of_log
    short = ends > allowed * total
    if not anywhere(rough | short | (value != value)):
        return cast(Floats, value)
    if np.any(np.isnan(value) & ~np.isnan(sum(args, ZERO))):
        raise AccuracyError("An integrand could not be evaluated. The inputs are beyond what can be certified.")
    again = partial(_refine, kernel, rule, reach)
    value = patch(value, rough & ~short, partial(again, halvings + 1, widenings), *args)
    return patch(value, short, partial(again, halvings, widenings + 1), *args)


def _weighted_sums(log_values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    peak = np.maximum.reduce(log_values)
    shifted = log_values - peak
    # exp is slow where it underflows
    np.maximum(shifted, -500.0, out=shifted)
    return peak, weights @ np.exp(shifted, out=shifted)

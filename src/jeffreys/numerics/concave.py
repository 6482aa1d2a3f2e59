"""The peak of a log-concave integrand, the area of one tail, and how far the tails reach."""

from collections.abc import Callable
from functools import partial

import numpy as np

from jeffreys.errors import AccuracyError
from jeffreys.numerics.blocks import Elementwise, Floats, patch, scalar
from jeffreys.numerics.quadrature import log_integral_positive

Derivatives = Callable[..., tuple[Floats, Floats]]

_SHORTFALL = 1e-6
_MOST_STEPS = 250
_NEGLIGIBLE = 36
_WORTH_THINNING = 256  # in a smaller batch, leaving out the settled peaks costs more than it saves


def find_peak(derivatives: Derivatives, x: Floats, low: Floats, high: Floats, *args: Floats) -> Floats:
    """Where a log density peaks between `low` and `high`, by Newton's method from `x`, bisecting where that strays.

    `derivatives(x, *args)` gives the slope and minus the second derivative. The result is a centre to integrate about:
    its log density is within about 1e-6 of the greatest, and far closer unless the top is flat.
    """
    with np.errstate(all="ignore"):
        return _climb(derivatives, _MOST_STEPS, x, low, high, *args)


def _climb(derivatives: Derivatives, steps: int, x: Floats, low: Floats, high: Floats, *args: Floats) -> Floats:
    for left in range(steps, 0, -1):
        slope, curvature = derivatives(x, *args)
        step = slope / (curvature + 1e-300)
        moving = (step * slope > _SHORTFALL) & (high - low > 1e-14 * abs(x))
        settled, count = x + step * (abs(step) < 1), np.count_nonzero(moving)
        if not count:
            return settled
        rises = slope > 0
        low, high, x = np.where(rises, x, low), np.where(rises, high, x), x + step
        # A long search may be swinging about the peak, so every third step of one halves the bracket.
        trusted = (x > low) & (x < high) & (left > _MOST_STEPS - 8 or left % 3 > 0)
        x = np.where(moving, np.where(trusted, x, (low + high) / 2), settled)[()]
        if moving.size > _WORTH_THINNING and 2 * count < moving.size:
            return patch(x, moving, partial(_climb, derivatives, left - 1), x, low, high, *args)
    raise AccuracyError("The peak of an integrand was not found. The inputs are beyond what can be certified.")


def log_falling_area(kernel: Elementwise, rate: Floats, curvature: Floats, *args: Floats) -> Floats:
    """log ∫ exp(kernel(x, *args)) dx over x > 0, for a kernel that starts like −rate·x − curvature·x²/2.

    The variable is about that quadratic itself, in which a normal tail is no steeper than an exponential one.
    """
    reach = scalar(0.5), scalar(44)
    return log_integral_positive(partial(_in_depth, kernel), *reach, rate + np.sqrt(curvature), 2 * curvature, *args)


def _in_depth(kernel: Elementwise, u: Floats, log_u: Floats, rate: Floats, twice: Floats, *args: Floats) -> Floats:
    slope = np.sqrt(rate * rate + twice * u)
    return kernel(2 * u / (rate + slope), *args) + (log_u - np.log(slope))


def widening_edges(kernel: Elementwise, centre: Floats, width: Floats, side: int, *args: Floats) -> list[Floats]:
    """Edges for `panels.tabulate`: steps out from a peak, ever longer, until `kernel(x, *args)` is negligible.

    A `side` of 1 or -1 says that the density is cut off somewhere on the other side, so a tail there may be a rise.
    """
    width = np.minimum(width, 2.0)
    centre = np.atleast_1d(centre + 0 * width)
    direction = np.array([[-1.0], [1.0]])
    edges, distance = [centre], direction * 9 * width
    floor = kernel(centre, *args) - _NEGLIGIBLE
    edges += list(centre + distance * 0.4)
    for _ in range(_MOST_STEPS):
        edges += list(centre + distance)
        height = kernel(centre + distance, *args)
        further = (height > floor) & ((direction * side >= 0) | (height < floor + _NEGLIGIBLE + 1))
        if not further.any():
            return edges
        distance = np.where(further, 2.5 * distance, distance)
    raise AccuracyError("A posterior's tail does not fall off. The inputs are beyond what can be certified.")

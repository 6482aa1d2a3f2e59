"""The sufficient statistics of one or two samples, and their reduction from arrays."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from jeffreys import checks
from jeffreys.errors import InputError
from jeffreys.numerics.blocks import Floats

ROUNDING = 4 * np.finfo(float).eps
"""Values that differ by less than this share of their size are equal but for rounding."""

_MOST_LOOKS = 2000


class Moments(NamedTuple):
    """One sample. `sd` is 0 where the values are constant, and `mean` is not finite where one is infinite."""

    n: Floats
    mean: Floats
    sd: Floats
    skew: Floats = np.nan
    """The third central moment over the second to the power 3/2; NaN where it is unknown."""


@dataclass(frozen=True)
class Samples:
    """One sample, or two, for each group."""

    arms: tuple[Moments, ...]
    variable: str
    """The measured column; empty where the arms are columns of their own."""
    labels: tuple[str, ...]
    """The two things compared, or none."""
    dropped: Any
    excluded: Any = 0
    keys: dict[str, NDArray[Any]] = field(default_factory=dict)
    faults: tuple[tuple[Any, str], ...] = ()
    """Conditions under which a group cannot be tested, each with its reason."""
    running: Callable[[], tuple[Moments, ...]] | None = None
    """The arms as the rows came in."""


def vector(name: str, values: ArrayLike) -> Floats:
    """One sample as floats of its own, which later changes to the caller's array cannot reach."""
    if isinstance(values, str):
        raise InputError(f"{name} is the text {values!r}. To name a column, also give data=.")
    array = np.array(checks.numbers(name, values), float)
    if array.ndim != 1:
        raise InputError(f"{name} must be one-dimensional, not of shape {array.shape}. For many tests, use by=.")
    return array


def from_arrays(x: ArrayLike, y: ArrayLike | None, paired: bool) -> Samples:
    """The samples of one test."""
    arrays = [vector("x", x)] if y is None else [vector("x", x), vector("y", y)]
    magnitude = 0.0
    if paired:
        if len(arrays[0]) != len(arrays[1]):
            raise InputError(f"Paired samples must have one length, but x has {len(arrays[0])} and y {len(arrays[1])}.")
        magnitude, arrays = np.fmax.reduce(abs(arrays[0]), initial=0), [differences(*arrays)]
    kept = [array[array == array] if np.isnan(array).any() else array for array in arrays]
    dropped = sum(map(len, arrays)) - sum(map(len, kept))
    arms = tuple(moments_of(array, magnitude) for array in kept)
    return Samples(arms, "", () if y is None else ("x", "y"), dropped, running=partial(_side_by_side, *kept))


@np.errstate(invalid="ignore", over="ignore")
def differences(x: Floats, y: Floats) -> Floats:
    """x − y, infinite where both are: inf − inf is NaN, which would count as missing."""
    return np.where(np.isinf(x), np.inf, x - y)


def moments_of(values: Floats, magnitude: float = 0) -> Moments:
    """One sample without missing values. For differences, `magnitude` is the size of what was subtracted."""
    n = np.float64(len(values))
    if not n:
        return Moments(n, n * np.nan, n * np.nan)
    low, high = np.minimum.reduce(values), np.maximum.reduce(values)
    if not (np.isfinite(low) and np.isfinite(high)):
        return Moments(n, n * np.inf, n * np.nan)
    half_range, middle = high / 2 - low / 2, high / 2 + low / 2
    if 2 * half_range <= ROUNDING * max(magnitude, abs(middle)):
        return Moments(n, middle, 0 * n)
    scaled = values - middle
    scaled /= half_range  # so that no square overflows or underflows
    mean = np.add.reduce(scaled) / n
    scaled -= mean
    squares = scaled @ scaled
    skew = np.einsum("i,i,i", scaled, scaled, scaled) * np.sqrt(n) / squares**1.5
    return Moments(n, middle + half_range * mean, half_range * np.sqrt(squares / (n - 1)), skew)


def _side_by_side(*arrays: Floats) -> tuple[Moments, ...]:
    """Separate arrays have no common order, so they are taken to grow in proportion."""
    order = np.argsort(np.concatenate([(np.arange(len(a)) + 0.5) / len(a) for a in arrays]), kind="stable")
    arm = np.repeat(range(len(arrays)), [len(array) for array in arrays])
    return running_moments(np.concatenate(arrays)[order], arm[order], len(arrays))


def looks(size: int) -> NDArray[np.intp]:
    """The rows after which the evidence is shown: all of them, or a spread that is dense at the start."""
    if size <= _MOST_LOOKS:
        return np.arange(size)
    spread = np.r_[np.geomspace(1, size, _MOST_LOOKS // 2), np.linspace(1, size, _MOST_LOOKS // 2)]
    return np.unique(np.round(spread) - 1).astype(np.intp)


def running_moments(values: Floats, arm: NDArray[np.intp], arms: int) -> tuple[Moments, ...]:
    """Each arm's moments at each of the `looks`."""
    at, result = looks(len(values)), []
    for index in range(arms):
        own = values[arm == index]
        unit = np.ptp(own) or 1.0
        shifted, n = (own - own[0]) / unit, np.arange(1.0, len(own) + 1)
        mean = shifted.cumsum() / n
        squares = np.maximum((shifted * shifted).cumsum() - n * mean * mean, 0)
        seen = (arm == index).cumsum()[at]
        sd = unit * np.sqrt(squares / np.maximum(n - 1, 1))
        result.append(Moments(seen.astype(float), np.r_[np.nan, own[0] + unit * mean][seen], np.r_[np.nan, sd][seen]))
    return tuple(result)

"""Apply an elementwise function to a batch in blocks, so that working memory does not grow with the batch."""

import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, SupportsFloat, TypeAlias, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from jeffreys.checks import Numbers, anywhere, floats

Floats: TypeAlias = NDArray[np.float64]
"""An array of floats. For one test it is a NumPy scalar, which behaves as an array with no axes; see `scalar`."""

Mask: TypeAlias = NDArray[np.bool_]
Indices: TypeAlias = NDArray[np.intp]
Elementwise = Callable[..., Floats]

BLOCK = 2**15
_WORTH_COMPARING = 1024  # in a smaller array, looking for one shared value costs more than it saves
_worker = threading.local()


scalar = cast(Callable[[SupportsFloat], Floats], np.float64)
"""One number as `Floats`. It has an array's attributes and operators, and is several times quicker to compute with."""

ZERO, ONE, NAN = scalar(0), scalar(1), scalar(np.nan)


def choose(condition: ArrayLike, if_true: ArrayLike, if_false: ArrayLike) -> Floats:
    """`np.where`, which gives a scalar for scalars, and for those takes a tenth of the time."""
    if type(condition) is np.bool_ and isinstance(if_true, (float, int)) and isinstance(if_false, (float, int)):
        return scalar(if_true if condition else if_false)
    chosen: Floats = np.where(condition, if_true, if_false)[()]
    return chosen


def elementwise(function: Elementwise, *arrays: Numbers, block: int = BLOCK) -> Floats:
    """`function(*arrays)`, broadcast, where `function` gets floats: scalars, or vectors of one length.

    Blocks run on several threads. Their bounds do not depend on the number of threads, so results do not either.
    """
    if not any(array.ndim for array in arrays):
        return function(*arrays)
    shape = np.broadcast_shapes(*(array.shape for array in arrays))
    result = np.empty(shape)
    flat_result = result.reshape(-1)
    sources = [_flattened(array, shape) for array in arrays]

    def fill(start: int) -> None:
        part = slice(start, start + block)
        flat_result[part] = function(
            *(floats(cast(Numbers, s if isinstance(s, np.generic) else s[part])) for s in sources)
        )

    in_parallel(fill, range(0, result.size, block))
    return result


def shared_values(*arrays: Numbers) -> tuple[Floats, ...]:
    """The one value of each array if all are constant, as when a batch has one design; else nothing."""
    if all(array.size and array.flat[0] == array.flat[-1] and array.min() == array.max() for array in arrays):
        return tuple(floats(array.flat[0]) for array in arrays)
    return ()


def _flattened(array: Numbers, shape: tuple[int, ...]) -> Any:
    """A scalar where all values are equal, since kernels then do less work; else something sliceable, uncopied."""
    if array.size == 1 or (array.size > _WORTH_COMPARING and shared_values(array)):
        return np.float64(array.flat[0])
    if array.shape == shape and (array.ndim == 1 or array.flags.c_contiguous):
        return array.reshape(-1)
    return _BroadcastView(np.broadcast_to(array, shape))


class _BroadcastView:
    """Flat slices of an array. Each slice takes its own iterator, because threads cannot share one."""

    def __init__(self, array: Numbers) -> None:
        self.array = array

    def __getitem__(self, part: slice) -> Numbers:
        return self.array.flat[part]


def in_parallel(task: Callable[[int], None], items: range) -> None:
    """Run `task` on every item, on the machine's cores unless this is already one of their threads."""
    threads = 1 if len(items) < 2 or hasattr(_worker, "busy") else min(len(items), thread_count())
    if threads == 1:
        for item in items:
            task(item)
        return
    with ThreadPoolExecutor(threads, initializer=setattr, initargs=(_worker, "busy", True)) as pool:
        list(pool.map(task, items))


def thread_count() -> int:
    """The cores to use: `OMP_NUM_THREADS` where it is set, as for NumPy, and at most 8 otherwise."""
    setting = os.environ.get("OMP_NUM_THREADS", "")
    if setting.isdecimal():
        return max(1, int(setting))
    return min(8, len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1)


def as_vectors(arrays: tuple[Floats, ...], shape: tuple[int, ...]) -> tuple[Floats, ...]:
    """Each array broadcast to `shape` and flattened, for `take`. Scalars stay scalars."""
    return tuple(np.broadcast_to(array, shape).ravel() if array.ndim else array for array in arrays)


def take(arrays: tuple[Floats, ...], index: Any) -> tuple[Floats, ...]:
    """The chosen elements of each vector. Scalars stand for every element."""
    return tuple(array[index] if array.ndim else array for array in arrays)


def patch(values: Floats, chosen: Any, function: Elementwise, *arrays: Floats) -> Floats:
    """`values`, with `function(*arrays)` where `chosen` holds. It is evaluated only there."""
    if not anywhere(chosen):
        return values
    if not chosen.ndim:
        return function(*arrays)
    patched = np.array(np.broadcast_to(values, chosen.shape))
    patched[chosen] = function(*(np.broadcast_to(a, chosen.shape)[chosen] if a.ndim else a for a in arrays))
    return patched

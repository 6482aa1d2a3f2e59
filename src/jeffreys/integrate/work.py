"""A count of the arithmetic done. Limits are set on it and not on time, so that every machine gives the same answer.

A unit is one addition or multiplication in an array, which takes about a nanosecond.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

SECOND = 1e9


class _Count(threading.local):
    units = 0.0


_count = _Count()


def add(units: float) -> None:
    _count.units += units


def done() -> float:
    """The units so far, in this thread."""
    return _count.units


@contextmanager
def uncounted() -> Iterator[None]:
    """For filling a table that later calls find ready. If that counted, a second call could answer differently."""
    before = _count.units
    try:
        yield
    finally:
        _count.units = before

"""Record on a result the call that reproduces it, and what was done to its data file."""

import functools
import inspect
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import combinations
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

import numpy as np

from jeffreys.checks import at_home
from jeffreys.errors import InputError
from jeffreys.results.display import Exclusion, Result

P = ParamSpec("P")
R = TypeVar("R", bound=Result)
_LONGEST_LIST = 12
Note = str | Callable[[], Exclusion]
_NOTES: ContextVar[list[Note] | None] = ContextVar("notes", default=None)


def record_notes(notes: Iterable[Note]) -> None:
    """Add to the `file_notes` of the result that is being made, or say what will give its `exclusion`."""
    if (recorded := _NOTES.get()) is not None:
        recorded.extend(notes)


@contextmanager
def collecting_notes() -> Iterator[list[Note]]:
    """Keep the notes that are recorded inside the block from the result that is being made."""
    notes: list[Note] = []
    token = _NOTES.set(notes)
    try:
        yield notes
    finally:
        _NOTES.reset(token)


def records_call(function: Callable[P, R]) -> Callable[P, R]:
    """Set `call`, `source`, `file_notes` and `exclusion` on what `function` returns.

    Frames and long arrays appear in the call as their argument's name.
    """
    names = list(inspect.signature(function).parameters)
    package = function.__module__.split(".")[1]
    name = f"jf.{package}.{function.__name__}" if package in ("paradox", "design") else f"jf.{function.__name__}"

    @functools.wraps(function)
    def recording(*args: P.args, **options: P.kwargs) -> R:
        given = dict(zip(names, args, strict=False)) | options
        _check_indexes(given, has_samples="paired" in names)
        with collecting_notes() as notes:
            result = function(*args, **options)
        if notes:
            record_notes(notes)  # for an analysis that runs this one
            object.__setattr__(result, "file_notes", tuple(dict.fromkeys(n for n in notes if isinstance(n, str))))
            object.__setattr__(result, "exclusion", next((n() for n in notes if callable(n)), None))
        words = [_literal(value, key) for key, value in zip(names, args, strict=False)]
        words += [f"{key}={_literal(value, key)}" for key, value in options.items() if value is not None]
        object.__setattr__(result, "call", f"{name}({', '.join(words)})")
        data = given.get("data")
        if isinstance(data, str | os.PathLike):
            object.__setattr__(result, "source", at_home(Path(data)).absolute())
        return result

    return recording


def _check_indexes(given: Mapping[str, Any], has_samples: bool) -> None:
    """Refuse pandas Series that would be paired by position although their indexes pair them otherwise."""
    if (pandas := sys.modules.get("pandas")) is None:
        return
    listed = [*given.items(), *(("by", key) for key in (given["by"] if type(given.get("by")) in (list, tuple) else ()))]
    indexes = [(name, value.index) for name, value in listed if isinstance(value, pandas.Series)]
    if (
        has_samples
        and not given.get("paired")
        and {name for name, _ in indexes} == {"x", "y"}
        and given.get("by") is None
    ):
        return  # two independent samples are not paired at all
    for (first, left), (second, right) in combinations(indexes, 2):
        # Indexes with no label in common, as of two halves of one frame, say nothing about the pairs.
        if len(left) == len(right) and not left.equals(right) and left.isin(right).any():
            raise InputError(
                f"{first} and {second} are Series with different indexes, so their rows may not belong together. "
                f"Pair them by index with {first}.align({second}), or by position with .to_numpy()."
            )


def _literal(value: object, name: str) -> str:
    if isinstance(value, np.ndarray) and value.size > _LONGEST_LIST:
        return name
    if isinstance(value, os.PathLike) or (name == "data" and isinstance(value, str)):
        return repr(Path(value).name)  # a report must not reveal its author's folders
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple) and len(value) <= _LONGEST_LIST:
        return f"[{', '.join(_literal(item, '...') for item in value)}]"
    if isinstance(value, dict) and len(value) <= _LONGEST_LIST and name != "data":
        return "{" + ", ".join(f"{key!r}: {_literal(item, '...')}" for key, item in value.items()) + "}"
    if isinstance(value, float) and not np.isfinite(value):
        return f"float('{value}')"
    return repr(value) if value is None or isinstance(value, str | int | float) else name

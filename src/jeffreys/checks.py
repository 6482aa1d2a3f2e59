"""The one place where arguments are checked. Each failure names the argument and what it must be."""

import difflib
import math
import os
import reprlib
from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from jeffreys.errors import ImproperError, InputError
from jeffreys.options import FileOptions

Numbers = NDArray[Any]
"""An array of integers or floats in the caller's own type, or a float64 scalar."""

LARGEST = 1e50
"""Statistics and scales stay below this, so that products of their squares fit a float."""

LARGEST_COUNT = 1e18

TABLES, PICTURES, PAGES = (".csv", ".xlsx", ".parquet", ".json"), (".png", ".svg", ".pdf"), (".html", ".htm", "")
"""The endings of the files that a table, a plot and a report are saved as."""

_SIDES = {"two-sided": 0, "greater": 1, "less": -1}
_as_scalar = cast(Callable[[Any], Numbers], np.float64)


def anywhere(condition: Numbers) -> bool:
    """`np.any`, which on a scalar would cost a twentieth of a whole Bayes factor."""
    return bool(condition.any() if condition.ndim else condition)


def numbers(name: str, value: ArrayLike) -> Numbers:
    """`value` as real numbers. Integer arrays are not cast, so that a huge batch is never copied."""
    try:
        if isinstance(value, (float, int)):
            return _as_scalar(value)
        if isinstance(value, np.ma.MaskedArray):
            value = np.ma.filled(value.astype(float), np.nan)
        array = np.asarray(value)
        if array.dtype.kind == "O" and value is not None and not any(isinstance(item, str) for item in array.flat):
            array = array.astype(float)
    except (TypeError, ValueError, OverflowError):
        array = np.asarray(None)
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name} must be a number or an array of numbers, not {reprlib.repr(value)}.")
    return array if array.ndim else _as_scalar(array)


def within(
    name: str, value: ArrayLike, low: float = -LARGEST, high: float = LARGEST, *, strict: bool = False
) -> Numbers:
    """Numbers from `low` to `high`, or `strict`ly between them. NaN passes."""
    if isinstance(value, float) and low < value < high:
        return _as_scalar(value)
    array = numbers(name, value)
    if not array.size or (not array.ndim and low < array < high):
        return array
    ends = (np.fmin.reduce(array, axis=None), np.fmax.reduce(array, axis=None)) if array.ndim else (array,)
    for end in map(float, ends):
        if end < low or end > high or (strict and end in (low, high)):
            raise InputError(f"{name} must be {_requirement(end, low, high, strict)}, not {end:.15g}.")
    return array


def _requirement(found: float, low: float, high: float, strict: bool) -> str:
    if strict and high < LARGEST_COUNT:
        return f"strictly between {low:g} and {high:g}"
    if found <= low < LARGEST and math.isfinite(found):
        return f"{'above' if strict else 'at least'} {low:g}"
    return f"{'below' if strict else 'at most'} {high:g}" if math.isfinite(found) else "finite"


def count(name: str, value: ArrayLike, least: float = 0) -> Numbers:
    """Whole numbers of at least `least`. NaN passes."""
    array = within(name, value, least, LARGEST_COUNT)
    if array.dtype.kind == "f":
        parts = np.array_split(array, array.size // 2**20 + 1) if array.ndim else (array,)
        for part in parts:
            fractional = np.floor(part) < part
            if anywhere(fractional):
                raise InputError(f"{name} must be a whole number, not {np.extract(fractional, part)[0]:.15g}.")
    return array


def positive(name: str, value: ArrayLike) -> Numbers:
    """Finite numbers above zero. NaN passes."""
    return within(name, within(name, value, 0, math.inf, strict=True), 1 / LARGEST)


def prior_scale(name: str, value: ArrayLike) -> Numbers:
    """The scale of a prior under H1, which must be proper."""
    array = numbers(name, value)
    if array.size and (np.fmax.reduce(array, axis=None) if array.ndim else array) == math.inf:
        raise ImproperError(
            f"{name} is infinite, which makes the prior under H1 improper. The Bayes factor would then favour H0 "
            "whatever the data (the Jeffreys–Lindley paradox). Give a finite scale."
        )
    return positive(name, array)


def single(name: str, value: Numbers) -> float:
    """One number that is not NaN, for an option that does not broadcast."""
    if (not isinstance(value, float) and np.ndim(value)) or math.isnan(value):
        raise InputError(f"{name} must be one number, not {reprlib.repr(np.asarray(value).tolist())}.")
    return float(value)


def number(name: str, value: ArrayLike, low: float = -LARGEST, high: float = LARGEST, *, strict: bool = False) -> float:
    """One number from `low` to `high`, or `strict`ly between them."""
    return single(name, within(name, value, low, high, strict=strict))


def whole(name: str, value: ArrayLike, least: float = 0, most: float = LARGEST_COUNT) -> int:
    """One whole number from `least` to `most`."""
    return int(number(name, count(name, value, least), least, most))


def probability(name: str, value: ArrayLike) -> Numbers:
    """Numbers strictly between 0 and 1. NaN passes."""
    return within(name, value, 0, 1, strict=True)


def common_shape(**arrays: Numbers | None) -> tuple[int, ...]:
    """The shape that the named arguments broadcast to."""
    shapes = {name: array.shape for name, array in arrays.items() if array is not None and array.ndim}
    try:
        return np.broadcast_shapes(*shapes.values()) if shapes else ()
    except ValueError:
        listed = ", ".join(f"{name} has shape {shape}" for name, shape in shapes.items())
        raise InputError(f"The arguments do not broadcast together: {listed}.") from None


def floats(value: Numbers) -> Numbers:
    """Checked numbers as float64, for arithmetic in which integers could overflow."""
    return value.astype(np.float64, copy=False)


def choice(name: str, value: object, allowed: Collection[str]) -> None:
    """Refuse an option that is not among the `allowed` words."""
    if not (isinstance(value, str) and value in allowed):
        raise InputError(f"{name} must be one of {listing(allowed, 40)}, not {value!r}.{hint(value, allowed)}")


def flag(name: str, value: object) -> bool:
    """True or False. Text such as "False" or a column's name would otherwise count as true."""
    if not isinstance(value, (bool, np.bool_)):
        raise InputError(f"{name} must be True or False, not {reprlib.repr(value)}.")
    return bool(value)


def name_list(name: str, value: object) -> list[str]:
    """An option that takes one name or several. None means no names."""
    listed = list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    if value is not None and not all(isinstance(item, str) for item in listed):
        raise InputError(f"{name} must be a name or a list of names, not {reprlib.repr(value)}.")
    return list(dict.fromkeys(item for item in listed if isinstance(item, str)))


def side(alternative: str) -> int:
    """The sign of the effect under H1: 0 for both, 1 for "greater", -1 for "less"."""
    choice("alternative", alternative, _SIDES)
    return _SIDES[alternative]


def file_options(file: FileOptions, data: object) -> None:
    """Refuse unknown keywords, and file options where `data` is not a path."""
    for option, value in file.items():
        if option not in FileOptions.__annotations__:
            raise InputError(f"There is no option {option!r}. Check its spelling in the function's help.")
        if value is not None and option == "where":
            if data is None:
                raise InputError("where names columns, so it needs a path or a data frame as data.")
        elif value is not None and not isinstance(data, (str, os.PathLike)):
            raise InputError(f"{option} applies only when data is the path of a file.")


def at_home(path: Path) -> Path:
    """The path with a first folder of ~ as the home folder. A file's own name may start with a tilde."""
    return path.expanduser() if path.parts[:1] == ("~",) else path


def listing(items: Iterable[object], most: int = 12) -> str:
    """Quoted items for a message, cut short when there are many."""
    shown = [repr(item) for item in items]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most:,} more" if len(shown) > most else "")


def hint(word: object, known: Iterable[object]) -> str:
    """A sentence that suggests the known word nearest to a misspelt one, or nothing."""
    spellings = {str(item).casefold(): item for item in known}
    nearest = difflib.get_close_matches(str(word).casefold(), spellings, n=1)
    return f" Did you mean {spellings[nearest[0]]!r}?" if nearest else ""


def file_name(name: str, path: object, endings: Collection[str]) -> Path:
    """The name of a file to write, which must have one of these endings."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"{name} must be the name of a file, not {type(path).__name__}.")
    if Path(path).suffix.lower() not in endings:
        raise InputError(f"{name} cannot be {Path(path).name!r}. End the name in {' or '.join(filter(None, endings))}.")
    return Path(path)

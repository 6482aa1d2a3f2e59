"""Read a model's observations from an array, a frame or a file."""

import os
import reprlib
from collections.abc import Sequence
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from jeffreys import checks, names
from jeffreys.errors import InputError
from jeffreys.models.likelihood.observations import Observations
from jeffreys.models.options import DataOptions
from jeffreys.models.symbolic.density import GROUP
from jeffreys.numerics.blocks import Floats
from jeffreys.options import FileOptions

_NUMBERS, _LABELS = ("value", "upper", "entry", "count"), ("event", "group")


def read(data: Any, options: DataOptions, given: Sequence[str] = (), *, needs_value: bool = True) -> Observations:
    """The complete rows, with the columns `given` that a formula uses. A design alone has no values."""
    cells, called, order = _columns(data, options, given, needs_value)
    size = len(next(iter(cells.values())))
    numbers = {role: np.asarray(cells[role], float) for role in cells if role not in _LABELS}
    numbers.setdefault("value", np.zeros(size))
    if "event" in cells:
        numbers["event"] = _events(cells["event"], called["event"])
    levels: list[str] = []
    left_out = np.zeros(size, bool)
    if "group" in cells:
        numbers[GROUP], levels, left_out = _groups(cells["group"], called["group"], options.get("levels"), order)
    elif options.get("levels") is not None or options.get("shared") is not None:
        raise InputError("levels and shared apply only to groups. Name the column of labels with group.")
    if "upper" in numbers or "event" in numbers:
        _add_ends(numbers)
    missing = np.isnan(list(numbers.values())).any(axis=0) & ~left_out
    used = ~missing & ~left_out
    counts = checks.count("count", numbers.pop("count")) if "count" in numbers else np.ones(size)
    if not len(rows := np.flatnonzero(used & (counts > 0))):
        raise InputError("The data hold no observations that are not missing.")
    numbers = {role: column[rows] for role, column in numbers.items()}
    _check_rows(numbers, rows, called)
    first, total = _distinct(numbers, counts[rows])
    numbers = {role: column[first] for role, column in numbers.items()}
    known = {name: numbers[f"given{index}"] for index, name in enumerate(given)}
    sample = Observations(
        numbers["value"],
        total,
        rows[first] + 1,
        int(missing.sum()),
        ends=np.array([numbers["lower"], numbers["upper"]]) if "lower" in numbers else None,
        entry=numbers.get("entry"),
        given=known | ({GROUP: numbers[GROUP]} if levels else {}),
        levels=tuple(levels),
        in_other_groups=int(left_out.sum()),
        called=called,
    )
    sample.refuse(np.isinf(sample.values), "not finite")
    if levels and (empty := set(range(len(levels))) - set(np.unique(numbers[GROUP]))):
        raise InputError(f"The group {levels[min(empty)]!r} has no complete row. Leave it out with levels.")
    return sample


def _columns(
    data: Any, options: DataOptions, given: Sequence[str], needs_value: bool
) -> tuple[dict[str, NDArray[Any]], dict[str, str], list[Any] | None]:
    """The columns by role, what the user calls each, and the groups' own order if they have one."""
    chosen: dict[str, Any] = dict(options)
    numbers, labels = ({r: v for r in roles if (v := chosen.pop(r, None)) is not None} for roles in (_NUMBERS, _LABELS))
    file = cast(FileOptions, {name: v for name, v in chosen.items() if name not in ("levels", "shared")})
    if isinstance(data, str | os.PathLike | dict) or hasattr(data, "columns"):
        if needs_value and "value" not in numbers:
            raise InputError("With a file or a frame as data, name the column of observations with value.")
        numbers |= {f"given{index}": name for index, name in enumerate(given)}
    elif "value" in numbers:
        raise InputError("value names a column, so data must be a file or a frame.")
    elif given:
        raise InputError(f"The model uses the columns {checks.listing(given)}, so data must be a file or a frame.")
    else:
        checks.file_options(file, data)
        column = np.atleast_1d(checks.floats(checks.numbers("data", data)))
        if column.ndim > 1:
            raise InputError(f"data must be one list of observations, not an array of shape {column.shape}.")
        if not numbers and not labels:
            return {"value": column}, {"value": "x"}, None
        data, numbers = None, {"value": column, **numbers}
    from jeffreys.data import table

    loaded = table.load(data, numbers, labels, file, either=["event"] if "event" in labels else [])
    return loaded.rows(), loaded.names, loaded.orders.get("group")


def _events(cells: NDArray[Any], column: str) -> Floats:
    from jeffreys.data.labels import encode
    from jeffreys.data.outcomes import successes_among

    found, codes = encode(cells)
    try:
        seen = successes_among(found.tolist(), None, column)
    except InputError:
        raise InputError(
            f"Column {column!r} holds {checks.listing(found.tolist(), 6)}. Recode it as 1, true or yes where the event "
            "was seen, and as 0, false or no where the value is censored. With a file or a frame, event may also be a "
            f'condition, such as "{column} == {found.tolist()[0]!r}" if that marks an event.'
        ) from None
    return np.array([*seen, np.nan])[codes]


def _groups(
    cells: NDArray[Any], column: str, wanted: Sequence[Any] | None, order: list[Any] | None
) -> tuple[Floats, list[str], NDArray[np.bool_]]:
    """Each row's group as a number from 0, the groups' labels, and which rows belong to other groups."""
    from jeffreys.data.labels import encode

    distinct, codes = encode(cells)
    found = [int(label) if isinstance(label, float) and label.is_integer() else label for label in distinct.tolist()]
    if wanted is None:
        wanted = found if order is None else [label for label in order if label in found]
    elif isinstance(wanted, str) or not hasattr(wanted, "__len__"):
        raise InputError(f"levels must be a list of group labels, not {reprlib.repr(wanted)}.")
    chosen = [names.find(label, found, "group", f"column {column!r}") for label in wanted]
    if len(set(chosen)) < max(2, len(chosen)):
        raise InputError(f"Two or more different groups of {column!r} are needed, not {checks.listing(wanted)}.")
    numbered = np.full(len(found) + 1, np.nan)
    numbered[chosen] = np.arange(len(chosen))
    return numbered[codes], [str(found[index]) for index in chosen], np.isnan(numbered[codes]) & (codes < len(found))


def _add_ends(numbers: dict[str, Floats]) -> None:
    """Give each row the closed interval that holds its observation, and a finite end of that as its value."""
    value, event = numbers["value"], numbers.pop("event", None)
    lower, upper = np.where(np.isnan(value), -np.inf, value), numbers.get("upper", value)
    if event is None:
        upper = np.where(np.isnan(upper), np.inf, upper)
    else:
        # A censored count lies above its value, not at it.
        upper = np.where(event == 0, np.inf, np.where(np.isnan(upper), value, upper)) + 0 * event
        lower = np.where(event == 0, np.nextafter(value, np.inf), lower)
    is_unknown = (lower == -np.inf) & (upper == np.inf)
    value = np.where(is_unknown, np.nan, np.where(lower > -np.inf, value, upper))
    numbers |= {"value": value, "lower": lower, "upper": upper}


def _check_rows(numbers: dict[str, Floats], rows: NDArray[np.intp], called: dict[str, str]) -> None:
    value, name = numbers["value"], called.get("value")
    faults = [(np.isinf(numbers[role]), f"{called[role]} is infinite") for role in numbers if role.startswith("given")]
    if "upper" in called:
        faults.append((numbers["upper"] < numbers["lower"], f"{called['upper']} is less than {name}"))
    if "entry" in called:
        faults.append((numbers["entry"] > value, f"{called['entry']} is greater than {name}"))
    for bad, problem in faults:
        if bad.any():
            raise InputError(f"In row {rows[bad][0] + 1:,} of the data, {problem}. Correct it, or swap the columns.")


def _distinct(numbers: dict[str, Floats], counts: Floats) -> tuple[NDArray[np.intp], Floats]:
    """The first of each set of equal rows, in the order of their values, and the count of each set."""
    order = np.lexsort([*(column for role, column in numbers.items() if role != "value"), numbers["value"]])
    differs = np.any([column[order][1:] != column[order][:-1] for column in numbers.values()], axis=0)
    starts = np.flatnonzero(np.r_[True, differs])
    return order[starts], np.add.reduceat(counts[order], starts).astype(float)

"""The sufficient statistics of one or two samples."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from jeffreys import names
from jeffreys.data.in_memory import Rows
from jeffreys.data.labels import encode
from jeffreys.data.summary import UNKEYED, Cells, Source, Summary, Terms
from jeffreys.numerics.blocks import NAN, Floats
from jeffreys.results.display import as_python

_X = Summary(("x",), moments=((2,), (3,)))
_Y = replace(_X, columns=("y",))
_BY_GROUP = replace(_X, splits=("group",))
_DIFFERENCE = replace(_X, columns=("x", "y"), difference=True)
_MEMBERS = Summary(("x", "y"), moments=((2,),)), Summary(("y", "x"), moments=((2,),))
_NEAR_ZERO = 100
"""In standard deviations. A mean this near costs a sum of plain squares four of its sixteen digits at most."""


class Moments(NamedTuple):
    """One sample. `sd` is 0 where the values are constant, and `mean` is not finite where one is infinite."""

    n: Floats
    mean: Floats
    sd: Floats
    skew: Floats = NAN
    """The third central moment over the second to the power 3/2; NaN where it is unknown."""


class Members:
    """The first and the second values of complete pairs. No test needs them, so rows in memory wait to be asked."""

    def __init__(self, cells: Callable[[], list[Cells]]) -> None:
        self._cells = cells

    @cached_property
    def moments(self) -> tuple[Moments, ...]:
        with np.errstate(all="ignore"):
            return tuple(Moments(*own.described()) for own in self._cells())

    def __getstate__(self) -> dict[str, Any]:
        return {"moments": self.moments}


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
    factor: str = ""
    """The column of the labels, if they have one."""
    members: Members | None = None
    """Where the one arm is the differences of pairs, the pairs' first and their second values."""


@np.errstate(all="ignore")
def samples_of(source: Source, levels: Sequence[Any] | None = None, paired: bool = False) -> Samples:
    """Column `x`: alone, beside or minus `y`, or split by `group`, whose rows `pair` may match."""
    called = source.names
    if "pair" in called:
        return _matched(source, levels)
    if "group" in called:
        (cells,) = source.reduce(_BY_GROUP)
        chosen = names.two_levels(cells.levels[0], levels, called["group"])
        arms = tuple(Moments(*(values[..., level][()] for values in _moments(cells))) for level in chosen)
        compared = cells.rows[..., chosen].sum(axis=-1)
        dropped = compared + cells.rows[..., -1] - arms[0].n - arms[1].n
        labels = tuple(str(cells.levels[0][level]) for level in chosen)
        excluded = cells.rows[..., :-1].sum(axis=-1) - compared
        return _samples(cells, arms, called["x"], labels, dropped, excluded, factor=called["group"])
    if paired:
        cells, members = _of_pairs(source, _DIFFERENCE)
        return _samples(
            cells, (_moments(cells),), "", (called["x"], called["y"]), cells.rows - cells.n, members=members
        )
    found = source.reduce(*([_X, _Y] if "y" in called else [_X]))
    variable, labels = ("", (called["x"], called["y"])) if "y" in called else (called["x"], ())
    return _samples(found[0], tuple(map(_moments, found)), variable, labels, sum(c.rows - c.n for c in found))


def _matched(source: Source, levels: Sequence[Any] | None) -> Samples:
    from jeffreys.data import matching

    pairs, labels = matching.matched(source, levels)
    cells, members = _of_pairs(pairs, replace(_DIFFERENCE, totals=_rows_of_ids))
    excluded, repeated = cells.totals["other"], cells.totals["repeated"] > 0
    dropped = cells.totals["rows"] - excluded - 2 * cells.n
    samples = _samples(cells, (_moments(cells),), source.names["x"], labels, dropped, excluded)
    faults = *samples.faults, (repeated, matching.repeated_id(pairs, repeated))
    return replace(samples, faults=faults, factor=source.names["group"], members=members)


def _of_pairs(source: Source, difference: Summary) -> tuple[Cells, Members]:
    if rows := source.over_time:
        return source.reduce(difference)[0], Members(
            lambda: replace(cast(Rows, rows()), running=False).reduce(*_MEMBERS)
        )
    # Among many groups some would be constant, and so need the second pass.
    rough = not getattr(source, "keys", ())
    cells, *members = source.reduce(difference, *(replace(member, rough=rough) for member in _MEMBERS))
    if rough and not all(abs(own.means[0]) < _NEAR_ZERO * own.described()[2] for own in members):
        members = source.reduce(*_MEMBERS)
    return cells, Members(lambda: members)


def values_of(rows: Rows, labels: Sequence[str], paired: bool) -> list[Floats]:
    """The values that `samples_of` used, for each of its `labels`. Pairs are in step."""
    columns = rows.columns
    if "pair" in columns:
        from jeffreys.data import matching

        columns = cast(Rows, matching.matched(rows, labels)[0]).columns
    if "group" in columns:
        found, codes = encode(columns["group"], rows.orders.get("group"))
        samples = [columns["x"][codes == at] for at in names.two_levels(as_python(found), labels, rows.names["group"])]
    else:
        samples = [columns[role] for role in "xy" if role in columns]
    return [values[~np.isnan(sum(samples) if paired else values)] for values in samples]


def _rows_of_ids(columns: Terms) -> Terms:
    return {"rows": columns["rows"], "other": columns["other"], "repeated": columns["most"] > 1}


def _moments(cells: Cells) -> Moments:
    skew = cells.moments[(3,)] * cells.n**0.5 / cells.moments[(2,)] ** 1.5
    # Infinity minus infinity is NaN, which some engines skip. Only the size of what was subtracted shows it.
    return Moments(cells.n, cells.means[0] + 0 * cells.magnitude, cells.described()[2], skew)


def _samples(
    cells: Cells,
    arms: tuple[Moments, ...],
    variable: str,
    labels: tuple[str, ...],
    dropped: Any,
    excluded: Any = 0,
    **more: Any,
) -> Samples:
    return Samples(arms, variable, labels, dropped, excluded, cells.keys, ((cells.unkeyed, UNKEYED),), **more)

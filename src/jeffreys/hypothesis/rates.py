"""What the tests of counts share: getting successes and trials from numbers or from rows."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, get_args

import numpy as np

from jeffreys import checks
from jeffreys.errors import InputError
from jeffreys.hypothesis import base
from jeffreys.hypothesis.binomial.kernel import MOST_TRIALS, checked_counts
from jeffreys.hypothesis.clusters import Clusters, clusters_of, refuse_if_clustered, spread_of
from jeffreys.hypothesis.diagnosis import Tally
from jeffreys.numerics.blocks import Floats
from jeffreys.options import FileOptions, Unit
from jeffreys.results.display import Columns, plain

if TYPE_CHECKING:
    from jeffreys.data.counts import Counts

FEW_EVENTS = 2
"""Up to this count, the one event that a uniform prior adds makes a 95% interval miss a rare rate too often."""


def reported(successes: Any, trials: Any, success: Any, unit: Unit | None) -> tuple[Floats, Floats]:
    """Counts that were given as numbers."""
    _refuse_label(success)
    if _checked_unit(unit) == "row":
        raise InputError('unit="row" needs the rows, and these counts are totals. Give data, with a row for each unit.')
    if isinstance(successes, str):
        raise InputError(f"successes is the text {successes!r}. To name a column, also give data=.")
    won, tried = map(base.option, ("successes", "trials"), checked_counts(successes, trials))
    return won + 0 * tried, tried + 0 * won


def gather(
    successes: Any,
    trials: Any,
    success: Any,
    unit: Unit | None,
    data: Any,
    file: FileOptions,
    by: Any,
    group: Any = None,
    levels: Sequence[Any] | None = None,
) -> tuple["Counts", str]:
    """The counts in rows of outcomes, or in rows of successes and trials, and what is counted."""
    from jeffreys.data import counts, table

    row_sums = _checked_unit(unit) != "trial"
    if successes is None or (data is None and (isinstance(successes, str) or not hasattr(successes, "__len__"))):
        raise InputError("Give successes and trials, an array of outcomes, or data= with the name of a column.")
    if trials is None:
        loaded = table.load(data, {}, {"outcome": successes, "group": group}, file, by)
    else:
        _refuse_label(success)
        loaded = table.load(data, {"successes": successes, "trials": trials}, {"group": group}, file, by)
    found, name = (
        counts.rates(loaded, levels, success, row_sums),
        loaded.names["outcome" if trials is None else "successes"],
    )
    return found, " = ".join([name, *found.column_labels])


def _checked_unit(unit: Unit | None) -> Unit | None:
    if unit is not None:
        checks.choice("unit", unit, get_args(Unit))
    return unit


def _refuse_label(success: Any) -> None:
    if success is not None:
        raise InputError("success names a label among rows of outcomes, so it cannot be used with trials.")


def usable(counts: "Counts", unit: Unit | None) -> tuple[Floats, Floats, Clusters | None, Tally]:
    """Successes and trials, with the arms on the first axis and NaN for a group that cannot be tested.

    Where the rows are the unit, what they are worth comes with them.
    """
    with np.errstate(invalid="ignore"):
        successes, trials = split(counts.cells)
        faults = [*counts.faults, *trial_faults(trials, counts.row_labels)]
        if unit == "row" and counts.row_sums is not None:
            faults.append((_lone_row(counts.row_sums), 'unit="row" needs at least two rows with trials in each arm.'))
        note, failed = base.reasons(faults)
        tally = Tally(trials.sum(axis=0), counts.dropped, counts.excluded, counts.keys, note)
    successes, trials = base.blanked(failed, successes, trials)
    if counts.row_sums is None:
        return successes, trials, None, tally
    spread = spread_of(successes, trials, counts.row_sums)
    if unit is None:
        refuse_if_clustered(spread)
    return successes, trials, clusters_of(spread) if unit == "row" else None, tally


def running(counts: "Counts", clustered: bool) -> tuple[Floats, Floats, Clusters | None]:
    """The same at each look at the rows at which the test can be run."""
    assert counts.running is not None
    successes, trials = split(counts.running())
    sums = counts.running_row_sums() if clustered and counts.running_row_sums else None
    ready = (trials > 0).all(axis=0) if sums is None else ~_lone_row(sums)
    successes, trials = successes[:, ready], trials[:, ready]
    return successes, trials, None if sums is None else clusters_of(spread_of(successes, trials, sums[ready]))


def _lone_row(row_sums: Floats) -> Any:
    return (row_sums[..., 0] < 2).any(axis=-1)


def trial_faults(trials: Floats, labels: Sequence[str]) -> list[tuple[Any, str]]:
    """Arms with no trials, or too many."""
    places = [f" in {label!r}" if label else "" for label in labels]
    empty = [(arm == 0, f"There are no trials{place} to test.") for arm, place in zip(trials, places, strict=True)]
    return [*empty, ((trials > MOST_TRIALS).any(axis=0), f"There are more than {MOST_TRIALS:g} trials.")]


def split(cells: Floats) -> tuple[Floats, Floats]:
    """Successes and trials, with the arms on the first axis."""
    return np.moveaxis(cells[..., 0], -1, 0), np.moveaxis(cells.sum(axis=-1), -1, 0)


def with_jeffreys_label(effect: Columns, few_events: Any) -> Columns:
    """The summary of an effect, which says where it is under the Jeffreys prior in place of the uniform one."""
    if not few_events.any():
        return effect
    return effect | {"effect_prior": plain(np.where(few_events, "Jeffreys", effect.get("effect_prior", "uniform")))}


def with_columns(columns: Columns, **counts: Any) -> Columns:
    """A result's columns with its `counts` after `n`. A `by` key that has the name of one of them is renamed."""
    named = [(f"{name}_key" if name in counts else name, value) for name, value in columns.items()]
    place = list(columns).index("n") + 1
    return dict([*named[:place], *counts.items(), *named[place:]])

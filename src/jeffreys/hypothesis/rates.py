"""What the tests of counts share: getting successes and trials from numbers or from rows."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple, get_args

import numpy as np

from jeffreys import checks
from jeffreys.data.counts import count_rates
from jeffreys.data.summary import Source
from jeffreys.errors import InputError
from jeffreys.hypothesis import base, groups
from jeffreys.hypothesis.binomial.kernel import MOST_TRIALS, checked_counts
from jeffreys.hypothesis.clusters import Clusters, clusters_of, refuse_if_clustered, spread_of
from jeffreys.hypothesis.evidence import Evidence
from jeffreys.hypothesis.tally import Tally, blanked, reasons
from jeffreys.numerics.blocks import ONE, Floats
from jeffreys.options import FileOptions, Unit
from jeffreys.results import words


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
) -> Source:
    """The rows of outcomes, or of successes and trials."""
    from jeffreys.data import table

    _checked_unit(unit)
    if successes is None or (data is None and (isinstance(successes, str) or not hasattr(successes, "__len__"))):
        raise InputError("Give successes and trials, an array of outcomes, or data= with the name of a column.")
    if trials is None:
        return table.load(data, {}, {"outcome": successes, "group": group}, file, by, batch="outcome").source()
    _refuse_label(success)
    return table.load(data, {"successes": successes, "trials": trials}, {"group": group}, file, by).source()


def _checked_unit(unit: Unit | None) -> Unit | None:
    if unit is not None:
        checks.choice("unit", unit, get_args(Unit))
    return unit


def _refuse_label(success: Any) -> None:
    if success is not None:
        raise InputError("success names a label among rows of outcomes, so it cannot be used with trials.")


class Rates(NamedTuple):
    """Successes and trials, with the arms on the first axis and NaN for a group that cannot be tested."""

    successes: Floats
    trials: Floats
    tally: Tally
    labels: tuple[str, ...] = ("first", "second")
    variable: str = ""
    """What is counted."""
    clusters: Clusters | None = None
    """Where the rows are the unit, what they are worth."""
    factor: str = "arm"
    """The column of the labels."""


def rates_of(source: Source, levels: Sequence[Any] | None, success: Any, unit: Unit | None) -> Rates:
    """Reduce what `gather` gave. Rows that vary too much need a `unit`, which is asked of the whole sample only."""
    counts = count_rates(source, levels, success, unit == "row" or (unit is None and not source.running))
    variable = " = ".join(
        [source.names["outcome" if "outcome" in source.names else "successes"], *counts.column_labels]
    )
    with np.errstate(invalid="ignore"):
        successes, trials = split(counts.cells)
        faults = [*counts.faults, *trial_faults(trials, counts.row_labels)]
        if unit == "row" and counts.row_sums is not None:
            faults.append((_lone_row(counts.row_sums), 'unit="row" needs at least two rows with trials in each arm.'))
        note, failed = reasons(faults)
        tally = Tally(trials.sum(axis=0), counts.dropped, counts.excluded, counts.keys, note)
    successes, trials = blanked(failed, successes, trials)
    spread = None if counts.row_sums is None else spread_of(successes, trials, counts.row_sums)
    if spread and unit is None:
        refuse_if_clustered(spread)
    clusters = clusters_of(spread) if spread and unit == "row" else None
    return Rates(successes, trials, tally, counts.row_labels, variable, clusters, source.names.get("group", ""))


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


def rate_of(variable: str) -> str:
    """What is tested, in words."""
    return f"the rate of {variable}" if variable else "the success rate"


class Arms(NamedTuple):
    """The arms of a test with their names. `counts` are the successes and trials of each in turn."""

    factor: str
    labels: tuple[str, ...]
    variable: str
    counts: tuple[Floats, ...]
    clusters: Clusters | None


class RatesEvidence(Evidence):
    """`Evidence` that describes its successes and trials."""

    @abstractmethod
    def arms(self) -> Arms:
        """The data."""

    def groups(self, at: Any = ...) -> groups.Rates:
        factor, labels, variable, counts, clusters = self.arms()
        successes, trials = self.stacked(counts[::2], at), self.stacked(counts[1::2], at)
        effects = self.stacked(list(clusters.design_effects), at) if clusters else ONE
        quantity = f"Rate of {variable}" if variable else "Success rate"
        return groups.Rates({factor: labels}, quantity, successes, trials, design_effect=effects)

    def observed(self) -> str:
        found = self.groups()
        several = len(found.names) > 1
        arms = [
            f"{words.rate(rate)} ({words.given(count)} of {words.given(total)}){f' for {name}' * several}"
            for name, rate, count, total in zip(found.names, found.rate, found.count, found.total, strict=True)
        ]
        return f"The rate was {' and '.join(arms)}."

    def sample_size(self) -> str:
        trials, clusters = super().sample_size(), self.arms().clusters
        return f"N = {words.given(float(clusters.rows))}, with {trials}" if clusters else trials

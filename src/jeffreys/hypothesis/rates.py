"""What the tests of counts share: getting successes and trials from numbers or from rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, get_args

import numpy as np

from jeffreys import checks
from jeffreys.data.counts import count_rates
from jeffreys.data.summary import Source
from jeffreys.errors import InputError
from jeffreys.hypothesis import base, groups
from jeffreys.hypothesis.base import Description
from jeffreys.hypothesis.binomial.kernel import MOST_TRIALS, checked_counts
from jeffreys.hypothesis.clusters import Clusters, clusters_of, refuse_if_clustered, spread_of
from jeffreys.hypothesis.evidence import Evidence
from jeffreys.hypothesis.tally import Tally, blanked, reasons
from jeffreys.numerics.blocks import ONE, Floats
from jeffreys.options import FileOptions, Unit
from jeffreys.results import words
from jeffreys.results.display import Columns


class Rates(NamedTuple):
    """The fields of a `RatesTest` that come from the data."""

    counts: tuple[Floats, ...]
    labels: tuple[str, ...]
    variable: str = ""
    clusters: Clusters | None = None
    factor: str = "arm"


def reported(successes: Any, trials: Any, success: Any, unit: Unit | None, *labels: str) -> tuple[Rates, Tally]:
    """Counts that were given as numbers: those of one arm, or on their last axis those of two with these `labels`."""
    _refuse_label(success)
    if _checked_unit(unit) == "row":
        raise InputError('unit="row" needs the rows, and these counts are totals. Give data, with a row for each unit.')
    if isinstance(successes, str):
        raise InputError(f"successes is the text {successes!r}. To name a column, also give data=.")
    won, tried = map(base.option, ("successes", "trials"), checked_counts(successes, trials))
    won, tried = won + 0 * tried, tried + 0 * won
    if labels and won.shape[-1:] != (2,):
        raise InputError(
            "successes and trials must each be two numbers, one for each arm; in a batch, on the last axis."
        )
    if labels and won.ndim == 1 and np.isnan(won).any():
        raise InputError("successes and trials must be numbers, not NaN.")
    won, tried = (np.moveaxis(count, -1, 0) if labels else count[None] for count in (won, tried))
    note, failed = reasons(_trial_faults(tried, labels or [""]))
    return Rates(_by_arm(*blanked(failed, won, tried)), labels), Tally(tried.sum(axis=0), note=note)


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


def rates_of(source: Source, levels: Sequence[Any] | None, success: Any, unit: Unit | None) -> tuple[Rates, Tally]:
    """Reduce what `gather` gave. Rows that vary too much need a `unit`, which is asked of the whole sample only."""
    counts = count_rates(source, levels, success, unit == "row" or (unit is None and not source.running))
    variable = " = ".join(
        [source.names["outcome" if "outcome" in source.names else "successes"], *counts.column_labels]
    )
    with np.errstate(invalid="ignore"):
        successes, trials = np.moveaxis(counts.cells[..., 0], -1, 0), np.moveaxis(counts.cells.sum(axis=-1), -1, 0)
        faults = [*counts.faults, *_trial_faults(trials, counts.row_labels)]
        if unit == "row" and counts.row_sums is not None:
            lone_row = (counts.row_sums[..., 0] < 2).any(axis=-1)
            faults.append((lone_row, 'unit="row" needs at least two rows with trials in each arm.'))
        note, failed = reasons(faults)
        tally = Tally(trials.sum(axis=0), counts.dropped, counts.excluded, counts.keys, note)
    successes, trials = blanked(failed, successes, trials)
    spread = None if counts.row_sums is None else spread_of(successes, trials, counts.row_sums)
    if spread and unit is None:
        refuse_if_clustered(spread)
    clusters = clusters_of(spread) if spread and unit == "row" else None
    factor = source.names.get("group", "")
    return Rates(_by_arm(successes, trials), counts.row_labels, variable, clusters, factor), tally


def _by_arm(successes: Floats, trials: Floats) -> tuple[Floats, ...]:
    return tuple(count for arm in zip(successes, trials, strict=True) for count in arm)


def _trial_faults(trials: Floats, labels: Sequence[str]) -> list[tuple[Any, str]]:
    """Arms with no trials, or too many."""
    places = [f" in {label!r}" if label else "" for label in labels]
    empty = [(arm == 0, f"There are no trials{place} to test.") for arm, place in zip(trials, places, strict=True)]
    return [*empty, ((trials > MOST_TRIALS).any(axis=0), f"There are more than {MOST_TRIALS:g} trials.")]


@dataclass(frozen=True)
class RatesTest(base.Test):
    """A test of the rates of one arm or two."""

    counts: tuple[Floats, ...]
    """The successes and trials of each arm in turn, with NaN for a group that cannot be tested."""
    labels: tuple[str, ...]
    variable: str
    """What is counted."""
    clusters: Clusters | None
    """Where the rows are the unit, what they are worth."""
    factor: str
    """The column of the labels."""

    def independent(self, t: Floats | None = None) -> tuple[Floats, ...]:
        """The counts as independent trials; see `Clusters.independent`."""
        return self.clusters.independent(*self.counts, t=t) if self.clusters else self.counts

    @cached_property
    def weighed(self) -> tuple[Floats, ...]:
        """The counts on which the evidence rests."""
        return self.independent(self.statistic()) if self.clusters else self.counts

    def df(self) -> Floats | None:
        return self.clusters.df if self.clusters else None

    def described(self, title: str, null: str, alternative: str, prior: str, *effect: Any, **more: Any) -> Description:
        """A description that names the arms and the unit. By default it claims a difference in the rate."""
        labels, rate = self.labels * (len(self.labels) == 2), f"the rate of {self.variable}"
        contrast = f"{self.variable}, {' − '.join(labels)}" if self.variable and labels else self.variable
        claims = base.claims_of(rate if self.variable else "the success rate", self.prior.side, self.prior.null, labels)
        title, statistic = (f"{title} with rows as the unit", "t") if self.clusters else (title, "z")
        more = {"unit": "trial", "claims": claims} | more
        return Description(title, contrast, null, alternative, prior, statistic, *effect, **more)


class RatesEvidence(Evidence):
    """`Evidence` that describes its successes and trials."""

    test: RatesTest

    def groups(self, at: Any = ...) -> groups.Rates:
        test, several = self.test, len(self.test.labels) == 2
        successes, trials = self.stacked(test.counts[::2], at), self.stacked(test.counts[1::2], at)
        effects = self.stacked(list(test.clusters.design_effects), at) if test.clusters else ONE
        labels = {test.factor: test.labels} if several else {"variable": (test.variable or "outcome",)}
        quantity = f"Rate of {test.variable}" if test.variable and several else "Success rate"
        return groups.Rates(labels, quantity, successes, trials, design_effect=effects)

    def count_columns(self) -> Columns:
        names = ["s1", "n1", "s2", "n2"] if len(self.test.labels) == 2 else ["successes"]
        counts = dict(zip(names, map(self._count, self.test.counts), strict=False))
        return counts | (self.test.clusters.columns() if self.test.clusters else {})

    def extra_facts(self) -> list[tuple[str, str]]:
        return [self.test.clusters.fact()] if self.test.clusters else []

    def observed(self) -> str:
        found = self.groups()
        several = len(found.names) > 1
        arms = [
            f"{words.rate(rate)} ({words.given(count)} of {words.given(total)}){f' for {name}' * several}"
            for name, rate, count, total in zip(found.names, found.rate, found.count, found.total, strict=True)
        ]
        return f"The rate was {' and '.join(arms)}."

    def sample_size(self) -> str:
        trials, clusters = super().sample_size(), self.test.clusters
        return f"N = {words.given(float(clusters.rows))}, with {trials}" if clusters else trials

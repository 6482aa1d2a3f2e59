"""Reduce rows to their distinct values, for the tests that need an order and not moments."""

from collections.abc import Sequence
from typing import NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from jeffreys import names
from jeffreys.data import matching
from jeffreys.data.engines import collect
from jeffreys.data.in_engine import grouped
from jeffreys.data.in_memory import Rows
from jeffreys.data.labels import encode
from jeffreys.data.samples import values_of
from jeffreys.data.summary import Source
from jeffreys.data.table import Table
from jeffreys.numerics.blocks import Floats
from jeffreys.results.display import as_python


class Sample(NamedTuple):
    """Values, and how often each occurs. Where two samples are paired, they are in step."""

    values: Floats
    counts: Floats

    def median(self) -> float:
        """NaN if there are no values."""
        rising, half = np.argsort(self.values), self.counts.sum() / 2
        middle = np.searchsorted(self.counts[rising].cumsum(), [half, half + 0.5])
        return float(self.values[rising[middle]].mean()) if half else np.nan


def samples_by_group(source: Source, labels: Sequence[str], paired: bool) -> list[list[Sample]]:
    """The values that `samples_of` used: for each `by` group, in the order of its keys, one sample or two."""
    if isinstance(source, Rows):
        return [[Sample(values, np.ones(len(values))) for values in values_of(source, labels, paired)]]
    if "pair" in source.names:
        source = matching.matched(source, labels)[0]
    assert isinstance(source, Table)
    roles = [role for role in ("x", "y", "group") if role in source.frame.collect_schema()]
    columns = collect(source.frame.group_by(*source.keys, *roles).agg(times=nw.len()))
    samples = [np.asarray(columns[role], float) for role in roles if role != "group"]
    if "group" in roles:
        found, codes = encode(columns["group"])
        chosen = names.two_levels(as_python(found), labels, source.names["group"])
        samples = [np.where(codes == level, samples[0], np.nan) for level in chosen]
    coded = {role: encode(columns[role], source.orders.get(role)) for role in source.keys}
    group = grouped(source, coded)[0] if coded else np.zeros(len(columns["times"]), np.intp)
    present = ~np.isnan(samples)
    present = present & present.all(axis=0) if paired else present
    return [
        [
            Sample(v[rows][kept[rows]], columns["times"][rows][kept[rows]] * 1.0)
            for v, kept in zip(samples, present, strict=True)
        ]
        for rows in np.split(np.argsort(group), np.bincount(group).cumsum()[:-1])
    ]

"""The result of a test on measurements, which can show its samples."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from jeffreys.hypothesis.evidence import Evidence
from jeffreys.hypothesis.groups import UPPER_END, Means
from jeffreys.results import apa, words
from jeffreys.results.display import Columns, DataPlot, Value


class SamplesEvidence(Evidence):
    """`Evidence` that describes and draws `tally.samples`."""

    def groups(self, at: Any = ...) -> Means | None:
        if (samples := self.tally.samples) is None:
            return None
        arms = samples.members.moments if samples.members else samples.arms
        n, mean, sd = (self.stacked([arm[field] for arm in arms], at) for field in range(3))
        labels = {samples.factor or "variable": samples.labels or (samples.variable or "x",)}
        return Means(labels, samples.variable or "Value", n, mean, sd)

    def data_plot(self) -> DataPlot:
        from jeffreys.hypothesis import data_plots

        return super().data_plot() if np.ndim(self.log_bf10) else data_plots.of_samples(self)

    def observed(self) -> str:
        if (groups := self.groups()) is None:
            return ""
        means = zip(words.column(groups.mean.tolist()), groups.names, strict=True)
        several = len(groups.names) > 1
        return f"The mean was {' and '.join(mean + f' for {name}' * several for mean, name in means)}."

    def observed_for_paper(self) -> str:
        if (groups := self.groups()) is None:
            return ""
        values, several = groups.values(), len(groups.names) > 1
        own_sizes = several and float(groups.n.sum()) == self.n  # the members of pairs share one size
        means = [
            f"{apa.statistic(mean)} (SD = {apa.statistic(sd)}{f', n = {n:,}' * own_sizes}){f' for {name}' * several}"
            for name, n, mean, sd in zip(groups.names, *values.values(), strict=True)
        ]
        return f"The mean was {' and '.join(means)}."


class MeansEvidence(SamplesEvidence):
    """`Evidence` about a mean or a difference of means, which it also gives in the data's own units."""

    @property
    def raw_effect(self) -> Value:
        """The mean, or the first mean minus the second. It is NaN for a reported t or z."""
        if (samples := self.tally.samples) is None:
            return self._per_test(np.nan)
        first, *others = samples.arms
        with np.errstate(all="ignore"):
            return self._per_test(first.mean - others[0].mean if others else first.mean)

    @cached_property
    def raw_interval(self) -> tuple[Value, Value]:
        """Its two-sided 95% confidence interval, which does not depend on the prior."""
        df = self.test.df()
        with np.errstate(all="ignore"):
            margin = (special.ndtri(UPPER_END) if df is None else special.stdtrit(df, UPPER_END)) * self.tally.raw_error
            return self._per_test(self.raw_effect - margin), self._per_test(self.raw_effect + margin)

    def details(self) -> Columns:
        raw = zip(("raw_effect", "raw_lower", "raw_upper"), (self.raw_effect, *self.raw_interval), strict=True)
        return super().details() | dict(raw)

    def extra_facts(self) -> list[tuple[str, str]]:
        if (samples := self.tally.samples) is None:
            return []
        centre, ends = words.interval(self.raw_effect, *self.raw_interval)
        return [("Difference" if samples.labels else "Mean", f"{centre} in raw units, 95% confidence interval {ends}")]

    def observed_for_paper(self) -> str:
        if (samples := self.tally.samples) is None:
            return ""
        centre, ends = apa.interval(self.raw_effect, *self.raw_interval)
        difference = f", a difference of {centre}" if samples.labels else ""
        return f"{super().observed_for_paper().removesuffix('.')}{difference}, 95% CI {ends}."

"""The t statistic of a contrast among one factor's levels, with each subject counted once."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, cast

import numpy as np

from jeffreys.hypothesis.ttest.welch import is_unsafe_to_pool
from jeffreys.linear.anova.layout import Layout
from jeffreys.linear.anova.scores import CONSTANT, Estimate
from jeffreys.numerics.blocks import Floats, Indices, Mask
from jeffreys.options import ERROR_MATTERS


class Weights(NamedTuple):
    """The levels that a contrast involves, and their weights, which sum to zero."""

    levels: Indices
    values: Floats


class Difference(NamedTuple):
    """A contrast, in the layout's units. A paired one has `n1` subjects and an `n2` of NaN."""

    estimate: Estimate
    """Its error is NaN if there is no test."""
    n1: float
    n2: float
    """The sizes of the levels with positive and with negative weights."""
    n: float
    """The effective sample size: the noncentrality of t is the standardised effect times its root."""
    sd_ratio: float = np.nan
    """Of two plain samples whose variances are not pooled. Then t is Welch's."""
    adjusted: bool = False
    """Whether the test allows for the model's other terms."""
    pooled: bool = True

    @property
    def t(self) -> float:
        return self.estimate.value / self.estimate.error

    def unpooled_if_needed(self, own: Estimate, equal_var: bool | None) -> "Difference":
        """With each group's own variance, where that changes the standard error by enough to matter."""
        errors = self.estimate.error, own.error
        pools = not max(errors) > ERROR_MATTERS * min(errors) if equal_var is None else equal_var
        return self if pools or not own.error > 0 else self._replace(estimate=own, pooled=False)


class _Sample(NamedTuple):
    n: float
    mean: float
    squares: float


def westfall_log_odds(levels: int) -> float:
    """The log prior odds that two levels differ, when the chance that all are equal is held at 1/2.

    Each level shares the common mean with probability 0.5^(1/levels) (Westfall, Johnson and Utts 1997).
    """
    return float(np.log(np.expm1(2 * np.log(2) / levels)))


def plain_differences(
    layout: Layout, factor: str, contrasts: Iterable[Weights], equal_var: bool | None
) -> Iterator[Difference]:
    """Paired tests where subjects have all the levels involved, and tests of separate samples where none has."""
    levels, unit = len(layout.factors[factor].levels), layout.unit
    if unit is None:
        table, samples = None, [_rows(layout, layout.factors[factor].codes == level) for level in range(levels)]
    else:
        table = _cell_means(layout, factor, unit)
        # Without the conditions' effects, a subject who lacks a condition is not shifted by it.
        adjusted = table - _mean(table.reshape(-1, table.shape[2]), axis=0)
        samples = [_sample(means) for means in _mean(adjusted, axis=2)]
    for involved, weights in contrasts:
        paired = None if table is None else _sample(_mean(np.tensordot(weights, table[involved], 1), axis=1))
        if paired and paired.n:
            yield Difference(_pooled(paired.mean, paired.squares, paired.n, paired.n - 1), paired.n, np.nan, paired.n)
        else:
            yield _separate([samples[level] for level in involved], weights, equal_var)


def _separate(samples: Sequence[_Sample], weights: Floats, equal_var: bool | None) -> Difference:
    sizes, means, squares = np.transpose(samples)
    value, n = weights @ means, 1 / np.sum(weights**2 / sizes)
    pooled = _pooled(value, squares.sum(), n, sizes.sum() - len(sizes))
    found = Difference(pooled, sizes[weights > 0].sum(), sizes[weights < 0].sum(), n)
    if squares.min() <= CONSTANT:
        return found
    variances = squares / (sizes - 1)
    if equal_var is None and len(sizes) == 2 and is_unsafe_to_pool(*sizes):
        equal_var = False
    found = found.unpooled_if_needed(Estimate.of_parts(value, weights**2 * variances / sizes, sizes - 1), equal_var)
    if found.pooled or len(sizes) > 2:
        return found
    return found._replace(sd_ratio=np.sqrt(variances[weights.argmax()] / variances[weights.argmin()]))


def _cell_means(layout: Layout, factor: str, unit: str) -> Floats:
    """Levels by subjects by the conditions of the other factors within subjects. An empty cell is NaN."""
    example, condition = layout.crossing(sorted(set(layout.repeated) - {factor}))
    levels, subjects = layout.shape([factor, unit])
    table = layout.table(layout.position([factor, unit]), condition, levels * subjects)
    return table.reshape(levels, subjects, len(example))


def _mean(values: Floats, axis: int) -> Floats:
    seen = np.count_nonzero(~np.isnan(values), axis=axis)
    return cast(Floats, np.nansum(values, axis=axis) / np.where(seen, seen, np.nan))


def _rows(layout: Layout, cells: Mask) -> _Sample:
    counts, means = layout.counts[cells], layout.means[cells]
    mean = counts @ means / counts.sum()
    return _Sample(round(counts.sum()), mean, counts @ (means - mean) ** 2 + layout.squares[cells].sum())


def _sample(values: Floats) -> _Sample:
    values = values[~np.isnan(values)]
    mean = values.mean() if values.size else np.nan
    return _Sample(values.size, mean, np.sum((values - mean) ** 2))


def _pooled(value: float, squares: float, n: float, df: float) -> Estimate:
    return Estimate(value, np.sqrt(squares / (n * df)) if df > 0 and squares > CONSTANT else np.nan, df)

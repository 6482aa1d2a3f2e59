"""The rank-sum and signed-rank tests, on data."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

import numpy as np

from jeffreys import checks
from jeffreys.data.samples import samples_of
from jeffreys.data.summary import ROUNDING, Source, has_outcomes
from jeffreys.data.values import Sample, samples_by_group
from jeffreys.hypothesis import means
from jeffreys.hypothesis.evidence import History
from jeffreys.hypothesis.ranks.curve import curve_of
from jeffreys.hypothesis.ranks.latent import Order
from jeffreys.hypothesis.ranks.test import RankEvidence, RankTest
from jeffreys.hypothesis.standardised import checked_prior
from jeffreys.hypothesis.tally import Tally, reasons
from jeffreys.options import MEDIUM_SCALE, Alternative, By, Column, FileOptions, Levels, Outcomes
from jeffreys.results.call import records_call
from jeffreys.results.progress import progress

_LOOKS = 24
"""Each point of the history is a whole test."""


@records_call
def ranktest(
    x: Outcomes,
    y: Column | None = None,
    *,
    data: Any = None,
    group: Column | None = None,
    levels: Levels = None,
    pair: Column | None = None,
    paired: bool = False,
    null: float = 0,
    scale: float = MEDIUM_SCALE,
    alternative: Alternative = "two-sided",
    by: By = None,
    **file: Unpack[FileOptions],
) -> RankEvidence:
    """The Bayesian rank-sum test of two samples, or signed-rank test of one sample or of pairs.

    The values only reveal the order of latent ones, which are N(±δ/2, 1) in two samples and N(δ, 1) for differences.
    H0 is δ = 0 and H1 is δ ~ Cauchy(0, scale). The chance of the observed order is integrated, not sampled.

    Args:
        x: The values, or with `data` a column's name or an expression. Several give one test each.
        y: A second sample or column.
        data: A path or a frame.
        group: The label of each row's group, in place of `y`.
        pair: With `group`, the id that matches rows into pairs.
        paired: Whether `x` and `y` are pairs, row by row.
        null: The centre of the values or differences, or the shift between two samples, under H0.
        scale: The scale of the prior.
        **file: How to read a path; see `FileOptions`.

    Examples:
        >>> result = jf.ranktest([3, 4, 4, 5, 5, 5], [1, 2, 2, 3, 3, 4])
        >>> result.statistic, round(result.bf10, 2)
        (33.0, 5.87)

    References:
        van Doorn, Ly, Marsman and Wagenmakers (2020), doi:10.1080/02664763.2019.1709053.
    """
    prior = checked_prior(scale, 0, 1, alternative, None, of_data=True)
    null = checks.number("null", null, -1e308, 1e308)
    source = means.gather(x, y, data, file, group=group, levels=levels, pair=pair, paired=paired, by=by)
    paired = paired or pair is not None
    samples = samples_of(source, levels, paired)
    shape = np.shape(samples.arms[0].n)
    groups = samples_by_group(source, samples.labels, paired)
    orders = [_order(each, paired, null) for each in groups]
    tied = np.reshape([not _is_informative(order) for order in orders], shape)
    what = "values are tied" if len(samples.arms) == 2 else f"{'differences' if paired else 'values'} equal {null:g}"
    note, failed = reasons([*means.sample_faults(samples, 1), (tied, f"All the {what}, so their ranks say nothing.")])
    design = "Paired" if paired else "Two-sample" if len(samples.arms) == 2 else "One-sample"
    empty = RankTest(prior, np.zeros(0), [], [], means.Contrast(design, samples.variable, samples.labels, null))
    test = _with_orders(empty, orders, np.broadcast_to(failed, shape))
    n = sum(arm.n for arm in samples.arms)
    tally = Tally(n, samples.dropped, samples.excluded, samples.keys, note, samples=samples)
    rows: Any = source.over_time
    medians = np.reshape([[sample.median() for sample in each] for each in groups], (*shape, -1))
    result = replace(RankEvidence.of(test, tally), medians=medians, shares_rows=has_outcomes(source))
    return replace(result, row_source=rows, history_source=rows and partial(_history, test, rows, paired, null))


def _with_orders(test: RankTest, orders: Sequence[Order], failed: Any) -> RankTest:
    kept = [order for order, is_lost in zip(orders, failed.flat, strict=True) if not is_lost]
    which = np.where(failed, np.nan, np.cumsum(~failed).reshape(failed.shape) - 1)[()]
    return replace(
        test, which=which, orders=kept, curves=[curve_of(kept[at]) for at in progress(range(len(kept)), "Testing")]
    )


def _is_informative(order: Order) -> bool:
    return bool(order.totals[:2].any() if order.signed else order.totals[:2].all() and order.counts.shape[1] > 1)


@np.errstate(invalid="ignore")
def _order(samples: list[Sample], paired: bool, null: float) -> Order:
    """Differences that are equal but for rounding, as 0.3 − 0.1 and 0.2 are, count as tied."""
    first, last, signed = samples[0], samples[-1], paired or len(samples) == 1
    if signed:
        other = last.values if paired else 0 * last.values
        shifted, counts = first.values - other - null, first.counts
        rounding = ROUNDING * (abs(first.values) + abs(other) + abs(null)) * bool(paired or null)
        kinds = np.where(abs(shifted) <= rounding, 2, shifted < 0)
        keys = np.where(kinds == 2, -np.inf, abs(shifted))
    else:
        keys, counts = np.r_[first.values - null, last.values], np.r_[first.counts, last.counts]
        rounding = ROUNDING * (abs(keys) + abs(null)) * bool(null)
        kinds = np.repeat([0, 1], [len(first.values), len(last.values)])
    rising = np.argsort(keys)
    is_new = np.diff(keys[rising]) > np.maximum(rounding[rising][1:], rounding[rising][:-1])
    block, size = np.r_[0, is_new.cumsum()][: len(keys)], is_new.sum() + 1
    return Order(
        np.bincount(kinds[rising] * size + block, counts[rising], 3 * size).reshape(3, -1).astype(float), signed
    )


def _history(test: RankTest, rows: Callable[[], Source], paired: bool, null: float) -> History:
    source: Any = replace(rows(), running=False)  # type: ignore[type-var]
    longest = max(map(len, source.columns.values()))
    shares = np.unique(np.ceil(np.linspace(0, 1, _LOOKS + 1)[1:] ** 2 * longest)) / longest
    orders = []
    for share in shares:
        # Later rows lose their values but keep their labels, so that both groups are known from the start.
        seen = {role: np.arange(len(c)) < round(share * len(c)) for role, c in source.columns.items() if role in "xy"}
        columns = source.columns | {role: np.where(kept, source.columns[role], np.nan) for role, kept in seen.items()}
        (samples,) = samples_by_group(replace(source, columns=columns), test.contrast.labels, paired)
        orders.append(_order(samples, paired, null))
    n = np.array([order.size for order in orders])
    shown = np.array([*map(_is_informative, orders)]) & (np.diff(n, prepend=0) > 0)
    return History(n[shown], _with_orders(test, orders, ~shown).log_bf10()[shown])

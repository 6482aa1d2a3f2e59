"""The Mann–Whitney and Wilcoxon statistics of an order."""

from typing import cast

import numpy as np
from scipy import special, stats

from jeffreys.hypothesis.ranks.latent import Order
from jeffreys.numerics.blocks import Floats

_MOST_COUNTED = 50
"""SciPy counts orders exactly only for samples within this size. Beyond, its p-value is that of `_moments`."""


def statistic(order: Order) -> float:
    """U, the pairs in which the first sample's value is the greater; or W, the sum of the positive values' ranks."""
    first, second, _ = order.counts
    return float(first @ _midranks(first + second if order.signed else second) + order.signed * first.sum() / 2)


def rank_biserial(order: Order) -> float:
    """The share of comparisons that favour the first sample, or the positive sign, less the share against."""
    return statistic(order) / _moments(order)[0] - 1


def log_p_value(order: Order, side: int) -> float:
    """SciPy's default test, in logs."""
    (first, second, zeros), alternative = order.counts.astype(int), ("two-sided", "greater", "less")[side]
    places = np.arange(1.0, len(first) + 1)
    if (order.size if order.signed else order.totals[:2].min()) <= _MOST_COUNTED:
        x, y = np.repeat(places, first), np.repeat(places, second)
        test, values = (
            (stats.wilcoxon, [np.r_[x, -y, np.zeros(zeros[0])]]) if order.signed else (stats.mannwhitneyu, [x, y])
        )
        if p_value := test(*values, alternative=alternative).pvalue:  # type: ignore[operator]
            return float(np.log(p_value))
    mean, variance = _moments(order)
    excess = statistic(order) - mean
    score = ((side * excess if side else abs(excess)) - (not order.signed) / 2) / np.sqrt(variance)
    return min(0.0, float(special.log_ndtr(-score) + (not side) * np.log(2)))


def spread_ratio(order: Order) -> float:
    """Welch's standard error of the difference in normal scores, which the evidence follows, over the pooled one."""
    sizes, tied = order.totals[:2], order.counts.sum(axis=0)
    if order.signed or sizes.min() < 2:
        return 1.0
    scores = special.ndtri(_midranks(tied) / order.size)
    variances = np.array([np.cov(scores, fweights=own.astype(int)) for own in order.counts[:2]])
    pooled = np.average(variances, weights=sizes - 1)
    return float(np.sqrt((variances / sizes).sum() / (pooled / sizes).sum())) if pooled else 1.0


def _midranks(counts: Floats) -> Floats:
    """How many of the counted values lie below each block, with its own counted as halves."""
    return cast(Floats, counts.cumsum() - counts / 2)


def _moments(order: Order) -> tuple[float, float]:
    """The statistic's mean and variance under H0, given the ties."""
    tied, (n1, n2, _) = order.counts[:2].sum(axis=0), order.totals
    n, correction = n1 + n2, (tied**3 - tied).sum()
    if order.signed:
        return n * (n + 1) / 4, n * (n + 1) * (2 * n + 1) / 24 - correction / 48
    return n1 * n2 / 2, n1 * n2 / 12 * (n + 1 - correction / (n * (n - 1)))

"""The t statistics of post hoc tests: every pair of a factor's levels, with each subject counted once."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

from jeffreys.linear.anova.layout import Layout, Scales, Term
from jeffreys.linear.anova.likelihood import Likelihood
from jeffreys.linear.anova.products import products_of
from jeffreys.linear.anova.proposal import peak_with_flat_effects
from jeffreys.linear.anova.scores import Scores
from jeffreys.numerics.blocks import Floats
from jeffreys.options import ERROR_MATTERS

_CONSTANT = 1e-28  # the response's sum of squares is 1, so less than this is the rounding error of constant values


class Pair(NamedTuple):
    """First level minus second. A paired test has `n1` pairs and an `n2` of NaN; t is NaN if there is no test."""

    first: int
    second: int
    t: float
    n1: float
    n2: float
    n: float
    """The effective sample size: the noncentrality of t is the standardised effect times its root."""
    df: float
    sd_ratio: float = np.nan
    """Of two plain samples whose variances are not pooled. Then t is Welch's."""
    adjusted: bool = False
    """Whether the test allows for the model's other terms."""
    pooled: bool = True


class _Sample(NamedTuple):
    n: float
    mean: float
    squares: float


def westfall_log_odds(levels: int) -> float:
    """The log prior odds that two levels differ, when the chance that all are equal is held at 1/2.

    Each level shares the common mean with probability 0.5^(1/levels) (Westfall, Johnson and Utts 1997).
    """
    return float(np.log(np.expm1(2 * np.log(2) / levels)))


def pairs_of(
    layout: Layout,
    regressions: Sequence[Scores],
    terms: Sequence[Term],
    scales: Scales,
    slopes: bool,
    equal_var: bool | None,
) -> Iterator[tuple[Term, Pair]]:
    """The tests of these main effects, adjusted for whatever else in the model could pass for a difference."""
    mixed = _mixed_estimates(layout, scales) if terms and slopes and not layout.has_subject_table else {}
    between = {term for term in terms if not (layout.unit and layout.varies_within(term.name, layout.unit))}
    means = next((s for s in regressions if between & set(s.columns)), None)
    for term in terms:
        codes = linalg.helmert(len(layout.factors[term.name].levels)).T
        for pair in _plain_pairs(layout, term.name, True if mixed else equal_var):
            weights = codes[pair.first] - codes[pair.second]
            if mixed and pair.df > 0:
                estimates, covariance = mixed[term]
                t = weights @ estimates / np.sqrt(weights @ covariance @ weights)
                yield term, pair._replace(t=t, adjusted=True)
            elif means and term in means.columns and len(means.columns) > 1:
                yield term, _adjusted(pair, means, term, weights, equal_var)
            else:
                yield term, pair


def _mixed_estimates(layout: Layout, scales: Scales) -> Mapping[Term, tuple[Floats, Floats]]:
    """Generalised least squares in the full model, at the most probable variances of its random terms."""
    likelihood = Likelihood(products_of(layout), layout.fixed, scales)
    return likelihood.estimates(peak_with_flat_effects(likelihood, np.zeros(len(likelihood.terms))))


def _adjusted(pair: Pair, means: Scores, term: Term, weights: Floats, equal_var: bool | None) -> Pair:
    """The difference of two estimated marginal means."""
    t, n, welch = means.contrast(term, weights)
    own = np.copysign(np.sqrt(welch.f), t)
    if _pools(t, own, equal_var):
        return Pair(*pair[:2], t, pair.n1, pair.n2, n, round(means.df.sum()), adjusted=True)
    return Pair(*pair[:2], own, pair.n1, pair.n2, n, welch.error_df, adjusted=True, pooled=False)


def _pools(t: float, welch: float, equal_var: bool | None) -> bool:
    matters = max(abs(t), abs(welch)) > ERROR_MATTERS * min(abs(t), abs(welch))
    return not np.isfinite(welch) or (not matters if equal_var is None else equal_var)


def _plain_pairs(layout: Layout, factor: str, equal_var: bool | None) -> Iterator[Pair]:
    """Paired tests where subjects have both levels, and two-sample tests where none has."""
    levels, unit = len(layout.factors[factor].levels), layout.unit
    if unit is None:
        table, samples = None, [_rows(layout, layout.factors[factor].codes == level) for level in range(levels)]
    else:
        table = _cell_means(layout, factor, unit)
        # Without each condition's mean, a subject who lacks a condition is not shifted by it.
        adjusted = table - _mean(table.reshape(-1, table.shape[2]), axis=0)
        samples = [_sample(means) for means in _mean(adjusted, axis=2)]
    for first, second in combinations(range(levels), 2):
        paired = None if table is None else _sample(_mean(table[first] - table[second], axis=1))
        if paired and paired.n:
            n, df = paired.n, paired.n - 1
            yield Pair(first, second, _t(paired.mean, paired.squares, n, df), n, np.nan, n, df)
        else:
            yield _two_samples(first, second, samples[first], samples[second], equal_var)


def _two_samples(first: int, second: int, a: _Sample, b: _Sample, equal_var: bool | None) -> Pair:
    n, df = a.n * b.n / (a.n + b.n), a.n + b.n - 2
    pair = Pair(first, second, _t(a.mean - b.mean, a.squares + b.squares, n, df), a.n, b.n, n, df)
    if min(a.squares, b.squares) <= _CONSTANT:
        return pair
    one, other = a.squares / (a.n - 1), b.squares / (b.n - 1)
    welch = (a.mean - b.mean) / np.sqrt(one / a.n + other / b.n)
    if _pools(pair.t, welch, equal_var):
        return pair
    return pair._replace(t=welch, sd_ratio=np.sqrt(one / other), pooled=False)


def _cell_means(layout: Layout, factor: str, unit: str) -> Floats:
    """Levels by subjects by the conditions of the other factors within subjects. An empty cell is NaN."""
    others = {name for term in layout.fixed for name in term.factors} - {factor}
    example, condition = layout.crossing(name for name in sorted(others) if layout.varies_within(name, unit))
    levels, subjects = layout.shape([factor, unit])
    table = layout.table(layout.position([factor, unit]), condition, levels * subjects)
    return table.reshape(levels, subjects, len(example))


def _mean(values: Floats, axis: int) -> Floats:
    seen = np.count_nonzero(~np.isnan(values), axis=axis)
    return cast(Floats, np.nansum(values, axis=axis) / np.where(seen, seen, np.nan))


def _rows(layout: Layout, cells: NDArray[np.bool_]) -> _Sample:
    counts, means = layout.counts[cells], layout.means[cells]
    mean = counts @ means / counts.sum()
    return _Sample(counts.sum(), mean, counts @ (means - mean) ** 2 + layout.squares[cells].sum())


def _sample(values: Floats) -> _Sample:
    values = values[~np.isnan(values)]
    mean = values.mean() if values.size else np.nan
    return _Sample(values.size, mean, np.sum((values - mean) ** 2))


def _t(difference: float, squares: float, n: float, df: float) -> float:
    return float(difference * np.sqrt(n * df / squares)) if df > 0 and squares > _CONSTANT else np.nan

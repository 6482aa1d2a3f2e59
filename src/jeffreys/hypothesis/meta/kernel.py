"""The meta-analytic t test: one effect shared by all studies."""

from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from jeffreys import checks
from jeffreys.errors import InputError
from jeffreys.hypothesis import effects
from jeffreys.hypothesis.ttest import kernel as ttest_kernel
from jeffreys.numerics.blocks import Floats, elementwise
from jeffreys.options import MEDIUM_SCALE, Alternative

_CELLS = 2**15


def meta(
    t: ArrayLike,
    n1: ArrayLike,
    n2: ArrayLike | None = None,
    *,
    scale: ArrayLike = MEDIUM_SCALE,
    location: ArrayLike = 0,
    prior_df: ArrayLike = 1,
    alternative: Alternative = "two-sided",
    null_interval: ArrayLike | None = None,
) -> Floats:
    """log BF10 of several t statistics that share one standardised effect δ. Studies are on the last axis.

    BF10 = ∫ Πₖ [f(tₖ | νₖ, δ√Nₖ) / f(tₖ | νₖ, 0)] π(δ) dδ, where f is the noncentral t density. The options are those
    of `t`, and they broadcast against the other axes.

    Examples:
        >>> print(np.exp(jf.logbf.meta([2.1, 1.4, 2.6], [40, 35, 60])).round(1))
        40.5

    References:
        Rouder and Morey (2011), doi:10.3758/s13423-011-0088-7.
    """
    hypotheses, prior = effects.checked(scale, location, prior_df, alternative, null_interval)
    t, sizes = checks.within("t", t), ttest_kernel.checked_sizes(n1, n2)
    shape = checks.common_shape(t=t, n1=sizes[0], n2=None if n2 is None else sizes[1]) or (1,)
    if not shape[-1]:
        raise InputError("There are no studies. Give at least one t statistic with its sample size.")
    columns = [
        np.broadcast_to(a, shape).reshape(-1, shape[-1]) for a in (t, *ttest_kernel.design(*map(checks.floats, sizes)))
    ]
    # Kernels take one number for each test, so a test is known by its row.
    rows = np.arange(len(columns[0]), dtype=float).reshape(shape[:-1])[()]
    rows = np.where(np.isnan(columns[0] + columns[1]).any(axis=1).reshape(shape[:-1]), np.nan, rows)[()]
    checks.common_shape(**{"the tests": rows, "scale": prior.scale, "location": prior.location, "prior_df": prior.df})
    joint = effects.Likelihood(partial(_log_ratio, *columns), partial(_span, *columns))
    return elementwise(lambda row, *own: effects.log_bf(joint, hypotheses, effects.Prior(*own), row), rows, *prior)


def _log_ratio(t: Floats, n: Floats, df: Floats, effect: Floats, row: Floats) -> Floats:
    index, total = np.nan_to_num(row).astype(np.intp), np.zeros(np.broadcast_shapes(np.shape(effect), np.shape(row)))
    step = max(1, _CELLS // total.size)
    for start in range(0, t.shape[1], step):
        some = (column[index, start : start + step] for column in (t, n, df))
        total += ttest_kernel.LIKELIHOOD.log_ratio(np.expand_dims(effect, -1), *some).sum(axis=-1)
    return total


def _span(t: Floats, n: Floats, df: Floats, row: Floats) -> tuple[Floats, Floats, Floats]:
    """The joint likelihood is log-concave, and peaks among the studies' own peaks."""
    index = np.nan_to_num(row).astype(np.intp)
    centres, widths, _ = ttest_kernel.LIKELIHOOD.span(t[index], n[index], df[index])
    precision = (widths**-2).sum(axis=-1)
    centre, width = (centres * widths**-2).sum(axis=-1) / precision + 0 * row, precision**-0.5
    return centre, width, (abs(centres - np.expand_dims(centre, -1)) + 2 * widths).max(axis=-1) + 10 * width

"""The test of independence in a contingency table."""

from typing import cast, get_args

import numpy as np
from numpy.typing import ArrayLike

from jeffreys import checks
from jeffreys.errors import ImproperError, InputError
from jeffreys.hypothesis.binomial.kernel import MOST_TRIALS
from jeffreys.hypothesis.sides import other_side
from jeffreys.numerics import two_logits
from jeffreys.numerics.blocks import ZERO, Floats, in_parallel, scalar, take
from jeffreys.numerics.gamma import cross_difference, deviance, log_occam_share, log_occam_total, log_rising
from jeffreys.numerics.special import LOG_2
from jeffreys.options import Alternative, Sampling

_CELLS = 2**14
MOST_CONCENTRATED = 1e12


def contingency(
    table: ArrayLike,
    *,
    sampling: Sampling = "rows",
    concentration: ArrayLike = 1,
    alternative: Alternative = "two-sided",
) -> Floats:
    """log BF10 for dependence between the rows and the columns of a table of counts.

    Under H1 the cells' probabilities are Dirichlet, with the same `concentration` a in each. Under H0 they are the
    product of two margins, each Dirichlet: with I rows, a column's concentration is I·(a − 1) + 1, and likewise a
    row's. BF10 is the ratio of the table's probabilities, given whatever the sampling plan fixed.

    Args:
        table: The counts, on the last two axes.
        sampling: What the design fixed: nothing ("poisson"), the total ("joint"), or the totals of the "rows" or of the
            "columns".
        concentration: The weight of the prior in each cell; 1 is uniform.
        alternative: For 2 × 2 tables. "greater" truncates the prior to a positive log odds ratio.

    Examples:
        >>> print(np.exp(jf.logbf.contingency([[30, 10], [15, 25]], sampling="joint")).round(1))
        121.3

    References:
        Gunel and Dickey (1974), doi:10.1093/biomet/61.3.545; Jamil et al. (2017), doi:10.3758/s13428-016-0739-8.
    """
    table, side = checked_table(table), checks.side(alternative)
    concentration = checked_prior(concentration, sampling, side, *table.shape[-2:])
    checks.common_shape(tables=table[..., 0, 0], concentration=concentration)
    return log_bf_of_batch(side, sampling, table, concentration)


def checked_table(table: ArrayLike) -> checks.Numbers:
    """Counts with at least two rows and two columns."""
    counts = checks.within("table", checks.count("table", table), 0, MOST_TRIALS)
    if counts.ndim < 2 or min(counts.shape[-2:]) < 2:
        raise InputError(f"table must have at least two rows and two columns, not the shape {counts.shape}.")
    return counts


def checked_prior(concentration: ArrayLike, sampling: str, side: int, height: int, width: int) -> checks.Numbers:
    """A concentration that leaves the margins a proper prior, for a plan and a side that suit the table."""
    checks.choice("sampling", sampling, get_args(Sampling))
    if side and (height, width) != (2, 2):
        raise InputError(f"A one-sided test needs a 2 × 2 table, and this one is {height} × {width}.")
    values = checks.within("concentration", checks.positive("concentration", concentration), 0, MOST_CONCENTRATED)
    lines = {"rows": height, "columns": width}.get(sampling, max(height, width))
    if np.count_nonzero(lines * (values - 1.0) + 1 <= 0):
        raise ImproperError(
            f"concentration must be above {1 - 1 / lines:.6g} for a {height} × {width} table under this sampling "
            "plan, or the prior under H0 is improper."
        )
    return values


def log_bf_of_batch(side: int, sampling: str, table: checks.Numbers, concentration: checks.Numbers) -> Floats:
    """log BF10 of checked tables, on the last two axes."""
    shape, cells = np.broadcast_shapes(table.shape[:-2], concentration.shape), table.shape[-2:]
    tables = np.broadcast_to(table, shape + cells).reshape(-1, *cells)
    prior = np.broadcast_to(concentration, shape).ravel() if concentration.ndim else concentration
    result, size = np.empty(len(tables)), max(1, _CELLS // (cells[0] * cells[1]))
    axes, plan = ((2, 1, 0), "rows") if sampling == "columns" else ((1, 2, 0), sampling)

    def fill(start: int) -> None:
        part = slice(start, start + size)
        block = np.ascontiguousarray(tables[part].transpose(axes), float)
        a = checks.floats(take((prior,), part)[0])
        result[part] = _one_sided(side, plan, block, a) if side else _two_sided(plan, block, a)

    in_parallel(fill, range(0, len(tables), size))
    return result.reshape(shape)[()]


def departures(table: Floats) -> tuple[Floats, Floats]:
    """The counts expected under independence, and each cell's excess. Rows and columns are the first two axes."""
    rows, columns = table.sum(axis=1, keepdims=True), table.sum(axis=0, keepdims=True)
    total = np.maximum(rows.sum(axis=0), 1)
    return rows * columns / total, cross_difference(table, total, rows, columns) / total


def _two_sided(plan: str, table: Floats, a: Floats) -> Floats:
    """The likelihood ratio at the two best fits, and the price that each hypothesis pays for its prior."""
    height, width = table.shape[:2]
    rows, columns, cells = table.sum(axis=1), table.sum(axis=0), table.reshape(height * width, -1)
    total, row_prior = rows.sum(axis=0), width * a if plan == "rows" else width * (a - 1) + 1
    value = deviance(*departures(table)).sum(axis=(0, 1)) + log_occam(cells, a, total)
    value -= log_occam(rows, row_prior, total) + log_occam(columns, height * (a - 1) + 1, total)
    if plan != "poisson":
        return cast(Floats, value)
    size, df = height * width * a, scalar((height - 1) * (width - 1))
    return cast(
        Floats, value + log_rising(size - df + total, df) - log_rising(size - df, df) - df * np.log1p(total / size)
    )


def log_occam(counts: Floats, prior: Floats, total: Floats) -> Floats:
    """log(marginal likelihood / greatest likelihood) of counts, on the first axis, under a Dirichlet prior."""
    size = len(counts) * prior
    return cast(Floats, log_occam_share(counts, prior, total, size).sum(axis=0) - log_occam_total(total, size))


def posterior_arms(table: Floats, a: Floats) -> two_logits.Arms:
    """Under every plan the log odds ratio of a 2 × 2 table is a difference of the logits of two beta variables."""
    return two_logits.Arms(table[0, 0] + a, table[0, 1] + a, table[1, 0] + a, table[1, 1] + a, ZERO, ZERO)


def _one_sided(side: int, plan: str, table: Floats, a: Floats) -> Floats:
    """Twice the two-sided BF10 times the posterior mass on that side.

    BF10 times the posterior density at zero depends on the margins alone. It is taken from the independent table
    with these margins, where neither factor is huge.
    """
    independent = departures(table)[0]
    at_null = _two_sided(plan, independent, a) - two_logits.log_area(*posterior_arms(independent, a))
    area, favoured = two_logits.log_area_against(*posterior_arms(table, a))
    against = LOG_2 + at_null + area
    return np.where(side * np.copysign(1.0, favoured) > 0, other_side(_two_sided(plan, table, a), against), against)

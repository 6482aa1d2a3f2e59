"""Long data as a few weighted rows for each cell of their factors, reduced in the user's engine.

The rows of a cell have its count, its means and its sums of products. So any linear model whose columns are, within a
cell, linear in the covariates gets from them the fit that it would get from the data.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement

import narwhals.stable.v2 as nw
import numpy as np

from jeffreys.data.design import Transforms, totals
from jeffreys.data.engines import collect
from jeffreys.data.labels import encode
from jeffreys.data.variables import Factor, Selection, observed_levels, rows_of
from jeffreys.numerics.blocks import Floats

MOST_LOADED = 200_000
"""Up to so many rows, bringing them into Python is quicker than the queries."""
_COLLINEAR = 1e-12


@dataclass(frozen=True)
class Weighted:
    """Rows that each stand for `counts` complete rows of the data."""

    numbers: dict[str, Floats]
    factors: dict[str, Factor]
    counts: Floats
    spreads: Floats
    """The root of the response's sum of squares about each row's value."""
    dropped: int

    @property
    def n(self) -> int:
        return round(float(self.counts.sum()))


def loaded(selected: Selection) -> Weighted:
    """Every complete row as it is."""
    rows = rows_of(selected)
    return Weighted(rows.numbers, rows.factors, np.ones(rows.n), np.zeros(rows.n), rows.dropped)


@np.errstate(all="ignore")
def reduced(selected: Selection, response: str, covariates: Sequence[str]) -> Weighted:
    """The cells of all the other variables, unless the rows are few."""
    table, variables = selected.table, selected.variables
    if table.small or (size := int(totals(table.frame, [nw.len()])[0])) <= MOST_LOADED:
        return loaded(selected)
    query, numbers = Transforms(selected), [*covariates, response]
    roles, frame = query.variable_roles, query.values(numbers)
    computed = [name for name, variable in variables.items() if variable.tree is not None]
    n, ranges = query.summary(frame, size, [*numbers, *computed], nw.Expr.min, nw.Expr.max)
    # Measured from the end nearest to zero, in units of the range, squares keep their digits and cannot overflow.
    low, high = ranges[: len(numbers)].T
    origin, unit = np.clip(0, low, high), np.where(high > low, high / 2 - low / 2, 1)
    scaled = [(nw.col(roles[name]) - float(origin[at])) / float(unit[at]) for at, name in enumerate(numbers)]
    # Every engine has an accurate variance, and that of a sum gives the covariance.
    pairs = list(combinations_with_replacement(range(len(numbers)), 2))
    keys = [role for name, role in roles.items() if name not in numbers]
    terms = {f"z{i}_{j}": scaled[i] if i == j else scaled[i] + scaled[j] for i, j in pairs}
    aggregates = {"n": nw.len()} | {f"var_{name}": nw.col(name).var() for name in terms}
    for at in range(len(numbers)):
        column = nw.col(f"z{at}_{at}")
        aggregates |= {f"mean{at}": column.mean(), f"low{at}": column.min(), f"high{at}": column.max()}
    frame = frame.select(*keys, **terms)
    found = collect(frame.group_by(keys).agg(**aggregates) if keys else frame.select(**aggregates))

    counts = found["n"].astype(float)
    varies = np.transpose([found[f"low{at}"] < found[f"high{at}"] for at in range(len(numbers))])
    means = np.transpose([found[f"mean{at}"] for at in range(len(numbers))])
    means = np.where(varies, means, np.transpose([found[f"low{at}"] for at in range(len(numbers))]))
    scatter = np.empty((len(counts), len(numbers), len(numbers)))
    for i, j in pairs:
        own = found[f"var_z{i}_{j}"]
        covariance = own if i == j else (own - found[f"var_z{i}_{i}"] - found[f"var_z{j}_{j}"]) / 2
        scatter[:, i, j] = scatter[:, j, i] = np.where(varies[:, i] & varies[:, j], covariance * (counts - 1), 0)
    offsets, left = _offsets(scatter, counts)
    rows, copies = (means[:, None] + offsets).reshape(-1, len(numbers)) * unit + origin, offsets.shape[1]
    factors = {}
    for name in [name for name in variables if name not in numbers]:
        order = None if name in computed else table.orders.get(selected.roles[variables[name].columns[0]])
        labels, codes = encode(found[roles[name]], order)
        factors[name] = observed_levels(labels.tolist(), np.repeat(codes, copies))
    weights, spreads = np.repeat([counts / copies, np.sqrt(left / copies) * unit[-1]], copies, axis=1)
    return Weighted(dict(zip(numbers, rows.T, strict=True)), factors, weights, spreads, size - n)


def _offsets(scatter: Floats, counts: Floats) -> tuple[Floats, Floats]:
    """For each cell, points on both sides of its mean along each covariate, and the sum of squares that they leave.

    The directions are the columns of the Cholesky factor of `scatter`, whose last variable is the response.
    """
    covariates, least = scatter.shape[1] - 1, _COLLINEAR * np.einsum("cii->ci", scatter)
    directions = np.zeros((len(counts), max(1, covariates), covariates + 1))
    for at in range(covariates):
        pivot = scatter[:, at, at]
        directions[:, at] = scatter[:, at] / np.sqrt(np.where(pivot > least[:, at], pivot, np.inf))[:, None]
        scatter = scatter - directions[:, at, :, None] * directions[:, at, None]
    directions *= np.sqrt(covariates / counts)[:, None, None]
    return np.hstack([directions, -directions]) if covariates else directions, np.maximum(scatter[:, -1, -1], 0)

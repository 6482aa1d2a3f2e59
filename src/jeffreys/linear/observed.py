"""What a regression or a generalised linear model keeps of its rows: their descriptives, and enough of them to draw."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from jeffreys.data.variables import CompleteRows, Factor
from jeffreys.numerics.blocks import Floats, Indices
from jeffreys.results.display import Columns

MOST_DRAWN = 3000
"""More points would hide each other, and make a report slow to open."""


@dataclass(frozen=True)
class Observed:
    """The descriptives of all the complete rows, and the values of those that are drawn.

    Attributes:
        n: All the complete rows.
        table: A row for the response, for each numeric predictor and for each level of a factor.
        label: The response in words.
        response: Its values; for events, their number for each trial or unit of exposure.
        predictors: By name.
        fitted: The fitted values, in the unit of `response`.
        residuals: Each over the standard deviation that the model gives it.
    """

    n: int
    table: Columns
    label: str
    response: Floats
    predictors: dict[str, Floats | Factor]
    fitted: Floats
    residuals: Floats

    @classmethod
    def of(
        cls,
        rows: CompleteRows,
        table: Columns,
        label: str,
        response: Floats,
        fitted: Floats,
        sd: Floats,
        even: Any = None,
    ) -> "Observed":
        """`sd` is the model's, for each row's response. Where `rows` are an uneven sample, `even` marks a fair one."""
        drawn = np.arange(rows.n) if even is None else np.flatnonzero(even)
        if len(drawn) > MOST_DRAWN:
            drawn = np.random.default_rng(0).choice(drawn, MOST_DRAWN, replace=False)
        predictors: dict[str, Floats | Factor] = {
            name: Factor(rows.factors[name].levels, rows.factors[name].codes[drawn])
            if name in rows.factors
            else rows.numbers[name][drawn]
            for name in dict.fromkeys(table["variable"][1:])
        }
        residuals = (response[drawn] - fitted[drawn]) / np.broadcast_to(sd, response.shape)[drawn]
        return cls(int(table["n"][0]), table, label, response[drawn], predictors, fitted[drawn], residuals)


def describe(
    rows: CompleteRows,
    name: str,
    response: Floats,
    predictors: Iterable[str],
    sizes: Floats | None = None,
    *,
    is_binary: bool = False,
) -> Columns:
    """The descriptives. `sizes` are the trials or exposures of a response that counts events."""
    figures, everyone = {}, np.zeros(rows.n, np.intp)
    for variable in (name, *predictors):
        if variable != name and variable in rows.numbers:
            deviations = rows.numbers[variable] - (mean := rows.numbers[variable].sum() / rows.n)
            figures[variable] = np.array([[rows.n, mean, deviations @ deviations, np.nan, np.nan]])
        else:
            figures[variable] = _by_level(
                everyone if variable == name else rows.factors[variable].codes, response, sizes
            )
            if is_binary:  # the rate says it all
                figures[variable][:, 1:3] = np.nan
    table = tabled(figures, {variable: factor.levels for variable, factor in rows.factors.items() if variable != name})
    if sizes is None:
        return table
    if np.isnan(table["mean"]).all():
        del table["mean"], table["sd"]
    return table | dict(zip(("events", "rate"), np.concatenate(list(figures.values()))[:, 3:].T, strict=True))


def tabled(figures: Mapping[str, Floats], levels: Mapping[str, list[Any]]) -> Columns:
    """The descriptives from each variable's rows of counts, means and sums of squared deviations."""
    labels = [(variable, level) for variable in figures for level in levels.get(variable, [""])]
    n, mean, squares = np.concatenate(list(figures.values()))[:, :3].T
    variables, named = np.array(labels, object).T
    sd = np.sqrt(squares / np.where(n > 1, n - 1, np.nan))
    columns = {"variable": variables} | ({"level": named} if levels else {})
    return columns | {"n": n.astype(np.int64), "mean": mean, "sd": sd}


def _by_level(codes: Indices, response: Floats, sizes: Floats | None) -> Floats:
    n, total = np.bincount(codes), np.bincount(codes, response)
    squares = np.bincount(codes, (response - (total / n)[codes]) ** 2)
    return np.array([n, total / n, squares, total, total / (n if sizes is None else np.bincount(codes, sizes))]).T

"""What the results of `regression` and `glm` share: coefficients, descriptives and predictions."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from jeffreys import checks
from jeffreys.data.matrix import Coding, spread
from jeffreys.data.variables import CompleteRows
from jeffreys.errors import InputError
from jeffreys.expr.transforms import Variable
from jeffreys.linear.observed import Observed
from jeffreys.numerics.blocks import Floats
from jeffreys.options import FileOptions
from jeffreys.results import words
from jeffreys.results.display import Columns, Grid, Result, grid_of_values

LARGEST_OFFSET = 50  # a larger one is surely an exposure whose log was not taken
_CELLS = 2**16


@dataclass(frozen=True)
class Predictor:
    """The weighted average over some models of the `mean` that each gives its linear predictor.

    Attributes:
        coef: A row for each model, with the intercept first.
        shift: The offset's variable, if there is one.
    """

    coding: Coding
    coef: Floats
    weights: Sequence[float] | Floats = (1.0,)
    mean: Callable[[Floats], Floats] = np.positive
    shift: Sequence[Variable] = ()

    @np.errstate(over="ignore")
    def of(self, rows: CompleteRows) -> Floats:
        """One value for each complete row."""
        matrix, offsets = self.coding.matrix(rows), offsets_of(rows, self.shift)
        step = max(1, _CELLS // len(self.coef))
        parts = (slice(start, start + step) for start in range(0, rows.n, step))
        linear = (self.coef[:, :1] + self.coef[:, 1:] @ matrix[:, part] + offsets[part] for part in parts)
        return np.concatenate([self.weights @ self.mean(block) for block in linear])

    def __call__(self, data: Any, file: FileOptions, *needed: Variable) -> Floats:
        """One for each row of `data`. It is NaN where a predictor, or one of the variables `needed`, is missing."""
        rows = self.coding.new_rows(data, file, *self.shift, *needed)
        return spread(self.of(rows), rows)


def offsets_of(rows: CompleteRows, shift: Sequence[Variable]) -> Floats:
    offsets = rows.numbers[shift[0].name] if shift else np.zeros(rows.n)
    if abs(offsets).max() > LARGEST_OFFSET:
        raise InputError(
            f"The offset reaches {offsets[abs(offsets).argmax()]:g}, past the limit of ±{LARGEST_OFFSET}. It is on the "
            'scale of the link: for an exposure, write offset="log(column)".'
        )
    return offsets


def checked_level(level: float) -> float:
    """The level of an interval. Nearer to 1, its tails would be lost in rounding."""
    return checks.number("level", checks.probability("level", level), 0.01, 1 - 1e-9)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Fitted(Result):
    """A model of the `observed` rows. `fitted` gives what the `predictor` gives for them."""

    family: str
    level: float
    coef: Mapping[str, float]
    observed: Observed
    predictor: Predictor
    fitted: Callable[[], Floats]

    @property
    def coding(self) -> Coding:
        return self.predictor.coding

    @property
    def percent(self) -> str:
        """The intervals' level in words."""
        return f"{100 * self.level:.10g}%"

    def _predicted(self, data: Any, file: FileOptions) -> Floats:
        checks.file_options(file, data)
        return self.fitted() if data is None else self.predictor(data, file)

    def descriptive_columns(self) -> Columns:
        return self.observed.table

    def descriptive_grid(self, most: int) -> Grid:
        table = self.observed.table
        caption = f"The figures beside a level are those of {table['variable'][0]}." * ("level" in table)
        # Each row has a unit of its own, so a column's figures share no number of decimals.
        grid, cells = grid_of_values(table, most, caption), {"rate": list(map(words.number, table.get("rate", ())))}
        if "mean" in table:
            pairs = zip(table["mean"], table["sd"], strict=True)
            cells["mean"] = [words.interval(mean, mean - sd, mean + sd)[0] for mean, sd in pairs]
            cells["sd"] = list(map(words.number, table["sd"]))
        columns = [cells.get(name, own) for name, own in zip(table, zip(*grid.rows, strict=True), strict=True)]
        return replace(grid, rows=list(zip(*columns, strict=False)))

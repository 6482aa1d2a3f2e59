"""What a test needs of its rows, defined once. Arrays, engines and the running history all reduce by it."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import product
from math import comb, prod
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from jeffreys.numerics.blocks import Floats, Mask, choose

ROUNDING = 4 * np.finfo(float).eps
"""Values that differ by less than this share of their size are equal but for rounding."""
LARGEST_SQUARABLE = 1e135
"""Sums of squares of larger values could overflow, and those of their reciprocals underflow."""
UNKEYED = "These rows have no value in the by column."

Terms = Mapping[str, Any]
"""Columns by name. They are NumPy arrays or Narwhals expressions, so a term may use only what the two share."""
Powers = tuple[int, ...]
"""One power for each variable: (2, 1) stands for x²y."""


@dataclass(frozen=True)
class Summary:
    """Sums over the rows of each cell. A cell is one `by` group with one label of each of the `splits`.

    Attributes:
        columns: The roles of the numbers. A row that lacks one of them is incomplete, and adds to none.
        splits: The roles of the labels.
        totals: Gives the terms to sum, from the columns.
        moments: The central moments to take, of degree 2 or more. The variables are the first columns, one for each
            power.
        difference: Whether the one variable is the first column minus the second.
        detrended: Whether the second variable is replaced by its residuals from a line in the first.
        rough: Whether an engine may sum plain squares, which is quicker than its variance but loses digits far from 0.
    """

    columns: tuple[str, ...] = ()
    splits: tuple[str, ...] = ()
    totals: Callable[[Terms], Terms] = lambda _: {}
    moments: tuple[Powers, ...] = ()
    difference: bool = False
    detrended: bool = False
    rough: bool = False

    def variables(self, columns: Terms) -> list[Any]:
        """The columns whose moments are taken."""
        own = [columns[role] for role in self.columns if self.moments]
        return [own[0] - own[1]] if self.difference else own and own[: len(self.moments[0])]

    @cached_property
    def lower_powers(self) -> list[Powers]:
        """The moments with all below them, which `about_means` needs of sums about a distant origin."""
        return sorted({low for powers in self.moments for low in product(*(range(p + 1) for p in powers)) if any(low)})


@dataclass
class Cells:
    """A reduced summary. Arrays have an axis for the groups if there are any, then one for each split.

    A split's axis holds its labels, then one more place for the rows that have no label.

    Attributes:
        levels: For each split, its labels in order.
        rows: All rows.
        n: The complete rows.
        totals: The sum of each term.
        means: The mean of each variable. It is not finite where a value is infinite.
        moments: The sums of products of deviations from the means, each variable in its own unit.
        units: Those units, which keep the powers of extreme values in range.
        magnitude: For a difference, the size of what was subtracted.
        keys: The groups' keys in order, under the user's names. A missing key is None or NaT, and comes last.
        unkeyed: Whether a key is missing, so that the group's rows cannot be tested.
    """

    levels: list[list[Any]]
    rows: Floats
    n: Floats
    totals: Mapping[str, Floats]
    means: list[Floats]
    moments: Mapping[Powers, Floats]
    units: list[float]
    magnitude: Floats | float = 0.0
    keys: dict[str, NDArray[Any]] = field(default_factory=dict)
    unkeyed: Mask | np.bool_ = np.False_

    def size(self, variable: int) -> Floats:
        """How large a variable's values are, in its unit, which says how they were rounded."""
        mean = abs(self.means[variable])
        return choose(mean > self.magnitude, mean, self.magnitude) / self.units[variable]

    @cached_property
    def sds(self) -> list[Floats]:
        """In each variable's unit. It is 0 where the values are constant, and NaN where they cannot be squared."""
        found = []
        for variable in range(count := len(self.means)):
            squares = self.moments[(0,) * variable + (2,) + (0,) * (count - variable - 1)]
            size, sd = self.size(variable), choose(self.n > 1, abs(squares) / (self.n - 1), 0) ** 0.5
            sd = choose(sd <= ROUNDING / 2 * size, 0, sd)
            reach = size + sd
            in_range = (reach < LARGEST_SQUARABLE) & ((reach > 1 / LARGEST_SQUARABLE) | (reach == 0))
            found.append(choose(in_range, sd, np.nan))
        return found

    def described(self, variable: int = 0) -> tuple[Floats, Floats, Floats]:
        """A variable's number of values, their mean and their sd."""
        return self.n, self.means[variable], self.sds[variable] * self.units[variable]


class Source(Protocol):
    """Columns by role, wherever they are held."""

    @property
    def names(self) -> Mapping[str, str]:
        """What the user calls each role."""

    @property
    def running(self) -> bool:
        """Whether this is a source that `over_time` gave."""

    def reduce(self, *summaries: Summary) -> list[Cells]:
        """Summaries that share their splits, in one pass over the rows."""

    @property
    def over_time(self) -> "Callable[[], Source] | None":
        """For the rows of one test in memory, gives a source whose groups are ever longer runs of its first rows."""


def products(variables: list[Any], wanted: Iterable[Powers]) -> dict[Powers, Any]:
    """Products of powers of the variables, each built from a lower one."""
    found: dict[Powers, Any] = {}
    for powers, variable, lower in _multiplications(wanted := tuple(wanted)):
        found[powers] = found[lower] * variables[variable] if lower in found else variables[variable]
    return found if len(found) == len(wanted) else {powers: found[powers] for powers in wanted}


@cache
def _multiplications(wanted: tuple[Powers, ...]) -> list[tuple[Powers, int, Powers]]:
    """Each product that is needed, lowest first, as one variable times a lower product."""
    steps = set()
    for powers in wanted:
        while any(powers):
            first = next(index for index, power in enumerate(powers) if power)
            lower = (*powers[:first], powers[first] - 1, *powers[first + 1 :])
            steps.add((powers, first, lower))
            powers = lower
    return sorted(steps)


def has_outcomes(source: Source) -> bool:
    """Whether several columns are stacked in it, each as a group."""
    return bool(getattr(source, "outcomes", ()))


def about_means(
    n: Floats, sums: Mapping[Powers, Floats], wanted: tuple[Powers, ...]
) -> tuple[list[Floats], dict[Powers, Floats]]:
    """From sums of powers about any origin: the means' offsets from it, and the sums about the means.

    This is the binomial theorem. A sum that is not given counts as 0, as it may where the offsets are rounding errors.
    """
    count = len(wanted[0])
    offsets = [sums[tuple(int(index == own) for index in range(count))] / n for own in range(count)]
    known = {**sums, (0,) * count: n}
    moments = dict.fromkeys(wanted, 0 * n)
    for powers, lower in product(wanted, known):
        if all(low <= high for low, high in zip(lower, powers, strict=True)):
            parts = zip(powers, lower, offsets, strict=True)
            factor = prod(prod([-offset] * (high - low), start=comb(high, low)) for high, low, offset in parts)
            moments[powers] = moments[powers] + factor * known[lower]
    return offsets, moments

"""A model's view of the data: checked against the support, and made into a likelihood."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from jeffreys import checks
from jeffreys.errors import InputError
from jeffreys.integrate.coordinates import Axis
from jeffreys.models.priors import fisher
from jeffreys.models.symbolic.density import Density
from jeffreys.models.symbolic.parameters import Space, symbol_of
from jeffreys.models.symbolic.program import Program
from jeffreys.numerics.blocks import Floats, Indices
from jeffreys.options import FileOptions

_SCAN = np.sinh(np.linspace(-6.5, 6.5, 261))


@dataclass(frozen=True)
class Observations:
    """The distinct observed values in order, how often each occurs, and the first row, from 1, that holds it."""

    values: Floats
    counts: Floats
    rows: Indices
    dropped: int = 0

    @property
    def n(self) -> int:
        return int(self.counts.sum())

    def quantiles(self, levels: Floats) -> Floats:
        return self.values[np.searchsorted(np.cumsum(self.counts), levels * self.n)]

    def typical(self, size: int) -> "Observations":
        """`size` observations spread through the sample, all different where it allows."""
        which = (np.arange(1, size + 1) * len(self.values)) // (size + 1)
        which, counts = np.unique(which, return_counts=True)
        return Observations(self.values[which], counts.astype(float), self.rows[which])

    def refuse(self, bad: Any, problem: str) -> None:
        """Name the first row with a `bad` value, if there is one."""
        if np.any(bad):
            first = np.flatnonzero(bad)[self.rows[bad].argmin()]
            others = int(self.counts[bad].sum()) - 1
            more = f" So {'is 1 other row' if others == 1 else f'are {others:,} other rows'}." if others else ""
            raise InputError(
                f"Row {self.rows[first]:,} of the data is {self.values[first]:.15g}, which is {problem}.{more} "
                "Correct the data, or choose another model."
            )


def read(data: Any, value: str | None, file: FileOptions) -> Observations:
    """Observations from an array, or from the column `value` of a file or a frame."""
    if value is None:
        if isinstance(data, str | os.PathLike | dict) or hasattr(data, "columns"):
            raise InputError("With a file or a frame as data, name the column of observations with value.")
        checks.file_options(file, data)
        column = checks.floats(checks.numbers("data", data))
    else:
        from jeffreys.data import table

        if not isinstance(data, str | Path | dict) and not hasattr(data, "columns"):
            raise InputError("value names a column, so data must be a file or a frame.")
        column = np.asarray(table.load(data, {"value": value}, {}, file).rows()["value"], dtype=float)
    if column.ndim > 1:
        raise InputError(f"data must be one list of observations, not an array of shape {column.shape}.")
    column = np.atleast_1d(column)
    rows = np.flatnonzero(~np.isnan(column))
    if not len(rows):
        raise InputError("The data hold no observations that are not missing.")
    values, first, counts = np.unique(column[rows], return_index=True, return_counts=True)
    sample = Observations(values, counts.astype(float), rows[first] + 1, len(column) - len(rows))
    sample.refuse(np.isinf(values), "not finite")
    return sample


def admissible(density: Density, sample: Observations) -> Space:
    """The parameter values that bounds of x with one parameter allow. Refuses, by row, data that none allow."""
    x, axes = sample.values, list(density.space.axes)
    if density.discrete:
        sample.refuse(x != np.floor(x), "not a whole number, as this discrete model needs")
    for bound, sign, word in ((density.low, 1, "below the least"), (density.high, -1, "above the greatest")):
        held = [index for index, axis in enumerate(axes) if bound.has(symbol_of(axis))]
        if len(held) > 1:
            continue
        limit = Program([symbol_of(axes[index]) for index in held], [bound])
        if held:
            axes[held[0]] = _narrowed(axes[held[0]], limit, sign, sample)
        else:
            sample.refuse(sign * x < sign * limit()[0], f"{word} value that the model allows, {limit()[0]:.10g}")
    space = Space(axes)
    values = space.values(space.probes(3, 1.0)) if density.moves else fisher.probe_values(density, 3).reshape(-1, 3)
    logs = np.broadcast_to(density.log_at(x[:, None], values), (len(x), 3))
    low, high = density.ends(*values)
    lost = np.isnan(logs) | (logs == np.inf) | ((x[:, None] == low) | (x[:, None] == high)) & (logs == -np.inf)
    lost &= ~((x[:, None] < low) | (x[:, None] > high))
    sample.refuse(lost.all(axis=1), "a point where the density is zero, infinite or undefined")
    return space


def _narrowed(axis: Axis, limit: Program, sign: int, sample: Observations) -> Axis:
    """The part of `axis` on which a bound of x leaves every observation inside."""
    extreme, scan = sample.values[0 if sign > 0 else -1], np.unique(axis.value(_SCAN * (1 if axis.is_line else 2)))
    if axis.is_line:
        scan = np.sinh(2 * _SCAN)
    bounds = sign * limit(scan)[0]
    sample.refuse(~(sign * sample.values > np.nanmin(bounds)), f"outside the support for every {axis.name}")
    allowed = bounds <= sign * extreme
    changes = np.flatnonzero(allowed[1:] != allowed[:-1])
    if len(changes) > 1:
        raise InputError(f"For a posterior, a bound of x must rise or fall steadily with {axis.name}.")
    for change in changes:
        inside, outside = scan[change : change + 2][:: 1 if allowed[change] else -1]
        while (middle := inside + (outside - inside) / 2) not in (inside, outside):
            inside, outside = (middle, outside) if sign * limit(middle)[0] <= sign * extreme else (inside, middle)
        axis = replace(axis, high=float(inside)) if allowed[change] else replace(axis, low=float(inside))
    return axis

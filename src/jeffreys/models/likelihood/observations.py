"""A model's view of the data, and its check against the support."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any, Self, cast

import numpy as np
from numpy.typing import NDArray

from jeffreys.errors import ImproperError, InputError
from jeffreys.integrate.coordinates import Axis
from jeffreys.models.symbolic import printing
from jeffreys.models.symbolic.density import GROUP, Density
from jeffreys.models.symbolic.functions import Expr
from jeffreys.models.symbolic.parameters import Space, symbol_of
from jeffreys.models.symbolic.program import Program
from jeffreys.numerics.blocks import Floats, Indices, Mask
from jeffreys.results import words

_SCAN = 2 * np.sinh(np.linspace(-6.5, 6.5, 261))  # logs of sizes, out to 1e±289, where a bound of x is tried


@dataclass(frozen=True)
class Observations:
    """The distinct rows in the order of their values, how often each occurs, and the first, from 1, that holds it."""

    values: Floats
    """Where an observation is censored, a finite end of its interval."""
    counts: Floats
    rows: Indices
    dropped: int = 0
    ends: Floats | None = None
    """If any may be censored, two rows: the least and the greatest value that each observation may have."""
    entry: Floats | None = None
    given: Mapping[str, Floats] = field(default_factory=dict)
    """The covariates, and under `GROUP` each row's position among the `levels`."""
    levels: tuple[str, ...] = ()
    in_other_groups: int = 0
    called: Mapping[str, str] = field(default_factory=dict)
    """The user's name for each column, by its option."""

    @property
    def n(self) -> int:
        return int(self.counts.sum())

    @property
    def intervals(self) -> tuple[Floats, Floats]:
        """The least and the greatest value that each observation may have."""
        return (self.values, self.values) if self.ends is None else (self.ends[0], self.ends[1])

    @property
    def is_exact(self) -> Mask:
        lower, upper = self.intervals
        return cast(Mask, lower == upper)

    @property
    def effective_n(self) -> int:
        """How many observations are bounded on both sides, which for right-censored lifetimes are the failures.

        One that is open above and one that is open below make one more. Where that leaves none, it is `n`.
        """
        return self.n - int(np.max(np.isinf(self.intervals) @ self.counts)) or self.n

    def quantiles(self, levels: Floats) -> Floats:
        return self.values[np.searchsorted(np.cumsum(self.counts), levels * self.n)]

    def columns(self, density: Density) -> list[Floats]:
        """The covariates of a density, in its order."""
        return [self.given[name] for name in density.given.names]

    def take(self, which: Any, counts: NDArray[Any] | None = None) -> Self:
        """Some of the rows, which may be given other counts."""
        return replace(
            self,
            values=self.values[which],
            counts=self.counts[which] if counts is None else counts.astype(float),
            rows=self.rows[which],
            ends=None if self.ends is None else self.ends[:, which],
            entry=None if self.entry is None else self.entry[which],
            given={name: column[which] for name, column in self.given.items()},
        )

    def parts(self) -> list[Self]:
        """The rows of each group, or all of them as one."""
        return [self.take(self.given[GROUP] == index) for index in range(len(self.levels))] or [self]

    def informative(self, density: Density) -> Self:
        """Without the rows that are certain whatever the parameters, as a count of 0 is at a dose of 0.

        They add nothing to the likelihood or the information, where their 0·log 0 would be undefined.
        """
        if not (density.discrete and density.given):
            return self
        values = [*density.space.probe_values(2, 1.0), *(z[:, None] for z in self.columns(density))]
        logs, chances = density.log_at(self.values[:, None], values), density.as_typed(self.values[:, None], *values)[0]
        certain = (np.isnan(logs) & (abs(chances - 1) < 1e-12)).all(axis=1) & self.is_exact
        return self.take(~certain) if certain.any() and not certain.all() else self

    def typical(self, size: int) -> Self:
        """`size` observations spread through each group, all different and uncensored where it allows."""
        groups, exact, picked = self.given.get(GROUP, np.zeros(len(self.values))), self.is_exact, []
        for index, places in enumerate(np.array_split(np.arange(size), max(1, len(self.levels)))):
            own = np.flatnonzero(groups == index)
            own = own[exact[own]] if np.count_nonzero(exact[own]) >= len(places) else own
            picked.append(own[np.arange(1, len(places) + 1) * len(own) // (len(places) + 1)])
        return self.take(*np.unique(np.concatenate(picked), return_counts=True))

    def thinned(self, size: int) -> Self:
        """About `size` observations drawn at random, or all if there are no more. Each group gets an equal share."""
        if len(self.values) <= size:
            return self
        groups = self.given.get(GROUP, np.zeros(len(self.values))).astype(int)
        shares = np.minimum(size / (groups.max() + 1) / np.bincount(groups, self.counts), 1)
        counts = np.random.default_rng(0).binomial(self.counts.astype(np.int64), shares[groups])
        return self.take(counts > 0, counts[counts > 0])

    def described(self) -> dict[str, Any]:
        """Each group's size and range, with its mean and sd. Censoring would bias those, so it gives its count."""
        parts = self.parts()
        columns: dict[str, Any] = {self.called["group"]: np.array(self.levels, object)} if self.levels else {}
        columns["n"] = np.array([part.n for part in parts])
        if self.is_exact.all():
            columns["mean"] = means = np.array([np.average(part.values, weights=part.counts) for part in parts])
            squares = [part.counts @ (part.values - mean) ** 2 for part, mean in zip(parts, means, strict=True)]
            columns["sd"] = np.sqrt(squares / np.where(columns["n"] > 1, columns["n"] - 1, np.nan))
        else:
            columns["censored"] = np.array([int(part.counts @ ~part.is_exact) for part in parts])
        least, greatest = np.array([part.values[[0, -1]] for part in parts]).T
        return columns | {"min": least, "max": greatest}

    def facts(self) -> list[tuple[str, str]]:
        """The lines of a result that say what the rows are, beyond their number."""
        facts = []
        if "count" in self.called:
            facts.append(("Counts", f"each row is repeated as often as {self.called['count']} says"))
        if self.levels:
            numbered = "; ".join(f"{index} is {level}" for index, level in enumerate(self.levels, 1))
            others = f". Other groups hold {words.counted(self.in_other_groups, 'row')}" if self.in_other_groups else ""
            facts.append(("Groups", f"{self.called['group']}: {numbered}{others}"))
        below, above = np.isinf(self.intervals)
        named = {"right-censored": above, "left-censored": below, "in an interval": ~(self.is_exact | above | below)}
        kinds = [f"{self.counts[which].sum():,.0f} {kind}" for kind, which in named.items() if which.any()]
        if self.entry is not None:
            kinds.append(f"late entry at {self.called.get('entry')}")
        if kinds:
            facts.append(("Censoring", f"{', '.join(kinds)}. The prior is that of complete data"))
        return facts

    @contextmanager
    def naming_open_groups(self) -> Iterator[None]:
        """Where a posterior is improper and a group has no event, give that as the cause, and suggest no bounds."""
        try:
            yield
        except ImproperError:
            for part, level in zip(self.parts(), self.levels or [None], strict=True):
                for end, side in enumerate(("left", "right")):
                    if np.isinf(part.intervals[end]).all():
                        which = "" if level is None else f" with {self.called['group']} = {level}"
                        other = "" if level is None else ", leave that group out with levels, or use a covariate"
                        raise ImproperError(
                            f"The posterior is improper: every value{which} is {side}-censored, so the data set a "
                            f"limit on one side only. Give a proper prior{other}."
                        ) from None
            raise

    def refuse(self, bad: Mask, problem: str) -> None:
        """Name the first row with a `bad` value, if there is one."""
        if np.any(bad):
            first = np.flatnonzero(bad)[self.rows[bad].argmin()]
            others = int(self.counts[bad].sum()) - 1
            more = f" So {'is 1 other row' if others == 1 else f'are {others:,} other rows'}." if others else ""
            at = "".join(f" at {name} = {z[first]:.10g}" for name, z in self.given.items() if name != GROUP)
            raise InputError(
                f"Row {self.rows[first]:,} of the data is {self.values[first]:.15g}{at}, which is {problem}.{more} "
                f"Correct the data, {'leave such rows out with where, ' if at else ''}or choose another model."
            )


def admissible(density: Density, sample: Observations) -> Space:
    """The parameter values that bounds of x with one parameter allow. Refuses, by row, data that none allow."""
    axes = dict(zip(density.space.names, density.space.axes, strict=True))
    for part, rows in zip(density.parts, sample.parts(), strict=True):
        if len(rows.values):
            own = _admissible(part, rows, [axes[name] for name in part.space.names])
            axes |= {axis.name: axis for axis in own}
    return Space(list(axes.values()))


def _admissible(density: Density, sample: Observations, axes: list[Axis]) -> list[Axis]:
    exact = sample.take(sample.is_exact)
    if density.discrete:
        exact.refuse(exact.values != np.floor(exact.values), "not a whole number, as this discrete model needs")
    for bound, sign, word in ((density.low, 1, "below the least"), (density.high, -1, "above the greatest")):
        held = [index for index, axis in enumerate(axes) if bound.has(symbol_of(axis))]
        if len(held) > 1:
            continue
        if held:
            # A censored observation is possible as long as its interval reaches the support.
            reach = replace(sample, values=sample.intervals[sign > 0])
            axes[held[0]] = _narrowed(axes[held[0]], density, bound, sign, reach)
        else:
            limits = Program(density.given.symbols, [bound])(*sample.columns(density))[0]
            shown = f"{limits:.10g}" if not np.ndim(limits) else printing.text(bound)
            sample.refuse(sign * sample.values < sign * limits, f"{word} value that the model allows, {shown}")
    space, x = Space(axes), exact.values[:, None]
    probes = space.probe_values(3, 1.0) if density.moves else density.ordinary_values(3)[: len(space)]
    values = [*probes, *(column[:, None] for column in exact.columns(density))]
    logs = density.log_at(x, values) + np.zeros((len(x), 1))
    low, high = density.ends(*values)
    at_zero = density.discrete & np.any([column == 0 for column in values[len(space) :]], axis=0)
    lost = np.isnan(logs) | (logs == np.inf) | ((x == low) | (x == high) | at_zero) & (logs == -np.inf)
    lost &= ~((x < low) | (x > high))
    exact.refuse(lost.all(axis=1), "a point where the density is zero, infinite or undefined")
    return axes


def hints(space: Space, sample: Observations) -> list[Floats]:
    """For each axis, values that a location, a scale, a rate, a variance or a slope might have."""
    places = sample.quantiles(np.array([0.02, 0.15, 0.3, 0.5, 0.7, 0.85, 0.98]))
    mean = np.average(sample.values, weights=sample.counts)
    spreads = np.array([places[4] - places[2], np.sqrt(np.average((sample.values - mean) ** 2, weights=sample.counts))])
    sizes = np.r_[spreads, abs(mean), abs(places[3]), spreads[1] ** 2, (mean / spreads[1]) ** 2, spreads[1] ** 2 / mean]
    likely = np.r_[places, np.log(places[[1, 3, 5]]), mean / spreads[1]]
    for column in (column for name, column in sample.given.items() if name != GROUP):
        middles, spread = np.quantile(column, [0.25, 0.5, 0.75]), column.std()
        likely, sizes = np.r_[likely, middles], np.r_[sizes, abs(middles), spread, spread / 5]
    found = []
    for axis in space.axes:
        u = axis.coordinate(likely) if axis.is_line else np.r_[axis.coordinate(places), np.log(sizes), -np.log(sizes)]
        found.append(u[np.isfinite(u)])
    return found


def _narrowed(axis: Axis, density: Density, bound: Expr, sign: int, sample: Observations) -> Axis:
    """The part of `axis` on which a bound of x leaves every observation inside."""
    program, given = Program([symbol_of(axis), *density.given.symbols], [bound]), sample.columns(density)
    scan = np.sinh(_SCAN) if axis.is_line else np.unique(axis.value(_SCAN))
    x = sign * sample.values if bound.has(*density.given.symbols) else np.min(sign * sample.values)

    def limits(value: Floats) -> Floats:
        return sign * program(value, *given)[0]

    is_possible = sign * sample.values > reduce(np.fmin, map(limits, scan))
    sample.refuse(~is_possible, f"outside the support for every {axis.name}")
    allowed = np.array([np.all(limits(value) <= x) for value in scan])
    changes = np.flatnonzero(allowed[1:] != allowed[:-1])
    if len(changes) > 1:
        raise InputError(f"For a posterior, a bound of x must rise or fall steadily with {axis.name}.")
    for change in changes:  # bisect to the last float that is allowed, which a root finder would not promise
        inside, outside = scan[change : change + 2][:: 1 if allowed[change] else -1]
        while (middle := inside + (outside - inside) / 2) not in (inside, outside):
            inside, outside = (middle, outside) if np.all(limits(middle) <= x) else (inside, middle)
        axis = replace(axis, high=float(inside)) if allowed[change] else replace(axis, low=float(inside))
    return axis

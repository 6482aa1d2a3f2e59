"""The distribution of one quantity, for one test or a batch."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from jeffreys import checks
from jeffreys.numerics import panels
from jeffreys.numerics.blocks import ZERO, Elementwise, Floats, Indices, as_vectors, elementwise, in_parallel, take
from jeffreys.results import words
from jeffreys.results.display import Value, plain

_TABLES_KEPT = 16


class Distribution(ABC):
    """A continuous distribution. For a batch, arguments broadcast against the batch's shape."""

    @abstractmethod
    def logpdf(self, x: ArrayLike) -> Value:
        """The log density."""

    @abstractmethod
    def cdf(self, x: ArrayLike) -> Value:
        """The probability of a value up to `x`."""

    @abstractmethod
    def icdf(self, q: ArrayLike) -> Value:
        """The quantile at probability `q`."""

    @abstractmethod
    def mean(self) -> Value:
        """The mean."""

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the batch."""
        return ()

    def pdf(self, x: ArrayLike) -> Value:
        """The density."""
        return plain(np.exp(self.logpdf(x)))

    def median(self) -> Value:
        """The median."""
        return self.icdf(0.5)

    def quantiles(self, *levels: float) -> tuple[Value, ...]:
        """Several quantiles in one pass, each with the shape of the batch."""
        return tuple(map(plain, self.icdf(np.reshape(levels, (-1,) + (1,) * len(self.shape)))))

    def interval(self, level: float = 0.95) -> tuple[Value, Value]:
        """The central credible interval."""
        tail = (1 - checks.single("level", checks.probability("level", level))) / 2
        lower, upper = self.quantiles(tail, 1 - tail)
        return lower, upper

    def __repr__(self) -> str:
        if self.shape:
            return f"Distribution(shape {self.shape})"
        median, ends = words.interval(*self.quantiles(0.5, 0.025, 0.975))
        return f"Distribution(median {median}, 95% interval {ends})"


@dataclass(frozen=True)
class Link:
    """An increasing map from the coordinate of integration to the quantity: itself, its inverse and its log slope."""

    to_value: Elementwise = np.positive
    from_value: Elementwise = np.positive
    log_slope: Elementwise = np.zeros_like


@dataclass(frozen=True, repr=False, eq=False)
class Tabulated(Distribution):
    """A distribution known through an unnormalised log density, `kernel(x, *args)`, in the coordinate of `link`.

    `edges(*args)` lists the starting points for `panels.tabulate`, which are clipped to `support`. The density must
    be negligible beyond them. Use module-level functions or partials, so that results can be pickled.
    """

    kernel: Elementwise
    edges: Callable[..., list[Floats]]
    args: tuple[Floats, ...]
    support: tuple[float, float] = (-np.inf, np.inf)
    link: Link = field(default_factory=Link)
    _tables: dict[int, panels.Panels] = field(default_factory=dict, init=False)

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return np.broadcast(*self.args).shape

    def log_total(self) -> Floats:
        """The log of the kernel's integral over the support."""
        return self._each(lambda table, which, _: table.log_total[which], ZERO)

    def nodes(self) -> tuple[Floats, Floats]:
        """For one distribution, a quadrature rule in the coordinate of `link` that resolves its density."""
        return self._table(0, 1, self.args).nodes()

    def logpdf(self, x: ArrayLike) -> Value:
        given = self._checked("x", x)
        with np.errstate(all="ignore"):
            at = self.link.from_value(given)
            inside = np.isfinite(at) & (at >= self.support[0]) & (at <= self.support[1])
            safe = np.where(inside, at, np.clip(0, *self.support))[()]
            density = elementwise(self.kernel, safe, *self.args) - self.link.log_slope(safe)
            return plain(np.where(inside, density, -np.inf + 0 * np.sign(given)) - self.log_total())

    def cdf(self, x: ArrayLike) -> Value:
        with np.errstate(all="ignore"):
            ends = self.link.to_value(np.array(self.support))
            given = self._checked("x", x)
            mass = self._each(panels.Panels.cdf, self.link.from_value(np.clip(given, *ends)))
        return plain(np.where(given <= ends[0], 0, np.where(given >= ends[1], 1, mass)) + 0 * mass)

    def icdf(self, q: ArrayLike) -> Value:
        q = self._checked("q", checks.within("q", q, 0, 1))
        found = self._each(panels.Panels.icdf, q)
        return plain(
            self.link.to_value(np.where(q == 0, self.support[0], np.where(q == 1, self.support[1], found)) + 0 * found)
        )

    def mean(self) -> Value:
        return plain(self._each(lambda table, which, _: table.expectation(self.link.to_value)[which], ZERO))

    def _checked(self, name: str, value: ArrayLike) -> Floats:
        array = checks.floats(checks.numbers(name, value))
        checks.common_shape(**{name: array, "the batch": np.broadcast_to(0, self.shape) if self.shape else None})
        return array

    def _each(self, method: Callable[[panels.Panels, Indices, Floats], Floats], x: Floats) -> Floats:
        """Apply a method of the tables at `x`, one block of the batch at a time."""
        if not self.shape and len((only := self._table(0, 1, self.args)).owner):
            return method(only, np.zeros(x.size, np.intp), x.ravel()).reshape(x.shape)[()]
        size = math.prod(self.shape)
        owners, x = np.broadcast_arrays(np.arange(size).reshape(self.shape), x)
        order = np.argsort(owners, axis=None, kind="stable")
        which, at, result = owners.ravel()[order], x.ravel()[order], np.full(x.size, np.nan)
        args = as_vectors(self.args, self.shape)

        def fill(start: int) -> None:
            table = self._table(start, min(size - start, panels.BLOCK), args)
            if len(table.owner):
                part = slice(*np.searchsorted(which, [start, start + panels.BLOCK]))
                result[order[part]] = method(table, which[part] - start, at[part])

        in_parallel(fill, range(0, size, panels.BLOCK))
        return result.reshape(x.shape)[()]

    def _table(self, start: int, size: int, args: tuple[Floats, ...]) -> panels.Panels:
        if start in self._tables:
            return self._tables[start]
        args = take(args, slice(start, start + size))
        zeros = np.zeros(size)
        edges = np.array([edge + zeros for edge in self.edges(*args)]).clip(*self.support)
        table = panels.tabulate(self.kernel, edges, *args)
        if start < _TABLES_KEPT * panels.BLOCK:
            self._tables[start] = table
        return table


def half_line(side: int, null: float = 0.0) -> tuple[float, float]:
    """The values that H1 allows."""
    return (null if side > 0 else -np.inf, null if side < 0 else np.inf)

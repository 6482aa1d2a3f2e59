"""Reduce two columns to their correlation: from arrays, or inside the user's engine."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from itertools import accumulate, product
from math import comb
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from jeffreys.data.samples import ROUNDING, looks, vector
from jeffreys.errors import InputError
from jeffreys.numerics.blocks import BLOCK, Floats

if TYPE_CHECKING:
    from jeffreys.data.table import Frame, Table

_NEARLY_PERFECT = 1e-4
"""Below this, 1 − r² is taken from the residuals, because r has too few digits left."""
_FOURTH = (("xx", "xx"), ("xx", "xy"), ("xy", "xy"), ("xy", "yy"), ("yy", "yy"))
"""The factors of x⁴, x³y, x²y², xy³ and y⁴."""


class Fit(NamedTuple):
    """The complete pairs, their correlation, and 1 − r², which is 0 where they lie on a line but for rounding."""

    n: Floats
    r: Floats
    unexplained: Floats
    inflation: Floats = np.nan
    """The variance of r by the delta method, over what it would be for normal data; NaN where it is unknown."""
    kurtosis: Floats = np.nan
    """The greater of the two columns'."""


@dataclass(frozen=True)
class Pairs:
    """A fit for each group."""

    fit: Fit
    names: tuple[str, str]
    dropped: Any
    faults: list[tuple[Any, str]]
    keys: dict[str, NDArray[Any]] = field(default_factory=dict)
    running: Callable[[], Fit] | None = None
    """The fit as the rows came in."""


class _Spread(NamedTuple):
    """One column's extremes, and its sum of squares about its mean."""

    low: Floats
    high: Floats
    squares: Floats


def from_arrays(x: ArrayLike, y: ArrayLike, names: tuple[str, str] = ("x", "y")) -> Pairs:
    """The pairs of one test."""
    first, second = vector("x", x), vector("y", y)
    if len(first) != len(second):
        raise InputError(f"x and y must have one length, but x has {len(first):,} values and y {len(second):,}.")
    with np.errstate(all="ignore"):
        kept = (first == first) & (second == second) if np.isnan(first @ second) else slice(None)
        (dx, x_spread), (dy, y_spread) = _centred(first[kept]), _centred(second[kept])
        n, cross = np.float64(len(dx)), dx @ dy
        residuals = partial(_residual_squares, dx, dy, cross / x_spread.squares)
        fit, faults = _fit(n, x_spread, y_spread, cross, residuals, names)
        fit = _with_tails(fit, x_spread.squares, y_spread.squares, _fourth_sums(dx, dy))
    return Pairs(fit, names, len(first) - n, faults, running=partial(_running, dx, dy))


def _centred(values: Floats) -> tuple[Floats, _Spread]:
    """In place. Extreme values are first put in a unit that is a power of two, so that no square overflows."""
    low, high = np.minimum.reduce(values, initial=np.inf), np.maximum.reduce(values, initial=-np.inf)
    exponent = -np.frexp(max(-low, high))[1]
    if abs(exponent) > 100:
        low, high, values = np.ldexp(low, exponent), np.ldexp(high, exponent), np.ldexp(values, exponent)
    mean = np.add.reduce(values) / len(values)
    values -= mean
    if abs(mean) > high - low:  # the rounding of so large a mean matters
        values -= np.add.reduce(values) / len(values)
    return values, _Spread(low, high, values @ values)


def _fourth_sums(dx: Floats, dy: Floats) -> Floats:
    """In blocks, whose products stay in the processor's cache."""
    totals = np.zeros(len(_FOURTH))
    for start in range(0, len(dx), BLOCK):
        x, y = dx[start : start + BLOCK], dy[start : start + BLOCK]
        squares = {"xx": x * x, "xy": x * y, "yy": y * y}
        totals += [squares[a] @ squares[b] for a, b in _FOURTH]
    return totals


def _residual_squares(dx: Floats, dy: Floats, slope: Floats) -> Floats:
    residuals = dy - slope * dx
    return residuals @ residuals - (residuals @ dx) ** 2 / (dx @ dx)


def from_table(table: "Table") -> Pairs:
    """Columns `x` and `y`."""
    names = table.names["x"], table.names["y"]
    if table.small:
        rows = table.rows()
        return from_arrays(rows["x"], rows["y"], names)
    return _in_engine(table, names)


def _in_engine(table: "Table", names: tuple[str, str]) -> Pairs:
    import narwhals as nw

    from jeffreys.data.in_engine import aggregate
    from jeffreys.data.moments import UNKEYED

    def within_group(total: nw.Expr) -> nw.Expr:
        return total.over(*table.keys) if table.keys else total

    complete = ~nw.col("x").is_null() & ~nw.col("y").is_null()
    paired = table.frame.with_columns(x=nw.when(complete).then("x"), y=nw.when(complete).then("y"))
    centred = paired.with_columns(**{f"d{v}": nw.col(v) - within_group(nw.col(v).mean()) for v in "xy"})
    dx, dy, residual = nw.col("dx"), nw.col("dy"), nw.col("residual")
    products = centred.with_columns(xx=dx * dx, yy=dy * dy, xy=dx * dy)
    fourth = {a + b: nw.col(a) * nw.col(b) for a, b in _FOURTH}
    totals = {name: nw.col(name).sum() for name in ("dx", "dy", "xx", "yy", "xy", *fourth)}
    extremes = {f"{v}_{end}": getattr(nw.col(v), end)() for v in "xy" for end in ("min", "max")}
    groups = aggregate(
        table, {"rows": nw.len(), "n": nw.col("x").count(), **totals, **extremes}, frame=products.with_columns(**fourth)
    )
    sums, n = groups.values, np.where(groups.unkeyed, 0, groups.values["n"])[()]

    def residual_squares() -> Floats:
        slopes = products.with_columns(rise=within_group(nw.col("xy").sum()), run=within_group(nw.col("xx").sum()))
        rows = slopes.with_columns(residual=dy - dx * nw.col("rise") / nw.when(nw.col("run") > 0).then("run"))
        rows = rows.with_columns(square=residual * residual, lean=residual * dx)
        found = aggregate(
            table, {name: nw.col(name).sum() for name in ("residual", "square", "lean")}, frame=rows
        ).values
        lean = found["lean"] - found["residual"] * sums["dx"] / n
        return found["square"] - found["residual"] ** 2 / n - lean**2 / x.squares

    with np.errstate(all="ignore"):
        # The engine's means were rounded, which these terms put right.
        x, y = (_Spread(sums[f"{v}_min"], sums[f"{v}_max"], sums[v + v] - sums[f"d{v}"] ** 2 / n) for v in "xy")
        fit, faults = _fit(n, x, y, sums["xy"] - sums["dx"] * sums["dy"] / n, residual_squares, names)
        fit = _with_tails(fit, x.squares, y.squares, [sums[name] for name in fourth])
    running = partial(_running_rows, paired) if table.in_memory and not table.keys else None
    return Pairs(fit, names, sums["rows"] - n, [(groups.unkeyed, UNKEYED), *faults], groups.keys, running)


def _fit(
    n: Floats, x: _Spread, y: _Spread, cross: Floats, residual_squares: Callable[[], Floats], names: tuple[str, str]
) -> tuple[Fit, list[tuple[Any, str]]]:
    """The correlation, and the conditions under which there is none."""
    faults, noise = [(n < 3, "There are too few complete pairs: the test needs at least 3.")], 0 * n
    for column, name in zip((x, y), names, strict=True):
        size, subject = np.maximum(-column.low, column.high), f"The values of {name!r}"
        squarable = (column.squares > 1e-280) & (column.squares < np.inf)
        faults += [
            (size == np.inf, f"{subject} include infinity. Correct it, or mark it as missing."),
            (column.high - column.low <= ROUNDING * size, f"{subject} are constant, so they have no correlation."),
            (~squarable, f"{subject} are too large or too small to square. Change their unit."),
        ]
        noise = noise + n * (ROUNDING / 4 * size / np.sqrt(column.squares)) ** 2
    r = cross / np.sqrt(x.squares) / np.sqrt(y.squares)
    unexplained = (1 - r) * (1 + r)
    if np.count_nonzero(close := (unexplained < _NEARLY_PERFECT) & (n >= 3)):
        exact = residual_squares() / y.squares
        unexplained = np.where(close, np.where(exact > noise, exact, 0), unexplained)[()]
        r = np.where(close, np.copysign(np.sqrt(1 - unexplained), r), r)[()]
    return Fit(n, r, unexplained), faults


def _with_tails(fit: Fit, xx: Floats, yy: Floats, fourth: Floats) -> Fit:
    """Add what the centred sums of `_FOURTH` say. For z-scores u and v, a pair moves r by uv − r(u² + v²)/2."""
    n, r, unexplained = fit[:3]
    sums = {"xx": xx, "xy": np.sqrt(xx) * np.sqrt(yy), "yy": yy}
    u4, u3v, u2v2, uv3, v4 = (n * total / sums[a] / sums[b] for total, (a, b) in zip(fourth, _FOURTH, strict=True))
    variance = u2v2 - r * (u3v + uv3) + r * r * (u4 + 2 * u2v2 + v4) / 4
    inflation = np.where(unexplained < _NEARLY_PERFECT, np.nan, variance / unexplained**2)[()]
    return fit._replace(inflation=inflation, kurtosis=np.maximum(u4, v4))


def _running_rows(paired: "Frame") -> Fit:
    from jeffreys.data.table import collect

    rows = collect(paired.select("x", "y").drop_nulls())
    return _running(*(_centred(np.array(rows[role]))[0] for role in "xy"))


@np.errstate(all="ignore")
def _running(dx: Floats, dy: Floats) -> Fit:
    """From centred columns. NaN where the pairs so far are too few, constant, or too near a line to tell."""
    at = looks(len(dx))
    n, residuals = at + 1.0, dy - (dx @ dy) / (dx @ dx) * dx
    dx, dy, residuals = (column - column[0] for column in (dx, dy, residuals))

    def products(u: Floats, v: Floats) -> Floats:
        return (u * v).cumsum()[at] - u.cumsum()[at] * v.cumsum()[at] / n

    xx, yy, about_line = products(dx, dx), products(dy, dy), products(residuals, residuals)
    left = about_line - products(dx, residuals) ** 2 / xx
    usable = np.where((n >= 3) & (left > 1e-12 * about_line) & (yy > 0), 1, np.nan)
    fit = Fit(n, usable * np.clip(products(dx, dy) / np.sqrt(xx * yy), -1, 1), usable * np.minimum(left / yy, 1))
    xs, ys = (list(accumulate([column] * 4, np.multiply, initial=np.ones_like(column))) for column in (dx, dy))
    raw = {(i, j): (xs[i] * ys[j]).cumsum()[at] for i in range(5) for j in range(5 - i)}

    def centred(p: int, q: int) -> Floats:
        """The sum of xᵖyᵠ about the running means, by the binomial theorem."""
        x, y, powers = -raw[1, 0] / n, -raw[0, 1] / n, product(range(p + 1), range(q + 1))
        return sum(comb(p, i) * comb(q, j) * raw[i, j] * x ** (p - i) * y ** (q - j) for i, j in powers)

    return _with_tails(fit, xx, yy, [centred(4 - q, q) for q in range(5)])

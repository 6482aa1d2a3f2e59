"""Reduce two columns to their correlation."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from jeffreys.data.samples import Moments, Samples
from jeffreys.data.summary import ROUNDING, UNKEYED, Cells, Source, Summary
from jeffreys.numerics.blocks import NAN, Floats, choose
from jeffreys.options import ERROR_MATTERS

NEARLY_PERFECT = 1e-4
"""Below this, 1 − r² is taken from the residuals, because r has too few digits left."""
_BEYOND_CHANCE = 3
"""In standard errors. With this, at most about 1 normal sample in 150 is discounted, at any n; without it, 1 in 22."""
TOO_FEW = "There are too few complete pairs: the test needs at least 3."
_SECOND = ((2, 0), (1, 1), (0, 2))
_FOURTH = ((4, 0), (3, 1), (2, 2), (1, 3), (0, 4))
SUMMARY = Summary(("x", "y"), moments=_SECOND + _FOURTH)
_RESIDUALS = Summary(("x", "y"), moments=_SECOND, detrended=True)


class Fit(NamedTuple):
    """The complete pairs, their correlation, and 1 − r², which is 0 where they lie on a line but for rounding."""

    n: Floats
    r: Floats
    unexplained: Floats
    inflation: Floats = NAN
    """The variance of r by the delta method, over that for normal data; NaN if unknown, or if the data look normal."""
    kurtosis: Floats = NAN
    """The greater of the two columns'."""

    def discounted(self, robust: bool) -> "Fit":
        """As the smaller sample that has the same error, where that matters. Normal data give atanh r 1/(n − 3)."""
        matters = robust & (self.inflation > ERROR_MATTERS**2) & (self.inflation < np.inf)
        return self._replace(n=3 + (self.n - 3) / choose(matters, self.inflation, 1))


@np.errstate(all="ignore")
def fit_of(source: Source) -> tuple[Fit, Cells, list[tuple[Any, str]]]:
    """The correlation of columns `x` and `y`, their summary, and the conditions under which there is none."""
    (cells,) = source.reduce(SUMMARY)
    n, xx, yy = cells.n, cells.moments[2, 0], cells.moments[0, 2]
    faults = [(cells.unkeyed, UNKEYED), (n < 3, TOO_FEW)]
    for index, role in enumerate("xy"):
        sd, subject = cells.sds[index], f"The values of {source.names[role]!r}"
        faults += [
            (~np.isfinite(cells.means[index]), f"{subject} include infinity. Correct it, or mark it as missing."),
            (sd == 0, f"{subject} are constant, so they have no correlation."),
            (sd != sd, f"{subject} are too large or too small to square. Change their unit."),
        ]
    xy = np.sqrt(xx) * np.sqrt(yy)
    r = cells.moments[1, 1] / xy
    unexplained = (1 - r) * (1 + r)
    if np.count_nonzero(close := (unexplained < NEARLY_PERFECT) & (n >= 3)):
        noise = sum((ROUNDING / 2 * (1 + cells.size(index) / sd)) ** 2 for index, sd in enumerate(cells.sds))
        sums = source.reduce(_RESIDUALS)[0].moments
        exact = (sums[0, 2] - sums[1, 1] ** 2 / sums[2, 0]) / yy
        unexplained = choose(close, choose(exact > noise + n * ROUNDING * sums[0, 2] / yy, exact, 0), unexplained)
        r = choose(close, np.copysign(np.sqrt(1 - unexplained), r), r)
    # For z-scores u and v, a pair moves r by uv − r(u² + v²)/2.
    units = (xx, xx), (xx, xy), (xx, yy), (xy, yy), (yy, yy)
    u4, u3v, u2v2, uv3, v4 = (n * cells.moments[powers] / a / b for powers, (a, b) in zip(_FOURTH, units, strict=True))
    variance = u2v2 - r * (u3v + uv3) + r * r * (u4 + 2 * u2v2 + v4) / 4
    inflation = variance / unexplained**2
    # Mardia's (1974) kurtosis is the mean fourth power of a pair's standardised distance from the centre.
    mardia = (u4 + v4 + (2 + 4 * r * r) * u2v2 - 4 * r * (u3v + uv3)) / unexplained**2
    heavy = (mardia * (n + 1) / (8 * (n - 1)) - 1) * np.sqrt((n - 1) * (n + 3) * (n + 5)) / (n - 3)
    unusual = np.maximum(heavy, (inflation - 1) * np.sqrt(n) / 2) > _BEYOND_CHANCE
    inflation = choose(unusual & (unexplained >= NEARLY_PERFECT), inflation, np.nan)
    return Fit(n, r, unexplained, inflation, np.maximum(u4, v4)), cells, faults


@np.errstate(all="ignore")
def samples(cells: Cells, source: Source) -> Samples:
    """Each column's mean and sd over the complete pairs."""
    arms = tuple(Moments(*cells.described(index)) for index in range(2))
    return Samples(arms, "", (source.names["x"], source.names["y"]), cells.rows - cells.n)


@np.errstate(all="ignore")
def described(source: Source, roles: Sequence[str], given: Sequence[str] = ()) -> Samples:
    """As `samples`, for a test that has no use for them. A row counts if it has all the `roles` and the `given`."""
    found = source.reduce(*(Summary(tuple(dict.fromkeys([role, *roles, *given])), moments=((2,),)) for role in roles))
    arms = tuple(Moments(*cells.described()) for cells in found)
    return Samples(arms, "", tuple(source.names[role] for role in roles), found[0].rows - found[0].n)

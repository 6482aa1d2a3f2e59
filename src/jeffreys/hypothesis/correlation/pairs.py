"""Reduce two columns to their correlation."""

from typing import Any, NamedTuple

import numpy as np

from jeffreys.data.summary import ROUNDING, UNKEYED, Cells, Source, Summary
from jeffreys.numerics.blocks import NAN, Floats, choose

_NEARLY_PERFECT = 1e-4
"""Below this, 1 − r² is taken from the residuals, because r has too few digits left."""
_SECOND = ((2, 0), (1, 1), (0, 2))
_FOURTH = ((4, 0), (3, 1), (2, 2), (1, 3), (0, 4))
_SUMMARY = Summary(("x", "y"), moments=_SECOND + _FOURTH)
_RESIDUALS = Summary(("x", "y"), moments=_SECOND, detrended=True)


class Fit(NamedTuple):
    """The complete pairs, their correlation, and 1 − r², which is 0 where they lie on a line but for rounding."""

    n: Floats
    r: Floats
    unexplained: Floats
    inflation: Floats = NAN
    """The variance of r by the delta method, over what it would be for normal data; NaN where it is unknown."""
    kurtosis: Floats = NAN
    """The greater of the two columns'."""


@np.errstate(all="ignore")
def fit_of(source: Source) -> tuple[Fit, Cells, list[tuple[Any, str]]]:
    """The correlation of columns `x` and `y`, their summary, and the conditions under which there is none."""
    (cells,) = source.reduce(_SUMMARY)
    n, xx, yy = cells.n, cells.moments[2, 0], cells.moments[0, 2]
    faults = [(cells.unkeyed, UNKEYED), (n < 3, "There are too few complete pairs: the test needs at least 3.")]
    noise = 0 * n
    for index, role in enumerate("xy"):
        sd, subject = cells.sd(index), f"The values of {source.names[role]!r}"
        faults += [
            (~np.isfinite(cells.means[index]), f"{subject} include infinity. Correct it, or mark it as missing."),
            (sd == 0, f"{subject} are constant, so they have no correlation."),
            (sd != sd, f"{subject} are too large or too small to square. Change their unit."),
        ]
        noise = noise + (ROUNDING / 2 * (1 + cells.size(index) / sd)) ** 2
    r = cells.moments[1, 1] / np.sqrt(xx) / np.sqrt(yy)
    unexplained = (1 - r) * (1 + r)
    if np.count_nonzero(close := (unexplained < _NEARLY_PERFECT) & (n >= 3)):
        sums = source.reduce(_RESIDUALS)[0].moments
        exact = (sums[0, 2] - sums[1, 1] ** 2 / sums[2, 0]) / yy
        unexplained = choose(close, choose(exact > noise + n * ROUNDING * sums[0, 2] / yy, exact, 0), unexplained)
        r = choose(close, np.copysign(np.sqrt(1 - unexplained), r), r)
    # For z-scores u and v, a pair moves r by uv − r(u² + v²)/2.
    x, y = np.sqrt(xx), np.sqrt(yy)
    u4, u3v, u2v2, uv3, v4 = (n * cells.moments[p, q] / x**p / y**q for p, q in _FOURTH)
    variance = u2v2 - r * (u3v + uv3) + r * r * (u4 + 2 * u2v2 + v4) / 4
    inflation = choose(unexplained < _NEARLY_PERFECT, np.nan, variance / unexplained**2)
    return Fit(n, r, unexplained, inflation, np.maximum(u4, v4)), cells, faults

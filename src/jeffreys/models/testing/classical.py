"""The likelihood ratio test, with the distribution that its statistic has in large samples."""

from typing import NamedTuple

import numpy as np
from scipy import special

from jeffreys.integrate.integral import Integral
from jeffreys.integrate.modes import maximise
from jeffreys.models.likelihood import joint
from jeffreys.models.symbolic.parameters import Space
from jeffreys.models.testing.hypothesis import Hypothesis
from jeffreys.models.testing.null import Null
from jeffreys.numerics.blocks import Floats, scalar
from jeffreys.numerics.gamma import log_chi2_sf
from jeffreys.numerics.special import log_p_value

_SHARPENINGS = 1, 900, 900**2  # multiples of the log likelihood. Each places its maximum 30 times more finely
_NO_GAIN = 1e-6
"""A statistic below this is the error of the search: the greatest likelihood is that of H0."""


class Ratio(NamedTuple):
    statistic: float
    """Twice the log of the ratio of the greatest likelihoods."""
    df: float
    log_p_value: float


def likelihood_ratio(whole: Hypothesis, restricted: Hypothesis, null: Null) -> Ratio:
    """All NaN where the statistic is not χ²: if the support moves, or H0 leaves a parameter without effect."""
    df, unknown = len(null.values), Ratio(np.nan, np.nan, np.nan)
    if whole.density.moves or len(restricted.density.space) + df < len(whole.density.space):
        return unknown
    (top, best), (base, _) = _greatest(whole), _greatest(restricted)
    statistic = 2 * (top - base)
    if not np.isfinite(statistic):
        return unknown
    if statistic < _NO_GAIN:
        return Ratio(0.0, df, float(np.log(0.5)) if null.side and not null.at_bounds else 0.0)
    log_p = log_chi2_sf(scalar(statistic), scalar(df))
    if null.at_bounds:
        # Half χ² on df and half on df − 1 (Self and Liang 1987). With several on bounds the true p is smaller.
        log_p = np.logaddexp(log_p, log_chi2_sf(scalar(statistic), scalar(df - 1)) if df > 1 else -np.inf) - np.log(2)
    elif null.side:
        ((name, value),) = null.values.items()
        root = scalar(np.copysign(np.sqrt(statistic), best[name] - float(value)))
        log_p = log_p_value(special.log_ndtr(-abs(root)), root, null.side)
    return Ratio(statistic, df, float(log_p))


@np.errstate(all="ignore")
def _greatest(hypothesis: Hypothesis) -> tuple[float, dict[str, Floats]]:
    """The greatest log likelihood that is reached from the posterior's modes, and the parameters there."""
    if hypothesis.prior is None:
        return hypothesis.log_integral().log_total, {}
    assert isinstance(hypothesis.explored, Integral)
    density, space, modes = hypothesis.density, Space(hypothesis.explored.target.space.axes), hypothesis.explored.modes
    likelihood = joint.likelihood(density, space, hypothesis.sample.informative(density))
    peaks = maximise(likelihood, modes.points, modes.frames, _SHARPENINGS)
    best = peaks.heights.argmax()
    return float(peaks.heights[best]), dict(zip(space.names, space.values(peaks.points[best]), strict=True))

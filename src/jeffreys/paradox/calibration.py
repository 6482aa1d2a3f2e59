"""Choose σ so that the Bayesian test has a given Type I error."""

from functools import cache
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from jeffreys import checks
from jeffreys.numerics.blocks import Floats, Mask, scalar
from jeffreys.numerics.roots import find_root
from jeffreys.paradox.formulas import null_prior, p_null, x_from_log_p
from jeffreys.paradox.result import Calibration
from jeffreys.results.call import records_call
from jeffreys.results.display import Value, plain

_RULE = "villa-walker"
ALPHA = 0.05


class CalibratedTest(NamedTuple):
    """The Villa–Walker test at α = 0.05. Its decision is the classical one, and `p_null` never exceeds `ceiling`."""

    p_null: Value
    reject: Value
    sigma: float
    ceiling: float


def significant(log_p_value: Floats) -> Mask:
    """Whether p < 0.05."""
    return np.less(log_p_value, np.log(ALPHA))


@records_call
def calibrate(alpha: ArrayLike = 0.05, *, threshold: ArrayLike = 0.05) -> Calibration:
    """The σ at which rejecting H0 when P(H0 | x) < `threshold` has Type I error `alpha`, under the loss-based prior.

    It solves ψ(σ) = Φ⁻¹(1 − α/2)². ψ falls from ∞ to 0 on (0, σ_max), so there is exactly one solution, provided that
    `threshold` is below 1/2.

    Args:
        alpha: The Type I error.
        threshold: H0 is rejected when P(H0 | data) falls below this.

    Examples:
        >>> round(jf.paradox.calibrate(0.05).sigma, 6)
        2.108973

    References:
        Villa and Walker (2015), arXiv:1503.04098. The paper prints σ = 0.44; its formulas give the value above.
    """
    alpha, threshold = checks.probability("alpha", alpha), checks.within("threshold", threshold, 0, 0.5, strict=True)
    checks.common_shape(alpha=alpha, threshold=threshold)
    log_odds = -special.logit(threshold)
    sigma, sigma_max = (_sigma_where_psi_is(cut, log_odds) for cut in (x_from_log_p(np.log(alpha)) ** 2, 0 * alpha))
    values = alpha, threshold, sigma, sigma_max, null_prior(sigma, _RULE), p_null(0, sigma, _RULE)
    return Calibration(*map(plain, values))


def _sigma_where_psi_is(cut: Floats, log_odds: Floats) -> Floats:
    def excess(log_variance: Floats, cut: Floats, log_odds: Floats) -> Floats:
        variance = np.exp(log_variance)
        return cast(
            Floats, np.log((variance - np.log1p(variance) + cut * variance / (1 + variance) + 1e-300) / (2 * log_odds))
        )

    return np.exp(find_root(excess, scalar(-60), scalar(8), cut, log_odds) / 2)


@cache
def _default() -> Calibration:
    return calibrate(ALPHA, threshold=ALPHA)


def calibrated_test(log_p_value: Floats) -> CalibratedTest:
    """The Villa–Walker test for any classical test, taking x from its p-value."""
    default = _default()
    chance = p_null(x_from_log_p(np.minimum(log_p_value, 0)), default.sigma, _RULE)
    return CalibratedTest(plain(chance), plain(significant(log_p_value)), default.sigma, default.ceiling)

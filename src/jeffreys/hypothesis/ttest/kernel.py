"""The t test."""

from functools import partial
from typing import cast

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from jeffreys import checks
from jeffreys.errors import InputError
from jeffreys.hypothesis import effects
from jeffreys.hypothesis.sides import other_side
from jeffreys.numerics.blocks import ONE, Floats, elementwise, patch, shared_values
from jeffreys.numerics.curves import along_curve
from jeffreys.numerics.gmixture import log_g_mixture_of_one
from jeffreys.numerics.noncentral import log_likelihood_ratio
from jeffreys.numerics.quadrature import log_integral_positive
from jeffreys.numerics.special import log_beta_half
from jeffreys.options import MEDIUM_SCALE, Alternative


def t(
    t: ArrayLike,
    n1: ArrayLike,
    n2: ArrayLike | None = None,
    *,
    scale: ArrayLike = MEDIUM_SCALE,
    location: ArrayLike = 0,
    prior_df: ArrayLike = 1,
    alternative: Alternative = "two-sided",
    null_interval: ArrayLike | None = None,
) -> Floats:
    """log BF10 of a t statistic. By default the standardised effect δ ~ Cauchy(0, scale) under H1.

    With ν degrees of freedom, effective sample size N and R² = t²/(t² + ν),
    BF10 = E[(1 + g)^(ν/2) (1 + g(1 − R²))^(−(ν + 1)/2)] for g ~ InvGamma(1/2, N·scale²/2).
    Under any other prior it is the prior mean of the noncentral t density over the central one.

    Args:
        t: The t statistic. For two samples it is the pooled one; Welch's goes to `welch`.
        n1: The number of observations or pairs, or the size of the first group.
        n2: The size of the second group.
        scale: The scale of the prior.
        location: Its centre.
        prior_df: Its degrees of freedom: 1 is Cauchy and inf is normal.
        alternative: A one-sided test truncates the prior.
        null_interval: The lower and upper δ of an interval H0. The prior is truncated to it under H0, and under H1 to
            what lies outside it on the side that `alternative` names.

    Examples:
        >>> print(np.exp(jf.logbf.t([0.5, 4.062], [20, 10])).round(2))
        [ 0.26 17.26]

    References:
        Rouder et al. (2009), doi:10.3758/PBR.16.2.225. Gronau, Ly and Wagenmakers (2020), arXiv:1704.02479.
        Morey and Rouder (2011), doi:10.1037/a0024377.
    """
    hypotheses, prior = effects.checked(scale, location, prior_df, alternative, null_interval)
    t, sizes = checks.within("t", t), checked_sizes(n1, n2)
    check_shapes(prior, t, sizes)
    return log_bf_of_batch(hypotheses, prior, t, *sizes)


def check_shapes(prior: effects.Prior, t: checks.Numbers, sizes: tuple[checks.Numbers, ...]) -> None:
    """Refuse statistics and options that do not broadcast."""
    n2 = sizes[1] if len(sizes) > 1 else None
    checks.common_shape(t=t, n1=sizes[0], n2=n2, scale=prior.scale, location=prior.location, prior_df=prior.df)


def log_bf_of_batch(
    hypotheses: effects.Hypotheses, prior: effects.Prior, t: checks.Numbers, *sizes: checks.Numbers
) -> Floats:
    """log BF10 from checked arguments. Where a batch shares its prior, each design is one curve in t."""
    of_block = partial(log_bf_of_block, hypotheses)
    if t.ndim and (shared := shared_values(*prior)):
        curve = partial(of_block, *shared)
        every_t = np.broadcast_to(t, np.broadcast_shapes(*(array.shape for array in (t, *prior, *sizes))))
        if one_design := shared_values(*sizes):
            return along_curve(lambda t: curve(t, *one_design), every_t)
        if len(sizes) == 1:
            return along_curve(curve, every_t, *sizes)
    return elementwise(of_block, *prior, t, *sizes)


def log_bf_of_block(
    hypotheses: effects.Hypotheses, scale: Floats, location: Floats, df: Floats, t: Floats, *sizes: Floats
) -> Floats:
    """log BF10 of one block of checked arguments."""
    if hypotheses.default:
        return log_bf(hypotheses.side, t, *design(*sizes), scale)
    return effects.log_bf(LIKELIHOOD, hypotheses, effects.Prior(scale, location, df), t, *design(*sizes))


def checked_sizes(n1: ArrayLike, n2: ArrayLike | None) -> tuple[checks.Numbers, ...]:
    """The size of one sample, or of two that leave a degree of freedom."""
    if n2 is None:
        return (checks.count("n1", n1, 2),)
    sizes = checks.count("n1", n1, 1), checks.count("n2", n2, 1)
    checks.common_shape(n1=sizes[0], n2=sizes[1])
    if checks.anywhere((sizes[0] == 1) & (sizes[1] == 1)):
        raise InputError("n1 + n2 must be at least 3: two single observations give no estimate of the variance.")
    return sizes


def design(n1: Floats, n2: Floats | None = None) -> tuple[Floats, Floats]:
    """The effective sample size and the degrees of freedom."""
    return (n1, n1 - 1) if n2 is None else (n1 * n2 / (n1 + n2), n1 + n2 - 2)


def log_bf(side: int, t: Floats, n: Floats, df: Floats, scale: Floats) -> Floats:
    """The default test, unchecked, for one block."""
    square = t * t
    explained, power, rate = square / (square + df), (df + 1) / 2, n * scale * scale / 2
    if not side:
        return log_g_mixture_of_one(explained, df / (square + df), power, rate)
    against = _log_bf_against(explained, power, rate)
    agrees = (side * t > 0) & (against == against)
    return patch(against, agrees, _log_bf_agreeing, against, t, n, df, scale)


def _log_bf_agreeing(against: Floats, t: Floats, n: Floats, df: Floats, scale: Floats) -> Floats:
    return other_side(log_bf(0, t, n, df, scale), against)


def _log_bf_against(explained: Floats, power: Floats, rate: Floats) -> Floats:
    """The one-sided log BF10 for the side that t contradicts.

    Given g, it is E[((1 − w) + g(1 − w + wR²))^(−1/2)] for w ~ Beta(power, 1/2), by Euler's integral for the
    incomplete beta function. The mean over g has a closed form, which leaves one positive integrand:
    BF10 = E[erfcx(√(rate·(1 + R²w/(1 − w))))]. The variable is u = −power·log w.
    """
    corner = power * explained * np.minimum(rate, 1)
    # Below the corner the integrand falls like u, not like √u. A corner too low to matter needs no nodes.
    low = np.maximum(corner / (1 + corner), 1e-21)
    area = log_integral_positive(_against_kernel, low, 26 * ONE, explained, power, rate)
    return area - np.log(power) - log_beta_half(power)


def _against_kernel(u: Floats, log_u: Floats, explained: Floats, power: Floats, rate: Floats) -> Floats:
    odds = 1 / np.expm1(u / power)
    return cast(Floats, log_u - u + np.log(special.erfcx(np.sqrt(rate + rate * explained * odds)) * np.sqrt(1 + odds)))


def _log_likelihood_ratio(effect: Floats, t: Floats, n: Floats, df: Floats) -> Floats:
    return log_likelihood_ratio(effect * np.sqrt(n), t, df)


def _span(t: Floats, n: Floats, df: Floats) -> tuple[Floats, Floats, Floats]:
    """The likelihood is log-concave, and no wider than a normal with this standard deviation."""
    width = np.sqrt((1 + t * t / df) / n)
    return t / np.sqrt(n), width, 10 * width


LIKELIHOOD = effects.Likelihood(_log_likelihood_ratio, _span)

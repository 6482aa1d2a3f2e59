"""The z test: a normal mean with known standard deviation."""

from functools import partial

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from jeffreys import checks
from jeffreys.numerics.blocks import Floats, elementwise
from jeffreys.options import Alternative


def z(z: ArrayLike, n: ArrayLike = 1, *, scale: ArrayLike = 1, alternative: Alternative = "two-sided") -> Floats:
    """log BF10 of a z statistic, with effect/sd ~ N(0, scale²) under H1.

    With σ² = n·scale² and x = zσ/√(1 + σ²), BF10 = exp(x²/2)/√(1 + σ²), times 2Φ(±x) when one-sided.

    Examples:
        >>> print(round(jf.logbf.z(2.5, 100_000), 4))
        -2.6315

    References:
        Villa and Walker (2015), On the mathematics of the Jeffreys–Lindley paradox, arXiv:1503.04098.
    """
    z, n, scale = checks.within("z", z), checks.count("n", n, 1), checks.prior_scale("scale", scale)
    checks.common_shape(z=z, n=n, scale=scale)
    return elementwise(partial(log_bf, checks.side(alternative)), scale, z, n)


def log_bf(side: int, scale: Floats, z: Floats, n: Floats) -> Floats:
    """log BF10 of one block of checked arguments."""
    variance = n * scale * scale
    x = z * np.sqrt(variance / (2 + 2 * variance))
    fit = x * x
    if side:
        # exp(x²)·erfc(−x), each sign in the form that neither overflows nor cancels
        fit = np.where(side * x < 0, np.log(special.erfcx(abs(x))), fit + np.log1p(special.erf(abs(x))))
    return fit - np.log1p(variance) / 2

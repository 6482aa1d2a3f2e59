"""Linear regression."""

from typing import get_args

import numpy as np
from numpy.typing import ArrayLike

from jeffreys import checks
from jeffreys.errors import InputError
from jeffreys.numerics.blocks import ZERO, Floats, elementwise, scalar, shared_values
from jeffreys.numerics.curves import along_curve
from jeffreys.numerics.gmixture import GPrior, log_regression_bf
from jeffreys.options import MEDIUM_SCALE

MOST_PREDICTORS = 100_000
LARGEST_A = 10_000
_WORTH_A_CURVE = 10_000  # with fewer models, fitting the curve takes longer than integrating each


def regression(
    r2: ArrayLike, n: ArrayLike, p: ArrayLike, *, prior: GPrior = "jzs", scale: ArrayLike | None = None
) -> Floats:
    """log BF10 of a linear model against the intercept alone, with slopes ~ N(0, g σ² (XᵀX)⁻¹) under H1.

    BF10 = E[(1 + g)^((n − 1 − p)/2) (1 + g(1 − R²))^(−(n − 1)/2)], the mean being over the prior of g.

    Args:
        r2: The unadjusted R², below 1.
        n: The number of observations, at least p + 2.
        p: The number of slopes.
        prior: "jzs" for g ~ InvGamma(1/2, n·r²/2), "hyper-g" for g/(1 + g) ~ Beta(1, a/2 − 1), or "g" for a fixed g.
        scale: That prior's r, a or g. By default they are √2/4, 3 and n.

    Examples:
        >>> print(np.exp(jf.logbf.regression([0.02, 0.3], 50, 3)).round(2))
        [ 0.08 39.94]

    References:
        Liang, Paulo, Molina, Clyde and Berger (2008), doi:10.1198/016214507000001337.
        Rouder and Morey (2012), doi:10.1080/00273171.2012.734737.
    """
    r2, n, p = checks.within("r2", r2, 0, 1), checks.count("n", n, 3), checks.count("p", p, 1)
    checks.within("p", p, 1, MOST_PREDICTORS)
    scale = checked_scale(prior, scale, n)
    shape = checks.common_shape(r2=r2, n=n, p=p, scale=scale)
    if np.count_nonzero(r2 == 1):
        raise InputError("r2 must be below 1: a perfect fit leaves no variance to test against. Give more digits.")

    def of_block(r2: Floats, n: Floats, p: Floats, scale: Floats) -> Floats:
        if np.count_nonzero(n < p + 2):
            raise InputError("n must be at least p + 2, so that the model leaves a residual degree of freedom.")
        return log_regression_bf(prior, r2, 1 - r2, n, p, scale)

    if r2.size > _WORTH_A_CURVE and prior != "g" and (shared := shared_values(n, p, scale)):
        # With one design, log BF10 is one smooth curve in the log likelihood ratio.
        of_block(ZERO, *shared)
        power = (shared[0] - 1) / 2
        ratio = elementwise(lambda r2: -power * np.log1p(-r2), np.broadcast_to(r2, shape))
        return along_curve(
            lambda x: log_regression_bf(prior, -np.expm1(-x / power), np.exp(-x / power), *shared), ratio
        )
    return elementwise(of_block, r2, n, p, scale)


def checked_scale(prior: GPrior, scale: ArrayLike | None, n: checks.Numbers) -> checks.Numbers:
    """The prior's r, a or g, or its default."""
    checks.choice("prior", prior, get_args(GPrior))
    if scale is None:
        return {"jzs": scalar(MEDIUM_SCALE / 2), "hyper-g": scalar(3), "g": n}[prior]
    if prior != "hyper-g":
        return checks.prior_scale("scale", scale)
    a = checks.within("scale", checks.positive("scale", scale), 0, LARGEST_A)
    if np.count_nonzero(a <= 2):
        raise InputError("scale must be above 2 for the hyper-g prior, which is otherwise improper. The default is 3.")
    return a

"""How much more than a Poisson or binomial model allows the counts vary, and what that does to each coefficient."""

from typing import NamedTuple, cast

import numpy as np
from scipy import special

from jeffreys import checks
from jeffreys.linear.glm.firth import Mode
from jeffreys.linear.least_squares import FITTED_EXACTLY
from jeffreys.numerics.blocks import Floats
from jeffreys.results import words

SHOWN_AT = 0.1
"""The counts show overdispersion below this p-value. It is lenient, as missing it costs more than allowing for it."""
TOLERATED_ERROR = 1.1
"""A standard error that is this many times too small still gives a 95% interval that covers 92.5%."""


class Dispersion(NamedTuple):
    """Factors on the model's variances, with their degrees of freedom, which are infinite if a factor is known."""

    common: float
    df: float
    factors: Floats
    """For each coefficient: the common factor, unless the rows that decide it vary more than the rest."""
    dfs: Floats

    @classmethod
    def known(cls, factor: float, coefficients: int) -> "Dispersion":
        return cls(factor, np.inf, np.full(coefficients, factor), np.full(coefficients, np.inf))

    def p_values(self, statistics: Floats) -> Floats:
        """For χ² statistics that have been divided by the factors."""
        return cast(Floats, 2 * special.stdtr(self.dfs, -np.sqrt(statistics)))

    def text(self, is_given: bool, consequence: str, coefficients: list[str]) -> str:
        if is_given:
            return f"{words.given(self.common)}, as given"
        if np.isinf(self.df):
            return "1: the counts show no more variation than the model allows"
        text = (
            f"{words.number(self.common)}, estimated with {self.df:,} df: the counts vary more than the model allows, "
            f"so {consequence}"
        )
        own = [name for name, factor in zip(coefficients, self.factors, strict=True) if factor > self.common]
        return f"{text}; further for {checks.listing(own)}, whose rows vary most" if own else text


def estimate(mode: Mode, is_poisson: bool) -> Dispersion:
    """Pearson's χ² over its degrees of freedom, with Fletcher's (2012) correction for sparse counts.

    One factor is wrong where the excess grows with the mean, as it usually does. So each coefficient also has a
    sandwich estimate (HC2; MacKinnon and White 1985), which is used where it is clearly the larger.
    """
    fitted = mode.posterior
    size, n = fitted.design.shape
    if n == size:
        return Dispersion.known(1.0, size)
    local = fitted.local(np.zeros(size))
    rate = fitted.family.mean(fitted.offset)
    variance = np.maximum(fitted.trials * rate * (1 if is_poisson else 1 - rate), np.finfo(float).eps)
    residuals = fitted.events - fitted.trials * rate
    squares = residuals**2 / variance
    sparseness = 1 + np.mean(residuals / variance * (1 if is_poisson else 1 - 2 * rate))
    df = n - size
    common = float(squares.sum() / df / sparseness)
    if not special.chdtrc(df, common * df) < SHOWN_AT:
        return Dispersion.known(1.0, size)
    leverage = local.weight * np.einsum("kn,kn->n", fitted.design, fitted.design)
    informative = leverage < FITTED_EXACTLY
    freedom = np.where(informative, 1 - leverage, 1)
    shares = (mode.basis / mode.se[:, None] @ fitted.design) ** 2 * local.weight
    own = shares @ np.where(informative, squares / freedom, common)
    is_larger = own > common * TOLERATED_ERROR**2
    # Satterthwaite's degrees of freedom, for an excess that grows with the mean as the negative binomial's does.
    shares *= 1 + (common - 1) * local.weight / local.weight.mean()
    own_df = np.clip(shares.sum(axis=1) ** 2 / (shares**2 @ (1 / freedom)), 1, df)
    return Dispersion(common, df, np.where(is_larger, own, common), np.where(is_larger, own_df, df))

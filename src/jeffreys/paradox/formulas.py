"""The paper's formulas. All of them broadcast and work in logs."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from jeffreys import checks
from jeffreys.errors import InputError
from jeffreys.numerics.blocks import Floats, scalar
from jeffreys.numerics.special import LOG_2
from jeffreys.paradox.result import RuleTable
from jeffreys.paradox.rules import RULES, Rule, checked_sigma, log_m, log_odds, regime
from jeffreys.results.call import records_call


def null_prior(sigma: ArrayLike, rule: Rule) -> Floats:
    """ρ0(σ), the prior probability of H0 under a rule.

    Examples:
        >>> print(jf.paradox.null_prior(3, "dellaportas").round(4))
        0.25
    """
    return np.exp(special.log_expit(-log_odds(checked_sigma(sigma), rule)))


@np.errstate(over="ignore")
def m(sigma: ArrayLike, rule: Rule) -> Floats:
    """m(σ) = ((1 − ρ0)/ρ0)/√(1 + σ²), the posterior odds of H1 at x = 0.

    Examples:
        >>> print(jf.paradox.m(1e200, "robert").round(4))
        2.5066
    """
    return np.exp(log_m(checked_sigma(sigma), rule))


@np.errstate(over="ignore")
def p_null(x: ArrayLike, sigma: ArrayLike, rule: Rule) -> Floats:
    """P(H0 | x) = 1/(1 + m(σ)·exp(x²σ²/(2(1 + σ²)))).

    Examples:
        >>> print(jf.paradox.p_null(1.96, [1, 100, 10_000], "equal").round(3))
        [0.351 0.936 0.999]
    """
    x, sigma = checks.floats(checks.within("x", x, -np.inf, np.inf)), checked_sigma(sigma)
    checks.common_shape(x=x, sigma=sigma)
    return np.exp(special.log_expit(-log_m(sigma, rule) - _log_fit(x, sigma)))


@np.errstate(over="ignore")
def psi(sigma: ArrayLike, rule: Rule, *, threshold: ArrayLike = 0.05) -> Floats:
    """ψ(σ) = 2(1 + σ²)/σ²·log((1/threshold − 1)/m(σ)). P(H0 | x) is below `threshold` where x² > ψ(σ).

    Examples:
        >>> print(jf.paradox.psi(2.109, "villa-walker").round(2))
        3.84
    """
    sigma, threshold = checked_sigma(sigma), checks.probability("threshold", threshold)
    checks.common_shape(sigma=sigma, threshold=threshold)
    spread = np.hypot(1, sigma) / sigma
    return 2 * (-special.logit(threshold) - log_m(sigma, rule)) * spread * spread


def type1_error(sigma: ArrayLike, rule: Rule, *, threshold: ArrayLike = 0.05) -> Floats:
    """The chance under H0 that P(H0 | x) falls below `threshold`: 2(1 − Φ(√ψ(σ))), or 1 where ψ ≤ 0.

    Examples:
        >>> print(f"{jf.paradox.type1_error(0.44, 'villa-walker'):.3g}")
        1.78e-09
    """
    return special.erfc(np.sqrt(np.maximum(psi(sigma, rule, threshold=threshold), 0) / 2))


def x_from_log_p(log_p: ArrayLike) -> Floats:
    """The paper's x for any test: the normal score whose two-sided p-value is exp(`log_p`).

    Examples:
        >>> print(jf.paradox.x_from_log_p(np.log(0.05)).round(2))
        1.96
    """
    return abs(special.ndtri_exp(checks.within("log_p", log_p, -np.inf, 0) - LOG_2))


@records_call
def table(
    x: float,
    *,
    n: ArrayLike | None = None,
    sigma: ArrayLike | None = None,
    scale: float = 1,
    rules: Rule | Sequence[Rule] = RULES,
) -> RuleTable:
    """P(H0 | x) under each rule side by side, as the sample grows or the prior widens.

    The two are one limit, since σ = scale·√n. By default n runs from 1 to 1e8.

    Args:
        x: A z statistic.
        n: The sample sizes to show.
        sigma: In place of `n`, the prior widths to show, in standard errors.
        scale: The prior standard deviation of effect/sd.
        rules: Any of "equal", "robert", "dellaportas" and "villa-walker", or fixed probabilities of H0.

    Examples:
        >>> print(jf.paradox.table(1.96, sigma=[1, 100]).p_null["equal"].round(3))
        [0.351 0.936]
    """
    if n is not None and sigma is not None:
        raise InputError("Give n or sigma, not both: sigma is scale·√n.")
    x, scale = checks.number("x", x), checks.single("scale", checks.prior_scale("scale", scale))
    sizes = None
    if sigma is None:
        sizes = checks.floats(np.ravel(checks.count("n", 10.0 ** np.arange(9) if n is None else n, 1)))
        sigma = scale * np.sqrt(sizes)
    widths = np.ravel(checked_sigma(sigma))
    listed: Any = rules if isinstance(rules, list | tuple) else [rules]
    named = {f"rule {place}" if callable(rule) else str(rule): rule for place, rule in enumerate(listed, 1)}
    return RuleTable(
        x,
        float(special.erfc(abs(x) / np.sqrt(2))),
        widths,
        sizes,
        scale,
        _log_fit(scalar(x), widths) + log_m(widths, "equal"),
        {name: p_null(x, widths, rule) for name, rule in named.items()},
        {name: regime(rule) for name, rule in named.items()},
    )


def _log_fit(x: Floats, sigma: Floats) -> Floats:
    return (x * (sigma / np.hypot(1, sigma))) ** 2 / 2

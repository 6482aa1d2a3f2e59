"""Rules for the prior probability of H0, held as log odds so that nothing overflows."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from jeffreys import checks
from jeffreys.errors import AccuracyError, InputError
from jeffreys.numerics.blocks import Floats, scalar
from jeffreys.numerics.special import LOG_SQRT_2PI

Rule = str | float | Callable[[Any], Any]
Regime = Literal["paradox", "incoherent", "coherent"]

_LOG_ODDS: dict[str, Callable[[Floats], Floats]] = {
    "equal": lambda sigma: 0 * sigma,
    "robert": lambda sigma: LOG_SQRT_2PI + np.log(sigma),
    "dellaportas": np.log,
    "villa-walker": lambda sigma: sigma * sigma / 2,
}
RULES = tuple(_LOG_ODDS)
"""The names of the paper's four rules."""
_UNDERFLOW, _CANCELLED, _RELIABLE = 1e-300, 1e-14, 1e-8
"""A rule's value is lost below the first. A difference such as 1 − σ/(1 + σ) is lost below the second, and keeps half
of its digits down to the third."""
_LEAST_REACH = 1e3  # a rule that underflows before this σ falls faster than any power
_FLAT = 1e-6  # a smaller change in log m is none
_CONVERGING = 0.7  # log m has a limit if each doubling of log σ changes it by less than this share of the last change


def checked_sigma(sigma: ArrayLike) -> Floats:
    """Any positive float. An infinite σ is an improper prior."""
    array = checks.floats(checks.within("sigma", sigma, 0, np.inf))
    if np.any((array == 0) | (array == np.inf)):
        checks.prior_scale("sigma", array)
    return array


def log_odds(sigma: Floats, rule: Rule) -> Floats:
    """log((1 − ρ0)/ρ0)."""
    if isinstance(rule, str):
        checks.choice("rule", rule, RULES)
        with np.errstate(over="ignore"):
            return _LOG_ODDS[rule](sigma)
    if not callable(rule):
        return 0 * sigma - special.logit(checks.single("rule", checks.probability("rule", rule)))
    null_prior = _users_rule(sigma, rule)
    if np.any(np.isnan(null_prior) & ~np.isnan(sigma)):
        raise InputError("The rule returned NaN. It must give a probability for every sigma.")
    return -special.logit(null_prior)


def log_m(sigma: Floats, rule: Rule) -> Floats:
    """log m(σ)."""
    return log_odds(sigma, rule) - np.log(np.hypot(1, sigma))


def _users_rule(sigma: Floats, rule: Callable[[Any], Any]) -> Floats:
    def of_one(value: float) -> Any:
        try:
            return rule(scalar(value))
        except OverflowError:  # as from 1/(1 + math.exp(σ²)), where NumPy would give 0
            return 0.0

    with np.errstate(all="ignore"):
        try:
            values = np.broadcast_to(rule(sigma), np.shape(sigma))
        except (TypeError, ValueError, OverflowError):  # written for one number, with `math` or `if`
            values = np.vectorize(of_one, otypes=[float])(sigma)
    return checks.floats(checks.within("The rule's value", values, 0, 1))


def regime(rule: Rule) -> Regime:
    """What a rule does as σ → ∞, judged by the limit of m(σ).

    The limit is 0 in the "paradox" regime, finite in the "incoherent" one and infinite in the "coherent" one. It is
    read from m at the largest σ where the rule can be evaluated, up to 1e150, and at its square root and fourth root.

    Examples:
        >>> [jf.paradox.regime(rule) for rule in ("equal", "robert", lambda sigma: 1 / (1 + sigma**2))]
        ['paradox', 'incoherent', 'coherent']

    References:
        Villa and Walker (2015), arXiv:1503.04098.
    """
    grid = np.exp(np.geomspace(1e-3, 345, 1500))
    null_prior = _users_rule(grid, rule) if callable(rule) else special.expit(-log_odds(grid, rule))
    if null_prior[np.isfinite(null_prior)][-1:] > 0.5:
        return "paradox"
    usable = null_prior > _UNDERFLOW
    if not usable[-1] and usable.any() and 1e-6 * _CANCELLED < null_prior[usable][-1] < _CANCELLED:
        usable = null_prior > _RELIABLE
    top = grid[usable][-1] if usable.any() else 1.0
    if top < _LEAST_REACH:
        return "coherent"
    earlier, later = np.diff(log_m(top ** np.array([0.25, 0.5, 1]), rule))
    last_steps = np.diff(log_m(top ** np.linspace(0.9, 1, 40), rule))
    if last_steps.max() > _FLAT and last_steps.min() < -_FLAT:
        raise AccuracyError("m(σ) still rises and falls at the largest σ that can be tried, so its limit is unknown.")
    if abs(later) < _FLAT or abs(later) < _CONVERGING * abs(earlier):
        return "incoherent"
    return "coherent" if later > 0 else "paradox"

"""The likelihoods of generalised linear models, as functions of the linear predictor η."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np
from scipy import special

from jeffreys.numerics.blocks import ONE, ZERO, Floats

FamilyName = Literal["binomial", "probit", "poisson"]


class Local(NamedTuple):
    """A likelihood near η, with rows on the last axis."""

    log_likelihood: Floats
    """Summed over the rows, up to a constant."""
    score: Floats
    weight: Floats
    """The Fisher information about η."""
    slope: Floats
    """The derivative of the weight's log."""
    second: Callable[[], tuple[Floats, Floats]]
    """The observed information, and the second derivative of the weight's log."""


class Family(NamedTuple):
    """`local` takes η, the events and the trials. `link` and `mean` go between η and the events for each trial."""

    local: Callable[[Floats, Floats, Floats], Local]
    link: Callable[[Floats], Floats]
    mean: Callable[[Floats], Floats]


def _logistic(eta: Floats, events: Floats, trials: Floats) -> Local:
    size = abs(eta)
    odds = np.exp(-np.minimum(size, 300))
    likelier = 1 / (1 + odds)
    slope = np.copysign(1 - 2 * likelier, -eta)
    weight, excess = odds * likelier * likelier * trials, events - trials / 2
    log_likelihood = eta @ excess + (np.log(likelier) - size / 2) @ trials
    return Local(
        log_likelihood, excess + slope * (trials / 2), weight, slope, lambda: (weight, (slope * slope - 1) / 2)
    )


def _probit(eta: Floats, events: Floats, trials: Floats) -> Local:
    size, rises = abs(eta), eta > 0
    mills, bell = special.erfcx(size / np.sqrt(2)) / 2, np.exp(-np.minimum(size * size / 2, 300))
    tail = mills * bell
    # The normal density over the probability of the likelier outcome, and over that of the rarer.
    near, far = bell / (np.sqrt(2 * np.pi) * (1 - tail)), 1 / (np.sqrt(2 * np.pi) * mills)
    likely, sign = np.where(rises, events, trials - events), np.where(rises, 1.0, -1.0)
    rare = trials - likely

    def second() -> tuple[Floats, Floats]:
        fall, rise = near * (size + near), far * (far - size)
        return likely * fall + rare * rise, fall + rise - 2

    log_likelihood = (likely * np.log1p(-tail) + rare * (np.log(mills) - size * size / 2)).sum(axis=-1)
    score = sign * (likely * near - rare * far)
    return Local(log_likelihood, score, trials * near * far, sign * (far - near - 2 * size), second)


def _poisson(eta: Floats, events: Floats, trials: Floats) -> Local:
    # Measured from the observed count, the terms stay small however large the counts are.
    base = np.maximum(events, 1)
    gap = eta - np.log(base / trials)
    bounded = np.clip(gap, -300, 100)
    mean = base * np.exp(bounded)
    log_likelihood = np.minimum(gap, 100) @ events - np.expm1(bounded) @ base
    return Local(log_likelihood, events - mean, mean, ONE, lambda: (mean, ZERO))


FAMILIES: dict[str, Family] = {
    "binomial": Family(_logistic, special.logit, special.expit),
    "probit": Family(_probit, special.ndtri, special.ndtr),
    "poisson": Family(_poisson, np.log, np.exp),
}

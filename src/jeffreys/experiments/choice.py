"""Which arm to choose: the chance that each is best, and what choosing it is expected to lose."""

import numpy as np
from scipy import special

from jeffreys.numerics.blocks import BLOCK, Floats, Indices, choose
from jeffreys.numerics.special import LOG_SQRT_2PI

_EDGES = np.array([-7.0, -3.0, 0.0, 3.0, 7.0])
"""In standard deviations of each arm, so that a narrow arm is resolved beside a wide one."""
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(10)
_LEAST_SHARE = 1e-8
"""The least share of a lift's variance that an arm has, so that a constant arm still has a density."""


@np.errstate(all="ignore")
def best_and_loss(
    centre: Floats, sd: Floats, control_share: Floats, control: int, sign: Floats
) -> tuple[Floats, Floats]:
    """For rows of arms whose log lifts are normal, and NaN for the control and for an arm that takes no part.

    Each log lift is an arm's own normal variable minus the control's, which has `control_share` of its variance. The
    best arm has the largest `sign` × log lift. The loss is the expected gap between its lift and the chosen arm's.
    """
    share = np.clip(control_share, _LEAST_SHARE, 1 - _LEAST_SHARE)
    common = np.fmin.reduce(share * sd * sd, axis=-1, keepdims=True)
    is_control = np.arange(centre.shape[-1]) == control
    mean, variance = choose(is_control, 0 * common, centre), choose(is_control, common, sd * sd - common)
    best, loss = np.full((2, *mean.shape), np.nan)
    absent = np.isnan(mean + variance)
    order, counts = np.argsort(absent, axis=-1, kind="stable"), (~absent).sum(axis=-1)
    for count in np.unique(counts[counts > 1]):
        chosen = np.flatnonzero(counts == count)
        for rows in np.array_split(chosen, 1 + len(chosen) * count**2 * len(_EDGES) * len(_NODES) // BLOCK):
            at: tuple[Indices, Indices] = rows[:, None], order[rows, :count]
            own, spread, signs = mean[at], variance[at], sign[rows]
            best[at] = _gains(signs * own, np.sqrt(spread), 0 * signs)
            # Dividing by the control's mean, exp(its variable), tilts that variable's distribution by its variance.
            tilted = own - spread * (at[1] == control)
            greatest = _gains(signs * tilted, np.sqrt(spread), signs).sum(axis=-1, keepdims=True)
            loss[at] = signs * (greatest - np.exp(tilted + spread / 2)) * np.exp(common[rows] / 2)
    return np.minimum(best, 1), np.maximum(loss, 0)


def _gains(mean: Floats, sd: Floats, rate: Floats) -> Floats:
    """For independent normal variables, each one's E[exp(rate·X), where it is the largest]."""
    peak = mean + rate * sd * sd
    edges = np.sort((peak[..., None] + sd[..., None] * _EDGES).reshape(len(mean), len(_EDGES) * mean.shape[-1]))
    half = np.diff(edges)[..., None] / 2
    x = (edges[:, :-1, None] + half * (1 + _NODES))[:, None]
    z = (x - mean[..., None, None]) / sd[..., None, None]
    below = np.maximum(special.ndtr(z), 1e-300)
    density = np.exp(rate[..., None, None] * x - z * z / 2 - LOG_SQRT_2PI) / below
    weights = below.prod(axis=1) * half * _WEIGHTS
    return np.asarray(np.einsum("rapn,rpn->ra", density, weights) / sd)

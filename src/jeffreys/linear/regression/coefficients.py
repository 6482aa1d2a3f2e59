"""The posterior of each coefficient, averaged over models: a spike at zero, and a mixture of t distributions."""

from typing import NamedTuple

import numpy as np
from scipy import special

from jeffreys.linear.regression.scores import SlopePrior
from jeffreys.numerics.blocks import Floats, Indices
from jeffreys.numerics.roots import find_root

_NODES = 5
"""The nodes of the Gauss rule over g in each model."""
_NEGLIGIBLE = 1e-9  # a share of a tail's probability that cannot move a limit
_NORMAL_DF = 1e9
"""Student's t with more degrees of freedom than this is the normal distribution, to ten digits."""


class PlainFits(NamedTuple):
    """Several models' fits before any shrinkage, in standardised units. Models are on the first axis."""

    slopes: Floats
    """What the slopes add to the intercept, then each slope, which is 0 where it is absent."""
    variances: Floats
    """The variances of `slopes`, for a dispersion of 1."""
    centre: Floats
    """The linear predictor at the predictors' means, which the prior does not shrink."""
    centre_variance: Floats
    explained: Floats
    """The sum of squares that the slopes explain."""
    residual: Floats
    sizes: Indices

    def shares(self) -> tuple[Floats, Floats]:
        """R² and 1 − R²."""
        total = self.explained + self.residual
        return self.explained / total, self.residual / total


def moments(fits: PlainFits, prior: SlopePrior) -> tuple[Floats, Floats]:
    """The posterior mean and variance of the coefficients within each model."""
    loss, mass = _posterior_of_loss(prior, fits)
    first, second = mass @ loss, mass @ (loss * loss)
    mean = fits.slopes * (1 - first)[:, None]
    noise = (fits.residual * (1 - first) + fits.explained * (first - second)) / (prior.df - 2)
    variance = fits.slopes**2 * (second - first * first)[:, None] + fits.variances * noise[:, None]
    mean[:, 0] += fits.centre
    variance[:, 0] += fits.centre_variance * (fits.residual + fits.explained * first) / (prior.df - 2)
    return mean, variance


def _posterior_of_loss(prior: SlopePrior, fits: PlainFits) -> tuple[Floats, Floats]:
    """Values of 1/(1 + g), the share of each slope that shrinkage takes, and their probabilities in each model."""
    explained, unexplained = fits.shares()
    grid = prior.grid(fits.sizes.max() + 2, unexplained.min())
    mass = grid.posterior(explained, unexplained, fits.sizes)
    return 1 / (1 + grid.g), mass / mass.sum(axis=1, keepdims=True)


def intervals(fits: PlainFits, weights: Floats, prior: SlopePrior, inclusion: Floats, level: float) -> Floats:
    """For each coefficient its mean and its central credible limits, from models with these posterior `weights`.

    `inclusion` is each coefficient's probability over all models, so that only the shape of the rest depends on which
    models were drawn. Some drawn model must hold each coefficient.
    """
    loss, mass = _gauss_rule(prior, fits)
    mass *= weights[:, None]
    noise = (fits.residual[:, None] + fits.explained[:, None] * loss) / prior.df
    tail, found = (1 - level) / 2, np.zeros((len(inclusion), 3))
    df = min(prior.df, _NORMAL_DF)
    for index in np.flatnonzero(inclusion > tail):
        mean, variance = (part[:, index, None] * (1 - loss) for part in (fits.slopes, fits.variances))
        if not index:
            mean, variance = mean + fits.centre[:, None], variance + fits.centre_variance[:, None]
        kept = (variance > 0) & (mass > _NEGLIGIBLE * tail * mass[variance > 0].max())
        own = mass[kept] * (inclusion[index] / mass[kept].sum())
        limits = _limits(own, mean[kept], np.sqrt(variance * noise)[kept], df, tail)
        found[index] = own @ mean[kept], *limits
    return found


def _limits(mass: Floats, mean: Floats, scale: Floats, df: float, tail: float) -> Floats:
    """The points that leave `tail` on each side. What `mass` lacks of 1 lies at zero."""
    origin, unit = mean[mass.argmax()], scale[mass.argmax()]

    def beyond(x: Floats, side: Floats) -> Floats:
        shares: Floats = special.stdtr(df, side[:, None] * (mean - x[:, None]) / scale) @ mass
        return shares

    def excess(u: Floats, side: Floats, score: Floats) -> Floats:
        share = beyond(origin + unit * u, side) / mass.sum()
        gap: Floats = special.ndtri(np.clip(share, 1e-300, 1 - 1e-16)) - score
        return gap

    sides, spike = np.array([-1.0, 1.0]), max(0, 1 - mass.sum())
    past_zero = beyond(np.zeros(2), sides)
    wanted = np.where(past_zero > tail, tail, tail - spike) / mass.sum()
    open_ends, limits = (past_zero > tail) | (past_zero + spike < tail), np.zeros(2)
    if open_ends.any():
        sides, wanted = sides[open_ends], wanted[open_ends]
        own = (mean - origin - (sides * special.stdtrit(df, wanted))[:, None] * scale) / unit
        ends = own.min(axis=1) - 0.01, own.max(axis=1) + 0.01
        limits[open_ends] = origin + unit * find_root(excess, *ends, sides, special.ndtri(wanted), tolerance=1e-8)
    return limits


def _gauss_rule(prior: SlopePrior, fits: PlainFits) -> tuple[Floats, Floats]:
    """Nodes and weights for each model's posterior of 1/(1 + g), by Stieltjes's recurrence (Golub and Welsch 1969)."""
    loss, mass = _posterior_of_loss(prior, fits)
    count = min(_NODES, len(loss))
    jacobi, current = np.zeros((len(mass), count + 1, count)), np.sqrt(mass)
    behind = np.zeros_like(current)
    for k in range(count):
        jacobi[:, k, k] = (current * current) @ loss
        following = (loss - jacobi[:, k, k, None]) * current - behind
        jacobi[:, k + 1, k] = norm = np.linalg.norm(following, axis=1) + 1e-300
        behind, current = current * norm[:, None], following / norm[:, None]
    nodes, vectors = np.linalg.eigh(jacobi[:, :count])
    return nodes.clip(0, 1), vectors[:, 0] ** 2

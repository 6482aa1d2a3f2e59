"""Whether a model fits: Neyman's (1937) smooth test, allowing for the fitted parameters, censoring and discreteness.

Under the model, each observation's tail probability is uniform. The test sums the first Legendre polynomials of those
probabilities, within each group and weighted along each covariate. Where an observation gives only an interval of
probabilities, the polynomials are averaged over it.
"""

from dataclasses import dataclass, replace
from typing import cast

import numpy as np
from numpy.polynomial import legendre
from scipy import special

from jeffreys.errors import AccuracyError
from jeffreys.models.derived.points import PosteriorPoints
from jeffreys.models.derived.predictive import Population, populations
from jeffreys.models.likelihood.observations import Observations
from jeffreys.models.symbolic.density import GROUP, Density
from jeffreys.numerics.blocks import Floats
from jeffreys.results import words
from jeffreys.results.display import Columns, Result, View

POOR_FIT = 0.01
"""A posterior says that its model fits poorly if the p-value is under this."""
MOST_ROWS = 5000
"""More distinct rows are sampled down to this many. A misfit that so many do not show is seldom of consequence."""

_ALONG_COVARIATE = (3, 1, 0, 0)
"""For the polynomials of location, spread, skew and tails, the degree of each one's trend in a covariate."""
_NODES, _WEIGHTS = legendre.leggauss(len(_ALONG_COVARIATE) + 1)
_NORMS = np.sqrt(2 * np.arange(1, len(_ALONG_COVARIATE) + 1) + 1)
_REACH = 0.5  # in posterior standard deviations: the step of the differences that give the sums' slopes
_LEAST_VARIANCE = 0.2
"""Fitting leaves some sums almost no variance, which is then poorly known. None counts as less than this share."""


@dataclass(frozen=True, repr=False, eq=False)
class FitCheck(Result):
    """How well a model fits its data, as `Posterior.check` gives it.

    Attributes:
        p_value: About the chance that data from the fitted model would fit it as badly as these do.
        statistic: The smooth test's statistic, which is about chi-squared if the model is true.
        df: Its effective degrees of freedom.
        n: The observations that were checked.
    """

    p_value: float
    statistic: float
    df: float
    n: int
    model: str

    @property
    def is_poor(self) -> bool:
        """Whether the p-value is under 0.01."""
        return self.p_value < POOR_FIT

    def columns(self) -> Columns:
        return {name: getattr(self, name) for name in ("p_value", "statistic", "df", "n")}

    def view(self) -> View:
        test = f"Neyman's smooth test, χ² = {words.number(self.statistic)} on {self.df:.1f} df"
        facts = [("Model", self.model), words.rows_fact(self.n, 0), ("Method", test)]
        return View("Check of a model's fit", facts, notes=[self.conclusion()])

    def conclusion(self) -> str:
        chance = words.chance(self.p_value)
        chance = f"p {chance}" if chance[0] in "<>" else f"p = {chance}"
        if self.is_poor:
            return (
                f"The model fits these data poorly ({chance}), so its intervals may mislead. Plot the data against it, "
                "and compare other models."
            )
        return f"The data show no clear departure from the model ({chance})."


@np.errstate(all="ignore")
def check(density: Density, sample: Observations, points: PosteriorPoints, model: str) -> FitCheck:
    """The test at the posterior mode."""
    sample, values = sample.informative(density).thinned(MOST_ROWS), points.about_mode(_REACH)
    groups = [group for group in populations(density, sample) if group.rows.n]
    ends = np.concatenate([_tail_interval(group, values) for group in groups], axis=1)
    if not np.isfinite(ends).all():
        raise AccuracyError("The fit cannot be checked: the model's cdf could not be computed at every observation.")
    counts = np.concatenate([group.rows.counts for group in groups])
    nodes, weights = (_NODES, _WEIGHTS / 2) if np.any(ends[0] != ends[1]) else (np.zeros(1), np.ones(1))
    at = ends.sum(axis=0)[..., None] - 1 + (ends[1] - ends[0])[..., None] * nodes
    polynomials = legendre.legvander(at, len(_NORMS))[..., 1:] * _NORMS  # by row, point, node and degree
    means = np.einsum("n,rpnd->rpd", weights, polynomials)
    trends, degrees = _trends(groups, counts)
    sums = np.einsum("r,rc,rpc->pc", counts, trends, means[:, :, degrees])
    within_interval = (polynomials[:, 0] - means[:, :1])[..., degrees] * trends[:, None]
    hidden = (within_interval * np.sqrt(np.outer(counts, weights))[..., None]).reshape(-1, len(degrees))
    # Each sum has variance 1, less what censoring hides of it, less what fitting the parameters takes up.
    seen = np.eye(len(degrees)) - hidden.T @ hidden
    slopes = np.subtract(*np.split(sums[1:], 2)) / (2 * _REACH)
    variances, axes = np.linalg.eigh(seen - slopes.T @ slopes)
    # The slopes are themselves estimates, with squared errors of about the number of sums over n.
    unit = max(np.linalg.eigvalsh(seen)[-1], 1 / sample.n)
    variances = variances.clip(0) + unit * len(degrees) / (2 * sample.n)
    used = np.maximum(variances, unit * _LEAST_VARIANCE)
    statistic, df = float(np.sum((sums[0] @ axes) ** 2 / used)), max(float(np.sum(variances / used)), 1.0)
    return FitCheck(float(special.chdtrc(df, statistic)), statistic, df, sample.n, model)


def _tail_interval(group: Population, values: Floats) -> Floats:
    """For each row and point, the probabilities of more than its observation, and of as much or more."""
    rows, gap = group.rows, group.density.discrete
    group = replace(group, given=[column[:, None] for column in rows.columns(group.density)])
    lower, upper = rows.intervals
    more = group.log_tail(1, np.floor(upper[:, None]) + 1 if gap else upper[:, None], values)
    logs = np.array([more, group.log_tail(1, lower[:, None], values) if gap or rows.ends is not None else more])
    logs = logs - (0 if rows.entry is None else group.log_tail(1, rows.entry[:, None], values))
    return cast(Floats, np.exp(logs) + np.zeros(values.shape[1]))


def _trends(groups: list[Population], counts: Floats) -> tuple[Floats, list[int]]:
    """Weights for the rows, orthonormal among those for one polynomial, and the polynomial that each goes with."""
    members = np.repeat(np.eye(len(groups)), [len(group.rows.values) for group in groups], axis=0)
    ranks = []
    for name in (name for name in groups[0].rows.given if name != GROUP):
        _, places = np.unique(np.concatenate([group.rows.given[name] for group in groups]), return_inverse=True)
        shares = np.bincount(places, counts) / counts.sum()
        ranks.append((2 * np.cumsum(shares) - shares - 1)[places])
    columns, degrees, root = [], [], np.sqrt(counts)[:, None]
    for degree, along in enumerate(_ALONG_COVARIATE):
        wanted = np.column_stack([members, *(legendre.legvander(rank, along)[:, 1:] for rank in ranks)])
        basis, sizes, _ = np.linalg.svd(wanted * root, full_matrices=False)
        columns.append(basis[:, sizes > 1e-8 * sizes[0]] / root)
        degrees += [degree] * columns[-1].shape[1]
    return np.column_stack(columns), degrees

"""Rows of counts whose trials may be alike, such as a user's sessions: whether they are, and what they are worth.

Trials in a row have a correlation ρ, so a row of n has the variance n·p·q·(1 + (n − 1)·ρ). Dividing an arm's counts by
its design effect gives the independent trials that carry as much information (Rao and Scott 1992).
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from jeffreys.errors import InputError
from jeffreys.hypothesis.groups import UPPER_END
from jeffreys.numerics.blocks import Floats
from jeffreys.numerics.special import log_t_sf
from jeffreys.results import words
from jeffreys.results.display import Columns, plain

BEYOND_CHANCE = 1e-3
"""The share of truly binomial data for which `unit` is asked."""
NEGLIGIBLE_DESIGN_EFFECT = 1.1
"""Up to here the standard error is within 5% of the binomial one, however surely the rows differ."""
_ENDLESS_DF = 1e15
"""Rows of one trial have a known variance, so their t is normal."""
_TINY = 1e-300


class Spread(NamedTuple):
    """How far the rows of each arm scatter about its rate. The arms are on the first axis."""

    rows: Floats
    trials: Floats
    variance: Floats
    """Of one trial: p·q."""
    excess: Floats
    """Σ(successes − p·trials)²/(p·q), less its mean for binomial rows. Its own mean is ρ·`pairs`."""
    pairs: Floats
    """About Σn(n − 1), less what estimating p takes up; 0 where the rows cannot show ρ."""
    triples: Floats
    """About Σn(n − 1)(n − 2), less what estimating p takes up."""
    companions: Floats
    """The other trials in the row of a typical trial, so that the design effect is 1 + ρ·`companions`."""
    df: Floats
    bearing: Floats
    """About how many rows hold the successes and, on a further first axis, the failures."""


@np.errstate(all="ignore")
def spread_of(successes: Floats, trials: Floats, sums: Floats) -> Spread:
    """From each arm's totals, and the `sums` over its rows that `data.counts.Counts.row_sums` holds."""
    rows, won_won, won_lost, lost_lost, cubes, fourths = np.moveaxis(sums, (-1, -2), (0, 1))
    p, q = successes / trials, (trials - successes) / trials
    squares, variance = won_won + 2 * won_lost + lost_lost, p * q * trials / np.maximum(trials - 1, 1)
    size = squares / trials
    # The traces of the first three powers of diag(n) − nn'/N, the covariance of binomial residuals.
    first, second = trials - size, squares - 2 * cubes / trials + size * size
    third = cubes - 3 * (fourths - size * cubes) / trials - size**3
    third = np.clip(third, second * second / (first + _TINY), abs(second) ** 1.5)
    telling = (variance > 0) & (rows > 1) & (size > 1) & (second > first)
    scatter = (q * q * won_won - 2 * p * q * won_lost + p * p * lost_lost) / variance
    parts = (np.where(telling, part, 0) for part in (scatter - first, second - first, third - 3 * second + 2 * first))
    # Satterthwaite's: a few large rows leave fewer degrees of freedom than their number.
    df = np.where(size > 1, np.maximum(squares * squares / fourths * (1 - 1 / rows), 1), _ENDLESS_DF)
    excess, pairs, triples = parts
    bearing = np.array([successes**2 / won_won, (trials - successes) ** 2 / lost_lost])
    return Spread(rows, trials, variance, excess, pairs, triples, size - 1, df, np.nan_to_num(bearing))


@np.errstate(all="ignore")
def refuse_if_clustered(spread: Spread) -> None:
    """Ask for `unit` if the rows of any test, or those of all tests together, vary more than binomial trials can.

    The test is Tarone's (1979), with a gamma tail that has the statistic's own skew, which is large for rare events.
    """
    third = 8 * np.maximum(spread.triples, 0) + 4 * spread.pairs * np.maximum(1 / (spread.variance + _TINY) - 4, 0)
    parts = spread.excess, spread.pairs, third, spread.companions * spread.pairs
    each = np.nan_to_num(np.reshape(parts, (len(parts), len(third), -1))).sum(axis=1)
    excess, pairs, third, companions = np.column_stack([each, each.sum(axis=1)]) if each.shape[1] > 1 else each
    unit = np.maximum(third / (4 * pairs), 1)
    shape = 2 * pairs / unit**2
    chance = special.gammaincc(shape, np.maximum(shape + excess / unit, 0))
    design_effect = 1 + excess * companions / pairs**2
    clustered = (chance < BEYOND_CHANCE / len(chance)) & (design_effect > NEGLIGIBLE_DESIGN_EFFECT)
    if clustered.any():
        raise InputError(
            f"The rows vary more than independent trials can: their variance is about "
            f"{words.number(design_effect[clustered][-1], 2)} times the binomial one. Say what is independent, with "
            'unit. It is "row" if the trials of a row belong together, as a user\'s sessions do. It is "trial" if each '
            "trial was sampled or assigned by itself and the rows only bundle them, as days do."
        )


@dataclass(frozen=True)
class Clusters:
    """What the rows of each test are worth. Their variance is estimated, so the classical statistic is Student's t."""

    rows: Floats
    design_effects: Floats
    """With the arms on the first axis."""
    df: Floats

    def independent(self, *counts: Floats, t: Floats | None = None) -> tuple[Floats, ...]:
        """The successes and trials of each arm in turn, as independent trials.

        Given `t`, they shrink further for the uncertainty of the design effect, until the normal tail is Student's at
        that statistic, or at the end of a 95% interval if that is further out (Korn and Graubard 1998).
        """
        divisors = self.design_effects
        if t is not None:
            far = np.maximum(abs(t), special.stdtrit(self.df, UPPER_END))
            divisors = divisors * (far / special.ndtri_exp(log_t_sf(far, self.df))) ** 2
        return tuple(count / divisors[index // 2] for index, count in enumerate(counts))

    def columns(self) -> Columns:
        """The rows, and each arm's design effect."""
        names = ["design_effect"] if len(self.design_effects) == 1 else ["design_effect1", "design_effect2"]
        return {"rows": plain(np.asarray(self.rows, np.int64))} | dict(
            zip(names, map(plain, self.design_effects), strict=True)
        )

    def fact(self) -> tuple[str, str]:
        """A line for the screen of one test."""
        effects = " and ".join(words.number(float(effect)) for effect in self.design_effects)
        return "Rows", f"{words.given(float(self.rows))} independent rows, with a design effect of {effects}"


@np.errstate(all="ignore")
def clusters_of(spread: Spread) -> Clusters:
    """Each arm takes the larger of its own ρ and the pooled one, since an arm with few events understates its own.

    Rows that are all successes or all failures cannot show ρ, and then each counts as one trial.
    """
    pooled = np.where(spread.pairs.any(axis=0), spread.excess.sum(axis=0) / spread.pairs.sum(axis=0), 1)
    effects = 1 + np.clip(np.fmax(spread.excess / spread.pairs, pooled), 0, 1) * spread.companions
    shares = effects / spread.trials
    df = shares.sum(axis=0) ** 2 / (shares * shares / spread.df).sum(axis=0)
    # Only the rows that hold a rare outcome show how it clusters.
    bearing = spread.bearing.sum(axis=1).min(axis=0)
    df = np.where(spread.pairs.any(axis=0), np.clip(bearing, 1, df), df)[()]
    return Clusters(spread.rows.sum(axis=0), effects, df)

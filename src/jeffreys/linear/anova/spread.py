"""Allow for groups that differ in variance, and for repeated measures that lack sphericity.

Each term has a test that assumes neither. Where it and the ordinary F test part ways, the term's estimated effect is
rescaled until the ordinary test gives the same p-value. The residuals and the other terms' estimates do not change, so
all models are still compared on one response. This approximates a model with free variances; it is not its integral.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np
from scipy import special

from jeffreys.linear.anova.layout import Layout, Term
from jeffreys.linear.anova.scores import FTest, Scores
from jeffreys.numerics.blocks import Floats
from jeffreys.options import ERROR_MATTERS

_STRONG_P = 0.002  # roughly where a default Bayes factor reaches 10
_MATTERS_IF_SHOWN = 1.1  # a threshold this far off gives about twice the false alarms
_BEYOND_CHANCE = 0.05
_SMALLEST_P = 1e-100  # the quantiles of F are safe down to here; beyond it, their ratio is held


class TermSpread(NamedTuple):
    """What the variances mean for one term."""

    pooled: FTest
    """The ordinary test, before any correction."""
    epsilon: float
    """Greenhouse and Geisser's, from the pooled covariance."""
    unpooled: FTest | None
    """The test that the Bayes factors follow, if they do not follow the ordinary one."""
    complete: bool
    """Whether every subject has every condition. If not, these tests are too rough to report."""


def allow_for_spread(
    layout: Layout, regressions: Sequence[Scores], equal_var: bool | None
) -> tuple[Layout, Mapping[Term, TermSpread]]:
    """The layout whose models are to be compared, and what was found for each term that could be examined."""
    found, shift = {}, np.zeros(len(layout.means))
    for scores in regressions:
        shown = _differ_beyond_chance(scores)
        for term in scores.columns:
            pooled, unpooled = scores.pooled_test(term), None
            if pooled.f > 0 and (_matters(scores, term, shown) if equal_var is None else not equal_var):
                own = scores.unpooled_test(term)
                if np.isfinite(own.f):
                    unpooled = own
                    shift += (np.sqrt(_equivalent(own, pooled) / pooled.f) - 1) * scores.effect(term)
            found[term] = TermSpread(pooled, scores.epsilon, unpooled, scores.complete)
    if not shift.any():
        return layout, found
    means = layout.means + shift
    means -= layout.counts @ means / layout.n
    total = layout.counts @ means**2 + layout.squares.sum()
    return replace(layout, means=means / np.sqrt(total), squares=layout.squares / total), found


def _differ_beyond_chance(scores: Scores) -> bool:
    """Bartlett's test of the groups' variances, and John's (1972) test of sphericity."""
    width, seen = len(scores.pooled), scores.df > 0
    df, ratios = width * scores.df[seen], np.einsum("jii->j", scores.covariances[seen]) / scores.pooled.trace()
    bartlett = -df @ np.log(np.maximum(ratios, 1e-300))
    bartlett /= 1 + (np.sum(1 / df) - 1 / df.sum()) / (3 * max(1, len(df) - 1))
    tests = (bartlett, len(df) - 1), (df.sum() / 2 * (1 / scores.epsilon - 1), width * (width + 1) / 2 - 1)
    return any(size > 0 and special.chdtrc(size, statistic) < _BEYOND_CHANCE for statistic, size in tests)


def _matters(scores: Scores, term: Term, shown: bool) -> bool:
    """Whether pooling moves the size of effect that counts as strong evidence, whatever effect was seen.

    A large move needs no proof that the variances differ, which a small group can seldom give. But a design of
    mostly tiny groups loses degrees of freedom even under equal variances, so there only the standard error counts.
    """
    own, pooled = scores.box_test(term), scores.pooled_test(term)
    ratio = np.sqrt(pooled.f / own.f)
    if shown or scores.tiny.mean() <= 0.5:
        ratio *= np.sqrt(_critical(_STRONG_P, own) / _critical(_STRONG_P, pooled))
    return bool(max(ratio, 1 / ratio) > (_MATTERS_IF_SHOWN if shown else ERROR_MATTERS))


def _equivalent(own: FTest, pooled: FTest) -> Floats:
    """The F on the degrees of freedom of `pooled` that has the p-value of `own`."""
    p = np.clip(special.fdtrc(own.df, own.error_df, own.f), _SMALLEST_P, 1 - 1e-9)
    return own.f * _critical(p, pooled) / _critical(p, own)


def _critical(p: Any, test: FTest) -> Floats:
    """The F that is exceeded with probability p. Each share is found apart, so neither tail loses digits."""
    explained = special.betainccinv(test.df / 2, test.error_df / 2, p)
    return cast(Floats, test.error_df / test.df * explained / special.betaincinv(test.error_df / 2, test.df / 2, p))

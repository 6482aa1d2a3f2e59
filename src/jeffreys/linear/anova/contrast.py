"""A planned contrast, as a t test with everything that other tests have."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import special

from jeffreys import checks, names
from jeffreys.errors import InputError
from jeffreys.hypothesis import base, effects
from jeffreys.hypothesis.evidence import Evidence
from jeffreys.hypothesis.means import Contrast
from jeffreys.hypothesis.priors import StudentPrior
from jeffreys.hypothesis.standardised import EffectTest, checked_prior
from jeffreys.hypothesis.tally import Tally
from jeffreys.hypothesis.ttest import kernel, welch
from jeffreys.hypothesis.ttest.test import WelchTest
from jeffreys.linear.anova.pairs import Difference, Weights
from jeffreys.linear.anova.result import Anova
from jeffreys.numerics.blocks import Floats, scalar
from jeffreys.results import apa, words
from jeffreys.results.display import Columns, plain

_TYPED_THIRDS = 0.0101
"""Weights typed as 0.33, 0.33, 0.33 and −1 miss zero by this share of one side."""


@dataclass(frozen=True)
class ContrastTest(EffectTest):
    """A t statistic whose effective sample size does not follow from its degrees of freedom."""

    t: Floats
    n: Floats
    error_df: Floats

    def likelihood(self) -> tuple[effects.Likelihood, tuple[Floats, ...]]:
        return kernel.LIKELIHOOD, (self.t, self.n, self.error_df)

    def scale_curve(self) -> base.ScaleCurve:
        return base.ScaleCurve(partial(_log_bf, self.prior.regions), (*self.prior.shape[1:], *self.likelihood()[1]))

    def statistic(self) -> Floats:
        return self.t

    def df(self) -> Floats:
        return self.error_df

    def standard_error(self) -> Floats:
        return 1 / np.sqrt(self.n)


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class ContrastEvidence(Evidence):
    """`Evidence` with the contrast in the response's units, and the descriptives of its factor."""

    raw: Columns
    levels: Columns

    def extra_columns(self) -> Columns:
        return self.raw

    def extra_facts(self) -> list[tuple[str, str]]:
        return [("Difference", ", 95% interval ".join(words.interval(*self.raw.values())))]

    def descriptive_columns(self) -> Columns:
        return self.levels


def evidence(study: Anova, factor: str, given: Mapping[Any, float], scale: float, alternative: str) -> Evidence:
    """The test of one contrast."""
    follow_up, layout = study.follow_up, study.follow_up.layout
    levels = layout.factors[factor].levels
    prior, weights = checked_prior(scale, 0, 1, alternative, None, True), _checked_weights(factor, levels, given)
    (found,) = follow_up.differences(factor, [weights])
    test, (value, error, df) = _test(prior, _wording(layout.response, factor, levels, weights), found), found.estimate
    ends = layout.stretch * (value + error * special.stdtrit(df, [0.5, 0.025, 0.975]))
    raw = dict(zip(("difference", "difference_lower", "difference_upper"), ends.tolist(), strict=True))
    tally, described = Tally(np.nansum([found.n1, found.n2]), study.dropped), follow_up.descriptives([factor])
    result = ContrastEvidence(test, tally, plain(test.log_bf10()), raw=raw, levels=described)
    options = f"{dict(given)!r}, scale={scale!r}, alternative={alternative!r}"
    vars(result).update({name: getattr(study, name) for name in ("source", "file_notes", "exclusion")})
    vars(result).update(call=f"{study.call}.contrast({factor!r}, {options})")
    return result


def _log_bf(hypotheses: effects.Hypotheses, scale: Floats, location: Floats, df: Floats, *data: Floats) -> Floats:
    return kernel.log_bf(hypotheses.side, data[0], data[1], data[2], scale)


def _checked_weights(factor: str, levels: list[Any], given: Mapping[Any, float]) -> Weights:
    """The weights of one weighted mean minus another. Levels that are not named have none."""
    if not isinstance(given, Mapping) or not given:
        raise InputError(f"The weights must map levels to numbers, as in {dict(zip(levels, (-1, 1), strict=False))}.")
    places = np.array([names.find(level, levels, "level", f"factor {factor!r}") for level in given])
    weights = np.array([checks.number("A weight", value) for value in given.values()])
    if len(set(places)) < len(places):
        raise InputError(f"The weights name a level of {factor!r} twice. Give each level one weight.")
    above, below = weights[weights > 0].sum(), -weights[weights < 0].sum()
    if not abs(above - below) < _TYPED_THIRDS * max(above, below):
        raise InputError(
            f"The weights of a contrast must sum to zero without all being zero, and these sum to {above - below:g}. "
            "To compare one level with the mean of two others, use 2, -1 and -1."
        )
    return Weights(places[weights != 0], (weights / np.where(weights > 0, above, below))[weights != 0])


def _wording(response: str, factor: str, levels: list[Any], weights: Weights) -> Contrast:
    """Names the two sides, with their weights unless those are equal."""
    sides = []
    for side in (weights.values > 0, weights.values < 0):
        shares, labels = abs(weights.values[side]), [str(levels[level]) for level in weights.levels[side]]
        weighted = (f"{label} × {words.setting(share)}" for share, label in zip(shares, labels, strict=True))
        named = " + ".join(weighted) if np.ptp(shares) else apa.listed(labels)
        sides.append(f"{apa.term(factor)} {named if len(labels) == 1 else f'({named})'}")
    return Contrast("Planned-contrast", response, tuple(sides), 0)


def _test(prior: StudentPrior, contrast: Contrast, found: Difference) -> EffectTest:
    """The test that `post_hoc` would run, were the contrast a pair."""
    if np.isnan(found.t):
        raise InputError("This contrast has no variance to test against: too few subjects have its levels.")
    if np.isnan(found.sd_ratio):
        return ContrastTest(prior, contrast, *map(scalar, (found.t, found.n, found.estimate.df)))
    return WelchTest(prior, contrast, welch.checked_groups(found.t, found.n1, found.n2, found.sd_ratio))

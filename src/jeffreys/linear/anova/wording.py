"""What an ANOVA's output says about its design and its assumptions."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from jeffreys.linear.anova.fit import BayesFactors
from jeffreys.linear.anova.follow_up import MOST_POST_HOC_LEVELS
from jeffreys.linear.anova.layout import Layout, Scales, Term
from jeffreys.linear.anova.scores import MOST_SIZE
from jeffreys.linear.anova.spread import TermSpread
from jeffreys.results import apa
from jeffreys.results.display import Columns

Within = Mapping[str, Sequence[str]]
"""For each random factor, the fixed factors that vary within it."""


def kind(layout: Layout, within: Within) -> str:
    fixed, repeated = layout.fixed_factors, next(iter(within.values()), ())
    design = "" if not repeated else "repeated-measures " if len(repeated) == len(fixed) else "mixed "
    return f"Bayesian {design}{'ANCOVA' if layout.covariates else 'ANOVA'}"


def facts(
    layout: Layout, within: Within, rows: int, scales: Scales, found: BayesFactors, seed: int
) -> Iterator[tuple[str, str]]:
    fixed = layout.fixed_factors

    def sized(factors: Sequence[str]) -> str:
        return ", ".join(f"{name} ({len(layout.factors[name].levels):,} levels)" for name in factors)

    if fixed:
        yield "Factors", sized(fixed)
    if layout.covariates:
        yield "Covariates", ", ".join(layout.covariates)
    for name, repeated in within.items():
        sides = {"within": repeated, "between": [factor for factor in fixed if factor not in repeated]}
        yield "Random", "; ".join([sized([name]), *(f"{side}: {', '.join(f)}" for side, f in sides.items() if f)])
    if layout.n < rows:
        yield "Averaged", f"{rows:,} rows to {layout.n:,} means, one for each {next(iter(within))} and condition"
    yield "Null model", " + ".join(["intercept", *(term.name for term in layout.random)])
    kinds = (
        ("fixed terms", scales.fixed, fixed),
        ("random terms (half-Cauchy)" if scales.half_cauchy else "random terms", scales.random, layout.random),
        ("covariates", scales.covariate, layout.covariates),
    )
    yield "Prior scales", ", ".join(f"{r:.3g} for {kind}" for kind, r, present in kinds if present)
    sampled = f"quasi-Monte Carlo with seed {seed}; Error is one standard error"
    method = sampled if found.error.any() else "quadrature"
    yield "Method", f"{method} (the design is {'' if found.orthogonal else 'not '}orthogonal)"


def notes(
    layout: Layout, within: Within, found: BayesFactors, tests: Columns, told_between: bool, random_slopes: bool
) -> Iterator[str]:
    fixed = layout.fixed_factors
    yield (
        "BF incl sets all models with a term against all without it. BF matched compares only models that differ in "
        "that term alone."
    )
    yield from _why_no_f_test(layout, tests)
    if tests and not found.orthogonal and len(layout.fixed) > 1:
        yield "The F tests use type III sums of squares."
    if not random_slopes and len(fixed) and any(within.values()):
        yield "Random slopes are off. If subjects differ in their effects, the evidence for those is overstated."
    subject, repeated = next(iter(within.items()), ("", ()))
    if repeated and not told_between:
        yield (
            f"Rows with the same {subject} are taken as one subject. If ids restart in each group, give the groups' "
            "column as the option between."
        )
    if skipped := [name for name in fixed if len(layout.factors[name].levels) > MOST_POST_HOC_LEVELS]:
        yield f"Factors with over {MOST_POST_HOC_LEVELS} levels get no post hoc tests: {', '.join(skipped)}."


def variance_notes(
    layout: Layout, spreads: Mapping[Term, TermSpread], pairs: Columns, wants_means: bool, equal_var: bool | None
) -> Iterator[str]:
    if unpooled := [term.name for term, spread in spreads.items() if spread.unpooled]:
        yield (
            f"Variances are not pooled for {', '.join(unpooled)}. Each of these effects was rescaled to the evidence "
            "of a test that assumes neither equal variances nor sphericity, so the Bayes factors are approximate. The "
            "option equal_var pools them."
        )
    if any(spread.complete and spread.epsilon < 1 and not spread.unpooled for spread in spreads.values()):
        yield "Degrees of freedom within subjects have the Greenhouse–Geisser correction."
    if count := np.count_nonzero(~pairs["pooled"]):
        yield f"In {count:,} of the post hoc tests each group has its own variance, and t is Welch's."
    if wants_means and layout.counts.max() > 1:
        yield "Trials are not averaged. The inverse-gamma prior can then hide real effects; the half-Cauchy does not."
    if layout.has_subject_table and not equal_var and len(spreads) < len(layout.fixed):
        yield (
            f"Equal variances are assumed for some terms. Checking them needs at most {MOST_SIZE} groups, and subjects "
            "who have most of the conditions."
        )


def _why_no_f_test(layout: Layout, tests: Columns) -> Iterator[str]:
    f = tests.get("f", np.full(len(layout.fixed), np.nan))
    if not (lacking := [term.name for term, value in zip(layout.fixed, f, strict=True) if np.isnan(value)]):
        return
    if len(layout.random_factors) > 1:
        reason = f"with the random factors {apa.listed(layout.random_factors)}, no one error term fits"
    elif not layout.has_subject_table:
        reason = f"a covariate varies within each {layout.unit}, so no one error term fits"
    elif _lacks_conditions(layout):
        reason = f"not every {layout.unit} has every condition, as an exact test needs"
    else:
        reason = f"an exact test needs some error variance, and at most {MOST_SIZE} groups and conditions"
    which = "" if np.isnan(f).all() else f" of {apa.listed(lacking)}"
    yield f"There is no F test{which}, and so no η²: {reason}. The Bayes factors need none, and use all the data."


def _lacks_conditions(layout: Layout) -> bool:
    cells = [*layout.random_factors, *layout.repeated]
    return bool(len(layout.crossing(cells)[0]) < np.prod(layout.shape(cells), dtype=float))

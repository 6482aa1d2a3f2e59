"""The default Bayes factor ANOVA, on data."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, Unpack, get_args

import numpy as np
from scipy import special

from jeffreys import checks, names
from jeffreys.comparison.terms import TermModels
from jeffreys.data import formula as formulas
from jeffreys.data import variables
from jeffreys.data.variables import Factor
from jeffreys.errors import InputError
from jeffreys.expr import transforms
from jeffreys.expr.transforms import Variable
from jeffreys.hypothesis.ttest import kernel as ttest_kernel
from jeffreys.hypothesis.ttest import welch as welch_kernel
from jeffreys.linear.anova import classical, pairs
from jeffreys.linear.anova.fit import Fit, fit
from jeffreys.linear.anova.layout import (
    MOST_RANDOM_FACTORS,
    Layout,
    Scales,
    Term,
    crossing,
    is_constant,
    lay_out,
    models_of,
    nested,
)
from jeffreys.linear.anova.result import Anova
from jeffreys.linear.anova.scores import MOST_SIZE, scores_of
from jeffreys.linear.anova.spread import Spread, allow_for_spread
from jeffreys.numerics.blocks import Floats, scalar
from jeffreys.options import MEDIUM_SCALE, FileOptions
from jeffreys.results.call import records_call
from jeffreys.results.display import Columns

MOST_POST_HOC_LEVELS = 100
_SCALE_RANGE = (0.01, 100)
_MOST_UNEVEN_LEVELS = 11  # a rating from 0 to 10 may be meant as a factor

Names = str | Sequence[str] | None
RandomPrior = Literal["inverse-gamma", "half-cauchy"]


@records_call
def anova(
    formula: str,
    data: Any,
    *,
    random: Names = None,
    between: Names = None,
    covariates: Names = None,
    random_slopes: bool = True,
    average: bool = True,
    random_prior: RandomPrior | None = None,
    equal_var: bool | None = None,
    scale: float = 0.5,
    random_scale: float = 1,
    covariate_scale: float = MEDIUM_SCALE / 2,
    seed: int = 0,
    **file: Unpack[FileOptions],
) -> Anova:
    """The default Bayesian ANOVA of a between-subject, repeated-measures or mixed design.

    The model is y = μ + σ Σ Xₖθₖ + ε with p(μ, σ²) ∝ 1/σ². Each term has θₖ ~ N(0, gₖI) and gₖ ~ InvGamma(1/2, r²/2),
    and the effects of a fixed factor sum to zero. Every model that holds the parts of its interactions is compared
    with the null model, which has the random terms alone. Orthogonal designs use quadrature, to 1e-6 in each log Bayes
    factor. Others use quasi-Monte Carlo, until four standard errors are within 0.1%.

    Args:
        formula: Such as "rt ~ shape * color". Columns on the right are factors, whatever their type, unless they are
            named in `covariates`. Numbers that look like a measurement are refused; `C(x)` makes them a factor.
        data: A path or a frame, with one row for each observation.
        random: The random factors, such as the column of subject ids.
        between: Factors in whose groups the ids of the first random factor restart, so that subject 1 of one group
            is not subject 1 of another. Ids that are unique do not need it.
        covariates: Numeric predictors. Each is a term, whether or not the formula has it; they share one g.
        random_slopes: Whether each subject has their own effect of the terms that vary within subjects.
        average: Whether trials are averaged to the mean of each subject's cell. That needs one random factor, random
            slopes, and covariates that are constant in each cell; other designs keep their rows.
        random_prior: "inverse-gamma" is the prior above, and "half-cauchy" is √g ~ half-Cauchy(0, r). By default it
            is the second for a design with random slopes that cannot be averaged.
        equal_var: True assumes equal variances and sphericity. False rescales each term's effect to the evidence of a
            test that assumes neither. By default that is done only for the terms where it matters.
        scale: r for fixed terms.
        random_scale: r for random terms.
        covariate_scale: r for covariates.
        seed: Fixes the quasi-random points.
        **file: How to read a path.

    Examples:
        >>> result = jf.anova("rt ~ cue * load", "examples/search.csv", random="id")
        >>> result.best
        'cue + load'

    References:
        Rouder, Morey, Speckman and Province (2012), doi:10.1016/j.jmp.2012.08.001.
    """
    widths = _scale("scale", scale), _scale("random_scale", random_scale), _scale("covariate_scale", covariate_scale)
    seed = int(checks.single("seed", checks.count("seed", seed)))
    checks.flag("random_slopes", random_slopes)
    checks.flag("average", average)
    equal_var = None if equal_var is None else checks.flag("equal_var", equal_var)
    if random_prior is not None:
        checks.choice("random_prior", random_prior, get_args(RandomPrior))
    parsed = formulas.read(formula, data, file)
    used = dict(parsed.variables)
    random, between, covariates = (
        _variables(option, value, parsed, used)
        for option, value in (("random", random), ("between", between), ("covariates", covariates))
    )
    _check_roles(used, random, between, covariates)
    terms = _terms(parsed, random, covariates)
    models = models_of([term for term in terms if not term.random])

    numbers = [parsed.response.name, *covariates]
    labels = [name for name in used if name not in covariates]
    rows = variables.load_rows(data, [parsed.response, *used.values()], file, numbers=numbers, factors=labels)
    factors = dict(rows.factors)
    if between:
        factors[random[0]] = nested(factors[random[0]], [factors[name] for name in between])
    factors = {name: factors[name] for name in labels if any(name in (term.random, *term.factors) for term in terms)}
    for name in factors:
        if name not in random and not used[name].is_factor:
            _check_not_measured(name, factors[name], [factors[subjects] for subjects in random])
    measured = {name: rows.numbers[name] for name in covariates}
    has_slopes = bool(random) and random_slopes
    has_cells = has_slopes and len(random) == 1 and _constant_in_cells(measured, factors, rows.n)
    scales = Scales(*widths, random_prior == "half-cauchy" if random_prior else has_slopes and not has_cells)
    response = parsed.response.name, rows.numbers[parsed.response.name]
    layout = lay_out(response, factors, measured, terms, random_slopes, average and has_cells)
    if random and not random_slopes and equal_var is None:
        equal_var = True  # the model without slopes is R's, which pools every stratum within subjects
    regressions = list(scores_of(layout))
    rescaled, spreads = allow_for_spread(layout, regressions, equal_var)
    found = fit(rescaled, models, scales, seed)
    fixed = [term.name for term in layout.fixed if len(term.parts) == 1 and term.factors]
    within = {name: tuple(f for f in fixed if layout.varies_within(f, name)) for name in random}
    compared = [term for term in layout.fixed if term.name in fixed and _has_pairs(layout, term.name)]
    tested = list(pairs.pairs_of(layout, regressions, compared, scales, random_slopes, equal_var))
    tests = _classical(layout, found, spreads)
    unit = layout.unit or next(iter(random), None)
    return Anova(
        title=f"{_kind(fixed, within, bool(covariates))}: {parsed.response.name}",
        names=TermModels([term.name for term in layout.fixed], models, [term.name for term in layout.random]),
        log_bf=found.log_bf,
        log_prior=np.full(len(models), -np.log(len(models))),
        error=found.error,
        n=rows.n,
        dropped=rows.dropped,
        facts=list(_facts(layout, rows.n, fixed, within, scales, found, seed)),
        notes=[
            *_notes(layout, fixed, within, found, bool(tests), bool(between), random_slopes),
            *_variance_notes(layout, spreads, tested, has_cells and not scales.half_cauchy, equal_var),
        ],
        orthogonal=found.orthogonal,
        within=within,
        unpooled=_unpooled(spreads),
        classical=tests,
        pairs=_post_hoc(layout, tested),
        pairs_caption=_pairs_caption(tested, unit if layout.has_subject_table or not random_slopes else None),
        contains=np.array([[inner.parts < outer.parts for outer in layout.fixed] for inner in layout.fixed]),
    )


def _scale(name: str, value: float) -> float:
    return checks.single(name, checks.within(name, checks.prior_scale(name, value), *_SCALE_RANGE))


def _variables(option: str, value: Names, parsed: formulas.Formula, used: dict[str, Variable]) -> list[str]:
    """The names that an option gives, as the formula spells them. Those that it lacks are added to `used`."""
    listed = [] if value is None else [value] if isinstance(value, str) else value
    if not isinstance(listed, Sequence) or not all(isinstance(name, str) for name in listed):
        raise InputError(f"{option} must be the name of a column or a list of names, not {value!r}.")
    found = []
    for name in listed:
        if names.folded(name) == names.folded(parsed.response.name):
            raise InputError(f"{name!r} is the response, so it cannot be in {option}.")
        spellings = {
            names.folded(v.columns[0] if v.is_factor and v.tree is None else v.name): v.name for v in used.values()
        }
        spelt = name if name in used else spellings.get(names.folded(name), name)
        used.setdefault(spelt, transforms.column(name))
        found.append(spelt)
    return list(dict.fromkeys(found))


def _check_roles(
    used: Mapping[str, Variable], random: Sequence[str], between: Sequence[str], covariates: Sequence[str]
) -> None:
    if len(random) > MOST_RANDOM_FACTORS:
        raise InputError(f"An ANOVA takes at most {MOST_RANDOM_FACTORS} random factors, not {len(random)}.")
    if between and not random:
        raise InputError("between says where subject ids restart, so it needs random, the column of those ids.")
    if between and random[0] in between:
        raise InputError(f"{random[0]!r} is in both random and between. Name the subjects' groups in between.")
    for name in covariates:
        if name in random or name in between or used[name].is_factor:
            raise InputError(f"{name!r} is given both as a covariate and as a factor. Choose one.")


def _terms(parsed: formulas.Formula, random: Sequence[str], covariates: Sequence[str]) -> list[Term]:
    """Main effects come first. A term of the formula that has a random factor is in every model."""
    products = dict.fromkeys([*((name,) for name in random), *parsed.terms, *((name,) for name in covariates)])
    terms = []
    for parts in sorted(products, key=len):
        name, varying = ":".join(parts), [part for part in parts if part in random]
        numeric = tuple(part for part in parts if part in covariates)
        if len(varying) > 1:
            raise InputError(f"In {name!r}, a random factor may be crossed only with fixed terms. Leave the term out.")
        factors = tuple(part for part in parts if part not in (*varying, *numeric))
        terms.append(Term(name, factors, numeric, varying[0] if varying else None))
    if all(term.random for term in terms):
        raise InputError('The formula has no fixed term to test. Write it like "y ~ a * b".')
    return terms


def _check_not_measured(name: str, factor: Factor, random: Sequence[Factor]) -> None:
    """A designed factor repeats its levels, and if it has many, about equally often. A measurement does not."""
    size = len(factor.codes)
    # Among numbers a stray word makes every level text, so the test is for letters, in most of the levels.
    worded = sum(isinstance(level, str) and any(map(str.isalpha, level)) for level in factor.levels)
    if 2 * worded >= len(factor.levels) or len(factor.levels) < 3:
        return
    for units in [crossing([subjects, factor], size)[0] for subjects in random] or [np.arange(size)]:
        counts = np.bincount(factor.codes[units])
        is_uneven = len(counts) > _MOST_UNEVEN_LEVELS and 2 * counts.min() < counts.max()
        if is_uneven or np.median(counts) < 2:
            raise InputError(
                f"{name!r} looks like a measurement: it would be a factor of {len(counts):,} levels. Name it in "
                f"covariates, or write C({name}) if it is a factor."
            )


def _constant_in_cells(covariates: Mapping[str, Floats], factors: Mapping[str, Factor], size: int) -> bool:
    return all(is_constant(values, crossing(factors.values(), size)[1]) for values in covariates.values())


def _unpooled(spreads: Mapping[Term, Spread]) -> tuple[str, ...]:
    return tuple(term.name for term, spread in spreads.items() if spread.unpooled)


def _classical(layout: Layout, found: Fit, spreads: Mapping[Term, Spread]) -> Columns:
    tests, epsilon = classical.corrected(layout, found.tests, spreads)
    if found.tests is None and np.isnan(tests.f).all():
        return {}
    return tests._asdict() | {"p_value": special.fdtrc(tests.df, tests.error_df, tests.f), "epsilon": epsilon}


def _pairs_caption(tested: Sequence[tuple[Term, pairs.Pair]], unit: str | None) -> str:
    adjusted = list(dict.fromkeys(term.name for term, pair in tested if pair.adjusted))
    which = "" if all(pair.adjusted for _, pair in tested) else f" ({', '.join(adjusted)})"
    return (
        f"Post hoc t tests{f' on the means of each {unit}' if unit else ''}"
        f"{f', adjusted for the other terms{which}' if adjusted else ''}, with Westfall's prior odds"
    )


def _post_hoc(layout: Layout, of_terms: Sequence[tuple[Term, pairs.Pair]]) -> Columns:
    tested = [(term.name, pair) for term, pair in of_terms]
    statistics = [(pair.t, pair.n1, pair.n2, pair.n, pair.df, pair.sd_ratio) for _, pair in tested]
    t, n1, n2, n, df, sd_ratio = np.array(statistics, float).reshape(-1, 6).T
    log_bf = np.full(len(t), np.nan)
    welch = ~np.isnan(sd_ratio)
    plain = ~np.isnan(t) & ~welch
    log_bf[plain] = ttest_kernel.log_bf(0, t[plain], n[plain], df[plain], scalar(MEDIUM_SCALE))
    if welch.any():
        log_bf[welch] = welch_kernel.welch(t[welch], n1[welch], n2[welch], sd_ratio[welch])
    log_odds = np.array([pairs.westfall_log_odds(len(layout.factors[name].levels)) for name, _ in tested])
    return {
        "factor": np.array([name for name, _ in tested], object),
        "first": np.array([layout.factors[name].levels[pair.first] for name, pair in tested], object),
        "second": np.array([layout.factors[name].levels[pair.second] for name, pair in tested], object),
        "n1": n1,
        "n2": n2,
        "t": t,
        "pooled": np.array([pair.pooled for _, pair in tested], bool),
        "log_bf10": log_bf,
        "prior_odds": np.exp(log_odds),
        "log_posterior_odds": log_bf + log_odds,
    }


def _has_pairs(layout: Layout, factor: str) -> bool:
    return len(layout.factors[factor].levels) <= MOST_POST_HOC_LEVELS


def _kind(fixed: Sequence[str], within: Mapping[str, Sequence[str]], covariates: bool) -> str:
    repeated = next(iter(within.values()), ())
    design = "" if not repeated else "repeated-measures " if len(repeated) == len(fixed) else "mixed "
    return f"Bayesian {design}{'ANCOVA' if covariates else 'ANOVA'}"


def _facts(
    layout: Layout,
    rows: int,
    fixed: Sequence[str],
    within: Mapping[str, Sequence[str]],
    scales: Scales,
    found: Fit,
    seed: int,
) -> Iterator[tuple[str, str]]:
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


def _notes(
    layout: Layout,
    fixed: Sequence[str],
    within: Mapping[str, Sequence[str]],
    found: Fit,
    has_tests: bool,
    told_between: bool,
    random_slopes: bool,
) -> Iterator[str]:
    yield (
        "BF incl sets all models with a term against all without it. BF matched compares only models that differ in "
        "that term alone."
    )
    if has_tests and not found.orthogonal and len(layout.fixed) > 1:
        yield "The F tests use type III sums of squares."
    if not random_slopes and len(fixed) and any(within.values()):
        yield "Random slopes are off. If subjects differ in their effects, the evidence for those is overstated."
    subject, repeated = next(iter(within.items()), ("", ()))
    if repeated and not told_between:
        yield (
            f"Rows with the same {subject} are taken as one subject. If ids restart in each group, give the groups' "
            "column as the option between."
        )
    if skipped := [name for name in fixed if not _has_pairs(layout, name)]:
        yield f"Factors with over {MOST_POST_HOC_LEVELS} levels get no post hoc tests: {', '.join(skipped)}."


def _variance_notes(
    layout: Layout,
    spreads: Mapping[Term, Spread],
    tested: Sequence[tuple[Term, pairs.Pair]],
    wants_means: bool,
    equal_var: bool | None,
) -> Iterator[str]:
    if unpooled := _unpooled(spreads):
        yield (
            f"Variances are not pooled for {', '.join(unpooled)}. Each of these effects was rescaled to the evidence "
            "of a test that assumes neither equal variances nor sphericity, so the Bayes factors are approximate. The "
            "option equal_var pools them."
        )
    if any(spread.complete and spread.epsilon < 1 and not spread.unpooled for spread in spreads.values()):
        yield "Degrees of freedom within subjects have the Greenhouse–Geisser correction."
    if count := sum(not pair.pooled for _, pair in tested):
        yield f"In {count:,} of the post hoc tests each group has its own variance, and t is Welch's."
    if wants_means and layout.counts.max() > 1:
        yield "Trials are not averaged. The inverse-gamma prior can then hide real effects; the half-Cauchy does not."
    if layout.has_subject_table and not equal_var and len(spreads) < len(layout.fixed):
        yield (
            f"Equal variances are assumed for some terms. Checking them needs at most {MOST_SIZE} groups, and subjects "
            "who have most of the conditions."
        )

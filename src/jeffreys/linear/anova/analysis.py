"""The default Bayes factor ANOVA, on data."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, Unpack, get_args

import numpy as np

from jeffreys import checks, names
from jeffreys.comparison.terms import TermModels
from jeffreys.data import cells, variables
from jeffreys.data import formula as formulas
from jeffreys.data.labels import crossing
from jeffreys.data.variables import Factor
from jeffreys.data.wide import ROW, Wide, factors_of, lengthened, with_hint
from jeffreys.errors import InputError
from jeffreys.expr import transforms
from jeffreys.expr.transforms import Variable
from jeffreys.linear.anova import classical, random_terms, wording
from jeffreys.linear.anova.fit import fit
from jeffreys.linear.anova.follow_up import FollowUp
from jeffreys.linear.anova.layout import (
    MOST_RANDOM_FACTORS,
    Scales,
    Term,
    is_constant,
    lay_out,
    models_of,
    nested,
)
from jeffreys.linear.anova.result import Anova
from jeffreys.linear.anova.scores import scores_of
from jeffreys.linear.anova.spread import allow_for_spread
from jeffreys.numerics.blocks import Floats
from jeffreys.options import MEDIUM_SCALE, FileOptions
from jeffreys.results.call import records_call

_SCALE_RANGE = (0.01, 100)
_TOLERANCE_RANGE = (1e-5, 0.1)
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
    wide: Wide | None = None,
    at: Names = None,
    random_slopes: bool = True,
    average: bool = True,
    random_prior: RandomPrior | None = None,
    equal_var: bool | None = None,
    scale: float = 0.5,
    random_scale: float = 1,
    covariate_scale: float = MEDIUM_SCALE / 2,
    tolerance: float | None = None,
    seed: int = 0,
    **file: Unpack[FileOptions],
) -> Anova:
    """The default Bayesian ANOVA of a between-subject, repeated-measures or mixed design.

    The model is y = μ + σ Σ Xₖθₖ + ε with p(μ, σ²) ∝ 1/σ². Each term has θₖ ~ N(0, gₖI) and gₖ ~ InvGamma(1/2, r²/2),
    and the effects of a fixed factor sum to zero. Every model that holds the parts of its interactions is compared
    with the null model, which has the random terms alone. Orthogonal designs use quadrature, to 1e-6 in each log Bayes
    factor. Others use quasi-Monte Carlo, and report their error.

    Args:
        formula: Such as "rt ~ shape * color". Columns on the right are factors, whatever their type, unless they are
            named in `covariates`. Numbers that look like a measurement are refused; `C(x)` makes them a factor.
            Random terms may be written as in lme4: "(shape | id)", "(1 | school/class)".
        data: A path or a frame, with one row for each observation.
        random: The random factors, such as the column of subject ids.
        between: Factors in whose groups the ids of the first random factor restart, so that subject 1 of one group
            is not subject 1 of another. Ids that are unique do not need it.
        covariates: Numeric predictors. Each is a term, whether or not the formula has it; they share one prior width.
        wide: For a table with one row for each subject, the columns that hold the response: a pattern with the factors
            in braces, such as "rt_{cue}_{load}", or {"time": ["pre", "post"]}, which a command writes time=pre,post.
        at: Adds a table of simple effects: the post hoc tests of the other factors at each level of these.
        random_slopes: Whether each subject has their own effect of the terms that vary within subjects.
        average: Whether trials are averaged to the mean of each subject's cell. That needs one random factor, random
            slopes, and covariates that are constant in each cell; other designs keep their rows.
        random_prior: The prior of a random term: "inverse-gamma" as for fixed ones, or "half-cauchy" for
            √g ~ half-Cauchy(0, r). By default it is the second for random slopes that cannot be averaged.
        equal_var: Whether to assume equal variances and sphericity. If not, each term's effect is rescaled to the
            evidence of a test that assumes neither. By default that is done only for the terms where it matters.
        scale: The scale r of the prior on fixed terms.
        random_scale: That on random terms.
        covariate_scale: That on covariates.
        tolerance: The largest standard error of a sampled log Bayes factor. By default it is 0.00025, or 0.0025 with
            over 19 models, several random factors, or a factor that varies within few of the subjects.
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
    seed = checks.whole("seed", seed)
    if tolerance is not None:
        tolerance = checks.number("tolerance", tolerance, *_TOLERANCE_RANGE)
    checks.flag("random_slopes", random_slopes)
    checks.flag("average", average)
    equal_var = None if equal_var is None else checks.flag("equal_var", equal_var)
    if random_prior is not None:
        checks.choice("random_prior", random_prior, get_args(RandomPrior))
    written = random_terms.read(formula, data, file)
    if written.random and (random is not None or not random_slopes):
        raise InputError("The formula's brackets give the random terms, so leave out random and random_slopes.")
    parsed, random = written.fixed, list(written.random) or random
    numbered = wide is not None and not checks.name_list("random", random)
    random = ROW if numbered else random
    slopes = (written.slopes or False) if written.random else random_slopes
    used = dict(parsed.variables)
    random, between, covariates = (
        _variables(option, value, parsed, used)
        for option, value in (("random", random), ("between", between), ("covariates", covariates))
    )
    _check_roles(used, random, between, covariates)
    terms = _terms(parsed, random, covariates)
    models = models_of([term for term in terms if not term.random])

    response, labels = parsed.response.name, [name for name in used if name not in covariates]
    if wide is not None:
        data, file = lengthened(data, wide, parsed.response, list(used.values()), labels, file, numbered), {}
    try:
        selected = variables.select(data, [parsed.response, *used.values()], file, [response, *covariates], labels)
    except names.UnknownNameError as error:
        raise with_hint(error, parsed.response, list(parsed.variables.values())) from None
    # A product of covariates would need higher moments than the cells keep.
    is_linear = all(len(term.covariates) < 2 for term in terms)
    rows = cells.reduced(selected, response, covariates) if is_linear else cells.loaded(selected)
    factors = dict(rows.factors)
    for index, name in enumerate(random):
        if outer := [*written.random.get(name, ()), *(() if index else between)]:
            factors[name] = nested(factors[name], [factors[each] for each in outer])
    factors = {name: factors[name] for name in labels if any(name in (term.random, *term.factors) for term in terms)}
    for name in factors:
        if name not in random and not used[name].is_factor:
            _check_not_measured(name, factors[name], [factors[subjects] for subjects in random], rows.counts)
    measured = {name: rows.numbers[name] for name in covariates}
    has_slopes = bool(random and slopes)
    has_cells = has_slopes and len(random) == 1 and _constant_in_cells(measured, factors, len(rows.counts))
    scales = Scales(*widths, random_prior == "half-cauchy" if random_prior else has_slopes and not has_cells)
    layout = lay_out(replace(rows, factors=factors), response, terms, slopes, average and has_cells)
    if random and not slopes and equal_var is None:
        equal_var = True  # the model without slopes is R's, which pools every stratum within subjects
    rescaled, spreads = allow_for_spread(layout, list(scores_of(layout)), equal_var)
    within = {name: layout.within(name) for name in random}
    unpooled = [term for term, spread in spreads.items() if spread.unpooled]
    differ = any(set(term.factors).difference(*within.values()) for term in unpooled)
    follow_up = FollowUp(layout, scales, bool(slopes), equal_var, differ)
    at = tuple(map(follow_up.factor, checks.name_list("at", at)))
    found = fit(rescaled, models, scales, seed, tolerance)
    tests, pairs = classical.reported(layout, found.tests, spreads), follow_up.post_hoc(follow_up.paired_factors)
    ids_are_clear = bool(between or written.random) or set().union(*within.values()) <= set(factors_of(wide))
    return Anova(
        title=f"{wording.kind(layout, within)}: {parsed.response.name}",
        names=TermModels([term.name for term in layout.fixed], models, [term.name for term in layout.random]),
        log_bf=found.log_bf,
        log_prior=np.full(len(models), -np.log(len(models))),
        error=found.error,
        n=rows.n,
        dropped=rows.dropped,
        facts=list(wording.facts(layout, within, rows.n, scales, found, seed)),
        notes=[
            *wording.notes(layout, within, found, tests, ids_are_clear, bool(slopes)),
            *wording.variance_notes(layout, spreads, pairs, has_cells and not scales.half_cauchy, equal_var),
        ],
        orthogonal=found.orthogonal,
        within=within,
        unpooled=tuple(term.name for term in unpooled),
        classical=tests,
        pairs=pairs,
        simple_effects=follow_up.simple_effects(at) if at else {},
        follow_up=follow_up,
        contains=np.array([[inner.parts < outer.parts for outer in layout.fixed] for inner in layout.fixed]),
    )


def _scale(name: str, value: float) -> float:
    return checks.number(name, checks.prior_scale(name, value), *_SCALE_RANGE)


def _variables(option: str, value: Names, parsed: formulas.Formula, used: dict[str, Variable]) -> list[str]:
    """The names that an option gives, as the formula spells them. Those that it lacks are added to `used`."""
    found = []
    for name in checks.name_list(option, value):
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


def _check_not_measured(name: str, factor: Factor, random: Sequence[Factor], rows: Floats) -> None:
    """A designed factor repeats its levels, and if it has many, about equally often. A measurement does not."""
    size = len(factor.codes)
    # Among numbers a stray word makes every level text, so the test is for letters, in most of the levels.
    worded = sum(isinstance(level, str) and any(map(str.isalpha, level)) for level in factor.levels)
    if 2 * worded >= len(factor.levels) or len(factor.levels) < 3:
        return
    of_subjects = [np.bincount(factor.codes[crossing([subjects, factor], size)[0]]) for subjects in random]
    for counts in of_subjects or [np.bincount(factor.codes, rows).round()]:
        is_uneven = len(counts) > _MOST_UNEVEN_LEVELS and 2 * counts.min() < counts.max()
        if is_uneven or np.median(counts) < 2:
            raise InputError(
                f"{name!r} looks like a measurement: it would be a factor of {len(counts):,} levels. Name it in "
                f"covariates, or write C({name}) if it is a factor."
            )


def _constant_in_cells(covariates: Mapping[str, Floats], factors: Mapping[str, Factor], size: int) -> bool:
    return all(is_constant(values, crossing(factors.values(), size)[1]) for values in covariates.values())

"""Linear regression: every subset of a formula's terms, or a search of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, Unpack, get_args

import numpy as np
from numpy.typing import NDArray

from jeffreys import checks
from jeffreys.comparison.terms import TermModels
from jeffreys.data.formula import Formula, read
from jeffreys.data.matrix import INTERCEPT, Coding, spread
from jeffreys.data.variables import load_rows
from jeffreys.errors import InputError
from jeffreys.linear.least_squares import QRFactor, decompose, weighted
from jeffreys.linear.regression import error_variance, search, subsets
from jeffreys.linear.regression.chains import CHAINS
from jeffreys.linear.regression.kernel import checked_scale
from jeffreys.linear.regression.model_space import ModelSpace
from jeffreys.linear.regression.result import Regression
from jeffreys.linear.regression.scores import SlopePrior
from jeffreys.numerics.blocks import Floats, scalar
from jeffreys.numerics.gmixture import GPrior
from jeffreys.options import FileOptions
from jeffreys.results import words
from jeffreys.results.by_name import ByName
from jeffreys.results.call import records_call

ModelPrior = Literal["beta-binomial", "uniform", "villa-lee", "dellaportas"]
Method = Literal["auto", "all", "search"]
MOST_KEPT = 2**20


@records_call
def regression(
    formula: str,
    data: Any,
    *,
    prior: GPrior = "jzs",
    scale: float | None = None,
    model_prior: ModelPrior = "beta-binomial",
    penalty: float | None = None,
    always: str | Sequence[str] | None = None,
    equal_var: bool | None = None,
    method: Method = "auto",
    keep: int = 1024,
    steps: int | None = None,
    seed: int = 0,
    **file: Unpack[FileOptions],
) -> Regression:
    """Compare the linear models that the terms of a formula can make, and average over them.

    In each model the slopes are N(0, g σ² (XᵀX)⁻¹), as in `jf.logbf.regression`. A factor enters or leaves whole,
    and an interaction only with the terms that it is made of.

    Args:
        formula: Such as "y ~ a + log(b) + C(site)", or "y ~ ." for all other columns.
        data: A path or a frame.
        prior: The prior of g: "jzs", "hyper-g", or "g" for a fixed value.
        scale: That prior's r, a or g. By default they are √2/4, 3 and the number of rows.
        model_prior: "beta-binomial" makes every number of terms equally likely, and "uniform" every model. For a
            model with d slopes, "villa-lee" is ∝ exp(−penalty·d), and "dellaportas" is ∝ (g/n)^(d/2), or r^d.
        penalty: The constant of "villa-lee"; 1 by default.
        always: Terms that are in every model, the null model too.
        equal_var: Whether the errors of all rows have one spread. By default they do, unless the residuals show
            unequal spreads that put a slope's standard error 1.15 times off; then the rows are weighted.
        method: "all" scores every subset, and "search" samples them. "auto" searches beyond 25 optional terms.
        keep: How many of the best models to list. Averages are over all models, whatever this is.
        steps: The length of each of the search's 16 chains. By default they run until they converge.
        seed: The seed of the search.
        **file: How to read a path; see `FileOptions`.

    Examples:
        >>> found = jf.regression("harvest ~ rain + sun + slope + soil", "examples/orchards.csv")
        >>> found.best, round(found.inclusion["slope"], 2)
        ('rain + sun + slope + soil', 0.63)

    References:
        Liang, Paulo, Molina, Clyde and Berger (2008), doi:10.1198/016214507000001337.
        Dellaportas, Forster and Ntzoufras (2012), doi:10.1214/11-STS369.
        Villa and Lee (2020), doi:10.1214/19-BA1162.
        Zanella and Roberts (2019), doi:10.1111/rssb.12316.
    """
    checks.choice("model_prior", model_prior, get_args(ModelPrior))
    keep, seed = _whole("keep", keep, 1, MOST_KEPT), _whole("seed", seed, 0, 2**53)
    if equal_var is not None:
        checks.flag("equal_var", equal_var)
    parsed = read(formula, data, file)
    optional, fixed = _split_terms(parsed, always)
    steps = None if steps is None else _whole("steps", steps, 300, search.MOST_STEPS)
    searches = _searches(method, steps, len(optional))
    response = parsed.response.name
    rows = load_rows(data, [parsed.response, *parsed.variables.values()], file, numbers=[response])
    coding = Coding.of(parsed, rows)
    slopes = SlopePrior(prior, checks.single("scale", checked_scale(prior, scale, scalar(rows.n))), rows.n)
    log_odds, model_prior_text = _model_prior(model_prior, penalty, slopes)
    matrix = coding.matrix(rows, rows.numbers[response])
    plain = decompose(matrix, [*coding.columns, response], [*coding.owners, response], has_response=True)
    if rows.n < 4:
        raise InputError("There are too few rows: a slope's posterior has a variance only with 4 or more.")
    unequal = None if equal_var else error_variance.unequal_spreads(matrix, plain, coding.owners, equal_var is not None)
    qr_factor = plain
    if unequal:
        qr_factor, slopes = weighted(matrix, plain, unequal.weights), replace(slopes, n=unequal.rows)
    space = _space(coding, optional, fixed, log_odds)
    errors = None
    if searches:
        found, errors = search.search(qr_factor, space, slopes, keep, steps, seed)
    else:
        found = subsets.enumerate_subsets(qr_factor, space, slopes, keep)

    names = parsed.term_names
    terms, kept, coefficients = [names[i] for i in optional], [names[i] for i in fixed], [INTERCEPT, *coding.columns]
    units = qr_factor.norms[-1] / np.append(1, qr_factor.norms[:-1])
    coef = found.mean * units
    coef[0] += qr_factor.means[-1]
    fitted = (
        qr_factor.means[-1]
        + coef[1:] @ (plain.means - qr_factor.means)[:-1]
        + (coef[1:] * plain.norms[:-1]) @ matrix[:-1]
    )
    scorer = _Scorer(qr_factor, space, slopes, terms)
    null = scorer.log_bf(np.zeros(len(terms), bool))
    facts = [("Formula", str(parsed)), ("Slopes", _slope_prior(slopes)), ("Models", model_prior_text)]
    if kept:
        facts.append(("Always", f"{', '.join(kept)}: in every model, the null model too"))
    if unequal:
        facts.append(("Spread", _spread_text(unequal)))
    notes = [_search_note(errors, seed)] if errors else []
    if skewed := error_variance.skewed_slopes(matrix, plain, coding.owners):
        notes.append(
            f"The errors are skewed, and few rows decide the slope of {checks.listing(skewed)}, so the evidence may be "
            f"overstated. Model a transform such as log({response}), or use glm if it is a count or has two values."
        )
    return Regression(
        title=f"Bayesian linear regression of {response}",
        names=TermModels(terms, found.included, kept),
        log_bf=found.log_bf - null,
        log_prior=found.log_prior,
        n=rows.n,
        dropped=rows.dropped,
        facts=facts,
        notes=notes,
        coef=ByName(coefficients, coef.tolist(), "coefficient"),
        sd=ByName(coefficients, (np.sqrt(np.maximum(found.variance, 0)) * units).tolist(), "coefficient"),
        inclusion_error=ByName(terms, errors.inclusion.tolist()) if errors else None,
        log_inclusion_bf_error=ByName(terms, errors.log_odds.tolist()) if errors else None,
        coef_error=ByName(coefficients, (errors.mean * units).tolist(), "coefficient") if errors else None,
        lower_bounds={terms[term]: bound - space.prior_log_odds[term] for term, bound in errors.bounds.items()}
        if errors
        else {},
        weights=spread(unequal.weights, rows) if unequal else None,
        models=space.count,
        log_total=found.log_total - null,
        term_log_odds=(space.prior_log_odds, found.log_odds),
        score=partial(scorer.against, null),
        predictor=partial(_predict, coding, qr_factor.means, coef[1:], spread(fitted, rows)),
    )


def _whole(name: str, value: int, least: int, most: int) -> int:
    return int(checks.single(name, checks.within(name, checks.count(name, value, least), least, most)))


def _split_terms(formula: Formula, always: str | Sequence[str] | None) -> tuple[list[int], list[int]]:
    """The positions of the optional terms, and of those in every model."""
    names, listed = formula.term_names, [always] if isinstance(always, str) else () if always is None else always
    if not hasattr(listed, "__iter__"):
        raise InputError(f"always must be a list of the formula's terms, not {always!r}.")
    positions = ByName(names, range(len(names)))
    fixed = sorted({positions[term] for term in listed})
    optional = [index for index in range(len(names)) if index not in fixed]
    if not optional:
        raise InputError("There is nothing to compare: the formula needs a term that is not in every model.")
    for whole in (index for index in fixed if len(formula.terms[index]) > 1):
        if parts := [names[i] for i in optional if set(formula.terms[i]) < set(formula.terms[whole])]:
            raise InputError(f"{names[whole]!r} is in always, so add its parts to it too: {checks.listing(parts)}.")
    return optional, fixed


def _searches(method: Method, steps: int | None, terms: int) -> bool:
    """Whether the models are searched, and not all scored."""
    checks.choice("method", method, get_args(Method))
    most = subsets.MOST_TERMS if method == "all" else search.MOST_TERMS
    if terms > most:
        raise InputError(f"There are {terms:,} optional terms, and method={method!r} takes at most {most:,}.")
    searches = method == "search" or terms > subsets.MOST_TERMS
    if steps is not None and not searches:
        raise InputError('steps applies only to a search, and here every subset is scored. Add method="search".')
    return searches


def _model_prior(name: ModelPrior, penalty: float | None, slopes: SlopePrior) -> tuple[float | None, str]:
    """`ModelSpace.log_odds`, and the prior in words."""
    if penalty is not None and name != "villa-lee":
        raise InputError('penalty applies only with model_prior="villa-lee".')
    if name == "beta-binomial":
        return None, "beta-binomial(1, 1): every number of terms is equally likely"
    if name == "uniform":
        return 0.0, "uniform: every model is equally likely"
    if name == "villa-lee":
        cost = 1.0 if penalty is None else checks.single("penalty", checks.within("penalty", penalty, 0, 1000))
        return -cost, f"Villa–Lee: P(M) ∝ exp(−{cost:g}·d) for d slopes"
    if slopes.kind == "hyper-g":
        raise InputError('model_prior="dellaportas" offsets the width of the prior, so it needs prior="g" or "jzs".')
    width = slopes.scale if slopes.kind == "jzs" else (slopes.scale / slopes.n) ** 0.5
    return float(np.log(width)), f"Dellaportas: P(M) ∝ {words.setting(scalar(width), '')}^d for d slopes"


def _slope_prior(slopes: SlopePrior) -> str:
    name = {"jzs": "JZS prior, r", "hyper-g": "hyper-g prior, a", "g": "g-prior, g"}[slopes.kind]
    return f"{name} = {words.setting(scalar(slopes.scale), '') if slopes.kind == 'jzs' else words.given(slopes.scale)}"


def _spread_text(unequal: error_variance.Spreads) -> str:
    ratio = np.sqrt(unequal.weights.max() / unequal.weights.min())
    return (
        f"unequal: the errors' SD changes {words.number(ratio)}-fold with {', '.join(unequal.sources)}, so rows are "
        f"weighted by their inverse variance and count as {unequal.rows:,} (equal_var=True pools them)"
    )


def _space(coding: Coding, optional: list[int], fixed: list[int], log_odds: float | None) -> ModelSpace:
    columns = np.split(np.arange(sum(coding.widths)), np.cumsum(coding.widths)[:-1])
    terms = [set(coding.formula.terms[index]) for index in optional]
    needs = np.zeros((len(terms), len(terms)), bool)
    for index, whole in enumerate(terms):
        if len(whole) > 1:
            needs[index] = [part < whole for part in terms]
    always = np.array([column for index in fixed for column in columns[index]], np.intp)
    return ModelSpace([columns[index] for index in optional], always, needs, log_odds)


@dataclass(frozen=True)
class _Scorer:
    """The Bayes factor of any one model, listed or not."""

    qr_factor: QRFactor
    space: ModelSpace
    slopes: SlopePrior
    terms: list[str]

    def log_bf(self, held: NDArray[np.bool_]) -> float:
        columns = self.space.columns_of(held)
        return float(self.slopes.log_bf(scalar(self.qr_factor.unexplained(columns)), scalar(len(columns))))

    def against(self, null: float, held: NDArray[np.bool_]) -> float:
        if lacking := [self.terms[term] for term in np.flatnonzero(held @ self.space.needs & ~held)]:
            raise InputError(f"An interaction needs the terms that it is made of. Add {checks.listing(lacking)}.")
        return self.log_bf(held) - null


def _predict(coding: Coding, means: Floats, slopes: Floats, fitted: Floats, data: Any, file: FileOptions) -> Floats:
    if data is None:
        checks.file_options(file, data)
        return fitted.copy()
    rows = coding.new_rows(data, file)
    return spread(means[-1] + slopes @ (coding.matrix(rows) - means[:-1, None]), rows)


def _search_note(errors: search.SearchErrors, seed: int) -> str:
    models = (
        "The posterior is spread over too many models for P(M|data) to be estimated."
        if np.isnan(errors.log_total)
        else f"P(M|data) has a relative error of {words.number(100 * errors.log_total, 1)}%."
    )
    return (
        f"The models were searched by {CHAINS} chains of {errors.steps:,} steps, with seed {seed}. Errors are "
        f"Monte Carlo standard errors. {models} The Bayes factors of single models are exact."
    ) + (" A BF incl marked > is a lower bound, and may be far below the true value." if errors.bounds else "")

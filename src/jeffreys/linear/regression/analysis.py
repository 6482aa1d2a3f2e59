"""Regression: every subset of a formula's terms, or a search of them."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, Unpack, get_args

import numpy as np

from jeffreys import checks
from jeffreys.comparison.terms import TermModels
from jeffreys.data.formula import read
from jeffreys.data.matrix import INTERCEPT
from jeffreys.errors import InputError
from jeffreys.linear.fitted import checked_level
from jeffreys.linear.regression import normal, search, subsets
from jeffreys.linear.regression.chains import CHAINS
from jeffreys.linear.regression.priors import ModelPrior, Priors, split_terms
from jeffreys.linear.regression.result import Regression
from jeffreys.numerics.gmixture import GPrior
from jeffreys.options import FileOptions
from jeffreys.results import words
from jeffreys.results.by_name import ByName
from jeffreys.results.call import records_call

Family = Literal["normal", "binomial", "poisson"]
Method = Literal["auto", "all", "search"]
MOST_KEPT = 2**20
_KINDS = {"normal": "linear", "binomial": "logistic", "poisson": "Poisson"}
_FITTED_ONE_BY_ONE = 16, 20
"""For logistic and Poisson models, the most optional terms that are not searched by default, and at all."""


@records_call
def regression(
    formula: str,
    data: Any,
    *,
    family: Family = "normal",
    prior: GPrior = "jzs",
    scale: float | None = None,
    model_prior: ModelPrior = "beta-binomial",
    penalty: float | None = None,
    always: str | Sequence[str] | None = None,
    equal_var: bool | None = None,
    event: Any = None,
    trials: str | None = None,
    offset: str | None = None,
    reference: Mapping[str, Any] | None = None,
    dispersion: float | None = None,
    level: float = 0.95,
    method: Method = "auto",
    keep: int = 1024,
    steps: int | None = None,
    seed: int = 0,
    **file: Unpack[FileOptions],
) -> Regression:
    """Compare the models that the terms of a formula can make, and average over them.

    In each model the slopes are N(0, g σ² (XᵀX)⁻¹), as in `jf.logbf.regression`. A factor enters or leaves whole,
    and an interaction only with the terms that it is made of. In a logistic or Poisson model the slopes' information
    takes the place of XᵀX/σ², and the Bayes factors are Li and Clyde's integrated Laplace approximation.

    Args:
        formula: Such as "y ~ a + log(b) + C(site)", or "y ~ ." for all other columns.
        data: A path or a frame.
        family: "normal" for linear regression, "binomial" for logistic regression, or "poisson" for counts.
        prior: The prior of g: "jzs", "hyper-g", or "g" for a fixed value.
        scale: That prior's r, a or g. By default they are √2/4, 3 and the number of rows.
        model_prior: "beta-binomial" makes every number of terms equally likely, and "uniform" every model. For a
            model with d slopes, "villa-lee" is ∝ exp(−penalty·d), and "dellaportas" is ∝ (g/n)^(d/2), or r^d.
        penalty: The constant of "villa-lee"; 1 by default.
        always: Terms that are in every model, the null model too.
        equal_var: Whether the errors of all rows have one spread. By default they do, unless the residuals show
            unequal spreads that put a slope's standard error 1.15 times off; then the slopes get a sandwich
            covariance.
        event: Which of a binomial response's two values is modelled. By default 1, true, or the later of two labels.
        trials: The column of trials, where a binomial response counts events among them.
        offset: For a binomial or Poisson response, a column or a transform, such as "log(years)", that is added with
            a coefficient of 1.
        reference: For some factors, the level that the others are compared with; in a command, as FACTOR=LEVEL. By
            default it is the first in order.
        dispersion: How many times the model's variance the counts have. By default it is estimated where they vary
            more than the model allows, and weakens the evidence. 1 forces the plain model.
        level: The level of the coefficients' credible intervals.
        method: "all" scores every subset, and "search" samples them. "auto" searches beyond 25 optional terms, or 16
            for a binomial or Poisson response.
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
        Li and Clyde (2018), doi:10.1080/01621459.2018.1469992.
        Villa and Lee (2020), doi:10.1214/19-BA1162.
        Zanella and Roberts (2019), doi:10.1111/rssb.12316.
    """
    checks.choice("model_prior", model_prior, get_args(ModelPrior))
    keep, seed = checks.whole("keep", keep, 1, MOST_KEPT), checks.whole("seed", seed, 0, 2**53)
    checks.choice("family", family, get_args(Family))
    checks.choice("method", method, get_args(Method))
    level = checked_level(level)
    if steps is not None:
        steps = checks.whole("steps", steps, 300 if family == "normal" else 30, search.MOST_STEPS)
    priors = Priors(prior, scale, model_prior, penalty, always)
    if family == "normal":
        for name, value in {"event": event, "trials": trials, "offset": offset, "dispersion": dispersion}.items():
            if value is not None:
                raise InputError(f'{name} does not apply to linear regression. Give family="binomial" or "poisson".')
        if equal_var is not None:
            checks.flag("equal_var", equal_var)
        parsed = read(formula, data, file)
        searches = _searches(method, steps, len(split_terms(parsed, always)[0]), subsets.MOST_TERMS, subsets.MOST_TERMS)
        loaded = normal.load(parsed, data, file, priors, equal_var, reference)
    else:
        from jeffreys.linear.glm.response import load_events
        from jeffreys.linear.regression import laplace

        if equal_var is not None:
            raise InputError("equal_var applies only to linear regression. For counts, see dispersion.")
        events = load_events(formula, data, file, family, event, trials, offset, dispersion, reference)
        parsed = events.coding.formula
        searches = _searches(method, steps, len(split_terms(parsed, always)[0]), *_FITTED_ONE_BY_ONE)
        loaded = laplace.load(events, priors)
    models, space = loaded.models, loaded.models.space
    if searches:
        found, errors = search.search(models.sampler(np.random.default_rng(seed)), keep, steps)
    else:
        found, errors = models.score_all(keep), None

    terms, kept = ([parsed.term_names[index] for index in part] for part in split_terms(parsed, always))
    predictor, fitted, observed = loaded.averaged(found)
    coefficients, units = [INTERCEPT, *predictor.coding.columns], models.units
    null = float(models.log_bf(np.zeros((1, len(terms)), bool))[0]) if kept else 0.0
    return Regression(
        title=f"Bayesian {_KINDS[family]} regression of {parsed.response.name}",
        family=family,
        names=TermModels(terms, found.included, kept),
        log_bf=found.log_bf - null,
        log_prior=found.log_prior,
        n=loaded.n,
        dropped=loaded.dropped,
        facts=[("Formula", str(parsed)), *loaded.facts],
        notes=[note for note in (errors and _search_note(errors, seed), loaded.caution) if note],
        caution=loaded.caution,
        level=level,
        coef=ByName(coefficients, models.in_own_units(found.mean).tolist(), "coefficient"),
        sd=ByName(coefficients, (np.sqrt(np.maximum(found.variance, 0)) * units).tolist(), "coefficient"),
        inclusion_error=ByName(terms, errors.inclusion.tolist()) if errors else None,
        log_inclusion_bf_error=ByName(terms, errors.log_odds.tolist()) if errors else None,
        coef_error=ByName(coefficients, (errors.mean * units).tolist(), "coefficient") if errors else None,
        lower_bounds={terms[term]: bound - space.prior_log_odds[term] for term, bound in errors.bounds.items()}
        if errors
        else {},
        equal_var=loaded.equal_var,
        models=models,
        found=found,
        null=null,
        observed=observed,
        predictor=predictor,
        fitted=fitted,
    )


def _searches(method: Method, steps: int | None, terms: int, by_default: int, at_all: int) -> bool:
    """Whether the models are searched. All subsets of so many terms are scored `by_default`, and can be `at_all`."""
    most = at_all if method == "all" else search.MOST_TERMS
    if terms > most:
        raise InputError(f"There are {terms:,} optional terms, and method={method!r} takes at most {most:,}.")
    searches = method == "search" or (method == "auto" and terms > by_default)
    if steps is not None and not searches:
        raise InputError('steps applies only to a search, and here every subset is scored. Add method="search".')
    return searches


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

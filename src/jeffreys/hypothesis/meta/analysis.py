"""Meta-analysis of t statistics, or of estimates with standard errors."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal, Unpack, get_args

import numpy as np
from numpy.typing import ArrayLike

from jeffreys import checks
from jeffreys.errors import InputError
from jeffreys.hypothesis.evidence import History
from jeffreys.hypothesis.means import Contrast
from jeffreys.hypothesis.meta.heterogeneity import Estimates, JeffreysHypothesis, Model, Studies, TStudies
from jeffreys.hypothesis.meta.result import MetaAnalysis, MetaEstimate
from jeffreys.hypothesis.meta.test import MetaTest
from jeffreys.hypothesis.standardised import checked_prior
from jeffreys.hypothesis.tally import Tally
from jeffreys.hypothesis.ttest import kernel as ttest_kernel
from jeffreys.options import MEDIUM_SCALE, Alternative, FileOptions, Reported
from jeffreys.results import words
from jeffreys.results.call import records_call
from jeffreys.results.display import as_python

_MOST_LOOKS = 100
_MOST_STUDIES = 10_000
_LARGEST_STANDARDISED_SE = 2.0
"""A standardised difference has a standard error near 1 with two values in each group."""


@records_call
def meta(
    t: Reported | None = None,
    n1: Reported | None = None,
    n2: Reported | None = None,
    *,
    estimate: Reported | None = None,
    se: Reported | None = None,
    label: Reported | Sequence[str] | None = None,
    data: Any = None,
    model: Model = "averaged",
    prior: Literal["jeffreys"] | None = None,
    scale: float | None = None,
    location: float = 0,
    prior_df: float = 1,
    alternative: Alternative = "two-sided",
    null_interval: ArrayLike | None = None,
    **file: Unpack[FileOptions],
) -> Any:
    """Test and estimate the mean effect δ of several studies, and the standard deviation τ of their true effects.

    Each estimate is N(δ, se² + τ²); a t statistic has its exact likelihood. Four models are equally probable: δ = 0 or
    δ ~ Cauchy(0, scale), crossed with τ = 0 or τ ~ InvGamma(1, 0.15·scale/0.707). A study with a missing value is
    dropped and counted.

    Args:
        t: Each study's t statistic, or with `data` the name of their column.
        n1: Each study's size, or that of its first group.
        n2: The size of its second group.
        estimate: In place of `t`, each study's effect.
        se: Its standard error.
        label: The studies' names.
        data: A path or a frame, with one row for each study.
        model: "fixed" keeps the models with τ = 0, "random" the others, and "averaged" all four.
        prior: "jeffreys" estimates the random-effects model on any scale, and gives no Bayes factor.
        scale: The scale of the prior, in the effect's units. By default 0.707, which suits standardised effects.
        location: The prior's centre.
        prior_df: Its degrees of freedom: 1 is Cauchy and inf is normal.
        alternative: A one-sided test truncates the prior.
        null_interval: The lower and upper δ of an interval H0.
        **file: How to read a path; see `FileOptions`.

    Returns:
        A `MetaAnalysis`, or under the Jeffreys prior a `MetaEstimate`.

    Examples:
        >>> round(jf.meta([2.1, 1.4, 2.6], [40, 35, 60], model="fixed").bf10, 1)
        40.5
        >>> result = jf.meta(estimate=[0.1, 0.6, 0.35, -0.1], se=[0.1, 0.15, 0.2, 0.12])
        >>> result.bf10 < 1 < result.log_heterogeneity_bf
        True

    References:
        Gronau, Heck, Berkhout, Haaf and Wagenmakers (2021), doi:10.1177/25152459211031256.
        Bodnar, Link, Arendacká, Possolo and Elster (2017), doi:10.1002/sim.7156.
    """
    chosen = MEDIUM_SCALE if scale is None else scale
    on_effect = checked_prior(chosen, location, prior_df, alternative, null_interval, of_data=True)
    checks.choice("model", model, get_args(Model))
    given = {
        name: v for name, v in {"t": t, "n1": n1, "n2": n2, "estimate": estimate, "se": se}.items() if v is not None
    }
    studies, labels, dropped = _gather(given, label, data, file)
    if prior is not None:
        checks.choice("prior", prior, ["jeffreys"])
        if scale is not None or not on_effect.is_default or on_effect.side or model == "fixed":
            raise InputError(
                'prior="jeffreys" estimates the random-effects model and tests nothing. Leave out model, scale, '
                "location, prior_df, alternative and null_interval."
            )
        if len(labels) < 2:
            raise InputError("The Jeffreys prior needs at least 2 studies: with one, the posterior is improper.")
        return MetaEstimate(Estimates(JeffreysHypothesis.of(studies), "random"), labels, dropped)
    if scale is None and t is None and np.median(studies.se) > _LARGEST_STANDARDISED_SE:
        raise InputError(
            f"The median standard error is {words.number(np.median(studies.se))}, so these effects are not "
            "standardised, as the default prior needs. Give scale, the size of a plausible effect in their units, "
            'or prior="jeffreys".'
        )
    test = MetaTest(on_effect, Contrast("Meta-analytic"), studies, model)
    return MetaAnalysis(
        test, Tally(len(labels), dropped), float(test.log_bf10()), partial(_history, test), labels=labels
    )


def _gather(given: dict[str, Any], label: Any, data: Any, file: FileOptions) -> tuple[Studies, tuple[str, ...], int]:
    """The complete studies, their labels, and the number of the others."""
    if list(given) not in (["t", "n1"], ["t", "n1", "n2"], ["estimate", "se"]):
        raise InputError("Give either t with n1 (and n2 for two groups), or estimate with se.")
    checks.file_options(file, data)
    if data is not None:
        from jeffreys.data import table

        given = table.load(data, given, {"label": label}, file).rows()
        label = given.pop("label", None)
    columns = _checked_columns(given)
    labels, complete = _labels(label, columns.shape[1]), ~np.isnan(columns).any(axis=0)
    if not complete.any():
        raise InputError(f"No study has all of {checks.listing(given)}.")
    if complete.sum() > _MOST_STUDIES:
        raise InputError(
            f"There are {complete.sum():,} studies, and the limit is {_MOST_STUDIES:,}. Give one row for each."
        )
    studies = (TStudies.of if "t" in given else Studies)(*columns[:, complete])
    return studies, tuple(labels[at] for at in np.flatnonzero(complete)), int((~complete).sum())


def _checked_columns(given: dict[str, Any]) -> Any:
    """Estimates and standard errors, or t with the effective sample size and degrees of freedom, as rows."""
    if "t" in given:
        t, sizes = checks.within("t", given["t"]), ttest_kernel.checked_sizes(given["n1"], given.get("n2"))
        shape = checks.common_shape(t=t, n1=sizes[0], n2=sizes[-1])
        columns = [t, *ttest_kernel.design(*map(checks.floats, sizes))]
        if len(sizes) == 2 and (np.isnan(sizes[1]) & ~np.isnan(t + sizes[0])).any():
            raise InputError(
                "Some studies have n2 and others do not. One-sample and two-sample effects are on different scales: "
                "analyse them apart, or fill in the missing n2."
            )
    else:
        columns = [checks.within("estimate", given["estimate"]), checks.positive("se", given["se"])]
        shape = checks.common_shape(estimate=columns[0], se=columns[1])
    if len(shape) > 1:
        raise InputError("meta takes one list of studies. For several fixed-effect analyses at once, use logbf.meta.")
    return np.array([np.broadcast_to(column, shape or 1) for column in columns], float)


def _labels(label: Any, count: int) -> list[str]:
    """A study without a label is named by its position."""
    names = [None] * count if label is None else as_python(np.asarray(label, object))
    if not isinstance(names, list) or len(names) != count:
        raise InputError(f"label must have one name for each of the {count:,} studies, or with data= name a column.")
    missing = [name is None or (name == name) is not True for name in names]
    return [f"Study {at + 1}" if missing[at] else str(name) for at, name in enumerate(names)]


def _history(test: MetaTest) -> History:
    counts = np.unique(np.linspace(1, len(test.studies.se), _MOST_LOOKS).round().astype(int))
    log_bf10 = [replace(test, studies=test.studies.first(count)).log_bf10() for count in counts]
    return History(counts.astype(float), np.array(log_bf10))

"""The kinds of plot that each type of result has. The first that a result can give is its default."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from jeffreys.comparison import plots as comparison_plots
from jeffreys.comparison.result import Comparison, TermComparison
from jeffreys.design import plots as design_plots
from jeffreys.design.result import Power, SequentialDesign
from jeffreys.errors import InputError
from jeffreys.hypothesis import batch_plots
from jeffreys.hypothesis import plots as hypothesis_plots
from jeffreys.hypothesis.discoveries.result import Discoveries
from jeffreys.hypothesis.evidence import Evidence
from jeffreys.hypothesis.meta import plots as meta_plots
from jeffreys.hypothesis.meta.result import MetaAnalysis, MetaEstimate
from jeffreys.linear.glm.result import GlmFit
from jeffreys.linear.regression.result import Regression
from jeffreys.paradox import plots as paradox_plots
from jeffreys.paradox.result import Calibration, RuleTable
from jeffreys.plots import densities, intervals, layout
from jeffreys.plots.layout import Panel
from jeffreys.plots.subjects import ShownDistribution
from jeffreys.results.display import Result

Draw = Callable[..., Sequence[str]]

_VOLCANO = "The observed effect against the evidence, for each test."
_HYPOTHESES = "The probability of each hypothesis, from even prior odds."
_RULES = (
    "The probability of H0 at a fixed p-value, under each rule for its prior probability. With equal odds it tends "
    "to 1, which is the Jeffreys–Lindley paradox."
)


class Kind(NamedTuple):
    """A picture of one result, and how to read it."""

    panels: Sequence[Panel]
    caption: str
    spare: bool = False
    """Whether a report shows it only where the kinds before it cannot be drawn."""


def _kind(subject: Any, draw: Draw, caption: str, *, rows: int | None = None, spare: bool = False) -> Kind:
    height = layout.HEIGHT if rows is None else layout.height_of_rows(rows)
    return Kind([Panel(lambda ax: draw(ax, subject), height)], caption, spare)


def kinds_of(result: Result) -> dict[str, Kind]:
    """The pictures of a result, by name."""
    kind = partial(_kind, result)
    match result:
        case Evidence() if np.ndim(result.log_bf10):
            size = np.size(result.log_bf10)
            volcano = {"volcano": kind(batch_plots.volcano, _VOLCANO)}
            rows = {"posterior": kind(intervals.of_tests, "The effect in each test.", rows=size)}
            return rows | volcano if size <= layout.MOST_ROWS else volcano | rows
        case MetaAnalysis() | MetaEstimate():
            return _of_studies(result)
        case Evidence():
            return _of_test(result)
        case Discoveries():
            return {"volcano": kind(batch_plots.discoveries, _VOLCANO)}
        case Calibration():
            caption = "The critical value ψ of x² against the prior's width: Figure 1 of Villa and Walker (2015)."
            return {"paradox": kind(paradox_plots.calibration, caption)}
        case RuleTable():
            return {"paradox": kind(paradox_plots.rule_table, _RULES)}
        case Comparison():
            return _of_comparison(result)
        case GlmFit():
            caption = "Each slope with its interval, on the scale of the link."
            return {"coefficients": kind(intervals.of_glm, caption, rows=len(result.coef) - 1)}
        case Power():
            by_n = {"power": kind(design_plots.power_by_n, "How the chances depend on the sample size.")}
            by_effect = {"effect": kind(design_plots.power_by_effect, "How the chances depend on the true effect.")}
            return by_effect | by_n if np.size(result.effect) > max(6, np.size(result.n)) else by_n | by_effect
        case SequentialDesign():
            return {
                "sequential": kind(design_plots.stopping, "The share of studies that has stopped by each sample size."),
                "sizes": kind(design_plots.final_sizes, "The sample size at which the studies ended."),
            }
        case ShownDistribution(found) if found.shape:
            caption = "The median and 95% interval of each distribution."
            return {"posterior": _kind(found, intervals.of_distributions, caption, rows=math.prod(found.shape))}
        case ShownDistribution(found):
            return {"posterior": _kind(found, densities.distribution, "The density, with its median and 95% interval.")}
    return _of_model(result)


def _of_test(result: Evidence) -> dict[str, Kind]:
    kind = partial(_kind, result)
    return {
        "posterior": kind(densities.prior_and_posterior, "The effect, before and after the data."),
        "evidence": kind(hypothesis_plots.probabilities, _HYPOTHESES, rows=2, spare=True),
        "robustness": kind(hypothesis_plots.robustness, "The Bayes factor had the prior been narrower or wider."),
        "sequential": kind(hypothesis_plots.sequential, "The Bayes factor as the data came in, in their order."),
        "paradox": kind(paradox_plots.at_this_p_value, _RULES),
    }


def _of_studies(result: MetaAnalysis | MetaEstimate) -> dict[str, Kind]:
    panel = Panel(partial(meta_plots.forest, result=result), meta_plots.height(result))
    kinds = {"forest": Kind([panel], "Each study, the mean effect, and the range of true effects in new studies.")}
    tau = {
        "tau": _kind(
            result, partial(meta_plots.posterior_of, tau=True), "How much the true effects differ, if they do."
        )
    }
    if isinstance(result, MetaEstimate):
        return (
            kinds | {"posterior": _kind(result, partial(meta_plots.posterior_of, tau=False), "The mean effect.")} | tau
        )
    return kinds | _of_test(result) | ({} if result.test.model == "fixed" else tau)


def _of_comparison(result: Comparison) -> dict[str, Kind]:
    kind, kinds = partial(_kind, result), {}
    if isinstance(result, TermComparison):
        caption = f"The probability that each term is in the model, summed over {result.term_evidence().models}."
        kinds["inclusion"] = kind(comparison_plots.inclusion, caption, rows=len(result.terms))
    caption = "The most probable models, before and after the data."
    kinds["models"] = kind(
        comparison_plots.best_models, caption, rows=min(len(result.names), comparison_plots.MOST_MODELS)
    )
    if isinstance(result, Regression):
        caption = "Each slope in its own units, averaged over models, in which it is 0 where it is absent."
        kinds["coefficients"] = kind(intervals.of_regression, caption, rows=len(result.coef) - 1)
    return kinds


def _of_model(result: Result) -> dict[str, Kind]:
    from jeffreys.models import plots as models_plots
    from jeffreys.models.evidence import ModelTest
    from jeffreys.models.posterior import Posterior
    from jeffreys.models.priors.prior import Prior

    caption = "The prior along each parameter."
    match result:
        case Prior():
            return _by_parameter("prior", partial(models_plots.prior_along, prior=result), result.params, caption)
        case Posterior():
            draw = partial(models_plots.prior_along, prior=result.prior, posterior=result)
            prior = _by_parameter("prior", draw, result.params, caption)["prior"]
            caption = "The posterior of each parameter, with its median and 95% interval."
            marginals = _by_parameter(
                "posterior", partial(models_plots.marginal, result=result), result.params, caption
            )
            return marginals | {"prior": prior._replace(spare=len(result.params) == 1)}
        case ModelTest():
            return {"evidence": _kind(result, models_plots.test, _HYPOTHESES, rows=2)}
    raise InputError(f"A result of type {type(result).__name__} has no plot.")


def _by_parameter(whole: str, draw: Draw, names: Iterable[str], caption: str) -> dict[str, Kind]:
    """A kind with a panel for each parameter, under one title, then a kind for each parameter alone."""
    alone = {name: Kind([Panel(partial(draw, name=name))], caption, spare=True) for name in names}
    height = layout.HEIGHT if len(alone) == 1 else 1.4
    panels = [Panel(partial(draw, name=name), height) for name in alone]
    return {whole: Kind(panels, caption)} | {name: kind for name, kind in alone.items() if name != whole}

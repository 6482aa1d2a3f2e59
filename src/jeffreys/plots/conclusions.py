"""What a result says, in a sentence or two."""

import math

import numpy as np

from jeffreys import checks
from jeffreys.comparison.result import Comparison
from jeffreys.design.result import Outcomes, Power, SequentialDesign
from jeffreys.hypothesis.discoveries.result import Discoveries
from jeffreys.hypothesis.evidence import Evidence
from jeffreys.hypothesis.meta.result import MetaEstimate
from jeffreys.linear.anova.result import Anova
from jeffreys.linear.glm.result import GlmFit
from jeffreys.paradox.result import Calibration, RuleTable
from jeffreys.plots.densities import odds
from jeffreys.plots.subjects import ShownDistribution
from jeffreys.results import apa, words
from jeffreys.results.display import Result


def conclusion(result: Result) -> str:
    """The opening words of a report."""
    match result:
        case Evidence() if np.ndim(result.log_bf10):
            return _batch(np.ravel(result.log_bf10))
        case Evidence():
            return _test(result.log_bf10, result.description.null, result.description.alternative)
        case MetaEstimate():
            median, ends = words.interval(*result.effect.quantiles(0.5, 0.025, 0.975))
            return f"The mean effect of {words.counted(result.n, 'study')} is {median} (95% interval {ends})."
        case Discoveries():
            tests = words.counted(np.count_nonzero(~np.isnan(result.q_value)), "test")
            return (
                f"At a false discovery rate of {words.given(result.fdr)}, {result.count:,} of {tests} can be declared "
                f"real. H0 is estimated to be true in {_percent(result.null_share)} of them all."
            )
        case Calibration():
            return _calibration(result)
        case RuleTable():
            return (
                f"The same p-value of {words.chance(result.p_value)} gives H0 a probability that depends on the size "
                "of the sample, the width of the prior, and the rule for the prior probability of H0."
            )
        case ShownDistribution(found) if not found.shape:
            median, ends = words.interval(*found.quantiles(0.5, 0.025, 0.975))
            return f"The median is {median}, and the central 95% of the probability lies in {ends}."
        case Anova():
            return f"{_comparison(result)} {_terms(result)}"
        case Comparison():
            return _comparison(result)
        case Power():
            return _power(result)
        case SequentialDesign():
            return (
                f"{_outcomes(result)} A study ends after {words.number(result.mean_n)} {result.settings.unit} on "
                f"average, and {result.looks[-1]:,} at most."
            )
        case ShownDistribution():
            return ""
        case GlmFit():
            return _glm(result)
    return _of_model(result)


def _test(log_bf10: float, null: str, alternative: str) -> str:
    hypotheses = [f"H1 ({alternative})", f"H0 ({null})"]
    favoured, other = hypotheses if log_bf10 >= 0 else hypotheses[::-1]
    ratio = "infinitely more likely" if math.isinf(log_bf10) else f"{words.from_log(abs(log_bf10))} times as likely"
    return (
        f"The data give {words.verdict(log_bf10)}. They are {ratio} under {favoured} "
        f"{'than' if math.isinf(log_bf10) else 'as'} under {other}."
    )


def _batch(log_bf10: np.ndarray) -> str:
    for_h1, for_h0 = np.count_nonzero(log_bf10 > math.log(3)), np.count_nonzero(log_bf10 < -math.log(3))
    tested = np.count_nonzero(~np.isnan(log_bf10))
    return (
        f"Of {words.counted(tested, 'test')}, the evidence is at least moderate for H1 in {for_h1:,} and for H0 in "
        f"{for_h0:,}, and inconclusive in {tested - for_h1 - for_h0:,}."
        + (f" Another {log_bf10.size - tested:,} could not be run." if tested < log_bf10.size else "")
    )


def _calibration(result: Calibration) -> str:
    if np.ndim(result.sigma):
        return "Each Type I error α has one prior standard deviation σ that gives it."
    return (
        f"With a prior standard deviation of {words.number(result.sigma, 4)} standard errors, rejecting H0 when its "
        f"probability falls below {words.given(result.threshold)} has a Type I error of {words.given(result.alpha)}."
    )


def _comparison(result: Comparison) -> str:
    best, *others = result.ranking[:2]
    chance = words.chance(math.exp(result.log_posterior[best]))
    sentence = f"The most probable model is “{result.best}”, with a posterior probability of {chance}."
    for other in others:
        ratio = words.from_log(result.log_bf[best] - result.log_bf[other])
        sentence += (
            f" The next is “{result.names[other]}”, with {words.chance(math.exp(result.log_posterior[other]))}. "
            f"The Bayes factor of the first against the next is {ratio}."
        )
    return sentence


def _terms(result: Anova) -> str:
    """The best model holds every part of its interactions, so it does not say which terms have support."""
    clauses = [
        f"{words.strength(log_bf)} evidence {'against' if log_bf < 0 else 'for'} {term} (BF = {words.from_log(log_bf)})"
        for term, log_bf in result.log_matched_bf.items()
    ]
    return f"Among models that differ in one term alone, there is {apa.series(clauses)}."


def _glm(result: GlmFit) -> str:
    slopes, level = list(result.coef)[1:], f"{100 * result.level:.10g}%"
    if not slopes:
        estimate, ends = words.interval(result.coef["Intercept"], *result.ci["Intercept"])
        return f"The intercept is {estimate}, with a {level} interval of {ends}."
    above = [name for name in slopes if result.ci[name][0] > 0]
    below = [name for name in slopes if result.ci[name][1] < 0]
    unclear = len(slopes) - len(above) - len(below)
    parts = [
        f"lies {side} zero for {checks.listing(names)}" for side, names in (("above", above), ("below", below)) if names
    ]
    parts += [f"includes zero for {unclear:,} of {words.counted(len(slopes), 'slope')}"] if unclear else []
    return f"The {level} interval {'; it '.join(parts)}."


def _of_model(result: Result) -> str:
    from jeffreys.models.evidence import ModelTest
    from jeffreys.models.posterior import Posterior
    from jeffreys.models.priors.prior import Prior

    match result:
        case Prior():
            verdict = {True: "It is proper.", False: "It is improper.", None: "Whether it is proper is unknown."}
            return f"{result.title}: proportional to {result.summary()}. {verdict[result.proper]}"
        case Posterior():
            parts = (f"{name} is {median} (95% interval {ends})" for name, median, ends in result.view().grids[0].rows)
            return f"The posterior median of {', and of '.join(parts)}."
        case ModelTest() if result.fractional:
            return (
                f"The data give {words.verdict(result.log_bf10)}, where H0 is {result.columns()['null']}: the "
                f"fractional Bayes factor is {odds(result.log_bf10)}."
            )
        case ModelTest():
            return _test(result.log_bf10, result.columns()["null"], "the whole model")
    return ""


def _power(result: Power) -> str:
    if not np.ndim(result.p_h1):
        return f"The design has n = {words.given(result.n)} {result.settings.unit}. {_outcomes(result)}"
    low, high = (words.chance(end.reduce(result.p_compelling, axis=None)) for end in (np.fmin, np.fmax))
    designs = words.counted(result.p_h1.size, "design")
    return f"Over {designs}, the chance of compelling evidence runs from {low} to {high}."


def _outcomes(result: Outcomes) -> str:
    return (
        f"If the true effect is δ = {words.given(result.effect)}, the chance of a Bayes factor of at least "
        f"{words.given(result.settings.threshold)} is {_percent(result.p_compelling)} for the right hypothesis and "
        f"{_percent(result.p_misleading)} for the wrong one."
    )


def _percent(share: float) -> str:
    return "under 0.1%" if share < 0.001 else "over 99.9%" if share > 0.999 else f"{share:.1%}"

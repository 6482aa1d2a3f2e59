"""Logistic, probit and Poisson regression under the Jeffreys prior."""

from collections.abc import Mapping
from typing import Any, Literal, Unpack, get_args

import numpy as np
from scipy import special

from jeffreys import checks
from jeffreys.data.matrix import INTERCEPT, Coding, spread
from jeffreys.linear.fitted import Predictor, checked_level
from jeffreys.linear.glm import firth
from jeffreys.linear.glm.dispersion import Dispersion
from jeffreys.linear.glm.families import FAMILIES, FamilyName
from jeffreys.linear.glm.response import load_events
from jeffreys.linear.glm.result import GlmFit, TermTest
from jeffreys.numerics.blocks import Floats
from jeffreys.options import FileOptions
from jeffreys.results.by_name import ByName
from jeffreys.results.call import records_call

Method = Literal["profile", "wald"]
_FARTHEST_PROFILE = 3
"""The most that a widened Wald interval may move a row's log rate. The plain one moves an empty cell's so far."""

_TITLES = {"binomial": "Logistic", "probit": "Probit", "poisson": "Poisson"}
_METHODS = {"profile": "profile intervals and penalised likelihood-ratio tests", "wald": "Wald intervals and tests"}


@records_call
def glm(
    formula: str,
    data: Any,
    *,
    family: FamilyName = "binomial",
    method: Method = "profile",
    level: float = 0.95,
    event: Any = None,
    trials: str | None = None,
    offset: str | None = None,
    reference: Mapping[str, Any] | None = None,
    dispersion: float | None = None,
    **file: Unpack[FileOptions],
) -> GlmFit:
    """Fit a generalised linear model by its posterior mode under the Jeffreys prior, which is Firth's method.

    The estimate maximises log L(β) + ½ log det I(β). It is finite even where a predictor separates the outcomes.

    Args:
        formula: Such as "y ~ a + log(b) + C(site)", or "y ~ ." for all other columns.
        data: A path or a frame.
        family: "binomial" for logistic regression, "probit", or "poisson" for counts.
        method: "profile" for profile intervals and penalised likelihood-ratio tests, or the quicker "wald".
        level: The level of the intervals.
        event: Which of the response's two values is modelled. By default 1, true, or the later of two labels.
        trials: The column of trials, where the response counts events among them.
        offset: A column or a transform, such as "log(years)", that is added with a coefficient of 1.
        reference: For some factors, the level that the others are compared with; in a command, as FACTOR=LEVEL. By
            default it is the first in order.
        dispersion: How many times the model's variance the counts have. By default it is estimated where they vary
            more than the model allows, and widens the intervals and tests. 1 forces the plain model.
        **file: How to read a path; see `FileOptions`.

    Examples:
        >>> fit = jf.glm("y ~ x", {"x": range(10), "y": [0] * 5 + [1] * 5})
        >>> round(fit.coef["x"], 3), np.round(fit.ci["x"], 3).tolist(), fit.separating
        (0.971, [0.196, 5.564], ('x',))

    References:
        Firth (1993), doi:10.1093/biomet/80.1.27.
        Heinze and Schemper (2002), doi:10.1002/sim.1047.
        Fletcher (2012), doi:10.1093/biomet/asr083.
    """
    checks.choice("family", family, get_args(FamilyName))
    checks.choice("method", method, get_args(Method))
    level = checked_level(level)
    found = load_events(formula, data, file, family, event, trials, offset, dispersion, reference)
    rows, coding, mode = found.rows, found.coding, found.mode()
    coefficients, excess = [INTERCEPT, *coding.columns], found.excess(mode)
    mode, limits, statistics = _limits_and_tests(mode, method, level, excess)
    basis, by_row = mode.basis * np.sqrt(excess.factors)[:, None], found.by_row(mode).posterior
    eta, (separating, separated) = by_row.offset, found.separation(by_row)

    def named(values: Any) -> ByName[Any]:
        return ByName(coefficients, values, "coefficient")

    facts = [("Formula", str(coding.formula)), *found.facts]
    if coding.levels:
        facts.append(("Reference", ", ".join(f"{name} = {found[0]}" for name, found in coding.levels.items())))
    if found.are_counts or dispersion is not None:
        widened = "the intervals and tests are widened"
        facts.append(("Dispersion", excess.text(dispersion is not None, widened, coefficients)))
    return GlmFit(
        title=f"{_TITLES[family]} regression of {coding.formula.response.name} under the Jeffreys prior",
        family=family,
        method=method,
        level=level,
        coef=named(mode.coef.tolist()),
        se=named((mode.se * np.sqrt(excess.factors)).tolist()),
        ci=named(map(tuple, limits.tolist())),
        statistic=named(statistics.tolist()),
        p=named(excess.p_values(statistics).tolist()),
        tests=_term_tests(mode, coding, method, excess, statistics),
        dispersion=excess.common,
        df=named(excess.dfs.tolist()),
        covariance=basis @ basis.T,
        separating=tuple(separating),
        separated=separated,
        n=rows.n,
        dropped=rows.dropped,
        facts=[*facts, ("Method", f"posterior mode (Firth), with {_METHODS[method]}")],
        predictor=Predictor(coding, mode.coef[None], shift=found.shift),
        fitted=spread(eta, rows).copy,
        trials=found.trials,
        events=found.events.sum(),
        observed=found.observed(FAMILIES[family].mean(eta), excess.common),
    )


def _limits_and_tests(
    mode: firth.Mode, method: Method, level: float, excess: Dispersion
) -> tuple[firth.Mode, Floats, Floats]:
    """The mode, which a profile may improve, and each coefficient's limits and statistic."""
    tail = (1 - level) / 2
    roots = -special.stdtrit(excess.dfs, tail) * np.sqrt(excess.factors)
    if method == "wald":
        limits = mode.coef[:, None] + np.outer(mode.se * roots, [-1, 1])
        return mode, limits, (mode.coef / mode.se) ** 2 / excess.factors
    # Far beyond the plain model's limits a sparse cell's rate underflows, so the rest of the way is a straight line.
    steepness = np.maximum(1, abs(mode.posterior.local(np.zeros(len(roots))).slope))
    row_errors = steepness * np.linalg.norm(mode.posterior.design, axis=0)
    reach = max(-special.ndtri(tail), _FARTHEST_PROFILE / row_errors.max())
    common = min(-special.stdtrit(excess.df, tail) * np.sqrt(excess.common), reach)
    (mode, limits, statistics), followed = firth.profile(mode, common), np.full(len(roots), common)
    for own in np.flatnonzero(excess.factors > excess.common).tolist():
        followed[own] = min(roots[own], reach)
        limits[own] = firth.profile(mode, followed[own], own)[1][own]
    limits += (limits - mode.coef[:, None]) * (roots / followed - 1)[:, None]
    return mode, limits, statistics / excess.factors


def _term_tests(
    mode: firth.Mode, coding: Coding, method: Method, excess: Dispersion, singles: Floats
) -> ByName[TermTest]:
    """A test of each term that is in no interaction. That of any other would depend on the reference levels."""
    tests, terms = {}, list(map(set, coding.formula.terms))
    wholes, starts = [term for term in terms if len(term) > 1], np.cumsum([1, *coding.widths]).tolist()
    for name, term, start, width in zip(coding.formula.term_names, terms, starts, coding.widths, strict=False):
        if any(term < whole for whole in wholes):
            continue
        own, statistic = list(range(start, start + width)), float(singles[start])
        if width > 1 and method == "wald":
            normals, z = mode.basis[own] / mode.se[own, None], (mode.coef / mode.se)[own]
            statistic = float(z @ np.linalg.solve(normals @ normals.T, z) / excess.factors[own].mean())
        elif width > 1:
            statistic = float(firth.joint_statistic(mode, own) / excess.factors[own].mean())
        df = float(excess.dfs[start : start + width].min())
        p = special.chdtrc(width, statistic) if np.isinf(df) else special.fdtrc(width, df, statistic / width)
        tests[name] = TermTest(statistic if np.isinf(df) else statistic / width, width, df, float(p))
    return ByName(tests, tests.values())

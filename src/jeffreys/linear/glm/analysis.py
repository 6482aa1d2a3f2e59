"""Logistic, probit and Poisson regression under the Jeffreys prior."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, Unpack, cast, get_args

import numpy as np
from scipy import special

from jeffreys import checks, names
from jeffreys.data import formula as formulas
from jeffreys.data.matrix import INTERCEPT, Coding, spread
from jeffreys.data.variables import Rows, load_rows
from jeffreys.errors import AccuracyError, InputError
from jeffreys.expr import transforms
from jeffreys.expr.transforms import Variable
from jeffreys.linear.glm import firth, separation
from jeffreys.linear.glm.dispersion import Dispersion, estimate
from jeffreys.linear.glm.families import FAMILIES, FamilyName
from jeffreys.linear.glm.penalised import Penalised
from jeffreys.linear.glm.result import GlmFit
from jeffreys.linear.least_squares import QRFactor, decompose
from jeffreys.numerics.blocks import Floats, scalar
from jeffreys.numerics.roots import find_root
from jeffreys.options import FileOptions
from jeffreys.results import words
from jeffreys.results.by_name import ByName
from jeffreys.results.call import records_call

Method = Literal["profile", "wald"]
MOST_COEFFICIENTS = 500
LARGEST_COUNT = 1e10
LARGEST_OFFSET = 50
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
    level = checks.single("level", checks.within("level", checks.probability("level", level), 0.01, 1 - 1e-9))
    if dispersion is not None:
        dispersion = checks.single("dispersion", checks.within("dispersion", dispersion, 0.01, LARGEST_COUNT))
    if trials is not None and family == "poisson":
        raise InputError('trials applies to binomial and probit models. For an exposure, use offset="log(column)".')
    is_binary = family != "poisson" and trials is None
    if event is not None and not is_binary:
        raise InputError("event applies only to a response with two values, not to counts.")
    size, shift = _variable("trials", trials), _variable("offset", offset)
    parsed = formulas.read(formula, data, file, others=[*size, *shift])
    response = parsed.response.name
    numbers = [variable.name for variable in (*size, *shift)] + ([] if is_binary else [response])
    variables = [parsed.response, *parsed.variables.values(), *size, *shift]
    rows = load_rows(data, variables, file, numbers=numbers, factors=[response] if is_binary else [])
    events, totals, modelled = _binary(rows, response, event) if is_binary else _counts(rows, response, size, family)
    coding = Coding.of(parsed, rows, reference)
    coefficients = [INTERCEPT, *coding.columns]
    if len(coefficients) > MOST_COEFFICIENTS:
        raise InputError(f"There are {len(coefficients):,} coefficients, and the limit is {MOST_COEFFICIENTS}.")
    columns = coding.matrix(rows)
    qr_factor = decompose(columns, coding.columns, coding.owners)
    mode = _mode(family, columns, qr_factor, events, totals, _offsets(rows, shift))
    are_counts = family == "poisson" or totals.max() > 1
    if are_counts and dispersion is None:
        excess = estimate(mode, family == "poisson")
    else:
        excess = Dispersion.known(dispersion or 1.0, len(coefficients))
    mode, limits, statistics = _limits_and_tests(mode, method, level, excess)
    basis = mode.basis * np.sqrt(excess.factors)[:, None]
    signs = ((events == totals) & (family != "poisson")).astype(float) - (events == 0)
    overlaps = separation.overlaps(mode.posterior, signs)
    separating, separated = ([], 0) if overlaps else separation.separating_terms(columns, signs, coding.owners)
    correction = _correction(mode.posterior)

    def named(values: Any) -> ByName[Any]:
        return ByName(coefficients, values, "coefficient")

    facts = [("Formula", str(parsed)), ("Response", modelled), *(("Offset", variable.name) for variable in shift)]
    if coding.levels:
        facts.append(("Reference", ", ".join(f"{name} = {found[0]}" for name, found in coding.levels.items())))
    if are_counts or dispersion is not None:
        facts.append(("Dispersion", _dispersion_text(excess, dispersion is not None, coefficients)))
    return GlmFit(
        title=f"{_TITLES[family]} regression of {response} under the Jeffreys prior",
        family=family,
        method=method,
        level=level,
        coef=named(mode.coef.tolist()),
        se=named((mode.se * np.sqrt(excess.factors)).tolist()),
        ci=named(map(tuple, limits.tolist())),
        statistic=named(statistics.tolist()),
        p=named(excess.p_values(statistics).tolist()),
        dispersion=excess.common,
        df=named(excess.dfs.tolist()),
        covariance=basis @ basis.T,
        separating=tuple(separating),
        separated=separated,
        corrected_intercept=float(mode.coef[0] + correction),
        n=rows.n,
        dropped=rows.dropped,
        facts=[*facts, ("Method", f"posterior mode (Firth), with {_METHODS[method]}")],
        predictor=_Predictor(family, coding, shift, mode.coef, correction, spread(mode.posterior.offset, rows)),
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
    profiles = firth.profile(mode, common)
    mode, limits, followed = profiles.mode, profiles.limits, np.full(len(roots), common)
    for own in np.flatnonzero(excess.factors > excess.common).tolist():
        followed[own] = min(roots[own], reach)
        limits[own] = firth.profile(mode, followed[own], own).limits[own]
    limits += (limits - mode.coef[:, None]) * (roots / followed - 1)[:, None]
    return mode, limits, profiles.statistics / excess.factors


def _dispersion_text(excess: Dispersion, is_given: bool, coefficients: list[str]) -> str:
    if is_given:
        return f"{words.given(excess.common)}, as given"
    if np.isinf(excess.df):
        return "1: the counts show no more variation than the model allows"
    text = (
        f"{words.number(excess.common)}, estimated with {excess.df:,} df: the counts vary more than the model allows, "
        "so the intervals and tests are widened"
    )
    own = [name for name, factor in zip(coefficients, excess.factors, strict=True) if factor > excess.common]
    return f"{text}; further for {checks.listing(own)}, whose rows vary most" if own else text


def _variable(option: str, text: str | None) -> list[Variable]:
    """The variable that an option names, if it is given."""
    if not isinstance(text, str | None):
        raise InputError(f"{option} must be the name of a column, or a transform of one.")
    return [] if text is None else [transforms.column_or_transform(text)]


def _binary(rows: Rows, response: str, event: Any) -> tuple[Floats, Floats, str]:
    """The events and trials of each row, and the response in words."""
    levels, codes = rows.factors[response]
    if len(levels) == 1:
        raise InputError(f"{response!r} is {levels[0]!r} in every complete row, so there is nothing to predict.")
    if len(levels) > 2:
        raise InputError(
            f"{response!r} must have two values, and it has {len(levels):,} ({checks.listing(levels, 6)}). "
            'For counts, give trials or use family="poisson".'
        )
    chosen = 1 if event is None else names.find(event, levels, "value", f"column {response!r}")
    return (codes == chosen).astype(float), np.ones(rows.n), f"{levels[chosen]}, as against {levels[1 - chosen]}"


def _counts(rows: Rows, response: str, size: list[Variable], family: FamilyName) -> tuple[Floats, Floats, str]:
    def counted(name: str, least: int) -> Floats:
        return checks.within(
            f"Column {name!r}", checks.count(f"Column {name!r}", rows.numbers[name], least), 0, LARGEST_COUNT
        )

    events, totals = counted(response, 0), counted(size[0].name, 1) if size else np.ones(rows.n)
    if not events.any() or (size and (events == totals).all()):
        raise InputError(f"{response!r} counts {'every trial' if events.any() else 'no event'}: nothing varies.")
    if family == "poisson":
        return events, totals, "a count"
    if (events > totals).any():
        row = np.argmax(events > totals)
        raise InputError(f"{response!r} counts {events[row]:g} events in a row of {totals[row]:g} trials. Correct it.")
    return events, totals, f"events out of {size[0].name}"


def _offsets(rows: Rows, shift: list[Variable]) -> Floats:
    offsets = rows.numbers[shift[0].name] if shift else np.zeros(rows.n)
    if abs(offsets).max() > LARGEST_OFFSET:
        raise InputError(
            f"The offset reaches {offsets[abs(offsets).argmax()]:g}, past the limit of ±{LARGEST_OFFSET}. It is on the "
            'scale of the link: for an exposure, write offset="log(column)".'
        )
    return offsets


def _mode(
    family: FamilyName, columns: Floats, qr_factor: QRFactor, events: Floats, trials: Floats, offsets: Floats
) -> firth.Mode:
    """Fit on orthonormal columns, with the matrix that takes their coefficients to the user's."""
    to_standard, size = np.linalg.inv(qr_factor.r), len(columns) + 1
    design, basis = np.empty((size, qr_factor.n)), np.zeros((size, size))
    design[0] = basis[0, 0] = qr_factor.n**-0.5
    np.matmul(to_standard.T, columns, out=design[1:])
    basis[1:, 1:] = to_standard / qr_factor.norms[:, None]
    basis[0, 1:] = -qr_factor.means @ basis[1:, 1:]
    typical_offset = np.log(np.exp(offsets).mean()) if family == "poisson" else offsets.mean()
    intercept = FAMILIES[family].link(events.sum() / trials.sum()) - typical_offset
    return firth.find_mode(Penalised(FAMILIES[family], design, events, trials, offsets), basis, intercept)


def _correction(fitted: Penalised) -> float:
    """What must be added to the intercept for the expected events to sum to the observed ones."""
    family, eta, events = fitted.family, fitted.offset, fitted.events.sum()

    def excess(shift: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return cast(Floats, np.minimum(family.mean(eta + shift[:, None]) @ fitted.trials, 1e300) / events - 1)

    for reach in (0.01, 1.0, 100.0):
        if not np.isnan(shift := find_root(excess, scalar(-reach), scalar(reach))):
            return float(shift)
    raise AccuracyError("No intercept makes the predicted and the observed events agree.")


@dataclass(frozen=True)
class _Predictor:
    family: FamilyName
    coding: Coding
    shift: list[Variable]
    coef: Floats
    correction: float
    fitted: Floats

    def __call__(self, data: Any, file: FileOptions, corrected: bool) -> Floats:
        if data is None:
            checks.file_options(file, data)
            eta = self.fitted
        else:
            rows = self.coding.new_rows(data, file, *self.shift)
            eta = spread(self.coef[0] + self.coef[1:] @ self.coding.matrix(rows) + _offsets(rows, self.shift), rows)
        with np.errstate(over="ignore"):
            return FAMILIES[self.family].mean(eta + (self.correction if corrected else 0))

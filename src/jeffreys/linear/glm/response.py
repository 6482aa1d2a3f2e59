"""The rows of a generalised linear model: its events, trials, offsets and design."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from jeffreys import checks, names
from jeffreys.data import formula as formulas
from jeffreys.data.matrix import Coding, Reference
from jeffreys.data.variables import CompleteRows, load_rows
from jeffreys.errors import InputError
from jeffreys.expr import transforms
from jeffreys.expr.transforms import Variable
from jeffreys.linear.fitted import offsets_of
from jeffreys.linear.glm import firth, separation
from jeffreys.linear.glm.dispersion import Dispersion, estimate
from jeffreys.linear.glm.families import FAMILIES, FamilyName
from jeffreys.linear.glm.penalised import Penalised
from jeffreys.linear.least_squares import QRFactor, decompose
from jeffreys.linear.observed import Observed, describe
from jeffreys.numerics.blocks import Floats, Indices
from jeffreys.options import FileOptions
from jeffreys.results import apa

MOST_COEFFICIENTS = 500
LARGEST_COUNT = 1e10


def load_events(
    formula: str,
    data: Any,
    file: FileOptions,
    family: FamilyName,
    event: Any,
    trials: str | None,
    offset: str | None,
    dispersion: float | None,
    reference: Reference,
) -> "Events":
    """The arguments are those of `glm`."""
    if dispersion is not None:
        dispersion = checks.number("dispersion", dispersion, 0.01, LARGEST_COUNT)
    if trials is not None and family == "poisson":
        raise InputError('trials applies to binomial and probit models. For an exposure, use offset="log(column)".')
    is_binary = family != "poisson" and trials is None
    if event is not None and not is_binary:
        raise InputError("event applies only to a response with two values, not to counts.")
    size, shift = _variable("trials", trials), _variable("offset", offset)
    parsed = formulas.read(formula, data, file, others=[*size, *shift])
    name = parsed.response.name
    numbers = [variable.name for variable in (*size, *shift)] + ([] if is_binary else [name])
    variables = [parsed.response, *parsed.variables.values(), *size, *shift]
    rows = load_rows(data, variables, file, numbers=numbers, factors=[name] if is_binary else [])
    events, totals, modelled = _binary(rows, name, event) if is_binary else _counts(rows, name, size, family)
    coding = Coding.of(parsed, rows, reference)
    if (count := len(coding.columns) + 1) > MOST_COEFFICIENTS:
        raise InputError(f"There are {count:,} coefficients, and the limit is {MOST_COEFFICIENTS}.")
    columns = coding.matrix(rows)
    qr_factor = decompose(columns, coding.columns, coding.owners)
    facts = [("Response", modelled), *(("Offset", variable.name) for variable in shift)]
    return Events(family, rows, coding, columns, qr_factor, events, totals, shift, dispersion, facts)


@dataclass(frozen=True)
class Events:
    """The complete rows, ready to be fitted.

    Attributes:
        columns: The transposed design without the intercept, standardised as `qr_factor` says.
        shift: The offset's variable, if there is one.
        dispersion: The one that was given.
        facts: Lines that describe the response.
    """

    family: FamilyName
    rows: CompleteRows
    coding: Coding
    columns: Floats
    qr_factor: QRFactor
    events: Floats
    trials: Floats
    shift: list[Variable]
    dispersion: float | None
    facts: list[tuple[str, str]]

    @property
    def are_counts(self) -> bool:
        return bool(self.family == "poisson" or self.trials.max() > 1)

    @property
    def offsets(self) -> Floats:
        return offsets_of(self.rows, self.shift)

    @property
    def intercept(self) -> float:
        """About the one that fits the overall rate."""
        typical = np.log(np.exp(self.offsets).mean()) if self.family == "poisson" else self.offsets.mean()
        return float(FAMILIES[self.family].link(self.events.sum() / self.trials.sum()) - typical)

    def mode(self) -> firth.Mode:
        """Fit on orthonormal columns, with the matrix that takes their coefficients to the user's."""
        qr_factor = self.qr_factor
        to_standard, size = np.linalg.inv(qr_factor.r), len(self.columns) + 1
        first, pattern = self._patterns
        columns = self.columns[:, first]
        design, basis = np.empty((size, columns.shape[1])), np.zeros((size, size))
        design[0] = basis[0, 0] = qr_factor.n**-0.5
        np.matmul(to_standard.T, columns, out=design[1:])
        basis[1:, 1:] = to_standard / qr_factor.norms[:, None]
        basis[0, 1:] = -qr_factor.means @ basis[1:, 1:]
        events, trials = (np.bincount(pattern, counts).astype(float) for counts in (self.events, self.trials))
        posterior = Penalised(FAMILIES[self.family], design, events, trials, self.offsets[first])
        return firth.find_mode(posterior, basis, self.intercept)

    @cached_property
    def _patterns(self) -> tuple[Indices | slice, Indices]:
        """The first of each set of rows with the same predictors and offset, which count as one; and each row's set."""
        mixed = np.sin(np.arange(1, len(self.columns) + 1)) @ self.columns + self.offsets
        _, first, pattern = np.unique(mixed, return_index=True, return_inverse=True)
        if len(first) < len(mixed) and all((c == c[first][pattern]).all() for c in (*self.columns, self.offsets)):
            return first, pattern
        return slice(None), np.arange(len(mixed))

    def by_row(self, mode: firth.Mode) -> firth.Mode:
        """The mode, with a posterior in which rows that share their predictors are no longer merged."""
        merged, pattern = mode.posterior, self._patterns[1]
        if len(merged.events) == len(pattern):
            return mode
        rows = Penalised(merged.family, merged.design[:, pattern], self.events, self.trials, merged.offset[pattern])
        return replace(mode, posterior=rows)

    def excess(self, mode: firth.Mode) -> Dispersion:
        if self.are_counts and self.dispersion is None:
            return estimate(self.by_row(mode), self.family == "poisson")
        return Dispersion.known(self.dispersion or 1.0, len(mode.coef))

    def separation(self, by_row: Penalised) -> tuple[list[str], int]:
        """The terms that separate the data, and how many rows they predict perfectly."""
        signs = ((self.events == self.trials) & (self.family != "poisson")).astype(float) - (self.events == 0)
        if separation.overlaps(by_row, signs):
            return [], 0
        return separation.separating_terms(self.columns, signs, self.coding.owners)

    def observed(self, fitted: Floats, dispersion: float) -> Observed:
        """`fitted` is each row's probability or expected count."""
        formula, is_poisson = self.coding.formula, self.family == "poisson"
        name, sizes = formula.response.name, np.exp(self.offsets) if is_poisson else self.trials
        table = describe(self.rows, name, self.events, formula.variables, sizes, is_binary=not self.are_counts)
        label = f"{apa.term(name)} (rate)" if self.shift or not is_poisson else apa.term(name)
        if not self.are_counts:
            label = f"{apa.term(name)} = {self.facts[0][1].partition(', as against')[0]} (rate)"
        rate = fitted / sizes if is_poisson else fitted
        variance = np.maximum(rate if is_poisson else rate * (1 - rate), 1e-300) * dispersion / sizes
        return Observed.of(self.rows, table, label, self.events / sizes, rate, np.sqrt(variance))


def _variable(option: str, text: str | None) -> list[Variable]:
    """The variable that an option names, if it is given."""
    if not isinstance(text, str | None):
        raise InputError(f"{option} must be the name of a column, or a transform of one.")
    return [] if text is None else [transforms.column_or_transform(text)]


def _binary(rows: CompleteRows, response: str, event: Any) -> tuple[Floats, Floats, str]:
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


def _counts(rows: CompleteRows, response: str, size: list[Variable], family: FamilyName) -> tuple[Floats, Floats, str]:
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

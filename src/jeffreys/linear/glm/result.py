"""The result of fitting a generalised linear model."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Unpack

import numpy as np

from jeffreys import checks
from jeffreys.errors import AccuracyError
from jeffreys.linear.fitted import Fitted
from jeffreys.linear.glm.families import FAMILIES
from jeffreys.numerics.blocks import Floats, scalar
from jeffreys.numerics.roots import find_root
from jeffreys.options import FileOptions
from jeffreys.results import apa, words
from jeffreys.results.by_name import ByName
from jeffreys.results.display import Columns, DataFrame, Grid, Plots, View, as_frame, grid_of, unlogged
from jeffreys.results.words import rows_fact

_IN_A_SENTENCE = 4
_SCALARS = "family", "method", "level", "dispersion", "corrected_intercept", "separated", "n", "dropped", "excluded"
_LINKS = {"binomial": "log odds", "probit": "normal score", "poisson": "log rate"}


class TermTest(NamedTuple):
    """The test that all of a term's coefficients are zero: χ²(`df`), or F(`df`, `dispersion_df`) if that is finite."""

    statistic: float
    df: int
    dispersion_df: float
    p: float

    def apa(self) -> str:
        null = (
            f"χ²({self.df})" if math.isinf(self.dispersion_df) else f"F({self.df}, {round(self.dispersion_df, 1):.10g})"
        )
        return f"{null} = {apa.statistic(self.statistic)}, {apa.p_value(self.p)}"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class GlmFit(Fitted):
    """The posterior mode under the Jeffreys prior. The mappings go by coefficient, with "Intercept" first.

    Attributes:
        title: The kind of model and its response.
        family: "binomial", "probit" or "poisson".
        method: "profile" or "wald", for both the intervals and the tests.
        level: The level of the intervals.
        coef: The mode, on the scale of the link.
        se: Standard errors, from the inverse of the Fisher information at the mode and the dispersion.
        ci: The lower and upper limits.
        statistic: The statistic against a coefficient of zero: χ²(1), or F(1, `df`) if the dispersion is estimated.
        p: Its p-value.
        tests: By term, the test of all its coefficients at once. A term that is part of an interaction has none.
        dispersion: How many times the model's variance the counts are taken to have.
        df: The degrees of freedom of each coefficient's dispersion; infinite unless it is estimated.
        covariance: Of the coefficients, in the order of `coef`. Its diagonal is the square of `se`.
        separating: Terms that together separate the data, with none to spare. Empty if nothing does.
        separated: How many rows they predict perfectly.
        n: The rows used.
        dropped: The rows left out for a missing value.
        trials: Those of each row used.
        events: Their total.
    """

    title: str
    method: str
    se: Mapping[str, float]
    ci: Mapping[str, tuple[float, float]]
    statistic: Mapping[str, float]
    p: Mapping[str, float]
    tests: Mapping[str, TermTest]
    dispersion: float
    df: Mapping[str, float]
    covariance: Floats
    separating: tuple[str, ...]
    separated: int
    n: int
    dropped: int
    facts: Sequence[tuple[str, str]]
    trials: Floats
    events: float

    @cached_property
    @np.errstate(over="ignore")
    def _correction(self) -> float:
        """What must be added to the intercept for the expected events to sum to the observed ones."""
        mean, eta = FAMILIES[self.family].mean, (fitted := self.fitted())[~np.isnan(fitted)]

        def excess(shift: Floats) -> Floats:
            return np.minimum(mean(eta + shift[:, None]) @ self.trials, 1e300) / self.events - 1

        for reach in (0.01, 1.0, 100.0):
            if not np.isnan(shift := find_root(excess, scalar(-reach), scalar(reach))):
                return float(shift)
        raise AccuracyError("No intercept makes the predicted and the observed events agree.")

    @property
    def corrected_intercept(self) -> float:
        """The intercept with which predicted and observed events agree. `predict` uses it."""
        return self.coef["Intercept"] + self._correction

    @np.errstate(over="ignore")
    def predict(self, data: Any = None, *, corrected: bool = True, **file: Unpack[FileOptions]) -> Floats:
        """The probability of an event, or the expected count, for each row of `data` or of the fitted data.

        A row with a missing predictor gives NaN, and so does a row that the fit dropped. The prior pulls
        predictions towards one half, or upwards for counts. The `corrected` intercept undoes that on average.

        References:
            Puhr, Heinze, Nold, Lusa and Geroldinger (2017), doi:10.1002/sim.7273.
        """
        return FAMILIES[self.family].mean(self._predicted(data, file) + (self._correction if corrected else 0))

    @property
    def ratio(self) -> str | None:
        """What the exponential of a slope is called, where it has a meaning."""
        return {"binomial": "Odds ratio", "poisson": "Rate ratio"}.get(self.family)

    @property
    def ratios(self) -> Mapping[str, float]:
        """By slope, its exponential: the odds ratio or the rate ratio. A probit model has none."""
        slopes = self.coding.columns if self.ratio else []
        return ByName(slopes, (unlogged(self.coef[name]) for name in slopes), "ratio")

    @property
    def ratio_ci(self) -> Mapping[str, tuple[float, float]]:
        """By slope, the interval of its odds ratio or rate ratio."""
        slopes = list(self.ratios)
        return ByName(slopes, ((unlogged(self.ci[name][0]), unlogged(self.ci[name][1])) for name in slopes), "ratio")

    def effects(self) -> DataFrame:
        """One row for each of the `tests`."""
        columns = {name: np.array([getattr(test, name) for test in self.tests.values()]) for name in TermTest._fields}
        return as_frame({"term": np.array(list(self.tests), object)} | columns)

    def tables(self) -> dict[str, DataFrame]:
        return super().tables() | ({"Terms": self.effects()} if self.tests else {})

    def _by_coefficient(self) -> dict[str, Mapping[str, Any]]:
        return {"coef": self.coef, "se": self.se, "ci": self.ci, "statistic": self.statistic, "p": self.p}

    def columns(self) -> Columns:
        columns: Columns = {"coefficient": np.array(list(self.coef), object)}
        for name, column in self._by_coefficient().items():
            values = np.array(list(column.values()))
            columns |= {"lower": values[:, 0], "upper": values[:, 1]} if name == "ci" else {name: values}
        ratios = {"ratio": "coef", "ratio_lower": "lower", "ratio_upper": "upper"} if self.ratio else {}
        columns |= {"n": self.n, "dropped": self.dropped, "excluded": self.excluded, "dispersion": self.dispersion}
        return columns | {name: np.append(np.nan, unlogged(columns[log][1:])) for name, log in ratios.items()}

    def to_dict(self) -> dict[str, Any]:
        """The fit as Python values, with a mapping by coefficient for each of its estimates."""
        scalars = {name: getattr(self, name) for name in _SCALARS}
        estimates = {name: dict(column) for name, column in self._by_coefficient().items()}
        estimates |= {"ratios": dict(self.ratios), "ratio_ci": dict(self.ratio_ci)}
        estimates["tests"] = {term: test._asdict() for term, test in self.tests.items()}
        return estimates | {"separating": list(self.separating)} | scalars

    def _effect(self, name: str) -> tuple[str, str]:
        """A slope and its interval in words: as a ratio, where it is one."""
        if not self.ratio:
            return words.interval(self.coef[name], *self.ci[name])
        lower, upper = self.ci[name]
        digits = _digits(max(abs(lower), abs(upper)) if upper - lower > 0.1 else upper - lower)
        estimate, *ends = (words.from_log(value, digits) for value in (self.coef[name], lower, upper))
        return estimate, f"[{', '.join(ends)}]"

    @property
    def _factors(self) -> dict[str, TermTest]:
        """The tests that are not those of one coefficient."""
        return {term: test for term, test in self.tests.items() if test.df > 1}

    def apa(self) -> str:
        def clause(name: str, label: str) -> str:
            is_ratio = name in self.ratios
            estimate, limits = self._effect(name) if is_ratio else words.interval(self.coef[name], *self.ci[name])
            symbol = {"binomial": "OR", "poisson": "RR"}[self.family] if is_ratio else "b"
            test = TermTest(self.statistic[name], 1, self.df[name], self.p[name]).apa()
            return f"{symbol} = {estimate} for {label}, {self.percent} CI {limits}, {test}"

        method = f"Firth's method, with {self._kind} intervals"
        if self.dispersion != 1:
            method += f" and a dispersion of {words.number(self.dispersion)}"
        slopes = list(map(clause, self.coding.columns, self.coding.labels)) or [clause("Intercept", "the intercept")]
        wholes = [f"{test.apa()} for {apa.term(term)}" for term, test in self._factors.items()]
        text = f"{apa.opening(self.title)} ({method}; N = {self.n:,}) gave {apa.series(slopes)}."
        return f"{text} Tests of whole terms gave {apa.series(wholes)}." if wholes else text

    def view(self) -> View:
        estimates = [words.interval(self.coef[name], *limits) for name, limits in self.ci.items()]
        cells = {
            "Coefficient": list(self.coef),
            "Estimate": [estimate for estimate, _ in estimates],
            "SE": list(map(words.number, self.se.values())),
            f"{self.percent} interval": [interval for _, interval in estimates],
            "p": list(map(words.chance, self.p.values())),
        }
        grids = [grid_of(cells)]
        if self.ratios:
            header = ["Coefficient", str(self.ratio), f"{self.percent} interval"]
            grids.append(Grid(header, [(name, *self._effect(name)) for name in self.ratios]))
        if self._factors:
            is_plain = all(math.isinf(test.dispersion_df) for test in self._factors.values())
            tests = [(t, words.number(f.statistic), str(f.df), words.chance(f.p)) for t, f in self._factors.items()]
            grids.append(Grid(["Whole term", "χ²" if is_plain else "F", "df", "p"], tests))
        return View(self.title, [*self.facts, rows_fact(self.n, self.dropped)], grids, self._notes())

    def conclusion(self) -> str:
        if not self.coding.columns:
            estimate, ends = words.interval(self.coef["Intercept"], *self.ci["Intercept"])
            return f"The intercept is {estimate}, with a {self.percent} interval of {ends}."
        sides, unclear, kind = dict[str, list[str]](), [], (self.ratio or "slope").lower()
        for name, label in zip(self.coding.columns, self.coding.labels, strict=True):
            if self.ci[name][0] <= 0 <= self.ci[name][1]:
                unclear.append(label)
            else:
                estimate, ends = self._effect(name)
                sides.setdefault("rises" if self.coef[name] > 0 else "falls", []).append(
                    f"{label}, {kind} {estimate} {ends}"
                )
        response = self.observed.label.removesuffix(" (rate)")
        sentences = [
            f"The rate of {response} {side} with {apa.series(texts[:_IN_A_SENTENCE])}"
            + (f"; and with {len(texts) - _IN_A_SENTENCE} more." if len(texts) > _IN_A_SENTENCE else ".")
            for side, texts in sides.items()
        ]
        sentences += [f"The brackets hold {self.percent} intervals."] * bool(sides)
        if unclear:
            sentences.append(f"For {apa.listed(unclear)}, the {self.percent} interval leaves the direction open.")
        return " ".join(sentences)

    def plots(self) -> Plots:
        from jeffreys.linear import plots

        caption = "Each slope with its interval, on the scale of the link."
        labels = f"estimate and {self.percent} {self._kind} interval", f"Estimate ({_LINKS[self.family]})"
        slopes = plots.of_slopes(self.title, self.coef, self.ci, self.se, caption, *labels)
        terms = sorted(self.tests, key=lambda term: self.tests[term].p)
        return slopes | plots.of_rows(self.observed, terms, is_normal=False)

    @property
    def _kind(self) -> str:
        return "Wald" if self.method == "wald" else "profile"

    def _notes(self) -> list[str]:
        if not self.separating:
            return []
        advice = " Wald intervals and tests are unreliable here; use the profile." if self.method == "wald" else ""
        return [
            f"The data are separated by {checks.listing(self.separating)}: {self.separated:,} of the {self.n:,} rows "
            "can be predicted perfectly, so maximum likelihood has no finite estimate. The prior keeps these "
            f"estimates finite, and the far limit of such a term depends on it.{advice}"
        ]


def _digits(log_ratio: float) -> int:
    """Enough to tell the ratio from 1."""
    return min(6, max(3, 2 - math.floor(math.log10(abs(log_ratio) + 1e-300))))

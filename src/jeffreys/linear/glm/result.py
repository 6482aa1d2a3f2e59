"""The result of fitting a generalised linear model."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from jeffreys import checks
from jeffreys.numerics.blocks import Floats
from jeffreys.options import FileOptions
from jeffreys.results import apa, words
from jeffreys.results.display import Columns, Result, View, grid_of
from jeffreys.results.words import rows_fact

if TYPE_CHECKING:
    from jeffreys.plots.layout import Plot


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class GlmFit(Result):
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
        dispersion: How many times the model's variance the counts are taken to have.
        df: The degrees of freedom of each coefficient's dispersion; infinite unless it is estimated.
        covariance: Of the coefficients, in the order of `coef`. Its diagonal is the square of `se`.
        separating: Terms that together separate the data, with none to spare. Empty if nothing does.
        separated: How many rows they predict perfectly.
        corrected_intercept: The intercept with which predicted and observed events agree. `predict` uses it.
        n: The rows used.
        dropped: The rows left out for a missing value.
    """

    title: str
    family: str
    method: str
    level: float
    coef: Mapping[str, float]
    se: Mapping[str, float]
    ci: Mapping[str, tuple[float, float]]
    statistic: Mapping[str, float]
    p: Mapping[str, float]
    dispersion: float
    df: Mapping[str, float]
    covariance: Floats
    separating: tuple[str, ...]
    separated: int
    corrected_intercept: float
    n: int
    dropped: int
    facts: Sequence[tuple[str, str]]
    predictor: Callable[[Any, FileOptions, bool], Floats]

    def predict(self, data: Any = None, *, corrected: bool = True, **file: Unpack[FileOptions]) -> Floats:
        """The probability of an event, or the expected count, for each row of `data` or of the fitted data.

        A row with a missing predictor gives NaN, and so does a row that the fit dropped. The prior pulls
        predictions towards one half, or upwards for counts. The `corrected` intercept undoes that on average.

        References:
            Puhr, Heinze, Nold, Lusa and Geroldinger (2017), doi:10.1002/sim.7273.
        """
        return self.predictor(data, file, corrected)

    @property
    def ratio(self) -> str | None:
        """What the exponential of a slope is called, where it has a meaning."""
        return {"binomial": "Odds ratio", "poisson": "Rate ratio"}.get(self.family)

    def _by_coefficient(self) -> dict[str, Mapping[str, Any]]:
        return {"coef": self.coef, "se": self.se, "ci": self.ci, "statistic": self.statistic, "p": self.p}

    def columns(self) -> Columns:
        columns: Columns = {"coefficient": np.array(list(self.coef), object)}
        for name, column in self._by_coefficient().items():
            values = np.array(list(column.values()))
            columns |= {"lower": values[:, 0], "upper": values[:, 1]} if name == "ci" else {name: values}
        return columns | {
            "n": self.n,
            "dropped": self.dropped,
            "excluded": self.excluded,
            "dispersion": self.dispersion,
        }

    def to_dict(self) -> dict[str, Any]:
        """The fit as Python values, with a mapping by coefficient for each of its estimates."""
        scalars = (
            "family",
            "method",
            "level",
            "dispersion",
            "corrected_intercept",
            "separated",
            "n",
            "dropped",
            "excluded",
        )
        estimates = {name: dict(column) for name, column in self._by_coefficient().items()}
        return estimates | {"separating": list(self.separating)} | {name: getattr(self, name) for name in scalars}

    def apa(self) -> str:
        def clause(name: str) -> str:
            estimate, limits = words.interval(self.coef[name], *self.ci[name])
            null = "χ²(1)" if math.isinf(self.df[name]) else f"F(1, {round(self.df[name], 1):.10g})"
            test = f"{null} = {apa.statistic(self.statistic[name])}, {apa.p_value(self.p[name])}"
            return f"b = {estimate} for {name}, {100 * self.level:.10g}% CI {limits}, {test}"

        method = f"Firth's method, with {'Wald' if self.method == 'wald' else 'profile'} intervals"
        if self.dispersion != 1:
            method += f" and a dispersion of {words.number(self.dispersion)}"
        slopes = apa.series([clause(name) for name in list(self.coef)[1:] or self.coef])
        return f"{apa.opening(self.title)} ({method}; {words.counted(self.n, 'row')}) gave {slopes}."

    def view(self) -> View:
        estimates = [words.interval(self.coef[name], *limits) for name, limits in self.ci.items()]
        cells = {
            "Coefficient": list(self.coef),
            "Estimate": [estimate for estimate, _ in estimates],
            "SE": list(map(words.number, self.se.values())),
            f"{100 * self.level:.10g}% interval": [interval for _, interval in estimates],
            "p": list(map(words.chance, self.p.values())),
        }
        if self.ratio:
            cells[self.ratio] = ["", *(words.from_log(slope, _digits(slope)) for slope in list(self.coef.values())[1:])]
        return View(self.title, [*self.facts, rows_fact(self.n, self.dropped)], [grid_of(cells)], self._notes())

    def conclusion(self) -> str:
        slopes, level = list(self.coef)[1:], f"{100 * self.level:.10g}%"
        if not slopes:
            estimate, ends = words.interval(self.coef["Intercept"], *self.ci["Intercept"])
            return f"The intercept is {estimate}, with a {level} interval of {ends}."
        sides = {"above": [s for s in slopes if self.ci[s][0] > 0], "below": [s for s in slopes if self.ci[s][1] < 0]}
        parts = [f"lies {side} zero for {checks.listing(names)}" for side, names in sides.items() if names]
        if unclear := len(slopes) - sum(map(len, sides.values())):
            parts.append(f"includes zero for {unclear:,} of {words.counted(len(slopes), 'slope')}")
        return f"The {level} interval {'; it '.join(parts)}."

    def plots(self) -> "dict[str, Plot]":
        from jeffreys.linear.glm import plots

        return plots.of_glm(self)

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

"""The results of `jf.paradox`."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from jeffreys import checks
from jeffreys.numerics.blocks import Floats
from jeffreys.results import words
from jeffreys.results.display import Columns, Grid, Plots, Result, Value, View, plain


@dataclass(frozen=True, repr=False, eq=False)
class Calibration(Result):
    """The prior width at which the Villa–Walker test has Type I error `alpha`."""

    alpha: Value
    threshold: Value
    """H0 is rejected when P(H0 | x) falls below this."""
    sigma: Value
    """The prior standard deviation under H1, in standard errors."""
    sigma_max: Value
    """The σ beyond which H0 is rejected whatever the data."""
    null_prior: Value
    """The prior probability of H0 at `sigma`."""
    ceiling: Value
    """The largest P(H0 | x) that any data can give."""

    def scale(self, n: ArrayLike) -> Value:
        """The prior standard deviation of effect/sd for `n` observations: σ/√n."""
        return plain(self.sigma / np.sqrt(checks.count("n", n, 1)))

    def columns(self) -> Columns:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    def view(self) -> View:
        rows = zip(*(np.ravel(column)[:50] for column in np.broadcast_arrays(*self.columns().values())), strict=True)
        cells = [[*map(words.given, row[:2]), *(words.number(value, 5) for value in row[2:])] for row in rows]
        return View(
            "Villa–Walker calibration",
            grids=[Grid(["α", "threshold", "σ", "σ_max", "P(H0)", "largest P(H0 | x)"], cells, labels=0)],
            notes=[
                "With this σ, rejecting H0 when P(H0 | x) is below the threshold has Type I error α. σ is in standard "
                "errors: for n observations, the prior standard deviation of effect/sd is σ/√n.",
                "The decision is exactly the classical test at level α. P(H0 | x) never exceeds the last column, so it "
                "cannot express support for H0. The Bayes factor can.",
            ],
        )

    def conclusion(self) -> str:
        if np.ndim(self.sigma):
            return "Each Type I error α has one prior standard deviation σ that gives it."
        return (
            f"With a prior standard deviation of {words.number(self.sigma, 4)} standard errors, rejecting H0 when its "
            f"probability falls below {words.given(self.threshold)} has a Type I error of {words.given(self.alpha)}."
        )

    def plots(self) -> Plots:
        from jeffreys.paradox import plots

        return plots.of_calibration(self)


@dataclass(frozen=True, repr=False, eq=False)
class RuleTable(Result):
    """P(H0 | x) under each rule for the prior probability of H0, as the prior widens or the sample grows."""

    x: float
    p_value: float
    sigma: Floats
    n: Floats | None
    scale: float
    log_bf10: Floats
    p_null: dict[str, Floats]
    """By rule."""
    regimes: dict[str, str]
    """By rule."""

    def columns(self) -> Columns:
        sizes = {} if self.n is None else {"n": self.n}
        chances = {f"p_null_{rule}": values for rule, values in self.p_null.items()}
        return {"x": self.x, "p_value": self.p_value, **sizes, "sigma": self.sigma, "log_bf10": self.log_bf10} | chances

    def view(self) -> View:
        columns = {} if self.n is None else {"n": list(map(words.given, self.n))}
        columns |= {"σ": list(map(words.number, self.sigma)), "BF01": list(map(words.from_log, -self.log_bf10))}
        columns |= {rule: list(map(words.chance, values)) for rule, values in self.p_null.items()}
        growing = "the prior widens" if self.n is None else f"n grows (σ = {words.number(self.scale)}·√n)"
        meanings = {
            "paradox": "P(H0 | x) tends to 1 whatever the data",
            "incoherent": "P(H0) tends to 0, yet P(H0 | x) stays positive",
            "coherent": "P(H0) and P(H0 | x) both tend to 0 whatever the data",
        }
        return View(
            f"The Jeffreys–Lindley paradox at x = {words.number(self.x)} (two-sided p = {words.chance(self.p_value)})",
            grids=[
                Grid(list(columns), list(zip(*columns.values(), strict=True)), f"P(H0 | x) by rule, as {growing}:", 0),
                Grid(
                    ["rule", "regime", "as σ grows"], [[r, k, meanings[k]] for r, k in self.regimes.items()], labels=3
                ),
            ],
        )

    def conclusion(self) -> str:
        return (
            f"The same p-value of {words.chance(self.p_value)} gives H0 a probability that depends on the size of the "
            "sample, the width of the prior, and the rule for the prior probability of H0."
        )

    def plots(self) -> Plots:
        from jeffreys.paradox import plots

        return plots.of_table(self)

"""The results of `jf.design`."""

import math
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jeffreys.design.inputs import Effects
from jeffreys.hypothesis.planning import Plan
from jeffreys.numerics.blocks import Mask
from jeffreys.results import words
from jeffreys.results.display import Columns, Grid, Plots, Result, Value, View, plain

_ROWS_SHOWN = 40
_PERCENTILES = (5, 25, 50, 75, 95)


class Outcomes(Result):
    """The chances of each outcome of a design. H1 is the right answer where the effect lies inside it, else H0."""

    settings: Plan
    effects: Effects
    p_h1: Value
    p_h0: Value
    p_compelling: Value
    p_misleading: Value

    @property
    def effect(self) -> Value:
        """The true effect; NaN where it is a distribution."""
        return plain(self.effects.shown)

    @property
    def truth(self) -> str:
        """One true effect in words."""
        return self.effects.summary or f"{self.settings.symbol} = {words.given(self.effect)}"

    def options(self) -> Columns:
        """The test and its options that are set."""
        given = {name: value for name, value in asdict(self.settings).items() if value is not None}
        return {"test": self.settings.name} | {name: str(v) if np.ndim(v) else v for name, v in given.items()}

    @property
    def p_inconclusive(self) -> Value:
        """The chance that neither Bayes factor reaches the threshold."""
        return plain(np.maximum(1 - self.p_h1 - self.p_h0, 0))

    def chances(self) -> Columns:
        """The five chances by name."""
        return {
            name: getattr(self, name) for name in ("p_h1", "p_h0", "p_inconclusive", "p_compelling", "p_misleading")
        }

    def conclusion(self) -> str:
        return (
            f"If the true effect is {self.truth}, the chance of a Bayes factor of at least "
            f"{words.given(self.settings.threshold)} is {words.percent(self.p_compelling)} for the right hypothesis "
            f"and {words.percent(self.p_misleading)} for the wrong one."
        )


@dataclass(frozen=True, repr=False, eq=False)
class Power(Outcomes):
    """A design with a fixed n. `n` and `effect` keep the shapes they were given; the chances are broadcast."""

    settings: Plan
    effects: Effects
    n: Value
    p_h1: Value
    """The chance that BF10 ≥ threshold."""
    p_h0: Value
    """The chance that BF01 ≥ threshold."""
    p_compelling: Value
    """The chance of reaching the threshold for the right hypothesis."""
    p_misleading: Value
    """The chance of reaching it for the wrong one."""
    t_h1: Value
    """BF10 ≥ threshold from this t up, measured in the direction of H1; inf if no t gets there, and NaN for counts."""
    t_h0: Value
    """BF01 ≥ threshold from this t down; −inf if no t gets there."""
    alpha: Value
    """The chance of BF10 ≥ threshold where there is no effect."""
    target: Value = None
    """The power for which `n` is the smallest that suffices, if it was found that way."""

    def columns(self) -> Columns:
        given = {"n": self.n, "effect": self.effect} | ({} if self.target is None else {"power": self.target})
        return given | self.options() | self.chances() | {"t_h1": self.t_h1, "t_h0": self.t_h0, "alpha": self.alpha}

    def view(self) -> View:
        given = {"n": self.n} | ({} if self.effects.summary else {"effect": self.effect})
        given |= {"power": self.target} if np.ndim(self.target) else {}
        arrays = np.broadcast_arrays(*given.values(), self.p_h1, self.p_h0, self.p_inconclusive, self.alpha, self.t_h0)
        rows = []
        for *inputs, p_h1, p_h0, neither, alpha, t_h0 in zip(*(a.flat[:_ROWS_SHOWN] for a in arrays), strict=True):
            for_h0 = "impossible" if t_h0 == -math.inf else _share(p_h0)
            rows.append([*map(words.given, inputs), _share(p_h1), for_h0, _share(neither), words.number(alpha)])
        more = f" (the first {_ROWS_SHOWN} of {arrays[0].size:,} designs)" if arrays[0].size > _ROWS_SHOWN else ""
        outcomes, facts = self.settings.outcomes(), self.settings.facts()
        grid = Grid(
            [*given, *outcomes, "α"], rows, f"The chance of each outcome, with n {self.settings.unit}{more}:", 0
        )
        if self.effects.summary:  # H0 may be right in part of it, so no one outcome is the compelling one
            chances = ", ".join(map(_share, np.ravel(self.p_compelling)[:_ROWS_SHOWN]))
            facts += [("True effect", self.truth), ("Compelling", f"with a chance of {chances}")]
        exactly = f"A result is significant at level α exactly when {outcomes[0]}."
        notes = [exactly if self.settings.follows_p_value else f"α is the chance of {outcomes[0]} without an effect."]
        # Under a lopsided prior, data that cannot reach the threshold on one side may do so on the other.
        never_h1 = np.isposinf(self.t_h1) & (self.alpha == 0)
        for impossible, outcome in zip((never_h1, np.isneginf(self.t_h0)), outcomes, strict=False):
            if impossible.any():
                n = words.given(np.extract(impossible, self.n).max())
                notes.append(f"With n = {n}, no data can give {outcome}. That needs a larger n or a lower threshold.")
        if self.target is None:
            return View("Power of a fixed design", facts, [grid], notes)
        chance = "the power shown" if np.ndim(self.target) else f"a chance of at least {words.given(self.target)}"
        facts.append(("Target", f"Compelling evidence for the true hypothesis, with {chance}"))
        if not np.ndim(self.n):
            facts.append(("Smallest n", f"{self.n:,} {self.settings.unit}"))
        return View("Sample size", facts, [grid], notes)

    def conclusion(self) -> str:
        if not np.ndim(self.p_h1):
            return f"The design has n = {words.given(self.n)} {self.settings.unit}. {super().conclusion()}"
        low, high = (words.chance(end.reduce(self.p_compelling, axis=None)) for end in (np.fmin, np.fmax))
        designs = words.counted(self.p_h1.size, "design")
        return f"Over {designs}, the chance of compelling evidence runs from {low} to {high}."

    def plots(self) -> Plots:
        from jeffreys.design import plots

        return plots.of_power(self)


@dataclass(frozen=True, repr=False, eq=False)
class SequentialDesign(Outcomes):
    """Simulated studies that stop at the threshold."""

    settings: Plan
    effects: Effects
    looks: NDArray[np.int64]
    """The n at each look."""
    step: int
    seed: int
    n: NDArray[np.int64]
    """Each study's final n."""
    outcome: NDArray[np.int8]
    """For each study 1 if it stopped for H1, -1 if for H0, and 0 if it ended inconclusive."""
    is_real: Mask
    """For each study or for all, whether H1 is the right answer."""

    @property
    def studies(self) -> int:
        """How many were simulated."""
        return len(self.n)

    @property
    def p_h1(self) -> float:
        """The share of studies that stopped for H1."""
        return float(np.mean(self.outcome == 1))

    @property
    def p_h0(self) -> float:
        """The share that stopped for H0."""
        return float(np.mean(self.outcome == -1))

    @property
    def p_compelling(self) -> float:
        """The share that stopped for the right hypothesis."""
        return float(np.mean(self.outcome == np.where(self.is_real, 1, -1)))

    @property
    def p_misleading(self) -> float:
        """The share that stopped for the wrong one."""
        return float(np.mean(self.outcome == np.where(self.is_real, -1, 1)))

    @property
    def p_inconclusive(self) -> float:
        return float(np.mean(self.outcome == 0))

    @property
    def mean_n(self) -> float:
        """The mean of the final n."""
        return float(self.n.mean())

    @property
    def errors(self) -> dict[str, float]:
        """The Monte Carlo standard error of each chance and of `mean_n`, by name.

        A chance's error is its posterior sd under Jeffreys's prior, so an outcome that never came up still has one.
        """
        shares = {name: (p * self.studies + 0.5) / (self.studies + 1) for name, p in self.chances().items()}
        errors = {name: math.sqrt(p * (1 - p) / (self.studies + 2)) for name, p in shares.items()}
        return errors | {"mean_n": float(self.n.std()) / math.sqrt(self.studies - 1) if self.studies > 1 else math.nan}

    def columns(self) -> Columns:
        given = {"effect": self.effect, "n_min": self.looks[0], "n_max": self.looks[-1], "step": self.step}
        given |= self.options() | {"studies": self.studies, "seed": self.seed}
        errors = {f"{name}_error": error for name, error in self.errors.items()}
        spread = {f"n_percentile_{percent}": n for percent, n in self._percentiles().items()}
        return given | self.chances() | {"mean_n": self.mean_n} | errors | spread

    def view(self) -> View:
        first, last, errors = self.looks[0], self.looks[-1], self.errors
        looks = f"From n = {first:,} to {last:,} {self.settings.unit}, in steps of {self.step:,}"
        facts = [
            *self.settings.facts(),
            ("True effect", self.truth),
            ("Looks", looks if last > first else f"One, at n = {first:,} {self.settings.unit}"),
            ("Simulated", f"{self.studies:,} {'study' if self.studies == 1 else 'studies'}, seed {self.seed}"),
            ("Mean final n", f"{words.number(self.mean_n)} ± {words.number(errors['mean_n'], 2)}"),
        ]
        roles = [" (compelling)", " (misleading)"][:: 1 if self.is_real.all() else -1]
        roles = ["", ""] if self.is_real.any() != self.is_real.all() else roles
        rows = [
            [outcome + role, f"{getattr(self, name):.4f}", words.number(errors[name], 2)]
            for outcome, role, name in zip(self.settings.outcomes(), [*roles, ""], self.chances(), strict=False)
        ]
        spread = self._percentiles()
        grids = [
            Grid(["outcome", "share", "Monte Carlo error"], rows),
            Grid(["percentile", *map(str, spread)], [["final n", *map(words.given, spread.values())]]),
        ]
        return View("Sequential design", facts, grids)

    def conclusion(self) -> str:
        return (
            f"{super().conclusion()} A study ends after {words.number(self.mean_n)} {self.settings.unit} on average, "
            f"and {self.looks[-1]:,} at most."
        )

    def plots(self) -> Plots:
        from jeffreys.design import plots

        return plots.of_sequential(self)

    def _percentiles(self) -> dict[int, Any]:
        return dict(zip(_PERCENTILES, np.percentile(self.n, _PERCENTILES, method="inverted_cdf"), strict=True))


def _share(chance: float) -> str:
    return "< 0.0001" if chance < 1e-4 else words.chance(chance)

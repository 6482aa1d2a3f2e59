"""Several models compared on the same data: named ones, or ones made of a formula's terms."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from jeffreys import checks
from jeffreys.numerics.blocks import Floats, Indices
from jeffreys.results import apa, words
from jeffreys.results.by_name import ByName
from jeffreys.results.display import Columns, DataFrame, Grid, Plots, Result, View, as_frame, grid_of, unlogged
from jeffreys.results.words import rows_fact

_SHOWN_MODELS = 10


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Comparison(Result):
    """Bayes factors and posterior probabilities of several models. Each array has one element for each model.

    Attributes:
        title: What was compared.
        names: The name of each model.
        log_bf: Its log Bayes factor against the `reference` model.
        log_prior: The log of its prior probability.
        reference: The name of the model that the Bayes factors are against.
        error: The standard error of each `log_bf`, where sampling was needed.
        n: The rows used.
        dropped: The rows left out, of all models alike, for a missing value.
        facts: Labelled lines for the display, such as the priors.
        notes: Sentences that end the display.
    """

    title: str
    names: Sequence[str]
    log_bf: Floats
    log_prior: Floats
    reference: str
    error: Floats | None = None
    n: int
    dropped: int = 0
    facts: Sequence[tuple[str, str]] = ()
    notes: Sequence[str] = ()

    def log_bf10(self, model: Any, against: Any = None) -> float:
        """The log Bayes factor of `model` against the reference model, or `against` another."""
        return self._log_bf(model) - (0.0 if against is None else self._log_bf(against))

    def bf10(self, model: Any, against: Any = None) -> float:
        """The Bayes factor of `model` against another, by default the reference. Beyond 1e308 it is inf."""
        return float(unlogged(self.log_bf10(model, against)))

    def _log_bf(self, model: Any) -> float:
        return ByName[float](self.names, self.log_bf.tolist(), "model")[model]

    @cached_property
    def log_posterior(self) -> Floats:
        """The log of each model's posterior probability."""
        return self.log_bf + self.log_prior - self._log_total()

    def _log_total(self) -> float:
        """The log of prior probability times Bayes factor, summed over all models."""
        return float(np.logaddexp.reduce(self.log_bf + self.log_prior))

    @cached_property
    def prior(self) -> Mapping[str, float]:
        """Each model's prior probability."""
        return ByName(self.names, np.exp(self.log_prior).tolist(), "model")

    @cached_property
    def posterior(self) -> Mapping[str, float]:
        """Each model's posterior probability."""
        return ByName(self.names, np.exp(self.log_posterior).tolist(), "model")

    @cached_property
    def ranking(self) -> Indices:
        """The models' positions, the most probable first."""
        return np.argsort(-(self.log_bf + self.log_prior), kind="stable")

    @property
    def best(self) -> str:
        """The name of the most probable model."""
        return self.names[int(self.ranking[0])]

    def top(self, k: int = 5) -> DataFrame:
        """The `k` most probable models. `log_bf_best` is the log Bayes factor against the first of them."""
        return as_frame(self.model_columns(checks.whole("k", k, 1)))

    def model_columns(self, k: int | None = None) -> Columns:
        """The columns of `top`, by default for every listed model."""
        order = self.ranking[:k]
        columns = {
            "model": np.array([self.names[index] for index in order], object),
            "log_bf10": self.log_bf[order],
            "log_bf_best": self.log_bf[order] - self.log_bf[order[0]],
            "prior": np.exp(self.log_prior[order]),
            "posterior": np.exp(self.log_posterior[order]),
        }
        return columns if self.error is None else columns | {"error": self.error[order]}

    def columns(self) -> Columns:
        return self.model_columns() | {"n": self.n, "dropped": self.dropped, "excluded": self.excluded}

    def view(self) -> View:
        return View(self.title, [*self.facts, rows_fact(self.n, self.dropped)], self.grids(), self.notes)

    def conclusion(self) -> str:
        best, *others = self.ranking[:2]
        chances = [words.chance(chance) for chance in np.exp(self.log_posterior[self.ranking[:2]])]
        sentence = f"The most probable model is “{self.best}”, with a posterior probability of {chances[0]}."
        for other in others:
            sentence += (
                f" The next is “{self.names[other]}”, with {chances[1]}. The Bayes factor of the first against the "
                f"next is {words.from_log(self.log_bf[best] - self.log_bf[other])}."
            )
        return sentence

    def plots(self) -> Plots:
        from jeffreys.comparison import plots

        return plots.of_models(self)

    def apa(self) -> str:
        best, rival, odds = self._lead()
        return (
            f"{apa.opening(self.title)} ({self.sample_size()}; {self._counted()}) found {self._in_words(best)} the "
            f"most probable, BF = {odds} against the next, {self._in_words(rival)}."
        )

    def _lead(self) -> tuple[int, int, str]:
        """The two most probable models, and the Bayes factor of the first against the second as a paper gives it."""
        best, rival = int(self.ranking[0]), int(self.ranking[:2][-1])
        return best, rival, apa.ratio(self.log_bf[best] - self.log_bf[rival])

    def sample_size(self) -> str:
        """What was sampled, as a paper counts it."""
        return f"N = {self.n:,}"

    def _in_words(self, model: int) -> str:
        return f"the {self.names[int(model)]} model"

    def grids(self) -> list[Grid]:
        """The tables of the display. A subclass adds its own."""
        shown = self.model_columns(_SHOWN_MODELS)
        cells = {
            "Model": list(shown["model"]),
            "P(M)": list(map(_chance_of_log, self.log_prior[self.ranking[:_SHOWN_MODELS]])),
            "P(M|data)": list(map(words.chance, shown["posterior"])),
            "BF10": list(map(words.from_log, shown["log_bf10"])),
            "BF to best": list(map(words.from_log, shown["log_bf_best"])),
        }
        if self.error is not None and np.any(self.error):
            cells["Error"] = [f"{words.number(100 * error, 1)}%" for error in shown["error"]]
        which = "Models" if self.count <= _SHOWN_MODELS else f"The best {len(shown['model'])} of {self._counted()}"
        return [grid_of(cells, f"{which}; BF10 is against the {self.reference} model")]

    @property
    def count(self) -> int:
        """How many models were compared."""
        return len(self.names)

    def _counted(self) -> str:
        return f"{self.count:,} models" if self.count < 10**12 else f"2^{self.count.bit_length() - 1} models"


def _chance_of_log(log_chance: float) -> str:
    return words.chance(np.exp(log_chance)) if log_chance > -1 else words.from_log(log_chance)

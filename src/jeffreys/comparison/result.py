"""Several models compared on the same data: named ones, or ones made of a formula's terms."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from jeffreys import checks
from jeffreys.errors import InputError
from jeffreys.numerics.blocks import Floats
from jeffreys.results import apa, words
from jeffreys.results.display import Columns, Grid, Result, View, as_frame, unlogged

if TYPE_CHECKING:
    import pandas as pd

T = TypeVar("T")
NULL_MODEL = "null"
_SHOWN_MODELS = 10
_SHOWN_TERMS = 40


class ByName(Mapping[str, T], Generic[T]):
    """Values by the name of a term or model. Backticks, spaces and the order within "a:b" do not matter."""

    def __init__(self, names: Iterable[str], values: Iterable[T], kind: str = "term") -> None:
        self._values, self._kind = dict(zip(names, values, strict=True)), kind

    def __getitem__(self, name: str) -> T:
        if isinstance(name, str) and name in self._values:
            return self._values[name]
        matches = [known for known in self._values if _parts(known) == _parts(name)]
        if len(matches) != 1:
            known = f"{checks.hint(name, self)} There are {checks.listing(self)}."
            raise UnknownNameError(f"There is no {self._kind} {name!r}.{known}")
        return self._values[matches[0]]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return repr(self._values)


class UnknownNameError(InputError, KeyError):
    """A `KeyError` too, so that `in` and `get` work on a `ByName`."""

    __str__ = InputError.__str__


def _parts(name: object) -> list[str]:
    return sorted("".join(str(name).replace("`", "").split()).split(":"))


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
        """The same Bayes factor, not in logs. Beyond 1e308 it is inf."""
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
    def ranking(self) -> NDArray[np.intp]:
        """The models' positions, the most probable first."""
        return np.argsort(-(self.log_bf + self.log_prior), kind="stable")

    @property
    def best(self) -> str:
        """The name of the most probable model."""
        return self.names[int(self.ranking[0])]

    def top(self, k: int = 5) -> "pd.DataFrame":
        """The `k` most probable models. `log_bf_best` is the log Bayes factor against the first of them."""
        return as_frame(self.model_columns(int(checks.single("k", checks.count("k", k, 1)))))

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
        return self.model_columns() | {"n": self.n, "dropped": self.dropped}

    def view(self) -> View:
        return View(self.title, [*self.facts, rows_fact(self.n, self.dropped)], self.grids(), self.notes)

    def apa(self) -> str:
        best, rival = self.ranking[0], self.ranking[:2][-1]
        odds = apa.ratio(self.log_bf[best] - self.log_bf[rival])
        return (
            f"{apa.opening(self.title)} ({words.counted(self.n, 'row')}; {self._counted()}) found the {self.best} "
            f"model the most probable, BF = {odds} against the next, the {self.names[int(rival)]} model."
        )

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


class TermModels(Sequence[str]):
    """The names of models that are sets of terms, made only when asked for.

    Attributes:
        terms: The terms that a model may hold, with interactions as "a:b".
        included: For each model, a row that says which of them it holds.
        always: The terms in every model, the null model too.
    """

    def __init__(self, terms: Sequence[str], included: NDArray[np.bool_], always: Sequence[str] = ()) -> None:
        self.terms, self.included, self.always = tuple(terms), included, tuple(always)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return TermModels(self.terms, self.included[index], self.always)
        return " + ".join(self.terms[term] for term in np.flatnonzero(self.included[index])) or NULL_MODEL

    def __len__(self) -> int:
        return len(self.included)

    def row(self, model: Any) -> NDArray[np.bool_]:
        """Which terms `model` holds. It is a list of terms, or a name such as "a + b"."""
        known = ByName((*self.terms, *self.always), range(len(self.terms) + len(self.always)))
        if isinstance(model, str):
            model = [model] if model in known else [] if model == NULL_MODEL else model.split(" + ")
        if not isinstance(model, Iterable):
            raise InputError(f"A model is a list of terms, such as {list(self.terms[:2])}, not {model!r}.")
        return np.isin(np.arange(len(self.terms)), [known[term] for term in model])


class TermEvidence(NamedTuple):
    """Each term's probability before and after the data, among `models`, and the log of its Bayes factor `label`."""

    models: str
    label: str
    prior: Floats
    posterior: Floats
    log_bf: Floats


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TermComparison(Comparison):
    """A comparison of models that are sets of terms. `log_bf10` takes a list of terms.

    Where there are too many models to list, a subclass lists the best, and overrides `count`, `_log_total`,
    `_log_odds` and `_unlisted`.
    """

    names: TermModels
    reference: str = NULL_MODEL

    @property
    def terms(self) -> tuple[str, ...]:
        """The terms that a model may hold or lack."""
        return self.names.terms

    def _log_bf(self, model: Any) -> float:
        row = self.names.row(model)
        listed = np.flatnonzero((self.names.included == row).all(axis=1))
        return float(self.log_bf[listed[0]]) if listed.size else self._unlisted(row)

    def _unlisted(self, row: NDArray[np.bool_]) -> float:
        name = TermModels(self.terms, row[None])[0]
        raise InputError(f"The model {name!r} was not compared. An interaction needs all the terms that it is made of.")

    def _log_odds(self) -> tuple[Floats, Floats]:
        """Each term's prior and posterior log odds of being in the model."""
        held = self.names.included.T
        return log_odds(self.log_prior, held, ~held), log_odds(self.log_posterior, held, ~held)

    @cached_property
    def _inclusion(self) -> Columns:
        before, after = self._log_odds()
        return {
            "prior_inclusion": np.exp(-np.logaddexp(0, -before)),
            "inclusion": np.exp(-np.logaddexp(0, -after)),
            "log_inclusion_bf": after - before,
        }

    def term_columns(self) -> Columns:
        """Arrays with one element for each term. A subclass adds its own."""
        return dict(self._inclusion)

    @cached_property
    def prior_inclusion(self) -> Mapping[str, float]:
        """Each term's prior probability of being in the model."""
        return ByName(self.terms, self._inclusion["prior_inclusion"].tolist())

    @cached_property
    def inclusion(self) -> Mapping[str, float]:
        """Each term's posterior probability of being in the model."""
        return ByName(self.terms, self._inclusion["inclusion"].tolist())

    @cached_property
    def log_inclusion_bf(self) -> Mapping[str, float]:
        """The log of each term's posterior odds of being in the model, over its prior odds."""
        return ByName(self.terms, self._inclusion["log_inclusion_bf"].tolist())

    def effects(self) -> "pd.DataFrame":
        """One row for each term, with its inclusion probabilities and Bayes factor."""
        return as_frame({"term": np.array(self.terms, object)} | self.term_columns())

    def to_dict(self) -> dict[str, Any]:
        """The models' columns as lists, and the terms' columns as mappings from the term."""
        by_term = {name: dict(zip(self.terms, v.tolist(), strict=True)) for name, v in self.term_columns().items()}
        return super().to_dict() | by_term

    def apa(self) -> str:
        terms = apa.series([self._term_clause(index) for index in self._shown_terms()])
        which = "" if len(self.terms) <= _SHOWN_TERMS else f" for the {_SHOWN_TERMS} best supported terms"
        return f"{super().apa()} Averaged over {self.term_evidence().models}{which}, there was {terms}."

    def term_evidence(self) -> TermEvidence:
        """The evidence for each term that sentences and plots report."""
        prior, posterior, log_bf = self._inclusion.values()
        return TermEvidence("all models", "Inclusion BF", prior, posterior, log_bf)

    def _term_clause(self, index: int) -> str:
        log_bf = self.term_evidence().log_bf[index]
        evidence = f"{words.strength(log_bf)} evidence {'against' if log_bf < 0 else 'for'} {self.terms[index]}"
        return f"{evidence}, {apa.bayes_factor(log_bf, ('BFincl', 'BFexcl'))}"

    def _shown_terms(self) -> list[int]:
        if len(self.terms) <= _SHOWN_TERMS:
            return list(range(len(self.terms)))
        return list(np.argsort(-self.term_evidence().log_bf, kind="stable")[:_SHOWN_TERMS])

    def grids(self) -> list[Grid]:
        cells, caption = self.term_cells(), "Terms"
        if len(self.terms) > _SHOWN_TERMS:
            best = self._shown_terms()
            cells = {name: [column[index] for index in best] for name, column in cells.items()}
            caption = f"The {_SHOWN_TERMS} best supported of {len(self.terms):,} terms"
        return [*super().grids(), grid_of(cells, caption)]

    def term_cells(self) -> dict[str, list[str]]:
        """The displayed table of terms, by column. A subclass adds its own."""
        return {
            "Term": list(self.terms),
            "P(incl)": list(map(words.chance, self.prior_inclusion.values())),
            "P(incl|data)": list(map(words.chance, self.inclusion.values())),
            "BF incl": list(map(words.from_log, self.log_inclusion_bf.values())),
        }


def log_odds(log_weights: Floats, first: NDArray[np.bool_], second: NDArray[np.bool_]) -> Floats:
    """For each row of the masks, the log of the `first` models' total weight over the `second` models'."""
    above, below = (np.logaddexp.reduce(np.where(mask, log_weights, -np.inf), axis=-1) for mask in (first, second))
    return above - below


def grid_of(cells: Mapping[str, Sequence[str]], caption: str = "") -> Grid:
    """A table from its columns of formatted cells."""
    return Grid(list(cells), list(zip(*cells.values(), strict=True)), caption)


def rows_fact(n: int, dropped: int) -> tuple[str, str]:
    """The line that counts the rows used and dropped."""
    return "Data", words.counted(n, "row") + (f"; {dropped:,} dropped for missing values" if dropped else "")


def _chance_of_log(log_chance: float) -> str:
    return words.chance(np.exp(log_chance)) if log_chance > -1 else words.from_log(log_chance)

"""A comparison of the models that a formula's terms can make."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, cast

import numpy as np
from scipy import special

from jeffreys.comparison.result import Comparison
from jeffreys.errors import InputError
from jeffreys.numerics.blocks import Floats, Mask
from jeffreys.results import apa, words
from jeffreys.results.by_name import ByName
from jeffreys.results.display import Columns, DataFrame, Grid, Plots, as_frame, grid_of

NULL_MODEL = "null"
_SHOWN_TERMS = 40
_TERMS_IN_A_CLAUSE = 4


class TermModels(Sequence[str]):
    """The names of models that are sets of terms, made only when asked for.

    Attributes:
        terms: The terms that a model may hold, with interactions as "a:b".
        included: For each model, a row that says which of them it holds.
        always: The terms in every model, the null model too.
    """

    def __init__(self, terms: Sequence[str], included: Mask, always: Sequence[str] = ()) -> None:
        self.terms, self.included, self.always = tuple(terms), included, tuple(always)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return TermModels(self.terms, self.included[index], self.always)
        return " + ".join(self.terms[term] for term in np.flatnonzero(self.included[index])) or NULL_MODEL

    def __len__(self) -> int:
        return len(self.included)

    def row(self, model: Any) -> Mask:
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
    `_log_odds` and `_log_bf`.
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
        if listed.size:
            return float(self.log_bf[listed[0]])
        name = TermModels(self.terms, row[None])[0]
        raise InputError(f"The model {name!r} was not compared. An interaction needs all the terms that it is made of.")

    def changes_to_best(self, model: int) -> list[str]:
        """What a listed model adds to the best and takes from it. Long lists of terms differ in few places."""
        held, best = self.names.included[[model, self.ranking[0]]]
        return [f"{'+' if held[term] else '−'} {self.terms[term]}" for term in np.flatnonzero(held != best)]

    def _log_odds(self) -> tuple[Floats, Floats]:
        """Each term's prior and posterior log odds of being in the model."""
        held = self.names.included.T
        return log_odds(self.log_prior, held, ~held), log_odds(self.log_posterior, held, ~held)

    @cached_property
    def _inclusion(self) -> Columns:
        before, after = self._log_odds()
        return {
            "prior_inclusion": special.expit(before),
            "inclusion": special.expit(after),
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

    def effects(self) -> DataFrame:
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

    def conclusion(self) -> str:
        """The terms, grouped by their evidence. The best model alone would not say which of its terms have support."""
        log_bf, grades = self.term_evidence().log_bf, dict[str, list[str]]()
        for index in np.argsort(-log_bf, kind="stable").tolist():
            side = "for" if log_bf[index] > 0 else "against"
            is_weak = not abs(log_bf[index]) > np.log(words.EVIDENCE_BANDS[1][0])
            grade = "little evidence for or against" if is_weak else f"{words.strength(log_bf[index])} evidence {side}"
            grades.setdefault(grade, []).append(f"{apa.term(self.terms[index])} (BF = {words.from_log(log_bf[index])})")
        clauses = [f"{grade} an effect of {apa.listed(terms, _TERMS_IN_A_CLAUSE)}" for grade, terms in grades.items()]
        return f"There is {apa.series(clauses)}." if clauses else super().conclusion()

    def tables(self) -> dict[str, DataFrame]:
        return super().tables() | {"Terms": self.effects()}

    def term_evidence(self) -> TermEvidence:
        """The evidence for each term that sentences and plots report."""
        prior, posterior, log_bf = self._inclusion.values()
        return TermEvidence("all models", "Inclusion BF", prior, posterior, log_bf)

    def _term_clause(self, index: int) -> str:
        log_bf = self.term_evidence().log_bf[index]
        evidence = f"{words.strength(log_bf)} evidence {'against' if log_bf < 0 else 'for'}"
        return f"{evidence} {apa.term(self.terms[index])}, {apa.bayes_factor(log_bf, ('BFincl', 'BFexcl'))}"

    def _in_words(self, model: int) -> str:
        held = [apa.term(self.terms[term]) for term in np.flatnonzero(self.names.included[model])]
        return f"the model with {apa.listed(held)}" if held else f"the {NULL_MODEL} model"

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

    def plots(self) -> Plots:
        from jeffreys.comparison import plots

        return plots.of_terms(self)


def log_odds(log_weights: Floats, first: Mask, second: Mask) -> Floats:
    """For each row of the masks, the log of the `first` models' total weight over the `second` models'."""
    above, below = (np.logaddexp.reduce(np.where(mask, log_weights, -np.inf), axis=-1) for mask in (first, second))
    return cast(Floats, above - below)

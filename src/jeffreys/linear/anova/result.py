"""The result of an ANOVA."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from jeffreys.comparison.terms import TermComparison, TermEvidence, log_odds
from jeffreys.results import apa, words
from jeffreys.results.by_name import ByName
from jeffreys.results.display import Columns, Grid, as_dict, as_frame, grid_of

if TYPE_CHECKING:
    import pandas as pd
    from numpy.typing import NDArray

_SHOWN_PAIRS = 30


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Anova(TermComparison):
    """Every model that holds the parts of its interactions, against the null model of the random terms alone.

    Attributes:
        orthogonal: Whether the design is orthogonal.
        within: For each random factor, the fixed factors that vary within it.
        unpooled: The terms whose evidence allows for unequal variances or a lack of sphericity.
        classical: Each term's F test, as `f`, `df`, `error_df`, `p_value` and `epsilon`; empty if there are none.
        pairs: The columns of `post_hoc`.
        pairs_caption: What the post hoc tests take as their observations.
        contains: For each term, which other terms are interactions that contain it.
    """

    orthogonal: bool
    within: Mapping[str, tuple[str, ...]]
    unpooled: tuple[str, ...]
    classical: Columns
    pairs: Columns
    pairs_caption: str
    contains: "NDArray[np.bool_]"

    @property
    def random_terms(self) -> tuple[str, ...]:
        """The random factors and random slopes, which are in every model."""
        return self.names.always

    @cached_property
    def log_matched_bf(self) -> Mapping[str, float]:
        """Each term's log inclusion Bayes factor over matched models.

        The models that hold the term, but no interaction that contains it, are set against the same models without it.
        """
        included = self.names.included
        with_term = included.T & ~(self.contains @ included.T)
        without = ~included.T & ~(self.contains.T @ ~included.T)
        return ByName(self.terms, log_odds(self.log_bf, with_term, without).tolist())

    def term_evidence(self) -> TermEvidence:
        """Over matched models. Over all models, an interaction lends its evidence to the main effects that it needs."""
        log_bf = np.array(list(self.log_matched_bf.values()))
        after = np.exp(-np.logaddexp(0, -log_bf))
        return TermEvidence("matched models", "Matched BF", np.full(len(log_bf), 0.5), after, log_bf)

    @cached_property
    def f(self) -> Mapping[str, float]:
        """Each term's classical F statistic, or NaN where the design has no exact test of it."""
        return self._classical("f")

    @cached_property
    def p_value(self) -> Mapping[str, float]:
        """The p-value of that test, with the Greenhouse–Geisser correction within subjects."""
        return self._classical("p_value")

    def _classical(self, name: str) -> Mapping[str, float]:
        return ByName(self.terms, self.classical.get(name, np.full(len(self.terms), np.nan)).tolist())

    def post_hoc(self, factor: str | None = None) -> "pd.DataFrame":
        """A default t test of each pair of levels, first minus second, of one factor or of all.

        `log_bf10` is that of the t test alone. `prior_odds` are Westfall's, which allow for the number of pairs, and
        `log_posterior_odds` combines the two. A paired test has `n1` pairs and no `n2`. `pooled` is false where
        each group has its own variance.
        """
        if factor is None:
            return as_frame(self.pairs)
        tested = list(dict.fromkeys(self.pairs["factor"]))
        chosen = self.pairs["factor"] == ByName(tested, tested, "factor with post hoc tests called")[factor]
        return as_frame({name: column[chosen] for name, column in self.pairs.items()})

    def term_columns(self) -> Columns:
        matched = {"log_matched_bf": np.array(list(self.log_matched_bf.values()))}
        return super().term_columns() | matched | self.classical

    def to_dict(self) -> dict[str, Any]:
        """The models' columns as lists, the terms' as mappings from the term, and the post hoc tests."""
        design = {
            "orthogonal": self.orthogonal,
            "random_terms": list(self.random_terms),
            "unpooled": list(self.unpooled),
        }
        return super().to_dict() | design | {"post_hoc": as_dict(self.pairs)}

    def term_cells(self) -> dict[str, list[str]]:
        cells = super().term_cells() | {"BF matched": list(map(words.from_log, self.log_matched_bf.values()))}
        if not self.classical:
            return cells
        return cells | {
            "F": list(map(words.number, self.f.values())),
            "df": list(map(self._df, range(len(self.terms)))),
            "p": list(map(words.chance, self.p_value.values())),
        }

    def _df(self, index: int) -> str:
        sizes = self.classical["df"][index], self.classical["error_df"][index]
        return words.MISSING if np.isnan(sizes[1]) else ", ".join(f"{size:.2f}".removesuffix(".00") for size in sizes)

    def apa(self) -> str:
        sentences = [super().apa()]
        if np.any(np.less(self.classical.get("epsilon", 1), 1)):
            sentences.append("Degrees of freedom within subjects were corrected for sphericity (Greenhouse–Geisser).")
        if self.unpooled:
            sentences.append(f"The evidence for {', '.join(self.unpooled)} was adjusted for unequal variances.")
        return " ".join(sentences)

    def _term_clause(self, index: int) -> str:
        clause, term = super()._term_clause(index), self.terms[index]
        if np.isnan(self.f[term]):
            return clause
        return f"{clause}, F({self._df(index)}) = {apa.statistic(self.f[term])}, {apa.p_value(self.p_value[term])}"

    def grids(self) -> list[Grid]:
        count, caption = len(self.pairs["t"]), self.pairs_caption
        if not count:
            return super().grids()
        shown = {name: column[:_SHOWN_PAIRS] for name, column in self.pairs.items()}
        levels = zip(shown["factor"], shown["first"], shown["second"], strict=True)
        cells = {
            "Pair": [f"{factor}: {first} − {second}" for factor, first, second in levels],
            "t": list(map(words.number, shown["t"])),
            "BF10": list(map(words.from_log, shown["log_bf10"])),
            "Prior odds": list(map(words.number, shown["prior_odds"])),
            "Posterior odds": list(map(words.from_log, shown["log_posterior_odds"])),
        }
        if count > _SHOWN_PAIRS:
            caption += f"; the first {_SHOWN_PAIRS} of {count:,}"
        return [*super().grids(), grid_of(cells, caption)]

    def conclusion(self) -> str:
        # The best model holds every part of its interactions, so it does not say which terms have support.
        clauses = [
            f"{words.strength(log)} evidence {'against' if log < 0 else 'for'} {term} (BF = {words.from_log(log)})"
            for term, log in self.log_matched_bf.items()
        ]
        return f"{super().conclusion()} Among models that differ in one term alone, there is {apa.series(clauses)}."

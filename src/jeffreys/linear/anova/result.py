"""The result of an ANOVA."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import special

from jeffreys import checks
from jeffreys.comparison.terms import TermComparison, TermEvidence, log_odds
from jeffreys.errors import InputError
from jeffreys.linear.anova.follow_up import MOST_POST_HOC_LEVELS, FollowUp
from jeffreys.numerics.blocks import Mask
from jeffreys.options import MEDIUM_SCALE, Alternative
from jeffreys.results import apa, words
from jeffreys.results.by_name import ByName
from jeffreys.results.display import Columns, DataFrame, Grid, Plots, as_dict, as_frame, grid_of

if TYPE_CHECKING:
    from jeffreys.hypothesis.evidence import Evidence

_SHOWN_ROWS = 30
_SHOWN_ESTIMATES = 20


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Anova(TermComparison):
    """Every model that holds the parts of its interactions, against the null model of the random terms alone.

    Attributes:
        orthogonal: Whether the design is orthogonal.
        within: For each random factor, the fixed factors that vary within it.
        unpooled: The terms whose evidence allows for unequal variances or a lack of sphericity.
        classical: Each term's F test and effect sizes, as in `effects`; empty if there are none.
        pairs: The columns of `post_hoc`.
        simple_effects: The post hoc tests at the levels of the option `at`, if it was given.
        follow_up: The cells, from which estimates and contrasts are computed.
        contains: For each term, which other terms are interactions that contain it.
    """

    orthogonal: bool
    within: Mapping[str, tuple[str, ...]]
    unpooled: tuple[str, ...]
    classical: Columns
    pairs: Columns
    simple_effects: Columns
    follow_up: FollowUp
    contains: Mask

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
        after = special.expit(log_bf)
        return TermEvidence("matched models", "Matched BF", np.full(len(log_bf), 0.5), after, log_bf)

    @cached_property
    def f(self) -> Mapping[str, float]:
        """Each term's classical F statistic, or NaN where the design has no exact test of it."""
        return self._classical("f")

    @cached_property
    def p_value(self) -> Mapping[str, float]:
        """The p-value of that test, with the Greenhouse–Geisser correction within subjects."""
        return self._classical("p_value")

    @cached_property
    def partial_eta_squared(self) -> Mapping[str, float]:
        """Each term's sum of squares, as a share of that plus its error's. It is NaN where F is."""
        return self._classical("partial_eta_squared")

    def _classical(self, name: str) -> Mapping[str, float]:
        return ByName(self.terms, self.classical.get(name, np.full(len(self.terms), np.nan)).tolist())

    def post_hoc(self, factor: str | None = None, *, at: str | Sequence[str] | None = None) -> DataFrame:
        """A default t test of each pair of levels, first minus second, of one factor or of all.

        `difference`, with its 95% interval, is in the response's units, and `d` is standardised. `log_bf10` is that of
        the t test alone. `prior_odds` are Westfall's, which allow for the number of pairs, and `log_posterior_odds`
        combines the two. A paired test has `n1` pairs and no `n2`. `pooled` is false where each group has its own
        variance.

        With `at`, these are simple effects: the tests are run on the data at each level of those other factors, which
        get columns of their own.
        """
        factors = None if factor is None else [self.follow_up.factor(factor)]
        if factors and factors[0] not in self.follow_up.paired_factors:
            raise InputError(f"Factors with over {MOST_POST_HOC_LEVELS} levels get no post hoc tests. Use contrast().")
        if at:
            held = list(map(self.follow_up.factor, checks.name_list("at", at)))
            return as_frame(self.follow_up.simple_effects(held, factors))
        return as_frame(self.follow_up.post_hoc(factors) if factors else self.pairs)

    def contrast(
        self,
        factor: str,
        weights: Mapping[Any, float],
        *,
        scale: float = MEDIUM_SCALE,
        alternative: Alternative = "two-sided",
    ) -> "Evidence":
        """A planned contrast: the t test of one weighted mean of a factor's levels against another.

        The weights sum to zero, and a level that is not named has none. The errors are those of `post_hoc`.

        Examples:
            >>> study = jf.anova("rt ~ cue * load", "examples/search.csv", random="id")
            >>> round(study.contrast("load", {2: -1, 4: -1, 8: 2}).statistic, 2)
            8.8
        """
        from jeffreys.linear.anova import contrast

        return contrast.evidence(self, self.follow_up.factor(factor), weights, scale, alternative)

    def estimates(self, *factors: str) -> DataFrame:
        """The estimated marginal mean of each cell of these factors, by default all, with its 95% interval.

        They come from the full model, with equal weights on the other factors and the covariates at their means.
        """
        named = [self.follow_up.factor(part) for name in factors for part in self._parts(name)]
        return as_frame(self.follow_up.estimates(list(dict.fromkeys(named)) or self.follow_up.layout.fixed_factors))

    def _parts(self, name: str) -> Sequence[str]:
        terms = self.follow_up.layout.fixed
        return ByName(self.terms, (term.factors for term in terms)).get(name) or [name]

    def descriptive_columns(self) -> Columns:
        return self.follow_up.descriptives(self.follow_up.layout.fixed_factors)

    def _further_tables(self) -> dict[str, Columns]:
        estimates = self.follow_up.estimates_of_terms()
        return {"Estimates": estimates, "Post hoc": self.pairs, "Simple effects": self.simple_effects}

    def tables(self) -> dict[str, DataFrame]:
        further = {name: as_frame(columns) for name, columns in self._further_tables().items() if _length(columns)}
        return super().tables() | further

    def plots(self) -> Plots:
        from jeffreys.linear.anova import plots

        return super().plots() | plots.of_cells(self)

    def term_columns(self) -> Columns:
        matched = {"log_matched_bf": np.array(list(self.log_matched_bf.values()))}
        return super().term_columns() | matched | self.classical

    def to_dict(self) -> dict[str, Any]:
        """The models' columns as lists, the terms' as mappings from the term, and the other tables."""
        design = {
            "orthogonal": self.orthogonal,
            "random_terms": list(self.random_terms),
            "unpooled": list(self.unpooled),
        }
        tables = self._further_tables() | {"Descriptives": self.descriptive_columns()}
        return super().to_dict() | design | {name.lower().replace(" ", "_"): as_dict(c) for name, c in tables.items()}

    def term_cells(self) -> dict[str, list[str]]:
        return super().term_cells() | {"BF matched": list(map(words.from_log, self.log_matched_bf.values()))}

    def _classical_cells(self) -> dict[str, list[str]]:
        return {
            "Term": list(self.terms),
            "F": list(map(words.number, self.f.values())),
            "df": list(map(self._df, range(len(self.terms)))),
            "p": list(map(words.chance, self.p_value.values())),
            "Partial η²": [_decimals(value, 3) for value in self.classical["partial_eta_squared"]],
            "Partial ω²": [_decimals(value, 3) for value in self.classical["partial_omega_squared"]],
        }

    def _df(self, index: int) -> str:
        sizes = self.classical["df"][index], self.classical["error_df"][index]
        return words.MISSING if np.isnan(sizes[1]) else ", ".join(f"{size:.2f}".removesuffix(".00") for size in sizes)

    def apa(self) -> str:
        sentences = [super().apa()]
        if np.any(np.less(self.classical.get("epsilon", 1), 1)):
            sentences.append("Degrees of freedom within subjects were corrected for sphericity (Greenhouse–Geisser).")
        if terms := list(map(apa.term, self.unpooled)):
            sentences.append(f"The evidence for {apa.listed(terms)} was adjusted for unequal variances.")
        return " ".join(sentences)

    def _term_clause(self, index: int) -> str:
        clause, term = super()._term_clause(index), self.terms[index]
        if np.isnan(self.f[term]):
            return clause
        test = f"F({self._df(index)}) = {apa.statistic(self.f[term])}, {apa.p_value(self.p_value[term])}"
        return f"{clause}, {test}, ηp² = {_decimals(self.partial_eta_squared[term], 2).removeprefix('0')}"

    def sample_size(self) -> str:
        counts = {apa.term(name): len(self.follow_up.layout.factors[name].levels) for name in self.within}
        parts = [f"{count:,} by {name}" if len(counts) > 1 else f"{count:,}" for name, count in counts.items()]
        return f"N = {apa.listed(parts)}" if parts else super().sample_size()

    def grids(self) -> list[Grid]:
        grids = super().grids()
        if not np.isnan(list(self.f.values())).all():
            grids.append(grid_of(self._classical_cells(), "Classical tests and effect sizes"))
        if estimates := self.follow_up.estimates_of_terms(_SHOWN_ESTIMATES):
            cells = _with_intervals(estimates, "estimate")
            rows = list(zip(estimates["term"], estimates["level"], *cells.values(), strict=True))
            grids.append(Grid(["Term", "Level", *cells], rows, "Estimated marginal means", labels=2))
        tests = {"Post hoc t tests": self.pairs, "Simple effects: t tests": self.simple_effects}
        return grids + [self._pairs_grid(name, pairs) for name, pairs in tests.items() if _length(pairs)]

    def _pairs_grid(self, name: str, pairs: Columns) -> Grid:
        shown = {key: column[:_SHOWN_ROWS] for key, column in pairs.items()}
        levels = zip(shown["factor"], shown["first"], shown["second"], strict=True)
        labels = {key: list(map(str, shown[key])) for key in list(shown)[: list(shown).index("factor")]}
        labels["Pair"] = [f"{factor}: {first} − {second}" for factor, first, second in levels]
        cells = _with_intervals(shown, "difference") | {
            "d": [_decimals(d, 2) for d in shown["d"]],
            "t": list(map(words.number, shown["t"])),
            "BF10": list(map(words.from_log, shown["log_bf10"])),
            "Odds": list(map(words.from_log, shown["log_posterior_odds"])),
        }
        design, adjusted = self.follow_up.layout, dict.fromkeys(pairs["factor"][pairs["adjusted"]])
        if self.within and (design.has_subject_table or not self.follow_up.slopes):
            name += f" on the means of each {design.unit or next(iter(self.within))}"
        if adjusted:
            name += ", adjusted for the other terms" + ("" if pairs["adjusted"].all() else f" ({', '.join(adjusted)})")
        name += ", with Westfall's posterior odds"
        if _length(pairs) > _SHOWN_ROWS:
            name += f"; the first {_SHOWN_ROWS} of {_length(pairs):,}"
        return replace(grid_of(labels | cells, name), labels=len(labels))


def _length(columns: Columns) -> int:
    return len(next(iter(columns.values()), ()))


def _decimals(value: float, decimals: int) -> str:
    return words.MISSING if np.isnan(value) else f"{value:.{decimals}f}"


def _with_intervals(columns: Columns, name: str) -> dict[str, list[str]]:
    cells = words.column(np.concatenate([columns[name], columns["lower"], columns["upper"]]).tolist())
    value, lower, upper = np.reshape(cells, (3, -1)).tolist()
    return {name.capitalize(): value, "95% interval": [f"[{a}, {b}]" for a, b in zip(lower, upper, strict=True)]}

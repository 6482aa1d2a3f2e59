"""Turn a formula's terms into the columns of a design matrix, alike for the fitted rows and for new ones."""

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np

from jeffreys import checks, names
from jeffreys.data.formula import Formula, Term
from jeffreys.data.variables import CompleteRows, load_rows
from jeffreys.errors import InputError
from jeffreys.expr.transforms import Standards, Variable
from jeffreys.numerics.blocks import Floats
from jeffreys.options import FileOptions
from jeffreys.results import apa

MOST_COLUMNS = 1500
MOST_CELLS = 250_000_000
INTERCEPT = "Intercept"
Reference = Mapping[str, Any] | None
"""For some factors, the level that the others are compared with, in place of the first."""


@dataclass(frozen=True)
class Coding:
    """The columns that stand for each term. A factor has one for each level but its first, the reference."""

    formula: Formula
    levels: dict[str, list[Any]]
    standards: Standards

    @classmethod
    def of(cls, formula: Formula, rows: CompleteRows, reference: Reference = None) -> "Coding":
        """The coding for these rows."""
        levels = {name: list(factor.levels) for name, factor in rows.factors.items() if name in formula.variables}
        for name, found in levels.items():
            if len(found) < 2:
                raise InputError(f"{name!r} is {found[0]!r} in every complete row. Remove it from the formula.")
        if not isinstance(reference, Mapping | None):
            raise InputError('reference must map a factor to one of its levels, as in {"arm": "placebo"}.')
        for wanted, level in (reference or {}).items():
            wanted = apa.term(wanted) if isinstance(wanted, str) else wanted  # so that dose finds C(dose)
            name = list(levels)[names.find(wanted, list(map(apa.term, levels)), "factor", "the formula")]
            levels[name].insert(0, levels[name].pop(names.find(level, levels[name], "level", f"factor {name!r}")))
        coding = cls(formula, levels, rows.standards)
        coding.check_size(rows.n)
        if len({INTERCEPT, *coding.columns}) <= len(coding.columns):
            raise InputError(f"Two coefficients would share a name. Rename any column called {INTERCEPT!r} or a[T.b].")
        return coding

    def check_size(self, n: int) -> None:
        total = sum(self.widths)
        if total > MOST_COLUMNS:
            width, term = max(zip(self.widths, self.formula.term_names, strict=True))
            advice = f"{term!r} alone needs {width:,}; is it an id?" if 2 * width > total else "Use fewer terms."
            raise InputError(f"The terms need {total:,} columns, and the limit is {MOST_COLUMNS:,}. {advice}")
        if total * n > MOST_CELLS:
            raise InputError(f"{n:,} rows of {total:,} columns are past the limit of {MOST_CELLS:,} cells. Use fewer.")

    @cached_property
    def _firsts(self) -> list[dict[str, int]]:
        """For each term, the first level of each factor that has a column.

        The reference needs none where the term without that factor is also in the formula.
        """
        present = {frozenset[str](), *map(frozenset, self.formula.terms)}
        return [
            {name: int(frozenset(term) - {name} in present) for name in term if name in self.levels}
            for term in self.formula.terms
        ]

    @cached_property
    def _skipped(self) -> list[int]:
        """1 where a term has a column for every cell of its factors, which would sum to the intercept."""
        pairs = zip(self.formula.terms, self._firsts, strict=True)
        return [int(len(firsts) == len(term) and not any(firsts.values())) for term, firsts in pairs]

    @cached_property
    def widths(self) -> list[int]:
        """How many columns each term has."""
        return [
            math.prod(len(self.levels[name]) - first for name, first in firsts.items()) - skipped
            for firsts, skipped in zip(self._firsts, self._skipped, strict=True)
        ]

    def cells(self) -> Iterator[tuple[Term, dict[str, int], dict[str, int]]]:
        """For each column its term, and each factor's first coded level and its level here."""
        for term, firsts, skipped in zip(self.formula.terms, self._firsts, self._skipped, strict=True):
            cells = itertools.product(*(range(first, len(self.levels[name])) for name, first in firsts.items()))
            for cell in itertools.islice(cells, skipped, None):
                yield term, firsts, dict(zip(firsts, cell, strict=True))

    @cached_property
    def columns(self) -> list[str]:
        """The columns' names, as formulaic writes them: "arm[T.b]" is level b against the reference."""
        return [
            ":".join(f"{v}[{'T.' * firsts[v]}{self.levels[v][cell[v]]}]" if v in cell else v for v in term)
            for term, firsts, cell in self.cells()
        ]

    @property
    def labels(self) -> list[str]:
        """The columns in words, for a sentence: "arm (b vs. a)"."""

        def label(name: str, firsts: dict[str, int], cell: dict[str, int]) -> str:
            if name not in cell:
                return apa.term(name)
            return f"{apa.term(name)} ({self.levels[name][cell[name]]}{f' vs. {self.levels[name][0]}' * firsts[name]})"

        return [" × ".join(label(name, firsts, cell) for name in term) for term, firsts, cell in self.cells()]

    @property
    def owners(self) -> list[str]:
        """The term of each column."""
        return [name for name, width in zip(self.formula.term_names, self.widths, strict=True) for _ in range(width)]

    def matrix(self, rows: CompleteRows, *last: Floats) -> Floats:
        """The design without the intercept, transposed: one row for each column, then one for each of `last`."""
        codes = {name: self._codes(name, rows) for name in self.levels}
        result = np.empty((len(self.columns) + len(last), rows.n))
        for index, (term, _, cell) in enumerate(self.cells()):
            with np.errstate(over="ignore", invalid="ignore"):
                result[index] = reduce(
                    np.multiply, (codes[v] == cell[v] if v in cell else rows.numbers[v] for v in term)
                )
            if len(term) > 1 and not np.isfinite(result[index]).all():
                raise InputError(f"{':'.join(term)!r} is too large for a float. Change the unit of its columns.")
        for index, values in enumerate(last, len(self.columns)):
            result[index] = values
        return result

    def _codes(self, name: str, rows: CompleteRows) -> Any:
        known, (found, codes) = self.levels[name], rows.factors[name]
        # A file may give as numbers the labels that a frame gave as text.
        position = {str(level): i for i, level in enumerate(known)} | {level: i for i, level in enumerate(known)}
        places = [position.get(level, position.get(str(level), -1)) for level in found]
        if -1 in places:
            raise InputError(
                f"{name!r} has the level {found[places.index(-1)]!r}, which the fitted rows lack. "
                f"They have {checks.listing(known)}."
            )
        return np.array(places)[codes]

    def new_rows(self, data: Any, file: FileOptions, *others: Variable) -> CompleteRows:
        """The predictors of new data, with the types that they had in the fitted rows, and the numeric `others`."""
        variables = [*self.formula.variables.values(), *others]
        if not variables:
            raise InputError("The model has no predictors, so new data cannot change its prediction. Leave data out.")
        numbers = [variable.name for variable in variables if variable.name not in self.levels]
        return load_rows(data, variables, file, numbers=numbers, factors=self.levels, standards=self.standards)


def spread(values: Floats, rows: CompleteRows) -> Floats:
    """One value for each of the data's rows, with NaN for the incomplete ones."""
    result = np.full(rows.complete.size, np.nan)
    result[rows.complete] = values
    return result

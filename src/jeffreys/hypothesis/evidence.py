"""The result of a test, or of a batch of tests."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, Self, cast

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from jeffreys import checks
from jeffreys.data.in_memory import Rows
from jeffreys.data.summary import Source, has_outcomes
from jeffreys.errors import InputError
from jeffreys.hypothesis import wording
from jeffreys.hypothesis.base import Description, Test, claims_of
from jeffreys.hypothesis.diagnosis import Diagnosis
from jeffreys.hypothesis.groups import Groups
from jeffreys.hypothesis.tally import Tally
from jeffreys.numerics.blocks import Floats
from jeffreys.paradox.calibration import significant
from jeffreys.results import words
from jeffreys.results.display import (
    Columns,
    DataFrame,
    DataPlot,
    Grid,
    Plots,
    Result,
    Value,
    View,
    as_dict,
    as_frame,
    plain,
    unlogged,
)
from jeffreys.results.distribution import Distribution

Analysis = Callable[[Source], tuple[Test, Tally]]
"""Reduces rows to a test, for each of their groups."""

_ROWS_IN_A_REPORT = 100


class History(NamedTuple):
    """The evidence as the data came in."""

    n: Floats
    log_bf10: Floats


class BayesFactor(Result):
    """The evidence between two hypotheses."""

    log_bf10: Value

    @property
    def bf10(self) -> Value:
        """The Bayes factor for H1 against H0. Beyond 1e308 it is inf; `log_bf10` is still exact."""
        return unlogged(self.log_bf10)

    @property
    def bf01(self) -> Value:
        """The Bayes factor for H0 against H1."""
        return unlogged(-self.log_bf10)

    def p_null(self, prior: ArrayLike = 0.5) -> Value:
        """P(H0 | data), where H0 had probability `prior` before the data."""
        log_odds = special.logit(checks.probability("prior", prior))
        checks.common_shape(prior=log_odds, log_bf10=np.asarray(self.log_bf10))
        return plain(special.expit(log_odds - self.log_bf10))


@dataclass(frozen=True, repr=False, eq=False)
class Evidence(BayesFactor):
    """A Bayes factor with its classical test, the posterior of the effect and the paradox diagnosis.

    For one test the fields are Python numbers. With `by=` or arrays of statistics they are arrays.
    """

    test: Test
    tally: Tally
    log_bf10: Value
    """The natural log of the Bayes factor for H1 against H0."""
    history_source: Callable[[], History] | None = None
    detail: bool | None = None
    """Whether the columns include `details()`. By default those of one test do, and those of a batch do not."""
    row_source: Callable[[], Rows] | None = None
    """Gives the rows of one test, for its picture, if they are in memory."""
    shares_rows: bool = field(default=False, kw_only=True)
    """Whether its tests are of several columns, so that a sum over tests would count a row more than once."""

    @classmethod
    def of(cls, test: Test, tally: Tally) -> Self:
        """Compute the Bayes factor. Everything else waits until it is asked for."""
        return cls(test, tally, plain(test.log_bf10()))

    @classmethod
    def of_rows(cls, analyse: Analysis, source: Source) -> Self:
        """The result of `analyse`, which also gives its history if the source keeps its rows."""
        (test, tally), over_time = analyse(source), source.over_time
        history, rows = (
            over_time and partial(_history, analyse, over_time, test),
            cast("Callable[[], Rows] | None", over_time),
        )
        return cls(test, tally, plain(test.log_bf10()), history, row_source=rows, shares_rows=has_outcomes(source))

    @property
    def statistic(self) -> Value:
        """The classical statistic."""
        return self._per_test(self.test.statistic())

    @property
    def df(self) -> Value:
        """The statistic's degrees of freedom; NaN if it has none."""
        df = self.test.df()
        return self._per_test(np.nan if df is None else df)

    @cached_property
    def log_p_value(self) -> Value:
        """The natural log of the p-value, which survives where that underflows."""
        return self._per_test(self.test.log_p_value())

    @property
    def p_value(self) -> Value:
        """The classical p-value, for the same alternative."""
        return unlogged(self.log_p_value)

    @property
    def estimate(self) -> Value:
        """The observed effect."""
        return self._per_test(self.test.estimate())

    @property
    def n(self) -> Value:
        """The rows used, or the pairs."""
        return self._count(self.tally.n)

    @property
    def dropped(self) -> Value:
        """The rows left out for missing values."""
        return self._count(self.tally.dropped)

    @property
    def excluded(self) -> Value:
        """The rows left out because they do not meet `where`, or because their group is not in `levels`."""
        return self._count(self.tally.excluded + (self.exclusion.of(self.keys) if self.exclusion else 0))

    @property
    def note(self) -> Value:
        """Why a group could not be tested; "" if it could."""
        return self._per_test(self.tally.note)

    @property
    def caution(self) -> Value:
        """A trouble with the data that the model cannot allow for, with the better analysis; "" if none was seen."""
        return self._per_test(self.tally.caution)

    @property
    def keys(self) -> dict[str, Any]:
        """The values of the `by` columns, one for each test."""
        return self.tally.keys

    @cached_property
    def description(self) -> Description:
        """The test, hypotheses and prior in words."""
        return self.test.describe()

    @cached_property
    def posterior(self) -> Distribution:
        """The effect under H1. If that is one-sided, it lies on H1's side whatever the data; see `effect`."""
        return self.test.posterior()

    @property
    def one_sided(self) -> bool:
        """Whether H1 has a direction."""
        return bool(self.test.prior.side)

    @cached_property
    def _is_pulled(self) -> Any:
        return self.test.is_pulled()

    @cached_property
    def _estimating(self) -> Test:
        """The test whose posterior is reported."""
        test = self.test.two_sided()
        return test.relaxed(self._is_pulled) if self._is_pulled.any() else test

    @cached_property
    def effect(self) -> Distribution:
        """What is reported: the posterior under the untruncated prior, or a weaker one where that would pull."""
        return self.posterior if self._estimating is self.test else self._estimating.posterior()

    @property
    def effect_prior(self) -> Value:
        """The name of the prior behind `effect`; "" if it is that of H1 in every test."""
        own = "untruncated" if self.one_sided or self.description.null_interval else ""
        if not self._is_pulled.any():
            return own
        return self._per_test(np.where(self._is_pulled, self.test.relaxed_prior, own or "test's"))

    @cached_property
    def paradox(self) -> Diagnosis:
        """Whether the p-value and the Bayes factor conflict, and what would reconcile them."""
        log_p = np.asarray(self.log_p_value)[()]
        return Diagnosis(self.test, log_p, plain(significant(log_p) & (self.log_bf10 < 0)))

    @cached_property
    def history(self) -> History:
        """The evidence after each row, in the order of the data, at up to 2,000 sample sizes."""
        if self.history_source is None:
            raise InputError(
                "The evidence as the data came in needs the rows of one test in memory. It is not available from "
                "reported statistics, with by=, or from a lazy frame or a Parquet file."
            )
        return self.history_source()

    def columns(self, detail: bool | None = None) -> Columns:
        """The values by name. `detail` adds those that take longer; by default one test has them and a batch not."""
        test, scale = self.description, self.test.prior.width
        columns: Columns = {"test": test.title, "contrast": test.contrast, "h0": test.null, "h1": test.alternative}
        columns |= {"prior": test.prior, "scale": np.nan if scale is None else plain(scale)}
        names = ["dropped", "excluded", "statistic", "df", "p_value", "log_p_value", "log_bf10", "bf10", "bf01"]
        columns |= {"n": self.n, **self.count_columns()} | {name: getattr(self, name) for name in names}
        columns |= {"p_null": self.p_null(), "estimate": self.estimate, "conflict": self.paradox.conflict}
        columns |= self.extra_columns()
        detail = self.detail if detail is None else detail
        if not np.ndim(self.log_bf10) if detail is None else detail:
            columns |= self.details()
        columns |= {"caution": self.caution, "note": self.note}
        return {(f"{name}_key" if name in columns else name): key for name, key in self.keys.items()} | columns

    def detailed(self, detail: bool = True) -> Self:
        """A copy whose tables all hold each test's posterior and flip scale, or with False all leave them out."""
        twin = object.__new__(type(self))  # copy.copy would leave the rows behind, as pickling does
        vars(twin).update(vars(self), detail=detail)
        return twin

    def details(self) -> Columns:
        """The columns that need the posterior or a search over scales."""
        return self._reported_effect() | {
            "flip_scale": self.paradox.flip_scale,
            "max_log_bf10": self.paradox.max_log_bf10,
            "calibrated_p_null": self.paradox.calibrated.p_null,
            "calibrated_reject": self.paradox.calibrated.reject,
        }

    def effect_summary(self) -> Columns:
        """The posterior median and 95% interval of `effect`."""
        names = ("effect_median", "effect_lower", "effect_upper")
        return dict(zip(names, map(self._per_test, self.effect.quantiles(0.5, 0.025, 0.975)), strict=True))

    def _reported_effect(self) -> Columns:
        """The summary, labelled where it is not that of the effect under H1."""
        prior = self.effect_prior
        return self.effect_summary() | ({"effect_prior": prior} if np.any(prior != "") else {})

    def to_dict(self, *, detail: bool | None = None) -> dict[str, Any]:
        """The columns as Python numbers, strings and lists. `detail=True` adds posteriors and flips to a batch."""
        return as_dict(self.columns(detail))

    def to_frame(self, *, detail: bool | None = None) -> DataFrame:
        """A pandas frame with one row for each test, the `by` keys first. `detail` is as for `to_dict`."""
        return as_frame(self.columns(detail))

    def view(self, rows: int = 15) -> View:
        """One screen. Of a batch it shows at most `rows` tests."""
        if np.ndim(self.log_bf10):
            return wording.batch_view(self, rows)
        others = {"excluded": self._count(self.tally.excluded)}  # `where` has a line of its own
        columns = self.columns(False) | self._reported_effect() | others
        return wording.single_view(self.description, columns, self.paradox, self.extra_facts())

    def full_view(self) -> View:
        return self.view(_ROWS_IN_A_REPORT)

    def conclusion(self) -> str:
        if np.ndim(self.log_bf10):
            return wording.batch_conclusion(np.ravel(self.log_bf10), self.keys, *self.claims)
        return f"{wording.conclusion(self.log_bf10, *self.claims)} {self.observed()}".rstrip()

    @property
    def claims(self) -> tuple[str, str]:
        """H0 and H1 in plain words."""
        test = self.description
        if test.null_interval:
            lies = f"the {test.effect_meaning} lies"
            inside, outside = (
                f"inside the null interval ({test.null})",
                f"outside the null interval ({test.alternative})",
            )
            return test.claims or (f"{lies} {inside}", f"{lies} {outside}")
        return test.claims or claims_of(f"the {test.effect_meaning}", self.test.prior.side, test.null_effect)

    def plots(self) -> Plots:
        from jeffreys.hypothesis import batch_plots, plots

        kinds = batch_plots.of_batch(self) if np.ndim(self.log_bf10) else plots.of_test(self)
        return kinds | ({"data": picture} if (picture := self.data_plot()) else {})

    def groups(self, at: Any = ...) -> Groups | None:
        """The data of every test, or of those at an index of the batch. A reported statistic has none."""
        return None

    def stacked(self, arrays: Sequence[Any], at: Any) -> Floats:
        """For `groups`: one array for each group, joined on a last axis."""
        if not np.ndim(self.log_bf10):
            return np.array(arrays, float)
        return np.stack([self._per_test(array)[at] for array in arrays], axis=-1)

    def descriptive_columns(self) -> Columns:
        if (groups := self.groups()) is None:
            return {}
        shape = np.shape(self.log_bf10)
        return groups.columns(self.keys or ({"test": np.arange(np.prod(shape)).reshape(shape)} if shape else {}))

    def descriptive_grid(self, most: int) -> Grid | None:
        # The view of a batch brings the data of the tests that it shows.
        return None if np.ndim(self.log_bf10) else super().descriptive_grid(most)

    def data_plot(self) -> DataPlot:
        """The picture of the data. By default it has each group's mean or rate with its interval."""
        from jeffreys.hypothesis import data_plots

        return data_plots.of_groups(self)

    def observed(self) -> str:
        """The data of one test in a sentence, which follows the verdict."""
        return ""

    def observed_for_paper(self) -> str:
        """The data of one test in a sentence, with the figures that a paper gives."""
        return self.observed()

    def sample_size(self) -> str:
        """What was sampled, as a paper counts it."""
        unit = self.description.unit
        return f"N = {words.given(self.n)}" if unit == "observation" else words.counted(self.n, unit)

    def count_columns(self) -> Columns:
        """Further counts that a kind of test gives beside `n`."""
        return {}

    def extra_columns(self) -> Columns:
        """Further columns that a kind of test gives, for one test and for a batch."""
        return {}

    def extra_facts(self) -> list[tuple[str, str]]:
        """Further lines that a kind of test shows under its effect."""
        return []

    def apa(self) -> str:
        """The test and its data, for a paper in APA style."""
        if np.ndim(self.log_bf10):
            raise InputError("An APA sentence describes one test, and this is a batch. Use to_frame() for a table.")
        row = self.columns(False) | self._reported_effect()
        sentence = wording.apa_sentence(self.description, row, self.claims, self.sample_size(), self.one_sided)
        return f"{sentence} {self.observed_for_paper()}".rstrip()

    def __getstate__(self) -> dict[str, Any]:
        # The source of the rows may hold a database connection, which cannot be pickled.
        history = {} if self.history_source is None else {"history": self.history, "history_source": None}
        return self.__dict__ | history | {"row_source": None}

    def _per_test(self, value: Any) -> Value:
        shape = getattr(self.log_bf10, "shape", ())
        return plain(value) if getattr(value, "shape", ()) == shape else np.broadcast_to(value, shape)

    def _count(self, value: Any) -> Value:
        return self._per_test(value if checks.anywhere(~np.isfinite(value)) else np.asarray(value, np.int64))


def _history(analyse: Analysis, over_time: Callable[[], Source], whole: Test) -> History:
    """Each look is analysed as the rows so far would be, under the prior of the whole test."""
    test, tally = analyse(over_time())
    log_bf10 = replace(test, prior=whole.prior).log_bf10()
    shown = (np.diff(tally.n, prepend=0) > 0) & np.isfinite(log_bf10)
    shown[-1] |= np.isinf(log_bf10[-1])
    return History(tally.n[shown], log_bf10[shown])

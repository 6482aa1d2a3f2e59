"""The result of `jf.experiment`."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import special

from jeffreys.errors import InputError
from jeffreys.experiments import wording
from jeffreys.experiments.choice import best_and_loss
from jeffreys.experiments.comparisons import Z_95
from jeffreys.experiments.rows import IMBALANCED, LiftRows, Trial
from jeffreys.hypothesis.evidence import Evidence
from jeffreys.hypothesis.multinomial.test import MultinomialEvidence
from jeffreys.hypothesis.tally import Tally, reasons
from jeffreys.numerics.blocks import Floats, choose
from jeffreys.results.display import Columns, DataFrame, Plots, Result, Value, View, as_frame, plain

MISMATCH_LEVEL = 0.001
_LARGE_PULL = 1.0
"""In posterior standard deviations: a bias that leaves a 95% interval a coverage of 83%."""
_WIDENED = "A few users carry this metric, so its standard error is widened to keep the error rate."
_WEAK = (
    "The standard error exceeds the typical lift, so the estimate and its interval come mostly from the prior. The "
    "experiment needs more users."
)
_PULLED = (
    "The observed lift is far larger than the prior expects, which pulls the estimate towards zero. Report the "
    "interval without the prior or, if such lifts are usual here, raise lift."
)


@dataclass(frozen=True, repr=False, eq=False)
class Experiment(Result):
    """A row for each metric and arm. Those of the control have no lift, but do have its chance to be best."""

    rows: LiftRows
    of_rows: Evidence
    """A test for each row, with NaN for the control's."""
    sample_ratio: MultinomialEvidence
    """The arms' sizes against the allocation."""
    null_share: float
    """The prior probability of no lift, for `p_null`."""

    @classmethod
    @np.errstate(invalid="ignore")  # an arm whose mean is 0 has an infinite log ratio
    def of(cls, trial: Trial, sample_ratio: MultinomialEvidence, null_share: float) -> Self:
        """A single experiment is refused if nothing in it can be tested, or if a covariate is out of balance."""
        rows = trial.rows()
        found, n = rows.found, rows.found.n
        dropped = trial.sizes[(*rows.index[:-2], rows.index[-1])] - n
        pull = abs(found.log_ratio) / trial.scale * found.error / np.hypot(found.error, trial.scale)
        is_pulled = (pull > _LARGE_PULL) & (abs(found.log_ratio) > 2 * np.hypot(found.error, trial.scale))
        tested = ~rows.is_control & (rows.note == "")
        doubts = {_PULLED: is_pulled, _WIDENED: found.is_widened, _WEAK: ~(found.error <= trial.scale)}
        caution, _ = reasons((condition & tested, text) for text, condition in doubts.items())
        tally = Tally(n, dropped, 0, rows.labels(), rows.note, caution)
        result = cls(rows, Evidence.of(rows.test, tally), sample_ratio, null_share)
        fatal = (rows.note == IMBALANCED) if tested.any() else (rows.note != "")
        if not trial.keys and fatal.any():
            raise InputError(" ".join([*wording.mismatch(result), wording.fault(rows, int(fatal.argmax()))]))
        return result

    @cached_property
    def evidence(self) -> Evidence:
        """The comparisons with the control, as one batch of tests whose effect is the log ratio of the means."""
        kept, whole, test = ~self.rows.is_control, self.of_rows, self.rows.test
        s1, n1, s2, n2 = (count[kept] for count in test.counts)
        test = replace(test, log_ratio=test.log_ratio[kept], error=test.error[kept], counts=(s1, n1, s2, n2))
        n, keys = (self.rows.found.n + self.rows.found.control_n)[kept], {k: v[kept] for k, v in whole.keys.items()}
        tally = Tally(n, whole.dropped[kept], 0, keys, whole.note[kept], whole.caution[kept])
        return Evidence(replace(test, warning=wording.headline(self)), tally, whole.log_bf10[kept])

    @property
    def mismatch(self) -> Value:
        """Whether the arms' sizes contradict the allocation at p < 0.001; with `by=`, for each experiment."""
        return plain(np.asarray(self.sample_ratio.p_value) < MISMATCH_LEVEL)

    @property
    def dropped(self) -> Value:
        """For each row of the table, the arm's rows that lack a value."""
        return self.of_rows.dropped

    @cached_property
    @np.errstate(all="ignore")
    def _estimates(self) -> Columns:
        rows, posterior = self.rows, self.of_rows.posterior
        median, low, high = posterior.quantiles(0.5, 0.025, 0.975)
        direction = np.array([metric.direction for metric in rows.trial.metrics])[rows.index[-2]]
        sign, sd = choose(rows.found.control_mean < 0, -direction, direction), (high - low) / (2 * Z_95)
        below = posterior.cdf(0)
        # An exact posterior enters the choice as a normal one with its width and, short of certainty, its direction.
        centre = choose(rows.test.is_exact & (abs(median) < 2 * Z_95 * sd), -sd * special.ndtri(below), median)
        # The control and the arm add alike to what the prior leaves open.
        from_prior = np.minimum(sd / rows.trial.scale, 1) ** 2
        share = from_prior / 2 + (1 - from_prior) * rows.found.control_share
        signs = np.fmax.reduce(rows.by_arm(sign), axis=-1, keepdims=True)
        chosen = best_and_loss(rows.by_arm(centre), rows.by_arm(sd), rows.by_arm(share), rows.trial.control, signs)
        best, loss = (values.reshape(rows.shape)[rows.index] for values in chosen)
        lifts = {"lift": np.expm1(median), "lift_low": np.expm1(low), "lift_high": np.expm1(high)}
        return lifts | {"p_better": choose(sign > 0, 1 - below, below), "p_best": best, "expected_loss": loss}

    def columns(self) -> Columns:
        found, evidence, estimates = self.rows.found, self.of_rows, self._estimates
        columns: Columns = {"n": evidence.n, "mean": found.mean}
        columns |= {name: estimates[name] for name in ("lift", "lift_low", "lift_high")}
        columns |= {"p_value": evidence.p_value, "log_bf10": evidence.log_bf10} | estimates
        columns |= {"bf10": evidence.bf10, "p_null": evidence.p_null(self.null_share)} | _observed(self.rows)
        observed, reach = self.rows.test.log_ratio, Z_95 * self.rows.test.error
        columns |= {"observed_low": np.expm1(observed - reach), "observed_high": np.expm1(observed + reach)}
        difference, error = (
            choose(self.rows.is_control, np.nan, part) for part in (found.difference, found.difference_error)
        )
        columns |= {"difference": difference, "difference_low": difference - Z_95 * error}
        columns |= {"difference_high": difference + Z_95 * error, "dropped": evidence.dropped}
        excluded = self.exclusion.of(self.rows.trial.keys) if self.exclusion else 0
        for name, values in {"excluded": excluded, "sample_ratio_p": self.sample_ratio.p_value}.items():
            by_group = np.broadcast_to(values, self.rows.shape[:-2])
            columns[name] = np.broadcast_to(by_group[self.rows.index[:-2]], found.n.shape)
        columns |= {"caution": evidence.caution, "note": evidence.note}
        return self.rows.labels(columns) | columns

    @cached_property
    def history_columns(self) -> Columns:
        """The columns of `history`."""
        trial = self.rows.trial
        if trial.days is None:
            raise InputError("The evidence over time needs date, the column of the day on which each user entered.")
        rows = trial.rows(slice(-1))
        columns = {"n": rows.found.n.astype(np.int64), "log_bf10": rows.test.log_bf10()}
        columns |= {"p_value": np.exp(rows.test.log_p_value())} | _observed(rows)
        columns = {"date": trial.days[rows.index[0]]} | rows.labels([*columns, "date"]) | columns
        return {name: column[~rows.is_control] for name, column in columns.items()}

    @property
    def history(self) -> DataFrame:
        """For each day, metric and arm, the evidence from the users who had entered by then. It needs `date`."""
        return as_frame(self.history_columns)

    def descriptive_columns(self) -> Columns:
        own = {"n": self.of_rows.n, "mean": self.rows.found.mean, "sd": self.rows.found.sd}
        return self.rows.labels(own) | own

    def descriptive_grid(self, most: int) -> None:
        """The table of the lifts already shows each arm's size and mean."""

    def tables(self) -> dict[str, DataFrame]:
        more = {} if self.rows.trial.days is None else {"Over time": self.history}
        return super().tables() | {"Sample ratio": self.sample_ratio.to_frame(detail=False)} | more

    def detailed(self, detail: bool = True) -> Self:
        return self

    def view(self, rows: int = 24) -> View:
        """One screen, with at most `rows` rows."""
        return wording.view(self, rows)

    def full_view(self) -> View:
        return self.view(200)

    def conclusion(self) -> str:
        return " ".join([*wording.mismatch(self), wording.conclusion(self)])

    def plots(self) -> Plots:
        from jeffreys.experiments import plots

        return plots.of_experiment(self)


def _observed(rows: LiftRows) -> dict[str, Floats]:
    """What `learn_prior` takes."""
    return {"log_lift": rows.test.log_ratio, "standard_error": rows.test.error}

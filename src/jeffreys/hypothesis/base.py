"""What all tests share: the paradox diagnosis, the handling of groups that cannot be tested, and wording."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple, Self, cast

import numpy as np

from jeffreys import checks
from jeffreys.errors import InputError
from jeffreys.hypothesis.diagnosis import CalibratedTest, Description, History, HistorySource, Tally
from jeffreys.hypothesis.evidence import Evidence
from jeffreys.numerics.blocks import Elementwise, Floats, elementwise
from jeffreys.paradox.calibration import calibrated_test
from jeffreys.paradox.flip import scale_landmarks
from jeffreys.results import words
from jeffreys.results.display import plain
from jeffreys.results.distribution import Distribution

ERROR_MATTERS = 1.25
"""A standard error too small by this factor turns a 95% interval into one that covers 88%."""


class ScaleCurve(NamedTuple):
    """log BF10 as `function(scale, *args)` on blocks, and the widest scale at which it can be evaluated."""

    function: Elementwise
    args: tuple[Floats, ...]
    widest: float = checks.LARGEST


class Test(ABC):
    """Sufficient statistics joined to a prior; see `results.inference.Inference` for each method's meaning.

    Subclasses are frozen dataclasses of arrays that broadcast together, with NaN for a group that cannot be tested.
    """

    @abstractmethod
    def describe(self) -> Description: ...

    @abstractmethod
    def log_bf10(self) -> Floats: ...

    @abstractmethod
    def statistic(self) -> Floats: ...

    @abstractmethod
    def log_p_value(self) -> Floats: ...

    @abstractmethod
    def estimate(self) -> Floats: ...

    @abstractmethod
    def standard_error(self) -> Floats: ...

    @abstractmethod
    def log_prior(self, effect: Floats) -> Floats: ...

    @abstractmethod
    def posterior(self) -> Distribution: ...

    @property
    def scale(self) -> Floats | None:
        return None

    def df(self) -> Floats | None:
        return None

    def two_sided(self) -> Self:
        """A test that keeps its direction anywhere but in a field named `side` overrides this."""
        return cast(Self, replace(cast(Any, self), side=0)) if getattr(self, "side", 0) else self

    def scale_curve(self) -> ScaleCurve:
        """Tests that have a `scale` override this."""
        raise InputError("The prior of this test has no single scale to vary.")

    def scale_range(self) -> tuple[Floats, Floats]:
        """The standard error and the observed distance from the prior's centre, in the units of the scale."""
        return self.standard_error(), self.estimate()

    def centred(self) -> checks.Numbers:
        """Whether H1 becomes H0 as the scale vanishes."""
        return np.True_

    def at_scale(self, scale: Floats) -> Floats:
        curve = self.scale_curve()
        return elementwise(curve.function, scale, *curve.args)

    def scale_landmarks(self) -> tuple[Floats, Floats, Floats]:
        if self.scale is None:
            unknown = self.log_bf10() * np.nan
            return unknown, unknown, unknown
        curve, (error, effect) = self.scale_curve(), self.scale_range()
        error = error + 0 * self.scale
        return scale_landmarks(curve.function, error, effect, *curve.args, widest=curve.widest, centred=self.centred())

    def calibrated(self, log_p_value: Floats) -> CalibratedTest:
        return calibrated_test(log_p_value)


def conclude(
    test: Test, tally: Tally, history: HistorySource | None = None, kind: type[Evidence] = Evidence
) -> Evidence:
    """Compute the Bayes factor. Everything else waits until it is asked for."""
    return kind(test, tally, plain(test.log_bf10()), history)


def reasons(faults: Iterable[tuple[Any, str]]) -> tuple[Any, Any]:
    """For each group the first reason why it cannot be tested, and whether there is one. One test raises instead."""
    note: Any = ""
    failed: Any = np.False_
    for condition, reason in faults:
        if np.count_nonzero(condition):
            if not np.ndim(condition):
                raise InputError(reason)
            note = np.where(condition & ~failed, np.array(reason, object), note)
            failed = failed | condition
    return note, failed


def worded(condition: Any, text: str) -> Any:
    """`text` for the groups in which `condition` holds, and "" for the others."""
    return np.array(["", text], object)[np.asarray(condition, np.intp)] if np.any(condition) else ""


def blanked(failed: Any, *arrays: Floats) -> tuple[Floats, ...]:
    """The arrays with NaN for the groups that `failed`."""
    return tuple(np.where(failed, np.nan, array) for array in arrays) if np.ndim(failed) else arrays


def history_of(n: Floats, test: Test) -> History:
    """The evidence at each look at which the test could be run."""
    log_bf10 = test.log_bf10()
    return History(n[~np.isnan(log_bf10)], log_bf10[~np.isnan(log_bf10)])


def option(name: str, value: checks.Numbers, of_data: bool = False) -> Floats:
    """A checked value as floats that a result can keep. A test on data takes one number for all groups."""
    if of_data or not value.ndim:
        return np.float64(checks.single(name, value))
    return np.array(value, float)


def relation(side: int) -> str:
    """The sign between the two sides of H1."""
    return {0: "≠", 1: ">", -1: "<"}[side]


def truncation(side: int, symbol: str, null: str = "0") -> str:
    """The words that follow a one-sided prior."""
    return f", truncated to {symbol} {relation(side)} {null}" if side else ""


def shown(value: Floats, name: str) -> str:
    """An option's value for a description, or its name where it differs between tests."""
    return name if np.ndim(value) else f"{float(words.number(float(value), 4).replace(',', '')):.6g}"

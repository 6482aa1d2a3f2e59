"""What the tests of means share: getting their samples, and naming their hypotheses."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from jeffreys import checks
from jeffreys.data.in_memory import Rows, vector
from jeffreys.data.samples import Samples
from jeffreys.data.summary import Source
from jeffreys.errors import InputError
from jeffreys.hypothesis.base import claims_of
from jeffreys.hypothesis.priors import StudentPrior
from jeffreys.hypothesis.tally import Tally, worded
from jeffreys.numerics.blocks import ZERO, Floats
from jeffreys.options import FileOptions
from jeffreys.results import words

_MOST_SKEW = 0.2
"""The skewness of a mean at which one tail of a 5% test holds 4% in place of 2.5%, by Edgeworth's expansion."""
_CLEAR = 3.0
"""Standard errors of the skewness of a normal sample."""
_STRONG = 2.5
"""No smaller t gives strong evidence under the default prior."""
_SKEWED = (
    "The values look skewed, and are too few for their mean to be normal: the Bayes factor may be too large and the "
    "interval too short. Compare the result of ranktest, or analyse their logarithms."
)


@dataclass(frozen=True)
class Contrast:
    """Which mean, or difference of means, is tested against `null`."""

    design: str
    variable: str = ""
    labels: tuple[str, ...] = ()
    null: float | None = None
    """None for reported statistics, where only the standardised effect is known."""

    def title(self) -> str:
        return ", ".join(part for part in (self.variable, " − ".join(self.labels)) if part)

    def hypotheses(self, prior: StudentPrior) -> tuple[str, str]:
        if self.null is None or prior.null_interval:
            return prior.hypotheses()
        means = [f"mean({name})" for name in self.labels or (self.variable or "x",)]
        left, right = means if self.labels and not self.null else (" − ".join(means), words.given(self.null))
        return f"{left} = {right}", f"{left} {prior.relation} {right}"

    def claims(self, prior: StudentPrior) -> tuple[str, str] | None:
        if self.null is None or prior.null_interval:
            return None
        mean = f"the mean of {self.variable}" if self.variable else "the mean"
        if self.labels and self.null:
            return claims_of(f"{mean} for {' minus that for '.join(self.labels)}", prior.side, self.null)
        return claims_of(mean, prior.side, self.null, self.labels)


def gather(
    x: Any,
    y: Any,
    data: Any,
    file: FileOptions,
    *,
    group: Any = None,
    levels: Sequence[Any] | None = None,
    pair: Any = None,
    paired: bool = False,
    by: Any = None,
) -> Source:
    """The columns that the arguments describe, for `samples_of`."""
    if y is not None and group is not None:
        raise InputError("Give a second sample y or a group column, not both.")
    if group is None and (levels is not None or pair is not None):
        raise InputError(
            f"{'pair' if levels is None else 'levels'} needs group, the column that says which group each row is in."
        )
    if checks.flag("paired", paired) and y is None and pair is None:
        raise InputError(
            "A paired test needs a second sample y, or group together with pair, the column of ids. "
            "Rows are never matched by their order."
        )
    if x is None:
        raise InputError("x, the values to test, is missing.")
    if data is None and group is None and by is None:
        checks.file_options(file, data)
        if y is None:
            return Rows({"x": vector("x", x)}, {"x": ""})
        first, second = vector("x", x), vector("y", y)
        if paired and len(first) != len(second):
            raise InputError(f"Paired samples must have one length, but x has {len(first)} and y {len(second)}.")
        return Rows({"x": first, "y": second}, {"x": "x", "y": "y"})
    from jeffreys.data import table

    return table.load(data, {"x": x, "y": y}, {"group": group, "pair": pair}, file, by, batch="x").source()


def sample_faults(samples: Samples, least: int) -> Iterator[tuple[Any, str]]:
    """Faults of the data, then arms with fewer than `least` values or an infinite one."""
    yield from samples.faults
    if len(samples.arms) == 2:
        subjects = [f"values of {label!r}" for label in samples.labels]
    else:
        subjects = ["complete pairs" if samples.labels else f"values of {samples.variable or 'x'!r}"]
    for arm, subject in zip(samples.arms, subjects, strict=True):
        yield arm.n < least, f"There are too few {subject}: the test needs at least {least}."
        yield ~np.isfinite(arm.mean), f"The {subject} include infinity. Correct it, or mark it as missing."


def tally_of(samples: Samples, note: Any, error: Floats, caution: Any = "") -> Tally:
    """What became of the rows of these samples, whose mean or difference of means has this standard `error`."""
    n = sum(arm.n for arm in samples.arms)
    return Tally(n, samples.dropped, samples.excluded, samples.keys, note, caution, samples=samples, raw_error=error)


@np.errstate(all="ignore")
def skew_caution(samples: Samples, t: Floats) -> Any:
    """For each group, the words for values too skewed for a t test of so few, or "".

    A sample that misses the long tail has both its mean and its spread too small. So t overstates the evidence on the
    side away from the tail, and there a large t needs only half the skew, however unclear that is.
    """
    errors = [arm.sd / np.sqrt(arm.n) for arm in samples.arms]
    total = np.hypot(errors[0], errors[1] if len(errors) == 2 else 0)
    of_mean: Floats = ZERO
    clearness: Floats = ZERO
    for sign, arm, error in zip((1, -1), samples.arms, errors, strict=False):
        of_mean = of_mean + sign * arm.skew / np.sqrt(arm.n) * (error / total) ** 3
        clearness = np.fmax(clearness, abs(arm.skew) * np.sqrt((arm.n + 1) * (arm.n + 3) / (6 * (arm.n - 2))))
    overstated = (np.sign(of_mean) * t < -_STRONG) & (abs(of_mean) > _MOST_SKEW / 2)
    return worded(overstated | ((abs(of_mean) > _MOST_SKEW) & (clearness > _CLEAR)), _SKEWED)

"""One kind of ordinary data for one analysis, and the rules by which its default passes or fails on them."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

STRONG_EVIDENCE = 10
MOST_FALSE_ALARMS = 0.02
LEAST_COVERAGE = 0.90
TINY_P = 1e-4
MOST_FALSE_DISCOVERIES = 0.05


class Runs(NamedTuple):
    """What the analysis said of each simulated study. A field is NaN where it does not apply."""

    log_bf10: ArrayLike = np.nan
    p_value: ArrayLike = np.nan
    covered: ArrayLike = np.nan
    """Whether the 95% interval held the true value."""
    explained: ArrayLike = False
    """Whether the output says why the Bayes factor and the p-value disagree."""
    warned: ArrayLike = False
    """Whether the output names a trouble with the data, and the better analysis."""
    false_share: ArrayLike = np.nan
    """Of a study's discoveries, the share that are true nulls; 0 if it has none."""


@dataclass(frozen=True)
class Scenario:
    analysis: str
    data: str
    simulate: Callable[[np.random.Generator, bool, int], Runs]
    """Given a generator, whether there is an effect, and a number of studies, run the default on each study."""
    studies: int = 1000
    unanswerable: bool = False
    """No model of the same question can pass on such data, so a study whose output names the trouble is not counted."""
    clean: bool = False
    """The data fit the model, and the row shows how often they get a caution all the same."""


class Verdict(NamedTuple):
    false_alarms: float
    detections: float
    coverage: float
    """The lower of the shares with and without an effect."""
    unexplained: int
    """The studies that favour H0 at a tiny p-value without saying why."""
    warned: float
    false_discoveries: float
    """The higher of the rates with and without effects."""

    @property
    def passes(self) -> bool:
        too_many = self.false_alarms > MOST_FALSE_ALARMS or self.false_discoveries > MOST_FALSE_DISCOVERIES
        return not (too_many or self.coverage < LEAST_COVERAGE or self.unexplained)


def each_study(study: Callable[[np.random.Generator, bool], Runs]) -> Callable[[np.random.Generator, bool, int], Runs]:
    """A `simulate` for an analysis that takes one study at a time."""
    return lambda rng, effect, studies: Runs(*zip(*(study(rng, effect) for _ in range(studies)), strict=True))


def judge(scenario: Scenario, seed: int, studies: int) -> Verdict:
    rng = np.random.default_rng([seed, zlib.crc32(f"{scenario.analysis} {scenario.data}".encode())])
    strong, coverage, unexplained, warned, false_shares = [], [], 0, [], []
    for effect in (False, True):
        runs = Runs(*np.broadcast_arrays(*(np.asarray(f, float) for f in scenario.simulate(rng, effect, studies))))
        excused = (runs.warned > 0) & scenario.unanswerable
        alarms = (runs.log_bf10 > np.log(STRONG_EVIDENCE)) & (effect | ~excused)
        strong.append(np.nan if np.isnan(runs.log_bf10).all() else alarms.mean())
        coverage.append(np.nan if np.isnan(runs.covered).all() else np.nanmean(np.where(excused, 1, runs.covered)))
        unexplained += np.count_nonzero((runs.p_value < TINY_P) & (runs.log_bf10 < 0) & (runs.explained == 0))
        warned.append(runs.warned.mean())
        false_shares.append(runs.false_share.mean())
    return Verdict(strong[0], strong[1], np.fmin(*coverage), unexplained, np.mean(warned), np.max(false_shares))

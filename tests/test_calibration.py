"""A small seeded slice of the calibration table. A default fails here only if it is past a limit beyond chance."""

import pytest
from calibration import PARTS, scenarios
from scenario import LEAST_COVERAGE, MOST_FALSE_ALARMS, MOST_FALSE_DISCOVERIES, judge
from scipy import stats

SHARE_OF_STUDIES = 0.05
CHANCE = 0.001


@pytest.mark.parametrize("scenario", scenarios(PARTS), ids=lambda scenario: f"{scenario.analysis}: {scenario.data}")
def test_a_default_does_not_mislead(scenario):
    studies = round(scenario.studies * SHARE_OF_STUDIES)
    verdict = judge(scenario, seed=0, studies=studies)
    assert not verdict.false_alarms * studies > stats.binom.isf(CHANCE, studies, MOST_FALSE_ALARMS) + 0.5
    assert not verdict.coverage * studies < stats.binom.ppf(CHANCE, studies, LEAST_COVERAGE) - 0.5
    assert not verdict.false_discoveries * studies > stats.binom.isf(CHANCE, studies, MOST_FALSE_DISCOVERIES) + 0.5
    assert verdict.unexplained == 0

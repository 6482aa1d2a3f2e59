"""`jf.proportions`: from counts or from rows to the test."""

from typing import Any, Unpack, get_args

import numpy as np

from jeffreys import checks
from jeffreys.errors import InputError
from jeffreys.hypothesis import base, rates
from jeffreys.hypothesis.priors import StudentPrior
from jeffreys.hypothesis.proportions import kernel
from jeffreys.hypothesis.proportions.margin import JeffreysRates, MarginTest
from jeffreys.hypothesis.proportions.result import ProportionsEvidence
from jeffreys.hypothesis.proportions.test import ProportionsTest, TwoRates
from jeffreys.hypothesis.tally import Tally
from jeffreys.numerics import two_logits
from jeffreys.numerics.blocks import Floats
from jeffreys.options import Alternative, BaselinePrior, By, Column, FileOptions, Levels, Reported, Unit
from jeffreys.results.call import records_call

_LARGEST_LIFT = 1e6


@records_call
def proportions(
    successes: Reported,
    trials: Reported | None = None,
    *,
    data: Any = None,
    group: Column | None = None,
    levels: Levels = None,
    success: Any = None,
    unit: Unit | None = None,
    scale: float | None = None,
    lift: float | None = None,
    baseline_prior: BaselinePrior = "jeffreys",
    margin: float | None = None,
    alternative: Alternative = "two-sided",
    by: By = None,
    **file: Unpack[FileOptions],
) -> "ProportionsEvidence":
    """The Bayesian A/B test: whether two arms have the same rate.

    The rates' logits are β + (1 − w)·ψ and β − w·ψ, so ψ is the log odds ratio of the first arm to the second. H0 is
    ψ = 0 and H1 is ψ ~ N(0, scale²). The baseline β has the same prior under both.

    Args:
        successes: The successes of the two arms; an array with the arms on its last axis gives a batch. With `group`,
            a value for each row: a count if there are `trials`, and else the outcome of one trial.
        trials: The trials, in the same form.
        data: A path or a frame, whose columns the other arguments then name.
        group: The label of each row's arm.
        levels: The two arms to compare, in order. By default there must be two, taken in sorted order.
        success: The outcome that counts. It is needed unless they are 1/0, true/false, yes/no, y/n or success/failure.
        unit: What is independent, where each row holds several trials. With "trial" the rows are summed; with "row" the
            test allows for the trials of a row being alike. It is needed only if rows vary more than binomial ones can.
        scale: The standard deviation of the prior on ψ; 1 by default.
        lift: In place of `scale`, a typical relative change in the rate, such as 0.02 for 2%. The scale is then the
            log odds ratio of that lift at the pooled rate of the two arms.
        baseline_prior: With "jeffreys", w is the first arm's share of the trials and the rate expit(β) is
            Beta(1/2, 1/2). With "normal", as in JASP, w = 1/2 and β ~ N(0, 1).
        margin: Test non-inferiority in place of equality. H0 is then that the first rate is worse than the second by at
            least this much, such as 0.1 for 10 percentage points. It needs `alternative`, to say which way is better.
        alternative: "greater" says that the first rate is the higher. It truncates the prior at zero.
        by: Run one test for each value of these columns.
        **file: How to read a path; see `FileOptions`.

    Examples:
        >>> result = jf.proportions([251_900, 250_000], [5_000_000, 5_000_000])
        >>> round(result.p_value, 3), round(result.bf01, 1), round(result.paradox.flip_scale, 3)
        (0.006, 7.8, 0.127)
        >>> round(jf.proportions([168, 170], [200, 200], margin=0.1, alternative="greater").bf10)
        102

    References:
        Kass and Vaidyanathan (1992), doi:10.1111/j.2517-6161.1992.tb01868.x.
    """
    side = checks.side(alternative)
    checks.choice("baseline_prior", baseline_prior, get_args(BaselinePrior))
    if lift is not None and scale is not None:
        raise InputError("Give the prior as a scale or as a typical lift, not both.")
    width = base.option("scale", kernel.checked_scale(1 if scale is None else scale), of_data=True)
    if lift is not None:
        lift = checks.number("lift", checks.prior_scale("lift", lift), 0, _LARGEST_LIFT)
    if margin is not None:
        margin = _checked_margin(margin, side, scale is None and lift is None and baseline_prior == "jeffreys")
    checks.file_options(file, data)

    def analyse(found: rates.Rates, tally: Tally) -> tuple[TwoRates, Tally]:
        if margin is not None:
            return MarginTest(JeffreysRates(side, "Δ", null=-side * margin), *found), tally
        prior = StudentPrior(side, "ψ", width if lift is None else scale_of_lift(lift, *found.counts))
        return ProportionsTest(prior, *found, baseline_prior, lift), tally

    if group is not None:
        source = rates.gather(successes, trials, success, unit, data, file, by, group)
        return ProportionsEvidence.of_rows(lambda rows: analyse(*rates.rates_of(rows, levels, success, unit)), source)
    if trials is None or data is not None or by is not None or levels is not None:
        raise InputError(
            "Give group, which says what arm each row is in; or only the successes and the trials of two arms."
        )
    return ProportionsEvidence.of(*analyse(*rates.reported(successes, trials, success, unit, "first", "second")))


def _checked_margin(margin: float, side: int, default_priors: bool) -> float:
    size = checks.single("margin", checks.numbers("margin", margin))
    if not 0 < size < 1:
        raise InputError(f"margin is a difference of rates between 0 and 1, such as 0.1 for 10 points, not {size:g}.")
    if not side:
        raise InputError(
            'A margin needs a direction. Give alternative="greater" if a higher rate is better, as for cures, or '
            '"less" if a lower one is, as for deaths. The new treatment must be the first of levels.'
        )
    if not default_priors:
        raise InputError("With a margin each rate has the Jeffreys prior. Leave out scale, lift and baseline_prior.")
    return size


def scale_of_lift(lift: float | Floats, s1: Floats, n1: Floats, s2: Floats, n2: Floats) -> Floats:
    """The log odds ratio of a relative change in the pooled rate."""
    pooled = np.log((s1 + s2 + 0.5) / (n1 - s1 + (n2 - s2) + 0.5))
    return two_logits.psi_of_log_ratio(np.log1p(lift), pooled)[0]

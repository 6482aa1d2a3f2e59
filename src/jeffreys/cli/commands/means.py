"""The `ttest` and `ztest` commands."""

from dataclasses import asdict, dataclass
from typing import Annotated, Any, cast

from cyclopts import Parameter

import jeffreys as jf
from jeffreys.cli.shared import (
    READING,
    TEST_OUTPUT,
    By,
    File,
    Levels,
    Reading,
    TestOutput,
    forbid,
    require,
)
from jeffreys.options import MEDIUM_SCALE, VARIANCE_PRIOR, Alternative


@Parameter(name="*", group="Prior")
@dataclass(frozen=True)
class EffectPrior:
    """The prior on the standardised effect."""

    scale: Annotated[float, Parameter(show_default="0.707")] = MEDIUM_SCALE
    """The scale of the prior on the standardised effect."""
    location: float = 0
    """Its centre."""
    prior_df: float = 1
    """Its degrees of freedom: 1 is Cauchy and inf is normal."""
    alternative: Alternative = "two-sided"
    """The direction of H1."""
    null_interval: Annotated[tuple[float, float] | None, Parameter(allow_leading_hyphen=True)] = None
    """The lower and upper effect of an interval H0."""


EFFECT_PRIOR = EffectPrior()


def ttest(
    file: File = None,
    /,
    *,
    value: Annotated[str | None, Parameter(alias="--x")] = None,
    y: str | None = None,
    group: str | None = None,
    levels: Levels = None,
    pair: str | None = None,
    paired: bool = False,
    null: float | None = None,
    by: By = None,
    t: float | None = None,
    n1: Annotated[float | None, Parameter(alias="--n")] = None,
    n2: float | None = None,
    mean1: float | None = None,
    sd1: float | None = None,
    mean2: float | None = None,
    sd2: float | None = None,
    equal_var: Annotated[bool | None, Parameter(negative="--unequal-var")] = None,
    sd_ratio: float | None = None,
    variance_prior: float = VARIANCE_PRIOR,
    prior: EffectPrior = EFFECT_PRIOR,
    reading: Reading = READING,
    output: TestOutput = TEST_OUTPUT,
) -> None:
    """Test a mean, or a difference of two means.

    For example:

        jeffreys ttest examples/sleep.csv --value extra --group drug --pair id
        jeffreys ttest --t 2.5 --n1 100000
        jeffreys ttest --mean1 5.1 --sd1 3 --n1 15 --mean2 4 --sd2 1 --n2 100
        jeffreys ttest --t 0.4 --n1 300 --n2 300 --null-interval -0.2 0.2

    Args:
        value: The column of measurements.
        y: A second column, where each group has its own.
        group: The column of group labels.
        pair: The column of ids that match rows into pairs.
        paired: --value and --y are pairs, row by row.
        null: The mean or difference under H0; 0 by default.
        t: A reported t statistic; the pooled one for two groups.
        n1: Its number of observations or pairs, or the size of the first group.
        n2: The size of the second group.
        mean1: In place of --t, the reported mean of the only or the first group.
        sd1: Its standard deviation.
        mean2: The mean of the second group.
        sd2: Its standard deviation.
        equal_var: Whether two groups share one variance. By default they do, unless that distorts the standard error.
        sd_ratio: With --unequal-var and Welch's t, the first group's standard deviation over the second's.
        variance_prior: With unequal variances, the shape of the beta prior on one group's share of the precision.
    """
    options = {**asdict(prior), "equal_var": equal_var, "variance_prior": variance_prior}
    reported: dict[str, Any] = {"mean1": mean1, "sd1": sd1, "mean2": mean2, "sd2": sd2}
    if file is None:
        require("Without a file", **({"t": t} if mean1 is None else {"sd1": sd1}), n1=n1)
        forbid(
            "Without a file",
            value=value,
            y=y,
            group=group,
            levels=levels,
            pair=pair,
            paired=paired,
            by=by,
            **reading.options(),
        )
        result = jf.ttest_from_stats(t, n1, n2, **reported, null=null or 0, sd_ratio=sd_ratio, **options)
    else:
        require("With a file", value=value)
        forbid("With a file", t=t, n1=n1, n2=n2, sd_ratio=sd_ratio, **reported)
        result = jf.ttest(
            cast(str, value),
            y,
            data=file,
            group=group,
            levels=levels,
            pair=pair,
            paired=paired,
            null=null or 0,
            by=by,
            **options,
            **reading.options(),
        )
    output.show(result)


def ztest(
    file: File = None,
    /,
    *,
    value: Annotated[str | None, Parameter(alias="--x")] = None,
    sd: float | None = None,
    null: float | None = None,
    by: By = None,
    z: float | None = None,
    n: float | None = None,
    scale: float = 1,
    alternative: Alternative = "two-sided",
    reading: Reading = READING,
    output: TestOutput = TEST_OUTPUT,
) -> None:
    """Test a mean whose standard deviation is known.

    For example:

        jeffreys ztest examples/sleep.csv --value extra --sd 2
        jeffreys ztest --z 1.96 --n 10000

    Args:
        value: The column of measurements.
        sd: Their known standard deviation.
        null: The mean under H0; 0 by default.
        z: A reported z statistic.
        n: Its number of observations.
        scale: The standard deviation of the prior on the standardised effect.
        alternative: The direction of H1.
    """
    if file is None:
        require("Without a file", z=z, n=n)
        forbid("Without a file", value=value, sd=sd, null=null, by=by, **reading.options())
        result = jf.ztest_from_stats(cast(float, z), cast(float, n), scale=scale, alternative=alternative)
    else:
        require("With a file", value=value, sd=sd)
        forbid("With a file", z=z, n=n)
        result = jf.ztest(
            cast(str, value),
            sd=cast(float, sd),
            data=file,
            null=null or 0,
            scale=scale,
            alternative=alternative,
            by=by,
            **reading.options(),
        )
    output.show(result)


COMMANDS = (ttest, ztest)

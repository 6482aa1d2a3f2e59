"""The t test, on data and on reported statistics."""

from dataclasses import dataclass, replace
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from jeffreys import checks
from jeffreys.data.samples import Moments, Samples, samples_of
from jeffreys.errors import InputError
from jeffreys.hypothesis import base, means
from jeffreys.hypothesis.means_result import MeansEvidence
from jeffreys.hypothesis.priors import StudentPrior
from jeffreys.hypothesis.standardised import EffectTest, checked_prior
from jeffreys.hypothesis.tally import Tally, blanked, reasons
from jeffreys.hypothesis.ttest import kernel
from jeffreys.hypothesis.ttest import welch as welch_kernel
from jeffreys.hypothesis.ttest.test import MixedTest, TTest, WelchTest
from jeffreys.numerics.blocks import Floats, choose
from jeffreys.options import (
    ERROR_MATTERS,
    MEDIUM_SCALE,
    Alternative,
    By,
    Column,
    FileOptions,
    Levels,
    Outcomes,
)
from jeffreys.results import words
from jeffreys.results.call import records_call
from jeffreys.results.display import Columns, Value

_UNEQUAL = "Unequal-variance"
_OUT_OF_RANGE = "The values are too large or too small to square. Change their unit."
_MODELS = np.array(["equal variances", "unequal variances"], object)


class TTestEvidence(MeansEvidence):
    """`Evidence` about two independent samples, which also says how their variances were modelled."""

    @property
    def equal_var(self) -> Value:
        """Whether the groups were taken to share one variance."""
        return self._per_test(
            self.test.unpooled == 0 if isinstance(self.test, MixedTest) else isinstance(self.test, TTest)
        )

    def extra_columns(self) -> Columns:
        return {"model": _MODELS[1 - np.asarray(self.equal_var, np.intp)]}

    def extra_facts(self) -> list[tuple[str, str]]:
        if not isinstance(self.test, WelchTest):
            return [*super().extra_facts(), ("Model", "equal variances")]
        ratio = words.number(float(self.test.groups.sd_ratio))
        model = f"unequal variances; the first group's sd is {ratio} times the second's"
        return [*super().extra_facts(), ("Model", model)]


@records_call
def ttest(
    x: Outcomes,
    y: Column | None = None,
    *,
    data: Any = None,
    group: Column | None = None,
    levels: Levels = None,
    pair: Column | None = None,
    paired: bool = False,
    null: float = 0,
    scale: float = MEDIUM_SCALE,
    location: float = 0,
    prior_df: float = 1,
    alternative: Alternative = "two-sided",
    null_interval: ArrayLike | None = None,
    equal_var: bool | None = None,
    variance_prior: float | None = None,
    by: By = None,
    **file: Unpack[FileOptions],
) -> MeansEvidence:
    """The Bayesian t test of one sample, paired samples or two independent samples.

    By default H0 is δ = 0 and H1 is δ ~ Cauchy(0, scale), where δ = (mean − null)/sd. A difference is first minus
    second.

    Args:
        x: The values, or with `data` a column's name or an expression. Several give one test each.
        y: A second sample or column.
        data: A path or a frame.
        group: The label of each row's group, in place of `y`.
        levels: The two groups to compare, in order. By default there must be two, taken in sorted order.
        pair: With `group`, the id that matches rows into pairs.
        paired: Whether `x` and `y` are pairs, row by row.
        null: The mean, or the difference of means, under H0.
        scale: The scale of the prior.
        location: Its centre.
        prior_df: Its degrees of freedom: 1 is Cauchy and inf is normal.
        alternative: A one-sided test truncates the prior.
        null_interval: The lower and upper δ of an interval H0, for practical equivalence.
        equal_var: Whether two groups share one variance; for the other model see `logbf.welch`. By default they do,
            unless the pooled standard error is 1.25 times off Welch's, either way, or a group has under eight values
            and the other far more.
        variance_prior: The shape of that model's beta prior on one group's share of the precision: by default 1,
            or 1/2 where a group has under five values.
        by: Run one test for each value of these columns.
        **file: How to read a path; see `FileOptions`.

    Examples:
        >>> result = jf.ttest("extra", data="examples/sleep.csv", group="drug", pair="id")
        >>> round(result.bf10, 1), result.n
        (17.3, 10)

    References:
        Rouder, Speckman, Sun, Morey and Iverson (2009), doi:10.3758/PBR.16.2.225.
    """
    prior = checked_prior(scale, location, prior_df, alternative, null_interval, of_data=True)
    settings = _Settings(prior, _checked_null(null), equal_var, _shape(equal_var, variance_prior))
    source = means.gather(x, y, data, file, group=group, levels=levels, pair=pair, paired=paired, by=by)
    kind = TTestEvidence if pair is None and not paired and (y is not None or group is not None) else MeansEvidence
    return kind.of_rows(lambda rows: _analyse(settings, samples_of(rows, levels, paired)), source)


@records_call
def ttest_from_stats(
    t: ArrayLike | None = None,
    n1: ArrayLike | None = None,
    n2: ArrayLike | None = None,
    *,
    mean1: ArrayLike | None = None,
    sd1: ArrayLike | None = None,
    mean2: ArrayLike | None = None,
    sd2: ArrayLike | None = None,
    null: float = 0,
    scale: ArrayLike = MEDIUM_SCALE,
    location: ArrayLike = 0,
    prior_df: ArrayLike = 1,
    alternative: Alternative = "two-sided",
    null_interval: ArrayLike | None = None,
    equal_var: bool | None = None,
    sd_ratio: ArrayLike | None = None,
    variance_prior: float | None = None,
) -> MeansEvidence:
    """The Bayesian t test, from sample sizes with a reported t, or with means and sds. Arrays give a batch.

    Means and standard deviations choose their model as data do. With `equal_var=False`, `t` is Welch's statistic and
    needs `sd_ratio`. The hypotheses and the other options are those of `ttest`.

    Args:
        t: A reported t statistic; the pooled one for two groups.
        n1: Its number of observations or pairs, or the size of the first group.
        n2: The size of the second group.
        mean1: In place of `t`, the reported mean of the only or the first group.
        sd1: Its standard deviation.
        mean2: The mean of the second group.
        sd2: Its standard deviation.
        sd_ratio: For Welch's t, the first group's standard deviation over the second's.

    Examples:
        >>> result = jf.ttest_from_stats(2.5, 100_000)
        >>> round(result.p_value, 3), round(result.bf01, 1), result.paradox.conflict
        (0.012, 12.3, True)
        >>> jf.ttest_from_stats(mean1=5.1, sd1=3, n1=15, mean2=4, sd2=1, n2=100).equal_var
        False

    References:
        Rouder, Speckman, Sun, Morey and Iverson (2009), doi:10.3758/PBR.16.2.225.
    """
    prior = checked_prior(scale, location, prior_df, alternative, null_interval)
    shape = _shape(equal_var, variance_prior)
    reported = {
        name: v for name, v in {"mean1": mean1, "sd1": sd1, "mean2": mean2, "sd2": sd2}.items() if v is not None
    }
    if n1 is None or (t is None) == (not reported):
        raise InputError("Give n1, and either t or each group's mean and sd: mean1 and sd1, then mean2, sd2 and n2.")
    sizes = tuple(base.option(name, n) for name, n in zip(("n1", "n2"), kernel.checked_sizes(n1, n2), strict=False))
    if t is None:
        if sd_ratio is not None:
            raise InputError("sd_ratio goes with a reported t. With means, give sd1 and sd2.")
        samples = _reported_samples(reported, sizes, prior)
        settings = _Settings(prior, _checked_null(null), equal_var, shape)
        return (MeansEvidence if n2 is None else TTestEvidence).of(*_analyse(settings, samples))
    if _checked_null(null):
        raise InputError("A reported t is already measured from its null. null goes with means and sds.")
    statistic = base.option("t", checks.within("t", t))
    kernel.check_shapes(prior.shape, statistic, sizes)
    test: EffectTest
    if (equal_var is None or equal_var) and sd_ratio is None and variance_prior is None:
        contrast = means.Contrast("One-sample or paired" if n2 is None else "Two-sample")
        test = TTest(prior, contrast, statistic, sizes)
    elif equal_var is None or equal_var or n2 is None or sd_ratio is None:
        raise InputError("The test for unequal variances needs equal_var=False together with n2 and sd_ratio.")
    else:
        groups = welch_kernel.checked_groups(statistic, sizes[0], sizes[1], sd_ratio, shape)
        checks.common_shape(**groups._asdict(), scale=prior.scale, location=prior.location, prior_df=prior.df)
        groups = groups._replace(sd_ratio=base.option("sd_ratio", groups.sd_ratio))
        test = WelchTest(prior, means.Contrast(_UNEQUAL), groups)
    return MeansEvidence.of(test, Tally(sizes[0] if n2 is None else sum(sizes)))


@dataclass(frozen=True)
class _Settings:
    """Everything about a test but its data."""

    prior: StudentPrior
    null: float
    equal_var: bool | None
    variance_prior: float | None


def _checked_null(null: float) -> float:
    return checks.number("null", null, -1e308, 1e308)


def _shape(equal_var: bool | None, variance_prior: float | None) -> float | None:
    """The shape of the prior on the variance ratio, if one was chosen."""
    if equal_var is not None and checks.flag("equal_var", equal_var) and variance_prior is not None:
        raise InputError("variance_prior does not apply with equal_var=True.")
    shape = None if variance_prior is None else checks.within("variance_prior", variance_prior, *welch_kernel.SHAPES)
    return None if shape is None else checks.single("variance_prior", shape)


def _reported_samples(reported: dict[str, ArrayLike], sizes: tuple[Floats, ...], prior: StudentPrior) -> Samples:
    if list(reported) != ["mean1", "sd1", "mean2", "sd2"][: 2 * len(sizes)]:
        raise InputError("Each group needs its mean, sd and size: mean1, sd1 and n1, then mean2, sd2 and n2.")
    values = {
        name: base.option(name, checks.within(name, value, 0 if name.startswith("sd") else -1e308, 1e308))
        for name, value in reported.items()
    }
    values |= dict(zip(("n1", "n2"), sizes, strict=False))
    shape = checks.common_shape(**values, scale=prior.scale, location=prior.location, prior_df=prior.df)
    arms = tuple(
        Moments(*(np.broadcast_to(values[f"{name}{group}"], shape)[()] for name in ("n", "mean", "sd")))
        for group in range(1, len(sizes) + 1)
    )
    missing = np.broadcast_to(np.isnan(sum(values.values())), shape)[()]
    labels = ("group 1", "group 2") if len(arms) == 2 else ()
    return Samples(arms, "", labels, 0, faults=((missing, "A statistic is missing."),))


@np.errstate(all="ignore")
def _analyse(settings: _Settings, samples: Samples) -> tuple[EffectTest, Tally]:
    """Each group chooses its own model of the variances."""
    arms, sizes = samples.arms, tuple(arm.n for arm in samples.arms)
    first, second, two = arms[0], arms[-1], len(arms) == 2
    if not two and not (settings.equal_var is None or settings.equal_var):
        raise InputError("equal_var=False needs two independent samples.")
    if not two and settings.variance_prior is not None:
        raise InputError("variance_prior needs two independent samples.")
    n, df = kernel.design(*sizes)
    sd = np.hypot(*(arm.sd * np.sqrt((arm.n - 1) / df) for arm in arms)) if two else first.sd
    error = sd / np.sqrt(n)
    unpooled: Any = np.bool_(settings.equal_var is not None and not settings.equal_var)
    if two and not settings.equal_var:
        welch = np.hypot(*(arm.sd / np.sqrt(arm.n) for arm in arms))
        # A constant group has no variance to model. It is pooled where that errs on the safe side.
        both_vary = (first.sd > 0) & (second.sd > 0)
        doubtful = ((error > ERROR_MATTERS * welch) | welch_kernel.is_unsafe_to_pool(*sizes)) & both_vary
        unpooled = unpooled | ((doubtful | (welch > ERROR_MATTERS * error)) & (first.n > 1) & (second.n > 1))
        error = choose(unpooled, welch, error)
    t = (first.mean - (second.mean if two else 0) - settings.null) / error
    sd_ratio = choose(unpooled, first.sd / second.sd, 1)
    subject = "The values in each group" if two else "The differences" if samples.labels else "The values"
    note, failed = reasons(
        [
            *means.sample_faults(samples, 1 if two and settings.equal_var is not False else 2),
            (df < 1, "There are too few values: two groups need at least 3 between them."),
            (sd == 0, f"{subject} are constant, so there is no variance to test against. Check the column."),
            (
                unpooled & ((first.sd == 0) | (second.sd == 0)),
                "The values in a group are constant, so it has no variance of its own. Test the other group against "
                "that value with null=, or give equal_var=True if the two do share one variance.",
            ),
            (~(abs(t) + sd_ratio + 1 / sd_ratio < checks.LARGEST) | np.isinf(sd), _OUT_OF_RANGE),
        ]
    )
    t, sd_ratio, *counts = blanked(failed, t, sd_ratio, *sizes)
    design = "Two-sample" if two else "Paired" if samples.labels else "One-sample"
    contrast = means.Contrast(design, samples.variable, samples.labels, settings.null)
    tally = means.tally_of(samples, note, error, means.skew_caution(samples, t))
    if not np.count_nonzero(unpooled):
        return TTest(settings.prior, contrast, t, tuple(counts)), tally
    shape = welch_kernel.checked_variance_prior(settings.variance_prior, *sizes)
    groups = welch_kernel.Groups(t, counts[0], counts[1], sd_ratio, shape)
    if np.all(unpooled):
        return WelchTest(settings.prior, replace(contrast, design=_UNEQUAL), groups), tally
    return MixedTest(settings.prior, contrast, groups, unpooled.astype(float)), tally

"""The A/B test of two proportions, on counts and on rows of outcomes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Unpack, cast, get_args

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, log_ndtr

from jeffreys import checks
from jeffreys.errors import InputError
from jeffreys.hypothesis import base, rates
from jeffreys.hypothesis.clusters import IN_TITLE, Clusters
from jeffreys.hypothesis.diagnosis import Description, History, Tally
from jeffreys.hypothesis.effects import NORMAL_DF
from jeffreys.hypothesis.evidence import Evidence
from jeffreys.hypothesis.proportions import kernel
from jeffreys.numerics import special, two_logits
from jeffreys.numerics.blocks import Floats, elementwise
from jeffreys.numerics.gamma import cross_difference
from jeffreys.options import Alternative, BaselinePrior, FileOptions, Unit
from jeffreys.results import words
from jeffreys.results.call import records_call
from jeffreys.results.display import Columns, Value, View, plain
from jeffreys.results.distribution import Distribution, Link, Tabulated, half_line

if TYPE_CHECKING:
    from jeffreys.data.counts import Counts

_BASELINES = {
    "jeffreys": "Beta(0.5, 0.5), the Jeffreys prior, on the overall rate",
    "normal": "Normal(0, sd 1), on the mean of the two logits",
}
_LARGE_PULL = 0.65
"""A bias of this many standard deviations leaves a 95% interval a coverage of 90%."""
_BEYOND_PRIOR = (
    "The observed effect is far larger than the prior expects, which pulls the estimates towards no difference. To "
    'estimate it without that pull, use glm with family="binomial".'
)


@records_call
def proportions(
    successes: ArrayLike | str,
    trials: ArrayLike | str | None = None,
    *,
    data: Any = None,
    group: ArrayLike | str | None = None,
    levels: Sequence[Any] | None = None,
    success: Any = None,
    unit: Unit | None = None,
    scale: float | None = None,
    lift: float | None = None,
    baseline_prior: BaselinePrior = "jeffreys",
    alternative: Alternative = "two-sided",
    by: ArrayLike | str | None = None,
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
        alternative: "greater" says that the first rate is the higher. It truncates the prior at zero.
        by: One column or a list of them: one test is run for each of their values.
        **file: How to read a path.

    Examples:
        >>> result = jf.proportions([251_900, 250_000], [5_000_000, 5_000_000])
        >>> round(result.p_value, 3), round(result.bf01, 1), round(result.paradox.flip_scale, 3)
        (0.006, 7.8, 0.127)

    References:
        Kass and Vaidyanathan (1992), doi:10.1111/j.2517-6161.1992.tb01868.x.
    """
    side, counts, clusters = checks.side(alternative), None, None
    checks.choice("baseline_prior", baseline_prior, get_args(BaselinePrior))
    if lift is None:
        prior = base.option("scale", kernel.checked_scale(1 if scale is None else scale), of_data=True)
    elif scale is None:
        lift = checks.single("lift", checks.within("lift", checks.prior_scale("lift", lift), 0, 1e6))
    else:
        raise InputError("Give the prior as a scale or as a typical lift, not both.")
    labels: tuple[str, ...] = ("first", "second")
    checks.file_options(file, data)
    if group is None:
        if trials is None or data is not None or by is not None or levels is not None:
            raise InputError(
                "Give group, which says what arm each row is in; or only the successes and the trials of two arms."
            )
        won, tried, tally = _reported(successes, trials, success, unit, labels)
        name = ""
    else:
        counts, name = rates.gather(successes, trials, success, unit, data, file, by, group, levels)
        (won, tried, clusters, tally), labels = rates.usable(counts, unit), counts.row_labels
    if lift is not None:
        pooled = np.log((won.sum(axis=0) + 0.5) / ((tried - won).sum(axis=0) + 0.5))
        prior = two_logits.psi_of_log_ratio(np.log1p(lift), pooled)[0]
    test = ProportionsTest(
        (won[0], tried[0], won[1], tried[1]), prior, baseline_prior, side, labels, name, lift, clusters
    )
    history = partial(_history, test, counts) if counts and counts.running else None
    return cast(ProportionsEvidence, base.conclude(test, tally, history, ProportionsEvidence))


def _reported(
    successes: Any, trials: Any, success: Any, unit: Unit | None, labels: Sequence[str]
) -> tuple[Floats, Floats, Tally]:
    won, tried = rates.reported(successes, trials, success, unit)
    if won.shape[-1:] != (2,):
        raise InputError(f"successes and trials must give two arms, on their last axis, not the shape {won.shape}.")
    if won.ndim == 1 and np.isnan(won).any():
        raise InputError("successes and trials must be numbers, not NaN.")
    won, tried = np.moveaxis(won, -1, 0), np.moveaxis(tried, -1, 0)
    note, failed = base.reasons(rates.trial_faults(tried, labels))
    tally = Tally(tried.sum(axis=0), note=note)
    won, tried = base.blanked(failed, won, tried)
    return won, tried, tally


@dataclass(frozen=True)
class ProportionsTest(base.Test):
    """The successes and trials of one arm and then the other, and a normal prior on their log odds ratio."""

    counts: tuple[Floats, Floats, Floats, Floats]
    prior_sd: Floats
    baseline_prior: BaselinePrior
    side: int
    labels: tuple[str, ...]
    variable: str
    lift: float | None
    clusters: Clusters | None = None

    def independent(self, t: Floats | None = None) -> tuple[Floats, ...]:
        """The counts as independent trials; see `Clusters.independent`."""
        return self.clusters.independent(*self.counts, t=t) if self.clusters else self.counts

    @cached_property
    def weighed(self) -> tuple[Floats, ...]:
        """The counts on which the evidence rests."""
        return self.independent(self.statistic()) if self.clusters else self.counts

    @property
    def scale(self) -> Floats:
        return self.prior_sd

    def describe(self) -> Description:
        first, second = (f"rate({label})" for label in self.labels)
        source = "" if self.lift is None else f" for a typical lift of {words.given(100 * self.lift)}%"
        prior = f"ψ ~ Normal(0, sd {base.shown(self.scale, 'scale')}){source}{base.truncation(self.side, 'ψ')}"
        contrast = f"{self.variable}, {' − '.join(self.labels)}" if self.variable else ""
        hypotheses = f"{first} = {second}", f"{first} {base.relation(self.side)} {second}"
        title, statistic = "Test of two proportions" + IN_TITLE * bool(self.clusters), "t" if self.clusters else "z"
        return Description(title, contrast, *hypotheses, prior, statistic, "ψ", "log odds ratio", unit="trial")

    def log_bf10(self) -> Floats:
        return self.at_scale(self.scale)

    def scale_curve(self) -> base.ScaleCurve:
        return base.ScaleCurve(partial(kernel.log_bf, self.baseline_prior, self.side), self.weighed, kernel.WIDEST)

    def scale_range(self) -> tuple[Floats, Floats]:
        return np.minimum(self.standard_error(), 2), self._log_odds_ratio(0.5)

    def statistic(self) -> Floats:
        s1, n1, s2, n2 = self.independent()
        variance = (s1 + s2) * (n1 - s1 + (n2 - s2)) * n1 * n2 / (n1 + n2)
        return cross_difference(s1, n2, s2, n1) / np.sqrt(variance + (variance == 0))

    def df(self) -> Floats | None:
        return self.clusters.df if self.clusters else None

    def log_p_value(self) -> Floats:
        z = self.statistic()
        if self.clusters:
            return self.clusters.log_p_value(z, self.side)
        return special.log_p_value(log_ndtr(-abs(z)), z, self.side)

    def estimate(self) -> Floats:
        return self._log_odds_ratio(0)

    @np.errstate(divide="ignore", invalid="ignore")
    def _log_odds_ratio(self, added: float) -> Floats:
        s1, n1, s2, n2 = self.counts
        return np.log((s1 + added) * (n2 - s2 + added) / ((n1 - s1 + added) * (s2 + added)))

    def standard_error(self) -> Floats:
        s1, n1, s2, n2 = self.independent()
        return (n1 + n2 + 1) * np.sqrt((1 / n1 + 1 / n2) / ((s1 + s2 + 0.5) * (n1 - s1 + (n2 - s2) + 0.5)))

    def understated(self) -> Any:
        """Whether a clear effect lies outside the prior's 95% range, and the prior pulls it in by much."""
        s1, n1, s2, n2 = self.independent()
        size, variance = abs(self._log_odds_ratio(0.5)), sum(1 / (cell + 0.5) for cell in (s1, n1 - s1, s2, n2 - s2))
        pull = size / self.scale * np.sqrt(variance / (variance + self.scale**2))
        return (size > 2 * self.scale) & (abs(self.statistic()) > 2) & (pull > _LARGE_PULL)

    def log_prior(self, effect: Floats) -> Floats:
        density = (
            special.log_t_pdf(effect / self.scale, NORMAL_DF) - np.log(self.scale) + abs(self.side) * special.LOG_2
        )
        return np.where(self.side * effect >= 0, density, -np.inf)

    @cached_property
    def _anchored(self) -> tuple[Floats, ...]:
        counts = self.independent(np.float64(0))
        return two_logits.anchored(self.side, *kernel.arms(self.baseline_prior, self.scale, *counts))

    def posterior(self) -> Distribution:
        edges = partial(two_logits.psi_edges, self.side)
        return Tabulated(two_logits.log_psi_density, edges, self._anchored, half_line(self.side))

    def log_risk_ratio(self) -> Distribution:
        """The posterior of log(first rate/second rate) under H1."""
        edges = partial(two_logits.root_edges, self.side)
        link = Link(two_logits.signed_square, two_logits.signed_root, two_logits.log_square_slope)
        return Tabulated(two_logits.log_root_density, edges, self._anchored, half_line(self.side), link)


class ProportionsEvidence(Evidence):
    """`Evidence` that also says by how much the first arm differs from the second, and how surely."""

    test: ProportionsTest

    @cached_property
    def log_risk_ratio(self) -> Distribution:
        """The posterior of log(first rate/second rate) under H1."""
        return self.test.log_risk_ratio()

    @cached_property
    def _untruncated_ratio(self) -> Distribution:
        return self.test.two_sided().log_risk_ratio() if self.one_sided else self.log_risk_ratio

    @property
    def lift(self) -> Value:
        """The posterior median of first rate/second rate − 1. Like `effect`, it may fall on either side."""
        return _lift(self._untruncated_ratio.median())

    def lift_interval(self, level: float = 0.95) -> tuple[Value, Value]:
        """The lift's central credible interval."""
        lower, upper = self._untruncated_ratio.interval(level)
        return _lift(lower), _lift(upper)

    @cached_property
    def p_first_better(self) -> Value:
        """The probability that the first rate is the higher, given that they differ. The prior is not truncated."""
        log_odds = partial(kernel.log_odds_of_first, self.test.baseline_prior)
        odds = elementwise(log_odds, self.test.scale, *self.test.weighed, block=two_logits.BLOCK)
        return plain(expit(odds))

    @cached_property
    def caution(self) -> Value:
        """Where the data show an effect so far beyond the prior that its estimate is understated."""
        return self._per_test(np.array(["", _BEYOND_PRIOR], object)[self.test.understated().astype(int)])

    def columns(self, detail: bool | None = None) -> Columns:
        clusters = self.test.clusters
        counts = dict(zip(("s1", "n1", "s2", "n2"), map(self._count, self.test.counts), strict=True))
        return rates.with_columns(super().columns(detail), **counts, **(clusters.columns() if clusters else {}))

    def details(self) -> Columns:
        lifts = dict(zip(("lift", "lift_lower", "lift_upper"), self._lifts, strict=True))
        return super().details() | lifts | {"p_first_better": self.p_first_better}

    @cached_property
    def _lifts(self) -> tuple[Value, ...]:
        return tuple(map(_lift, self._untruncated_ratio.quantiles(0.5, 0.025, 0.975)))

    def _lift_in_words(self) -> tuple[str, str]:
        median, ends = words.interval(*(100 * lift for lift in self._lifts))
        return f"{median}%", ends.replace(", ", "%, ").replace("]", "%]")

    def extra_facts(self) -> list[tuple[str, str]]:
        (first, second), (median, ends) = self.test.labels, self._lift_in_words()
        arms = zip(self.test.labels, map(float, self.test.counts[::2]), map(float, self.test.counts[1::2]), strict=True)
        observed = (
            f"{arm}: {words.given(s)} of {words.given(n)} ({words.number(100 * s / n, 4)}%)" for arm, s, n in arms
        )
        return [
            ("Observed", "; ".join(observed)),
            *([self.test.clusters.fact()] if self.test.clusters else []),
            ("Lift", f"{median} for {first} over {second}, 95% credible interval {ends}"),
            (
                "Direction",
                f"P({first} has the higher rate) is {words.chance(self.p_first_better)}, if the rates differ",
            ),
        ]

    def view(self, rows: int = 15) -> View:
        view = super().view(rows)
        place = [name for name, _ in view.facts].index("Prior") + 1
        baseline = "Baseline", _BASELINES[self.test.baseline_prior]
        return View(view.title, [*view.facts[:place], baseline, *view.facts[place:]], view.grids, view.notes)

    def apa(self) -> str:
        sentence = super().apa()
        median, ends = self._lift_in_words()
        return f"{sentence[:-1]}, a lift of {median}, 95% CrI {ends}."


@np.errstate(over="ignore")
def _lift(log_ratio: Value) -> Value:
    return plain(np.expm1(log_ratio))


def _history(test: ProportionsTest, counts: "Counts") -> History:
    (s1, s2), (n1, n2), clusters = rates.running(counts, test.clusters is not None)
    return base.history_of(n1 + n2, replace(test, counts=(s1, n1, s2, n2), clusters=clusters))

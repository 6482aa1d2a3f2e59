"""`jf.experiment`: from rows or summaries to each arm's lift."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Annotated, Any, Unpack

import numpy as np

from jeffreys import checks, names
from jeffreys.command import Option
from jeffreys.data import arms, table
from jeffreys.data.summary import UNKEYED, Cells
from jeffreys.errors import InputError
from jeffreys.experiments.comparisons import Metric
from jeffreys.experiments.past import LearntPrior
from jeffreys.experiments.result import Experiment
from jeffreys.experiments.rows import Trial
from jeffreys.experiments.test import TYPICAL_LIFT, ArmSizes, checked_lift
from jeffreys.experiments.wording import EVEN_ODDS
from jeffreys.expr.columns import LONGEST, NAMED, is_constant
from jeffreys.expr.syntax import LOGIC, Expression
from jeffreys.hypothesis.binomial.test import BetaPrior
from jeffreys.hypothesis.multinomial.test import MultinomialEvidence
from jeffreys.hypothesis.tally import Tally, blanked, reasons
from jeffreys.numerics.blocks import ONE, Floats, scalar
from jeffreys.options import By, FileOptions, Reported
from jeffreys.results.call import records_call

MOST_ARMS = 200
MOST_DAYS = 5000

Allocation = Mapping[Any, float] | None


@records_call
def experiment(
    data: Any = None,
    *,
    group: Annotated[Sequence[Any] | str, Option(names_columns=True)],
    control: Any,
    metrics: Sequence[str] = (),
    covariates: Mapping[str, str] | None = None,
    lift: float | LearntPrior = TYPICAL_LIFT,
    null_share: float | None = None,
    allocation: Allocation = None,
    minimise: Sequence[str] = (),
    date: Annotated[str | None, Option(names_columns=True, is_one_word=True)] = None,
    n: Reported | None = None,
    mean: Reported | None = None,
    sd: Reported | None = None,
    by: By = None,
    **file: Unpack[FileOptions],
) -> Experiment:
    """Every metric and arm of an online experiment against the control, with the prior on the relative lift.

    λ, the log of the ratio of an arm's mean to the control's, is 0 under H0 and N(0, log(1 + lift)²) under H1. Its
    estimate is taken as normal, with the delta method's standard error. A metric of 0s and 1s that has no covariate
    gets the exact test of `proportions`.

    Args:
        data: A path or a frame, with one row for each user, or whatever else was randomised.
        group: The column of each row's arm. Without `data`, the names of the arms.
        control: The arm that the others are compared with.
        metrics: Each one a column, whose mean is compared, or a ratio of two sums such as "clicks/sessions".
        covariates: For any metric, a column or ratio from before the experiment, which is regressed out of it to narrow
            the interval; in a command, as METRIC=COLUMN.
        lift: A typical relative change, such as 0.05 for 5%, or the result of `learn_prior`.
        null_share: The probability of no lift before the data. By default it is that of a learnt prior, or else 1/2.
        allocation: Each arm's planned share of the users, equal by default; in a command, as ARM=SHARE.
        minimise: The metrics for which less is better.
        date: The column of the day on which each user entered, for the evidence over time.
        n: In place of rows and `metrics`, each arm's number of users.
        mean: Each arm's mean.
        sd: Its standard deviation. Leave it out where the means are rates of a 0/1 outcome.
        by: Analyse one experiment, or segment, for each value of these columns.
        **file: How to read a path; see `FileOptions`.

    Examples:
        >>> e = jf.experiment(group=["old", "new"], control="old", n=[50_000] * 2, mean=[4.0, 4.2], sd=[11.8, 12.3])
        >>> e.to_frame()[["arm", "lift", "bf10", "p_best"]].round(3)
           arm   lift   bf10  p_best
        0  old    NaN    NaN   0.007
        1  new  0.044  7.206   0.993

    References:
        Deng, Xu, Kohavi and Walker (2013), doi:10.1145/2433396.2433413.
    """
    typical = checked_lift(lift)
    if null_share is None:
        null_share = lift.null_share if isinstance(lift, LearntPrior) else EVEN_ODDS
    null_share = checks.single("null_share", checks.probability("null_share", null_share))
    labels, summaries = {"group": group, "date": date}, {"n": n, "mean": mean, "sd": sd}
    lower = checks.name_list("minimise", minimise)
    if group is None:
        raise InputError("Give group, the column that says which arm each row is in.")
    if metrics is not None and len(metrics):
        if data is None or any(value is not None for value in summaries.values()):
            raise InputError(
                "metrics name columns of data, which has a row for each user. n, mean and sd replace them."
            )
        parse = partial(_metrics, checks.name_list("metrics", metrics), covariates or {}, lower)
        try:
            wanted, columns = parse()
            found = arms.load(data, columns, labels, file, by)
        except names.UnknownNameError as error:  # a column's own name may hold a slash
            wanted, columns = parse(set(map(names.folded, error.known)))
            found = arms.load(data, columns, labels, file, by)
        # Only the data show whether "a = b" gave a metric its name, or is a column's own.
        wanted = [replace(m, name=own) if (own := found.names[m.columns[0]]) == _name(m.name) else m for m in wanted]
        cells, sums = arms.sums_of_rows(found, [(metric.columns, metric.covariate) for metric in wanted])
    elif n is None or mean is None or covariates:
        raise InputError("Give metrics, the columns to compare; or, without covariates, each arm's n, mean and sd.")
    else:
        found = table.load(data, summaries, labels, file, by)
        name = found.names["mean"]
        (metric,), _ = _metrics([name], {}, lower, [names.folded(name)])
        cells, pooled = arms.sums_of_summaries(found)
        wanted, sums = [replace(metric, columns=("mean",))], [pooled]
    arm_names, place = cells.levels[0], f"column {found.names['group']!r}"
    position = names.find(control, arm_names, "control arm", place)
    if not 2 <= len(arm_names) <= MOST_ARMS:
        raise InputError(
            f"An experiment has 2 to {MOST_ARMS} arms, and {place} holds {len(arm_names):,} "
            f"({checks.listing(arm_names, 4)}). Check group."
        )
    days = arms.days(cells.levels[1], found.names["date"]) if date is not None else None
    if days is not None and len(days) > MOST_DAYS:
        raise InputError(f"Column {date!r} has {len(days):,} values, and the limit is {MOST_DAYS:,}. Round it to days.")
    rows = arms.by_look(cells, cells.rows)[-1]
    trial = Trial(wanted, sums, arm_names, position, cells.keys, cells.unkeyed, rows, scalar(np.log1p(typical)), days)
    ratio = _sample_ratio(cells, rows, allocation, found.names["group"])
    return Experiment.of(trial, ratio, null_share)


def _metrics(
    given: list[str], covariates: Mapping[str, str], minimise: list[str], known: Collection[str] = ()
) -> tuple[list[Metric], dict[str, str]]:
    """The metrics, and by role the columns that they need."""
    if not isinstance(covariates, Mapping):
        raise InputError(f"covariates must name each one's metric, as in {{{given[0]!r}: 'before'}}.")

    def position(name: str) -> int:
        return given.index(name) if name in given else names.find(name, list(map(_name, given)), "metric", "metrics")

    before, lower = {position(name): column for name, column in covariates.items()}, set(map(position, minimise))
    roles: dict[str, str] = {}

    def roles_of(text: str) -> arms.Ratio:
        return tuple(
            roles.setdefault(part, f"v{len(roles)}")
            for part in ([text] if names.folded(text) in known else _parts(text))
        )

    found = []
    for index, name in enumerate(given):
        covariate = roles_of(before[index]) if index in before else ()
        found.append(Metric(name, roles_of(name), before.get(index, ""), covariate, -1 if index in lower else 1))
        if set(covariate) == set(found[-1].columns) or len(set(found[-1].columns)) < len(found[-1].columns):
            raise InputError(f"{name!r} is set against itself. Name another column as its covariate or denominator.")
    return found, {role: part for part, role in roles.items()}


def _name(metric: str) -> str:
    """What stands before the = of "name = expression", or else the whole."""
    return named[1].strip() if isinstance(metric, str) and (named := NAMED.fullmatch(metric)) else metric


def _parts(text: str) -> list[str]:
    """A column, or the two sides of a ratio."""
    if not isinstance(text, str):
        raise InputError(f"Metrics and covariates are the names of columns, not {type(text).__name__} values.")
    if named := NAMED.fullmatch(text):
        top, *bottom = _parts(named[2])
        return [f"{named[1]}= {top}", *bottom] if bottom else [text]
    try:
        tree = (typed := Expression(text, "A metric", LONGEST, LOGIC)).tree
    except InputError:  # names with spaces
        return [part.strip() for part in text.split("/")] if text.count("/") == 1 else [text]
    if tree.operators[-1:] != ("/",) or is_constant(tree.operands[-1]) or all(map(is_constant, tree.operands[:-1])):
        return [text]
    slash = typed.text.rindex("/", 0, tree.operands[-1].start)
    return [typed.text[:slash].strip(), typed.text[slash + 1 :].strip()]


@np.errstate(invalid="ignore")
def _sample_ratio(cells: Cells, rows: Floats, allocation: Allocation, column: str) -> MultinomialEvidence:
    """Without an allocation, the arms that an experiment has are expected to be equal."""
    labels, counts = cells.levels[0], rows[..., :-1]
    shares = (counts > 0).astype(float)
    if allocation is not None:
        if not isinstance(allocation, Mapping):
            raise InputError(f"allocation must name the arms, as in {{{labels[0]!r}: 0.5, ...}}.")
        shares = checks.positive("allocation", list(allocation.values())).astype(float)
        if np.isnan(shares).any():
            raise InputError("allocation must give each arm a number, not NaN.")
        places = [names.find(label, list(allocation), "arm", "allocation") for label in labels]
        labels, counts = list(allocation), counts @ np.eye(len(shares))[places]
    note, failed = reasons([(cells.unkeyed, UNKEYED), ((shares > 0).sum(axis=-1) < 2, "There is only one arm.")])
    if np.all(failed) and cells.keys:
        cause = (
            "No row has a value of by" if np.all(cells.unkeyed) else f"Each group of by has only one arm of {column!r}"
        )
        raise InputError(f"{cause}, so nothing can be compared. Check by.")
    tally = Tally(counts.sum(axis=-1), rows[..., -1], 0, cells.keys, note)
    counts, shares = blanked(np.asarray(failed)[..., None], counts, shares / shares.sum(axis=-1, keepdims=True))
    prior = BetaPrior(0, "θ", ONE, scalar(len(labels) - 1), null=float(np.nanmean(shares[..., 0])))
    return MultinomialEvidence.of(ArmSizes(prior, counts, shares, tuple(map(str, labels)), column), tally)

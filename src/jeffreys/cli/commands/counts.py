"""The `binomial`, `proportions` and `contingency` commands."""

from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

import jeffreys as jf
from jeffreys.cli.shared import READING, TEST_OUTPUT, By, File, Levels, Reading, TestOutput, forbid, require
from jeffreys.errors import InputError
from jeffreys.options import Alternative, BaselinePrior, Sampling, Unit

Words = Annotated[list[str] | None, Parameter(consume_multiple=True)]
Outcome = Annotated[
    str | None, Parameter(alias="--value", help="The column that holds each trial's outcome, where a row is one trial.")
]
Success = Annotated[
    str | None, Parameter(help="The outcome that counts, unless they are 1/0, true/false, yes/no or the like.")
]
Independent = Annotated[
    Unit | None,
    Parameter(help="What is independent, where rows hold counts. It is needed only if they vary more than trials can."),
]


def binomial(
    file: File = None,
    /,
    *,
    outcome: Outcome = None,
    success: Success = None,
    successes: str | None = None,
    trials: str | None = None,
    unit: Independent = None,
    by: By = None,
    null: float = 0.5,
    a: float = 1,
    b: float = 1,
    alternative: Alternative = "two-sided",
    reading: Reading = READING,
    output: TestOutput = TEST_OUTPUT,
) -> None:
    """Test one rate.

    For example:

        jeffreys binomial examples/visits.csv --outcome bought --null 0.25
        jeffreys binomial --successes 49581 --trials 98451

    Args:
        successes: The number of successes; with a file, the column that holds such numbers.
        trials: The number of trials; with a file, their column.
        null: The rate under H0.
        a: The first shape of the beta prior under H1.
        b: Its second shape.
        alternative: The direction of H1.
    """
    counts = [None if word is None else [word] for word in (successes, trials)]
    won, tried = _counted(file, outcome, counts[0], counts[1], arms=1)
    if file is None:
        forbid("Without a file", success=success, by=by, **reading.options())
    result = jf.binomial(
        won,
        tried,
        data=file,
        success=success,
        unit=unit,
        null=null,
        a=a,
        b=b,
        alternative=alternative,
        by=by,
        **reading.options(),
    )
    output.show(result)


def proportions(
    file: File = None,
    /,
    *,
    outcome: Outcome = None,
    success: Success = None,
    group: str | None = None,
    levels: Levels = None,
    successes: Words = None,
    trials: Words = None,
    unit: Independent = None,
    by: By = None,
    scale: float | None = None,
    lift: str | None = None,
    baseline_prior: BaselinePrior = "jeffreys",
    alternative: Alternative = "two-sided",
    reading: Reading = READING,
    output: TestOutput = TEST_OUTPUT,
) -> None:
    """Compare two rates: the A/B test.

    For example:

        jeffreys proportions examples/visits.csv --outcome bought --group page
        jeffreys proportions --successes 251900 250000 --trials 5e6 5e6 --lift 2%

    Args:
        group: The column that says which arm each row is in.
        successes: The successes of the two arms; with a file, the column that holds such numbers.
        trials: The trials of the two arms; with a file, their column.
        scale: The standard deviation of the prior on the log odds ratio; 1 by default.
        lift: In place of --scale, a typical relative change in the rate: 2% or 0.02.
        baseline_prior: The prior on the overall rate; normal gives JASP's test.
        alternative: The direction of H1; greater says that the first rate is the higher.
    """
    won, tried = _counted(file, outcome, successes, trials, arms=2)
    if file is None:
        forbid("Without a file", success=success, group=group, levels=levels, by=by, **reading.options())
    else:
        require("With a file", group=group)
    typical = None if lift is None else _number("--lift", lift.removesuffix("%")) / (100 if lift.endswith("%") else 1)
    result = jf.proportions(
        won,
        tried,
        data=file,
        group=group,
        levels=levels,
        success=success,
        unit=unit,
        scale=scale,
        lift=typical,
        baseline_prior=baseline_prior,
        alternative=alternative,
        by=by,
        **reading.options(),
    )
    output.show(result)


def contingency(
    file: File = None,
    /,
    *,
    rows: str | None = None,
    columns: Words = None,
    count: str | None = None,
    by: By = None,
    table: str | None = None,
    sampling: Sampling | None = None,
    concentration: float = 1,
    alternative: Alternative = "two-sided",
    reading: Reading = READING,
    output: TestOutput = TEST_OUTPUT,
) -> None:
    """Test whether two categorical variables are independent.

    For example:

        jeffreys contingency examples/visits.csv --rows device --columns bought
        jeffreys contingency --table "30 10; 15 25" --sampling joint

    Args:
        rows: The column whose labels are the table's rows.
        columns: The column whose labels are the table's columns; or, if the file is the table, its columns of counts.
        count: The column that says how many observations each line stands for.
        table: Reported counts, with spaces between cells and semicolons between rows.
        sampling: What the design fixed: nothing (poisson), the total (joint), or the totals of the rows or columns.
            By default the rows', with priors that suit sparse tables and rare outcomes.
        concentration: The weight of the prior in each cell; 1 is uniform.
        alternative: For a 2 × 2 table, the sign of the log odds ratio under H1.
    """
    source: tuple[Any, Any]
    if file is None:
        require("Without a file", table=table)
        forbid("Without a file", rows=rows, columns=columns, count=count, by=by, **reading.options())
        source = _table(table or ""), None
    else:
        require("With a file", rows=rows, columns=columns)
        forbid("With a file", table=table)
        source = rows, columns[0] if columns and len(columns) == 1 else columns
    result = jf.contingency(
        *source,
        data=file,
        count=count,
        sampling=sampling,
        concentration=concentration,
        alternative=alternative,
        by=by,
        **reading.options(),
    )
    output.show(result)


def _counted(
    file: Path | None, outcome: str | None, successes: list[str] | None, trials: list[str] | None, arms: int
) -> tuple[Any, Any]:
    """The first two arguments of a test of rates: numbers without a file, and names of columns with one."""
    if file is None:
        require("Without a file", successes=successes, trials=trials)
        forbid("Without a file", outcome=outcome)
    elif outcome is not None:
        forbid("With --outcome", successes=successes, trials=trials)
        return outcome, None
    elif successes is None or trials is None:
        raise InputError("With a file, give --outcome, or --successes and --trials. See --help for examples.")
    values: list[Any] = []
    for flag, words in (("--successes", successes or []), ("--trials", trials or [])):
        if len(words) != (1 if file else arms):
            raise InputError(f"{flag} takes {'the name of one column' if file else 'two numbers, one for each arm'}.")
        given = words if file else [_number(flag, word) for word in words]
        values.append(given[0] if len(given) == 1 else given)
    return values[0], values[1]


def _table(text: str) -> list[list[float]]:
    lines = [[_number("--table", cell) for cell in line.split()] for line in text.split(";") if line.strip()]
    if len({len(line) for line in lines}) != 1:
        raise InputError('--table needs the same number of counts in every row, as in "30 10; 15 25".')
    return lines


def _number(flag: str, word: str) -> float:
    try:
        return float(word)
    except ValueError:
        raise InputError(f"{flag} takes plain numbers, without commas, not {word!r}.") from None


COMMANDS = (binomial, proportions, contingency)

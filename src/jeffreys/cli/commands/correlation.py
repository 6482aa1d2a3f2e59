"""The `correlation` command."""

from typing import Annotated, cast

from cyclopts import Parameter

import jeffreys as jf
from jeffreys.cli.shared import READING, TEST_OUTPUT, By, File, Reading, TestOutput, forbid, require
from jeffreys.options import Alternative


def correlation(
    file: File = None,
    /,
    *,
    x: str | None = None,
    y: str | None = None,
    by: By = None,
    r: float | None = None,
    n: float | None = None,
    kappa: float = 1,
    alternative: Alternative = "two-sided",
    robust: Annotated[bool, Parameter(negative="--no-robust")] = True,
    reading: Reading = READING,
    output: TestOutput = TEST_OUTPUT,
) -> None:
    """Test a correlation.

    For example:

        jeffreys correlation examples/visits.csv --x minutes --y pages
        jeffreys correlation --r -0.8 --n 100 --alternative greater

    Args:
        x: The first column.
        y: The second column.
        r: A reported Pearson correlation.
        n: Its number of pairs.
        kappa: The width of the prior on the correlation; 1 is uniform.
        alternative: The direction of H1.
        robust: With a file, whether to allow for heavy tails and uneven spread.
    """
    if file is None:
        require("Without a file", r=r, n=n)
        forbid("Without a file", x=x, y=y, by=by, **reading.options())
        result = jf.correlation_from_stats(cast(float, r), cast(float, n), kappa=kappa, alternative=alternative)
    else:
        require("With a file", x=x, y=y)
        forbid("With a file", r=r, n=n)
        result = jf.correlation(
            cast(str, x),
            cast(str, y),
            data=file,
            kappa=kappa,
            alternative=alternative,
            robust=robust,
            by=by,
            **reading.options(),
        )
    output.show(result)


COMMANDS = (correlation,)

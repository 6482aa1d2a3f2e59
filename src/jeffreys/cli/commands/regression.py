"""The `regression` and `glm` commands."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

import jeffreys as jf
from jeffreys.cli.shared import OUTPUT, READING, Output, Reading
from jeffreys.errors import InputError

Words = Annotated[list[str] | None, Parameter(consume_multiple=True)]


def regression(
    file: Path,
    /,
    formula: str,
    *,
    prior: Literal["jzs", "hyper-g", "g"] = "jzs",
    scale: float | None = None,
    model_prior: Literal["beta-binomial", "uniform", "villa-lee", "dellaportas"] = "beta-binomial",
    penalty: float | None = None,
    always: Words = None,
    equal_var: bool | None = None,
    method: Literal["auto", "all", "search"] = "auto",
    keep: int = 1024,
    steps: int | None = None,
    seed: int = 0,
    reading: Reading = READING,
    output: Output = OUTPUT,
) -> None:
    """Compare the linear models that a formula's terms can make, and average over them.

    For example:

        jeffreys regression examples/orchards.csv "harvest ~ rain + sun + slope + soil"
        jeffreys regression examples/orchards.csv "harvest ~ . - blight" --always soil

    Args:
        file: The data file.
        formula: The response and its terms, in quotes. A dot stands for all other columns.
        prior: The prior of g, which scales the slopes' prior.
        scale: That prior's r, a or g. By default 0.354, 3 and the number of rows.
        model_prior: The prior over models.
        penalty: The cost of a slope under villa-lee; 1 by default.
        always: Terms that are in every model.
        equal_var: Whether all rows have one spread. By default they are weighted where unequal spreads matter.
        method: Score all subsets, or search them. auto searches beyond 25 optional terms.
        keep: How many of the best models go into --json and --output.
        steps: The length of each chain of a search.
        seed: The seed of a search.
    """
    result = jf.regression(
        formula,
        file,
        prior=prior,
        scale=scale,
        model_prior=model_prior,
        penalty=penalty,
        always=always,
        equal_var=equal_var,
        method=method,
        keep=keep,
        steps=steps,
        seed=seed,
        **reading.options(),
    )
    output.show(result)


def glm(
    file: Path,
    /,
    formula: str,
    *,
    family: Literal["binomial", "probit", "poisson"] = "binomial",
    method: Literal["profile", "wald"] = "profile",
    level: float = 0.95,
    event: str | None = None,
    trials: str | None = None,
    offset: str | None = None,
    reference: Words = None,
    dispersion: float | None = None,
    reading: Reading = READING,
    output: Output = OUTPUT,
) -> None:
    """Fit a logistic, probit or Poisson model under the Jeffreys prior (Firth's method).

    For example:

        jeffreys glm examples/orchards.csv "blight ~ rain + soil"
        jeffreys glm examples/orchards.csv "blight ~ soil" --reference soil=sand

    Args:
        file: The data file.
        formula: The response and its terms, in quotes. A dot stands for all other columns.
        family: binomial is logistic regression.
        method: Profile intervals and penalised likelihood-ratio tests, or the quicker Wald ones.
        level: The level of the intervals.
        event: Which of the response's two values is modelled. By default, the later in order.
        trials: The column of trials, where the response counts events among them.
        offset: A column or a transform, such as "log(years)", with a coefficient of 1.
        reference: The level that a factor's others are compared with, as FACTOR=LEVEL.
        dispersion: The factor on the variance of counts. By default estimated where they show it; 1 is the plain model.
    """
    pairs = [word.partition("=") for word in reference or ()]
    if not all(sign for _, sign, _ in pairs):
        raise InputError("Give --reference as FACTOR=LEVEL, such as arm=placebo.")
    result = jf.glm(
        formula,
        file,
        family=family,
        method=method,
        level=level,
        event=event,
        trials=trials,
        offset=offset,
        reference={factor: chosen for factor, _, chosen in pairs} or None,
        dispersion=dispersion,
        **reading.options(),
    )
    output.show(result)


COMMANDS = (regression, glm)

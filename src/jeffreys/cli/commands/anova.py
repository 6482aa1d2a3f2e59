"""The `anova` command."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

import jeffreys as jf
from jeffreys.cli.shared import OUTPUT, READING, Output, Reading
from jeffreys.options import MEDIUM_SCALE

Columns = Annotated[list[str] | None, Parameter(consume_multiple=True)]


def anova(
    file: Path,
    /,
    formula: str,
    *,
    random: Columns = None,
    between: Columns = None,
    covariates: Columns = None,
    random_slopes: Annotated[bool, Parameter(negative="--no-random-slopes")] = True,
    average: Annotated[bool, Parameter(negative="--no-average")] = True,
    random_prior: Literal["inverse-gamma", "half-cauchy"] | None = None,
    equal_var: Annotated[bool | None, Parameter(negative="--unequal-var")] = None,
    scale: float = 0.5,
    random_scale: float = 1,
    covariate_scale: Annotated[float, Parameter(show_default="0.354")] = MEDIUM_SCALE / 2,
    seed: int = 0,
    reading: Reading = READING,
    output: Output = OUTPUT,
) -> None:
    """Compare the models of a between-subject, repeated-measures or mixed design.

    For example:

        jeffreys anova examples/search.csv "rt ~ cue * load" --random id
        jeffreys anova examples/search.csv "rt ~ age * cue" --random id --json

    Args:
        file: The data file, with one row for each observation.
        formula: The response and the terms. Columns are factors unless named in --covariates.
        random: The random factors, such as the column of subject ids.
        between: Factors in whose groups the subject ids restart.
        covariates: Numeric predictors.
        random_slopes: Give each subject their own effect of the terms that vary within subjects.
        average: Average the trials in each subject's cells, where the design allows.
        random_prior: The prior of the random terms. By default, half-Cauchy where trials cannot be averaged.
        equal_var: Assume equal variances and sphericity, or neither. By default, neither where it matters.
        scale: The scale of the prior on fixed effects.
        random_scale: The same for random effects.
        covariate_scale: The same for covariates.
        seed: Fixes the quasi-random points of a design that is not orthogonal.
    """
    result = jf.anova(
        formula,
        file,
        random=random,
        between=between,
        covariates=covariates,
        random_slopes=random_slopes,
        average=average,
        random_prior=random_prior,
        equal_var=equal_var,
        scale=scale,
        random_scale=random_scale,
        covariate_scale=covariate_scale,
        seed=seed,
        **reading.options(),
    )
    output.show(result)


COMMANDS = (anova,)

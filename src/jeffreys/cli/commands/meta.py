"""The `meta` command."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

import jeffreys as jf
from jeffreys.cli.commands.means import EffectPrior
from jeffreys.cli.shared import OUTPUT, READING, File, Output, Reading
from jeffreys.errors import InputError

Words = Annotated[list[str] | None, Parameter(consume_multiple=True)]


@Parameter(name="*", group="Prior")
@dataclass(frozen=True)
class MeanEffectPrior(EffectPrior):
    """The prior on the mean effect."""

    scale: float | None = None  # type: ignore[assignment]
    """The scale of the prior, in the effect's units. By default 0.707, which suits standardised effects."""
    prior: Literal["jeffreys"] | None = None
    """Estimate under the Jeffreys prior, on any scale, with no Bayes factor."""


MEAN_EFFECT_PRIOR = MeanEffectPrior()


def meta(
    file: File = None,
    /,
    *,
    t: Words = None,
    n1: Annotated[Words, Parameter(alias="--n")] = None,
    n2: Words = None,
    estimate: Words = None,
    se: Words = None,
    label: Words = None,
    model: Literal["averaged", "fixed", "random"] = "averaged",
    effect_prior: MeanEffectPrior = MEAN_EFFECT_PRIOR,
    reading: Reading = READING,
    output: Output = OUTPUT,
) -> None:
    """Combine studies: their mean effect, how much they differ, and what a new one would find.

    For example:

        jeffreys meta examples/studies.csv --estimate d --se se --label study --plot forest.png
        jeffreys meta --t 2.1 1.4 2.6 --n1 40 35 60

    Args:
        t: Each study's t statistic, or the file's column of them.
        n1: Each study's size or first group's size, or their column.
        n2: Each study's second group's size, or their column.
        estimate: In place of --t, each study's effect, or their column.
        se: Each effect's standard error, or their column.
        label: The studies' names, or their column.
        model: Whether the true effects are equal (fixed), differ (random), or may do either (averaged).
    """
    numbers = {"t": t, "n1": n1, "n2": n2, "estimate": estimate, "se": se}
    given: dict[str, Any] = {name: _studies(name, words, file) for name, words in numbers.items() if words}
    if label:
        given["label"] = label if file is None else _studies("label", label, file)
    output.show(jf.meta(**given, data=file, model=model, **asdict(effect_prior), **reading.options()))


def _studies(name: str, words: list[str], file: Path | None) -> str | list[float]:
    if file is not None and len(words) == 1:
        return words[0]
    try:
        if file is None:
            return [float(word) for word in words]
    except ValueError:
        pass
    raise InputError(f"--{name} takes numbers, or with a file the name of one column, not {' '.join(words)!r}.")


COMMANDS = (meta,)

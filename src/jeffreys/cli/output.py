"""The one way in which commands show a result."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, cast

from cyclopts import Parameter

import jeffreys as jf
from jeffreys import checks
from jeffreys.cli.arguments import number
from jeffreys.command import forbid
from jeffreys.results.display import Result


@Parameter(name="*", group="Output", show_default=False)
@dataclass(frozen=True)
class Output:
    """Where the result goes."""

    json: bool = False
    """Print the result as JSON."""
    output: Path | None = None
    """Also write its table to this .csv, .parquet or .json file, or all its tables to this .xlsx file."""
    plot: Path | None = None
    """Draw it in this .png, .svg or .pdf file."""
    kind: Annotated[str | None, Parameter(metavar="TEXT")] = None
    """Which plot to draw, such as data, posterior, robustness, sequential or paradox for a test."""
    report: Path | None = None
    """Write a self-contained report to this .html file."""

    def __post_init__(self) -> None:
        """Refuse a file of the wrong type before the work starts."""
        targets = {"--output": checks.TABLES, "--plot": checks.PICTURES, "--report": checks.PAGES}
        for (flag, endings), path in zip(targets.items(), (self.output, self.plot, self.report), strict=True):
            if path:
                checks.file_name(flag, path, endings)

    def show(self, result: Result | str) -> None:
        """Write the files asked for, and print `result`. Text, such as exported code, is only printed."""
        if isinstance(result, str):
            forbid("With --export", **vars(self))
            print(result, end="")
            return
        if self.output:
            jf.write(result, self.output)
        if self.plot:
            jf.plot(result, self.kind, path=self.plot)
        if self.report:
            jf.report(result, self.report)
        print(result.to_json() if self.json else result)

    def check_targets(self, source: Path | None) -> None:
        """Refuse a file that cannot be written, or that would replace the data, before the work starts."""
        if self.plot is None:
            forbid("Without --plot", kind=self.kind)
        for path in filter(None, (self.output, self.plot, self.report)):
            from jeffreys.io.atomic import check_target

            check_target(path, source)


@Parameter(name="*", group="Output", show_default=False)
@dataclass(frozen=True)
class TestOutput(Output):
    """Where a test's result goes, or that of a test for each group."""

    detail: bool = False
    """With several tests, add each one's posterior and flip scale to --json and --output."""
    fdr: Annotated[float | None, Parameter(metavar="N", converter=lambda _, words: number("fdr", words[0].value))] = (
        None
    )
    """With several tests, list the discoveries at this Bayesian false discovery rate."""

    def show(self, result: Result | str) -> None:
        evidence = cast(jf.Evidence, result)
        evidence = evidence.detailed() if self.detail else evidence
        super().show(evidence if self.fdr is None else jf.discoveries(evidence, fdr=self.fdr))

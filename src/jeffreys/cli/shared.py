"""The options that commands share, and the one way in which they show a result."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, cast

from cyclopts import Parameter

import jeffreys as jf
from jeffreys.errors import InputError
from jeffreys.options import FileOptions

if TYPE_CHECKING:
    from jeffreys.results.display import Result

File = Annotated[
    Path | None, Parameter(help="The data file, or - for standard input. Leave it out to give reported statistics.")
]
Levels = Annotated[tuple[str, str] | None, Parameter(help="The two groups, first minus second. By default, sorted.")]
By = Annotated[list[str] | None, Parameter(consume_multiple=True, help="Run one test for each value of these columns.")]
Numbers = Annotated[list[float] | None, Parameter(consume_multiple=True)]
_PLOTS, _PAGES = (".png", ".svg", ".pdf"), (".html", ".htm", "")


@Parameter(name="*", group="Reading the file")
@dataclass(frozen=True)
class Reading:
    """How to read the data file."""

    sheet: str | None = None
    """A workbook's sheet, by name or by position from 1."""
    encoding: str | None = None
    """The encoding of a text file, such as cp1250, where labels look wrong without it."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark, where numbers could be read either way."""
    missing: Annotated[list[str] | None, Parameter(consume_multiple=True)] = None
    """The cells that mean a missing value, such as -999."""
    labels: Literal["exact", "fold"] | None = None
    """Whether labels that differ only in letter case stay apart, or are merged."""
    skip: Annotated[list[int] | None, Parameter(consume_multiple=True)] = None
    """Lines, or rows of a sheet, to leave out."""
    accept: Annotated[list[int] | None, Parameter(consume_multiple=True)] = None
    """Lines to take as they stand, although they look like a summary or a header."""

    def options(self) -> FileOptions:
        return cast(FileOptions, {name: value for name, value in asdict(self).items() if value is not None})


@Parameter(name="*", group="Output")
@dataclass(frozen=True)
class Output:
    """Where the result goes."""

    json: bool = False
    """Print the result as JSON."""
    output: Path | None = None
    """Also write its table to this .csv, .xlsx, .parquet or .json file."""
    plot: Path | None = None
    """Draw it in this .png, .svg or .pdf file."""
    kind: str | None = None
    """Which plot to draw, such as posterior, robustness, sequential or paradox for a test."""
    report: Path | None = None
    """Write a self-contained report to this .html file."""

    def __post_init__(self) -> None:
        """Refuse a file that cannot be written before the work starts."""
        if self.output:
            from jeffreys.io.writers import checked_extension

            checked_extension(self.output)
        for flag, path, endings in [("--plot", self.plot, _PLOTS), ("--report", self.report, _PAGES)]:
            if path and path.suffix.lower() not in endings:
                raise InputError(
                    f"{flag} cannot be {path.name!r}. End the name in {' or '.join(filter(None, endings))}."
                )
        self._check_targets(None)

    def show(self, result: "Result", source: Path | None = None) -> None:
        """Write the files asked for, and print `result`. No file may replace the result's data, or `source`."""
        self._check_targets(source or result.source)
        if self.output:
            jf.write(result, self.output)
        if self.plot:
            jf.plot(result, self.kind, path=self.plot)
        if self.report:
            jf.report(result, self.report)
        print(result.to_json() if self.json else result)

    def _check_targets(self, source: Path | None) -> None:
        if self.plot is None:
            forbid("Without --plot", kind=self.kind)
        for path in filter(None, (self.output, self.plot, self.report)):
            from jeffreys.io.atomic import check_target

            check_target(path, source)


@Parameter(name="*", group="Output")
@dataclass(frozen=True)
class TestOutput(Output):
    """The same, for commands that can run a test for each group."""

    detail: bool = False
    """With --by, add each group's posterior and flip scale to --json and --output."""
    fdr: float | None = None
    """With --by, list the discoveries at this Bayesian false discovery rate."""

    def show(self, result: "Result", source: Path | None = None) -> None:
        evidence = cast(jf.Evidence, result)
        evidence = evidence.detailed() if self.detail else evidence
        super().show(evidence if self.fdr is None else jf.discoveries(evidence, fdr=self.fdr), source or result.source)


def require(situation: str, **options: object) -> None:
    """Refuse a command that lacks one of these options."""
    if missing := [_flag(name) for name, value in options.items() if value is None]:
        raise InputError(f"{situation}, give {' and '.join(missing)}. See --help for examples.")


def forbid(situation: str, **options: object) -> None:
    """Refuse options that would have no effect, rather than ignore them."""
    if given := [_flag(name) for name, value in options.items() if value is not None and value is not False]:
        raise InputError(f"{situation}, {' and '.join(given)} cannot be used. See --help for examples.")


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


READING, OUTPUT, TEST_OUTPUT = Reading(), Output(), TestOutput()

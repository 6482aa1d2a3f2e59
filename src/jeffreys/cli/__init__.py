"""The `jeffreys` command. Command modules import no numerical library until they run, so `--help` is quick."""

import io
import os
import pkgutil
import sys
from collections.abc import Sequence
from importlib import import_module

from cyclopts import App, CycloptsError, Parameter

from jeffreys.cli import commands
from jeffreys.errors import JeffreysError

COMMANDS = [
    command
    for module in pkgutil.iter_modules(commands.__path__, f"{commands.__name__}.")
    for command in import_module(module.name).COMMANDS
]
HELP = """Objective Bayes: default Bayes factors, the Jeffreys–Lindley paradox, and reference priors.

For example:

    jeffreys ttest examples/sleep.csv --value extra --group drug --pair id
"""


_INTERRUPTED = 130


def main(words: Sequence[str] | None = None) -> int:
    """Run one command. Bad input gives one message on standard error, and status 2."""
    try:
        return _run(words)
    except BaseException as error:
        # DuckDB, and a library that is being imported, raise errors of their own from an interrupt.
        cause: BaseException | None = error
        while cause and not isinstance(cause, KeyboardInterrupt):
            cause = cause.__cause__ or cause.__context__
        if cause is None:
            raise
        return _INTERRUPTED


def _run(words: Sequence[str] | None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # results hold Greek letters, which a Windows pipe would refuse
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    app = App("jeffreys", help=HELP, help_format="markdown", default_parameter=Parameter(negative=()))
    for command in COMMANDS:
        app.command(command)
    try:
        app(words, print_error=False, exit_on_error=False, result_action="return_none")
        sys.stdout.flush()
    except (JeffreysError, CycloptsError) as error:
        print(f"Error: {error}", file=sys.stderr)
        return 2
    except OSError as error:
        # What is still buffered would fail again, with a traceback, when Python exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):  # which only means that a reader such as `head` has seen enough
            print(f"Error: {error}", file=sys.stderr)
            return 2
    return 0

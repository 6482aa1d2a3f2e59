"""The `jeffreys` command. Only the command that was chosen loads its functions, so that start-up is quick."""

import atexit
import gc
import io
import os
import re
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

import lazy_loader

import jeffreys
from jeffreys.command import Command
from jeffreys.errors import JeffreysError

_PACKAGE = Path(jeffreys.__file__).parent
COMMANDS = {
    command.name: command
    for path in sorted(_PACKAGE.glob("*/**/command.py"))
    for command in vars(import_module(".".join(path.relative_to(_PACKAGE.parent).with_suffix("").parts))).values()
    if isinstance(command, Command)
}
HELP = """Objective Bayes: default Bayes factors, the Jeffreys–Lindley paradox, and reference priors.

For example:

    jeffreys ttest examples/sleep.csv --value extra --group drug --pair id
"""


_INTERRUPTED = 130  # the shell's status for Ctrl-C
_OBJECTS_BETWEEN_COLLECTIONS = 500_000
"""More than the libraries make as they load. Searching those for garbage took a fifth of a short command's time."""


def main(words: Sequence[str] | None = None) -> int:
    """Run one command. Bad input gives one message on standard error, and status 2."""
    if words is None:  # the process is this command's own
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        atexit.register(gc.freeze)
    try:
        return _run(sys.argv[1:] if words is None else words, is_own_process=words is None)
    except BaseException as error:
        # DuckDB, and a library that is being imported, raise errors of their own from an interrupt.
        cause: BaseException | None = error
        while cause and not isinstance(cause, KeyboardInterrupt):
            cause = cause.__cause__ or cause.__context__
        if cause is None:
            raise
        return _INTERRUPTED


def _put_off_numpys_tools() -> None:
    """SciPy touches every part of NumPy as it loads. These two, which no command uses, took a tenth of the time."""
    import numpy as np

    for name in ("f2py", "testing"):
        setattr(np, name, lazy_loader.load(f"numpy.{name}", suppress_warning=True))


def _run(words: Sequence[str], is_own_process: bool) -> int:
    from cyclopts import App, CycloptsError, Parameter, UnusedCliTokensError

    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # results hold Greek letters, which a Windows pipe would refuse
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    app = App("jeffreys", help=HELP, help_format="markdown", default_parameter=Parameter(negative=()))
    # cyclopts knows -4 for a number, but without the space it would take -4% for a flag.
    words = [re.sub(r"^(?=-[\d.]+%$)", " ", word) for word in words]
    if words and words[0] in COMMANDS:
        if is_own_process:
            _put_off_numpys_tools()
        from jeffreys.cli.function import function_of

        app.command(function_of(COMMANDS[words[0]]), name=words[0])
    else:
        for name, command in COMMANDS.items():
            app.command(App(name, help=command.help))
    try:
        app(words, print_error=False, exit_on_error=False, result_action="return_none")
        sys.stdout.flush()
    except UnusedCliTokensError as error:
        stray = " ".join(error.unused_tokens or ())
        print(f"Error: {stray!r} belongs to no option. Put an option's name before it; see --help.", file=sys.stderr)
        return 2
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

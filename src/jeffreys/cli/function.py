"""A `Command` as the function that cyclopts inspects and calls."""

import inspect
import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Unpack

from cyclopts import Parameter

from jeffreys.cli.arguments import Argument, arguments_of
from jeffreys.cli.output import Output, TestOutput
from jeffreys.command import Command
from jeffreys.errors import JeffreysError
from jeffreys.options import FileOptions

_FILE = "The data file, or - for standard input."
_Slot = inspect.Parameter
_KEYWORD = re.compile(
    r"""(?<!\w)(?:'[^']*'|"[^"]*")"""  # the user's own text, which stays as it is
    r"""|(?<![\w(-])(?P<name>\w+)(?:=(?P<value>True|False|"[^"]*"|'[^']*'|(?=[ ,.]))|(?![\w=]))"""
)


def function_of(command: Command) -> Callable[..., None]:
    """A function with a parameter for each option, which runs the command and shows its result."""
    arguments = _arguments(command)
    data = arguments.pop("data", None)

    def run(*words: Any, **options: Any) -> None:
        parsed = signature.bind(*words, **options).arguments
        file, output = parsed.pop("file", None), parsed.pop("output", shows())
        if file is None and data is not None:
            file = _file_after_columns(parsed, arguments)
        output.check_targets(file)
        given = {name: arguments[name].value(command.flag(name), typed, bool(file)) for name, typed in parsed.items()}
        try:
            output.show(command.result(given if file is None else given | {"data": file}))
        except JeffreysError as error:
            error.args = (_in_flags(str(error), command, arguments),)
            raise

    file_flag = command.flags.get("data")
    slots = [] if data is None or file_flag else [_file_slot(data)]
    for name in sorted(arguments, key=lambda name: name != command.positional):
        text = _help(command, name, arguments)
        annotation = arguments[name].annotation(command.flags.get(name, ""), command.off_flag(name), text)
        kind = _Slot.POSITIONAL_OR_KEYWORD if name == command.positional else _Slot.KEYWORD_ONLY
        slots.append(_Slot(name, kind, default=None, annotation=annotation))
    if data and file_flag:
        named = Annotated[Path | None, Parameter(name=file_flag, help=_help(command, "data", {"data": data}))]
        slots.append(_Slot("file", _Slot.KEYWORD_ONLY, default=None, annotation=named))
    shows = TestOutput if "by" in arguments else Output
    signature = inspect.Signature([*slots, _Slot("output", _Slot.KEYWORD_ONLY, default=shows(), annotation=shows)])
    vars(run)["__signature__"] = signature
    run.__annotations__ = {name: slot.annotation for name, slot in signature.parameters.items()}
    run.__doc__ = command.help
    return run


def _file_after_columns(parsed: dict[str, Any], arguments: dict[str, Argument]) -> Path | None:
    """An option that lists columns takes every word after it. Columns need a file, so the last word is that."""
    lists = [words for name, words in parsed.items() if arguments[name].lists_columns and len(words) > 1]
    lists.sort(key=lambda words: words[-1] == "-" or Path(words[-1]).exists())
    return Path(lists[-1].pop()) if lists else None


def _arguments(command: Command) -> dict[str, Argument]:
    """Where functions share a parameter, the first gives its type and help."""
    arguments: dict[str, Argument] = {}
    for function in filter(None, [command.run, *command.loaded()]):
        arguments |= {each.name: each for each in arguments_of(function) if each.name not in arguments}
    return arguments | {each.name: each for each in arguments_of(_reading) if "data" in arguments}


def _reading(**file: Unpack[FileOptions]) -> None:
    """Stands for the options that every command with a file has."""


def _file_slot(data: Argument) -> _Slot:
    if data.default is _Slot.empty:
        return _Slot("file", _Slot.POSITIONAL_ONLY, annotation=Annotated[Path, Parameter(help=_FILE)])
    optional = Annotated[Path | None, Parameter(help=f"{_FILE} Leave it out to give reported statistics.")]
    return _Slot("file", _Slot.POSITIONAL_ONLY, default=None, annotation=optional)


def _help(command: Command, name: str, arguments: dict[str, Argument]) -> str:
    """The docstring's text, with flags for the parameters that it names."""
    text = arguments[name].option.help.replace("`data`", "a file")
    return re.sub(r"`(\w+)`", lambda word: f"--{command.flag(word[1])}" if word[1] in arguments else word[0], text)


def _in_flags(message: str, command: Command, arguments: dict[str, Argument]) -> str:
    """An error's message, with the command's flags where it names Python's keywords."""

    def as_flag(found: re.Match[str]) -> str:
        name, value = found["name"], found["value"]
        if name == "data" and value == "":
            return "a file"
        if name not in arguments or (value is None and "_" not in name):  # a plain word need not mean the option
            return found[0]
        if value == "False":
            return command.off_flag(name)
        return f"--{command.flag(name)}" + ("" if value in (None, "", "True") else f" {value}")

    return _KEYWORD.sub(as_flag, message)

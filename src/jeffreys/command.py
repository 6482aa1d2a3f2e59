"""How a folder declares its commands. Each `command.py` holds `Command`s, and imports no numerical library."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any, TypeVar, get_args

import jeffreys as jf
from jeffreys.errors import InputError

T = TypeVar("T")


@dataclass(frozen=True)
class Option:
    """What a parameter's type does not tell its command. It goes in `Annotated`.

    Attributes:
        help: For an option that several functions share. A function's own `Args` section overrides it.
        names_columns: With a file, its words are the names of columns.
        is_one_word: It takes one word, although the function also takes an array.
        is_formula: Its word may be a formula, which can start with a minus sign.
    """

    help: str = ""
    names_columns: bool = False
    is_one_word: bool = False
    is_formula: bool = False


@dataclass(frozen=True)
class Command:
    """A command takes the options of its functions, under the same names and with the same help and defaults.

    Attributes:
        name: The word after `jeffreys`.
        help: One line that says what it does, then examples. Every example runs as a test.
        functions: Each one, or its name under `jf`. With a file the first runs, and without one the last.
        flags: The spellings of an option that has more than its own name. A flag that turns it off follows a slash.
        positional: An argument that may follow the file without its flag.
        run: Takes the given options and returns what to show, for a command that does more than call one function.
            Its own named parameters are further options.
    """

    name: str
    help: str
    functions: Sequence[str | Callable[..., Any]] = ()
    flags: Mapping[str, str] = field(default_factory=dict)
    positional: str = ""
    run: Callable[..., Any] | None = None

    def loaded(self) -> list[Callable[..., Any]]:
        """The functions, which are imported only now."""
        return [attrgetter(each)(jf) if isinstance(each, str) else each for each in self.functions]

    def result(self, given: Mapping[str, Any]) -> Any:
        """Run with the options that were given."""
        if self.run:
            return self.run(**given)
        if "data" in given:
            return self.call("With a file", self.loaded()[0], given)
        return self.call("Without a file", self.loaded()[-1], given)

    def call(self, situation: str, function: Callable[..., T], given: Mapping[str, Any]) -> T:
        """`function(**given)`, or a refusal that names the flags which it lacks or would not use."""
        parameters = inspect.signature(function).parameters.values()
        named = {p.name: p for p in parameters if p.kind is not p.VAR_KEYWORD}
        needed = [name for name, parameter in named.items() if parameter.default is parameter.empty]
        require(situation, **{self.flag(name): given.get(name) for name in needed})
        shared = [kind for p in parameters if p.kind is p.VAR_KEYWORD for kind in get_args(p.annotation)]
        file_options = (shared or [jf.FileOptions])[0].__annotations__ if "data" in given else ()
        unused = [name for name in given if name not in named and name not in file_options]
        forbid(situation, **dict.fromkeys(map(self.flag, unused), True))
        return function(**given)

    def flag(self, name: str) -> str:
        """An option's first spelling, without its dashes."""
        return (self.flags.get(name, "").partition("/")[0].split() or [name])[0].removeprefix("--").replace("_", "-")

    def off_flag(self, name: str) -> str:
        """The flag that turns an option off."""
        return self.flags.get(name, "").partition("/")[2] or "--no-" + name.replace("_", "-")


def require(situation: str, /, **options: object) -> None:
    """Refuse a command that lacks one of these options."""
    if missing := [name for name, value in options.items() if value is None]:
        raise InputError(f"{situation}, give {_listed(missing)}. See --help for examples.")


def forbid(situation: str, /, **options: object) -> None:
    """Refuse options that would have no effect, rather than ignore them."""
    if given := [name for name, value in options.items() if value is not None and value is not False]:
        raise InputError(f"{situation}, {_listed(given)} cannot be used. See --help for examples.")


def _listed(names: Sequence[str]) -> str:
    return " and ".join("--" + name.replace("_", "-") for name in names)

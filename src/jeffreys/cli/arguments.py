"""A function's parameters as a command's options: their help, and how their words become values."""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

import docstring_parser
from cyclopts import Parameter

from jeffreys.command import Option
from jeffreys.errors import InputError


@dataclass(frozen=True)
class Argument:
    """One option of a command. `kinds` are the members of its type's union, but for None."""

    name: str
    kinds: tuple[Any, ...]
    default: Any
    option: Option
    group: str = "Options"

    def annotation(self, flags: str, off: str, help: str) -> Any:
        """The type that cyclopts parses. Words stay text until `value`, which knows whether there is a file."""
        choices = [choice for kind in self.kinds if get_origin(kind) is Literal for choice in get_args(kind)]
        words: Any = list[str] if self._takes_several else bool if self.kinds == (bool,) else str
        if choices and len(self.kinds) == 1:
            words = Literal[*choices]
        has_default = self.default is not None and self.default is not inspect.Parameter.empty and words is not bool
        shown = f"{self.default:.3g}" if isinstance(self.default, float) else self.default
        parameter = Parameter(
            name=flags.partition("/")[0].split() or None,
            negative=[off] if words is bool and self.default is not False else [],
            help=help,
            metavar=self._placeholder,
            group=self.group,
            consume_multiple=self._takes_several or None,
            allow_leading_hyphen=self.option.is_formula and not self._takes_several,
            show_default=has_default and (_joined(shown) or False),
        )
        return Annotated[words | None, parameter]

    def value(self, flag: str, words: Any, has_file: bool) -> Any:
        """What the function gets."""
        if isinstance(words, bool):
            return words
        are_columns = self.option.names_columns and has_file
        if isinstance(words, str):
            return _as_typed(words) if are_columns else self._of_one(flag, _as_typed(words))
        words = list(map(_as_typed, words))
        if self._mappings and (len(self._mappings) == len(self.kinds) or "=" in "".join(words)):
            return self._of_pairs(flag, words)
        if are_columns:
            return words[0] if len(words) == 1 else words
        return self._of_several(flag, words)

    def _of_one(self, flag: str, word: str) -> str | float:
        is_choice = any(get_origin(kind) is Literal and word in get_args(kind) for kind in self.kinds)
        is_number = {float, int} & set(self.kinds) and not (str in self.kinds or is_choice)
        return number(flag, word) if is_number else word

    def _of_pairs(self, flag: str, words: list[str]) -> dict[str, str | float]:
        pairs = {name.strip(): text for name, _, text in (word.partition("=") for word in words)}
        if not all(pairs.values()) or len(pairs) < len(words):
            raise InputError(f"--{flag} takes each name once, as NAME=VALUE, not {' '.join(words)!r}.")
        numeric = get_args(self._mappings[0])[1] is float
        return {name: number(flag, text) if numeric else text for name, text in pairs.items()}

    def _of_several(self, flag: str, words: list[str]) -> Any:
        if self.option.is_formula and "(" in words[0]:
            return " ".join(words)
        if not (items := [get_args(kind)[0] for kind in self.kinds if get_origin(kind) is Sequence]):
            return _numbers(flag, words)
        return [number(flag, word) for word in words] if items[0] in (int, float) else words

    @property
    def lists_columns(self) -> bool:
        """Whether its words can only be the names of columns, of which it takes several."""
        return self.option.names_columns and Sequence[str] in self.kinds

    @property
    def _placeholder(self) -> str | None:
        """What stands for the value in `--help`."""
        kinds, several = set(self.kinds), "..." * self._takes_several
        if self.option.names_columns:
            return "COLUMN" + several if self.option.is_one_word or self.lists_columns else "COLUMN|N" + several
        if kinds == {bool} or all(get_origin(kind) is Literal for kind in kinds):
            return None
        if self._mappings and self._takes_several:
            return "NAME=VALUE..." if len(self._mappings) == len(kinds) else "[NAME=]VALUE..."
        is_number = kinds & {float, int, Sequence[int], Sequence[float]} and (complex in kinds or str not in kinds)
        return ("N" if is_number or complex in kinds else "TEXT") + several

    @property
    def _mappings(self) -> list[Any]:
        return [kind for kind in self.kinds if get_origin(kind) is Mapping]

    @property
    def _takes_several(self) -> bool:
        """`complex` among the kinds marks NumPy's `ArrayLike`."""
        is_collection = complex in self.kinds or any(get_origin(kind) is Sequence for kind in self.kinds)
        return len(self._mappings) == len(self.kinds) or (is_collection and not self.option.is_one_word)


def arguments_of(function: Callable[..., Any]) -> Iterator[Argument]:
    """Each parameter with its help, which is that of the docstring or else that of its type."""
    hints, helps = get_type_hints(function, include_extras=True), _helps(function)
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.kind is not parameter.VAR_KEYWORD and name in hints:
            yield _argument(name, hints[name], parameter.default, helps)
        for shared in get_args(hints.get(name)) if parameter.kind is parameter.VAR_KEYWORD else ():
            group, helps = (shared.__doc__ or "").splitlines()[0].rstrip("."), _helps(shared)
            for key, hint in get_type_hints(shared, include_extras=True).items():
                yield replace(_argument(key, hint, None, helps), group=group)


def _helps(documented: Any) -> dict[str, str]:
    described = docstring_parser.parse(documented.__doc__ or "", docstring_parser.DocstringStyle.GOOGLE).params
    return {parameter.arg_name: " ".join((parameter.description or "").split()) for parameter in described}


def _argument(name: str, hint: Any, default: Any, helps: Mapping[str, str]) -> Argument:
    parts = list(_parts(hint))
    option = next((part for part in parts if isinstance(part, Option)), Option())
    kinds = tuple(part for part in parts if not isinstance(part, Option) and part is not NoneType)
    return Argument(name, kinds, default, replace(option, help=helps.get(name, option.help)))


def _parts(hint: Any) -> Iterator[Any]:
    """The members of a union, and the `Option`s among its annotations."""
    if get_origin(hint) in (Annotated, Union, UnionType):
        for member in get_args(hint):
            yield from _parts(member)
    elif hasattr(hint, "__value__"):  # newer versions of NumPy define ArrayLike with a `type` statement
        yield from _parts(hint.__value__)
    else:
        yield hint


def _as_typed(word: str) -> str:
    """Without the space that `main` puts before a negative percentage."""
    return word[1:] if word.startswith(" -") and word.endswith("%") else word


def _joined(default: Any) -> str:
    return " ".join(map(str, default)) if isinstance(default, tuple) else str(default)


def number(flag: str, word: str) -> float:
    """A number or a percentage. A whole one stays whole, so that a large seed keeps its digits."""
    try:
        return int(word) if word.isdecimal() else float(word.removesuffix("%")) / (100 if word.endswith("%") else 1)
    except ValueError:
        raise InputError(f"--{flag} takes plain numbers, without commas, not {word!r}.") from None


def _numbers(flag: str, words: Sequence[str]) -> Any:
    """One number, a list of them, or a table whose rows are separated by semicolons."""
    rows = [[number(flag, cell) for cell in row.split()] for row in " ".join(words).split(";") if row.strip()]
    if len({len(row) for row in rows}) != 1:
        raise InputError(f'--{flag} needs the same number of values in every row, as in "30 10; 15 25".')
    return rows if len(rows) > 1 else rows[0] if len(rows[0]) > 1 else rows[0][0]

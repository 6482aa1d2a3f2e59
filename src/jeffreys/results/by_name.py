"""A mapping that forgives the spelling of a term's name."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Generic, TypeVar

from jeffreys import checks
from jeffreys.errors import InputError

T = TypeVar("T")


class ByName(Mapping[str, T], Generic[T]):
    """Values by the name of a term or model. Backticks, spaces and the order within "a:b" do not matter."""

    def __init__(self, names: Iterable[str], values: Iterable[T], kind: str = "term") -> None:
        self._values, self._kind = dict(zip(names, values, strict=True)), kind

    def __getitem__(self, name: str) -> T:
        if isinstance(name, str) and name in self._values:
            return self._values[name]
        matches = [known for known in self._values if _parts(known) == _parts(name)]
        if len(matches) != 1:
            known = f"{checks.hint(name, self)} There are {checks.listing(self)}."
            raise UnknownKeyError(f"There is no {self._kind} {name!r}.{known}")
        return self._values[matches[0]]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return repr(self._values)


class UnknownKeyError(InputError, KeyError):
    """A `KeyError` too, so that `in` and `get` work on a `ByName`."""

    __str__ = InputError.__str__


def _parts(name: object) -> list[str]:
    return sorted("".join(str(name).replace("`", "").split()).split(":"))

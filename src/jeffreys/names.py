"""Match the names that a user typed to the columns and labels that the data hold."""

import unicodedata
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from jeffreys import checks
from jeffreys.errors import InputError

FULL_WIDTH = "".join(map(chr, range(0xFF01, 0xFF5F)))
"""What East Asian keyboards type for the `PLAIN_WIDTH` characters."""
PLAIN_WIDTH = "".join(map(chr, range(0x21, 0x7F)))
_NARROWED = str.maketrans(FULL_WIDTH, PLAIN_WIDTH)


class UnknownNameError(InputError):
    """A column or a label is not in the data."""

    wanted: object
    known: list[Any]


def folded(name: object) -> str:
    """A name without its letter case, padding and character width."""
    text = " ".join(str(name).split()).casefold()
    return text if text.isascii() else unicodedata.normalize("NFC", text.translate(_NARROWED))


def find(wanted: object, known: Sequence[Any], kind: str, place: str) -> int:
    """The position of `wanted`: the exact match, else the only one that differs in case or padding."""
    if not isinstance(wanted, Hashable):
        raise InputError(f"A {kind} is named by one label, not by a {type(wanted).__name__}.")
    matches = [index for index, name in enumerate(known) if name == wanted]
    matches = matches or [index for index, name in enumerate(known) if folded(name) == folded(wanted)]
    matches = matches or [index for index, name in enumerate(known) if _same_number(name, wanted)]
    if not matches:
        raise unknown(wanted, known, kind, place)
    if len(matches) > 1:
        raise InputError(f"There is more than one {kind} {wanted!r} in {place}. Rename all but one.")
    return matches[0]


def find_all(wanted: Mapping[str, Any], known: Sequence[Any], kind: str, place: str) -> dict[str, int]:
    """`find` for each value of `wanted`, without a search for those that are spelt exactly."""
    exact = {name: at for at, name in enumerate(known)} if len(set(known)) == len(known) else {}
    return {key: exact[name] if name in exact else find(name, known, kind, place) for key, name in wanted.items()}


def unknown(wanted: object, known: Sequence[Any], kind: str, place: str) -> InputError:
    """The error for a name that is not among the `known` ones."""
    error = UnknownNameError(
        f"There is no {kind} {wanted!r} in {place}.{checks.hint(wanted, known)} It has {checks.listing(known)}."
    )
    error.wanted, error.known = wanted, list(known)
    return error


def _same_number(name: object, wanted: object) -> bool:
    """Whether a label that was read as a number, such as 0.5, is the one typed as "0.50" or "0,5"."""
    try:
        return isinstance(name, int | float) and float(str(wanted).replace(",", ".")) == name
    except ValueError:
        return False


def two_levels(found: Sequence[Any], wanted: Sequence[Any] | None, column: str) -> tuple[int, int]:
    """The positions, among the sorted labels `found`, of the first and the second group."""
    if wanted is None:
        if not len(found):
            raise InputError(f"Column {column!r} is empty, so there are no groups to compare.")
        if len(found) != 2:
            remedy = "Name the two to compare with levels." if len(found) > 2 else "A comparison needs two."
            raise InputError(f"Column {column!r} holds {len(found):,} groups ({checks.listing(found)}). {remedy}")
        return 0, 1
    if isinstance(wanted, str) or not hasattr(wanted, "__len__") or len(wanted) != 2:
        raise InputError(f"levels must be a list of two group labels, not {wanted!r}.")
    first, second = (find(label, found, "group", f"column {column!r}") for label in wanted)
    if first == second:
        raise InputError(f"levels names the group {found[first]!r} twice. Name two different groups.")
    return first, second

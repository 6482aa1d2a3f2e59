"""How people write a number: the one grammar for every format."""

import functools
import re
from collections.abc import Iterable
from typing import NamedTuple

from jeffreys.io.cleaning.missing import MISSING_NUMBERS

PADDING = " \t\r\n\0\x1a\xa0\u2002\u2003\u2007\u2009\u200b\u200e\u200f\u202f\u3000\ufeff"
CURRENCIES = "$€£¥₹₩₽"

TYPOGRAPHIC = "−‐‑‒–—﹣－＋．，’\xa0\u2009\u202f０１２３４５６７８９"
TYPED = "--------+.,'   0123456789"
"""What each `TYPOGRAPHIC` character stands for."""

WORDS = {"true": 1.0, "false": 0.0} | {
    sign + word: float(sign + "inf") for sign in ("", "+", "-") for word in ("inf", "infinity", "∞")
}

PLAIN = re.compile(r"-?[0-9]*[.,]?[0-9]+([eE][-+]?[0-9]+)?")
"""Most numbers are written so, and need no closer look."""
CASTABLE = r"^[+-]?(?:(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?|inf|infinity)$"
"""The numbers that every engine can cast from text, as a pattern for that engine."""

_TO_TYPED = str.maketrans(TYPOGRAPHIC, TYPED)
_ALIKE_DIGITS = bytes.maketrans(b"23456789", b"11111111")
_SIGNS = {("", ""), ("+", ""), ("-", ""), ("", "-"), ("(", ")")}
_PARTS = re.compile(r"([^0-9.,]*)([0-9.,](?:.*[0-9.,])?)([^0-9.,]*)")
_DIGITS = {
    mark: re.compile(
        rf"([0-9]+[{mark}]?[0-9]*|[{mark}][0-9]+)([eE][-+]?[0-9]+)?"
        rf"|([1-9][0-9]{{0,2}}(?P<gap>[{other}' ])[0-9]{{3}}((?P=gap)[0-9]{{3}})*{lakhs})([{mark}][0-9]*)?"
    )
    for mark, other, lakhs in [(".", ",", "|[1-9][0-9]?(,[0-9]{2})+,[0-9]{3}"), (",", ".", "")]
}
_LONGEST = 1000
"""A longer cell is prose, on which the patterns would be slow."""


class Form(NamedTuple):
    """How one number is written."""

    marks: str
    """The decimal marks under which it is a number. Under both, it has no mark or it is `ambiguous`."""
    ambiguous: str
    """The mark in a number such as 1.215, which may be the decimal mark or part the thousands."""
    unit: str
    """A currency or percent sign."""
    sign: str
    """One of "-", "(" for an accountant's negative, or ""."""


def typed(cell: str) -> str:
    """A cell without padding and typographic characters."""
    return cell.strip(PADDING).translate(_TO_TYPED)


def is_missing(cell: str) -> bool:
    """Whether this is a usual spelling of a missing number."""
    return typed(cell).lower() in MISSING_NUMBERS


@functools.lru_cache(4096)
def form(cell: str) -> Form | None:
    """How `cell` is written, or None if it is not a number."""
    parts = len(cell) <= _LONGEST and _PARTS.fullmatch(typed(cell))
    if not parts:
        return None
    before, digits, after = (parts[1].replace(" ", ""), parts[2], parts[3].replace(" ", ""))
    unit = "".join(c for c in before if c in CURRENCIES) + "".join(c for c in after if c in CURRENCIES + "%")
    signs = before.replace(unit, "", unit != "%"), after.replace(unit, "")
    marks = "".join(mark for mark, pattern in _DIGITS.items() if pattern.fullmatch(digits))
    if not marks or len(unit) > 1 or signs not in _SIGNS:
        return None
    ambiguous = "".join(mark for mark in marks if len(marks) == 2 and mark in digits)
    return Form(marks, ambiguous, unit, "".join(signs).strip("+)"))


def is_word(cell: str) -> bool:
    """Whether a cell is neither a number nor missing."""
    return not PLAIN.fullmatch(cell) and not form(cell) and not is_missing(cell)


def proven_marks(columns: Iterable[Iterable[str]]) -> set[str]:
    """The marks that are the only possible decimal mark of some cell."""
    alike = "\0".join(map("\0".join, columns)).encode(errors="replace").translate(_ALIKE_DIGITS)
    forms = (form(cell.decode()) for cell in set(alike.split(b"\0")))
    return {found.marks for found in forms if found and len(found.marks) == 1}

"""Read a column as labels: one spelling for each, and numbers where they are numbers."""

import re
import unicodedata
from collections import defaultdict
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jeffreys import checks, names
from jeffreys.errors import InputError
from jeffreys.io import arrow
from jeffreys.io.cleaning import numbers, spelling
from jeffreys.io.cleaning.missing import MISSING_LABELS
from jeffreys.io.sheet import Request, Sheet

_FEW = 10
"""Up to this many distinct cells such as 10% are more likely names of groups than measurements."""

_SLIPS = 0.25
"""A spelling in at most this share of a label's rows is a slip of the hand, where the other labels are words."""

_FULL_STOP = re.compile(r"(?<=[^\W\d_])\.$")
_SETTLE = "Set labels to 'exact' to keep them apart, or to 'fold' to merge them."


def read(sheet: Sheet, at: int, request: Request) -> arrow.Array:
    """The column's labels, with null for missing ones."""
    cells, listed = sheet.cells(at), request.options.get("missing") or ()
    if pa.types.is_nested(cells.type):
        raise InputError(f"Column {sheet.names[at]!r} holds {cells.type} values, not labels. Convert it first.")
    if numbers.is_numeric(cells.type):
        values = numbers.read(sheet, at, request.options)
        return arrow.emptied(cells, np.isnan(values)) if pa.types.is_integer(cells.type) else _narrowed(values)
    if sheet.typed:
        cells = cells if pa.types.is_boolean(cells.type) else cells.cast(arrow.TEXT)
        return arrow.emptied(cells, arrow.flags(pc.is_in(cells.cast(arrow.TEXT), arrow.texts(listed))))
    if looks_numeric(sheet, at, request):
        with suppress(_NotNumbersError):
            return _as_numbers(sheet, at, request)
    return _as_text(sheet, at, request)


def looks_numeric(sheet: Sheet, at: int, request: Request) -> bool:
    """Whether the first cells hold no word."""
    listed = request.options.get("missing") or ()
    return not any(spelling.is_word(cell) and cell.strip() not in listed for cell in sheet.sample[at][:5])


def has_codes(cells: arrow.Array) -> bool:
    """Whether a cell is 007, the well 1E5, or an id too long for a double."""
    return bool(pc.any(pc.match_substring_regex(cells, r"^\s*(0[0-9]+|[0-9]+[eE][0-9]+|[0-9]{16,})\s*$")).as_py())


def has_named_numbers(sheet: Sheet, at: int) -> bool:
    """Whether the cells are a few names of groups that could be read as numbers, such as 10%, TRUE or None."""
    distinct = sheet.encoded(at)[0] if len(set(sheet.sample[at])) <= _FEW else []
    return len(distinct) <= _FEW and bool(re.search("(?i)%|true|false|none|nil", " ".join(distinct)))


class _NotNumbersError(Exception):
    """A cell is no number, or reading it as one would lose something."""


def _narrowed(values: np.typing.NDArray[np.float64]) -> arrow.Array:
    missing = np.isnan(values)
    filled = np.where(missing, 0, values) + 0  # adding 0 turns −0 into 0
    whole = (filled == np.trunc(filled)).all() and abs(filled).max(initial=0) < 2**53
    return arrow.from_numpy(filled.astype(np.int64) if whole else filled, missing)


def _as_numbers(sheet: Sheet, at: int, request: Request) -> arrow.Array:
    try:
        values = numbers.read(sheet, at, request.options)
    except InputError:
        raise _NotNumbersError from None
    found, present = _narrowed(values), ~np.isnan(values)
    spellings = pc.drop_null(pc.unique(arrow.emptied(sheet.cells(at), ~present)))
    is_code = pa.types.is_integer(found.type) or abs(values[present]).max(initial=0) >= 2**53
    if (
        not present.any()
        or np.isinf(values).any()
        or (is_code and has_codes(spellings))
        or has_named_numbers(sheet, at)
    ):
        raise _NotNumbersError
    if len(spellings) > len(np.unique(values[present])):
        written, kinds = sheet.encoded(at)
        ways = defaultdict(list)
        for kind, row in enumerate(np.unique(kinds, return_index=True)[1]):
            ways[values[row]].append((written[kind].strip(spelling.PADDING), row))
        for value, seen in ways.items():
            if len(own := dict(seen)) > 1 and not np.isnan(value):
                if request.options.get("labels") == "exact":
                    raise _NotNumbersError
                # Numbered items first collide at the tenth: 1.1 and 1.10.
                tenth = [cell for cell in own if re.fullmatch("[1-9][0-9]*[.]10", cell) and cell[:-1] in own]
                if tenth and not request.options.get("labels"):
                    raise sheet.fault(at, own[tenth[0]], f"and {tenth[0][:-1]!r} may be two labels. {_SETTLE}")
                request.notes.append(f"In {sheet.names[at]!r}, {checks.listing(own)} are read as {value:.15g}.")
    return found


def _as_text(sheet: Sheet, at: int, request: Request) -> arrow.Array:
    written, kinds = sheet.encoded(at)
    tidy = [unicodedata.normalize("NFC", cell.strip(spelling.PADDING)) for cell in written]
    sizes: dict[str, int] = defaultdict(int)
    for label, size in zip(tidy, np.bincount(kinds).tolist(), strict=True):
        sizes[label] += size

    def fault(label: str, problem: str) -> InputError:
        return sheet.fault(at, int(np.argmax(kinds == tidy.index(label))), problem)

    listed = request.options.get("missing")
    # Naming none of the usual spellings adds to them. Naming one of them, or nothing, replaces them.
    usual = set() if listed is not None and (not any(listed) or set(listed) & {*MISSING_LABELS}) else {*MISSING_LABELS}
    missing = sizes.keys() & {"", *usual, *(listed or ())}
    others = [label for label in sizes if label not in missing]
    if others and not any(character.isalnum() for label in others for character in label):
        missing -= {"-", "--", "–"} - {*(listed or ())}  # among + and ++, a dash is one more sign
    for label in sorted(missing & usual):
        like_codes = label.isupper() and all(len(other) > 1 and other.isalpha() and other.isupper() for other in others)
        if others and label.isalpha() and label.lower() not in ("nan", "nat") and (like_codes or len(others) == 1):
            remedy = f'Set missing to {label} if it is missing, or to nothing (missing=[], --missing "") if not.'
            raise fault(label, f"may be a group or a missing value. {remedy}")
        request.notes.append(f"In {sheet.names[at]!r}, {label!r} is read as a missing value.")
    groups = defaultdict(list)
    for label in sizes.keys() - missing if request.options.get("labels") != "exact" else ():
        groups[_FULL_STOP.sub("", names.folded(label)) if label[-1] == "." else names.folded(label)].append(label)
    clashes = [sorted(g, key=lambda label: (-sizes[label], label.swapcase())) for g in groups.values() if len(g) > 1]
    merged: dict[str, str] = {}
    careless = any(map(_is_typed_word, clashes))
    wordy = sum(not _is_typed_word(group) for group in groups.values()) == 1 < len(groups) if clashes else False
    for winner, *rest in sorted(clashes):
        rare = sum(sizes[label] for label in rest) <= _SLIPS * sum(sizes[label] for label in (winner, *rest))
        cased = len({"".join(filter(str.isalpha, unicodedata.normalize("NFKC", way))) for way in (winner, *rest)}) > 1
        slip = not cased or _is_typed_word([winner, *rest]) or (wordy and (rare or careless))
        if not slip and request.options.get("labels") != "fold":
            if len(groups) == 1:  # merging AA, Aa and aa would leave nothing to compare
                continue
            raise fault(rest[0], f"and {winner!r} differ only in letter case, and may be two codes. {_SETTLE}")
        merged |= dict.fromkeys(rest, winner)
        request.notes.append(f"In {sheet.names[at]!r}, {checks.listing(rest)} is read as {winner!r}.")
    absent = np.array([label in missing for label in tidy], bool)
    positions = arrow.from_numpy(kinds, absent[kinds] if missing else None)
    return pa.DictionaryArray.from_arrays(positions, arrow.texts(merged.get(t, t) for t in tidy), safe=False)


def _is_typed_word(spellings: list[str]) -> bool:
    """Whether these are a word as people type it. In a short code, such as Aa, Dl, mM or Sox2, case has a meaning."""
    words = [word for label in spellings for word in re.findall(r"\b[^\W\d_]+\b", label.replace("_", " "))]
    long = [word for word in words if len(set(word.casefold())) >= 3]
    return bool(long) and all(
        word.islower() or word.isupper() or word[1:].islower() or word[1:].isupper() for word in long
    )

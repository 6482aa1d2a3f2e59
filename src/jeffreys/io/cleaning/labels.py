"""Read a column as labels: one spelling for each, and numbers where they are numbers."""

import re
import unicodedata
from collections import defaultdict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jeffreys import checks, names
from jeffreys.errors import InputError
from jeffreys.io import arrow
from jeffreys.io.cleaning import numbers, spelling
from jeffreys.io.cleaning.missing import MISSING_LABELS
from jeffreys.io.sheet import Request, Sheet
from jeffreys.numerics.blocks import Floats

_FEW = 10
"""Up to this many distinct cells such as 10% are more likely names of groups than measurements."""

_SLIPS = 0.25
"""A spelling in at most this share of a label's rows is a slip of the hand, where the other labels are words."""

_FULL_STOP = re.compile(r"(?<=[^\W\d_])\.$")
_SETTLE = "Set labels to 'exact' to keep them apart, or to 'fold' to merge them."


def read(sheet: Sheet, at: int, request: Request) -> tuple[arrow.Array, list[str] | None]:
    """The column's labels, with null for missing ones, and their order if they have one of their own."""
    cells = sheet.cells(at)
    if pa.types.is_nested(cells.type):
        raise InputError(f"Column {sheet.names[at]!r} holds {cells.type} values, not labels. Convert it first.")
    if not sheet.typed:
        values = _as_numbers(sheet, at, request)
        return _as_text(sheet, at, request) if values is None else _narrowed(values), None
    if numbers.is_numeric(cells.type):
        values = numbers.read(sheet, at, request)
        cells = arrow.emptied(cells, np.isnan(values)) if pa.types.is_integer(cells.type) else _narrowed(values)
    else:
        listed = pc.is_in(text := cells.cast(arrow.TEXT), arrow.texts(request.missing or ()))
        cells = arrow.emptied(cells if pa.types.is_boolean(cells.type) else text, arrow.flags(listed))
    meanings = sheet.value_labels.get(at, {})
    present = sorted(cells.drop_null().unique().to_pylist()) if meanings else []
    if 2 * len(meanings.keys() & present) <= len(present):  # a scale may have labels on its ends alone
        return cells, sheet.order(at)
    order = [meanings.get(code, str(code)) for code in present]
    return arrow.texts(order).take(pc.index_in(cells, pa.array(present, cells.type))), order


def may_be_numbers(sheet: Sheet, at: int, request: Request) -> bool:
    """Whether the first cells hold no word, and the column is not a few names of groups such as 10%, TRUE or None."""
    if any(spelling.is_word(cell) and cell.strip() not in (request.missing or ()) for cell in sheet.sample[at][:5]):
        return False
    if len(set(sheet.sample[at])) > _FEW or len(distinct := sheet.encoded(at).distinct) > _FEW:
        return True
    return not re.search("(?i)%|true|false|none|nil", " ".join(distinct.to_pylist()))


def has_codes(cells: arrow.Array) -> bool:
    """Whether a cell is 007, the well 1E5, or an id too long for a double."""
    return bool(pc.any(pc.match_substring_regex(cells, r"^\s*(0[0-9]+|[0-9]+[eE][0-9]+|[0-9]{16,})\s*$")).as_py())


def _narrowed(values: Floats) -> arrow.Array:
    missing = np.isnan(values)
    filled = np.where(missing, 0, values) + 0  # adding 0 turns −0 into 0
    whole = (filled == np.trunc(filled)).all() and abs(filled).max(initial=0) < 2**53
    return arrow.from_numpy(filled.astype(np.int64) if whole else filled, missing)


def _as_numbers(sheet: Sheet, at: int, request: Request) -> Floats | None:
    """None if a cell is no number, or if reading it as one would lose something."""
    try:
        values = numbers.read(sheet, at, request) if may_be_numbers(sheet, at, request) else None
    except InputError:
        return None
    if values is None or np.isnan(values).all() or np.isinf(values).any():
        return None
    spellings, kinds, _ = sheet.encoded(at)
    meant = np.empty(len(spellings))
    meant[kinds] = values
    distinct, times = np.unique(meant[~np.isnan(meant)], return_counts=True)
    is_whole = (distinct == np.trunc(distinct)).all() or abs(distinct).max() >= 2**53
    if is_whole and has_codes(arrow.emptied(spellings, np.isnan(meant))):
        return None
    ways: dict[float, dict[str, int]] = defaultdict(dict)
    for kind in np.flatnonzero(np.isin(meant, distinct[times > 1])).tolist():
        ways[meant[kind]][spellings[kind].as_py().strip(spelling.PADDING)] = kind
    for value, own in ((value, own) for value, own in ways.items() if len(own) > 1):
        if request.labels == "exact":
            return None
        # Numbered items first collide at the tenth: 1.1 and 1.10.
        for tenth in (cell for cell in own if re.fullmatch("[1-9][0-9]*[.]10", cell) and cell[:-1] in own):
            if not request.labels:
                raise sheet.fault(
                    at, np.argmax(kinds == own[tenth]), f"and {tenth[:-1]!r} may be two labels. {_SETTLE}"
                )
        request.notes.append(f"In {sheet.names[at]!r}, {checks.listing(own)} are read as {value:.15g}.")
    return values


def _as_text(sheet: Sheet, at: int, request: Request) -> arrow.Array:
    written, kinds, counts = sheet.encoded(at)
    tidy = [unicodedata.normalize("NFC", cell.strip(spelling.PADDING)) for cell in written.to_pylist()]
    sizes: dict[str, int] = defaultdict(int)
    for label, size in zip(tidy, counts.tolist(), strict=True):
        sizes[label] += size

    def fault(label: str, problem: str) -> InputError:
        return sheet.fault(at, np.argmax(kinds == tidy.index(label)), problem)

    listed = request.missing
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
    for label in sizes.keys() - missing if request.labels != "exact" else ():
        groups[_FULL_STOP.sub("", names.folded(label)) if label[-1] == "." else names.folded(label)].append(label)
    clashes = [sorted(g, key=lambda label: (-sizes[label], label.swapcase())) for g in groups.values() if len(g) > 1]
    merged: dict[str, str] = {}
    careless = any(map(_is_typed_word, clashes))
    wordy = sum(not _is_typed_word(group) for group in groups.values()) == 1 < len(groups) if clashes else False
    for winner, *rest in sorted(clashes):
        rare = sum(sizes[label] for label in rest) <= _SLIPS * sum(sizes[label] for label in (winner, *rest))
        cased = len({"".join(filter(str.isalpha, unicodedata.normalize("NFKC", way))) for way in (winner, *rest)}) > 1
        slip = not cased or _is_typed_word([winner, *rest]) or (wordy and (rare or careless))
        if not slip and request.labels != "fold":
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

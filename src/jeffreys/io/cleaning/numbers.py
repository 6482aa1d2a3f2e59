"""Read a column as numbers, all of it under one convention."""

import re
from collections import Counter
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jeffreys.errors import InputError
from jeffreys.io import arrow
from jeffreys.io.cleaning import spelling
from jeffreys.io.cleaning.spelling import PLAIN, Form
from jeffreys.io.sheet import Request, Sheet
from jeffreys.numerics.blocks import Floats

_NAMES = {".": "point", ",": "comma"}
NINES = {float(sign + "9" * count) for sign in ("", "-") for count in range(1, 10)} - {9.0}
"""The numbers that people write for a missing value. A lone 9 is too often data."""

_FEWEST_OTHERS = 5
"""Fewer values than this have no range from which a code could be said to stand apart."""


def read(sheet: Sheet, at: int, request: Request, *, strict: bool = True) -> Floats:
    """The column's values, with NaN for missing ones. If `strict`, a cell that is no number is an error."""
    cells = sheet.cells(at)
    if cells.type != arrow.TEXT:
        if not any(test(cells.type) for test in (is_numeric, pa.types.is_boolean, pa.types.is_null)):
            raise InputError(f"Column {sheet.names[at]!r} holds {cells.type} values, not numbers. Convert it first.")
        values = arrow.floats(cells)
    else:
        stored, unread = sheet.stored(at), arrow.blank(cells)
        if request.missing:
            unread |= arrow.flags(pc.is_in(pc.utf8_trim(cells, spelling.PADDING), arrow.texts(request.missing)))
        if stored is not None:
            unread |= ~np.isnan(stored := stored[sheet.positions])
        values = _parsed(sheet, at, arrow.emptied(cells, unread), request.decimal, stored is not None, strict)
        values = values if stored is None else np.where(np.isnan(stored), values, stored)
    return np.where(np.isin(values, codes(request)), np.nan, values) if request.missing else values


def is_numeric(kind: pa.DataType) -> bool:
    """Whether an Arrow type holds numbers."""
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind))


def codes(request: Request) -> list[float]:
    """The numbers that the user says mean a missing value, however a cell writes them."""
    return [float(code.replace(",", ".")) for code in request.missing or () if PLAIN.fullmatch(code)]


def doubt_about(code: float, count: int, low: float, high: float) -> str:
    """What is wrong with nines that stand apart from the `count` other values, which run from `low` to `high`."""
    if count < _FEWEST_OTHERS or not (max(low - code, code - high) > high - low or code < 0 <= low):
        return ""
    remedy = f'If so set missing to {code:.15g}, and if not to nothing (missing=[], --missing "").'
    return f"may be a code for a missing value. {remedy}"


def check_codes(sheet: Sheet, at: int, values: Floats) -> None:
    """Refuse a code for a missing value that the user has not declared."""
    for end in sorted(NINES & {np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=-np.inf)}):
        others = values[(abs(values) != abs(end)) & ~np.isnan(values)]
        if len(others) and (problem := doubt_about(end, len(others), others.min(), others.max())):
            raise sheet.fault(at, np.argmax(values == end), problem)


def _shapes(cells: arrow.Array) -> arrow.Encoded:
    """The few ways in which many cells are written. Every digit but a leading zero becomes 1."""
    offsets, text = arrow.layout(cells)
    digit = text - np.uint8(ord("0")) < 10
    inside = np.concatenate([[False], digit | (text == ord(".")) | (text == ord(","))])
    inside[offsets] = False
    shaped = np.where(digit & (inside[:-1] | (text != ord("0"))), np.uint8(ord("1")), text)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(shaped)]
    return arrow.encoded(pa.Array.from_buffers(arrow.TEXT, len(cells), buffers))


def _parsed(sheet: Sheet, at: int, cells: arrow.Array, given: str | None, stored: bool, strict: bool) -> Floats:
    """`stored` is whether the column has further cells that a workbook holds as numbers."""
    plain = all(map(PLAIN.fullmatch, filter(None, sheet.sample[at][:5])))
    if plain and (given or _likely_mark(".", sheet, hundreds=True)) == ".":
        with suppress(pa.ArrowInvalid):  # where a point is surely the mark, plain cells need no survey
            return arrow.floats(cells)
    distinct, kinds, counts = _shapes(pc.coalesce(cells, arrow.EMPTY) if cells.null_count else cells)
    shapes = distinct.to_pylist()
    forms = {kind: form for kind, shape in enumerate(shapes) if (form := spelling.form(shape))}
    words = np.array([spelling.WORDS.get(spelling.typed(shape).lower(), np.nan) for shape in shapes])
    mark, faults = _convention(sheet, shapes, forms, counts.tolist(), given, stored)
    for kind, shape in enumerate(shapes):
        if spelling.is_word(shape) and np.isnan(words[kind]):
            faults[kind] = "is not a number. Correct or empty the cell, or list it in missing."
    if faults and strict:
        raise sheet.fault(at, np.argmax(kinds == min(faults)), faults[min(faults)])
    forms = {kind: form for kind, form in forms.items() if mark in form.marks}
    digits = arrow.emptied(cells, ~np.isin(np.arange(len(shapes)), list(forms))[kinds])
    written = "".join(shapes[kind] for kind in forms)
    for typographic, typed in zip(spelling.TYPOGRAPHIC, spelling.TYPED, strict=True):
        digits = pc.replace_substring(digits, typographic, typed) if typographic in written else digits
    if not all(PLAIN.fullmatch(shapes[kind]) and ".,".replace(mark, "") not in shapes[kind] for kind in forms):
        digits = pc.utf8_trim(pc.replace_substring_regex(digits, f"[^0-9eE{mark}+-]", ""), "+-")
    values = abs(arrow.floats(pc.replace_substring(digits, ",", ".") if mark == "," else digits))
    divisors = np.ones(len(shapes))
    divisors[list(forms)] = [(-1 if f.sign else 1) * (100 if f.unit == "%" else 1) for f in forms.values()]
    return np.where(np.isnan(values), words[kinds], values / divisors[kinds])


def _convention(
    sheet: Sheet, shapes: list[str], forms: dict[int, Form], counts: list[int], given: str | None, stored: bool
) -> tuple[str, dict[int, str]]:
    """The column's decimal mark, and what is wrong with each shape that does not fit the rest."""
    votes: Counter[str] = Counter()
    for kind, form in forms.items():
        if len(form.marks) == 1:
            votes[form.marks] += counts[kind]
    ambiguous = "".join({form.ambiguous for form in forms.values()})
    hundreds = any(re.fullmatch("-?[0-9]{3}", spelling.typed(shapes[kind])) for kind in forms)
    proven = max(votes, key=votes.__getitem__, default="")
    mark = given or proven or (_likely_mark(ambiguous, sheet, hundreds) if ambiguous else ".")
    ordinary = (shapes[kind].split(mark)[0] for kind, form in forms.items() if mark and form.ambiguous in ("", mark))
    small = proven and not given and not stored and not any(re.search("[0-9]{2}", s) for s in ordinary)
    units = [form.unit for form in forms.values() if form.unit]
    faults = {}
    for kind, form in forms.items():
        if not mark and form.ambiguous:
            faults[kind] = (
                f"may have a decimal {_NAMES[form.ambiguous]} or a thousands mark. Set decimal to '.' or ','."
            )
        elif mark not in form.marks:
            reason = f"decimal is {mark!r}" if given else f"other cells have a decimal {_NAMES[mark]}"
            faults[kind] = f"does not fit, since {reason}. Write the whole column one way."
        elif small and form.ambiguous not in ("", mark):
            faults[kind] = f"would be over a thousand, among numbers below 10. Correct it, or set decimal to {mark!r}."
        elif form.unit not in ("", *units[:1]) or (form.unit == "%" and (len(units) < len(forms) or stored)):
            faults[kind] = "is in another unit than other cells. Use one unit."
    if units or any(form.sign == "(" for form in forms.values()):
        # Excel's accounting formats show zero as a dash, with the padding that aligns it.
        dashes = (kind for kind, shape in enumerate(shapes) if shape.lstrip().startswith("-  ") and kind not in forms)
        faults |= dict.fromkeys(dashes, "may be an accountant's zero or a missing value. Write 0, or empty it.")
    return mark or ".", faults


def _likely_mark(ambiguous: str, sheet: Sheet, hundreds: bool) -> str:
    """The decimal mark of a column whose only marks are `ambiguous`, or "" if the rest of the file leaves it open.

    `hundreds` is whether the column has a cell such as 980, beside which 1.215 may well be over a thousand.
    """
    usual = {",": ".", ";": ","}.get(sheet.separator, "")  # spreadsheets pair each separator with one decimal mark
    if len(ambiguous) > 1 or len(sheet.marks) > 1:
        return usual if usual == ambiguous else ""
    if sheet.marks:
        (proven,) = sheet.marks
        # A column of codes such as "1,2" proves a comma, and that must not be enough to turn 1.215 into a thousand.
        is_trusted = proven in (ambiguous, usual) or (proven == "." and not usual)
        return proven if is_trusted else ""
    if sheet.separator == ";" and ambiguous == ".":  # many programs write semicolons with a decimal point
        return ""
    return usual or ("." if ambiguous == "." and not hundreds else "")

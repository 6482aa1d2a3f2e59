"""Decide which labels of a two-valued outcome mean success."""

from collections.abc import Sequence
from typing import Any

from jeffreys import checks, names
from jeffreys.errors import InputError

_PAIRS = (("1", "0"), ("true", "false"), ("yes", "no"), ("y", "n"), ("success", "failure"))
"""Success first."""
_TRUTHS = {"true": "1", "false": "0"}


def successes_among(found: Sequence[Any], success: Any, column: str) -> list[bool]:
    """For each label `found`, whether it is a success. Labels that differ only in case or padding are one value."""
    spellings = [_spelling(label) for label in found]
    values = set(spellings)
    if len(values) > 2:
        raise InputError(
            f"Column {column!r} has {len(values):,} values ({checks.listing(found, 6)}), and an outcome has two. "
            "Recode it, or give trials if these are counts."
        )
    usual = [pair for pair in _PAIRS if values <= set(pair)]
    if success is None:
        if not usual:
            raise InputError(
                f"Column {column!r} holds {checks.listing(found)}. Say which label is a success, with success."
            )
        return [spelling == usual[0][0] for spelling in spellings]
    wanted = _spelling(success)
    matches = [_TRUTHS.get(spelling, spelling) == _TRUTHS.get(wanted, wanted) for spelling in spellings]
    # A label that never occurs is more likely a slip than a run of failures, unless the other is its usual opposite.
    if not any(matches) and not any(wanted in pair for pair in usual):
        raise names.unknown(success, found, "value", f"column {column!r}")
    return matches


def _spelling(label: Any) -> str:
    text = names.folded(label)
    try:
        return f"{float(text) + 0.0:.17g}"
    except ValueError:
        return text

"""Numbers as people read them. Rounding happens here and nowhere else."""

import math
import re
from collections.abc import Sequence
from typing import SupportsFloat

import numpy as np
from numpy.typing import ArrayLike

EVIDENCE_BANDS = ((1, "anecdotal"), (3, "moderate"), (10, "strong"), (30, "very strong"), (100, "extreme"))
"""Jeffreys's grades, in the words of Lee and Wagenmakers (2013): each starts at this Bayes factor."""

MISSING = "–"


def number(value: float, digits: int = 3) -> str:
    """At least `digits` significant digits, in plain notation where that is short."""
    if not math.isfinite(value):
        return MISSING if math.isnan(value) else ("∞" if value > 0 else "-∞")
    if value == 0:
        return "0"
    mantissa, _, exponent = f"{value:.{digits - 1}e}".partition("e")
    if -4 <= int(exponent) < max(6, digits):
        return f"{value:,.{max(0, digits - 1 - int(exponent))}f}"
    return f"{mantissa}e{int(exponent)}"


def given(value: float) -> str:
    """An option or a count as the user gave it, without padding zeros."""
    if math.isnan(value):
        return MISSING
    return f"{value:,.0f}" if value == round(value, 0) and abs(value) < 1e18 else f"{value:.10g}"


def column(values: Sequence[float]) -> list[str]:
    """Numbers to be compared: whole ones in full, and others with the decimals that give the largest four digits."""
    finite = [value for value in values if math.isfinite(value)]
    if all(value == round(value) and abs(value) < 1e18 for value in finite):
        return list(map(given, values))
    decimals = max(0, 3 - math.floor(math.log10(max(map(abs, finite)))))
    # Those that would keep only one digit, or run to a long row of zeros, are written by themselves.
    least = max(10.0 ** (1 - decimals), 1e-4)
    return [f"{value:,.{decimals}f}" if least <= abs(value) < 1e12 else number(value) for value in values]


def _digits_apart(lower: float, upper: float) -> int:
    width = upper - lower
    spread = max(abs(lower), abs(upper)) / width if 0 < width < math.inf else 1
    return min(15, max(3, 2 + math.ceil(math.log10(spread))))


def from_log(log_value: float, digits: int = 3) -> str:
    """exp(`log_value`), also beyond the range of a float."""
    if not math.isfinite(log_value) or abs(log_value) < 700:
        return number(math.exp(log_value), digits)
    exponent, fraction = divmod(log_value / math.log(10), 1)
    if abs(exponent) > 1e9:  # the mantissa's digits would be rounding error
        return f"10^({number(exponent, 6)})"
    mantissa, _, carry = f"{10**fraction:.{digits - 1}e}".partition("e")
    return f"{mantissa}e{int(exponent) + int(carry)}"


def chance(value: float) -> str:
    """A probability, which is never rounded to certainty."""
    return "> 0.999" if value >= 0.9995 else "< 1e-300" if value < 1e-300 else number(value)


def interval(centre: float, lower: float, upper: float) -> tuple[str, str]:
    """An estimate and its interval, with enough digits to tell the two ends apart."""
    digits = _digits_apart(lower, upper)
    return number(centre, digits), f"[{number(lower, digits)}, {number(upper, digits)}]"


def strength(log_bf10: float) -> str:
    """The grade of the evidence, whichever way it points."""
    grades = [word for start, word in EVIDENCE_BANDS if abs(log_bf10) > math.log(start)]
    return grades[-1] if grades else "no"


def verdict(log_bf10: float) -> str:
    """The grade of the evidence and the hypothesis it favours."""
    if math.isnan(log_bf10):
        return "not tested"
    return f"{strength(log_bf10)} evidence for {'H1' if log_bf10 > 0 else 'H0' if log_bf10 else 'either'}"


def counted(value: SupportsFloat, noun: str) -> str:
    """A count with its noun, such as "1 row" or "1,200 rows"."""
    plural = re.sub(r"(?<![aeiou])y$", "ie", noun) + "s"
    return f"{given(float(value))} {noun if value == 1 else plural}"


def rows_used(n: float, unit: str, dropped: float, excluded: float = 0) -> str:
    """What was analysed, and what was left out."""
    data = counted(n, unit)
    if dropped:
        data += f"; {counted(dropped, 'row')} dropped for missing values"
    if excluded:
        data += f"; {counted(excluded, 'row')} of other groups left out"
    return data


def rows_fact(n: int, dropped: int) -> tuple[str, str]:
    """The line that counts the rows used and dropped."""
    return "Data", counted(n, "row") + (f"; {dropped:,} dropped for missing values" if dropped else "")


def odds(log_bf10: float) -> str:
    """A Bayes factor, the way round that puts it above 1."""
    return f"{'BF10' if log_bf10 >= 0 else 'BF01'} = {from_log(abs(log_bf10))}"


def percent(share: float) -> str:
    """A share, which is never rounded to none or all."""
    return "under 0.1%" if share < 0.001 else "over 99.9%" if share > 0.999 else f"{share:.1%}"


def rate(share: float) -> str:
    """An observed share as a percentage, with the digits that a rare or a nearly certain outcome needs."""
    return MISSING if math.isnan(share) else f"{number(100 * share, _digits_apart(share, 1) if share < 1 else 3)}%"


def setting(value: ArrayLike, name: str = "") -> str:
    """An option's value to four digits, or its name where it differs between tests."""
    return name if np.ndim(value) else f"{float(number(np.asarray(value).item(), 4).replace(',', '')):.6g}"

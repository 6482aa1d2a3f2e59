"""Figures as APA style writes them: two decimals, and no zero before the point of a p-value."""

import math
import re
from collections.abc import Sequence

from jeffreys.results import words


def statistic(value: float) -> str:
    """Two decimals, or two digits for a small value."""
    return f"{value:.2f}" if abs(value) >= 0.1 else words.number(value, 2)


def interval(centre: float, lower: float, upper: float) -> tuple[str, str]:
    """An estimate and its interval to two decimals, or with more digits where the interval is too short for those."""
    if not 0.3 <= upper - lower < 1e6:
        return words.interval(centre, lower, upper)
    return f"{centre:z,.2f}", f"[{lower:,.2f}, {upper:,.2f}]"


def p_value(p: float) -> str:
    """With its name, as in "p = .003"."""
    return "p < .001" if p < 0.001 else "p > .999" if p >= 0.9995 else f"p = {p:.3f}".replace("0.", ".")


def bayes_factor(log_bf: float, labels: tuple[str, str] = ("BF10", "BF01")) -> str:
    """The Bayes factor in the direction that makes it at least 1, with the label for that direction."""
    return f"{labels[int(log_bf < 0)]} = {ratio(abs(log_bf))}"


def ratio(log_ratio: float) -> str:
    """exp(`log_ratio`), with a power of ten where it is very large or small."""
    shown = f"{math.exp(log_ratio):,.2f}" if -2 < log_ratio < math.log(1e3) else words.from_log(log_ratio)
    return re.sub(r"e(-?\d+)$", r" × 10^\1", shown)


def opening(title: str) -> str:
    """A result's title, such as "Bayesian ANOVA: rt", as the subject of a sentence."""
    name = title.replace(": ", " of ", 1)
    return "A " + (name if name.startswith(("Bayesian", "Poisson")) else name[0].lower() + name[1:])


def term(name: str) -> str:
    """A formula's term without its code: "C(site):I(x^2)" is "site × x^2"."""
    return " × ".join(re.sub(r"^(?:C|I|factor)\((.*)\)$", r"\1", part).replace("`", "") for part in name.split(":"))


def listed(names: Sequence[str], most: int = 8) -> str:
    """Names as a sentence lists them: "a, b and c"."""
    parts = [*names[: most - 1], f"{len(names) - most + 1:,} others"] if len(names) > most else names
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))


def series(parts: Sequence[str]) -> str:
    """Clauses that hold commas of their own."""
    return "; ".join([*parts[:-1], f"and {parts[-1]}"] if len(parts) > 1 else parts)

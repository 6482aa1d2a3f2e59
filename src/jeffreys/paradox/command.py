"""The `paradox` and `calibrate` commands."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jeffreys as jf
from jeffreys.command import Command, forbid, require
from jeffreys.errors import InputError


def _paradox(
    data: Path | None = None,
    *,
    x: float | None = None,
    p: float | None = None,
    rules: Sequence[str] | None = None,
    value: str | None = None,
    group: str | None = None,
    levels: Sequence[str] | None = None,
    pair: str | None = None,
    null: float | None = None,
    **given: Any,
) -> Any:
    """The table for a statistic that is reported, or that comes from a t test of the file.

    Args:
        x: A reported z statistic.
        p: A reported two-sided p-value.
        rules: Any of equal, robert, dellaportas and villa-walker, or fixed probabilities of H0.
        value: The file's column of measurements.
        group: Its column of group labels.
        levels: The two groups, first minus second. By default, sorted.
        pair: Its column of ids that match rows into pairs.
        null: The mean or difference under H0; 0 by default.
    """
    shown = {name: given.pop(name) for name in ("n", "sigma", "scale") if name in given}
    test = {"group": group, "levels": levels, "pair": pair, **given}
    if data is not None:
        require("With a file", value=value)
        forbid("With a file", x=x, p=p)
        tested = jf.ttest(str(value), data=data, null=null or 0, **test)
        x = float(jf.paradox.x_from_log_p(tested.log_p_value))
    else:
        forbid("Without a file", value=value, null=null, **test)
        if x is not None:
            forbid("With --x", p=p)
        elif p is None or 0 < p <= 1:
            x = float(jf.paradox.x_from_log_p(math.log(p or 0.05)))
        else:
            raise InputError(f"--p must be above 0 and at most 1, not {p:g}.")
    table = jf.paradox.table(x, rules=[_rule(word) for word in rules] if rules else jf.paradox.RULES, **shown)
    if data is not None:
        vars(table).update(exclusion=tested.exclusion, file_notes=tested.file_notes)
    return table


def _rule(word: str) -> str | float:
    try:
        return float(word)
    except ValueError:
        return word


PARADOX = Command(
    "paradox",
    """Show P(H0 | data) under each rule as the sample grows or the prior widens.

    The p-value stays fixed. It comes from --x, from --p or from a t test of a file, and is 0.05 by default.

    For example:

        jeffreys paradox --p 0.01
        jeffreys paradox --x 2.5 --sigma 1 10 100 --rules equal 0.1 robert
        jeffreys paradox examples/sleep.csv --value extra --group drug --pair id
    """,
    ["paradox.table"],
    flags={"x": "--x --z", "rules": "--rules --rule"},
    run=_paradox,
)
CALIBRATE = Command(
    "calibrate",
    """Find the prior width at which the Villa–Walker test has a given Type I error.

    For example:

        jeffreys calibrate --alpha 0.01
    """,
    ["paradox.calibrate"],
)

"""The `design` command."""

from typing import Any

import jeffreys as jf
from jeffreys.command import Command


def _design(**given: Any) -> Any:
    if "n_min" in given or "n_max" in given:
        return DESIGN.call("For a sequential design", jf.design.sequential, given)
    if "n" not in given:
        return DESIGN.call("To find a sample size", jf.design.plan, given)
    effect = given.get("effect", 0)
    crossed = isinstance(effect, list) and isinstance(given["n"], list)
    return DESIGN.call("With --n", jf.design.power, given | {"effect": [[e] for e in effect] if crossed else effect})


DESIGN = Command(
    "design",
    """Plan a t test: its sample size, its power, a matching α, or sequential stopping.

    --effect alone finds the sample size. With --n it gives the chance of each outcome, and the level α at which a
    significant result also reaches the threshold. With --n-min and --n-max it simulates stopping at the threshold.

    For example:

        jeffreys design --effect 0.5 --power 0.9
        jeffreys design --effect 0 0.5 --n 50 100 200 --threshold 6
        jeffreys design --n 10000 --threshold 3
        jeffreys design --effect 0.5 --n-min 20 --n-max 200 --alternative greater
    """,
    ["design.power", "design.plan", "design.sequential"],
    run=_design,
)

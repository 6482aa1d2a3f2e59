"""The `design` command."""

from functools import partial
from typing import Any

import jeffreys as jf
from jeffreys.command import Command


def _design(**given: Any) -> Any:
    own = ("n", "effect", "power", "n_min", "n_max", "step", "studies", "seed")
    of_test = {name: given.pop(name) for name in list(given) if name not in own}
    if "n_min" in given or "n_max" in given:
        return DESIGN.call("For a sequential design", partial(jf.design.sequential, **of_test), given)
    if "n" not in given:
        return DESIGN.call("To find a sample size", partial(jf.design.plan, **of_test), given)
    effect = given.pop("effect", None)
    crossed = [[e] for e in effect] if isinstance(effect, list) and isinstance(given["n"], list) else effect
    return DESIGN.call("With --n", partial(jf.design.power, effect=crossed, **of_test), given)


DESIGN = Command(
    "design",
    """Plan a test: its sample size, its power, a matching α, or sequential stopping.

    --effect alone finds the sample size. With --n it gives the chance of each outcome, and the chance α of a false
    alarm. With --n-min and --n-max it simulates stopping at the threshold.

    For example:

        jeffreys design --effect 0.5 --power 0.9
        jeffreys design --effect 0 0.5 --n 50 100 200 --threshold 6
        jeffreys design --n 10000 --threshold 3
        jeffreys design --effect 0.5 --n-min 20 --n-max 200 --alternative greater
        jeffreys design --test lift --effect 5% --baseline 4 --sd 12
        jeffreys design --effect "normal(0.5, 0.1)"
    """,
    ["design.power", "design.plan", "design.sequential"],
    run=_design,
)

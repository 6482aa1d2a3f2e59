"""Rank tests."""

import numpy as np
from harness import Case, seconds

import jeffreys as jf

JASP_SECONDS = 3.0
"""Measured once for 30 + 30 values, with jaspTTests's sampler at its defaults."""


def cases(rng):
    x, y = rng.normal([[0.4], [0]], 1, (2, 30))
    yield Case("`ranktest`, 30 + 30", seconds(lambda: jf.ranktest(x, y)), "JASP, recorded", JASP_SECONDS, 100)
    yield Case("the same, printed", seconds(lambda: str(jf.ranktest(x, y))))
    for size in (1000, 100_000):
        values = rng.normal([[0.1], [0]], 1, (2, size))
        for kind, data in [("untied", values), ("ratings", np.digitize(values, [-1.3, -0.4, 0.4, 1.3]))]:
            yield Case(f"`ranktest`, {size:,} + {size:,} {kind}", seconds(lambda data=data: jf.ranktest(*data)))

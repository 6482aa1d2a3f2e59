"""Design analysis."""

from functools import partial

import numpy as np
from harness import JEFFREYS, Case, peak_megabytes, peer, process_seconds, seconds
from scipy import optimize, stats

import jeffreys as jf

PEER = "pingouin with SciPy"


def cases(rng):
    pg = peer("pingouin")
    effect, n = rng.uniform(0.3, 0.6), int(rng.integers(300, 600))

    def critical(n, level):
        return optimize.brentq(lambda t: np.log(float(pg.bayesfactor_ttest(t, n, n))) - np.log(level), 0, 8)

    def inside(n, level):
        tails = stats.nct.cdf(critical(n, level) * np.array([-1, 1]), 2 * n - 2, effect * np.sqrt(n / 2))
        return np.diff(np.nan_to_num(tails))[0]  # SciPy gives NaN far out in the lower tail

    both = pg and seconds(lambda: (inside(n, 10), inside(n, 0.1)))
    yield Case("`design.power`, one design", seconds(lambda: jf.design.power(n, effect)), PEER, both, 2)
    sizes, effects = np.arange(300, 1300), np.linspace(0, 0.5, 10)[:, None]
    ours = seconds(lambda: jf.design.power(sizes, effects), 10_000)
    yield Case("`design.power`, 1,000 sizes × 10 effects", ours, PEER, both, 100)
    theirs = pg and seconds(lambda: 2 * stats.t.sf(critical(n, 10), 2 * n - 2))
    yield Case("`design.alpha_for`", seconds(lambda: jf.design.alpha_for(n)), PEER, theirs, 2)
    theirs = pg and seconds(lambda: optimize.brentq(lambda n: inside(n, 10) - 0.2, 10, 500, xtol=0.1))
    yield Case("`design.sample_size`", seconds(lambda: jf.design.sample_size(effect)), PEER, theirs, 2)

    looks = list(zip(rng.normal(0, 1.5, 300).tolist(), rng.integers(10, 500, 300).tolist(), strict=True))
    each = pg and seconds(lambda: [pg.bayesfactor_ttest(t, n, n) for t, n in looks], len(looks))
    for name, true_effect in (("no effect", 0), (f"effect {effect:.2f}", effect)):

        def simulate(true_effect=true_effect):
            return jf.design.sequential(true_effect, n_min=10, n_max=500)

        taken = int((simulate().n - 9).sum())
        yield Case(
            f"`design.sequential`, 10,000 studies to n = 500, {name}",
            seconds(simulate),
            "a pingouin loop over the same looks, from 300 of them",
            each and each * taken,
            300,
            f"{taken:,} looks, {peak_megabytes(simulate):.0f} MB",
        )
    for test, true_effect, options in (
        ("correlation", effect / 2, {}),
        ("binomial", 0.5 + effect / 5, {}),
        ("proportions", effect / 10, {"baseline": 0.05, "lift": 0.05}),
        ("lift", effect / 10, {"baseline": 4, "sd": 12}),
    ):
        ours = seconds(partial(jf.design.sample_size, true_effect, test=test, **options))
        yield Case(f'`design.sample_size`, test="{test}"', ours)
    yield Case("`jeffreys design --effect 0.5`", process_seconds(JEFFREYS, "design", "--effect", 0.5))

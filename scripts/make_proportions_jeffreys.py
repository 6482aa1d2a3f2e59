"""Write proportions_jeffreys.csv: one-sided log BF10 of two proportions under the Jeffreys baseline.

Usage: make_proportions_jeffreys.py OUTDIR. The model is integrated as it is stated, on plain grids in extended
precision, and each value must agree between two grids.
"""

import csv
import sys
from pathlib import Path

import numpy as np
from scipy import optimize, special, stats

CASES = [
    (0, 50, 30, 100_000, 1),
    (1, 50_000, 19, 950_000, 1),
    (0, 1000, 0, 99_000, 1),
    (0, 1, 1, 1, 1),
    (12, 12, 0, 9, 2),
    (40, 40, 45, 45, 5),
    (0, 25, 0, 25, 10),
    (10, 30, 3, 28, 1),
    (269, 500, 249, 500, 0.1),
    (998, 1000, 98_990, 99_000, 1),
    (3, 10**12, 0, 10**12, 1),
    (2, 7, 41, 10**9, 3),
    (700, 10**6, 50, 10**5, 0.5),
    (1500, 3000, 1200, 3000, 1),
    (251_900, 5 * 10**6, 250_000, 5 * 10**6, 1),
    (251_900, 5 * 10**6, 25_000, 5 * 10**5, 0.02),
]


def one_sided(s1: int, n1: int, s2: int, n2: int, scale: float, side: int, nodes: int) -> float:
    share = n1 / (n1 + n2)
    samples = [(s1, n1, 1 - share), (s2, n2, -share), (0.5, 1, 0)]

    def log_marginal(psi: float) -> np.longdouble:
        def slope(beta: float) -> float:
            return sum(s - n * special.expit(beta + load * psi) for s, n, load in samples)

        mode = optimize.brentq(slope, -500, 500, xtol=1e-14)
        width = min(1.0, (2e-4 / (slope(mode - 1e-4) - slope(mode + 1e-4))) ** 0.5)
        t, step = np.linspace(-5.5, 5.5, 40 * nodes + 1, retstep=True, dtype=np.longdouble)
        logits = [(s, n, mode + width * np.sinh(t) + load * np.longdouble(psi)) for s, n, load in samples]
        logs = -sum(s * np.logaddexp(0, -x) + (n - s) * np.logaddexp(0, x) for s, n, x in logits)
        return logs.max() + np.log((np.exp(logs - logs.max()) * np.cosh(t)).sum() * step * width)

    null = log_marginal(0.0)

    def log_density(size: float) -> float:
        return float(log_marginal(side * size) - null) + stats.halfnorm.logpdf(size, scale=scale)

    top = optimize.minimize_scalar(lambda size: -log_density(size), bounds=(0, 60), options={"xatol": 1e-10}).x
    end = optimize.brentq(lambda size: log_density(size) - log_density(top) + 35, top, 120)
    # Panels that double in width away from the peak.
    steps = (end - top) / 2.0 ** np.arange(8)
    edges = np.unique(np.maximum([0, top, *(top + steps), *(top - steps)], 0))
    points, weights = special.roots_legendre(nodes)
    halves = np.diff(edges)[:, None] / 2
    logs = np.vectorize(log_density)(edges[:-1, None] + halves * (points + 1))
    return float(special.logsumexp(logs, b=halves * weights))


if __name__ == "__main__":
    with (Path(sys.argv[1]) / "proportions_jeffreys.csv").open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["s1", "n1", "s2", "n2", "scale", "greater", "less"])
        for case in CASES:
            coarse, fine = ([one_sided(*case, side, nodes) for side in (1, -1)] for nodes in (16, 22))
            np.testing.assert_allclose(coarse, fine, rtol=1e-10, atol=1e-10, err_msg=str(case))
            writer.writerow([*case, *fine])

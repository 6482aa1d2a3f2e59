"""Simulated ANOVA designs, and the model computed from its definition, row by row."""

from functools import reduce

import numpy as np
import pandas as pd
from scipy import linalg, special, stats


def design(subjects, within=(), between=(), *, trials=1, missing=0.0, effect=0.4, seed=0):
    """`within` and `between` map factors to their numbers of levels. `subjects` is the size of each group."""
    rng, within, between = np.random.default_rng(seed), dict(within), dict(between)
    sizes = {**between, "number": subjects, **within, "trial": trials}
    data = pd.DataFrame(np.indices(list(sizes.values())).reshape(len(sizes), -1).T, columns=list(sizes))
    data["id"] = data.groupby([*between, "number"]).ngroup()
    y = rng.normal(size=len(data)) + rng.normal(size=data.id.max() + 1)[data.id]
    for name, levels in list((within | between).items())[::2]:
        y += effect * np.linspace(-1, 1, levels)[data[name]]
    for name, levels in within.items():
        y += rng.normal(0, 0.4, (data.id.max() + 1, levels))[data.id, data[name]]
    data["y"], data["x"], data["z"] = y, y / 3 + rng.normal(size=len(y)), rng.normal(5, 2, len(y))
    return data[rng.random(len(data)) >= missing].reset_index(drop=True)


def sparse_design(seed):
    """Subjects who mostly have one condition, and a few rows of others. The seed also chooses the sizes."""
    rng = np.random.default_rng(100 + seed)
    subjects, within = int(rng.choice([10, 20, 40, 80, 200])), {"a": int(rng.integers(2, 5))}
    if rng.random() < 0.6:
        within["b"] = int(rng.integers(2, 4))
    data = design(subjects, within, seed=seed, effect=rng.choice([0, 0.5, 2]), trials=int(rng.choice([1, 1, 2])))
    data = data.assign(y=data.y + rng.choice([0, 1, 3]) * np.sin(data.id))
    own = data.a == data.id % within["a"]
    if "b" in within and rng.random() < 0.7:
        own &= data.b == data.id // within["a"] % within["b"]
    return data[own | (rng.random(len(data)) < rng.choice([0.02, 0.05, 0.12]))]


class Definition:
    """y ~ N(μ, σ²(I + Σ gₖKₖ)), with a dense matrix for each term. `x` and `z` are covariates."""

    def __init__(self, data, terms, random=("id",), scales=(0.5, 1, 2**0.5 / 4), half_cauchy=False):
        away = linalg.null_space(np.ones((1, len(data))))
        self.y = away.T @ data.y.to_numpy() / (data.y.std() * np.sqrt(len(data) - 1))
        self.kernels, self.scales, numeric = [], [], []
        self.half_cauchy = []
        for parts in (term.split(":") for term in terms):
            matrices = [_matrix(data[part], part in random) for part in parts]
            columns = away.T @ reduce(lambda a, b: linalg.khatri_rao(a.T, b.T).T, matrices)
            if {"x", "z"} & set(parts) and not set(parts) & set(random):
                numeric.append(columns)
            else:
                self.kernels.append(columns @ columns.T)
                self.scales.append(scales[bool(set(parts) & set(random))])
                self.half_cauchy.append(half_cauchy and bool(set(parts) & set(random)))
        if numeric:
            columns = np.hstack(numeric)
            self.kernels.append(len(data) * columns @ np.linalg.pinv(columns))
            self.scales.append(scales[2])
            self.half_cauchy.append(False)

    def log_b(self, g):
        """For each row of g, the log Bayes factor against the intercept alone."""
        factor = np.linalg.cholesky(np.eye(len(self.y)) + np.tensordot(g, self.kernels, 1))
        whitened = np.linalg.solve(factor, self.y)
        return -np.log(np.einsum("sii->si", factor)).sum(axis=1) - len(self.y) / 2 * np.log((whitened**2).sum(axis=1))

    def log_marginal(self, step=0.4):
        """A full grid in log g, even where the prior has its mass and stretched in its tail."""
        if not self.kernels:
            return 0.0
        t = np.arange(-12.8 if any(self.half_cauchy) else -5, 12.9, step)
        x, jacobian = t + np.exp(t - 10) - np.exp(-t - 10), 1 + np.exp(t - 10) + np.exp(-t - 10)
        ratio = np.exp(x)
        inverse_gamma = stats.invgamma.logpdf(ratio, 0.5, scale=0.5) + x
        half_cauchy = stats.halfcauchy.logpdf(np.sqrt(ratio)) + x / 2 - np.log(2)
        log_weights = np.where(np.c_[self.half_cauchy], half_cauchy, inverse_gamma) + np.log(step * jacobian)
        axes = np.arange(len(self.scales))
        index = np.indices([len(t)] * len(self.scales)).reshape(len(self.scales), -1).T
        index = index[log_weights[axes, index].sum(axis=1) > -24]
        parts = np.array_split(index, len(index) // 2000 + 1)
        g = np.square(self.scales)
        terms = [self.log_b(ratio[i] * g) + log_weights[axes, i].sum(axis=1) for i in parts]
        return special.logsumexp(np.concatenate(terms))


def _matrix(column, is_random):
    if column.name in ("x", "z"):
        return stats.zscore(column.to_numpy())[:, None]
    indicators = pd.get_dummies(column).to_numpy(float)
    return indicators if is_random else indicators @ linalg.null_space(np.ones((1, indicators.shape[1])))

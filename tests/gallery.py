"""Results of every type, ordinary and extreme, for the tests of plots and reports."""

from functools import cache

import numpy as np
import pandas as pd
from support import ROOT, SLEEP

import jeffreys as jf

ORCHARDS = ROOT / "examples/orchards.csv"
AWKWARD = ("<script>alert(1)</script>", r"$\b$ & \$x^", "{{ 7*7 }} 50%", "对照组 Контроль")


def sleep():
    return jf.ttest("extra", data=SLEEP, group="drug", pair="id")


def labelled(label):
    return jf.ttest("y", data=pd.DataFrame({"y": [1.0, 2, 4, 3, 6, 8], "arm": [label] * 3 + ["b"] * 3}), group="arm")


def normal(*shape):
    return np.random.default_rng(0).normal(size=shape)


def by_site(count):
    sites = np.repeat([f"$site$ with a long name, the number of which is {index}" for index in range(count)], 10)
    return jf.ttest("y", data=pd.DataFrame({"y": normal(10 * count) + 0.5, "site": sites}), by="site")


def long_terms():
    data = pd.DataFrame(normal(3000, 8), columns=[f"a $long$ name of predictor {index} in units" for index in range(8)])
    return jf.regression("y ~ .", data.assign(y=data.iloc[:, :4].sum(axis=1) + np.sin(np.arange(3000))))


RESULTS = {
    "paired": (sleep, ["posterior", "data", "evidence", "robustness", "sequential", "paradox"]),
    "1e500": (lambda: jf.ttest(normal(3500) + 1), ["posterior", "robustness", "sequential", "paradox"]),
    "n = 1e9": (lambda: jf.ttest_from_stats(2.5, 1e9), ["posterior", "robustness", "paradox"]),
    "long label": (lambda: labelled("W" * 300), ["posterior", "data", "evidence", "robustness"]),
    "interval": (lambda: jf.ttest_from_stats(2, 40, null_interval=(-0.1, 0.1)), [None, "robustness"]),
    "unequal": (lambda: jf.ttest(normal(20), 3 * normal(9), equal_var=False), [None]),
    "meta": (lambda: jf.meta([2.1, 1.4, 3], [30, 40, 50]), ["sequential"]),
    "correlation": (lambda: jf.correlation(*normal(2, 30), kappa=2), [None, "data", "robustness"]),
    "infinite": (lambda: jf.correlation_from_stats(1, 20), [None]),
    "binomial": (lambda: jf.binomial(1, 10, a=0.5, b=0.5), [None, "data"]),
    "proportions": (lambda: jf.proportions([15, 30], [50, 60]), [None, "data"]),
    "margin": (lambda: jf.proportions([0, 2], [50, 60], margin=0.1, alternative="less"), [None]),
    "shares": (lambda: jf.multinomial([30, 0, 12]), ["data"]),
    "table": (lambda: jf.contingency([[10, 20, 5], [30, 11, 7], [1, 0, 0]]), [None, "data"]),
    "groups": (lambda: by_site(30), ["volcano", "posterior", "data"]),
    "discoveries": (lambda: jf.discoveries(jf.ttest_from_stats(2 * normal(3000), 50)), [None]),
    "distribution": (lambda: sleep().posterior, [None]),
    "distributions": (lambda: by_site(3).posterior, [None]),
    "calibration": (lambda: jf.paradox.calibrate([0.05, 1e-30], threshold=[[0.05], [0.4]]), [None]),
    "rules": (lambda: jf.paradox.table(1.96, sigma=[1e-3, 1e200], rules=["robert", 0.1]), [None]),
    "regression": (lambda: jf.regression("harvest ~ .", ORCHARDS), ["inclusion", "models", "coefficients"]),
    "long terms": (long_terms, ["inclusion", "models", "coefficients"]),
    "anova": (lambda: jf.anova("rt ~ cue * load", ROOT / "examples/search.csv", random="id"), [None, "models"]),
    "glm": (lambda: jf.glm("blight ~ rain + soil", ORCHARDS), [None]),
    "comparison": (lambda: jf.compare(["exponential", "lognormal"], np.exp(normal(20))), [None]),
    "model": (lambda: jf.family("normal"), ["prior", "sigma"]),
    "posterior": (lambda: jf.family("normal").posterior(normal(8)), ["posterior", "prior", "mu"]),
    "model test": (lambda: jf.family("bernoulli").test([1] * 7 + [0] * 2, null={"p": 0.5}), [None]),
    "plan": (lambda: jf.design.plan(0.5), ["power", "effect"]),
    "designs": (lambda: jf.design.power([[20], [2000]], np.linspace(0, 1, 9)), ["power", "effect"]),
    "stopping": (lambda: jf.design.sequential(0.4, n_min=10, n_max=100, studies=500), ["sequential", "sizes"]),
}
RESULTS = {name: (cache(make), kinds) for name, (make, kinds) in RESULTS.items()}
"""By name: a function that makes the result, and the kinds of plot to check."""

"""ANOVA. Each study is judged by one term's matched Bayes factor, or by one post hoc test."""

import numpy as np
import pandas as pd
from scenario import Runs, Scenario, each_study

import jeffreys as jf


def of_term(result, term):
    return Runs(result.log_matched_bf[term], result.p_value[term])


def grid(**sizes):
    return pd.DataFrame(np.indices(list(sizes.values())).reshape(len(sizes), -1).T, columns=list(sizes))


def noisy_group(rng, effect):
    group = np.repeat([0, 1, 2], [8, 60, 60])
    y = rng.normal(0, np.where(group, 1, 3)) + effect * 0.8 * (group == 2)
    return of_term(jf.anova("y ~ group", {"group": group, "y": y}), "group")


def skewed_ratings(rng, effect):
    group = np.repeat([0, 1, 2, 3], [12, 20, 35, 50])
    y = np.minimum(7, np.ceil(rng.lognormal(0.2 + effect * 0.7 * (group == 2), 0.8)))
    return of_term(jf.anova("y ~ group", {"group": group, "y": y}), "group")


def no_sphericity(rng, effect):
    data = grid(id=20, time=6)
    level, growth = rng.normal(size=(2, 20))[:, data.id]
    data["y"] = level + (growth + effect) * data.time + rng.normal(0, 0.7, len(data))
    return of_term(jf.anova("y ~ time", data, random="id"), "time")


def patients_and_controls(rng, effect):
    data = grid(id=50, time=3).assign(patient=lambda data: data.id < 10)
    noise = rng.normal(0, np.where(data.patient, 2.5, 1))
    data["y"] = rng.normal(size=50)[data.id] + noise + effect * 2.5 * data.patient * data.time
    return of_term(jf.anova("y ~ patient * time", data, random="id"), "patient:time")


def trials(rng, effect):
    data = grid(id=25, cue=2, trial=40).sample(frac=0.85, random_state=rng)
    level, slope = rng.normal([[600], [effect * 35]], [[80], [15]], (2, 25))[:, data.id]
    data["y"] = level + slope * data.cue + rng.exponential(150, len(data))
    return of_term(jf.anova("y ~ cue", data, random="id"), "cue")


def dropout(rng, effect):
    data = grid(id=24, time=5)
    level, growth = rng.normal(size=(2, 24))[:, data.id]
    data["y"] = level + (growth + effect) * data.time + rng.normal(size=len(data))
    data = data[data.time <= rng.choice([1, 2, 3, 4], 24, p=[0.1, 0.1, 0.1, 0.7])[data.id]]
    return of_term(jf.anova("y ~ time", data, random="id"), "time")


def items(rng, effect):
    data = grid(id=16, item=12).assign(kind=lambda data: data.item % 2)
    level, slope = rng.normal(0, [[0.5], [0.2]], (2, 16))[:, data.id]
    data["y"] = level + (slope + 1.2 * effect) * data.kind + rng.normal(0, 0.4, 12)[data.item] + rng.normal(size=192)
    result = jf.anova("y ~ kind", data, random=["id", "item"])
    return Runs(max(result.log_matched_bf["kind"], result.pairs["log_bf10"][0]))


def baseline(rng, effect):
    group = np.repeat([0, 1, 2], [12, 40, 40])
    before = rng.normal(1.0 * (group == 0))
    y = before + rng.normal(0, np.where(group, 0.6, 1.5)) + effect * 2 * (group == 0)
    result = jf.anova("y ~ group", {"group": group, "before": before, "y": y}, covariates="before")
    return Runs(max(result.log_matched_bf["group"], result.pairs["log_bf10"][0]), result.p_value["group"])


SCENARIOS = [
    Scenario("`anova`", "8 noisy values (sd 3) and two groups of 60 (sd 1)", each_study(noisy_group), 1000),
    Scenario("`anova`", "skewed ratings from 1 to 7, in groups of 12 to 50", each_study(skewed_ratings), 500),
    Scenario("`anova`", "20 subjects who fan out over 6 times: no sphericity", each_study(no_sphericity), 500),
    Scenario("`anova`", "24 subjects who fan out over 5 times; 30% drop out", each_study(dropout), 300),
    Scenario(
        "`anova`",
        "10 noisy patients and 40 controls at 3 times: the interaction",
        each_study(patients_and_controls),
        200,
    ),
    Scenario("`anova`", "25 subjects with about 34 skewed trials in each of 2 cells", each_study(trials), 300),
    Scenario("`anova` or its post hoc test", "16 subjects and 12 items", each_study(items), 200),
    Scenario(
        "`anova` or its post hoc test", "a covariate, on which a small noisy group differs", each_study(baseline), 400
    ),
]

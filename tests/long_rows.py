"""Rows for a regression that is reduced in an engine, and the check that every engine must pass."""

import numpy as np
import pandas as pd
from support import close

import jeffreys as jf

FORMULAS = [
    "y ~ a * site + flag + C(grade)",
    "y ~ year + I(year^2) + a:b",
    "log(y + 100) ~ scale(a) + I(center(b)^2) + I(a > 1)",
]


def made(n):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(n, 2)), columns=["a", "b"])
    data = data.assign(site=rng.choice(["north", "o'clock", "South"], n), flag=rng.random(n) < 0.3)
    data = data.assign(grade=rng.integers(1, 4, n), year=rng.integers(2000, 2010, n))
    data["y"] = 0.1 * data.a + 0.2 * (data.site == "north") + rng.normal(size=n)
    data.loc[::50, "a"], data.loc[7::90, "site"], data.loc[3::70, "y"] = np.nan, None, np.nan
    return data


def check_same_regression(convert, formula):
    data = made(2000)
    long, loaded = (jf.regression(formula, rows, equal_var=True) for rows in (convert(data), data))
    assert (long.n, long.dropped) == (loaded.n, loaded.dropped)
    assert dict(long.log_inclusion_bf) == close(dict(loaded.log_inclusion_bf), 1e-7)
    assert dict(long.coef) == close(dict(loaded.coef), 1e-6)
    pd.testing.assert_frame_equal(long.descriptives(), loaded.descriptives())
    np.testing.assert_allclose(long.predict(), loaded.predict(), atol=1e-7)

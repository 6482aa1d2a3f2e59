"""Wide repeated measures give the ANOVA of the same data melted by pandas."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import jeffreys as jf
from jeffreys.cli import main

rng = np.random.default_rng(4)
WIDE = pd.DataFrame({"id": range(12), "arm": ["b", "a"] * 6, "age": np.arange(12) + 16})
for cell in ("on_low", "on_high", "off_low", "off_high"):
    WIDE[f"rt_{cell}"] = rng.normal(500 + 20 * ("high" in cell) + 5 * WIDE.id, 20).round()
LONG = WIDE.melt(["id", "arm", "age"], value_name="rt")
LONG[["cue", "load"]] = LONG.variable.str.split("_", expand=True)[[1, 2]]


def test_a_pattern_names_the_factors(tmp_path):
    WIDE.to_csv(tmp_path / "wide.csv", index=False)
    formula, where = "log(rt) ~ arm * load + cue", "age >= 18 and rt > 0"
    expected = jf.anova(formula, LONG, random="id", where=where)
    for data, random in ((WIDE, None), (pl.from_pandas(WIDE).lazy(), "id"), (tmp_path / "wide.csv", "id")):
        found = jf.anova(formula, data, random=random, wide="rt_{cue}_{load}", where=where)
        assert found.log_bf == pytest.approx(expected.log_bf, abs=1e-6)
        assert (found.n, found.excluded) == (40, 8)


def test_one_factor_may_list_its_columns(tmp_path, capsys):
    expected = jf.anova("rt ~ load", LONG[LONG.cue == "on"], random="id").log_bf
    assert jf.anova("rt ~ load", WIDE, wide={"load": ["rt_on_low", "rt_on_high"]}).log_bf == pytest.approx(expected)
    WIDE.to_csv(path := str(tmp_path / "wide.csv"), index=False)
    assert main(["anova", path, "rt ~ load", "--wide", "load=rt_on_low,rt_on_high"]) == 0
    assert "become 24 rows of rt" in " ".join(capsys.readouterr().out.split())


@pytest.mark.parametrize(
    ("data", "wide", "message"),
    [
        (WIDE, None, 'wide="rt_{cue}_{load}"'),
        (WIDE, "time_{cue}_{load}", "No column matches"),
        (WIDE.drop(columns="rt_off_low"), "rt_{cue}_{load}", "there is no 'rt_off_low'"),
        (WIDE, "rt_cue_load", "must be a pattern"),
        (WIDE, "rt_{side}_{load}", "no column 'cue'"),
    ],
)
def test_a_wrong_layout_is_explained(data, wide, message):
    with pytest.raises(jf.InputError, match=message):
        jf.anova("rt ~ cue * load", data, random="id", wide=wide)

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


@pytest.mark.parametrize(
    ("where", "left_out", "excluded"),
    [
        ("age >= 18", "2 rows of the wide table", 8),
        ("age > 0", "0 rows of the wide table", 0),
        ("not (id == 5 and cue == 'on')", "2 single measurements", 2),
        (
            "age > 16 and not (id == 5 and cue == 'on' and load == 'low')",
            "1 row of the wide table and 1 single measurement",
            5,
        ),
    ],
)
def test_subjects_that_are_left_out_are_counted_as_rows(where, left_out, excluded):
    found = jf.anova("rt ~ load", WIDE, wide="rt_{cue}_{load}", where=where)
    assert f"this excludes {left_out} File" in " ".join(str(found).split())
    assert (found.n, found.excluded) == (48 - excluded, excluded)


def test_a_condition_may_leave_out_a_level():
    found = jf.anova("rt ~ cell", WIDE, wide="rt_{cell}", where="cell != 'on_low'")
    expected = jf.anova("rt ~ variable", LONG[LONG.variable != "rt_on_low"], random="id")
    assert found.log_bf == pytest.approx(expected.log_bf)


def test_one_factor_may_list_its_columns(tmp_path, capsys):
    expected = jf.anova("rt ~ load", LONG[LONG.cue == "on"], random="id").log_bf
    assert jf.anova("rt ~ load", WIDE, wide={"load": ["rt_on_low", "rt_on_high"]}).log_bf == pytest.approx(expected)
    WIDE.to_csv(path := str(tmp_path / "wide.csv"), index=False)
    assert main(["anova", path, "rt ~ load", "--wide", "load=rt_on_low,rt_on_high"]) == 0
    assert "Each row gives 2 rows of rt" in " ".join(capsys.readouterr().out.split())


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

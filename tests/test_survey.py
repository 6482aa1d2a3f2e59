"""What a survey's analyst reads: counts of rows, descriptives and help."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from support import ROOT, command

import jeffreys as jf

PATH = ROOT / "examples/survey.csv"
SURVEY = pd.read_csv(PATH)


def printed(result):
    return " ".join(str(result).split())


@pytest.mark.parametrize("data", [PATH, SURVEY], ids=["file", "frame"])
@pytest.mark.parametrize("options", [{"given": "Q2"}, {"given": "Q2", "by": "arm"}, {"method": "kendall", "by": "arm"}])
def test_correlations_describe_their_complete_rows(data, options):
    found = jf.correlation("Q1", "age", data=data, **options).descriptives()
    rows = SURVEY.dropna(subset=["Q1", "age", options.get("given", "age")])
    groups = [group for _, group in rows.groupby("arm")] if "by" in options else [rows]
    expected = pd.concat([group[["Q1", "age"]].agg(["count", "mean", "std"]).T for group in groups])
    assert found[["n", "mean", "sd"]].to_numpy() == pytest.approx(expected.to_numpy())


def test_a_partial_matrix_describes_its_complete_rows():
    found = jf.correlation(["Q1", "Q3", "age"], data=PATH, given="Q2").descriptives()
    expected = SURVEY[["Q1", "Q3", "age", "Q2"]].dropna().agg(["count", "mean", "std"]).T[:3]
    assert found[["n", "mean", "sd"]].to_numpy() == pytest.approx(expected.to_numpy())


@pytest.mark.parametrize("test", [jf.ttest, jf.ranktest])
def test_outcomes_do_not_count_a_row_twice(test):
    options = {"data": PATH, "group": "arm", "levels": ["control", "training"]}
    assert "for each test: 76 observations; 4 rows of other groups" in printed(test(["Q1", "Q3"], **options))
    assert "for each test, at most: 76 observations; 2 rows dropped" in printed(test(["Q1", "Q2"], **options))


def test_a_matrix_counts_each_row_once_and_shows_r_once():
    text = printed(jf.correlation(["Q1", "Q3", "stress_pre"], data=PATH))
    assert f"for each test: {len(SURVEY)} pairs" in text
    assert "observed ρ" not in text


def test_a_line_of_totals_is_not_an_excluded_person(tmp_path):
    rows = SURVEY[["arm", "age", "stress_pre", "stress_post"]].dropna()
    sums = ",".join(map(str, rows.iloc[:, 1:].sum()))
    (path := tmp_path / "totals.csv").write_text(f"{rows.to_csv(index=False)}Total,{sums}\n")
    minors, options = (rows.age < 18).sum(), {"data": path, "where": "age >= 18"}
    test = jf.ttest("stress_pre", **options)
    assert (test.n, test.dropped, test.excluded) == (len(rows) - minors, 1, minors)
    assert f"excludes {minors} rows of the wide" in printed(jf.anova("stress ~ time", wide="stress_{time}", **options))
    with pytest.raises(jf.InputError, match="None of the"):
        jf.ttest("stress_pre", data=path, where="age > 200")


@pytest.mark.parametrize("offset", [0, 50, 3e3, 1e9])
def test_pairs_in_parquet_keep_the_digits_of_their_sds(tmp_path, offset):
    pairs = pd.DataFrame(np.random.default_rng(2).normal(offset, 1, (5000, 2)), columns=["a", "b"])
    pairs.to_parquet(path := tmp_path / "pairs.parquet")
    found = jf.ttest("a", "b", data=path, paired=True).descriptives()
    assert found["sd"].to_numpy() == pytest.approx((pairs - offset).std().to_numpy(), rel=1e-10)


def test_a_group_column_without_labels_is_said_to_be_empty(tmp_path):
    (path := tmp_path / "unlabelled.csv").write_text("score,arm\n1,\n2,\n")
    with pytest.raises(jf.InputError, match="'arm' is empty"):
        jf.ttest("score", data=path, group="arm")


def test_spearman_is_sent_to_the_other_rank_correlation():
    with pytest.raises(jf.InputError, match='use method="kendall"'):
        jf.correlation("Q1", "Q3", data=PATH, method="spearman")


def test_commands_share_the_spellings_of_options():
    for words, spellings in [
        (["correlation", str(PATH), "{}", "Q1", "Q3"], ("--x", "--value")),
        (["ranktest", str(PATH), "{}", "Q1", "Q3", "--null", "4"], ("--x", "--value")),
        (["glm", str(ROOT / "examples/visits.csv"), "bought ~ pages", "{}", "no"], ("--event", "--success")),
    ]:
        first, second = (command(*(word.format(flag) for word in words)) for flag in spellings)
        assert (first.status, first.out) == (0, second.out)


def test_help_says_what_each_option_takes():
    text = " ".join(command("ttest", "--help").out.split())
    assert all(shown in text for shown in ("--by COLUMN...", "--null-interval N...", "--t N...", "--sheet TEXT"))
    assert "default: False" not in text


def test_a_plain_file_loads_no_library_that_it_does_not_need():
    words = ["ttest", str(PATH), "--value", "Q1"]
    run = f"from jeffreys.cli import main; import sys; main({words}); print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", run], check=True, capture_output=True, encoding="utf-8"
    ).stdout.split()
    assert "numpy" in loaded
    assert not {"chardet", "pandas", "matplotlib", "scipy.stats"} & set(loaded)

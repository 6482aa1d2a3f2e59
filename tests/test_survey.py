"""What a survey's analyst reads: counts of rows, descriptives and help."""

import subprocess
import sys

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
    run = f"from jeffreys.cli import main; import sys; main(['ttest', {str(PATH)!r}, '--value', 'Q1']); print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", run], check=True, capture_output=True, encoding="utf-8"
    ).stdout.split()
    assert "numpy" in loaded
    assert not {"chardet", "pandas", "matplotlib", "scipy.stats"} & set(loaded)

"""Results written to files read back the same, stay inert in a spreadsheet, and never harm what is there."""

import csv
import json
import shutil

import numpy as np
import openpyxl
import pandas as pd
import pytest
from support import SLEEP, close, command

import jeffreys as jf
from jeffreys.io import writers

FORMULAS = ["=1+1", "+1", "-2+3", "@SUM(A1)", "\t=1", " =1", "＝1"]
OTHERS = ["{=1}", "007", "bébé", 'a,"b";c', "<r>x</r>", "http://x", "two\nlines"]
READERS = {
    "csv": pd.read_csv,
    "xlsx": lambda path: pd.read_excel(path, engine="openpyxl"),
    "parquet": pd.read_parquet,
    "json": lambda path: pd.DataFrame(json.loads(path.read_text())),
}


def batch(labels, key="gene"):
    values = np.random.default_rng(0).normal(size=4 * len(labels))
    return jf.ttest("y", data=pd.DataFrame({key: labels * 4, "y": values}), by=key)


@pytest.mark.parametrize("extension", READERS)
def test_a_batch_reads_back(tmp_path, extension):
    frame = pd.DataFrame({"gene": [*"aaabbbcc", None], "y": [1, 2, 4, 1e3, 1e3 + 1e-9, 1e3, 5, 5, 1]})
    result, path = jf.ttest("y", data=frame, by="gene"), tmp_path / f"it's [1].{extension.upper()}"
    jf.write(result, path)
    found = READERS[extension](path)
    assert list(found) == list(result.to_frame())
    assert found.log_bf10.tolist() == close(result.log_bf10.tolist(), 1e-15)
    assert (found.gene.tolist()[:3], found.gene.isna().tolist()[3]) == (["a", "b", "c"], True)
    assert list(tmp_path.iterdir()) == [path]
    jf.write(result, path, detail=True)
    assert "effect_median" in READERS[extension](path)


@pytest.mark.parametrize("extension", READERS)
def test_other_results_are_written(tmp_path, extension):
    jf.write(jf.paradox.calibrate(), tmp_path / f"a.{extension}")
    path = tmp_path / f"a.{extension}"
    found = json.loads(path.read_text()) if extension == "json" else READERS[extension](path).iloc[0]
    assert found["sigma"] == close(jf.paradox.calibrate().sigma)


def test_no_label_or_header_of_a_csv_is_a_formula(tmp_path):
    jf.write(batch(FORMULAS + OTHERS, "=key"), tmp_path / "a.csv")
    with (tmp_path / "a.csv").open(encoding="utf-8-sig", newline="") as file:
        header, *labels = (row[0] for row in csv.reader(file))
    assert (header, set(labels)) == ("'=key", {"'" + label for label in FORMULAS} | set(OTHERS))


def test_labels_are_text_cells_in_a_workbook(tmp_path):
    jf.write(batch(FORMULAS + OTHERS, "=key"), tmp_path / "a.xlsx")
    cells = openpyxl.load_workbook(tmp_path / "a.xlsx").active["A"]
    assert {cell.value for cell in cells} == {"=key", *FORMULAS, *OTHERS}
    assert {(cell.data_type, cell.hyperlink) for cell in cells} == {("s", None)}


@pytest.mark.parametrize("extension", ["csv", "xlsx", "parquet"])
@pytest.mark.parametrize("labels", [[-1, 2], [1, "a"], [10**17, 10**17 + 1], [True, False]])
def test_keys_of_any_type_stay_apart(tmp_path, extension, labels):
    jf.write(batch(labels, "N"), tmp_path / f"a.{extension}")
    found = READERS[extension](tmp_path / f"a.{extension}")
    assert (set(map(str, found.iloc[:, 0])), found.n.tolist()) == (set(map(str, labels)), [4, 4])


def test_an_infinite_bayes_factor_is_not_an_empty_cell(tmp_path):
    jf.write(jf.ttest_from_stats([1, 500], 10**6), tmp_path / "a.xlsx")
    assert READERS["xlsx"](tmp_path / "a.xlsx").bf10[1] == np.inf


def test_the_data_are_never_replaced(tmp_path):
    data = shutil.copy(SLEEP, tmp_path / "data.csv")
    (tmp_path / "link.csv").symlink_to(data)
    for target in (data, tmp_path / "link.csv", tmp_path / "nowhere/../data.csv"):
        with pytest.raises(jf.InputError, match="never overwritten"):
            jf.write(jf.ttest("extra", data=data), target)
        assert command("ttest", data, "--value", "extra", "--output", target).status == 2
    assert data.read_bytes() == SLEEP.read_bytes()


def test_a_result_does_not_join_a_folder_of_data(tmp_path):
    pd.read_csv(SLEEP).to_parquet(tmp_path / "part.parquet")
    with pytest.raises(jf.InputError, match="part of the data"):
        jf.write(jf.ttest("extra", data=tmp_path), tmp_path / "result.parquet")


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    def fail(frame, path):
        path.write_text("half")
        raise OSError(28, "No space left on device")

    (tmp_path / "a.csv").write_text("old")
    monkeypatch.setitem(writers._WRITERS, ".csv", fail)
    with pytest.raises(jf.InputError, match="No space"):
        jf.write(batch(["a"]), tmp_path / "a.csv")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("name", "message"),
    [("a.txt", ".csv or .xlsx"), ("no/a.csv", "folder does not exist"), ("folder.csv", "is a folder")],
)
def test_a_bad_path_is_refused(tmp_path, name, message):
    (tmp_path / "folder.csv").mkdir()
    with pytest.raises(jf.InputError, match=message):
        jf.write(batch(["a"]), tmp_path / name)


def test_what_a_sheet_cannot_hold_is_refused(tmp_path, monkeypatch):
    with pytest.raises(jf.InputError, match="too long"):
        jf.write(batch(["a" * 40_000]), tmp_path / "a.xlsx")
    monkeypatch.setattr(writers, "_SHEET_ROWS", 2)
    with pytest.raises(jf.InputError, match="Parquet"):
        jf.write(batch(["a", "b"]), tmp_path / "a.xlsx")
    assert not list(tmp_path.iterdir())

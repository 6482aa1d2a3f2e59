"""Workbooks, SPSS and Parquet."""

import datetime
import decimal
import math

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
from support import SLEEP, close

import jeffreys as jf
from jeffreys.io import files
from jeffreys.io import sheet as sheets

TABLE = [["arm", "score"], ["a", 1.215], ["a", 1.2e-10], ["b", 980], ["b", -4.5]]
ROWS = [(score, arm) for arm, score in TABLE[1:]]
SAVE = {"xlsx": pd.DataFrame.to_excel, "sav": pyreadstat.write_sav, "parquet": pd.DataFrame.to_parquet}


def read(path, **options):
    return files.load(path, {"x": "score"}, {"group": "arm"}, options).relation.fetchall()


@pytest.fixture
def book(tmp_path):
    def saving(merged=(), hidden=(), **sheets):
        workbook = openpyxl.Workbook()
        workbook.remove(workbook.active)
        for name, rows in sheets.items():
            sheet = workbook.create_sheet(name)
            sheet.sheet_state = "hidden" if name in hidden else "visible"
            for row in rows:
                sheet.append(row)
            for cell_range in merged:
                sheet.merge_cells(cell_range)
        workbook.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return saving


@pytest.mark.parametrize("extension", SAVE)
def test_every_format_gives_the_result_of_the_csv(tmp_path, extension):
    frame, path = pd.read_csv(SLEEP), tmp_path / f"sleep [1].{extension}"
    SAVE[extension](frame, path)
    results = [jf.ttest("EXTRA", data=data, group="drug", pair="id").log_bf10 for data in (path, SLEEP)]
    assert results[0] == close(results[1])
    assert (files.load(path, {"x": "extra"}, {}, {}).scanned is not None) == (extension == "parquet")
    assert files.column_names(path, {}, ["extra"]) == list(frame)


@pytest.mark.parametrize("extension", SAVE)
def test_a_file_cut_short_is_refused(tmp_path, extension):
    frame, path = pd.DataFrame(TABLE[1:] * 50, columns=TABLE[0]), tmp_path / f"cut.{extension}"
    SAVE[extension](frame, path)
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(jf.InputError, match=f"cut.{extension}"):
        read(path)


def test_a_table_anywhere_on_a_sheet(book):
    rows = [
        [],
        [None, "Trial"],
        [],
        *([None, *row] for row in TABLE[:3]),
        [],
        *([None, *row, "ok"] for row in TABLE[3:]),
    ]
    assert read(book(Data=[*rows, [None, "Total", 976.7]])) == [*ROWS, (None, None)]


def test_numbers_beside_numbers_typed_as_text(book):
    rows = [*TABLE, ["b", "1.234,5"], ["b", "#N/A"], ["b", True]]
    assert read(book(Data=rows)) == [*ROWS, (1234.5, "b"), (None, "b"), (1, "b")]


@pytest.mark.parametrize(
    ("cell", "shown"), [("12x0", "12x0"), ("#DIV/0!", "#DIV/0!"), (datetime.date(2024, 5, 1), "2024")]
)
def test_a_bad_cell_is_named_with_its_sheet_and_row(book, cell, shown):
    with pytest.raises(jf.InputError, match=f"Sheet 'Data', row 9, column 'score': '{shown}"):
        read(book(Data=[[], [], *TABLE, [], ["b", cell]]))


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ([1, "2", 2.0], [1, 2, 2]),
        ([1.215, 980], [1.215, 980]),
        ([7, "007"], ["7", "007"]),
        ([10, "placebo"], ["10", "placebo"]),
        ([True, False], ["TRUE", "FALSE"]),
        ([datetime.date(2024, 1, 5), datetime.datetime(2024, 1, 5), "2024-01-05"], ["2024-01-05"] * 3),
    ],
)
def test_labels_of_any_type(book, labels, expected):
    assert [label for _, label in read(book(Data=[TABLE[0], *([label, 1] for label in labels)]))] == expected


def test_a_merged_label_covers_its_rows_and_a_merged_number_counts_once(book):
    assert read(book(["A2:A3", "A4:A5", "B4:B5"], Data=TABLE)) == ROWS[:3]


def test_a_header_of_two_rows(book):
    assert read(book(["A1:A2"], Data=[["arm", "Outcomes"], [None, "score"], *TABLE[1:]])) == ROWS


def test_the_choice_of_sheet(book):
    path = book(hidden=["Old"], Old=TABLE[:2], Notes=[["Read me"]], Empty=[], Data=TABLE)
    for sheet in (None, "data", 3, "3"):
        assert read(path, sheet=sheet) == ROWS
    assert read(path, sheet="Old") == ROWS[:1]
    for sheet, message in [
        ("Dat", "Did you mean 'Data'"),
        (0, "from 1"),
        (9, "no sheet"),
        (1, "no column"),
        (2, "no data"),
    ]:
        with pytest.raises(jf.InputError, match=message):
            read(path, sheet=sheet)
    with pytest.raises(jf.InputError, match=r"'One', 'Two'.*Choose one"):
        read(book(Notes=[["Read me"]], One=TABLE, Two=TABLE))


def test_the_limit_is_on_a_workbooks_unpacked_size(book, monkeypatch):
    path = book(Data=TABLE * 300)
    monkeypatch.setattr(sheets, "LARGEST_BYTES", 2 * path.stat().st_size)
    with pytest.raises(jf.InputError, match="Parquet"):
        read(path)


def test_spss_value_labels_and_user_missing_codes(tmp_path):
    frame = pd.DataFrame({"arm": [1.0, 2, 9, 2, None], "score": [1.0, 99, 4, 5, 7]})
    labels = {"arm": {1: "placebo", 2: "drug", 9: "refused"}, "score": {1: "never", 7: "always"}}
    missing = {"arm": [9], "score": [{"lo": 90, "hi": 99}]}
    pyreadstat.write_sav(frame, tmp_path / "a.sav", variable_value_labels=labels, missing_ranges=missing)
    assert read(tmp_path / "a.sav") == [(1, "placebo"), (None, "drug"), (4, None), (5, "drug"), (7, None)]
    scale = files.load(tmp_path / "a.sav", {"code": "arm"}, {"scale": "score"}, {}).relation.fetchall()
    assert scale == [(1, 1), (2, None), (None, 4), (2, 5), (None, 7)]


def test_spss_strings(tmp_path):
    frame = pd.DataFrame({"arm": ["01", "x", "", "é"], "score": ["1,5", "2", "", "3"]})
    pyreadstat.write_sav(frame, tmp_path / "a.zsav", missing_ranges={"arm": ["x"]}, compress=True)
    assert read(tmp_path / "a.zsav") == [(1.5, "01"), (2, None), (None, None), (3, "é")]


@pytest.mark.parametrize(
    ("columns", "rows"),
    [
        (
            {"arm": [" a", "a", "A", None], "score": [1, math.nan, None, 2]},
            [(1, " a"), (None, "a"), (None, "A"), (2, None)],
        ),
        ({"arm": [1.5, math.nan], "score": [decimal.Decimal("1.25"), None]}, [(1.25, 1.5), (None, None)]),
        ({"arm": ["1", "2"], "score": ["1,5", "NA"]}, [(1.5, "1"), (None, "2")]),
        ({"arm": [datetime.date(2024, 1, 5)], "score": [True]}, [(1, "2024-01-05")]),
    ],
)
def test_parquet_types(tmp_path, columns, rows):
    pq.write_table(pa.table(columns), tmp_path / "a.parquet")
    assert read(tmp_path / "a.parquet") == rows


@pytest.mark.parametrize(
    ("score", "message"), [(["1", "x"], "Row 2, column 'score': 'x'"), ([[1], [2]], "not numbers")]
)
def test_parquet_columns_that_are_not_numbers(tmp_path, score, message):
    pq.write_table(pa.table({"arm": ["a", "b"], "score": score}), tmp_path / "a.parquet")
    with pytest.raises(jf.InputError, match=message):
        read(tmp_path / "a.parquet")


def test_a_parquet_path_is_not_a_pattern(tmp_path):
    (tmp_path / "arm=z").mkdir()
    for name, score in [("a*.parquet", 1), ("ab.parquet", 2)]:
        pq.write_table(pa.table({"arm": ["a"], "score": [score]}), tmp_path / "arm=z" / name)
    assert read(tmp_path / "arm=z/a*.parquet") == [(1, "a")]


def test_a_partitioned_folder(tmp_path):
    pd.DataFrame(TABLE[1:], columns=TABLE[0]).to_parquet(tmp_path / "table", partition_cols=["arm"])
    (tmp_path / "table/_temporary").mkdir()
    (tmp_path / "table/_temporary/part.parquet").write_text("unfinished")
    assert read(tmp_path / "table") == ROWS

"""What is certain is done and reported. What is doubtful is refused, with an option that settles it."""

import io
import os
import signal
import subprocess
import sys

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
from support import ROOT, SLEEP, close, command

import jeffreys as jf
from jeffreys.data import variables
from jeffreys.expr import transforms
from jeffreys.io import writers

rng = np.random.default_rng(5)
CLEAN = pd.DataFrame({"id": range(1, 31), "arm": ["drug", "placebo"] * 15, "score": rng.normal(70, 12, 30).round(2)})
HEADER, *ROWS = CLEAN.to_csv(index=False).splitlines()
SUMS = CLEAN.groupby("arm").score.sum().round(2)
TYPED = ROOT / "examples/typed.csv"


def evidence(data, **options):
    return jf.ttest("score", data=data, group="arm", **options)


@pytest.mark.parametrize(
    ("lines", "left_out"),
    [
        ([*ROWS, f"Yhteensä,,{SUMS.sum():.2f}"], [32]),
        ([*ROWS, f",平均,{CLEAN.score.mean():.2f}", ",SD,12.1"], [32, 33]),
        ([*ROWS, f"All,drug,{SUMS.drug}", f"All,placebo,{SUMS.placebo}"], [32, 33]),
        (
            [*ROWS[::2], f",Sub,{SUMS.drug}", *ROWS[1::2], f",Sub,{SUMS.placebo}", f",All,{SUMS.sum():.2f}"],
            [17, 33, 34],
        ),
        (["Who?,Which?,How much?", ",".join(['"{""ImportId"":""QID1""}"'] * 3), *ROWS], [2, 3]),
    ],
)
def test_rows_that_are_certainly_not_data_are_left_out_and_reported(saved, lines, left_out):
    result = evidence(saved(HEADER, *lines))
    assert result.log_bf10 == close(evidence(CLEAN).log_bf10)
    assert [int(note.split()[1]) for note in result.file_notes] == left_out


@pytest.mark.parametrize(("lines", "line"), [(["Who?,Which?,How much?", *ROWS], 2), ([*ROWS, "Median,,71"], 32)])
def test_a_doubtful_row_is_settled_by_skip(saved, lines, line):
    with pytest.raises(jf.InputError, match=f"Line {line} .* skip"):
        evidence(saved(HEADER, *lines))
    assert evidence(saved(HEADER, *lines), skip=[line]).log_bf10 == close(evidence(CLEAN).log_bf10)


def test_a_table_of_counts(saved):
    def counted(*lines, **options):
        return jf.contingency("rating", ["a", "b"], data=saved("rating,a,b", *lines), **options).log_bf10

    assert counted("High,9,1", "Low,4,7", "Average,2,8") == close(jf.contingency([[9, 1], [4, 7], [2, 8]]).log_bf10)
    assert counted("x,31,22", "y,45,19", "Kaikki,76,41") == close(jf.contingency([[31, 22], [45, 19]]).log_bf10)
    middling = "Low,10,30", "High,30,10", "Mid,20,20"
    with pytest.raises(jf.InputError, match=r"Line 4 .* accept"):
        counted(*middling)
    assert counted(*middling, accept=[4]) == close(jf.contingency([[10, 30], [30, 10], [20, 20]]).log_bf10)
    with pytest.raises(jf.InputError, match=r"Line 2, column 'b'.*count of 0"):
        counted("x,12,", "y,5,9", "z,7,7")


@pytest.mark.parametrize("with_comma", [[0, 1, 2], [2]])
def test_commas_within_the_quotes_of_write_table_part_nothing(saved, with_comma):
    authors = [f"Author {row}" + ", A., and B." * (row in with_comma) for row in range(3)]
    path = saved('"author" "year" "n"', *(f'"{author}" {1990 + row} {row + 20}' for row, author in enumerate(authors)))
    assert jf.read(path).to_dict("list") == {"author": authors, "year": [1990, 1991, 1992], "n": [20, 21, 22]}


@pytest.mark.parametrize(
    ("lines", "table"),
    [
        (['"x"', '"1" 605', '"2" 436'], {"x": [605, 436]}),
        (['"x"', '"1"\t605', '"2"\t436'], {"x": [605, 436]}),
        (['"x"', '"1",605', '"2",436'], {"x": [605, 436]}),
        (['"x" "note"', '"1" 5 ""', '"2" 6 "a"'], {"x": [5, 6], "note": [None, "a"]}),
        (['"x" "note"', r'5 "say \"a\" b"', '6 "c"'], {"x": [5, 6], "note": ['say "a" b', "c"]}),
        (['"1970" "1971"', '"Chad" 5 6', '"Peru" 7 8'], {"1970": [5, 7], "1971": [6, 8]}),
        (['"1970","1971"', "5,6", "7,8"], {"1970": [5, 7], "1971": [6, 8]}),
        (["a;b", "4,5;0,25", "3,5;0,75", "2,5;0,5"], {"a": [4.5, 3.5, 2.5], "b": [0.25, 0.75, 0.5]}),
        (['"My study"', '"id","score"', '"p1",3', '"p2",4'], {"id": ["p1", "p2"], "score": [3, 4]}),
    ],
)
def test_what_r_writes_is_read_as_saved(saved, lines, table):
    found = jf.read(saved(*lines))
    assert found.astype(object).where(found.notna(), None).to_dict("list") == table


def test_row_names_never_join_the_numbers_of_a_lone_column(saved):
    values = [605, 436, 512, 377]
    path = saved('"x"', *(f'"{row}" {value}' for row, value in enumerate(values, 1)))
    assert jf.ttest("x", data=path).log_bf10 == jf.ttest(values).log_bf10


@pytest.mark.parametrize("width", [2, 3, 5])
def test_a_title_with_commas_is_no_header(saved, width):
    header, rows = list("abcde")[:width], [[row + column for column in range(width)] for row in range(8)]
    lines = (",".join(map(str, row)) for row in [header, *rows])
    table = jf.read(saved("Exported on Monday, 4 January, by hand", "", *lines))
    assert (list(table), table.to_numpy().tolist()) == (header, rows)
    assert table.attrs["notes"] == ["Line 1 is left out: above the header."]


def test_a_header_with_spaces_after_its_commas_is_no_title(saved):
    assert jf.read(saved("name, score", "ann,NA", "bob,3", "eve,4")).shape == (3, 2)


def test_a_table_of_numbers_without_a_header_is_refused(saved):
    with pytest.raises(jf.InputError, match="no row of column names"):
        jf.read(saved("1,2,3", "4,5,6", "7,8,9"))


def test_a_column_without_a_name_is_reported(saved):
    table = jf.read(saved(",score,", "Mazda,1.5,", "Fiat,2.5,"))
    assert (list(table), len(table.attrs["notes"])) == (["score"], 1)
    assert table.attrs["notes"][0].startswith("Column 1 is left out")


def test_semicolons_in_a_sentence_do_not_make_the_separator(saved):
    rows = [f"{score},fine" for score in range(9)]
    assert jf.read(saved("score,remark", *rows, "9,born; acts; dies", *rows)).shape == (19, 2)


@pytest.mark.parametrize(
    "labels", [["A/A", "A/a", "+/+"], ["Dl", "dl", "white"], ["Sox2", "SOX2", "Pax6"], ["1.1", "1.10"]]
)
def test_codes_that_differ_in_spelling_are_settled_by_labels(saved, labels):
    def levels(**options):
        path = saved("g,y", *(f"{label},1" for label in labels * 4))
        return variables.load_rows(path, [transforms.column("g")], options, factors=["g"]).factors["g"].levels

    with pytest.raises(jf.InputError, match=r"Line \d.*'exact'.*'fold'"):
        levels()
    assert set(levels(labels="exact")) == set(labels)
    assert len(levels(labels="fold")) == len(labels) - 1


def test_one_number_spelt_twice_is_one_level(saved):
    result = evidence(saved("arm,score", "0.5,1", "0.50,2", "1,4", "1,7"))
    assert (result.n, result.file_notes) == (4, ("In 'arm', '0.5', '0.50' are read as 0.5.",))


def test_na_among_codes_is_settled_by_missing(saved):
    path = saved("region,y", "EU,1", "NA,2", "APAC,4", "EU,5")
    with pytest.raises(jf.InputError, match=r"Line 3.*missing=\[\]"):
        jf.read(path)
    assert [jf.read(path, missing=missing).region.count() for missing in ([], ["NA"])] == [4, 3]


def test_an_undeclared_code_is_settled_by_missing(saved):
    path = saved(HEADER, *ROWS, "31,drug,-999")
    with pytest.raises(jf.InputError, match=r"Line 32.*missing to -999"):
        evidence(path)
    assert [evidence(path, missing=missing).n for missing in ([-999], [])] == [30, 31]


@pytest.mark.parametrize("statistics", [True, False])
def test_a_code_in_parquet_that_is_scanned(tmp_path, statistics):
    def scores(last):
        frame = CLEAN.assign(score=[*CLEAN.score[:-1], last])
        frame.to_parquet(tmp_path / "a.parquet", write_statistics=statistics, row_group_size=7)
        return tmp_path / "a.parquet"

    for analysis in (evidence, lambda path: jf.regression("id ~ score", path)):
        with pytest.raises(jf.InputError, match=r"'score': -999 .*missing to -999"):
            analysis(scores(-999))
    assert [evidence(scores(-999), missing=missing).n for missing in ([-999], [])] == [29, 30]
    assert evidence(scores(99)).n == 30


@pytest.mark.parametrize(
    "lines", [["id, no,arm,score", *ROWS], ['"arm","score","note"', *(f'"{i}","a",{i}.5,' for i in range(1, 5))]]
)
def test_a_header_that_does_not_fit_the_rows_is_refused(saved, lines):
    with pytest.raises(jf.InputError, match="Line 1: the header has"):
        evidence(saved(*lines))


@pytest.mark.parametrize("separator", " \t,")
def test_the_row_names_of_r(saved, separator):
    rows = [['"arm"', '"score"'], ['"Mazda RX4"', '"a b"', "1.5"], ['"7"', '"c"', "NA"]]
    assert jf.read(saved(*map(separator.join, rows))).fillna(0).to_dict("list") == {
        "arm": ["a b", "c"],
        "score": [1.5, 0],
    }


@pytest.mark.parametrize(
    ("encoding", "labels"),
    [
        ("cp1251", ["лекарство", "плацебо"]),
        ("cp932", ["新しい薬", "プラセボ"]),
        ("gb18030", ["治疗组", "对照组"]),
        ("cp949", ["치료군", "대조군"]),
    ],
)
def test_other_scripts(saved, encoding, labels):
    frame = CLEAN.assign(arm=labels * 15)
    assert list(jf.read(saved(frame.to_csv(index=False), encoding=encoding)).arm) == labels * 15


@pytest.mark.parametrize(
    "save",
    [
        lambda path: CLEAN.to_stata(path, write_index=False),
        lambda path: CLEAN.to_stata(path, write_index=False, version=118),
        lambda path: pyreadstat.write_xport(CLEAN, path),
        CLEAN.to_feather,
        CLEAN.to_parquet,
        lambda path: pyreadstat.write_sav(CLEAN, path),
    ],
)
def test_typed_formats_from_a_file_and_from_standard_input(tmp_path, monkeypatch, save):
    save(path := tmp_path / "data")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(path.read_bytes())))
    for source in (path, "-"):
        assert jf.read(source).to_dict("list") == CLEAN.to_dict("list")
        assert evidence(source).log_bf10 == close(evidence(CLEAN).log_bf10)


@pytest.mark.parametrize(
    ("save", "named"), [(CLEAN.to_json, "JSON"), (CLEAN.to_html, "HTML"), (CLEAN.to_pickle, "pickle")]
)
def test_another_format_is_named(tmp_path, save, named):
    save(tmp_path / "data.csv")
    with pytest.raises(jf.InputError, match=named):
        evidence(tmp_path / "data.csv")


def test_ordered_levels_keep_their_order(tmp_path):
    order, codes = ["never", "at times", "often"], np.arange(30) % 3
    frame = CLEAN.assign(agree=pd.Categorical.from_codes(codes, order, ordered=True))
    frame.to_parquet(tmp_path / "a.parquet")
    frame.to_feather(tmp_path / "a.feather")
    labels = {"agree": dict(enumerate(order))}
    pyreadstat.write_sav(CLEAN.assign(agree=codes), tmp_path / "a.sav", variable_value_labels=labels)
    for data in (frame, *tmp_path.iterdir()):
        factor = variables.load_rows(data, [transforms.column("agree")], {}, factors=["agree"]).factors["agree"]
        assert (factor.levels, factor.codes.tolist()) == (order, codes.tolist())
    with pytest.raises(jf.InputError, match=r"C\(agree\).*I\(agree\)"):
        jf.regression("score ~ agree", tmp_path / "a.sav")
    as_numbers = jf.regression("score ~ I(agree)", tmp_path / "a.sav").log_bf10(["I(agree)"])
    assert as_numbers == close(jf.regression("score ~ agree", CLEAN.assign(agree=codes)).log_bf10(["agree"]))


def test_parquet_is_read_as_it_was_written(tmp_path):
    (folder := tmp_path / "n=5" / "table").mkdir(parents=True)
    frame = pd.DataFrame({"N": [50], "n": [20], "at": pd.to_datetime(["2024-01-05 23:00-05:00"])})
    for name in ("part-0.parquet", "part-1"):
        frame.to_parquet(folder / name)
    result = jf.binomial("n", "N", data=folder, by="at")
    assert result.log_bf10[0] == close(jf.binomial(40, 100).log_bf10)
    assert list(result.to_frame()["at"]) == ["2024-01-06 04:00:00+00"]
    (folder.parent / "_delta_log").mkdir()
    for path in (tmp_path, folder.parent, folder):
        with pytest.raises(jf.InputError, match="Delta"):
            jf.read(path)


@pytest.mark.parametrize(("column", "row"), [("CA", 10**6), ("Z", 10**6), ("XFD", 1000)])
def test_a_far_cell_is_refused_before_the_sheet_is_loaded(tmp_path, column, row):
    book = openpyxl.Workbook()
    book.active.append(["arm", "score"])
    book.active[f"{column}{row}"] = "stray"
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(jf.InputError, match=f"column {column} and row {row:,}"):
        evidence(tmp_path / "a.xlsx")


def test_every_result_says_what_was_done(tmp_path):
    results = [jf.ttest("time (ms)", data=TYPED, group="arm"), jf.anova("`time (ms)` ~ arm", TYPED)]
    results.append(jf.family("normal").posterior(TYPED, value="time (ms)"))
    for result in results:
        assert "Line 14 is left out" in " ".join(str(result).split())
    jf.report(results[1], tmp_path / "a.html")
    assert "CAFFEINE" in (tmp_path / "a.html").read_text(encoding="utf-8")
    assert not jf.ttest("extra", data=SLEEP).file_notes


def test_the_clean_table_says_why_numbers_stay_text(saved):
    assert "Line 2, column 'a': '1.215' may have a decimal point" in jf.read(saved("a;b", "1.215;x")).attrs["notes"][0]
    assert list(jf.read(saved("name", "Ann Lee", "Bo Ek")).name) == ["Ann Lee", "Bo Ek"]


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_a_large_file_is_read_in_place(tmp_path, monkeypatch, end):
    monkeypatch.setattr("jeffreys.io.formats._MAPPED_BYTES", 1)
    (tmp_path / "a.csv").write_bytes(end.join(["Title", HEADER, *ROWS, '31, "drug",']).encode())
    assert evidence(tmp_path / "a.csv").log_bf10 == close(evidence(CLEAN).log_bf10)


def test_the_read_command(tmp_path):
    done = command("read", TYPED, "--skip", 4, 5, 14, "--output", tmp_path / "clean.csv")
    assert (done.status, "7 rows" in done.out, "Line 5 is left out" in done.out) == (0, True, True)
    assert pd.read_csv(tmp_path / "clean.csv")["Time (ms)"][0] == 1302


def test_a_command_reads_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(SLEEP.read_bytes())))
    words = "--value", "extra", "--group", "drug"
    assert command("ttest", "-", *words) == command("ttest", SLEEP, *words)


def test_series_are_not_paired_against_their_index():
    x, y = CLEAN.score, (CLEAN.score + CLEAN.id)[::-1]
    for test in (
        lambda: jf.correlation(x, y),
        lambda: jf.ttest(x, y, paired=True),
        lambda: jf.ttest(y, group=CLEAN.arm),
    ):
        with pytest.raises(jf.InputError, match="different indexes"):
            test()
    assert jf.ttest(x, y).n == 60
    assert jf.ttest(x[:15], x[15:], paired=True).n == 15


@pytest.mark.parametrize(
    ("option", "name", "message"),
    [("--output", "a.txt", "End the name in .csv"), ("--output", "no/a.csv", "folder"), ("--plot", "a.gif", ".png")],
)
def test_a_bad_output_is_refused_before_the_data_are_read(tmp_path, option, name, message):
    done = command("ttest", tmp_path / "absent.csv", "--value", "x", option, tmp_path / name)
    assert (done.status, message in done.error) == (2, True)


@pytest.mark.parametrize(("fault", "status"), [(KeyboardInterrupt(), 130), (OSError(28, "No space left"), 2)])
def test_a_write_that_is_cut_short_leaves_nothing(tmp_path, monkeypatch, fault, status):
    def failing(frame, path):
        assert path.parent == tmp_path
        path.write_text("half")
        raise fault

    monkeypatch.setitem(writers._WRITERS, ".csv", failing)
    assert command("read", SLEEP, "--output", tmp_path / "a.csv").status == status
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(sys.platform != "linux", reason="needs signals and /dev/full")
def test_a_command_ends_without_a_traceback():
    def started(*words, **streams):
        script = "import sys; from jeffreys.cli import main; sys.exit(main())"
        return subprocess.Popen([sys.executable, "-c", script, *words], stderr=subprocess.PIPE, **streams)

    reader, closed = os.pipe()
    os.close(reader)
    for target, status in [(closed, 0), (os.open("/dev/full", os.O_WRONLY), 2)]:
        with started("ttest", "--t", "2", "--n1", "20", stdout=target) as process:
            assert (b"Traceback" in process.stderr.read(), process.wait()) == (False, status)
        os.close(target)
    with started("read", "-", stdin=subprocess.PIPE) as process:
        process.stdin.write(b"1\n" * 200_000)  # more than a pipe holds, so the command is reading by now
        process.send_signal(signal.SIGINT)
        assert (process.communicate()[1], process.returncode) == (b"", 130)

"""Delimited text as people save it gives the rows of a clean file, or an error that shows where to look."""

import csv
import gzip
import io
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import SLEEP, close, command

import jeffreys as jf
from jeffreys.data import variables
from jeffreys.expr import transforms
from jeffreys.io import files, sheet

ROWS = [(1215.5, "bébé"), (-0.25, "bébé"), (1302.0, "témoin"), (980.125, "témoin")]
CLEAN = "arm,score\n" + "".join(f"{arm},{score}\n" for score, arm in ROWS)
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
LEFT_OUT = (None, None)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("text")

    def reading(content, name="trial.csv", labels=("arm",), **options):
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return files.load(
            folder / name, {"x": "score"}, {label: label for label in labels}, options
        ).relation.fetchall()

    return reading


FORMS = {
    "bom before a quote": CLEAN.replace("arm", '"arm"').encode("utf-8-sig"),
    "utf-16 tabs": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "utf-16 without a mark": CLEAN.encode("utf-16-le"),
    "cp1252": SEMICOLONS.encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    "bars": CLEAN.replace(",", " | "),
    "aligned with spaces": CLEAN.replace(",", "    "),
    "old mac": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "doubled returns": CLEAN.replace("\n", "\r\r\n"),
    "dos end mark": CLEAN + "\x1a",
    "stray commas": CLEAN.replace("1302.0", "1302.0,,"),
    "sep line": "sep=;\n" + SEMICOLONS,
    "titles": "Score\nEffect of arm on score, 2024\nExported;today\n\n" + SEMICOLONS,
    "empty rows": CLEAN.replace("\ntémoin,1302", "\n,\n \n\xa0, \n\ntémoin,1302") + ",\n",
    "offset table": ",,\n" + "".join(f",{line},\n" for line in CLEAN.splitlines()),
    "index column": ",arm,score\n" + "".join(f"{i},{arm},{x}\n" for i, (x, arm) in enumerate(ROWS)),
    "R write.table": '"arm" "score"\n' + "".join(f'"{i}" "{arm}" {x}\n' for i, (x, arm) in enumerate(ROWS, 1)),
    "repeated header": CLEAN.replace("\ntémoin,1302", "\narm,score\ntémoin,1302"),
    "rows of dashes": CLEAN.replace("score\n", "score\n---,-----\n") + "---------\n",
    "padded quotes": CLEAN.replace("1215.5", '   "1,215.5" '),
    "side note": CLEAN.replace("score", "score,,").replace("1215.5", "1215.5,,checked twice"),
    "comment with a line break": CLEAN.replace("score", "score,note").replace("1215.5", '1215.5,"slow,\nbut sure"'),
    "hashes and apostrophes": "n,arm,score\n" + "".join(f"#'{x},{arm},{x}\n" for x, arm in ROWS),
    "header case": CLEAN.replace("arm,score", " ARM\xa0, Score "),
    "decomposed accents": CLEAN.replace("é", "e\u0301", 2),
    "quoted decimal commas": "arm,score\n" + "".join(f'{a},"{str(x).replace(".", ",")}"\n' for x, a in ROWS),
}


@pytest.mark.parametrize("form", FORMS)
def test_an_ordinary_form_reads_as_the_clean_file(read, form):
    assert read(FORMS[form]) == ROWS


@pytest.mark.parametrize(
    ("foot", "count"),
    [("Total,3497\n", 1), ("\nMean,874.3\nSD,600\n", 2), ("\nSource: the clinic\n", 1), ("Total,3497\n* in ms\n", 2)],
)
def test_totals_and_notes_are_left_out_and_counted(read, foot, count):
    assert read(CLEAN + foot) == ROWS + [LEFT_OUT] * count


def test_a_last_row_of_data_is_not_taken_for_a_total(read):
    assert read("arm,score\ntotal,1\npart,2\ntotal,3\n")[-1] == (3, "total")
    assert read("arm,score\nAnn,1\nBo,2\nMax,3\n")[-1] == (3, "Max")


def test_a_row_of_units_is_left_out_and_counted(read):
    assert read(CLEAN.replace("score\n", "score\n,(ms)\n")) == [*ROWS, LEFT_OUT]


def test_a_row_of_minus_signs_is_data(read):
    assert read("arm,score\n+,1\n-,-\n-,2\n") == [(1, "+"), (None, "-"), (2, "-")]


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_columns_that_are_not_used_still_show_what_a_row_is(read, end):
    rows = [f"p{i},{'ab'[i % 2]},{i % 7},x,{i * i}.25" for i in range(1500)]
    expected, squares = [(i % 7, "ab"[i % 2]) for i in range(1500)], sum(i * i + 0.25 for i in range(1500))

    def ending(*lines):
        return read(end.join(["id,arm,score,site,cost", *rows, *lines, ""]))

    assert ending(",,,,", f"All,,,,{squares}") == [*expected, LEFT_OUT]
    assert ending(",,,y,", "p,b,1,x") == [*expected, (None, None), (1, "b")]
    with pytest.raises(jf.InputError, match=r"Line 1502, after column 'cost'"):
        ending("p,a,1,250.5,x,3")


def test_rows_at_the_end_of_the_lines_that_are_searched_for_a_header(read):
    assert read("title\n" * (sheet.HEAD_ROWS - 1) + CLEAN) == ROWS
    content = "note,arm,score\n" + "x,a,1\n" * (sheet.HEAD_ROWS - 2) + '"came late\nagain",a,2\n'
    assert read(content)[-1] == (2, "a")


def test_one_column_keeps_its_decimal_commas(read):
    assert read("score\n1,5\n\n2,25\n", labels=()) == [(1.5,), (2.25,)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Title\n\n" + CLEAN + "\nbébé,12x0\n", "Line 9, column 'score': '12x0' is not a number"),
        ('note,arm,score\r"a\rb",x,1\r\r,x,oops\r', "Line 5, column 'score': 'oops'"),
        (CLEAN + "bébé,1,250.5\n", "Line 6, after column 'score': the cell '250.5' is under no column name"),
        ("arm,score,\na,1.5,\nb,2,5\n", "Line 3, after column 'score': the cell '5'"),
        ("arm,score,note\na,1,\nb,2,5,\nc,3,x\n", "Line 3, column 'score':.*'2,5' may be one number"),
        pytest.param("arm,score,note\n" + "a,1,\n" * 1500 + "b,2,5,\n", "Line 1502, column 'score'", id="late"),
        (CLEAN + '"bébé,1\nbébé,2\n', "Line 6: a quotation mark opens a cell and is never closed"),
        ('arm,score,note\na,1,"\nb,2,"\nc,3,\n', "Line 2: a quotation mark opens a cell that runs on"),
        ("Title\narm,scores\na,1\n", "no column 'score' in trial.csv. Did you mean 'scores'"),
        ("arm,score,score\na,1,2\n", "more than one column 'score'"),
        ("", "no data in trial.csv"),
        ("arm,score\n\n", "no rows of data in trial.csv"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "Check that the file is whole"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256)), "is an image"),
    ],
)
def test_a_fault_is_named(read, content, message):
    with pytest.raises(jf.InputError, match=message):
        read(content)


def test_another_encoding_is_named(read):
    assert read("arm,score\nда,1\n".encode("cp1251"), encoding="cp1251") == [(1, "да")]
    for encoding in ("klingon", "hex", 5):
        with pytest.raises(jf.InputError, match="no encoding"):
            read(CLEAN, encoding=encoding)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
def test_a_first_accent_may_come_late(read, encoding):
    assert read(("arm,score\n" + "control,1\n" * 40_000 + "bébé,2\n").encode(encoding))[-1] == (2, "bébé")


@pytest.mark.parametrize("name", ["a[1].csv", "*.csv", "it's?.csv", "trial.xls", "~$x.csv", "a\\b.csv", "x.csv.gz"])
def test_a_name_is_taken_literally(read, name):
    read("arm,score\nother,0\n", "a1.csv")
    assert read("arm,score\n" + "a,1\n" * 1200, name) == [(1, "a")] * 1200


def test_column_names_are_not_sql(read):
    name = "x\"'); drop table cells; --"
    assert read(f"score\t{name}\n1\ta\n", labels=[name]) == [(1, "a")]


def test_column_names_come_from_the_header(tmp_path):
    (tmp_path / "a.csv").write_text("Title\n;y; b \n1;2;3\n")
    assert files.column_names(tmp_path / "a.csv", {}, ["y"]) == ["y", "b"]


def test_what_is_not_a_file_is_refused(tmp_path):
    for path, message in [(tmp_path / "no.csv", "No such file"), (tmp_path, "folder"), ("a\0b", "ordinary file")]:
        with pytest.raises(jf.InputError, match=message):
            jf.ttest("x", data=path)
    with pytest.raises(jf.InputError, match="only to a workbook"):
        jf.ttest("extra", data=SLEEP, sheet=1)


def test_the_size_limit(tmp_path, read, monkeypatch):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(sheet.LARGEST_BYTES + 1)
    done = command("ttest", tmp_path / "huge.csv", "--value", "x")
    assert (done.status, "2 GB" in done.error, "Parquet" in done.error) == (2, True, True)
    monkeypatch.setattr(sheet, "LARGEST_BYTES", 10**5)
    with pytest.raises(jf.InputError, match="Parquet"):
        read(gzip.compress(CLEAN.encode() * 10**4))


def test_a_small_file_loads_no_library_that_it_does_not_need():
    script = (
        f"import sys; from jeffreys.cli import main; main(['ttest', {str(SLEEP)!r}, '--value', 'extra', '--group', "
        "'drug', '--pair', 'id']); assert not {'pandas', 'duckdb', 'chardet'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).returncode == 0


def test_the_result_is_that_of_the_numbers(tmp_path):
    (tmp_path / "a.csv").write_text("arm;y\nTreated;1,5\ncontrol;2,5\nTreated;1\ncontrol;4\ntreated;0\ncontrol;NA\n")
    result = jf.ttest("y", data=tmp_path / "a.csv", group="arm")
    assert (result.statistic, result.dropped) == close((jf.ttest([2.5, 4], [1.5, 1, 0]).statistic, 1))


@pytest.mark.parametrize("start", ["", "Title\n\n"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_regular_long_file(read, start, encoding):
    content = (start + CLEAN + CLEAN.partition("\n")[2] * 299 + "\n").replace("\n", "\r\n")
    assert read(content.encode(encoding)) == ROWS * 300


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("middle", "added"), [("\n\n", []), (",\n \narm,score\n", []), ('"two\n\nlines",5\n', [(5, "two\n\nlines")])]
)
def test_an_untidy_long_file(read, middle, added, end):
    body = CLEAN.partition("\n")[2] * 300
    total = 2 * sum(score for score, _ in ROWS * 300 + added)
    content = "arm,score\n,(ms)\n" + body + middle + body + middle + f"Total,{total}\n\nSource: the clinic\n"
    assert read(content.replace("\n", end)) == (ROWS * 300 + added) * 2 + [LEFT_OUT] * 3


@pytest.mark.parametrize("note", ['a,1,"said so"', "a,1"])
def test_neither_quotes_nor_short_rows_hide_a_cut_number(read, note):
    with pytest.raises(jf.InputError, match=r"Line 1503, column 'score'.*'2,5' may be one number"):
        read("arm,score,note\n" + "a,1,\n" * 1500 + note + "\nb,2,5,\n")


@pytest.mark.parametrize("count", [2, 600])
def test_the_length_of_a_file_does_not_settle_a_mark(read, count):
    assert read("arm,score\n" + 'a,"1,215"\nb,"2,500"\n' * count) == [(1215, "a"), (2500, "b")] * count
    with pytest.raises(jf.InputError, match=r"Line 2.*Set decimal"):
        read("arm\tscore\n" + "a\t1.215\nb\t980\n" * count)


@pytest.mark.parametrize("rows", [20, 1100])
def test_a_wide_file_gives_each_column_its_type(tmp_path, rows):
    values = np.random.default_rng(1).normal(size=(rows, 40)).round(4)
    lines = [[*map(str, row), f"{index}%", "ab"[index % 2], "07"] for index, row in enumerate(values)]
    lines[3][5] = "NA"
    names = [*(f"x{index}" for index in range(40)), "share", "arm", "site"]
    (tmp_path / "a.csv").write_text("\n".join(map(",".join, [names, *lines])))
    found = variables.load_rows(tmp_path / "a.csv", map(transforms.column, names), {}, factors=["site"])
    expected = np.delete(np.column_stack([values, np.arange(rows) / 100]), 3, axis=0)
    assert np.column_stack(list(found.numbers.values())).tolist() == expected.tolist()
    assert {name: factor.levels for name, factor in found.factors.items()} == {"arm": ["a", "b"], "site": ["07"]}


def test_threads_read_their_own_files(read):
    def own(index):
        count = (3, 1100)[index % 2]
        return read("arm,score\n" + f"g{index},{index}\n" * count, f"{index}.csv") == [(index, f"g{index}")] * count

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(own, range(16)))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
def test_a_forked_process_reads_files():
    script = f"""if True:
        import os, signal, jeffreys as jf
        def test(): return jf.ttest("extra", data={str(SLEEP)!r}, group="drug").bf10
        before, child = test(), os.fork()
        signal.alarm(30)
        assert test() == before and not (child and os.waitpid(child, 0)[1])
    """
    done = subprocess.run([sys.executable, "-c", script], env=os.environ | {"OMP_NUM_THREADS": "4"}, timeout=60)
    assert done.returncode == 0


@given(
    st.lists(
        st.tuples(st.floats(allow_nan=False), st.sampled_from(["a,b", 'say "x"', "c;d", "e\tf", "g\nh"])), min_size=1
    ),
    st.sampled_from(",;\t|"),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_csv_writes_is_read_back_exactly(read, rows, separator, end, quoting):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator=end, quoting=quoting).writerows([("score", "arm"), *rows])
    assert read(text.getvalue(), decimal=".", missing=[], accept=range(2, 2 * len(rows) + 2)) == rows


@settings(max_examples=150)
@given(st.text(',;\t"\r\n 1.5a\0é-', max_size=30).map(str.encode) | st.binary(max_size=30), st.booleans())
def test_any_bytes_give_rows_or_an_input_error(read, rest, headed):
    try:
        rows = read(b"arm,score\n" * headed + rest)
    except jf.InputError as error:
        assert "Error:" not in str(error)  # noqa: PT017
    else:
        assert all(score is None or isinstance(score, float) for score, _ in rows)

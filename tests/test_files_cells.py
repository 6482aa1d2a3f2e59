"""How the cells of a column become numbers and labels."""

import csv
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jeffreys as jf
from jeffreys import names
from jeffreys.io import files


@pytest.fixture(scope="module")
def column(tmp_path_factory):
    path = tmp_path_factory.mktemp("cells") / "column.csv"

    def reading(cells, separator=",", labels=False, beside="1", **options):
        with path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, delimiter=separator).writerows([("other", "x"), *((beside, cell) for cell in cells)])
        roles = ({}, {"x": "x"}) if labels else ({"x": "x"}, {})
        return [cell for (cell,) in files.load(path, *roles, options).relation.fetchall()]

    return reading


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,215", "1,190.25", "1,234,567", "12,34,567"], [1215, 1190.25, 1234567, 1234567]),
        (["1.215", "1.190,25", "0,5", "1,5E-3"], [1215, 1190.25, 0.5, 0.0015]),
        (["1 215,5", "1\xa0215", "1\u202f215,25"], [1215.5, 1215, 1215.25]),
        (["1'215.5", "1’215"], [1215.5, 1215]),
        (["−1.5", "–2", "(3.5)", "4.5-", "- 5", "+6", "1e−3"], [-1.5, -2, -3.5, -4.5, -5, 6, 0.001]),
        (["$1,200.50", "-$3", "($4.00)", " $ (5.00)", "6"], [1200.5, -3, -4, -5, 6]),
        (["1,5 €", "-2 €"], [1.5, -2]),
        (["12.5%", "50 %", ""], [0.125, 0.5, None]),
        ([".5", "5.", "\xa01.2e-10 ", "１２．５"], [0.5, 5, 1.2e-10, 12.5]),
        (["TRUE", "false", "-Inf", "1e999"], [1, 0, -math.inf, math.inf]),
        (["NA", " n/a ", "#N/A", "NaN", "NULL", "None", ".", "-", "—", "?", "#NULL!", "1"], [None] * 11 + [1]),
    ],
)
def test_numbers_as_people_write_them(column, cells, values):
    assert column(cells) == values


@pytest.mark.parametrize(
    "cell",
    [
        *("12x0", "1_000", "+-1", "--1", "-(1)", "(1", "1.2.3", "1,23,4", "12 34", "1e", "0x10", "<0.5", "5 kg"),
        *("2024-01-05", "1/2", "12:30", "1-2", "#DIV/0!", "%5", "$5$", "٣", "e", "$ -", "10²"),
    ],
)
def test_a_cell_that_is_no_number_is_shown(column, cell):
    with pytest.raises(jf.InputError, match="Line 3, column 'x'") as caught:
        column(["1", cell])
    assert repr(cell) in str(caught.value)


@pytest.mark.parametrize(
    ("cells", "line"),
    [
        (["1,5", "2.5", "3.5"], 2),
        (["1.25", "0.987", "1,215"], 4),
        (["$5", "€5"], 3),
        (["5", "5%"], 3),
        (["(5.00)", " -   "], 3),
    ],
)
def test_a_column_has_one_convention(column, cells, line):
    with pytest.raises(jf.InputError, match=f"Line {line}, column 'x'"):
        column(cells)


@pytest.mark.parametrize(
    ("cell", "separator", "beside", "value"),
    [
        *[("1.215", ",", "1", 1.215), ("1,215", ",", "1", 1215), ("1,215", ";", "1", 1.215)],
        *[("1.215", "\t", "1", 1.215), ("1.215", ";", "0.5", 1.215), ("1.215", ";", "0,5", 1215)],
        *[("1,215", "\t", "0,5", 1.215), ("1,215", "\t", "0.5", 1215), ("1,215", ",", "0,5", 1.215)],
        *[("1.215", ";", "1", None), ("1,215", "\t", "1", None), ("1.215", "\t", "1,2", None)],
    ],
)
def test_the_rest_of_the_file_settles_an_ambiguous_number_or_the_user_does(column, cell, separator, beside, value):
    if value:
        assert column([cell], separator, beside=beside) == [value]
        return
    with pytest.raises(jf.InputError, match=f"Line 2, column 'x': '{cell}'.*Set decimal"):
        column([cell], separator, beside=beside)
    assert column([cell], separator, beside=beside, decimal=cell[1]) == [1.215]
    assert column([cell], separator, beside=beside, decimal=".,".replace(cell[1], "")) == [1215]


def test_missing_adds_codes_or_replaces_the_usual_spellings(column):
    assert column(["-999", "-999.0", "refused", "", "1"], missing=[-999, "refused"]) == [None] * 4 + [1]
    assert column(["NA", "FR", "DE", "?"], labels=True, missing="?") == ["NA", "FR", "DE", None]
    assert column(["NA", "fr", "de", "-999"], labels=True, missing=["-999"]) == [None, "fr", "de", None]
    assert column(["9", "1", "2"], labels=True, missing=["9"]) == [None, 1, 2]
    assert column(["NA", "-999"], missing=["-999"]) == [None, None]


@given(
    st.lists(st.integers(-(10**12), 10**12), min_size=1, max_size=6),
    st.sampled_from([("", "."), (",", "."), ("'", "."), (" ", ","), (".", ","), ("", ",")]),
    st.sampled_from(["-{}", "−{}", "({})", "{}-"]),
)
def test_formatted_amounts_are_read_back(column, cents, marks, negative):
    texts = [f"{abs(amount) / 100:,.2f}".translate({ord(","): marks[0], ord("."): marks[1]}) for amount in cents]
    cells = [negative.format(text) if amount < 0 else text for amount, text in zip(cents, texts, strict=True)]
    assert column(cells, ";") == [amount / 100 for amount in cents]


@settings(max_examples=200)
@given(
    st.lists(st.text("0123456789.,-+−eE()$% '_\xa0５", max_size=7) | st.text(max_size=4), min_size=1, max_size=3),
    st.booleans(),
)
def test_any_cells_give_values_or_an_input_error(column, cells, labels):
    try:
        values = column(cells, labels=labels)
    except jf.InputError as error:
        assert str(error).startswith("Line ")  # noqa: PT017
    else:
        for cell, value in zip(cells, values, strict=True):
            assert value is not None or not any(map(str.isdigit, cell))


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        (
            ["Control", " control\xa0", "control", "low  dose", "LOW DOSE", "LOW DOSE"],
            ["control"] * 3 + ["LOW DOSE"] * 3,
        ),
        (["1", "2.0", " 10", "NA"], [1, 2, 10, None]),
        (["0.5", ".5", "1", "-0.0", "0.0", "(2.5)"], [0.5, 0.5, 1.0, 0.0, 0.0, -2.5]),
        (["0,5", "1,25"], [0.5, 1.25]),
        (["a", "b", "NA", "", " ", "N/A"], ["a", "b", None, None, None, None]),
        (["treated", ""], ["treated", None]),
    ],
)
def test_labels_are_tidied(column, cells, labels):
    found = column(cells, labels=True)
    assert (found, list(map(type, found))) == (labels, list(map(type, labels)))


@pytest.mark.parametrize(
    "cells",
    [
        *(["007", "7"], ["1" * 19 + "2", "1" * 20], ["1E1", "10"], ["10%", "20%"], ["TRUE", "FALSE"]),
        *(["None", "low", "high"], ["None", "10", "20"], ["A", "a"]),
        *(["+", "-", "++"], ["Na", "K", "Ca"], ["AA", "Aa", "aa"], ["2024-01-05", "2024-02-05"], ["1", "inf"]),
    ],
)
def test_labels_that_mean_something_stay_as_they_are(column, cells):
    assert column(cells, labels=True) == cells


@pytest.mark.parametrize("count", [50, 2500])
def test_many_labels_are_merged_in_order(column, count):
    genes = [f"géne {index}" for index in range(count)]
    cells = [*genes, "NA", *(f"{gene.upper()}\t" for gene in genes[:30]), "x ", *genes]
    assert column(cells, labels=True) == [*genes, None, *genes[:30], "x", *genes]


def test_a_numeric_level_is_found_as_typed():
    assert names.two_levels([0.5, 1.0, 2.0], ["1", "0,50"], "dose") == (1, 0)


@pytest.mark.parametrize("found", [["Treated", "control"], ["Control", "treated"], ["control", "treated"]])
def test_the_first_group_does_not_turn_on_letter_case(found):
    result = jf.ttest([1, 2, 4, 7], group=found * 2)
    assert result.description.contrast.lower() == "x, control − treated"


@pytest.mark.parametrize("others", [0, 3000])
def test_a_full_stop_or_wide_letters_do_not_make_a_new_group(column, others):
    cells = ["clay", "clay", "Clay.", "ｃｌａｙ", "v1.", "v1", *(f"id{index}" for index in range(others))]
    assert column(cells, labels=True)[:6] == ["clay", "clay", "clay", "clay", "v1.", "v1"]

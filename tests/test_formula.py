"""Formulas, their transforms, and the loading of their variables."""

import formulaic
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import close

import jeffreys as jf
from jeffreys.data import formula as formulas
from jeffreys.data.matrix import Coding
from jeffreys.data.variables import load_rows

RNG = np.random.default_rng(1)
DATA = pd.DataFrame({name: RNG.uniform(1, 2, 36) for name in ("y", "a", "b", "c")})
DATA = DATA.assign(f=list("uvw") * 12, g=["p", "q"] * 18)


def read(text, data=DATA):
    return formulas.read(text, data, {})


def rows_of(text, data):
    parsed = read(text, data)
    return load_rows(data, [parsed.response, *parsed.variables.values()], {}, numbers=[parsed.response.name])


names = st.sampled_from("abcfg")
sums = st.recursive(
    names,
    lambda inner: (
        st.tuples(inner, st.sampled_from(["+", "*", ":", "/", "+", " %in% "]), inner).map(lambda p: f"({''.join(p)})")
        | st.tuples(inner, names).map(lambda p: f"({p[0]} + a + b - {p[1]}:c)^2")
    ),
    max_leaves=6,
)


@given(sums)
def test_operators_agree_with_formulaic(right):
    expected = {frozenset(map(str, term.factors)) for term in formulaic.Formula(f"y ~ {right}").rhs if term.degree}
    assert set(map(frozenset, read(f"y ~ {right}").terms)) == expected


@pytest.mark.parametrize("right", ["a + f", "f * g", "a * f", "f / a", "f:a", "f / g", "a:b + f * g * c"])
def test_columns_agree_with_formulaic(right):
    coding = Coding.of(read(f"y ~ {right}"), rows := rows_of(f"y ~ {right}", DATA))
    expected = formulaic.model_matrix(right, DATA).drop(columns="Intercept")
    assert sorted(coding.columns) == sorted(expected.columns)
    assert close(expected[coding.columns].to_numpy(float)) == coding.matrix(rows).T


def test_a_lone_interaction_of_factors_spans_its_cells():
    rows = rows_of("y ~ f:g", DATA)
    assert np.linalg.matrix_rank([np.ones(36), *Coding.of(read("y ~ f:g"), rows).matrix(rows)]) == 6


def test_transforms():
    data = DATA.rename(columns={"a": "dose (mg)", "b": "Sepal.Length", "c": "lambda"})
    text = "log(y) ~ I(-`dose (mg)`^2 + 1e-1) + scale(Sepal.Length) + I(lambda > 1.5) + sqrt(abs(lambda - 2))"
    expected = [
        np.log(DATA.y),
        0.1 - DATA.a**2,
        (DATA.b - DATA.b.mean()) / DATA.b.std(),
        DATA.c > 1.5,
        (2 - DATA.c) ** 0.5,
    ]
    assert np.array(list(rows_of(text, data).numbers.values())) == close(np.array(expected, float))


def test_awkward_names_stay_names():
    data = pd.DataFrame({"y": [1.0, 2], "0": [1, 3], ".": [2, 5], "a+b": [0, 1], "~": [4, 1], "in": [7, 8]})
    assert read("y ~ `0` + `.` + `a+b` + `~` + in", data).term_names == read("y ~ .", data).term_names == list(data)[1:]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("y ~ I(__import__('os'))", "not allowed"),
        ("y ~ {a.mean()}", "not allowed"),
        ("y ~ a[0]", "not allowed"),
        ("y ~ I(a if b else c)", "operator is missing"),
        ("y ~ log(a)(b)", "operator is missing"),
        ("y ~ lgo(a)", "Did you mean 'log'"),
        ("y ~ log(a - 5)", r"no finite value where a is 1\."),
        ("y ~ I(9^9^9^9 * a)", "no finite value"),
        ("y ~ a^2", r"I\(x\^2\)"),
        ("y ~ a - 1", "intercept"),
        ("y ~ 0 + a", "intercept"),
        ("y ~ a + (1 | f)", r"'\|' is not allowed"),
        ("a + b", "one response"),
        ("y + a ~ b", "one response"),
        ("y ~ a b", "operator is missing"),
        ("y ~ `a", "quote"),
        ("y ~ y + a", "both sides"),
        ("y ~ ab", "no column 'ab'"),
        ("y ~ log(f)", "Column 'f' holds"),
        ("y ~ a" + "^1" * 40_000, "50 levels"),
        ("y ~ " + "(" * 60 + "a" + ")" * 60, "50 levels"),
        ("y ~ I(" + "-" * 80 + "a)", "50 levels"),
        ("y ~ " + "*".join(f"x{i}" for i in range(40)), "2,000 terms"),
        ("y ~ (" + "+".join(f"x{i}" for i in range(900)) + ")^900", "2,000 terms"),
        ("y ~ a" + " + a" * 30_000, "limit is 100,000"),
        (None, "must be text"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_refusals(text, message):
    with pytest.raises(jf.InputError, match=message):
        rows_of(text, DATA)


PIECES = [*"yabf~+-*/:^()`{}[]%'\",.|=<\\ 012\n\0é²", "**", "log(", "I(", "C(", "scale(", "%in%", "``", "1e9"]


@settings(max_examples=400)
@given(st.sampled_from(["", "y ~ ", "y ~ a + ", "y ~ I("]), st.lists(st.sampled_from(PIECES), max_size=8))
def test_any_text_gives_terms_or_an_input_error(start, pieces):
    try:
        parsed = read(start + "".join(pieces))
    except jf.InputError:
        return
    assert {name for term in parsed.terms for name in term} == set(parsed.variables)


@pytest.mark.parametrize("engine", [pd.DataFrame, pl.DataFrame, pl.LazyFrame, dict])
def test_incomplete_rows_are_dropped_once(engine):
    columns = {"y": [1, 2, None, 4, 5, 6], "a": [1.0, np.nan, 3.0, 4.0, 5.0, 6.0], "f": ["u", "x", "v", None, "w", "u"]}
    rows = rows_of("y ~ a + f + t", engine(columns | {"t": [True, True, True, False, False, None]}))
    assert (rows.n, rows.dropped, rows.numbers["a"].tolist()) == (2, 4, [1, 5])
    assert (rows.factors["f"].levels, rows.factors["f"].codes.tolist()) == (["u", "w"], [0, 1])


def test_numbers_are_a_factor_only_when_marked():
    data = pd.DataFrame({"y": [1.0, 2, 3], "a": [3, 1, 2], "b": pd.Categorical([3, 1, 2])})
    assert set(rows_of("y ~ a + b + C(a)", data).factors) == {"b", "C(a)"}


def test_a_stray_word_among_numbers_is_an_error(tmp_path):
    path = tmp_path / "data.csv"
    path.write_text("Trial 7\ny,dose\n1,1.5\n2,1.50\n3,2\n4,7\n")
    assert rows_of("y ~ .", path).numbers["dose"].tolist() == [1.5, 1.5, 2, 7]
    path.write_text("y,dose\n1,1.5\n2,lost\n3,2\n4,7\n")
    for data in (path, pd.read_csv(path)):
        with pytest.raises(jf.InputError, match=r"'lost'.*C\(dose\)"):
            rows_of("y ~ dose", data)
    assert len(rows_of("y ~ C(dose)", path).factors["C(dose)"].levels) == 4


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ([1, np.inf], "infinite in row 2"),
        ([np.nan] * 2, "No row is complete"),
        (pd.date_range("2020", periods=2), "dates"),
    ],
)
def test_unusable_columns(column, message):
    with pytest.raises(jf.InputError, match=message):
        rows_of("y ~ a", pd.DataFrame({"y": [1, 2], "a": column}))


def test_a_predictor_may_be_capped():
    x, y = np.random.default_rng(0).normal(size=(2, 40))
    data = {"x": x, "y": y, "capped": np.clip(x, -1, 1)}
    found, expected = (jf.regression(f"y ~ {term}", data).to_frame() for term in ("max(min(x, 1), -1)", "capped"))
    np.testing.assert_allclose(found.select_dtypes("number"), expected.select_dtypes("number"))

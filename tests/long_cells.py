"""ANOVAs whose rows are reduced in an engine, against the same rows in memory."""

import numpy as np
from anova_designs import design
from support import close

import jeffreys as jf

_MIXED = design(5, {"a": 2, "b": 3}, {"g": 2}, trials=4, missing=0.1)
DATA = _MIXED.assign(
    y=(50 + _MIXED.y).where(_MIXED.index % 17 > 0),
    b=_MIXED.b.map({0: "low", 1: "Mid", 2: "high"}).where(_MIXED.index != 5),
    age=0.1 * _MIXED.id**2,
)
CALLS = {
    "between": ("log(y) ~ a * b", {}),
    "covariates": ("y ~ b * x", {"covariates": ["x", "z"]}),
    "no factor": ("y ~ x", {"covariates": "x"}),
    "averaged": ("y ~ g + b", {"random": "id", "covariates": "age"}),
    "slope of a covariate": ("y ~ a", {"random": "id", "covariates": "x"}),
    "computed": ("y ~ I(x > 0) + g + (1 | g:number)", {"where": "z > 3"}),
    "product of covariates": ("y ~ x * z", {"covariates": ["x", "z"]}),
}


def check_same_anova(data, name, monkeypatch):
    formula, options = CALLS[name]
    expected = jf.anova(formula, DATA, **options)
    monkeypatch.setattr("jeffreys.data.cells.MOST_LOADED", 0)
    monkeypatch.setattr("jeffreys.data.table.FEW_ROWS", 0)
    found = jf.anova(formula, data, **options)
    assert found.log_bf == close(expected.log_bf, 1e-6)
    assert (found.n, found.dropped, found.excluded) == (expected.n, expected.dropped, expected.excluded)
    for title, table in expected.tables().items():
        numbers, ours = table.select_dtypes("number").columns, found.tables()[title]
        np.testing.assert_allclose(ours[numbers], table[numbers], rtol=1e-5, atol=1e-6)
        assert ours.drop(columns=numbers).equals(table.drop(columns=numbers))

"""Awkward data, and the checks that every engine must pass on them."""

import datetime as dt

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import close

import jeffreys as jf

DESIGNS = {
    "one sample": {"null": 0.25},
    "two columns": {"y": "y"},
    "paired columns": {"y": "y", "paired": True},
    "groups": {"group": "arm", "levels": ["b", "a"]},
    "pair ids": {"group": "arm", "levels": ["b", "a"], "pair": "id"},
}
FAULTS = {4: "constant", 5: "infinity", 6: "infinity", 7: "too few", 8: "too large"}
KEYS = {
    "text": ["", "a'b\"c", "Zoë"],
    "large integers": [-3, 2**62, 2**62 + 1],
    "floats": [-1.5, 0.0, 2.25],
    "booleans": [False, True],
    "dates": [dt.date(1999, 12, 31), dt.date(2024, 2, 29)],
    "times": [dt.datetime(2024, 1, 1, 8, 30), dt.datetime(2024, 1, 1, 8, 31)],
}


def genes():
    """Genes 0 to 2 are ordinary, gene 3 is 1e9 + noise, those in FAULTS cannot be tested, and one has no key."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"gene": np.repeat(range(10), 36), "arm": ["a", "b", "c"] * 120})
    frame["id"] = pd.array(np.arange(360) % 36 // 3, "Int64")
    for name in "xy":
        frame[name] = rng.normal(0.3, 1, 360) + 1e9 * (frame.gene == 3)
        frame.loc[frame.gene == 4, name] = 0.1
        frame.loc[frame.gene == 7, name] = np.nan
    frame.loc[frame.gene == 8, "x"] *= 1e200
    frame.loc[[1, 40, 41, 110], "x"], frame.loc[[2, 40, 75], "y"] = np.nan, np.nan
    frame.loc[[180, 216, 217], "x"], frame.loc[216, "y"] = [np.inf, np.inf, -np.inf], np.inf
    frame.loc[[6, 80], "arm"], frame.loc[[9, 10, 84], "id"] = None, None
    frame["gene"] = frame.gene.astype("Int64").mask(frame.gene == 9)
    return frame.sample(frac=1, random_state=1, ignore_index=True)


def as_arrow(frame):
    """With NaN in x and null in y, since most engines tell them apart."""
    import pyarrow as pa

    arrow = pa.Table.from_pandas(frame, preserve_index=False)
    return arrow.set_column(arrow.column_names.index("x"), "x", pa.array(frame.x.to_numpy(), from_pandas=False))


def expected(rows, design):
    """The t statistic by SciPy, n, and the rows dropped and excluded."""
    offset = round(rows.x.median(), -3)
    x, y, other = rows.x - offset, rows.y - offset, (rows.arm == "c").sum()
    if design == "one sample":
        return stats.ttest_1samp(x.dropna(), 0.25 - offset).statistic, x.count(), x.isna().sum(), 0
    if design == "paired columns":
        return stats.ttest_1samp((x - y).dropna(), 0).statistic, (x - y).count(), (x - y).isna().sum(), 0
    if design == "pair ids":
        wide = rows.dropna(subset=["arm", "id"]).pivot(index="id", columns="arm", values="x")[["b", "a"]].dropna()
        return stats.ttest_1samp(wide.b - wide.a, 0).statistic, len(wide), len(rows) - other - 2 * len(wide), other
    if design == "groups":
        x, y = x[rows.arm == "b"], x[rows.arm == "a"]
    n = x.count() + y.count()
    counts = (2 * len(rows) - n, 0) if design == "two columns" else (len(rows) - other - n, other)
    return stats.ttest_ind(x.dropna(), y.dropna()).statistic, n, *counts


def check_design(convert, design):
    frame = genes()
    found = jf.ttest("x", data=convert(frame), by="gene", **DESIGNS[design])
    assert found.keys["gene"].tolist() == [*range(9), None]
    for gene in range(4):
        figures = [getattr(found, name)[gene] for name in ("statistic", "n", "dropped", "excluded")]
        assert figures == close(
            expected(frame[frame.gene.eq(gene).fillna(False)], design), 1e-6 if gene == 3 else 1e-12
        )
    for gene, reason in (FAULTS | {9: "no value in the by column"}).items():
        assert np.isnan(found.log_bf10[gene])
        assert reason in found.note[gene], gene
    rows = found.n * (2 if design == "pair ids" else 1) + found.dropped + found.excluded
    assert (rows == (72 if design == "two columns" else 36)).all()


def check_one_test(convert, design):
    frame = genes().dropna(subset="gene")
    for gene, tolerance in ((0, 1e-12), (3, 1e-6)):
        found = jf.ttest("x", data=convert(frame[frame.gene == gene]), **DESIGNS[design])
        figures = [found.statistic, found.n, found.dropped, found.excluded]
        assert figures == close(expected(frame[frame.gene == gene], design), tolerance)
    for gene in (4, 6, 7):
        with pytest.raises(jf.InputError, match=FAULTS[gene]):
            jf.ttest("x", data=convert(frame[frame.gene == gene]), **DESIGNS[design])


def check_ztest(convert):
    frame = genes()
    found = jf.ztest("x", sd=2, data=convert(frame), by="gene")
    for gene in (0, 3, 4):
        assert found.statistic[gene] == close(jf.ztest(frame.x[frame.gene.eq(gene).fillna(False)], sd=2).statistic)
    assert "infinity" in found.note[6]


def check_labels(from_lists, kind):
    """Each kind of label serves as a key, as a group and as a pair id, with some missing."""
    labels = KEYS[kind]
    x = np.random.default_rng(3).normal(size=(len(labels) + 1, 4))
    key = [label for label in [*labels, None] for _ in range(4)]
    data = from_lists({"x": x.ravel().tolist(), "key": key, "id": [0, 1, 2, 3] * len(x), "half": [0, 0, 1, 1] * len(x)})
    found = jf.ttest("x", data=data, by=["key", "half"])
    assert found.statistic[:-2] == close(stats.ttest_1samp(x[:-1].reshape(-1, 2), 0, axis=1).statistic)
    keys = found.to_frame()["key"]
    assert keys[:-2:2].tolist() == (list(map(pd.Timestamp, labels)) if keys.dtype.kind == "M" else labels)
    assert keys[-2:].isna().all()
    assert found.keys["half"].tolist() == [0, 1] * len(x)
    options = {"data": data, "group": "key", "levels": labels[-2:]}
    assert jf.ttest("x", **options).statistic == close(stats.ttest_ind(x[-3], x[-2]).statistic)
    assert jf.ttest("x", pair="id", **options).statistic == close(stats.ttest_rel(x[-3], x[-2]).statistic)
    by_id = jf.ttest("x", data=data, group="id", levels=[0, 1], pair="key")
    assert by_id.statistic == close(stats.ttest_rel(x[:-1, 0], x[:-1, 1]).statistic)


def check_text_numbers(from_lists):
    data = from_lists({"x": [" 1.5", "-2E0", None, "", "NA", "+.25", "7."], "bad": ["1", "2", "1,5", *"3456"]})
    found = jf.ttest("x", data=data)
    assert (found.statistic, found.dropped) == close((jf.ttest([1.5, -2, 0.25, 7]).statistic, 3))
    with pytest.raises(jf.InputError, match="'bad' holds '1,5'"):
        jf.ttest("bad", data=data)


def check_names(from_lists):
    """Names that an engine could read as code, as a pattern, or as one of the roles."""
    value, key = 'a.b`"; --', "^.*$"
    data = from_lists({"x": list("aaabbb"), value: [1.0, 2, 4, 3, 6, 8], key: [1] * 6, "*": [0.0] * 6})
    found = jf.ttest(value, data=data, group="x", by=key)
    assert found.statistic == close([jf.ttest([1, 2, 4], [3, 6, 8]).statistic])
    assert list(found.keys) == [key]


def check_repeated_ids(from_lists):
    data = from_lists({"x": [1.0, 2, 4, 3, 6, 8, 9], "arm": list("abababa"), "id": list("ppqqrrq"), "k": [0] * 7})
    with pytest.raises(jf.InputError, match="The id 'q'"):
        jf.ttest("x", data=data, group="arm", pair="id")
    assert "more than one row" in jf.ttest("x", data=data, group="arm", pair="id", by="k").note[0]


def answers():
    """Three sites of ordinary rows, with gaps in every column; one site at 1e9, one constant, one infinite."""
    rng = np.random.default_rng(5)
    frame = pd.DataFrame({"site": np.repeat(list("pqrstu"), 30), "arm": rng.choice(["a", "b"], 180)})
    frame["x"], frame["y"] = rng.normal(size=(2, 180)) + 1e9 * (frame.site == "r").to_numpy()
    frame["won"], frame["colour"] = pd.array(rng.random(180) < 0.4, "boolean"), rng.choice(list("RGB"), 180)
    frame["trials"] = pd.array(rng.integers(5, 9, 180), "Int64")
    frame["hits"] = frame.trials - rng.integers(0, 6, 180)
    frame.loc[frame.site == "s", "y"] = 3 * frame.x + 1e-6 * frame.y
    frame.loc[frame.site == "t", "x"], frame.loc[175, "x"] = 0.1, np.inf
    for step, name in enumerate(frame):
        frame.loc[[step, 40 + 2 * step], name] = None
    return frame


def crosstab(rows, second, **options):
    return pd.crosstab(rows.arm, rows[second], **options).fillna(0).to_numpy(float)


def wins_by_arm(rows):
    (lost_a, won_a), (lost_b, won_b) = crosstab(rows, "won")
    return won_a, won_a + lost_a, won_b, won_b + lost_b


def hits_by_arm(rows):
    return rows.dropna(subset=["hits", "trials"]).groupby("arm")[["hits", "trials"]].sum().to_numpy(float).ravel()


OTHER_TESTS = {
    "correlation": (
        lambda **given: jf.correlation("x", "y", **given),
        lambda rows: jf.correlation(rows.x, rows.y).log_bf10,
    ),
    "binomial": (
        lambda **given: jf.binomial("won", **given),
        lambda rows: jf.logbf.binomial(rows.won.sum(), rows.won.count()),
    ),
    "proportions": (
        lambda **given: jf.proportions("won", group="arm", **given),
        lambda rows: jf.logbf.proportions(*wins_by_arm(rows)),
    ),
    "proportions of counts": (
        lambda **given: jf.proportions("hits", "trials", group="arm", unit="trial", **given),
        lambda rows: jf.logbf.proportions(*hits_by_arm(rows)),
    ),
    "proportions of rows": (
        lambda **given: jf.proportions("hits", "trials", group="arm", unit="row", **given),
        lambda rows: jf.proportions("hits", "trials", data=rows, group="arm", unit="row").log_bf10,
    ),
    "contingency": (
        lambda **given: jf.contingency("arm", "colour", **given),
        lambda rows: jf.contingency(crosstab(rows, "colour")).log_bf10,
    ),
    "contingency of counts": (
        lambda **given: jf.contingency("arm", "colour", count="hits", **given),
        lambda rows: jf.contingency(crosstab(rows, "colour", values=rows.hits, aggfunc="sum")).log_bf10,
    ),
}


def check_other_test(convert, name):
    frame, (run, reference) = answers(), OTHER_TESTS[name]
    found = run(data=convert(frame), by="site")
    assert found.keys["site"].tolist() == [*"pqrstu", None]
    assert found.log_bf10[:4] == close([reference(frame[frame.site == site]) for site in "pqrs"], 1e-8)
    assert (found.note != "").tolist() == [False] * 4 + [name == "correlation"] * 2 + [True]
    assert run(data=convert(frame[:60])).log_bf10 == close(reference(frame[:60]))

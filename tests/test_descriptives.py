"""Every test shows its data: in tables, sentences, pictures and workbooks."""

import pickle
import tracemalloc

import numpy as np
import openpyxl
import pandas as pd
import pytest
from gallery import AWKWARD, labelled, sleep
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from support import close

import jeffreys as jf
from jeffreys.hypothesis.wording import strongest
from jeffreys.io import writers
from jeffreys.plots.layout import _broken
from jeffreys.results import words

rng = np.random.default_rng(0)
DATA = pd.DataFrame({"x": rng.normal(500, 40, 90), "y": rng.normal(480, 10, 90), "won": rng.random(90) < 0.4})
DATA = DATA.assign(arm=["a", "b"] * 45, site=rng.choice(["p", "q", "r"], 90), id=np.arange(90) // 2)
DATA.loc[[3, 10], "x"] = DATA.loc[20, "y"] = np.nan
MOMENTS = ["n", "mean", "sd"]


def moments(grouped):
    return grouped.agg(["count", "mean", "std"]).to_numpy()


@pytest.fixture(params=["frame", "parquet"])
def data(request, tmp_path):
    DATA.to_parquet(tmp_path / "d.parquet")
    return DATA if request.param == "frame" else tmp_path / "d.parquet"


def test_groups_and_batches(data):
    assert jf.ttest("x", data=data, group="arm").descriptives()[MOMENTS].to_numpy() == close(
        moments(DATA.groupby("arm").x)
    )
    found = jf.ttest("x", data=data, group="arm", by="site").descriptives()
    assert list(found) == ["site", "arm", *MOMENTS]
    assert found[MOMENTS].to_numpy() == close(moments(DATA.groupby(["site", "arm"]).x))


def test_pairs_are_described_where_they_are_complete(data):
    for result in (jf.ttest("x", "y", data=data, paired=True), jf.correlation("x", "y", data=data)):
        assert result.descriptives()[MOMENTS].to_numpy() == close(moments(DATA[["x", "y"]].dropna()).T)
        assert pickle.loads(pickle.dumps(result)).descriptives().equals(result.descriptives())
    wide = DATA.pivot_table("x", "id", "arm").dropna()
    found = jf.ttest("x", data=data, group="arm", pair="id", levels=["b", "a"]).descriptives()
    assert found[MOMENTS].to_numpy() == close(moments(wide[["b", "a"]]).T)


def test_the_raw_effect_has_the_classical_interval():
    x, y = DATA[["x", "y"]].dropna().to_numpy().T
    for result, truth in [
        (jf.ttest(x, null=490), stats.ttest_1samp(x, 490)),
        (jf.ttest(x, y, paired=True), stats.ttest_rel(x, y)),
        (jf.ttest(x, y[:30], equal_var=True, alternative="less"), stats.ttest_ind(x, y[:30])),
        (jf.ttest(x, y[:30], null=3), stats.ttest_ind(x, y[:30], equal_var=False)),
    ]:
        row, ends = result.to_dict(), truth.confidence_interval()
        assert (row["raw_lower"], row["raw_effect"], row["raw_upper"]) == close((ends[0], np.mean(ends), ends[1]))
    assert jf.ztest(x, sd=40).raw_interval == close(stats.norm.interval(0.95, x.mean(), 40 / len(x) ** 0.5))


def test_counts(data):
    rates = jf.proportions("won", data=data, group="arm", by="site").descriptives()
    truth = DATA.groupby(["site", "arm"]).won.agg(["size", "sum", "mean"]).to_numpy()
    assert rates[["n", "successes", "rate"]].to_numpy() == close(truth)
    assert list(jf.binomial("won", data=data).descriptives().rate) == close([DATA.won.mean()])
    cells, table = jf.contingency("site", "arm", data=data).descriptives(), pd.crosstab(DATA.site, DATA.arm)
    assert cells.pivot_table("count", "site", "arm").to_numpy() == close(table.to_numpy())
    assert list(cells.expected) == close(list(stats.contingency.expected_freq(table).ravel()))
    assert list(jf.multinomial("site", data=data).descriptives().rate) == close(list(table.sum(axis=1) / 90))


def test_a_column_may_have_the_name_of_a_statistic():
    found = jf.ttest("x", data=DATA.rename(columns={"arm": "mean", "site": "n"}), group="mean", by="n").descriptives()
    assert list(found) == ["n_key", "mean_key", *MOMENTS]


def test_a_reported_t_has_no_data():
    with pytest.raises(jf.InputError, match="not computed from data"):
        jf.ttest_from_stats(2, 30).descriptives()


def test_a_batch_prints_the_data_of_the_tests_that_it_shows():
    lines = str(jf.ttest_from_stats(mean1=np.arange(40) / 10, sd1=2, n1=25)).splitlines()
    assert [line.split()[:2] for line in lines if "n = 25" in line] == [
        [str(k), f"{k / 10:.3f}"] for k in range(39, 24, -1)
    ]


def test_the_strongest_tests_are_found_across_blocks():
    log_bf = np.where(rng.random(70_000) < 0.5, np.nan, rng.normal(size=70_000))
    assert list(strongest(log_bf, 15)) == list(np.argsort(-log_bf)[:15])


def test_printing_a_batch_holds_few_columns():
    result = jf.ttest_from_stats(rng.normal(size=10**6), 30)
    tracemalloc.start()
    str(result)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * result.log_bf10.nbytes


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False, width=32), min_size=1, max_size=4))
def test_a_printed_column_keeps_two_digits_of_each_value(values):
    assert [float(cell.replace(",", "")) for cell in words.column(values)] == pytest.approx(values, rel=0.05, abs=0)


def test_the_words_of_a_paper():
    assert (
        sleep()
        .apa()
        .endswith(
            "The mean was 0.75 (SD = 1.79) for drug1 and 2.33 (SD = 2.00) for drug2, a difference of -1.58, "
            "95% CI [-2.46, -0.70]."
        )
    )
    assert "N = 88;" in jf.ttest("x", data=DATA, group="arm").apa()
    against = jf.ttest("x", "y", data=DATA, alternative="less").apa()
    assert "is the same for x and y, against the hypothesis that the mean is lower for x than for y" in against


def points(figure):
    return [line.get_ydata() for line in figure.axes[0].lines if line.get_linestyle() == "None"]


def test_the_picture_holds_the_values_that_were_used():
    first, second, means = points(jf.plot(jf.ttest("x", data=DATA, group="arm", levels=["b", "a"]).detailed(), "data"))
    assert (list(first), list(second)) == tuple(sorted(DATA.x[DATA.arm == arm].dropna()) for arm in "ba")
    assert list(means) == close([first.mean(), second.mean()])
    joined = [line.get_ydata() for line in jf.plot(jf.ttest("x", "y", data=DATA, paired=True), "data").axes[0].lines]
    assert np.array(joined[2:-1]) == close(DATA[["x", "y"]].dropna().to_numpy())


def test_a_large_sample_is_thinned_and_keeps_its_extremes():
    values = rng.lognormal(size=50_000)
    shown, _ = points(jf.plot(jf.ttest(values), "data"))
    assert (len(shown), shown.min(), shown.max()) == (1000, values.min(), values.max())


def test_a_scatter_has_the_least_squares_line():
    x, y = DATA[["x", "y"]].dropna().to_numpy().T
    across, up = jf.plot(jf.correlation("x", "y", data=DATA), "data").axes[0].lines[0].get_data()
    assert up == close(np.polyval(np.polyfit(x, y, 1), across))


def test_the_tiles_of_a_mosaic_have_the_areas_of_the_counts():
    table = np.array([[10, 20, 5], [30, 1, 7]])
    areas = np.array([t.get_width() * t.get_height() for t in jf.plot(jf.contingency(table), "data").axes[0].patches])
    assert areas / areas.sum() == close(table.T.ravel() / table.sum())


@pytest.mark.parametrize("label", AWKWARD[:3])
def test_labels_stay_text(label, tmp_path):
    table = pd.DataFrame([[3, 4], [5, 1]], [label, "_b"], [label, "_b"])
    for result in (labelled(label), jf.contingency(table)):
        jf.plot(result, "data", path=tmp_path / "data.svg")
        assert "<script" not in (tmp_path / "data.svg").read_text(encoding="utf-8")


def test_labels_break_only_between_words():
    assert _broken("condition:presentation_order", 20, 2) == ["condition:", "presentation_order"]
    assert _broken("antidisestablishmentarianism", 11, 2) == ["antid…anism"]


def test_the_report_leads_with_the_data_and_keeps_the_paradox_for_a_conflict(tmp_path):
    for result in (sleep(), jf.binomial(49_581, 98_451)):
        jf.report(result, tmp_path / "r.html")
        page, captions = (tmp_path / "r.html").read_text(encoding="utf-8"), result.plots()
        assert page.index('class="conclusion"') < page.index(captions["data"].caption) < page.index("<h2>Results")
        assert (captions["paradox"].caption[:25] in page) == result.paradox.conflict


def test_a_workbook_has_every_table(tmp_path, monkeypatch):
    monkeypatch.setattr(writers, "_SHEET_ROWS", 5)
    result = jf.ttest("x", data=DATA, group="arm", by="site")
    jf.write(result, tmp_path / "r.xlsx")
    book = openpyxl.load_workbook(tmp_path / "r.xlsx")
    assert book.sheetnames == ["Result", "Descriptives", "Descriptives 2"]
    means = [row[3] for sheet in book.worksheets[1:] for row in list(sheet.values)[1:]]
    assert means == close(list(result.descriptives()["mean"]))


def test_a_computed_column_may_have_a_name(data):
    result = jf.ttest("gain = x - y", data=data, group="arm")
    assert result.log_bf10 == close(jf.ttest(DATA.x - DATA.y, group=DATA.arm).log_bf10)
    assert "the mean of gain" in result.conclusion()
    both = jf.ttest(["gain = x - y", "y"], data=data, null=480)
    assert both.conclusion().startswith("In 1 of 2 tests (gain), there is at least moderate evidence")
    with pytest.raises(jf.InputError, match="=="):
        jf.ttest("x = y", data=data)

"""Totals, subtotals and footers are told from data by their numbers."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

import jeffreys as jf


def ordinary(rng):
    """Made-up data with the features that summaries have too: gaps, lone labels and small whole numbers."""
    size = int(rng.integers(6, 60))
    kinds = [rng.integers(1, 6, size), rng.poisson(3, size), rng.normal(50, 9, size).round(1), rng.integers(0, 2, size)]
    ids = [np.arange(size) + 1, [f"p{index}" for index in range(size)]][rng.integers(2)]
    frame = pd.DataFrame(
        {"id": ids, "arm": rng.choice(["drug", "placebo", "other", ""], size, p=[0.45, 0.45, 0.05, 0.05])}
    )
    return frame.assign(**{f"y{i}": kinds[i] for i in rng.permutation(4)[: rng.integers(1, 4)]})[
        lambda frame: frame.columns[rng.integers(2) :]
    ]


def test_ordinary_rows_are_not_taken_for_summaries(saved):
    rng, refused = np.random.default_rng(8), 0
    for _ in range(150):
        frame = ordinary(rng)
        try:
            assert len(jf.read(saved(frame.to_csv(index=False)))) == len(frame)
        except jf.InputError:
            refused += 1
    assert refused <= 2


@pytest.mark.parametrize(
    "first_rows",
    [
        ["1,,1898,0,0,4.1", "2,,1898,0,0,5.3", "3,,1898,0,0,2.2"],
        ["1,rare,1871,1,1,4.1", "2,rare,1871,1,1,5.3", "3,other,1871,1,2,2.2"],
    ],
)
def test_a_count_of_the_rows_and_constant_columns_prove_no_summary(saved, first_rows):
    rows = [f"{id},{'ab'[id % 2]},{1871 + id // 9},{id % 2},{id % 3},{id % 7}.5" for id in range(4, 900)]
    assert len(jf.read(saved("id,team,year,won,lost,score", *first_rows, *rows))) == 899


@pytest.mark.parametrize("labels", [list("abcdef"), list(range(2019, 2025))])
@pytest.mark.parametrize("sizes", [(40, 30, 1, 25, 35, 4), (12,) * 6])
@pytest.mark.parametrize("decimals", [0, 2])
def test_subtotals_of_small_groups_and_of_whole_numbers(saved, labels, sizes, decimals):
    scores = np.random.default_rng(3).gamma(3, 4, sum(sizes)).round(decimals)
    frame, lines = pd.DataFrame({"site": np.repeat(labels, sizes), "score": scores}), ["site,score"]
    for site, own in frame.groupby("site").score:
        lines += [*(f"{site},{score}" for score in own), f"{site} Total,{own.sum():.2f}"]
    assert jf.read(saved(*lines, f"Grand Total,{scores.sum():.2f}")).to_dict("list") == frame.to_dict("list")


def test_a_small_group_under_the_first_subtotal_is_data(saved):
    scores = np.random.default_rng(5).normal(70, 12, 30).round(2).tolist()
    first, last = ([f"{arm},{score}" for score in own] for arm, own in (("a", scores[3:]), ("b", scores[:3])))
    totals = [f"{name},{sum(own):.2f}" for name, own in (("1st", scores[3:]), ("2nd", scores[:3]), ("All", scores))]
    assert len(jf.read(saved("site,score", *first, totals[0], *last, *totals[1:]))) == 30


def test_a_margin_of_few_counts_is_never_read_as_data(saved):
    with pytest.raises(jf.InputError, match=r"Line 4 .* skip"):
        jf.read(saved("arm,yes,no", "a,2,2", "b,0,1", "All,2,3"))


STATISTICS = {"N": len, "Mean": np.mean, "SD": partial(np.std, ddof=1), "Median": np.median, "Min": min, "Max": max}


def with_footer(values, names, ids):
    rows = [f"{ids}{index},{value}" for index, value in enumerate(values, 1)]
    return "\n".join(["id,y", *rows, *(f"{name},{STATISTICS[name](values):.3f}" for name in names.split())])


@pytest.mark.parametrize("ids", ["p", ""])
@pytest.mark.parametrize("size", [10, 60])
@pytest.mark.parametrize("names", ["Mean SD", "N Mean SD", "Mean SD N", "Min Max Mean SD", "Median SD"])
def test_a_footer_of_statistics_is_left_out_in_any_order(tmp_path, names, size, ids):
    values = np.random.default_rng(size).lognormal(3, 0.5, size).round(2)
    (path := tmp_path / "footer.csv").write_text(with_footer(values, names, ids))
    found = jf.ttest("y", data=path)
    assert (found.n, found.dropped, found.log_bf10) == (size, len(names.split()), jf.ttest(values).log_bf10)
    assert [note.partition(": '")[2].partition(",")[0] for note in found.file_notes] == names.split()


def test_a_lone_mean_that_nothing_sets_apart_is_refused(tmp_path):
    values = np.random.default_rng(0).normal(50, 10, 20).round(1)
    (path := tmp_path / "imputed.csv").write_text("\n".join(map(str, ["y", *values, values.mean()])))
    with pytest.raises(jf.InputError, match=r"Line 22 .* may be the mean"):
        jf.ttest("y", data=path)
    assert jf.ttest("y", data=path, accept=[22]).n == 21


def test_a_missing_value_is_no_evidence_of_a_footer(saved):
    rows = [f"{year},{year % 12 + 1}" for year in range(1980, 2001)]
    assert len(jf.read(saved("year,month", *rows, "1990,"))) == 22


def test_the_centre_points_of_a_designed_experiment_are_data(tmp_path):
    corners = [f"{heat},{time},{load}" for heat in (150, 200) for time in (20, 40) for load in (4, 8)]
    (path := tmp_path / "design.csv").write_text("\n".join(["heat,time,load", *corners, *["175,30,6"] * 2]))
    assert len(jf.read(path)) == 10


def test_a_record_that_comes_again_is_not_the_mean_of_its_copies(saved):
    rng = np.random.default_rng(5)
    songs = [f"song {name},{','.join(map(str, rng.normal(60, 9, 4).round(2)))}" for name in "abcdefghijklmnop"]
    charts = [*songs[:2] * 30, *songs[2:], songs[-1], songs[-1]]
    assert len(jf.read(saved("title,dance,energy,tempo,volume", *charts))) == len(charts)


@pytest.mark.parametrize("statistic", [np.median, np.std, np.max])
@pytest.mark.parametrize(
    ("label", "width"), [("P{:02}".format, 1), ("2024-03-{:02}".format, 1), (lambda row: "name" + "e" * row, 6)]
)
def test_a_lone_statistic_under_its_own_label_is_not_taken_for_data(saved, statistic, label, width):
    values = np.random.default_rng(2).normal(50, 10, (20, width)).round(2)
    rows = [[label(index), *row] for index, row in enumerate(values, 1)]
    rows = [["id", *"xyzuvw"[:width]], *rows, ["Other", *statistic(values, axis=0).round(3)]]
    path = saved(*(",".join(map(str, row)) for row in rows))
    with pytest.raises(jf.InputError, match="List 22 in skip"):
        jf.ttest("x", data=path)
    assert jf.ttest("x", data=path, skip=[22]).n == 20


def plants(sizes):
    rng = np.random.default_rng(8)
    return {f"feed {at}": rng.normal(5 + at, 0.6, size).round(2) for at, size in enumerate(sizes)}


@pytest.mark.parametrize("sizes", [(10, 10, 10), (14, 6, 5, 5)])
@pytest.mark.parametrize("statistic", [np.mean, np.sum])
@pytest.mark.parametrize("at_foot", [True, False])
def test_the_summaries_of_groups_in_one_column_prove_each_other(saved, sizes, statistic, at_foot):
    rows = [[f"{name},{value}" for value in own] for name, own in plants(sizes).items()]
    summaries = [[f"all on {name},{statistic(own):.3f}"] for name, own in plants(sizes).items()]
    parts = [*rows, *summaries] if at_foot else [own + summary for own, summary in zip(rows, summaries, strict=True)]
    table = jf.read(saved("feed,weight", *(line for part in parts for line in part)))
    assert table.weight.tolist() == np.concatenate(list(plants(sizes).values())).tolist()


@pytest.mark.parametrize(("sizes", "remedy"), [((10, 10), "List 22 .* also in doubt: 23"), ((14, 2, 5), "List 23 ")])
def test_rough_means_of_groups_are_in_doubt(saved, sizes, remedy):
    rows = [f"{name},{value}" for name, own in plants(sizes).items() for value in own]
    means = [f"all on {name},{own.mean():.2f}" for name, own in plants(sizes).items()]
    with pytest.raises(jf.InputError, match=remedy):
        jf.read(saved("feed,weight", *rows, *means))


def test_one_mean_above_further_data_is_only_in_doubt(saved):
    rows = [f"{'AB'[at % 2]},{value}" for at, value in enumerate([98.923, 116.314, 130.4325, 105.0005] * 5)]
    with pytest.raises(jf.InputError, match="List 6 in skip"):
        jf.read(saved("block,yield", *rows[:4], "C,112.6675", *rows[4:]))


def test_a_group_of_one_row_between_subtotals_is_not_lost(saved):
    values = plants([20])["feed 0"]
    lines = [*(f"sun,{value}" for value in values), f"all in sun,{values.sum():.2f}", "shade,3.1", "all in shade,3.1"]
    with pytest.raises(jf.InputError, match="List 23 in skip"):
        jf.read(saved("site,weight", *lines))
    assert len(jf.read(saved("site,weight", *lines), skip=[22, 24])) == 21


def test_a_row_like_its_neighbours_is_not_their_mean(saved):
    rng = np.random.default_rng(4)
    regulars = [f"{'AB'[at % 2]},{','.join(map(str, rng.integers(0, 600, 5)))}" for at in range(60)]
    lines = ["A,1,3,0,1,0", "B,1,3,0,1,0", "A,1,3,0,1,0", "C,1,3,0,1,0", *regulars]
    assert len(jf.read(saved("team,games,at_bat,runs,hits,walks", *lines))) == len(lines)


def test_a_last_name_without_values_is_no_note(saved):
    lines = ["country,rate", "Chad,3", "New Zealand,2", "Peru,4", "Oman,1", "Sri Lanka,"]
    assert jf.read(saved(*lines, "Source: a census,")).country.tolist()[-2:] == ["Oman", "Sri Lanka"]


def test_a_note_under_a_list_of_names_hides_no_total(saved):
    lines = ["country,rate", "Chad,313", "New Zealand,227", "Peru,441", "Oman,109", "All,1090", "From a census,"]
    with pytest.raises(jf.InputError, match="List 6 in skip"):
        jf.read(saved(*lines))

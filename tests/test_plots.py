"""`jf.plot`: what is drawn agrees with independent values, and no text collides or leaves the figure."""

import io
import itertools
import pickle
import subprocess
import sys
import xml.etree.ElementTree as ET
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from gallery import AWKWARD, RESULTS, labelled, sleep
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.text import Text
from scipy import stats
from support import SLEEP, close, command

import jeffreys as jf

LOG_10 = np.log(10)
TEST_KINDS = ("posterior", "robustness", "sequential", "paradox")


def line(figure, start=""):
    """The points of the first line whose label starts so."""
    return next(
        np.array(found.get_data(), float) for found in figure.axes[0].lines if found.get_label().startswith(start)
    )


def painted(figure):
    """Each text that a drawing paints, with its box."""
    texts, draw = {}, Text.draw
    canvas = FigureCanvasAgg(figure)

    def recording(text, renderer):
        if text.get_visible() and text.get_text().strip():
            texts[text] = text.get_window_extent(renderer).frozen()
        draw(text, renderer)

    with mock.patch.object(Text, "draw", recording):
        canvas.draw()
    return [(text.get_text(), box.padded(-0.5)) for text, box in texts.items()]


def assert_legible(figure):
    texts = painted(figure)
    assert not [text for text, box in texts if not all(figure.bbox.contains(*corner) for corner in box.get_points())]
    assert not [(a, b) for (a, first), (b, second) in itertools.combinations(texts, 2) if first.overlaps(second)]
    assert not [text for text, box in texts if any(box.overlaps(ax.bbox) for ax in figure.axes)]
    assert not [text for text, _ in texts if "nan" in text.split()]


@pytest.mark.parametrize(("name", "kind"), [(name, kind) for name, (_, kinds) in RESULTS.items() for kind in kinds])
def test_every_picture_is_labelled_and_legible(name, kind):
    figure = jf.plot(RESULTS[name][0](), kind)
    for ax in figure.axes:
        assert ax.get_xlabel()
        assert ax.get_ylabel()
        assert ax.bbox.width > 0.3 * figure.bbox.width
    assert_legible(figure)


@settings(max_examples=8)
@given(
    t=st.floats(-60, 60),
    digits=st.floats(0.5, 12),
    scale=st.sampled_from([1e-3, 0.7, 50]),
    alternative=st.sampled_from(["two-sided", "greater"]),
    kind=st.sampled_from(["posterior", "robustness", "paradox"]),
)
def test_any_t_test_is_legible(t, digits, scale, alternative, kind):
    assert_legible(jf.plot(jf.ttest_from_stats(t, round(10**digits), scale=scale, alternative=alternative), kind))


def test_prior_and_posterior_are_the_closed_forms():
    result = jf.ztest_from_stats(2.2, 25, scale=0.5)
    exact, figure = stats.norm(2.2 * 5 / 29, 29**-0.5), jf.plot(result)
    x, density = line(figure, "posterior, median")
    assert density == close(exact.pdf(x), 1e-7)
    x, density = line(figure, "prior")
    assert density == close(stats.norm.pdf(x, 0, 0.5))
    shaded = figure.axes[0].collections[0].get_paths()[0].vertices[:, 0]
    assert (shaded.min(), shaded.max()) == close(exact.interval(0.95), 1e-7)


@pytest.mark.parametrize("name", ["paired", "correlation", "binomial", "proportions"])
def test_the_densities_at_the_null_give_the_bayes_factor(name):
    result = RESULTS[name][0]()
    figure = jf.plot(result, "posterior")
    assert line(figure, "prior at")[1] / line(figure, "posterior at")[1] == close([result.bf10], 1e-6)


def test_an_informed_prior_is_in_view():
    low, high = jf.plot(jf.ttest_from_stats(2, 300, location=0.8, scale=0.1)).axes[0].get_xlim()
    assert low < 0 < 0.8 < high


def test_robustness_is_the_closed_form_with_its_landmarks():
    figure = jf.plot(jf.ztest_from_stats(3, 100), "robustness")
    scale, curve = line(figure)
    exact = (stats.norm.logpdf(3, 0, np.sqrt(1 + 100 * scale**2)) - stats.norm.logpdf(3)) / LOG_10
    assert curve == close(exact)
    assert line(figure, "maximum").ravel() == close([np.sqrt(8) / 10, (4 - np.log(3)) / LOG_10], 1e-6)
    assert line(figure, "chosen").ravel() == close([1, exact[scale == 1][0]])
    assert exact[scale == line(figure, "the verdict flips")[0]] == close([0])


def test_sequential_is_the_test_of_each_beginning():
    x = np.random.default_rng(1).normal(0.4, 1, 25)
    figure = jf.plot(jf.ttest(x), "sequential")
    n, curve = line(figure)
    assert curve * LOG_10 == close([jf.ttest(x[: int(size)]).log_bf10 for size in n])
    assert n[-1] == 25


def test_each_band_is_named_where_it_lies():
    figure = jf.plot(sleep(), "robustness")
    figure.draw_without_rendering()
    bands = {tick.label2.get_text(): 10 ** tick.get_loc() for tick in figure.axes[0].yaxis.get_minor_ticks()}
    assert 10 < bands["strong for H1"] < 30
    assert 1 / 10 < bands["moderate for H0"] < 1 / 3


def test_ticks_name_bayes_factors_beyond_a_float():
    figure = jf.plot(RESULTS["1e500"][0](), "sequential")
    assert {"1", "10⁴⁰⁰"} <= {text for text, _ in painted(figure)}


def test_paradox_passes_through_a_z_test():
    result = jf.ztest_from_stats(2.5, 400, scale=0.3)
    figure = jf.plot(result, "paradox")
    n, chance = line(figure, "equal")
    null, alternative = stats.norm.pdf(2.5), stats.norm.pdf(2.5, 0, np.sqrt(1 + 0.09 * n))
    assert chance == close(null / (null + alternative))
    assert line(figure, "this test").ravel() == close([400, np.interp(np.log(400), np.log(n), chance)], 1e-3)


def test_calibration_marks_the_solution_on_the_curve():
    figure = jf.plot(jf.paradox.calibrate())
    assert line(figure, "α").ravel() == close([2.1089733943720828, np.log(stats.chi2.isf(0.05, 1))])
    assert np.interp(2.1089733943720828, *line(figure, "threshold")) == close(np.log(3.8415), 1e-3)


def test_a_large_batch_keeps_its_outliers_and_counts():
    t = np.r_[np.random.default_rng(0).normal(size=300_000), 9, np.nan]
    result = jf.ttest_from_stats(t, 50)
    ax = jf.plot(result).axes[0]
    drawn = np.concatenate([found.get_ydata() for found in ax.lines if found.get_marker() != "None"])
    assert len(drawn) < 20_000
    assert drawn.max() * LOG_10 == close(result.log_bf10[-2])
    assert f"BF01 > 3 ({np.sum(result.bf01 > 3):,})" in ax.get_legend_handles_labels()[1]
    assert "1 not shown" in ax.get_title()


def test_a_small_batch_shows_each_group_beside_its_name():
    data = pd.DataFrame({"y": [1, 2, 4, -5, -3, -4.5], "site": list("bbbaaa")})
    figure = jf.plot(jf.ttest("y", data=data, by="site"))
    assert [label.get_text() for label in figure.axes[0].get_yticklabels()] == ["a", "b"]
    medians = [jf.ttest(values).effect.median() for values in ([-5, -3, -4.5], [1, 2, 4])]
    assert line(figure, "posterior median") == close(np.array([medians, [0, 1]]))


def test_the_power_curve_crosses_the_target_at_the_sample_size():
    plan = jf.design.plan(0.5)
    n, chance = line(jf.plot(plan), "BF10")
    assert chance[n < plan.n].max() < 0.8 <= chance[n >= plan.n].min()


def test_sequential_designs_account_for_every_study():
    design = jf.design.sequential(0.2, n_min=10, n_max=333, step=7, threshold=3, studies=500)
    assert line(jf.plot(design), "BF01")[1, -1] == close(design.p_h0)
    stacks = [patch.get_data() for patch in jf.plot(design, "sizes").axes[0].patches]
    shares = [np.sum(stack.values - stack.baseline) for stack in stacks]
    assert shares == close([design.p_h1, design.p_h0, design.p_inconclusive])


def test_bars_are_the_probabilities_beside_their_names():
    result = RESULTS["regression"][0]()
    ax = jf.plot(result).axes[0]
    bars = {label.get_text(): bar.get_width() for label, bar in zip(ax.get_yticklabels(), ax.patches, strict=True)}
    assert bars == close(dict(result.inclusion))
    assert [bar.get_width() for bar in jf.plot(result, "models").axes[0].patches] == close(
        list(result.top(10).posterior)
    )


def test_shortened_names_stay_distinct():
    for kind in ("inclusion", "models"):
        names = [label.get_text() for label in jf.plot(RESULTS["long terms"][0](), kind).axes[0].get_yticklabels()]
        assert len(set(names)) == len(names)


def test_a_glm_shows_the_intervals_of_its_slopes():
    fit = RESULTS["glm"][0]()
    drawn = [tuple(segment[:, 0]) for segment in jf.plot(fit).axes[0].collections[0].get_segments()]
    assert drawn == list(fit.ci.values())[1:]


def test_a_models_prior_and_posterior_are_the_closed_forms():
    model = jf.family("bernoulli")
    p, density = line(jf.plot(model))
    assert density == close(stats.beta.pdf(p, 0.5, 0.5), 1e-7)
    p, density = line(jf.plot(model.posterior([1] * 7 + [0] * 2)), "posterior")
    assert density == close(stats.beta.pdf(p, 7.5, 2.5), 1e-6)
    rate, density = line(jf.plot(jf.family("exponential")))
    assert density == close(1 / rate)


def test_a_given_prior_is_drawn_where_it_lies():
    mu, density = line(jf.plot(jf.family("normal").prior("exp(-(mu - 1000)**2/0.02)/sigma"), "mu"))
    assert 999 < mu[0] < 999.7 < 1000.3 < mu[-1] < 1001
    assert density == close(np.exp(-((mu - 1000) ** 2) / 0.02), 1e-4)


@pytest.mark.parametrize(
    ("model", "bounds"),
    [
        (lambda: jf.Model("-a*exp(a*x)", x=(0, np.inf), params={"a": (-np.inf, 0)}), (-5, 0)),
        (lambda: jf.family("yule_simon"), (0.05, 5)),
    ],
)
def test_a_prior_is_drawn_where_it_can_be_computed(model, bounds):
    x, density = line(jf.plot(model()))
    assert bounds[0] < x.min() < x.max() < bounds[1]
    assert np.isfinite(density).all()


def test_a_prior_has_a_gap_where_it_cannot_be_certified():
    def logpdf(rate):
        if np.any(abs(rate - 3) < 0.5):
            raise jf.AccuracyError("Not certified.")
        return -np.log(rate)

    prior = jf.family("exponential").prior()
    with mock.patch.object(prior, "logpdf", logpdf):
        rate, density = line(jf.plot(prior), "gaps")
    assert density == close(np.where(abs(rate - 3) < 0.5, np.nan, 1 / rate))


def test_several_parameters_share_the_users_axes():
    figure = Figure()
    jf.plot(RESULTS["posterior"][0](), ax=figure.subplots())
    assert [ax.get_xlabel() for ax in figure.axes] == ["mu", "sigma"]
    assert_legible(figure)


@pytest.mark.parametrize("label", AWKWARD)
def test_labels_stay_text(label, tmp_path):
    jf.plot(labelled(label), path=tmp_path / "plot.svg")
    assert label in " ".join(ET.parse(tmp_path / "plot.svg").getroot().itertext())


def test_letters_that_no_font_has_give_one_warning(tmp_path):
    with pytest.warns(UserWarning, match="Save it as .svg") as caught:
        jf.plot(labelled("\U00017000\U00017001"), path=tmp_path / "plot.png")
    assert len(caught) == 1


@pytest.mark.parametrize(("size", "layout"), [((6.4, 4.8), None), ((12, 9), None), ((10, 8), "constrained")])
def test_four_plots_share_the_users_figure(size, layout):
    figure, result = Figure(size, layout=layout), sleep()
    for ax, kind in zip(figure.subplots(2, 2).flat, TEST_KINDS, strict=True):
        assert jf.plot(result, kind, ax=ax) is figure
    assert len(figure.axes) == 4
    assert_legible(figure)


def test_the_users_settings_neither_change_nor_matter(tmp_path):
    jf.plot(sleep(), path=tmp_path / "plain.svg")
    with mpl.rc_context({"text.usetex": True, "font.size": 30, "axes.facecolor": "black"}):
        before = dict(mpl.rcParams.copy())
        jf.plot(sleep(), path=tmp_path / "theirs.svg")
        assert dict(mpl.rcParams.copy()) == before
    assert (tmp_path / "plain.svg").read_bytes() == (tmp_path / "theirs.svg").read_bytes()


def test_no_screen_is_needed(tmp_path):
    code = "import sys, jeffreys as jf; jf.plot(jf.ztest_from_stats(2, 9), path='z.png'); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert not {"matplotlib.pyplot", "sympy", "pandas"} & set(done.stdout.split())


def test_a_figure_shows_in_a_notebook_and_pickles():
    figure = pickle.loads(pickle.dumps(jf.plot(sleep(), "robustness")))
    image, _ = figure._repr_png_()
    assert mpl.image.imread(io.BytesIO(image)).shape[1] == 1200


@pytest.mark.parametrize(("name", "start"), [("a.png", b"\x89PNG"), ("a.PDF", b"%PDF"), ("a.svg", b"<?xml")])
def test_the_command_saves_each_format(name, start, tmp_path):
    done = command("ttest", SLEEP, "--value", "extra", "--plot", tmp_path / name, "--kind", "sequential")
    assert done.status == 0
    assert [path.read_bytes()[: len(start)] for path in tmp_path.iterdir()] == [start]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"kind": "robust"}, "Did you mean 'robustness'"),
        ({"kind": "sequential"}, "needs the rows"),
        ({"ax": np.zeros(2)}, "one matplotlib Axes"),
        ({"path": "plot.gif"}, "End the name in"),
        ({"path": 3}, "name of a file"),
        ({"path": "missing/plot.png"}, "Cannot write"),
        ({"result": 2.5}, "Give a result"),
        ({"result": jf.binomial(3, 10), "kind": "robustness"}, "no single scale"),
        ({"result": jf.ttest_from_stats([np.nan] * 40, 10)}, "No test of this batch"),
    ],
)
def test_refusals(arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(jf.InputError, match=message):
        jf.plot(**{"result": jf.ttest_from_stats(2, 20)} | arguments)
    assert not list(tmp_path.iterdir())


def test_threads_leave_the_settings_alone_and_draw_the_same(tmp_path):
    result, paths = jf.ttest_from_stats(2.5, 40), [tmp_path / f"{index}.svg" for index in range(6)]
    with mpl.rc_context({"lines.linewidth": 7}), ThreadPoolExecutor(3) as pool:
        before = dict(mpl.rcParams.copy())
        list(pool.map(lambda path: jf.plot(result, path=path), paths))
        assert dict(mpl.rcParams.copy()) == before
    assert len({path.read_bytes() for path in paths}) == 1

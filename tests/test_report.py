"""`jf.report`: the page is complete, self-contained and small, and users' text stays text."""

import base64
import os
import re
import shutil
import subprocess
import xml.etree.ElementTree as ET
from html.parser import HTMLParser
from importlib.metadata import version
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from gallery import AWKWARD, RESULTS, by_site, labelled, sleep
from support import SLEEP, command

import jeffreys as jf


class Page(HTMLParser):
    """A report's tags, visible text and plots."""

    def __init__(self, result, folder):
        super().__init__()
        self.path, self.tags, self.text = folder / "report.html", [], ""
        jf.report(result, self.path)
        self.feed(self.path.read_text(encoding="utf-8"))
        sources = [attributes["src"] for tag, attributes in self.tags if tag == "img"]
        self.plots = [ET.fromstring(base64.b64decode(source.partition(",")[2])) for source in sources]

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def test_the_page_of_a_test_is_complete(tmp_path):
    result = sleep()
    page = Page(result, tmp_path)
    assert "strong evidence that the mean of extra differs between drug1 and drug2. They are 17.3 times" in page.text
    for part in ("Cauchy(0, 0.7071)", "10 pairs; no rows dropped", result.apa(), f"jeffreys {version('jeffreys')}"):
        assert part in page.text
    assert len(page.plots) == 4
    assert str(SLEEP.parent) not in page.text


def test_the_call_on_the_page_reproduces_the_result(tmp_path, monkeypatch):
    result = jf.ttest("extra", data=SLEEP, group="drug", scale=0.3, alternative="less")
    (call,) = re.findall(r"^jf\..*", Page(result, tmp_path).text, re.MULTILINE)
    monkeypatch.chdir(SLEEP.parent)
    assert eval(call).log_bf10 == result.log_bf10


def test_evidence_for_the_null_and_dropped_rows(tmp_path):
    result = jf.ttest([0.1, -0.2, np.nan, 0.3, -0.25, np.nan])
    text = Page(result, tmp_path).text
    assert f"{result.bf01:.2f} times as likely if so as if the mean differs from 0" in text
    assert "2 rows dropped" in text
    assert "no rows dropped" not in text


ONE_OF_EACH_TYPE = """infinite table discoveries distribution distributions calibration rules plan stopping anova glm
comparison model posterior"""


@pytest.mark.parametrize("name", [*ONE_OF_EACH_TYPE.split(), "model test"])
def test_every_result_has_a_self_contained_page(name, tmp_path):
    page = Page(RESULTS[name][0](), tmp_path)
    assert page.plots
    assert name == "distributions" or ("p", {"class": "conclusion"}) in page.tags
    links = [value for _, attributes in page.tags for key, value in attributes.items() if key in ("src", "href")]
    assert all(link.startswith("data:") for link in links)
    assert not re.search(r"url\(|@import|<script|https?:", page.path.read_text(encoding="utf-8"))
    assert not re.search(r"\b(nan|None)\b", page.text)


def test_labels_stay_text(tmp_path):
    label = " ".join(AWKWARD)
    data = pd.DataFrame({label: [1.0, 2, 4, 3, 6, 8], "<i>": [label] * 3 + ["\x1b[2J"] * 3})
    for result in (labelled(label), jf.ttest(label, data=data, by="<i>")):
        page = Page(result, tmp_path)
        assert label in page.text
        assert "\x1b" not in page.text
        assert not {"script", "i"} & {tag for tag, _ in page.tags}
        assert not [node for plot in page.plots for node in plot.iter() if node.tag.endswith("script")]


def test_a_batch_lists_more_than_a_screen(tmp_path):
    assert sum(tag == "tr" for tag, _ in Page(by_site(40), tmp_path).tags) == 2 * 41  # the data and the tests


def test_a_million_tests_stay_under_5_mb(tmp_path):
    rng = np.random.default_rng(0)
    page = Page(jf.ztest_from_stats(rng.uniform(-9, 9, 10**6), rng.integers(1, 100, 10**6)), tmp_path)
    assert "1,000,000 tests" in page.text
    assert page.path.stat().st_size < 5e6


def test_the_data_are_never_replaced(tmp_path):
    data = shutil.copy(SLEEP, tmp_path / "sleep")
    with pytest.raises(jf.InputError, match="data file"):
        jf.report(jf.ttest("extra", data=data), data)
    assert command("ttest", data, "--value", "extra", "--report", data).status == 2
    assert data.read_bytes() == SLEEP.read_bytes()


def test_a_plot_that_cannot_be_computed_is_named(tmp_path):
    result = jf.ztest_from_stats(2, 30)
    with mock.patch.object(type(result.test), "at_scale", side_effect=jf.AccuracyError("No convergence.")):
        page = Page(result, tmp_path)
    assert "The robustness plot could not be drawn. No convergence." in page.text
    assert len(page.plots) == 1


def test_refusals(tmp_path):
    with pytest.raises(jf.InputError, match="End the name in"):
        jf.report(sleep(), tmp_path / "report.pdf")
    with pytest.raises(jf.InputError, match="Give a result"):
        jf.report({"bf10": 3}, tmp_path / "report.html")
    assert not list(tmp_path.iterdir())


MEASURE = """<body onload="document.body.textContent = Array.from(document.querySelectorAll('iframe'), frame => {
  const page = frame.contentDocument, drawn = Array.from(page.images).every(image => image.naturalWidth > 0);
  return drawn && page.images.length && page.documentElement.scrollWidth <= frame.clientWidth ? 'fits' : 'fails';
}).join(' ')"><iframe src="report.html" width="320"></iframe><iframe src="report.html" width="1280"></iframe>"""


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on the path")
def test_the_page_fits_a_phone_and_a_desktop(tmp_path):
    data = pd.DataFrame({"W" * 200: [1.0, 2, 4, 3, 6, 8], "site": ["M" * 200] * 3 + ["b"] * 3})
    Page(jf.ttest("W" * 200, data=data, by="site"), tmp_path)
    (tmp_path / "frames.html").write_text(MEASURE)
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
    flags += " disable-sync allow-file-access-from-files dump-dom"
    flags += " no-sandbox" if hasattr(os, "geteuid") and os.geteuid() == 0 else ""
    words = ["chromium", *(f"--{flag}" for flag in flags.split()), f"--user-data-dir={tmp_path / 'profile'}"]
    done = subprocess.run([*words, (tmp_path / "frames.html").as_uri()], capture_output=True, text=True, timeout=120)
    assert ">fits fits<" in done.stdout


def test_linear_models_have_an_apa_sentence(scratch):
    fit = jf.glm("blight ~ rain", "examples/orchards.csv")
    found = jf.regression("harvest ~ rain + sun + slope", "examples/orchards.csv")
    assert f"χ²(1) = {fit.statistic['rain']:.2f}" in fit.apa()
    assert f"BF = {found.bf10(['rain', 'sun', 'slope'], against=['rain', 'sun']):.2f} against the next" in found.apa()
    jf.report(found, "report.html")
    assert found.apa() in (scratch / "report.html").read_text(encoding="utf-8")

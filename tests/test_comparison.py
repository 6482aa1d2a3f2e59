"""Comparisons of named models and of sets of terms, and the progress bar."""

import io
import sys
import time

import numpy as np
import pytest
from support import close

import jeffreys as jf
from jeffreys.comparison.terms import TermComparison, TermModels
from jeffreys.results import progress


def test_named_models():
    found = jf.Comparison(
        title="", names=["u", "v"], log_bf=np.log([1, 6]), log_prior=np.log([0.75, 0.25]), reference="u", n=9
    )
    assert (found.best, found.bf10("u", against="v"), found.posterior["v"]) == ("v", close(1 / 6), close(2 / 3))
    assert found.top(1).model.tolist() == ["v"]
    with pytest.raises(jf.InputError, match="no model 'w'"):
        found.log_bf10("w")


def test_models_of_terms():
    held = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [1, 1, 0], [1, 1, 1]], bool)
    models, log_bf = TermModels(["a", "b", "a:b"], held), np.array([0, 0, 0, 0, 5000.0])
    found = TermComparison(title="", names=models, log_bf=log_bf, log_prior=np.log([0.2] * 5), n=9)
    assert found.log_bf10(["b:a", "b", "`a`"]) == found.log_bf10(found.best) == 5000
    assert found.log_bf10([]) == found.log_bf10("null") == 0
    assert found.log_inclusion_bf["b:a"] == close(5000)
    assert (found.prior_inclusion["a"], found.inclusion["a"], "c" in found.inclusion) == (close(0.6), 1, False)
    with pytest.raises(jf.InputError, match="was not compared"):
        found.log_bf10(["a:b"])


@pytest.mark.parametrize(("terminal", "delay", "shown"), [(True, 0, True), (True, 60, False), (False, 0, False)])
def test_progress_needs_a_terminal_and_slow_work(monkeypatch, terminal, delay, shown):
    stream = io.StringIO()
    stream.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(progress, "DELAY", delay)
    monkeypatch.setenv("TERM", "xterm")
    slow = (time.sleep(0.05) or step for step in range(5))
    assert list(progress.progress(slow, "Counting", total=5)) == list(range(5))
    assert ("Counting" in stream.getvalue()) == shown

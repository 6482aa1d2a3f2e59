"""What holds for every command, since all are made from their functions' signatures."""

import inspect
import json
from typing import get_args

import pytest
from support import ROOT, close, command

import jeffreys as jf
from jeffreys.cli import COMMANDS
from jeffreys.cli.function import function_of

VISITS = ROOT / "examples/visits.csv"


@pytest.mark.parametrize("name", COMMANDS)
def test_every_option_has_help(name):
    slots = inspect.signature(function_of(COMMANDS[name])).parameters.values()
    assert [slot.name for slot in slots if slot.name != "output" and not get_args(slot.annotation)[1].help] == []


def test_reported_numbers_give_a_batch():
    done = command("ttest", "--t", 2, -3, "--n", 20, 30, "--null-interval", "-inf", 0.1, "--json")
    expected = jf.ttest_from_stats([2, -3], [20, 30], null_interval=(-float("inf"), 0.1))
    assert json.loads(done.out)["log_bf10"] == close(expected.log_bf10)


def test_a_reported_welch_test_is_that_of_its_data():
    x, y = [1.0, 9, 4, 16, 2], [3.0, 4, 2, 3, 5, 3, 4]
    data = jf.ttest(x, y, equal_var=False)
    first, second = data.descriptives()["sd"]
    words = "--t", data.statistic, "--n1", 5, "--n2", 7, "--unequal-var", "--sd-ratio", first / second
    assert json.loads(command("ttest", *words, "--json").out)["log_bf10"] == close(data.log_bf10)


def test_detail_adds_the_posterior_of_each_group():
    done = command("ttest", VISITS, "--value", "minutes", "--group", "page", "--by", "device", "--detail", "--json")
    expected = jf.ttest("minutes", data=VISITS, group="page", by="device").posterior.median()
    assert json.loads(done.out)["effect_median"] == close(expected)


@pytest.mark.parametrize(
    ("words", "named"),
    [
        (["ztest", VISITS, "--value", "minutes", "--sd", 2, "--z", 1], "With a file, --z cannot be used"),
        (["ztest", "--z", 1, "--n", 5, "--sheet", 1], "Without a file, --sheet cannot be used"),
        (["ztest", "--z", 1], "give --n"),
        (["ztest", "--z", "1,5", "--n", 5], "--z takes plain numbers"),
    ],
)
def test_an_option_is_never_ignored(words, named):
    done = command(*words)
    assert (done.status, named in done.error) == (2, True)


def test_a_derived_prior_can_be_passed_back():
    model, values = jf.family("normal"), [1.2, 0.4, 2.2, 1.9, 0.8]
    given, named = (model.posterior(values, prior=prior)["sigma"] for prior in (model.prior("jeffreys"), "jeffreys"))
    assert given.median() == named.median()


def test_a_notebook_shows_labels_as_text():
    shown = jf.contingency(["<b>", "a", "a", "<b>"], ["x", "x", "y", "y"])._repr_html_()
    assert ("&lt;b&gt;" in shown, "<b>" in shown, "<table" in shown) == (True, False, True)


@pytest.mark.parametrize(
    ("words", "named"),
    [
        (["ttest", "--t", 2, "--n", 9, "--unequal-var"], "needs --unequal-var together with n2 and --sd-ratio."),
        (["correlation", VISITS, "--x", "a", "--y", "b", "--given", "c", "--method", "kendall"], '--method "pearson"'),
        (["ttest", VISITS, "--value", "null_interval"], "no column 'null_interval'"),
    ],
)
def test_an_error_names_flags_and_leaves_the_users_words(words, named):
    assert named in command(*words).error


def test_a_stray_word_is_named():
    status, _, error = command("ttest", "a.csv", "score")
    assert (status, error.split(".")[0]) == (2, "Error: 'score' belongs to no option")


def test_a_misspelt_option_of_a_prior_is_named():
    with pytest.raises(jf.InputError, match="no option 'prior'"):
        jf.family("normal").prior(prior="reference")

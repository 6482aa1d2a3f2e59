"""Every example in the README, the manual and `--help` runs and prints what it shows."""

import doctest
import re
import shlex

import numpy as np
import pytest
from support import ROOT, command

import jeffreys as jf
from jeffreys.cli import COMMANDS

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FLAGS = doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "pycon")], ids=lambda page: page.name)
def test_python_examples(page, scratch):
    source = "\n".join(blocks(page, "pycon"))
    examples = doctest.DocTestParser().get_doctest(source, {"jf": jf, "np": np}, page.name, str(page), 0)
    assert doctest.DocTestRunner(optionflags=FLAGS).run(examples).failed == 0


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "console")], ids=lambda page: page.name)
def test_command_examples(page, scratch):
    text = "".join(blocks(page, "console")).replace("\\\n", "")
    examples = re.findall(r"^\$ (?:\./run )?jeffreys (.*)\n((?:(?!\$ ).*\n)*)", text, re.MULTILINE)
    assert examples
    for line, shown in examples:
        done = command(*shlex.split(line))
        assert done.status == (2 if shown.startswith("Error") else 0), done.error
        assert doctest.OutputChecker().check_output(shown or "...", done.out + done.error, FLAGS), done.out


@pytest.mark.parametrize("name", COMMANDS)
def test_help_examples(name, scratch):
    examples = re.findall(r"^ +jeffreys (.*)", COMMANDS[name].help.replace("\\\n", ""), re.MULTILINE)
    assert examples
    assert "jeffreys " + examples[0][:20] in command(examples[0].split()[0], "--help").out
    for line in examples:
        done = command(*shlex.split(line))
        assert (done.status, done.error) == (0, ""), line

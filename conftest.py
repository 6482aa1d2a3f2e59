"""Set-up shared by the tests, and by the examples in docstrings and in the manual."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

import jeffreys as jf

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """A working folder that holds a copy of `examples/`, so that examples can write files."""
    shutil.copytree(Path(__file__).parent / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def saved(tmp_path):
    """Saves lines as a text file, and gives its path."""

    def saving(*lines, encoding="utf-8"):
        (tmp_path / "a.csv").write_text("\n".join([*lines, ""]), encoding=encoding)
        return tmp_path / "a.csv"

    return saving


@pytest.fixture(autouse=True)
def _examples(request, doctest_namespace):
    if isinstance(request.node, pytest.DoctestItem):
        doctest_namespace.update(jf=jf, np=np)
        request.getfixturevalue("scratch")

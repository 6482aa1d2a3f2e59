"""Timing, peers and memory, for every `bench_*.py`. Each of those has a `cases(rng)` that yields `Case`s."""

import os
import shutil
import subprocess
import sys
import time
import tracemalloc
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from types import ModuleType

ROOT = Path(__file__).parent.parent
JEFFREYS = str(Path(sys.executable).with_name("jeffreys"))


@dataclass(frozen=True)
class Case:
    """One piece of work. Times are seconds for the same amount of it: one call, or one test of a batch."""

    work: str
    ours: float | None
    peer: str = ""
    theirs: float | None = None
    """None where the peer is not installed."""
    target: float | None = None
    """The least ratio of their time to ours."""
    remark: str = ""


def seconds(work: Callable[[], object], count: int = 1, budget: float = 0.5) -> float:
    """The best wall time of `work` over `budget` seconds, divided by `count`. It runs at least twice."""
    times: list[float] = []
    while len(times) < 2 or sum(times[1:]) < budget:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times) / count


def process_seconds(*words: object) -> float:
    """The best wall time of a whole command, start-up included. Its first run may keep the modules it compiles."""
    settings = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    run = partial(subprocess.run, list(map(str, words)), check=True, capture_output=True, cwd=ROOT, env=settings)
    return seconds(run, budget=2)


def peak_megabytes(work: Callable[[], object]) -> float:
    """The most memory that Python and NumPy held at once during `work`, beyond what they held before."""
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def peer(name: str) -> ModuleType | None:
    """A Python peer, if it is installed."""
    try:
        return import_module(name)
    except ImportError:
        return None


def r_seconds(package: str, setup: str, work: str, count: int = 1, repeats: int = 2) -> float | None:
    """The best wall time of R code, without R's start-up, if `Rscript` is on the path and has `package`."""
    if not shutil.which("Rscript"):
        return None
    script = (
        f"if (!suppressMessages(require({package}))) quit(status = 3); options(BFprogress = FALSE); {setup};"
        f"cat('\\n', min(replicate({repeats}, system.time(suppressMessages({{{work}}}))[['elapsed']])))"
    )
    done = subprocess.run(["Rscript", "-"], input=script, capture_output=True, text=True)
    if done.returncode == 3:
        return None
    if done.returncode:
        raise RuntimeError(done.stderr)
    return float(done.stdout.split()[-1]) / count

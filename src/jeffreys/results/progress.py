"""The one progress bar. It appears only on a terminal, and only once the work has taken a second."""

import sys
import threading
from collections.abc import Generator, Iterable, Iterator, Sized
from contextlib import closing, contextmanager
from typing import TypeVar

T = TypeVar("T")
DELAY = 1.0


def progress(items: Iterable[T], label: str, total: int | None = None) -> Generator[T, None, None]:
    """Yield `items`, with a bar on standard error that goes when they are done.

    Args:
        items: The steps of the work.
        label: What the bar says.
        total: How many steps there are, where `items` has no length.
    """
    if sys.stderr is None or not sys.stderr.isatty():
        yield from items
        return
    from rich.console import Console
    from rich.progress import Progress

    bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False, redirect_stderr=False)
    task = bar.add_task(label, total=len(items) if isinstance(items, Sized) else total)
    timer = threading.Timer(DELAY, bar.start)  # a single step may be what takes long
    timer.start()
    try:
        for item in items:
            yield item
            bar.advance(task)
    finally:
        timer.cancel()
        timer.join()
        if bar.live.is_started:
            bar.stop()


@contextmanager
def waiting(label: str) -> Iterator[None]:
    """The bar for work that has only one step."""
    with closing(progress([None], label)) as steps:
        yield next(steps)

"""Write a file whole or not at all."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from jeffreys.checks import at_home
from jeffreys.errors import InputError
from jeffreys.results.display import Result


def check_target(path: Path, source: Path | None) -> None:
    """Refuse to write over `source`, the data, or into the folder of Parquet files that it is."""
    with _reported(path):
        target = at_home(path).resolve()
        if target.exists() and not target.is_file():
            raise InputError(f"{str(path)!r} is a folder or a device. Give the name of a file.")
        if not target.parent.is_dir():
            raise InputError(f"Cannot write {str(path)!r}: its folder does not exist. Check the path.")
        if not os.access(target.parent, os.W_OK):
            raise InputError(f"Cannot write {str(path)!r}: its folder is read-only. Choose another.")
        data = None if source is None else at_home(source).resolve()
        if data is None or not data.exists():
            return
        if target.exists() and target.samefile(data):
            raise InputError(f"{str(path)!r} is the data file, which is never overwritten. Choose another name.")
        if target.suffix.lower() == ".parquet" and target.is_relative_to(data):
            raise InputError(f"{str(path)!r} would become part of the data. Choose a place outside their folder.")


@contextmanager
def replacing(path: str | os.PathLike[str], result: Result) -> Iterator[Path]:
    """A draft beside `path`, with its extension, to write `result` to. It replaces `path` if the block succeeds."""
    check_target(Path(path), result.source)
    target = at_home(Path(path)).resolve()
    # On Windows, a file drafted in a private folder would keep that folder's permissions.
    draft = target.with_name(f"_jeffreys-{uuid.uuid4().hex}{Path(path).suffix}")
    with _reported(Path(path)):
        try:
            if target.exists():  # the new contents must never be open to more people than the old
                draft.touch(target.stat().st_mode & 0o777 | 0o600)
            yield draft
            with draft.open("rb+") as written:
                os.fsync(written.fileno())  # or a power cut could leave an empty file under the new name
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def _reported(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot write {str(path)!r}: {error.strerror or error}. Check the path and the free space."
        ) from None

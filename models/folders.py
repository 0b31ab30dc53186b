"""The folders that `train` and `sweep` write: one command at a time, and only whole files."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from minigrad.serialization import replace_file

from .errors import InputError, writing

RUNS = Path("runs")
LOCK = ".minigrad-lock"


@contextmanager
def claim(folder: Path) -> Iterator[None]:
    """Keep other commands out of `folder`. If it is made here and stays empty, it goes again.

    The system holds the lock, so it ends with this process, however that ends.
    """
    made = [each for each in (folder, *folder.parents) if not os.path.exists(each)]
    lock = FileLock(folder / LOCK, blocking=False)
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire()
        except Timeout:
            raise InputError(
                f"{folder} is in use by a run that is still going; "
                "wait for it, stop it, or use another --out"
            ) from None
    try:
        yield
    finally:
        with suppress(OSError):  # Windows refuses, and there the release removes the file.
            (folder / LOCK).unlink()
        lock.release()
        with suppress(OSError):
            for each in made:
                each.rmdir()


def write(file: Path, content: bytes) -> None:
    with writing(file):
        replace_file(file, content)

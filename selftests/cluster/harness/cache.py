# SPDX-License-Identifier: GPL-2.0
"""The build cache, which checkouts and concurrent commands share."""

import contextlib
import fcntl
import hashlib
import os
import shutil
from pathlib import Path
from typing import Callable, Iterator

from . import progress

HERE = Path(__file__).resolve().parent.parent
REPO = HERE.parent.parent


def root() -> Path:
    base = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    path = Path(base).resolve() / "smartio"
    path.mkdir(parents=True, exist_ok=True)
    return path


def digest(*parts: str | Path) -> str:
    """Return a short key over strings and the contents of files."""
    total = hashlib.sha256()
    for part in parts:
        data = part.read_bytes() if isinstance(part, Path) else part.encode()
        total.update(hashlib.sha256(data).digest())
    return total.hexdigest()[:10]


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keep other commands from working on path."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{path}.lock", "w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            progress.say(f"waiting for another command to finish {path}")
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def entry(name: str, fill: Callable[[Path], None],
          resume: bool = False) -> Path:
    """Return the folder called name, having fill() make it if need be.

    What an interrupted fill() left is removed first, unless it can resume.
    """
    path = root() / name
    stamp = path / ".complete"
    if not stamp.exists():
        with locked(path):
            if not stamp.exists():
                if not resume and path.exists():
                    shutil.rmtree(path)
                path.mkdir(exist_ok=True)
                fill(path)
                stamp.touch()
    return path

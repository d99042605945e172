# SPDX-License-Identifier: GPL-2.0
"""Run build steps quietly, with a sign of life for the long ones."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Mapping, Sequence

from .errors import Failure

REPORT_SECONDS = 15
JOBS = f"-j{len(os.sched_getaffinity(0))}"
# A calling make's variables and job server are not meant for our builds.
_MAKE_VARIABLES = ("MAKEFLAGS", "MFLAGS", "MAKELEVEL", "MAKEOVERRIDES")


def say(text: str) -> None:
    print(f"cluster: {text}", file=sys.stderr, flush=True)


def _tail(log: int, lines: int) -> str:
    start = max(0, os.fstat(log).st_size - 16384)
    text = os.pread(log, 16384, start).decode(errors="replace")
    return "\n".join(text.splitlines()[-lines:])


def run(command: Sequence[str | Path], cwd: Path | None = None,
        env: Mapping[str, str] | None = None) -> None:
    """Run a command, showing the end of its output only if it fails."""
    words = [str(word) for word in command]
    environ = {key: value for key, value in os.environ.items()
               if key not in _MAKE_VARIABLES}
    started = time.monotonic()
    with tempfile.TemporaryFile() as log, subprocess.Popen(
            words, cwd=cwd, env={**environ, **(env or {})},
            stdin=subprocess.DEVNULL, stdout=log, stderr=log) as child:
        while child.returncode is None:
            try:
                child.wait(REPORT_SECONDS)
            except subprocess.TimeoutExpired:
                seconds = time.monotonic() - started
                say(f"  {seconds:4.0f} s  {_tail(log.fileno(), 1)[:60]}")
        if child.returncode:
            raise Failure(f"'{' '.join(words)}' failed:\n"
                          f"{_tail(log.fileno(), 40)}")


def output(command: Sequence[str | Path]) -> str:
    """Return what a quick command prints."""
    words = [str(word) for word in command]
    done = subprocess.run(words, capture_output=True, text=True)
    if done.returncode:
        raise Failure(f"'{' '.join(words)}' failed:\n{done.stderr.strip()}")
    return done.stdout

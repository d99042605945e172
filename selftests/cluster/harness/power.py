# SPDX-License-Identifier: GPL-2.0
"""Start and stop a node's processes, and wait for it to be ready."""

import collections
import contextlib
import fcntl
import json
import os
import signal
import socket
import subprocess
import sys
import time
from typing import Callable

from . import cache, remote, state
from .errors import Failure

BOOT_SECONDS = 600
LINK_SECONDS = 60
STOP_SECONDS = 10


def _wait(done: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not done():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.05)
    return True


def start(node: str, qemu_args: str = "") -> None:
    """Start a supervisor, which inherits a held lock and a ready socket."""
    folder_fd = os.open(state.folder(), os.O_PATH)
    for kind in ("exec", "frozen"):
        state.file(node, kind).unlink(missing_ok=True)
    with open(state.file(node, "lock"), "w") as lock, \
            open(state.file(node, "log"), "a") as log, \
            socket.socket(socket.AF_UNIX) as listener:
        fcntl.flock(lock, fcntl.LOCK_EX)
        listener.bind(state.short_path(folder_fd, f"{node}.exec"))
        listener.listen(128)
        fds = (lock.fileno(), listener.fileno())
        supervisor = subprocess.Popen(
            [sys.executable, "-m", "harness.supervisor", node, *map(str, fds),
             *qemu_args.split()],
            env={**os.environ, "PYTHONPATH": str(cache.HERE),
                 "SMARTIO_CLUSTER": str(state.folder())},
            cwd=state.config()["cwd"], pass_fds=fds, start_new_session=True,
            stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        lock.write(str(supervisor.pid))
    os.close(folder_fd)


def stop(node: str) -> None:
    """Cut the node's power.  The held lock proves that the PID is ours."""
    for how in (signal.SIGTERM, signal.SIGKILL):
        if state.is_running(node):
            with contextlib.suppress(ProcessLookupError):
                os.kill(int(state.file(node, "lock").read_text()), how)
        if _wait(lambda: not state.is_running(node), STOP_SECONDS):
            return
    raise Failure(f"the processes of {node} do not end")


def _failure(node: str, what: str) -> Failure:
    text = f"{node} {what}"
    for kind in ("console", "log"):
        path = state.file(node, kind)
        if path.exists() and path.stat().st_size:
            lines = path.read_text(errors="replace").splitlines()[-15:]
            text += "\n  ".join([f"\n{path} ends:", *lines])
    return Failure(text)


def _panicked(node: str, console_start: int) -> bool:
    with contextlib.suppress(FileNotFoundError), \
            open(state.file(node, "console"), "rb") as console:
        console.seek(console_start)
        return b"end Kernel panic" in console.read()
    return False


def wait_for_boot(node: str, old_boot: int = 0,
                  console_start: int = 0) -> None:
    def booted() -> bool:
        try:
            boot, status = remote.boot_state(node)
        except remote.Unreachable:
            raise _failure(node, "stopped while booting") from None
        if _panicked(node, console_start):
            raise _failure(node, "panicked while booting")
        if boot != old_boot and status:
            raise _failure(node, "could not load its modules")
        return boot != old_boot and status == 0

    if not _wait(booted, BOOT_SECONDS):
        raise _failure(node, f"did not boot within {BOOT_SECONDS} s")


def wait_for_links(node: str, peers: list[str]) -> None:
    """A peer is listed once for each link."""
    missing: collections.Counter[str] = collections.Counter()

    def all_up() -> bool:
        status, text = remote.capture(node, "smartio-borrow links --json",
                                      LINK_SECONDS)
        if status:
            raise _failure(node, f"cannot list its links: {text.strip()}")
        nonlocal missing
        missing = collections.Counter(peers) - collections.Counter(
            link.get("node") for link in json.loads(text)
            if link["state"] == "up")
        return not missing

    if not _wait(all_up, LINK_SECONDS):
        raise _failure(node, f"has no link to {', '.join(sorted(missing))} "
                       f"after {LINK_SECONDS} s")

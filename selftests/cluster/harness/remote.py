# SPDX-License-Identifier: GPL-2.0
"""Run commands on a node, as a client of its supervisor."""

import fcntl
import os
import select
import shlex
import signal
import socket
import termios
import time
import tty
from pathlib import Path
from typing import Callable, NoReturn

from . import cache, frames, progress, state
from .errors import Failure


class Unreachable(Failure):
    """The node could not run a command to its end."""

    status = 255    # as with ssh


def program() -> Path:
    """Return exec.c, compiled."""
    frame = cache.HERE / "guest/frame.c"
    sources = [cache.HERE / "harness/exec.c", frame]

    def build(into: Path) -> None:
        progress.run(["gcc", "-O2", "-o", into / "exec", *sources])

    key = cache.digest(*sources, frame.with_suffix(".h"))
    return cache.entry(f"exec-{key}", build) / "exec"


def become(node: str, command: str, stdin: bool) -> NoReturn:
    """Have that program take this one's place."""
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(program(), ["exec", str(state.folder()), node,
                         *["--stdin"] * stdin, command])


def _connect(node: str) -> socket.socket:
    try:
        return state.connect(node, "exec")
    except Failure as error:
        raise Unreachable(error) from None


def _receive(node: str, connection: socket.socket) -> bytes:
    try:
        if received := connection.recv(1 << 18):
            return received
    except ConnectionError:
        pass
    raise Unreachable(f"{node} died while the command ran")


def _send(connection: socket.socket, data: bytes) -> None:
    try:
        connection.sendall(data)
    except ConnectionError:
        pass    # the next _receive() says why


def _write_all(kind: int, data: bytes) -> None:
    while data:
        data = data[os.write(1 if kind == frames.STDOUT else 2, data):]


def run(node: str, command: str, stdin: bool = False,
        winsize: bytes | None = None, seconds: float | None = None,
        output: Callable[[int, bytes], None] = _write_all) -> int:
    """Return the status of a command, on a terminal if winsize is given."""
    request = frames.encode(frames.RUN_TTY if winsize else frames.RUN,
                            os.fsencode(command))
    if winsize:
        request += frames.encode(frames.RESIZE, winsize)
    if not stdin:
        request += frames.encode(frames.STDIN)
    decoder, started = frames.Decoder(), time.monotonic()

    with _connect(node) as connection:
        _send(connection, request)
        while True:
            left = seconds and max(0, started + seconds - time.monotonic())
            ready = select.select([connection.fileno()] + [0] * stdin, [], [],
                                  left)[0]
            if seconds and not left:
                raise Unreachable(f"{node} did not finish '{command}' within "
                                  f"{seconds:g} s")
            if 0 in ready:
                stdin = False
                _send(connection, frames.encode(
                    frames.STDIN, os.read(0, frames.STDIN_CHUNK)))
            if connection.fileno() not in ready:
                continue
            for kind, _, _, data in decoder.feed(_receive(node, connection)):
                if kind == frames.EXIT:
                    return data[0]
                if kind == frames.ERROR:
                    raise Unreachable(f"{node} {data.decode()}")
                if kind == frames.STDIN_TAKEN:
                    stdin = True
                else:
                    output(kind, data)


def capture(node: str, command: str, seconds: float) -> tuple[int, str]:
    """Return a command's status, and both of its outputs together."""
    chunks: list[bytes] = []
    status = run(node, command, seconds=seconds,
                 output=lambda _, data: chunks.append(data))
    return status, b"".join(chunks).decode(errors="replace")


def boot_state(node: str) -> tuple[int, int | None]:
    """Return the boot's number, and its script's status once that ended."""
    decoder = frames.Decoder()
    with _connect(node) as connection:
        _send(connection, frames.encode(frames.STATUS))
        while True:
            for _, boot, _, data in decoder.feed(_receive(node, connection)):
                return boot, data[0] if data else None


def shell(node: str) -> int:
    if not os.isatty(0):
        return run(node, "exec bash", stdin=True)

    term = shlex.quote(os.environ.get("TERM", "dumb"))
    saved = termios.tcgetattr(0)
    tty.setraw(0, termios.TCSADRAIN)
    try:
        return run(node, rf"TERM={term} PS1='\h:\w\$ ' exec bash --norc", True,
                   fcntl.ioctl(0, termios.TIOCGWINSZ, bytes(8)))
    finally:
        termios.tcsetattr(0, termios.TCSADRAIN, saved)

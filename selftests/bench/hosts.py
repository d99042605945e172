# SPDX-License-Identifier: GPL-2.0
"""The hosts under test, reached as lib.sh reaches them."""

import dataclasses
import functools
import io
import json
import os
import select
import subprocess
import tarfile
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
BUILD = HERE.parents[1] / "build/bench"
CLUSTER = HERE.parent / "cluster/cluster"
PATIENCE = 180


class Failure(Exception):
    """A measure has gone wrong."""


class LeftOut(Exception):
    """A measure needs something that these hosts lack."""


def output(*command: str | Path, **environment: str) -> str:
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True,
                          stdin=subprocess.DEVNULL,
                          env={**os.environ, **environment})
    if done.returncode:
        raise Failure(f"{' '.join(map(str, command))} has failed")
    return done.stdout.strip()


def library(name: str, line: str) -> list[str]:
    """A command that runs a line with one of the selftests' libraries."""
    return ["bash", "-ec", f'. "$0"; {line}', str(HERE.parent / "lib" / name)]


@functools.cache
def payload() -> bytes:
    """What a host needs of ours, as a tar file."""
    archive = io.BytesIO()
    with tempfile.TemporaryDirectory() as folder, \
            tarfile.open(fileobj=archive, mode="w") as tar:
        load = Path(folder, "load")
        output("cc", "-O2", "-static", "-s", "-o", load, HERE / "load.c",
               "-luring")
        for path in (HERE / "agent.py", load,
                     HERE.parent / "helpers/node_agent.py"):
            tar.add(path, path.name)
    return archive.getvalue()


class Host:
    """host("f", ...) calls the function f of agent.py there."""

    def __init__(self, login: str) -> None:
        line = (f"d=$(mktemp -d) && head -c {len(payload())} | tar -xmC $d && "
                "python3 -BS $d/agent.py; rm -r $d")
        self.login = login
        # In a session of its own, so that it can clean up after Ctrl-C.
        self._agent = subprocess.Popen(
            [*library("base.sh", 'ON_TIMEOUT=0 feed "$@"'), login, line],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE,
            start_new_session=True)
        self._owed = 0
        self._send(payload())
        self.name: str = self("shell", "uname -n")

    def _send(self, data: bytes) -> None:
        assert self._agent.stdin
        try:
            self._agent.stdin.write(data)
            self._agent.stdin.flush()
        except BrokenPipeError:
            raise Failure(f"{self.login} is out of reach") from None

    def _receive(self) -> bytes:
        assert self._agent.stdout
        if not select.select([self._agent.stdout], [], [], PATIENCE)[0]:
            self._agent.kill()
            raise Failure(f"{self.login} hangs")
        line: bytes = self._agent.stdout.readline()
        self._owed -= 1
        return line

    def __call__(self, function: str, *arguments: Any) -> Any:
        # The answer to a call that was interrupted
        if self._owed and self._agent.poll() is None:
            self._receive()
        self._send(json.dumps([function, *arguments]).encode() + b"\n")
        self._owed = 1
        line = self._receive()
        if not line:
            raise Failure(f"{self.login} is out of reach")
        error, result = json.loads(line)
        if error:
            raise Failure(f"{self.login}: {error}")
        return result

    def close(self) -> None:
        try:
            self._agent.communicate(timeout=10)
        except subprocess.TimeoutExpired:
            self._agent.kill()


@dataclasses.dataclass
class Rig:
    """What a measure has to work with. Addresses are the lender's."""

    lender: Host
    borrower: Host
    drive: str
    rounds: int
    emulated: bool
    third: Host | None = None
    lender_ip: str | None = None        # as the borrower reaches it
    nic: Sequence[str] | None = None    # address, CIDR, iperf3 server
    usb: str | None = None              # a controller with a disk
    folder: Path | None = None          # of a boot of the benchmark's own

    def remote(self, address: str) -> str:
        return f"{self.lender.name}/{address}"

    def turns(self, *cases: str) -> Iterator[str]:
        """Each case once a round, and each in turn the first."""
        for number in range(self.rounds):
            first = number % len(cases)
            yield from cases[first:] + cases[:first]

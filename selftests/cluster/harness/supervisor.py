# SPDX-License-Identifier: GPL-2.0
"""The parent of one node's QEMU, and the way in to its agent.

Many clients share the agent's one serial port through it.  It also ends their
commands when the node dies, reboots or falls silent, so that none waits for
ever.
"""

import asyncio
import contextlib
import ctypes
import itertools
import os
import signal
import socket
import sys

from . import frames, machine, state

SILENT_SECONDS = 30
SLOW_CLIENT_BYTES = 1 << 20
PR_SET_PDEATHSIG = 1


class Supervisor:
    def __init__(self, node: str, agent: asyncio.StreamWriter) -> None:
        self.node = node
        self.agent = agent
        self.boot = 0
        self.boot_status = b""
        self.silent_seconds = 0
        self.numbers = itertools.count(1)
        self.jobs: dict[int, asyncio.StreamWriter] = {}
        self.paused: dict[int, asyncio.Task[None]] = {}

    def tell_agent(self, kind: int, job: int, data: bytes = b"") -> None:
        self.agent.write(frames.encode(kind, data, self.boot, job))

    def fail_jobs(self, why: str) -> None:
        for job, client in self.jobs.items():
            client.write(frames.encode(frames.ERROR, why.encode()))
            self.tell_agent(frames.HANG_UP, job)
        self.jobs.clear()

    def frozen(self) -> bool:
        return state.file(self.node, "frozen").exists()

    def obstacle(self) -> str | None:
        if self.frozen():
            return f"is frozen; resume it with 'cluster thaw {self.node}'"
        if not self.boot:
            return "is still booting"
        if self.silent_seconds >= SILENT_SECONDS:
            return (f"has been silent for {SILENT_SECONDS} s; see "
                    f"'cluster console {self.node}'")
        return None

    def from_client(self, client: asyncio.StreamWriter, job: int, kind: int,
                    data: bytes) -> None:
        if kind == frames.STATUS:
            client.write(frames.encode(kind, self.boot_status, self.boot))
        elif kind in (frames.RUN, frames.RUN_TTY):
            if why := self.obstacle():
                client.write(frames.encode(frames.ERROR, why.encode()))
            else:
                self.jobs[job] = client
        if job in self.jobs:
            self.tell_agent(kind, job, data)

    async def serve_client(self, reader: asyncio.StreamReader,
                           client: asyncio.StreamWriter) -> None:
        job, decoder = next(self.numbers), frames.Decoder()
        with contextlib.suppress(ConnectionError, asyncio.CancelledError):
            while received := await reader.read(65536):
                for kind, _, _, data in decoder.feed(received):
                    self.from_client(client, job, kind, data)
        if self.jobs.pop(job, None):
            self.tell_agent(frames.HANG_UP, job)
        client.close()

    async def hold_back(self, job: int, client: asyncio.StreamWriter) -> None:
        self.tell_agent(frames.PAUSE, job)
        with contextlib.suppress(ConnectionError):
            await client.drain()
        self.tell_agent(frames.RESUME, job)
        del self.paused[job]

    def from_agent(self, kind: int, boot: int, job: int, data: bytes) -> None:
        self.silent_seconds = 0
        if kind == frames.ALIVE:
            if boot != self.boot:
                self.fail_jobs("rebooted while the command ran")
            self.boot, self.boot_status = boot, data
        elif (client := self.jobs.get(job)) and not client.is_closing():
            client.write(frames.encode(kind, data))
            if kind == frames.EXIT:
                del self.jobs[job]
            elif (client.transport.get_write_buffer_size() > SLOW_CLIENT_BYTES
                  and job not in self.paused):
                self.paused[job] = asyncio.create_task(
                    self.hold_back(job, client))

    async def serve_agent(self, reader: asyncio.StreamReader) -> None:
        decoder = frames.Decoder()
        with contextlib.suppress(ConnectionError):
            while received := await reader.read(1 << 18):
                for frame in decoder.feed(received):
                    self.from_agent(*frame)

    async def watch(self) -> None:
        """Return if the state is deleted, since 'down' cannot find us then."""
        while state.file(self.node, "lock").exists():
            await asyncio.sleep(1)
            if not self.frozen():
                self.silent_seconds += 1
                if why := self.obstacle():
                    self.fail_jobs(why)


def _die_with_parent() -> None:
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)


async def _supervise(node: str, lock_fd: int, listen_fd: int,
                     qemu_args: list[str]) -> None:
    stop = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stop.set)
    folder_fd = os.open(state.folder(), os.O_PATH)
    ours, theirs = socket.socketpair()
    with theirs:
        qemu = await asyncio.create_subprocess_exec(
            *machine.command(node, folder_fd, theirs.fileno()), *qemu_args,
            pass_fds=(folder_fd, lock_fd, theirs.fileno()),
            preexec_fn=_die_with_parent)

    reader, writer = await asyncio.open_unix_connection(sock=ours)
    supervisor = Supervisor(node, writer)
    await asyncio.start_unix_server(supervisor.serve_client,
                                    sock=socket.socket(fileno=listen_fd))
    await asyncio.wait([asyncio.create_task(supervisor.serve_agent(reader)),
                        asyncio.create_task(supervisor.watch()),
                        asyncio.create_task(stop.wait())],
                       return_when=asyncio.FIRST_COMPLETED)
    with contextlib.suppress(ProcessLookupError):
        qemu.kill()
    await qemu.wait()


if __name__ == "__main__":
    asyncio.run(_supervise(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]),
                           sys.argv[4:]))

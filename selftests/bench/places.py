# SPDX-License-Identifier: GPL-2.0
"""The ways to reach one of the lender's disks. Each undoes itself."""

import contextlib
import dataclasses
import uuid
from collections.abc import Iterator
from typing import ContextManager

from hosts import Host, Rig

LOCAL, BORROWED, SHARED = "local", "borrowed", "shared"
RELAYED, POLLED = "relayed", "shared, polled"
NVME_TCP, TCP_POLLED, USBIP = "NVMe/TCP", "NVMe/TCP, polled", "usbip"
NVMET = "/sys/kernel/config/nvmet"
NVME_PORT = 4420


@dataclasses.dataclass
class Run:
    ios: int
    seconds: float
    buffer: int     # its physical address

    @property
    def iops(self) -> float:
        return self.ios / self.seconds


@dataclasses.dataclass
class Disk:
    host: Host
    path: str

    def runs(self, options: str, cpus: int) -> list[Run]:
        """The options are load.c's."""
        return [Run(ios, nanoseconds / 1e9, buffer)
                for ios, nanoseconds, buffer
                in self.host("load", self.path, options, cpus)]

    def run(self, options: str) -> Run:
        return self.runs(options, 1)[0]


@contextlib.contextmanager
def offered(rig: Rig, address: str) -> Iterator[str]:
    rig.lender("lend", address)
    try:
        yield rig.remote(address)
    finally:
        rig.lender("stop", address)


@contextlib.contextmanager
def function(rig: Rig, case: str, address: str,
             driver: str | None = None) -> Iterator[tuple[Host, str]]:
    """A local or borrowed function: its host, and its address there."""
    if case == LOCAL:
        yield rig.lender, address
        return
    with offered(rig, address) as remote:
        shadow = rig.borrower("borrow", remote, driver)
        try:
            yield rig.borrower, shadow
        finally:
            rig.borrower("give_back", remote)


@contextlib.contextmanager
def _native(rig: Rig, case: str, address: str) -> Iterator[Disk]:
    with function(rig, case, address) as (host, local_address):
        yield Disk(host, host("disk", local_address))


@contextlib.contextmanager
def _relayed(rig: Rig, address: str) -> Iterator[Disk]:
    with offered(rig, address) as remote:
        shadow = rig.borrower("shell",
                              f"smartio-borrow {remote} --interrupts relayed")
        try:
            yield Disk(rig.borrower, rig.borrower("disk", shadow))
        finally:
            rig.borrower("give_back", remote)


@contextlib.contextmanager
def _shared(rig: Rig, address: str, options: str = "") -> Iterator[Disk]:
    with contextlib.ExitStack() as undo:
        rig.lender("shell", f"smartio-lend share {address}")
        undo.callback(rig.lender, "shell", f"smartio-lend stop {address}")
        path = rig.borrower("shell",
                            f"smartio-borrow {rig.remote(address)} {options}")
        undo.callback(rig.borrower, "shell",
                      f"smartio-borrow return {rig.remote(address)}")
        yield Disk(rig.borrower, path)


@contextlib.contextmanager
def _nvme_tcp(rig: Rig, address: str, polled: bool) -> Iterator[Disk]:
    """The kernel's target, open to one host with a name made up for it."""
    host_id = uuid.uuid4()
    host = f"nqn.2014-08.org.nvmexpress:uuid:{host_id}"
    name = f"nqn.2014-08.org.nvmexpress:uuid:{uuid.uuid4()}"
    target, port = f"subsystems/{name}", f"ports/{NVME_PORT}"
    with contextlib.ExitStack() as undo:
        rig.lender("shell", f"test -d {NVMET} || {{ modprobe nvmet-tcp; "
                   f"test -d {NVMET} || mount -t configfs configfs "
                   "/sys/kernel/config; }")
        rig.lender("shell", f"cd {NVMET} && mkdir {port} hosts/{host} "
                   f"{target} {target}/namespaces/1")
        undo.callback(rig.lender, "shell", f"""cd {NVMET}
            rm -f {port}/subsystems/* {target}/allowed_hosts/*
            rmdir {target}/namespaces/1 {target} hosts/{host} {port}""")
        rig.lender("shell", f"""set -e; cd {NVMET}
            echo {rig.lender("disk", address)} \
                >{target}/namespaces/1/device_path
            echo 1 >{target}/namespaces/1/enable
            echo tcp >{port}/addr_trtype
            echo ipv4 >{port}/addr_adrfam
            echo {rig.lender_ip} >{port}/addr_traddr
            echo {NVME_PORT} >{port}/addr_trsvcid
            ln -s {NVMET}/hosts/{host} {target}/allowed_hosts/
            ln -s {NVMET}/{target} {port}/subsystems/""")

        rig.borrower("shell",
                     "test -d /sys/module/nvme_tcp || modprobe nvme-tcp")
        controller = rig.borrower(
            "connect", f"transport=tcp,traddr={rig.lender_ip},nqn={name},"
            f"trsvcid={NVME_PORT},hostnqn={host},hostid={host_id}"
            + ",nr_poll_queues=1" * polled)
        undo.callback(rig.borrower, "write",
                      f"/sys/class/nvme/{controller}/delete_controller", 1)
        yield Disk(rig.borrower, rig.borrower("disk", controller))


@contextlib.contextmanager
def _usbip(rig: Rig, address: str) -> Iterator[Disk]:
    """Needs usbipd to be running on the lender."""
    name = rig.lender("disk", address).removeprefix("/dev/")
    steps = rig.lender("shell", f"readlink /sys/block/{name}").split("/")
    bus_id = next(step for step in steps
                  if "-" in step and ":" in step).partition(":")[0]
    with contextlib.ExitStack() as undo:
        rig.lender("shell", f"usbip bind -b {bus_id}")
        undo.callback(rig.lender, "shell", f"usbip unbind -b {bus_id}")
        rig.borrower("shell", f"usbip attach -r {rig.lender_ip} -b {bus_id}")
        undo.callback(rig.borrower, "shell", f"""cd /run/vhci_hcd
            port=$(grep -lx '{rig.lender_ip} [0-9]* {bus_id}' port*)
            usbip detach -p ${{port#port}}""")
        yield Disk(rig.borrower, rig.borrower("disk", "vhci_hcd.0"))


def disk(rig: Rig, case: str, address: str) -> ContextManager[Disk]:
    if case in (LOCAL, BORROWED):
        return _native(rig, case, address)
    if case in (SHARED, POLLED):
        return _shared(rig, address, "--poll-queues 1" * (case == POLLED))
    if case in (NVME_TCP, TCP_POLLED):
        return _nvme_tcp(rig, address, case == TCP_POLLED)
    ways = {RELAYED: _relayed, USBIP: _usbip}
    return ways[case](rig, address)

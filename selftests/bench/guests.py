# SPDX-License-Identifier: GPL-2.0
"""A KVM guest on each host, into which the drive is plugged in turn."""

import contextlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import places
from counts import link_counters
from emulator import Meter
from hosts import Host, LeftOut, Rig, library, output
from places import LOCAL, RELAYED
from results import Goal, Row

DIRECT = "direct"
IOS = 1000
# PCIe's own hot-plug waits 5 s before each removal.
ACPI_HOT_PLUG = "-global ICH9-LPC.acpi-pci-hotplug-with-bridge-support=on"


def _start(host: Host) -> None:
    command = output(
        *library("guest.sh", "prepare_guests >&2; qemu_line bench 256"),
        SMARTIO_BORROWER=host.login)
    host("shell", "modprobe vfio-pci")
    host("guest_start", f"{command} {ACPI_HOT_PLUG}", "/tmp/bench")


@contextlib.contextmanager
def _for_vfio(rig: Rig, case: str) -> Iterator[tuple[Host, str]]:
    """Taking the drive from vfio-pci makes QEMU unplug it."""
    with contextlib.ExitStack() as undo:
        if case == LOCAL:
            undo.callback(rig.lender, "rebind", rig.drive)
            rig.lender("rebind", rig.drive, "vfio-pci")
            yield rig.lender, rig.drive
            return
        remote = undo.enter_context(places.offered(rig, rig.drive))
        address = rig.borrower("shell", f"smartio-borrow {remote} "
                               f"--driver vfio-pci --interrupts {case}")
        undo.callback(rig.borrower, "shell",
                      f"smartio-borrow return {remote} --force")
        yield rig.borrower, address


def guests(rig: Rig) -> list[Row]:
    """IOPS in a guest: local, and borrowed with either kind of interrupt"""
    if not rig.folder:
        raise LeftOut("needs the emulator, whose kernel the guests boot")
    row = Row("Guest 4 KiB read, depth 1", "IOPS",
              Goal(DIRECT, LOCAL, least=0.95), Goal(RELAYED, DIRECT))
    meter = Meter(rig, "read in a guest", Goal(DIRECT, LOCAL),
                  Goal(RELAYED, DIRECT))
    link = {key: Row(f"Guest: {what} across the link", "per I/O",
                     Goal(DIRECT, None), Goal(RELAYED, None))
            for key, what in (("reads", "CPU reads"),
                              ("posted_writes", "CPU writes"),
                              ("msis", "MSIs"))}
    hosts = rig.lender, rig.borrower
    with contextlib.ExitStack() as undo:
        for host in hosts:
            undo.callback(host, "guest_end")
        with ThreadPoolExecutor() as pool:
            list(pool.map(_start, hosts))

        for case in rig.turns(LOCAL, DIRECT, RELAYED):
            with _for_vfio(rig, case) as (host, address):
                host("guest_monitor",
                     f"device_add vfio-pci,host={address},bus=spare,romfile=")
                ios, nanoseconds, _ = host(
                    "guest_shell", "until [ -b /dev/nvme*n1 ]; do sleep 0.2; "
                    f"done; load -t {500_000_000} /dev/nvme*n1").split()
                row.add(case, int(ios) * 1e9 / int(nanoseconds))

                before = link_counters(rig)
                with meter.sample(case, IOS):
                    host("guest_shell", f"load -n {IOS} /dev/nvme*n1")
                spent = link_counters(rig) - before
            if case != LOCAL:
                for key, crossed in link.items():
                    crossed.add(case, spent[key] / IOS)
    return [row, *meter.rows, *link.values()]

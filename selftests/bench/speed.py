# SPDX-License-Identifier: GPL-2.0
"""I/O rates: local, borrowed, and over the network."""

import contextlib
import json
import statistics

import counts
import places
from hosts import LeftOut, Rig
from places import (BORROWED, LOCAL, NVME_TCP, POLLED, SHARED, TCP_POLLED,
                    USBIP)
from results import Goal, Row

SAMPLE = f"-t {300_000_000}"
MIB = 1 << 20
BEST, TCP_BEST = "shared, best", "NVMe/TCP, best"


def _rates(rig: Rig, address: str, cases: list[str],
           loads: dict[str, Row]) -> list[Row]:
    """The keys are load.c's options. Blocks of 1 MiB make IOPS MiB/s."""
    for case in rig.turns(*cases):
        with places.disk(rig, case, address) as disk:
            polling = "-P" * (case in (POLLED, TCP_POLLED))
            for options, row in loads.items():
                row.add(case, disk.run(f"{SAMPLE} {polling} {options}").iops)
    return list(loads.values())


def _fill(rig: Rig) -> None:
    """A drive answers for blocks that were never written without reading."""
    with places.disk(rig, LOCAL, rig.drive) as disk:
        disk.run(f"-w -b {64 * MIB} -n 1")


def _peer(rig: Rig, case: str) -> list[str]:
    return [case] if rig.lender_ip else []


def nvme(rig: Rig) -> list[Row]:
    """IOPS and bandwidth, against local and NVMe/TCP"""
    tcp = Goal(against=NVME_TCP)
    _fill(rig)
    return _rates(rig, rig.drive, [LOCAL, BORROWED, *_peer(rig, NVME_TCP)], {
        "-d 1": Row("NVMe 4 KiB read, depth 1", "IOPS", Goal(least=0.95),
                    Goal(against=NVME_TCP, least=6)),
        "-d 32": Row("NVMe 4 KiB read, depth 32", "IOPS", Goal(least=0.95),
                     tcp),
        f"-d 4 -b {MIB}": Row("NVMe 1 MiB read", "MiB/s", Goal(least=0.97),
                              tcp),
        f"-d 4 -b {MIB} -w": Row("NVMe 1 MiB write", "MiB/s",
                                 Goal(least=0.97), tcp)})


def parallel(rig: Rig) -> list[Row]:
    """IOPS from two CPUs at once"""
    row = Row("NVMe 4 KiB read, 2 CPUs at depth 32", "IOPS")
    _fill(rig)
    for case in rig.turns(LOCAL, BORROWED):
        with places.disk(rig, case, rig.drive) as disk:
            row.add(case, sum(run.iops
                              for run in disk.runs(f"{SAMPLE} -d 32", 2)))
    return [row]


def shared(rig: Rig) -> list[Row]:
    """one client of a shared drive, against a borrower and NVMe/TCP"""
    _fill(rig)
    cases = [SHARED, POLLED, BORROWED, *_peer(rig, NVME_TCP),
             *_peer(rig, TCP_POLLED)]
    rows = _rates(rig, rig.drive, cases, {
        f"-d {depth}": Row(f"Shared drive 4 KiB read, depth {depth}", "IOPS",
                           Goal(BEST, TCP_BEST, least=least),
                           Goal(SHARED, BORROWED, least=0.95),
                           Goal(POLLED, SHARED), Goal(SHARED, NVME_TCP),
                           Goal(TCP_POLLED, NVME_TCP))
        for depth, least in ((1, 8), (32, 15))})

    # Each polls if that helps it.
    for row in rows:
        for best, ways in ((BEST, (SHARED, POLLED)),
                           (TCP_BEST, (NVME_TCP, TCP_POLLED))):
            if ways[0] in row.samples:
                row.samples[best] = max((row.samples[way] for way in ways),
                                        key=statistics.median)
    return rows


def _usb_reads(rig: Rig, address: str) -> list[Row]:
    """Unlike nvme, xhci_hcd reads registers for each I/O."""
    row, ios = Row("USB disk: CPU reads across the link", "per I/O",
                   counts.SHOWN), 100
    if not rig.emulated:
        return []
    with places.disk(rig, BORROWED, address) as disk:
        for _ in range(rig.rounds):
            before = counts.link_counters(rig)
            disk.run(f"-n {ios}")
            row.add(BORROWED,
                    (counts.link_counters(rig) - before)["reads"] / ios)
    return [row]


def usb(rig: Rig) -> list[Row]:
    """a USB disk on a borrowed controller, against local and usbip"""
    if not rig.usb:
        raise LeftOut("needs --usb")
    goals = Goal(), Goal(against=USBIP)
    with contextlib.ExitStack() as undo:
        if rig.lender_ip:
            rig.borrower("shell", "modprobe vhci-hcd")
            rig.lender("shell", "modprobe usbip-host && "
                       "usbipd -4 -D -P/run/smartio-bench-usbipd.pid")
            undo.callback(rig.lender, "shell",
                          "kill $(cat /run/smartio-bench-usbipd.pid)")
        rows = _rates(rig, rig.usb, [LOCAL, BORROWED, *_peer(rig, USBIP)], {
            "-d 1": Row("USB disk 4 KiB read", "IOPS", *goals),
            f"-d 1 -b {MIB}": Row("USB disk 1 MiB read", "MiB/s", *goals)})
    return rows + _usb_reads(rig, rig.usb)


def nic(rig: Rig) -> list[Row]:
    """TCP throughput to and from a third host"""
    if not rig.nic:
        raise LeftOut("needs --nic")
    address, cidr, server = rig.nic
    rows = {"": Row("NIC TCP send", "Mbit/s", Goal(least=0.95)),
            "-R": Row("NIC TCP receive", "Mbit/s", Goal(least=0.95))}
    crossings = Row("NIC: reads, writes and MSIs across the link",
                    "per Mbit", counts.SHOWN)
    for case in rig.turns(LOCAL, BORROWED):
        with places.function(rig, case, address) as (host, local_address):
            name = host("interface_up", local_address, cidr)
            before, megabits = counts.link_counters(rig), 0
            try:
                for option, row in rows.items():
                    total = json.loads(host(
                        "shell", f"iperf3 -c {server} --bind-dev {name} "
                        f"-J -t 1 {option}"))["end"]["sum_received"]
                    row.add(case, total["bits_per_second"] / 1e6)
                    megabits += total["bytes"] * 8 / 1e6
                spent = counts.link_counters(rig) - before
            finally:
                host("shell", f"ip address del {cidr} dev {name} && "
                     f"ip link set {name} down")
        if case == BORROWED:
            crossings.add(case, sum(spent[key] for key in (
                "reads", "posted_writes", "msis")) / megabits)
    return [*rows.values(), *[crossings] * rig.emulated]


def register(rig: Rig) -> list[Row]:
    """the time of a register read, in which the modules have no part"""
    row, times = Row("Register read", "µs"), 2000
    for case in rig.turns(LOCAL, BORROWED):
        with places.function(rig, case, rig.drive, "none") as (host, address):
            # A bound driver keeps others from mapping its BAR.
            host("unbind", address)
            try:
                host("write", f"/sys/bus/pci/devices/{address}/enable", 1)
                spent = (host("timed", "read_register", address, 2 * times) -
                         host("timed", "read_register", address, times))
                host("write", f"/sys/bus/pci/devices/{address}/enable", 0)
            finally:
                if case == LOCAL:
                    host("rebind_disk", address)
        row.add(case, spent * 1000 / times)
    return [row]

# SPDX-License-Identifier: GPL-2.0
"""What it costs to make, move, list and hold loans."""

import contextlib
from collections.abc import Iterator
from typing import Any

import places
from hosts import Host, LeftOut, Rig
from places import BORROWED, LOCAL
from results import Goal, Row

MOVED = "moved"
FEW, MANY = 4, 40
FILLER_ID = "1af4:1044"
LISTINGS = 20
# Of /proc/meminfo. Page tables, the IOMMU's too, are in none of them.
KERNEL_MEMORY = "Slab", "Percpu", "VmallocUsed"


def _staged(row: Row, host: Host, *call: Any) -> float:
    """Time a call, and keep in the row where that time has gone."""
    stages: dict[str, float] = host("staged", *call)
    rounds = row.detail.setdefault("ms_until_by_round", [])
    rounds.append({name: round(at) for name, at in stages.items()})
    return stages["done"]


def borrow(rig: Rig) -> list[Row]:
    """the time to borrow and to move a drive, against unbind and bind"""
    row = Row("Time to a usable disk", "ms", Goal(most=1.5))
    moved = Row("Time to move a drive", "ms", Goal(MOVED, most=2))
    parts = Row("Time to return a drive", "ms", Goal(against=None))
    # Once untimed, so that each host has loaded the driver.
    with places.offered(rig, rig.drive) as remote:
        for host in filter(None, (rig.borrower, rig.third)):
            host("borrow_disk", remote)
            host("give_back", remote)

    for case in rig.turns(LOCAL, BORROWED):
        if case == LOCAL:
            rig.lender("disk", rig.drive)
            rebinding = rig.lender("timed", "rebind_disk", rig.drive)
            row.add(LOCAL, rebinding)
            moved.add(LOCAL, rebinding)
            continue
        with places.offered(rig, rig.drive) as remote:
            row.add(BORROWED,
                    _staged(row, rig.borrower, "borrow_disk", remote))
            leaving = _staged(parts, rig.borrower, "give_back", remote)
            parts.add(BORROWED, leaving)
            if rig.third:
                moved.add(MOVED,
                          leaving + rig.third("timed", "borrow_disk", remote))
                rig.third("give_back", remote)
    return [row, parts, *[moved] * bool(rig.third)]


def _memory(hosts: list[Host], *kinds: str) -> int:
    sizes = [host("memory") for host in hosts]
    return sum(each[kind] for each in sizes for kind in kinds)


def _borrow_alone(host: Host, remote: str) -> float:
    """A new device starts a modprobe, which must not slow the next borrow."""
    spent: float = host("timed", "borrow", remote, "none")
    host("await_modprobes")
    return spent


def _fillers(rig: Rig, count: int) -> list[str]:
    fillers = rig.lender("shell", f"lspci -Dnd {FILLER_ID} | cut -d' ' -f1")
    rig.lender("each", "unbind", fillers.split())
    return list(fillers.split()[:count])


@contextlib.contextmanager
def holding(rig: Rig, count: int) -> Iterator[None]:
    """So many idle loans."""
    addresses = _fillers(rig, count)
    remotes = [rig.remote(address) for address in addresses]
    with contextlib.ExitStack() as undo:
        if addresses:
            rig.lender("at_once", "lend", addresses)
            undo.callback(rig.lender, "at_once", "stop", addresses)
        for remote in remotes:
            _borrow_alone(rig.borrower, remote)
            undo.callback(rig.borrower, "give_back", remote)
        yield


def scale(rig: Rig) -> list[Row]:
    """borrow, return and list with 40 functions against 4; kernel memory"""
    if not rig.folder:
        raise LeftOut(f"needs the emulator, for {MANY} spare functions")
    hosts = [rig.lender, rig.borrower]
    cases = {f"{count} functions": count for count in (MANY, FEW)}
    times = {verb: Row(f"Time to {verb}", "ms per function",
                       Goal(f"{MANY} functions", f"{FEW} functions", most=1.5))
             for verb in ("borrow", "list")}
    memory = Row("Kernel memory on both hosts", "KiB per device",
                 Goal(against=None, most=256))
    tables = Row("IOMMU page tables on both hosts", "KiB per device",
                 Goal(against=None, most=48))
    together = Row(f"Time to return {MANY} functions", "ms",
                   Goal(against=None, most=1000))

    for case in rig.turns(*cases):
        count = cases[case]
        addresses = _fillers(rig, count)
        remotes = [rig.remote(address) for address in addresses]
        before = (_memory(hosts, *KERNEL_MEMORY),
                  _memory(hosts, "SecPageTables"))
        with contextlib.ExitStack() as undo:
            rig.lender("at_once", "lend", addresses)
            undo.callback(rig.lender, "at_once", "stop", addresses)
            times["borrow"].add(case, sum(
                _borrow_alone(rig.borrower, each) for each in remotes) / count)
            times["list"].add(case, rig.borrower(
                "timed", "list_devices", LISTINGS) / LISTINGS / count)
            if count == MANY:
                memory.add(BORROWED, (_memory(hosts, *KERNEL_MEMORY) -
                                      before[0]) / count)
                tables.add(BORROWED, (_memory(hosts, "SecPageTables") -
                                      before[1]) / count)
                together.add(BORROWED, _staged(together, rig.borrower,
                                               "give_all_back", remotes))
            else:
                rig.borrower("give_all_back", remotes)
    return [*times.values(), together, memory, tables]

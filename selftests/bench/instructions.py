# SPDX-License-Identifier: GPL-2.0
"""The kernel's instructions for an I/O, as plugin.c counts them.

The reader waits in user mode, which is not counted, so the kernel neither
idles nor schedules. What it does regardless, such as the tick and starting the
reader, is measured in an equally long run with one I/O, and subtracted.
"""

import array
import bisect
import collections
import contextlib
import dataclasses
import re
import statistics
from collections.abc import Sequence
from pathlib import Path

import counts
import loans
import places
from hosts import Failure, Host, LeftOut, Rig
from places import BORROWED, LOCAL, RELAYED, SHARED
from results import Goal, Row

SLOT_WORDS = 3
LOCKS = r"_raw_(spin|read|write)_(try)?lock\w*|mutex_lock\w*"
MAPPINGS = r"iommu_dma_map_(page|sg)"
# All that a mapping, its look-up and its unmapping run
DMA = r".*(iommu|iova|dma_|domain_|__rcu_read|\[smartio_borrower\]).*"
ALLOCATIONS = r"(__)?(kmalloc|kmem_cache_alloc|alloc_pages)\w*_noprof"
# The target is half of this, which relaying added in release 0.2.0
RELAY_AT_FIRST = 5775

Profile = dict[str, float]


class Profiler:
    def __init__(self, host: Host, folder: Path | None) -> None:
        if not folder:
            raise LeftOut("needs the emulator, booted with the plugin")
        self.file = folder / host.login
        host("shell", "modprobe -a nvme smartio_nvme")    # for their symbols
        symbols = sorted(
            (int(address, 16), " ".join(name)) for address, _, *name
            in map(str.split, host("text_symbols").splitlines()))
        self.starts = [address for address, _ in symbols]
        self.names = [name for _, name in symbols]

    def slots(self) -> "array.array[int]":
        words = array.array("Q")
        with open(self.file, "rb") as file:
            words.fromfile(file, SLOT_WORDS)
            words.fromfile(file, SLOT_WORDS * words[0])
        return words

    def add(self, before: "array.array[int]", after: "array.array[int]",
            weight: float, cost: "Cost") -> None:
        before.extend([0] * (len(after) - len(before)))
        for at in range(SLOT_WORDS, len(after), SLOT_WORDS):
            if runs := after[at + 1] - before[at + 1]:
                index = bisect.bisect(self.starts, after[at]) - 1
                name = self.names[index]
                cost.spent[name] += (after[at + 2] - before[at + 2]) * weight
                if after[at] == self.starts[index]:
                    cost.calls[name] += runs * weight


@dataclasses.dataclass
class Cost:
    """Each function's instructions and calls, per I/O."""

    spent: Profile
    calls: Profile

    @property
    def total(self) -> float:
        return sum(self.spent.values())

    def calls_of(self, pattern: str) -> float:
        return _matching(self.calls, pattern)


def _matching(profile: Profile, pattern: str) -> float:
    return sum(count for name, count in profile.items()
               if re.fullmatch(pattern, name))


def _per_io(profilers: Sequence[Profiler], disk: places.Disk, options: str,
            ios: int = 1000, cpus: int = 1) -> Cost:
    """Of all those hosts together."""
    cost = Cost(collections.defaultdict(float), collections.defaultdict(float))

    def run(length: str, weight: float) -> float:
        before = [profiler.slots() for profiler in profilers]
        runs = disk.runs(f"-s {options} {length}", cpus)
        after = [profiler.slots() for profiler in profilers]
        for profiler, *slots in zip(profilers, before, after):
            profiler.add(slots[0], slots[1], weight, cost)
        return max(each.seconds for each in runs)

    seconds = run(f"-n {ios // cpus + 1}", 1 / ios)
    run(f"-n 1 -p {int(seconds * 1e9)}", -1 / ios)
    if cost.calls_of("blk_mq_start_request") < 0.99:
        raise Failure("the plugin has not seen every I/O")
    return cost


def _warm(disk: places.Disk) -> None:
    """Until the caches of I/O virtual addresses have filled.

    The nvme driver gets a scheduler only on a host with one CPU, where its
    instructions would flatter every ratio.
    """
    disk.host("write", f"/sys/block/{Path(disk.path).name}/queue/scheduler",
              "none")
    disk.run("-s -d 32 -n 600")


def _added(costs: list[Cost], others: list[Cost],
           least: int = 3) -> dict[str, int]:
    """The functions in which two cases differ, and by how much."""
    def typical(rounds: list[Cost], name: str) -> float:
        return statistics.median(each.spent.get(name, 0) for each in rounds)

    names = {name for each in costs + others for name in each.spent}
    added = {name: round(typical(costs, name) - typical(others, name))
             for name in names}
    return {name: added[name]
            for name in sorted(names, key=lambda name: -added[name])
            if abs(added[name]) >= least}


def _profilers(rig: Rig) -> dict[str, list[Profiler]]:
    lender, borrower = (Profiler(host, rig.folder)
                        for host in (rig.lender, rig.borrower))
    return {LOCAL: [lender], BORROWED: [borrower], SHARED: [borrower],
            RELAYED: [lender, borrower]}


def instructions(rig: Rig) -> list[Row]:
    """a borrower's instructions, locks and allocations, against local"""
    profilers = _profilers(rig)
    mode = counts.policy(rig)
    small = Row(f"Instructions, {mode}", "per 4 KiB read", Goal(most=1.02))
    large = Row(f"Instructions, {mode}", "per 1 MiB read", Goal(most=1.02))
    added = Row(f"Instructions added, {mode}", "per DMA mapping",
                Goal(against=None, most=150))
    mappings = Row("DMA mappings", "per 1 MiB read")
    called = {LOCKS: Row(f"Locks taken, {mode}", "per 4 KiB read"),
              ALLOCATIONS: Row(f"Allocations, {mode}", "per 4 KiB read")}
    costs, large_costs = (collections.defaultdict(list) for _ in range(2))

    for case in rig.turns(LOCAL, BORROWED):
        with places.disk(rig, case, rig.drive) as disk:
            _warm(disk)
            cost = _per_io(profilers[case], disk, "")
            if mode == "lazy":
                large_cost = _per_io(profilers[case], disk, f"-b {1 << 20}",
                                     200)
                large_costs[case].append(large_cost)
                large.add(case, large_cost.total)
                mappings.add(case, large_cost.calls_of(MAPPINGS))
        costs[case].append(cost)
        small.add(case, cost.total)
        for pattern, row in called.items():
            row.add(case, cost.calls_of(pattern))

    for borrowed, local in zip(costs[BORROWED], costs[LOCAL]):
        added.add(BORROWED, _matching(borrowed.spent, DMA) -
                  _matching(local.spent, DMA))
    for row, each in (small, costs), (large, large_costs):
        row.detail["added_by_function"] = _added(each[BORROWED], each[LOCAL])
    return [row for row in (small, large, added, mappings, *called.values())
            if row.samples]


def client(rig: Rig) -> list[Row]:
    """the instructions of a shared drive's client, against the nvme driver"""
    profilers = _profilers(rig)
    mode = counts.policy(rig)
    rows = {depth: Row(f"Shared drive's instructions, {mode}",
                       f"per 4 KiB read at depth {depth}",
                       Goal(SHARED, most=0.85)) for depth in (1, 32)}
    costs = collections.defaultdict(list)
    for case in rig.turns(LOCAL, SHARED):
        with places.disk(rig, case, rig.drive) as disk:
            _warm(disk)
            for depth, row in rows.items():
                cost = _per_io(profilers[case], disk, f"-d {depth}",
                               1000 if depth == 1 else 4000)
                costs[case, depth].append(cost)
                row.add(case, cost.total)
    for depth, row in rows.items():
        row.detail["added_by_function"] = _added(costs[SHARED, depth],
                                                 costs[LOCAL, depth])
        row.detail["spent_by_function"] = _added(
            costs[SHARED, depth], [Cost({}, {})], 20)
    return list(rows.values())


def relay(rig: Rig) -> list[Row]:
    """the instructions that relaying adds to an interrupt, on both hosts"""
    both = _profilers(rig)[RELAYED]
    row = Row("Instructions added by relaying, on both hosts", "per interrupt",
              Goal(RELAYED, None, most=RELAY_AT_FIRST // 2))
    costs = collections.defaultdict(list)
    for case in rig.turns(BORROWED, RELAYED):
        with places.disk(rig, case, rig.drive) as disk, \
                contextlib.ExitStack() as undo:
            rig.lender("keep_busy", True)
            undo.callback(rig.lender, "keep_busy", False)
            _warm(disk)
            costs[case].append(_per_io(both, disk, ""))
    for relayed, direct in zip(costs[RELAYED], costs[BORROWED]):
        row.add(RELAYED, relayed.total - direct.total)
    row.detail["added_by_function"] = _added(costs[RELAYED], costs[BORROWED])
    return [row]


def flat(rig: Rig) -> list[Row]:
    """instructions with 8 CPUs against 1, and with 40 loans against 1"""
    profilers = _profilers(rig)
    many = f"{loans.MANY} loans"
    rows = {place: Row(f"Instructions, {place}, as the load grows",
                       "per 4 KiB read", Goal("8 CPUs", "1 CPU", most=1.05),
                       Goal(many, "1 CPU", most=1.05))
            for place in (BORROWED, SHARED)}
    costs = collections.defaultdict(list)
    for case in rig.turns("1 CPU", "8 CPUs", many):
        with loans.holding(rig, loans.MANY - 1 if case == many else 0):
            for place, row in rows.items():
                with places.disk(rig, place, rig.drive) as disk:
                    _warm(disk)
                    cost = _per_io(profilers[place], disk, "", 1600,
                                   8 if case == "8 CPUs" else 1)
                costs[place, case].append(cost)
                row.add(case, cost.total)
    for place, row in rows.items():
        row.detail["added_by_function"] = {
            case: _added(costs[place, case], costs[place, "1 CPU"], 10)
            for case in ("8 CPUs", many)}
    return list(rows.values())

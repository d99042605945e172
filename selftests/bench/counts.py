# SPDX-License-Identifier: GPL-2.0
"""What an I/O costs, counted. These do not depend on the machine's speed."""

import collections
import contextlib
import json
import re
import time
from collections.abc import Iterator

import places
from hosts import CLUSTER, Failure, Host, LeftOut, Rig, output
from places import BORROWED, LOCAL, SHARED
from results import Goal, Row

IOS = 500
NONE = Goal(against=None, most=0)
SHOWN = Goal(against=None)
INVALIDATION = "intel_iommu/qi_submit"
# VT-d's descriptor types for the IOTLB, without and with a PASID
IOTLB_TYPES = 2, 6

Counts = collections.Counter[str]


@contextlib.contextmanager
def _histogram(hosts: list[Host], event: str, key: str) -> Iterator[Counts]:
    """The hits of a tracepoint on those hosts. It is filled in at the end."""
    hits = Counts()

    def stop(host: Host) -> None:
        hits.update(host("histogram_stop", event, key))

    with contextlib.ExitStack() as undo:
        for host in hosts:
            host("histogram_start", event, key)
            undo.callback(stop, host)
        yield hits


def _lender_counters(rig: Rig) -> Counts:
    counts = Counts(rig.lender("link", rig.borrower.name))
    counts["interrupts"] += rig.lender("interrupts", rig.drive)
    counts["messages"] = counts["messages_sent"] + counts["messages_received"]
    return counts


def link_rows(rig: Rig) -> list[Counts]:
    """The emulated link's counters, for each direction."""
    return [Counts(row) for row
            in json.loads(output(CLUSTER, "stats", "--json"))
            if {row.pop("from"), row.pop("to")} == {rig.lender.login,
                                                    rig.borrower.login}]


def link_counters(rig: Rig) -> Counts:
    return sum(link_rows(rig) if rig.emulated else [], Counts())


def policy(rig: Rig) -> str:
    """How the lender invalidates for its own drive."""
    kind = rig.lender("shell", f"cat /sys/bus/pci/devices/{rig.drive}"
                      "/iommu_group/type || :")
    if kind not in ("DMA", "DMA-FQ"):
        raise LeftOut("needs an IOMMU that translates for the local drive")
    return "lazy" if kind == "DMA-FQ" else "strict"


def crossings(rig: Rig) -> list[Row]:
    """the lender's part in an I/O, copies, and what crosses the link"""
    lender = {"interrupts": Row("Lender interrupts", "per I/O", NONE),
              "messages": Row("Control messages", "per I/O", NONE)}
    copies = Row("Data copies", "per I/O", NONE)
    # nvme reads no register for an I/O, so none is due to the native driver.
    link = {"reads": Row("CPU reads across the link", "per I/O", NONE),
            "posted_writes": Row("CPU writes across the link", "per I/O",
                                 SHOWN),
            "msis": Row("MSIs across the link", "per I/O", SHOWN),
            "dma_bytes": Row("DMA across the link", "bytes per 4 KiB read",
                             SHOWN)} if rig.emulated else {}

    with places.disk(rig, BORROWED, rig.drive) as disk:
        # Without an IOMMU there are no mappings to tell copies by.
        translated = rig.borrower("shell",
                                  "ls /sys/class/iommu/smartio/devices")
        for _ in range(rig.rounds):
            before = _lender_counters(rig) + link_counters(rig)
            with _histogram([rig.borrower], "iommu/map", "paddr") as mapped:
                run = disk.run(f"-n {IOS}")
            spent = _lender_counters(rig) + link_counters(rig) - before
            if link and spent["dma_bytes"] < IOS * 4096:
                raise Failure("the data has not crossed the link")
            for key, row in (lender | link).items():
                row.add(BORROWED, spent[key] / IOS)

            # Uncopied, the reader's own page is mapped for each read.
            copies.add(BORROWED, max(1 - mapped[str(run.buffer)] / IOS, 0))
    return [*lender.values(), *[copies] * bool(translated), *link.values()]


def invalidations(rig: Rig) -> list[Row]:
    """IOTLB invalidations on both hosts, against local"""
    hosts = [rig.lender, rig.borrower]
    if not all(host("has_event", INVALIDATION) for host in hosts):
        raise LeftOut("needs VT-d, and histogram triggers")
    mode = policy(rig)
    row = Row(f"IOTLB invalidations, {mode}", "per 10,000 I/Os",
              Goal(most=1.05), Goal(SHARED, least=0.9))
    # A shared drive maps its pages by other means, and must be as prompt.
    # A flush queue is emptied by a timer, so both cases get the same pace.
    options = f"-n {IOS} -p {2_000_000}" if mode == "lazy" else f"-n {IOS}"
    for case in rig.turns(LOCAL, BORROWED, SHARED):
        with places.disk(rig, case, rig.drive) as disk, \
                _histogram(hosts, INVALIDATION, "qw0") as descriptors:
            disk.run(options)
        count = sum(hits for word, hits in descriptors.items()
                    if int(word) & 0xf in IOTLB_TYPES)
        if not count:
            raise Failure(f"the {case} drive's IOTLB is never invalidated")
        row.add(case, count * 10000 / IOS)
    return [row]


def _ours(functions: Counts) -> int:
    return sum(hits for name, hits in functions.items()
               if re.search(r"ntb_map|smartio_", name))


def idle(rig: Rig) -> list[Row]:
    """what both hosts do for a borrowed drive that is not in use"""
    hosts = [rig.lender, rig.borrower]
    beats = Row("Idle: heartbeats", "per second and host", SHOWN)
    other = Row("Idle: messages, interrupts, work items and threads",
                "in a second", NONE)

    def counters() -> Counts:
        return _lender_counters(rig) + Counts(interrupts=rig.borrower(
            "link", rig.lender.name)["interrupts"])

    with places.disk(rig, BORROWED, rig.drive):
        # The first second has the lender's one look at a new loan's deadline.
        for number in range(1 + rig.rounds):
            threads = sum(host("our_threads") for host in hosts)
            with _histogram(hosts, "workqueue/workqueue_execute_start",
                            "function.sym") as work:
                start, before = time.monotonic(), counters()
                time.sleep(1)
                seconds, spent = time.monotonic() - start, counters() - before
            if number:
                beats.add(BORROWED, spent["heartbeats_sent"] / seconds)
                other.add(BORROWED, spent["messages"] + spent["interrupts"] +
                          _ours(work) + threads)
    return [beats, other]

# SPDX-License-Identifier: GPL-2.0
"""The round trips that an I/O waits for: counted, and seen in its time."""

import contextlib
import json
import statistics
from collections.abc import Iterator

import places
from counts import link_rows
from hosts import CLUSTER, LeftOut, Rig, output
from places import BORROWED, SHARED
from results import Goal, Row

IOS = 500
# The options of load.c, and the most round trips for a shared drive
LOADS = {"4 KiB read": ("", 1), "4 KiB write": ("-w", 2),
         "128 KiB read": (f"-b {128 << 10}", 1)}
# Long against an emulated I/O, and short against the time-outs
ONE_WAY_US = 1000, 2000, 4000
COUNTED = "counted"


def _trips(rig: Rig, disk: places.Disk, options: str) -> float:
    """To a tenth, which leaves out the heartbeats."""
    before = max(row["crossings"] for row in link_rows(rig))
    disk.run(f"{options} -n {IOS}")
    after = max(row["crossings"] for row in link_rows(rig))
    return round((after - before) / IOS / 2, 1)


@contextlib.contextmanager
def _delayed(rig: Rig, one_way_us: int) -> Iterator[None]:
    def delay(value: int) -> None:
        for near, far in (rig.lender, rig.borrower), (rig.borrower,
                                                      rig.lender):
            output(CLUSTER, "qmp", near.login, json.dumps({
                "execute": "qom-set", "arguments": {
                    "path": f"/machine/peripheral/ntb-{far.login}",
                    "property": "one-way-us", "value": value}}))

    delay(one_way_us)
    try:
        yield
    finally:
        delay(0)


def trips(rig: Rig) -> list[Row]:
    """the round trips that an I/O waits for, as the link counts them"""
    if not rig.emulated:
        raise LeftOut("needs the emulator")
    rows = {load: Row("Round trips", f"per {load}",
                      Goal(SHARED, None, most=most), Goal(BORROWED, None))
            for load, (_, most) in LOADS.items()}
    for case in rig.turns(SHARED, BORROWED):
        with places.disk(rig, case, rig.drive) as disk:
            for load, (options, _) in LOADS.items():
                rows[load].add(case, _trips(rig, disk, options))
    return list(rows.values())


def slope(rig: Rig) -> list[Row]:
    """how a shared drive's latency grows with the link's"""
    if not rig.emulated:
        raise LeftOut("needs the emulator")
    rows = {load: Row(f"Time of a {load}", "growth per round trip's time",
                      Goal(SHARED, COUNTED)) for load in LOADS}
    with places.disk(rig, SHARED, rig.drive) as disk:
        for _ in range(rig.rounds):
            for load, (options, _) in LOADS.items():
                times = []
                for one_way_us in ONE_WAY_US:
                    with _delayed(rig, one_way_us):
                        times.append(1e6 / disk.run(f"{options} -n 40").iops)
                rows[load].add(SHARED, statistics.linear_regression(
                    [2 * each for each in ONE_WAY_US], times).slope)
                rows[load].add(COUNTED, _trips(rig, disk, options))
    return list(rows.values())

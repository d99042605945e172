# SPDX-License-Identifier: GPL-2.0
"""How long an application waits when the cable is pulled and put back."""

import json
import time

import places
from hosts import CLUSTER, LeftOut, Rig, output
from places import BORROWED, NVME_TCP, SHARED
from results import Goal, Row

CUT_SECONDS = 3


def _set_cable(rig: Rig, case: str, whole: bool) -> None:
    ends = rig.lender.login, rig.borrower.login
    if case != NVME_TCP:
        output(CLUSTER, "mend" if whole else "cut", *ends)
        return
    for node in ends:
        output(CLUSTER, "qmp", node, json.dumps({
            "execute": "set_link",
            "arguments": {"name": "peer", "up": whole}}))


def outage(rig: Rig) -> list[Row]:
    """the pause in I/O that a cut of 3 s makes, against NVMe/TCP"""
    if not rig.folder:
        raise LeftOut("needs the emulator, to cut the cables")
    row = Row(f"Pause in I/O for a cut of {CUT_SECONDS} s", "ms",
              Goal(against=NVME_TCP), Goal(SHARED, NVME_TCP))
    for case in rig.turns(BORROWED, SHARED, NVME_TCP):
        with places.disk(rig, case, rig.drive) as disk:
            disk.host("reader_start", disk.path)
            # Each command takes as long to act, so their starts are timed.
            due = time.monotonic() + CUT_SECONDS
            _set_cable(rig, case, False)
            time.sleep(max(due - time.monotonic(), 0))
            _set_cable(rig, case, True)
            row.add(case, disk.host("reader_stop"))
    return [row]

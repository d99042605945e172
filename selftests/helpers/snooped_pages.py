# SPDX-License-Identifier: GPL-2.0
"""Count the pages that VT-d maps for a function, and those that it snoops.

usage: snooped_pages.py NODE ADDRESS

It reads the emulated node's tables from outside, as its IOMMU would.
"""

import json
import subprocess
import sys
from pathlib import Path

CLUSTER = Path(__file__).resolve().parents[1] / "cluster/cluster"
ROOT_TABLE_REGISTER = 0xfed90020
READ_WRITE, LARGE, SNOOP, FRAME = 3, 1 << 7, 1 << 11, (1 << 52) - 4096
SCALABLE, SNOOP_ALL = 1 << 10, 1 << 24


def read(physical, count=1):
    reply = subprocess.check_output([CLUSTER, "qmp", sys.argv[1], json.dumps({
        "execute": "human-monitor-command",
        "arguments": {"command-line": f"xp /{count}gx {physical:#x}"}})])
    return [int(word, 16) for word in reply.decode().replace(
        "\\r", " ").split() if word.startswith("0x")]


def pages(table, levels):
    for entry in read(table, 512):
        if entry & READ_WRITE and (levels == 1 or entry & LARGE):
            yield bool(entry & SNOOP)
        elif entry & READ_WRITE:
            yield from pages(entry & FRAME, levels - 1)


bus, slot, function = (int(field, 16) for field in
                       sys.argv[2].replace(".", ":").split(":")[1:])
root = read(ROOT_TABLE_REGISTER)[0]
contexts = read((root & FRAME) + 16 * bus)[0] & FRAME
if root & SCALABLE:
    directory = read(contexts + 32 * (slot << 3 | function))[0] & FRAME
    _, flags, first_stage = read(read(directory)[0] & FRAME, 3)
    snooped = [bool(flags & SNOOP_ALL) for _ in pages(first_stage & FRAME, 4)]
else:
    low, high = read(contexts + 16 * (slot << 3 | function), 2)
    snooped = list(pages(low & FRAME, (high & 7) + 2))
print(sum(snooped), "snooped,", len(snooped) - sum(snooped), "not")

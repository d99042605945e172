# SPDX-License-Identifier: GPL-2.0
"""Count the pages that VT-d maps for a function, with and without SNP.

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
contexts = read((read(ROOT_TABLE_REGISTER)[0] & FRAME) + 16 * bus)[0] & FRAME
low, high = read(contexts + 16 * (slot << 3 | function), 2)
snooped = list(pages(low & FRAME, (high & 7) + 2))
print(sum(snooped), "snooped,", len(snooped) - sum(snooped), "not")

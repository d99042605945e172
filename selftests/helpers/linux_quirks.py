#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0
"""Print the quirks that these kernel sources list, in the names of ours."""

import collections
import re
import sys
from pathlib import Path

OURS = {
    "BOGUS_NID": "BOGUS_WWID",
    "DELAY_BEFORE_CHK_RDY": "SLOW_RESET",
    "DISABLE_WRITE_ZEROES": "NO_WRITE_ZEROES",
    "IDENTIFY_CNS": "ONE_BIT_CNS",
    "NO_NS_DESC_LIST": "NO_DESCRIPTORS",
    "QDEPTH_ONE": "ONE_COMMAND",
    "SINGLE_VECTOR": "ONE_VECTOR",
    "STRIPE_SIZE": "STRIPED",
}


def main(sources):
    drives = collections.defaultdict(set)
    for source in map(Path, sources):
        names = (source / "include/linux/pci_ids.h").read_text()
        text = (source / "drivers/nvme/host/pci.c").read_text()
        table = text.partition("nvme_id_table[] = {")[2].partition("};")[0]
        for vendor, device, rest in re.findall(
                r"PCI_V?DEVICE\((\w+), (\w+)\)([^}]*)", table):
            if not vendor.startswith("0x"):
                name = vendor.removeprefix("PCI_VENDOR_ID_")
                vendor = re.search(rf"PCI_VENDOR_ID_{name}\s+(\w+)", names)[1]
            drives[int(vendor, 16), int(device, 16)].update(
                OURS.keys() & re.findall(r"NVME_QUIRK_(\w+)", rest))
    for (vendor, device), quirks in sorted(drives.items()):
        for quirk in sorted(OURS[name] for name in quirks):
            print(f"{vendor:#06x} {device:#06x} QUIRK_{quirk}")


main(sys.argv[1:])

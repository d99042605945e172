# SPDX-License-Identifier: GPL-2.0
"""Check that direct I/O has the IOMMU map the buffer's own page, and no other.

usage: mapped_pages.py DISK
"""

import mmap
import os
import re
import struct
import sys
from ctypes import addressof, c_char
from pathlib import Path

TRACING = Path("/sys/kernel/tracing")
FRAME_MASK = (1 << 55) - 1

buffer = mmap.mmap(-1, mmap.PAGESIZE)
buffer[0] = 1
with open("/proc/self/pagemap", "rb", buffering=0) as pagemap:
    pagemap.seek(addressof(c_char.from_buffer(buffer)) // mmap.PAGESIZE * 8)
    frame = struct.unpack("Q", pagemap.read(8))[0] & FRAME_MASK

disk = os.open(sys.argv[1], os.O_RDWR | os.O_DIRECT)
(TRACING / "trace").write_text("")
# A queue's own addresses do not pass the IOMMU core and its tracepoint.
(TRACING / "kprobe_events").write_text(
    "p:map smartio_borrower:domain_map_pages paddr=$arg3:x64")
(TRACING / "events/kprobes/map/enable").write_text("1")
os.pwritev(disk, [buffer], 0)
os.preadv(disk, [buffer], 0)
(TRACING / "events/kprobes/map/enable").write_text("0")

mapped = re.findall(rf"-{os.getpid()} .* paddr=(\w+)",
                    (TRACING / "trace").read_text())
(TRACING / "kprobe_events").write_text("")
assert [int(text, 16) for text in mapped] == [frame * mmap.PAGESIZE] * 2

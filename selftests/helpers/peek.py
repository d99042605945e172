# SPDX-License-Identifier: GPL-2.0
"""Read and write dwords of a BAR, each in one access, and print those read.

usage: peek.py RESOURCE_FILE OFFSET[=VALUE]...
"""

import ctypes
import mmap
import sys

# Page by page, since a driver may have mapped others with another memory type.
with open(sys.argv[1], "r+b") as resource:
    for access in sys.argv[2:]:
        offset, _, value = access.partition("=")
        page, within = divmod(int(offset, 0), mmap.PAGESIZE)
        register = ctypes.c_uint32.from_buffer(mmap.mmap(
            resource.fileno(), within + 4, offset=page * mmap.PAGESIZE),
            within)
        if value:
            register.value = int(value, 0)
        else:
            print(f"{register.value:08x}")

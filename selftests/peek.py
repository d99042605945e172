# SPDX-License-Identifier: GPL-2.0
"""Read and write dwords of a BAR, each in one access, and print those read.

usage: peek.py RESOURCE_FILE OFFSET[=VALUE]...
"""

import ctypes
import mmap
import sys

with open(sys.argv[1], "r+b") as resource:
    bar = mmap.mmap(resource.fileno(), 0)
for access in sys.argv[2:]:
    offset, _, value = access.partition("=")
    register = ctypes.c_uint32.from_buffer(bar, int(offset, 0))
    if value:
        register.value = int(value, 0)
    else:
        print(f"{register.value:08x}")

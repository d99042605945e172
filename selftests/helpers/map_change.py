# SPDX-License-Identifier: GPL-2.0
"""Read an edu device's ID on one CPU while another switches a BAR on and off.

usage: map_change.py DEVICE DEVICE COUNT

It prints each value that was read.
"""

import ctypes
import mmap
import os
import random
import sys

COMMAND, MEMORY = 4, 2


def bar_phys(device):
    with open(f"{device}/resource") as resources:
        return int(resources.read().split()[0], 16)


def switch(device, count):
    config = os.open(f"{device}/config", os.O_WRONLY)
    for command in [0, MEMORY] * count:
        os.pwrite(config, bytes([command]), COMMAND)


# QEMU numbers the regions by address, so the lower one renumbers the higher.
lower, higher = sorted(sys.argv[1:3], key=bar_phys)
switch(higher, 1)
with open(f"{higher}/resource0", "r+b") as bar:
    register = ctypes.c_uint32.from_buffer(mmap.mmap(bar.fileno(), 4))

child = os.fork()
os.sched_setaffinity(0, {1 if child else 0})
if not child:
    switch(lower, int(sys.argv[3]))
    os._exit(0)

seen = set()
while not (ended := os.waitpid(child, os.WNOHANG))[0]:
    seen.add(register.value)
    # A CPU that is already waiting for QEMU's lock would miss the change.
    sum(range(random.randrange(2000)))
print(*(f"{value:08x}" for value in sorted(seen)))
sys.exit(os.waitstatus_to_exitcode(ended[1]))

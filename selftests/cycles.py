# SPDX-License-Identifier: GPL-2.0
"""Borrow a drive, read what its last borrower wrote, write, and return it.

usage: cycles.py NODE/ADDRESS FIRST COUNT

The drive must hold the number FIRST, unless that is 0. One process does it
all, through libsmartio, since starting a tool is slow on the debug kernel.
"""

import ctypes
import glob
import mmap
import os
import re
import shutil
import sys

built = os.path.dirname(shutil.which("smartio-borrow")) + "/../lib/"
name = "libsmartio.so.1"
smartio = ctypes.CDLL(built + name if os.path.exists(built + name) else name)
smartio.smartio_ctx_new.restype = ctypes.c_void_p
smartio.smartio_ctx_get_error.restype = ctypes.c_char_p
smartio.smartio_loan_get_local_address.restype = ctypes.c_char_p
context = ctypes.c_void_p(smartio.smartio_ctx_new())
device, first, count = sys.argv[1].encode(), int(sys.argv[2]), int(sys.argv[3])
block = mmap.mmap(-1, 4096)


def call(function, *arguments):
    if function(context, device, *arguments):
        sys.exit(smartio.smartio_ctx_get_error(context).decode())


for cycle in range(first, first + count):
    loan = ctypes.c_void_p()
    call(smartio.smartio_borrow, None, ctypes.byref(loan))
    address = smartio.smartio_loan_get_local_address(loan).decode()
    smartio.smartio_loan_free(loan)

    path = glob.glob(f"/sys/bus/pci/devices/{address}/nvme/*/nvme*n*")[0]
    disk = os.open("/dev/" + re.sub(r"c\d+", "", os.path.basename(path)),
                   os.O_RDWR | os.O_DIRECT)
    os.preadv(disk, [block], 32 << 20)
    assert not cycle or block[:] == cycle.to_bytes(8, "little") * 512, cycle
    block[:] = (cycle + 1).to_bytes(8, "little") * 512
    os.pwritev(disk, [block], 32 << 20)
    os.close(disk)

    call(smartio.smartio_return, 0)
print(first + count)

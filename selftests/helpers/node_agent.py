# SPDX-License-Identifier: GPL-2.0
"""Lend and borrow within one process, since starting a tool can be slow.

usage: node_agent.py cycles NODE/ADDRESS FIRST COUNT
       node_agent.py serve

'serve' reads a JSON list of a function's name and its arguments from each
line, and prints the result likewise; nodes.py is the other end.
"""

import contextlib
import ctypes
import glob
import json
import mmap
import os
import random
import re
import shutil
import subprocess
import sys
import threading

BLOCK, BLOCKS = 4096, 64
PCI = "/sys/bus/pci/devices"

built = os.path.dirname(shutil.which("smartio-borrow")) + "/../lib/"
name = "libsmartio.so.1"
library = ctypes.CDLL(built + name if os.path.exists(built + name) else name)


def api(name, *arguments, gives=ctypes.c_int):
    function = getattr(library, "smartio_" + name)
    function.restype = gives
    result = function(*(each.encode() if isinstance(each, str) else each
                        for each in arguments))
    if gives is ctypes.c_void_p:
        return gives(result)
    return result.decode() if isinstance(result, bytes) else result


context = api("ctx_new", gives=ctypes.c_void_p)


def check(result):
    if result:
        raise RuntimeError(api("ctx_get_error", context,
                               gives=ctypes.c_char_p))


def call(name, *arguments):
    check(api(name, context, *arguments))


def share(device):
    options = api("lend_options_new", gives=ctypes.c_void_p)
    api("lend_options_set_share", options, True)
    call("lend", device, options)
    api("lend_options_free", options)


def borrow(device, driver=None):
    loan = ctypes.c_void_p()
    options = api("borrow_options_new", gives=ctypes.c_void_p)
    api("borrow_options_set_driver", options, driver)
    call("borrow", device, options, ctypes.byref(loan))
    address = api("loan_get_local_address", loan, gives=ctypes.c_char_p)
    api("borrow_options_free", options)
    api("loan_free", loan)
    return address


def lease(kind):
    """Take one such device, without a driver, and give it back."""
    held = api("lease_new", context, gives=ctypes.c_void_p)
    options = api("borrow_options_new", gives=ctypes.c_void_p)
    api("borrow_options_set_driver", options, "none")
    try:
        check(api("lease_add", held, kind, 1))
        check(api("lease_acquire", held, options, ctypes.c_uint64(0)))
        check(api("lease_release", held))
    finally:
        api("borrow_options_free", options)
        api("lease_free", held)


def listing(kind, *fields):
    """The state, and those fields, of each link, offer or device."""
    found, rows = ctypes.c_void_p(), []
    call(f"list_{kind}s", ctypes.byref(found))
    for index in range(api("list_get_count", found)):
        row = api(f"list_get_{kind}", found, ctypes.c_size_t(index),
                  gives=ctypes.c_void_p)
        rows.append([api(f"{kind}_state_name", api(f"{kind}_get_state", row),
                         gives=ctypes.c_char_p)] +
                    [api(f"{kind}_get_{field}", row,
                         gives=ctypes.c_uint64 if field == "window_used"
                         else ctypes.c_char_p) for field in fields])
    api("list_free", found)
    return rows


def read(path):
    with open(path) as file:
        return file.read()


def write(path, value):
    with open(path, "w") as file:
        file.write(str(value))


def shell(line):
    return subprocess.check_output(line, shell=True, text=True,
                                   stdin=subprocess.DEVNULL)


def allocate():
    """Take a slab object and a page, as a task whose allocations may fail."""
    with open("/proc/self/make-it-fail", "wb", buffering=0) as marked:
        ends = ()
        marked.write(b"1")
        with contextlib.suppress(OSError):
            ends = os.pipe()
            os.write(ends[1], b"x")
        marked.write(b"0")
    for end in ends:
        os.close(end)


def resources():
    """What offers and loans take, and must give back."""
    def total(pattern):
        return sum(int(read(path)) for path in glob.glob(pattern))

    return {
        "links": listing("link", "node", "window_used"),
        "offers": listing("offer", "address"),
        "devices": listing("device", "node", "address"),
        "drivers": {each: os.path.realpath(f"{PCI}/{each}/driver")
                    for each in os.listdir(PCI)},
        "buses": len(os.listdir("/sys/class/pci_bus")),
        "irqs": len(os.listdir("/sys/kernel/irq")),
        "groups": len(os.listdir("/sys/kernel/iommu_groups")),
        "domains": total("/sys/class/iommu/*/intel-iommu/domains_used"),
        "references": total("/sys/module/smartio_*/refcnt"),
        "regions": read("/proc/iomem").count("\n"),
    }


class Disk:
    """Numbered blocks, from 32 MiB on. Each write is flushed."""

    def __init__(self, address):
        path = glob.glob(f"{PCI}/{address}/nvme/*/nvme*n*")[0]
        self.fd = os.open("/dev/" + re.sub(r"c\d+", "", path.split("/")[-1]),
                          os.O_RDWR | os.O_DIRECT | os.O_DSYNC)
        self.block = mmap.mmap(-1, BLOCK)

    def __enter__(self):
        return self

    def __exit__(self, *unused):
        os.close(self.fd)

    def transfer(self, how, number):
        # A removed disk has size 0, so a read may also just come up short.
        if how(self.fd, [self.block],
               (32 << 20) + number % BLOCKS * BLOCK) != BLOCK:
            raise OSError("short transfer")

    def put(self, number):
        self.block[:] = random.Random(number).randbytes(BLOCK)
        self.transfer(os.pwritev, number)

    def has(self, number):
        self.block[:] = bytes(BLOCK)
        self.transfer(os.preadv, number)
        return self.block[:] == random.Random(number).randbytes(BLOCK)


def cycles(device, first, count):
    """Each finds the number that the one before it wrote, unless that is 0."""
    for number in range(int(first), int(first) + int(count)):
        with Disk(borrow(device)) as disk:
            assert not number or disk.has(number), number
            disk.put(number + 1)
        call("return", device, 0)
    return number + 1


def leave_mark(device):
    """Borrow a drive and write to it. Return whether that was there before."""
    with Disk(borrow(device)) as disk:
        found = disk.has(1)
        disk.put(1)
        assert disk.has(1)
    return found


class Load(threading.Thread):
    """Write and read back number after number, until an error."""

    def __init__(self, address, number):
        super().__init__(daemon=True)
        self.address, self.flushed = address, number
        self.wanted, self.wrong, self.error = True, False, None

    def run(self):
        try:
            with Disk(self.address) as disk:
                while self.wanted and not self.wrong:
                    disk.put(self.flushed + 1)
                    self.flushed += 1
                    self.wrong = not disk.has(self.flushed)
        except OSError as error:
            self.error = str(error)


loads = {}


def load_start(device, number):
    """The drive must hold all that was flushed, up to that number."""
    address = borrow(device)
    with Disk(address) as disk:
        for each in range(max(number - BLOCKS // 2, 0), number):
            assert disk.has(each + 1), f"{device} has lost block {each + 1}"
    loads[device] = Load(address, number)
    loads[device].start()


def load_state(device, stop=False):
    load = loads[device]
    if stop:
        load.wanted = False
        load.join()
    assert not load.wrong, f"{device} gave wrong data for {load.flushed}"
    return load.flushed, load.error


def serve():
    for line in sys.stdin:
        function, *arguments = json.loads(line)
        try:
            answer = [None, globals()[function](*arguments)]
        except RuntimeError as error:
            answer = [str(error), None]
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    print(globals()[sys.argv[1]](*sys.argv[2:]))

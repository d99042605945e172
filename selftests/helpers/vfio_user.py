# SPDX-License-Identifier: GPL-2.0
"""A user-space driver, over VFIO, for things that no kernel driver does.

usage: vfio_user.py edu ADDRESS     copy through an edu device by DMA
       vfio_user.py xhci ADDRESS    raise each of an xHCI's MSI vectors, and
                                    print the ones that then arrive
       vfio_user.py nvme ADDRESS TARGET
                                    move 64 KiB from BAR 0 of TARGET to the
                                    drive, and from there to another part of it
       vfio_user.py nvme-queues ADDRESS TARGET
                                    the same, with the I/O queues in that BAR
       vfio_user.py recovers ADDRESS
                                    await an error event, and the device
       vfio_user.py nvme-recovers ADDRESS TARGET
                                    that between nvme's mapping and its I/O
"""

import contextlib
import ctypes
import fcntl
import mmap
import os
import select
import signal
import struct
import sys
import time

SET_IOMMU, SET_CONTAINER, GET_DEVICE_FD = 0x3b66, 0x3b68, 0x3b6a
GET_REGION_INFO, GET_IRQ_INFO, SET_IRQS = 0x3b6c, 0x3b6d, 0x3b6e
MAP_DMA = 0x3b71
TYPE1V2, CONFIG_REGION, MSI_INDEX, EVENTFD_TRIGGER = 3, 7, 1, 0x24
ERROR_INDEX = 3
IOVA, PEER_IOVA = 0x100000, 0x200000000


class Device:
    def __init__(self, address):
        group = os.readlink(f"/sys/bus/pci/devices/{address}/iommu_group")
        self.container = container = os.open("/dev/vfio/vfio", os.O_RDWR)
        group = os.open(f"/dev/vfio/{os.path.basename(group)}", os.O_RDWR)
        fcntl.ioctl(group, SET_CONTAINER, struct.pack("i", container))
        fcntl.ioctl(container, SET_IOMMU, TYPE1V2)
        self.fd = fcntl.ioctl(group, GET_DEVICE_FD,
                              bytearray(address.encode() + b"\0"))
        self.ram = mmap.mmap(-1, 1 << 16)
        self.map(self.ram, IOVA)
        self.bar = self.region(0)
        self.enable()

    def enable(self):
        os.pwrite(self.fd, struct.pack("H", 6), self.region(CONFIG_REGION) + 4)

    def map(self, memory, iova):
        start = ctypes.addressof(ctypes.c_char.from_buffer(memory))
        fcntl.ioctl(self.container, MAP_DMA,
                    struct.pack("IIQQQ", 32, 3, start, iova, len(memory)))

    def region(self, index):
        info = fcntl.ioctl(self.fd, GET_REGION_INFO,
                           struct.pack("IIIIQQ", 32, 0, index, 0, 0, 0))
        return struct.unpack("IIIIQQ", info)[5]

    def read(self, offset):
        return struct.unpack("I", os.pread(self.fd, 4, self.bar + offset))[0]

    def write(self, offset, value):
        os.pwrite(self.fd, struct.pack("I", value), self.bar + offset)


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline


def edu(device):
    def transfer(source, destination, command):
        for offset, value in (0x80, source), (0x88, destination), (0x90, 64):
            device.write(offset, value)
        device.write(0x98, command)
        wait_until(lambda: not device.read(0x98) & 1)

    device.ram[:64] = os.urandom(64)
    transfer(IOVA, 0x40000, 1)
    transfer(0x40000, IOVA + 0x1000, 3)
    assert device.ram[0x1000:0x1040] == device.ram[:64]


def holds(device):
    signal.pause()


def recovers(device, *others):
    def answers(each):
        with contextlib.suppress(OSError):
            return os.pread(each.fd, 2, each.region(CONFIG_REGION) + 6)

    event = os.eventfd(0)
    fcntl.ioctl(device.fd, SET_IRQS, bytearray(struct.pack(
        "IIIIIi", 24, EVENTFD_TRIGGER, ERROR_INDEX, 0, 1, event)))
    identity = device.read(0)
    print("ready", flush=True)
    os.eventfd_read(event)
    print("error event", flush=True)
    for each in device, *others:
        wait_until(lambda: answers(each))
        each.enable()
    assert device.read(0) == identity


def xhci(device):
    info = fcntl.ioctl(device.fd, GET_IRQ_INFO,
                       struct.pack("IIII", 16, 0, MSI_INDEX, 0))
    events = [os.eventfd(0) for _ in range(struct.unpack("IIII", info)[3])]
    request = struct.pack(f"IIIII{len(events)}i", 20 + 4 * len(events),
                          EVENTFD_TRIGGER, MSI_INDEX, 0, len(events), *events)
    granted = fcntl.ioctl(device.fd, SET_IRQS, bytearray(request))
    if granted:
        sys.exit(f"only {granted} of {len(events)} vectors")

    # An interrupter fires when it is told that its event ring is not empty.
    ring = IOVA + 0x1000
    device.ram[:16] = struct.pack("QII", ring, 16, 0)
    device.write(device.read(0) & 0xff, 4)
    for vector in range(len(events)):
        interrupter = device.read(0x18) + 0x20 * (vector + 1)
        for offset, value in (8, 1), (16, IOVA), (20, 0), (0, 2), \
                (24, ring + 16 | 8), (28, 0):
            device.write(interrupter + offset, value)
        for event in select.select(events, [], [], 10)[0]:
            os.eventfd_read(event)
            print(events.index(event))


class Queues:
    """An NVMe submission queue and its completion queue, a page each."""

    def __init__(self, device, number, memory, offset, iova):
        self.device, self.number, self.memory = device, number, memory
        self.offset, self.iova, self.count = offset, iova + offset, 0
        memory[offset:offset + 0x2000] = bytes(0x2000)

    def run(self, opcode, namespace, iova, *dwords):
        at = self.offset + 64 * self.count
        self.memory[at:at + 64] = struct.pack(
            "<II16xQQ3I12x", opcode, namespace, iova, iova + 0x1000, *dwords)
        # The doorbell may take another way than the entry, so that must land.
        assert self.memory[at] == opcode
        at = self.offset + 0x1000 + 16 * self.count + 14
        self.count += 1
        self.device.write(0x1000 + 8 * self.number, self.count)
        wait_until(lambda: self.memory[at] & 1)
        assert self.memory[at:at + 2] == b"\1\0", self.memory[at:at + 2]


def nvme(device, target, queues_in_target=False, after_outage=False):
    size, last = 0x10000, 63
    target = Device(target)
    bar = mmap.mmap(target.fd, 4 * size, offset=target.bar)
    device.map(bar, PEER_IOVA)
    if after_outage:
        recovers(device, target)

    admin = Queues(device, 0, device.ram, 0, IOVA)
    for offset, value in (0x24, last << 16 | last), (0x28, IOVA), (0x2c, 0), \
            (0x30, IOVA + 0x1000), (0x34, 0), (0x14, 0x460001):
        device.write(offset, value)
    wait_until(lambda: device.read(0x1c) & 1)
    io = Queues(device, 1, bar, 2 * size, PEER_IOVA) if queues_in_target \
        else Queues(device, 1, device.ram, 0x2000, IOVA)
    admin.run(5, 0, io.iova + 0x1000, last << 16 | 1, 1, 0)
    admin.run(1, 0, io.iova, last << 16 | 1, 1 << 16 | 1, 0)

    pattern = os.urandom(size)
    bar[:2 * size] = pattern + bytes(size)
    assert bar[2 * size - 1] == 0  # the read makes the writes land
    for opcode, start in (1, 0), (2, size):
        for at in range(0, size, 0x2000):
            io.run(opcode, 1, PEER_IOVA + start + at, at // 512, 0, 15)
    assert bar[size:2 * size] == pattern


{"edu": edu, "holds": holds, "recovers": recovers, "xhci": xhci, "nvme": nvme,
 "nvme-queues": lambda *devices: nvme(*devices, True),
 "nvme-recovers": lambda *devices: nvme(*devices, after_outage=True)
 }[sys.argv[1]](Device(sys.argv[2]), *sys.argv[3:])

# SPDX-License-Identifier: GPL-2.0
"""A user-space driver, over VFIO, for two things that no kernel driver does.

usage: vfio_user.py edu ADDRESS     copy through an edu device by DMA
       vfio_user.py xhci ADDRESS    raise each of an xHCI's MSI vectors, and
                                    print the ones that then arrive
"""

import ctypes
import fcntl
import mmap
import os
import select
import struct
import sys
import time

SET_IOMMU, SET_CONTAINER, GET_DEVICE_FD = 0x3b66, 0x3b68, 0x3b6a
GET_REGION_INFO, GET_IRQ_INFO, SET_IRQS = 0x3b6c, 0x3b6d, 0x3b6e
MAP_DMA = 0x3b71
TYPE1V2, CONFIG_REGION, MSI_INDEX, EVENTFD_TRIGGER = 3, 7, 1, 0x24
IOVA = 0x100000


class Device:
    def __init__(self, address):
        group = os.readlink(f"/sys/bus/pci/devices/{address}/iommu_group")
        container = os.open("/dev/vfio/vfio", os.O_RDWR)
        group = os.open(f"/dev/vfio/{os.path.basename(group)}", os.O_RDWR)
        fcntl.ioctl(group, SET_CONTAINER, struct.pack("i", container))
        fcntl.ioctl(container, SET_IOMMU, TYPE1V2)
        self.fd = fcntl.ioctl(group, GET_DEVICE_FD,
                              bytearray(address.encode() + b"\0"))
        self.ram = mmap.mmap(-1, 1 << 16)
        start = ctypes.addressof(ctypes.c_char.from_buffer(self.ram))
        fcntl.ioctl(container, MAP_DMA,
                    struct.pack("IIQQQ", 32, 3, start, IOVA, len(self.ram)))
        self.bar = self.region(0)
        os.pwrite(self.fd, struct.pack("H", 6), self.region(CONFIG_REGION) + 4)

    def region(self, index):
        info = fcntl.ioctl(self.fd, GET_REGION_INFO,
                           struct.pack("IIIIQQ", 32, 0, index, 0, 0, 0))
        return struct.unpack("IIIIQQ", info)[5]

    def read(self, offset):
        return struct.unpack("I", os.pread(self.fd, 4, self.bar + offset))[0]

    def write(self, offset, value):
        os.pwrite(self.fd, struct.pack("I", value), self.bar + offset)


def edu(device):
    def transfer(source, destination, command):
        for offset, value in (0x80, source), (0x88, destination), (0x90, 64):
            device.write(offset, value)
        device.write(0x98, command)
        deadline = time.monotonic() + 10
        while device.read(0x98) & 1:
            assert time.monotonic() < deadline

    device.ram[:64] = os.urandom(64)
    transfer(IOVA, 0x40000, 1)
    transfer(0x40000, IOVA + 0x1000, 3)
    assert device.ram[0x1000:0x1040] == device.ram[:64]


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


{"edu": edu, "xhci": xhci}[sys.argv[1]](Device(sys.argv[2]))

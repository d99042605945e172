# SPDX-License-Identifier: GPL-2.0
"""Put one wrong message into the peer's ring, behind this node's modules.

usage: rogue_peer.py NTB_ADDRESS KIND

It takes the epoch and the loan from the last real messages, and
rings the doorbell as Intel's NTB has it. The modules' own next message is then
out of sequence.
"""

import ctypes
import mmap
import struct
import sys
import zlib

PRODUCED, RING, SLOTS, DOORBELL = 1, 0x2000 // 8, 128, 0x100
LINK, LENDER, BORROWER, NVME = range(4)
HELLO, IMPORT, RELEASE = 1, 4, 5
BORROW, MAP, RETURN, VECTOR_ADD, VECTOR_DEL = 2, 3, 5, 8, 9
ROUTE, EXPORT, PLACE = 10, 13, 18
OFFER = 1
JOIN, QUEUE = 1, 2
MIB = 1 << 20


def bar(number, size):
    with open(f"/sys/bus/pci/devices/{sys.argv[1]}/resource{number}",
              "r+b") as resource:
        return mmap.mmap(resource.fileno(), size)


control = (ctypes.c_uint64 * 0x2000).from_buffer(bar(2, 0x10000))
stamp = control[PRODUCED]
count = stamp & 0xffffffff


def sent(number):
    start = RING + number % SLOTS * 32
    return struct.pack("32Q", *(control[start + i] for i in range(32)))


last = sent(count - 1)
epoch = struct.unpack_from("Q", last)[0]


def last_body(service, kind):
    return next(each[24:] for each in map(sent, range(count - 1, -1, -1))
                if each[17:19] == bytes([service, kind]))


def message(service, kind, body=b"", epoch=epoch):
    def packed(crc):
        return struct.pack("QIIxBBxI232s", epoch, count, 0, service, kind, crc,
                           body)

    return packed(zlib.crc32(packed(0)))


def loan():
    return last_body(LENDER, BORROW)[:8]


def target(offset, size, devfn=0):
    """Part of BAR 0, to be written."""
    return loan() + struct.pack("QQBBB5x", offset, size, devfn, 0, 2)


def route(*place):
    return message(LENDER, ROUTE,
                   loan() + struct.pack("QQ", MIB, 0) + target(*place))


def vector(kind, signal):
    """The only one of a block of MSIs."""
    return message(LENDER, kind, loan() + struct.pack("BBHH", 0, 1, 0, signal))


def queue(index):
    shared = last_body(NVME, JOIN)[:8]
    return message(NVME, QUEUE,
                   shared + struct.pack("QQIIH", 0, 0, 0, 0, index))


wrong = {
    "stale": lambda: message(LINK, HELLO, epoch=epoch ^ 1),
    "replayed": lambda: last,
    "type": lambda: message(LENDER, 99),
    "second-hello": lambda: message(LINK, HELLO),
    "import-control": lambda: message(LINK, IMPORT,
                                      struct.pack("QQ", 0, 4096)),
    "release-other": lambda: message(LINK, RELEASE,
                                     struct.pack("QQ", 1 << 30, 4096)),
    "offer-address": lambda: message(BORROWER, OFFER,
                                     struct.pack("Q", 1 << 60)),
    "place-ticket": lambda: message(LENDER, PLACE),
    "borrow-again": lambda: message(LENDER, BORROW, last_body(LENDER, BORROW)),
    "map-again": lambda: message(LENDER, MAP, last_body(LENDER, MAP)[:16] +
                                 struct.pack("QQ", 1 << 30, MIB)),
    "vector-add": lambda: vector(VECTOR_ADD, 0),
    "vector-signal": lambda: vector(VECTOR_ADD, 1024),
    "vector-del": lambda: vector(VECTOR_DEL, 0),
    "route-size": lambda: route(MIB - 4096, 8192),
    "route-offset": lambda: route(2 * MIB, 4096),
    "route-function": lambda: route(0, 4096, 1),
    "export-size": lambda: message(LENDER, EXPORT, target(MIB - 4096, 8192)),
    "join-queues": lambda: message(
        NVME, JOIN, struct.pack("4QH", 1, 0, 1 << 30, 1 << 30, 33)),
    "join-unasked": lambda: message(
        NVME, JOIN,
        struct.pack("4QH6xBB", 1, 0x100, 1 << 30, 1 << 21, 1, 1, 1)),
    "queue-index": lambda: queue(31),
    "queue-again": lambda: queue(0),
    "overrun": lambda: message(LENDER, RETURN),
}[sys.argv[2]]()

start = RING + count % SLOTS * 32
for i, word in enumerate(struct.unpack("32Q", wrong)):
    control[start + i] = word
control[PRODUCED] = stamp + (SLOTS + 1 if sys.argv[2] == "overrun" else 1)
ctypes.c_uint32.from_buffer(bar(0, 0x1000), DOORBELL).value = 1

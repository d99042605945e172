# SPDX-License-Identifier: GPL-2.0
"""Send each changing netlink command past the tools; print the ACKs' errnos.

usage: raw_request.py NODE ADDRESS
"""

import errno
import socket
import struct
import sys

NETLINK_GENERIC, NLMSG_ERROR, REQUEST_AND_ACK = 16, 2, 5
CONTROLLER, GET_FAMILY, FAMILY_ID, FAMILY_NAME = 16, 3, 1, 2


def string(kind, text):
    data = text.encode() + b"\0"
    return (struct.pack("HH", 4 + len(data), kind) + data
            + bytes(-len(data) % 4))


def ask(family, command, attributes):
    """Return the messages up to the ACK, and the ACK's errno."""
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW,
                       NETLINK_GENERIC) as link:
        link.send(struct.pack("IHHIIBBH", 20 + len(attributes), family,
                              REQUEST_AND_ACK, 1, 0, command, 1, 0)
                  + attributes)
        replies = []
        while True:
            reply = link.recv(65536)
            if struct.unpack_from("H", reply, 4)[0] == NLMSG_ERROR:
                return replies, -struct.unpack_from("i", reply, 16)[0]
            replies.append(reply)


def family_id(name):
    (reply,), _ = ask(CONTROLLER, GET_FAMILY, string(FAMILY_NAME, name))
    offset = 20
    while True:
        length, kind, value = struct.unpack_from("HHH", reply, offset)
        if kind == FAMILY_ID:
            return value
        offset += length + -length % 4


def main(node, address):
    # The numbers are ABI: see kernel/include/uapi/linux/.
    lender = family_id("smartio-lend"), string(2, address)
    borrower = (family_id("smartio-borrow"),
                string(2, node) + string(3, address))
    for name, (family, attributes), command in [
            ("offer-add", lender, 2), ("offer-del", lender, 3),
            ("reclaim", lender, 4), ("borrow", borrower, 2),
            ("return", borrower, 3)]:
        _, error = ask(family, command, attributes)
        print(name, errno.errorcode.get(error, "accepted"))


main(*sys.argv[1:])

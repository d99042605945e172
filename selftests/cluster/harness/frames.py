# SPDX-License-Identifier: GPL-2.0
"""The protocol between a client, a node's supervisor and the node's agent.

A frame is three little-endian 32-bit words (type, boot, job) and its data,
delimited and escaped as in SLIP, so that the stream recovers from a reset in
mid-frame.  The agent picks a boot number and ignores frames with any other.
A client's connection is one job; the supervisor fills in both numbers.
"""

import struct

(
    ALIVE,          # every second; holds the boot script's status once known
    RUN,            # a command line
    RUN_TTY,        # likewise, on a terminal
    STDIN,          # at most STDIN_CHUNK bytes; none for the end
    STDIN_TAKEN,    # the next chunk may follow
    STDOUT,
    STDERR,
    EXIT,           # one byte of status
    HANG_UP,        # the client has gone: kill the job
    PAUSE,          # the client is slow: hold the job's output back
    RESUME,
    RESIZE,         # a struct winsize
    # Between client and supervisor only:
    STATUS,         # answered with the last ALIVE
    ERROR,          # why the node cannot run the job
) = range(14)

STDIN_CHUNK = 4096
_HEADER = struct.Struct("<III")
_END, _ESCAPE = b"\xc0", b"\xdb"

Frame = tuple[int, int, int, bytes]


def encode(kind: int, data: bytes = b"", boot: int = 0, job: int = 0) -> bytes:
    body = (_HEADER.pack(kind, boot, job) + data).replace(_ESCAPE, b"\xdb\xdd")
    return _END + body.replace(_END, b"\xdb\xdc") + _END


class Decoder:
    def __init__(self) -> None:
        self._rest = b""

    def feed(self, data: bytes) -> list[Frame]:
        *whole, self._rest = (self._rest + data).split(_END)
        frames = []
        for body in whole:
            body = body.replace(b"\xdb\xdc", _END)
            body = body.replace(b"\xdb\xdd", _ESCAPE)
            if len(body) >= _HEADER.size:
                kind, boot, job = _HEADER.unpack_from(body)
                frames.append((kind, boot, job, body[_HEADER.size:]))
        return frames

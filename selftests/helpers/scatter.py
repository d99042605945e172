# SPDX-License-Identifier: GPL-2.0
"""Direct I/O with awkward scatter lists, checked against plain reads.

usage: scatter.py DISK BLOCK_SIZE
"""

import mmap
import os
import random
import sys

PAGE = 4096
SLOT = 3 << 20


def pieces(memory: mmap.mmap, block: int) -> list[memoryview]:
    """Return buffers that begin anywhere in a page. Some adjoin the last."""
    views, end = [], 0
    for _ in range(random.randint(1, 5)):
        size = block * random.choice(
            [1, 2, 3, 8, 9, 17, (1 << 20) // block, (2 << 20) // block + 1])
        start = end + random.choice([0, 4, 512, PAGE - 4, -end % PAGE + PAGE])
        end = start + size
        views.append(memoryview(memory)[start:end])
    return views


def main(path: str, block: int) -> None:
    random.seed(1)
    disk = os.open(path, os.O_RDWR | os.O_DIRECT)
    memory, plain = mmap.mmap(-1, 5 * SLOT), mmap.mmap(-1, 5 * SLOT)
    for _ in range(12):
        views, offset = pieces(memory, block), block * random.randrange(999)
        for view in views:
            view[:] = random.randbytes(len(view))
        data = b"".join(views)
        assert os.pwritev(disk, views, offset) == len(data)

        whole = memoryview(plain)[:len(data)]
        assert os.preadv(disk, [whole], offset) == len(data)
        assert bytes(whole) == data

        # A read fills its buffers, and nothing between them.
        before = memory[:]
        for view in views:
            view[:] = bytes(len(view))
        assert os.preadv(disk, views, offset) == len(data)
        assert memory[:] == before


main(sys.argv[1], int(sys.argv[2]))

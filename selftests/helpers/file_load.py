# SPDX-License-Identifier: GPL-2.0
"""Write, flush and read back files in FOLDER, until FOLDER.stop exists.

usage: file_load.py FOLDER

It prints a line for each round. One file stays open throughout, and the
others are replaced by renaming, which keeps the journal busy.
"""

import os
import sys

FILES, SIZE = 16, 48 << 10
folder = sys.argv[1]
contents = {}


def verify(fd, expected):
    os.posix_fadvise(fd, 0, 0, os.POSIX_FADV_DONTNEED)
    assert os.pread(fd, len(expected) + 1, 0) == expected, "wrong data"


def verify_file(name):
    with open(name, "rb") as file:
        verify(file.fileno(), contents[name])


def store(fd):
    data = os.urandom(SIZE)
    assert os.pwrite(fd, data, 0) == SIZE
    os.fsync(fd)
    return data


# The test's own commands go first.
os.nice(19)
kept = os.open(f"{folder}/kept", os.O_RDWR | os.O_CREAT)
while not os.path.exists(f"{folder}.stop"):
    verify(kept, store(kept))
    name = f"{folder}/{os.urandom(1)[0] % FILES}"
    with open(f"{folder}/new", "wb") as file:
        contents[name] = store(file.fileno())
    os.rename(f"{folder}/new", name)
    verify_file(list(contents)[os.urandom(1)[0] % len(contents)])
    print("verified", flush=True)
for name in contents:
    verify_file(name)

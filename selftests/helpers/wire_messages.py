# SPDX-License-Identifier: GPL-2.0
"""Make messages for wire_feed, and judge how far they got.

usage: wire_messages.py make SEED COUNT SERVICE... [ADDRESS...]
       wire_messages.py judge MISSES <COUNTS

The types and their layouts are read from the kernel's headers, so a new
message is fuzzed as soon as it exists. Most fields are plausible, by their
names, so that a message passes all checks but one or two.
"""

import collections
import random
import re
import struct
import sys
from pathlib import Path

HEADERS = Path(__file__).resolve().parents[2] / "kernel/include/smartio"
# The others contain a path.
TEXT = "".join(path.read_text() for path in sorted(
    HEADERS.glob("wire_*.h"),
    key=lambda path: (path.stem != "wire_path", path)))
SERVICES = ["link", "lender", "borrower", "nvme", "trial"]
WIDTHS = {"u8": 1, "char": 1, "__le16": 2, "__le32": 4, "__le64": 8}
RIGHT_LOAN, WRONG_LOAN, PEERS_BOOT_ID = range(0x4c4956454c495600,
                                              0x4c4956454c495603)
KIB, MIB, GIB = 2**10, 2**20, 2**30

# unit/wire_fuzz.c has the rest of the link's own.
LINK_TYPES = {"IMPORT", "RELEASE", "BLANK"}
# These leave no loan for the others to be about, so they come last.
ENDINGS = {"RETURN", "FENCED", "SETTLED", "RECALL", "ERROR", "LEAVE", "ENDED",
           "SUSPEND", "SUSPENDED", "RESUME", "REJOIN", "RESTATED"}
# Chance does not get these accepted. unit/wire_fuzz.c goes deep into the first
# four, and the others must match a value or a moment that the kernel chooses.
HARD = {"GRANT", "FUNCTION", "CONFIG", "HOLE", "MESSAGE", "PROBE", "DROPPED",
        "STARTED", "RESUME", "REJOIN", "RESTATED"}

PLAUSIBLE = {
    "loan": [RIGHT_LOAN] * 7 + [WRONG_LOAN],
    "boot_id": [PEERS_BOOT_ID],
    ".*_addr": [2 * MIB, 4 * MIB, 6 * MIB, 4 * GIB],
    "window_offset|doorbells_offset": [64 * MIB, 66 * MIB, 128 * MIB],
    "size": [4 * KIB, 64 * KIB, MIB, 2 * MIB],
    ".*offset": [0, 0, 64 * KIB],
    "doorbells_size|max_transfer|blocks|sectors": [4 * KIB, 128 * KIB],
    "doorbell_stride|entries": [4, 64],
    "block_shift": [9, 12],
    "metadata_size|pi_size": [0, 8, 8],
    "opcode": [0x02, 0x06, 0x0a, 0x0d, 0x0e, 0x11, 0x15],
    "options": [0, 1, 0x100, 0x101, 0x500],
    "section_size": [MIB],
    "speed|width": [1, 4],
    "address_bits": [39, 48],
    "devfn|bar|probe_bar|reserved.*": [0],
    "key|index|signal|partition|msi_count": [0, 0, 1, 2],
    "queues|queue_ids|functions|count|namespace|access": [1, 1, 2],
    "flags": [*range(4), *range(8)],
    "ticket|id": range(1, 9),
    ".*": range(4),
}


def read_types():
    types = {}
    for number, service in enumerate(SERVICES):
        body = re.search(rf"enum wire_{service}_type {{(.*?)}}", TEXT, re.S)
        lines = re.findall(r"^\tWIRE_(?:LINK_|NVME_|TRIAL_)?(\w+)(.*)",
                           body[1], re.M)
        for code, (name, rest) in enumerate(lines, 1):
            layout = re.search(r"struct (\w+)", rest)
            if service != "link" or name in LINK_TYPES:
                types[number, code] = name, layout and layout[1]
    types[SERVICES.index("lender"), 0] = "MAILBOX", None
    types[SERVICES.index("trial"), 0] = "QUESTION", None
    return types


def constant(word):
    return int(word if word.isdigit() else
               re.search(rf"#define {word}\s+(\d+)", TEXT)[1])


def read_layouts():
    """Each struct as a list of (name, width in bytes)."""
    layouts = {"smartio_error": [("reason", 2)] * 4 + [("value", 1)] * 216,
               "nvme_command": [("opcode", 4), ("namespace", 4)]
               + [("reserved", 8)] * 4 + [("options", 4)] * 6}
    for name, body in re.findall(r"^struct (\w+) {(.*?)}", TEXT, re.M | re.S):
        if name in ("wire_control", "wire_message"):
            continue
        layouts[name] = [
            each for kind, field, count in re.findall(
                r"^\t(?:struct )?(\w+) (\w+)(?:\[(\w+)\])?;", body, re.M)
            for each in (layouts.get(kind) or [(field, WIDTHS[kind])])
            * constant(count or "1")]
    return layouts


TYPES, LAYOUTS = read_types(), read_layouts()


def odd_value(width):
    bit = 1 << random.randrange(8 * width)
    return random.choice([0, bit, bit - 1, bit + 1, -bit, -1,
                          random.getrandbits(64)]) % 256**width


def message(service, code, addresses, odds, **given):
    name, layout = TYPES[service, code]
    fields = LAYOUTS.get(layout, [])
    if name == "MAILBOX":
        fields = [("loan", 8), ("value", 4), ("where", 2), ("devfn", 2)]
        given["where"] = random.choice([1, 2, 4, 9, 10, 12]) << 12 | \
            random.randrange(0, 256, 4)
    elif name == "QUESTION":
        fields = [("question", 8), ("words", 4), ("pattern", 4)]
        given["question"] = random.randrange(5)
    elif name in ("BORROW", "JOIN"):
        given.setdefault("loan", random.randrange(1000, 1100))
    given.setdefault("address", random.choice(addresses))

    odd = random.sample(range(len(fields)), min(len(fields), odds))
    body = b"".join(
        (odd_value(width) if index in odd else given[field] if field in given
         else random.choice(next(values for names, values in PLAUSIBLE.items()
                                 if re.fullmatch(names, field)))
         ).to_bytes(width, "little")
        for index, (field, width) in enumerate(fields))
    if name == "EXPORT" and random.randrange(8):
        body = body[:-64] + b"node1"
    return struct.pack("17xBB5x232s", service, code, body)


def make(seed, count, *words):
    random.seed(seed)
    services = [SERVICES.index(word) for word in words if word in SERVICES]
    addresses = [int(word[5:7], 16) << 8 for word in words if ":" in word]
    codes = {name: key for key, (name, _) in TYPES.items()}
    chosen = [key for key in TYPES if key[0] in services]
    lasting = [key for key in chosen if TYPES[key][0] not in ENDINGS]
    write = sys.stdout.buffer.write

    def about_loan(name, **given):
        write(message(*codes[name], addresses, 0, loan=RIGHT_LOAN, **given))

    # What needs a loan in one state is not left to chance.
    if addresses:
        write(message(*codes["BORROW"], addresses[:1], 0, ticket=0, flags=4))
        for name in "VECTOR_ADD", "VECTOR_DEL":
            about_loan(name, msi_count=1, index=0)
        write(message(*codes["JOIN"], addresses[1:], 0, size=2 * MIB, flags=0,
                      loan=999))
    for left in range(int(count), 0, -1):
        if addresses and left == 2 * len(chosen):
            about_loan("TIMEOUT", seconds=600)
            about_loan("SUSPEND")
        key = random.choice(lasting if left > 2 * len(chosen) else chosen)
        write(message(*key, addresses or [0x100], random.choice([0, 0, 1, 2])))
    if addresses:
        write(message(*codes["JOIN"], addresses[1:], 0, size=2 * MIB, flags=0,
                      loan=998))
        about_loan("LEAVE")


def judge(misses):
    """With more types than that never accepted, it is not getting in."""
    totals = collections.defaultdict(lambda: [0] * 4)
    for line in sys.stdin:
        service, code, *counts = map(int, line.split())
        totals[service, code] = [sum(pair) for pair in
                                 zip(totals[service, code], counts)]
    missed = []
    for key, (name, _) in TYPES.items():
        print(SERVICES[key[0]], name, *totals[key])
        if not (sum(totals[key]) if name in HARD else totals[key][0]):
            missed.append(name)
    print("result:", sum(map(sum, totals.values())), "messages of",
          len(TYPES), "types")
    print("never accepted:", *missed)
    sys.exit(len(missed) > int(misses))


{"make": make, "judge": judge}[sys.argv[1]](*sys.argv[2:])

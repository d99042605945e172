# SPDX-License-Identifier: GPL-2.0
"""Borrow and return three nodes' drives, between random faults under I/O.

usage: soak.py SEED CYCLES FAULTS

Only node2 ever loses power, so that what the others leak adds up to the end.
The kernels need slub_debug=U,kmalloc-* to tell who has allocated what.
"""

import collections
import concurrent.futures
import random
import re
import sys
import time

from nodes import Node, cluster, wait_for, wait_for_resources

FORCE, NOW = 1, 2
DRIVE = "0000:01:00.0"
HEARTBEAT_TIMEOUT_MS = 2500
# What the rest of a kernel may keep: logs, caches, and partly used slabs.
SLACK_KIB = 1024

seed, cycle_count, fault_count = map(int, sys.argv[1:])
chance = random.Random(seed)
nodes = [Node(f"node{n}") for n in range(3)]
flushed = dict.fromkeys(nodes, 0)   # the last number on each node's drive


def drive_of(node):
    return f"{node.name}/{DRIVE}"


def other_than(node):
    return chance.choice([each for each in nodes if each is not node])


def lend(node):
    """storm.sh has the loans that wait."""
    node.shell(f"smartio-lend {DRIVE} --reconnect-timeout 0")


def set_up(node):
    node.write("/sys/module/ntb_map/parameters/heartbeat_timeout_ms",
               HEARTBEAT_TIMEOUT_MS)
    lend(node)


def memory(node):
    """The modules' own objects, and all kernel memory that cannot be freed."""
    node.shell("echo 3 >/proc/sys/vm/drop_caches; sleep 1; "
               "echo 1 | tee /sys/kernel/slab/*/shrink")
    text = node.shell("cat /sys/kernel/debug/slab/kmalloc-*/alloc_traces "
                      "/proc/meminfo")
    ours = re.findall(r"^ *(\d+) \S+ \[(?:ntb_map|smartio_\w+)\]", text, re.M)
    sizes = re.findall(r"^(?:SUnreclaim|VmallocUsed|SecPageTables|Percpu): +"
                       r"(\d+)", text, re.M)
    assert ours and len(sizes) == 4
    return sum(map(int, ours)), sum(map(int, sizes))


def run_cycles(count):
    """Each node borrows from a neighbour, all at the same time."""
    def cycle(index):
        lender, share = nodes[(index + turn) % 3], (count + index) // 3
        if share:
            flushed[lender] = nodes[index].cycles(drive_of(lender),
                                                  flushed[lender], share)

    turn = chance.choice([1, 2])
    with concurrent.futures.ThreadPoolExecutor() as pool:
        list(pool.map(cycle, range(3)))


# A fault hits a lender or its borrower. It yields the links or lenders whose
# loans must end, and the node that is away. Then it is repaired.

def links_of(node):
    return [{node, each} for each in nodes if each is not node]


def cut(lender, borrower):
    cluster("cut", lender.name, borrower.name)
    yield [{lender, borrower}], None
    cluster("mend", lender.name, borrower.name)


def freeze(lender, borrower):
    node = chance.choice([lender, borrower])
    cluster("freeze", node.name)
    yield links_of(node), node
    cluster("thaw", node.name)


def stall(lender, borrower):
    node = chance.choice([lender, borrower])
    cluster("freeze", node.name)
    time.sleep(0.3)
    cluster("thaw", node.name)
    yield [], None


def reclaim(lender, borrower):
    lender.call("reclaim", DRIVE, NOW)
    yield [lender], None


def stop(lender, borrower):
    lender.call("stop", DRIVE, FORCE | NOW)
    yield [lender], None
    lend(lender)


def remove(lender, borrower):
    lender.write(f"/sys/bus/pci/devices/{DRIVE}/remove", 1)
    yield [lender], None
    lender.write("/sys/bus/pci/rescan", 1)
    lend(lender)


def unload(lender, borrower):
    node = chance.choice([lender, borrower])
    driver = node.shell("cd /sys/module && echo ntb_hw_*").strip()
    node.shell(f"rmmod {driver}")
    yield links_of(node), None
    node.shell(f"modprobe {driver}")


def power(lender, borrower):
    node = nodes[2]
    cluster("kill", node.name)
    yield links_of(node), node
    node.agent.wait()
    cluster("reboot", node.name)
    node.connect()
    set_up(node)


FAULTS = {cut: 30, freeze: 15, stall: 10, reclaim: 10, stop: 10, remove: 10,
          unload: 10, power: 5}


def run_fault(fault):
    def progress(lender, stop=False):
        flushed[lender], error = loans[lender].load_state(drive_of(lender),
                                                          stop)
        return error

    def goes_on(lender):
        goal = flushed[lender] + 4
        wait_for("I/O", lambda: progress(lender) or flushed[lender] > goal)
        assert not progress(lender), (drive_of(lender), progress(lender))

    loans = {lender: other_than(lender) for lender in nodes}
    for lender, borrower in loans.items():
        borrower.load_start(drive_of(lender), flushed[lender])
    for lender in nodes:
        goes_on(lender)

    lender = chance.choice(nodes)
    steps = fault(lender, loans[lender])
    hit, absent = next(steps)
    lost = [each for each in nodes
            if each in hit or {each, loans[each]} in hit]
    for each in lost:
        if loans[each] is not absent:
            wait_for("I/O error", lambda: progress(each))
        if each is not absent:
            wait_for("end of the loan", lambda: ["lent", DRIVE] not in
                     each.listing("offer", "address"))
    next(steps, None)

    for each in nodes:
        if each not in lost:
            progress(each)
            goes_on(each)
            assert not progress(each, stop=True)
            loans[each].call("return", drive_of(each), 0)
        elif fault is not power or loans[each] is not absent:
            wait_for("I/O error", lambda: progress(each))
        else:
            # How far a dead node got is not known, so start the numbers anew.
            flushed[each] = 0
    wait_for_resources(before)


for node in nodes:
    set_up(node)
wait_for("offers", lambda: all(len(node.listing("device")) == 2
                               for node in nodes))
before = {node: node.resources() for node in nodes}

# Each kind once, so that what a kernel allocates at first use is behind us.
for fault in FAULTS:
    run_cycles(3)
    run_fault(fault)
first = [memory(node) for node in nodes[:2]]

started, seen = time.monotonic(), collections.Counter()
for index in range(fault_count):
    fault = chance.choices(list(FAULTS), list(FAULTS.values()))[0]
    print(index, fault.__name__, flush=True)
    run_cycles((cycle_count + index) // fault_count)
    run_fault(fault)
    seen[fault.__name__] += 1

print(f"result: seed {seed}, {cycle_count} cycles and {fault_count} faults in "
      f"{time.monotonic() - started:.0f} s: {dict(seen.most_common())}")
for node, (objects, kib) in zip(nodes, first):
    now, (objects_now, kib_now) = node.resources(), memory(node)
    print(f"result: {node.name}: window {sum(x[2] for x in now['links'])}, "
          f"IRQs {now['irqs']}, IOMMU domains {now['domains']}, as before; "
          f"the modules' objects {objects} -> {objects_now}; "
          f"kernel memory {kib} -> {kib_now} KiB")
    assert objects_now == objects and kib_now < kib + SLACK_KIB

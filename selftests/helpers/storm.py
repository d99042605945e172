# SPDX-License-Identifier: GPL-2.0
"""Random cuts, flaps and stalls, under the loads that storm.sh has started.

usage: storm.py SEED FAULTS SPARE

The spare device of node0 is borrowed and returned as faults strike. The
cluster is driven in this process, so that a fault can be aimed to a few
milliseconds.
"""

import collections
import contextlib
import random
import subprocess
import sys
import time
from argparse import Namespace

from nodes import CLUSTER, Node, wait_for, wait_for_resources

sys.path.append(str(CLUSTER.parent))
from harness import control, state  # noqa: E402

LOADS = "ext4", "xfs", "tcp"
NAMES = ["node0", "node1"]
LINK = Namespace(ends=NAMES, link=None)

seed, count = map(int, sys.argv[1:3])
spare = sys.argv[3]
chance = random.Random(seed)
lender, borrower = map(Node, NAMES)


def pause(most):
    time.sleep(chance.uniform(0, most))


@contextlib.contextmanager
def then_logged(node, text):
    with open(state.file(node.name, "console"), "rb") as console:
        console.seek(0, 2)
        yield
        seen, deadline = b"", time.monotonic() + 60
        while text.encode() not in seen:
            assert time.monotonic() < deadline, f"{node.name}: no '{text}'"
            seen += console.read()
            time.sleep(0.002)


@contextlib.contextmanager
def frozen():
    node = Namespace(node=chance.choice(NAMES))
    control.freeze(node)
    yield
    control.thaw(node)


def cut(most=3):
    control.cut(LINK)
    pause(most)
    control.mend(LINK)


def flap():
    for _ in range(chance.randint(1, 5)):
        cut(0.02)
        pause(0.05)


def stall():
    """A third of them outlast the heartbeats."""
    with frozen():
        pause(7.5)


def flap_in_stall():
    with frozen():
        cut(0.2)
        pause(1)


def cut_in_resume():
    """Before the drivers are restarted, since nvme cannot survive that."""
    with then_logged(borrower, "link to node0 is up"):
        cut(0.5)
    pause(0.4)
    cut(0.5)


def stall_in_resume():
    with then_logged(borrower, "restart after slot reset"):
        cut(0.5)
    stall()


def in_command(fault, node, cue, *words):
    """The command may fail, but not hang."""
    with then_logged(node, cue):
        command = subprocess.Popen([
            CLUSTER, "exec", borrower.name,
            "echo '<4>storm: a command' >/dev/kmsg; smartio-borrow", *words])
    pause(0.4)
    fault()
    assert command.wait(180) in (0, 1)


def spare_is(*states):
    return any([each, spare] in borrower.listing("device", "address")
               for each in states)


def in_probe():
    in_command(chance.choice([cut, flap, stall]), lender, "lent to node1",
               f"node0/{spare}")
    recover()
    wait_for("end of the borrow", lambda: spare_is("available", "borrowed"))
    if spare_is("borrowed"):
        borrower.call("return", f"node0/{spare}", 0)


def in_return():
    borrower.shell(f"smartio-borrow node0/{spare}")
    in_command(chance.choice([cut, flap, stall]), borrower, "storm: a command",
               "return", f"node0/{spare}")


FAULTS = {cut: 5, flap: 4, stall: 3, flap_in_stall: 2, cut_in_resume: 2,
          stall_in_resume: 1, in_probe: 2, in_return: 2}


def rounds():
    def of(load):
        lines = borrower.read(f"/tmp/{load}.log")
        assert not lines.replace("verified\n", ""), f"{load}: {lines[-500:]}"
        return lines.count("\n")
    return [of(load) for load in LOADS]


def recover():
    """A round may have been under way, so each load has to end two."""
    then = rounds()
    wait_for("progress", lambda: all(
        now >= old + 2 for now, old in zip(rounds(), then)), 120)
    wait_for("resume", lambda: ["suspended"] not in borrower.listing("device"))


before = {node: node.resources() for node in (lender, borrower)}
started, seen = time.monotonic(), collections.Counter()
for index in range(count):
    fault = chance.choices(list(FAULTS), list(FAULTS.values()))[0]
    print(index, fault.__name__, flush=True)
    fault()
    recover()
    wait_for_resources(before)
    seen[fault.__name__] += 1
print(f"result: seed {seed}, {count} faults in "
      f"{time.monotonic() - started:.0f} s: {dict(seen.most_common())}")
print("result: verified rounds:", dict(zip(LOADS, rounds())))

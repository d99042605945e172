# SPDX-License-Identifier: GPL-2.0
"""Fail, one at a time, each allocation that a module makes during a command.

usage: fail_each.py lend|borrow|share|join|lease|erase ADDRESS NODE MODULE

That is the module's own allocations, and those of the kernel functions that it
calls, as far down as DEPTHS says. Further down is the PCI core's device_add(),
whose failure the core itself only warns about.
"""

import collections
import itertools
import sys

from nodes import Node, Refused, wait_for, wait_for_resources

DEPTHS = {"failslab": 6, "fail_page_alloc": 12}     # stack frames

command, address, victim, module = sys.argv[1:]
if command in ("share", "join"):
    # Each of a queue's many pages would fail alike.
    del DEPTHS["fail_page_alloc"]
lender, borrower = Node("node0"), Node("node1")
victim = {"node0": lender, "node1": borrower}[victim]
remote = f"{lender.name}/{address}"


class Injector:
    """The kernel fails an allocation when its count, which cannot be read or
    reset, is a multiple of the interval. So the node keeps it in a file."""

    def __init__(self, kind):
        self.at, self.memo = f"/sys/kernel/debug/{kind}", f"/tmp/{kind}.count"
        self.count = int(victim.shell(f"cat {self.memo} 2>&- || echo 0"))
        start = int(victim.read(f"/sys/module/{module}/sections/.text"), 16)
        lines = victim.shell(f"grep -w {module}] /proc/kallsyms").splitlines()
        end = max(int(line.split()[0], 16) for line in lines
                  if line.split()[1] in "tT")
        self.text = start, end | 0xfff
        self.set(ignore_gfp_wait="N", verbose=0)
        if kind == "fail_page_alloc":
            self.set(ignore_gfp_highmem="N", min_order=0)
        self.set(stacktrace_depth=DEPTHS[kind])

    def set(self, **values):
        for name, value in values.items():
            victim.write(f"{self.at}/{name.replace('_', '-')}", value)

    def arm(self, nth):
        # An interval of 1 is not counted.
        self.count += nth if self.count + nth > 1 else 0
        self.set(require_start=self.text[0], require_end=self.text[1],
                 interval=self.count, times=1, probability=100)

    def fired(self):
        return int(victim.read(f"{self.at}/times")) == 0

    def disarm(self):
        self.set(probability=0)
        return self.fired()

    def run_out(self):
        """Let it fire on the agent, so that the count is known again. The
        module may never allocate again: its pages are mostly new slabs."""
        self.set(task_filter="Y", require_start=0, require_end=2**64 - 1,
                 probability=100)
        try:
            wait_for("failure", lambda: victim.allocate() or self.fired())
        finally:
            self.set(probability=0, task_filter="N")
        victim.write(self.memo, self.count)


def undo(node, *words):
    """The allocation that fails may be one of these commands' own."""
    try:
        node.call(*words)
    except Refused as error:
        print(f"{words[0]}: {error}")
        try:
            node.call(*words)
        except Refused as again:
            print(f"{words[0]}, again: {again}")


def prepare():
    """What comes before an attempt, with no allocation failing."""
    if command == "erase":
        assert not borrower.leave_mark(remote), "the last loan's data is there"


def attempt():
    """Do the command and take it back. Return how it went."""
    try:
        if command == "lend":
            lender.call("lend", address, None)
        elif command == "share":
            lender.share(address)
        elif command == "join":
            borrower.borrow(remote)
        elif command == "lease":
            borrower.lease(remote)
        elif command == "erase":
            borrower.call("return", remote, 0)
        else:
            shadow = borrower.borrow(remote, "none")
    except Refused as error:
        assert address in str(error), error
        if command == "erase":
            assert lender.listing("offer") == [["quarantined"]], error
            lender.call("reclaim", address, 0)
        return str(error).split(": ", 1)[1]

    if command in ("lend", "share"):
        wait_for("offer", lambda: ["available", address] in
                 borrower.listing("device", "address"))
        undo(lender, "stop", address, 0)
    elif command == "join":
        undo(borrower, "return", remote, 0)
    elif command == "borrow":
        assert borrower.read(f"/sys/bus/pci/devices/{shadow}/smartio_origin") \
            == remote + "\n"
        undo(borrower, "return", remote, 0)
    return "done"


before = {node: node.resources() for node in (lender, borrower)}
outcomes = collections.Counter()
for kind in DEPTHS:
    injector = Injector(kind)
    for nth in itertools.count(1):
        prepare()
        injector.arm(nth)
        outcome = attempt()
        if not injector.disarm():
            assert outcome == "done", outcome
            break
        print(kind, nth, outcome, flush=True)
        outcomes[outcome] += 1
        wait_for_resources(before)
    injector.run_out()

prepare()
assert attempt() == "done"
wait_for_resources(before)
refusals = outcomes.total() - outcomes["done"]
print(f"result: {outcomes.total()} allocations failed, {refusals} fatally")

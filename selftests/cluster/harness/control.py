# SPDX-License-Identifier: GPL-2.0
"""The commands that act on a running cluster: faults, counters and logs."""

import itertools
import json
import struct
import sys
from argparse import Namespace

from . import machine, power, qmp, remote, state
from .errors import Failure, Misuse

# The layout of struct ntb_stats
COUNTERS = ["reads", "posted_writes", "msis", "doorbells", "dma_bytes",
            "unsupported_requests", "completion_timeouts", "malformed_packets",
            "early_doorbells", "lost_writes", "dma_reads", "dma_read_bytes",
            "crossings"]


def _answers(node: str) -> bool:
    """Tell whether a node is in a state to bring its links up."""
    try:
        return remote.capture(node, "test -d /sys/module/ntb_map", 10)[0] == 0
    except remote.Unreachable:
        return False


def _set_cut(args: Namespace, is_cut: bool) -> None:
    ends = [state.check_node(node) for node in args.ends]
    if ends[0] == ends[1]:
        raise Misuse("a link joins two different nodes")
    if args.link is not None and args.link not in state.links():
        raise Misuse(f"there is no link {args.link}; the last is "
                     f"{state.links()[-1]}")
    for link in state.links() if args.link is None else [args.link]:
        # A node that starts later reads the mark.
        mark = state.file(state.link_name(ends[0], ends[1], link), "cut")
        if is_cut:
            mark.touch()
        else:
            mark.unlink(missing_ok=True)
        for node, peer in itertools.permutations(ends):
            if state.is_running(node):
                qmp.set_property(node, machine.ntb_path(peer, link), "cut",
                                 is_cut)


def _whole_links(node: str, peer: str) -> int:
    return sum(not state.file(state.link_name(node, peer, link),
                              "cut").exists() for link in state.links())


def cut(args: Namespace) -> None:
    _set_cut(args, True)


def mend(args: Namespace) -> None:
    _set_cut(args, False)


def freeze(args: Namespace) -> None:
    qmp.set_property(state.check_node(args.node), "/machine", "frozen", True)
    state.file(args.node, "frozen").touch()


def thaw(args: Namespace) -> None:
    qmp.set_property(state.check_node(args.node), "/machine", "frozen", False)
    state.file(args.node, "frozen").unlink(missing_ok=True)


def kill(args: Namespace) -> None:
    power.stop(state.check_node(args.node))


def reboot(args: Namespace) -> None:
    node, old_boot = state.check_node(args.node), 0
    console_start = state.file(node, "console").stat().st_size
    if args.qemu_args is not None:
        power.stop(node)
    if state.is_running(node):
        old_boot = remote.boot_state(node)[0]
        qmp.request(node, {"execute": "system_reset"})
        state.file(node, "frozen").unlink(missing_ok=True)
    else:
        power.start(node, args.qemu_args or "")
    power.wait_for_boot(node, old_boot, console_start)

    if not state.config()["bare"] and args.qemu_args is None:
        peers = [peer for peer in state.nodes() if peer != node
                 and _whole_links(node, peer) and _answers(peer)]
        for peer in peers:
            power.wait_for_links(node, [peer] * _whole_links(node, peer))
            power.wait_for_links(peer, [node] * _whole_links(node, peer))


def stats(args: Namespace) -> None:
    rows: list[dict[str, object]] = []
    for node, peer in itertools.permutations(state.nodes(), 2):
        links = [struct.unpack(f"={len(COUNTERS)}Q", state.file(
            state.numbered(f"{node}-{peer}", link), "stats").read_bytes())
            for link in state.links()]
        counts = [sum(counter) for counter in zip(*links)]
        rows.append(dict(zip(["from", "to", *COUNTERS],
                             [node, peer, *counts])))
    if args.json:
        print(json.dumps(rows, indent=2))
        return
    line = "{:6} {:6}" + "".join(f" {{:>{max(len(name), 10)}}}"
                                 for name in COUNTERS)
    print(line.format("from", "to", *COUNTERS).upper())
    for row in rows:
        print(line.format(*row.values()))


def console(args: Namespace) -> None:
    """Print the log, which outlives the cluster."""
    log = state.file(args.node, "console")
    if not log.exists():
        raise Failure(f"{state.check_node(args.node)} has no console log yet")
    sys.stdout.buffer.write(log.read_bytes().replace(b"\r\n", b"\n"))


def monitor(args: Namespace) -> None:
    node = state.check_node(args.node)
    try:
        message = json.loads(args.json)
    except ValueError as error:
        raise Misuse(f"the QMP command is not JSON: {error}") from None
    print(json.dumps(qmp.request(node, message)))

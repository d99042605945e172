# SPDX-License-Identifier: GPL-2.0
"""The command line."""

import argparse
import re
import signal
import sys
from typing import Callable

from . import archs, devices, machine, ntbs, programs, remote, state
from .errors import Failure, Misuse

KERNELS = list(dict.fromkeys(archs.X86.kernels + archs.ARM64.kernels))
IOMMUS = list(dict.fromkeys(archs.X86.iommus + archs.ARM64.iommus))
ROOTS = ["host", "debian", "installed", "release", "fleet"]


def _size(lowest: str, highest: str) -> Callable[[str], int]:
    def parse(text: str) -> int:
        found = re.fullmatch(r"(\d+)(?:([KMG])(?:iB)?)?", text, re.IGNORECASE)
        if not found:
            raise argparse.ArgumentTypeError(
                f"'{text}' is not a size such as 512M or 4GiB")
        return int(found[1]) << 10 * " KMG".index((found[2] or " ").upper())

    def size(text: str) -> int:
        if not parse(lowest) <= parse(text) <= parse(highest):
            raise argparse.ArgumentTypeError(
                f"'{text}' is not between {lowest} and {highest}")
        return parse(text)

    return size


def _count(lowest: int, highest: int) -> Callable[[str], int]:
    def count(text: str) -> int:
        if not text.isdecimal() or not lowest <= int(text) <= highest:
            raise argparse.ArgumentTypeError(
                f"'{text}' is not a number from {lowest} to {highest}")
        return int(text)

    return count


def _for_node(text: str) -> tuple[str, str]:
    node, _, value = text.partition(":")
    if not value:
        raise argparse.ArgumentTypeError(
            f"'{text}' lacks a node, as in node0:{text}")
    return node, value


def _per_node(choices: list[str]) -> Callable[[str], tuple[str, str]]:
    def choice(text: str) -> tuple[str, str]:
        node, _, value = text.rpartition(":")
        if value not in choices:
            raise argparse.ArgumentTypeError(
                f"'{value}' is not one of {', '.join(choices)}")
        return node, value

    return choice


def _add_up_options(up: argparse.ArgumentParser) -> None:
    add = up.add_argument
    add("--nodes", type=_count(2, machine.MAX_NODES), default=2, metavar="N",
        help="fully meshed (default 2)")
    add("--links", type=_count(1, machine.MAX_NTBS), default=1, metavar="N",
        help="between each two nodes (default 1)")
    add("--cpus", type=_count(1, 16), default=2, metavar="N",
        help="per node (default 2)")
    add("--memory", type=_size("256M", "256G"), default="1G", metavar="SIZE",
        help="per node (default 1G)")
    add("--window", type=_size("1M", "512G"), default="16G", metavar="SIZE",
        help="of each NTB's large window (default 16G)")
    add("--arch", type=_per_node(list(archs.ALL)), action="append", default=[],
        dest="archs", metavar="[NODE:]ARCH", help=", ".join(archs.ALL))
    add("--kernel", type=_per_node(KERNELS), action="append", default=[],
        dest="kernels", metavar="[NODE:]KERNEL", help=", ".join(KERNELS))
    add("--ntb", choices=list(ntbs.KINDS),
        help="default intel, or switchtec if a node is arm64")
    add("--single-window", action="store_true",
        help="give each Switchtec one window, of 32 MiB")
    add("--seed", type=_count(0, 2**31 - 1), default=1, metavar="N",
        help="chooses the writes that are slow or lost; 0 for none")
    add("--iommu", type=_per_node(IOMMUS), action="append", default=[],
        dest="iommus", metavar="[NODE:]IOMMU", help=", ".join(IOMMUS))
    add("--x2apic", action="store_true", help="have the IOMMUs support it")
    add("--switch", action="append", default=[], metavar="NODE",
        help="put its NTBs under a PCIe switch")
    add("--exact", action="store_true",
        help="have the far IOMMU translate every access")
    add("--device", type=_for_node, action="append", default=[],
        dest="devices", metavar="NODE:KIND", help=", ".join(devices.KINDS))
    add("--qemu-args", type=_for_node, action="append", default=[],
        metavar="NODE:ARGS", help="for that node's QEMU, split at spaces")
    add("--append", action="append", default=[], metavar="ARGS",
        help="for every node's kernel command line")
    add("--card-drivers", action="store_true",
        help="build the real GPU and RDMA drivers for the debug kernel too")
    add("--bare", action="store_true",
        help="neither build nor load the lending modules and tools")
    add("--root", choices=ROOTS, default="host",
        help="this machine's, or each node's own Debian with systemd, "
        "as the manual describes them")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="cluster", description="Run emulated hosts joined by NTBs.",
        epilog="State lives in $SMARTIO_CLUSTER, by default build/cluster.")
    verbs = parser.add_subparsers(dest="verb", required=True, metavar="VERB")

    def verb(name: str, text: str,
             node: bool = False) -> argparse.ArgumentParser:
        sub = verbs.add_parser(name, help=text, description=text)
        if node:
            sub.add_argument("node", metavar="NODE")
        return sub

    _add_up_options(verb("up", "build what is missing and boot the nodes"))
    verb("down", "end every node")
    sub = verb("exec", "run a shell command line as root", node=True)
    sub.add_argument("--stdin", action="store_true",
                     help="pass standard input on (give this before NODE)")
    sub.add_argument("command", nargs=argparse.REMAINDER, metavar="COMMAND")
    verb("shell", "open a root shell", node=True)
    for name, text in (("cut", "pull the cable between two nodes"),
                       ("mend", "plug it back in")):
        sub = verb(name, text)
        sub.add_argument("ends", nargs=2, metavar="NODE")
        sub.add_argument("--link", type=_count(0, machine.MAX_NTBS - 1),
                         metavar="K", help="counted from 0 (default all)")
    verb("freeze", "stop a node's CPUs, but not its devices", node=True)
    verb("thaw", "resume them", node=True)
    verb("kill", "cut a node's power", node=True)
    sub = verb("reboot", "reset a node, or start it after kill", node=True)
    sub.add_argument("--qemu-args", metavar="ARGS", help="cut its power, and "
                     "start it with these too; its links are not waited for")
    verb("stats", "count each link's traffic").add_argument(
        "--json", action="store_true")
    verb("console", "print a node's console log", node=True)
    verb("qmp", "send a command to a node's QEMU", node=True).add_argument(
        "json", metavar="JSON")
    sub = verb("build", "build QEMU and a kernel, and boot nothing")
    sub.add_argument("--kernel", choices=KERNELS, default="stock")
    sub.add_argument("--arch", choices=list(archs.ALL), default="x86")
    sub.add_argument("--root", choices=ROOTS, default="host")
    sub.add_argument("--update", action="store_true",
                     help="look for newer Debian versions first")
    sub = verb("path", "print where something is, building it if need be")
    sub.add_argument("what", choices=["source", "kdir", "symvers", "image",
                                      "qemu", "qemu-headers", "root", "exec",
                                      *programs.ALL])
    sub.add_argument("--root", choices=ROOTS[1:], default=argparse.SUPPRESS)
    sub.add_argument("--kernel", choices=KERNELS, default="stock")
    sub.add_argument("--arch", choices=list(archs.ALL), default="x86")
    return parser


def _dispatch(args: argparse.Namespace) -> int:
    if args.verb == "exec":
        if not args.command:
            raise Misuse("exec needs a command")
        remote.become(state.check_node(args.node), " ".join(args.command),
                      args.stdin)
    if args.verb == "shell":
        return remote.shell(state.check_node(args.node))

    # Imported late, since tests call exec hundreds of times.
    from . import control, lifecycle
    verbs = {"up": lifecycle.up, "down": lifecycle.down,
             "build": lifecycle.build, "path": lifecycle.path,
             "cut": control.cut, "mend": control.mend,
             "freeze": control.freeze, "thaw": control.thaw,
             "kill": control.kill, "reboot": control.reboot,
             "stats": control.stats, "console": control.console,
             "qmp": control.monitor}
    verbs[args.verb](args)
    return 0


def main() -> int:
    try:
        return _dispatch(_parser().parse_args())
    except BrokenPipeError:
        return 128 + signal.SIGPIPE
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except (Failure, OSError) as error:
        print(f"cluster: {error}", file=sys.stderr)
        return error.status if isinstance(error, Failure) else 1

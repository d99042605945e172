# SPDX-License-Identifier: GPL-2.0
"""The emulated clusters on which the measures run."""

import contextlib
import os
import shlex
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from hosts import BUILD, CLUSTER, HERE, Host, Rig, output
from loans import MANY

DRIVE, NIC, USB = "0000:01:00.0", "0000:02:00.0", "0000:03:00.0"
# The same on both hosts, on the root bus
VIRTIO_NET = "0000:00:05.0"
MTU = 9000
# QEMU offers offloads only with a tap. These lie in a network namespace that
# ends with the nodes, and so need no root.
WITH_TAPS = ["unshare", "--map-root-user", "--net", "sh", "-ec", f"""
    ip link add bridge0 up type bridge
    for tap in tap0 tap1; do
        ip tuntap add $tap mode tap
        ip link set $tap master bridge0 mtu {MTU} up
    done
    exec "$@"
    """, "sh"]
# For counting. Like a real drive, it answers after the system call has
# returned; an interrupt that lands within the call takes a shorter way out.
SLOW_DRIVE = ("node0:-drive id=slow,if=none,format=raw,file=null-co://,"
              "file.read-zeroes=on,file.latency-ns=500000 "
              "-device nvme,bus=spare,drive=slow,serial=slow")
# Or khugepaged would copy the agent's memory in the middle of a count.
QUIET = "--append transparent_hugepage=madvise"


def _network(folder: Path) -> list[str]:
    """It bypasses the IOMMU and has offloads, which is to its advantage."""
    return [f"node{end}:-netdev tap,id=peer,ifname=tap{end},script=no,"
            "downscript=no -device virtio-net-pci,netdev=peer,addr=0x05,"
            f"romfile=,host_mtu={MTU},mac=52:54:00:00:ff:0{end}"
            for end in (0, 1)]


def _plugin(folder: Path) -> list[str]:
    headers = output(CLUSTER, "path", "qemu-headers")
    output("cc", "-O2", "-shared", "-fPIC", "-o", folder / "plugin.so",
           HERE / "plugin.c", f"-I{headers}",
           *shlex.split(output("pkg-config", "--cflags", "glib-2.0")))
    return [SLOW_DRIVE,
            *(f"{node}:-plugin {folder}/plugin.so,counts={folder}/{node}"
              for node in ("node0", "node1"))]


def _fillers(folder: Path) -> list[str]:
    """Each on a root port, and so in an IOMMU group, of its own."""
    return [f"node0:-device pcie-root-port,id=many{index},io-reserve=0,"
            f"chassis={100 + index},multifunction=on,"
            f"addr={0x18 + index // 8:#x}.{index % 8} "
            f"-device virtio-rng-pci,bus=many{index},iommu_platform=on,"
            "disable-legacy=on" for index in range(MANY)]


# Options of 'cluster up', and what makes arguments for QEMU. The plugin slows
# a node down, so nothing is timed with it.
BOOTS = {
    "timed": ("--nodes 3 --cpus 1 --memory 1536M --device node0:nvme "
              "--device node0:igb --device node0:xhci --device node2:igb "
              "--append usb_storage.delay_use=0", _network),
    "lazy": (f"--cpus 1 {QUIET}", _plugin),
    "strict": (f"--cpus 1 {QUIET} --append iommu.strict=1", _plugin),
    # With 8 CPUs, each of the loans takes 512 MiB of the window.
    "many": (f"--cpus 8 --memory 2G --window 32G {QUIET}",
             lambda folder: _plugin(folder) + _fillers(folder)),
    "wide": ("--cpus 2 --device node0:nvme", _fillers),
}


@contextlib.contextmanager
def connected(*logins: str) -> Iterator[list[Host]]:
    with contextlib.ExitStack() as undo, ThreadPoolExecutor() as pool:
        hosts = list(pool.map(Host, logins))
        for host in hosts:
            undo.callback(host.close)
        yield hosts


def _wire(rig: Rig, third: Host) -> None:
    rig.third, rig.usb, rig.lender_ip = third, USB, "192.0.2.1"
    rig.nic = NIC, "198.51.100.1/24", "198.51.100.2"
    rig.lender("interface_up", VIRTIO_NET, "192.0.2.1/24")
    rig.borrower("interface_up", VIRTIO_NET, "192.0.2.2/24")
    third("interface_up", "0000:01:00.0", "198.51.100.2/24")
    third("shell", "iperf3 --server --daemon")


@contextlib.contextmanager
def boot(name: str, rounds: int) -> Iterator[Rig]:
    options, for_qemu = BOOTS[name]
    os.environ.update(SMARTIO_CLUSTER=str(BUILD / "cluster"),
                      SMARTIO_TRANSPORT="cluster")
    with contextlib.ExitStack() as undo:
        folder = Path(undo.enter_context(tempfile.TemporaryDirectory()))
        output(CLUSTER, "build")
        output(*WITH_TAPS * (for_qemu is _network),
               CLUSTER, "up", "--seed=0", *options.split(),
               *(f"--qemu-args={each}" for each in for_qemu(folder)))
        undo.callback(output, CLUSTER, "down")

        nodes = ["node0", "node1"] + ["node2"] * (name == "timed")
        lender, borrower, *others = undo.enter_context(connected(*nodes))
        rig = Rig(lender, borrower, DRIVE, rounds, True, folder=folder)
        if others:
            _wire(rig, others[0])
        yield rig

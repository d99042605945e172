# SPDX-License-Identifier: GPL-2.0
"""The commands that make and end a cluster: build, path, up and down."""

import collections
import json
import os
import shutil
import signal
import subprocess
import sys
from argparse import Namespace
from typing import Any

from . import (cache, debian, devices, guest, kernels, machine, ntbs, power,
               product, progress, qemu_build, remote, roots, state)
from .errors import Failure, Misuse

# Only these are ever deleted, since the folder is the user's choice.
RUNTIME_FILES = ["config.json", "initramfs-*", "nic[0-9]*.net", *(
    f"node[0-9]*.{kind}" for kind in
    ("lock", "exec", "qmp", "frozen", "cut", "ntb", "stats", "img", "grub"))]
LOG_FILES = ["node[0-9].console", "node[0-9].log"]


def _own_root(args: Namespace) -> bool:
    return getattr(args, "root", "host") != "host"


def _kernels(args: Namespace) -> list[str]:
    if args.verb == "up":
        return sorted(set(args.kernels.values()))
    return [args.kernel]


def _by_node(args: Namespace, choices: list[tuple[str, str]],
             default: str) -> dict[str, str]:
    """A choice without a node is for those that have none of their own."""
    chosen, nodes = dict(choices), state.names(args.nodes)
    for node in filter(None, chosen):
        state.check_node(node, nodes)
    return {node: chosen.get(node, chosen.get("", default)) for node in nodes}


def _check_supported(args: Namespace) -> None:
    if _own_root(args) and _kernels(args) != ["stock"]:
        raise Misuse("a Debian root boots Debian's kernel; leave out --kernel")


def _install_packages(args: Namespace) -> None:
    groups = ["cluster", *(["debug"] if "debug" in _kernels(args) else [])]
    if not getattr(args, "bare", True):
        groups.append("build")
    if _own_root(args) or getattr(args, "what", None) == "root":
        groups.append("roots")
    if subprocess.run([cache.REPO / "scripts/install-deps", *groups],
                      stdout=sys.stderr).returncode:
        raise Failure("cannot install the packages that the cluster needs")


def build(args: Namespace) -> None:
    _check_supported(args)
    _install_packages(args)
    if args.update:
        debian.forget_versions()
    qemu_build.ensure()
    qemu_build.firmware()
    if _own_root(args):
        roots.image(args.root)
    else:
        kernels.ensure(args.kernel)


def path(args: Namespace) -> None:
    _check_supported(args)
    _install_packages(args)
    if args.what == "source":
        print(kernels.source(args.kernel))
    elif args.what == "root":
        print(roots.archive())
    elif args.what == "exec":
        print(remote.program())
    elif args.what == "qemu":
        print(qemu_build.ensure())
    elif args.what == "qemu-headers":
        print(qemu_build.headers())
    else:
        kernel = kernels.ensure(args.kernel)
        print({"kdir": kernel.kdir, "image": kernel.image,
               "symvers": kernel.ntb / "Module.symvers"}[args.what])


def _remove(patterns: list[str]) -> None:
    for pattern in patterns:
        for file in state.folder().glob(pattern):
            file.unlink()
    for updates in state.folder().glob("modules/*/updates"):
        shutil.rmtree(updates.parent)
        if not any(updates.parent.parent.iterdir()):
            updates.parent.parent.rmdir()


def _check_options(args: Namespace) -> None:
    args.kernels = _by_node(args, args.kernels, "stock")
    args.iommus = _by_node(args, args.iommus, ntbs.KINDS[args.ntb].iommu)
    _check_supported(args)
    for node in args.switch + [n for n, _ in args.devices + args.qemu_args]:
        state.check_node(node, state.names(args.nodes))
    for node, kind in args.devices:
        if kind not in devices.KINDS:
            raise Misuse(f"unknown device kind '{kind}'; the kinds are "
                         f"{', '.join(devices.KINDS)}")
        if [n for n, _ in args.devices].count(node) > machine.MAX_DEVICES:
            raise Misuse(f"{node} has room for {machine.MAX_DEVICES} devices")
    if args.links * (args.nodes - 1) > machine.MAX_NTBS:
        raise Misuse(f"a node has room for {machine.MAX_NTBS} NTBs; ask for "
                     "fewer --links or --nodes")
    if args.single_window and args.ntb not in ("switchtec", "crosslink"):
        raise Misuse("--single-window needs --ntb switchtec or crosslink")
    if args.window & (args.window - 1):
        raise Misuse("--window must be a power of two")
    if args.memory % (1 << 20):
        raise Misuse("--memory must be a whole number of MiB")


def _make_disks(args: Namespace) -> None:
    counts: collections.Counter[str] = collections.Counter()
    for node, kind in args.devices:
        if devices.has_disk(kind):
            with open(state.file(node, f"dev{counts[node]}.img"), "w") as disk:
                disk.truncate(devices.DISK_BYTES)
        counts[node] += 1


def _prepare_host_root(args: Namespace, name: str) -> str:
    """Return the kernel's image."""
    kernel = kernels.ensure(name, args.card_drivers)
    ours = [] if args.bare else product.build(kernel)
    guest.prepare(state.folder(), kernel, ours,
                  [ntbs.KINDS[args.ntb].module,
                   *([] if args.bare else product.LOAD)])
    return str(kernel.image)


def _prepare(args: Namespace) -> None:
    _install_packages(args)
    config: dict[str, Any] = {**vars(args), "qemu": str(qemu_build.ensure()),
                              "firmware": str(qemu_build.firmware()),
                              "cwd": os.getcwd()}
    _remove(RUNTIME_FILES + LOG_FILES)
    if _own_root(args):
        roots.prepare(config)
    else:
        config["images"] = {name: _prepare_host_root(args, name)
                            for name in _kernels(args)}
    _make_disks(args)
    (state.folder() / "config.json").write_text(json.dumps(config, indent=2))


def _boot(args: Namespace) -> None:
    nodes = state.nodes()
    progress.say(f"booting {len(nodes)} emulated nodes on the "
                 f"{' and '.join(_kernels(args))} kernel")
    for node in nodes:
        power.start(node)
    for node in nodes:
        power.wait_for_boot(node)
    if not args.bare:
        for node in nodes:
            power.wait_for_links(node,
                                 [n for n in nodes if n != node] * args.links)
    progress.say(f"{', '.join(nodes)} are up")


def up(args: Namespace) -> None:
    _check_options(args)
    # What such a node loads is its own affair.
    args.bare |= _own_root(args)
    if not args.devices and not args.qemu_args:
        args.devices = [("node0", "nvme")]
    state.folder().mkdir(mode=0o700, parents=True, exist_ok=True)
    # Being told to stop halfway must not leave nodes behind.
    signal.signal(signal.SIGTERM, signal.default_int_handler)

    with cache.locked(state.folder() / "up"):
        if any(map(state.is_running, state.names(machine.MAX_NODES))):
            raise Failure(f"a cluster is already up in {state.folder()}; run "
                          "'cluster down', or set SMARTIO_CLUSTER to another "
                          "folder")
        _prepare(args)
        try:
            _boot(args)
        except BaseException:
            down(args)
            raise


def down(args: Namespace) -> None:
    """End every node and delete all but the logs."""
    for node in state.names(machine.MAX_NODES):
        power.stop(node)
    if (state.folder() / "up.lock").exists():
        _remove(RUNTIME_FILES)

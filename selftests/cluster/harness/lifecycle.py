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

from . import (archs, cache, debian, devices, foreign, guest, kernels, machine,
               ntbs, power, product, programs, progress, qemu_build, remote,
               roots, state)
from .archs import X86, Arch
from .errors import Failure, Misuse

# Only these are ever deleted, since the folder is the user's choice.
RUNTIME_FILES = ["config.json", "initramfs-*", "nic[0-9]*.net", *(
    f"node[0-9]*.{kind}" for kind in
    ("lock", "exec", "qmp", "frozen", "cut", "ntb", "stats", "img", "grub"))]
LOG_FILES = ["node[0-9].console", "node[0-9].log"]


def _own_root(args: Namespace) -> bool:
    return getattr(args, "root", "host") != "host"


def _kernels(args: Namespace) -> list[tuple[str, Arch]]:
    if args.verb == "up":
        return sorted({(name, archs.ALL[args.archs[node]])
                       for node, name in args.kernels.items()})
    return [(args.kernel, archs.ALL[args.arch])]


def _by_node(args: Namespace, choices: list[tuple[str, str]],
             default: str) -> dict[str, str]:
    """A choice without a node is for those that have none of their own."""
    chosen, nodes = dict(choices), state.names(args.nodes)
    for node in filter(None, chosen):
        state.check_node(node, nodes)
    return {node: chosen.get(node, chosen.get("", default)) for node in nodes}


def _check_supported(args: Namespace) -> None:
    for name, arch in _kernels(args):
        if name not in arch.kernels:
            raise Misuse(f"{arch.name} has no kernel '{name}'; its kernels "
                         f"are {', '.join(arch.kernels)}")
        if _own_root(args) and arch != X86:
            raise Misuse("a Debian root is x86's; leave out --arch or --root")
        if _own_root(args) and name != "stock":
            raise Misuse("a Debian root boots Debian's kernel; leave out "
                         "--kernel")


def _install_packages(args: Namespace) -> None:
    groups = ["cluster"]
    for name, arch in _kernels(args):
        groups += ["debug"] if name in kernels.BUILT else []
        groups += [] if arch == X86 else [arch.name]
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
    arch = archs.ALL[args.arch]
    qemu_build.ensure(arch)
    qemu_build.firmware()
    if arch != X86:
        foreign.root(arch)
    if _own_root(args):
        roots.image(args.root)
    else:
        kernels.ensure(args.kernel, arch)


def path(args: Namespace) -> None:
    _check_supported(args)
    _install_packages(args)
    arch = archs.ALL[args.arch]
    if args.what == "source":
        print(kernels.source(args.kernel))
    elif args.what == "root":
        print(roots.archive(getattr(args, "root", "debian")) if arch == X86
              else foreign.root(arch))
    elif args.what in programs.ALL:
        print(programs.ALL[args.what]())
    elif args.what == "exec":
        print(remote.program())
    elif args.what == "qemu":
        print(qemu_build.ensure(arch))
    elif args.what == "qemu-headers":
        print(qemu_build.headers())
    else:
        kernel = kernels.ensure(args.kernel, arch)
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


def _choose_hardware(args: Namespace) -> None:
    args.archs = _by_node(args, args.archs, X86.name)
    others = [node for node, name in args.archs.items() if name != X86.name]
    args.ntb = args.ntb or ("switchtec" if others else "intel")
    if others and not ntbs.KINDS[args.ntb].adapter:
        raise Misuse(f"--ntb {args.ntb} is part of an x86 CPU, and "
                     f"{others[0]} has none; choose switchtec or crosslink")
    args.iommus = _by_node(args, args.iommus, "")
    for node, name in args.archs.items():
        iommus = archs.ALL[name].iommus
        default = iommus[0] if node in others else ntbs.KINDS[args.ntb].iommu
        if (iommu := args.iommus[node] or default) not in iommus:
            raise Misuse(f"{node} is {name}, which has no IOMMU '{iommu}'; "
                         f"its IOMMUs are {', '.join(iommus)}")
        args.iommus[node] = iommu


def _check_options(args: Namespace) -> None:
    _choose_hardware(args)
    args.kernels = _by_node(args, args.kernels, "stock")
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


def _prepare_host_root(args: Namespace, name: str, arch: Arch) -> str:
    """Return the kernel's image."""
    kernel = kernels.ensure(name, arch, args.card_drivers)
    ours = [] if args.bare else product.build(kernel)
    guest.prepare(state.folder(), kernel, ours,
                  [ntbs.KINDS[args.ntb].module,
                   *([] if args.bare else product.LOAD)])
    return str(kernel.image)


def _prepare(args: Namespace) -> None:
    _install_packages(args)
    config: dict[str, Any] = {
        **vars(args), "firmware": str(qemu_build.firmware()),
        "qemus": {arch.name: str(qemu_build.ensure(arch))
                  for _, arch in _kernels(args)}, "cwd": os.getcwd()}
    _remove(RUNTIME_FILES + LOG_FILES)
    if _own_root(args):
        roots.prepare(config)
    else:
        config["images"] = {
            arch.qualify(name): _prepare_host_root(args, name, arch)
            for name, arch in _kernels(args)}
    _make_disks(args)
    (state.folder() / "config.json").write_text(json.dumps(config, indent=2))


def _boot(args: Namespace) -> None:
    nodes = state.nodes()
    names = [arch.qualify(name) for name, arch in _kernels(args)]
    progress.say(f"booting {len(nodes)} emulated nodes on the "
                 f"{' and '.join(names)} kernel")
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

# SPDX-License-Identifier: GPL-2.0
"""Nodes with a Debian root of their own, which see nothing of this machine.

    debian      Debian 12 with the packages that ours depend on
    installed   the same, with this checkout's packages installed in a chroot
"""

import os
import shutil
import tempfile
from pathlib import Path
from typing import Any

from . import cache, debian, guest, kernels, machine, progress, state
from .errors import Failure

SCRIPTS = cache.HERE / "debian"
PACKAGES = ["systemd-sysv", "udev", "initramfs-tools", "zstd", "lvm2", "mdadm",
            "dkms", "openssl", "git", "pciutils", "procps",
            f"linux-image-{kernels.SERIES}-amd64",
            f"linux-headers-{kernels.SERIES}-amd64",
            f"linux-source-{kernels.SERIES}"]


def _run_as_root(script: str, *words: str | Path) -> None:
    sudo = ["sudo"] if os.geteuid() else []
    if sudo and not shutil.which("sudo"):
        raise Failure("making a Debian root takes chroot, and sudo is "
                      "missing; run this as root")
    progress.run([*sudo, SCRIPTS / script, *words])


def archive() -> Path:
    """Return a tar file of the root called debian."""
    packages = PACKAGES + progress.output(
        [cache.REPO / "scripts/install-deps", "--list", "build"]).split()

    def bootstrap(into: Path) -> None:
        progress.say("making a Debian root (about 3 minutes)")
        _run_as_root("bootstrap", into / "root.tar", debian.mirror("bookworm"),
                     debian.mirror("bookworm-security"), *packages)

    key = cache.digest(SCRIPTS / "bootstrap", *packages)
    return cache.entry(f"root-{debian.label(kernels.version())}-{key}",
                       bootstrap) / "root.tar"


def _packages() -> list[Path]:
    progress.say("building the packages")
    progress.run(["make", "-C", cache.REPO, "deb"])
    return sorted(deb for deb in (cache.REPO / "build/deb").glob("*.deb")
                  if "-dbgsym_" not in deb.name)


def image(kind: str) -> Path:
    """Return the disk that each node gets a copy of.  Only one is kept."""
    folder = cache.REPO / "build" / f"root-{kind}"
    base, agent = archive(), guest.agent()
    with cache.locked(folder):
        debs = _packages() if kind == "installed" else []
        key = cache.digest(str(base), agent, SCRIPTS / "image",
                           SCRIPTS / "agent.service", *debs)
        disk = folder / f"{key}.img"
        if not disk.exists():
            progress.say(f"making the disk of the root '{kind}'")
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            partial = folder / "partial"
            partial.touch()     # so that it is ours, and not root's
            _run_as_root("image", partial, base, agent, *debs)
            partial.rename(disk)
    return disk


def _set_host_name(node: str, disk: Path) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "hostname").write_text(f"{node}\n")
        (folder / "script").write_text("cd /etc\nwrite hostname hostname\n")
        progress.run(["/sbin/debugfs", "-w", "-f", "script", disk], cwd=folder)


def _make_loader(node: str, config: dict[str, Any]) -> None:
    """Have GRUB boot whatever kernel and initramfs the disk has by then."""
    args = " ".join(machine.kernel_args(node, config))
    with tempfile.NamedTemporaryFile("w") as script:
        script.write(f"linux (hd0)/vmlinuz root=/dev/vda rw {args}\n"
                     "initrd (hd0)/initrd.img\nboot\n")
        script.flush()
        progress.run(["grub-mkimage", "-O", "i386-pc", "-p", "(hd0)", "-c",
                      script.name, "-o", state.file(node, "grub"), "biosdisk",
                      "ext2", "linux", "boot"])


def prepare(config: dict[str, Any]) -> None:
    """Write each node's disk and boot loader into the cluster's folder."""
    master = image(config["root"])
    for node in state.names(config["nodes"]):
        disk = state.file(node, "root.img")
        progress.run(["cp", "--sparse=always", master, disk])
        _set_host_name(node, disk)
        _make_loader(node, config)

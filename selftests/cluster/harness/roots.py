# SPDX-License-Identifier: GPL-2.0
"""Nodes with a Debian root of their own, which see nothing of this machine.

    debian      Debian 12 with the packages that ours depend on
    installed   the same, with this checkout's packages installed in a chroot
    release     the same with the last release's, and this checkout's in /srv
    fleet       Debian 13 with dracut, the programs that ours work with, and
                this checkout's packages, built and installed in a chroot
"""

import os
import shutil
import tempfile
from pathlib import Path
from typing import Any

from . import cache, debian, guest, kernels, machine, progress, state
from .errors import Failure

SCRIPTS = cache.HERE / "debian"
RELEASE_COMMIT = "4a53afc"
PACKAGES = ["systemd-sysv", "udev", "zstd", "lvm2", "mdadm", "dkms", "openssl",
            "git", "pciutils", "procps", f"linux-source-{kernels.SERIES}"]
BOOKWORM_PACKAGES = ["initramfs-tools", f"linux-image-{kernels.SERIES}-amd64",
                     f"linux-headers-{kernels.SERIES}-amd64"]
FLEET_PACKAGES = [
    "dracut", "linux-image-amd64", "linux-headers-amd64", "dbus", "iproute2",
    "busybox-static", "jq", "nvme-cli", "e2fsprogs", "podman", "crun",
    "libvirt-daemon", "libvirt-daemon-driver-qemu", "libvirt-daemon-log",
    "libvirt-clients", "qemu-system-x86", "prometheus", "promtool",
    "prometheus-node-exporter", "munge", "slurmctld", "slurmd", "slurm-client",
    "rpm", "cpio"]


def _run_as_root(script: str, *words: str | Path) -> None:
    sudo = ["sudo"] if os.geteuid() else []
    if sudo and not shutil.which("sudo"):
        raise Failure("making a Debian root takes chroot, and sudo is "
                      "missing; run this as root")
    progress.run([*sudo, SCRIPTS / script, *words])


def archive(kind: str) -> Path:
    """Return a tar file of that root, without anything of ours."""
    if kind == "fleet":
        suite, packages, group = debian.TRIXIE, FLEET_PACKAGES, "deb"
    else:
        suite, packages, group = debian.BOOKWORM, BOOKWORM_PACKAGES, "build"
    packages = PACKAGES + packages + progress.output(
        [cache.REPO / "scripts/install-deps", "--list", group]).split()

    def bootstrap(into: Path) -> None:
        progress.say(f"making a root of Debian {suite} (about 4 minutes)")
        _run_as_root("bootstrap", into / "root.tar", suite,
                     debian.mirror("bookworm"),
                     debian.mirror("bookworm-security"), *packages)

    key = cache.digest(SCRIPTS / "bootstrap", *packages)
    return cache.entry(f"root-{debian.label(kernels.version())}-{key}",
                       bootstrap) / "root.tar"


def _packages(checkout: Path) -> list[Path]:
    progress.say("building the packages")
    progress.run(["make", "-C", checkout, "deb"])
    return sorted(deb for deb in (checkout / "build/deb").glob("*.deb")
                  if "-dbgsym_" not in deb.name)


def _release_packages() -> list[Path]:
    def build(into: Path) -> None:
        with tempfile.TemporaryDirectory() as name:
            progress.run(["git", "-C", cache.REPO, "archive", "-o",
                          f"{name}/source.tar", RELEASE_COMMIT])
            progress.run(["tar", "-xf", "source.tar"], cwd=Path(name))
            for deb in _packages(Path(name)):
                shutil.copy(deb, into / f"release-{deb.name}")

    return sorted(cache.entry(f"release-{RELEASE_COMMIT}", build)
                  .glob("*.deb"))


def _files(kind: str) -> list[Path]:
    """Return what the script of that name finds in /srv."""
    if kind == "fleet":
        source = cache.REPO / "build/source.tar"
        progress.run([cache.REPO / "scripts/pack-source", source, "smartio"])
        return [source]
    return ([] if kind == "debian" else _packages(cache.REPO)) + (
        _release_packages() if kind == "release" else [])


def image(kind: str) -> Path:
    """Return the disk that each node gets a copy of.  Only one is kept."""
    folder = cache.REPO / "build" / f"root-{kind}"
    base, agent = archive(kind), guest.agent()
    with cache.locked(folder):
        files = _files(kind)
        key = cache.digest(str(base), agent, SCRIPTS / "image",
                           SCRIPTS / "furnish", SCRIPTS / "agent.service",
                           *files)
        disk = folder / f"{key}.img"
        if not disk.exists():
            progress.say(f"making the disk of the root '{kind}'")
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            partial = folder / "partial"
            partial.touch()     # so that it is ours, and not root's
            _run_as_root("image", partial, base, agent, kind, *files)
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

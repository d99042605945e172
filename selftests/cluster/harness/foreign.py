# SPDX-License-Identifier: GPL-2.0
"""Debian 12 for another architecture: a node's root, and its tools' sysroot.

The packages are only unpacked.  Their scripts could not run on this machine,
so the little that nodes need of those is done here.
"""

import os
import shutil
import tempfile
from pathlib import Path

from . import cache, debian, progress
from .archs import Arch

# What an x86 node finds on this machine
PACKAGES = [
    "base-files", "base-passwd", "bash", "coreutils", "dash", "diffutils",
    "findutils", "grep", "gzip", "hostname", "libc-bin", "mawk", "mount",
    "sed", "tar", "util-linux", "kmod", "procps", "udev", "pciutils", "jq",
    "busybox-static", "python3", "fio", "nvme-cli", "e2fsprogs", "xfsprogs",
    "btrfs-progs", "fdisk", "dmsetup", "lvm2", "mdadm", "cryptsetup-bin",
    "iproute2", "iputils-ping", "iperf3", "ethtool", "libdrm-tests",
    "kexec-tools", "libc6-dev", "libgcc-12-dev"]
PYTHON = "/usr/bin/python3"


def _unpack(packages: list[str], root: Path, arch: Arch) -> None:
    for folder in ("bin", "sbin", "lib"):
        (root / "usr" / folder).mkdir(parents=True)
        (root / folder).symlink_to(f"usr/{folder}")
    with tempfile.TemporaryDirectory(dir=cache.root()) as name:
        debian.download_closure(packages, Path(name), arch)
        for deb in Path(name).glob("*.deb"):
            progress.run([
                "bash", "-o", "pipefail", "-c", 'dpkg-deb --fsys-tarfile "$0" '
                '| tar -x -C "$1" --keep-directory-symlink --no-same-owner '
                "--exclude=./usr/share/{doc,man,locale}", deb, root])


def _configure(root: Path) -> None:
    for name in ("passwd", "group"):
        shutil.copy(root / f"usr/share/base-passwd/{name}.master",
                    root / "etc" / name)
    (root / "usr/bin/awk").symlink_to("mawk")
    (root / "etc/mtab").symlink_to("../proc/self/mounts")
    for folder in ("usr/local/bin", "usr/local/sbin", "mnt"):
        (root / folder).mkdir(parents=True, exist_ok=True)
    # The linker would follow an absolute link out of the root.
    for link in list((root / "usr/lib").glob("*-linux-gnu/*")):
        if link.is_symlink() and link.readlink().is_absolute():
            target = os.path.realpath(f"{root}{link.readlink()}")
            link.unlink()
            link.symlink_to(os.path.relpath(target, link.parent))
    # Or an emulated CPU would compile each module that a test imports.
    progress.run([PYTHON, "-m", "compileall", "-q", "-j0", "-s", root, "-p",
                  "/", *(root / "usr/lib").glob("python3.*")])


def root(arch: Arch) -> Path:
    libraries = [name for name in progress.output(
        [cache.REPO / "scripts/install-deps", "--list", "build"]).split()
        if name.endswith("-dev")]

    def fill(into: Path) -> None:
        progress.say(f"unpacking Debian for {arch.name}")
        _unpack([*PACKAGES, *libraries], into, arch)
        _configure(into)

    key = cache.digest(Path(__file__), *libraries)
    return cache.entry(f"{arch.qualify('root')}-{key}", fill)


def compiler(arch: Arch) -> list[str]:
    sysroot = root(arch)
    return [f"{arch.triplet}-gcc", f"--sysroot={sysroot}",
            f"-B{sysroot}/usr/lib/{arch.triplet}"]


def make_variables(arch: Arch) -> list[str]:
    sysroot = root(arch)
    libraries = f"{sysroot}/usr/lib/{arch.triplet}"
    return [f"CC={' '.join(compiler(arch))}",
            f"LDFLAGS=-Wl,-rpath-link,{libraries}",
            f"PKG_CONFIG=env PKG_CONFIG_SYSROOT_DIR={sysroot} "
            f"PKG_CONFIG_LIBDIR={libraries}/pkgconfig:"
            f"{sysroot}/usr/share/pkgconfig pkg-config"]

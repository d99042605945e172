# SPDX-License-Identifier: GPL-2.0
"""The kernels that nodes boot: Debian's, and those that we build."""

import dataclasses
import os
import shutil
from pathlib import Path

from . import cache, debian, kernel_build, progress
from .archs import X86, Arch

SERIES = "6.12"
# The kinds that come from Debian 13's backports, and their series
BACKPORTS = {"7.2": "7.2", "latest": "7.3"}
BUILT = {"debug", "64k"}
# All that Debian 13's compiler and the kernel's own tools load
TRIXIE_LIBRARIES = ["libc6", "libisl23", "libmpc3", "libmpfr6", "libgmp10",
                    "libzstd1", "zlib1g", "libelf1t64", "libssl3t64"]
NTB_KBUILD = cache.HERE / "kernel/Kbuild.ntb"
SWITCHTEC_IO = cache.REPO / "kernel/arch/arm64/switchtec_io.h"
DEBUG_NTB_PATCH = cache.HERE / "kernel/switchtec-lock.patch"
DEBUG_NVME_PATCH = cache.HERE / "kernel/nvme-freeze.patch"


@dataclasses.dataclass(frozen=True)
class Kernel:
    name: str       # as arch.qualify() has it
    arch: Arch
    release: str    # as uname -r prints it
    image: Path
    kdir: Path      # to build external modules against
    modules: Path   # its /lib/modules/RELEASE
    ntb: Path       # the NTB modules and their Module.symvers
    updates: tuple[Path, ...] = ()      # modules beside or in place of its own


def version() -> str:
    return debian.field(f"linux-image-{SERIES}-amd64", "Version")


def _backport_version(name: str) -> str:
    return debian.field(f"linux-source-{BACKPORTS[name]}", "Version",
                        suite=debian.TRIXIE)


def source(kernel: str = "stock") -> Path:
    """Return the unpacked kernel source.  Nothing is built inside it."""
    backport = kernel in BACKPORTS
    package = f"linux-source-{BACKPORTS.get(kernel, SERIES)}"
    wanted = _backport_version(kernel) if backport else version()

    def unpack(into: Path) -> None:
        progress.say(f"downloading the source of Linux {wanted}")
        debian.unpack([f"{package}={wanted}"], into / ".package",
                      debian.TRIXIE if backport else debian.BOOKWORM)
        progress.run(["tar", "-x", "-I", "xz -T0", "--strip-components=1",
                      "--no-same-owner", "-C", into,
                      "-f", into / f".package/usr/src/{package}.tar.xz"])
        shutil.rmtree(into / ".package")

    return cache.entry(f"linux-source-{debian.label(wanted)}", unpack)


def _ntb_modules(name: str, tree: Path, kdir: Path) -> Path:
    patches = [DEBUG_NTB_PATCH] if name == "debug" else []

    def build(into: Path) -> None:
        drivers = source(name) / "drivers"
        shutil.copytree(drivers / "ntb", into, dirs_exist_ok=True)
        shutil.copy(drivers / "pci/switch/switchtec.c", into)
        for patch in patches:
            progress.run(["patch", "-p1", "-i", patch], cwd=into)
        progress.say("building the kernel's NTB modules")
        shutil.copy(SWITCHTEC_IO, into)
        shutil.copy(NTB_KBUILD, into / "Kbuild")
        progress.run(["make", progress.JOBS, "-C", kdir, f"M={into}",
                      "modules"])

    key = cache.digest(NTB_KBUILD, SWITCHTEC_IO, *patches)
    return cache.entry(f"{tree.name}/ntb-{key}", build)


def _patched_nvme(tree: Path) -> Path:
    def build(into: Path) -> None:
        shutil.copytree(source() / "drivers/nvme/host", into,
                        dirs_exist_ok=True)
        progress.run(["patch", "-p1", "-i", DEBUG_NVME_PATCH], cwd=into)
        progress.run(["make", progress.JOBS, "-C", tree, f"M={into}",
                      "CONFIG_BLK_DEV_NVME=", "modules"])

    key = cache.digest(DEBUG_NVME_PATCH)
    return cache.entry(f"{tree.name}/nvme-{key}", build) / "nvme-core.ko"


def _relocate_headers(root: Path, kdir: Path, arch: Arch,
                      compiler: str) -> None:
    """They expect to be installed under /usr/src."""
    makefile = kdir / "Makefile"
    makefile.write_text(
        makefile.read_text().replace("/usr/src/", f"{root}/usr/src/"))
    # With this stub, every module build would need pahole, for BTF.
    (kdir / "vmlinux").unlink(missing_ok=True)
    with open(kdir / ".kernelvariables", "a") as variables:
        variables.write(f"override CROSS_COMPILE = {arch.triplet}-\n"
                        f"override CC = {compiler}\n")


def _debian_kernel(name: str, arch: Arch, tree: Path, release: str) -> Kernel:
    kdir = tree / f"usr/src/linux-headers-{release}"
    modules = next(path for top in ("lib", "usr/lib")
                   if (path := tree / top / "modules" / release).exists())
    image = next(path for path in (tree / f"boot/vmlinuz-{release}",
                                   *modules.glob("vmlinuz*")) if path.exists())
    return Kernel(arch.qualify(name), arch, release, image, kdir, modules,
                  _ntb_modules(name, tree, kdir))


def _stock(name: str, arch: Arch) -> Kernel:
    image = debian.field(f"linux-image-{SERIES}-amd64", "Depends").split()[0]
    abi = image.removeprefix("linux-image-").removesuffix("-amd64")
    release = f"{abi}-{arch.debian}" + ("-16k" if name == "16k" else "")

    def unpack(into: Path) -> None:
        progress.say(f"downloading Debian's kernel {release}")
        debian.unpack([f"linux-image-{release}", f"linux-headers-{release}"],
                      into, arch=arch)
        debian.unpack([f"linux-headers-{abi}-common", f"linux-kbuild-{abi}"],
                      into)
        _relocate_headers(into, into / f"usr/src/linux-headers-{release}",
                          arch, f"{arch.triplet}-gcc-12")

    tree = cache.entry(
        f"linux-{arch.qualify(name)}-{debian.label(version())}", unpack)
    return _debian_kernel(name, arch, tree, release)


def _is_program(path: Path) -> bool:
    if path.is_symlink() or not path.is_file() or ".so" in path.name:
        return False
    with open(path, "rb") as file:
        return file.read(4) == b"\x7fELF" and os.access(path, os.X_OK)


def _backport(name: str, arch: Arch) -> Kernel:
    wanted = _backport_version(name)
    abi = f"{wanted.partition('-')[0]}+deb13"
    release = f"{abi}-{arch.debian}"
    target = arch.triplet.replace("_", "-")

    def pinned(*parts: str) -> list[str]:
        return [f"linux-{part}={wanted}" for part in parts]

    def unpack(into: Path) -> None:
        progress.say(f"downloading Debian's kernel {release} and its compiler")
        debian.unpack([*TRIXIE_LIBRARIES, f"gcc-14-{target}",
                       f"cpp-14-{target}",
                       *pinned(f"headers-{abi}-common", f"kbuild-{abi}")],
                      into, suite=debian.TRIXIE)
        for folder in ("bin", "libexec", f"lib/linux-kbuild-{abi}"):
            for path in filter(_is_program,
                               list((into / "usr" / folder).rglob("*"))):
                debian.run_with_own_libraries(into, path)
        debian.unpack(pinned(*(f"{part}-{release}" for part in (
            "binary-unsigned", "base", "modules", "headers"))), into,
            debian.TRIXIE, arch)
        # A cross compiler finds the host's assembler only with -B.
        _relocate_headers(into, into / f"usr/src/linux-headers-{release}",
                          arch, f"{into}/usr/bin/{arch.triplet}-gcc-14 "
                          f"-B/usr/{arch.triplet}/bin")

    tree = cache.entry(
        f"linux-{arch.qualify(name)}-{debian.label(wanted)}", unpack)
    return _debian_kernel(name, arch, tree, release)


def _built(name: str, arch: Arch, cards: bool) -> Kernel:
    tree = kernel_build.ensure(name, arch, source(), debian.label(version()))
    release = (tree / "include/config/kernel.release").read_text().strip()
    updates = [_patched_nvme(tree)] if name == "debug" else []
    if cards and arch == X86:
        updates += kernel_build.card_drivers(source(), tree)
    return Kernel(arch.qualify(name), arch, release,
                  tree / "arch" / arch.name / "boot" / arch.image, tree,
                  tree / "installed/lib/modules" / release,
                  _ntb_modules(name, tree, tree), tuple(updates))


def ensure(name: str, arch: Arch = X86, cards: bool = False) -> Kernel:
    """With cards, the kernel must have the described cards' drivers."""
    if name in BUILT:
        return _built(name, arch, cards)
    return (_backport if name in BACKPORTS else _stock)(name, arch)

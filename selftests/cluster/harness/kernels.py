# SPDX-License-Identifier: GPL-2.0
"""The kernels that nodes boot: two of Debian's, and one with checkers on."""

import dataclasses
import os
import shutil
from pathlib import Path

from . import cache, debian, progress
from .errors import Failure

SERIES = "6.12"
LATEST_SERIES = "7.3"
# Debian 13's compiler, and all that it and the kernel's own tools load
LATEST_TOOLS = ["gcc-14-x86-64-linux-gnu", "cpp-14-x86-64-linux-gnu", "libc6",
                "libisl23", "libmpc3", "libmpfr6", "libgmp10", "libzstd1",
                "zlib1g", "libelf1t64", "libssl3t64"]
DEBUG_CONFIG = cache.HERE / "kernel/debug.config"
NTB_KBUILD = cache.HERE / "kernel/Kbuild.ntb"
DEBUG_NTB_PATCH = cache.HERE / "kernel/switchtec-lock.patch"
DEBUG_NVME_PATCH = cache.HERE / "kernel/nvme-freeze.patch"
# The other checkers run at every lock and allocation, and under emulation
# having KASAN check them in turn is a large share of all the time spent.
WITHOUT_KASAN = [f"KASAN_SANITIZE_{name}.o=n" for name in (
    "unwind_frame", "stacktrace", "extable", "lockdep", "trace_preemptirq",
    "kmemleak", "debugobjects")]
# These take as long to build as all the rest of the debug kernel.
CARD_DRIVERS = {
    "CONFIG_DRM_AMDGPU": ["gpu/drm/amd/amdgpu/amdgpu.ko",
                          "gpu/drm/amd/amdxcp/amdxcp.ko"],
    "CONFIG_DRM_I915": ["gpu/drm/i915/i915.ko"],
    "CONFIG_DRM_NOUVEAU": ["gpu/drm/nouveau/nouveau.ko"],
    "CONFIG_MLX5_CORE": ["net/ethernet/mellanox/mlx5/core/mlx5_core.ko"],
}


@dataclasses.dataclass(frozen=True)
class Kernel:
    name: str
    release: str    # as uname -r prints it
    image: Path
    kdir: Path      # to build external modules against
    modules: Path   # its /lib/modules/RELEASE
    ntb: Path       # the NTB modules and their Module.symvers
    updates: tuple[Path, ...] = ()      # modules beside or in place of its own


def version() -> str:
    return debian.field(f"linux-image-{SERIES}-amd64", "Version")


def _latest_version() -> str:
    return debian.field(f"linux-source-{LATEST_SERIES}", "Version", newer=True)


def source(kernel: str = "stock") -> Path:
    """Return the unpacked kernel source.  Nothing is built inside it."""
    latest = kernel == "latest"
    package = f"linux-source-{LATEST_SERIES if latest else SERIES}"
    wanted = _latest_version() if latest else version()

    def unpack(into: Path) -> None:
        progress.say(f"downloading the source of Linux {wanted}")
        debian.unpack([f"{package}={wanted}"], into / ".package", latest)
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
        shutil.copy(NTB_KBUILD, into / "Kbuild")
        progress.run(["make", progress.JOBS, "-C", kdir, f"M={into}",
                      "modules"])

    key = cache.digest(NTB_KBUILD, *patches)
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


def _relocate_headers(root: Path, kdir: Path) -> None:
    """They expect to be installed under /usr/src."""
    makefile = kdir / "Makefile"
    makefile.write_text(
        makefile.read_text().replace("/usr/src/", f"{root}/usr/src/"))
    # With this stub, every module build would need pahole, for BTF.
    (kdir / "vmlinux").unlink(missing_ok=True)


def _debian_kernel(name: str, tree: Path, release: str) -> Kernel:
    kdir = tree / f"usr/src/linux-headers-{release}"
    modules = next(path for top in ("lib", "usr/lib")
                   if (path := tree / top / "modules" / release).exists())
    image = next(path for path in (tree / f"boot/vmlinuz-{release}",
                                   *modules.glob("vmlinuz*")) if path.exists())
    return Kernel(name, release, image, kdir, modules,
                  _ntb_modules(name, tree, kdir))


def _stock() -> Kernel:
    image = debian.field(f"linux-image-{SERIES}-amd64", "Depends").split()[0]
    release = image.removeprefix("linux-image-")
    abi = release.removesuffix("-amd64")

    def unpack(into: Path) -> None:
        progress.say(f"downloading Debian's kernel {release}")
        debian.unpack([image, f"linux-headers-{release}",
                       f"linux-headers-{abi}-common", f"linux-kbuild-{abi}"],
                      into)
        _relocate_headers(into, into / f"usr/src/linux-headers-{release}")

    tree = cache.entry(f"linux-stock-{debian.label(version())}", unpack)
    return _debian_kernel("stock", tree, release)


def _run_with_own_libraries(root: Path, program: Path) -> None:
    libraries = root / "usr/lib/x86_64-linux-gnu"
    program.rename(f"{program}.elf")
    program.write_text(
        f"#!/bin/sh\nexec '{libraries}/ld-linux-x86-64.so.2' --argv0 \"$0\" "
        f"--library-path '{libraries}' '{program}.elf' \"$@\"\n")
    program.chmod(0o755)


def _is_program(path: Path) -> bool:
    if path.is_symlink() or not path.is_file() or ".so" in path.name:
        return False
    with open(path, "rb") as file:
        return file.read(4) == b"\x7fELF" and os.access(path, os.X_OK)


def _latest() -> Kernel:
    wanted = _latest_version()
    abi = f"{wanted.partition('-')[0]}+deb13"
    release = f"{abi}-amd64"

    def unpack(into: Path) -> None:
        progress.say(f"downloading Debian's kernel {release} and its compiler")
        debian.unpack([*LATEST_TOOLS, *(f"linux-{part}={wanted}" for part in (
            f"binary-unsigned-{release}", f"base-{release}",
            f"modules-{release}", f"headers-{release}",
            f"headers-{abi}-common", f"kbuild-{abi}"))], into, newer=True)
        kdir = into / f"usr/src/linux-headers-{release}"
        _relocate_headers(into, kdir)
        for folder in ("bin", "libexec", f"lib/linux-kbuild-{abi}"):
            for path in filter(_is_program,
                               list((into / "usr" / folder).rglob("*"))):
                _run_with_own_libraries(into, path)
        with open(kdir / ".kernelvariables", "a") as variables:
            variables.write(
                f"override CC = {into}/usr/bin/x86_64-linux-gnu-gcc-14\n")

    tree = cache.entry(f"linux-latest-{debian.label(wanted)}", unpack)
    return _debian_kernel("latest", tree, release)


def _debug_options() -> list[str]:
    return [line for line in DEBUG_CONFIG.read_text().splitlines()
            if line.startswith(("CONFIG_", "# CONFIG_"))]


def _configure_debug(make: list[str | Path], config: Path) -> None:
    progress.run([*make, "tinyconfig"])
    with open(config, "a") as file:
        file.write("\n".join(_debug_options()) + "\n")
    progress.run([*make, "olddefconfig"])
    # Kconfig silently drops an option whose dependencies are not met.
    result = config.read_text().splitlines()
    lost = [line for line in _debug_options()
            if line.startswith("CONFIG_") and line not in result]
    if lost:
        raise Failure(f"the debug kernel did not take {', '.join(lost)}")


def _make_debug(tree: Path) -> list[str | Path]:
    return ["make", progress.JOBS, "-C", source(), f"O={tree}", *WITHOUT_KASAN]


def _card_drivers(tree: Path) -> list[Path]:
    def build(into: Path) -> None:
        progress.say("building the GPU and RDMA drivers for the debug kernel "
                     "(about 12 minutes on two cores)")
        progress.run([*_make_debug(tree), "modules"])
        for paths in CARD_DRIVERS.values():
            for path in paths:
                shutil.copy(tree / "drivers" / path, into)

    return sorted(cache.entry(f"{tree.name}/cards", build).glob("*.ko"))


def _build_debug(into: Path) -> None:
    make = _make_debug(into)
    progress.say("building the debug kernel (about 15 minutes on two cores)")
    _configure_debug(make, into / ".config")
    make += [f"{option}=" for option in CARD_DRIVERS]
    progress.run([*make, "bzImage", "modules"])
    progress.run([*make, f"INSTALL_MOD_PATH={into}/installed", "DEPMOD=true",
                  "modules_install"])


def _debug(cards: bool) -> Kernel:
    key = cache.digest(*_debug_options(), *WITHOUT_KASAN)
    tree = cache.entry(f"linux-debug-{debian.label(version())}-{key}",
                       _build_debug, resume=True)
    release = (tree / "include/config/kernel.release").read_text().strip()
    return Kernel("debug", release, tree / "arch/x86/boot/bzImage", tree,
                  tree / "installed/lib/modules" / release,
                  _ntb_modules("debug", tree, tree),
                  (_patched_nvme(tree),
                   *(_card_drivers(tree) if cards else ())))


def ensure(name: str, cards: bool = False) -> Kernel:
    """With cards, the kernel must have the described cards' drivers."""
    if name == "debug":
        return _debug(cards)
    return {"stock": _stock, "latest": _latest}[name]()

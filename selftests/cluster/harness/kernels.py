# SPDX-License-Identifier: GPL-2.0
"""The kernels that nodes boot: Debian's own, and one with the checkers on."""

import dataclasses
import shutil
from pathlib import Path

from . import cache, debian, progress
from .errors import Failure

SERIES = "6.12"
DEBUG_CONFIG = cache.HERE / "kernel/debug.config"
NTB_KBUILD = cache.HERE / "kernel/Kbuild.ntb"
# The other checkers run at every lock and allocation, and under emulation
# having KASAN check them in turn is a large share of all the time spent.
WITHOUT_KASAN = [f"KASAN_SANITIZE_{name}.o=n" for name in (
    "unwind_frame", "stacktrace", "extable", "lockdep", "trace_preemptirq",
    "kmemleak", "debugobjects")]


@dataclasses.dataclass(frozen=True)
class Kernel:
    name: str
    release: str    # as uname -r prints it
    image: Path
    kdir: Path      # to build external modules against
    modules: Path   # its /lib/modules/RELEASE
    ntb: Path       # the NTB modules and their Module.symvers


def version() -> str:
    return debian.field(f"linux-image-{SERIES}-amd64", "Version")


def _unpack_source(into: Path) -> None:
    package = f"linux-source-{SERIES}"
    progress.say(f"downloading the source of Linux {version()}")
    debian.unpack([f"{package}={version()}"], into / ".package")
    progress.run(["tar", "-x", "-I", "xz -T0", "--strip-components=1",
                  "--no-same-owner", "-C", into,
                  "-f", into / f".package/usr/src/{package}.tar.xz"])
    shutil.rmtree(into / ".package")


def source() -> Path:
    """Return the unpacked kernel source.  Nothing is built inside it."""
    return cache.entry(f"linux-source-{debian.label(version())}",
                       _unpack_source)


def _ntb_modules(kernel: Path, kdir: Path) -> Path:
    def build(into: Path) -> None:
        shutil.copytree(source() / "drivers/ntb", into, dirs_exist_ok=True)
        progress.say("building the kernel's NTB modules")
        shutil.copy(NTB_KBUILD, into / "Kbuild")
        progress.run(["make", progress.JOBS, "-C", kdir, f"M={into}",
                      "modules"])

    return cache.entry(f"{kernel.name}/ntb-{cache.digest(NTB_KBUILD)}", build)


def _stock() -> Kernel:
    image = debian.field(f"linux-image-{SERIES}-amd64", "Depends").split()[0]
    release = image.removeprefix("linux-image-")
    abi = release.removesuffix("-amd64")
    headers = f"usr/src/linux-headers-{release}"

    def unpack(into: Path) -> None:
        progress.say(f"downloading Debian's kernel {release}")
        debian.unpack([image, f"linux-headers-{release}",
                       f"linux-headers-{abi}-common", f"linux-kbuild-{abi}"],
                      into)
        # The headers expect to be installed under /usr/src.
        makefile = into / headers / "Makefile"
        makefile.write_text(
            makefile.read_text().replace("/usr/src/", f"{into}/usr/src/"))
        # With this stub, every module build would need pahole, for BTF.
        (into / headers / "vmlinux").unlink(missing_ok=True)

    tree = cache.entry(f"linux-stock-{debian.label(version())}", unpack)
    modules = tree / "lib/modules" / release
    if not modules.exists():
        modules = tree / "usr/lib/modules" / release
    return Kernel("stock", release, tree / f"boot/vmlinuz-{release}",
                  tree / headers, modules, _ntb_modules(tree, tree / headers))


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


def _build_debug(into: Path) -> None:
    make: list[str | Path] = ["make", progress.JOBS, "-C", source(),
                              f"O={into}", *WITHOUT_KASAN]
    progress.say("building the debug kernel (about 15 minutes on two cores)")
    _configure_debug(make, into / ".config")
    progress.run([*make, "bzImage", "modules"])
    progress.run([*make, f"INSTALL_MOD_PATH={into}/installed", "DEPMOD=true",
                  "modules_install"])


def _debug() -> Kernel:
    key = cache.digest(*_debug_options(), *WITHOUT_KASAN)
    tree = cache.entry(f"linux-debug-{debian.label(version())}-{key}",
                       _build_debug, resume=True)
    release = (tree / "include/config/kernel.release").read_text().strip()
    return Kernel("debug", release, tree / "arch/x86/boot/bzImage", tree,
                  tree / "installed/lib/modules" / release,
                  _ntb_modules(tree, tree))


def ensure(name: str) -> Kernel:
    return {"stock": _stock, "debug": _debug}[name]()

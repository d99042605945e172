# SPDX-License-Identifier: GPL-2.0
"""Build this checkout's own modules and tools."""

from pathlib import Path

from . import cache, foreign, progress
from .archs import X86, Arch
from .kernels import Kernel

LOAD = ["smartio_lender", "smartio_borrower"]


def tools(arch: Arch) -> Path:
    """Return the folder that has their bin and lib."""
    return cache.REPO / "build" / ("" if arch == X86 else arch.name)


def build(kernel: Kernel) -> list[Path]:
    """Return the paths of the modules."""
    folder = cache.REPO / "build" / f"modules-{kernel.name}"
    make: list[str | Path] = ["make", progress.JOBS, "-C", cache.REPO]
    cross = [] if kernel.arch == X86 else [
        f"BUILD={tools(kernel.arch)}", *foreign.make_variables(kernel.arch)]
    progress.say("building the modules and tools")
    with cache.locked(cache.REPO / "build/product"):
        progress.run([*make, "modules", f"KDIR={kernel.kdir}",
                      f"BUILD={folder}",
                      f"KBUILD_EXTRA_SYMBOLS={kernel.ntb}/Module.symvers"])
        progress.run([*make, "tools", *cross])
    return sorted((folder / "kernel").rglob("*.ko"))

# SPDX-License-Identifier: GPL-2.0
"""Build this checkout's own modules and tools."""

from pathlib import Path

from . import cache, progress
from .kernels import Kernel

LOAD = ["smartio_lender", "smartio_borrower"]


def build(kernel: Kernel) -> list[Path]:
    """Return the paths of the modules."""
    folder = cache.REPO / "build" / f"modules-{kernel.name}"
    make: list[str | Path] = ["make", progress.JOBS, "-C", cache.REPO]
    progress.say("building the modules and tools")
    with cache.locked(cache.REPO / "build/product"):
        progress.run([*make, "modules", f"KDIR={kernel.kdir}",
                      f"BUILD={folder}",
                      f"KBUILD_EXTRA_SYMBOLS={kernel.ntb}/Module.symvers"])
        progress.run([*make, "tools"])
    return sorted((folder / "kernel").rglob("*.ko"))

# SPDX-License-Identifier: GPL-2.0
"""herd7, which checks litmus tests.  Debian 12 and 13 do not have it."""

from pathlib import Path

from . import cache, debian


def ensure() -> Path:
    """Return the root in which it is unpacked."""
    version = debian.field("herdtools7", "Version", suite=debian.FORKY)

    def unpack(into: Path) -> None:
        debian.unpack([f"herdtools7={version}", "libc6", "libgmp10"], into,
                      debian.FORKY)
        debian.run_with_own_libraries(into, into / "usr/bin/herd7")

    return cache.entry(f"herdtools7-{debian.label(version)}", unpack)

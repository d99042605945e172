# SPDX-License-Identifier: GPL-2.0
"""What tests need of Debian's archive, and Debian 12 cannot install."""

from pathlib import Path

from . import cache, debian


def _newer(package: str, program: str, libraries: list[str],
           suite: str) -> Path:
    version = debian.field(package, "Version", suite=suite)

    def unpack(into: Path) -> None:
        debian.unpack([f"{package}={version}", "libc6", *libraries], into,
                      suite)
        debian.run_with_own_libraries(into, into / program)

    return cache.entry(f"{package}-{debian.label(version)}", unpack)


def herd() -> Path:
    """Return the root that has herd7, which checks litmus tests."""
    return _newer("herdtools7", "usr/bin/herd7", ["libgmp10"], debian.FORKY)


def blkpr() -> Path:
    program = "usr/sbin/blkpr"
    return _newer("util-linux-extra", program, [], debian.TRIXIE) / program


def fio_source() -> Path:
    """Return the folder that has fio's own test jobs."""
    version = debian.field("fio", "Version", source=True)
    return cache.entry(
        f"fio-{debian.label(version)}", lambda into:
        debian.unpack_source("fio", version, into / "source")) / "source"


ALL = {"herd": herd, "blkpr": blkpr, "fio-source": fio_source}

# SPDX-License-Identifier: GPL-2.0
"""Build the kernels that Debian lacks: with checkers, or with 64 KiB pages."""

import shutil
from pathlib import Path

from . import cache, progress
from .archs import X86, Arch
from .errors import Failure

CONFIGS = cache.HERE / "kernel/config"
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


def _options(name: str, arch: Arch) -> list[str]:
    return sorted(
        line for part in ("common", arch.name, name)
        for line in (CONFIGS / f"{part}.config").read_text().splitlines()
        if line.startswith(("CONFIG_", "# CONFIG_")))


def _variables(arch: Arch) -> list[str]:
    if arch == X86:
        return []
    return [f"ARCH={arch.name}", f"CROSS_COMPILE={arch.triplet}-"]


def _make(source: Path, tree: Path, arch: Arch) -> list[str | Path]:
    return ["make", progress.JOBS, "-C", source, f"O={tree}",
            *_variables(arch), *WITHOUT_KASAN]


def _configure(make: list[str | Path], config: Path,
               options: list[str]) -> None:
    progress.run([*make, "tinyconfig"])
    with open(config, "a") as file:
        file.write("\n".join(options) + "\n")
    progress.run([*make, "olddefconfig"])
    # Kconfig silently drops an option whose dependencies are not met.
    result = config.read_text().splitlines()
    lost = [line for line in options
            if line.startswith("CONFIG_") and line not in result]
    if lost:
        raise Failure(f"the kernel did not take {', '.join(lost)}")


def card_drivers(source: Path, tree: Path) -> list[Path]:
    def build(into: Path) -> None:
        progress.say("building the GPU and RDMA drivers for the debug kernel "
                     "(about 12 minutes on two cores)")
        progress.run([*_make(source, tree, X86), "modules"])
        for paths in CARD_DRIVERS.values():
            for path in paths:
                shutil.copy(tree / "drivers" / path, into)

    return sorted(cache.entry(f"{tree.name}/cards", build).glob("*.ko"))


def ensure(name: str, arch: Arch, source: Path, version: str) -> Path:
    """Return the built tree.  Its modules are in the folder 'installed'."""
    options = _options(name, arch)

    def build(into: Path) -> None:
        make = _make(source, into, arch)
        progress.say(f"building the {name} kernel for {arch.name} (up to 15 "
                     "minutes on two cores)")
        _configure(make, into / ".config", options)
        make += [f"{option}=" for option in CARD_DRIVERS]
        progress.run([*make, arch.image, "modules"])
        progress.run([*make, f"INSTALL_MOD_PATH={into}/installed",
                      "DEPMOD=true", "modules_install"])
        # So that modules build against any of our kernels in the same way
        (into / "GNUmakefile").write_text("".join(
            f"export {variable}\n" for variable in _variables(arch))
            + "include Makefile\n")

    key = cache.digest(*options, *WITHOUT_KASAN)
    return cache.entry(f"linux-{arch.qualify(name)}-{version}-{key}", build,
                       resume=True)

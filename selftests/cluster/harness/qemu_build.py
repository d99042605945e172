# SPDX-License-Identifier: GPL-2.0
"""Build QEMU from Debian's source package, with our NTB model in it."""

import shutil
from pathlib import Path

from . import cache, debian, progress
from .archs import X86, Arch

MODEL = cache.HERE / "qemu"
PYTHON = "/usr/bin/python3"
CONFIGURE = [
    "--without-default-features", "--enable-tcg",
    "--enable-virtfs", "--enable-attr", "--enable-pixman", "--enable-plugins",
    "--disable-download", "--disable-debug-info", "--disable-qom-cast-debug",
    "--disable-install-blobs", "--disable-werror", f"--python={PYTHON}",
]
CONFIGURE_FOR = {
    "x86": ["--enable-kvm", "--disable-fdt"],
    "arm64": ["--enable-fdt=system", "--without-default-devices"],
}


def _options(arch: Arch) -> list[str]:
    return [f"--target-list={arch.gnu}-softmmu",
            f"--with-devices-{arch.gnu}=smartio", *CONFIGURE,
            *CONFIGURE_FOR[arch.name]]


def _files(pattern: str, arch: Arch) -> list[Path]:
    """Return those for every architecture, then those for this one."""
    return [path for folder in (MODEL, MODEL / arch.name)
            for path in sorted(folder.glob(pattern))]


def _environment(tree: Path) -> dict[str, str]:
    """Debian 12's own meson is too old, so ours is unpacked in the tree."""
    return {"PYTHONPATH": f"{tree}/meson/usr/lib/python3/dist-packages"}


def _configure(tree: Path, version: str, arch: Arch) -> None:
    source, build = tree / "source", tree / "build"
    progress.say(f"downloading and configuring QEMU {version}")
    debian.unpack(["meson"], tree / "meson")
    debian.unpack_source("qemu", version, source)
    for patch in _files("*.patch", arch):
        progress.run(["patch", "-p1", "-i", patch], cwd=source)
    shutil.copy(MODEL / arch.name / "devices.mak",
                source / f"configs/devices/{arch.gnu}-softmmu/smartio.mak")
    with open(source / "hw/meson.build", "a") as rules:
        rules.write("subdir('ntb')\n")
    _copy_model(source, arch)
    build.mkdir()
    progress.run([source / "configure", *_options(arch)], cwd=build,
                 env=_environment(tree))


def _model_files(arch: Arch) -> list[Path]:
    return [MODEL / "meson.build", *_files("*.[ch]", arch)]


def _copy_model(source: Path, arch: Arch) -> None:
    """Touch only the files that differ, so that ninja redoes only those."""
    folder = source / "hw/ntb"
    folder.mkdir(exist_ok=True)
    for ours in _model_files(arch):
        theirs, text = folder / ours.name, ours.read_bytes()
        if not theirs.exists() or theirs.read_bytes() != text:
            theirs.write_bytes(text)


def headers() -> Path:
    """Return the folder that has qemu-plugin.h."""
    return ensure().parent.parent / "source/include/qemu"


def firmware() -> Path:
    """Return the folder that has the SeaBIOS of this QEMU's Debian release.

    Debian 12's waits 32 s for each AHCI disk, under a QEMU that keeps to
    the specification.
    """
    version = debian.field("seabios", "Version", suite=debian.TRIXIE)
    tree = cache.entry(f"seabios-{debian.label(version)}", lambda into:
                       debian.unpack([f"seabios={version}"], into,
                                     debian.TRIXIE))
    return tree / "usr/share/seabios"


def ensure(arch: Arch = X86) -> Path:
    """Return the path of a QEMU that holds this checkout's model."""
    version = debian.field("qemu", "Version", source=True)
    key = cache.digest(*_options(arch), MODEL / arch.name / "devices.mak",
                       *_files("*.patch", arch))
    name = f"{arch.qualify('qemu')}-{debian.label(version)}-{key}"
    tree = cache.entry(name, lambda path: _configure(path, version, arch))
    program = f"qemu-system-{arch.gnu}"

    def link(into: Path) -> None:
        with cache.locked(tree):
            progress.say(f"building QEMU for {arch.name} (the first time "
                         "takes about 4 minutes on two cores)")
            _copy_model(tree / "source", arch)
            progress.run(["ninja", progress.JOBS, program],
                         cwd=tree / "build", env=_environment(tree))
            shutil.copy(tree / "build" / program, into)

    # One binary per model, since checkouts that differ share the tree.
    model = cache.digest(*_model_files(arch))
    return cache.entry(f"{name}/model-{model}", link) / program

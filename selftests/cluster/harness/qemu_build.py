# SPDX-License-Identifier: GPL-2.0
"""Build QEMU from Debian's source package, with our NTB model in it."""

import shutil
from pathlib import Path

from . import cache, debian, progress

MODEL = cache.HERE / "qemu"
PYTHON = "/usr/bin/python3"
CONFIGURE = [
    "--target-list=x86_64-softmmu", "--with-devices-x86_64=smartio",
    "--without-default-features", "--enable-tcg", "--enable-kvm",
    "--enable-virtfs", "--enable-attr", "--enable-pixman", "--enable-plugins",
    "--disable-download", "--disable-debug-info", "--disable-qom-cast-debug",
    "--disable-install-blobs", "--disable-werror", "--disable-fdt",
    f"--python={PYTHON}",
]


def _environment(tree: Path) -> dict[str, str]:
    """Debian 12's own meson is too old, so ours is unpacked in the tree."""
    return {"PYTHONPATH": f"{tree}/meson/usr/lib/python3/dist-packages"}


def _configure(tree: Path, version: str) -> None:
    source, build = tree / "source", tree / "build"
    progress.say(f"downloading and configuring QEMU {version}")
    debian.unpack(["meson"], tree / "meson")
    debian.unpack_source("qemu", version, source)
    for patch in sorted(MODEL.glob("*.patch")):
        progress.run(["patch", "-p1", "-i", patch], cwd=source)
    shutil.copy(MODEL / "devices.mak",
                source / "configs/devices/x86_64-softmmu/smartio.mak")
    with open(source / "hw/meson.build", "a") as rules:
        rules.write("subdir('ntb')\n")
    _copy_model(source)
    build.mkdir()
    progress.run([source / "configure", *CONFIGURE], cwd=build,
                 env=_environment(tree))


def _model_files() -> list[Path]:
    return [MODEL / "meson.build", *sorted(MODEL.glob("*.[ch]"))]


def _copy_model(source: Path) -> None:
    """Touch only the files that differ, so that ninja redoes only those."""
    folder = source / "hw/ntb"
    folder.mkdir(exist_ok=True)
    for ours in _model_files():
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
    version = debian.field("seabios", "Version", newer=True)
    tree = cache.entry(f"seabios-{debian.label(version)}", lambda into:
                       debian.unpack([f"seabios={version}"], into, True))
    return tree / "usr/share/seabios"


def ensure() -> Path:
    """Return the path of a QEMU that holds this checkout's model."""
    version = debian.field("qemu", "Version", source=True)
    key = cache.digest(*CONFIGURE, MODEL / "devices.mak",
                       *sorted(MODEL.glob("*.patch")))
    name = f"qemu-{debian.label(version)}-{key}"
    tree = cache.entry(name, lambda path: _configure(path, version))

    def link(into: Path) -> None:
        with cache.locked(tree):
            progress.say("building QEMU (the first time takes about "
                         "4 minutes on two cores)")
            _copy_model(tree / "source")
            progress.run(["ninja", progress.JOBS, "qemu-system-x86_64"],
                         cwd=tree / "build", env=_environment(tree))
            shutil.copy(tree / "build/qemu-system-x86_64", into)

    # One binary per model, since checkouts that differ share the tree.
    model = cache.digest(*_model_files())
    return cache.entry(f"{name}/model-{model}", link) / "qemu-system-x86_64"

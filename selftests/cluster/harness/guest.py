# SPDX-License-Identifier: GPL-2.0
"""What a node boots from: its module tree and its initramfs."""

import lzma
import shutil
import stat
from pathlib import Path

from . import cache, foreign, product, progress
from .archs import X86, Arch
from .kernels import Kernel

SOURCE = cache.HERE / "guest"
PATH = "/usr/bin:/usr/sbin:/usr/local/bin:/usr/local/sbin"
EARLY_MODULES = ["virtio_pci", "virtio_console", "9pnet_virtio", "9p",
                 "overlay"]
# A node mounts its own file systems here, hiding the host's.
COVERED = ["/tmp", "/run", "/dev"]


def agent(arch: Arch = X86) -> Path:
    def build(into: Path) -> None:
        compiler = ["gcc"] if arch == X86 else foreign.compiler(arch)
        progress.run([*compiler, "-O2", "-Wall", "-Wextra", "-static", "-s",
                      "-o", into / "agent", *SOURCE.glob("*.c")])

    key = cache.digest(*sorted(SOURCE.glob("*.[ch]")))
    return cache.entry(f"{arch.qualify('agent')}-{key}", build) / "agent"


def _populate(tree: Path, kernel: Kernel, extra: list[Path]) -> None:
    (tree / "updates").mkdir(parents=True)
    (tree / "kernel").symlink_to(kernel.modules / "kernel")
    for module in extra:
        shutil.copy(module, tree / "updates")


def _index(kernel: Kernel, extra: list[Path]) -> Path:
    """Return a root in which depmod has run.

    That is slow, so it is redone only when a module's relations change.
    """
    def build(into: Path) -> None:
        progress.say("indexing the modules")
        tree = into / "lib/modules" / kernel.release
        _populate(tree, kernel, extra)
        for name in ("order", "builtin", "builtin.modinfo"):
            shutil.copy(kernel.modules / f"modules.{name}", tree)
        progress.run(["/sbin/depmod", "-b", into, kernel.release])

    lines = progress.output(["/sbin/modinfo", *extra]).splitlines()
    key = cache.digest(str(kernel.modules), *(
        line for line in lines
        if line.startswith(("name:", "alias:", "depends:", "softdep:"))))
    return cache.entry(f"modules-{kernel.name}-{key}", build)


def _early_modules(index: Path, release: str) -> dict[str, bytes]:
    """Return the modules that lead to the root, named to sort in order."""
    steps = progress.output(["/sbin/modprobe", "-C", "/dev/null", "-d", index,
                             "-S", release, "--show-depends", "-a",
                             *EARLY_MODULES]).splitlines()
    paths = dict.fromkeys(Path(step.removeprefix("insmod ").strip())
                          for step in steps if step.startswith("insmod "))
    return {f"modules/{number:02}.ko":
            lzma.decompress(path.read_bytes()) if path.suffix == ".xz"
            else path.read_bytes() for number, path in enumerate(paths)}


def _cpio_member(name: str, mode: int, data: bytes = b"") -> bytes:
    fields = [0, mode, 0, 0, 1, 0, len(data), 0, 0, 0, 0, len(name) + 1, 0]
    head = f"070701{''.join(f'{n:08x}' for n in fields)}{name}\0".encode()
    return head + bytes(-len(head) % 4) + data + bytes(-len(data) % 4)


def _settings(folder: Path, arch: Arch, load: list[str]) -> bytes:
    """Return what root_enter() in guest/root.c reads."""
    root, covered = ("/", COVERED) if arch == X86 else (foreign.root(arch),
                                                        ["/"])
    keep = sorted(str(path) for path in (cache.REPO, cache.root(), folder)
                  if any(path.is_relative_to(top) for top in covered))
    script = f"load='{' '.join(load)}'\n{(SOURCE / 'boot').read_text()}"
    return "".join(f"{value}\0" for value in (
        root, f"{product.tools(arch)}/bin:{PATH}", script, folder / "modules",
        *keep)).encode()


def prepare(folder: Path, kernel: Kernel, ours: list[Path],
            load: list[str]) -> None:
    """Write the module tree and the initramfs into a cluster's folder."""
    extra = [*sorted(kernel.ntb.rglob("*.ko")), *kernel.updates, *ours]
    index = _index(kernel, extra)
    tree = folder / "modules" / kernel.release
    _populate(tree, kernel, extra)
    for table in (index / "lib/modules" / kernel.release).glob("modules.*"):
        (tree / table.name).symlink_to(table)

    files = {"init": agent(kernel.arch).read_bytes(),
             "settings": _settings(folder, kernel.arch, load),
             **_early_modules(index, kernel.release)}
    (folder / f"initramfs-{kernel.name}").write_bytes(b"".join([
        _cpio_member("modules", stat.S_IFDIR | 0o755),
        *(_cpio_member(name, stat.S_IFREG | 0o755, data)
          for name, data in files.items()),
        _cpio_member("TRAILER!!!", 0)]))

# SPDX-License-Identifier: GPL-2.0
"""The architectures that --arch offers, and what each is called where."""

from typing import NamedTuple


class Arch(NamedTuple):
    name: str       # ours and Linux's
    debian: str
    gnu: str        # also QEMU's
    image: str      # Linux's make target
    kernels: tuple[str, ...]
    iommus: tuple[str, ...]

    @property
    def triplet(self) -> str:
        return f"{self.gnu}-linux-gnu"

    def qualify(self, name: str) -> str:
        """Tell a file that is built for nodes from this machine's own."""
        return name if self == X86 else f"{name}-{self.name}"


X86 = Arch("x86", "amd64", "x86_64", "bzImage",
           ("stock", "debug", "7.2", "latest"),
           ("intel", "legacy", "amd", "none"))
ARM64 = Arch("arm64", "arm64", "aarch64", "Image",
             ("stock", "debug", "latest", "16k", "64k"), ("smmu", "none"))
ALL = {arch.name: arch for arch in (X86, ARM64)}

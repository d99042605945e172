# SPDX-License-Identifier: GPL-2.0
"""The kinds of NTB that --ntb offers."""

from typing import NamedTuple


class Kind(NamedTuple):
    module: str         # Linux's driver
    iommu: str          # that x86 hosts with it have
    integrated: bool    # in the root complex
    adapter: bool = False       # that a host of any architecture can have


KINDS = {
    "intel": Kind("ntb_hw_intel", "intel", True),
    "icelake": Kind("ntb_hw_intel", "legacy", True),
    "skylake": Kind("ntb_hw_intel", "legacy", True),
    "amd": Kind("ntb_hw_amd", "amd", False),
    "switchtec": Kind("ntb_hw_switchtec", "intel", False, adapter=True),
    "crosslink": Kind("ntb_hw_switchtec", "intel", False, adapter=True),
}
# A Switchtec with one BAR has a window as large as its look-up table.
SINGLE_WINDOW = "window=0,slots=512"

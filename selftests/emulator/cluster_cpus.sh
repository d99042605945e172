#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# The emulator with two CPUs in a node.  A lender's reset switches BARs off and
# on, while its other CPU answers the borrower.

# shellcheck source=selftests/lib/base.sh
. "$(dirname "$0")/../lib/base.sh"
require_emulated

readonly EDU_ID=010000ed

accesses_keep_their_device()
{
	assert_eq "$(feed node0 "python3 -S - /sys/bus/pci/devices/0000:0{1,2}:00.0 500" \
		<"$HELPERS/map_change.py")" "$EDU_ID"
}

check "a CPU reaches the right device while another switches a BAR" accesses_keep_their_device
finish

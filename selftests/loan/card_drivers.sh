#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The cards' own drivers. None can finish without its silicon, but each must get as far borrowed
# as at home, and say the same on its way.

# shellcheck source=selftests/lib/card.sh
. "$(dirname "$0")/../lib/card.sh"

# These leak when their probe fails, also at home.
# shellcheck disable=SC2034
LEAKY_MODULES="i915|nouveau"

# probed NODE ADDRESS DRIVER: what the kernel says as the driver tries it, less what must differ:
# addresses, and whether the firmware had enabled it.
probed()
{
	local said

	said=$(ON_TIMEOUT=600 on "$1" "modprobe $3 && echo $3 >$PCI/devices/$2/driver_override &&
		lines=\$(dmesg | wc -l) && echo $2 >$PCI/drivers_probe; dmesg -t | sed 1,\${lines}d")
	sed -E 's/[0-9a-f]{4}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]/ADDRESS/g
		/: enabling device /d
		s/\(pid [0-9]+\)/(pid)/
		s/(mmio base:) .*/\1/' <<<"$said"
}

# same_probe VENDOR:DEVICE DRIVER LANDMARK: the last shows that the driver has reached a register.
same_probe()
{
	local address node

	for node in "$LENDER" "$BORROWER"; do
		undo "$node" "echo 1 >$PCI/drivers_autoprobe"
		on "$node" "echo 0 >$PCI/drivers_autoprobe"
	done
	address=$(find_device "$1")
	capable_ntbs "$1"
	undo_here unbind_here "$LENDER" "$address"
	probed "$LENDER" "$address" "$2" >"$SCRATCH/local"
	unbind_here "$LENDER" "$address"
	cat "$SCRATCH/local"
	grep -qE "$3" "$SCRATCH/local"

	take "$address" "" "--driver none"
	probed "$BORROWER" "$SHADOW" "$2" | diff -u "$SCRATCH/local" -
}

scenario "amdgpu on a Radeon" same_probe "$RADEON" amdgpu "discovery failed"
scenario "i915 on an Arc" same_probe "$ARC" i915 "LMEM not initialized by firmware"
scenario "nouveau on an H200" same_probe "$H200" nouveau "unknown chipset"
scenario "mlx5_core on a ConnectX" same_probe "$CONNECTX" mlx5_core "cmdif rev.* differs"
finish

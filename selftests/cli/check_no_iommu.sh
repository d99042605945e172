#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# What check says on bare hosts that have no IOMMU.

# shellcheck source=selftests/lib/check.sh
. "$(dirname "$0")/../lib/check.sh"

not_installed()
{
	on "$LENDER" test ! -e /sys/module/ntb_map
	lend_check "$DEVICE"
	failures module module interrupt-remapping ntb-client iommu iommu
	found failed module ntb_map "not installed.*; install the package smartio-dkms"
	found failed iommu "$NTB" "none: the firmware reports no IOMMU; enable VT-d"
	found failed iommu "$DEVICE" none
	found unknown group "$DEVICE"
}

left_off()
{
	local table tables=/sys/firmware/acpi/tables

	for table in DMAR:intel_iommu=on IVRS:amd_iommu=off; do
		on "$LENDER" "mkdir -p /tmp/${table%:*} && touch /tmp/${table%:*}/${table%:*}"
		lend_check "" "$(covered "/tmp/${table%:*}" "$tables")"
		found failed iommu "$NTB" "Linux does not use it here; boot .*${table#*:}"
	done
}

kernel_agrees()
{
	insert_modules "$LENDER" "$BORROWER"
	wait_for 60 link_is "$LENDER" "$NTB" refused
	lend_check "$DEVICE"
	found failed link "$NTB" "not behind an IOMMU"
	found unknown protocol "$NTB" "the peer has not said"
	found failed dry-run "$DEVICE" "not behind an IOMMU"
}

no_ntb_either()
{
	on "$LENDER" "echo 1 >$PCI/devices/$NTB/remove"
	lend_check
	failures interrupt-remapping ntb iommu
	found failed iommu host none
}

make -s -C "$SELFTESTS/.." tools | note

scenario "modules that are not installed, and no IOMMU" not_installed
scenario "an IOMMU that only the firmware knows" left_off
scenario "the kernel agrees" kernel_agrees
scenario "no NTB either" no_ntb_either
finish

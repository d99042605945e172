#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# What check says on bare hosts with Switchtec NTBs, iommu=pt, intremap=off and a window of 8 MiB.

# shellcheck source=selftests/lib/check.sh
. "$(dirname "$0")/../lib/check.sh"

FAR_NTB=$(on "$BORROWER" ls /sys/bus/ntb/devices)

all_three()
{
	insert_modules "$LENDER" "$BORROWER"
	wait_for 60 link_is "$BORROWER" "$FAR_NTB" refused
	borrow_check
	failures interrupt-remapping iommu window link
	found failed interrupt-remapping host "without intremap=off.*smartio_borrower/parameters"
	found failed iommu "$FAR_NTB" "pass-through.*; boot .*without iommu=pt"
	found failed window "$FAR_NTB" "8 MiB is too small; .*at least 16 MiB"
	found failed link "$FAR_NTB" "largest window has 8 MiB"
}

unsafe_interrupts()
{
	lend_check "$DEVICE"
	found ok iommu "$DEVICE"
	found failed dry-run "$DEVICE" "interrupt remapping is off"
	obey "$LENDER" interrupt-remapping
	lend_check "$DEVICE"
	found warning interrupt-remapping host "allow_unsafe_interrupts"
	found ok dry-run "$DEVICE"

	# Each module has a parameter of its own.
	examine "$LENDER" "smartio-borrow check"
	found failed interrupt-remapping host
}

# Switchtec's driver keeps the default domain in use, so ntb_map cannot replace it.
translation_restored()
{
	# Either driver reads the other's page, which goes as this one is bound again.
	provokes unanswered-reads
	borrow_check
	obey "$BORROWER" iommu
	borrow_check
	found ok iommu "$FAR_NTB" lazy
}

scenario "pass-through, no remapping and a small window" all_three
scenario "unsafe interrupts, once allowed, are a warning" unsafe_interrupts
scenario "the remedy for pass-through works" translation_restored
finish

#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Arm hosts that differ from the cluster's usual one. node0 is x86, and node1 is made into each.

# shellcheck source=selftests/lib/outage.sh
. "$(dirname "$0")/../lib/outage.sh"
# shellcheck source=selftests/lib/findings.sh
. "$(dirname "$0")/../lib/findings.sh"

ARM=$BORROWER

# become QEMU_ARGS
become()
{
	cluster reboot "$ARM" --qemu-args "$1"
	NTB=$(links '.[0].ntb')
}

connects()
{
	wait_for 60 holds links '.[0].state == "up"'
	BORROWER=$LENDER wait_for 60 holds links '.[0].state == "up"'
}

# link_is_refused REASON
link_is_refused()
{
	wait_for 60 holds links ".[0].reason // \"\" | test(\"$1\")"
}

# drive_works INTERRUPTS
drive_works()
{
	borrow_drive
	assert_eq "$(loan .interrupts)" "$1"
	start_io "$BORROWER" "$DISK"
	blip
	io_goes_on "$BORROWER" "$DISK"
	stop_io "$BORROWER"
	give_back "$DEVICE"
}

shared_drive_works()
{
	share
	enlist "$BORROWER"
	round_trip "$BORROWER" "${DISKS[$BORROWER]}"
	give_back "$DEVICE"
}

# lending_is_refused PATTERN [ADDRESS]
lending_is_refused()
{
	errors 1 "$1" "$ARM" "smartio-lend ${2:-$DEVICE}"
}

with_acpi()
{
	become "-bios /usr/share/qemu-efi-aarch64/QEMU_EFI.fd"
	on "$ARM" test -e /sys/firmware/acpi/tables/IORT
	connects
	drive_works direct
	shared_drive_works
	(swapped drive_works direct)
}

not_coherent()
{
	local tree=$SCRATCH/tree.dtb

	become ""
	cluster qmp "$ARM" "$(jq -nc --arg filename "$tree" '{execute: "dumpdtb", arguments: {$filename}}')"
	fdtput -d "$tree" "/$(fdtget -l "$tree" / | grep ^pcie)" dma-coherent
	fdtput -d "$tree" / dma-coherent
	become "-dtb $tree"
	link_is_refused "not coherent"
	lending_is_refused "its DMA is not coherent.*; move it"
	borrow_check
	found failed link "$NTB" "not coherent"
}

without_its()
{
	become "-machine gic-version=2,its=off"
	connects
	borrow_check
	found warning interrupt-remapping host "no ITS, so .* relayed"
	drive_works relayed
	shared_drive_works
	lend "$DEVICE"
	errors 1 "direct interrupts need an ITS" "$ARM" "smartio-borrow $REMOTE --interrupts direct"

	LENDER=$ARM lend_check
	found failed interrupt-remapping host "no ITS.*; enable the GIC's ITS"
	lending_is_refused "could raise any interrupt"
}

without_smmu()
{
	become "-machine iommu=none"
	link_is_refused "not behind an IOMMU"
	borrow_check
	found failed iommu "$NTB" "no SMMU.*; enable the SMMU's node"
	lending_is_refused "not behind an IOMMU"

	on "$ARM" "echo 1 >/sys/module/ntb_map/parameters/allow_unsafe_dma"
	connects
	drive_works relayed
	(swapped drive_works direct)
}

port_without_acs()
{
	become "-global pcie-root-port.disable-acs=on"
	lending_is_refused "the port 0000:00:10.0 .* would lose its interrupts; boot with"
}

scenario "a host with ACPI borrows and lends" with_acpi
scenario "one whose DMA is not coherent is refused" not_coherent
scenario "one without an ITS borrows with relayed interrupts, and does not lend" without_its
scenario "one without an SMMU works only if its operator trusts the peers" without_smmu
scenario "a device is not lent along with its port's interrupts" port_without_acs
finish

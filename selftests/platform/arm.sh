#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Two nodes of which the borrower, at least, is Arm. Each has two CPUs, a drive and an edu device.

# shellcheck source=selftests/lib/outage.sh
. "$(dirname "$0")/../lib/outage.sh"
# shellcheck source=selftests/lib/findings.sh
. "$(dirname "$0")/../lib/findings.sh"

LENDERS_OWN='switchtec|smartio'

direct()
{
	local lender borrower

	borrow_drive
	assert_eq "$(loan .interrupts)" direct
	start_io "$BORROWER" "$DISK"
	lender=$(interrupts "$LENDER" "$LENDERS_OWN")
	borrower=$(interrupts "$BORROWER" "NTB-PCI-MSIX-$SHADOW")
	round_trip "$BORROWER" "$DISK" 2
	io_goes_on "$BORROWER" "$DISK"
	(($(interrupts "$BORROWER" "NTB-PCI-MSIX-$SHADOW") > borrower))
	assert_eq "$(interrupts "$LENDER" "$LENDERS_OWN")" "$lender"
	stop_io "$BORROWER"
	affinity_follows
}

relayed()
{
	lend "$DEVICE"
	SHADOW=$(borrow "$DEVICE" "--interrupts relayed")
	DISK=$(disk_of "$BORROWER" "$SHADOW")
	assert_eq "$(interrupt_kind "$BORROWER" "$SHADOW")" MSI-X
	start_io "$BORROWER" "$DISK"
	blip
	io_goes_on "$BORROWER" "$DISK"
	stop_io "$BORROWER"
	(($(interrupts "$LENDER" smartio_lender) > 0))
}

# The ITS knows the drive by its entry in the NTB's table. An earlier one is free by the cut.
keeps_its_entry()
{
	local edu

	edu=$(find_device "$EDU")
	take "$edu" "" "--driver none"
	borrow_drive
	on "$BORROWER" smartio-borrow return "$LENDER_NAME/$edu"
	blip
	# Sooner than a time-out, which would hide a lost interrupt.
	ON_TIMEOUT=20 round_trip "$BORROWER" "$DISK"
}

# The borrower's CPUs read a register across the link, each without a pause. Sets SHADOW.
keep_reading_config()
{
	local cpu read='import os, sys
config = os.open(sys.argv[1], os.O_RDONLY)
while os.pread(config, 2, 4) != 2 * bytes([255]): pass'

	load_edu "$BORROWER" msi=0
	take "$(find_device "$EDU")"
	feed "$BORROWER" 'cat >/tmp/read_config.py' <<<"$read"
	for cpu in 0 1; do
		background "$BORROWER" \
			"taskset -c $cpu python3 -S /tmp/read_config.py $PCI/devices/$SHADOW/config"
	done
}

# config_reads_exceed COUNT: of the borrowed edu device.
config_reads_exceed()
{
	holds devices "any(.local_address == \"$SHADOW\" and .config_reads > $1)"
}

# INTx has the lender use config space from its interrupt handler too.
goes_on_reading()
{
	SHADOW=$(devices '.[] | .local_address // empty')
	edu "$BORROWER" "$SHADOW" interrupts 20
	wait_for 120 config_reads_exceed $(($(devices '.[] | .config_reads // empty') + 200))
}

from_each_other()
{
	local limit=/sys/module/smartio_borrower/parameters/config_timeout_ms node

	# Six emulated CPUs may share two real ones.
	for node in "$LENDER" "$BORROWER"; do
		undo "$node" "echo 1000 >$limit"
		on "$node" "echo 5000 >$limit"
	done
	mark_logs
	keep_reading_config
	(swapped keep_reading_config)
	goes_on_reading
	(swapped goes_on_reading)
	not logged "$LENDER" "$LENDER_MARK" suspended
	not logged "$BORROWER" "$BORROWER_MARK" suspended
}

# Its edu device may never have had a driver, and so no IOMMU group.
checked()
{
	local edu

	edu=$(find_device "$EDU")
	lend_check "$edu"
	failures
	found ok interrupt-remapping host "an ITS"
	found ok iommu "$edu" "in IOMMU group"
	found ok acs "$edu"
}

main scenario "check knows the SMMU and the ITS" swapped checked
main scenario "Arm does verified I/O on its peer's drive, which costs the lender no interrupt" direct
main scenario "and the other way" swapped direct
scenario "relayed MSI-X rides through a cut" relayed
scenario "and the other way, relayed" swapped relayed
scenario "a drive's interrupts find their way after a cut" keeps_its_entry
main scenario "two nodes read each other's config space at once" from_each_other
finish

#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Binding vfio-pci after a plain borrow, as the set-up scripts of DPDK and SPDK do.

# shellcheck source=selftests/lib/card.sh
. "$(dirname "$0")/../lib/card.sh"

E1000E=8086:10d3
MSI_WINDOW=0xfef00000

rebind()
{
	unbind_here "$BORROWER" "$1"
	bind_here "$BORROWER" "$1" "$2"
}

# in_vfio ADDRESS: a program has it, until the scenario ends or the printed process is killed.
in_vfio()
{
	local pid

	on "$BORROWER" modprobe -a vfio-pci vfio_iommu_type1
	rebind "$1" vfio-pci
	pid=$(background "$BORROWER" "python3 -S $HELPERS/vfio_user.py holds $1")
	wait_for 30 sleeps_in "$BORROWER" "$pid" pause
	assert_eq "$(loan_interrupts .)" relayed
	echo "$pid"
}

loan_interrupts()
{
	devices ".[] | select(.local_address) | .interrupts | $1"
}

# The device, through the lender's sysfs, writes to where direct interrupts would go.
forges()
{
	peek "$LENDER" "$1" 0 0x80=0x40000 0x88="$MSI_WINDOW" 0x90=4 0x98=3 0x98
}

there_and_back()
{
	local address pid

	address=$(find_device "$EDU")
	load_edu "$BORROWER"
	take "$address"
	edu "$BORROWER" "$SHADOW" interrupts 3
	assert_eq "$(loan '[.interrupts, .relayed_interrupts]' "$address")" '["direct",0]'

	pid=$(in_vfio "$SHADOW")
	mark_logs
	forges "$address"
	lender_logs "DMA Write.*fault addr $MSI_WINDOW"
	on "$BORROWER" kill "$pid"

	wait_for 30 holds loan_interrupts '. == "direct"'
	vfio_user "$BORROWER" edu "$SHADOW"
	rebind "$SHADOW" edu_test
	edu "$BORROWER" "$SHADOW" interrupts 3
	edu "$BORROWER" "$SHADOW" copies
	assert_eq "$(loan '[.interrupts, .relayed_interrupts]' "$address")" '["direct",0]'
}

# VFIO resets it through its port, and it has no power management.
reset_is_awaited()
{
	take "$(find_device "$EDU")" "" "--driver none"
	feed "$BORROWER" "cd $PCI/devices/$SHADOW && python3 -S -" <<-END
		import os
		reset, config = os.open("reset", os.O_WRONLY), os.open("config", os.O_RDONLY)
		for _ in range(10):
		    os.write(reset, b"1")
		    assert os.pread(config, 2, 4) == bytes(2)
	END
}

vectors_are_relayed()
{
	local address

	address=$(find_device 1033:0194)
	take "$address"
	on "$BORROWER" modprobe vfio-pci
	rebind "$SHADOW" vfio-pci
	assert_eq "$(vfio_user "$BORROWER" xhci "$SHADOW" | xargs)" "$(echo {0..15})"
	assert_eq "$(loan .relayed_interrupts "$address")" 16
}

stays_isolated_after_a_cut()
{
	local address

	address=$(find_device "$EDU")
	take "$address" "" "--driver none"
	in_vfio "$SHADOW"
	blip "$address"
	on "$LENDER" setpci -s "$address" COMMAND=4:4
	mark_logs
	forges "$address"
	lender_logs "DMA Write.*fault addr $MSI_WINDOW"
}

dpdk()
{
	far_end "$E1000E"
	take "$(find_device "$E1000E")"
	assert_eq "$(driver_of "$BORROWER" "$SHADOW")" e1000e
	on "$BORROWER" "modprobe -a vfio-pci vfio_iommu_type1 && dpdk-devbind.py --bind=vfio-pci $SHADOW"
	testpmd_answers "$SHADOW"
	assert_eq "$(loan_interrupts .)" relayed
}

main scenario "a device goes from its driver to VFIO and back, isolated meanwhile" there_and_back
scenario "a reset is over when it returns" reset_is_awaited
scenario "its MSIs are relayed" vectors_are_relayed
scenario "it stays isolated after a cut" stays_isolated_after_a_cut
scenario "dpdk-devbind.py hands a NIC to testpmd, which answers pings" dpdk
finish

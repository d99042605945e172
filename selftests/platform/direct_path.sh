#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The direct path. The lender's NTB is under a switch, with an edu device in its IOMMU
# group. A second drive is below a port whose ACS redirection is off from boot, and a
# second edu device below one where it is on. The first drive is not under that switch.

# shellcheck source=selftests/lib/fault.sh
. "$(dirname "$0")/../lib/fault.sh"

NTB=$(link_of "$LENDER" "$BORROWER_NAME" .ntb)
ACS_CONTROL=ECAP_ACS+6.w
REDIRECT=4

# in_aperture DEVICE_ADDRESS: it lies in the large BAR of the lender's NTB.
in_aperture()
{
	local start end

	read -r start end _ < <(on "$LENDER" "sed -n 3p $PCI/devices/$NTB/resource")
	((start <= $1 && $1 <= end))
}

# The group's domain has nothing at these addresses, so only the switch can deliver them.
shared_group()
{
	local address device_addr

	address=$(find_device "$EDU")
	on "$LENDER" test -e "$PCI/devices/$address/iommu_group/devices/$NTB"
	refused 1 "IOMMU group" "$LENDER" "smartio-lend $address"

	load_edu "$BORROWER" dma_bits=64
	take "$address" --direct-path
	assert_eq "$(offers 'map(.direct_path)')" "[true]"
	assert_eq "$(driver_of "$LENDER" "$NTB")" ntb_hw_intel
	read -r device_addr _ < <(on "$BORROWER" cat "$PCI/devices/$SHADOW/page")
	in_aperture "$device_addr"
	edu "$BORROWER" "$SHADOW" copies
	edu "$BORROWER" "$SHADOW" interrupts 20
}

# A claim comes before the NTB has a driver.
configured()
{
	local address driver=$PCI/drivers/ntb_hw_intel

	address=$(find_device "$EDU")
	undo "$LENDER" "smartio-lend stop $address; rm -rf /etc/smartio /run/smartio"
	on "$LENDER" "mkdir -p /etc/smartio && echo $NTB >$driver/unbind &&
		printf '[lend]\\naddress = %s\\ndirect-path = yes\\n' $address >/etc/smartio/smartio.conf &&
		smartio-config claim && echo $NTB >$driver/bind && smartio-config apply"
	assert_eq "$(offers "map([.address, .direct_path])")" "[[\"$address\",true]]"
	wait_for 30 link_is up
}

own_group()
{
	ends_at_once
	DEVICE=$(find_device "$NVME" 2) REMOTE=$LENDER_NAME/$DEVICE
	lend "$DEVICE" "$DEVICE --direct-path"
	refused 1 "VFIO needs .*without --direct-path" "$BORROWER" \
		"smartio-borrow $REMOTE --driver vfio-pci"
	borrow_again
	write_flushed
	start_io "$BORROWER" "$DISK" "--offset=8m"
	cluster cut "$LENDER" "$BORROWER"
	wait_for 30 io_has_ended "$BORROWER"
	cluster mend "$LENDER" "$BORROWER"
	works_again
}

redirected()
{
	local address port

	address=$(find_device "$EDU" 2)
	port=$(on "$LENDER" "basename \$(realpath $PCI/devices/$address/..)")
	refused 1 "pci=disable_acs_redir=$port" "$LENDER" "smartio-lend $address --direct-path"

	undo "$LENDER" "setpci -s $port $ACS_CONTROL=$REDIRECT:$REDIRECT"
	on "$LENDER" "setpci -s $port $ACS_CONTROL=0:$REDIRECT"
	load_edu "$BORROWER" dma_bits=64
	take "$address" --direct-path
	edu "$BORROWER" "$SHADOW" copies
	on "$BORROWER" smartio-borrow return "$SHADOW"

	on "$LENDER" "setpci -s $port $ACS_CONTROL=$REDIRECT:$REDIRECT"
	refused 1 "pci=disable_acs_redir=$port" "$BORROWER" "smartio-borrow $LENDER_NAME/$address"
}

elsewhere()
{
	refused 1 "needs it under one switch with an NTB" "$LENDER" "smartio-lend $DEVICE --direct-path"
}

scenario "a device in the NTB's group is lent alone, and its DMA and MSIs cross" shared_group
scenario "the configuration file claims and lends it, and spares the NTB" configured
scenario "a drive in a group of its own: I/O, a pulled cable, and no VFIO" own_group
scenario "a port that redirects is named, when lending and when borrowing" redirected
scenario "a device that is under no switch is refused" elsewhere
finish

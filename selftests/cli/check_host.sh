#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# What check says of modules, NTBs and links, and that its remedies work.

# shellcheck source=selftests/lib/check.sh
. "$(dirname "$0")/../lib/check.sh"

NTB_BUS=/sys/bus/ntb
NTBS=/sys/module/ntb_map/parameters/ntbs

# Whatever a case has done to the lender's NTB, undo it afterwards.
with_ntb_restored()
{
	link_is_back
	undo "$LENDER" "rmmod smartio_lender smartio_borrower ntb_map ntb_tool ntb_hw_intel
		echo 1 >$PCI/rescan; echo >$PCI/devices/$NTB/driver_override
		echo $NTB >$PCI/drivers/pci-stub/unbind
		echo DMA-FQ >$PCI/devices/$NTB/iommu_group/type
		modprobe -a ntb_hw_intel smartio_lender smartio_borrower"
	"$@"
}

unloaded()
{
	on "$LENDER" rmmod smartio_{lender,borrower,nvme_admin} ntb_map ntb_hw_intel ntb
	lend_check "$DEVICE"
	failures module module module ntb-driver
	found failed module ntb "not loaded; run modprobe ntb$"
	found ok window "$NTB" "64 MiB, going by its largest BAR"
	found unknown link "$NTB"
	found unknown protocol "$NTB"
	found ok reset "$DEVICE"
	found unknown dry-run "$DEVICE" "; run modprobe smartio_lender"
	assert_eq "$(on "$LENDER" "grep -cE '^(ntb|smartio)' /proc/modules || :")" 0

	obey "$LENDER" ntb-driver
	lend_check "" "$(faked /sys/module/module/parameters/sig_enforce Y)"
	found failed module ntb_map "signed modules only; run modprobe ntb_map, .*mokutil"
	examine "$LENDER" "smartio-borrow check $BORROWER_NAME/$DEVICE"
	failures module module ntb-client
	found failed module smartio_borrower "; run modprobe smartio_borrower"
	found unknown offer "$BORROWER_NAME/$DEVICE"

	lend_check
	obey "$LENDER" ntb-client
	link_is_back
	lend_check
	failures module
	obey "$LENDER" module
	lend_check "$DEVICE"
	failures
}

no_ntb()
{
	on "$LENDER" "echo 1 >$PCI/devices/$NTB/remove"
	lend_check
	failures ntb
	found failed ntb host "no PCI device is a known NTB; fit one"
	found ok iommu host
}

other_driver()
{
	on "$LENDER" "echo $NTB >$PCI/drivers/ntb_hw_intel/unbind"
	lend_check
	found failed ntb-driver "$NTB" "ntb_hw_intel is loaded, but has not taken it"
	on "$LENDER" "modprobe pci-stub && echo pci-stub >$PCI/devices/$NTB/driver_override &&
		echo $NTB >$PCI/drivers_probe"
	lend_check
	failures ntb-driver
	found failed ntb-driver "$NTB" "bound to pci-stub instead of ntb_hw_intel"
	obey "$LENDER" ntb-driver
	link_is_back
}

other_client()
{
	on "$LENDER" "echo $NTB >$NTB_BUS/drivers/ntb_map/unbind"
	lend_check
	found failed ntb-client "$NTB" "ntb_map has not taken it"
	on "$LENDER" modprobe ntb_tool
	lend_check
	failures ntb-client
	found failed ntb-client "$NTB" "ntb_tool has it"
	obey "$LENDER" ntb-client
	link_is_back
}

left_out()
{
	on "$LENDER" "echo $NTB >$NTB_BUS/drivers/ntb_map/unbind && echo 0000:7f:00.0 >$NTBS"
	lend_check
	failures ntb
	found ok ntb "$NTB" "left to other clients"
	found failed ntb host "names none of the NTBs"
	on "$LENDER" "echo 0000:7f:00.0,$NTB=$BORROWER_NAME >$NTBS"
	lend_check
	failures ntb-client
}

# A group's type can change only while no driver is bound.
set_mode()
{
	on "$LENDER" "cd $PCI && echo $NTB >drivers/ntb_hw_intel/unbind &&
		echo $1 >devices/$NTB/iommu_group/type && echo $NTB >drivers_probe"
}

iommu_modes()
{
	set_mode DMA
	lend_check
	found ok iommu "$NTB" strict
	set_mode identity
	link_is_back
	lend_check
	found ok iommu "$NTB" "pass-through.*domain of its own"
	set_mode DMA-FQ
	link_is_back
	lend_check
	found ok iommu "$NTB" lazy
}

other_chips()
{
	on "$LENDER" "echo $NTB >$PCI/drivers/ntb_hw_intel/unbind"
	lend_check "" "$(faked "$PCI/devices/$NTB/vendor" 0x11f8)"
	found ok ntb "$NTB" Switchtec
	found failed ntb-driver "$NTB" "ntb_hw_switchtec is not loaded; run modprobe"
	lend_check "" "$(faked "$PCI/devices/$NTB/vendor" 0x111d)"
	found warning ntb "$NTB" "IDT.*requester ID"
	found failed ntb-driver "$NTB" "ntb_hw_idt is not installed.*; run smartio-build-ntb"
	on "$LENDER" "echo $NTB >$PCI/drivers_probe"
	lend_check "" "$(faked "$PCI/devices/$NTB/vendor" 0x1234)"
	found warning ntb "$NTB" "unlisted.*not been tried"
	lend_check "" "$(faked "$PCI/devices/$NTB/resource" "0x0 0x3ffffff 0x2014220c")"
	found failed window "$NTB" "BAR 0 has no address; .*pci=realloc"
}

cut_cable()
{
	echo "cluster mend $LENDER $BORROWER" >>"$SCRATCH/undo"
	cluster cut "$LENDER" "$BORROWER"
	wait_for 60 link_is "$BORROWER" "$FAR_NTB" down
	borrow_check "$REMOTE"
	failures link
	found failed link "$FAR_NTB" "no link to $LENDER_NAME; check the cable"
	found unknown offer "$REMOTE" "; bring the link up"
}

hung_peer()
{
	echo "cluster thaw $BORROWER" >>"$SCRATCH/undo"
	cluster freeze "$BORROWER"
	wait_for 60 link_is "$LENDER" "$NTB" connecting
	lend_check
	failures link
	found failed link "$NTB" "$BORROWER_NAME does not answer; run smartio-borrow check there"
}

wrong_peer()
{
	on "$LENDER" "echo $NTB=elsewhere >$NTBS"
	wait_for 60 link_is "$BORROWER" "$FAR_NTB" refused
	borrow_check
	failures link
	found failed link "$FAR_NTB" "expects elsewhere.*; check the cables"
}

scenario "modules that are not loaded" with_ntb_restored unloaded
scenario "no NTB" with_ntb_restored no_ntb
scenario "an NTB without its driver" with_ntb_restored other_driver
scenario "an NTB without ntb_map" with_ntb_restored other_client
scenario "an NTB that is left to others" with_ntb_restored left_out
scenario "a strict, a passing and a lazy IOMMU" with_ntb_restored iommu_modes
scenario "other chips, by their IDs" with_ntb_restored other_chips
scenario "a cut cable" with_ntb_restored cut_cable
scenario "a hung peer" with_ntb_restored hung_peer
scenario "a link that is refused" with_ntb_restored wrong_peer
always check "the link is back" link_is_back
finish

#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# What check says of devices that are hard to lend, with a window of 64 MiB.

# shellcheck source=selftests/lib/check.sh
. "$(dirname "$0")/../lib/check.sh"

TESTDEV=1b36:0005
WATCHDOG=8086:25ab
PF=0000:02:00.0
VIRTIO_DISK=0000:03:00.0

# port_of ADDRESS: the bridge above it.
port_of()
{
	on "$LENDER" "basename \$(realpath $PCI/devices/$1/..)"
}

# edu_below ID [NTH]: the first edu device below the nth bridge with that ID.
edu_below()
{
	on "$LENDER" "cd $PCI/devices/$(find_device "$@") && dirname \$(grep -l 0x11e8 0000:*/device)"
}

# not_lendable ADDRESS NAME PATTERN: that check fails, and the kernel agrees.
not_lendable()
{
	lend_check "$1"
	failures "$2" dry-run
	found failed "$2" "$1" "$3"
}

kinds()
{
	not_lendable "$NTB" device "is an NTB"
	not_lendable "$(port_of "$DEVICE")" device "is a bridge; choose a device behind it"
	lend_check "$(find_device 1b36:0002 2)"
	found failed device ".*" "only I/O-port BARs"
	take "$DEVICE" "" "--driver none"
	examine "$BORROWER" "smartio-lend check $SHADOW"
	failures device dry-run
	found failed device "$SHADOW" "itself borrowed"
}

virtual_functions()
{
	undo "$LENDER" "echo 0 >$PCI/devices/$PF/sriov_numvfs"
	on "$LENDER" "cd $PCI/devices/$PF && echo 0 >sriov_drivers_autoprobe && echo 1 >sriov_numvfs"
	not_lendable "$PF" device "virtual functions enabled"
	obey "$LENDER" device
	lend_check "$PF"
	failures
}

odd_firmware()
{
	local files=$PCI/devices/$DEVICE

	lend_check "$DEVICE" "$(faked "$files/resource" "0x0 0x3fff 0x20140204")"
	found failed device "$DEVICE" "BAR 0 has no address; boot with pci=realloc"
	lend_check "$DEVICE" "$(faked "$files/resource" "0xfe000000 0xfe002fff 0x140204")"
	found failed device "$DEVICE" "BAR 0 is not a power of two"
	lend_check "$DEVICE" "$(faked "$files/iommu_group/reserved_regions" \
		$'0x0 0xffffff direct-relaxable\n0xfee00000 0xfeefffff msi')"
	failures
	lend_check "$DEVICE" "$(faked "$files/iommu_group/reserved_regions" \
		$'0xe0000 0xfffff direct\n0xfee00000 0xfeefffff msi')"
	found failed iommu "$DEVICE" "the firmware keeps using it"
}

large_bar()
{
	local address

	address=$(find_device "$TESTDEV" 1)
	lend_check "$address"
	failures bars
	found failed bars "$address" "$NTB has 64 MiB.*; .* at least 128 MiB"
	lend "$address"
	assert_error 1 "BAR 2 does not fit: it needs 64 MiB" \
		on "$BORROWER" "smartio-borrow $LENDER_NAME/$address"
}

shared_drive()
{
	undo "$LENDER" "rmmod smartio_nvme"
	lend "$DEVICE" "share $DEVICE"
	borrow_check "$REMOTE"
	found ok driver "$REMOTE" smartio_nvme
	borrow_check "$REMOTE" "unshare -m sh -c 'mount -t tmpfs none /lib/modules && exec \"\$@\"' -"
	found failed driver "$REMOTE" "smartio_nvme is missing"
}

# The lender borrows too, and that DMA window leaves 2 MiB.
full_window()
{
	local address back=$BORROWER_NAME/$DEVICE

	address=$(find_device "$TESTDEV" 2)
	take "$address" "" "--driver none"
	lend_check "$address"
	found ok bars "$address" "they have their 32772 KiB"
	borrow_check "$LENDER_NAME/$address"
	found warning driver "$LENDER_NAME/$address" "no module here matches"
	give_back "$address"

	undo "$BORROWER" "smartio-lend stop $DEVICE --force"
	on "$BORROWER" smartio-lend "$DEVICE"
	load_card "$LENDER"
	undo "$LENDER" "smartio-borrow return $back"
	fill_window "$LENDER" "$(on "$LENDER" smartio-borrow "$back" --driver card_test)"
	lend_check "$address"
	failures bars
	found failed bars "$address" "need 32772 KiB.* 1984 KiB free; end another loan"
	examine "$LENDER" "smartio-borrow check"
	failures dma-window
	found failed dma-window "$NTB" "starts with 4 MiB.*; .*--dma-window"
}

# An NVMe drive and an edu device in one slot, of which the latter has no reset of its own.
siblings()
{
	local drive edu

	drive=$(find_device "$NVME" 3) edu=${drive%.0}.1
	lend_check "$edu"
	failures
	found warning group "$edu" "$drive .nvme. is in its group and goes with it"
	found ok reset "$edu" "with the rest of its bus"
	found ok reset "$drive" flr
	mount_new "$LENDER" "$(disk_of "$LENDER" "$drive")"
	lend_check "$edu"
	failures users
	found failed users "$drive" "is mounted"

	lend_check "$(find_device "$WATCHDOG" 2)"
	found failed group ".*" "$(find_device 1b36:0002 1) is in its group and cannot be lent: .*I/O-port"
	found failed dry-run ".*" sibling
}

switch_without_acs()
{
	local address

	address=$(edu_below 104c:8233 1)
	lend_check "$address"
	failures
	found warning acs "$address" "port $(port_of "$address") does not isolate it.*; move it"
	lend_check "$address" "$(as_nobody)"
	found warning acs "$address"
	not_lendable "$(edu_below 104c:8233 2)" group "on another bus; move it to a slot with ACS"
}

acs_turned_off()
{
	local port before

	port=$(port_of "$DEVICE")
	before=$(on "$LENDER" setpci -s "$port" ECAP_ACS+6.w)
	undo "$LENDER" "setpci -s $port ECAP_ACS+6.w=$before"
	on "$LENDER" setpci -s "$port" ECAP_ACS+6.w=0:c
	lend_check "$DEVICE"
	found warning acs "$DEVICE" "port $port has ACS turned off"
	obey "$LENDER" acs
	assert_eq "$(on "$LENDER" setpci -s "$port" ECAP_ACS+6.w)" "$before"
}

root_complexes()
{
	local far bridge=$PCI/devices/0000:00:00.0/device

	far=$(on "$LENDER" lspci -Dn -d "$EDU" | awk 'END { print $1 }')
	lend_check "$far"
	found warning peer-to-peer "$far" "from pci0000:80 to pci0000:00.*; move it to a slot under pci0000:00"
	lend_check "$DEVICE" "$(faked "$bridge" 0x09a2)"
	found ok peer-to-peer "$DEVICE"
	lend_check "$far" "$(faked "$bridge" 0x09a2)"
	found warning peer-to-peer "$far"
	lend_check "$far" "$(faked /proc/cpuinfo $'vendor_id\t: AuthenticAMD\ncpu family\t: 25')"
	found ok peer-to-peer "$far"
}

no_reset()
{
	local address methods

	not_lendable "$(find_device "$WATCHDOG" 1)" reset "it has none.*; .*--force"

	# A VF shares its bus, so it cannot fall back on a reset of that.
	undo "$LENDER" "echo 0 >$PCI/devices/$PF/sriov_numvfs"
	on "$LENDER" "cd $PCI/devices/$PF && echo 0 >sriov_drivers_autoprobe && echo 1 >sriov_numvfs"
	address=${PF%.0}.1 methods=$PCI/devices/$address/reset_method
	on "$LENDER" "echo >$methods"
	not_lendable "$address" reset "turned off"
	obey "$LENDER" reset
	lend_check "$address"
	failures
}

interface_up()
{
	undo "$LENDER" "ip link set eth0 down"
	on "$LENDER" ip link set eth0 up
	lend_check eth0
	failures users
	obey "$LENDER" users
	lend_check eth0
	failures
}

lost_device()
{
	local address hold=/sys/module/edu_test/parameters/hold

	address=$(edu_below 104c:8233 1)
	load_edu "$BORROWER"
	take "$address"
	undo "$BORROWER" "echo 0 >$hold"
	on "$BORROWER" "echo 1 >$hold"
	on "$LENDER" smartio-lend reclaim "$address" --now
	wait_for 30 holds devices 'any(.state == "lost" and .holder == "edu_test")'
	borrow_check "$LENDER_NAME/$address"
	found failed offer "$LENDER_NAME/$address" "edu_test has not let go; stop what uses"
}

virtio()
{
	local address

	lend_check "$VIRTIO_DISK"
	found ok virtio "$VIRTIO_DISK"
	address=$(find_device 1af4:1044)
	lend_check "$address"
	failures virtio
	found failed virtio "$address" "lacks ACCESS_PLATFORM.*; .*iommu_platform=on"

	undo "$LENDER" "modprobe virtio_rng"
	on "$LENDER" rmmod virtio_rng
	lend_check "$address"
	found unknown virtio "$address"
}

# Prints each function that passes, and whether it could then be lent.
never_a_false_yes()
{
	on "$LENDER" "for address in \$(ls $PCI/devices); do
			smartio-lend check \$address >/dev/null || continue
			smartio-lend \$address && smartio-lend stop \$address && echo lent || echo refused
		done" | tee "$SCRATCH/outcomes"
	assert_eq "$(sort "$SCRATCH/outcomes" | uniq -c | xargs)" "9 lent"
}

scenario "an NTB, a bridge, I/O ports and a borrowed device" kinds
scenario "a PF with VFs" virtual_functions
scenario "BARs and reserved regions that firmware may leave" odd_firmware
scenario "a BAR that is larger than the window" large_bar
scenario "a window that is full" full_window
scenario "the rest of the group" siblings
scenario "a switch without ACS" switch_without_acs
scenario "a port with ACS turned off" acs_turned_off
scenario "the way through the root complex" root_complexes
scenario "no reset" no_reset
scenario "an interface that is up" interface_up
scenario "virtio with and without the IOMMU" virtio
scenario "a device that is lost" lost_device
scenario "a shared drive" shared_drive
scenario "whatever passes can be lent" never_a_false_yes
finish

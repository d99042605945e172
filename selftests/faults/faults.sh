#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Loans that end without the borrower's consent, and PCIe errors.

# shellcheck source=selftests/lib/fault.sh
. "$(dirname "$0")/../lib/fault.sh"

# taken_under_io NODE COMMAND_LINE [REMEDY]: I/O fails, and both nodes carry on.
taken_under_io()
{
	borrow_drive
	write_flushed
	start_io "$BORROWER" "$DISK"
	[[ -z ${3:-} ]] || undo "$1" "$3"
	on "$1" "$2"
	wait_for 20 io_has_ended "$BORROWER"
	wait_for 20 on "$BORROWER" "! test -e $PCI/devices/$SHADOW"
	[[ -z ${3:-} ]] || on "$1" "$3"
	works_again
}

# The lender must give back its vectors, too.
relayed_interrupts()
{
	local vectors="grep -c MSIX.*smartio_lender /proc/interrupts || :"

	lend "$DEVICE"
	SHADOW=$(borrow "$DEVICE" "--interrupts relayed")
	DISK=$(disk_of "$BORROWER" "$SHADOW")
	write_flushed
	start_io "$BORROWER" "$DISK"
	on "$BORROWER" "echo 1 >$PCI/devices/$SHADOW/nvme/$(basename "${DISK%n*}")/reset_controller"
	io_goes_on "$BORROWER" "$DISK"
	assert_match "$(on "$LENDER" "$vectors")" "^[1-9]"
	on "$LENDER" smartio-lend reclaim "$DEVICE"
	assert_eq "$(on "$LENDER" "$vectors")" 0
	wait_for 20 io_has_ended "$BORROWER"
	works_again
}

short_stall()
{
	local node

	borrow_drive
	start_io "$BORROWER" "$DISK"
	for node in "$LENDER" "$BORROWER"; do
		cluster freeze "$node"
		sleep 0.5
		cluster thaw "$node"
		io_goes_on "$BORROWER" "$DISK"
	done
	stop_io "$BORROWER"
	assert_eq "$(devices '.[0].state')" borrowed
}

# For longer than the heartbeat time-out, on every CPU.
busy_peer()
{
	borrow_drive
	on "$LENDER" "for cpu in \$(seq 0 \$((\$(nproc) - 1))); do
			timeout 7 taskset -c \$cpu sh -c 'while :; do :; done' &
		done; wait"
	round_trip "$BORROWER" "$DISK"
}

flapping_link()
{
	ends_at_once
	borrow_drive
	write_flushed
	for _ in {1..20}; do
		cluster cut "$LENDER" "$BORROWER"
		cluster mend "$LENDER" "$BORROWER"
	done
	works_again
}

# The lender is back before its heartbeats are missed.
config_deadline()
{
	local position timeout=/sys/module/ntb_map/parameters/heartbeat_timeout_ms

	ends_at_once
	undo "$BORROWER" "echo $HEARTBEAT_TIMEOUT_MS >$timeout"
	on "$BORROWER" "echo 60000 >$timeout"
	borrow_drive
	write_flushed
	position=$(log_position "$BORROWER")
	cluster freeze "$LENDER"
	trap 'cluster thaw "$LENDER"' EXIT
	assert_eq "$(on "$BORROWER" setpci -s "$SHADOW" COMMAND)" ffff
	wait_for 10 on "$BORROWER" "! test -e $PCI/devices/$SHADOW"
	trap - EXIT
	cluster thaw "$LENDER"
	works_again
	logged "$BORROWER" "$position" "is down: a device had to be cut off"
}

reclaim_first()
{
	on "$LENDER" smartio-lend reclaim "$FIRST" --now
}

stubborn_driver()
{
	lose_one reclaim_first
	assert_eq "$(offers '.[0].state')" offered
	one_error 1 "edu_test driver has not let go" "$BORROWER" "smartio-borrow return $STALE"

	# Neither other loans nor local hot-plug wait for it.
	borrow_drive
	round_trip "$BORROWER" "$DISK"
	on "$BORROWER" "smartio-borrow return $REMOTE"
	if is_x86 "$BORROWER"; then
		on "$BORROWER" "echo 1 >$PCI/devices/0000:00:10.0/remove && echo 1 >$PCI/rescan"
	else
		# With a device tree, Linux would renumber the other ports' buses under their drivers.
		on "$BORROWER" "echo 1 >/sys/class/pci_bus/0000:01/rescan"
	fi

	on "$BORROWER" "echo 0 >$HOLD"
	wait_for 30 available "$FIRST"
	wait_for 30 nothing_is_held
}

force_first()
{
	on "$BORROWER" smartio-borrow return "$STALE" --force
	assert_eq "$(offers '.[0].state')" offered
}

forced_return()
{
	lose_one force_first
}

# edu's register 4 reads as the complement of what was last written to it.
stale_writes()
{
	local slot

	lose_one "$@"
	wait_for 60 link_is up
	slot=$(on "$BORROWER" head -n 1 "$PCI/devices/$STALE/resource")
	take "$SECOND" "" "--driver none"
	[[ $(on "$BORROWER" head -n 1 "$PCI/devices/$SHADOW/resource") != "$slot" ]]
	peek "$BORROWER" "$SHADOW" 0 4=0x11111111 4

	assert_match "$(peek "$BORROWER" "$STALE" 0 4=0x22222222 4)" "$NOBODY"
	assert_eq "$(peek "$BORROWER" "$SHADOW" 0 4)" eeeeeeee
	[[ $(peek "$LENDER" "$FIRST" 0 4) != dddddddd ]]
}

# The lender forgets everything, so only the borrower's record protects the slot.
reload_lender()
{
	on "$LENDER" "smartio-lend stop $FIRST --force --now &&
		rmmod \$(grep -o '^smartio_[a-z_]*' /proc/modules) ntb_map &&
		modprobe -a smartio_lender smartio_borrower"
}

edu_is_idle()
{
	(((0x$(peek "$BORROWER" "$SHADOW" 0 0x98) & 1) == 0))
}

# The device outlives its hung host, and can still be made to write.
hung_lenders_device()
{
	local address position device_addr write refused

	ends_at_once
	address=$(find_device "$EDU")
	load_edu "$BORROWER"
	take "$address"
	undo "$BORROWER" "echo 0 >$HOLD"
	on "$BORROWER" "echo 1 >$HOLD"
	read -r device_addr _ < <(on "$BORROWER" cat "$PCI/devices/$SHADOW/page")
	edu "$BORROWER" "$SHADOW" page stale
	edu "$BORROWER" "$SHADOW" dma "read $device_addr"
	edu "$BORROWER" "$SHADOW" page fresh
	write="0x80=0x40000 0x88=$device_addr 0x90=64 0x98=3 0"
	peek "$BORROWER" "$SHADOW" 0 "$write"
	wait_for 10 on "$BORROWER" grep -q stale "$PCI/devices/$SHADOW/page"

	# The driver still has the page mapped.
	cluster freeze "$LENDER"
	trap 'cluster thaw "$LENDER"' EXIT
	wait_for 30 holds devices 'any(.state == "lost")'
	position=$(log_position "$BORROWER")
	peek "$BORROWER" "$SHADOW" 0 "$write"
	# QEMU's AMD-Vi logs no faults, but a read that it refuses is counted.
	[[ $(cluster_option ".iommus.$BORROWER") == amd ]] ||
		wait_for 30 logged "$BORROWER" "$position" "DMA Write.*fault|smmu.*event"
	wait_for 10 edu_is_idle
	refused=$(counter "$LENDER" "$BORROWER" unsupported_requests)
	peek "$BORROWER" "$SHADOW" 0 "0x80=$device_addr 0x88=0x40000 0x90=64 0x98=1 0"
	wait_for 10 counter_exceeds "$LENDER" "$BORROWER" unsupported_requests "$refused"
}

# Not a drive: nvme's handlers upset lockdep, since they freeze and thaw in different tasks.
nic_recovers()
{
	local nic eeprom

	take "$(find_device 8086:10d3)"
	nic=$(wait_for 30 below "$BORROWER" "$SHADOW" net)
	eeprom=$(on "$BORROWER" "ip link set $nic up && ethtool -e $nic length 16")
	assert_match "$eeprom" "52 54 00"
	recovers port3 DLP "suspended: the device had a PCIe error"
	assert_eq "$(on "$BORROWER" "ethtool -e $nic length 16")" "$eeprom"
}

# edu_test has no error handlers.
aer_without_handlers()
{
	local address position

	provokes unanswered-reads
	address=$(find_device "$EDU")
	load_edu "$BORROWER"
	take "$address"
	position=$(log_position "$BORROWER")
	monitor_command "pcie_aer_inject_error port1 DLP"
	until_logged "$BORROWER" "$position" "loan of $SHADOW .* resumed"
	edu "$BORROWER" "$SHADOW" copies
}

# With its slot's power off, the drive answers nothing.
quarantine()
{
	borrow_drive
	on "$BORROWER" "echo $SHADOW >$PCI/drivers/nvme/unbind"
	undo_here slot_power on
	slot_power off

	one_error 1 "quarantined" "$BORROWER" "smartio-borrow return $REMOTE"
	assert_eq "$(offers '.[0].state')" quarantined
	one_error 1 "quarantined.*does not answer" "$BORROWER" "smartio-borrow $REMOTE"

	slot_power on
	on "$LENDER" smartio-lend reclaim "$DEVICE"
	borrow_again
	round_trip "$BORROWER" "$DISK"
}

scenario "a stall of 500 ms ends nothing" short_stall
scenario "nor does a busy peer" busy_peer
scenario "twenty flaps of the link, with no time-out" flapping_link
scenario "an unanswered config access ends such a loan on both nodes" config_deadline
scenario "reclaim under I/O" taken_under_io "$LENDER" "smartio-lend reclaim $DEVICE"
main scenario "reclaim --now under I/O" taken_under_io "$LENDER" "smartio-lend reclaim $DEVICE --now"
scenario "and with relayed interrupts" relayed_interrupts
scenario "stop --force under I/O" taken_under_io "$LENDER" "smartio-lend stop $DEVICE --force --now"
scenario "the real device is removed under I/O" taken_under_io "$LENDER" \
	"echo 1 >$PCI/devices/$DEVICE/remove" "echo 1 >$PCI/rescan"
for node in "$LENDER" "$BORROWER"; do
	scenario "$node's NTB driver is unloaded under I/O" taken_under_io "$node" \
		"rmmod $(ntb_module "$node")" "modprobe $(ntb_module "$node")"
done
main scenario "a driver that will not let go blocks nothing else" stubborn_driver
scenario "return --force frees the device from it" forced_return
scenario "a thawed node's stale writes reach nothing" stale_writes outlast_heartbeats
scenario "nor after the lender has lost its records" stale_writes reload_lender
scenario "a hung lender's device is fenced off" hung_lenders_device
main scenario "a non-fatal AER error reaches the driver" \
	drive_recovers COMP_ABORT "reports a non-fatal error"
scenario "a fatal AER error is recovered from" nic_recovers
scenario "a driver without error handlers starts over" aer_without_handlers
main scenario "a device that does not come back is quarantined" quarantine
finish

#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Bad input gets one clear error and changes nothing on either node.

# shellcheck source=selftests/lib/cli.sh
. "$(dirname "$0")/../lib/cli.sh"

ABSENT=0fff:7f:1f.7

misuse()
{
	note_state
	one_error 2 "missing DEVICE" "$LENDER" "smartio-lend"
	one_error 2 "missing DEVICE" "$LENDER" "smartio-lend stop"
	one_error 2 "unknown option --forse" "$LENDER" "smartio-lend $DEVICE --forse"
	one_error 2 "unknown verb stopp" "$LENDER" "smartio-lend stopp $DEVICE"
	one_error 2 "unknown verb stopp" "$LENDER" "smartio-lend help stopp"
	one_error 2 "unexpected argument extra" "$LENDER" "smartio-lend $DEVICE extra"
	one_error 2 "does not take --json" "$LENDER" "smartio-lend $DEVICE --json"
	one_error 2 "no value is allowed in --force=no" "$LENDER" "smartio-lend $DEVICE --force=no"
	one_error 2 "a value must follow --to" "$LENDER" "smartio-lend $DEVICE --to"
	one_error 2 "more than one --to" "$LENDER" "smartio-lend $DEVICE --to a --to b"
	one_error 2 "not a list of nodes" "$LENDER" "smartio-lend $DEVICE --to $BORROWER_NAME,"
	one_error 2 "unexpected argument extra" "$LENDER" "smartio-lend check $DEVICE extra"
	one_error 2 "missing .DEVICE" "$LENDER" "smartio-lend check ''"
	one_error 2 "exclude each other" "$LENDER" "smartio-borrow links --dot --json"
	same_state
}

malformed_address()
{
	refused 2 "not a PCI address" "$LENDER" \
		"smartio-lend "{01:00,01:00.8,01:20.0,0x1:00.0,001:00.0,"${DEVICE}x",0:"$DEVICE"} \
		"smartio-lend '01:00.0"$'\n'"'" "smartio-lend "{stop,reclaim,check}" zz:00.0"
	lend "$DEVICE"
	note_state
	errors 2 "write NODE/ADDRESS" "$BORROWER" \
		"smartio-borrow "{"$DEVICE","/$DEVICE","$LENDER_NAME/","$LENDER_NAME/01:00"} \
		"smartio-borrow "{return,check}" $LENDER_NAME/01:00"
	errors 2 "at most 63 bytes" "$BORROWER" "smartio-borrow $(printf %064d 0)/$DEVICE"
	errors 2 "not a PCI address" "$BORROWER" "smartio-borrow return d000:01"
	same_state
}

malformed_options()
{
	lend "$DEVICE"
	note_state
	errors 2 "--dma-window .*not a size" "$BORROWER" \
		"smartio-borrow $REMOTE --dma-window="{,-1M,1.5G,64X,M,17179869185G,99999999999999999999}
	errors 2 "cannot be empty" "$BORROWER" "smartio-borrow $REMOTE --dma-window 0"
	errors 2 "direct or relayed" "$BORROWER" "smartio-borrow $REMOTE --interrupts fast"
	errors 2 "not a driver's name" "$BORROWER" "smartio-borrow $REMOTE --driver ../devices"
	errors 1 "$REMOTE: .*no driver or module called nvmee" "$BORROWER" \
		"smartio-borrow $REMOTE --driver nvmee"
	same_state
}

unknown_address()
{
	note_state
	errors 1 "$ABSENT: no such PCI device" "$LENDER" \
		"smartio-lend "{,stop,reclaim,check}" $ABSENT"
	errors 1 "/dev/absent: No such file" "$LENDER" "smartio-lend /dev/absent"
	errors 1 "/dev/null: not part of a PCI device" "$LENDER" "smartio-lend /dev/null"
	errors 1 "$DEVICE: .*not on offer" "$LENDER" "smartio-lend "{stop,reclaim}" $DEVICE"
	errors 1 "$REMOTE: .*not offered" "$BORROWER" "smartio-borrow $REMOTE"
	same_state
	lend "$DEVICE"
	note_state
	errors 1 "$ABSENT: .*not offered" "$BORROWER" "smartio-borrow $LENDER_NAME/$ABSENT"
	errors 1 "not (a )?borrowed" "$BORROWER" "smartio-borrow return "{"$REMOTE","$ABSENT",7f:1f.7}
	same_state
}

unknown_node()
{
	refused 1 "$DEVICE: .*node called nowhere.*links" "$LENDER" \
		"smartio-lend $DEVICE --to "{,"$BORROWER_NAME,"}nowhere
	lend "$DEVICE"
	refused 1 "nowhere/$DEVICE: .*link" "$BORROWER" "smartio-borrow nowhere/$DEVICE"
}

bridge()
{
	local address

	address=$(on "$LENDER" "lspci -D -d ::0604" | awk 'NR == 1 { print $1 }')
	refused 1 "$address: .*is a bridge" "$LENDER" "smartio-lend $address"{," --force"}
}

ntb()
{
	local address

	address=$(on "$LENDER" smartio-borrow links --json | jq -r '.[0].ntb')
	refused 1 "$address: .*is an NTB" "$LENDER" "smartio-lend $address"{," --force"}
}

already_offered()
{
	lend "$DEVICE"
	refused 1 "$DEVICE: .*already on offer" "$LENDER" "smartio-lend $DEVICE"{," --force"}
}

already_borrowed()
{
	local shadow

	lend "$DEVICE"
	shadow=$(borrow "$DEVICE")
	note_state
	errors 1 "$REMOTE: .*already" "$BORROWER" "smartio-borrow $REMOTE"
	errors 1 "$shadow: .*itself borrowed" "$BORROWER" "smartio-lend $shadow"
	errors 1 "$DEVICE: $BORROWER_NAME has borrowed it.*--force" "$LENDER" \
		"smartio-lend stop $DEVICE"
	same_state
}

mounted()
{
	local disk

	disk=$(disk_of "$LENDER" "$DEVICE")
	mount_new "$LENDER" "$disk"
	refused 1 "$DEVICE\)?: $disk is mounted on /tmp/drive; unmount it, or use --force" \
		"$LENDER" "smartio-lend "{"$DEVICE","$disk"}
}

mounted_partition()
{
	local disk

	disk=$(disk_of "$LENDER" "$DEVICE")
	undo "$LENDER" "delpart $disk 1"
	on "$LENDER" "addpart $disk 1 2048 65536"
	mount_new "$LENDER" "${disk}p1"
	refused 1 "${disk}p1 is mounted on /tmp/drive" "$LENDER" \
		"smartio-lend "{"$DEVICE","$disk"}
}

mounted_elsewhere()
{
	local disk pid

	disk=$(disk_of "$LENDER" "$DEVICE")
	mount_new "$LENDER" "$disk"
	pid=$(background "$LENDER" "unshare --mount sleep 600")
	wait_for 30 sleeps_in "$LENDER" "$pid" nanosleep
	on "$LENDER" umount /tmp/drive
	refused 1 "$disk is mounted on /tmp/drive in the mount namespace of process $pid" \
		"$LENDER" "smartio-lend $DEVICE"
}

swap()
{
	local disk

	on "$LENDER" test -e /proc/swaps || skip "the kernel has no swap"
	disk=$(disk_of "$LENDER" "$DEVICE")
	undo "$LENDER" "swapoff $disk"
	on "$LENDER" "mkswap -q $disk 4096 && swapon $disk"
	refused 1 "$DEVICE: $disk is in use as swap; run swapoff" "$LENDER" "smartio-lend $DEVICE"
}

mounted_on_borrower()
{
	local shadow disk

	lend "$DEVICE"
	shadow=$(borrow "$DEVICE")
	disk=$(disk_of "$BORROWER" "$shadow")
	mount_new "$BORROWER" "$disk"
	refused 1 "$disk is mounted on /tmp/drive; unmount it, or use --force" "$BORROWER" \
		"smartio-borrow return "{"$REMOTE","$shadow"}
}

unprivileged_tools()
{
	local nobody

	nobody=$(as_nobody)
	refused 1 "$DEVICE: not permitted.*as root" "$LENDER" "$nobody smartio-lend $DEVICE"
	lend "$DEVICE"
	refused 1 "$REMOTE: not permitted.*as root" "$BORROWER" "$nobody smartio-borrow $REMOTE"
	borrow "$DEVICE"
	note_state
	errors 1 "$DEVICE: not permitted.*as root" "$LENDER" \
		"$nobody smartio-lend "{"stop --force",reclaim}" $DEVICE"
	errors 1 "$REMOTE: not permitted.*as root" "$BORROWER" \
		"$nobody smartio-borrow return $REMOTE"
	same_state

	assert_match "$(on "$LENDER" "$nobody smartio-lend list")" "$DEVICE .* lent"
	assert_match "$(on "$BORROWER" "$nobody smartio-borrow list")" "$REMOTE .* borrowed"
	assert_match "$(on "$BORROWER" "$nobody smartio-borrow links")" "$LENDER_NAME +up"
}

# raw_refusals COUNT NODE PREFIX ADDRESS: that many of the five commands get EPERM.
raw_refusals()
{
	feed "$2" "$3 python3 -IS - $LENDER_NAME $4" <"$HELPERS/raw_request.py" |
		tee "$SCRATCH/acks"
	assert_eq "$(wc -l <"$SCRATCH/acks")" 5
	assert_eq "$(awk '/EPERM/ { n++ } END { print n + 0 }' "$SCRATCH/acks")" "$1"
}

unprivileged_netlink()
{
	# Root is not refused, so the refusals below are not the requests' own fault.
	raw_refusals 0 "$LENDER" "" "$ABSENT"
	lend "$DEVICE"
	note_state
	raw_refusals 5 "$BORROWER" "$(as_nobody)" "$DEVICE"
	same_state
	borrow "$DEVICE"
	note_state
	raw_refusals 5 "$LENDER" "$(as_nobody)" "$DEVICE"
	raw_refusals 5 "$BORROWER" "$(as_nobody net_admin)" "$DEVICE"
	same_state
}

not_loaded()
{
	local advice="module is not loaded; run modprobe"

	undo "$LENDER" "modprobe -a smartio_lender smartio_borrower"
	on "$LENDER" "rmmod smartio_lender smartio_borrower ntb_map"
	wait_for 30 holds links "all(.node != \"$LENDER_NAME\" or .state != \"up\")"
	note_state
	errors 1 "smartio_lender $advice smartio_lender" "$LENDER" \
		"smartio-lend "{,stop,reclaim}" $DEVICE" "smartio-lend list --json"
	errors 1 "smartio_borrower $advice smartio_borrower" "$LENDER" \
		"smartio-borrow "{,return}" $BORROWER_NAME/$DEVICE" "smartio-borrow list --json"
	errors 1 "ntb_map $advice ntb_map" "$LENDER" "smartio-borrow "{links,"links --dot",monitor}
	same_state

	on "$LENDER" "modprobe -a smartio_lender smartio_borrower"
	wait_for 30 holds links "any(.node == \"$LENDER_NAME\" and .state == \"up\")"
}

scenario "a malformed command line" misuse
scenario "a malformed address" malformed_address
scenario "a malformed size, mode or driver" malformed_options
scenario "an unknown address" unknown_address
scenario "an unknown node" unknown_node
scenario "a bridge" bridge
scenario "the NTB itself" ntb
scenario "a device already offered" already_offered
main scenario "a device already borrowed" already_borrowed
main scenario "a mounted file system" mounted
scenario "a mounted partition" mounted_partition
scenario "a mount in another namespace" mounted_elsewhere
scenario "swap" swap
main scenario "returning a mounted drive" mounted_on_borrower
scenario "a user without privilege, through the tools" unprivileged_tools
main scenario "a user without privilege, over raw netlink" unprivileged_netlink
scenario "modules not loaded" not_loaded
finish

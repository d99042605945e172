#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Nodes that hang or restart, on Switchtec, whose link is a handshake of its drivers.

# shellcheck source=selftests/lib/fault.sh
. "$(dirname "$0")/../lib/fault.sh"
provokes unanswered-reads

all_collisions()
{
	echo $(($(ntb_property "$LENDER" "$BORROWER" collisions) +
		$(ntb_property "$BORROWER" "$LENDER" collisions)))
}

# bar NODE PEER NUMBER: the physical address of a BAR of that NTB.
bar()
{
	on "$1" "sed -n '$(($3 + 1))s/ .*//p' $PCI/devices/$(link_of "$1" "$2" .ntb)/resource"
}

# partition REGISTERS NODE: its number.
partition()
{
	echo $(($(on "$2" busybox devmem $(($1 + 0x10000))) >> 8 & 0xff))
}

# The borrower does by hand what its driver does to change a window, but more slowly.
hosts_take_turns()
{
	local before operation=$((BORROWER_REGS + 0x14004 + 0x2000 * LENDER_PARTITION))

	lend "$DEVICE"
	undo "$BORROWER" "smartio-borrow return $REMOTE"
	before=$(all_collisions)
	on "$BORROWER" "busybox devmem $JOB 32 1; busybox devmem $operation 32 1
		smartio-borrow $REMOTE $NO_WINDOW &
		sleep 1; busybox devmem $operation 32 2; busybox devmem $JOB 32 0; wait \$!"
	assert_eq "$(all_collisions)" "$before"
}

dead_peer_is_overruled()
{
	lend "$DEVICE"
	on "$BORROWER" busybox devmem "$JOB" 32 1
	borrow "$DEVICE" "$NO_WINDOW"
	assert_eq "$(on "$BORROWER" busybox devmem "$JOB")" 0x00000000
}

inbox_is_empty()
{
	((($(on "$LENDER" busybox devmem "$INBOX_STATUS" 8) & 1) == 0))
}

# The driver opens its inbox 100 ms before it routes the interrupt, and only that empties it.
early_message()
{
	watch chatter "$BORROWER" "sh -c 'while :; do busybox devmem $OUTBOX 32 $CHECK_LINK; done'"
	cluster reboot "$LENDER"
	wait_for 10 inbox_is_empty
}

# A host that has restarted says so once, and cannot reach its peer until that has heard it.
lost_message()
{
	local position

	position=$(log_position "$BORROWER")
	on "$LENDER" busybox devmem $((INBOX_STATUS + 1)) 8 0
	inject reboot "$BORROWER"
	until_logged "$BORROWER" "$position" "NTB device registered"
	wait_for 10 not inbox_is_empty
	on "$LENDER" busybox devmem "$INBOX_STATUS" 16 0x0101
	repair reboot
	wait_for 60 link_is up
}

LENDER_REGS=$(bar "$LENDER" "$BORROWER_NAME" 0)
BORROWER_REGS=$(bar "$BORROWER" "$LENDER_NAME" 0)
LENDER_PARTITION=$(partition "$LENDER_REGS" "$LENDER")
# The borrower's messages to the lender. The byte behind the status enables the interrupt.
OUTBOX=$((BORROWER_REGS + 0x75068 + 0x4000 * $(partition "$BORROWER_REGS" "$BORROWER")))
INBOX_STATUS=$((LENDER_REGS + 0x7508c + 0x4000 * LENDER_PARTITION))
CHECK_LINK=3
# The lender's last scratchpad, in which the borrower says what it is about to change.
JOB=$(($(bar "$BORROWER" "$LENDER_NAME" 2) + 0x410 + 127 * 4))
NO_WINDOW="--driver none --interrupts relayed"

scenario "the lender leaves its table alone while the borrower has the block" hosts_take_turns
scenario "but not for ever" dead_peer_is_overruled
scenario "the lender hangs" survives freeze "$LENDER" under_io
scenario "the lender is reset" survives reboot "$LENDER" under_io
scenario "the borrower loses power" survives kill "$BORROWER" under_io
scenario "the news of a restart is repeated if it was lost" lost_message
scenario "a message that comes as the driver loads does not block the next" early_message
show_times
finish

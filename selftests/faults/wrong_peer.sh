#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# What becomes of a peer that breaks the protocol. It needs an edu device and a drive.

# shellcheck source=selftests/lib/sharing.sh
. "$(dirname "$0")/../lib/sharing.sh"
provokes unanswered-reads

# wrong_message KIND LOG_PATTERN
wrong_message()
{
	local position

	position=$(log_position "$LENDER")
	feed "$BORROWER" "python3 -S - $(link_of "$BORROWER" "$LENDER" .ntb) $1" \
		<"$HELPERS/rogue_peer.py"
	wait_for 10 logged "$LENDER" "$position" "$2"
	wait_for 30 link_is up
}

# The node's own next message finds its place taken, so start afresh.
stale_message()
{
	wrong_message stale "dropped a message from another epoch"
	cluster cut "$LENDER" "$BORROWER"
	cluster mend "$LENDER" "$BORROWER"
	wait_for 30 link_is up
}

wrong_join()
{
	undo "$LENDER" "rmmod smartio_nvme"
	on "$LENDER" modprobe smartio_nvme
	wrong_message join-queues "bad message: service 3"
}

# A link that drops writes looks the same, so the loans only wait.
replayed_message()
{
	local position

	take "$(find_device "$EDU")" "" "--driver none"
	position=$(log_position "$BORROWER")
	wrong_message replayed "is down: the peer's messages are out of sequence"
	until_logged "$BORROWER" "$position" "loan of $SHADOW .* resumed"
}

# about_loan KIND TYPE [BORROW_OPTIONS]: edu's one BAR has 1 MiB.
about_loan()
{
	local address

	address=$(find_device "$EDU")
	take "$address" "" "--driver none ${3:-}"
	wrong_message "$1" "bad message: service 1, type $2\b"
	wait_for 30 available "$address"
}

about_shared_loan()
{
	undo "$LENDER" "rmmod smartio_nvme"
	undo "$BORROWER" "rmmod smartio_nvme"
	share
	enlist "$BORROWER"
	wrong_message "$1" "bad message: service 3, type 2\b"
}

too_many_messages()
{
	local limit=/sys/module/ntb_map/parameters/message_limit position

	lend "$DEVICE"
	undo "$LENDER" "echo $(on "$LENDER" cat "$limit") >$limit"
	position=$(log_position "$LENDER")
	on "$LENDER" "echo 1 >$limit"
	one_error 1 "link.* went down" "$BORROWER" "smartio-borrow $REMOTE"
	logged "$LENDER" "$position" "is down: the peer sent too many messages"
	on "$LENDER" "echo 50000 >$limit"
	wait_for 30 available
}

scenario "a message from another epoch is dropped" stale_message
main scenario "a message out of sequence restarts the link" replayed_message
scenario "a peer that overruns the ring is dropped" wrong_message overrun "out of sequence"
for kind in type second-hello import-control release-other offer-address place-ticket; do
	scenario "a peer is dropped for a bad message: $kind" wrong_message $kind "bad message"
done
scenario "so is one that asks for too many queues of a shared drive" wrong_join
scenario "or places one that it does not have" about_shared_loan queue-index
scenario "or moves one" about_shared_loan queue-again
main scenario "a borrower is dropped for a loan's number used twice" about_loan borrow-again 2
scenario "for DMA addresses mapped twice" about_loan map-again 3
scenario "for a vector on a loan with direct interrupts" about_loan vector-add 8
scenario "for a vector's signal out of range" about_loan vector-signal 8 "--interrupts relayed"
scenario "for deleting a vector that it does not have" about_loan vector-del 9 "--interrupts relayed"
scenario "for a route that ends beyond its BAR" about_loan route-size 10
scenario "for one that begins there" about_loan route-offset 10
scenario "for one to a function that it has not borrowed" about_loan route-function 10
scenario "for an export that ends beyond its BAR" about_loan export-size 13
scenario "a peer that sends too much is dropped" too_many_messages
finish
